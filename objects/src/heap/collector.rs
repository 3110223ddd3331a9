//! The cycle collector.
//!
//! It takes a set of objects and subtracts from their counts the references that come from within the set.
//! Whatever still has a count is referred to from outside, and keeps alive all that it reaches. The rest is garbage.
//!
//! A *young* collection looks at the thread's own new local objects, and stops nobody. A *full* one stops the
//! world and looks at everything. Counts are wrong only inside [`find_garbage`], where no other code runs.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use parking_lot::Mutex;

use super::count::{self, revive};
use super::object::{self, Header, marks};
use super::{release, weak};
use crate::Tracer;
use crate::class::flags;
use crate::prelude::*;
use crate::thread::Cleanup;

const YOUNG: u8 = 0;
const OLD: u8 = 1;
/// In the set, and not yet known to be alive.
const SUSPECT: u8 = 2;
/// In the set, and alive.
const REACHED: u8 = 3;

/// What one unit of `gc.set_threshold` stands for.
const BYTES_PER_OBJECT: usize = 128;
const SMALLEST_FULL_COLLECTION: usize = 4 << 20;
/// How long an automatic collection waits for the other threads before it gives up.
const PATIENCE: Duration = Duration::from_millis(20);

/// An interpreter's settings and figures.
pub struct Collector {
    pub is_enabled: AtomicBool,
    /// A young collection starts after about this many new objects. Zero means never.
    pub threshold: AtomicUsize,
    /// By the generation that `gc` reports them under.
    pub collections: [AtomicUsize; 3],
    pub collected: [AtomicUsize; 3],
    pub debug_flags: std::sync::atomic::AtomicI32,
    /// A full collection starts when the interpreter uses this many bytes.
    next_full: AtomicUsize,
    is_collecting_all: AtomicBool,
    /// The tracked objects that are too large for a page.
    pub(crate) large: Mutex<foldhash::HashSet<usize>>,
}

impl Default for Collector {
    fn default() -> Self {
        Collector {
            is_enabled: true.into(),
            threshold: 2000.into(),
            collections: Default::default(),
            collected: Default::default(),
            debug_flags: 0.into(),
            next_full: SMALLEST_FULL_COLLECTION.into(),
            is_collecting_all: false.into(),
            large: Mutex::default(),
        }
    }
}

impl Collector {
    fn is_automatic(&self) -> bool {
        self.is_enabled.load(Relaxed) && self.threshold.load(Relaxed) > 0
    }

    pub(crate) fn is_due(&self, growth: usize) -> bool {
        self.is_automatic() && growth / BYTES_PER_OBJECT >= self.threshold.load(Relaxed)
    }

    pub(crate) fn is_full_due(&self, bytes_in_use: usize) -> bool {
        bytes_in_use >= self.next_full.load(Relaxed) && self.is_automatic()
    }
}

/// `gc.callbacks`.
#[derive(Trace)]
pub struct Callbacks(pub Ref<List>);

impl Default for Callbacks {
    fn default() -> Self {
        Callbacks(List::empty())
    }
}

/// The debugging flag that keeps garbage in [`Garbage`].
pub const SAVE_ALL: i32 = 32;

/// `gc.garbage`.
#[derive(Trace)]
pub struct Garbage(pub Ref<List>);

impl Default for Garbage {
    fn default() -> Self {
        Garbage(List::empty())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Young,
    /// Everything, if the other threads stop promptly.
    FullIfPrompt,
    Full,
}

/// The collection that allocation asked for.
pub(crate) fn collect_as_due(t: &mut Thread) {
    let world = t.world();
    let is_full = world.collector.is_full_due(world.memory.used());
    if is_full || world.collector.is_due(t.heap().growth()) {
        collect(if is_full { Scope::FullIfPrompt } else { Scope::Young }, t);
    }
}

/// Collects, and gives the number of objects freed.
pub fn collect(scope: Scope, t: &mut Thread) -> usize {
    collect_as(if scope == Scope::Young { 0 } else { 2 }, scope, t)
}

/// As `collect`, reported under `generation`, which is at most 2.
pub fn collect_as(generation: usize, scope: Scope, t: &mut Thread) -> usize {
    let is_full = scope != Scope::Young;
    if t.is_collecting || (scope == Scope::FullIfPrompt && t.world().collector.is_collecting_all.swap(true, Acquire)) {
        return 0;
    }
    t.run_cleanup();
    t.is_collecting = true;
    announce("start", generation, 0, t);
    let (mut freed, survivors) = step(scope, None, t);
    if !survivors.is_empty() {
        t.run_all_cleanup();
        let (count, saved) = step(scope, Some(survivors), t);
        freed += count + saved.len();
        let garbage = t.state::<Garbage>();
        if let Err(raised) = saved.into_iter().try_for_each(|object| garbage.0.push(object, t)) {
            t.report_unraisable(raised, "Exception ignored while saving garbage", None);
        }
    }
    let collector = &t.world().collector;
    if is_full {
        // Sooner near a limit, so that garbage does not crowd out a large allocation.
        let (used, limit) = (t.world().memory.used(), t.world().memory.limit.load(Relaxed));
        let growth = used.min(limit.saturating_sub(used) / 2).max(used / 8);
        collector.next_full.store((used + growth).max(SMALLEST_FULL_COLLECTION), Relaxed);
    }
    if scope == Scope::FullIfPrompt {
        collector.is_collecting_all.store(false, Release);
    }
    collector.collections[generation].fetch_add(1, Relaxed);
    collector.collected[generation].fetch_add(freed, Relaxed);
    t.run_all_cleanup();
    announce("stop", generation, freed, t);
    t.is_collecting = false;
    freed
}

fn announce(phase: &str, generation: usize, freed: usize, t: &mut Thread) {
    let callbacks = t.state::<Callbacks>();
    for callback in (0..).map_while(|index| callbacks.0.get(index)) {
        let called = t.masked(pyweft_runtime::Mask::Exit, |t| {
            let info = Dict::new();
            for (key, number) in [("generation", generation), ("collected", freed), ("uncollectable", 0)] {
                info.set_str(key, number, t)?;
            }
            callback.call2(&phase.into(), info.as_value(), t)
        });
        if let Err(raised) = called {
            t.report_unraisable(raised, "Exception ignored while calling GC callback", Some(&callback));
        }
    }
}

/// Finds garbage and frees it. If Python code has to see it first, queues that code and gives the garbage back,
/// to be passed in as `suspects` afterwards.
fn step(scope: Scope, suspects: Option<Vec<Value>>, t: &mut Thread) -> (usize, Vec<Value>) {
    if scope == Scope::Young {
        let result = sweep(false, suspects, t);
        t.heap().grow_old();
        return result;
    }
    let patience = (scope == Scope::FullIfPrompt).then_some(PATIENCE);
    let stopped = t.with_others_stopped(patience, |t, _| {
        t.release_dropped_handles();
        t.world().classes.release_retired();
        t.attachment.drain();
        let result = sweep(true, suspects, t);
        t.attachment.drain();
        if t.world().is_threaded() {
            // Garbage may have held the last reference to an object outside the set, such as a frozen one. That object may
            // be another thread's, and this thread is about to run its finaliser.
            t.publish(&*t.cleanup.borrow());
        }
        t.each_heap(|heap| {
            heap.tidy();
            heap.grow_old();
        });
        result
    });
    stopped.unwrap_or_default()
}

fn is_in_use(word: i32) -> bool {
    count::references(word) != 0 && word != count::IMMORTAL
}

/// Every tracked object, or else this thread's young local ones. The former needs the world stopped.
fn candidates(is_full: bool, t: &Thread) -> Vec<*mut Header> {
    let mut found = Vec::new();
    let mut consider = |header: *mut Header| {
        // SAFETY: every block of a tracked page starts with a count, and is a whole object if that is in use.
        let (count, generation) = unsafe { ((*header).count.load(Relaxed), &(*header).generation) };
        if if is_full { is_in_use(count) } else { count > 0 && generation.load(Relaxed) == YOUNG } {
            found.push(header);
        }
    };
    if is_full {
        t.each_heap(|heap| heap.each_tracked_block(false, &mut consider));
        t.world()
            .collector
            .large
            .lock()
            .iter()
            .for_each(|address| consider(ptr::with_exposed_provenance_mut(*address)));
    } else {
        t.heap().each_tracked_block(true, consider);
    }
    found
}

fn unfrozen(mut objects: Vec<*mut Header>) -> Vec<*mut Header> {
    // SAFETY: the callers pass candidates, which are whole.
    objects.retain(|&header| unsafe { !(*header).has(marks::FROZEN) });
    objects
}

fn sweep(is_full: bool, suspects: Option<Vec<Value>>, t: &Thread) -> (usize, Vec<Value>) {
    // SAFETY: the set holds whole objects that only this thread can touch: its own local ones, or any while the world
    // is stopped and every table of counts is flushed.
    unsafe {
        let garbage = match &suspects {
            None => find_garbage(unfrozen(candidates(is_full, t)), 0),
            Some(held) => {
                let touchable = held.iter().filter(|object| !object.is_immortal() && (is_full || !object.is_shared()));
                find_garbage(touchable.map(|object| object.raw().header()).collect(), 1)
            }
        };
        let mut cleanup = Vec::new();
        for &header in &garbage {
            weak::clear_references_to(
                header,
                |weak| weak.generation.load(Relaxed) != SUSPECT,
                |call| cleanup.push(call),
            );
        }
        for &header in &garbage {
            (*header).generation.store(OLD, Relaxed);
            if suspects.is_none() && release::wants_finalizing(header) {
                (*header).marks.fetch_or(marks::FINALIZED, Relaxed);
                cleanup.extend(revive(header).map(Cleanup::Finalize));
            }
        }
        let is_saving = t.world().collector.debug_flags.load(Relaxed) & SAVE_ALL != 0;
        let must_wait = is_saving || cleanup.iter().any(|task| matches!(task, Cleanup::Finalize(_)));
        let held: Vec<Value> = garbage.iter().filter(|_| must_wait).filter_map(|&header| revive(header)).collect();
        if is_full && t.world().is_threaded() {
            // These may belong to other threads, and this one is about to run code on them.
            t.publish(&held);
        }
        cleanup.into_iter().for_each(|task| t.queue_cleanup(task));
        if must_wait {
            return (0, held);
        }
        for &header in &garbage {
            release::unregister(header);
            (*header).count.store(count::IMMORTAL, Relaxed);
        }
        // From here on, dropping a reference to garbage does nothing.
        drop(suspects);
        garbage.iter().for_each(|&header| release::drop_contents(header));
        garbage.iter().for_each(|&header| object::free(header));
        (garbage.len(), Vec::new())
    }
}

/// Leaves the garbage marked `SUSPECT`. The caller itself holds `own` references to each object.
///
/// # Safety
/// Only this thread may touch the objects, and their counts must be exact.
unsafe fn find_garbage(mut set: Vec<*mut Header>, own: i32) -> Vec<*mut Header> {
    // SAFETY: the caller's promise covers the set, and objects outside it have only their generation read.
    unsafe {
        let colour = |header: *mut Header| (*header).generation.load(Relaxed);
        let paint = |header: *mut Header, colour| (*header).generation.store(colour, Relaxed);
        let adjust = |header: *mut Header, change: i32| {
            if colour(header) >= SUSPECT {
                (*header).count.store((*header).count.load(Relaxed) + change, Relaxed);
            }
        };
        set.iter().for_each(|&header| paint(header, SUSPECT));
        let mut subtract = |child| adjust(child, -1);
        set.iter().for_each(|&header| Tracer::visiting(&mut subtract).trace_object(header));
        let mut work = Vec::new();
        for &root in &set {
            if colour(root) == SUSPECT && count::references((*root).count.load(Relaxed)) > own {
                paint(root, REACHED);
                work.push(root);
            }
            while let Some(header) = work.pop() {
                let mut reach = |child| {
                    adjust(child, 1);
                    if colour(child) == SUSPECT {
                        paint(child, REACHED);
                        work.push(child);
                    }
                };
                Tracer::visiting(&mut reach).trace_object(header);
            }
        }
        let mut restore = |child| adjust(child, 1);
        for &header in set.iter().filter(|&&header| colour(header) == SUSPECT) {
            Tracer::visiting(&mut restore).trace_object(header);
        }
        set.retain(|&header| {
            if colour(header) == REACHED {
                paint(header, OLD);
            }
            colour(header) == SUSPECT
        });
        set
    }
}

/// Runs `inspect` with the world stopped, and makes the objects that it picks fit for this thread to use.
fn pick_while_stopped(t: &mut Thread, inspect: impl FnOnce(&Thread) -> Vec<*mut Header>) -> Vec<Value> {
    let picked = t.with_others_stopped(None, |t, _| {
        t.attachment.drain();
        // SAFETY: the world is stopped, so each object is whole and nobody else is counting it.
        let values: Vec<Value> = inspect(t).into_iter().filter_map(|header| unsafe { revive(header) }).collect();
        if t.world().is_threaded() {
            t.publish(&values);
        }
        values
    });
    picked.unwrap_or_default()
}

/// `gc.get_objects`.
pub fn all_objects(t: &mut Thread) -> Vec<Value> {
    pick_while_stopped(t, |t| unfrozen(candidates(true, t)))
}

/// `gc.freeze` and `gc.unfreeze`.
pub fn freeze(is_frozen: bool, t: &mut Thread) {
    t.with_others_stopped(None, |t, _| {
        for header in candidates(true, t) {
            // SAFETY: candidates are whole, and the world is stopped.
            let marks = unsafe { &(*header).marks };
            marks.store(marks.load(Relaxed) & !marks::FROZEN | if is_frozen { marks::FROZEN } else { 0 }, Relaxed);
        }
    });
}

pub fn frozen_count(t: &mut Thread) -> usize {
    let count = t.with_others_stopped(None, |t, _| {
        let all = candidates(true, t);
        all.len() - unfrozen(all).len()
    });
    count.unwrap_or(0)
}

/// About how many objects this thread has made since it last collected.
pub fn young_count(t: &Thread) -> usize {
    t.heap().growth() / BYTES_PER_OBJECT
}

/// `gc.get_referents`.
pub fn referents(object: &Value, t: &mut Thread) -> Vec<Value> {
    pick_while_stopped(t, |_| {
        let mut found = Vec::new();
        if object.header().is_some() {
            // SAFETY: the object is alive and the world is stopped.
            unsafe { Tracer::visiting(&mut |child| found.push(child)).trace_object(object.raw().header()) };
        }
        found
    })
}

/// `gc.get_referrers`.
pub fn referrers(targets: &[Value], t: &mut Thread) -> Vec<Value> {
    pick_while_stopped(t, |t| {
        let mut found = candidates(true, t);
        found.retain(|&header| {
            let mut refers = false;
            let mut compare = |child| refers |= targets.iter().any(|target| target.raw().header() == child);
            // SAFETY: candidates are whole and the world is stopped.
            unsafe { Tracer::visiting(&mut compare).trace_object(header) };
            refers
        });
        found
    })
}

/// Frees every tracked object of an interpreter that will never run again, without running Python code.
pub(crate) fn free_everything(t: &Thread) {
    t.attachment.drain();
    let all = candidates(true, t);
    // SAFETY: this is the interpreter's last thread, and it uses no value afterwards.
    unsafe {
        all.iter().for_each(|&header| (*header).count.store(count::IMMORTAL, Relaxed));
        all.iter().for_each(|&header| release::drop_contents(header));
        t.attachment.drain();
        all.iter().for_each(|&header| object::free(header));
    }
}

impl Value {
    pub fn is_tracked(&self) -> bool {
        !self.is_immortal() && self.class_data().has_flag(flags::TRACKED)
    }

    pub fn is_finalized(&self) -> bool {
        self.header().is_some_and(|header| header.has(marks::FINALIZED))
    }
}
