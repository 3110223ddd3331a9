//! Compression libraries, behind safe signatures. Internal to pyweft: nothing here is stable.
//!
//! This crate knows nothing of Python. Each stream works in steps whose size the caller chooses. A step appends to a
//! vector's spare capacity, so it never grows the vector.
//!
//! Each library's `unsafe` code is in one file: `zlib.rs`, `lzma/raw.rs` and `zstd/raw.rs`.

pub mod lzma;
pub mod zlib;
#[cfg(feature = "zstd")]
pub mod zstd;

/// What one step did.
#[derive(Clone, Copy)]
pub struct Progress {
    /// How many bytes of the input it took.
    pub read: usize,
    /// Whether a decompressor has reached the end of its stream, or a compressor has written all that was asked for.
    pub is_done: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Error {
    OutOfMemory,
    /// The data or the settings are wrong. The code is the library's own.
    Invalid {
        code: i32,
        reason: &'static str,
    },
}

pub type Result<T> = std::result::Result<T, Error>;

/// The spare capacity of `output`, cut to at most `room` bytes and to what every library can count.
fn spare(output: &mut Vec<u8>, room: usize) -> (*mut u8, usize) {
    let spare = output.spare_capacity_mut();
    (spare.as_mut_ptr().cast(), spare.len().min(room).min(u32::MAX as usize))
}
