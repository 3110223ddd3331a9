//! `isinstance` and `issubclass`.

use std::slice::from_ref;

use crate::builtins::Union;
use crate::class::flags::traits;
use crate::prelude::*;

/// Whether `test` holds for one of the classes in `choices`, or `None` if that is not a tuple or a union.
fn any_of(
    choices: &Value,
    t: &mut Thread,
    test: impl Fn(&Value, &mut Thread) -> PyResult<bool>,
) -> PyResult<Option<bool>> {
    let Some(choices) = choices.downcast::<Tuple>().or_else(|| Some(choices.downcast::<Union>()?.members())) else {
        return Ok(None);
    };
    t.check_stack(" in __instancecheck__")?;
    for choice in choices.items() {
        // Nested tuples can share their parts, and so be vastly larger than they look.
        if choice.is_a::<Tuple>() {
            t.poll()?;
        }
        if test(choice, t)? {
            return Ok(Some(true));
        }
    }
    Ok(Some(false))
}

/// Anything with a tuple for `__bases__` may stand in for a class.
fn bases_of(class: &Value, t: &mut Thread) -> PyResult<Option<Ref<Tuple>>> {
    Ok(class.find_attr(name!("__bases__"), t)?.and_then(|bases| bases.into_ref().ok()))
}

fn derives_through_bases(derived: &Value, class: &Value, t: &mut Thread) -> PyResult<bool> {
    t.poll()?;
    match bases_of(derived, t)? {
        _ if derived.is(class) => Ok(true),
        Some(bases) => Ok(any_of(bases.as_value(), t, |base, t| derives_through_bases(base, class, t))? == Some(true)),
        None => Ok(false),
    }
}

impl Value {
    /// `isinstance(self, classes)` for one plain class or a few, if that takes no callback.
    #[inline(always)]
    pub fn is_plainly_instance(&self, classes: &Value) -> Option<bool> {
        const MOST_CLASSES: usize = 16;

        #[inline(always)]
        fn of_one(own: &Type, class: &Value) -> Option<bool> {
            if own.as_object().is(class) || own.is_subclass_of(class.exact::<Type>()?) {
                return Some(true);
            }
            own.is_known_to_be_reported_truly().then_some(false)
        }

        #[inline(never)]
        fn of_any(own: &Type, classes: &[Value]) -> Option<bool> {
            let mut answers = (classes.len() <= MOST_CLASSES).then_some(classes)?.iter().map(|it| of_one(own, it));
            answers.find(|answer| *answer != Some(false)).unwrap_or(Some(false))
        }

        match classes.exact::<Tuple>() {
            Some(few) => of_any(self.class_data(), few.items()),
            None => of_one(self.class_data(), classes),
        }
    }

    /// `isinstance(self, class)`.
    pub fn is_instance(&self, class: &Value, t: &mut Thread) -> PyResult<bool> {
        if self.has_class(class) {
            return Ok(true);
        }
        if class.exact::<Type>().is_some() {
            return self.is_instance_without_hook(class, t);
        }
        if let Some(answer) = any_of(class, t, |class, t| self.is_instance(class, t))? {
            return Ok(answer);
        }
        match class.call_special(name!("__instancecheck__"), from_ref(self), t)? {
            Some(answer) => answer.is_true(t),
            None => self.is_instance_without_hook(class, t),
        }
    }

    /// `type.__instancecheck__`.
    pub fn is_instance_without_hook(&self, class: &Value, t: &mut Thread) -> PyResult<bool> {
        let Some(class) = class.downcast::<Type>() else {
            bases_of(class, t)?
                .ok_or_else(|| type_error("isinstance() arg 2 must be a type, a tuple of types, or a union"))?;
            return self
                .find_attr(name!("__class__"), t)?
                .map_or(Ok(false), |claimed| derives_through_bases(&claimed, class, t));
        };
        if self.class_data().is_subclass_of(class) {
            return Ok(true);
        }
        if self.class_data().traits(t) & traits::TRUE_CLASS != 0 {
            return Ok(false);
        }
        let claimed = self.find_attr(name!("__class__"), t)?;
        Ok(claimed
            .is_some_and(|claimed| claimed.downcast::<Type>().is_some_and(|claimed| claimed.is_subclass_of(class))))
    }

    /// `issubclass(self, class)`.
    #[inline]
    pub fn is_subclass(&self, class: &Value, t: &mut Thread) -> PyResult<bool> {
        match (self.downcast::<Type>(), class.exact::<Type>()) {
            (Some(derived), Some(class)) => Ok(derived.is_subclass_of(class)),
            _ => self.is_subclass_by_protocol(class, t),
        }
    }

    fn is_subclass_by_protocol(&self, class: &Value, t: &mut Thread) -> PyResult<bool> {
        if class.exact::<Type>().is_some() {
            return self.is_subclass_without_hook(class, t);
        }
        if let Some(answer) = any_of(class, t, |class, t| self.is_subclass(class, t))? {
            return Ok(answer);
        }
        match class.call_special(name!("__subclasscheck__"), from_ref(self), t)? {
            Some(answer) => answer.is_true(t),
            None => self.is_subclass_without_hook(class, t),
        }
    }

    /// `type.__subclasscheck__`.
    pub fn is_subclass_without_hook(&self, class: &Value, t: &mut Thread) -> PyResult<bool> {
        if let (Some(derived), Some(class)) = (self.downcast::<Type>(), class.downcast::<Type>()) {
            return Ok(derived.is_subclass_of(class));
        }
        bases_of(self, t)?.ok_or_else(|| type_error("issubclass() arg 1 must be a class"))?;
        bases_of(class, t)?
            .ok_or_else(|| type_error("issubclass() arg 2 must be a class, a tuple of classes, or a union"))?;
        derives_through_bases(self, class, t)
    }
}
