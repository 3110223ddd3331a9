//! Python's text, which unlike Rust's may hold surrogates.

mod encoded;
mod intern;
mod string;

pub use encoded::{Chars, Text, TextBuf};
pub use intern::{LazyName, Name};
pub use string::{hash_bytes, set_hash_seed};
