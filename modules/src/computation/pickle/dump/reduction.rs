//! Saving an object as the call that rebuilds it, which `__reduce__` or a stand-in for it describes.

use pyweft_objects::prelude::*;
use pyweft_vm::Function;

use super::super::names::Registry;
use super::{Writer, noted, op, pickling_error};

/// As in "first item must be callable, not int".
#[cold]
fn wrong_type(requirement: &str, given: &Value) -> Raised {
    pickling_error(format!("{requirement}, not {}", given.class().dotted_name()))
}

#[cold]
fn wrong_item(place: &str, wanted: &str, given: &Value) -> Raised {
    wrong_type(&format!("{place} item of the tuple returned by __reduce__ must be {wanted}"), given)
}

impl Writer<'_> {
    /// Saves what has no opcode of its own.
    pub(super) fn save_other(&mut self, object: &Value, t: &mut Thread) -> PyResult<()> {
        let overridden = self.options.reducer_override.as_ref().map(|hook| hook.call1(object, t)).transpose()?;
        let reduction = match overridden.filter(|reduction| !reduction.is_not_implemented()) {
            Some(reduction) => reduction,
            None if object.is_exactly::<Type>() => return self.save_class(object, t),
            None if object.is_exactly::<Function>() => return self.save_global(object, None, t),
            None => match self.registered_reducer(object, t)? {
                Some(reducer) => reducer.call1(object, t)?,
                None if object.is_a::<Type>() => return self.save_global(object, None, t),
                None => self.own_reduction(object, t)?,
            },
        };
        if let Some(name) = reduction.downcast::<Str>() {
            return self.save_global(object, Some(name), t);
        }
        let outcome = match reduction.downcast::<Tuple>() {
            Some(parts) => self.save_reduction(object, parts.items(), t),
            None => Err(wrong_type("__reduce__ must return a string or tuple", &reduction)),
        };
        outcome.map_err(|raised| noted(raised, object, "object", t))
    }

    fn registered_reducer(&self, object: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        match &self.options.dispatch_table {
            Some(table) => table.get_item(object.class().as_value(), t).catch::<exceptions::KeyError>(),
            None => Registry::Reducers.get(object.class().as_value(), t),
        }
    }

    fn own_reduction(&self, object: &Value, t: &mut Thread) -> PyResult<Value> {
        if let Some(method) = object.find_attr(name!("__reduce_ex__"), t)? {
            return method.call1(&self.options.protocol.into(), t);
        }
        match object.find_attr(name!("__reduce__"), t)? {
            Some(method) => method.call0(t),
            None => Err(pickling_error(format!("Can't pickle {} object", object.class().dotted_name()))),
        }
    }

    fn save_class(&mut self, class: &Value, t: &mut Thread) -> PyResult<()> {
        // The classes of these three have no name in `builtins`.
        match [Value::NONE, Value::ELLIPSIS, Value::NOT_IMPLEMENTED].into_iter().find(|only| only.has_class(class)) {
            Some(only) => self.save_call(class, Type::class().as_value(), Tuple::of([only]), t),
            None => self.save_global(class, None, t),
        }
    }

    /// Saves `object` as `callable(*args)`.
    pub(super) fn save_call(
        &mut self,
        object: &Value,
        callable: &Value,
        args: Ref<Tuple>,
        t: &mut Thread,
    ) -> PyResult<()> {
        self.save_reduction(object, &[callable.clone(), args.into()], t)
    }

    fn save_part(&mut self, object: &Value, role: &str, part: &Value, t: &mut Thread) -> PyResult<()> {
        self.save(part, t).map_err(|raised| noted(raised, object, role, t))
    }

    fn save_reduction(&mut self, object: &Value, parts: &[Value], t: &mut Thread) -> PyResult<()> {
        let ([callable, args, ..], ..=6) = (parts, parts.len()) else {
            return Err(pickling_error("tuple returned by __reduce__ must contain 2 through 6 elements"));
        };
        let [state, items, pairs, setter] = [2, 3, 4, 5].map(|index| parts.get(index).filter(|part| !part.is_none()));
        if !callable.is_callable(t) {
            return Err(wrong_item("first", "callable", callable));
        }
        let args = args.downcast::<Tuple>().ok_or_else(|| wrong_item("second", "a tuple", args))?;
        for (place, iterator) in [("fourth", items), ("fifth", pairs)] {
            if let Some(wrong) = iterator.filter(|iterator| !iterator.is_iterator(t)) {
                return Err(wrong_item(place, "an iterator", wrong));
            }
        }
        if let Some(wrong) = setter.filter(|setter| !setter.is_callable(t)) {
            return Err(wrong_item("sixth", "callable", wrong));
        }
        self.save_creation(object, callable, args, t)?;
        match self.memo_index(object, t) {
            // The object is in a cycle, and has been saved as part of its own arguments.
            Some(index) => self.out.opcode(op::POP).and_then(|()| self.write_get(index))?,
            None => self.memoize(object, t)?,
        }
        if let Some(items) = items {
            self.save_appends(object, items, t)?;
        }
        if let Some(pairs) = pairs {
            self.save_assignments(object, pairs, t)?;
        }
        let Some(state) = state else { return Ok(()) };
        let Some(setter) = setter else {
            self.save_part(object, "state", state, t)?;
            return self.out.opcode(op::BUILD);
        };
        self.save_part(object, "state setter", setter, t)?;
        self.save(object, t)?;
        self.save_part(object, "state", state, t)?;
        self.out.raw(&[op::TUPLE2, op::REDUCE, op::POP])
    }

    fn save_creation(&mut self, object: &Value, callable: &Value, args: &Ref<Tuple>, t: &mut Thread) -> PyResult<()> {
        let name = if self.options.protocol >= 2 { callable.find_attr(name!("__name__"), t)? } else { None };
        match name.as_ref().and_then(Value::downcast::<Str>).map(|name| name.as_bytes()) {
            Some(b"__newobj__") => self.save_new(object, args.items(), t),
            Some(b"__newobj_ex__") => self.save_new_with_keywords(object, args.items(), t),
            _ => {
                self.save_part(object, "reconstructor", callable, t)?;
                self.save_part(object, "reconstructor arguments", args.as_value(), t)?;
                self.out.opcode(op::REDUCE)
            }
        }
    }

    fn save_new(&mut self, object: &Value, args: &[Value], t: &mut Thread) -> PyResult<()> {
        let Some((class, args)) = args.split_first() else {
            return Err(pickling_error("__newobj__ expected at least 1 argument, got 0"));
        };
        if !class.is_a::<Type>() {
            return Err(wrong_type("first argument to __newobj__() must be a class", class));
        }
        let own = object.find_attr(name!("__class__"), t)?.unwrap_or_else(|| object.class().into());
        if !own.is(class) {
            let (own, given) = (own.repr(t)?, class.repr(t)?);
            return Err(pickling_error(format!("first argument to __newobj__() must be {own}, not {given}")));
        }
        self.save_part(object, "class", class, t)?;
        self.save_part(object, "__new__ arguments", Tuple::from_slice(args)?.as_value(), t)?;
        self.out.opcode(op::NEWOBJ)
    }

    fn save_new_with_keywords(&mut self, object: &Value, parts: &[Value], t: &mut Thread) -> PyResult<()> {
        let [class, args, keywords] = parts else {
            return Err(pickling_error(format!("__newobj_ex__ expected 3 arguments, got {}", parts.len())));
        };
        if !class.is_a::<Type>() {
            return Err(wrong_type("first argument to __newobj_ex__() must be a class", class));
        }
        let Some(positional) = args.downcast::<Tuple>() else {
            return Err(wrong_type("second argument to __newobj_ex__() must be a tuple", args));
        };
        let Some(named) = keywords.downcast::<Dict>() else {
            return Err(wrong_type("third argument to __newobj_ex__() must be a dict", keywords));
        };
        if self.options.protocol >= 4 {
            self.save_part(object, "class", class, t)?;
            self.save_part(object, "__new__ arguments", args, t)?;
            self.save_part(object, "__new__ arguments", keywords, t)?;
            return self.out.opcode(op::NEWOBJ_EX);
        }
        // Earlier protocols cannot pass keywords, so a `partial` carries them.
        let bound = Tuple::concatenate(&[class.get_attr(name!("__new__"), t)?, class.clone()], positional.items())?;
        let partial = t.import_from("functools", "partial")?.call_unpacked(bound.items(), Some(named), t)?;
        self.save_part(object, "reconstructor", &partial, t)?;
        self.save_part(object, "reconstructor", Tuple::empty().as_value(), t)?;
        self.out.opcode(op::REDUCE)
    }
}
