//! The specialised forms, by topic. Each file has the forms, and the functions that choose among them.
//! [`machine`](super::machine) has the rules that they follow.

/// Gives a [`Form`](super::machine::Form) in which the constant `$name` is `$value`. The last choice stands for any other.
macro_rules! choose {
    ($name:ident = $value:expr, [$($choice:expr),*; $other:expr], $form:expr) => {{
        let value = $value;
        $(if value == $choice {
            const $name: u8 = $choice;
            let form: $crate::eval::machine::Form = $form;
            form
        } else)* {
            const $name: u8 = $other;
            let form: $crate::eval::machine::Form = $form;
            form
        }
    }};
}

/// As `choose!`, among the sources of an input.
macro_rules! by_source {
    ($name:ident = $value:expr, $form:expr) => {
        choose!($name = $value, [KEEP, TAKE; CONSTANT], $form)
    };
}

#[forbid(unsafe_code)]
pub(super) mod arithmetic;
pub(super) mod assignments;
pub(super) mod attributes;
pub(super) mod binding;
pub(super) mod branches;
pub(super) mod calls;
pub(super) mod containers;
pub(super) mod displays;
pub(super) mod generators;
#[forbid(unsafe_code)]
pub(super) mod handlers;
pub(super) mod loops;
pub(super) mod methods;
mod natives;
pub(super) mod slices;
#[forbid(unsafe_code)]
pub(super) mod text;
pub(super) mod variables;

mod prelude {
    pub(super) use pyweft_objects::prelude::*;
    pub(super) use pyweft_objects::{Peeked, Raw};

    pub(super) use crate::eval::machine::{Form, Halt, Run};
    pub(super) use crate::eval::op::Op;
    pub(super) use crate::eval::op::source::*;
    pub(super) use crate::eval::site::{Input, Site};
}
