//! `collections.defaultdict`.

use pyweft_objects::prelude::*;

/// A dict that calls its first argument to make the value for a key that is missing.
#[derive(Default, Trace)]
#[class(name = "defaultdict", module = "collections", extends = Dict, subclassable, mapping, unhashable, methods)]
pub struct DefaultDict {
    dict: Dict,
    factory: Slot,
}

impl DefaultDict {
    /// An instance of `this`'s class with the same factory, and the items of `source`.
    fn like(this: &Ref<Self>, source: &Value, t: &mut Thread) -> PyResult<Value> {
        this.as_value().class().as_value().call2(&this.factory.get_or_none(), source, t)
    }

    fn union(this: &Ref<Self>, left: &Value, right: &Value, t: &mut Thread) -> PyResult<Value> {
        if !left.is_a::<Dict>() || !right.is_a::<Dict>() {
            return Ok(Value::NOT_IMPLEMENTED);
        }
        let union = DefaultDict::like(this, left, t)?;
        union.convert::<&Dict>(t)?.merge(right, t)?;
        Ok(union)
    }
}

#[methods]
impl DefaultDict {
    fn __new__(class: &Ref<Type>, _: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, DefaultDict::default())
    }

    fn __init__(&self, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
        let (factory, args) = args.split_first().unwrap_or((Value::none(), args));
        if !factory.is_none() && !factory.is_callable(t) {
            return Err(type_error("first argument must be callable or None"));
        }
        self.factory.set(factory, t);
        self.dict.update_from_arguments("dict", args, t)
    }

    /// Makes a value for the key and stores it. Raises KeyError if there is no factory.
    fn __missing__(this: &Ref<Self>, key: &Value, t: &mut Thread) -> PyResult<Value> {
        let factory = this.factory.get().and_then(Value::unless_none).ok_or_else(|| key_error(key))?;
        let value = factory.call0(t)?;
        if this.as_value().class().inherits(name!("__setitem__"), Dict::class(), t) {
            // Of several threads that all missed the key, every one gets the value that was stored first.
            return this.dict.get_or_insert(key.clone(), value, t);
        }
        this.as_value().set_item(key, value.clone(), t).map(|()| value)
    }

    /// What makes the value for a missing key, or `None`.
    #[getter]
    fn default_factory(&self) -> Value {
        self.factory.get_or_none()
    }

    #[setter]
    fn set_default_factory(&self, factory: Option<Value>, t: &mut Thread) {
        self.factory.replace(factory, t);
    }

    /// A new one with the same factory and items.
    fn copy(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        DefaultDict::like(this, this.as_value(), t)
    }

    fn __copy__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        DefaultDict::copy(this, t)
    }

    fn __or__(this: &Ref<Self>, value: &Value, t: &mut Thread) -> PyResult<Value> {
        DefaultDict::union(this, this.as_value(), value, t)
    }

    fn __ror__(this: &Ref<Self>, value: &Value, t: &mut Thread) -> PyResult<Value> {
        DefaultDict::union(this, value, this.as_value(), t)
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<TextBuf> {
        let items = Dict::__repr__(this.as_value().convert(t)?, t)?;
        let factory = this.factory.get_or_none();
        let factory = factory.show_container("...", t, |text, t| text.push_repr(&factory, t))?;
        let mut text = TextBuf::new();
        write!(text, "{}(", this.as_value().class().name());
        [factory.finish()?.as_text(), ", ".into(), items.finish()?.as_text(), ")".into()]
            .into_iter()
            .for_each(|part| text.push(part));
        Ok(text)
    }

    fn __reduce__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        let args = Tuple::from_slice(this.factory.get().and_then(Value::unless_none).as_slice())?;
        let items = this.as_value().call_method(name!("items"), &[], t)?.get_iter(t)?;
        Ok((this.as_value().class(), args, (), (), items).into())
    }
}
