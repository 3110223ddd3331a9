//! Images: frozen interpreters, from which independent copies are made.
//!
//! Freezing makes every object that the interpreter's states reach immortal, and nothing changes those objects again.
//! Each is one of two kinds:
//!
//! - A *shared* object is immutable and refers only to shared objects. Every copy uses it in place.
//! - An *original* is any other. A copy of the interpreter never holds a pointer to one, but makes its own.
//!
//! A copy starts with no objects. It copies a state when that is first asked for, and a dict's entries when they are first
//! read, each time with all that they reach short of other dicts' entries. So it pays only for what it uses.
//!
//! A copy of an object has its original's `id()`, which keeps every stored hash valid. It is published at once, since
//! any thread may be the next to need it. Copying happens under the lock of the interpreter's classes.

mod copier;
mod survey;

use std::any::TypeId;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use parking_lot::Mutex;

pub use self::copier::Copier;
use self::copier::Copies;
pub(crate) use self::copier::original_id;
pub use self::survey::Refusal;
use super::object::Header;
use crate::class::Classes;
use crate::collector::{self, Collection};
use crate::prelude::*;
use crate::thread::context::AnyState;
use crate::thread::{BoundThread, IdleThread, Interpreter, World, current};

/// Why something cannot be copied, as the end of a sentence, such as "it is open".
#[derive(Clone, Copy, Debug)]
pub struct Uncopyable(pub &'static str);

impl Uncopyable {
    pub const NATIVE_STATE: Uncopyable = Uncopyable("it has state outside Python");

    /// Refuses for this reason if `is_refused`.
    pub fn when(is_refused: bool, reason: &'static str) -> Copied<()> {
        if is_refused { Err(Uncopyable(reason)) } else { Ok(()) }
    }
}

pub type Copied<T> = Result<T, Uncopyable>;

/// Values of an original's `generation`. They are higher than any that the collector uses.
mod kinds {
    /// One reference leads to it, so it is copied at most once.
    pub const SINGLE: u8 = 5;
    /// It can be reached in several ways, so each interpreter lists its copy.
    pub const LISTED: u8 = 6;
}

/// What freezing has found out about the originals.
#[derive(Default)]
struct Index {
    /// How many references lead to each `LISTED` original.
    referrers: HashMap<*mut Header, u32>,
    /// The weak references to each original that has any.
    weak_references: HashMap<*mut Header, Vec<*mut Header>>,
    /// For each class's `id()`, the originals that name it as a base.
    subclasses: HashMap<usize, Vec<*mut Header>>,
    /// The dicts that have entries. Each keeps its index here in its field `start`.
    dicts: Vec<*const Dict>,
    states: Vec<(TypeId, NonNull<dyn AnyState>)>,
}

/// A frozen interpreter. It is freed when it and all its copies have been dropped.
pub struct Image {
    interpreter: Interpreter,
    /// The thread that froze it, which is kept to free it.
    thread: Option<IdleThread>,
    objects: Vec<*mut Header>,
    index: Index,
    class_listings: u64,
    _companion: Box<dyn Send>,
}

// SAFETY: nothing changes or counts an image's objects, and only `drop` uses its thread.
unsafe impl Send for Image {}
// SAFETY: as for `Send`.
unsafe impl Sync for Image {}

impl Image {
    /// Freezes an interpreter that has been shut down, and whose only thread is `thread`.
    ///
    /// `prepare` runs after the last finaliser, and returns any immutable objects that must be kept although no state reaches
    /// them. `companion` is dropped after the image's objects. After a refusal, the interpreter can only be finished.
    pub fn freeze(
        mut thread: BoundThread,
        companion: Box<dyn Send>,
        prepare: impl FnOnce(&mut Thread) -> Result<Vec<Value>, Refusal>,
    ) -> Result<Arc<Image>, Refusal> {
        let (interpreter, (objects, index)) = thread.enter(|t| {
            let interpreter = Arc::clone(t.interpreter());
            assert!(
                interpreter.is_shut_down() && interpreter.thread_count() == 1 && t.world().identities.get().is_none()
            );
            collector::complete_copy(t);
            collector::freeze(false, t);
            t.leave();
            collector::collect(Collection::Full, t);
            t.attachment.drain();
            t.leave();
            let kept = prepare(t)?;
            survey::freeze(kept, t).map(|frozen| (interpreter, frozen))
        })?;
        let class_listings = interpreter.data().classes.listings();
        Ok(Arc::new(Image {
            interpreter,
            thread: Some(thread.into_idle()),
            objects,
            index,
            class_listings,
            _companion: companion,
        }))
    }

    pub(crate) fn world(&self) -> &World {
        self.interpreter.data()
    }

    /// The bytes that the image holds, beside those of any image that it descends from.
    pub fn memory_used(&self) -> usize {
        self.world().memory.used()
    }

    /// A copy with no threads. It has no limits, and has been denied nothing.
    pub fn create_copy(self: &Arc<Image>) -> Interpreter {
        let (original, origin) = (self.world(), Origin { image: Arc::clone(self), copies: Mutex::default() });
        let copy = World::assemble(original.engine, Classes::for_copy(self.class_listings), Some(origin));
        copy.set_recursion_limit(self.interpreter.recursion_limit());
        copy.set_grace_period(self.interpreter.grace_period());
        let (world, collector) = (copy.data(), &original.collector);
        world.main_thread.get_or_init(|| original.main_thread());
        original.run_signal_handlers.get().map(|run| world.run_signal_handlers.set(*run));
        world.collector.is_enabled.store(collector.is_enabled.load(Relaxed), Relaxed);
        world.collector.threshold.store(collector.threshold.load(Relaxed), Relaxed);
        world.collector.debug_flags.store(collector.debug_flags.load(Relaxed), Relaxed);
        copy
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: `objects` lists each frozen object once. Each copy holds the image until its own objects are gone.
        self.thread.take().into_iter().for_each(|thread| unsafe { thread.resume().free_objects(&self.objects) });
    }
}

/// The image that an interpreter is a copy of, and what it has copied so far.
pub(crate) struct Origin {
    pub image: Arc<Image>,
    /// Used only under the lock of the classes, or by the last thread.
    copies: Mutex<Copies>,
}

impl Origin {
    /// Runs `start`, and then finishes and publishes the objects that it has asked the copier for.
    pub fn copy<R>(&self, start: impl FnOnce(&mut Copier<'_>) -> R) -> R {
        let mut copies = self.copies.try_lock().expect("copying asks for no state and reads no dict");
        copier::run(&self.image.index, &mut copies, start)
    }

    /// Whether all that the interpreter can reach has been copied.
    pub fn is_complete(&self) -> bool {
        current().world().classes.locked(|| self.copies.lock().is_complete)
    }

    /// Drops the references that are kept for originals that have not been copied, since those never will be.
    pub fn release_copies(&self) {
        let kept = self.copies.lock().finish();
        drop(kept);
    }
}

/// Runs `body` under the lock that copying needs. The interpreter must be a copy.
pub(crate) fn with_origin<R>(body: impl FnOnce(&Origin) -> R) -> R {
    let world = current().world();
    world.classes.locked(|| body(world.origin.as_ref().expect("only a copy has deferred objects")))
}

/// Gives the interpreter its copy of the image's state of this kind, if there is an image and it has one.
pub(crate) fn copy_state(kind: TypeId, t: &Thread) -> Option<NonNull<dyn AnyState>> {
    let (_, original) = t.world().origin.as_ref()?.image.index.states.iter().find(|state| state.0 == kind)?;
    with_origin(|origin| {
        let known = t.world().states.lock().find(kind);
        known.or_else(|| {
            // SAFETY: the image keeps its states.
            let state = origin.copy(|copier| copier::surveyed(unsafe { original.as_ref() }.copy_state(copier)));
            super::trace::publish_with(&mut |tracer| state.trace_state(tracer));
            Some(t.world().states.lock().add(kind, state))
        })
    })
}

/// Copies the image's direct subclasses of `class`, so that they are listed.
pub(crate) fn copy_subclasses(class: &Type, t: &Thread) {
    let originals =
        t.world().origin.as_ref().and_then(|it| it.image.index.subclasses.get(&class.as_object().as_value().id()));
    if let Some(originals) = originals {
        with_origin(|origin| origin.copy(|copier| originals.iter().for_each(|class| copier.ensure(*class))));
    }
}

/// Copies all that is left. `fill_dicts` must fill every deferred dict, and the world must be stopped.
pub(super) fn complete(t: &Thread, fill_dicts: impl FnOnce()) {
    with_origin(|origin| {
        origin.copies.lock().is_eager = true;
        origin.image.index.states.iter().for_each(|(kind, _)| _ = copy_state(*kind, t));
        fill_dicts();
        origin.release_copies();
    });
}
