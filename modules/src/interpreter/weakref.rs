//! `_weakref`, and the proxies that stand in for a weakly referenced object.

use pyweft_objects::exceptions::ReferenceError;
use pyweft_objects::prelude::*;
use pyweft_objects::{WeakRef, comparisons};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Functions::functions(), t)?;
    module.add("ref", WeakRef::class(), t)?;
    module.add_class::<WeakRef>(t)?;
    module.add_class::<Proxy>(t)?;
    module.add_class::<CallableProxy>(t)
}

struct Functions;

#[functions("_weakref")]
impl Functions {
    /// An object that acts as the given one does without keeping it alive.
    fn proxy(object: &Value, callback: Nullable<Value>, t: &mut Thread) -> PyResult<Ref<WeakRef>> {
        let class = if object.is_callable(t) { CallableProxy::class() } else { Proxy::class() };
        WeakRef::obtain(class, object, callback.0, t)
    }

    /// How many weak references and proxies the object has.
    fn getweakrefcount(object: &Value, t: &mut Thread) -> usize {
        WeakRef::all_to(object, t).len()
    }

    /// The object's weak references and proxies.
    fn getweakrefs(object: &Value, t: &mut Thread) -> Vec<Value> {
        WeakRef::listed_for(object, t)
    }

    /// Removes the key in one step, if its value is a dead weak reference.
    fn _remove_dead_weakref(dct: &Dict, key: &Value, t: &mut Thread) -> PyResult<()> {
        let Some(found) = dct.get(key, t)? else { return Ok(()) };
        if found.downcast::<WeakRef>().ok_or_else(|| type_error("not a weakref"))?.get(t).is_none() {
            dct.remove_if(key, key.hash(t)?, |present| present.is(&found), t)?;
        }
        Ok(())
    }
}

/// Stands in for an object without keeping it alive.
#[class(name = "ProxyType", module = "weakref", holds = WeakRef, unhashable, methods = [methods, forwarding, comparisons])]
struct Proxy;

/// Stands in for a callable without keeping it alive.
#[class(name = "CallableProxyType", module = "weakref", holds = WeakRef, unhashable, methods = [methods, forwarding, comparisons])]
struct CallableProxy;

/// What a proxy stands for. Anything else stands for itself.
fn target(value: &Value, t: &Thread) -> PyResult<Value> {
    match value.downcast::<WeakRef>().filter(|_| !value.is_a::<WeakRef>()) {
        Some(proxy) => {
            proxy.get(t).ok_or_else(|| Raised::new::<ReferenceError>("weakly-referenced object no longer exists"))
        }
        None => Ok(value.clone()),
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    target(this, t)?.compare(comparison, &target(other, t)?, t)
}

fn apply_builtin(name: &'static str, operands: &[&Value], t: &mut Thread) -> PyResult<Value> {
    let operands = operands.iter().map(|operand| target(operand, t)).collect::<PyResult<Vec<_>>>()?;
    t.import_from("builtins", name)?.call(&operands, t)
}

#[methods]
impl Proxy {
    fn __bytes__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        target(this, t)?.call_method(name!("__bytes__"), &[], t)
    }

    fn __reversed__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        target(this, t)?.call_method(name!("__reversed__"), &[], t)
    }
}

#[methods]
impl CallableProxy {
    fn __call__(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        target(this, t)?.call_with(args, t)
    }
}

macro_rules! forwarding {
    ($class:ident) => {
        forwarding!($class; Add __add__ __radd__ __iadd__, Subtract __sub__ __rsub__ __isub__, Multiply __mul__ __rmul__ __imul__,
            MatrixMultiply __matmul__ __rmatmul__ __imatmul__, TrueDivide __truediv__ __rtruediv__ __itruediv__,
            FloorDivide __floordiv__ __rfloordiv__ __ifloordiv__, Remainder __mod__ __rmod__ __imod__,
            LeftShift __lshift__ __rlshift__ __ilshift__, RightShift __rshift__ __rrshift__ __irshift__,
            And __and__ __rand__ __iand__, Or __or__ __ror__ __ior__, Xor __xor__ __rxor__ __ixor__;
            __neg__ negative, __pos__ positive, __abs__ absolute, __invert__ invert, __index__ to_index, __iter__ get_iter);
    };
    ($class:ident; $($operator:ident $forward:ident $reflected:ident $in_place:ident),*; $($unary:ident $operation:ident),*) => {
        comparisons!($class, compare);

        #[methods(forwarding)]
        impl $class {
            $(
                fn $forward(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                    target(this, t)?.binary(Operator::$operator, &target(value, t)?, t)
                }

                fn $reflected(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                    Self::$forward(value, this, t)
                }

                fn $in_place(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                    target(this, t)?.in_place(Operator::$operator, &target(value, t)?, t)
                }
            )*

            $(fn $unary(this: &Value, t: &mut Thread) -> PyResult<Value> {
                target(this, t)?.$operation(t)
            })*

            fn __pow__(this: &Value, value: &Value, modulus: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
                apply_builtin("pow", &[this, value, modulus.0.unwrap_or(Value::none())], t)
            }

            fn __rpow__(this: &Value, value: &Value, modulus: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
                Self::__pow__(value, this, modulus, t)
            }

            fn __ipow__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                target(this, t)?.in_place(Operator::Power, &target(value, t)?, t)
            }

            fn __divmod__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                apply_builtin("divmod", &[this, value], t)
            }

            fn __rdivmod__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
                Self::__divmod__(value, this, t)
            }

            fn __int__(this: &Value, t: &mut Thread) -> PyResult<Value> {
                Int::class().as_value().call1(&target(this, t)?, t)
            }

            fn __float__(this: &Value, t: &mut Thread) -> PyResult<Value> {
                Float::class().as_value().call1(&target(this, t)?, t)
            }

            fn __bool__(this: &Value, t: &mut Thread) -> PyResult<bool> {
                target(this, t)?.is_true(t)
            }

            fn __str__(this: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
                target(this, t)?.str(t)
            }

            fn __repr__(this: &Ref<WeakRef>, t: &mut Thread) -> String {
                let state = this.get(t).map(|target| format!("to '{}' at {:#x}", target.class().dotted_name(), target.id()));
                format!("<weakproxy at {:#x}; {}>", this.as_value().id(), state.as_deref().unwrap_or("dead"))
            }

            fn __getattribute__(this: &Value, name: &Value, t: &mut Thread) -> PyResult<Value> {
                target(this, t)?.get_attr(name.as_attribute_name()?, t)
            }

            fn __setattr__(this: &Value, name: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
                target(this, t)?.set_attr(name.as_attribute_name()?, value, t)
            }

            fn __delattr__(this: &Value, name: &Value, t: &mut Thread) -> PyResult<()> {
                target(this, t)?.delete_attr(name.as_attribute_name()?, t)
            }

            fn __len__(this: &Value, t: &mut Thread) -> PyResult<usize> {
                target(this, t)?.len(t)
            }

            fn __contains__(this: &Value, key: &Value, t: &mut Thread) -> PyResult<bool> {
                target(this, t)?.contains(key, t)
            }

            fn __getitem__(this: &Value, key: &Value, t: &mut Thread) -> PyResult<Value> {
                target(this, t)?.get_item(&target(key, t)?, t)
            }

            fn __setitem__(this: &Value, key: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
                target(this, t)?.set_item(key, value, t)
            }

            fn __delitem__(this: &Value, key: &Value, t: &mut Thread) -> PyResult<()> {
                target(this, t)?.delete_item(key, t)
            }

            fn __next__(this: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
                let iterator = target(this, t)?;
                if !iterator.is_iterator(t) {
                    let class = iterator.type_name();
                    return Err(type_error(format!("Weakref proxy referenced a non-iterator '{class}' object")));
                }
                iterator.next_item(t)
            }
        }
    };
}

forwarding!(Proxy);
forwarding!(CallableProxy);
