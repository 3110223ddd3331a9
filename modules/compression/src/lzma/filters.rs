//! The filters of a chain, and their settings.

use liblzma_sys::{
    LZMA_FILTER_ARM, LZMA_FILTER_ARMTHUMB, LZMA_FILTER_IA64, LZMA_FILTER_POWERPC, LZMA_FILTER_SPARC, LZMA_FILTER_X86,
    lzma_options_lzma,
};

use super::raw::preset_options;

/// The settings of LZMA1 or LZMA2, under liblzma's names.
#[derive(Clone, Copy, Default)]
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
        preset_options(preset).as_ref().map(Settings::of)
    }

    fn of(&lzma_options_lzma { dict_size, lc, lp, pb, mode, nice_len, mf, depth, .. }: &lzma_options_lzma) -> Settings {
        Settings { dict_size, lc, lp, pb, mode, nice_len, mf, depth }
    }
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
