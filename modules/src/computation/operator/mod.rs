//! `_operator`.

mod getters;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::native::{Builtin, Kind};
use pyweft_objects::prelude::*;
use pyweft_objects::text::STRETCH;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<getters::AttributeGetter>(t)?;
    module.add_class::<getters::ItemGetter>(t)?;
    module.add_class::<getters::MethodCaller>(t)?;
    module.add_functions(Operators::functions(), t)?;
    module.add_functions(Functions::functions(), t)
}

struct Operators;

macro_rules! operators {
    (
        $($plain:ident $in_place:ident $operator:ident),*;
        $($test:ident $comparison:ident),*;
        $($unary:ident $method:ident),*
    ) => {
        #[functions("_operator")]
        impl Operators {
            $(
                /// The binary operator of this name, applied to `a` and `b`.
                fn $plain(a: &Value, b: &Value, t: &mut Thread) -> PyResult<Value> {
                    a.binary(Operator::$operator, b, t)
                }

                /// What the augmented assignment of this name would store in `a`.
                fn $in_place(a: &Value, b: &Value, t: &mut Thread) -> PyResult<Value> {
                    a.in_place(Operator::$operator, b, t)
                }
            )*
            $(
                /// The comparison of this name, applied to `a` and `b`.
                fn $test(a: &Value, b: &Value, t: &mut Thread) -> PyResult<Value> {
                    a.compare(Comparison::$comparison, b, t)
                }
            )*
            $(
                /// The unary operation of this name, applied to `a`.
                fn $unary(a: &Value, t: &mut Thread) -> PyResult<Value> {
                    a.$method(t)
                }
            )*
        }
    };
}

operators!(
    add iadd Add, sub isub Subtract, mul imul Multiply, matmul imatmul MatrixMultiply, truediv itruediv TrueDivide,
    floordiv ifloordiv FloorDivide, r#mod imod Remainder, pow ipow Power, lshift ilshift LeftShift,
    rshift irshift RightShift, and_ iand And, or_ ior Or, xor ixor Xor;
    lt Less, le LessEqual, eq Equal, ne NotEqual, gt Greater, ge GreaterEqual;
    neg negative, pos positive, inv invert, invert invert, abs absolute, index to_index
);

/// `+` or `+=`, but only for sequences.
fn concatenate(left: &Value, right: &Value, is_in_place: bool, t: &mut Thread) -> PyResult<Value> {
    let own = left.class().lookup(name!("__add__"), t);
    let is_native =
        own.as_ref().and_then(Value::downcast::<Builtin>).is_some_and(|add| add.kind() == Kind::SequenceSlot);
    if !(is_native || (left.is_sequence(t) && right.is_sequence(t))) {
        return Err(type_error(format!("'{}' object can't be concatenated", left.type_name())));
    }
    if is_in_place { left.in_place(Operator::Add, right, t) } else { left.binary(Operator::Add, right, t) }
}

/// Looks at every byte of `given`, wherever the first difference is.
fn is_equal_in_constant_time(secret: &[u8], given: &[u8], t: &mut Thread) -> PyResult<bool> {
    let is_same_len = secret.len() == given.len();
    let (compared, mut difference) = (std::hint::black_box(if is_same_len { secret } else { given }), 0);
    for (compared, given) in compared.chunks(STRETCH).zip(given.chunks(STRETCH)) {
        t.poll()?;
        difference = compared
            .iter()
            .zip(given)
            .fold(difference, |seen, (left, right)| std::hint::black_box(seen | left ^ right));
    }
    Ok(is_same_len & (difference == 0))
}

struct Functions;

#[functions("_operator")]
impl Functions {
    /// `bool(a)`.
    fn truth(a: bool) -> bool {
        a
    }

    /// `not a`.
    fn not_(a: bool) -> bool {
        !a
    }

    /// `a is b`.
    fn is_(a: &Value, b: &Value) -> bool {
        a.is(b)
    }

    /// `a is not b`.
    fn is_not(a: &Value, b: &Value) -> bool {
        !a.is(b)
    }

    /// `a is None`.
    fn is_none(a: &Value) -> bool {
        a.is_none()
    }

    /// `a is not None`.
    fn is_not_none(a: &Value) -> bool {
        !a.is_none()
    }

    /// `a + b`, for sequences.
    fn concat(a: &Value, b: &Value, t: &mut Thread) -> PyResult<Value> {
        concatenate(a, b, false, t)
    }

    /// `a += b`, for sequences.
    fn iconcat(a: &Value, b: &Value, t: &mut Thread) -> PyResult<Value> {
        concatenate(a, b, true, t)
    }

    /// `b in a`.
    fn contains(a: &Value, b: &Value, t: &mut Thread) -> PyResult<bool> {
        a.contains(b, t)
    }

    /// How many items of `a` equal `b`.
    #[rename("countOf")]
    fn count_of(a: &Value, b: &Value, t: &mut Thread) -> PyResult<usize> {
        let (mut items, mut count) = (a.iterate(t)?, 0);
        while let Some(item) = items.next(t)? {
            count += usize::from(item.equals(b, t)?);
        }
        Ok(count)
    }

    /// The position of the first item of `a` that equals `b`.
    #[rename("indexOf")]
    fn index_of(a: &Value, b: &Value, t: &mut Thread) -> PyResult<usize> {
        let (mut items, mut position) = (a.iterate(t)?, 0);
        while let Some(item) = items.next(t)? {
            if item.equals(b, t)? {
                return Ok(position);
            }
            position += 1;
        }
        Err(value_error("sequence.index(x): x not in sequence"))
    }

    /// `a[b]`.
    fn getitem(a: &Value, b: &Value, t: &mut Thread) -> PyResult<Value> {
        a.get_item(b, t)
    }

    /// `a[b] = c`.
    fn setitem(a: &Value, b: &Value, c: Value, t: &mut Thread) -> PyResult<()> {
        a.set_item(b, c, t)
    }

    /// `del a[b]`.
    fn delitem(a: &Value, b: &Value, t: &mut Thread) -> PyResult<()> {
        a.delete_item(b, t)
    }

    /// The length of `obj`, or its estimate of how many items it has, or else `default`.
    fn length_hint(obj: &Value, #[default(0)] default: isize, t: &mut Thread) -> PyResult<Value> {
        Ok(obj.length_hint(t)?.map_or(default.into(), Value::from))
    }

    /// `obj(*args, **kwargs)`.
    fn call(obj: &Value, #[rest] args: &[Value], kwargs: Keywords<'_>, t: &mut Thread) -> PyResult<Value> {
        if kwargs.is_empty() { obj.call(args, t) } else { obj.call_unpacked(args, Some(&*kwargs.to_dict(t)?), t) }
    }

    /// `a == b` for ASCII strings or for buffers, in a time that does not depend on their contents.
    fn _compare_digest(a: &Value, b: &Value, t: &mut Thread) -> PyResult<bool> {
        if let (Some(a), Some(b)) = (a.downcast::<Str>(), b.downcast::<Str>()) {
            if !a.is_ascii() || !b.is_ascii() {
                return Err(type_error("comparing strings with non-ASCII characters is not supported"));
            }
            return is_equal_in_constant_time(a.as_bytes(), b.as_bytes(), t);
        }
        if BytesLike::find(a, t)?.is_none() && BytesLike::find(b, t)?.is_none() {
            let (a, b) = (a.type_name(), b.type_name());
            return Err(type_error(format!("unsupported operand types(s) or combination of types: '{a}' and '{b}'")));
        }
        let (a, b) = (a.convert::<BytesLike>(t)?, b.convert::<BytesLike>(t)?);
        is_equal_in_constant_time(&a.snapshot(t)?, &b.snapshot(t)?, t)
    }
}
