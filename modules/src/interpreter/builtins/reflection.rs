//! The built-in functions that ask an object about itself.

use pyweft_objects::prelude::*;

pub struct Reflection;

#[functions("builtins")]
impl Reflection {
    /// getattr(object, name, default) gives the attribute, or else `default`. Without one it raises AttributeError.
    fn getattr(object: &Value, name: &Value, default: Option<Value>, t: &mut Thread) -> PyResult<Value> {
        let name = name.as_attribute_name()?;
        match default {
            Some(default) => Ok(object.find_attr(name, t)?.unwrap_or(default)),
            None => object.get_attr(name, t),
        }
    }

    /// Whether reading the attribute raises no `AttributeError`.
    fn hasattr(obj: &Value, name: &Value, t: &mut Thread) -> PyResult<bool> {
        obj.has_attr(name.as_attribute_name()?, t)
    }

    /// Assigns the attribute with this name.
    fn setattr(obj: &Value, name: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
        obj.set_attr(name.as_attribute_name()?, value, t)
    }

    /// Deletes the attribute with this name.
    fn delattr(obj: &Value, name: &Value, t: &mut Thread) -> PyResult<()> {
        obj.delete_attr(name.as_attribute_name()?, t)
    }

    /// Whether the object is an instance of the class, or of one in a tuple or union. Subclasses count.
    fn isinstance(obj: &Value, class_or_tuple: &Value, t: &mut Thread) -> PyResult<bool> {
        obj.is_instance(class_or_tuple, t)
    }

    /// Whether the first class is or derives from the second, or one in a tuple or union.
    fn issubclass(cls: &Value, class_or_tuple: &Value, t: &mut Thread) -> PyResult<bool> {
        cls.is_subclass(class_or_tuple, t)
    }

    /// Whether the object can be called.
    fn callable(obj: &Value, t: &mut Thread) -> bool {
        obj.is_callable(t)
    }

    /// How many items the container has.
    fn len(obj: &Value, t: &mut Thread) -> PyResult<usize> {
        obj.len(t)
    }

    /// A number that is the same for objects that are equal.
    fn hash(obj: &Value, t: &mut Thread) -> PyResult<i64> {
        obj.hash(t)
    }

    /// A number that no other object has while this one lives.
    fn id(obj: &Value) -> usize {
        obj.identity()
    }

    /// The object as a programmer would write it.
    fn repr(obj: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
        obj.repr(t)
    }

    /// As `repr`, with each character beyond ASCII escaped.
    fn ascii(obj: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
        obj.ascii(t)
    }

    /// The value as text, laid out as the specification says.
    fn format(value: &Value, #[default(Str::empty())] format_spec: Ref<Str>, t: &mut Thread) -> PyResult<Ref<Str>> {
        value.format(&format_spec, t)
    }

    /// Calls `sys.breakpointhook`, which by default enters the debugger.
    fn breakpoint(args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let hook = t.import("sys")?.find_attr(name!("breakpointhook"), t)?;
        let hook = hook.ok_or_else(|| runtime_error("lost sys.breakpointhook"))?;
        crate::support::audit("builtins.breakpoint", std::slice::from_ref(&hook), t)?;
        hook.call_with(args, t)
    }
}
