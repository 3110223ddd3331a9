//! [`Thread`], and how an OS thread enters and leaves one.

#![allow(unsafe_code)]

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::marker::PhantomPinned;
use std::mem::offset_of;
use std::ptr::{self, NonNull};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use pyweft_runtime::{Attachment, Mask, Registration, Requests, Stopped, ThreadState};

use super::alarm::Alarm;
use super::locals::Locals;
use super::ownership::Ownership;
use super::steps::{NOT_STEPPING, SavedError};
use super::{Access, Cleanup, Interpreter, InterruptScope, OUTSIDE, Observer, Python, World};
use crate::cells::Sections;
use crate::class::AttributeCache;
use crate::exceptions::Handled;
use crate::heap::memory::{Account, Overdraft};
use crate::heap::object::Header;
use crate::heap::pages::{HEAP, Heap};
use crate::heap::{collector, weak};
use crate::{Copied, Copier, Trace, Tracer};

const STATE_BUCKETS: usize = 32;
type KnownStates = Vec<(TypeId, NonNull<dyn AnyState>)>;

/// A constant wherever the type is known.
#[inline(always)]
fn bucket_of(kind: TypeId) -> usize {
    foldhash::fast::FixedState::default().hash_one(kind) as usize % STATE_BUCKETS
}

/// Where a thread's frames are. The virtual machine follows these pointers, so changing one is `unsafe`.
pub struct FrameStack {
    current: *mut u8,
    top: *mut u8,
    limit: *mut u8,
    /// Whether hooks or monitoring want to see what runs.
    pub is_observed: bool,
    /// Whether the thread has a trace or a profile hook.
    pub has_hooks: bool,
    /// The events that a hook or a monitoring tool may want, as bits. The checker wants none.
    pub wanted_events: u32,
    /// The value or exception with which a chain of specialised forms halted, until the eval loop takes it.
    pub halt_value: Option<crate::Value>,
    /// Why compiled code has returned no value, until the eval loop takes it. Otherwise zero.
    pub halt_reason: u8,
}

impl FrameStack {
    /// The running frame, or null.
    #[inline(always)]
    pub fn current(&self) -> *mut u8 {
        self.current
    }

    /// The start and the end of the room that is left for new frames.
    #[inline(always)]
    pub fn room(&self) -> (*mut u8, *mut u8) {
        (self.top, self.limit)
    }

    /// Leaves no room, for when the stack's memory has been freed.
    pub(super) fn forget_room(&mut self) {
        (self.top, self.limit) = (ptr::null_mut(), ptr::null_mut());
    }

    /// # Safety
    /// `frame` must be null, or a frame that stays alive for as long as it is the running one.
    #[inline(always)]
    pub unsafe fn set_current(&mut self, frame: *mut u8) {
        self.current = frame;
    }

    /// # Safety
    /// The memory from `top` to the end of the room must be allocated, and hold no live frame.
    #[inline(always)]
    pub unsafe fn set_top(&mut self, top: *mut u8) {
        self.top = top;
    }

    /// # Safety
    /// The memory from `top` to `limit` must be allocated, and hold no live frame.
    #[inline(always)]
    pub unsafe fn set_room(&mut self, (top, limit): (*mut u8, *mut u8)) {
        (self.top, self.limit) = (top, limit);
    }
}

/// An OS thread's state in one interpreter. A `&Thread` proves that the thread is attached, and a `&mut Thread`
/// that it holds no object's lock.
pub struct Thread {
    pub attachment: Attachment<Python>,
    pub frames: FrameStack,
    pub(crate) handled: Handled,
    pub(crate) attributes: AttributeCache,
    /// The strongest mask that native code has entered.
    pub(crate) mask: Option<Mask>,
    pub(crate) scopes: Vec<InterruptScope>,
    /// How many frames lie below the current job. Their masks do not apply to the job.
    pub(crate) job_depth: usize,
    pub(super) alarm: Alarm,
    pub(crate) ownership: Ownership,
    pub(crate) cleanup: RefCell<VecDeque<Cleanup>>,
    pub(crate) is_cleanup_due: Cell<bool>,
    /// Some cleanup did not fit in the queue: see `Cleanup::park`.
    pub(crate) has_parked_cleanup: Cell<bool>,
    pub(crate) cleanup_depth: u32,
    pub(crate) drop_depth: Cell<u32>,
    pub(crate) deferred_drops: RefCell<Vec<*mut Header>>,
    pub(crate) sections: Sections,
    pub(crate) is_collecting: bool,
    /// The frame depth at which [`Thread::in_steps`] is active, or `NOT_STEPPING`.
    pub(super) stepping_depth: Cell<usize>,
    pub(super) saved_error: Cell<Option<Box<SavedError>>>,
    pub(crate) call_account: Option<Arc<Account>>,
    /// Bytes that this thread has freed but not yet taken off the interpreter's account. It spends them first.
    pub(crate) credit: Cell<usize>,
    pub(crate) overdraft: Overdraft,
    pub(crate) observer: Option<Rc<dyn Observer>>,
    pub(super) is_stepping: Cell<bool>,
    holds_others: Cell<bool>,
    heap: NonNull<Heap>,
    world: NonNull<World>,
    pub(super) locals: Locals,
    /// The interpreter's states that this thread has used, by `bucket_of`.
    states: RefCell<[KnownStates; STATE_BUCKETS]>,
    /// The pointer in `CURRENT` aliases every `&mut Thread`, which the compiler allows for a type that is not `Unpin`.
    _aliased: PhantomPinned,
}

crate::sync::thread_local! {
    static CURRENT: Cell<*const Thread> = const { Cell::new(ptr::null()) };
}

/// The attached thread, for code that is not passed one, such as `Drop`. Such code may only read it or use its cells.
#[inline(always)]
pub(crate) fn current<'a>() -> &'a Thread {
    try_current().expect("objects are used only on an attached thread")
}

#[inline(always)]
pub(crate) fn try_current<'a>() -> Option<&'a Thread> {
    // SAFETY: `Switch` sets `CURRENT` only while that thread is alive and attached.
    unsafe { CURRENT.get().as_ref() }
}

/// Switches the OS thread to another `Thread`, or detaches it if given null. Dropping the `Switch` switches back.
pub(super) struct Switch(*const Thread);

impl Switch {
    pub(super) fn to(thread: *const Thread) -> Switch {
        try_current().inspect(|previous| previous.suspend_sections());
        let previous = CURRENT.replace(thread);
        // SAFETY: both are boxed threads of this OS thread, kept alive by callers further up the stack.
        unsafe {
            if let Some(previous) = previous.as_ref() {
                previous.stepping_depth.set(NOT_STEPPING);
                previous.attachment.detach();
            }
            HEAP.set(thread.as_ref().map_or(ptr::null(), |thread| thread.heap.as_ptr()));
            thread.as_ref().inspect(|thread| thread.attachment.attach());
        }
        Switch(previous)
    }
}

impl Drop for Switch {
    fn drop(&mut self) {
        std::mem::forget(Switch::to(self.0));
    }
}

/// Runs `body` with the current thread, if any, detached. The `Send` bound keeps `body` from capturing a `Value`.
pub fn while_detached<R>(body: impl FnOnce() -> R + Send) -> R {
    let _switch = Switch::to(ptr::null());
    body()
}

/// How other threads find a [`Thread`] while they have it stopped.
#[derive(Default)]
pub struct ThreadLink {
    thread: AtomicPtr<Thread>,
    /// The name that thread dumps show.
    pub name: parking_lot::Mutex<String>,
    /// The thread is an [`IdleThread`](super::IdleThread), which dumps leave out.
    pub is_idle: std::sync::atomic::AtomicBool,
}

/// All of an interpreter's heaps, and those that no thread is using.
#[derive(Default)]
pub(crate) struct Heaps {
    all: Vec<NonNull<Heap>>,
    idle: Vec<NonNull<Heap>>,
}

// SAFETY: a heap is used by one thread at a time, and changes hands only under the lock of `World::heaps`.
unsafe impl Send for Heaps {}

impl Drop for Heaps {
    fn drop(&mut self) {
        // SAFETY: `BoundThread::new` leaked each heap from a box, and every thread has ended.
        self.all.iter().for_each(|heap| drop(unsafe { Box::from_raw(heap.as_ptr()) }));
    }
}

/// Owns a [`Thread`], which is attached only inside [`BoundThread::enter`].
pub struct BoundThread(pub(super) NonNull<Thread>);

impl BoundThread {
    /// Ties a registered thread to the calling OS thread.
    pub fn new(registration: Registration<Python>) -> BoundThread {
        let mut bound = BoundThread::without_hooks(registration);
        // Monitoring may be on already.
        bound.enter(|t| (t.world().engine.refresh_hooks)(t));
        bound
    }

    /// Like `new`, for the first thread of a copy, which must be given its settings before it copies any hook.
    pub fn without_hooks(registration: Registration<Python>) -> BoundThread {
        let attachment = registration.bind();
        let world = attachment.interpreter().data();
        world.main_thread.get_or_init(|| attachment.state().id());
        let mut heaps = world.heaps.lock();
        let heap = heaps.idle.pop().unwrap_or_else(|| {
            heaps.all.push(NonNull::from(Box::leak(Heap::new())));
            heaps.all[heaps.all.len() - 1]
        });
        // Until two threads have existed at once, there is one heap, and the thread that has it owns every local
        // object.
        let has_other_threads = heaps.all.len() > 1;
        drop(heaps);
        let thread = Thread {
            world: NonNull::from(world),
            attachment,
            frames: FrameStack {
                current: ptr::null_mut(),
                top: ptr::null_mut(),
                limit: ptr::null_mut(),
                is_observed: false,
                has_hooks: false,
                wanted_events: 0,
                halt_value: None,
                halt_reason: 0,
            },
            handled: Handled::default(),
            attributes: AttributeCache::new(),
            mask: None,
            scopes: Vec::new(),
            job_depth: 0,
            alarm: Alarm::default(),
            ownership: Ownership::default(),
            cleanup: RefCell::default(),
            is_cleanup_due: Cell::new(false),
            has_parked_cleanup: Cell::new(false),
            cleanup_depth: 0,
            drop_depth: Cell::new(0),
            deferred_drops: RefCell::default(),
            sections: Sections::default(),
            is_collecting: false,
            stepping_depth: Cell::new(NOT_STEPPING),
            saved_error: Cell::new(None),
            call_account: None,
            credit: Cell::new(0),
            overdraft: Overdraft::default(),
            observer: None,
            is_stepping: Cell::new(false),
            holds_others: Cell::new(false),
            heap,
            locals: Locals::default(),
            states: RefCell::default(),
            _aliased: PhantomPinned,
        };
        let mut bound = BoundThread(NonNull::from(Box::leak(Box::new(thread))));
        let pointer = bound.0.as_ptr();
        bound.enter(|t| {
            t.attachment.state().data().thread.store(pointer, Release);
            if has_other_threads && !t.world().is_threaded() {
                t.with_others_stopped(None, |t, _| t.publish_interpreter());
            }
        });
        bound
    }

    /// Runs `body` attached. A thread that this OS thread had entered before is detached meanwhile.
    pub fn enter<R>(&mut self, body: impl FnOnce(&mut Thread) -> R) -> R {
        let _switch = Switch::to(self.0.as_ptr());
        // SAFETY: `&mut self` keeps the thread from being entered twice.
        let thread = unsafe { self.0.as_mut() };
        // `holds_others` is set here only once the interpreter has been frozen or destroyed.
        if !thread.holds_others() {
            thread.release_dropped_handles();
        }
        let result = body(thread);
        thread.give_back_credit();
        result
    }

    /// Frees every object without running Python code. No other thread may ever attach again.
    pub fn destroy_interpreter(mut self) {
        self.enter(Thread::leave);
        // SAFETY: the list is empty, as an interpreter that was not frozen has no such objects.
        unsafe { self.free_objects(&[]) };
    }

    /// Like `destroy_interpreter`, and also frees the objects that an image has made immortal.
    ///
    /// # Safety
    /// `frozen` must list each of those once, and no other interpreter may use them any more.
    pub(crate) unsafe fn free_objects(mut self, frozen: &[*mut Header]) {
        self.enter(|t| {
            t.states.borrow_mut().iter_mut().for_each(Vec::clear);
            drop(std::mem::take(&mut t.world().states.lock().0));
            t.world().origin.as_ref().inspect(|origin| origin.release_copies());
            t.world().classes.release_retired();
            t.attachment.drain();
            // These finalisers will never run, and their objects are about to be freed.
            t.cleanup.take().into_iter().for_each(std::mem::forget);
            t.holds_others.set(true);
            // SAFETY: the caller's promise.
            unsafe { collector::free_everything(frozen, t) };
            t.cleanup.take().into_iter().for_each(std::mem::forget);
        });
    }
}

impl Drop for BoundThread {
    fn drop(&mut self) {
        self.enter(|t| {
            t.attachment.end_job();
            t.leave();
            t.attachment.drain();
            t.leave();
            t.attachment.state().data().thread.store(ptr::null_mut(), Release);
        });
        // SAFETY: `new` leaked the thread from a box. It is now detached, and holds no value.
        let thread = unsafe { Box::from_raw(self.0.as_ptr()) };
        thread.world().heaps.lock().idle.push(thread.heap);
    }
}

pub(crate) trait AnyState: Any {
    fn trace_state(&self, tracer: &mut Tracer<'_>);
    fn copy_state(&self, copier: &mut Copier<'_>) -> Copied<Box<dyn AnyState>>;
}

impl<T: Trace + 'static> AnyState for T {
    fn trace_state(&self, tracer: &mut Tracer<'_>) {
        self.trace(tracer);
    }

    fn copy_state(&self, copier: &mut Copier<'_>) -> Copied<Box<dyn AnyState>> {
        Ok(Box::new(self.copy_with(copier)?))
    }
}

/// The interpreter's roots: one value of each type that [`Thread::state`] has been asked for.
#[derive(Default)]
pub(crate) struct States(Vec<(TypeId, Box<dyn AnyState>)>);

// SAFETY: the states are published before a second thread runs, and are dropped only by an attached thread.
unsafe impl Send for States {}

impl States {
    /// Each state. It lives as long as its interpreter.
    pub fn all(&self) -> impl Iterator<Item = (TypeId, NonNull<dyn AnyState>)> {
        self.0.iter().map(|(kind, state)| (*kind, NonNull::from(&**state)))
    }

    pub fn find(&self, kind: TypeId) -> Option<NonNull<dyn AnyState>> {
        self.all().find(|known| known.0 == kind).map(|known| known.1)
    }

    /// Adds the state, unless there is one of its kind, and gives the one that there now is.
    pub fn add(&mut self, kind: TypeId, state: Box<dyn AnyState>) -> NonNull<dyn AnyState> {
        self.find(kind).unwrap_or_else(|| {
            self.0.push((kind, state));
            NonNull::from(&*self.0[self.0.len() - 1].1)
        })
    }
}

impl Drop for States {
    fn drop(&mut self) {
        if try_current().is_none() {
            // Values cannot be dropped without a thread. Their memory is freed with the heaps.
            self.0.drain(..).for_each(std::mem::forget);
        }
    }
}

/// A pointer to an interpreter's only `T`. Like a value, it may be used only on that interpreter's attached threads.
pub struct State<T>(NonNull<T>);

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for State<T> {}

impl<T> std::ops::Deref for State<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: states are boxed, and live as long as the interpreter.
        unsafe { self.0.as_ref() }
    }
}

impl Thread {
    pub const FRAME_OFFSET: usize = offset_of!(Thread, frames.current);
    pub const TOP_OFFSET: usize = offset_of!(Thread, frames.top);
    pub const LIMIT_OFFSET: usize = offset_of!(Thread, frames.limit);
    pub const HEAP_OFFSET: usize = offset_of!(Thread, heap);
    pub const HAS_CLEANUP_OFFSET: usize = offset_of!(Thread, is_cleanup_due);

    /// The thread that was attached when a fatal signal came. `Dying` proves that its borrowers will never run again.
    pub fn cut_short(_: &pyweft_system::faults::Dying) -> Option<&Thread> {
        try_current()
    }

    /// Drops all the thread's locals, and runs the finalisers that this triggers.
    pub(crate) fn leave(&mut self) {
        self.drop_locals(true);
    }

    #[inline(always)]
    pub fn world(&self) -> &World {
        // SAFETY: the attachment keeps the interpreter alive.
        unsafe { self.world.as_ref() }
    }

    pub fn interpreter(&self) -> &Interpreter {
        self.attachment.interpreter()
    }

    #[inline(always)]
    pub(crate) fn heap(&self) -> &Heap {
        // SAFETY: heaps live as long as the interpreter.
        unsafe { self.heap.as_ref() }
    }

    /// Visits every heap. The world must be stopped.
    pub(crate) fn each_heap(&self, mut visit: impl FnMut(&Heap)) {
        assert!(self.holds_others());
        let all = self.world().heaps.lock().all.clone();
        // SAFETY: heaps live as long as the interpreter, and the caller has stopped their threads.
        all.iter().for_each(|heap| visit(unsafe { heap.as_ref() }));
    }

    /// Reclaims the blocks that were returned to this thread's heap or to an idle heap. Returns whether there were any.
    pub(crate) fn reclaim_returned_blocks(&self) -> bool {
        let heaps = self.world().heaps.lock();
        // SAFETY: heaps live as long as the interpreter, and no thread can take an idle one while the lock is held.
        heaps.idle.iter().chain([&self.heap]).filter(|heap| unsafe { heap.as_ref().reclaim_returned() }).count() > 0
    }

    pub fn request(&self, requests: Requests) {
        self.attachment.state().request(requests);
    }

    /// The interpreter's only `T`, made on first use. It is a root, and is published with the interpreter.
    #[inline]
    pub fn state<T: Trace + Default + 'static>(&self) -> State<T> {
        let kind = TypeId::of::<T>();
        let known = self.states.borrow()[bucket_of(kind)].iter().find(|known| known.0 == kind).map(|known| known.1);
        State(known.unwrap_or_else(|| self.find_state(kind, || Box::new(T::default()))).cast())
    }

    #[cold]
    fn find_state(&self, kind: TypeId, make: fn() -> Box<dyn AnyState>) -> NonNull<dyn AnyState> {
        let known = self.world().states.lock().find(kind);
        let state = known.or_else(|| crate::heap::image::copy_state(kind, self)).unwrap_or_else(|| {
            let made = make();
            if self.world().is_threaded() {
                crate::heap::trace::publish_with(&mut |tracer| (*made).trace_state(tracer));
            }
            self.world().states.lock().add(kind, made)
        });
        self.states.borrow_mut()[bucket_of(kind)].push((kind, state));
        state
    }

    /// Publishes the interpreter's roots. The only thread calls this before it starts a second one.
    pub fn publish_interpreter(&self) {
        let world = self.world();
        if !world.is_threaded() {
            let states = world.states.lock();
            crate::heap::trace::publish_with(&mut |tracer| {
                states.0.iter().for_each(|state| (*state.1).trace_state(tracer))
            });
            drop(states);
            self.publish(&world.classes.all());
            weak::publish_those_to_immortals(self);
            world.is_threaded.store(true, Release);
        }
    }

    /// Runs `body` detached. It cannot capture a `Value`, and cannot be interrupted, so it must not block for long.
    pub fn detached<R>(&mut self, body: impl FnOnce() -> R + Send) -> R {
        self.observe_at(OUTSIDE, || Access::Write);
        while_detached(body)
    }

    /// Declares that no other thread will ever attach.
    pub(crate) fn remain_alone(&self) {
        self.holds_others.set(true);
    }

    pub(crate) fn holds_others(&self) -> bool {
        self.holds_others.get()
    }

    /// Runs `body` with the world stopped. Returns `None` if stopping the other threads takes longer than `timeout`.
    pub fn with_others_stopped<R>(
        &mut self,
        timeout: Option<Duration>,
        body: impl FnOnce(&Thread, &Stopped<'_, Python>) -> R,
    ) -> Option<R> {
        let stopped = self.attachment.stop_all(timeout)?;
        let outer = self.holds_others.replace(true);
        let result = body(self, &stopped);
        self.holds_others.set(outer);
        Some(result)
    }

    /// The `Thread` of `other`, if `stopped` covers it. Publish any value that is taken from it.
    pub fn held<'a>(&'a self, other: &ThreadState<Python>, stopped: &'a Stopped<'_, Python>) -> Option<&'a Thread> {
        if !stopped.covers(other) {
            return None;
        }
        // SAFETY: a thread clears its link while attached, before it is freed, and it cannot attach while stopped.
        unsafe { other.data().thread.load(Acquire).as_ref() }
    }
}
