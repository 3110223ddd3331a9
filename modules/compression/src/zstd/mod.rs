//! The Zstandard format, on libzstd.

mod dictionary;
mod meter;
mod parameters;
mod streams;

use std::ffi::CStr;

pub use dictionary::{CompressionDigest, DecompressionDigest, Dictionary, dictionary_id, finalize, train};
pub use parameters::{CompressionParameter, WINDOW_LOG_MAX, window_log_bounds};
pub use streams::{Compressor, Decompressor, Directive};
pub use zstd_sys::{ZSTD_CLEVEL_DEFAULT as DEFAULT_LEVEL, ZSTD_VERSION_NUMBER as VERSION};
use zstd_sys::{
    ZSTD_ErrorCode, ZSTD_findFrameCompressedSize, ZSTD_getDictID_fromFrame, ZSTD_getErrorName,
    ZSTD_getFrameContentSize, ZSTD_isError,
};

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
    // SAFETY: the library accepts any number.
    if unsafe { ZSTD_isError(result) } == 0 {
        return Ok(result);
    }
    if is_error(result, ZSTD_ErrorCode::ZSTD_error_memory_allocation) {
        return Err(Error::OutOfMemory);
    }
    // SAFETY: the library's messages are constants that end in a NUL.
    let reason = unsafe { CStr::from_ptr(ZSTD_getErrorName(result)) }.to_str().unwrap_or_default();
    Err(Error::Invalid { code: result.wrapping_neg() as i32, reason })
}

pub struct FrameHeader {
    pub content_size: Option<u64>,
    pub dictionary_id: u32,
}

/// The header of the frame that `bytes` starts with, if it is whole and valid.
pub fn frame_header(bytes: &[u8]) -> Option<FrameHeader> {
    let (start, len) = (bytes.as_ptr().cast(), bytes.len());
    // SAFETY: both functions read at most `len` bytes.
    let (size, dictionary_id) = unsafe { (ZSTD_getFrameContentSize(start, len), ZSTD_getDictID_fromFrame(start, len)) };
    (size != SIZE_LIMIT).then(|| FrameHeader { content_size: (size != UNKNOWN_SIZE).then_some(size), dictionary_id })
}

/// The length of the frame that `bytes` starts with.
pub fn frame_size(bytes: &[u8]) -> Result<usize> {
    // SAFETY: the library reads at most `bytes.len()` bytes.
    check(unsafe { ZSTD_findFrameCompressedSize(bytes.as_ptr().cast(), bytes.len()) })
}
