//! The specialised forms, by topic. [`operations`](crate::machine::operations) says what their operands mean.
//!
//! A `choose_…` function picks a form by the operands alone. A `specialise_…` form looks at the values, fills the inline
//! cache, and installs the form that suits them. That form goes back to it when a guard fails.

/// Gives `$form` with the constant `$name` set to `$value`. The last choice stands for any other value.
macro_rules! choose {
    ($name:ident = $value:expr, [$($choice:expr),*; $other:expr], $form:expr) => {{
        let value = $value;
        $(if value == $choice {
            const $name: u8 = $choice;
            $form
        } else)* {
            const $name: u8 = $other;
            $form
        }
    }};
}

/// As `choose!`, among the sources of an input.
macro_rules! by_source {
    ($name:ident = $input:expr, $form:expr) => {
        choose!($name = $input.source(), [KEEP, TAKE; CONSTANT], $form)
    };
}

pub(super) mod arithmetic;
pub(super) mod assignments;
pub(super) mod attributes;
pub(super) mod binding;
pub(super) mod branches;
pub(super) mod calls;
pub(super) mod containers;
pub(super) mod generators;
pub(super) mod handlers;
pub(super) mod literals;
pub(super) mod loops;
pub(super) mod methods;
mod natives;
pub(super) mod slices;
pub(super) mod text;
pub(super) mod variables;

mod prelude {
    pub(super) use pyweft_objects::prelude::*;
    pub(super) use pyweft_objects::{Immediate, Raw};

    pub(super) use crate::machine::assume::*;
    pub(super) use crate::machine::operations::*;
    pub(super) use crate::machine::{At, Borrow, Context, Form, Halt, Owned, Peek, Run, form, linked_from};
}
