//! Changing case, and testing what characters there are.

use super::{Kind, Subject, plain_text, scan};
use crate::prelude::*;
use crate::text::{STRETCH, unicode};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Lower,
    Upper,
    Folded,
    Swapped,
    Title,
    Capitalized,
}

#[inline(always)]
pub fn convert(this: &Value, case: Case, t: &mut Thread) -> PyResult<Value> {
    let plain = this.downcast::<Str>().map(|text| (text.is_ascii(), text.as_bytes()));
    match (plain.filter(|(_, bytes)| bytes.len() <= STRETCH), case) {
        (Some((true, bytes)), Case::Lower | Case::Folded) => {
            Str::from_changed_ascii(bytes, u8::to_ascii_lowercase).map(Value::from)
        }
        (Some((true, bytes)), Case::Upper) => Str::from_changed_ascii(bytes, u8::to_ascii_uppercase).map(Value::from),
        _ => convert_in_stretches(this, case, t),
    }
}

fn convert_in_stretches(this: &Value, case: Case, t: &mut Thread) -> PyResult<Value> {
    let Subject { bytes, kind, .. } = Subject::of(this, t)?;
    if kind == Kind::Wide {
        return Ok(convert_wide(Text::from_encoded(&bytes), case, t)?.into());
    }
    let (mut converted, mut is_in_word) = (memory::copy(&bytes)?, false);
    for stretch in converted.chunks_mut(STRETCH) {
        t.poll()?;
        match case {
            Case::Lower | Case::Folded | Case::Capitalized => stretch.make_ascii_lowercase(),
            Case::Upper => stretch.make_ascii_uppercase(),
            Case::Swapped => {
                stretch.iter_mut().filter(|byte| byte.is_ascii_alphabetic()).for_each(|byte| *byte ^= 0x20)
            }
            Case::Title => stretch.iter_mut().for_each(|byte| {
                *byte = if is_in_word { byte.to_ascii_lowercase() } else { byte.to_ascii_uppercase() };
                is_in_word = byte.is_ascii_alphabetic();
            }),
        }
    }
    if let (Case::Capitalized, Some(first)) = (case, converted.first_mut()) {
        first.make_ascii_uppercase();
    }
    kind.make_alike(&converted)
}

/// Whether a sigma between these ends a word.
fn is_final(before: Text<'_>, after: Text<'_>) -> bool {
    let matters = |code: &u32| !unicode::is_case_ignorable(*code);
    before.chars().rfind(matters).is_some_and(unicode::is_cased)
        && !after.chars().find(matters).is_some_and(unicode::is_cased)
}

fn convert_wide(text: Text<'_>, case: Case, t: &mut Thread) -> PyResult<Ref<Str>> {
    let (mut out, mut chars, mut is_in_word) = (TextBuf::with_capacity(text.as_bytes().len())?, text.chars(), false);
    while let Some(code) = chars.next() {
        t.poll()?;
        let wanted = match case {
            Case::Swapped if unicode::is_upper(code) => Case::Lower,
            Case::Swapped if unicode::is_lower(code) => Case::Upper,
            Case::Title | Case::Capitalized if is_in_word => Case::Lower,
            _ => case,
        };
        is_in_word = case == Case::Capitalized || case == Case::Title && unicode::is_cased(code);
        let mut put = |code| out.push_char(code);
        match wanted {
            Case::Lower | Case::Folded if code < 0x80 => put((code as u8).to_ascii_lowercase().into()),
            Case::Upper if code < 0x80 => put((code as u8).to_ascii_uppercase().into()),
            Case::Lower if code == 'Σ' as u32 => {
                let before = text.as_bytes().len() - chars.as_text().as_bytes().len() - 'Σ'.len_utf8();
                put(if is_final(Text::from_encoded(&text.as_bytes()[..before]), chars.as_text()) {
                    'ς'
                } else {
                    'σ'
                }
                .into());
            }
            Case::Lower => unicode::to_lower(code).for_each(put),
            Case::Upper => unicode::to_upper(code).for_each(put),
            Case::Folded => unicode::fold_case(code).for_each(put),
            Case::Title | Case::Capitalized => unicode::to_title(code).for_each(put),
            Case::Swapped => put(code),
        }
    }
    out.finish()
}

impl Subject<'_> {
    /// Whether every character passes. A byte that is not ASCII counts as a character with no properties.
    #[inline(always)]
    fn all(&self, t: &mut Thread, mut test: impl FnMut(u32) -> bool) -> PyResult<bool> {
        let bytes = &*self.bytes;
        let fails = |at: usize| match bytes[at] {
            0x1c..=0x1f | 0x80.. if !self.kind.is_text() => !test(0),
            byte @ 0..0x80 => !test(byte.into()),
            0x80..0xc0 => false,
            _ => !super::first_char(&bytes[at..]).is_some_and(&mut test),
        };
        Ok(scan(0..bytes.len(), t, fails)? == bytes.len())
    }
}

/// Whether there are characters, and all of them pass.
#[inline(always)]
pub fn consists_of(this: &Value, test: impl Fn(u32) -> bool, t: &mut Thread) -> PyResult<bool> {
    match plain_text(this) {
        Some(bytes) => Ok(!bytes.is_empty() && bytes.iter().all(|byte| test(u32::from(byte & 0x7f)))),
        None => any_consists_of(this, &test, t),
    }
}

fn any_consists_of(this: &Value, test: &dyn Fn(u32) -> bool, t: &mut Thread) -> PyResult<bool> {
    let subject = Subject::of(this, t)?;
    Ok(!subject.bytes.is_empty() && subject.all(t, test)?)
}

/// Whether there are cased characters, and all of them are as lower, upper or title case would have them.
pub fn is_in_case(this: &Value, case: Case, t: &mut Thread) -> PyResult<bool> {
    let (mut has_cased, mut is_in_word) = (false, false);
    let fits = Subject::of(this, t)?.all(t, |code| {
        let (is_lower, is_upper, is_title) =
            (unicode::is_lower(code), unicode::is_upper(code), unicode::is_title(code));
        let was_in_word = std::mem::replace(&mut is_in_word, is_lower || is_upper || is_title);
        has_cased |= is_in_word;
        match case {
            _ if !is_in_word => true,
            Case::Lower => is_lower,
            Case::Upper => is_upper,
            _ => is_lower == was_in_word,
        }
    })?;
    Ok(fits && has_cased)
}
