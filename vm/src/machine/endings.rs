//! The ways in which a form ends: it stores a result, jumps, raises, or hands over to the next form.

use std::hint::cold_path;

use pyweft_objects::prelude::*;

use super::dispatch::{Cursor, Reason, halt, release_one_and_resume};
use super::operands::Place;
use super::operations::{Jumps, Operation, Produces};
use super::{At, Flow, Frame, Halt, Owned, Run};

/// Endings for a form that has neither dropped a value nor called back.
impl<I: Operation> At<'_, I> {
    #[inline(always)]
    pub fn next(self, run: Run<'_>) -> Halt {
        self.0.next().go(run)
    }

    /// As `next`, after dropping up to three values in order.
    #[inline(always)]
    pub fn next_dropping<const N: usize>(self, run: Run<'_>, spent: [Owned; N]) -> Halt {
        self.0.drop_and_go(self.0.next(), run, spent)
    }

    /// Empties the registers of the first two inputs, if the instruction takes them.
    #[inline(always)]
    fn spend_inputs(&self, run: &mut Run<'_>) -> [Owned; 2] {
        let first = if let Some(input) = self.input(0) { run.spend(&input) } else { Owned::EMPTY };
        [first, if let Some(input) = self.input(1) { run.spend(&input) } else { Owned::EMPTY }]
    }
}

impl<I: Produces> At<'_, I> {
    /// Drops the inputs that the instruction takes, stores its result, and goes on.
    #[inline(always)]
    pub fn produce(self, mut run: Run<'_>, value: impl Into<Owned>) -> Halt {
        let (value, spent) = (value.into(), self.spend_inputs(&mut run));
        self.produce_dropping(run, value, spent)
    }

    /// As `produce`, if there is a result. Otherwise it misses.
    #[inline(always)]
    pub fn produce_or_miss(self, run: Run<'_>, value: Option<impl Into<Owned>>) -> Halt {
        match value {
            Some(value) => self.produce(run, value),
            None => self.miss(run),
        }
    }

    /// As `produce`, but leaves the inputs alone. That suits inputs that are inline numbers, or have been taken.
    #[inline(always)]
    pub fn produce_only(self, run: Run<'_>, value: impl Into<Owned>) -> Halt {
        self.produce_dropping(run, value, [Owned::EMPTY, Owned::EMPTY])
    }

    /// As `produce_only`, and drops these values.
    #[inline(always)]
    pub fn produce_dropping(self, run: Run<'_>, value: impl Into<Owned>, spent: [Owned; 2]) -> Halt {
        // SAFETY: linking checked the register.
        unsafe { self.0.produce(run, self.result().locate().index, value.into(), spent) }
    }
}

impl<I: Jumps> At<'_, I> {
    #[inline(always)]
    fn at_target(&self) -> Cursor {
        self.0.offset(self.target().0 as isize)
    }

    #[inline(always)]
    pub fn jump(self, run: Run<'_>) -> Halt {
        self.at_target().go(run)
    }

    #[inline(always)]
    pub fn jump_dropping(self, run: Run<'_>, spent: Owned) -> Halt {
        self.0.drop_and_go(self.at_target(), run, [spent])
    }

    /// Drops the inputs that the instruction takes, and jumps if `condition` holds.
    #[inline(always)]
    pub fn branch(self, mut run: Run<'_>, condition: bool) -> Halt {
        let spent = self.spend_inputs(&mut run);
        match condition {
            true => self.0.drop_and_go(self.at_target(), run, spent),
            false => self.0.drop_and_go(self.0.next(), run, spent),
        }
    }

    /// As `branch`, but leaves the inputs alone.
    #[inline(always)]
    pub fn branch_only(self, run: Run<'_>, condition: bool) -> Halt {
        if condition { self.jump(run) } else { self.next(run) }
    }

    /// As `branch_only`, after a drop or a callback.
    #[inline(always)]
    pub fn resume_and_branch(self, run: Run<'_>, condition: bool) -> Halt {
        if condition { self.at_target() } else { self.0.next() }.resume(run)
    }
}

/// Endings for a form that may have dropped a value or called back. They run any finaliser that is due.
impl<I: Operation> At<'_, I> {
    #[inline(always)]
    pub fn resume(self, run: Run<'_>) -> Halt {
        self.0.next().resume(run)
    }

    /// Stores the result and goes on, or raises.
    #[inline(always)]
    pub fn finish(self, run: Run<'_>, result: PyResult<Value>) -> Halt
    where
        I: Produces,
    {
        // SAFETY: linking checked the register, and the register owned its old value.
        unsafe {
            match result.map(|value| run.swap(self.result().index, value.into()).into_raw()) {
                Ok(old) if old.is_object() => release_one_and_resume(self.0.next(), run, old),
                Ok(_) => self.resume(run),
                Err(raised) => self.raise(run, raised),
            }
        }
    }

    /// As `finish`, for what [`Context::operate`](super::Context::operate) gives.
    #[inline(always)]
    pub fn finish_or_miss(self, run: Run<'_>, result: Option<PyResult<Value>>) -> Halt
    where
        I: Produces,
    {
        match result {
            Some(result) => self.finish(run, result),
            None => self.miss(run),
        }
    }

    /// As `finish`, for an instruction with no result.
    #[inline(always)]
    pub fn conclude(self, run: Run<'_>, result: PyResult<()>) -> Halt {
        match result {
            Ok(()) => self.resume(run),
            Err(raised) => self.raise(run, raised),
        }
    }

    #[inline(always)]
    pub fn conclude_or_miss(self, run: Run<'_>, result: Option<PyResult<()>>) -> Halt {
        match result {
            Some(result) => self.conclude(run, result),
            None => self.miss(run),
        }
    }

    #[inline(always)]
    pub fn raise(self, run: Run<'_>, raised: Raised) -> Halt {
        cold_path();
        self.0.save(&run);
        halt(Reason::Raised, raised.into_exception().into_value(), run.0.t)
    }

    #[cold]
    #[inline(never)]
    pub fn out_of_memory(self, run: Run<'_>) -> Halt {
        self.0.save(&run);
        self.raise(run, memory_error())
    }

    /// Goes on unwinding, with no new traceback entry. With `at_origin`, the frame ends where the exception arose.
    #[inline(always)]
    pub fn reraise(self, run: Run<'_>, exception: Ref<BaseException>, at_origin: bool) -> Halt {
        self.0.save(&run);
        halt(if at_origin { Reason::ReraiseAtOrigin } else { Reason::Reraise }, exception.into_value(), run.0.t)
    }

    /// Ends as a general form does, so `execute` may push a frame.
    #[inline(always)]
    pub fn execute(self, run: Run<'_>, execute: impl FnOnce(&I, &Frame, &mut Thread) -> PyResult<Flow>) -> Halt {
        let op = &*self;
        self.0.follow_flow(run, move |frame, t| execute(op, frame, t))
    }
}
