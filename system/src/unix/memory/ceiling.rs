//! Refusing memory that the system would promise, and then kill the process for using.
//!
//! The machine and each container around the process have a [`Capacity`], of which a *margin* is to stay free. Reading
//! them takes several system calls, so each reading gives an *allowance*: how much may be taken before the next one.
//! A large block that would cut into a margin is refused. Small ones lower the [`Level`], as drawing on the reserve does.

use std::path::Path;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::level::{Cause, Level, level_of, set_level};
use super::pool::shed_cache;
use crate::platform::{capacity, memory::trim_malloc};

/// Enough that a short program never takes a reading.
const FIRST_ALLOWANCE: isize = 8 << 20;
/// Other processes take memory too, so a reading goes stale. Its age is looked at after this much has been taken.
const LARGEST_ALLOWANCE: isize = 64 << 20;
const TIME_TO_GO_STALE: Duration = Duration::from_millis(50);
/// A block up to this size is left to the level, so that a handler of `MemoryError` has room to work in.
const LARGEST_IN_MARGIN: usize = 1 << 20;
/// How long a thread is expected to take to fill a block.
const TIME_TO_FILL: Duration = Duration::from_secs(2);

/// One limit on the process's memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub total: usize,
    pub free: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Reading {
    /// What the process has in memory or in swap.
    pub resident: usize,
    pub capacities: Vec<Capacity>,
}

/// A thread's last large block. The system counts its pages only as they are filled.
struct Claim {
    thread: ThreadId,
    bytes: usize,
    resident_before: usize,
    made: Instant,
}

struct Gauge {
    /// It is kept if the next cannot be taken, as when the process is out of descriptors.
    reading: Reading,
    claims: Vec<Claim>,
    /// What more the reading allows, and until when.
    surplus: Option<(isize, Instant)>,
}

static GAUGE: Mutex<Gauge> =
    Mutex::new(Gauge { reading: Reading { resident: 0, capacities: Vec::new() }, claims: Vec::new(), surplus: None });
/// These three are only advice, and order nothing.
static ALLOWANCE: AtomicIsize = AtomicIsize::new(FIRST_ALLOWANCE);
static SPARE: AtomicIsize = AtomicIsize::new(isize::MAX);
/// What all the interpreters have on their accounts, whether or not they have filled it.
/// It dips below zero if one thread tells of a release before another has told of the charge.
static HELD: AtomicIsize = AtomicIsize::new(0);

fn signed(bytes: usize) -> isize {
    bytes.min(usize::MAX >> 2).cast_signed()
}

impl Capacity {
    fn margin(self) -> isize {
        signed((self.total / 16).clamp(32 << 20, 1 << 30).min(self.total / 4))
    }

    /// What may still be taken by a process that has `resident` bytes and is about to fill `unfilled` more.
    fn spare(self, resident: usize, unfilled: usize) -> isize {
        // A small process goes on where others have filled the memory, since it is not what the system would kill.
        let assured = signed(self.total / 16) - signed(resident);
        (signed(self.free) - self.margin()).max(assured) - signed(unfilled)
    }

    fn level(self, spare: isize) -> Level {
        match spare {
            0.. => Level::Full,
            _ if -spare <= self.margin() / 4 => Level::Drawn,
            _ if -spare <= self.margin() / 2 => Level::Low,
            _ => Level::Critical,
        }
    }
}

impl Gauge {
    /// What has been allocated and is not in the reading yet.
    fn unfilled(&self) -> usize {
        let resident = self.reading.resident;
        let claimed: usize = self.claims.iter().map(|claim| claim.bytes).sum();
        let before = self.claims.iter().map(|claim| claim.resident_before).min().unwrap_or(0);
        HELD.load(Relaxed).max(signed(before + claimed)).cast_unsigned().saturating_sub(resident)
    }

    /// Takes a reading, and gives the least that any capacity has to spare and the worst level.
    fn measure(&mut self) -> (isize, Level) {
        if let Some(reading) = capacity::read(Path::new("/")) {
            self.reading = reading;
        }
        let (resident, unfilled) = (self.reading.resident, self.unfilled());
        self.reading.capacities.iter().fold((signed(usize::MAX), Level::Full), |(least, worst), capacity| {
            let spare = capacity.spare(resident, unfilled);
            (least.min(spare), worst.max(capacity.level(spare)))
        })
    }
}

/// Sets the level and the allowance afresh, and gives what is spare. If `wanted` bytes fit, it claims them.
#[cold]
fn review(wanted: usize) -> isize {
    let (mut gauge, thread) = (GAUGE.lock(), thread::current().id());
    gauge.claims.retain(|claim| claim.thread != thread && claim.made.elapsed() < TIME_TO_FILL);
    let (mut spare, mut level) = gauge.measure();
    if spare < signed(wanted) {
        shed_cache(usize::MAX);
        trim_malloc();
        (spare, level) = gauge.measure();
    }
    let claimed = if signed(wanted) <= spare { wanted } else { 0 };
    if claimed > 0 {
        let resident_before = gauge.reading.resident;
        gauge.claims.push(Claim { thread, bytes: claimed, resident_before, made: Instant::now() });
    }
    set_level(Cause::Ceiling, level);
    SPARE.store(spare - signed(claimed), Relaxed);
    let allowed = (spare - signed(claimed)) / 4;
    ALLOWANCE.store(allowed.clamp(0, LARGEST_ALLOWANCE), Relaxed);
    gauge.surplus = Some((allowed - LARGEST_ALLOWANCE, Instant::now() + TIME_TO_GO_STALE));
    spare
}

/// Spares a program that allocates and frees large blocks in a loop from taking reading after reading.
#[cold]
fn spend_surplus(bytes: usize) -> bool {
    let (mut gauge, needed) = (GAUGE.lock(), signed(bytes) + LARGEST_ALLOWANCE);
    match &mut gauge.surplus {
        Some((surplus, expiry)) if needed <= *surplus && Instant::now() < *expiry => {
            *surplus -= needed;
            ALLOWANCE.store(LARGEST_ALLOWANCE, Relaxed);
            true
        }
        _ => false,
    }
}

fn spend_allowance(bytes: usize) -> bool {
    ALLOWANCE.try_update(Relaxed, Relaxed, |left| Some(left - signed(bytes)).filter(|left| *left >= 0)).is_ok()
        || spend_surplus(bytes)
}

/// Whether the process can fill a block of `bytes` and stay under its ceiling.
pub fn admit(bytes: usize) -> bool {
    spend_allowance(bytes)
        || signed(bytes) <= review(bytes)
        || (bytes <= LARGEST_IN_MARGIN && level_of(Cause::Ceiling) <= Level::Drawn)
}

/// What the process could still take at the last reading.
pub fn spare() -> usize {
    SPARE.load(Relaxed).max(0).cast_unsigned()
}

/// Tells of `bytes` more on an interpreter's account.
pub fn note_held(bytes: usize) {
    HELD.fetch_add(signed(bytes), Relaxed);
    if !spend_allowance(bytes) {
        review(0);
    }
}

pub fn note_released(bytes: usize) {
    HELD.fetch_sub(signed(bytes), Relaxed);
}

/// Looks whether memory has been freed since the level fell.
pub(super) fn recover() {
    if level_of(Cause::Ceiling) != Level::Full {
        review(0);
    }
}
