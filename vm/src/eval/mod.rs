//! The specialised forms, and the choice of each instruction's first one.
//!
//! A form is a safe function from an operation and its frame to one of the endings of [`At`](crate::machine::At).
//! It checks its guards, and if one fails it hands over to a more general form with nothing changed.

mod forms;
mod select;

pub(crate) use forms::arithmetic::of_numbers;
pub(crate) use forms::branches::plainly_compare;
pub(crate) use select::orders_of;
pub(crate) use select::select;
