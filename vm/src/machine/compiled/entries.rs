//! The ways into machine code.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use pyweft_objects::Raw;
use pyweft_objects::prelude::*;
use pyweft_profile::Unit;

use super::escapes::take_reason;
use crate::Generator;
use crate::generator::{Outcome, State};
use crate::jit::{Advice, Tier};
use crate::machine::dispatch::{Cursor, Op, Reason, halt};
use crate::machine::operations::{Enter, Jump, Jumps, Operation, Repeat};
use crate::machine::{At, Context, Exit, Frame, Halt, Owned, Run, calls, driver, form, generator, stack};

/// See [`Unit`].
pub(in crate::machine) type Entry = unsafe extern "C" fn(*mut Thread, *const Frame, *const Op) -> Raw;

/// What compiled callers call while a function has no machine code.
extern "C" fn interpret(_: *mut Thread, _: *const Frame, _: *const Op) -> Raw {
    Raw::EMPTY
}

/// Every version of a code object's machine code. An old one may still be running, so all are freed with the code.
#[derive(Default)]
pub(crate) struct Installed(Vec<Unit>);

impl Installed {
    pub fn units(&self) -> &[Unit] {
        &self.0
    }
}

/// A code object's current machine code. Other machine code reads it too.
pub(crate) struct EntryCell(AtomicPtr<u8>);

impl Default for EntryCell {
    fn default() -> EntryCell {
        EntryCell(AtomicPtr::new(EntryCell::none()))
    }
}

impl EntryCell {
    /// A static holds the address, since a function may have several.
    #[inline(always)]
    fn none() -> *mut u8 {
        static NONE: Entry = interpret;
        NONE as *mut u8
    }

    #[inline(always)]
    fn get(&self) -> Option<Entry> {
        let entry = self.0.load(Acquire);
        // SAFETY: `install` stores only the start of a unit.
        (entry != EntryCell::none()).then(|| unsafe { std::mem::transmute::<*mut u8, Entry>(entry) })
    }

    /// `unit` and `installed` must be this cell's code's, which `Tier` sees to.
    pub fn install(&self, unit: Unit, installed: &mut Installed) {
        let start = unit.code.start();
        installed.0.push(unit);
        self.0.store(start.cast_mut(), Release);
    }

    pub fn clear(&self) {
        self.0.store(EntryCell::none(), Release);
    }

    pub fn address(&self) -> u64 {
        self.0.as_ptr().expose_provenance() as u64
    }
}

/// The argument with which machine code takes over the running frame where it is, if it may. It assumes that its inlined
/// calls fit on the frame stack, and that a frame at its start has nothing but its arguments.
#[inline(always)]
fn admit(frame: &Frame, t: &Thread) -> Option<*const Op> {
    let is_at_start = frame.pc.get() == frame.linked().ops.as_ptr();
    if frame.flags.get() & Frame::DISTURBED != 0 {
        std::hint::cold_path();
        (!is_at_start).then(|| frame.flags.set(frame.flags.get() & !Frame::DISTURBED))?;
    }
    has_room(t).then(|| if is_at_start { ptr::null() } else { frame.pc.get() })
}

#[inline(always)]
fn has_room(t: &Thread) -> bool {
    let (top, limit) = t.frames.room();
    top.addr().wrapping_sub(1) < limit.addr() && t.attachment.has_room_for_compiled_code()
}

/// The machine code that may take over a suspended frame just after its `Yield`, if there is any.
#[inline(always)]
pub(in crate::machine) fn entry_to_resume(frame: &Frame, t: &Thread) -> Option<Entry> {
    let is_free = !(t.has_cleanup() | t.frames.is_observed) && frame.flags.get() == 0;
    frame.code().tier.entry.get().filter(|_| is_free && has_room(t))
}

/// Runs a frame that has just been pushed or resumed for native code.
///
/// # Safety
/// As for [`driver::run`].
#[inline(always)]
pub(in crate::machine) unsafe fn run_entered(t: &mut Thread) -> PyResult<Outcome> {
    // SAFETY: the caller's promise.
    unsafe {
        match driver::running(t).code().tier.entry.get() {
            Some(entry) => run_compiled(entry, t),
            None => driver::run(None, t),
        }
    }
}

/// # Safety
/// As for `run_entered`, and `entry` must be the running frame's.
#[inline(always)]
unsafe fn run_compiled(entry: Entry, t: &mut Thread) -> PyResult<Outcome> {
    // SAFETY: the caller's promise.
    unsafe {
        let frame = driver::running(t);
        let is_free = !(t.has_cleanup() | t.frames.is_observed) && Cursor::of(frame, 0, t).0.as_delegate().is_none();
        let admitted = if is_free { admit(frame, t) } else { None };
        let Some(operation) = admitted else {
            t.run_cleanup();
            return driver::run_from(if t.frames.is_observed { Reason::Observed } else { Reason::OutOfFuel }, t);
        };
        run_admitted(entry, frame, operation, t)
    }
}

/// # Safety
/// As for `run_compiled`, and `admit` or `entry_to_resume` must have allowed it for this running frame and operation.
#[inline(always)]
pub(in crate::machine) unsafe fn run_admitted(
    entry: Entry,
    frame: &Frame,
    operation: *const Op,
    t: &mut Thread,
) -> PyResult<Outcome> {
    // SAFETY: the caller's promise. Machine code that returns a value has left the frame running, with no variables if
    // it is a function's, and at the `Yield` if it is a generator's.
    unsafe {
        let Some(value) = entry(t, frame, operation).into_owned() else {
            return driver::run_from(take_reason(t), t);
        };
        if frame.generator.get().is_empty() {
            stack::pop_plain(frame, 0, t);
            Ok(Outcome::Returned(value))
        } else {
            Generator::suspend(frame, State::Suspended, t);
            Ok(Outcome::Yielded(value))
        }
    }
}

impl Context<'_> {
    /// Counts an entry or a pass of a loop, and says whether the code needs the JIT's attention.
    #[inline(always)]
    pub fn is_hot(&self) -> bool {
        self.frame().code().tier.count()
    }
}

/// `plain` is the operation's form that does not count, for when the code will never be compiled.
impl At<'_, Enter> {
    #[inline(always)]
    pub fn start_hot(self, run: Run<'_>, plain: fn(At<'_, Enter>, Run<'_>) -> Halt) -> Halt {
        let start = self.0;
        self.go_hot(start, run, plain)
    }
}

impl At<'_, Jump> {
    #[inline(always)]
    pub fn repeat_hot(self, run: Run<'_>, plain: fn(At<'_, Jump>, Run<'_>) -> Halt) -> Halt {
        let head = self.0.offset(self.target().0 as isize);
        self.go_hot(head, run, plain)
    }
}

impl At<'_, Repeat> {
    #[inline(always)]
    pub fn repeat_hot(self, run: Run<'_>, plain: fn(At<'_, Repeat>, Run<'_>) -> Halt) -> Halt {
        let head = self.0.offset(self.head.0.0 as isize);
        self.go_hot(head, run, plain)
    }
}

impl<I: Operation<Any = I>> At<'_, I> {
    #[inline(always)]
    fn go_hot(self, start: Cursor, run: Run<'_>, plain: fn(At<'_, I>, Run<'_>) -> Halt) -> Halt {
        if run.frame().code().tier.is_abandoned() {
            self.install(form(&*self, plain));
            return self.dispatch(run);
        }
        hot(start, run)
    }
}

/// Goes on at `start`, which is the frame's `Enter` or the head of a loop, and has been polled for.
#[inline(never)]
fn hot(start: Cursor, run: Run<'_>) -> Halt {
    start.save(&run);
    let frame = run.frame();
    let entry = frame.code().tier.entry.get();
    let Some((entry, operation)) = entry.and_then(|entry| Some((entry, admit(frame, run.t)?))) else {
        if entry.is_none() && Tier::advise(frame.code(), run.0.t) == Advice::Record {
            return Halt(Reason::Record);
        }
        return if frame.position() == 0 { start.next() } else { start }.go(run);
    };
    // SAFETY: as in `run_compiled`.
    unsafe {
        let value = entry(ptr::from_mut(run.0.t), frame, operation);
        if value.is_empty() {
            Halt(take_reason(run.0.t))
        } else if !frame.generator.get().is_empty() {
            generator::suspend_in_loop(start, run, value)
        } else if frame.exit.get() == Exit::Initializer && value != Raw::NONE {
            refuse_result(run, Owned::new(value))
        } else {
            calls::finish_returning(start, run, value, 0)
        }
    }
}

/// Raises in the caller of an `__init__` that has returned something.
///
/// # Safety
/// The frame must be plain, and have no variables left.
#[cold]
unsafe fn refuse_result(run: Run<'_>, value: Owned) -> Halt {
    // SAFETY: the caller's promise.
    unsafe { stack::pop_plain(run.frame(), 0, run.0.t) };
    halt(Reason::Raised, super::escapes::refusal(value), run.0.t)
}
