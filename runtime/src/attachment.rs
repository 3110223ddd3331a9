//! The part of a thread that only the thread itself touches: attaching, polling, and the limits on recursion.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use crate::coordinator::Coordinator;
use crate::counting::Increments;
use crate::reclaim::Backlog;
use crate::sync::MutexGuard;
use crate::sync::atomic::{AtomicU32, fence};
use crate::{InterpreterState, Payloads, Registration, Requests, ThreadState, os};

/// A thread's own handle on the runtime. Dropping it detaches and unregisters the thread.
///
/// A thread is *attached* while it may touch objects, and *detached* while it blocks or runs foreign code.
pub struct Attachment<P: Payloads> {
    pub(crate) increments: Increments<P::Object>,
    pub(crate) backlog: RefCell<Backlog<P>>,
    /// A copy of `Member::has_backlog`, which can be read without the coordinator's lock.
    pub(crate) has_backlog: Cell<bool>,
    /// Time spent held at safepoints, which does not count towards a grace period.
    pub(crate) time_held: Cell<Duration>,
    pub(crate) registration: Registration<P>,
    interpreter: Arc<InterpreterState<P>>,
    is_attached: Cell<bool>,
    depth: Cell<usize>,
    /// Shared with the interpreter, unless this thread has a limit of its own.
    recursion_limit: Arc<AtomicUsize>,
    stack_floor: usize,
    /// Compiled code recurses on the machine stack only down to here, so that native code keeps most of its budget.
    compiled_floor: usize,
    /// The addresses of the request word and of the recursion limit, since the layout of an `Arc` is private.
    request_address: usize,
    limit_address: usize,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl<P: Payloads> Attachment<P> {
    /// For compiled code, here and in the next three.
    pub const DEPTH_OFFSET: usize = offset_of!(Self, depth);
    pub const COMPILED_FLOOR_OFFSET: usize = offset_of!(Self, compiled_floor);
    pub const REQUEST_ADDRESS_OFFSET: usize = offset_of!(Self, request_address);
    pub const LIMIT_ADDRESS_OFFSET: usize = offset_of!(Self, limit_address);

    pub(crate) fn new(registration: Registration<P>) -> Self {
        registration.state().bind();
        let (stack_floor, compiled_floor) = stack_floors();
        Self {
            request_address: std::ptr::from_ref::<AtomicU32>(&registration.state().requests).expose_provenance(),
            limit_address: Arc::as_ptr(&registration.state().interpreter().recursion_limit).expose_provenance(),
            increments: Increments::new(),
            backlog: RefCell::new(Backlog::new()),
            has_backlog: Cell::new(false),
            time_held: Cell::new(Duration::ZERO),
            interpreter: Arc::clone(registration.state().interpreter()),
            recursion_limit: Arc::clone(&registration.state().interpreter().recursion_limit),
            registration,
            is_attached: Cell::new(false),
            depth: Cell::new(0),
            stack_floor,
            compiled_floor,
            stays_on_its_thread: PhantomData,
        }
    }

    /// Moves this thread to the calling OS thread and its current stack. The thread must be detached and idle.
    #[inline]
    pub fn rebind(&mut self) {
        self.state().bind();
        (self.stack_floor, self.compiled_floor) = stack_floors();
    }

    /// Gives the thread a new id. On return, whatever was sent to the old id is in the inbox, for `end_job` to remove.
    pub fn renew_id(&self) {
        self.take_id(crate::thread::new_id());
    }

    /// Like [`renew_id`](Self::renew_id), with an id that some thread has given up, and that no other has taken since.
    pub fn take_id(&self, id: u64) {
        let state = self.state();
        let _no_sender = state.renaming.lock();
        state.id.store(id, Relaxed);
        self.interpreter.coordinator.lock().members.rename(self.registration.place, id);
    }

    /// The part of this thread that others may touch.
    #[inline]
    pub fn state(&self) -> &Arc<ThreadState<P>> {
        self.registration.state()
    }

    /// The interpreter that lists this thread.
    #[inline]
    pub fn interpreter(&self) -> &Arc<InterpreterState<P>> {
        &self.interpreter
    }

    /// Whether this thread may touch objects.
    #[inline]
    pub fn is_attached(&self) -> bool {
        self.is_attached.get()
    }

    /// Gains the right to touch objects. Waits while a safepoint holds this thread. Does nothing if already attached.
    pub fn attach(&self) {
        if !self.is_attached() {
            self.enter(self.wait_until_free(self.interpreter.coordinator.lock()));
        }
    }

    /// Gives up the right to touch objects. This is a quiescent point, but frees nothing. Does nothing if detached.
    pub fn detach(&self) {
        if self.is_attached() {
            drop(self.leave());
        }
    }

    pub(crate) fn enter(&self, mut coordinator: MutexGuard<'_, Coordinator<P>>) {
        coordinator.enter(self.registration.place);
        self.interpreter.publish_attached_count(&coordinator);
        let has_other_threads = coordinator.attached.len() > 1;
        drop(coordinator);
        if has_other_threads {
            // Pairs with the fence in `confirm_alone`: either the thread that was alone sees this thread in
            // `attached_count`, or this thread sees every slot that the other had emptied.
            fence(SeqCst);
        }
        self.is_attached.set(true);
    }

    pub(crate) fn leave(&self) -> MutexGuard<'_, Coordinator<P>> {
        self.increments.flush();
        self.is_attached.set(false);
        let mut coordinator = self.interpreter.coordinator.lock();
        coordinator.leave(self.registration.place);
        if self.has_backlog.replace(false) {
            self.backlog.borrow_mut().abandon(&mut coordinator);
            coordinator.announce_ready_work();
        } else if coordinator.attached.len() == 1 {
            coordinator.announce_ready_work();
        }
        self.interpreter.publish_attached_count(&coordinator);
        if coordinator.stop.is_some() {
            self.interpreter.coordinator_changed.notify_all();
        }
        coordinator
    }

    pub(crate) fn wait_until_free<'a>(
        &self,
        mut coordinator: MutexGuard<'a, Coordinator<P>>,
    ) -> MutexGuard<'a, Coordinator<P>> {
        if !coordinator.holds(self.state().first_id()) {
            return coordinator;
        }
        let since = Instant::now();
        coordinator.held_back += 1;
        while coordinator.holds(self.state().first_id()) {
            coordinator = self.interpreter.coordinator_changed.wait(coordinator, None);
        }
        coordinator.held_back -= 1;
        if coordinator.held_back == 0 {
            self.interpreter.coordinator_changed.notify_all();
        }
        self.time_held.set(self.time_held.get() + since.elapsed());
        coordinator
    }

    /// Polls: returns whether any request is pending for this thread.
    #[inline]
    pub fn has_requests(&self) -> bool {
        self.request_word().load(Relaxed) != 0
    }

    /// The word that [`has_requests`](Self::has_requests) compares with zero.
    #[inline]
    pub fn request_word(&self) -> &AtomicU32 {
        &self.state().requests
    }

    /// Clears the embedder's `requests`, and returns whether any of them was set.
    #[inline]
    pub fn take_request(&self, requests: Requests) -> bool {
        self.state().is_asked(requests) && self.state().clear(requests)
    }

    /// Does the runtime's part of a poll, if requested: stops at a safepoint, passes a quiescent point, and applies the
    /// deferred work that is ready.
    #[inline]
    pub fn serve(&self) {
        if self.take_request(Requests::SERVE) {
            self.drain();
        }
    }

    /// How many Python frames this thread may have.
    #[inline]
    pub fn recursion_limit(&self) -> usize {
        self.recursion_limit.load(Relaxed)
    }

    /// This thread's own recursion limit, or `None` if it uses the interpreter's.
    pub fn own_recursion_limit(&self) -> Option<usize> {
        (!Arc::ptr_eq(&self.recursion_limit, &self.interpreter.recursion_limit)).then(|| self.recursion_limit())
    }

    /// Gives this thread its own recursion limit. `None` restores the interpreter's.
    pub fn set_own_recursion_limit(&mut self, limit: Option<usize>) {
        if limit != self.own_recursion_limit() {
            self.recursion_limit =
                limit.map_or_else(|| Arc::clone(&self.interpreter.recursion_limit), |limit| Arc::new(limit.into()));
            self.limit_address = Arc::as_ptr(&self.recursion_limit).expose_provenance();
        }
    }

    /// Counts one more Python frame. Returns false, and counts nothing, if that would exceed the recursion limit.
    #[inline]
    pub fn enter_frame(&self) -> bool {
        let depth = self.depth.get();
        let fits = depth < self.recursion_limit();
        if fits {
            self.depth.set(depth + 1);
        }
        fits
    }

    /// As `enter_frame`, for a frame that the limit has already been checked for.
    #[inline]
    pub fn count_frame(&self) {
        self.depth.set(self.depth.get() + 1);
    }

    /// Undoes one successful [`enter_frame`](Self::enter_frame).
    #[inline]
    pub fn leave_frame(&self) {
        self.depth.set(self.depth.get() - 1);
    }

    /// How many Python frames are active.
    #[inline]
    pub fn depth(&self) -> usize {
        self.depth.get()
    }

    /// Whether native code may recurse one step further.
    #[inline]
    pub fn has_stack_room(&self) -> bool {
        stack_pointer() > self.stack_floor
    }

    /// Whether compiled code may take more of the machine stack.
    #[inline]
    pub fn has_room_for_compiled_code(&self) -> bool {
        stack_pointer() > self.compiled_floor
    }

    /// The bytes of machine stack that are left above the safety margin.
    pub fn stack_room(&self) -> usize {
        stack_pointer().saturating_sub(self.stack_floor)
    }
}

impl<P: Payloads> Drop for Attachment<P> {
    fn drop(&mut self) {
        // A thread that has stopped this one may be reading its frames, so wait until the stop ends.
        let coordinator = if self.is_attached() { self.leave() } else { self.interpreter.coordinator.lock() };
        drop(self.wait_until_free(coordinator));
    }
}

/// Taking a local's address also keeps the caller from ending with a tail call. So endless recursion that checks the
/// stack does use it up, and cannot become an endless loop.
#[inline(always)]
fn stack_pointer() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    marker.as_ptr().addr()
}

/// The lowest addresses at which the calling thread may still start a step of native recursion, and compiled code.
fn stack_floors() -> (usize, usize) {
    const KIB: usize = 1024;
    /// The size assumed for a stack whose bounds the system does not know, such as a coroutine's.
    const UNKNOWN_SIZE: usize = 128 * KIB;
    /// A cap is needed because an unlimited main stack is reported as all the free address space below it.
    const LARGEST_SIZE: usize = 1024 * 1024 * KIB;
    thread_local! {
        // Cached, because on the main thread the C library finds the bounds by reading the process's memory map.
        static BOUNDS: Option<Range<usize>> = os::stack_bounds();
    }
    let here = stack_pointer();
    let known = BOUNDS.with(Clone::clone).filter(|bounds| bounds.contains(&here));
    let size = known.map_or(UNKNOWN_SIZE, |bounds| (here - bounds.start).min(LARGEST_SIZE));
    let margin = (size / 4).clamp(48 * KIB, 256 * KIB);
    (here.saturating_sub(size) + margin, here.saturating_sub(size.saturating_sub(margin) / 8))
}
