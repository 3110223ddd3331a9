//! Compressors and decompressors.

use std::ptr::NonNull;
use std::sync::Arc;

use zstd_sys::ZSTD_ErrorCode::{ZSTD_error_noForwardProgress_destFull, ZSTD_error_noForwardProgress_inputEmpty};
use zstd_sys::ZSTD_ResetDirective::ZSTD_reset_session_only;
use zstd_sys::{
    ZSTD_CCtx, ZSTD_CCtx_loadDictionary_byReference, ZSTD_CCtx_refCDict, ZSTD_CCtx_refPrefix, ZSTD_CCtx_reset,
    ZSTD_CCtx_setParameter, ZSTD_CCtx_setPledgedSrcSize, ZSTD_DCtx, ZSTD_DCtx_loadDictionary_byReference,
    ZSTD_DCtx_refDDict, ZSTD_DCtx_refPrefix, ZSTD_DCtx_reset, ZSTD_DCtx_setParameter, ZSTD_EndDirective,
    ZSTD_compressStream2, ZSTD_createCCtx_advanced, ZSTD_createDCtx, ZSTD_dParameter, ZSTD_decompressStream,
    ZSTD_freeCCtx, ZSTD_freeDCtx, ZSTD_inBuffer, ZSTD_outBuffer, ZSTD_sizeof_DCtx,
};

use super::meter::Meter;
use super::{CompressionDigest, CompressionParameter, DecompressionDigest, Dictionary, UNKNOWN_SIZE, check, is_error};
use crate::{Error, Progress, Result, spare};

/// Lends the buffers to `call`, which is one of the library's streaming functions. Returns how much it read, and its
/// result.
fn lend(
    input: &[u8],
    output: &mut Vec<u8>,
    room: usize,
    call: impl FnOnce(&mut ZSTD_outBuffer, &mut ZSTD_inBuffer) -> usize,
) -> (usize, usize) {
    let (start, size) = spare(output, room);
    let mut target = ZSTD_outBuffer { dst: start.cast(), size, pos: 0 };
    let mut source = ZSTD_inBuffer { src: input.as_ptr().cast(), size: input.len(), pos: 0 };
    let result = call(&mut target, &mut source);
    // SAFETY: the library has written the spare capacity up to `pos`.
    unsafe { output.set_len(output.len() + target.pos) };
    (source.pos.min(input.len()), result)
}

/// What a compressor does once it has taken its input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Directive {
    Continue,
    EndBlock,
    EndFrame,
}

/// Invariant: `raw` is live, and refers to nothing outside itself but `meter` and `dictionaries`.
pub struct Compressor {
    raw: NonNull<ZSTD_CCtx>,
    meter: Arc<Meter>,
    dictionaries: Vec<Dictionary<CompressionDigest>>,
}

// SAFETY: any one thread at a time may use a context.
unsafe impl Send for Compressor {}

impl Compressor {
    /// `admit` says whether the machine could hold so many bytes more. Worker threads call it too.
    pub fn new(admit: fn(usize) -> bool) -> Result<Compressor> {
        let meter = Arc::new(Meter::new(admit));
        // SAFETY: the meter is dropped after the context.
        let raw = NonNull::new(unsafe { ZSTD_createCCtx_advanced(meter.allocator()) }).ok_or(Error::OutOfMemory)?;
        Ok(Compressor { raw, meter, dictionaries: Vec::new() })
    }

    pub fn footprint(&self) -> usize {
        self.meter.used()
    }

    /// Steps fail rather than add more than `bytes` to the present footprint.
    pub fn allow_growth(&self, bytes: usize) {
        self.meter.allow(bytes);
    }

    pub fn set(&mut self, parameter: CompressionParameter, value: i32) -> Result<()> {
        // SAFETY: the context is live by the invariant, and the library checks the value.
        check(unsafe { ZSTD_CCtx_setParameter(self.raw.as_ptr(), parameter.0, value) }).map(drop)
    }

    /// States the size of the next frame's content.
    pub fn pledge(&mut self, size: Option<u64>) -> Result<()> {
        // SAFETY: the context is live by the invariant.
        check(unsafe { ZSTD_CCtx_setPledgedSrcSize(self.raw.as_ptr(), size.unwrap_or(UNKNOWN_SIZE)) }).map(drop)
    }

    pub fn load(&mut self, dictionary: Dictionary<CompressionDigest>) -> Result<()> {
        let raw = self.raw.as_ptr();
        // SAFETY: the context is live by the invariant, and the dictionary is kept for as long.
        let result = unsafe {
            match &dictionary {
                Dictionary::Digested(digest) => ZSTD_CCtx_refCDict(raw, digest.raw.as_ptr()),
                Dictionary::Undigested(it) => ZSTD_CCtx_loadDictionary_byReference(raw, it.as_ptr().cast(), it.len()),
                Dictionary::Prefix(it) => ZSTD_CCtx_refPrefix(raw, it.as_ptr().cast(), it.len()),
            }
        };
        self.dictionaries.push(dictionary);
        check(result).map(drop)
    }

    /// With workers, this may wait for one to finish its job. After an error the next step starts a new frame.
    pub fn step(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize, directive: Directive) -> Result<Progress> {
        let raw = self.raw.as_ptr();
        let end = match directive {
            Directive::Continue => ZSTD_EndDirective::ZSTD_e_continue,
            Directive::EndBlock => ZSTD_EndDirective::ZSTD_e_flush,
            Directive::EndFrame => ZSTD_EndDirective::ZSTD_e_end,
        };
        // SAFETY: the context is live by the invariant. It copies the input, so it keeps neither buffer.
        let (read, result) = lend(input, output, room, |to, from| unsafe { ZSTD_compressStream2(raw, to, from, end) });
        let held_back = check(result).inspect_err(|_| {
            // SAFETY: the context is live by the invariant.
            unsafe { ZSTD_CCtx_reset(raw, ZSTD_reset_session_only) };
        })?;
        Ok(Progress { read, is_done: held_back == 0 || directive == Directive::Continue })
    }
}

impl Drop for Compressor {
    /// Waits for the jobs that workers have begun.
    fn drop(&mut self) {
        // SAFETY: the context is live by the invariant, and is not used again.
        unsafe { ZSTD_freeCCtx(self.raw.as_ptr()) };
    }
}

/// Invariant: `raw` is live, and refers to nothing outside itself but `dictionaries`.
pub struct Decompressor {
    raw: NonNull<ZSTD_DCtx>,
    dictionaries: Vec<Dictionary<DecompressionDigest>>,
    written: usize,
}

// SAFETY: any one thread at a time may use a context.
unsafe impl Send for Decompressor {}

impl Decompressor {
    /// The context, and its buffers for one block of input and one of output.
    pub const BASE_FOOTPRINT: usize = 352 << 10;

    pub fn new() -> Result<Decompressor> {
        // SAFETY: the function only allocates.
        let raw = NonNull::new(unsafe { ZSTD_createDCtx() }).ok_or(Error::OutOfMemory)?;
        Ok(Decompressor { raw, dictionaries: Vec::new(), written: 0 })
    }

    /// The library allocates the whole window, but touches it only as output comes.
    pub fn footprint(&self) -> usize {
        // SAFETY: the context is live by the invariant.
        unsafe { ZSTD_sizeof_DCtx(self.raw.as_ptr()) }.min(self.written.saturating_add(Self::BASE_FOOTPRINT))
    }

    pub fn set_window_log_max(&mut self, value: i32) -> Result<()> {
        let parameter = ZSTD_dParameter::ZSTD_d_windowLogMax;
        // SAFETY: the context is live by the invariant, and the library checks the value.
        check(unsafe { ZSTD_DCtx_setParameter(self.raw.as_ptr(), parameter, value) }).map(drop)
    }

    pub fn load(&mut self, dictionary: Dictionary<DecompressionDigest>) -> Result<()> {
        let raw = self.raw.as_ptr();
        // SAFETY: the context is live by the invariant, and the dictionary is kept for as long.
        let result = unsafe {
            match &dictionary {
                Dictionary::Digested(digest) => ZSTD_DCtx_refDDict(raw, digest.raw.as_ptr()),
                Dictionary::Undigested(it) => ZSTD_DCtx_loadDictionary_byReference(raw, it.as_ptr().cast(), it.len()),
                Dictionary::Prefix(it) => ZSTD_DCtx_refPrefix(raw, it.as_ptr().cast(), it.len()),
            }
        };
        self.dictionaries.push(dictionary);
        check(result).map(drop)
    }

    /// `is_done` means that a frame has ended. After an error the next step expects a new frame.
    pub fn step(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize) -> Result<Progress> {
        let (raw, before) = (self.raw.as_ptr(), output.len());
        // SAFETY: the context is live by the invariant. It has its own window, so it keeps neither buffer.
        let (read, result) = lend(input, output, room, |to, from| unsafe { ZSTD_decompressStream(raw, to, from) });
        self.written = self.written.saturating_add(output.len() - before);
        // The library complains of many steps in a row with nothing to do, but they do no harm.
        let stalls = [ZSTD_error_noForwardProgress_destFull, ZSTD_error_noForwardProgress_inputEmpty];
        if !stalls.into_iter().any(|stall| is_error(result, stall)) {
            check(result).inspect_err(|_| {
                // SAFETY: the context is live by the invariant.
                unsafe { ZSTD_DCtx_reset(raw, ZSTD_reset_session_only) };
            })?;
        }
        Ok(Progress { read, is_done: result == 0 })
    }
}

impl Drop for Decompressor {
    fn drop(&mut self) {
        // SAFETY: the context is live by the invariant, and is not used again.
        unsafe { ZSTD_freeDCtx(self.raw.as_ptr()) };
    }
}
