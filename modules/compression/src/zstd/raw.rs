//! The calls of libzstd: its contexts, its digests of dictionaries, and the allocator that it is given.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{CStr, c_void};
use std::ops::RangeInclusive;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use zstd_sys::ZSTD_ResetDirective::ZSTD_reset_session_only;
use zstd_sys::*;

use super::meter::Meter;
use super::{CompressionParameter, Dictionary, UNKNOWN_SIZE, check};
use crate::{Error, Result, spare};

/// Each block starts with its `Layout`. This is also the alignment, which is `malloc`'s.
const HEADER: usize = 16;
const _: () = assert!(size_of::<Layout>() <= HEADER);

/// `None` unless the result is an error.
pub(super) fn error_name(result: usize) -> Option<&'static str> {
    // SAFETY: the library accepts any number, and its messages are constants that end in a NUL.
    unsafe {
        (ZSTD_isError(result) != 0).then(|| CStr::from_ptr(ZSTD_getErrorName(result)).to_str().unwrap_or_default())
    }
}

/// The content size and the dictionary's id in the frame that `bytes` starts with.
pub(super) fn frame_fields(bytes: &[u8]) -> (u64, u32) {
    let (start, len) = (bytes.as_ptr().cast(), bytes.len());
    // SAFETY: both functions read at most `len` bytes.
    unsafe { (ZSTD_getFrameContentSize(start, len), ZSTD_getDictID_fromFrame(start, len)) }
}

/// The length of the frame that `bytes` starts with.
pub fn frame_size(bytes: &[u8]) -> Result<usize> {
    // SAFETY: the library reads at most `bytes.len()` bytes.
    check(unsafe { ZSTD_findFrameCompressedSize(bytes.as_ptr().cast(), bytes.len()) })
}

pub fn window_log_bounds() -> RangeInclusive<i32> {
    // SAFETY: the function only computes.
    let bounds = unsafe { ZSTD_dParam_getBounds(ZSTD_dParameter::ZSTD_d_windowLogMax) };
    bounds.lowerBound..=bounds.upperBound
}

pub(super) fn bounds(parameter: CompressionParameter) -> RangeInclusive<i32> {
    // SAFETY: the function only computes.
    let bounds = unsafe { ZSTD_cParam_getBounds(parameter.raw()) };
    bounds.lowerBound..=bounds.upperBound
}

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
        let opaque = Arc::as_ptr(&meter).cast_mut().cast();
        let allocator = ZSTD_customMem { customAlloc: Some(allocate), customFree: Some(free), opaque };
        // SAFETY: the meter is dropped after the context.
        let raw = NonNull::new(unsafe { ZSTD_createCCtx_advanced(allocator) }).ok_or(Error::OutOfMemory)?;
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
        check(unsafe { ZSTD_CCtx_setParameter(self.raw.as_ptr(), parameter.raw(), value) }).map(drop)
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

    /// Returns how much it read, and the library's result.
    pub(super) fn compress(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        room: usize,
        end: ZSTD_EndDirective,
    ) -> (usize, usize) {
        // SAFETY: the context is live by the invariant. It copies the input, so it keeps neither buffer.
        lend(input, output, room, |to, from| unsafe { ZSTD_compressStream2(self.raw.as_ptr(), to, from, end) })
    }

    pub(super) fn reset(&mut self) {
        // SAFETY: the context is live by the invariant.
        unsafe { ZSTD_CCtx_reset(self.raw.as_ptr(), ZSTD_reset_session_only) };
    }
}

impl Drop for Compressor {
    /// Waits for the jobs that workers have begun.
    fn drop(&mut self) {
        // SAFETY: the context is live by the invariant, and is not used again.
        unsafe { ZSTD_freeCCtx(self.raw.as_ptr()) };
    }
}

unsafe extern "C" fn allocate(meter: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the library passes back the pointer from `Compressor::new`.
    let meter = unsafe { &*meter.cast::<Meter>() };
    let Ok(layout) = Layout::from_size_align(size.saturating_add(HEADER), HEADER) else { return null_mut() };
    if !meter.has_room(layout.size()) {
        return null_mut();
    }
    // SAFETY: the layout is not empty.
    let block = unsafe { System.alloc(layout) };
    if block.is_null() {
        return null_mut();
    }
    meter.add(layout.size());
    // SAFETY: the block is aligned, and has room for its header.
    unsafe {
        block.cast::<Layout>().write(layout);
        block.add(HEADER).cast()
    }
}

unsafe extern "C" fn free(meter: *mut c_void, address: *mut c_void) {
    if !address.is_null() {
        // SAFETY: the library passes back the pointer from `Compressor::new`, and an address from `allocate`.
        unsafe {
            let block = address.cast::<u8>().sub(HEADER);
            let layout = block.cast::<Layout>().read();
            (*meter.cast::<Meter>()).remove(layout.size());
            System.dealloc(block, layout);
        }
    }
}

/// Invariant: `raw` is live, and refers to nothing outside itself but `dictionaries`.
pub(super) struct DecompressionContext {
    raw: NonNull<ZSTD_DCtx>,
    dictionaries: Vec<Dictionary<DecompressionDigest>>,
}

// SAFETY: any one thread at a time may use a context.
unsafe impl Send for DecompressionContext {}

impl DecompressionContext {
    pub fn new() -> Result<DecompressionContext> {
        // SAFETY: the function only allocates.
        let raw = NonNull::new(unsafe { ZSTD_createDCtx() }).ok_or(Error::OutOfMemory)?;
        Ok(DecompressionContext { raw, dictionaries: Vec::new() })
    }

    pub fn allocated(&self) -> usize {
        // SAFETY: the context is live by the invariant.
        unsafe { ZSTD_sizeof_DCtx(self.raw.as_ptr()) }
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

    /// Returns how much it read, and the library's result.
    pub fn decompress(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize) -> (usize, usize) {
        // SAFETY: the context is live by the invariant. It has its own window, so it keeps neither buffer.
        lend(input, output, room, |to, from| unsafe { ZSTD_decompressStream(self.raw.as_ptr(), to, from) })
    }

    pub fn reset(&mut self) {
        // SAFETY: the context is live by the invariant.
        unsafe { ZSTD_DCtx_reset(self.raw.as_ptr(), ZSTD_reset_session_only) };
    }
}

impl Drop for DecompressionContext {
    fn drop(&mut self) {
        // SAFETY: the context is live by the invariant, and is not used again.
        unsafe { ZSTD_freeDCtx(self.raw.as_ptr()) };
    }
}

/// Zero if the content is not in the dictionary format.
pub fn dictionary_id(content: &[u8]) -> u32 {
    // SAFETY: the library reads at most `content.len()` bytes.
    unsafe { ZSTD_getDictID_fromDict(content.as_ptr().cast(), content.len()) }
}

/// Invariant: `raw` is live, and refers to `_content`.
pub struct CompressionDigest {
    raw: NonNull<ZSTD_CDict>,
    _content: Arc<Vec<u8>>,
}

// SAFETY: a digest never changes, and the library lets any threads share one.
unsafe impl Send for CompressionDigest {}
// SAFETY: as for `Send`.
unsafe impl Sync for CompressionDigest {}

impl CompressionDigest {
    pub fn footprint(content: &[u8], level: i32) -> usize {
        // SAFETY: the function only computes.
        unsafe { ZSTD_estimateCDictSize(content.len(), level) }
    }

    /// `None` if the content is corrupt, or memory ran out.
    pub fn new(content: Arc<Vec<u8>>, level: i32) -> Option<Self> {
        // SAFETY: the result keeps the content alive and unchanged.
        let raw = unsafe { ZSTD_createCDict_byReference(content.as_ptr().cast(), content.len(), level) };
        Some(Self { raw: NonNull::new(raw)?, _content: content })
    }
}

impl Drop for CompressionDigest {
    fn drop(&mut self) {
        // SAFETY: the digest is live by the invariant, and each stream that refers to it holds an `Arc` of it.
        unsafe { ZSTD_freeCDict(self.raw.as_ptr()) };
    }
}

/// Invariant: `raw` is live, and refers to `_content`.
pub struct DecompressionDigest {
    raw: NonNull<ZSTD_DDict>,
    _content: Arc<Vec<u8>>,
}

// SAFETY: a digest never changes, and the library lets any threads share one.
unsafe impl Send for DecompressionDigest {}
// SAFETY: as for `Send`.
unsafe impl Sync for DecompressionDigest {}

impl DecompressionDigest {
    /// About the size of its entropy tables.
    pub const FOOTPRINT: usize = 28 << 10;

    /// `None` if the content is corrupt, or memory ran out.
    pub fn new(content: Arc<Vec<u8>>) -> Option<Self> {
        // SAFETY: the result keeps the content alive and unchanged.
        let raw = unsafe { ZSTD_createDDict_byReference(content.as_ptr().cast(), content.len()) };
        Some(Self { raw: NonNull::new(raw)?, _content: content })
    }
}

impl Drop for DecompressionDigest {
    fn drop(&mut self) {
        // SAFETY: the digest is live by the invariant, and each stream that refers to it holds an `Arc` of it.
        unsafe { ZSTD_freeDDict(self.raw.as_ptr()) };
    }
}

/// The number of samples, if their sizes add up to the length of `samples`.
fn sample_count(samples: &[u8], sizes: &[usize]) -> Result<u32> {
    let total = sizes.iter().try_fold(0usize, |total, size| total.checked_add(*size));
    let count = u32::try_from(sizes.len()).ok().filter(|_| total == Some(samples.len()));
    count.ok_or(Error::Invalid { code: 0, reason: "Src size is incorrect" })
}

/// Trains a dictionary of at most `buffer.len()` bytes on samples that lie one after another.
pub fn train(mut buffer: Vec<u8>, samples: &[u8], sizes: &[usize]) -> Result<Vec<u8>> {
    let (count, start) = (sample_count(samples, sizes)?, buffer.as_mut_ptr().cast());
    // SAFETY: `sample_count` has checked that the sizes describe `samples`.
    let len = unsafe { ZDICT_trainFromBuffer(start, buffer.len(), samples.as_ptr().cast(), sizes.as_ptr(), count) };
    buffer.truncate(check(len)?);
    Ok(buffer)
}

/// As [`train`], but adds only the header and statistics to `content`.
pub fn finalize(mut buffer: Vec<u8>, content: &[u8], samples: &[u8], sizes: &[usize], level: i32) -> Result<Vec<u8>> {
    let count = sample_count(samples, sizes)?;
    // SAFETY: `sample_count` has checked that the sizes describe `samples`.
    let len = unsafe {
        ZDICT_finalizeDictionary(
            buffer.as_mut_ptr().cast(),
            buffer.len(),
            content.as_ptr().cast(),
            content.len(),
            samples.as_ptr().cast(),
            sizes.as_ptr(),
            count,
            ZDICT_params_t { compressionLevel: level, notificationLevel: 0, dictID: 0 },
        )
    };
    buffer.truncate(check(len)?);
    Ok(buffer)
}
