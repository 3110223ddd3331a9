//! Operators on inline numbers. `data` is the operator.
//!
//! An inline number needs no dropping, so these leave their inputs where they are.

use super::prelude::*;

const ADD: u8 = Operator::Add as u8;
const SUBTRACT: u8 = Operator::Subtract as u8;
const MULTIPLY: u8 = Operator::Multiply as u8;
const TRUE_DIVIDE: u8 = Operator::TrueDivide as u8;
const FLOOR_DIVIDE: u8 = Operator::FloorDivide as u8;
const REMAINDER: u8 = Operator::Remainder as u8;
const LEFT_SHIFT: u8 = Operator::LeftShift as u8;
const RIGHT_SHIFT: u8 = Operator::RightShift as u8;
const AND: u8 = Operator::And as u8;
const OR: u8 = Operator::Or as u8;
const XOR: u8 = Operator::Xor as u8;

pub fn choose(op: &Op) -> Form {
    let operator = op.data() as u8;
    if matches!(Operator::from_index(operator), Operator::TrueDivide | Operator::Power | Operator::MatrixMultiply) {
        return any_numbers;
    }
    choose!(
        OPERATOR = operator,
        [ADD, SUBTRACT, MULTIPLY, FLOOR_DIVIDE, REMAINDER, LEFT_SHIFT, RIGHT_SHIFT, AND, OR; XOR],
        match (op.b_source(), op.c_source()) {
            (KEEP | TAKE, KEEP | TAKE) => integers::<OPERATOR, KEEP, KEEP> as Form,
            (KEEP | TAKE, INTEGER) => integers::<OPERATOR, KEEP, INTEGER>,
            _ => integers::<OPERATOR, ANY, ANY>,
        }
    )
}

fn choose_reals(op: &Op) -> Form {
    if ![ADD, SUBTRACT, MULTIPLY, TRUE_DIVIDE].contains(&(op.data() as u8)) {
        return any_numbers;
    }
    choose!(
        OPERATOR = op.data() as u8,
        [ADD, SUBTRACT, MULTIPLY; TRUE_DIVIDE],
        match (op.b_source(), op.c_source()) {
            (KEEP | TAKE, KEEP | TAKE) => reals::<OPERATOR, KEEP, KEEP> as Form,
            (KEEP | TAKE, _) => reals::<OPERATOR, KEEP, CONSTANT>,
            _ => reals::<OPERATOR, CONSTANT, ANY>,
        }
    )
}

/// For a site that keeps meeting both integers and floats.
fn choose_mixed(op: &Op) -> Form {
    match op.data() as u8 {
        ADD => mixed::<ADD>,
        SUBTRACT => mixed::<SUBTRACT>,
        MULTIPLY => mixed::<MULTIPLY>,
        _ => any_numbers,
    }
}

fn integers<const OPERATOR: u8, const B: u8, const C: u8>(at: Site, run: Run<'_>) -> Halt {
    let (left, right) = (at.b(B).raw, at.c(C).raw);
    if left.bits() & right.bits() & 1 != 0
        && let Some(result) = of_integers(Operator::from_index(OPERATOR), left, right)
    {
        return run.produce(at, result, []);
    }
    any_numbers(at, run)
}

fn reals<const OPERATOR: u8, const B: u8, const C: u8>(at: Site, run: Run<'_>) -> Halt {
    match of_reals(Operator::from_index(OPERATOR), at.b(B).raw, at.c(C).raw) {
        Some(result) => run.produce(at, result, []),
        None => any_numbers(at, run),
    }
}

fn mixed<const OPERATOR: u8>(at: Site, run: Run<'_>) -> Halt {
    let (operator, left, right) = (Operator::from_index(OPERATOR), at.b(ANY).raw, at.c(ANY).raw);
    let are_integers = left.is_int() && right.is_int();
    match if are_integers { of_integers(operator, left, right) } else { of_reals(operator, left, right) } {
        Some(result) => run.produce(at, result, []),
        None => any_numbers(at, run),
    }
}

#[inline(never)]
fn any_numbers(at: Site, run: Run<'_>) -> Halt {
    let (op, left, right) = (at.op(), at.b(ANY).raw, at.c(ANY).raw);
    if left.is_object() || right.is_object() {
        return objects(at, run);
    }
    let operator = Operator::from_index(op.data() as u8);
    let result = if left.is_int() && right.is_int() && operator != Operator::TrueDivide {
        op.specialize(choose_mixed(op), || choose(op));
        of_integers(operator, left, right)
    } else {
        op.specialize(choose_mixed(op), || choose_reals(op));
        of_reals(operator, left, right)
    };
    match result {
        Some(result) => run.produce(at, result, []),
        None => run.miss(at),
    }
}

#[inline(never)]
fn objects(at: Site, run: Run<'_>) -> Halt {
    // Only the general form grows a string in place.
    if at.op().data() as u8 == ADD && at.b(ANY).exact::<Str>().is_some() {
        return run.miss(at);
    }
    let op = at.op();
    let result = at.operate(
        |at| [at.b(ANY), at.c(ANY)],
        run.t,
        move |[left, right], t| {
            let operator = Operator::from_index(op.data() as u8);
            if op.has(Op::IN_PLACE) { left.in_place(operator, &right, t) } else { left.binary(operator, &right, t) }
        },
    );
    run.finish_or_miss(at, result)
}

/// The result for two inline integers, if it is inline too and nothing is raised.
#[inline(always)]
fn of_integers(operator: Operator, left: Raw, right: Raw) -> Option<Raw> {
    let (first, second) = (left.int(), right.int());
    Raw::from_int(match operator {
        Operator::Add => return left.add_ints(right),
        Operator::Subtract => return left.subtract_ints(right),
        Operator::And => return Some(Raw::from_word((left.bits() & right.bits()) as u64)),
        Operator::Or => return Some(Raw::from_word((left.bits() | right.bits()) as u64)),
        Operator::Xor => return Some(Raw::from_word((left.bits() ^ right.bits() | 1) as u64)),
        Operator::Multiply => first.checked_mul(second)?,
        Operator::FloorDivide if second == 2 => first >> 1,
        Operator::FloorDivide if second > 0 => first.div_euclid(second),
        Operator::Remainder if second > 0 => first.rem_euclid(second),
        Operator::Power => first.checked_pow(u32::try_from(second).ok()?)?,
        Operator::LeftShift if (0..62).contains(&second) => first.checked_mul(1 << second)?,
        Operator::RightShift if second >= 0 => first >> second.min(63),
        _ => return None,
    })
}

/// As `of_integers`, where the result is a float.
#[inline(always)]
fn of_reals(operator: Operator, left: Raw, right: Raw) -> Option<Raw> {
    let (left, right) = if left.is_float() && right.is_float() {
        (left.float(), right.float())
    } else if left.is_int() && right.is_int() && operator != Operator::TrueDivide {
        return None;
    } else {
        (real(left)?, real(right)?)
    };
    Raw::from_float(match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::TrueDivide if right != 0.0 => left / right,
        Operator::Remainder if left > 0.0 && right > 0.0 && left.is_finite() => left % right,
        Operator::Power if left > 0.0 || (left < 0.0 && (right as i32) as f64 == right) => {
            Some(left.powf(right)).filter(|power| power.is_finite())?
        }
        _ => return None,
    })
}

/// The number in an inline float, or in an inline integer that a float holds exactly.
#[inline(always)]
pub fn real(number: Raw) -> Option<f64> {
    if number.is_float() {
        Some(number.float())
    } else {
        (number.is_int() && number.int().unsigned_abs() < 1 << 53).then(|| number.int() as f64)
    }
}

pub fn negate(at: Site, run: Run<'_>) -> Halt {
    let number = at.b(ANY).raw;
    let negated = match number {
        _ if number.is_int() => Raw::from_int(-number.int()),
        _ if number.is_float() => Raw::from_float(-number.float()),
        _ => None,
    };
    match negated {
        Some(negated) => run.produce(at, negated, []),
        None => run.miss(at),
    }
}

pub fn invert(at: Site, run: Run<'_>) -> Halt {
    let number = at.b(ANY).raw;
    match Raw::from_int(!number.int()).filter(|_| number.is_int()) {
        Some(inverted) => run.produce(at, inverted, []),
        None => run.miss(at),
    }
}
