//! Comparisons and conditional jumps. In a jump, `a` says when it is taken.

use super::arithmetic::real;
use super::prelude::*;

/// The orders of two values, as bits of a set.
pub const LESS: u8 = 1;
pub const EQUAL: u8 = 2;
pub const GREATER: u8 = 4;

/// In a jump's `a`: the source's comparison has the other orders, and the jump is taken when that is false.
pub const NEGATED: u16 = 1 << 8;

pub fn jump(at: Site, run: Run<'_>) -> Halt {
    run.go(at.target())
}

pub fn choose_jump_if(op: &Op) -> Form {
    choose!(WHEN = op.a as u8, [0; 1], choose!(B = op.b_source(), [KEEP, TAKE; ANY], jump_if::<WHEN, B>))
}

fn jump_if<const WHEN: u8, const B: u8>(at: Site, run: Run<'_>) -> Halt {
    let input = at.b(B);
    if input.raw == Raw::from_bool(WHEN == 0) {
        return run.go(at.next());
    } else if input.raw == Raw::from_bool(WHEN != 0) {
        return run.go(at.target());
    }
    let Some(truth) = input.value().and_then(Value::plain_truth) else { return jump_if_by_protocol(at, run) };
    run.branch(at, truth == (WHEN != 0), [input.spend()])
}

#[inline(never)]
fn jump_if_by_protocol(at: Site, run: Run<'_>) -> Halt {
    let truth = at.operate(|at| [at.b(ANY)], run.t, |[value], t| value.is_true(t).map(Value::from));
    branch_on(at, run, truth)
}

/// Follows an answer that may have called back. As a value, it comes back in registers.
#[inline(always)]
fn branch_on(at: Site, run: Run<'_>, answer: Option<PyResult<Value>>) -> Halt {
    match answer.map(|answer| answer.map(|truth| truth.into_raw() == Raw::TRUE)) {
        Some(Ok(answer)) => run.resume(if answer == (at.op().a != 0) { at.target() } else { at.next() }),
        Some(Err(raised)) => run.raise(raised),
        None => run.miss(at),
    }
}

pub fn not(at: Site, run: Run<'_>) -> Halt {
    let input = at.b(ANY);
    let Some(truth) = input.value().and_then(Value::plain_truth) else { return run.miss(at) };
    run.produce(at, Raw::from_bool(!truth), [input.spend()])
}

pub fn choose_jump_if_is(op: &Op) -> Form {
    choose!(
        WHEN = op.a as u8,
        [0; 1],
        match (op.b_source(), op.c_source()) {
            (KEEP, CONSTANT) => jump_if_is::<WHEN, KEEP, CONSTANT> as Form,
            (TAKE, CONSTANT) => jump_if_is::<WHEN, TAKE, CONSTANT>,
            _ => jump_if_is::<WHEN, ANY, ANY>,
        }
    )
}

fn jump_if_is<const WHEN: u8, const B: u8, const C: u8>(at: Site, run: Run<'_>) -> Halt {
    let (left, right) = (at.b(B), at.c(C));
    if left.raw.is_empty() || (C != CONSTANT && right.raw.is_empty()) {
        return run.miss(at);
    }
    run.branch(at, (left.raw == right.raw) == (WHEN != 0), [left.spend(), right.spend()])
}

/// `a = (b is c) == data`
pub fn is(at: Site, run: Run<'_>) -> Halt {
    let (left, right) = (at.b(ANY), at.c(ANY));
    if left.raw.is_empty() || right.raw.is_empty() {
        return run.miss(at);
    }
    let truth = u64::from(left.raw == right.raw) == at.op().data();
    run.produce(at, Raw::from_bool(truth), [left.spend(), right.spend()])
}

pub fn jump_if_in(at: Site, run: Run<'_>) -> Halt {
    let (item, container) = (at.b(ANY), at.c(ANY));
    match plainly_contains(container.raw, item.raw, run.t) {
        Some(is_in) => run.branch(at, is_in == (at.op().a != 0), [item.spend(), container.spend()]),
        None => jump_if_in_by_protocol(at, run),
    }
}

#[inline(never)]
fn jump_if_in_by_protocol(at: Site, run: Run<'_>) -> Halt {
    let search = |[item, container]: [Value; 2], t: &mut Thread| container.contains(&item, t).map(Value::from);
    let is_in = at.operate(|at| [at.b(ANY), at.c(ANY)], run.t, search);
    branch_on(at, run, is_in)
}

/// `a = (b in c) == data`
pub fn is_in(at: Site, run: Run<'_>) -> Halt {
    let (item, container) = (at.b(ANY), at.c(ANY));
    let Some(is_in) = plainly_contains(container.raw, item.raw, run.t) else { return run.miss(at) };
    run.produce(at, Raw::from_bool(u64::from(is_in) == at.op().data()), [item.spend(), container.spend()])
}

#[inline(never)]
fn plainly_contains(container: Raw, item: Raw, t: &mut Thread) -> Option<bool> {
    if container.is_empty() || item.is_empty() {
        return None;
    }
    // SAFETY: they are inputs that are not empty, and this neither drops nor calls back.
    unsafe { container.borrow().plainly_contains(&item.borrow(), t) }
}

/// `a` is the set of orders in which it jumps.
pub fn choose_jump_if_order(op: &Op) -> Form {
    const AT_MOST: u8 = LESS | EQUAL;
    const UNEQUAL: u8 = LESS | GREATER;
    const AT_LEAST: u8 = EQUAL | GREATER;
    choose!(
        ORDERS = op.a as u8,
        [LESS, EQUAL, GREATER, AT_MOST, UNEQUAL; AT_LEAST],
        match (op.b_source(), op.c_source()) {
            (KEEP | TAKE, KEEP | TAKE) => jump_if_integers::<ORDERS, KEEP> as Form,
            (KEEP | TAKE, INTEGER) => jump_if_integers::<ORDERS, INTEGER>,
            _ => jump_if_order,
        }
    )
}

fn jump_if_integers<const ORDERS: u8, const C: u8>(at: Site, run: Run<'_>) -> Halt {
    let (left, right) = (at.b(KEEP).raw.bits() as i64, at.c(C).raw.bits() as i64);
    if left & right & 1 == 0 {
        return jump_if_order(at, run);
    }
    let holds = match comparison_of(ORDERS) {
        Comparison::Less => left < right,
        Comparison::LessEqual => left <= right,
        Comparison::NotEqual => left != right,
        Comparison::Equal => left == right,
        Comparison::GreaterEqual => left >= right,
        Comparison::Greater => left > right,
    };
    run.branch(at, holds, [])
}

#[inline(never)]
fn jump_if_order(at: Site, run: Run<'_>) -> Halt {
    let (left, right, orders) = (at.b(ANY), at.c(ANY), at.op().a as u8);
    if let Some(order) = order_of_numbers(left.raw, right.raw) {
        return run.branch(at, orders & order != 0, []);
    }
    jump_if_text_order(at, run)
}

#[inline(never)]
fn jump_if_text_order(at: Site, run: Run<'_>) -> Halt {
    let (left, right, orders) = (at.b(ANY), at.c(ANY), at.op().a as u8);
    let order = order_by_identity(left, right, orders).or_else(|| order_of_texts(left, right, orders));
    let Some(order) = order else { return jump_if_order_by_protocol(at, run) };
    run.branch(at, orders & order != 0, [left.spend(), right.spend()])
}

#[inline(never)]
fn jump_if_order_by_protocol(at: Site, run: Run<'_>) -> Halt {
    let is_negated = at.op().a & NEGATED != 0;
    let comparison = comparison_of(if is_negated { !at.op().a } else { at.op().a } as u8);
    let is_taken = move |[left, right]: [Value; 2], t: &mut Thread| {
        let answer = left.compare(comparison, &right, t)?;
        drop((right, left));
        Ok((answer.is_true(t)? != is_negated).into())
    };
    let is_taken = at.operate(|at| [at.b(ANY), at.c(ANY)], run.t, is_taken);
    branch_on(at, run, is_taken)
}

#[inline(always)]
fn comparison_of(orders: u8) -> Comparison {
    match (orders & LESS != 0, orders & EQUAL != 0, orders & GREATER != 0) {
        (true, false, false) => Comparison::Less,
        (true, true, _) => Comparison::LessEqual,
        (true, _, true) => Comparison::NotEqual,
        (_, true, false) => Comparison::Equal,
        (_, true, true) => Comparison::GreaterEqual,
        _ => Comparison::Greater,
    }
}

/// `data` is the set of orders that make it true.
pub fn compare(at: Site, run: Run<'_>) -> Halt {
    match order_of_numbers(at.b(ANY).raw, at.c(ANY).raw) {
        Some(order) => run.produce(at, Raw::from_bool(at.op().data() as u8 & order != 0), []),
        None => compare_objects(at, run),
    }
}

#[inline(never)]
fn compare_objects(at: Site, run: Run<'_>) -> Halt {
    let (left, right, orders) = (at.b(ANY), at.c(ANY), at.op().data() as u8);
    let Some(order) = order_by_identity(left, right, orders).or_else(|| order_of_texts(left, right, orders)) else {
        let compare = move |[left, right]: [Value; 2], t: &mut Thread| left.compare(comparison_of(orders), &right, t);
        let answer = at.operate(|at| [at.b(ANY), at.c(ANY)], run.t, compare);
        return run.finish_or_miss(at, answer);
    };
    run.produce(at, Raw::from_bool(orders & order != 0), [left.spend(), right.spend()])
}

/// No inline float is a NaN, so inline numbers always have an order.
#[inline(always)]
fn order_of_numbers(left: Raw, right: Raw) -> Option<u8> {
    let (is_at_least, is_greater) = if left.is_int() && right.is_int() {
        (left.int() >= right.int(), left.int() > right.int())
    } else {
        let (left, right) = (real(left)?, real(right)?);
        (left >= right, left > right)
    };
    Some(LESS << (u8::from(is_at_least) + u8::from(is_greater)))
}

/// For `==` and `!=` between objects that equal only themselves.
#[inline(always)]
fn order_by_identity(left: Input, right: Input, orders: u8) -> Option<u8> {
    let is_equality = orders == EQUAL || orders == LESS | GREATER;
    (is_equality && left.class()?.compares_by_identity() && right.class()?.compares_by_identity())
        .then_some(if left.raw == right.raw { EQUAL } else { LESS })
}

/// If `orders` does not tell less from greater, neither does this.
#[inline(always)]
fn order_of_texts(left: Input, right: Input, orders: u8) -> Option<u8> {
    let (first, second) = (left.exact::<Str>()?.as_bytes(), right.exact::<Str>()?.as_bytes());
    Some(if left.raw == right.raw {
        EQUAL
    } else if (orders == EQUAL || orders == LESS | GREATER)
        && (first.len() != second.len() || first.first() != second.first())
    {
        LESS
    } else if first.len().min(second.len()) > pyweft_objects::text::STRETCH {
        // The general form polls.
        return None;
    } else {
        LESS << (first.cmp(second) as i8 + 1)
    })
}
