//! `_bz2`, `_lzma` and `_zstd`, and the machinery that they share with `zlib`.
//!
//! A *coder* is one library's stream. An [`Engine`] drives a coder in steps, with a poll between them. A Python object
//! keeps its engine in an [`Exclusive`], so that each call is atomic.

pub mod bzip;
mod compressor;
mod decompressor;
mod engine;
mod exclusive;
pub mod lzma;
#[cfg(feature = "zstd")]
pub mod zstd;

pub(crate) use decompressor::{Decompressor, decompressor_methods};
pub(crate) use engine::{Coder, Decode, Encode, Engine};
pub(crate) use exclusive::Exclusive;
