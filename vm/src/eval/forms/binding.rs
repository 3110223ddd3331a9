//! Calls that name arguments, or whose function has more than positional parameters.
//! The registers are as for any [call](super::calls). `fixed` is empty, or the tuple that names the last arguments.

use pyweft_compiler::bytecode::{Reg, flags};

use super::calls::{Callee, arguments, learn, pass};
use super::prelude::*;
use crate::eval::Flow;
use crate::{Code, call};

const MOST_PARAMETERS: usize = 12;

pub fn call_by_binding(at: Site, run: Run<'_>) -> Halt {
    if Callee::of(at.b(KEEP).raw).is_none_or(|callee| callee.linked.is_resumable) {
        return if at.fixed().is_empty() { learn(at, run) } else { run.miss(at) };
    }
    if start_with_surplus(at, run.t).or_else(|| start_by_moving(at, run.t)).is_some() {
        let entry = Site::running(run.t);
        return run.go(entry);
    }
    call_by_copying(at, run)
}

#[inline(never)]
fn call_by_copying(at: Site, run: Run<'_>) -> Halt {
    match start_by_copying(at, run.t) {
        Ok(true) => run.enter(),
        Ok(false) => run.resume(at.next()),
        Err(raised) => run.raise(raised),
    }
}

#[inline(always)]
fn keyword_names<'a>(at: Site) -> &'a [Value] {
    // SAFETY: the code keeps its constants alive.
    unsafe { at.fixed().exact_payload::<Tuple>() }.map_or(&[], Tuple::items)
}

/// The default of the parameter at `index`, uncounted.
#[inline(always)]
fn peek_default(callee: Callee<'_>, index: usize, positional: usize) -> Option<Raw> {
    if index < positional {
        // SAFETY: the slot is counted.
        let defaults = unsafe { callee.function.defaults.peek().if_usable().exact_payload::<Tuple>() }?.items();
        return Some(defaults[(defaults.len() + index).checked_sub(positional)?].raw());
    }
    // SAFETY: the slot is counted.
    let defaults = unsafe { callee.function.keyword_defaults.peek().if_usable().exact_payload::<Dict>() }?;
    // SAFETY: it has just been loaded from the dict.
    unsafe { defaults.peek_plainly(callee.linked.local_names()[index].as_value())?.secure() }
        .filter(|it| !it.is_empty())
}

/// As `start_by_moving`, where nothing is named and every parameter but `*args` and `**kwargs` is given.
#[inline(never)]
fn start_with_surplus(at: Site, t: &mut Thread) -> Option<()> {
    let callee = Callee::of(at.b(KEEP).raw).filter(|callee| at.fixed().is_empty() && !callee.linked.has_namespace)?;
    // SAFETY: it is the function's code.
    let code = &**unsafe { callee.code.payload::<Code>() }.bytecode();
    let ((first, count), positional) = (arguments(at), usize::from(code.positional_count));
    let fits = code.flags & flags::VAR_ARGS != 0 && code.keyword_only_count == 0 && !callee.linked.is_resumable;
    let surplus = count.checked_sub(positional).filter(|surplus| fits && *surplus <= MOST_PARAMETERS)?;
    callee.admit(t).then_some(())?;

    at.b(TAKE).spend();
    let entry = callee.start(at, 0, t);
    pass(at, (first, positional), entry);
    // SAFETY: each register owned its value.
    let take = |index| unsafe { at.swap(first + positional + index, Raw::EMPTY).into_owned() }.into();
    entry.swap(positional, Tuple::of_few((0..surplus).map(take)).into_value().into_raw());
    if code.flags & flags::VAR_KEYWORDS != 0 {
        entry.swap(positional + 1, Dict::new().into_value().into_raw());
    }
    if callee.linked.has_cells {
        call::set_up_cells(entry.frame());
    }
    Some(())
}

/// Starts the frame if the call is right and every keyword is a parameter's own name. Otherwise changes nothing.
#[inline(never)]
fn start_by_moving(at: Site, t: &mut Thread) -> Option<()> {
    let callee = Callee::of(at.b(KEEP).raw).filter(|callee| !callee.linked.is_resumable)?;
    // SAFETY: it is the function's code.
    let code = &**unsafe { callee.code.payload::<Code>() }.bytecode();
    let ((first, count), keywords) = (arguments(at), keyword_names(at));
    let (given, positional) = (count.checked_sub(keywords.len())?, usize::from(code.positional_count));
    let (direct, named) = (given.min(positional), positional + usize::from(code.keyword_only_count));
    let has_rest = code.flags & flags::VAR_ARGS != 0;
    if named > MOST_PARAMETERS || callee.linked.has_namespace || (given > direct && !has_rest) {
        return None;
    }

    let (mut sources, mut defaults) = ([None; MOST_PARAMETERS], [Raw::EMPTY; MOST_PARAMETERS]);
    for (register, keyword) in (first + given..).zip(keywords) {
        let mut open = direct.max(code.positional_only_count.into())..named;
        let index = open.find(|index| callee.linked.local_names()[*index].as_value().is(keyword))?;
        sources[index].replace(register as u16).is_none().then_some(())?;
    }
    for index in (direct..named).filter(|index| sources[*index].is_none()) {
        defaults[index] = peek_default(callee, index, positional)?;
    }
    let surplus = first + direct..first + given;
    let copies = surplus.clone().map(|register| at.register(register).value().cloned().into());
    let rest = if has_rest { Some(Tuple::new(copies).ok()?) } else { None };
    callee.admit(t).then_some(())?;

    at.b(TAKE).spend();
    let entry = callee.start(at, 0, t);
    pass(at, (first, direct), entry);
    for index in direct..named {
        // SAFETY: it has been read from a counted slot, and nothing has been dropped since.
        let default = || Raw::from_owned(unsafe { defaults[index].to_owned() });
        entry.swap(index, sources[index].map_or_else(default, |register| at.swap(register, Raw::EMPTY)));
    }
    if let Some(rest) = rest {
        entry.swap(named, rest.into_value().into_raw());
        // SAFETY: the registers owned them.
        surplus.for_each(|register| unsafe { at.swap(register, Raw::EMPTY).release() });
    }
    if code.flags & flags::VAR_KEYWORDS != 0 {
        entry.swap(named + usize::from(has_rest), Dict::new().into_value().into_raw());
    }
    if callee.linked.has_cells {
        call::set_up_cells(entry.frame());
    }
    Some(())
}

/// Says whether a frame has been entered.
#[inline(never)]
fn start_by_copying(at: Site, t: &mut Thread) -> PyResult<bool> {
    at.save();
    let (frame, to, (first, count)) = (at.frame(), Reg(at.op().a), arguments(at));
    let function = at.b(TAKE).own().and_then(|called| called.into_ref().ok()).ok_or_else(crate::general::malformed)?;
    let start = |values: &[Value]| call::start_for(to, &function, Args::new(values, keyword_names(at)), t);
    Ok(matches!(frame.lend(Reg(first as u16), count, start)?.finish(frame, to), Flow::Entered))
}
