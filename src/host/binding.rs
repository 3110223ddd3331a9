//! Binds a call's arguments to named parameters, and words mistakes as CPython does for a `def`.

use pyweft_objects::prelude::*;
use smallvec::SmallVec;

use super::declaration::{Fallback, Kind, Parameter};

pub(super) type Bound = SmallVec<[Value; 6]>;

pub(super) struct Binder<'a> {
    pub function: &'a str,
    pub parameters: &'a [Parameter],
    /// 1 for a method, whose `self` CPython counts among the positional arguments.
    pub receivers: usize,
}

/// Whether the arguments are already one for each parameter, in order.
#[inline]
pub(super) fn is_bound(parameters: &[Parameter], args: Args<'_>) -> bool {
    !args.has_keywords()
        && args.values().len() == parameters.len()
        && parameters.last().is_none_or(|last| last.kind <= Kind::Either)
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

impl Binder<'_> {
    /// Appends a value for each parameter to `bound`.
    pub fn bind(&self, args: Args<'_>, bound: &mut Bound, t: &mut Thread) -> PyResult<()> {
        let (parameters, given) = (self.parameters, args.positional());
        let positional = parameters.partition_point(|it| it.kind <= Kind::Either);
        let mut slots: SmallVec<[Option<Value>; 6]> = given.iter().take(positional).cloned().map(Some).collect();
        slots.resize(parameters.len(), None);
        let has_rest = parameters.get(positional).is_some_and(|it| it.kind == Kind::Args);
        if has_rest {
            slots[positional] = Some(Tuple::from_slice(given.get(positional..).unwrap_or_default())?.into());
        }
        let others = parameters.last().filter(|last| last.kind == Kind::Kwargs).map(|_| Dict::new());
        for (name, value) in args.keywords().iter() {
            let place = parameters.iter().position(|it| is_nameable(it) && it.name.as_bytes() == name.as_bytes());
            match (place, &others) {
                (Some(place), _) if slots[place].is_none() => slots[place] = Some(value.clone()),
                (Some(_), _) => return Err(self.complaint(format!("got multiple values for argument '{name}'"))),
                (None, Some(others)) => drop(others.insert(name, value, t)?),
                (None, None) => return Err(self.unexpected_keyword(name, args, t)),
            }
        }
        if given.len() > positional && !has_rest {
            return Err(self.too_many(given.len(), positional, slots[positional..].iter().flatten().count()));
        }
        if let Some(others) = others {
            slots[parameters.len() - 1] = Some(others.into());
        }
        self.require("positional", &parameters[..positional], &slots[..positional])?;
        self.require("keyword-only", &parameters[positional..], &slots[positional..])?;
        for (parameter, slot) in parameters.iter().zip(slots) {
            bound.push(match (slot, &parameter.default) {
                (None, Fallback::Value(default)) => default.to_value(t).map_err(|failure| failure.into_raised(t))?,
                (given, _) => given.into(),
            });
        }
        Ok(())
    }

    #[cold]
    fn complaint(&self, what: String) -> Raised {
        type_error(format!("{}() {what}", self.function))
    }

    #[cold]
    fn unexpected_keyword(&self, name: &Ref<Str>, args: Args<'_>, t: &mut Thread) -> Raised {
        let is_misplaced = |it: &&Parameter| it.kind == Kind::PositionalOnly && args.keywords().get(&it.name).is_some();
        let misplaced: Vec<_> = self.parameters.iter().filter(is_misplaced).map(|it| it.name.as_str()).collect();
        if !misplaced.is_empty() {
            let names = misplaced.join(", ");
            return self
                .complaint(format!("got some positional-only arguments passed as keyword arguments: '{names}'"));
        }
        let suggest = |t: &mut Thread| {
            let nameable = self.parameters.iter().filter(|it| is_nameable(it));
            let candidates = List::new(nameable.map(|it| Value::from(it.name.as_str())).collect::<Vec<_>>())?;
            t.import_from("_suggestions", "_generate_suggestions")?.call2(candidates.as_value(), name.as_value(), t)
        };
        let hint = match suggest(t) {
            Ok(hint) => hint.downcast::<Str>().map(|hint| format!(". Did you mean '{hint}'?")),
            Err(raised) if raised.exception().is_interrupt() => return raised,
            Err(_) => None,
        };
        self.complaint(format!("got an unexpected keyword argument '{name}'{}", hint.unwrap_or_default()))
    }

    #[cold]
    fn too_many(&self, given: usize, positional: usize, keyword_only: usize) -> Raised {
        let (given, most) = (given + self.receivers, positional + self.receivers);
        let takes = match self.parameters[..positional].iter().filter(|it| !is_required(it)).count() {
            0 => format!("{most} positional argument{}", plural(most)),
            optional => format!("from {} to {most} positional arguments", most - optional),
        };
        let given = match keyword_only {
            0 if given == 1 => "1 was".to_owned(),
            0 => format!("{given} were"),
            named => format!(
                "{given} positional argument{} (and {named} keyword-only argument{}) were",
                plural(given),
                plural(named)
            ),
        };
        self.complaint(format!("takes {takes} but {given} given"))
    }

    fn require(&self, kind: &str, parameters: &[Parameter], slots: &[Option<Value>]) -> PyResult<()> {
        let missing = parameters.iter().zip(slots).filter(|(it, slot)| slot.is_none() && is_required(it));
        let names: Vec<_> = missing.map(|(it, _)| format!("'{}'", it.name)).collect();
        let listed = match names.as_slice() {
            [] => return Ok(()),
            [only] => only.clone(),
            [first, second] => format!("{first} and {second}"),
            [most @ .., last] => format!("{}, and {last}", most.join(", ")),
        };
        let count = names.len();
        Err(self.complaint(format!("missing {count} required {kind} argument{}: {listed}", plural(count))))
    }
}

fn is_nameable(parameter: &Parameter) -> bool {
    matches!(parameter.kind, Kind::Either | Kind::KeywordOnly)
}

fn is_required(parameter: &Parameter) -> bool {
    matches!(parameter.default, Fallback::Required)
}
