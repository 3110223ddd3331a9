//! `weakref.ref` as programs see it.

use std::sync::atomic::Ordering::Relaxed;

use crate::WeakRef;
use crate::prelude::*;

impl WeakRef {
    /// As `create`, but references of a native class that have no callback are shared.
    pub fn obtain(class: &Type, target: &Value, callback: Option<Value>, t: &Thread) -> PyResult<Ref<WeakRef>> {
        let shared = (callback.is_none() && !class.is_heap_class()).then(|| WeakRef::plain_to(target, class, t));
        shared.flatten().map_or_else(|| WeakRef::create(class, target, callback, t), Ok)
    }

    /// The weak references to `target`: the shared reference, the shared proxy, then the others, newest first.
    pub fn listed_for(target: &Value, t: &Thread) -> Vec<Value> {
        let mut references = WeakRef::all_to(target, t);
        references.reverse();
        references.sort_by_key(|reference| {
            let is_shared = reference.callback.is_empty() && !reference.as_value().class().is_heap_class();
            (!is_shared, is_shared && !reference.as_value().is_exactly::<WeakRef>())
        });
        references.into_iter().map(Value::from).collect()
    }
}

/// Live references compare as their targets do, and dead ones by identity.
fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    if !other.is_a::<WeakRef>() {
        return Ok(Value::NOT_IMPLEMENTED);
    }
    let target = |reference: &Value| reference.downcast::<WeakRef>()?.get(t);
    match (target(this), target(other)) {
        (Some(this), Some(other)) => this.compare(comparison, &other, t),
        _ => Ok((this.is(other) == (comparison == Comparison::Equal)).into()),
    }
}

crate::comparisons!(WeakRef, compare, equality);
crate::generic_class!(WeakRef);

#[methods]
impl WeakRef {
    fn __new__(
        class: &Ref<Type>,
        object: &Value,
        callback: Nullable<Value>,
        _keywords: Keywords<'_>,
        t: &mut Thread,
    ) -> PyResult<Ref<WeakRef>> {
        WeakRef::obtain(class, object, callback.0, t)
    }

    fn __init__(&self, _object: &Value, _callback: Nullable<&Value>) {}

    fn __call__(&self, t: &mut Thread) -> Option<Value> {
        self.get(t)
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        if self.hash.load(Relaxed) == -1 {
            let target = self.get(t).ok_or_else(|| type_error("weak object has gone away"))?;
            self.hash.store(target.hash(t)?, Relaxed);
        }
        Ok(self.hash.load(Relaxed))
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<String> {
        let address = this.as_value().id();
        let Some(target) = this.get(t) else { return Ok(format!("<weakref at {address:#x}; dead>")) };
        let name = target.get_special(name!("__name__"), t)?.and_then(|name| name.into_ref::<Str>().ok());
        let name = name.map(|name| format!(" ({name})")).unwrap_or_default();
        Ok(format!("<weakref at {address:#x}; to '{}' at {:#x}{name}>", target.class().dotted_name(), target.id()))
    }

    #[field]
    fn __callback__(&self) -> Option<Value> {
        self.callback.get()
    }
}
