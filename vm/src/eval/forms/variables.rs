//! Registers, cells and globals.
//!
//! With `NAMED`, a form for a global stands for `LoadName` or `StoreName`. Those mean the globals only in a module's body.

use pyweft_objects::Cell;

use super::natives;
use super::prelude::*;

pub fn nop(at: At<'_, Nop>, run: Run<'_>) -> Halt {
    at.next(run)
}

pub fn choose_move(op: &Move) -> Form<Move> {
    by_source!(B = op.from, form(op, move_value::<B>))
}

fn move_value<const B: u8>(at: At<'_, Move<B>>, mut run: Run<'_>) -> Halt {
    match run.try_take(&at.from) {
        Some(value) => at.produce_only(run, value),
        None => at.miss(run),
    }
}

pub fn load_literal(at: At<'_, LoadLiteral>, run: Run<'_>) -> Halt {
    let value = Owned::from(&at.value);
    at.produce(run, value)
}

pub fn load_cell(at: At<'_, LoadCell>, run: Run<'_>) -> Halt {
    let value = run.read(&at.cell).exact::<Cell>().and_then(|cell| run.try_own(run.peek_slot(&cell.contents)));
    at.produce_or_miss(run, value)
}

pub fn store_cell(at: At<'_, StoreCell>, mut run: Run<'_>) -> Halt {
    match run.store_in_cell(&at.cell, &at.value) {
        Some(old) => at.next_dropping(run, [old]),
        None => at.miss(run),
    }
}

#[inline(always)]
fn means_globals<const NAMED: bool>(context: &Context<'_>) -> bool {
    !NAMED || context.runs_in_globals()
}

/// Globals are often added and removed, so this does not count towards the limit on specialisations.
#[inline(never)]
pub fn load_global<const NAMED: bool>(at: At<'_, LoadGlobal>, mut run: Run<'_>) -> Halt {
    if means_globals::<NAMED>(&run)
        && let Some(form) = cache_global::<NAMED>(&at, run.reborrow())
    {
        at.install(form);
    }
    at.miss(run)
}

/// Caches where the name is, and gives the form that reads it from there.
#[inline(never)]
fn cache_global<const NAMED: bool>(op: &LoadGlobal, mut context: Context<'_>) -> Option<Form<LoadGlobal>> {
    let globals = context.function().globals.as_value().exact::<Dict>()?;
    if let Some(place) = globals.place_of(op.name.text()) {
        op.cache.set_place(place.try_into().ok()?);
        return Some(form(op, load_module_global::<NAMED>));
    }
    context.cache_builtin(op)?;
    Some(if op.call.is_there() { form(op, load_and_call_len) } else { form(op, load_builtin::<NAMED>) })
}

fn load_module_global<const NAMED: bool>(at: At<'_, LoadGlobal>, run: Run<'_>) -> Halt {
    let value = run.peek_entry(&run.function().globals, at.cache.place(), &at.name);
    if value.is_empty() || !means_globals::<NAMED>(&run) {
        return load_global::<NAMED>(at, run);
    }
    let value = run.try_own(value);
    at.produce_or_miss(run, value)
}

fn load_builtin<const NAMED: bool>(at: At<'_, LoadGlobal>, run: Run<'_>) -> Halt {
    let value = run.cached_builtin(&at);
    if value.is_empty() || !means_globals::<NAMED>(&run) {
        return load_global::<NAMED>(at, run);
    }
    let value = run.try_own(value);
    at.produce_or_miss(run, value)
}

/// Does all three instructions of `len(argument)`.
fn load_and_call_len(at: At<'_, LoadGlobal<YES>>, run: Run<'_>) -> Halt {
    let callee = run.cached_builtin(&at);
    match natives::plain_length(linked_from(&*at, &at.call), callee, run.read(&at.argument)) {
        Some(len) => at.move_to(|op| &op.call).produce(run, len),
        None => load_builtin::<false>(at.any(), run),
    }
}

pub fn store_global<const NAMED: bool>(at: At<'_, StoreGlobal>, mut run: Run<'_>) -> Halt {
    if !means_globals::<NAMED>(&run) || run.function().globals.as_value().exact::<Dict>().is_none() {
        return at.miss(run);
    }
    let Some(value) = run.take(&at.value) else { return at.miss(run) };
    let result = insert_global(&at, run.reborrow(), value);
    at.conclude(run, result)
}

#[inline(never)]
fn insert_global(op: &StoreGlobal, mut context: Context<'_>, value: Value) -> PyResult<()> {
    context.call_back(op, |frame, t| frame.function().globals.insert(&*op.name.value(), value, t).map(drop))
}
