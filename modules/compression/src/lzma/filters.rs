//! The filters of a chain, and the bytes that hold a filter's settings in a header.

use std::ffi::c_void;
use std::ptr::{from_mut, null, null_mut};

use liblzma_sys::{
    LZMA_FILTER_ARM, LZMA_FILTER_ARMTHUMB, LZMA_FILTER_DELTA, LZMA_FILTER_IA64, LZMA_FILTER_LZMA1, LZMA_FILTER_LZMA2,
    LZMA_FILTER_POWERPC, LZMA_FILTER_SPARC, LZMA_FILTER_X86, LZMA_OPTIONS_ERROR, LZMA_VLI_UNKNOWN, lzma_filter,
    lzma_filters_free, lzma_lzma_preset, lzma_options_bcj, lzma_options_lzma, lzma_properties_decode,
    lzma_properties_encode, lzma_properties_size, lzma_raw_decoder_memusage, lzma_raw_encoder_memusage,
};

use super::{check, error};
use crate::Result;

/// The settings of LZMA1 or LZMA2, under liblzma's names.
#[derive(Clone, Copy)]
pub struct Settings {
    pub dict_size: u32,
    pub lc: u32,
    pub lp: u32,
    pub pb: u32,
    pub mode: u32,
    pub nice_len: u32,
    pub mf: u32,
    pub depth: u32,
}

impl Settings {
    pub fn of_preset(preset: u32) -> Option<Settings> {
        let mut options = blank_options();
        // SAFETY: the library writes only to `options`.
        (unsafe { lzma_lzma_preset(&mut options, preset) } == 0).then(|| Settings::of(&options))
    }

    fn of(&lzma_options_lzma { dict_size, lc, lp, pb, mode, nice_len, mf, depth, .. }: &lzma_options_lzma) -> Settings {
        Settings { dict_size, lc, lp, pb, mode, nice_len, mf, depth }
    }

    pub(super) fn options(self) -> lzma_options_lzma {
        let mut it = blank_options();
        (it.dict_size, it.lc, it.lp, it.pb) = (self.dict_size, self.lc, self.lp, self.pb);
        (it.mode, it.nice_len, it.mf, it.depth) = (self.mode, self.nice_len, self.mf, self.depth);
        it
    }
}

fn blank_options() -> lzma_options_lzma {
    // SAFETY: every field is a number or a raw pointer.
    unsafe { std::mem::zeroed() }
}

/// The processors whose jumps a filter can convert.
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Processor {
    X86 = LZMA_FILTER_X86,
    PowerPc = LZMA_FILTER_POWERPC,
    Ia64 = LZMA_FILTER_IA64,
    Arm = LZMA_FILTER_ARM,
    ArmThumb = LZMA_FILTER_ARMTHUMB,
    Sparc = LZMA_FILTER_SPARC,
}

impl Processor {
    pub fn of_id(id: u64) -> Option<Processor> {
        use Processor::*;
        [X86, PowerPc, Ia64, Arm, ArmThumb, Sparc].into_iter().find(|processor| *processor as u64 == id)
    }
}

#[derive(Clone, Copy)]
pub enum Filter {
    Lzma1(Settings),
    Lzma2(Settings),
    Delta { distance: u32 },
    Jumps { processor: Processor, start_offset: u32 },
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

/// Lends `call` the filters as liblzma's array, which has an end mark and the right kind of options for each id.
pub(super) fn with_chain<R>(filters: &[Filter], call: impl FnOnce(*const lzma_filter) -> R) -> R {
    let convert = |filter: &Filter| match *filter {
        Filter::Lzma1(settings) => (LZMA_FILTER_LZMA1, Options::Lzma(settings.options())),
        Filter::Lzma2(settings) => (LZMA_FILTER_LZMA2, Options::Lzma(settings.options())),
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

pub(super) fn decoder_footprint(filters: &[Filter]) -> u64 {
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
