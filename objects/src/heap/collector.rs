//! The cycle collector.
//!
//! Like CPython's collector, it takes a set of objects and subtracts from their reference counts the references that
//! come from within the set. An object whose count is still positive is referred to from outside, and keeps alive all
//! that it reaches. The rest is garbage.
//!
//! A *young* collection looks at the thread's own new local objects, and stops no other thread. A *full* collection
//! stops the world and looks at everything. Counts are wrong only inside [`find_garbage`], where no other code runs.
//!
//! The collector must work when memory has run out. So the set is a [`Selection`], which is mostly bitmaps in the
//! pages, and each list that can grow long has a slower fallback that needs no memory.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use parking_lot::Mutex;
use pyweft_system::memory::{attempt, ceiling, is_mappable};

use super::count::{self, revive};
use super::memory::{pace, reserve_entry};
use super::object::{self, Header, marks};
use super::selection::Selection;
use super::{image, release, weak};
use crate::Tracer;
use crate::class::flags;
use crate::prelude::*;
use crate::thread::Cleanup;

const YOUNG: u8 = 0;
pub(super) const OLD: u8 = 1;
/// In the set, and not yet known to be alive.
const SUSPECT: u8 = 2;
/// In the set, and alive.
const REACHED: u8 = 3;
/// In the set and alive, but its references have not been followed, because the work list could not grow.
const UNLISTED: u8 = 4;

/// The bytes of heap growth that one unit of `gc.set_threshold` stands for.
const BYTES_PER_OBJECT: usize = 128;
const SMALLEST_FULL_COLLECTION: usize = 4 << 20;
/// How long an automatic collection waits for the other threads before it gives up.
const STOP_TIMEOUT: Duration = Duration::from_millis(20);

/// An interpreter's collector settings and statistics.
pub struct Collector {
    pub is_enabled: AtomicBool,
    /// A young collection starts after about this many new objects. Zero means never.
    pub threshold: AtomicUsize,
    /// Indexed by the generation that `gc` reports.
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
    pub(crate) fn is_automatic(&self) -> bool {
        self.is_enabled.load(Relaxed) && self.threshold.load(Relaxed) > 0
    }

    fn is_saving(&self) -> bool {
        self.debug_flags.load(Relaxed) & SAVE_ALL != 0
    }

    pub(crate) fn is_due(&self, growth: usize) -> bool {
        self.is_automatic() && growth / BYTES_PER_OBJECT >= self.threshold.load(Relaxed)
    }

    /// Brings the next full collection forward, so that garbage does not take the process to its ceiling.
    #[cold]
    pub(crate) fn adjust_to_ceiling(&self, bytes_in_use: usize) {
        let growth = (ceiling::spare() / 2).max(bytes_in_use / 8).max(1 << 20);
        self.next_full.fetch_min(bytes_in_use + growth, Relaxed);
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
pub enum Collection {
    Young,
    /// Everything, if the other threads stop promptly.
    FullIfPrompt,
    Full,
}

/// Runs the collection that allocation has made due, if any.
pub(crate) fn collect_as_due(t: &mut Thread) {
    let world = t.world();
    let is_full = world.collector.is_full_due(world.memory.used());
    if is_full || world.collector.is_due(t.heap().growth()) {
        collect(if is_full { Collection::FullIfPrompt } else { Collection::Young }, t);
    }
}

/// Runs a collection, and returns the number of objects freed.
pub fn collect(kind: Collection, t: &mut Thread) -> usize {
    collect_as(if kind == Collection::Young { 0 } else { 2 }, kind, t)
}

/// Like `collect`, but `gc` reports the collection under `generation`, which is at most 2.
pub fn collect_as(generation: usize, kind: Collection, t: &mut Thread) -> usize {
    let is_full = kind != Collection::Young;
    if t.is_collecting
        || (kind == Collection::FullIfPrompt && t.world().collector.is_collecting_all.swap(true, Acquire))
    {
        return 0;
    }
    t.run_cleanup();
    t.is_collecting = true;
    announce("start", generation, 0, t);
    let (mut freed, survivors) = step(kind, None, t);
    if let Some(survivors) = survivors {
        t.run_all_cleanup();
        let (count, saved) = step(kind, Some(survivors).filter(|held| !held.is_empty()), t);
        let saved = saved.filter(|_| t.world().collector.is_saving()).unwrap_or_default();
        freed += count + saved.len();
        let garbage = t.state::<Garbage>();
        if let Err(raised) = saved.into_iter().try_for_each(|object| garbage.0.push(object, t)) {
            t.report_unraisable(raised, "Exception ignored while saving garbage", None);
        }
    }
    let collector = &t.world().collector;
    if is_full {
        // Collect again when memory has doubled, or sooner near a limit, so that garbage leaves room for allocation.
        let (used, limit) = (t.world().memory.used(), t.world().memory.limit.load(Relaxed));
        // The system cannot say how much memory is left, only whether it has a given amount.
        let mut growths = [used, used / 2, used / 4].into_iter();
        let affordable =
            growths.find(|growth| *growth <= SMALLEST_FULL_COLLECTION || is_mappable(2 * growth)).unwrap_or(0);
        let growth = affordable.min(limit.saturating_sub(used) / 2).max(used / 8);
        collector.next_full.store((used + growth).max(SMALLEST_FULL_COLLECTION), Relaxed);
    }
    if kind == Collection::FullIfPrompt {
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

/// Finds garbage and frees it, and returns how many objects that was.
///
/// If finalisers must run first, this queues them and returns the garbage, for the caller to pass back as `suspects`
/// afterwards. If there is no memory to list the garbage, the list is empty, and the next step finds the garbage again.
fn step(kind: Collection, suspects: Option<Vec<Value>>, t: &mut Thread) -> (usize, Option<Vec<Value>>) {
    if kind == Collection::Young {
        let result = sweep(false, suspects, t);
        // SAFETY: it is this thread's own heap.
        unsafe { t.heap().promote_young() };
        return result;
    }
    let timeout = (kind == Collection::FullIfPrompt).then_some(STOP_TIMEOUT);
    let stopped = t.with_others_stopped(timeout, |t, _| {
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
        // SAFETY: the world is stopped.
        t.each_heap(|heap| unsafe {
            heap.reclaim_returned();
            heap.promote_young();
        });
        result
    });
    stopped.unwrap_or_default()
}

fn is_in_use(word: i32) -> bool {
    count::references(word) != 0 && word != count::IMMORTAL
}

/// Selects the objects that `wanted` accepts: of all tracked objects if `is_full`, or else of this thread's young ones.
///
/// # Safety
/// If `is_full`, the world must be stopped. The result must be the only selection: see [`Selection::add_from`].
unsafe fn select(is_full: bool, t: &Thread, wanted: impl Fn(&Header) -> bool) -> Selection {
    let mut found = Selection::default();
    // SAFETY: every block of a tracked page starts with a count, and is a valid object if that count is not zero.
    unsafe {
        let word = |header: *mut Header| (*header).count.load(Relaxed);
        if is_full {
            let wanted = |header| is_in_use(word(header)) && wanted(&*header);
            t.each_heap(|heap| found.add_from(heap, false, wanted));
            found.add_large(t.world().collector.large.lock().iter().copied(), wanted);
        } else {
            let is_young = |header| word(header) > 0 && (*header).generation.load(Relaxed) == YOUNG;
            found.add_from(t.heap(), true, |header| is_young(header) && wanted(&*header));
        }
    }
    found
}

fn is_unfrozen(header: &Header) -> bool {
    !header.has(marks::FROZEN)
}

/// An empty list with room for `count` items, or `None` if the system has no memory. It ignores the memory limits.
fn list_for<T>(count: usize) -> Option<Vec<T>> {
    let mut list = Vec::new();
    attempt(count * size_of::<T>(), || list.try_reserve_exact(count).ok()).map(|()| list)
}

fn sweep(is_full: bool, suspects: Option<Vec<Value>>, t: &Thread) -> (usize, Option<Vec<Value>>) {
    // SAFETY: the set holds valid objects that only this thread can touch: its own local objects, or any object while
    // `step` has the world stopped and all pending increments are flushed.
    unsafe {
        let garbage = match &suspects {
            None => find_garbage(select(is_full, t, is_unfrozen), 0),
            Some(held) => {
                let Some(mut set) = list_for(held.len()) else {
                    drop(suspects);
                    return sweep(is_full, None, t);
                };
                let touchable = held.iter().filter(|object| !object.is_immortal() && (is_full || !object.is_shared()));
                set.extend(touchable.map(|object| object.raw().header()));
                find_garbage(Selection::of(set), 1)
            }
        };
        let is_alive = |weak: &Header| weak.generation.load(Relaxed) != SUSPECT;
        garbage.for_each(|header| weak::clear_references_to(header, is_alive, |call| t.queue_cleanup(call)));
        let (count, mut must_wait) = (garbage.len(), t.world().collector.is_saving());
        garbage.for_each(|header| {
            (*header).generation.store(OLD, Relaxed);
            if suspects.is_none() && release::wants_finalizing(header) {
                (*header).marks.fetch_or(marks::FINALIZED, Relaxed);
                revive(header).into_iter().for_each(|object| t.queue_cleanup(Cleanup::Finalize(object)));
                must_wait = true;
            }
        });
        if must_wait && count > 0 {
            let Some(mut held) = list_for(count) else { return (0, Some(Vec::new())) };
            garbage.for_each(|header| held.extend(revive(header)));
            if is_full && t.world().is_threaded() {
                // These objects may belong to other threads, and this thread is about to run their finalisers.
                t.publish(&held);
            }
            return (0, Some(held));
        }
        garbage.for_each(|header| {
            release::unregister(header);
            (*header).count.store(count::IMMORTAL, Relaxed);
        });
        // The garbage is now marked immortal, so dropping a reference to it does nothing.
        drop(suspects);
        garbage.for_each(|header| release::drop_contents(header));
        garbage.for_each(|header| object::free(header));
        (count, None)
    }
}

/// Objects that are alive, and whose references have yet to be followed.
#[derive(Default)]
struct WorkList {
    objects: Vec<*mut Header>,
    cannot_grow: bool,
    has_overflowed: bool,
}

impl WorkList {
    /// Pushes the object if there is room, and returns its new colour.
    #[inline(always)]
    fn offer(&mut self, header: *mut Header) -> u8 {
        if self.objects.len() == self.objects.capacity() && !self.grow() {
            self.has_overflowed = true;
            return UNLISTED;
        }
        self.objects.push(header);
        REACHED
    }

    #[cold]
    fn grow(&mut self) -> bool {
        let bytes = size_of_val(&*self.objects);
        self.cannot_grow = self.cannot_grow
            || (bytes > memory::SMALL && attempt(bytes, || self.objects.try_reserve(1).ok()).is_none());
        !self.cannot_grow
    }
}

/// Returns the garbage in `set`, coloured `SUSPECT`. The caller itself holds `own` references to each object.
///
/// # Safety
/// Only this thread may touch the objects, and their counts must be exact.
unsafe fn find_garbage(mut set: Selection, own: i32) -> Selection {
    // SAFETY: the caller guarantees sole access to the set. Objects outside it only have their generation read.
    unsafe {
        let colour = |header: *mut Header| (*header).generation.load(Relaxed);
        let paint = |header: *mut Header, colour| (*header).generation.store(colour, Relaxed);
        let adjust = |header: *mut Header, change: i32| {
            if colour(header) >= SUSPECT {
                (*header).count.store((*header).count.load(Relaxed) + change, Relaxed);
            }
        };
        set.for_each(|header| paint(header, SUSPECT));
        let mut subtract = |child| adjust(child, -1);
        set.for_each(|header| Tracer::visiting(&mut subtract).trace_object(header));
        let mut work = WorkList { has_overflowed: true, ..WorkList::default() };
        while std::mem::take(&mut work.has_overflowed) {
            set.for_each(|root| {
                let is_held = || count::references((*root).count.load(Relaxed)) > own;
                if (colour(root) == SUSPECT && is_held()) || colour(root) == UNLISTED {
                    paint(root, work.offer(root));
                }
                while let Some(header) = work.objects.pop() {
                    let mut reach = |child| {
                        adjust(child, 1);
                        if colour(child) == SUSPECT {
                            paint(child, work.offer(child));
                        }
                    };
                    Tracer::visiting(&mut reach).trace_object(header);
                }
            });
        }
        let mut restore = |child| adjust(child, 1);
        set.for_each(|header| {
            if colour(header) == SUSPECT {
                Tracer::visiting(&mut restore).trace_object(header);
            }
        });
        set.retain(|header| {
            if colour(header) == REACHED {
                paint(header, OLD);
            }
            colour(header) == SUSPECT
        });
        set
    }
}

/// Moves the cleanup that `Cleanup::park` left as marks on objects back to the queue, as far as the queue has room.
pub(crate) fn queue_parked_cleanup(t: &mut Thread) {
    t.with_others_stopped(None, |t, _| {
        // SAFETY: the world is stopped, and each `PARKED` mark owns a reference.
        unsafe {
            select(true, t, |header| header.has(marks::PARKED)).for_each(|header| {
                let is_finalizer = (*header).marks.fetch_and(!marks::PARKED, Relaxed) & marks::FINALIZED != 0;
                let task = if is_finalizer { Cleanup::Finalize } else { Cleanup::WeakCallback };
                t.queue_cleanup(task(Value::from_header(header)));
            });
        }
        if t.world().is_threaded() {
            t.publish(&*t.cleanup.borrow());
        }
    });
}

/// Checks for interrupts during a heap walk. The walk cannot exit early, so it skips its work once interrupted.
#[derive(Default)]
struct Pacer {
    count: Cell<usize>,
    is_interrupted: Cell<bool>,
}

impl Pacer {
    fn goes_on(&self) -> bool {
        self.count.update(|count| count + 1);
        self.is_interrupted.update(|is_interrupted| is_interrupted || pace(self.count.get()).is_err());
        !self.is_interrupted.get()
    }
}

/// Runs `pick` with the world stopped, and returns the objects that it reports, published for this thread to use.
fn pick_while_stopped(
    t: &mut Thread,
    pick: impl Fn(&Thread, &Pacer, &mut dyn FnMut(*mut Header)),
) -> PyResult<Vec<Value>> {
    let picked = t.with_others_stopped(None, |t, _| {
        t.attachment.drain();
        let (pacer, mut count) = (Pacer::default(), 0);
        pick(t, &pacer, &mut |_| count += usize::from(pacer.goes_on()));
        let mut values = list_for(count).filter(|_| pacer.goes_on())?;
        // SAFETY: the world is stopped, so each object is valid and no other thread is changing its count.
        pick(t, &pacer, &mut |header| values.extend(pacer.goes_on().then(|| unsafe { revive(header) }).flatten()));
        if t.world().is_threaded() {
            t.publish(&values);
        }
        Some((values, pacer.goes_on()))
    });
    match picked {
        None => Ok(Vec::new()),
        Some(Some((values, true))) => Ok(values),
        Some(_) => Err(memory_error()),
    }
}

/// `gc.get_objects`.
pub fn all_objects(t: &mut Thread) -> PyResult<Vec<Value>> {
    complete_copy(t);
    pick_while_stopped(t, |t, pacer, show| {
        // SAFETY: the world is stopped.
        unsafe { select(true, t, |header| pacer.goes_on() && is_unfrozen(header)) }.for_each(show)
    })
}

/// `gc.freeze` and `gc.unfreeze`.
pub fn freeze(is_frozen: bool, t: &mut Thread) {
    t.with_others_stopped(None, |t, _| {
        // SAFETY: the world is stopped, and `select` returns only valid objects.
        unsafe {
            select(true, t, |_| true).for_each(|header| {
                let marks = &(*header).marks;
                marks.store(marks.load(Relaxed) & !marks::FROZEN | if is_frozen { marks::FROZEN } else { 0 }, Relaxed);
            });
        }
    });
}

pub fn frozen_count(t: &mut Thread) -> usize {
    // SAFETY: the world is stopped.
    t.with_others_stopped(None, |t, _| unsafe { select(true, t, |header| !is_unfrozen(header)) }.len()).unwrap_or(0)
}

/// About how many objects this thread has made since it last collected.
pub fn young_count(t: &Thread) -> usize {
    t.heap().growth() / BYTES_PER_OBJECT
}

/// `gc.get_referents`.
pub fn referents(object: &Value, t: &mut Thread) -> PyResult<Vec<Value>> {
    complete_copy(t);
    pick_while_stopped(t, |_, _, show| {
        if object.header().is_some() {
            // SAFETY: the object is alive and the world is stopped.
            unsafe { Tracer::visiting(show).trace_object(object.raw().header()) };
        }
    })
}

/// `gc.get_referrers`.
pub fn referrers(targets: &[Value], t: &mut Thread) -> PyResult<Vec<Value>> {
    complete_copy(t);
    let mut wanted = foldhash::HashMap::default();
    for target in targets {
        t.poll()?;
        reserve_entry(&mut wanted)?;
        wanted.insert(target.raw().header(), ());
    }
    // SAFETY: the world is stopped, and `select` returns only valid objects.
    pick_while_stopped(t, |t, pacer, show| unsafe {
        select(true, t, |_| pacer.goes_on()).for_each(|header| {
            let mut refers = false;
            let mut compare = |child| refers = refers || (pacer.goes_on() && wanted.contains_key(&child));
            if pacer.goes_on() {
                Tracer::visiting(&mut compare).trace_object(header);
            }
            if refers {
                show(header);
            }
        });
    })
}

/// Frees `frozen` and every tracked object of an interpreter that will never run again, without running Python code.
///
/// # Safety
/// `frozen` must list distinct immortal objects of this interpreter's heap, which nothing else uses any more.
pub(crate) unsafe fn free_everything(frozen: &[*mut Header], t: &Thread) {
    t.attachment.drain();
    // SAFETY: this is the interpreter's last thread, and it uses no value afterwards.
    unsafe {
        let mortal = select(true, t, |_| true);
        let for_all = |visit: &dyn Fn(*mut Header)| {
            mortal.for_each(visit);
            frozen.iter().copied().for_each(visit);
        };
        for_all(&|header| (*header).count.store(count::IMMORTAL, Relaxed));
        for_all(&|header| release::drop_contents(header));
        t.attachment.drain();
        for_all(&|header| object::free(header));
    }
}

/// Whether any object has a finaliser that has yet to run.
pub fn has_finalizers_due(t: &mut Thread) -> bool {
    // SAFETY: the world is stopped, and `select` offers only valid objects.
    let count = |t: &Thread| unsafe {
        select(true, t, |header| release::wants_finalizing(std::ptr::from_ref(header).cast_mut())).len()
    };
    t.with_others_stopped(None, |t, _| count(t) > 0).unwrap_or(true)
}

/// Copies all that the interpreter has not yet needed from its image. Until then, the collector cannot see the
/// references that those objects hold, and takes what they refer to for alive.
pub fn complete_copy(t: &mut Thread) {
    if t.world().origin.as_ref().is_none_or(|origin| origin.is_complete()) {
        return;
    }
    t.with_others_stopped(None, |t, _| {
        let mut objects = Vec::new();
        // SAFETY: the world is stopped, and filling a dict frees nothing.
        unsafe {
            select(true, t, |_| true).for_each(|header| objects.push(header));
            image::complete(t, || {
                let mut ignore = |_| ();
                let mut tracer = Tracer::visiting(&mut ignore);
                tracer.is_filling = true;
                objects.into_iter().for_each(|header| tracer.trace_object(header));
            });
        }
    });
}

impl Value {
    pub fn is_tracked(&self) -> bool {
        !self.is_immortal() && self.class_data().has_flag(flags::TRACKED)
    }

    /// Keeps the object's finaliser from ever running.
    pub fn skip_finalizer(&self) {
        self.header().filter(|_| !self.is_immortal()).map(|header| header.marks.fetch_or(marks::FINALIZED, Relaxed));
    }

    pub fn is_finalized(&self) -> bool {
        self.header().is_some_and(|header| header.has(marks::FINALIZED))
    }
}
