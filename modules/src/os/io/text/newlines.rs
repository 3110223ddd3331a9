//! Line endings: finding, noting and translating them.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};

use memchr::{memchr, memchr2, memmem};
use pyweft_objects::prelude::*;

/// The `newline` argument of a text stream.
#[derive(Trace, Clone, Copy, Default, PartialEq, Eq)]
pub enum Newline {
    /// `None`: any ending is read as `\n`.
    #[default]
    Translated,
    /// `""`: any ending ends a line, and is kept.
    Kept,
    Only(&'static str),
}

impl Newline {
    pub fn parse(given: &Value, t: &mut Thread) -> PyResult<Newline> {
        if given.is_none() {
            return Ok(Newline::Translated);
        }
        let text = given.downcast::<Str>();
        let text = text.ok_or_else(|| type_error(format!("newline must be str or None, not {}", given.type_name())))?;
        match ["", "\n", "\r", "\r\n"].into_iter().find(|ending| ending.as_bytes() == text.as_bytes()) {
            Some("") => Ok(Newline::Kept),
            Some(ending) => Ok(Newline::Only(ending)),
            None => Err(value_error(format!("illegal newline value: {}", given.repr(t)?))),
        }
    }

    pub fn to_value(self) -> Value {
        match self {
            Newline::Translated => Value::NONE,
            Newline::Kept => "".into(),
            Newline::Only(ending) => ending.into(),
        }
    }

    pub fn is_universal(self) -> bool {
        !matches!(self, Newline::Only(_))
    }

    /// Where the first line ends, in text that has been read and translated.
    #[inline]
    pub fn line_end(self, text: &[u8]) -> Option<usize> {
        match self {
            Newline::Translated => memchr(b'\n', text).map(|at| at + 1),
            Newline::Kept => {
                memchr2(b'\n', b'\r', text).map(|at| at + 1 + usize::from(text[at..].starts_with(b"\r\n")))
            }
            Newline::Only(ending) => match ending.as_bytes() {
                [byte] => memchr(*byte, text).map(|at| at + 1),
                bytes => memmem::find(text, bytes).map(|at| at + bytes.len()),
            },
        }
    }

    /// The text as it is to be written.
    #[inline]
    pub fn for_writing(self, text: &Ref<Str>, t: &mut Thread) -> PyResult<Ref<Str>> {
        match self {
            Newline::Only(ending) if ending != "\n" => {
                let plain = Str::new(text)?.into_value();
                plain.call_method(name!("replace"), &["\n".into(), ending.into()], t)?.str(t)
            }
            _ => Ok(text.clone()),
        }
    }
}

/// The kinds of line ending that have been met.
#[derive(Trace, Default)]
pub struct Seen(AtomicU8);

impl Seen {
    const KINDS: [&str; 3] = ["\r", "\n", "\r\n"];

    /// Notes the endings in `text`, and gives it back, with each as `\n` if `translate`.
    pub fn scan<'a>(&self, text: &'a [u8], translate: bool) -> PyResult<Cow<'a, [u8]>> {
        if memchr(b'\r', text).is_none() {
            if self.0.load(Relaxed) & 0b010 == 0 && memchr(b'\n', text).is_some() {
                self.0.fetch_or(0b010, Relaxed);
            }
            return Ok(Cow::Borrowed(text));
        }
        let mut translated = memory::with_capacity(if translate { text.len() } else { 0 })?;
        let (mut rest, mut kinds) = (text, 0);
        while let Some(end) = Newline::Kept.line_end(rest) {
            let line;
            (line, rest) = rest.split_at(end);
            let kind = Self::KINDS.iter().rposition(|ending| line.ends_with(ending.as_bytes())).unwrap_or(0);
            kinds |= 1 << kind;
            if translate {
                translated.extend_from_slice(&line[..end - Self::KINDS[kind].len()]);
                translated.push(b'\n');
            }
        }
        self.0.fetch_or(kinds, Relaxed);
        if !translate {
            return Ok(Cow::Borrowed(text));
        }
        translated.extend_from_slice(rest);
        Ok(Cow::Owned(translated))
    }

    pub fn forget(&self) {
        self.0.store(0, Relaxed);
    }

    /// The `newlines` attribute.
    pub fn to_value(&self) -> PyResult<Value> {
        let seen = self.0.load(Relaxed);
        let kinds = Self::KINDS.iter().enumerate().filter(|(bit, _)| seen & 1 << bit != 0);
        let mut kinds: Vec<Value> = kinds.map(|(_, ending)| (*ending).into()).collect();
        if kinds.len() > 1 { Ok(Tuple::new(kinds)?.into()) } else { Ok(kinds.pop().into()) }
    }
}

/// Wraps an incremental decoder so that `\r\n` is never split, and notes or translates line endings.
#[derive(Trace, Default)]
#[class(module = "_io", subclassable, methods)]
pub struct IncrementalNewlineDecoder {
    /// `None` if the input is text already.
    decoder: Slot,
    translates: AtomicBool,
    holds_carriage_return: AtomicBool,
    seen: Seen,
}

impl IncrementalNewlineDecoder {
    pub fn around(decoder: Value, translates: bool) -> Value {
        Value::new(Self { decoder: Slot::new(decoder), translates: translates.into(), ..Self::default() })
    }

    fn inner(&self) -> PyResult<Option<Value>> {
        let decoder = self.decoder.get().ok_or_else(|| value_error("IncrementalNewlineDecoder.__init__() not called"));
        decoder.map(Value::unless_none)
    }
}

pub fn decoded_text(decoded: Value) -> PyResult<Ref<Str>> {
    decoded
        .into_ref()
        .map_err(|other| type_error(format!("decoder should return a string result, not '{}'", other.type_name())))
}

/// What a decoder's `getstate` gives: undecoded input, and flags.
pub fn decoder_state(state: &Value, t: &mut Thread) -> PyResult<(Ref<Bytes>, u64)> {
    let Some([input, flags]) = state.downcast::<Tuple>().map(|state| state.items()) else {
        return Err(type_error("illegal decoder state"));
    };
    let input = input.downcast::<Bytes>().cloned().ok_or_else(|| {
        let given = input.type_name();
        type_error(format!("illegal decoder state: the first item should be a bytes object, not '{given}'"))
    })?;
    Ok((input, flags.convert(t)?))
}

#[methods]
impl IncrementalNewlineDecoder {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Self::default())
    }

    fn __init__(
        &self,
        #[named] decoder: Value,
        translate: bool,
        #[shown("'strict'")] _errors: Option<&Value>,
        t: &mut Thread,
    ) {
        self.decoder.set(decoder, t);
        self.translates.store(translate, Relaxed);
        self.holds_carriage_return.store(false, Relaxed);
        self.seen.forget();
    }

    fn decode(
        &self,
        #[named] input: Value,
        #[rename("final")]
        #[default(false)]
        is_final: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<Str>> {
        let mut text = decoded_text(match self.inner()? {
            Some(decoder) => decoder.call_method(name!("decode"), &[input, is_final.into()], t)?,
            None => input,
        })?;
        if (is_final || !text.is_empty()) && self.holds_carriage_return.swap(false, Relaxed) {
            text = Str::concatenate(&[b"\r", text.as_bytes()])?;
        }
        let mut bytes = text.as_bytes();
        if !is_final && let Some(shorter) = bytes.strip_suffix(b"\r") {
            self.holds_carriage_return.store(true, Relaxed);
            bytes = shorter;
        }
        match self.seen.scan(bytes, self.translates.load(Relaxed))? {
            Cow::Borrowed(same) if same.len() == text.as_bytes().len() => Ok(text.clone()),
            changed => Str::new(Text::from_encoded(&changed)),
        }
    }

    fn getstate(&self, t: &mut Thread) -> PyResult<(Ref<Bytes>, u64)> {
        let (input, flags) = match self.inner()? {
            Some(decoder) => decoder_state(&decoder.call_method(name!("getstate"), &[], t)?, t)?,
            None => (Bytes::new(b"")?, 0),
        };
        Ok((input, flags << 1 | u64::from(self.holds_carriage_return.load(Relaxed))))
    }

    fn setstate(&self, state: &Value, t: &mut Thread) -> PyResult<()> {
        let decoder = self.inner()?;
        let (input, flags) = decoder_state(state, t)?;
        self.holds_carriage_return.store(flags & 1 != 0, Relaxed);
        decoder.map_or(Ok(()), |inner| inner.call_method(name!("setstate"), &[(input, flags >> 1).into()], t).map(drop))
    }

    fn reset(&self, t: &mut Thread) -> PyResult<()> {
        let decoder = self.inner()?;
        self.seen.forget();
        self.holds_carriage_return.store(false, Relaxed);
        decoder.map_or(Ok(()), |decoder| decoder.call_method(name!("reset"), &[], t).map(drop))
    }

    #[getter]
    fn newlines(&self) -> PyResult<Value> {
        self.inner()?;
        self.seen.to_value()
    }
}
