//! Fairness: tells when a thread's loop has gone round so often that it must let the others run.
//!
//! A round is *steady* if each condition in it saw the same values as in a recent round. A loop that has used up its
//! patience is *held back*: until another thread writes what it only read, or else until nothing else can run.
//! A loop that is not waiting is left to run, and its later rounds are *folded* into one step.
//!
//! Every count here is the thread's own, so equivalent schedules hold a thread back at the same place.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashSet;
use pyweft_checker::{Format, SiteId, Terms, Use};
use pyweft_compiler::bytecode::Instr;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::unobserved;
use pyweft_vm::Frame;

use crate::code::{Shortcut, site_of};
use crate::guards::LONGEST_STALL;
use crate::locations::Sighting;

/// Steady rounds in a row, if they write nothing and if they do.
const IDLE_PATIENCE: u32 = 1;
const BUSY_PATIENCE: u32 = 3;
/// Rounds that sleep or time out.
const RESTING_PATIENCE: u32 = 16;
/// Any rounds that touch something shared, unless an iterator counts them.
const PATIENCE: u32 = 1000;
/// A loop that no iterator counts is held back after so many, whatever it does.
const MOST_ROUNDS: u32 = 1_000_000;
pub(crate) const UNFOLDED_ROUNDS: u32 = 100;
/// So often, other threads' writes give a loop its patience back.
const MOST_REVIVALS: u32 = 8;
/// A loop spins for ever once it has been steady for so many rounds and instructions, with no progress anywhere.
const ENDLESS_ROUNDS: u32 = 1000;
const ENDLESS_INSTRUCTIONS: u64 = 1_000_000;
const LONGEST_LOG: usize = 2048;

/// What a thread has done so far. A round is the difference between two of these.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub instructions: u64,
    pub rests: u64,
    pub rested: Duration,
    /// By code that is not the library's synchronisation.
    pub writes: u64,
    conditions: u64,
    accesses: usize,
}

#[derive(Default)]
struct Loop {
    depth: usize,
    head: u32,
    /// The last jump back that it has made.
    tail: u32,
    /// The address of its code.
    code: usize,
    /// Its site, while the thread is in rounds of it that are folded.
    folded: Option<SiteId>,
    at_start_of_round: Totals,
    recent_conditions: [Option<u64>; 4],
    rounds: u32,
    resting_rounds: u32,
    /// How long the rounds that wrote nothing have rested.
    polled: Duration,
    steady_rounds: u32,
    revivals: u32,
    /// How many times it has gone on for want of anything else to run, and how many rounds that still allows.
    last_resorts: u32,
    allowance: u32,
    /// The instructions of its steady rounds since the stage's progress had this value.
    futility: (u64, u64),
}

/// Why a loop is held back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hold {
    /// It seems to wait for another thread.
    Waiting,
    /// It gets somewhere, but may never end.
    Long,
    /// It has gone on for longer than any loop is allowed to.
    TooLong,
}

/// What a loop must do at the end of a round.
pub(crate) enum Round {
    GoOn,
    /// It gets somewhere, though it has no patience left.
    Progress,
    HoldBack {
        why: Hold,
        /// What it only reads.
        read: Vec<Sighting>,
        /// Whether a change to that lets it go on.
        can_revive: bool,
        is_progress: bool,
    },
    Endless,
}

/// One thread's running loops, innermost last.
#[derive(Default)]
pub(crate) struct Loops {
    pub totals: Totals,
    running: Vec<Loop>,
    /// The latest accesses.
    log: VecDeque<(Sighting, Use)>,
}

/// As much of a value as a condition is likely to depend on.
fn digest(value: &Value, depth: u32, t: &mut Thread) -> u64 {
    if let Some(text) = value.exact::<Str>() {
        text.hash() as u64
    } else if let Some(number) = value.as_i64().map(|it| it as u64).or(value.as_float().map(f64::to_bits)) {
        number
    } else if let Some(tuple) = value.exact::<Tuple>().filter(|_| depth < 2) {
        tuple.items().iter().take(8).fold(1, |all, item| mix(all ^ digest(item, depth + 1, t)))
    } else if value.is_immortal() || !value.raw().is_object() {
        value.id() as u64
    } else {
        let len = if value.class().is_heap_class() { None } else { value.try_len(t).ok().flatten() };
        len.unwrap_or_else(|| value.identity()) as u64
    }
}

fn mix(word: u64) -> u64 {
    (word ^ word >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(27)
}

/// Whether the loop takes its rounds from an iterator that will end.
fn is_counted(frame: &Frame, head: u32) -> bool {
    let Instr::ForIter { iterator, .. } = frame.code().bytecode().instructions[head as usize] else { return false };
    let is_endless =
        |name: &str| matches!(name.trim_start_matches("itertools."), "count" | "cycle" | "callable_iterator");
    let iterator = frame.register(iterator).get().filter(|iterator| !iterator.class().is_heap_class());
    !iterator.is_some_and(|iterator| is_endless(&iterator.type_name().to_string()))
}

impl Loops {
    pub fn note_access(&mut self, sighting: Sighting, kind: Use) {
        if self.log.len() == LONGEST_LOG {
            self.log.pop_front();
        }
        self.log.push_back((sighting, kind));
        self.totals.accesses += 1;
    }

    /// Whether the thread is in a loop that goes on only because nothing else can.
    pub fn is_in_last_resort(&self) -> bool {
        self.running.iter().any(|it| it.last_resorts > 0 && it.steady_rounds > BUSY_PATIENCE)
    }

    /// Forgets the loops of frames that have ended, and says whether any loop is left.
    pub fn trim(&mut self, depth: usize) -> bool {
        while self.running.pop_if(|last| last.depth > depth).is_some() {}
        !self.running.is_empty()
    }

    /// The frame is about to run its instruction. Notes whether that has left any of its loops.
    pub fn locate(&mut self, frame: &Frame, depth: usize) {
        let (code, position) = (frame.code().as_value().id(), frame.position());
        let is_over = |last: &mut Loop| last.depth == depth && (last.code != code || position < last.head);
        while self.running.pop_if(is_over).is_some() {}
        let own = self.running.iter_mut().rev().take_while(|it| it.depth == depth);
        own.filter(|it| position > it.tail).for_each(|it| it.folded = None);
    }

    /// The site of the outermost loop whose rounds are being folded.
    pub fn folded(&self) -> Option<SiteId> {
        self.running.iter().find_map(|it| it.folded)
    }

    /// A digest of what the instruction is about to test. It can be added to the totals in any order.
    pub fn condition(frame: &Frame, t: &mut Thread) -> u64 {
        let operands = match *frame.instruction() {
            Instr::JumpIf { value, .. } => [Some(value), None],
            Instr::JumpIfCompare { left, right, .. } | Instr::Compare { left, right, .. } => [Some(left), Some(right)],
            _ => return 0,
        };
        let values = operands.into_iter().flatten().filter_map(|operand| frame.peek_operand(operand));
        unobserved(|| values.fold(frame.position().into(), |all, value| mix(mix(all) ^ digest(&value, 0, t))))
    }

    pub fn add_condition(&mut self, condition: u64) {
        self.totals.conditions = self.totals.conditions.wrapping_add(condition);
    }

    /// The frame is about to jump back to `head`. `progress` counts the signs of it in all threads.
    pub fn end_round(&mut self, frame: &Frame, head: u32, depth: usize, progress: u64, terms: &Terms) -> Round {
        while self.running.pop_if(|last| last.depth == depth && last.head > head).is_some() {}
        let now = self.totals;
        let Some(this) = self.running.last_mut().filter(|last| (last.depth, last.head) == (depth, head)) else {
            let (tail, code) = (frame.position(), frame.code().as_value().id());
            self.running.push(Loop { depth, head, tail, code, at_start_of_round: now, ..Loop::default() });
            return Round::GoOn;
        };
        let before = std::mem::replace(&mut this.at_start_of_round, now);
        let conditions = Some(now.conditions.wrapping_sub(before.conditions));
        let is_counted = is_counted(frame, head);
        let is_steady = this.recent_conditions.contains(&conditions) && !is_counted;
        this.recent_conditions[this.rounds as usize % 4] = conditions;
        this.rounds = this.rounds.saturating_add(1);
        this.resting_rounds += u32::from(now.rests > before.rests);
        this.steady_rounds = if is_steady { this.steady_rounds + 1 } else { 0 };
        let futile = if is_steady && this.futility.1 == progress { this.futility.0 } else { 0 };
        if is_steady && futile == 0 {
            // Another loop is getting somewhere, and can use the time better.
            (this.allowance, this.last_resorts) = (0, this.last_resorts.min(1));
        }
        this.futility = (futile + now.instructions - before.instructions, progress);

        this.tail = this.tail.max(frame.position());

        let (is_v1, has_written) = (terms.format == Format::V1, now.writes > before.writes);
        let is_exact = |shortcut| !terms.exact.is_empty() && terms.exact.contains(&site_of(frame, head, shortcut));
        if !has_written {
            this.polled = this.polled.saturating_add(now.rested.saturating_sub(before.rested));
        }
        let is_waiting = this.steady_rounds >= if has_written { BUSY_PATIENCE } else { IDLE_PATIENCE }
            || (this.polled > LONGEST_STALL && !is_v1)
            || (this.resting_rounds >= RESTING_PATIENCE && (is_v1 || !(is_counted && has_written)));
        let is_long = this.rounds >= PATIENCE && (is_v1 || (!is_counted && now.accesses > before.accesses));
        let why = match (is_waiting, is_long) {
            (true, _) if !is_exact(Shortcut::Hold) => Hold::Waiting,
            (_, true) if !is_exact(Shortcut::Hold) => Hold::Long,
            _ if this.rounds >= MOST_ROUNDS && !is_counted => Hold::TooLong,
            _ => {
                if this.rounds >= UNFOLDED_ROUNDS && this.folded.is_none() && !is_v1 && !is_exact(Shortcut::Fold) {
                    this.folded = Some(site_of(frame, head, Shortcut::Fold));
                }
                return if this.rounds < PATIENCE || is_steady { Round::GoOn } else { Round::Progress };
            }
        };
        if this.steady_rounds >= ENDLESS_ROUNDS && this.futility.0 >= ENDLESS_INSTRUCTIONS {
            Round::Endless
        } else if let Some(left) = this.allowance.checked_sub(1) {
            this.allowance = left;
            if is_steady { Round::GoOn } else { Round::Progress }
        } else {
            let can_revive = this.revivals < MOST_REVIVALS;
            let read = self.only_read_in_last(now.accesses - before.accesses);
            Round::HoldBack { why, read, can_revive, is_progress: !is_steady }
        }
    }

    /// What a round wrote itself, such as a lock that it took and let go of, is not what it is waiting for.
    fn only_read_in_last(&self, length: usize) -> Vec<Sighting> {
        let round = self.log.iter().skip(self.log.len().saturating_sub(length));
        let written = round.clone().filter(|(_, kind)| kind.is_write());
        let mut left_out: HashSet<u32> = written.map(|(sighting, _)| sighting.location.number).collect();
        let reads = round.filter(|(_, kind)| *kind == Use::Read).map(|(sighting, _)| *sighting);
        reads.filter(|sighting| left_out.insert(sighting.location.number)).collect()
    }

    /// The loop that was held back goes on.
    pub fn resume(&mut self, has_news: bool) {
        let Some(this) = self.running.last_mut() else { return };
        if has_news {
            (this.revivals, this.polled) = (this.revivals + 1, Duration::ZERO);
            (this.rounds, this.resting_rounds, this.steady_rounds, this.folded) = (0, 0, 0, None);
        } else {
            // Ever more rounds at a time, or a long loop would be all switches.
            this.allowance = this.last_resorts;
            this.last_resorts += 1;
        }
    }
}
