//! Python's text, which unlike Rust's may hold surrogates, and the methods of `str`.
//!
//! `str_methods` has those of `str` alone, and `shared_methods` those that `bytes` and `bytearray` have too.

mod bulk;
pub mod codecs;
mod encoded;
mod format_spec;
mod intern;
mod offsets;
mod repr;
mod scratch;
pub(crate) mod shared_methods;
pub(crate) mod str_methods;
mod string;
pub mod unicode;

pub use bulk::{
    Direction, STRETCH, append_repeated, extend, extend_polling, find, find_in_windows, find_now, order_polling,
    repeat, reverse_in_steps, run_length, toggle_in_steps,
};
pub use codecs::{decode, encode, fs_decode, fs_encode};
pub use encoded::{Chars, Text, TextBuf};
pub use format_spec::{Align, FormatSpec};
pub use intern::{Interned, LazyName, Name};
pub use offsets::Offsets;
pub use repr::{write_bytes_repr, write_escape, write_escaped, write_repr};
pub use scratch::Scratch;
pub use str_methods::{CodecName, format_syntax};
pub use string::{hash_bytes, set_hash_seed};
