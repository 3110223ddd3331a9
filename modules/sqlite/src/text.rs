//! Text functions whose versions in SQLite take quadratic time, and cannot be interrupted.

use memchr::{memchr, memmem};

use crate::Result;
use crate::builtin::{Meter, Outcome, Stop};
use crate::call::Call;
use crate::raw::{Builtin, Invocation};

pub(crate) fn install(call: &Call<'_>) -> Result<()> {
    let connection = call.connection();
    const { &Builtin::plain(instr) }.define(connection, c"instr", 2)?;
    const { &Builtin::plain(replace) }.define(connection, c"replace", 3)?;
    const { &Builtin::plain(unhex) }.define(connection, c"unhex", 2)?;
    const { &Builtin::plain(trim::<true, true>) }.define(connection, c"trim", 2)?;
    const { &Builtin::plain(trim::<true, false>) }.define(connection, c"ltrim", 2)?;
    const { &Builtin::plain(trim::<false, true>) }.define(connection, c"rtrim", 2)
}

pub(crate) fn before_nul(text: &[u8]) -> &[u8] {
    &text[..memchr(0, text).unwrap_or(text.len())]
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// Takes the bytes of the first character. As in SQLite, text need not be valid UTF-8.
#[inline]
fn take_encoded<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    let more = match text.split_first()? {
        (0xc0.., rest) => rest.iter().take_while(|byte| is_continuation(**byte)).count(),
        _ => 0,
    };
    text.split_off(..=more)
}

/// Takes the first character.
#[inline]
pub(crate) fn take(text: &mut &[u8]) -> Option<u32> {
    let (first, rest) = take_encoded(text)?.split_first()?;
    if *first < 0xc0 {
        return Some((*first).into());
    }
    let start = u32::from(*first) & (0x7f >> first.leading_ones());
    Some(match rest.iter().fold(start, |code, byte| code << 6 | u32::from(byte & 0x3f)) {
        ..0x80 | 0xd800..0xe000 | 0xfffe | 0xffff => char::REPLACEMENT_CHARACTER.into(),
        code => code,
    })
}

/// How many characters of the first argument come before the second.
fn find_in_text(call: &Invocation<'_>) -> Outcome<Option<usize>> {
    Ok(match (call.text(0)?, call.text(1)?) {
        (_, []) => Some(0),
        (text, part) if is_continuation(part[0]) => text.starts_with(part).then_some(0),
        (text, part) => {
            memmem::find(text, part).map(|at| text[1..=at].iter().filter(|byte| !is_continuation(**byte)).count())
        }
    })
}

fn instr(call: &mut Invocation<'_>) -> Outcome {
    let index = match (call.is_blob(0), call.is_blob(1)) {
        (true, true) => call.with_blobs(memmem::find)?,
        (false, false) => find_in_text(call)?,
        _ => call.with_copies(find_in_text)?,
    };
    call.give_integer(index.map_or(0, |index| index as i64 + 1));
    Ok(())
}

fn give_text(call: &Invocation<'_>, text: &[u8]) -> Outcome {
    call.give_bytes(true, text.len(), |result| {
        result.copy_from_slice(text);
        Ok(text.len())
    })
}

fn replace(call: &mut Invocation<'_>) -> Outcome {
    let (text, old) = (call.text(0)?, call.text(1)?);
    if let [] | [0, ..] = old {
        return give_text(call, text);
    }
    let (new, finder, mut meter) = (call.text(2)?, memmem::Finder::new(old), Meter::default());
    let count = finder.find_iter(text).try_fold(0, |count, _| meter.spend(old.len()).map(|()| count + 1))?;
    let length = (text.len() - count * old.len()).saturating_add(new.len().saturating_mul(count));
    call.give_bytes(true, length, |result| {
        let (mut read, mut written) = (0, 0);
        for at in finder.find_iter(text) {
            meter.spend(old.len() + new.len())?;
            for part in [&text[read..at], new] {
                result[written..written + part.len()].copy_from_slice(part);
                written += part.len();
            }
            read = at + old.len();
        }
        result[written..].copy_from_slice(&text[read..]);
        Ok(length)
    })
}

fn trim<const START: bool, const END: bool>(call: &mut Invocation<'_>) -> Outcome {
    let (mut text, set, mut meter) = (call.text(0)?, before_nul(call.text(1)?), Meter::default());
    let characters = || {
        let mut rest = set;
        std::iter::from_fn(move || take_encoded(&mut rest))
    };
    while START && let Some(rest) = characters().find_map(|character| text.strip_prefix(character)) {
        meter.spend(set.len())?;
        text = rest;
    }
    while END && let Some(rest) = characters().find_map(|character| text.strip_suffix(character)) {
        meter.spend(set.len())?;
        text = rest;
    }
    give_text(call, text)
}

fn unhex(call: &mut Invocation<'_>) -> Outcome {
    let (mut text, ignored, mut meter) = (before_nul(call.text(0)?), call.text(1)?, Meter::default());
    let digit = |code| char::from_u32(code)?.to_digit(16);
    call.give_bytes(false, text.len() / 2, |result| {
        let mut length = 0;
        while let Some(code) = take(&mut text) {
            let mut others = ignored;
            match digit(code) {
                Some(high) => {
                    result[length] = (high << 4 | take(&mut text).and_then(digit).ok_or(Stop::Null)?) as u8;
                    length += 1;
                }
                None if std::iter::from_fn(|| take(&mut others)).any(|other| other == code) => {}
                None => return Err(Stop::Null),
            }
            meter.spend(1 + ignored.len() - others.len())?;
        }
        Ok(length)
    })
}
