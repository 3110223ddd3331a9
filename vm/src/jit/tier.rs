//! One code object's way from the interpreter to machine code: counting, recording, compiling, and compiling again.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyweft_compiler::bytecode::Instr;
use pyweft_objects::prelude::*;
use pyweft_profile::{Cause, Exit, Job, MOST_INSTRUCTIONS, MOST_REGISTERS, Options, Profile};

use super::{Settings, settings, statistics};
use crate::machine::compiled::{EntryCell, Installed, describe, target};
use crate::{Code, Frame};

/// Code is recorded after so many entries and passes of its loops.
const THRESHOLD: u32 = 800;
/// Longer code waits in proportion, since it takes longer to compile.
const USUAL_LENGTH: u32 = 200;
/// It is compiled after so many more.
const RECORDED_PASSES: u32 = 100;
/// While it is being compiled, a thread looks for the answer after each so many.
const PASSES_BETWEEN_LOOKS: u32 = 50;
/// The first version is compiled again after so many exits, and each later one after twice as many as the last.
const FIRST_EXIT_LIMIT: u32 = 24;
const MOST_VERSIONS: usize = 10;
/// The last version is given up if it reaches its limit of exits this quickly.
const TOO_SOON: Duration = Duration::from_millis(20);
/// A guard that has failed so often, with nothing new to record, gets a way round it in the next version.
const UNEXPLAINED_FAILURES: u32 = 4;
/// The JIT does nothing for a thread that has less memory than this left within its limits.
const LEAST_ROOM: usize = 2 << 20;
/// Nor if the system could not provide this, which covers what Cranelift needs for the longest function.
const WORKING_MEMORY: usize = 32 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Advice {
    Interpret,
    Record,
}

/// The counter is shared and not exact. Threads stop writing to it once the code has been compiled or abandoned.
#[derive(Default)]
pub(crate) struct Tier {
    pub entry: EntryCell,
    /// Zero until the code has a profile.
    serial: AtomicU64,
    /// How many more entries and passes come before the next call of `advise`.
    countdown: AtomicU32,
    has_run: AtomicBool,
    is_abandoned: AtomicBool,
    progress: OnceLock<Box<Progress>>,
}

struct Progress {
    profile: Arc<Profile>,
    state: Mutex<State>,
}

enum Phase {
    Recording { passes: u32 },
    Compiling(Arc<Job>),
    Compiled { exits: u32, since: Instant },
}

struct State {
    phase: Phase,
    installed: Installed,
    charge: memory::Charge,
}

impl Tier {
    pub const SERIAL_OFFSET: usize = std::mem::offset_of!(Tier, serial);

    /// Counts an entry or a pass of a loop, and says whether the countdown is over.
    #[inline(always)]
    pub fn count(&self) -> bool {
        self.countdown.load(Relaxed).checked_sub(1).map(|left| self.countdown.store(left, Relaxed)).is_none()
    }

    #[inline(always)]
    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Relaxed)
    }

    pub fn profile(&self) -> Option<&Arc<Profile>> {
        self.progress.get().map(|progress| &progress.profile)
    }

    /// The code's profile, which is made if need be. `None` if it has not been linked, or is too large to compile.
    pub fn start_profile(code: &Ref<Code>) -> Option<&Arc<Profile>> {
        static LAST_SERIAL: AtomicU64 = AtomicU64::new(0);
        let (tier, bytecode) = (&code.tier, code.bytecode());
        let fits =
            bytecode.instructions.len() <= MOST_INSTRUCTIONS && usize::from(bytecode.register_count) <= MOST_REGISTERS;
        if tier.progress.get().is_none() && fits {
            let profile = Arc::new(Profile::new(describe(code, LAST_SERIAL.fetch_add(1, Relaxed) + 1)?));
            let state = State {
                phase: Phase::Recording { passes: 0 },
                installed: Installed::default(),
                charge: Default::default(),
            };
            let progress = tier.progress.get_or_init(|| Box::new(Progress { profile, state: state.into() }));
            tier.serial.store(progress.profile.code.serial, Relaxed);
        }
        tier.profile()
    }

    /// Says how to run code whose countdown is over, and that has no machine code.
    #[inline(never)]
    pub fn advise(code: &Ref<Code>, t: &mut Thread) -> Advice {
        let tier = &code.tier;
        let Some(settings) = settings(t).filter(|_| !t.has_observer()) else { return tier.abandon() };
        if !tier.has_run.swap(true, Relaxed) && !settings.is_eager_for(code) {
            let length = code.bytecode().instructions.len().min(MOST_INSTRUCTIONS) as u32;
            tier.countdown.store(THRESHOLD * length.max(USUAL_LENGTH) / USUAL_LENGTH, Relaxed);
            return Advice::Interpret;
        }
        if t.room_left() < LEAST_ROOM || memory::is_scarce() {
            tier.countdown.store(THRESHOLD, Relaxed);
            return Advice::Interpret;
        }
        // Such a generator runs each instruction once, so entering machine code would cost more than it saves.
        if code.is_resumable() && !code.bytecode().instructions.iter().any(|it| matches!(it, Instr::Loop { .. })) {
            return tier.abandon();
        }
        let Some(progress) = Tier::start_profile(code).and(tier.progress.get()) else {
            statistics::abandoned(code, "it is too long", t);
            return tier.abandon();
        };
        let mut state = progress.state.lock();
        match &mut state.phase {
            Phase::Recording { passes } if *passes < if settings.is_eager_for(code) { 1 } else { RECORDED_PASSES } => {
                *passes += 1;
                state.update_charge(&progress.profile);
                return Advice::Record;
            }
            Phase::Recording { .. } => state.submit(code, &progress.profile, settings, t),
            Phase::Compiling(_) | Phase::Compiled { .. } => {}
        }
        let is_waiting = state.collect(code, &progress.profile, t);
        tier.countdown.store(if is_waiting { PASSES_BETWEEN_LOOKS } else { 0 }, Relaxed);
        Advice::Interpret
    }

    fn abandon(&self) -> Advice {
        self.is_abandoned.store(true, Relaxed);
        self.countdown.store(0, Relaxed);
        self.entry.clear();
        Advice::Interpret
    }

    /// Says how to go on in `frame`, at which the machine code of `root` has given up.
    pub fn count_exit(root: &Ref<Code>, exit: &Exit, frame: &Frame, t: &mut Thread) -> Advice {
        let (Some(progress), Some(settings)) = (root.tier.progress.get(), settings(t)) else {
            return Advice::Interpret;
        };
        let mut state = progress.state.lock();
        let versions = state.installed.units().len();
        let is_current = exit.version as usize + 1 == versions && !root.tier.is_abandoned();
        let Phase::Compiled { exits, since } = &mut state.phase else {
            state.collect(root, &progress.profile, t);
            return Advice::Interpret;
        };
        if !is_current {
            return Advice::Interpret;
        }
        let hits = exit.hits.fetch_add(1, Relaxed) + 1;
        statistics::left(root, exit, frame, t);
        if exit.cause == Cause::Threaded {
            root.tier.entry.clear();
            state.phase = Phase::Recording { passes: 0 };
            return Advice::Interpret;
        }
        *exits += 1;
        let limit = if settings.is_eager_for(root) && versions < MOST_VERSIONS {
            1 << (versions / 3)
        } else {
            FIRST_EXIT_LIMIT << (versions - 1)
        };
        if versions >= MOST_VERSIONS {
            if *exits > limit && std::mem::replace(since, Instant::now()).elapsed() < TOO_SOON {
                statistics::abandoned(root, "its guards keep failing", t);
                return root.tier.abandon();
            }
            *exits %= limit + 1;
            return Advice::Interpret;
        }
        if let (Cause::Guard(revision), Some(profile)) = (exit.cause, frame.code().tier.profile()) {
            let site = &mut profile.sites()[frame.position() as usize];
            if site.revision == revision && hits >= UNEXPLAINED_FAILURES.min(limit + 1) {
                site.note_other();
            }
        }
        if *exits <= limit {
            return Advice::Record;
        }
        state.submit(root, &progress.profile, settings, t);
        state.collect(root, &progress.profile, t);
        Advice::Interpret
    }
}

impl State {
    fn update_charge(&mut self, profile: &Profile) {
        let units = self.installed.units().iter().map(|unit| unit.footprint());
        if !profile.code.is_shared {
            self.charge.set(profile.footprint() + units.sum::<usize>());
        }
    }

    fn submit(&mut self, code: &Code, profile: &Arc<Profile>, settings: Settings, t: &Thread) {
        let world = t.world();
        let options = Options {
            is_threaded_flag: (!world.is_threaded() && !code.is_shared).then(|| world.is_threaded_address() as u64),
            fails_at_random: settings.fails_at_random,
            version: self.installed.units().len() as u32,
        };
        let job = Arc::new(Job { profile: profile.clone(), target: target(), options, answer: Mutex::new(None) });
        if memory::is_available(WORKING_MEMORY) {
            (settings.compile)(&job);
        } else {
            statistics::abandoned(code, "memory is short", t);
            code.tier.abandon();
        }
        self.phase = Phase::Compiling(job);
    }

    /// Installs the JIT's answer, if there is one. Says whether it is still to come.
    fn collect(&mut self, code: &Code, profile: &Profile, t: &Thread) -> bool {
        let Phase::Compiling(job) = &self.phase else { return false };
        let Some(answer) = job.answer.lock().take() else { return !code.tier.is_abandoned() };
        self.phase = Phase::Compiled { exits: 0, since: Instant::now() };
        match answer {
            Ok(unit) if code.is_shared || t.has_room(unit.footprint() + LEAST_ROOM / 2) => {
                statistics::compiled(code, &unit, self.installed.units().len() + 1, t);
                code.tier.entry.install(unit, &mut self.installed);
                self.update_charge(profile);
            }
            refused => {
                statistics::abandoned(code, refused.err().as_deref().unwrap_or("memory is short"), t);
                code.tier.abandon();
            }
        }
        false
    }
}
