//! Type parameters, and `Generic`.

use super::{Lazy, Union, call_typing, calling_module, checked_hint};
use crate::prelude::*;

#[derive(Trace, Clone, Copy, Default)]
struct Variance {
    is_covariant: bool,
    is_contravariant: bool,
    is_inferred: bool,
}

impl Variance {
    const INFERRED: Variance = Variance { is_covariant: false, is_contravariant: false, is_inferred: true };

    fn new(is_covariant: bool, is_contravariant: bool, is_inferred: bool) -> PyResult<Variance> {
        if is_covariant && is_contravariant {
            return Err(value_error("Bivariant types are not supported."));
        }
        if is_inferred && (is_covariant || is_contravariant) {
            return Err(value_error("Variance cannot be specified with infer_variance."));
        }
        Ok(Variance { is_covariant, is_contravariant, is_inferred })
    }

    fn sign(self) -> &'static str {
        match self {
            Variance { is_inferred: true, .. } => "",
            Variance { is_covariant: true, .. } => "+",
            Variance { is_contravariant: true, .. } => "-",
            _ => "~",
        }
    }
}

/// A type parameter that stands for one type.
#[derive(Trace)]
#[class(module = "typing", dict, weakrefs, methods = [methods, parameter, variance])]
pub struct TypeVar {
    name: Value,
    default: Lazy,
    variance: Variance,
    bound: Lazy,
    constraints: Lazy,
}

/// A type parameter that stands for the parameters of a callable.
///
/// ```text
/// >>> def logged[**P](function: Callable[P, None]): ...
/// >>> logged.__type_params__
/// (P,)
/// ```
#[derive(Trace)]
#[class(module = "typing", dict, weakrefs, methods = [methods, parameter, variance])]
pub struct ParamSpec {
    name: Value,
    default: Lazy,
    variance: Variance,
    bound: Option<Value>,
}

/// A type parameter that stands for any number of types.
#[derive(Trace)]
#[class(module = "typing", dict, weakrefs, methods = [methods, parameter])]
pub struct TypeVarTuple {
    name: Value,
    default: Lazy,
}

fn default_of(parameter: &Value) -> Option<&Lazy> {
    let of_others = || {
        parameter
            .downcast::<ParamSpec>()
            .map(|it| &it.default)
            .or(parameter.downcast::<TypeVarTuple>().map(|it| &it.default))
    };
    parameter.downcast::<TypeVar>().map(|it| &it.default).or_else(of_others)
}

/// `None` for what is not a type parameter.
pub(super) fn has_default(parameter: &Value, t: &mut Thread) -> PyResult<Option<bool>> {
    default_of(parameter).map(|default| Ok(default.get(t)?.is_some_and(|it| !it.is_a::<NoDefaultType>()))).transpose()
}

/// Gives a type parameter the function that evaluates its default.
pub fn set_default(parameter: &Value, evaluate: &Value, t: &mut Thread) -> PyResult<()> {
    let default = default_of(parameter).ok_or_else(|| type_error("Expected a type param"))?;
    default.value.take(t);
    default.evaluate.set(evaluate, t);
    Ok(())
}

fn given_default(default: Option<Value>, t: &Thread) -> Lazy {
    Lazy::given(Some(default.unwrap_or_else(|| NoDefaultType::instance(t))))
}

fn in_calling_module(parameter: impl Payload, t: &mut Thread) -> PyResult<Value> {
    let (parameter, module) = (Value::new(parameter), calling_module(t));
    parameter.set_attr(name!("__module__"), module, t)?;
    Ok(parameter)
}

/// `Unpack[hint]`.
pub(super) fn unpacked(hint: &Value, t: &mut Thread) -> PyResult<Value> {
    t.import_from("typing", "Unpack")?.get_item(hint, t)
}

pub(super) fn unpack_variadics(parameters: &Tuple, t: &mut Thread) -> PyResult<Ref<Tuple>> {
    let unpack = |it: &Value| if it.is_a::<TypeVarTuple>() { unpacked(it, t) } else { Ok(it.clone()) };
    Tuple::new(memory::try_collect(parameters.items().iter().map(unpack))?)
}

macro_rules! parameter_methods {
    ($($class:ident),*) => {$(
        #[methods(parameter)]
        impl $class {
            #[getter]
            fn __name__(&self) -> &Value {
                &self.name
            }

            fn __reduce__(&self) -> &Value {
                &self.name
            }

            #[getter]
            fn __default__(&self, t: &mut Thread) -> PyResult<Value> {
                Ok(self.default.get(t)?.unwrap_or_else(|| NoDefaultType::instance(t)))
            }

            #[getter]
            fn evaluate_default(&self) -> Option<Value> {
                self.default.evaluator()
            }

            /// Whether the parameter has a default.
            fn has_default(&self) -> bool {
                !self.default.evaluate.is_empty() || self.default.value.get().is_some_and(|it| !it.is_a::<NoDefaultType>())
            }

            fn __mro_entries__(&self, _bases: &Value) -> PyResult<()> {
                Err(type_error(concat!("Cannot subclass an instance of ", stringify!($class))))
            }
        }
    )*};
}

parameter_methods!(TypeVar, ParamSpec, TypeVarTuple);

macro_rules! variance_methods {
    ($($class:ident),*) => {$(
        #[methods(variance)]
        impl $class {
            fn __repr__(&self, t: &mut Thread) -> PyResult<Ref<Str>> {
                Str::concatenate(&[self.variance.sign().as_bytes(), self.name.str(t)?.as_bytes()])
            }

            fn __or__(this: &Value, value: Value, t: &mut Thread) -> PyResult<Value> {
                Union::of(&[this.clone(), value], t)
            }

            fn __ror__(this: &Value, value: Value, t: &mut Thread) -> PyResult<Value> {
                Union::of(&[value, this.clone()], t)
            }

            #[getter]
            fn __covariant__(&self) -> bool {
                self.variance.is_covariant
            }

            #[getter]
            fn __contravariant__(&self) -> bool {
                self.variance.is_contravariant
            }

            #[getter]
            fn __infer_variance__(&self) -> bool {
                self.variance.is_inferred
            }
        }
    )*};
}

variance_methods!(TypeVar, ParamSpec);

impl TypeVar {
    /// As in `def f[T: bound]`, with the functions that evaluate the bound or the constraints.
    pub fn create(name: &Value, bound: Option<&Value>, constraints: Option<&Value>) -> Value {
        let (bound, constraints) = (Lazy::computed_by(bound.cloned()), Lazy::computed_by(constraints.cloned()));
        Value::new(TypeVar {
            name: name.clone(),
            default: Lazy::default(),
            variance: Variance::INFERRED,
            bound,
            constraints,
        })
    }
}

#[methods]
impl TypeVar {
    fn __new__(
        _class: &Ref<Type>,
        #[named] name: Ref<Str>,
        #[rest] constraints: &[Value],
        bound: Nullable<Value>,
        default: Option<Value>,
        #[default(false)] covariant: bool,
        #[default(false)] contravariant: bool,
        #[default(false)] infer_variance: bool,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let variance = Variance::new(covariant, contravariant, infer_variance)?;
        let bound = bound.0.map(|bound| checked_hint(&bound, "Bound must be a type.", t)).transpose()?;
        let constraints = match constraints {
            [] => None,
            [_] => return Err(type_error("A single constraint is not allowed")),
            _ if bound.is_some() => return Err(type_error("Constraints cannot be combined with bound=...")),
            _ => Some(Tuple::from_slice(constraints)?.into()),
        };
        let (default, bound, constraints) = (given_default(default, t), Lazy::given(bound), Lazy::given(constraints));
        in_calling_module(TypeVar { name: name.into(), default, variance, bound, constraints }, t)
    }

    #[getter]
    fn __bound__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        self.bound.get(t)
    }

    #[getter]
    fn __constraints__(&self, t: &mut Thread) -> PyResult<Value> {
        Ok(self.constraints.get(t)?.unwrap_or_else(|| Tuple::empty().into()))
    }

    #[getter]
    fn evaluate_bound(&self) -> Option<Value> {
        self.bound.evaluator()
    }

    #[getter]
    fn evaluate_constraints(&self) -> Option<Value> {
        self.constraints.evaluator()
    }

    fn __typing_subst__(this: &Value, arg: Value, t: &mut Thread) -> PyResult<Value> {
        call_typing("_typevar_subst", &[this.clone(), arg], t)
    }

    fn __typing_prepare_subst__(this: &Ref<Self>, alias: &Value, args: &Value, t: &mut Thread) -> PyResult<Value> {
        let parameters = alias.get_attr(name!("__parameters__"), t)?;
        let place: usize = parameters.call_method(name!("index"), &[this.into()], t)?.convert(t)?;
        let given = args.len(t)?;
        if place < given {
            return Ok(args.clone());
        }
        if place == given && this.has_default() {
            return args.binary(Operator::Add, &(this.__default__(t)?,).into(), t);
        }
        let (alias, expected) = (alias.str(t)?, place + 1);
        Err(type_error(format!("Too few arguments for {alias}; actual {given}, expected at least {expected}")))
    }
}

impl ParamSpec {
    /// As in `def f[**P]`.
    pub fn create(name: &Value) -> Value {
        Value::new(ParamSpec {
            name: name.clone(),
            default: Lazy::default(),
            variance: Variance::INFERRED,
            bound: None,
        })
    }
}

#[methods]
impl ParamSpec {
    fn __new__(
        _class: &Ref<Type>,
        #[named] name: Ref<Str>,
        #[keyword_only] bound: Option<Value>,
        default: Option<Value>,
        #[default(false)] covariant: bool,
        #[default(false)] contravariant: bool,
        #[default(false)] infer_variance: bool,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let variance = Variance::new(covariant, contravariant, infer_variance)?;
        let bound = bound.map(|bound| checked_hint(&bound, "Bound must be a type.", t)).transpose()?;
        in_calling_module(ParamSpec { name: name.into(), default: given_default(default, t), variance, bound }, t)
    }

    #[getter]
    fn __bound__(&self) -> Option<&Value> {
        self.bound.as_ref()
    }

    /// The hint for `*args`.
    #[getter]
    fn args(this: &Value) -> Value {
        Value::new(ParamSpecArgs { origin: this.clone() })
    }

    /// The hint for `**kwargs`.
    #[getter]
    fn kwargs(this: &Value) -> Value {
        Value::new(ParamSpecKwargs { origin: this.clone() })
    }

    fn __typing_subst__(this: &Value, arg: Value, t: &mut Thread) -> PyResult<Value> {
        call_typing("_paramspec_subst", &[this.clone(), arg], t)
    }

    fn __typing_prepare_subst__(this: &Value, alias: Value, args: Value, t: &mut Thread) -> PyResult<Value> {
        call_typing("_paramspec_prepare_subst", &[this.clone(), alias, args], t)
    }
}

impl TypeVarTuple {
    /// As in `def f[*Ts]`.
    pub fn create(name: &Value) -> Value {
        Value::new(TypeVarTuple { name: name.clone(), default: Lazy::default() })
    }
}

#[methods]
impl TypeVarTuple {
    fn __new__(
        _class: &Ref<Type>,
        #[named] name: Ref<Str>,
        #[keyword_only] default: Option<Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        in_calling_module(TypeVarTuple { name: name.into(), default: given_default(default, t) }, t)
    }

    fn __repr__(&self) -> &Value {
        &self.name
    }

    fn __iter__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        Value::from((unpacked(this, t)?,)).get_iter(t)
    }

    fn __typing_subst__(&self, _arg: &Value) -> PyResult<()> {
        Err(type_error("Substitution of bare TypeVarTuple is not supported"))
    }

    fn __typing_prepare_subst__(this: &Value, alias: Value, args: Value, t: &mut Thread) -> PyResult<Value> {
        call_typing("_typevartuple_prepare_subst", &[this.clone(), alias, args], t)
    }
}

macro_rules! parameter_halves {
    ($($class:ident $attribute:literal),*) => {$(
        /// The positional or the keyword half of a `ParamSpec`.
        ///
        /// ```text
        /// >>> P = ParamSpec("P")
        /// >>> P.args, P.kwargs
        /// (P.args, P.kwargs)
        /// ```
        #[derive(Trace)]
        #[class(module = "typing", weakrefs, unhashable, methods = [methods, comparisons])]
        pub struct $class {
            origin: Value,
        }

        impl $class {
            fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
                match (this.downcast::<$class>(), other.downcast::<$class>()) {
                    (Some(this), Some(other)) => this.origin.compare(comparison, &other.origin, t),
                    _ => Ok(Value::NOT_IMPLEMENTED),
                }
            }
        }

        crate::comparisons!($class, $class::compare, equality);

        #[methods]
        impl $class {
            fn __new__(_class: &Ref<Type>, #[named] origin: Value) -> Value {
                Value::new($class { origin })
            }

            fn __repr__(&self, t: &mut Thread) -> PyResult<String> {
                let origin = self.origin.downcast::<ParamSpec>().map(|origin| origin.name.str(t));
                Ok(format!("{}.{}", origin.unwrap_or_else(|| self.origin.repr(t))?, $attribute))
            }

            fn __mro_entries__(&self, _bases: &Value) -> PyResult<()> {
                Err(type_error(concat!("Cannot subclass an instance of ", stringify!($class))))
            }

            #[getter]
            fn __origin__(&self) -> &Value {
                &self.origin
            }
        }
    )*};
}

parameter_halves!(ParamSpecArgs "args", ParamSpecKwargs "kwargs");

/// The class of `NoDefault`.
#[derive(Trace)]
#[class(methods)]
pub struct NoDefaultType {}

#[derive(Trace)]
struct NoDefault(Value);

impl Default for NoDefault {
    fn default() -> Self {
        NoDefault(Value::new(NoDefaultType {}))
    }
}

impl NoDefaultType {
    pub fn instance(t: &Thread) -> Value {
        t.state::<NoDefault>().0.clone()
    }
}

#[methods]
impl NoDefaultType {
    fn __new__(_class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        if args.is_empty() {
            Ok(NoDefaultType::instance(t))
        } else {
            Err(type_error("NoDefaultType takes no arguments"))
        }
    }

    fn __repr__(&self) -> &'static str {
        "typing.NoDefault"
    }

    fn __reduce__(&self) -> &'static str {
        "NoDefault"
    }
}

/// The base of classes that take type parameters, as in `class Stack(Generic[T])` or `class Stack[T]`.
#[class(module = "typing", subclassable, methods)]
pub struct Generic;

impl Generic {
    /// The base that `class C[*parameters]` gets.
    pub fn subscripted(parameters: &Value, t: &mut Thread) -> PyResult<Value> {
        let parameters = unpack_variadics(parameters.convert(t)?, t)?;
        call_typing("_GenericAlias", &[Generic::class().into(), parameters.into()], t)
    }
}

#[methods]
impl Generic {
    /// The class with these type arguments.
    #[class_method]
    fn __class_getitem__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let function = t.import_from("typing", "_generic_class_getitem")?;
        args.after(class.as_value(), |args| function.call_with(args, t))
    }

    /// Records the subclass's type parameters.
    #[class_method]
    fn __init_subclass__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let function = t.import_from("typing", "_generic_init_subclass")?;
        args.after(class.as_value(), |args| function.call_with(args, t))
    }
}
