//! Dictionaries: making them from samples, and digesting them for repeated use.

use std::ptr::NonNull;
use std::sync::Arc;

use zstd_sys::{
    ZDICT_finalizeDictionary, ZDICT_params_t, ZDICT_trainFromBuffer, ZSTD_CDict, ZSTD_DDict,
    ZSTD_createCDict_byReference, ZSTD_createDDict_byReference, ZSTD_estimateCDictSize, ZSTD_freeCDict, ZSTD_freeDDict,
    ZSTD_getDictID_fromDict,
};

use super::check;
use crate::{Error, Result};

/// How a stream uses a dictionary. The stream keeps it alive, so the library need not copy it.
pub enum Dictionary<Digest> {
    Digested(Arc<Digest>),
    Undigested(Arc<Vec<u8>>),
    /// Content that the first frame can refer back to.
    Prefix(Arc<Vec<u8>>),
}

/// Zero if the content is not in the dictionary format.
pub fn dictionary_id(content: &[u8]) -> u32 {
    // SAFETY: the library reads at most `content.len()` bytes.
    unsafe { ZSTD_getDictID_fromDict(content.as_ptr().cast(), content.len()) }
}

/// Invariant: `raw` is live, and refers to `_content`.
pub struct CompressionDigest {
    pub(super) raw: NonNull<ZSTD_CDict>,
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
    pub(super) raw: NonNull<ZSTD_DDict>,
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
