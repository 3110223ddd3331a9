//! The escapes that apply an operator or a subscript to objects of any class.
//!
//! Invariant: machine code gives up one reference to each operand, and its frames are whole.

use pyweft_compiler::bytecode::{BinaryOp, CompareOp};
use pyweft_objects::Raw;
use pyweft_objects::prelude::*;

use super::escapes::{answer, raising};
use crate::general::{compare, operator};

/// These two are in the order of their enums.
const BINARY_OPS: [BinaryOp; 13] = {
    use BinaryOp::*;
    [
        Add,
        Subtract,
        Multiply,
        MatrixMultiply,
        TrueDivide,
        FloorDivide,
        Remainder,
        Power,
        LeftShift,
        RightShift,
        And,
        Or,
        Xor,
    ]
};
pub(super) const COMPARE_OPS: [CompareOp; 10] = {
    use CompareOp::*;
    [Less, LessEqual, Equal, NotEqual, Greater, GreaterEqual, Is, IsNot, In, NotIn]
};

/// Declares escapes whose bodies own their operands, and drop them last first, as the forms do.
macro_rules! protocols {
    ($(fn $name:ident($t:ident, $detail:pat, $($operand:ident),*) $body:block)*) => {$(
        pub(super) unsafe extern "C" fn $name(t: &mut Thread, detail: usize, $($operand: Raw),*) -> Raw {
            #[inline(always)]
            fn body($t: &mut Thread, $detail: usize, $($operand: Value),*) -> PyResult<Value> $body
            answer(t, |t| {
                // SAFETY: the module's invariant.
                let result = unsafe { body(t, detail, $($operand.into_owned().unwrap_unchecked()),*) };
                result.map(Value::into_raw).map_err(|raised| raising(raised, t))
            })
        }
    )*};
}

protocols! {
    fn binary(t, op, left, right) {
        left.binary(operator(BINARY_OPS[op]), &right, t)
    }

    fn in_place(t, op, left, right) {
        left.in_place(operator(BINARY_OPS[op]), &right, t)
    }

    fn relate(t, op, left, right) {
        compare(COMPARE_OPS[op], &left, &right, t)
    }

    fn satisfies(t, op, left, right) {
        let result = compare(COMPARE_OPS[op], &left, &right, t)?;
        drop((right, left));
        result.is_true(t).map(Value::from)
    }

    fn has_truth(t, wanted, value) {
        Ok((value.is_true(t)? == (wanted != 0)).into())
    }

    fn get_item(t, _, object, key) {
        object.get_item(&key, t)
    }

    fn put_item(t, _, object, key, value) {
        object.set_item(&key, value, t).map(Value::from)
    }

    fn delete_item(t, _, object, key) {
        object.delete_item(&key, t).map(Value::from)
    }

    fn get_slice(t, _, object, start, stop) {
        object.get_slice(start, stop, t)
    }

    fn get_iterator(t, _, iterable) {
        iterable.get_iter(t)
    }
}
