//! The steps of compressors and decompressors, and what follows an error.

use zstd_sys::ZSTD_EndDirective;
use zstd_sys::ZSTD_ErrorCode::{ZSTD_error_noForwardProgress_destFull, ZSTD_error_noForwardProgress_inputEmpty};

use super::raw::DecompressionContext;
use super::{Compressor, DecompressionDigest, Dictionary, check, is_error};
use crate::{Progress, Result};

/// What a compressor does once it has taken its input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Directive {
    Continue,
    EndBlock,
    EndFrame,
}

impl Compressor {
    /// With workers, this may wait for one to finish its job. After an error the next step starts a new frame.
    pub fn step(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize, directive: Directive) -> Result<Progress> {
        let end = match directive {
            Directive::Continue => ZSTD_EndDirective::ZSTD_e_continue,
            Directive::EndBlock => ZSTD_EndDirective::ZSTD_e_flush,
            Directive::EndFrame => ZSTD_EndDirective::ZSTD_e_end,
        };
        let (read, result) = self.compress(input, output, room, end);
        let held_back = check(result).inspect_err(|_| self.reset())?;
        Ok(Progress { read, is_done: held_back == 0 || directive == Directive::Continue })
    }
}

pub struct Decompressor {
    context: DecompressionContext,
    written: usize,
}

impl Decompressor {
    /// The context, and its buffers for one block of input and one of output.
    pub const BASE_FOOTPRINT: usize = 352 << 10;

    pub fn new() -> Result<Decompressor> {
        Ok(Decompressor { context: DecompressionContext::new()?, written: 0 })
    }

    /// The library allocates the whole window, but touches it only as output comes.
    pub fn footprint(&self) -> usize {
        self.context.allocated().min(self.written.saturating_add(Self::BASE_FOOTPRINT))
    }

    pub fn set_window_log_max(&mut self, value: i32) -> Result<()> {
        self.context.set_window_log_max(value)
    }

    pub fn load(&mut self, dictionary: Dictionary<DecompressionDigest>) -> Result<()> {
        self.context.load(dictionary)
    }

    /// `is_done` means that a frame has ended. After an error the next step expects a new frame.
    pub fn step(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize) -> Result<Progress> {
        let before = output.len();
        let (read, result) = self.context.decompress(input, output, room);
        self.written = self.written.saturating_add(output.len() - before);
        // The library complains of many steps in a row with nothing to do, but they do no harm.
        let stalls = [ZSTD_error_noForwardProgress_destFull, ZSTD_error_noForwardProgress_inputEmpty];
        if !stalls.into_iter().any(|stall| is_error(result, stall)) {
            check(result).inspect_err(|_| self.context.reset())?;
        }
        Ok(Progress { read, is_done: result == 0 })
    }
}
