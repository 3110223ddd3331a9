//! The errors of encoding, decoding and translating.

use super::base::numeric_attribute_deleted;
use super::classes::{UnicodeDecodeError, UnicodeEncodeError, UnicodeTranslateError};
use super::members::{fill, member_attributes};
use crate::builtins::BytesLike;
use crate::prelude::*;

const ENCODING: usize = 0;
const OBJECT: usize = 1;
const START: usize = 2;
const END: usize = 3;
const REASON: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Encode,
    Decode,
    Translate,
}

fn position(this: &Value, index: usize) -> i64 {
    this.member(index).and_then(|position| position.as_i64()).unwrap_or(0)
}

fn set_position(this: &Value, index: usize, position: Option<&Value>, t: &mut Thread) -> PyResult<()> {
    let position = position.ok_or_else(numeric_attribute_deleted)?;
    if !position.is_int() {
        return Err(type_error("an integer is required"));
    }
    this.set_member(index, Some(position.convert::<isize>(t)?.into()), t);
    Ok(())
}

fn initialize(this: &Ref<BaseException>, action: Action, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
    BaseException::__init__(this, args, t)?;
    let first = if action == Action::Translate { OBJECT } else { ENCODING };
    let (args, wanted) = (args.positional(), REASON + 1 - first);
    if args.len() != wanted {
        return Err(type_error(format!("function takes exactly {wanted} arguments ({} given)", args.len())));
    }
    let mut members = Vec::new();
    for (index, value) in (first..).zip(args) {
        members.push(Some(match index {
            START | END => value.convert::<isize>(t)?.into(),
            OBJECT if action == Action::Decode && value.is_a::<Bytes>() => value.clone(),
            OBJECT if action == Action::Decode => Bytes::new(&value.convert::<BytesLike>(t)?.to_vec(t)?)?.into(),
            _ if value.is_a::<Str>() => value.clone(),
            _ => {
                let given = if value.is_none() { "None".to_owned() } else { value.type_name() };
                return Err(type_error(format!("argument {} must be str, not {given}", index - first + 1)));
            }
        }));
    }
    fill(this.as_value(), first, members, t);
    Ok(())
}

fn describe(this: &Value, action: Action, t: &mut Thread) -> PyResult<Ref<Str>> {
    if this.member(OBJECT).is_none() {
        return Ok(Str::empty());
    }
    let mut text_of = |index| this.member(index).map_or_else(|| Str::new("<NULL>"), |member| member.str(t));
    let (reason, mut text) = (text_of(REASON)?, TextBuf::new());
    if action != Action::Translate {
        text.push("'");
        text.push(&text_of(ENCODING)?);
        text.push("' codec ");
    }
    // Those conversions may have changed the object.
    let object = this.member(OBJECT).ok_or_else(|| type_error("UnicodeError 'object' attribute is not set"))?;
    let wrong = |wanted: &str| type_error(format!("UnicodeError 'object' attribute must be a {wanted}"));
    let (start, end) = (position(this, START), position(this, END));
    let only = usize::try_from(start).ok().filter(|_| start.checked_add(1) == Some(end));
    let (what, culprit) = if action == Action::Decode {
        let bytes = object.downcast::<Bytes>().ok_or_else(|| wrong("bytes"))?.as_bytes();
        ("decode byte", only.and_then(|index| bytes.get(index)).map(|byte| format!("0x{byte:02x}")))
    } else {
        let characters = object.downcast::<Str>().ok_or_else(|| wrong("string"))?;
        let culprit = only.and_then(|index| characters.char_at(index)).map(|code| match code {
            ..0x100 => format!("'\\x{code:02x}'"),
            0x100..0x10000 => format!("'\\u{code:04x}'"),
            _ => format!("'\\U{code:08x}'"),
        });
        (if action == Action::Encode { "encode character" } else { "translate character" }, culprit)
    };
    match culprit {
        Some(culprit) => write!(text, "can't {what} {culprit} in position {start}: "),
        None => write!(text, "can't {what}s in position {start}-{}: ", end.wrapping_sub(1)),
    }
    text.push(&reason);
    text.finish()
}

macro_rules! unicode_errors {
    ($($class:ident: $action:expr),*) => {$(
        member_attributes!($class { encoding, set_encoding = ENCODING; object, set_object = OBJECT; reason, set_reason = REASON; });

        #[methods]
        impl $class {
            fn __init__(this: &Ref<BaseException>, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
                initialize(this, $action, args, t)
            }

            fn __str__(this: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
                describe(this, $action, t)
            }

            #[getter]
            fn start(this: &Value) -> i64 {
                position(this, START)
            }

            #[setter]
            fn set_start(this: &Value, start: Option<&Value>, t: &mut Thread) -> PyResult<()> {
                set_position(this, START, start, t)
            }

            #[getter]
            fn end(this: &Value) -> i64 {
                position(this, END)
            }

            #[setter]
            fn set_end(this: &Value, end: Option<&Value>, t: &mut Thread) -> PyResult<()> {
                set_position(this, END, end, t)
            }
        }
    )*};
}

unicode_errors!(UnicodeEncodeError: Action::Encode, UnicodeDecodeError: Action::Decode, UnicodeTranslateError: Action::Translate);
