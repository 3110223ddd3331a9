//! What `int`, `float` and `complex` share: making them from text or other numbers, and formatting them.

mod construct;
mod format;
mod parse;

pub use parse::parse_float;
pub(crate) use parse::{trimmed, without_underscores};
