//! `types.GenericAlias`, such as `list[int]`.

use super::substitution::{parameters_of, substitute};
use super::{Union, as_arguments, write_each, write_hint};
use crate::exceptions::{AttributeError, TypeError, missing_attribute};
use crate::prelude::*;

/// A class together with type arguments, as `list[int]` gives.
#[derive(Trace)]
#[class(module = "types", subclassable, weakrefs, methods = [methods, comparisons])]
pub struct GenericAlias {
    origin: Value,
    args: Ref<Tuple>,
    parameters: Slot,
    is_starred: bool,
}

/// The attributes that are not the origin's. Those that the alias lacks are missing.
const OWN_ATTRIBUTES: &str = "__class__ __origin__ __args__ __unpacked__ __parameters__ __mro_entries__ __reduce__ \
    __typing_unpacked_tuple_args__ __reduce_ex__ __bases__ __copy__ __deepcopy__";

impl GenericAlias {
    /// `class[args]`, for `__class_getitem__`.
    pub fn of(class: &impl AsRef<Value>, args: &Value, _: &mut Thread) -> PyResult<Value> {
        Ok(Value::new(GenericAlias::plain(class.as_ref(), args)))
    }

    fn plain(origin: &Value, args: &Value) -> GenericAlias {
        GenericAlias { origin: origin.clone(), args: as_arguments(args), parameters: Slot::empty(), is_starred: false }
    }

    fn with(&self, args: &Ref<Tuple>, is_starred: bool) -> Value {
        Value::new(GenericAlias { is_starred, ..GenericAlias::plain(&self.origin, args.as_value()) })
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let (Some(this), Some(other)) = (this.downcast::<GenericAlias>(), other.downcast::<GenericAlias>()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    let is_equal = this.is_starred == other.is_starred
        && this.origin.equals(&other.origin, t)?
        && this.args.as_value().equals(other.args.as_value(), t)?;
    Ok((is_equal == (comparison == Comparison::Equal)).into())
}

crate::comparisons!(GenericAlias, compare, equality);

/// A list stands for the parameters of a callable.
fn write_argument(hint: &Value, text: &mut TextBuf, t: &mut Thread) -> PyResult<()> {
    let Some(list) = hint.exact::<List>() else { return write_hint(hint, text, t) };
    text.push("[");
    write_each(&list.to_vec(t)?, ", ", text, t, write_hint)?;
    text.push("]");
    Ok(())
}

#[methods]
impl GenericAlias {
    fn __new__(class: &Ref<Type>, origin: &Value, args: &Value) -> PyResult<Ref<Self>> {
        Ref::with_class(class, GenericAlias::plain(origin, args))
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<TextBuf> {
        let mut text = TextBuf::new();
        text.push(if self.is_starred { "*" } else { "" });
        write_hint(&self.origin, &mut text, t)?;
        text.push(if self.args.items().is_empty() { "[()" } else { "[" });
        write_each(self.args.items(), ", ", &mut text, t, write_argument)?;
        text.push("]");
        Ok(text)
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        t.check_stack(" while hashing")?;
        Ok(self.origin.hash(t)? ^ self.args.as_value().hash(t)?)
    }

    fn __call__(this: &Ref<Self>, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let instance = this.origin.call_with(args, t)?;
        instance.set_attr(name!("__orig_class__"), this, t).catch::<AttributeError>().catch::<TypeError>()?;
        Ok(instance)
    }

    fn __getattribute__(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<Value> {
        t.check_stack(" while getting an attribute")?;
        let name = name.as_attribute_name()?;
        if !OWN_ATTRIBUTES.split(' ').any(|own| own.as_bytes() == name.as_bytes()) {
            return this.origin.get_attr(name, t);
        }
        let this = this.as_value();
        let message = || format!("'{}' object has no attribute '{name}'", this.type_name());
        this.find_plain_attr(name, t)?.ok_or_else(|| missing_attribute(this, name, message()))
    }

    fn __getitem__(this: &Ref<Self>, key: &Value, t: &mut Thread) -> PyResult<Value> {
        let parameters = this.__parameters__(t)?;
        Ok(this.with(&substitute(this.as_value(), &this.args, &parameters, key, t)?, this.is_starred))
    }

    fn __or__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        Union::of_operands(this, value, t)
    }

    fn __ror__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        Union::of_operands(value, this, t)
    }

    fn __iter__(this: &Ref<Self>) -> Value {
        Value::new(GenericAliasIterator { alias: Slot::new(this) })
    }

    fn __mro_entries__(&self, _bases: &Value) -> (Value,) {
        (self.origin.clone(),)
    }

    fn __instancecheck__(&self, _instance: &Value) -> PyResult<()> {
        Err(type_error("isinstance() argument 2 cannot be a parameterized generic"))
    }

    fn __subclasscheck__(&self, _subclass: &Value) -> PyResult<()> {
        Err(type_error("issubclass() argument 2 cannot be a parameterized generic"))
    }

    fn __reduce__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        if this.is_starred {
            let iterator = this.with(&this.args, false).get_iter(t)?;
            return Ok((t.builtin("next")?, (iterator,)).into());
        }
        Ok((this.as_value().class(), (&this.origin, &this.args)).into())
    }

    fn __dir__(&self, t: &mut Thread) -> PyResult<Vec<Value>> {
        let mut names = t.import_from("builtins", "dir")?.call1(&self.origin, t)?.to_vec(t)?;
        for own in
            OWN_ATTRIBUTES.split(' ').map(Str::intern).filter(|own| GenericAlias::class().lookup(own, t).is_some())
        {
            if !names.iter().any(|name| name.downcast::<Str>().is_some_and(|name| name.as_bytes() == own.as_bytes())) {
                names.push(own.into());
            }
        }
        Ok(names)
    }

    #[getter]
    fn __origin__(&self) -> &Value {
        &self.origin
    }

    #[getter]
    fn __args__(&self) -> &Ref<Tuple> {
        &self.args
    }

    #[getter]
    fn __unpacked__(&self) -> bool {
        self.is_starred
    }

    /// The type parameters that are still free.
    #[getter]
    fn __parameters__(&self, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        parameters_of(&self.args, &self.parameters, t)
    }

    #[getter]
    fn __typing_unpacked_tuple_args__(&self) -> Option<&Ref<Tuple>> {
        (self.is_starred && self.origin.is(Tuple::class())).then_some(&self.args)
    }
}

/// Gives the alias once, starred.
#[derive(Trace)]
#[class(name = "generic_alias_iterator", methods)]
struct GenericAliasIterator {
    alias: Slot,
}

#[methods]
impl GenericAliasIterator {
    fn __iter__(this: &Value) -> &Value {
        this
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let alias = self.alias.take(t).and_then(|alias| alias.into_ref::<GenericAlias>().ok());
        Ok(alias.map(|alias| alias.with(&alias.args, true)))
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        let iter = t.builtin("iter")?;
        Ok((iter, (self.alias.get().unwrap_or_else(|| Tuple::empty().into()),)).into())
    }
}
