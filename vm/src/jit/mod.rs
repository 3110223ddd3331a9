//! Decides what the JIT compiles, and records what it needs to know. The JIT itself is a crate that this one never
//! names: whoever starts an interpreter passes it to [`enable`].

mod attributes;
mod calls;
mod record;
mod statistics;
mod tier;

use std::sync::{Arc, OnceLock};

use pyweft_objects::prelude::*;
use pyweft_profile::Job;

pub(crate) use self::record::{known, note_after, note_before, shape_of};
pub(crate) use self::tier::{Advice, Tier};
use crate::Code;
use crate::frame::masks::FindModule;

/// For tests: which code is compiled once it has run once, and again after its first exits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Eagerness {
    #[default]
    None,
    /// All but the standard library, which takes seconds to compile.
    Program,
    All,
}

#[derive(Clone, Copy)]
pub struct Settings {
    /// Has the job answered, now or later.
    pub compile: fn(&Arc<Job>),
    pub eagerness: Eagerness,
    /// Tells the standard library's files from the program's.
    pub find_module: FindModule,
    /// For tests: machine code leaves to the interpreter at random instructions.
    pub fails_at_random: bool,
    /// Says on standard error what is compiled, and why code leaves it.
    pub shows_statistics: bool,
}

impl Settings {
    fn is_eager_for(self, code: &Code) -> bool {
        match self.eagerness {
            Eagerness::Program => (self.find_module)(&code.filename).is_none(),
            eagerness => eagerness == Eagerness::All,
        }
    }
}

#[derive(Trace, Default)]
struct Chosen(#[trace(skip, clone)] OnceLock<Settings>);

/// Turns the JIT on for the interpreter. Code that has run before this is never compiled.
pub fn enable(settings: Settings, t: &Thread) {
    t.state::<Chosen>().0.get_or_init(|| settings);
}

fn settings(t: &Thread) -> Option<Settings> {
    t.state::<Chosen>().0.get().copied()
}
