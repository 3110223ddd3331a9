//! `ZstdDecompressor`.

use pyweft_compression::{Progress, zstd};
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::super::{Coder, Decode, Decompressor, decompressor_methods};
use super::dictionary::{Usage, ZstdDict};
use super::parameters::Side;
use super::{BLOCK, unable_to};

impl Coder for zstd::Decompressor {
    fn footprint(&self) -> usize {
        self.footprint()
    }

    fn step_size(&self) -> usize {
        2 * BLOCK
    }
}

impl Decode for zstd::Decompressor {
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize, t: &mut Thread) -> PyResult<Progress> {
        t.detached(|| self.step(input, output, room)).map_err(unable_to("decompress Zstandard data"))
    }

    fn recovers(&self) -> bool {
        true
    }
}

/// Decompresses one frame that comes in pieces.
#[derive(Trace)]
#[class(module = "compression.zstd", methods = [methods, decompressor])]
pub struct ZstdDecompressor(
    Decompressor,
    /// Kept so that the dictionary's memory counts for as long as it is used.
    Option<Ref<ZstdDict>>,
);

decompressor_methods!(ZstdDecompressor, "Already at the end of a Zstandard frame.");

#[methods]
impl ZstdDecompressor {
    fn __new__(
        _class: &Ref<Type>,
        #[named] zstd_dict: Nullable<&Value>,
        options: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let dictionary = zstd_dict.0.map(|given| ZstdDict::from_argument(given, Usage::Digested, t)).transpose()?;
        let options =
            options.0.map(|options| Side::Decompression.options(options, "ZstdDecompressor", t)).transpose()?;
        let decompressor = Decompressor::new(zstd::Decompressor::BASE_FOOTPRINT, || {
            let mut stream = zstd::Decompressor::new().map_err(|_| memory_error())?;
            if let Some((dictionary, usage)) = &dictionary {
                let loaded = stream.load(dictionary.for_decompression(*usage, t)?);
                loaded.map_err(unable_to("load Zstandard dictionary or prefix for decompression"))?;
            }
            for (key, value) in options.into_iter().flatten() {
                if key != zstd::WINDOW_LOG_MAX || stream.set_window_log_max(value).is_err() {
                    return Err(Side::Decompression.refusal(key, value));
                }
            }
            Ok(stream)
        })?;
        Ok(Ref::new(ZstdDecompressor(decompressor, dictionary.map(|(dictionary, _)| dictionary))))
    }
}
