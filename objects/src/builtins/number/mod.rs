//! What `int`, `float` and `complex` share: making them from text or other numbers, and formatting them.

mod construct;
mod format;
mod parse;
