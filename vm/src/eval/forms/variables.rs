//! Registers, cells and globals.
//!
//! With `NAMED`, a form for a global stands for `LoadName` or `StoreName`. Those mean the globals only in a module's body.

use pyweft_objects::Cell;

use super::natives;
use super::prelude::*;
use crate::machine::GlobalPlace;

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
    context.call_back(op, |frame, t| {
        let (name, function) = (op.name.text(), frame.function());
        let place_in = |dict: &Dict| {
            let place = dict.place_of(name).filter(|place| !dict.peek_at(*place, op.name.raw()).is_empty())?;
            u32::try_from(place).ok()
        };
        let globals = function.globals.as_value().exact::<Dict>()?;
        if let Some(place) = place_in(globals) {
            op.cache.set(GlobalPlace { place, globals_version: 0 });
            return Some(form(op, load_module_global::<NAMED>));
        }
        let place = place_in(function.builtins.exact::<Dict>()?)?;
        op.cache.set(GlobalPlace { place, globals_version: globals.version_without(name, t)? });
        Some(if op.call.is_there() { form(op, load_and_call_len) } else { form(op, load_builtin::<NAMED>) })
    })
}

fn load_module_global<const NAMED: bool>(at: At<'_, LoadGlobal>, run: Run<'_>) -> Halt {
    let value = run.peek_entry(&run.function().globals, at.cache.get().place as usize, &at.name);
    if value.is_empty() || !means_globals::<NAMED>(&run) {
        return load_global::<NAMED>(at, run);
    }
    let value = run.try_own(value);
    at.produce_or_miss(run, value)
}

/// The cached built-in, or empty if it has moved or a global may shadow it.
#[inline(always)]
fn peek_builtin<'a, const NAMED: bool, const F: u8>(op: &LoadGlobal<F>, context: &'a Context<'_>) -> Peek<'a> {
    let (function, GlobalPlace { place, globals_version }) = (context.function(), op.cache.get());
    // Another thread may have cached a global since, and its version of zero must match nothing.
    let is_unshadowed = globals_version != 0 && function.globals.keys_version() == globals_version;
    let builtins = function.builtins.exact::<Dict>().filter(|_| is_unshadowed && means_globals::<NAMED>(context));
    builtins.map_or(Peek::EMPTY, |builtins| context.peek_entry(builtins, place as usize, &op.name))
}

fn load_builtin<const NAMED: bool>(at: At<'_, LoadGlobal>, run: Run<'_>) -> Halt {
    let value = peek_builtin::<NAMED, ANY>(&at, &run);
    if value.is_empty() {
        return load_global::<NAMED>(at, run);
    }
    let value = run.try_own(value);
    at.produce_or_miss(run, value)
}

/// Does all three instructions of `len(argument)`.
fn load_and_call_len(at: At<'_, LoadGlobal<YES>>, run: Run<'_>) -> Halt {
    let callee = peek_builtin::<false, YES>(&at, &run);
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
