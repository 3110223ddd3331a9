//! `_functools`.

mod lru_cache;
mod partial;

use pyweft_objects::builtins::binding_of;
use pyweft_objects::exceptions::TypeError;
use pyweft_objects::prelude::*;
use pyweft_objects::{BoundMethod, comparisons};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<lru_cache::CachedFunction>(t)?;
    module.add_class::<partial::Partial>(t)?;
    module.add_class::<partial::Placeholder>(t)?;
    module.add("Placeholder", partial::Placeholder::get(t), t)?;
    module.add_functions(Functions::functions(), t)
}

/// `__get__` for something that binds as a function does.
fn bind(function: &Value, instance: &Value, owner: Nullable<&Value>) -> PyResult<Value> {
    Ok(match binding_of(instance, owner)?.0 {
        Some(receiver) => Value::new(BoundMethod { function: function.clone(), receiver: receiver.clone() }),
        None => function.clone(),
    })
}

#[derive(Trace)]
#[class(name = "KeyWrapper", module = "functools", unhashable, methods = [methods, comparisons])]
struct SortKey {
    compare: Value,
    object: Slot,
}

#[methods]
impl SortKey {
    fn __call__(&self, #[named] obj: Value) -> Value {
        Value::new(SortKey { compare: self.compare.clone(), object: Slot::new(obj) })
    }

    /// What this is the key of.
    #[getter]
    fn obj(&self) -> Value {
        self.object.get_or_none()
    }

    #[setter]
    fn set_obj(&self, object: Option<Value>, t: &mut Thread) {
        self.object.replace(object, t);
    }

    #[getter]
    fn __text_signature__(&self) -> &'static str {
        "(obj)"
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let keys = this.exact::<SortKey>().zip(other.exact::<SortKey>());
    let (this, other) = keys.ok_or_else(|| type_error("other argument must be K instance"))?;
    let (left, right) = this.object.get().zip(other.object.get()).ok_or_else(|| attribute_error("object"))?;
    this.compare.call2(&left, &right, t)?.compare(comparison, &0.into(), t)
}

comparisons!(SortKey, compare);

struct Functions;

#[functions("_functools")]
impl Functions {
    /// Turns a function that compares two objects, giving a negative number, zero or a positive one, into a key function.
    fn cmp_to_key(#[named] mycmp: Value) -> Value {
        Value::new(SortKey { compare: mycmp, object: Slot::empty() })
    }

    /// Combines the items from left to right with a function of two arguments, starting from `initial` if it is given.
    fn reduce(function: &Value, iterable: &Value, #[named] initial: Option<Value>, t: &mut Thread) -> PyResult<Value> {
        let items = iterable.iterate(t).catch::<TypeError>()?;
        let (mut items, mut total) =
            (items.ok_or_else(|| type_error("reduce() arg 2 must support iteration"))?, initial);
        while let Some(item) = items.next(t)? {
            total = Some(if let Some(total) = total { function.call2(&total, &item, t)? } else { item });
        }
        total.ok_or_else(|| type_error("reduce() of empty iterable with no initial value"))
    }
}
