//! Guards: long timeouts that are there only in case something hangs, and so expire only when no thread can run.
//!
//! Every long timeout is taken for a guard at first. One more run then *probes* it: it expires at once, and a [`Probe`]
//! follows the thread. If the program notices that and carries on, the timeout is no guard, and can expire at any moment.

use std::time::Duration;

use pyweft_checker::ThreadNumber;
use pyweft_compiler::bytecode::{Instr, Operand};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::unobserved;
use pyweft_vm::Frame;

use crate::code::{Origin, function_name};
use crate::stage::{Player, Readiness, Stage};

/// How long a thread that could run may be kept from it. A timeout that is no longer than this is never a guard.
pub(crate) const LONGEST_STALL: Duration = Duration::from_millis(250);
const MOST_INSTRUCTIONS: u32 = 200_000;

/// A guard's time is measured by what each thread sleeps, since a thread that can run takes none.
#[derive(Clone)]
pub(crate) struct Guard {
    pub length: Duration,
    /// How long each thread had rested when the wait began.
    pub rested_before: Vec<Duration>,
}

impl Guard {
    /// What is left of it once this thread has rested so long in all.
    pub fn left_after(&self, thread: usize, rested: Duration) -> Duration {
        self.length.saturating_sub(rested - self.rested_before.get(thread).copied().unwrap_or_default())
    }
}

impl Stage {
    pub fn time_left(&self, guard: &Guard) -> Duration {
        let left = self.players.iter().enumerate().map(|(thread, player)| guard.left_after(thread, player.rested));
        left.min().unwrap_or_default()
    }

    /// The threads that wait under a guard which cannot expire yet, each with the time that is left.
    pub fn guards(&self) -> impl Iterator<Item = (Duration, ThreadNumber, &Guard)> {
        let guarded = self.numbered().filter(|(_, player)| !player.is_due);
        guarded.filter_map(|(number, player)| player.pause.guard.as_ref().map(|it| (self.time_left(it), number, it)))
    }

    /// The thread whose guard must expire, because nothing else can happen in the time that it has left.
    pub fn expiring_guard(&self) -> Option<ThreadNumber> {
        let (left, thread, guard) = self.guards().min_by_key(|(left, number, _)| (*left, *number))?;
        let can_go_first = |(number, player): (ThreadNumber, &Player)| match player.pause.readiness {
            _ if self.is_ready(&player.pause) || player.pause.may_expire => true,
            Readiness::Resting { length, .. } => length <= guard.left_after(number.into(), player.rested),
            Readiness::HeldBack | Readiness::Listening => !left.is_zero(),
            Readiness::Exiting => true,
            _ => false,
        };
        (!self.numbered().any(can_go_first)).then_some(thread)
    }

    /// Lets the guards that end at about the same time as this thread's expire too, in any order.
    pub fn expire_guard(&mut self, thread: ThreadNumber) {
        let guards: Vec<_> = self.guards().map(|(left, number, _)| (left, number)).collect();
        let Some(&(first, _)) = guards.iter().find(|(_, number)| *number == thread) else { return };
        for (length, number) in guards.into_iter().filter(|(left, _)| *left <= first.saturating_add(LONGEST_STALL)) {
            let player = &mut self.players[usize::from(number)];
            player.is_due = true;
            player.pause.readiness = Readiness::Resting { until: self.clock.saturating_add(length), length };
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The program's call, at this position, has not ended yet.
    Calling(u32),
    /// The call has returned, and the program has kept its result.
    Returned,
    /// The program has thrown the result away.
    Ignored,
    /// After that, it has asked whether a thread is alive.
    Asked,
    Unwinding,
    Noticed,
}

/// Follows a thread whose wait has just timed out.
pub(crate) struct Probe {
    state: State,
    /// That of the program's frame that made the call.
    depth: usize,
    /// Whoever ignores that it has not got a lock carries on without it.
    is_for_lock: bool,
    instructions: u32,
}

/// Whether the handler is for this exception in particular. One that takes any failure only passes it on.
fn catches(frame: &Frame, exception: &Value, class: Operand) -> bool {
    let Some(caught) = frame.peek_operand(class) else { return false };
    let classes = caught.downcast::<Tuple>().map_or(std::slice::from_ref(&caught), |classes| classes.items());
    let is_general = |class: &Type| {
        [exceptions::Exception::class(), exceptions::AssertionError::class()].iter().any(|it| it.is_subclass_of(class))
    };
    classes
        .iter()
        .filter_map(Value::downcast::<Type>)
        .any(|class| !is_general(class) && exception.class().is_subclass_of(class))
}

/// Whether the instruction branches on this truth value.
fn tests(frame: &Frame, truth: bool) -> bool {
    let (Instr::JumpIf { value, .. } | Instr::JumpIfCompare { left: value, .. }) = *frame.instruction() else {
        return false;
    };
    frame.peek_operand(value).is_some_and(|value| value.is(&Value::from(truth)))
}

impl Probe {
    pub fn new(caller: &Frame, is_for_lock: bool) -> Probe {
        Probe { state: State::Calling(caller.position()), depth: caller.stack().count(), is_for_lock, instructions: 0 }
    }

    /// Whether the program has carried on, if the probe ends here.
    pub fn has_noticed(&self) -> bool {
        self.state == State::Noticed
    }

    /// `frame` is about to run its instruction. Says whether there is more to find out.
    pub fn follow(&mut self, frame: &Frame, origin: Origin) -> bool {
        self.instructions += 1;
        let (instr, depth) = (*frame.instruction(), frame.stack().count());
        let is_callers = origin == Origin::Program && depth <= self.depth;
        if let State::Calling(position) = self.state
            && is_callers
        {
            self.state = match instr {
                _ if depth < self.depth || frame.position() != position + 1 => State::Unwinding,
                Instr::Clear { .. } if self.is_for_lock => State::Noticed,
                Instr::Clear { .. } => State::Ignored,
                _ => State::Returned,
            };
        }
        self.state = match (self.state, instr) {
            (State::Calling(_), _) => self.state,
            (_, Instr::Loop { .. }) if is_callers => return false,
            (_, Instr::Raise { .. } | Instr::RaiseFrom { .. } | Instr::RaiseHandled) => State::Unwinding,
            (State::Returned, _) if is_callers && tests(frame, false) => State::Noticed,
            (State::Ignored, _) if function_name(frame) == "Thread.is_alive" => State::Asked,
            (State::Asked, _) if is_callers && tests(frame, true) => State::Noticed,
            (State::Unwinding, Instr::JumpUnlessCaught { exception, class, .. }) if origin == Origin::Program => {
                let is_caught = |exception: Value| unobserved(|| catches(frame, &exception, class));
                if frame.register(exception).get().is_some_and(is_caught) { State::Noticed } else { State::Unwinding }
            }
            (State::Unwinding, _) if function_name(frame) == "suppress.__exit__" => State::Noticed,
            _ => self.state,
        };
        self.instructions < MOST_INSTRUCTIONS
    }
}
