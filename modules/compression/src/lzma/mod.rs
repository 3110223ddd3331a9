//! The xz format, the older lzma one, and the raw streams inside both, on liblzma.

mod filters;

pub use filters::{Filter, Processor, Settings, encoder_footprint};
use filters::{decoder_footprint, with_chain};
use liblzma_sys::{
    LZMA_BUF_ERROR, LZMA_DATA_ERROR, LZMA_FINISH, LZMA_FORMAT_ERROR, LZMA_GET_CHECK, LZMA_MEM_ERROR,
    LZMA_MEMLIMIT_ERROR, LZMA_NO_CHECK, LZMA_OK, LZMA_OPTIONS_ERROR, LZMA_RUN, LZMA_STREAM_END, LZMA_TELL_ANY_CHECK,
    LZMA_TELL_NO_CHECK, LZMA_UNSUPPORTED_CHECK, lzma_alone_decoder, lzma_alone_encoder, lzma_auto_decoder,
    lzma_check_is_supported, lzma_code, lzma_end, lzma_get_check, lzma_memusage, lzma_raw_decoder, lzma_raw_encoder,
    lzma_ret, lzma_stream, lzma_stream_decoder, lzma_stream_encoder,
};
pub use liblzma_sys::{LZMA_FILTER_DELTA, LZMA_FILTER_LZMA1, LZMA_FILTER_LZMA2};

use crate::{Error, Progress, Result, spare};

const TELL_CHECK: u32 = LZMA_TELL_ANY_CHECK | LZMA_TELL_NO_CHECK;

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

pub fn is_check_supported(check: u32) -> bool {
    // SAFETY: the library accepts any number.
    unsafe { lzma_check_is_supported(check) != 0 }
}

/// An encoder or a decoder. Invariant: one of the library's constructors has succeeded on `raw`.
pub struct Stream {
    raw: Box<lzma_stream>,
    check: Option<u32>,
    /// What a raw decoder takes, since the library does not report that.
    raw_footprint: u64,
}

// SAFETY: a stream uses no outside memory between calls, and the library keeps nothing for each thread.
unsafe impl Send for Stream {}

impl Stream {
    fn new(known_check: Option<u32>, construct: impl FnOnce(&mut lzma_stream) -> lzma_ret) -> Result<Stream> {
        // SAFETY: zeros are the initial value that liblzma documents.
        let mut raw: Box<lzma_stream> = Box::new(unsafe { std::mem::zeroed() });
        // A constructor that fails frees what it has allocated.
        check(construct(&mut raw)).map(|()| Stream { raw, check: known_check, raw_footprint: 0 })
    }

    pub fn xz_encoder(filters: &[Filter], check: u32) -> Result<Stream> {
        // SAFETY: the stream is new, and the library copies what it needs of the valid array.
        Stream::new(Some(check), |raw| with_chain(filters, |chain| unsafe { lzma_stream_encoder(raw, chain, check) }))
    }

    pub fn alone_encoder(settings: Settings) -> Result<Stream> {
        // SAFETY: the stream is new, and the library copies what it needs of the options.
        Stream::new(Some(0), |raw| unsafe { lzma_alone_encoder(raw, &settings.options()) })
    }

    pub fn raw_encoder(filters: &[Filter]) -> Result<Stream> {
        // SAFETY: as in `xz_encoder`.
        Stream::new(Some(0), |raw| with_chain(filters, |chain| unsafe { lzma_raw_encoder(raw, chain) }))
    }

    /// A decoder of either format that has a header.
    pub fn auto_decoder(memory_limit: u64) -> Result<Stream> {
        // SAFETY: the stream is new.
        Stream::new(None, |raw| unsafe { lzma_auto_decoder(raw, memory_limit, TELL_CHECK) })
    }

    pub fn xz_decoder(memory_limit: u64) -> Result<Stream> {
        // SAFETY: the stream is new.
        Stream::new(None, |raw| unsafe { lzma_stream_decoder(raw, memory_limit, TELL_CHECK) })
    }

    pub fn alone_decoder(memory_limit: u64) -> Result<Stream> {
        // SAFETY: the stream is new.
        Stream::new(Some(0), |raw| unsafe { lzma_alone_decoder(raw, memory_limit) })
    }

    pub fn raw_decoder(filters: &[Filter]) -> Result<Stream> {
        // SAFETY: as in `xz_encoder`.
        let construct = |raw: &mut _| with_chain(filters, |chain| unsafe { lzma_raw_decoder(raw, chain) });
        let mut stream = Stream::new(Some(0), construct)?;
        stream.raw_footprint = decoder_footprint(filters);
        Ok(stream)
    }

    /// The number of the stream's kind of checksum, once that is known.
    pub fn check(&self) -> Option<u32> {
        self.check
    }

    /// How much of a decoder's window is in use. The library allocates it whole, but touches it only as output comes.
    pub fn window_in_use(&self) -> usize {
        // SAFETY: the stream is valid by the invariant.
        let allocated = unsafe { lzma_memusage(&*self.raw) }.max(self.raw_footprint);
        allocated.min(self.raw.total_out) as usize
    }

    /// `is_done` means that the stream has ended.
    pub fn step(&mut self, input: &[u8], output: &mut Vec<u8>, room: usize, finishes: bool) -> Result<Progress> {
        let (raw, (start, room)) = (&mut *self.raw, spare(output, room));
        (raw.next_in, raw.avail_in, raw.next_out, raw.avail_out) = (input.as_ptr(), input.len(), start, room);
        let code = loop {
            // SAFETY: the stream is valid by the invariant, and its buffers were set just now.
            match unsafe { lzma_code(raw, if finishes { LZMA_FINISH } else { LZMA_RUN }) } {
                // SAFETY: these codes say that the check is known. The library pauses once to report that.
                LZMA_GET_CHECK | LZMA_NO_CHECK => self.check = Some(unsafe { lzma_get_check(raw) }),
                code => break code,
            }
        };
        // SAFETY: the library has written the part of the spare capacity that it no longer counts as available.
        unsafe { output.set_len(output.len() + room - raw.avail_out) };
        check(code).map(|()| Progress { read: input.len() - raw.avail_in, is_done: code == LZMA_STREAM_END })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is valid by the invariant, and is not used again.
        unsafe { lzma_end(&mut *self.raw) };
    }
}
