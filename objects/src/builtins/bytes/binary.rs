//! The methods that `bytes` and `bytearray` share, and `str` does not.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::hex::{HexSeparator, from_hex, to_hex};
use crate::builtins::{ByteArray, BytesLike};
use crate::exceptions::{BufferError, BytesWarning, TypeError};
use crate::prelude::*;
use crate::text::CodecName;
use crate::text::shared_methods::{Kind, Operand, Subject, edit, pin, read};
use crate::text::{self, STRETCH};

/// Whether the interpreter warns of mixing bytes with text, as `-b` asks.
#[derive(Default, Trace)]
pub struct BytesWarnings(pub AtomicBool);

fn warn_of_mixing(message: &str, t: &mut Thread) -> PyResult<()> {
    if t.state::<BytesWarnings>().0.load(Relaxed) { t.warn::<BytesWarning>(message) } else { Ok(()) }
}

fn base_name(this: &Value) -> &'static str {
    if Kind::of(this) == Kind::Array { "bytearray" } else { "bytes" }
}

/// `None` unless it has a contiguous buffer.
fn as_buffer(value: &Value, t: &mut Thread) -> PyResult<Option<BytesLike>> {
    Ok(BytesLike::find(value, t).catch::<BufferError>().catch::<TypeError>()?.flatten().flatten())
}

/// The right operand of `+` or `+=`.
pub fn addend(this: &Value, value: &Value, t: &mut Thread) -> PyResult<BytesLike> {
    as_buffer(value, t)?
        .ok_or_else(|| type_error(format!("can't concat {} to {}", value.type_name(), this.type_name())))
}

fn concatenate(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
    if let Some((first, second)) = this.exact::<Bytes>().zip(value.exact::<Bytes>())
        && !second.as_bytes().is_empty()
    {
        return Ok(Bytes::concatenate(&[first.as_bytes(), second.as_bytes()])?.into());
    }
    let other = addend(this, value, t)?;
    let (other, subject) = (other.snapshot(t)?, Subject::of(this, t)?);
    match subject.kind {
        _ if other.is_empty() => subject.unchanged(),
        Kind::Bytes => Ok(Bytes::concatenate(&[&subject.bytes, &other])?.into()),
        kind => {
            let mut joined = subject.bytes.into_owned();
            text::extend_polling(&mut joined, &other, t)?;
            kind.adopt(joined)
        }
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    if let Some((this, other)) = this.downcast::<Bytes>().zip(other.downcast::<Bytes>()) {
        return crate::builtins::compare_bytes(this.as_bytes(), other.as_bytes(), comparison, t);
    }
    if let Some(other) = other.downcast::<Bytes>() {
        return Ok(comparison.holds(read(this, t, |bytes| bytes.cmp(other.as_bytes()))).into());
    }
    if let Some(array) = this.downcast::<ByteArray>() {
        if let Some(other) = other.downcast::<ByteArray>() {
            return Ok(comparison.holds(array.order(other, t)).into());
        }
        if let Some(other) = as_buffer(other, t)? {
            let other = other.snapshot(t)?;
            return Ok(comparison.holds(array.lock(t).cmp(&other)).into());
        }
    }
    if comparison.is_equality() && other.is_a::<Str>() {
        let message = if Kind::of(this) == Kind::Array {
            "Comparison between bytearray and string"
        } else {
            "Comparison between bytes and string"
        };
        warn_of_mixing(message, t)?;
    } else if comparison.is_equality() && other.is_int() && this.is_a::<Bytes>() {
        warn_of_mixing("Comparison between bytes and int", t)?;
    }
    Ok(Value::NOT_IMPLEMENTED)
}

fn repr(this: &Value, t: &mut Thread) -> PyResult<TextBuf> {
    let (subject, mut shown) = (Subject::of(this, t)?, TextBuf::new());
    let is_array = subject.kind == Kind::Array;
    if is_array {
        write!(shown, "{}(", this.class().name());
    }
    text::write_bytes_repr(&subject.bytes, is_array, &mut shown, t)?;
    shown.push(if is_array { ")" } else { "" });
    Ok(shown)
}

fn translate(this: &Value, table: &Value, delete: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
    let (mut mapping, mut is_kept): ([u8; 256], _) = (std::array::from_fn(|byte| byte as u8), [true; 256]);
    if !table.is_none() {
        let table = <[u8; 256]>::try_from(&*Operand::unnamed(table).bytes_for(this, t)?);
        mapping = table.map_err(|_| value_error("translation table must be 256 characters long"))?;
    }
    if let Some(delete) = delete {
        delete
            .convert::<BytesLike>(t)?
            .with(t, |deleted| deleted.iter().for_each(|byte| is_kept[usize::from(*byte)] = false))?;
    }
    let subject = Subject::of(this, t)?;
    let mut translated = memory::with_capacity(subject.bytes.len())?;
    for stretch in subject.bytes.chunks(STRETCH) {
        t.poll()?;
        let indices = stretch.iter().map(|byte| usize::from(*byte));
        match delete {
            Some(_) => translated.extend(indices.filter(|index| is_kept[*index]).map(|index| mapping[index])),
            // Without a filter the length is known, so the loop has no branch.
            None => translated.extend(indices.map(|index| mapping[index])),
        }
    }
    if *translated == *subject.bytes { subject.unchanged() } else { subject.kind.adopt(translated) }
}

fn translation_table(from: &BytesLike, to: &BytesLike, t: &mut Thread) -> PyResult<Vec<u8>> {
    if from.len() != to.len() {
        return Err(value_error("maketrans arguments must have same length"));
    }
    let mut table: Vec<u8> = (0..=255).collect();
    from.to_vec(t)?.into_iter().zip(to.to_vec(t)?).for_each(|(from, to)| table[usize::from(from)] = to);
    Ok(table)
}

fn hex(this: &Value, separator: Option<&Value>, group: i32, t: &mut Thread) -> PyResult<Ref<Str>> {
    let _pinned =
        if separator.is_some_and(|separator| separator.class().is_heap_class()) { pin(this, t)? } else { None };
    let separator = HexSeparator::of(separator, t)?;
    to_hex(&Subject::of(this, t)?.bytes, separator, group, t)
}

macro_rules! binary_methods {
    ($($class:ident $kind:ident),*) => {$(
        crate::comparisons!($class, compare);

        #[methods(binary_methods)]
        impl $class {
            fn __len__(this: &Value, t: &mut Thread) -> usize {
                read(this, t, <[u8]>::len)
            }

            fn __repr__(this: &Value, t: &mut Thread) -> PyResult<TextBuf> {
                repr(this, t)
            }

            fn __str__(this: &Value, t: &mut Thread) -> PyResult<TextBuf> {
                warn_of_mixing(&format!("str() on a {} instance", base_name(this)), t)?;
                repr(this, t)
            }

            #[sequence]
            fn __add__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                concatenate(this, value, t)
            }

            /// The bytes as text. `errors` names the handler for bytes that the encoding does not allow.
            fn decode(
                this: &Value,
                #[named] #[default(CodecName::UTF_8)] encoding: CodecName<'_>,
                #[default(CodecName::STRICT)] errors: CodecName<'_>,
                t: &mut Thread,
            ) -> PyResult<Ref<Str>> {
                text::decode(&Subject::of(this, t)?.bytes, encoding.0, errors.0, t)
            }

            /// A copy with `new` in place of each `old`, or of the first `count` of them.
            fn replace(
                this: &Value,
                old: Operand<'_>,
                new: Operand<'_>,
                #[default(-1)] count: isize,
                t: &mut Thread,
            ) -> PyResult<Value> {
                edit::replace(this, old, new, count, t)
            }

            /// A copy without the bytes in `delete`, and with the others looked up in a table of 256.
            fn translate(
                this: &Value,
                table: &Value,
                #[named] #[shown("b''")] delete: Option<&Value>,
                t: &mut Thread,
            ) -> PyResult<Value> {
                translate(this, table, delete, t)
            }

            /// A table for `translate` that turns each byte of `frm` into the one at its place in `to`.
            #[static_method]
            fn maketrans(frm: BytesLike, to: BytesLike, t: &mut Thread) -> PyResult<Vec<u8>> {
                translation_table(&frm, &to, t)
            }

            /// Two hexadecimal digits for each byte, with `sep` between groups of `bytes_per_sep`.
            ///
            /// ```text
            /// >>> b'weft'.hex(' ', 2)
            /// '7765 6674'
            /// ```
            fn hex(
                this: &Value,
                #[named] sep: Option<&Value>,
                #[default(1)] bytes_per_sep: i32,
                t: &mut Thread,
            ) -> PyResult<Ref<Str>> {
                hex(this, sep, bytes_per_sep, t)
            }

            /// The bytes that pairs of hexadecimal digits stand for. White space may come between pairs.
            #[class_method]
            fn fromhex(class: &Ref<Type>, string: &Value, t: &mut Thread) -> PyResult<Value> {
                let made = Kind::$kind.adopt(from_hex(string, t)?)?;
                if class.is($class::class()) { Ok(made) } else { class.as_value().call1(&made, t) }
            }
        }
    )*};
}

binary_methods!(Bytes Bytes, ByteArray Array);
