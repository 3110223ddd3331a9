//! Making `bytes`, and the methods that are its alone.

pub(super) mod binary;
pub(super) mod hex;

use super::MemoryView;
use super::buffer::{Export, flags};
use crate::exceptions::{OverflowError, TypeError};
use crate::prelude::*;
use crate::text;
use crate::text::CodecName;
use crate::text::shared_methods::Subject;

/// An integer from 0 to 255.
#[derive(Clone, Copy)]
pub(crate) struct Byte(pub u8);

impl<'a> FromArg<'a> for Byte {
    #[inline]
    fn from_arg(value: &'a Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        u8::try_from(value.to_clamped_isize(t)?).map(Byte).map_err(|_| value_error("byte must be in range(0, 256)"))
    }
}

/// What the arguments of `bytes` or `bytearray` come to, as far as they are treated alike.
pub(super) enum Origin<'a> {
    Encoded(Ref<Bytes>),
    Object(&'a Value),
}

impl<'a> Origin<'a> {
    pub fn of(
        source: Option<&'a Value>,
        encoding: Option<CodecName<'_>>,
        errors: Option<CodecName<'_>>,
        t: &mut Thread,
    ) -> PyResult<Self> {
        match (source.and_then(Value::downcast::<Str>), encoding, errors) {
            (Some(text), Some(encoding), _) => {
                text::encode(text, encoding.0, errors.unwrap_or(CodecName::STRICT).0, t).map(Origin::Encoded)
            }
            (None, Some(_), _) => Err(type_error("encoding without a string argument")),
            (Some(_), None, Some(_)) => Err(missing_encoding()),
            (None, None, Some(_)) => Err(type_error("errors without a string argument")),
            (_, None, None) => {
                source.map_or_else(|| Bytes::new(b"").map(Origin::Encoded), |object| Ok(Origin::Object(object)))
            }
        }
    }
}

fn missing_encoding() -> Raised {
    type_error("string argument without an encoding")
}

/// That many zeros, if `source` is a count.
pub(super) fn zeros(source: &Value, t: &mut Thread) -> PyResult<Option<Vec<u8>>> {
    if source.is_a::<Str>() {
        return Err(missing_encoding());
    }
    if !source.has_special(name!("__index__"), t) {
        return Ok(None);
    }
    let Some(count) = source.to_isize::<OverflowError>(t).catch::<TypeError>()? else { return Ok(None) };
    text::repeat(&[0], usize::try_from(count).map_err(|_| value_error("negative count"))?, t).map(Some)
}

impl Bytes {
    /// The result of `__bytes__`, if the class has it.
    pub fn from_special(source: &Value, t: &mut Thread) -> PyResult<Option<Ref<Bytes>>> {
        let wrong = |result: Value| type_error(format!("__bytes__ returned non-bytes (type {})", result.type_name()));
        source.call_special(name!("__bytes__"), &[], t)?.map(|result| result.into_ref().map_err(wrong)).transpose()
    }

    /// The contents of a buffer, or the integers of an iterable.
    pub fn from_object(source: &Value, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        if let Some(export) = Export::find(source, flags::FULL_READ_ONLY, t)? {
            return export.to_bytes(t);
        }
        let items = source.iterate(t).catch::<TypeError>()?.filter(|_| !source.is_a::<Str>());
        let mut items =
            items.ok_or_else(|| type_error(format!("cannot convert '{}' object to bytes", source.type_name())))?;
        let mut bytes = Vec::new();
        while let Some(item) = items.next(t)? {
            let byte = u8::try_from(item.to_clamped_isize(t)?);
            memory::push(&mut bytes, byte.map_err(|_| value_error("bytes must be in range(0, 256)"))?)?;
        }
        Bytes::new(&bytes)
    }
}

#[methods]
impl Bytes {
    fn __new__(
        class: &Ref<Type>,
        #[named] source: Option<&Value>,
        encoding: Option<CodecName<'_>>,
        errors: Option<CodecName<'_>>,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        let bytes = match Origin::of(source, encoding, errors, t)? {
            Origin::Encoded(bytes) => bytes,
            Origin::Object(source) => match Bytes::from_special(source, t)? {
                Some(bytes) => bytes,
                None => zeros(source, t)?.map_or_else(|| Bytes::from_object(source, t), |zeros| Bytes::new(&zeros))?,
            },
        };
        if class.is(Bytes::class()) { Ok(bytes) } else { Bytes::with_class(class, bytes.as_bytes()) }
    }

    fn __hash__(&self) -> i64 {
        self.hash()
    }

    /// The same bytes in the class `bytes` itself.
    fn __bytes__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        Subject::of(this, t)?.unchanged()
    }

    fn __buffer__(this: &Ref<Bytes>, flags: i32) -> PyResult<Ref<MemoryView>> {
        let export = Export::of_bytes(this);
        export.check(flags, this.as_value())?;
        Ok(MemoryView::new(export))
    }

    fn __getnewargs__(&self) -> (&[u8],) {
        (self.as_bytes(),)
    }
}
