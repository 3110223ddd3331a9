//! Registers, cells and globals.

use pyweft_objects::Cell;

use super::natives;
use super::prelude::*;

pub fn nop(at: Site, run: Run<'_>) -> Halt {
    run.go(at.next())
}

pub fn choose_move(op: &Op) -> Form {
    by_source!(B = op.b_source(), move_value::<B>)
}

fn move_value<const B: u8>(at: Site, run: Run<'_>) -> Halt {
    match at.b(B).try_own(run.t) {
        Some(value) => run.produce(at, value.into_raw(), []),
        None => run.miss(at),
    }
}

/// `a = fixed`, which is empty or needs no counting.
pub fn load_fixed(at: Site, run: Run<'_>) -> Halt {
    run.produce(at, at.fixed(), [])
}

pub fn load_cell(at: Site, run: Run<'_>) -> Halt {
    let Some(cell) = at.b(KEEP).exact::<Cell>() else { return run.miss(at) };
    run.produce_copy(at, cell.contents.peek(), None)
}

pub fn store_cell(at: Site, run: Run<'_>) -> Halt {
    let Some(cell) = at.register(at.op().a).exact::<Cell>() else { return run.miss(at) };
    let Some(value) = at.b(ANY).own() else { return run.miss(at) };
    let old = Raw::from_owned(replace_contents(cell, value, run.t));
    run.leave(at, at.next(), [old])
}

#[inline(never)]
fn replace_contents(cell: &Cell, value: Value, t: &Thread) -> Option<Value> {
    cell.contents.replace(Some(value), t)
}

/// Whether the instruction means the globals. With `NAMED`, it does only in a module's body.
#[inline(always)]
fn is_global<const NAMED: bool>(at: Site) -> bool {
    !NAMED || at.frame().namespace.0.get() == at.frame().function().globals.as_value().raw()
}

#[inline(never)]
pub fn load_global<const NAMED: bool>(at: Site, run: Run<'_>) -> Halt {
    if is_global::<NAMED>(at) {
        learn_global::<NAMED>(at, run.t);
    }
    run.miss(at)
}

/// Names come and go without limit, so this spends no chance.
#[inline(never)]
fn learn_global<const NAMED: bool>(at: Site, t: &mut Thread) -> Option<()> {
    // SAFETY: it is an interned name.
    let (name, function): (&Str, _) = (unsafe { at.fixed().payload() }, at.frame().function());
    let place_in = |dict: &Dict| dict.place_of(name).filter(|place| !dict.peek_at(*place, at.fixed()).is_empty());
    let globals = function.globals.as_value().exact::<Dict>()?;
    let (data, form): (u64, Form) = match place_in(globals) {
        Some(place) => (place as u64, load_module_global::<NAMED>),
        None => {
            let place = place_in(function.builtins.exact::<Dict>()?)?;
            let form: Form = if at.op().c != 0 { load_and_measure } else { load_builtin::<NAMED> };
            (u64::from(globals.version_without(name, t)?) << 32 | place as u64, form)
        }
    };
    at.op().set_data(data);
    at.op().settle(form);
    Some(())
}

/// `data` is the name's place in the globals.
fn load_module_global<const NAMED: bool>(at: Site, run: Run<'_>) -> Halt {
    let value = at.frame().function().globals.peek_at(at.op().data() as usize, at.fixed());
    if value.is_empty() || !is_global::<NAMED>(at) {
        return load_global::<NAMED>(at, run);
    }
    run.produce_copy(at, value, None)
}

/// The built-in, uncounted or empty. `data` is the globals' version, and the name's place in the built-ins.
#[inline(always)]
fn peek_builtin<const NAMED: bool>(at: Site) -> Peeked {
    let (function, data) = (at.frame().function(), at.op().data());
    // A racing rewrite may leave a place with no version, and version zero must not match that.
    let is_unshadowed = data >> 32 != 0 && u64::from(function.globals.keys_version()) == data >> 32;
    let builtins = function.builtins.exact::<Dict>().filter(|_| is_unshadowed && is_global::<NAMED>(at));
    builtins.map_or(Peeked::EMPTY, |builtins| builtins.peek_at(data as u32 as usize, at.fixed()))
}

fn load_builtin<const NAMED: bool>(at: Site, run: Run<'_>) -> Halt {
    match peek_builtin::<NAMED>(at) {
        Peeked::EMPTY => load_global::<NAMED>(at, run),
        value => run.produce_copy(at, value, None),
    }
}

/// Does all three instructions of `len(b)`. `c` is set where they follow.
fn load_and_measure(at: Site, run: Run<'_>) -> Halt {
    let call = at.next().next();
    match natives::plain_length(call, peek_builtin::<false>(at), at.b(KEEP)) {
        Some(len) => run.produce(call, len, []),
        None => load_builtin::<false>(at, run),
    }
}

pub fn store_global<const NAMED: bool>(at: Site, run: Run<'_>) -> Halt {
    if !is_global::<NAMED>(at) || at.frame().function().globals.as_value().exact::<Dict>().is_none() {
        return run.miss(at);
    }
    let Some(value) = at.b(ANY).own() else { return run.miss(at) };
    let result = insert_global(at, value, run.t);
    run.conclude(at, result)
}

#[inline(never)]
fn insert_global(at: Site, value: Value, t: &mut Thread) -> PyResult<()> {
    at.save();
    // SAFETY: it is an interned name.
    at.frame().function().globals.insert(&*unsafe { at.fixed().borrow() }, value, t).map(drop)
}
