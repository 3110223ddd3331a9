//! The operations that are too rare to have instructions.

use pyweft_compiler::bytecode::Intrinsic;
use pyweft_objects::builtins::typing::{Generic, ParamSpec, TypeAliasType, TypeVar, TypeVarTuple, set_default};
use pyweft_objects::builtins::{Interpolation, Template};
use pyweft_objects::class::flags;
use pyweft_objects::exceptions::{self, groups};
use pyweft_objects::prelude::*;

use super::{import, malformed, names, patterns};
use crate::{Frame, Function};

fn items(tuple: &Value) -> PyResult<&[Value]> {
    Ok(tuple.downcast::<Tuple>().ok_or_else(malformed)?.items())
}

#[inline(never)]
pub(super) fn run(op: Intrinsic, args: &[Value], frame: &Frame, t: &mut Thread) -> PyResult<Value> {
    Ok(match (op, args) {
        (Intrinsic::BuildClass, []) => names::find(&frame.function().builtins, name!("__build_class__"), t)?
            .ok_or_else(|| Raised::new::<exceptions::NameError>("__build_class__ not found"))?,
        (Intrinsic::AssertionError, []) => exceptions::AssertionError::class().into(),
        (Intrinsic::NotImplementedError, []) => exceptions::NotImplementedError::class().into(),
        (Intrinsic::Namespace, []) => names::namespace(frame)?,
        (Intrinsic::SetUpAnnotations, []) => {
            let (namespace, name) = (names::namespace(frame)?, name!("__annotations__"));
            if names::find(&namespace, name, t)?.is_none() {
                namespace.set_item(name.as_value(), Dict::new().into(), t)?;
            }
            Value::NONE
        }
        (Intrinsic::Display, [value]) => {
            let hook = t.import("sys")?.find_attr(name!("displayhook"), t)?;
            hook.ok_or_else(|| runtime_error("lost sys.displayhook"))?.call1(value, t)?
        }
        (Intrinsic::ImportStar, [module]) => import::star(module, &names::namespace(frame)?, t)?.into(),
        (Intrinsic::ListToTuple, [list]) => list.to_tuple(t)?.into(),
        (Intrinsic::Length, [value]) => value.len(t)?.into(),
        (Intrinsic::IsSequence, [subject]) => patterns::has_kind(subject, flags::SEQUENCE),
        (Intrinsic::IsMapping, [subject]) => patterns::has_kind(subject, flags::MAPPING),
        (Intrinsic::MatchKeys, [subject, keys]) => patterns::values_of(subject, items(keys)?, t)?,
        (Intrinsic::RestOfMapping, [subject, keys]) => patterns::rest_of(subject, items(keys)?, t)?,
        (Intrinsic::MatchClass, [subject, class, count, names]) => {
            patterns::attributes_of(subject, class, count.convert(t)?, items(names)?, t)?
        }
        (Intrinsic::RegroupRaised, [original, raised]) => groups::regroup_raised(original, raised.convert(t)?, t)?,
        (Intrinsic::Interpolation, [value, expression, conversion, spec]) => {
            Interpolation::create(value.clone(), expression.clone(), conversion.clone(), spec.clone())
        }
        (Intrinsic::Template, [strings, interpolations]) => {
            Template::create(strings.convert(t)?, interpolations.convert(t)?)
        }
        (Intrinsic::TypeVar, [name]) => TypeVar::create(name, None, None),
        (Intrinsic::TypeVarWithBound, [name, bound]) => TypeVar::create(name, Some(bound), None),
        (Intrinsic::TypeVarWithConstraints, [name, constraints]) => TypeVar::create(name, None, Some(constraints)),
        (Intrinsic::ParamSpec, [name]) => ParamSpec::create(name),
        (Intrinsic::TypeVarTuple, [name]) => TypeVarTuple::create(name),
        (Intrinsic::SetTypeParamDefault, [parameter, evaluate]) => {
            set_default(parameter, evaluate, t).map(|()| parameter.clone())?
        }
        (Intrinsic::SetFunctionTypeParams, [function, parameters]) => {
            function.downcast::<Function>().ok_or_else(malformed)?.type_params.set(parameters, t);
            function.clone()
        }
        (Intrinsic::SubscriptGeneric, [parameters]) => Generic::subscripted(parameters, t)?,
        (Intrinsic::TypeAlias, [name, parameters, evaluate]) => TypeAliasType::create(name, parameters, evaluate, t)?,
        _ => return Err(malformed()),
    })
}
