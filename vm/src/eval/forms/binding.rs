//! Calls that name arguments, or whose function has more than positional parameters.

use pyweft_compiler::bytecode::flags;

use super::calls::specialise;
use super::prelude::*;
use crate::general::malformed;
use crate::machine::{Binder, Callee, Parameters};
use crate::{Frame, call};

const MOST_PARAMETERS: usize = 12;

pub fn call_by_binding(at: At<'_, Call>, run: Run<'_>) -> Halt {
    if Callee::of(run.read(&at.arguments.callee())).is_none_or(|callee| callee.linked().is_resumable) {
        return if at.keywords.is_empty() { specialise(at, run) } else { at.miss(run) };
    }
    at.enter_by_binding(run, bind, call_by_copying)
}

/// Says whether arguments are left to drop.
#[inline(always)]
fn bind(call: Binder<'_>) -> Option<bool> {
    let code = call.callee().bytecode();
    let surplus = call.argument_count().checked_sub(code.positional_count.into());
    let is_simple = call.keywords().is_empty() && code.flags & flags::VAR_ARGS != 0 && code.keyword_only_count == 0;
    if is_simple && surplus.is_some_and(|surplus| surplus <= MOST_PARAMETERS) {
        bind_surplus(call).map(|()| false)
    } else {
        bind_by_name(call)
    }
}

/// For a call that names nothing, and gives every parameter but `*args` and `**kwargs`.
#[inline(always)]
fn bind_surplus(call: Binder<'_>) -> Option<()> {
    let (code, count) = (call.callee().bytecode(), call.argument_count());
    let (positional, mut parameters) = (usize::from(code.positional_count), call.push()?);
    parameters.move_leading(positional);
    parameters.gather(positional, positional..count);
    add_empty_keywords(&mut parameters, code.flags, positional + 1);
    Some(())
}

/// For a call that is right, and in which every keyword is a parameter's own name.
#[inline(always)]
fn bind_by_name(call: Binder<'_>) -> Option<bool> {
    let (callee, keywords) = (call.callee(), call.keywords());
    let (code, names) = (callee.bytecode(), callee.linked().local_names());
    let (given, positional) = (call.argument_count().checked_sub(keywords.len())?, usize::from(code.positional_count));
    let (direct, named) = (given.min(positional), positional + usize::from(code.keyword_only_count));
    let has_rest = code.flags & flags::VAR_ARGS != 0;
    if named > MOST_PARAMETERS || (given > direct && !has_rest) {
        return None;
    }

    let (mut sources, mut defaults) = ([None; MOST_PARAMETERS], [Borrow::EMPTY; MOST_PARAMETERS]);
    for (argument, keyword) in (given..).zip(keywords) {
        let mut open = direct.max(code.positional_only_count.into())..named;
        let index = open.find(|index| names[*index].as_value().is(keyword))?;
        sources[index].replace(argument as u16).is_none().then_some(())?;
    }
    for index in (direct..named).filter(|index| sources[*index].is_none()) {
        defaults[index] = callee.default(index)?;
    }
    let copies = (direct..given).map(|index| call.argument(index).to_owned().into());
    let rest = if has_rest { Some(Tuple::new(copies).ok()?) } else { None };

    let mut parameters = call.push()?;
    parameters.move_leading(direct);
    for index in direct..named {
        match sources[index] {
            Some(argument) => parameters.move_argument(index, argument.into()),
            None => parameters.set(index, defaults[index].to_owned()),
        }
    }
    if let Some(rest) = rest {
        parameters.set(named, rest.into_value());
    }
    add_empty_keywords(&mut parameters, code.flags, named + usize::from(has_rest));
    Some(given > direct)
}

#[inline(always)]
fn add_empty_keywords(parameters: &mut Parameters<'_>, code_flags: u32, index: usize) {
    if code_flags & flags::VAR_KEYWORDS != 0 {
        parameters.set(index, Dict::new().into_value());
    }
}

/// Leaves the binding to the general call, which also reports what is wrong.
#[inline(never)]
fn call_by_copying(at: At<'_, Call>, run: Run<'_>) -> Halt {
    at.execute(run, |op, frame: &Frame, t| {
        let (base, all) = (op.arguments.base(), op.arguments.after_callee());
        let skipped = u16::from(op.arguments.is_method() && frame.register(all.first()).is_empty());
        let function = frame.register(base).take().and_then(|called| called.into_ref().ok()).ok_or_else(malformed)?;
        let to = op.to.register();
        let start = |values: &[Value]| call::start_for(to, &function, Args::new(values, op.keywords.names()), t);
        Ok(frame.lend(all.first().plus(skipped), all.count() - usize::from(skipped), start)?.finish(frame, to))
    })
}
