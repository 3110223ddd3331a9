//! What specialised forms run on.
//!
//! A form is a function that does one instruction and ends by calling the next one's form. An optimising compiler makes
//! that call a jump, but nothing obliges it to. So each call burns fuel, and the chain returns when that runs out.
//! The call stays a call if the address of a local has escaped, so whatever lends a value does it in a helper.
//!
//! Rules for forms, which the functions here rely on:
//! 1. A form checks its guards before it changes anything, so that on a miss another form starts afresh.
//!    An empty register fails every guard. Registers and jumps are not checked, since code is verified.
//! 2. An uncounted pointer, such as an [`Input`], is counted or done with before anything is dropped.
//! 3. An input is lent to code that can call back only if it is a temporary or a constant: a callback can rebind a
//!    variable through `f_locals`.

use std::hint::cold_path;
use std::ops::ControlFlow;

use pyweft_objects::prelude::*;
use pyweft_objects::{Peeked, Raw};

use super::site::{Input, Site};
use super::{Flow, Op};
use crate::frame::Frame;
use crate::generator::Outcome;

pub(super) type Form = fn(Site, Run<'_>) -> Halt;

const MOST_FUEL: usize = if cfg!(debug_assertions) { 4 } else { 1024 };
/// More stack than any form takes, even unoptimised.
const STACK_PER_FORM: usize = 8 << 10;

/// Why a chain of forms has returned. All but the first two leave a value in `FrameStack::parting`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Halt {
    OutOfFuel,
    /// A hook has been set.
    Observed,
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

/// Runs instructions until native code has its outcome, or something needs the driver.
#[inline(always)]
pub(super) fn run(t: &mut Thread) -> ControlFlow<Outcome, PyResult<Flow>> {
    let fuel = (t.attachment.stack_room() / STACK_PER_FORM).min(MOST_FUEL) + 1;
    let halt = loop {
        let at = Site::running(t);
        match at.op().form()(at, Run { t, fuel }) {
            Halt::OutOfFuel => {}
            Halt::Observed => return ControlFlow::Continue(Ok(Flow::Entered)),
            halt => break halt,
        }
    };
    // SAFETY: `Run::halt` has left a value there, which for the halts that raise is an exception.
    let (value, raised) = unsafe {
        let parting = t.frames.parting;
        (
            move || parting.into_owned().unwrap_unchecked(),
            move || Raised::resume(std::mem::transmute::<Raw, Ref<BaseException>>(parting)),
        )
    };
    ControlFlow::Continue(Ok(match halt {
        Halt::Returned => return ControlFlow::Break(Outcome::Returned(value())),
        Halt::Yielded => return ControlFlow::Break(Outcome::Yielded(value())),
        Halt::Delegated => return ControlFlow::Break(Outcome::Delegated(value())),
        Halt::Return => Flow::Return(value()),
        Halt::Yield => Flow::Yield(value()),
        Halt::Relay => Flow::Relay(value()),
        Halt::Reraise | Halt::ReraiseAtOrigin => {
            Flow::Reraise { raised: raised(), at_origin: halt == Halt::ReraiseAtOrigin }
        }
        _ => return ControlFlow::Continue(Err(raised())),
    }))
}

/// The thread, and how many more forms may run before the chain returns.
pub(super) struct Run<'t> {
    pub t: &'t mut Thread,
    fuel: usize,
}

impl Run<'_> {
    /// Goes on at `to`, which is in the running frame.
    #[inline(always)]
    pub fn go(mut self, to: Site) -> Halt {
        self.fuel -= 1;
        if self.fuel == 0 {
            cold_path();
            to.save();
            return Halt::OutOfFuel;
        }
        to.op().form()(to, self)
    }

    /// Drops up to three owned or empty values that the instruction `at` is done with, and goes on.
    #[inline(always)]
    pub fn leave<const N: usize>(self, at: Site, to: Site, spent: [Raw; N]) -> Halt {
        let spent = [0, 1, 2].map(|index| if index < N { spent[index] } else { Raw::EMPTY });
        macro_rules! release {
            ($first:expr, $second:expr, $third:expr) => {
                // SAFETY: the caller owns it.
                if !unsafe { $first.try_release(self.t) } {
                    at.save();
                    return release_and_go(to.pc, $first, self, $second, $third);
                }
            };
        }
        release!(spent[0], spent[1], spent[2]);
        release!(spent[1], spent[2], Raw::EMPTY);
        release!(spent[2], Raw::EMPTY, Raw::EMPTY);
        self.go(to)
    }

    /// Puts an owned value in register `a`, and goes on to the next instruction.
    #[inline(always)]
    pub fn produce<const N: usize>(self, at: Site, value: Raw, spent: [Raw; N]) -> Halt {
        self.produce_in(at, at.op().a, value, spent)
    }

    #[inline(always)]
    pub fn produce_in<const N: usize>(self, at: Site, register: u16, value: Raw, spent: [Raw; N]) -> Halt {
        let [first, second] = [0, 1].map(|index| if index < N { spent[index] } else { Raw::EMPTY });
        let old = at.swap(register, value);
        if old.is_object() {
            cold_path();
            return self.leave(at, at.next(), [first, second, old]);
        }
        self.leave(at, at.next(), [first, second])
    }

    /// Counts what has been read from a counted slot, spends `source` and produces it. Misses if it is empty.
    #[inline(always)]
    pub fn produce_copy(self, at: Site, value: impl Into<Peeked>, source: Option<Input>) -> Halt {
        // SAFETY: rule 2.
        let Some(value) = (unsafe { value.into().try_own(self.t) }) else { return self.miss(at) };
        self.produce(at, value, [source.map_or(Raw::EMPTY, Input::spend)])
    }

    #[inline(always)]
    pub fn branch<const N: usize>(self, at: Site, condition: bool, spent: [Raw; N]) -> Halt {
        if condition { self.leave(at, at.target(), spent) } else { self.leave(at, at.next(), spent) }
    }

    /// As `go`, after something that may have dropped a value or called back. The frame's place has been saved.
    #[inline(always)]
    pub fn resume(self, to: Site) -> Halt {
        if self.t.has_cleanup() | self.t.frames.is_observed {
            cold_path();
            return attend(to, self);
        }
        self.go(to)
    }

    /// As `resume`, wherever the running frame is.
    #[inline(always)]
    pub fn enter(self) -> Halt {
        self.t.run_cleanup();
        let to = Site::running(self.t);
        if self.t.frames.is_observed { Halt::Observed } else { self.go(to) }
    }

    /// Produces or raises the result of something that may have called back.
    #[inline(always)]
    pub fn finish(self, at: Site, result: PyResult<Value>) -> Halt {
        match result.map(|value| at.swap(at.op().a, value.into_raw())) {
            Ok(old) if old.is_object() => release_and_go(at.next().pc, old, self, Raw::EMPTY, Raw::EMPTY),
            Ok(_) => self.resume(at.next()),
            Err(raised) => self.raise(raised),
        }
    }

    /// As `finish`, for what [`Site::operate`] gives.
    #[inline(always)]
    pub fn finish_or_miss(self, at: Site, result: Option<PyResult<Value>>) -> Halt {
        match result {
            Some(result) => self.finish(at, result),
            None => self.miss(at),
        }
    }

    /// As `finish`, for an instruction with no result.
    #[inline(always)]
    pub fn conclude(self, at: Site, result: PyResult<()>) -> Halt {
        match result {
            Ok(()) => self.resume(at.next()),
            Err(raised) => self.raise(raised),
        }
    }

    #[inline(always)]
    pub fn conclude_or_miss(self, at: Site, result: Option<PyResult<()>>) -> Halt {
        match result {
            Some(result) => self.conclude(at, result),
            None => self.miss(at),
        }
    }

    #[inline(always)]
    pub fn miss(self, at: Site) -> Halt {
        cold_path();
        general(at, self)
    }

    #[inline(always)]
    pub fn raise(self, raised: Raised) -> Halt {
        cold_path();
        self.halt(Halt::Raised, raised.into_exception().into_value().into_raw())
    }

    #[inline(always)]
    pub fn halt(self, halt: Halt, owned: Raw) -> Halt {
        self.t.frames.parting = owned;
        halt
    }
}

#[inline(never)]
fn release_and_go(pc: *const Op, first: Raw, run: Run<'_>, second: Raw, third: Raw) -> Halt {
    // SAFETY: the caller owned them.
    unsafe {
        first.release();
        second.release();
        third.release();
    }
    let frame = run.t.frames.current.cast();
    run.resume(Site { pc, frame })
}

/// Runs the finalisers that are due, and leaves the rest to the driver if a hook has been set.
#[cold]
#[inline(never)]
fn attend(to: Site, run: Run<'_>) -> Halt {
    run.t.run_cleanup();
    if run.t.frames.is_observed {
        to.frame().previous.set(to.frame().position());
        to.save();
        return Halt::Observed;
    }
    run.go(to)
}

/// The form that every instruction has.
#[inline(never)]
pub(super) fn general(at: Site, run: Run<'_>) -> Halt {
    at.save();
    match execute(at.frame(), run.t) {
        Followed::Next => run.resume(at.next()),
        Followed::Entered => run.enter(),
        Followed::Halt(halt) => halt,
    }
}

enum Followed {
    Next,
    Entered,
    Halt(Halt),
}

#[inline(never)]
fn execute(frame: &Frame, t: &mut Thread) -> Followed {
    let (halt, parting) = match crate::general::execute_inline(frame, t) {
        Ok(Flow::Next) => return Followed::Next,
        Ok(Flow::Entered) => return Followed::Entered,
        Ok(Flow::Return(value)) => (Halt::Return, value),
        Ok(Flow::Yield(value)) => (Halt::Yield, value),
        Ok(Flow::Relay(value)) => (Halt::Relay, value),
        Ok(Flow::Reraise { raised, at_origin }) => {
            (if at_origin { Halt::ReraiseAtOrigin } else { Halt::Reraise }, raised.into_exception().into())
        }
        Err(raised) => (Halt::Raised, raised.into_exception().into()),
    };
    t.frames.parting = parting.into_raw();
    Followed::Halt(halt)
}
