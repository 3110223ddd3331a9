//! The Zstandard format, on libzstd.

mod meter;
mod parameters;
mod raw;
mod streams;

use std::sync::Arc;

pub use parameters::{CompressionParameter, WINDOW_LOG_MAX};
pub use raw::{
    CompressionDigest, Compressor, DecompressionDigest, dictionary_id, finalize, frame_size, train, window_log_bounds,
};
pub use streams::{Decompressor, Directive};
use zstd_sys::ZSTD_ErrorCode;
pub use zstd_sys::{ZSTD_CLEVEL_DEFAULT as DEFAULT_LEVEL, ZSTD_VERSION_NUMBER as VERSION};

use crate::{Error, Result};

/// The content size of a frame that does not state one. The number below it marks an error.
const UNKNOWN_SIZE: u64 = u64::MAX;
/// The content sizes that a frame can state are less than this.
pub const SIZE_LIMIT: u64 = UNKNOWN_SIZE - 1;

/// The library returns an error as its code, negated.
fn is_error(result: usize, code: ZSTD_ErrorCode) -> bool {
    result.wrapping_neg() == code as usize
}

fn check(result: usize) -> Result<usize> {
    match raw::error_name(result) {
        None => Ok(result),
        Some(_) if is_error(result, ZSTD_ErrorCode::ZSTD_error_memory_allocation) => Err(Error::OutOfMemory),
        Some(reason) => Err(Error::Invalid { code: result.wrapping_neg() as i32, reason }),
    }
}

/// How a stream uses a dictionary. The stream keeps it alive, so the library need not copy it.
pub enum Dictionary<Digest> {
    Digested(Arc<Digest>),
    Undigested(Arc<Vec<u8>>),
    /// Content that the first frame can refer back to.
    Prefix(Arc<Vec<u8>>),
}

pub struct FrameHeader {
    pub content_size: Option<u64>,
    pub dictionary_id: u32,
}

/// The header of the frame that `bytes` starts with, if it is whole and valid.
pub fn frame_header(bytes: &[u8]) -> Option<FrameHeader> {
    let (size, dictionary_id) = raw::frame_fields(bytes);
    (size != SIZE_LIMIT).then(|| FrameHeader { content_size: (size != UNKNOWN_SIZE).then_some(size), dictionary_id })
}
