//! `_zstd`: the Zstandard format, under `compression.zstd`.

mod compressor;
mod decompressor;
mod dictionary;
mod parameters;

use pyweft_compression::{Error, zstd};
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

/// The most data that one block holds.
const BLOCK: usize = 128 << 10;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    [Frames::functions(), dictionary::Training::functions(), parameters::Parameters::functions()]
        .into_iter()
        .try_for_each(|table| module.add_functions(table, t))?;
    module.add_class::<ZstdError>(t)?;
    module.add_class::<compressor::ZstdCompressor>(t)?;
    module.add_class::<decompressor::ZstdDecompressor>(t)?;
    module.add_class::<dictionary::ZstdDict>(t)?;
    parameters::add_constants(module, t)?;
    let version = zstd::VERSION;
    module.add("zstd_version", format!("{}.{}.{}", version / 10_000, version / 100 % 100, version % 100), t)?;
    module.add("zstd_version_number", version, t)?;
    module.add("ZSTD_CLEVEL_DEFAULT", zstd::DEFAULT_LEVEL, t)?;
    module.add("ZSTD_DStreamOutSize", BLOCK, t)
}

/// The Zstandard library has reported an error.
#[class(module = "compression.zstd", base = exceptions::Exception, subclassable)]
struct ZstdError;

/// Turns the library's error into an exception that says what could not be done.
fn unable_to(action: &str) -> impl Fn(Error) -> Raised {
    move |error| match error {
        Error::OutOfMemory => memory_error(),
        Error::Invalid { reason, .. } => Raised::new::<ZstdError>(format!("Unable to {action}: {reason}")),
    }
}

struct Frames;

#[functions("_zstd")]
impl Frames {
    /// The length of the frame that the buffer starts with, including its header and checksum.
    fn get_frame_size(#[named] frame_buffer: BytesLike, t: &mut Thread) -> PyResult<usize> {
        frame_buffer.with(t, zstd::frame_size)?.map_err(|error| match error {
            Error::OutOfMemory => memory_error(),
            Error::Invalid { reason, .. } => Raised::new::<ZstdError>(format!(
                "Error when finding the compressed size of a Zstandard frame. Ensure the frame_buffer argument starts \
                 from the beginning of a frame, and its length is not less than this complete frame. Zstd error \
                 message: {reason}."
            )),
        })
    }

    /// The size of a frame's content, or `None` if its header lacks that, and the id of its dictionary.
    fn get_frame_info(#[named] frame_buffer: BytesLike, t: &mut Thread) -> PyResult<(Option<u64>, u32)> {
        let header = frame_buffer.with(t, zstd::frame_header)?.ok_or_else(|| {
            Raised::new::<ZstdError>(
                "Error when getting information from the header of a Zstandard frame. Ensure the frame_buffer argument \
                 starts from the beginning of a frame, and its length is not less than the frame header (6~18 bytes).",
            )
        })?;
        Ok((header.content_size, header.dictionary_id))
    }
}
