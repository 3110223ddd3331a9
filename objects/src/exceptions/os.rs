//! `OSError`, and the choice of a subclass by error number.

use pyweft_system::Errno;

use super::base::refuse_keywords;
use super::classes::*;
use super::members::member_attributes;
use crate::Builtin;
use crate::prelude::*;

const NUMBER: usize = 0;
const DESCRIPTION: usize = 1;
const FILE_NAME: usize = 2;
const SECOND_FILE_NAME: usize = 3;
const WRITTEN: usize = 4;

fn class_for(number: i64) -> Option<&'static Ref<Type>> {
    Some(match Errno(i32::try_from(number).ok()?) {
        Errno::AGAIN | Errno::ALREADY | Errno::INPROGRESS => BlockingIOError::class(),
        Errno::PIPE | Errno::SHUTDOWN => BrokenPipeError::class(),
        Errno::CHILD => ChildProcessError::class(),
        Errno::CONNABORTED => ConnectionAbortedError::class(),
        Errno::CONNREFUSED => ConnectionRefusedError::class(),
        Errno::CONNRESET => ConnectionResetError::class(),
        Errno::EXIST => FileExistsError::class(),
        Errno::NOENT => FileNotFoundError::class(),
        Errno::ISDIR => IsADirectoryError::class(),
        Errno::NOTDIR => NotADirectoryError::class(),
        Errno::INTR => InterruptedError::class(),
        Errno::ACCESS | Errno::PERM => PermissionError::class(),
        Errno::SRCH => ProcessLookupError::class(),
        Errno::TIMEDOUT => TimeoutError::class(),
        _ => return None,
    })
}

/// A subclass that overrides `__init__` alone may take other arguments, so `__new__` must not read them.
fn is_filled_by_init(class: &Type, t: &mut Thread) -> bool {
    let mut inherits = |name: Name| {
        let found = class.lookup(name, t).and_then(|found| found.into_ref::<Builtin>().ok());
        found.is_some_and(|found| found.is_member(OSError::class(), name))
    };
    !inherits(name!("__init__")) && inherits(name!("__new__"))
}

fn is_number(value: &Value, t: &mut Thread) -> bool {
    [name!("__index__"), name!("__int__"), name!("__float__")].into_iter().any(|name| value.has_special(name, t))
}

fn fill(this: &Ref<BaseException>, mut args: &[Value], t: &mut Thread) -> PyResult<()> {
    let object = this.as_value();
    if let [number, description, rest @ ..] = args
        && rest.len() <= 3
    {
        let given = |index: usize| rest.get(index).filter(|value| !value.is_none());
        match given(0) {
            Some(count) if object.is_exactly::<BlockingIOError>() && is_number(count, t) => {
                OSError::set_characters_written(object, Some(count), t)?;
            }
            Some(file_name) => {
                object.set_member(FILE_NAME, Some(file_name.clone()), t);
                object.set_member(SECOND_FILE_NAME, given(2).cloned(), t);
                args = &args[..2];
            }
            None => {}
        }
        object.set_member(NUMBER, Some(number.clone()), t);
        object.set_member(DESCRIPTION, Some(description.clone()), t);
    }
    this.record(args, t)
}

member_attributes!(OSError {
    errno, set_errno = NUMBER;
    strerror, set_strerror = DESCRIPTION;
    filename, set_filename = FILE_NAME;
    filename2, set_filename2 = SECOND_FILE_NAME;
});

#[methods]
impl OSError {
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<BaseException>> {
        if is_filled_by_init(class, t) {
            return BaseException::create(class, Tuple::empty());
        }
        refuse_keywords(class, args)?;
        let args = args.positional();
        let is_mapped = class.is(OSError::class()) && (2..=5).contains(&args.len());
        let subclass = args.first().filter(|_| is_mapped).and_then(Value::as_i64).and_then(class_for);
        let this = BaseException::create(subclass.unwrap_or(class), Tuple::empty())?;
        fill(&this, args, t).map(|()| this)
    }

    fn __init__(this: &Ref<BaseException>, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
        if !is_filled_by_init(&this.as_value().class(), t) {
            return Ok(());
        }
        refuse_keywords(&this.as_value().class(), args)?;
        fill(this, args.positional(), t)
    }

    fn __str__(this: &Ref<BaseException>, t: &mut Thread) -> PyResult<Ref<Str>> {
        let [number, description, first, second] =
            [NUMBER, DESCRIPTION, FILE_NAME, SECOND_FILE_NAME].map(|index| this.as_value().member(index));
        if first.is_none() && (number.is_none() || description.is_none()) {
            return this.__str__(t);
        }
        let mut text = TextBuf::new();
        for (before, part) in [("[Errno ", number), ("] ", description)] {
            text.push(before);
            text.push(&Value::from(part).str(t)?);
        }
        for (before, file_name) in [": ", " -> "].into_iter().zip([first, second].into_iter().map_while(|name| name)) {
            text.push(before);
            text.push(&file_name.repr(t)?);
        }
        text.finish()
    }

    fn __reduce__(this: &Ref<BaseException>) -> Value {
        let (object, args) = (this.as_value(), this.arguments());
        let args = match (args.items(), object.member(FILE_NAME), object.member(SECOND_FILE_NAME)) {
            ([number, text], Some(first), None) => Tuple::of([number.clone(), text.clone(), first]),
            ([number, text], Some(first), Some(second)) => {
                Tuple::of([number.clone(), text.clone(), first, Value::NONE, second])
            }
            _ => args.clone(),
        };
        BaseException::reduction(this, args, object.existing_dict())
    }

    #[getter]
    fn characters_written(this: &Value) -> PyResult<Value> {
        this.member(WRITTEN).ok_or_else(|| attribute_error("characters_written"))
    }

    #[setter]
    fn set_characters_written(this: &Value, count: Option<&Value>, t: &mut Thread) -> PyResult<()> {
        let Some(count) = count else {
            return this.set_member(WRITTEN, None, t).map(drop).ok_or_else(|| attribute_error("characters_written"));
        };
        let too_big = |_| value_error(format!("cannot fit '{}' into an index-sized integer", count.type_name()));
        let count = isize::try_from(count.to_big(t)?).map_err(too_big)?;
        this.set_member(WRITTEN, (count != -1).then(|| count.into()), t);
        Ok(())
    }
}
