//! What `str`, `bytes` and `bytearray` have in common. All three are worked on as bytes, told apart by a [`Kind`].

pub(crate) mod case;
pub(crate) mod edit;
pub(crate) mod iterator;
mod methods;
pub(crate) mod percent;
pub(crate) mod search;
pub(crate) mod sequence;
pub(crate) mod split;

use std::borrow::Cow;
use std::ops::Range;

use crate::builtins::buffer::{Export, flags};
use crate::builtins::{ByteArray, BytesLike};
use crate::prelude::*;
use crate::text::{STRETCH, Scratch, unicode};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Ascii,
    /// A `str` in which some character takes several bytes.
    Wide,
    Bytes,
    Array,
}

impl Kind {
    #[inline(always)]
    pub fn of(this: &Value) -> Kind {
        match this.downcast::<Str>() {
            Some(text) if text.is_ascii() => Kind::Ascii,
            Some(_) => Kind::Wide,
            None if this.downcast::<Bytes>().is_some() => Kind::Bytes,
            None => Kind::Array,
        }
    }

    #[inline(always)]
    pub fn is_text(self) -> bool {
        matches!(self, Kind::Ascii | Kind::Wide)
    }

    #[inline]
    pub fn make(self, bytes: &[u8]) -> PyResult<Value> {
        Ok(match self {
            Kind::Ascii | Kind::Wide => Str::new(Text::from_encoded(bytes))?.into(),
            Kind::Bytes => Bytes::new(bytes)?.into(),
            Kind::Array => ByteArray::from_slice(bytes)?.into(),
        })
    }

    /// As `make`, for bytes that are ASCII if the kind is.
    #[inline]
    pub fn make_alike(self, bytes: &[u8]) -> PyResult<Value> {
        if self == Kind::Ascii { Str::from_ascii(bytes).map(Value::from) } else { self.make(bytes) }
    }

    #[inline]
    pub fn adopt(self, bytes: impl Into<Scratch>) -> PyResult<Value> {
        let bytes = bytes.into();
        if self == Kind::Array && bytes.len() > STRETCH {
            Ok(ByteArray::new(bytes.into_vec()).into())
        } else {
            self.make(&bytes)
        }
    }

    /// The length of the character that starts with `lead`.
    #[inline(always)]
    pub fn unit_len(self, lead: u8) -> usize {
        if self == Kind::Wide { lead.leading_ones().max(1) as usize } else { 1 }
    }

    /// The length of the last character.
    #[inline(always)]
    pub fn last_unit_len(self, bytes: &[u8]) -> usize {
        1 + if self == Kind::Wide { bytes.iter().rev().take_while(|byte| *byte & 0xc0 == 0x80).count() } else { 0 }
    }

    /// Whether white space starts at `offset`, which may be inside a character.
    #[inline(always)]
    pub fn is_space_at(self, bytes: &[u8], offset: usize) -> bool {
        match bytes[offset] {
            0x21..0xc0 => false,
            b' ' | 9..=13 => true,
            0x1c..=0x1f => self.is_text(),
            0xc0.. => self == Kind::Wide && first_char(&bytes[offset..]).is_some_and(unicode::is_space),
            _ => false,
        }
    }
}

fn first_char(bytes: &[u8]) -> Option<u32> {
    Text::from_encoded(bytes).chars().next()
}

/// Reads any of the three where it is.
#[inline(always)]
pub(crate) fn read<R>(this: &Value, t: &mut Thread, read: impl FnOnce(&[u8]) -> R) -> R {
    let store;
    read(match (constant_bytes(this), this.downcast::<ByteArray>()) {
        (Some(bytes), _) => bytes,
        (None, Some(array)) => {
            store = array.lock(t);
            &store
        }
        (None, None) => &[],
    })
}

/// The bytes of an exact ASCII `str` that needs no poll. Most receivers are one, so methods try this first.
#[inline(always)]
fn plain_text(this: &Value) -> Option<&[u8]> {
    this.exact::<Str>()
        .filter(|text| text.is_ascii())
        .map(|text| text.as_bytes())
        .filter(|bytes| bytes.len() <= STRETCH)
}

#[inline(always)]
fn is_ascii_space(byte: u8) -> bool {
    byte <= b' ' && (1 << b' ' | 0x1f << 9 | 0xf << 0x1c) >> byte & 1_u64 != 0
}

#[inline(always)]
fn constant_bytes(this: &Value) -> Option<&[u8]> {
    this.downcast::<Str>().map(|text| text.as_bytes()).or_else(|| Some(this.downcast::<Bytes>()?.as_bytes()))
}

/// The receiver of a method. A `bytearray` is copied, so that the work can poll.
pub(crate) struct Subject<'a> {
    value: &'a Value,
    pub bytes: Cow<'a, [u8]>,
    pub kind: Kind,
}

impl<'a> Subject<'a> {
    #[inline(always)]
    pub fn of(value: &'a Value, t: &mut Thread) -> PyResult<Self> {
        let bytes = match constant_bytes(value) {
            Some(bytes) => bytes.into(),
            None => read(value, t, memory::copy)?.into(),
        };
        Ok(Subject { value, bytes, kind: Kind::of(value) })
    }

    /// The same contents in the base class.
    #[inline]
    pub fn unchanged(&self) -> PyResult<Value> {
        if self.value.exact::<Str>().is_some() || self.value.exact::<Bytes>().is_some() {
            return Ok(self.value.clone());
        }
        self.kind.make(&self.bytes)
    }

    #[inline]
    pub fn part(&self, range: Range<usize>) -> PyResult<Value> {
        if range.len() == self.bytes.len() { self.unchanged() } else { self.kind.make_alike(&self.bytes[range]) }
    }

    /// Python's `len`.
    pub fn unit_count(&self) -> usize {
        self.value.downcast::<Str>().map_or(self.bytes.len(), |text| text.char_count())
    }
}

/// An argument that has to be text if the receiver is, and else a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub value: &'a Value,
    site: Site,
}

impl<'a> FromArg<'a> for Operand<'a> {
    #[inline(always)]
    fn from_arg(value: &'a Value, site: Site, _: &mut Thread) -> PyResult<Self> {
        Ok(Operand { value, site })
    }
}

impl<'a> Operand<'a> {
    /// For an argument that messages do not name.
    pub fn unnamed(value: &'a Value) -> Self {
        Operand { value, site: Site::NONE }
    }

    #[inline(always)]
    pub fn bytes_for(self, this: &Value, t: &mut Thread) -> PyResult<Cow<'a, [u8]>> {
        if this.downcast::<Str>().is_some() {
            return Ok(<&Str>::from_arg(self.value, self.site, t)?.as_bytes().into());
        }
        match self.value.exact::<Bytes>() {
            Some(bytes) => Ok(bytes.as_bytes().into()),
            None => copy_buffer(this, self.value, t).map(Cow::Owned),
        }
    }
}

fn copy_buffer(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Vec<u8>> {
    if let Some(array) = value.exact::<ByteArray>() {
        return array.to_vec(t);
    }
    let _pinned = pin(this, t)?;
    value.convert::<BytesLike>(t)?.to_vec(t)
}

/// Stops a `bytearray` from being resized by the callbacks that convert an argument.
pub(crate) fn pin(this: &Value, t: &mut Thread) -> PyResult<Option<Export>> {
    if this.exact::<ByteArray>().is_some() { Export::find(this, flags::SIMPLE, t) } else { Ok(None) }
}

/// The first offset in `range` that is `wanted`, or else its end.
#[inline(always)]
pub(crate) fn scan(range: Range<usize>, t: &mut Thread, mut wanted: impl FnMut(usize) -> bool) -> PyResult<usize> {
    let mut offset = range.start;
    loop {
        let pause = range.end.min(offset + STRETCH);
        while offset < pause && !wanted(offset) {
            offset += 1;
        }
        if offset < pause || offset >= range.end {
            return Ok(offset);
        }
        t.poll()?;
    }
}
