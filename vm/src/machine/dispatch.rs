//! Operations in memory, and how one form hands over to the next.
//!
//! A form is a function that does one instruction and ends by calling the next one's form. An optimising compiler makes
//! that call a jump, but nothing obliges it to. So each call burns fuel, and the chain returns when that runs out.
//! The call stays a call if the address of a local has escaped, so a form does such work in an out-of-line helper.
//!
//! A form checks its guards before it changes anything, so that on a miss another form can start afresh.
//! An empty register fails every guard.

use std::cell::UnsafeCell;
use std::hint::cold_path;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{ControlFlow, Deref, DerefMut};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU8};

use pyweft_objects::Raw;
use pyweft_objects::prelude::*;

use super::operands::{Link, is_part_of};
use super::operations::{Delegate, Kind, LoadGlobal, Operation, Yield};
use super::{Context, Flow, Frame, Linked, Owned};
use crate::generator::Outcome;

const MOST_FUEL: usize = if cfg!(debug_assertions) { 4 } else { 1024 };
/// More stack than any form takes, even unoptimised.
const STACK_PER_FORM: usize = 8 << 10;
/// How often an operation may be specialised. After that it keeps a form that handles everything, so that threads which
/// disagree about it stop writing to it.
const MOST_SPECIALISATIONS: u8 = 16;

/// One instruction as it runs: a record from [`operations`](super::operations), and the form that it has now.
#[repr(C, align(32))]
pub(super) struct Op {
    record: UnsafeCell<[MaybeUninit<u64>; 3]>,
    form: AtomicPtr<()>,
}

// SAFETY: only the atomic parts of an operation change after linking. Names are immortal or published, and constants
// are as local or shared as the code that holds them.
unsafe impl Send for Linked {}
// SAFETY: as above.
unsafe impl Sync for Linked {}

/// The first byte of every record. It counts the specialisations that are left, or marks a [`Yield`] or a [`Delegate`].
/// Resuming and finishing a generator must recognise those two, and they never specialise.
#[repr(transparent)]
pub(super) struct Header(AtomicU8);

impl Header {
    const YIELD: u8 = u8::MAX;
    const DELEGATE: u8 = u8::MAX - 1;

    pub(super) fn of(kind: Kind) -> Header {
        Header(AtomicU8::new(match kind {
            Kind::Yield => Header::YIELD,
            Kind::Delegate => Header::DELEGATE,
            _ => MOST_SPECIALISATIONS,
        }))
    }
}

impl Op {
    /// An operation with no operands, which runs the general form.
    pub(super) fn general() -> Op {
        Op { record: [MaybeUninit::new(0); 3].into(), form: AtomicPtr::new(general as Entry as *mut ()) }
    }

    /// Gives a general operation its record.
    pub(super) fn write<I: Operation>(&mut self, record: I) -> (&I, &Op) {
        const { assert!(size_of::<I>() <= size_of::<[u64; 3]>() && align_of::<I>() <= align_of::<u64>()) };
        // SAFETY: the record fits, as the assertion shows.
        unsafe {
            self.record.get().cast::<I>().write(record);
            (&*self.record.get().cast(), self)
        }
    }

    /// # Safety
    /// `write` must have given the operation a record of this type.
    pub(super) unsafe fn record<I: Operation>(&self) -> &I {
        // SAFETY: the caller's promise.
        unsafe { &*self.record.get().cast() }
    }

    /// Makes `form` this operation's form, unless it was made for another.
    #[inline(always)]
    pub(super) fn install<I>(&self, form: Form<I>) {
        self.form.store(form.entry_for(self) as *mut (), Relaxed);
    }

    #[inline(always)]
    fn header(&self) -> &AtomicU8 {
        // SAFETY: every record starts with a `Header`, and a general operation with a zero byte.
        unsafe { &*self.record.get().cast() }
    }

    #[inline(always)]
    pub(super) fn as_yield(&self) -> Option<&Yield> {
        // SAFETY: only a `Yield` has this header.
        (self.header().load(Relaxed) == Header::YIELD).then(|| unsafe { &*self.record.get().cast() })
    }

    /// # Safety
    /// The instruction must be a `LoadGlobal` or a `LoadName`.
    pub(super) unsafe fn as_load_global(&self) -> Option<&LoadGlobal> {
        // SAFETY: these two never count a specialisation, so only an operation that was left general has a zero there.
        (self.header().load(Relaxed) != 0).then(|| unsafe { &*self.record.get().cast() })
    }
}

/// A form whose type has been erased. `At` is a transparent wrapper, so the two have one calling convention.
type Entry = fn(Cursor, Run<'_>) -> Halt;

/// A form that has been checked against one operation's operands.
pub struct Form<I> {
    entry: Entry,
    op: *const I,
}

impl<I> Clone for Form<I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<I> Copy for Form<I> {}

impl<I> Form<I> {
    #[inline(always)]
    fn entry_for(self, op: *const Op) -> Entry {
        if ptr::addr_eq(self.op, op) { self.entry } else { general }
    }
}

/// Readies `function` to run as `op`'s form. If what it assumes about the operands is false, the general form runs.
#[inline(always)]
pub fn form<I: Operation>(op: &I::Any, function: fn(At<'_, I>, Run<'_>) -> Halt) -> Form<I::Any> {
    // SAFETY: assumptions do not change a record's layout, and `fits` relies on none of them.
    let fits = unsafe { &*ptr::from_ref(op).cast::<I>() }.fits();
    debug_assert!(fits, "a form assumes something false about its operands");
    // SAFETY: see `Entry`.
    let entry = unsafe { std::mem::transmute::<fn(At<'_, I>, Run<'_>) -> Halt, Entry>(function) };
    Form { entry: if fits { entry } else { general }, op }
}

/// What a chain of forms returns. Only this module can make one, so a form has to end through a method of [`At`].
#[must_use]
pub struct Halt(pub(super) Reason);

/// All but the first four leave a value in `FrameStack::halt_value`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Reason {
    OutOfFuel = 0,
    /// A hook has been set.
    Observed,
    /// The running frame is to be recorded for the JIT.
    Record,
    /// A helper of compiled code has panicked, and the panic must go on outside that code.
    Panicked,
    Raised,
    /// The frame that native code was waiting for has stopped, here and in the next two.
    Returned,
    Yielded,
    Delegated,
    /// The [`Flow`] of a general form, here and below.
    Return,
    Yield,
    Relay,
    Reraise,
    ReraiseAtOrigin,
}

#[inline(always)]
pub(super) fn halt(reason: Reason, value: impl Into<Owned>, t: &mut Thread) -> Halt {
    std::mem::forget(std::mem::replace(&mut t.frames.halt_value, value.into().into_value()));
    Halt(reason)
}

/// Goes on from a halt for this `reason`, until native code has its outcome or something needs the driver.
///
/// # Safety
/// There must be a running frame, and no other eval loop may be running it.
#[inline(always)]
pub(super) unsafe fn run_forms(mut reason: Reason, t: &mut Thread) -> ControlFlow<Outcome, PyResult<Flow>> {
    let fuel = (t.attachment.stack_room() / STACK_PER_FORM).min(MOST_FUEL) + 1;
    loop {
        // SAFETY: the caller's promise, and each of these two reasons leaves a frame running.
        reason = unsafe {
            match reason {
                Reason::OutOfFuel => {
                    let (at, run) = Cursor::running(fuel, t);
                    at.entry()(at, run).0
                }
                Reason::Record => super::compiled::record(t),
                Reason::Observed => return ControlFlow::Continue(Ok(Flow::Entered)),
                _ => break,
            }
        };
    }
    let value = t.frames.halt_value.take().unwrap_or(Value::NONE);
    ControlFlow::Continue(Ok(match reason {
        Reason::Returned => return ControlFlow::Break(Outcome::Returned(value)),
        Reason::Yielded => return ControlFlow::Break(Outcome::Yielded(value)),
        Reason::Delegated => return ControlFlow::Break(Outcome::Delegated(value)),
        Reason::Return => Flow::Return(value),
        Reason::Yield => Flow::Yield(value),
        Reason::Relay => Flow::Relay(value),
        Reason::Reraise | Reason::ReraiseAtOrigin => {
            Flow::Reraise { raised: as_raised(value), at_origin: reason == Reason::ReraiseAtOrigin }
        }
        _ => return ControlFlow::Continue(Err(as_raised(value))),
    }))
}

#[inline(never)]
fn as_raised(exception: Value) -> Raised {
    exception.into_ref().map_or_else(|_| crate::general::malformed(), Raised::resume)
}

/// A [`Context`], with the right to end the form.
pub struct Run<'t>(pub(super) Context<'t>);

impl<'t> Deref for Run<'t> {
    type Target = Context<'t>;

    #[inline(always)]
    fn deref(&self) -> &Context<'t> {
        &self.0
    }
}

impl DerefMut for Run<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// An operation, and how many more forms may run before the chain returns.
///
/// Invariant: it is used only with the [`Run`] of a frame whose code contains the operation. The operation after it
/// exists too, since linking ends the code with a spare one whose general form panics.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub(super) pc: *const Op,
    pub(super) fuel: usize,
}

impl Cursor {
    /// Where `frame` last recorded that it was.
    ///
    /// # Safety
    /// It must be the running frame, and no other eval loop may be running it.
    #[inline(always)]
    pub(super) unsafe fn of<'t>(frame: &Frame, fuel: usize, t: &'t mut Thread) -> (Cursor, Run<'t>) {
        // SAFETY: the caller's promise.
        (Cursor { pc: frame.pc.get(), fuel }, Run(unsafe { Context::new(frame, t) }))
    }

    /// # Safety
    /// There must be a running frame, and no other eval loop may be running it.
    #[inline(always)]
    pub(super) unsafe fn running(fuel: usize, t: &mut Thread) -> (Cursor, Run<'_>) {
        // SAFETY: the caller's promise.
        unsafe { Cursor::of(&*t.frames.current().cast(), fuel, t) }
    }

    #[inline(always)]
    fn op(&self) -> &Op {
        // SAFETY: the type's invariant.
        unsafe { &*self.pc }
    }

    #[inline(always)]
    fn entry(self) -> Entry {
        // SAFETY: only entries are stored there.
        unsafe { std::mem::transmute::<*mut (), Entry>(self.op().form.load(Relaxed)) }
    }

    #[inline(always)]
    pub(super) fn next(self) -> Cursor {
        self.offset(size_of::<Op>() as isize)
    }

    #[inline(always)]
    pub(super) fn as_delegate(&self) -> Option<&Delegate> {
        // SAFETY: only a `Delegate` has this header.
        (self.op().header().load(Relaxed) == Header::DELEGATE).then(|| unsafe { &*self.pc.cast() })
    }

    #[inline(always)]
    pub(super) fn at_position(self, position: u32, run: &Run<'_>) -> Cursor {
        Cursor { pc: &run.frame().linked().ops[position as usize], ..self }
    }

    #[inline(always)]
    pub(super) fn offset(self, bytes: isize) -> Cursor {
        Cursor { pc: self.pc.wrapping_byte_offset(bytes), ..self }
    }

    #[inline(always)]
    pub(super) fn save(self, run: &Run<'_>) {
        run.frame().pc.set(self.pc);
    }

    /// Runs the operation at which `frame` is, and no other. With `is_general`, it does not use a specialised form.
    ///
    /// # Safety
    /// As for `of`.
    #[inline(always)]
    pub(super) unsafe fn run_one(frame: &Frame, is_general: bool, t: &mut Thread) -> Reason {
        // SAFETY: the caller's promise.
        let (at, run) = unsafe { Cursor::of(frame, 1, t) };
        if is_general { general(at, run).0 } else { at.entry()(at, run).0 }
    }

    /// Runs this operation's form.
    #[inline(always)]
    pub(super) fn go(mut self, run: Run<'_>) -> Halt {
        self.fuel -= 1;
        if self.fuel == 0 {
            cold_path();
            self.save(&run);
            return Halt(Reason::OutOfFuel);
        }
        self.entry()(self, run)
    }

    /// As `go`, after something that may have dropped a value or called back. The frame's position has been saved.
    #[inline(always)]
    pub(super) fn resume(self, run: Run<'_>) -> Halt {
        if run.t.has_cleanup() | run.t.frames.is_observed {
            cold_path();
            return attend(self, run);
        }
        self.go(run)
    }

    /// Drops up to three values that this operation is done with, and goes on at `to`.
    #[inline(always)]
    pub(super) fn drop_and_go<const N: usize>(self, to: Cursor, run: Run<'_>, spent: [Owned; N]) -> Halt {
        const { assert!(N <= 3) };
        let spent = ManuallyDrop::new(spent);
        let raw = |index: usize| if index < N { spent[index].raw() } else { Raw::EMPTY };
        macro_rules! release {
            ($first:expr, $second:expr, $third:expr) => {
                // SAFETY: the references are owned, and each is given up once.
                unsafe {
                    if !$first.try_release(run.t) {
                        self.save(&run);
                        if !$second.is_object() && !$third.is_object() {
                            return release_one_and_resume(to, run, $first);
                        }
                        return release_and_resume(to, $first, run.0.t, $second, $third);
                    }
                }
            };
        }
        release!(raw(0), raw(1), raw(2));
        release!(raw(1), raw(2), Raw::EMPTY);
        release!(raw(2), Raw::EMPTY, Raw::EMPTY);
        to.go(run)
    }

    /// Puts `value` in a register, drops the two spent values, and goes on to the next operation.
    ///
    /// # Safety
    /// The frame must have that register.
    #[inline(always)]
    pub(super) unsafe fn produce(
        self,
        run: Run<'_>,
        register: usize,
        value: Owned,
        [first, second]: [Owned; 2],
    ) -> Halt {
        // SAFETY: the caller's promise, and owning `run` has ended every borrow.
        let old = unsafe { run.swap(register, value) };
        if old.is_object() {
            cold_path();
            return self.drop_and_go(self.next(), run, [first, second, old]);
        }
        std::mem::forget(old);
        self.drop_and_go(self.next(), run, [first, second])
    }

    /// Runs something that may push a frame, as a general form may, and goes wherever that leads.
    #[inline(always)]
    pub(super) fn follow_flow(self, run: Run<'_>, execute: impl FnOnce(&Frame, &mut Thread) -> PyResult<Flow>) -> Halt {
        self.save(&run);
        match flatten(run.frame(), run.0.t, execute) {
            Followed::Next => self.next().resume(run),
            Followed::Entered => {
                let t = run.0.t;
                t.run_cleanup();
                // SAFETY: this frame is still running, or has called the one that is.
                let (to, run) = unsafe { Cursor::running(self.fuel, t) };
                if run.t.frames.is_observed { Halt(Reason::Observed) } else { to.go(run) }
            }
            Followed::Halt(reason) => Halt(reason),
        }
    }
}

/// The operation that a form is running. It derefs to the operands, and its methods in
/// [`endings`](super::endings) are the ways to end the form.
///
/// Each ending consumes this and the [`Run`], so that no operand and no borrow is used once other code has run.
#[repr(transparent)]
pub struct At<'a, I>(pub(super) Cursor, PhantomData<&'a I>);

impl<I> Deref for At<'_, I> {
    type Target = I;

    #[inline(always)]
    fn deref(&self) -> &I {
        // SAFETY: a form is installed only in an operation whose record is an `I`.
        unsafe { &*self.0.pc.cast() }
    }
}

/// Specialising and deoptimising.
impl<'a, I: Operation> At<'a, I> {
    /// Forgets what the form assumed, so that one which assumes nothing can take over.
    #[inline(always)]
    pub fn any(self) -> At<'a, I::Any> {
        At(self.0, PhantomData)
    }

    #[inline(always)]
    pub fn can_specialise(&self) -> bool {
        self.0.op().header().load(Relaxed) > 0
    }

    /// Installs the form that `choose` gives. The last time that this is allowed, it installs `fallback` for good.
    #[inline(always)]
    pub fn specialise(&self, fallback: Form<I>, choose: impl FnOnce() -> Form<I>) {
        const { assert!(!matches!(I::KIND, Kind::Yield | Kind::Delegate)) };
        let header = self.0.op().header();
        if let Some(left) = header.load(Relaxed).checked_sub(1) {
            header.store(left, Relaxed);
            self.install(if left == 0 { fallback } else { choose() });
        }
    }

    /// Installs `form`, without counting that towards the limit on specialisations.
    #[inline(always)]
    pub fn install(&self, form: Form<I>) {
        self.0.op().install(form);
    }

    /// Runs the operation with `form`, this once.
    #[inline(always)]
    pub fn run_as(self, form: Form<I>, run: Run<'_>) -> Halt {
        form.entry_for(self.0.pc)(self.0, run)
    }

    /// Runs the operation with the form that it has now.
    #[inline(always)]
    pub fn dispatch(self, run: Run<'_>) -> Halt {
        self.0.go(run)
    }

    /// Deoptimises, this once: a guard has failed, so the general form runs the instruction.
    #[inline(always)]
    pub fn miss(self, run: Run<'_>) -> Halt {
        cold_path();
        general(self.0, run)
    }

    /// Moves to the operation that an operand leads to, for a form that does the work of both.
    #[inline(always)]
    pub fn move_to<L: Link>(self, link: impl FnOnce(&I) -> &L) -> At<'a, L::To> {
        let to = ptr::from_ref(linked_from(&*self, link(&self)));
        At(Cursor { pc: self.0.pc.with_addr(to.addr()), ..self.0 }, PhantomData)
    }
}

/// The operation that an operand of `op` leads to.
#[inline(always)]
pub fn linked_from<'a, L: Link>(op: &'a impl Operation, link: &'a L) -> &'a L::To {
    assert!(is_part_of(link, op));
    // SAFETY: linking checked that there is such an operation at this distance.
    unsafe { &*ptr::with_exposed_provenance(ptr::from_ref(op).addr().wrapping_add_signed(link.distance())) }
}

/// # Safety
/// `value` must be an owned object, and `to` must be in the running frame.
#[inline(never)]
pub(super) unsafe fn release_one_and_resume(to: Cursor, run: Run<'_>, value: Raw) -> Halt {
    // SAFETY: the caller's promise.
    unsafe { value.release_slowly() };
    to.resume(run)
}

/// It finds the frame again, because all six argument registers are in use.
///
/// # Safety
/// The three values must be owned or empty, and `to` must be in the running frame.
#[inline(never)]
pub(super) unsafe fn release_and_resume(to: Cursor, first: Raw, t: &mut Thread, second: Raw, third: Raw) -> Halt {
    // SAFETY: the caller's promise.
    let (_, run) = unsafe {
        first.release();
        second.release();
        third.release();
        Cursor::running(to.fuel, t)
    };
    to.resume(run)
}

/// Runs the finalisers that are due, and leaves the rest to the driver if a hook has been set.
#[cold]
#[inline(never)]
fn attend(to: Cursor, run: Run<'_>) -> Halt {
    run.0.t.run_cleanup();
    if run.t.frames.is_observed {
        run.frame().previous.set(run.frame().position());
        to.save(&run);
        return Halt(Reason::Observed);
    }
    to.go(run)
}

/// The form that every instruction has.
#[inline(never)]
#[expect(clippy::redundant_closure, reason = "passing the function itself adds a call through a shim")]
fn general(at: Cursor, run: Run<'_>) -> Halt {
    at.follow_flow(run, |frame, t| crate::general::execute_inline(frame, t))
}

/// A [`Flow`] that is small enough to come back in a register.
enum Followed {
    Next,
    Entered,
    Halt(Reason),
}

#[inline(never)]
fn flatten(frame: &Frame, t: &mut Thread, execute: impl FnOnce(&Frame, &mut Thread) -> PyResult<Flow>) -> Followed {
    let (reason, value) = match execute(frame, t) {
        Ok(Flow::Next) => {
            assert!(ptr::addr_eq(t.frames.current(), frame), "a form pushed a frame and did not enter it");
            return Followed::Next;
        }
        Ok(Flow::Entered) => return Followed::Entered,
        Ok(Flow::Return(value)) => (Reason::Return, value),
        Ok(Flow::Yield(value)) => (Reason::Yield, value),
        Ok(Flow::Relay(value)) => (Reason::Relay, value),
        Ok(Flow::Reraise { raised, at_origin }) => {
            (if at_origin { Reason::ReraiseAtOrigin } else { Reason::Reraise }, raised.into_exception().into())
        }
        Err(raised) => (Reason::Raised, raised.into_exception().into()),
    };
    Followed::Halt(halt(reason, value, t).0)
}
