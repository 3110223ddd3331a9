//! How short of memory the process is.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// How much is left of the reserve, or of the margin under the ceiling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Full,
    Drawn,
    Low,
    Critical,
}

/// Each is the shift of its two bits in [`LEVELS`].
#[derive(Clone, Copy)]
pub(super) enum Cause {
    Reserve = 0,
    Ceiling = 2,
}

/// One word, so that the usual case is one load. It is only advice, and orders nothing.
static LEVELS: AtomicU8 = AtomicU8::new(0);

pub(super) fn level_of(cause: Cause) -> Level {
    [Level::Full, Level::Drawn, Level::Low, Level::Critical][usize::from(LEVELS.load(Relaxed) >> cause as u8 & 3)]
}

pub(super) fn set_level(cause: Cause, level: Level) {
    if level_of(cause) != level {
        LEVELS.update(Relaxed, Relaxed, |levels| levels & !(3 << cause as u8) | (level as u8) << cause as u8);
    }
}

/// The worse of the two.
#[inline]
pub fn level() -> Level {
    if LEVELS.load(Relaxed) == 0 { Level::Full } else { level_of(Cause::Reserve).max(level_of(Cause::Ceiling)) }
}
