//! Binds a call's arguments to a function's parameters.

use pyweft_compiler::bytecode::flags;
use pyweft_objects::prelude::*;

use crate::frame::Frame;

/// Fills the first registers of a new frame.
#[inline]
pub(super) fn arguments(frame: &Frame, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
    if !t.is_stepping() && frame.try_bind(args) { Ok(()) } else { bind_or_complain(frame, args, t) }
}

#[cold]
fn bind_or_complain(frame: &Frame, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
    let (code, registers, given) = (&**frame.code().bytecode(), frame.registers(), args.positional());
    let positional = usize::from(code.positional_count);
    let named = positional + usize::from(code.keyword_only_count);
    registers.iter().zip(given).take(positional).for_each(|(register, value)| register.set(value));
    let has_rest = code.flags & flags::VAR_ARGS != 0;
    if has_rest {
        registers[named].set(Tuple::from_slice(given.get(positional..).unwrap_or_default())?);
    }
    let others = (code.flags & flags::VAR_KEYWORDS != 0).then(Dict::new);
    for (name, value) in args.names().iter().zip(&args.values()[given.len()..]) {
        let Some(name) = name.downcast::<Str>() else { continue };
        match (parameter_called(name, frame, t)?, &others) {
            (Some(index), _) if registers[index].is_empty() => registers[index].set(value),
            (Some(_), _) => return Err(complaint(frame, format!("got multiple values for argument '{name}'"))),
            (None, Some(others)) => drop(others.insert(name, value, t)?),
            (None, None) => return Err(unexpected_keyword(name, args, frame, t)),
        }
    }
    if let Some(others) = others {
        registers[named + usize::from(has_rest)].set(others);
    }
    let function = frame.function();
    if given.len() > positional && !has_rest {
        return Err(too_many(given.len(), frame));
    }
    if given.len() < positional {
        if let Some(defaults) = function.defaults.get_as::<Tuple>() {
            let pairs = registers[given.len()..positional].iter().rev().zip(defaults.items().iter().rev());
            pairs.filter(|(register, _)| register.is_empty()).for_each(|(register, default)| register.set(default));
        }
        require(given.len()..positional, "positional", frame)?;
    }
    if named > positional {
        if let Some(defaults) = function.keyword_defaults.get_as::<Dict>() {
            for index in (positional..named).filter(|index| registers[*index].is_empty()) {
                registers[index].replace(defaults.get_name(&frame.local_names()[index]));
            }
        }
        require(positional..named, "keyword-only", frame)?;
    }
    Ok(())
}

/// The parameters that can be given by keyword.
fn nameable(frame: &Frame) -> std::ops::Range<usize> {
    let code = frame.code().bytecode();
    usize::from(code.positional_only_count)..usize::from(code.positional_count) + usize::from(code.keyword_only_count)
}

#[inline]
fn parameter_called(name: &Ref<Str>, frame: &Frame, t: &mut Thread) -> PyResult<Option<usize>> {
    let names = frame.local_names();
    if let Some(index) = nameable(frame).find(|index| names[*index].is(name)) {
        return Ok(Some(index));
    }
    // Two immortal names are equal only if they are the same, but a mortal one may have an immortal twin.
    for index in nameable(frame).filter(|index| !name.as_value().is_static() || !names[*index].as_value().is_static()) {
        if name.as_value().equals(names[index].as_value(), t)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

#[cold]
fn complaint(frame: &Frame, what: String) -> Raised {
    type_error(format!("{}() {what}", frame.function().qualified_name()))
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

#[cold]
fn unexpected_keyword(name: &Ref<Str>, args: Args<'_>, frame: &Frame, t: &mut Thread) -> Raised {
    let (positional_only, nameable) = frame.local_names()[..nameable(frame).end].split_at(nameable(frame).start);
    let misplaced: Vec<_> =
        positional_only.iter().map(ToString::to_string).filter(|name| args.keywords().get(name).is_some()).collect();
    if !misplaced.is_empty() {
        return complaint(
            frame,
            format!("got some positional-only arguments passed as keyword arguments: '{}'", misplaced.join(", ")),
        );
    }
    let suggest = |t: &mut Thread| {
        let candidates = List::new(nameable.iter().map(|name| name.to_value()))?;
        t.import_from("_suggestions", "_generate_suggestions")?.call2(candidates.as_value(), name.as_value(), t)
    };
    // The error matters more than the hint.
    let hint = suggest(t).ok().and_then(|hint| Some(format!(". Did you mean '{}'?", hint.downcast::<Str>()?)));
    complaint(frame, format!("got an unexpected keyword argument '{name}'{}", hint.unwrap_or_default()))
}

#[cold]
fn too_many(given: usize, frame: &Frame) -> Raised {
    let most = usize::from(frame.code().bytecode().positional_count);
    let takes = match frame.function().defaults.get_as::<Tuple>().map_or(0, |defaults| defaults.items().len()) {
        0 => format!("{most} positional argument{}", plural(most)),
        optional => format!("from {} to {most} positional arguments", most.saturating_sub(optional)),
    };
    let given =
        match frame.registers()[most..nameable(frame).end].iter().filter(|register| !register.is_empty()).count() {
            0 if given == 1 => "1 was".to_owned(),
            0 => format!("{given} were"),
            named => format!(
                "{given} positional argument{} (and {named} keyword-only argument{}) were",
                plural(given),
                plural(named)
            ),
        };
    complaint(frame, format!("takes {takes} but {given} given"))
}

#[inline]
fn require(parameters: std::ops::Range<usize>, kind: &str, frame: &Frame) -> PyResult<()> {
    let mut missing = parameters.filter(|index| frame.registers()[*index].is_empty()).peekable();
    if missing.peek().is_none() {
        return Ok(());
    }
    let names: Vec<_> = missing.map(|index| format!("'{}'", frame.local_names()[index])).collect();
    let listed = match names.as_slice() {
        [first, second] => format!("{first} and {second}"),
        [most @ .., last] if !most.is_empty() => format!("{}, and {last}", most.join(", ")),
        _ => names.concat(),
    };
    Err(complaint(frame, format!("missing {} required {kind} argument{}: {listed}", names.len(), plural(names.len()))))
}
