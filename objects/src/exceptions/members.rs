//! Attributes that are kept in members, and the exceptions that add little else.

use super::classes::*;
use crate::prelude::*;

/// Makes the table `attributes`. Each reads as `None` while its member is empty.
macro_rules! member_attributes {
    ($class:ident { $($getter:ident, $setter:ident = $index:expr;)* }) => {
        #[methods(attributes)]
        impl $class {
            $(
                #[field]
                fn $getter(this: &Value) -> Option<Value> {
                    this.member($index)
                }

                #[setter]
                #[allow(non_snake_case)]
                fn $setter(this: &Value, value: Option<Value>, t: &mut Thread) {
                    this.set_member($index, value, t);
                }
            )*
        }
    };
}

pub(super) use member_attributes;

/// Sets the members from `first` on.
pub(super) fn fill(this: &Value, first: usize, values: impl IntoIterator<Item = Option<Value>>, t: &Thread) {
    for (index, value) in (first..).zip(values) {
        this.set_member(index, value, t);
    }
}

/// The instance dictionary with these entries added, leaving the instance as it is.
fn state_with(this: &Value, entries: &[(&'static str, Option<Value>)], t: &mut Thread) -> PyResult<Ref<Dict>> {
    let state = this.existing_dict().map_or_else(|| Ok(Dict::new()), |dict| dict.duplicate(t))?;
    for (name, value) in entries {
        value.iter().try_for_each(|value| state.set_str(name, value, t))?;
    }
    Ok(state)
}

member_attributes!(StopIteration { value, set_value = STOP_VALUE; });

#[methods]
impl StopIteration {
    fn __init__(this: &Ref<BaseException>, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
        BaseException::__init__(this, args, t)?;
        this.as_value().set_member(STOP_VALUE, args.positional().first().cloned(), t);
        Ok(())
    }
}

member_attributes!(SystemExit { code, set_code = 0; });

#[methods]
impl SystemExit {
    fn __init__(this: &Ref<BaseException>, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
        BaseException::__init__(this, args, t)?;
        let code = match args.positional() {
            [] => return Ok(()),
            [only] => only.clone(),
            _ => this.arguments().into(),
        };
        this.as_value().set_member(0, Some(code), t);
        Ok(())
    }
}

#[methods]
impl KeyError {
    fn __str__(this: &Ref<BaseException>, t: &mut Thread) -> PyResult<Ref<Str>> {
        match this.arguments().items() {
            [key] => key.repr(t),
            _ => this.__str__(t),
        }
    }
}

member_attributes!(NameError { name, set_name = 0; });

#[methods]
impl NameError {
    fn __init__(
        this: &Ref<BaseException>,
        #[rest] args: &[Value],
        name: Option<Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        fill(this.as_value(), 0, [name], t);
        this.record(args, t)
    }
}

member_attributes!(AttributeError { name, set_name = 0; obj, set_obj = 1; });

#[methods]
impl AttributeError {
    fn __init__(
        this: &Ref<BaseException>,
        #[rest] args: &[Value],
        name: Option<Value>,
        obj: Option<Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        fill(this.as_value(), 0, [name, obj], t);
        this.record(args, t)
    }

    // `obj` is left out, since it often cannot be pickled.
    fn __getstate__(this: &Ref<BaseException>, t: &mut Thread) -> PyResult<Ref<Dict>> {
        state_with(this.as_value(), &[("name", this.as_value().member(0)), ("args", this.args.get())], t)
    }

    fn __reduce__(this: &Ref<BaseException>, t: &mut Thread) -> PyResult<Value> {
        Ok(BaseException::reduction(this, this.arguments(), Some(AttributeError::__getstate__(this, t)?)))
    }
}

member_attributes!(ImportError { msg, set_msg = 0; name, set_name = 1; path, set_path = 2; name_from, set_name_from = 3; });

#[methods]
impl ImportError {
    fn __init__(
        this: &Ref<BaseException>,
        #[rest] args: &[Value],
        name: Option<Value>,
        path: Option<Value>,
        name_from: Option<Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let message = if let [only] = args { Some(only.clone()) } else { None };
        fill(this.as_value(), 0, [message, name, path, name_from], t);
        this.record(args, t)
    }

    fn __str__(this: &Ref<BaseException>, t: &mut Thread) -> PyResult<Ref<Str>> {
        let message = this.as_value().member(0).and_then(|message| message.exact::<Str>().cloned());
        message.map_or_else(|| this.__str__(t), Ok)
    }

    fn __reduce__(this: &Ref<BaseException>, t: &mut Thread) -> PyResult<Value> {
        let object = this.as_value();
        let entries = [("name", object.member(1)), ("path", object.member(2)), ("name_from", object.member(3))];
        let state = Some(state_with(object, &entries, t)?).filter(|state| !state.is_empty());
        Ok(BaseException::reduction(this, this.arguments(), state))
    }
}
