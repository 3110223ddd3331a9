//! Comparisons and conditional jumps.

use pyweft_objects::SmallInt;

use super::arithmetic::real;
use super::prelude::*;

pub fn jump(at: At<'_, Jump>, run: Run<'_>) -> Halt {
    at.jump(run)
}

pub fn choose_jump_if(op: &JumpIf) -> Form<JumpIf> {
    choose!(
        WHEN = u8::from(op.when),
        [NO; YES],
        choose!(B = op.value.source(), [KEEP, TAKE; ANY], form(op, jump_if::<WHEN, B>))
    )
}

fn jump_if<const WHEN: u8, const B: u8>(at: At<'_, JumpIf<B>>, run: Run<'_>) -> Halt {
    // This is one subtraction and one comparison, where testing for each bool in turn would become a jump table.
    match run.read(&at.value).raw().bits().wrapping_sub(Raw::FALSE.bits()) {
        offset if offset & !(Raw::TRUE.bits() - Raw::FALSE.bits()) != 0 => jump_if_plain::<WHEN, B>(at, run),
        offset => at.branch_only(run, (offset != 0) == (WHEN == YES)),
    }
}

#[inline(never)]
fn jump_if_plain<const WHEN: u8, const B: u8>(at: At<'_, JumpIf<B>>, run: Run<'_>) -> Halt {
    let value = run.read(&at.value);
    let Some(truth) = value.value().and_then(Value::plain_truth) else { return jump_if_by_protocol(at.any(), run) };
    at.branch(run, truth == (WHEN == YES))
}

#[inline(never)]
fn jump_if_by_protocol(at: At<'_, JumpIf>, mut run: Run<'_>) -> Halt {
    let (truth, when) = (run.operate(&*at, |[value], t| value.is_true(t).map(Value::from)), at.when);
    branch_on(at, run, truth, when)
}

/// Jumps if an answer that may have called back is `when`. The answer is a value, so that it comes back in registers.
#[inline(always)]
fn branch_on(at: At<'_, impl Jumps>, run: Run<'_>, answer: Option<PyResult<Value>>, when: bool) -> Halt {
    match answer.map(|answer| answer.map(|truth| truth.into_raw() == Raw::TRUE)) {
        Some(Ok(answer)) => at.resume_and_branch(run, answer == when),
        Some(Err(raised)) => at.raise(run, raised),
        None => at.miss(run),
    }
}

pub fn not(at: At<'_, Unary>, run: Run<'_>) -> Halt {
    let truth = run.read(&at.value).value().and_then(Value::plain_truth);
    match truth {
        Some(truth) => at.produce(run, !truth),
        None => not_by_protocol(at, run),
    }
}

#[inline(never)]
fn not_by_protocol(at: At<'_, Unary>, mut run: Run<'_>) -> Halt {
    let result = run.operate(&*at, |[value], t| value.is_true(t).map(|truth| Value::from(!truth)));
    at.finish_or_miss(run, result)
}

pub fn choose_jump_if_is(op: &JumpIfTest) -> Form<JumpIfTest> {
    choose!(
        WHEN = u8::from(op.when),
        [NO; YES],
        match (op.left.source(), op.right.source()) {
            (KEEP, CONSTANT) => form(op, jump_if_is::<WHEN, KEEP, CONSTANT>),
            (TAKE, CONSTANT) => form(op, jump_if_is::<WHEN, TAKE, CONSTANT>),
            _ => form(op, jump_if_is::<WHEN, ANY, ANY>),
        }
    )
}

fn jump_if_is<const WHEN: u8, const B: u8, const C: u8>(at: At<'_, JumpIfTest<B, C>>, run: Run<'_>) -> Halt {
    let (left, right) = (run.read(&at.left).raw(), run.read(&at.right).raw());
    if left.is_empty() || (C != CONSTANT && right.is_empty()) {
        return at.miss(run);
    }
    at.branch(run, (left == right) == (WHEN == YES))
}

pub fn is(at: At<'_, Test>, run: Run<'_>) -> Halt {
    let (left, right) = (run.read(&at.left).raw(), run.read(&at.right).raw());
    if left.is_empty() || right.is_empty() {
        return at.miss(run);
    }
    let truth = (left == right) == at.when;
    at.produce(run, truth)
}

pub fn choose_jump_if_in(op: &JumpIfTest) -> Form<JumpIfTest> {
    choose!(B = op.left.source(), [KEEP, TAKE; ANY], by_source!(C = op.right, form(op, jump_if_in::<B, C>)))
}

fn jump_if_in<const B: u8, const C: u8>(at: At<'_, JumpIfTest<B, C>>, mut run: Run<'_>) -> Halt {
    match run.plainly_contains(&at.right, &at.left).map(|is_in| is_in == at.when) {
        Some(jumps) => at.branch(run, jumps),
        None => jump_if_in_by_protocol(at.any(), run),
    }
}

#[inline(never)]
fn jump_if_in_by_protocol(at: At<'_, JumpIfTest>, mut run: Run<'_>) -> Halt {
    let (is_in, when) =
        (run.operate(&*at, |[item, container], t| container.contains(&item, t).map(Value::from)), at.when);
    branch_on(at, run, is_in, when)
}

pub fn is_in(at: At<'_, Test>, mut run: Run<'_>) -> Halt {
    match run.plainly_contains(&at.right, &at.left).map(|is_in| is_in == at.when) {
        Some(truth) => at.produce(run, truth),
        None => is_in_by_protocol(at, run),
    }
}

#[inline(never)]
fn is_in_by_protocol(at: At<'_, Test>, mut run: Run<'_>) -> Halt {
    let when = at.when;
    let truth = run.operate(&*at, move |[item, container], t| Ok(Value::from(container.contains(&item, t)? == when)));
    at.finish_or_miss(run, truth)
}

/// For operands that are not numbers.
pub fn choose_jump_if_object_order(op: &JumpIfOrder) -> Form<JumpIfOrder> {
    if !is_equality(op.orders) {
        return form(op, jump_if_object_order);
    }
    choose!(
        WHEN = u8::from(op.orders == EQUAL),
        [NO; YES],
        match (op.left.source(), op.right.source()) {
            (KEEP, CONSTANT) => form(op, jump_if_equal::<WHEN, KEEP, CONSTANT>),
            (TAKE, CONSTANT) => form(op, jump_if_equal::<WHEN, TAKE, CONSTANT>),
            _ => form(op, jump_if_equal::<WHEN, ANY, ANY>),
        }
    )
}

fn jump_if_equal<const WHEN: u8, const B: u8, const C: u8>(at: At<'_, JumpIfOrder<B, C>>, run: Run<'_>) -> Halt {
    let (left, right) = (run.read(&at.left), run.read(&at.right));
    match equality(left, right) {
        Some(is_equal) => at.branch(run, is_equal == (WHEN == YES)),
        None => jump_if_object_order(at.any(), run),
    }
}

pub fn choose_jump_if_order(op: &JumpIfOrder) -> Form<JumpIfOrder> {
    const AT_MOST: Orders = LESS | EQUAL;
    const UNEQUAL: Orders = LESS | GREATER;
    const AT_LEAST: Orders = EQUAL | GREATER;
    choose!(
        ORDERS = op.orders,
        [LESS, EQUAL, GREATER, AT_MOST, UNEQUAL; AT_LEAST],
        match (op.left.source(), op.right.source()) {
            (KEEP | TAKE, KEEP | TAKE) => form(op, jump_if_integers::<ORDERS, KEEP>),
            (KEEP | TAKE, INTEGER) => form(op, jump_if_integers::<ORDERS, INTEGER>),
            _ => form(op, jump_if_order),
        }
    )
}

fn jump_if_integers<const ORDERS: Orders, const C: u8>(at: At<'_, JumpIfOrder<KEEP, C>>, run: Run<'_>) -> Halt {
    let Some((left, right)) = SmallInt::pair(run.read(&at.left).raw(), run.read(&at.right).raw()) else {
        return jump_if_order(at.any(), run);
    };
    let holds = match comparison_of(ORDERS) {
        Comparison::Less => left < right,
        Comparison::LessEqual => left <= right,
        Comparison::NotEqual => left != right,
        Comparison::Equal => left == right,
        Comparison::GreaterEqual => left >= right,
        Comparison::Greater => left > right,
    };
    at.branch_only(run, holds)
}

#[inline(never)]
fn jump_if_order(at: At<'_, JumpIfOrder>, run: Run<'_>) -> Halt {
    match order_of_numbers(run.read(&at.left).raw(), run.read(&at.right).raw()).map(|order| at.orders & order != 0) {
        Some(holds) => at.branch_only(run, holds),
        None => specialise_for_objects(at, run),
    }
}

#[inline(never)]
fn specialise_for_objects(at: At<'_, JumpIfOrder>, run: Run<'_>) -> Halt {
    if at.can_specialise() {
        let chosen = choose_jump_if_object_order(&at);
        at.specialise(chosen, || chosen);
    }
    jump_if_object_order(at, run)
}

#[inline(never)]
fn jump_if_object_order(at: At<'_, JumpIfOrder>, run: Run<'_>) -> Halt {
    let (left, right) = (run.read(&at.left), run.read(&at.right));
    let holds = order_of_numbers(left.raw(), right.raw()).map(|order| at.orders & order != 0);
    match if holds.is_some() { holds } else { plainly_compare(left, right, at.orders) } {
        Some(holds) => at.branch(run, holds),
        None => jump_if_order_by_protocol(at, run),
    }
}

#[inline(never)]
fn jump_if_order_by_protocol(at: At<'_, JumpIfOrder>, mut run: Run<'_>) -> Halt {
    let (comparison, when) = (comparison_of(if at.is_negated { !at.orders } else { at.orders }), !at.is_negated);
    let truth = run.operate(&*at, move |[left, right], t| {
        let answer = left.compare(comparison, &right, t)?;
        drop((right, left));
        answer.is_true(t).map(Value::from)
    });
    branch_on(at, run, truth, when)
}

#[inline(always)]
fn comparison_of(orders: Orders) -> Comparison {
    match (orders & LESS != 0, orders & EQUAL != 0, orders & GREATER != 0) {
        (true, false, false) => Comparison::Less,
        (true, true, _) => Comparison::LessEqual,
        (true, _, true) => Comparison::NotEqual,
        (_, true, false) => Comparison::Equal,
        (_, true, true) => Comparison::GreaterEqual,
        _ => Comparison::Greater,
    }
}

pub fn compare(at: At<'_, Compare>, run: Run<'_>) -> Halt {
    match order_of_numbers(run.read(&at.left).raw(), run.read(&at.right).raw()).map(|order| at.orders & order != 0) {
        Some(holds) => at.produce_only(run, holds),
        None => compare_objects(at, run),
    }
}

#[inline(never)]
fn compare_objects(at: At<'_, Compare>, mut run: Run<'_>) -> Halt {
    let orders = at.orders;
    if let Some(holds) = plainly_compare(run.read(&at.left), run.read(&at.right), orders) {
        return at.produce(run, holds);
    }
    let answer = run.operate(&*at, move |[left, right], t| left.compare(comparison_of(orders), &right, t));
    at.finish_or_miss(run, answer)
}

/// Whether the order of two objects is among `orders`, if telling takes no callback.
#[inline(always)]
pub fn plainly_compare(left: Borrow<'_>, right: Borrow<'_>, orders: Orders) -> Option<bool> {
    if is_equality(orders)
        && let Some(is_equal) = equality(left, right)
    {
        return Some(is_equal == (orders == EQUAL));
    }
    Some(orders & order_of_texts(left, right)? != 0)
}

#[inline(always)]
fn equality(left: Borrow<'_>, right: Borrow<'_>) -> Option<bool> {
    left.value()?.equality_at_once(right.value()?)
}

#[inline(always)]
fn is_equality(orders: Orders) -> bool {
    orders == EQUAL || orders == LESS | GREATER
}

/// No inline float is a NaN, so inline numbers always have an order.
#[inline(always)]
fn order_of_numbers(left: Raw, right: Raw) -> Option<Orders> {
    let (is_at_least, is_greater) = if left.is_int() && right.is_int() {
        (left.int() >= right.int(), left.int() > right.int())
    } else {
        let (left, right) = (real(left)?, real(right)?);
        (left >= right, left > right)
    };
    Some(LESS << (u8::from(is_at_least) + u8::from(is_greater)))
}

/// `None` for long texts, which the general form compares with polls.
#[inline(always)]
fn order_of_texts(left: Borrow<'_>, right: Borrow<'_>) -> Option<Orders> {
    let (first, second) = (left.exact::<Str>()?.as_bytes(), right.exact::<Str>()?.as_bytes());
    let order = match first.first().cmp(&second.first()) {
        order if order.is_ne() => order,
        _ if first.len().min(second.len()) > pyweft_objects::text::STRETCH => return None,
        _ => first.cmp(second),
    };
    Some(LESS << (order as i8 + 1))
}
