//! The methods `persistent_id` and `persistent_load`, which can be replaced on an instance that has no `__dict__`.

use pyweft_objects::prelude::*;

/// `__getattribute__`, where `replacement` hides the method named `hook`.
pub fn get_attribute(this: &Value, name: &Value, hook: Name, replacement: &Slot, t: &mut Thread) -> PyResult<Value> {
    let name = name.as_attribute_name()?;
    if name.as_bytes() == hook.as_bytes()
        && let Some(replacement) = replacement.get()
    {
        return Ok(replacement);
    }
    this.find_plain_attr(name, t)?.ok_or_else(|| missing_attribute(this, name))
}

/// `__setattr__`, or `__delattr__` without a value.
pub fn set_attribute(
    this: &Value,
    name: &Value,
    value: Option<Value>,
    hook: Name,
    replacement: &Slot,
    t: &mut Thread,
) -> PyResult<()> {
    let name = name.as_attribute_name()?;
    if name.as_bytes() != hook.as_bytes() {
        return this.assign_plain_attr(name, value, t);
    }
    replacement.replace(value, t);
    Ok(())
}

pub fn missing_attribute(this: &Value, name: &Ref<Str>) -> Raised {
    exceptions::missing_attribute(this, name, format!("'{}' object has no attribute '{name}'", this.type_name()))
}
