//! Arithmetic.
//!
//! An inline number needs no dropping, so the forms for those leave their inputs where they are.

use pyweft_objects::SmallInt;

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

pub fn choose_integers(op: &Binary) -> Form<Binary> {
    if matches!(op.operator, Operator::TrueDivide | Operator::Power | Operator::MatrixMultiply) {
        return form(op, specialise);
    }
    choose!(
        OPERATOR = op.operator as u8,
        [ADD, SUBTRACT, MULTIPLY, FLOOR_DIVIDE, REMAINDER, LEFT_SHIFT, RIGHT_SHIFT, AND, OR; XOR],
        match (op.left.source(), op.right.source()) {
            (KEEP | TAKE, KEEP | TAKE) => form(op, integers::<OPERATOR, KEEP, KEEP>),
            (KEEP | TAKE, INTEGER) => form(op, integers::<OPERATOR, KEEP, INTEGER>),
            _ => form(op, integers::<OPERATOR, ANY, ANY>),
        }
    )
}

fn choose_reals(op: &Binary) -> Form<Binary> {
    if ![ADD, SUBTRACT, MULTIPLY, TRUE_DIVIDE].contains(&(op.operator as u8)) {
        return form(op, specialise);
    }
    choose!(
        OPERATOR = op.operator as u8,
        [ADD, SUBTRACT, MULTIPLY; TRUE_DIVIDE],
        match (op.left.source(), op.right.source()) {
            (KEEP | TAKE, KEEP | TAKE) => form(op, reals::<OPERATOR, KEEP, KEEP>),
            (KEEP | TAKE, _) => form(op, reals::<OPERATOR, KEEP, CONSTANT>),
            _ => form(op, reals::<OPERATOR, CONSTANT, ANY>),
        }
    )
}

/// For an operation that keeps meeting both integers and floats.
#[inline(always)]
fn choose_mixed(op: &Binary) -> Form<Binary> {
    match op.operator {
        Operator::Add => form(op, mixed::<ADD>),
        Operator::Subtract => form(op, mixed::<SUBTRACT>),
        Operator::Multiply => form(op, mixed::<MULTIPLY>),
        _ => form(op, specialise),
    }
}

fn integers<const OPERATOR: u8, const B: u8, const C: u8>(at: At<'_, Binary<B, C>>, run: Run<'_>) -> Halt {
    if let Some((left, right)) = SmallInt::pair(run.read(&at.left).raw(), run.read(&at.right).raw())
        && let Some(result) = of_integers(Operator::from_index(OPERATOR), left, right)
    {
        return at.produce_only(run, result);
    }
    specialise(at.any(), run)
}

fn reals<const OPERATOR: u8, const B: u8, const C: u8>(at: At<'_, Binary<B, C>>, run: Run<'_>) -> Halt {
    match of_reals(Operator::from_index(OPERATOR), run.read(&at.left).raw(), run.read(&at.right).raw()) {
        Some(result) => at.produce_only(run, result),
        None => specialise(at.any(), run),
    }
}

fn mixed<const OPERATOR: u8>(at: At<'_, Binary>, run: Run<'_>) -> Halt {
    match of_numbers(Operator::from_index(OPERATOR), run.read(&at.left).raw(), run.read(&at.right).raw()) {
        Some(result) => at.produce_only(run, result),
        None => specialise(at, run),
    }
}

#[inline(never)]
fn specialise(at: At<'_, Binary>, run: Run<'_>) -> Halt {
    let (op, left, right) = (&*at, run.read(&at.left).raw(), run.read(&at.right).raw());
    if left.is_object() || right.is_object() {
        if at.can_specialise() {
            at.specialise(choose_mixed(op), || form(op, objects));
        }
        return objects(at, run);
    }
    let integers = SmallInt::pair(left, right).filter(|_| op.operator != Operator::TrueDivide);
    if at.can_specialise() {
        at.specialise(choose_mixed(op), || if integers.is_some() { choose_integers(op) } else { choose_reals(op) });
    }
    match of_numbers(op.operator, left, right) {
        Some(result) => at.produce_only(run, result),
        None => at.miss(run),
    }
}

#[inline(never)]
fn objects(at: At<'_, Binary>, mut run: Run<'_>) -> Halt {
    let op = &*at;
    let (left, right) = (run.read(&op.left), run.read(&op.right));
    if !left.raw().is_object() && !right.raw().is_object() {
        return specialise(at, run);
    }
    if let (Operator::Add, Some(left), Some(right)) = (op.operator, left.exact::<Str>(), right.exact::<Str>()) {
        // Only the general form grows a long string in place.
        let sum = Str::try_short_sum(left, right);
        return at.produce_or_miss(run, sum.map(Value::from));
    }
    let result = run.operate(op, move |[left, right], t| {
        if op.is_in_place { left.in_place(op.operator, &right, t) } else { left.binary(op.operator, &right, t) }
    });
    at.finish_or_miss(run, result)
}

/// The result for two inline numbers, if it is inline too and nothing is raised.
#[inline(always)]
pub fn of_numbers(operator: Operator, left: Raw, right: Raw) -> Option<Immediate> {
    match SmallInt::pair(left, right).filter(|_| operator != Operator::TrueDivide) {
        Some((left, right)) => of_integers(operator, left, right),
        None => of_reals(operator, left, right),
    }
}

/// The result for two inline integers, if it is inline too and nothing is raised.
#[inline(always)]
fn of_integers(operator: Operator, left: SmallInt, right: SmallInt) -> Option<Immediate> {
    let (first, second) = (left.get(), right.get());
    Immediate::int(match operator {
        Operator::Add => return left.checked_add(right),
        Operator::Subtract => return left.checked_sub(right),
        Operator::And => return Some(left.and(right)),
        Operator::Or => return Some(left.or(right)),
        Operator::Xor => return Some(left.xor(right)),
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
fn of_reals(operator: Operator, left: Raw, right: Raw) -> Option<Immediate> {
    let (left, right) = if left.is_float() && right.is_float() {
        (left.float(), right.float())
    } else if left.is_int() && right.is_int() && operator != Operator::TrueDivide {
        return None;
    } else {
        (real(left)?, real(right)?)
    };
    Immediate::float(match operator {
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

pub fn negate(at: At<'_, Unary>, run: Run<'_>) -> Halt {
    let negated = match run.read(&at.value).raw() {
        number if number.is_int() => Immediate::int(-number.int()),
        number if number.is_float() => Immediate::float(-number.float()),
        _ => None,
    };
    match negated {
        Some(negated) => at.produce_only(run, negated),
        None => at.miss(run),
    }
}

pub fn invert(at: At<'_, Unary>, run: Run<'_>) -> Halt {
    let number = run.read(&at.value).raw();
    match Immediate::int(!number.int()).filter(|_| number.is_int()) {
        Some(inverted) => at.produce_only(run, inverted),
        None => at.miss(run),
    }
}
