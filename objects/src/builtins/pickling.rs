//! How `pickle` and `copy` take an ordinary object apart.

use crate::prelude::*;

fn cannot_pickle(object: &Value) -> Raised {
    type_error(format!("cannot pickle '{}' object", object.type_name()))
}

fn slot_names(class: &Ref<Type>, t: &mut Thread) -> PyResult<Vec<Value>> {
    let names = match class.own_attribute(name!("__slotnames__")) {
        Some(cached) => cached,
        None => t.import_from("copyreg", "_slotnames")?.call1(class.as_value(), t)?,
    };
    match names.downcast::<List>() {
        Some(names) => names.to_vec(t),
        None if names.is_none() => Ok(Vec::new()),
        None => {
            let (class, given) = (class.full_name(), names.type_name());
            Err(type_error(format!("{class}.__slotnames__ should be a list or None, not {given}")))
        }
    }
}

/// With `must_be_whole`, refuses an object that holds more than its attributes show.
fn plain_state(object: &Value, must_be_whole: bool, t: &mut Thread) -> PyResult<Value> {
    let class = object.class();
    let dict = object.instance_dict(t)?.filter(|dict| !dict.is_empty()).map(|dict| dict.duplicate(t)).transpose()?;
    let names = slot_names(&class, t)?;
    if must_be_whole && (!class.payload_class().is(Object::class()) || class.member_count() > names.len()) {
        return Err(cannot_pickle(object));
    }
    let slots = Dict::new();
    for name in names {
        if let Some(value) = object.find_attr(name.as_attribute_name()?, t)? {
            slots.insert(name, value, t)?;
        }
    }
    Ok(if slots.is_empty() { dict.into() } else { (dict, slots).into() })
}

fn state(object: &Value, must_be_whole: bool, t: &mut Thread) -> PyResult<Value> {
    let get_state = object.get_attr(name!("__getstate__"), t)?;
    let is_plain = get_state.downcast::<crate::Builtin>().is_some_and(|method| {
        method.owner().is_some_and(|owner| owner.is(Object::class()))
            && method.name() == "__getstate__"
            && method.receiver.as_ref().is_some_and(|receiver| receiver.is(object))
    });
    if is_plain { plain_state(object, must_be_whole, t) } else { get_state.call0(t) }
}

fn returned<T: Payload>(value: &Value, expectation: &str) -> PyResult<Ref<T>> {
    value.downcast().cloned().ok_or_else(|| type_error(format!("{expectation}, not '{}'", value.type_name())))
}

type NewArguments = (Option<Ref<Tuple>>, Option<Ref<Dict>>);

/// The positional and keyword arguments for `__new__`, if the class names any.
fn new_arguments(object: &Value, t: &mut Thread) -> PyResult<NewArguments> {
    let Some(both) = object.call_special(name!("__getnewargs_ex__"), &[], t)? else {
        let args = object.call_special(name!("__getnewargs__"), &[], t)?;
        return Ok((args.map(|args| returned(&args, "__getnewargs__ should return a tuple")).transpose()?, None));
    };
    match returned::<Tuple>(&both, "__getnewargs_ex__ should return a tuple")?.items() {
        [args, keywords] => Ok((
            Some(returned(args, "first item of the tuple returned by __getnewargs_ex__ must be a tuple")?),
            Some(returned(keywords, "second item of the tuple returned by __getnewargs_ex__ must be a dict")?),
        )),
        items => Err(value_error(format!("__getnewargs_ex__ should return a tuple of len 2, not {}", items.len()))),
    }
}

fn reduce(object: &Value, protocol: i32, t: &mut Thread) -> PyResult<Value> {
    if protocol < 2 {
        return t.import_from("copyreg", "_reduce_ex")?.call2(object, &protocol.into(), t);
    }
    let class = object.class();
    if !class.is_instantiable(t) {
        return Err(cannot_pickle(object));
    }
    let (args, keywords) = new_arguments(object, t)?;
    let (is_list, is_dict) = (object.is_a::<List>(), object.is_a::<Dict>());
    let must_be_whole = args.is_none() && !is_list && !is_dict;
    let args = args.unwrap_or_else(Tuple::empty);
    let (maker, args): (_, Value) = match keywords.filter(|keywords| !keywords.is_empty()) {
        Some(keywords) => ("__newobj_ex__", (class, args, keywords).into()),
        None => (
            "__newobj__",
            Args::positional_only(args.items()).after(class.as_value(), |all| Tuple::from_slice(all.values()))?.into(),
        ),
    };
    let (maker, state) = (t.import_from("copyreg", maker)?, state(object, must_be_whole, t)?);
    let items = is_list.then(|| object.get_iter(t)).transpose()?;
    let pairs = is_dict.then(|| object.call_method(name!("items"), &[], t)?.get_iter(t)).transpose()?;
    Ok((maker, args, state, items, pairs).into())
}

#[methods(pickling)]
impl Object {
    /// Tells `pickle` how to rebuild the object.
    fn __reduce__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        reduce(this, 0, t)
    }

    /// Tells `pickle` how to rebuild the object under the given protocol.
    fn __reduce_ex__(this: &Value, protocol: i32, t: &mut Thread) -> PyResult<Value> {
        let name = name!("__reduce__");
        if let Some(own) = this.find_attr(name, t)?
            && !this.class().as_value().get_attr(name, t)?.is(&Value::from(Object::class().lookup(name, t)))
        {
            return own.call0(t);
        }
        reduce(this, protocol, t)
    }

    /// The attributes that `pickle` saves.
    fn __getstate__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        plain_state(this, false, t)
    }
}
