//! Binds arguments to a native function's parameters, and words the errors as CPython does.

use super::{Args, FromArg, Keywords, Site};
use crate::heap::object::ClassPointer;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub enum Owner {
    Module(&'static str),
    Class(ClassPointer),
}

/// What the macros know of a function.
pub struct Signature {
    pub name: &'static str,
    pub owner: Owner,
    /// `__text_signature__`.
    pub text: &'static str,
    pub parameters: &'static [&'static str],
    pub positional_only: usize,
    pub positional: usize,
    /// One bit for each parameter.
    pub required: u64,
    /// Whether it takes more positional arguments.
    pub rest: bool,
    /// Whether it takes other keyword arguments.
    pub keywords: bool,
    pub is_slot: bool,
    /// Whether a wrong number of positional arguments is worded as if there were no keyword parameters.
    pub has_short_errors: bool,
}

/// A doc comment that starts with a call, as `max`'s does, stands for forms that no one signature can give.
pub(crate) fn starts_with_call(doc: &str, name: &str) -> bool {
    doc.strip_prefix(name).is_some_and(|rest| rest.starts_with('('))
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

impl Signature {
    pub fn class(&self) -> Option<&'static Ref<Type>> {
        match self.owner {
            Owner::Class(class) => Some(class.get().as_object()),
            Owner::Module(_) => None,
        }
    }

    fn is_constructor(&self) -> bool {
        matches!(self.name, "__new__" | "__init__")
    }

    /// What messages call the function. A constructor goes by its class's name.
    pub(super) fn short_name(&self) -> String {
        self.class()
            .filter(|_| self.is_constructor())
            .map_or_else(|| self.name.to_owned(), |class| class.name().to_string())
    }

    /// `__text_signature__` for what takes no implicit first argument.
    pub fn text_without_receiver(&self) -> String {
        let rest = self.text.split_once(", ").map_or(")", |(_, rest)| rest);
        format!("({}", rest.strip_prefix("/, ").or(rest.strip_prefix('/')).unwrap_or(rest))
    }

    fn long_name(&self) -> String {
        match self.owner {
            _ if self.is_constructor() => self.short_name(),
            Owner::Module("builtins") => self.name.to_owned(),
            Owner::Module(module) => format!("{module}.{}", self.name),
            Owner::Class(class) => format!("{}.{}", class.get().name(), self.name),
        }
    }

    fn class_name(&self) -> String {
        self.class().map(|class| class.full_name()).unwrap_or_default()
    }

    #[inline(always)]
    pub fn split_receiver<'a>(&self, args: Args<'a>) -> PyResult<(&'a Value, Args<'a>)> {
        args.split_first().ok_or_else(|| self.no_receiver())
    }

    #[cold]
    fn no_receiver(&self) -> Raised {
        type_error(match self.name {
            "__new__" => format!("{}.__new__(): not enough arguments", self.class_name()),
            name if self.is_slot => format!("descriptor '{name}' of '{}' object needs an argument", self.class_name()),
            _ => format!("unbound method {}() needs an argument", self.long_name()),
        })
    }

    #[inline(always)]
    pub fn receiver<'a, T: Payload>(&self, this: &'a Value) -> PyResult<&'a Ref<T>> {
        this.exact().or_else(|| this.downcast()).ok_or_else(|| self.wrong_receiver(this))
    }

    #[inline(always)]
    pub fn check_instance(&self, this: &Value) -> PyResult<()> {
        match self.owner {
            Owner::Class(class) if class == Object::CLASS => Ok(()),
            Owner::Class(class) if this.header().is_none_or(|header| header.class_pointer() != class) => {
                self.check_subclass_instance(this, class.get())
            }
            _ => Ok(()),
        }
    }

    #[inline(never)]
    fn check_subclass_instance(&self, this: &Value, class: &Type) -> PyResult<()> {
        if this.class_data().is_subclass_of(class) { Ok(()) } else { Err(self.wrong_receiver(this)) }
    }

    #[cold]
    fn wrong_receiver(&self, this: &Value) -> Raised {
        let (name, class, given) = (self.name, self.class_name(), this.type_name());
        type_error(if self.is_slot {
            format!("descriptor '{name}' requires a '{class}' object but received a '{given}'")
        } else {
            format!("descriptor '{name}' for '{class}' objects doesn't apply to a '{given}' object")
        })
    }

    /// The first argument of `__new__` or of a class method.
    #[inline(always)]
    pub fn subclass<'a>(&self, this: &'a Value) -> PyResult<&'a Ref<Type>> {
        let subclass =
            this.downcast::<Type>().filter(|given| self.class().is_none_or(|class| given.is_subclass_of(class)));
        subclass.ok_or_else(|| self.wrong_class(this))
    }

    #[cold]
    fn wrong_class(&self, this: &Value) -> Raised {
        let (name, class) = (self.name, self.class_name());
        type_error(match (name, this.downcast::<Type>().map(|given| given.full_name())) {
            ("__new__", None) => format!("{class}.__new__(X): X is not a type object ({})", this.type_name()),
            ("__new__", Some(given)) => format!("{class}.__new__({given}): {given} is not a subtype of {class}"),
            (_, None) => {
                format!("descriptor '{name}' for type '{class}' needs a type, not a '{}' as arg 2", this.type_name())
            }
            (_, Some(given)) => format!("descriptor '{name}' requires a subtype of '{class}' but received '{given}'"),
        })
    }

    #[inline(always)]
    pub fn bind<'a, const N: usize>(&self, args: Args<'a>) -> PyResult<[Option<&'a Value>; N]> {
        let mut bound = [None; N];
        let given = args.values();
        let fits =
            (given.len() <= self.positional || self.rest) && self.required >> given.len().min(self.positional) == 0;
        if fits && !args.has_keywords() {
            bound.iter_mut().take(self.positional).enumerate().for_each(|(index, place)| *place = given.get(index));
        } else {
            self.bind_slowly(args, &mut bound)?;
        }
        Ok(bound)
    }

    #[inline(never)]
    fn bind_slowly<'a>(&self, args: Args<'a>, bound: &mut [Option<&'a Value>]) -> PyResult<()> {
        let given = args.positional();
        if self.positional_only == self.parameters.len() && !self.keywords {
            return Err(self.mismatch_of_positional(args));
        }
        if self.has_short_errors && !(self.fewest()..=self.positional).contains(&given.len()) {
            return Err(self.wrong_count(given.len()));
        }
        if given.len() > self.positional && !self.rest {
            return Err(self.too_many(args));
        }
        bound.iter_mut().zip(given).take(self.positional).for_each(|(place, value)| *place = Some(value));
        let mut unknown = None;
        for (name, value) in args.keywords().iter() {
            let mut named = self.positional_only..self.parameters.len();
            match named.find(|index| self.parameters[*index].as_bytes() == name.as_bytes()) {
                Some(index) if bound[index].replace(value).is_some() => {
                    let (function, position) = (self.short_name(), index + 1);
                    return Err(type_error(format!(
                        "argument for {function}() given by name ('{name}') and position ({position})"
                    )));
                }
                None if !self.keywords => unknown = unknown.or(Some(name)),
                _ => {}
            }
        }
        match ((0..bound.len()).find(|index| self.required >> index & 1 != 0 && bound[*index].is_none()), unknown) {
            (Some(index), _) => Err(self.missing(index, given.len())),
            (None, Some(name)) => {
                Err(type_error(format!("{}() got an unexpected keyword argument '{name}'", self.short_name())))
            }
            (None, None) => Ok(()),
        }
    }

    fn fewest(&self) -> usize {
        (self.required.trailing_ones() as usize).min(self.positional)
    }

    #[cold]
    fn mismatch_of_positional(&self, args: Args<'_>) -> Raised {
        let (given, fewest, most) = (args.positional().len(), self.fewest(), self.positional);
        let is_wrapper = self.is_slot && !self.is_constructor();
        let is_simple = !self.is_slot && !self.is_constructor() && !self.rest && fewest == most;
        type_error(match most {
            _ if args.has_keywords() && is_wrapper => format!("wrapper {}() takes no keyword arguments", self.name),
            _ if args.has_keywords() => format!("{}() takes no keyword arguments", self.long_name()),
            0 if is_simple => format!("{}() takes no arguments ({given} given)", self.long_name()),
            1 if is_simple => format!("{}() takes exactly one argument ({given} given)", self.long_name()),
            2 if is_wrapper && fewest == 1 && self.name.ends_with("pow__") => {
                format!("expected 1 or 2 arguments, got {given}")
            }
            0 | 1 if is_wrapper => self.expectation(given),
            _ => return self.wrong_count(given),
        })
    }

    #[cold]
    fn wrong_count(&self, given: usize) -> Raised {
        type_error(format!("{} {}", self.short_name(), self.expectation(given)))
    }

    fn expectation(&self, given: usize) -> String {
        let (fewest, most) = (self.fewest(), self.positional);
        let (limit, wanted) = if given < fewest { ("at least ", fewest) } else { ("at most ", most) };
        let limit = if fewest == most && !self.rest { "" } else { limit };
        format!("expected {limit}{wanted} argument{}, got {given}", plural(wanted))
    }

    #[cold]
    fn too_many(&self, args: Args<'_>) -> Raised {
        let (name, most, all) = (self.short_name(), self.positional, self.parameters.len());
        let limit = if self.fewest() == most { "exactly" } else { "at most" };
        type_error(match args.positional().len() {
            _ if args.values().len() > all => {
                format!("{name}() takes at most {all} argument{} ({} given)", plural(all), args.values().len())
            }
            _ if most == 0 => format!("{name}() takes no positional arguments"),
            given => format!("{name}() takes {limit} {most} positional argument{} ({given} given)", plural(most)),
        })
    }

    #[cold]
    fn missing(&self, index: usize, given: usize) -> Raised {
        let (name, fewest) = (self.short_name(), self.fewest().min(self.positional_only));
        let limit = if fewest == self.positional && !self.rest { "exactly" } else { "at least" };
        type_error(if index < self.positional_only {
            format!("{name}() takes {limit} {fewest} positional argument{} ({given} given)", plural(fewest))
        } else {
            format!("{name}() missing required argument '{}' (pos {})", self.parameters[index], index + 1)
        })
    }

    #[inline(always)]
    pub fn required<'a, T: FromArg<'a>>(
        &'static self,
        value: Option<&'a Value>,
        index: usize,
        t: &mut Thread,
    ) -> PyResult<T> {
        T::from_arg(value.unwrap_or(Value::none()), Site(Some((self, index))), t)
    }

    #[inline(always)]
    pub fn optional<'a, T: FromArg<'a>>(
        &'static self,
        value: Option<&'a Value>,
        index: usize,
        t: &mut Thread,
    ) -> PyResult<Option<T>> {
        value.map(|value| T::from_arg(value, Site(Some((self, index))), t)).transpose()
    }

    #[inline(always)]
    pub fn rest<'a>(&self, args: Args<'a>) -> &'a [Value] {
        args.positional().get(self.positional..).unwrap_or_default()
    }

    #[inline(always)]
    pub fn other_keywords<'a>(&self, args: Args<'a>) -> Keywords<'a> {
        let mut keywords = args.keywords();
        keywords.bound = &self.parameters[self.positional_only..];
        keywords
    }
}
