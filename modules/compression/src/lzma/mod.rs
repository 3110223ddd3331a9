//! The xz format, the older lzma one, and the raw streams inside both, on liblzma.

mod filters;
mod raw;

pub use filters::{Filter, Processor, Settings};
use liblzma_sys::{
    LZMA_BUF_ERROR, LZMA_DATA_ERROR, LZMA_FORMAT_ERROR, LZMA_MEM_ERROR, LZMA_MEMLIMIT_ERROR, LZMA_OK,
    LZMA_OPTIONS_ERROR, LZMA_STREAM_END, LZMA_UNSUPPORTED_CHECK, lzma_ret,
};
pub use liblzma_sys::{LZMA_FILTER_DELTA, LZMA_FILTER_LZMA1, LZMA_FILTER_LZMA2};
pub use raw::{Stream, encoder_footprint, is_check_supported};

use crate::{Error, Result};

fn error(code: lzma_ret) -> Error {
    let reason = match code {
        LZMA_MEM_ERROR => return Error::OutOfMemory,
        LZMA_UNSUPPORTED_CHECK => "Unsupported integrity check",
        LZMA_MEMLIMIT_ERROR => "Memory usage limit exceeded",
        LZMA_FORMAT_ERROR => "Input format not supported by decoder",
        LZMA_OPTIONS_ERROR => "Invalid or unsupported options",
        LZMA_DATA_ERROR => "Corrupt input data",
        _ => "Internal error",
    };
    Error::Invalid { code: code as i32, reason }
}

fn check(code: lzma_ret) -> Result<()> {
    match code {
        // `LZMA_BUF_ERROR` means only that two steps in a row had nothing to do.
        LZMA_OK | LZMA_STREAM_END | LZMA_BUF_ERROR => Ok(()),
        _ => Err(error(code)),
    }
}
