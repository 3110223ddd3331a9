//! The states of a generator, and what goes in and out when it is resumed.

use pyweft_compiler::bytecode::{Instr, flags};
use pyweft_objects::prelude::*;

use crate::{Frame, Generator};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum State {
    Created,
    Suspended,
    Running,
    Finished,
}

pub enum Resumption {
    Send(Value),
    /// Raised in the generator's own frame, whatever it delegates to. It gets its context there.
    Throw(Raised),
    /// What it delegates to has returned this.
    DelegateReturned(Value),
}

pub enum Outcome {
    Yielded(Value),
    /// Yielded by what it delegates to or awaits.
    Delegated(Value),
    Returned(Value),
}

impl Outcome {
    #[inline(always)]
    pub(crate) fn into_value(self) -> Value {
        let (Outcome::Returned(value) | Outcome::Yielded(value) | Outcome::Delegated(value)) = self;
        value
    }
}

impl Generator {
    /// Why a generator in `state` could not be entered.
    #[cold]
    pub(crate) fn refusal(&self, state: State) -> Raised {
        match state {
            State::Running if self.code.has_flag(flags::ASYNC_GENERATOR) => {
                value_error("asynchronous generator is already running")
            }
            State::Running => value_error(format!("{} already executing", self.kind_name())),
            State::Finished => runtime_error("cannot reuse already awaited coroutine"),
            _ => recursion_error(""),
        }
    }
}

impl Frame {
    /// Whether raising `GeneratorExit` in this suspended frame could run any code.
    pub(crate) fn would_notice_closing(&self) -> bool {
        self.code().bytecode().handler_at(self.position()).is_some()
            || matches!(self.instruction(), Instr::Delegate { .. })
    }

    /// What the frame is delegating to or awaiting.
    pub fn delegate(&self) -> Option<Value> {
        let Instr::Delegate { iterator, .. } = *self.instruction() else { return None };
        self.register(iterator).get()
    }
}
