//! Bound methods.

use crate::prelude::*;

/// A function together with the object that it was looked up on.
#[derive(Trace)]
#[class(name = "method", weakrefs, call = BoundMethod::call_object, methods = [methods, comparisons])]
pub struct BoundMethod {
    pub function: Value,
    pub receiver: Value,
}

impl BoundMethod {
    fn call_object(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let method = this.convert::<&BoundMethod>(t)?;
        // Each link of a chain of methods copies all the arguments so far.
        if method.function.is_exactly::<BoundMethod>() {
            t.poll()?;
        }
        args.after(&method.receiver, |args| method.function.call_with(args, t))
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let (Some(this), Some(other)) = (this.downcast::<BoundMethod>(), other.downcast::<BoundMethod>()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    let is_equal = this.function.equals(&other.function, t)? && this.receiver.is(&other.receiver);
    Ok((is_equal == (comparison == Comparison::Equal)).into())
}

crate::comparisons!(BoundMethod, compare, equality);

#[methods]
impl BoundMethod {
    fn __new__(_class: &Ref<Type>, function: Value, instance: Value, t: &mut Thread) -> PyResult<Value> {
        if !function.is_callable(t) {
            return Err(type_error("first argument must be callable"));
        }
        let receiver = instance.unless_none().ok_or_else(|| type_error("instance must not be None"))?;
        Ok(Value::new(BoundMethod { function, receiver }))
    }

    fn __call__(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        BoundMethod::call_object(this, args, t)
    }

    fn __get__<'a>(this: &'a Value, instance: &Value, owner: Nullable<&Value>) -> PyResult<&'a Value> {
        super::binding_of(instance, owner).map(|_| this)
    }

    fn __getattribute__(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<Value> {
        t.check_stack(" while getting an attribute")?;
        let name = name.as_attribute_name()?;
        this.as_value().find_plain_attr(name, t)?.map_or_else(|| this.function.get_attr(name, t), Ok)
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        t.check_stack(" while hashing")?;
        Ok(self.receiver.identity_hash() ^ self.function.hash(t)?)
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<Ref<Str>> {
        let name = match self.function.find_attr(name!("__qualname__"), t)? {
            None => self.function.find_attr(name!("__name__"), t)?,
            name => name,
        };
        let name = name.as_ref().and_then(Value::downcast::<Str>).unwrap_or(name!("?"));
        Str::concatenate(&[b"<bound method ", name.as_bytes(), b" of ", self.receiver.repr(t)?.as_bytes(), b">"])
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        super::descriptor::reduce_to_attribute(&self.receiver, &self.function.get_attr(name!("__name__"), t)?, t)
    }

    /// The function that is called.
    #[field]
    fn __func__(&self) -> &Value {
        &self.function
    }

    /// The object that is passed first.
    #[field]
    fn __self__(&self) -> &Value {
        &self.receiver
    }

    #[getter]
    fn __doc__(&self, t: &mut Thread) -> PyResult<Value> {
        self.function.get_attr(name!("__doc__"), t)
    }
}
