//! The special methods of a native class that are called most. The class never changes, so they are found only once.

use super::{Origin, Type};
use crate::heap::object::Static;
use crate::native::{Builtin, NextFn};
use crate::prelude::*;

pub(crate) struct Shortcuts {
    pub new: Option<&'static Static<Builtin>>,
    /// `None` if it is `object`'s, which does nothing.
    pub init: Option<&'static Static<Builtin>>,
    pub iter: Option<&'static Static<Builtin>>,
    pub next: Option<NextFn>,
    pub get_item: Option<&'static Static<Builtin>>,
    pub contains: Option<&'static Static<Builtin>>,
    /// In the order of [`Comparison`].
    pub comparisons: Box<[Option<&'static Static<Builtin>>; 6]>,
}

impl Type {
    /// `None` for a class that a program made.
    #[inline]
    pub(crate) fn shortcuts(&self) -> Option<&Shortcuts> {
        let Origin::Native(_, index) = &self.origin else { return None };
        Some(index.shortcuts.get_or_init(|| self.find_shortcuts()))
    }

    /// As `shortcuts`, if that has been called.
    #[inline(always)]
    pub(crate) fn known_shortcuts(&self) -> Option<&Shortcuts> {
        let Origin::Native(_, index) = &self.origin else { return None };
        index.shortcuts.get()
    }

    #[cold]
    fn find_shortcuts(&self) -> Shortcuts {
        self.declare();
        let find = |name: Name| {
            self.find_in_mro(|ancestor| match &ancestor.origin {
                Origin::Native(class, index) => index.member(class, name),
                Origin::Heap(_) => None,
            })
        };
        Shortcuts {
            new: find(name!("__new__")),
            init: find(name!("__init__")).filter(|init| !init.payload().is_member(Object::class(), name!("__init__"))),
            iter: find(name!("__iter__")),
            next: find(name!("__next__")).and_then(|next| next.payload().definition.next),
            get_item: find(name!("__getitem__")).filter(|method| method.payload().is_unbound_method()),
            contains: find(name!("__contains__")).filter(|method| method.payload().is_unbound_method()),
            comparisons: Comparison::ALL.map(|comparison| find(comparison.method())).into(),
        }
    }
}
