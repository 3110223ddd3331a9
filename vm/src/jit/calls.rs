//! Notes what is called, and how its arguments bind.

use std::sync::Arc;

use pyweft_compiler::bytecode::{Reg, flags};
use pyweft_objects::builtins::Range;
use pyweft_objects::native::Owner;
use pyweft_objects::prelude::*;
use pyweft_objects::{BoundMethod, Builtin};
use pyweft_profile::{Callee, Case, Intrinsic, Parameter, PythonCall, Site};

use super::Tier;
use super::attributes::{guard, guard_if};
use super::record::{known, note_or_other, shape_of};
use crate::machine::compiled::real_function;
use crate::{Frame, Function};

/// A call with more arguments than this is left to the interpreter's form.
const MOST_ARGUMENTS: usize = 32;

/// `names` names the last of the `count` arguments.
pub(super) fn note_call(
    frame: &Frame,
    base: Reg,
    count: u16,
    is_method: bool,
    names: &[Value],
    site: &mut Site,
    t: &mut Thread,
) {
    let has_receiver = is_method && !frame.register(base.plus(1)).is_empty();
    let first = base.index() + 1 + usize::from(is_method && !has_receiver);
    let registers = &frame.registers()[first..][..usize::from(count) + usize::from(has_receiver)];
    let arguments: smallvec::SmallVec<[Value; 4]> =
        registers.iter().map(|it| it.get().unwrap_or(Value::NONE)).collect();
    arguments.iter().enumerate().for_each(|(index, argument)| site.note_input(index, shape_of(Some(argument))));
    let called = frame.register(base).get().filter(|_| !site.is_megamorphic);
    // A function's first call links it. That says nothing about the calls to come.
    if called.as_ref().and_then(Value::exact::<Function>).is_some_and(|function| function.code().linked.get().is_none())
    {
        return;
    }
    let callee = called.and_then(|called| callee(&called, &arguments, has_receiver, names, t));
    note_or_other(site, callee.map(|callee| Case::Call { callee, has_receiver }));
}

fn callee(called: &Value, arguments: &[Value], has_receiver: bool, names: &[Value], t: &mut Thread) -> Option<Callee> {
    let (count, word) = (arguments.len(), called.raw().to_word());
    if called.is_exactly::<Function>() {
        return python_call(called, count, names).map(Callee::Function);
    } else if let Some(method) = called.exact::<BoundMethod>() {
        return python_call(&method.function, count + 1, names).map(Callee::Bound);
    } else if let Some(class) = called.downcast::<Type>().filter(|class| class.is_heap_class()) {
        return instantiation(class, count, names, t);
    } else if let Some(intrinsic) = intrinsic(called, arguments).filter(|_| called.is_immortal() && names.is_empty()) {
        return Some(Callee::Intrinsic(word, intrinsic));
    } else if let Some(class) = called.exact::<Type>() {
        return (!has_receiver && names.is_empty() && class.is_constructed_natively(t))
            .then_some(Callee::Constructor(word));
    }
    let builtin = called.downcast::<Builtin>().filter(|builtin| builtin.is_callable())?;
    let function = (builtin.definition.call as *const ()).expose_provenance() as u64;
    match builtin.receiver {
        None => called.is_immortal().then_some(Callee::Native(word, function)),
        Some(_) => {
            let definition = std::ptr::from_ref(builtin.definition).addr() as u64;
            (!has_receiver && called.is_exactly::<Builtin>()).then_some(Callee::BoundNative(definition, function))
        }
    }
}

fn instantiation(class: &Ref<Type>, count: usize, names: &[Value], t: &mut Thread) -> Option<Callee> {
    let (version, mut function) = (class.version(), None);
    let metaclass = guard_if(&class.as_value().class(), |_| {
        function = class.plain_initializer(t);
        true
    })?;
    let initializer = match function? {
        _ if class.has_plain_init() && count == 0 => None,
        function => Some((known(&function), python_call(&function, count + 1, names)?)),
    };
    Some(Callee::Class { metaclass, class: guard(class, version)?, initializer })
}

/// The built-in's intrinsic, if that can handle these arguments.
fn intrinsic(called: &Value, arguments: &[Value]) -> Option<Intrinsic> {
    let are_ints = arguments.iter().all(|argument| argument.raw().is_int());
    let are_floats = arguments.iter().all(|argument| argument.raw().is_float());
    let (owner, name) = match called.downcast::<Builtin>() {
        Some(builtin) if builtin.receiver.is_none() => (builtin.definition.signature.owner, builtin.name()),
        _ if called.is(Type::class()) => return (arguments.len() == 1).then_some(Intrinsic::Type),
        _ if called.is(Range::class()) => {
            return (are_ints && (1..=3).contains(&arguments.len())).then_some(Intrinsic::Range);
        }
        _ if arguments.len() != 1 || !(are_ints || are_floats) => return None,
        _ if called.is(Int::class()) => return Some(Intrinsic::Int),
        _ => return called.is(Float::class()).then_some(Intrinsic::Float),
    };
    let (intrinsic, fits) = match (owner, name, arguments) {
        (Owner::Module("builtins"), "len", [object]) => (Intrinsic::Len, object.peek_len().is_some()),
        (Owner::Module("builtins"), "isinstance", [object, classes]) => {
            (Intrinsic::IsInstance, object.is_plainly_instance(classes).is_some())
        }
        (Owner::Module("builtins"), "abs", [_]) => (Intrinsic::Abs, are_ints || are_floats),
        (Owner::Module("builtins"), "min", [_, _]) => (Intrinsic::Min, are_ints || are_floats),
        (Owner::Module("builtins"), "max", [_, _]) => (Intrinsic::Max, are_ints || are_floats),
        (Owner::Module("builtins"), "ord", [text]) => (Intrinsic::Ord, text.exact::<Str>()?.as_bytes().len() == 1),
        (Owner::Module("math"), "sqrt", [_]) => (Intrinsic::Sqrt, are_ints || are_floats),
        (Owner::Module("math"), name, [_]) => (Intrinsic::Real(real_function(name)?), are_floats),
        (Owner::Class(class), "append", [list, _]) if class == List::CLASS => {
            (Intrinsic::ListAppend, list.is_exactly::<List>())
        }
        (Owner::Class(class), "get", [dict, key] | [dict, key, _]) if class == Dict::CLASS => {
            (Intrinsic::DictGet, dict.exact::<Dict>()?.peek_plainly(key).is_some())
        }
        _ => return None,
    };
    fits.then_some(intrinsic)
}

/// The call of a plain Python function with `count` arguments, if they bind. `names` names the last ones.
pub(super) fn python_call(function: &Value, count: usize, names: &[Value]) -> Option<PythonCall> {
    let function = function.exact::<Function>()?;
    let code = function.code();
    let (bytecode, local_names) = (code.bytecode(), code.linked.get()?.local_names());
    let (positional, given) = (usize::from(bytecode.positional_count), count.checked_sub(names.len())?);
    let (named_count, has_rest) =
        (positional + usize::from(bytecode.keyword_only_count), code.has_flag(flags::VAR_ARGS));
    (code.has_flag(flags::OPTIMIZED) && !code.is_resumable() && count <= MOST_ARGUMENTS).then_some(())?;
    let default_count = function.defaults.get().and_then(|it| it.exact::<Tuple>().map(|it| it.items().len()));
    let parameter = |index: usize| {
        match index.checked_sub(named_count) {
            Some(0) if has_rest => {
                return Some(Parameter::Rest { first: positional.min(given) as u8, end: given as u8 });
            }
            Some(_) => return Some(Parameter::NoKeywords),
            None => {}
        }
        let name = local_names[index].as_value();
        let named =
            names.iter().position(|given| given.is(name)).filter(|_| index >= bytecode.positional_only_count.into());
        Some(match (index < given.min(positional), named) {
            (true, None) => Parameter::Argument(index.try_into().ok()?),
            (true, Some(_)) => return None,
            (false, Some(place)) => Parameter::Argument((given + place).try_into().ok()?),
            (false, None) if index >= positional => Parameter::KeywordDefault(name.raw().to_word()),
            (false, None) => {
                let count = default_count?;
                Parameter::Default {
                    index: (index + count).checked_sub(positional)?.try_into().ok()?,
                    count: count.try_into().ok()?,
                }
            }
        })
    };
    let parameters = (0..bytecode.parameter_count()).map(parameter).collect::<Option<Box<[_]>>>()?;
    let arguments_of = |parameter: &Parameter| match *parameter {
        Parameter::Argument(index) => index..index + 1,
        Parameter::Rest { first, end } => first..end,
        _ => 0..0,
    };
    let mut used: Vec<u8> = parameters.iter().flat_map(arguments_of).collect();
    used.sort_unstable();
    used.into_iter().map(usize::from).eq(0..count).then_some(())?;
    Some(PythonCall { profile: Arc::downgrade(Tier::start_profile(&code)?), parameters })
}
