//! The calls of liblzma: streams, and the arrays and properties that describe filters.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::{from_mut, null, null_mut};

use liblzma_sys::{
    LZMA_FILTER_DELTA, LZMA_FILTER_LZMA1, LZMA_FILTER_LZMA2, LZMA_FINISH, LZMA_GET_CHECK, LZMA_NO_CHECK,
    LZMA_OPTIONS_ERROR, LZMA_RUN, LZMA_STREAM_END, LZMA_TELL_ANY_CHECK, LZMA_TELL_NO_CHECK, LZMA_VLI_UNKNOWN,
    lzma_alone_decoder, lzma_alone_encoder, lzma_auto_decoder, lzma_check_is_supported, lzma_code, lzma_end,
    lzma_filter, lzma_filters_free, lzma_get_check, lzma_lzma_preset, lzma_memusage, lzma_options_bcj,
    lzma_options_lzma, lzma_properties_decode, lzma_properties_encode, lzma_properties_size, lzma_raw_decoder,
    lzma_raw_decoder_memusage, lzma_raw_encoder, lzma_raw_encoder_memusage, lzma_ret, lzma_stream, lzma_stream_decoder,
    lzma_stream_encoder,
};

use super::{Filter, Processor, Settings, check, error};
use crate::{Progress, Result, spare};

const TELL_CHECK: u32 = LZMA_TELL_ANY_CHECK | LZMA_TELL_NO_CHECK;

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
        Stream::new(Some(0), |raw| unsafe { lzma_alone_encoder(raw, &options_of(settings)) })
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

/// liblzma's `lzma_options_delta`, which the bindings lack.
#[derive(Default)]
#[repr(C)]
struct DeltaOptions {
    kind: u32,
    distance: u32,
    reserved_numbers: [u32; 4],
    reserved_pointers: [usize; 2],
}

enum Options {
    Lzma(lzma_options_lzma),
    Delta(DeltaOptions),
    Jumps(lzma_options_bcj),
}

const END: lzma_filter = lzma_filter { id: LZMA_VLI_UNKNOWN, options: null_mut() };

fn options_of(settings: Settings) -> lzma_options_lzma {
    // SAFETY: every field is a number or a raw pointer.
    let mut it: lzma_options_lzma = unsafe { std::mem::zeroed() };
    (it.dict_size, it.lc, it.lp, it.pb) = (settings.dict_size, settings.lc, settings.lp, settings.pb);
    (it.mode, it.nice_len, it.mf, it.depth) = (settings.mode, settings.nice_len, settings.mf, settings.depth);
    it
}

pub(super) fn preset_options(preset: u32) -> Option<lzma_options_lzma> {
    let mut options = options_of(Settings::default());
    // SAFETY: the library writes only to `options`.
    (unsafe { lzma_lzma_preset(&mut options, preset) } == 0).then_some(options)
}

/// Lends `call` the filters as liblzma's array, which has an end mark and the right kind of options for each id.
fn with_chain<R>(filters: &[Filter], call: impl FnOnce(*const lzma_filter) -> R) -> R {
    let convert = |filter: &Filter| match *filter {
        Filter::Lzma1(settings) => (LZMA_FILTER_LZMA1, Options::Lzma(options_of(settings))),
        Filter::Lzma2(settings) => (LZMA_FILTER_LZMA2, Options::Lzma(options_of(settings))),
        Filter::Delta { distance } => (LZMA_FILTER_DELTA, Options::Delta(DeltaOptions { distance, ..<_>::default() })),
        Filter::Jumps { processor, start_offset } => {
            (processor as u64, Options::Jumps(lzma_options_bcj { start_offset }))
        }
    };
    let mut owned: Vec<_> = filters.iter().map(convert).collect();
    let link = |(id, options): &mut (u64, Options)| {
        let options: *mut c_void = match options {
            Options::Lzma(options) => from_mut(options).cast(),
            Options::Delta(options) => from_mut(options).cast(),
            Options::Jumps(options) => from_mut(options).cast(),
        };
        lzma_filter { id: *id, options }
    };
    let chain: Vec<_> = owned.iter_mut().map(link).chain([END]).collect();
    call(chain.as_ptr())
}

/// How many bytes an encoder with these filters takes, or `None` if they are not valid.
pub fn encoder_footprint(filters: &[Filter]) -> Option<usize> {
    // SAFETY: `with_chain` gives a valid array.
    let bytes = with_chain(filters, |chain| unsafe { lzma_raw_encoder_memusage(chain) });
    usize::try_from(bytes).ok().filter(|_| bytes != u64::MAX)
}

fn decoder_footprint(filters: &[Filter]) -> u64 {
    // SAFETY: `with_chain` gives a valid array.
    with_chain(filters, |chain| unsafe { lzma_raw_decoder_memusage(chain) })
}

impl Filter {
    pub fn to_properties(self) -> Result<Vec<u8>> {
        with_chain(&[self], |filter| {
            let mut size = 0;
            // SAFETY: `with_chain` gives a valid filter.
            check(unsafe { lzma_properties_size(&mut size, filter) })?;
            let mut properties = vec![0; size as usize];
            // SAFETY: the library writes as many bytes as it has just asked for.
            check(unsafe { lzma_properties_encode(filter, properties.as_mut_ptr()) }).map(|()| properties)
        })
    }

    /// Settings that the properties do not hold are those of the default preset.
    pub fn from_properties(id: u64, properties: &[u8]) -> Result<Filter> {
        let unsupported = error(LZMA_OPTIONS_ERROR);
        let usual = Settings::of_preset(6).ok_or(unsupported)?;
        let mut chain = [lzma_filter { id, options: null_mut() }, END];
        // SAFETY: the library reads `properties`, and stores options that are freed below.
        check(unsafe { lzma_properties_decode(&mut chain[0], null(), properties.as_ptr(), properties.len()) })?;
        let options = chain[0].options;
        // SAFETY: the options are of the kind that goes with `id`, and each field read here is one that the library
        // sets for that id. Only a jump filter's options can be null.
        let filter = unsafe {
            let lzma = options.cast::<lzma_options_lzma>();
            match id {
                LZMA_FILTER_LZMA1 => {
                    let (dict_size, lc, lp, pb) = ((*lzma).dict_size, (*lzma).lc, (*lzma).lp, (*lzma).pb);
                    Some(Filter::Lzma1(Settings { dict_size, lc, lp, pb, ..usual }))
                }
                LZMA_FILTER_LZMA2 => Some(Filter::Lzma2(Settings { dict_size: (*lzma).dict_size, ..usual })),
                LZMA_FILTER_DELTA => Some(Filter::Delta { distance: (*options.cast::<DeltaOptions>()).distance }),
                _ => Processor::of_id(id).map(|processor| {
                    let start_offset = options.cast::<lzma_options_bcj>().as_ref().map_or(0, |it| it.start_offset);
                    Filter::Jumps { processor, start_offset }
                }),
            }
        };
        // SAFETY: the array has its end mark, and the library allocated the options.
        unsafe { lzma_filters_free(chain.as_mut_ptr(), null()) };
        filter.ok_or(unsupported)
    }
}
