//! The events, and how each reaches the trace hook, the profile hook and the monitoring tools, in that order.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::exceptions::display::exception_info;
use pyweft_objects::prelude::*;
use pyweft_objects::{Builtin, Kind};
use smallvec::SmallVec;

use super::hooks::{self, HookKind, Hooks, Pause};
use super::tools::Tools;
use crate::Frame;

macro_rules! events {
    ($($event:ident = $name:literal),* $(,)?) => {
        /// Numbered as in `sys.monitoring`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Event { $($event),* }

        impl Event {
            pub const ALL: &[Event] = &[$(Event::$event),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }
    };
}

events! {
    Start = "PY_START", Resume = "PY_RESUME", Return = "PY_RETURN", Yield = "PY_YIELD", Call = "CALL", Line = "LINE",
    Instruction = "INSTRUCTION", Jump = "JUMP", BranchLeft = "BRANCH_LEFT", BranchRight = "BRANCH_RIGHT",
    StopIteration = "STOP_ITERATION", Raise = "RAISE", Handled = "EXCEPTION_HANDLED", Unwind = "PY_UNWIND",
    Throw = "PY_THROW", Reraise = "RERAISE", NativeReturn = "C_RETURN", NativeRaise = "C_RAISE", Branch = "BRANCH",
}

impl Event {
    /// The events that follow the path through a function. A profiler wants none of them.
    pub(super) const DETAILS: u32 = Event::Line.bit()
        | Event::Instruction.bit()
        | Event::Jump.bit()
        | Event::BranchLeft.bit()
        | Event::BranchRight.bit();

    pub const fn bit(self) -> u32 {
        1 << self as u32
    }

    /// Whether it belongs to a place in the code, and so can be turned on for one code object or off for one place.
    pub fn is_local(self) -> bool {
        self <= Event::StopIteration
    }

    /// The event whose setting turns this one on.
    pub(super) fn switch(self) -> Event {
        if matches!(self, Event::NativeReturn | Event::NativeRaise) { Event::Call } else { self }
    }
}

/// One event in the running frame.
#[derive(Clone, Copy)]
pub(super) struct Occurrence<'a> {
    pub event: Event,
    pub frame: &'a Frame,
    /// What a monitoring tool gets after the code and the offset.
    pub details: &'a [Value],
    /// The instruction that the frame goes on with, or is suspended at. `None` forbids a jump.
    pub next: Option<u32>,
}

impl<'a> Occurrence<'a> {
    pub fn new(event: Event, frame: &'a Frame, details: &'a [Value]) -> Self {
        Occurrence { event, frame, details, next: Some(frame.position()) }
    }

    /// Tells all who are listening, and says whether one of them made the frame jump.
    #[inline(always)]
    pub fn fire(self, t: &mut Thread) -> PyResult<bool> {
        let is_wanted = t.frames.is_observed && t.frames.wanted_events & self.event.switch().bit() != 0;
        if !is_wanted || (!t.frames.has_hooks && Tools::try_shortcut(self.event, self.frame.code(), self.details, t)) {
            return Ok(false);
        }
        self.call_listeners(t)
    }

    #[inline(never)]
    fn call_listeners(self, t: &mut Thread) -> PyResult<bool> {
        let position = self.frame.position();
        let mut has_jumped = false;
        let kinds: &[_] = if t.frames.has_hooks { &[HookKind::Trace, HookKind::Profile] } else { &[] };
        for &kind in kinds {
            if let Some(hook) = t.lasting_local::<Hooks>().get(kind) {
                has_jumped |= if kind == HookKind::Trace { self.trace(hook, t)? } else { self.profile(&hook, t)? };
            }
        }
        let tools = t.state::<Tools>();
        let mut listeners = tools.listeners(self.event, self.frame.code(), position);
        while let Some(tool) = listeners.checked_ilog2().filter(|_| !has_jumped) {
            listeners ^= 1 << tool;
            has_jumped = self.monitor(&tools, tool as usize, t)?;
        }
        Ok(has_jumped)
    }

    fn call(self, hook: &Value, args: &[Value], t: &mut Thread) -> PyResult<(Value, bool)> {
        let pause = Pause {
            event: self.event,
            frame: std::ptr::from_ref(self.frame).addr(),
            next: self.next,
            has_jumped: false,
        };
        let (result, has_jumped) = hooks::paused(pause, t, |t| hook.call(args, t));
        Ok((result?, has_jumped))
    }

    fn detail(self) -> Value {
        self.details.first().into()
    }

    /// The name and argument of an event that both kinds of hook get.
    fn entry_or_exit(self) -> Option<(Name, Value)> {
        match self.event {
            Event::Start | Event::Resume | Event::Throw => Some((name!("call"), Value::NONE)),
            Event::Return | Event::Yield => Some((name!("return"), self.detail())),
            Event::Unwind => Some((name!("return"), Value::NONE)),
            _ => None,
        }
    }

    /// A loop within one line repeats that line.
    fn is_line_repeated(self) -> bool {
        let (code, target) = (self.frame.code(), self.detail().as_small_int().unwrap_or(0) as u32 / 2);
        target <= self.frame.position() && code.line_at(target).is_some() && code.line_at(target) == self.frame.line()
    }

    fn trace(self, global: Value, t: &mut Thread) -> PyResult<bool> {
        let is_entry = matches!(self.event, Event::Start | Event::Resume | Event::Throw);
        let object = if is_entry { Some(self.frame.object()) } else { self.frame.existing_object() };
        let Some(object) = object else { return Ok(false) };
        let Some(hook) = (if is_entry { Some(global) } else { object.trace.get() }) else { return Ok(false) };
        let event = match self.event {
            Event::Line if object.traces_lines.load(Relaxed) => Some((name!("line"), Value::NONE)),
            Event::Jump if object.traces_lines.load(Relaxed) && self.is_line_repeated() => {
                Some((name!("line"), Value::NONE))
            }
            Event::Instruction if object.traces_opcodes.load(Relaxed) => Some((name!("opcode"), Value::NONE)),
            Event::Raise | Event::StopIteration => {
                Some((name!("exception"), Tuple::of(exception_info(self.detail().downcast())).into()))
            }
            _ => self.entry_or_exit(),
        };
        let Some((name, argument)) = event else { return Ok(false) };
        let (local, has_jumped) =
            self.call(&hook, &[object.to_value(), name.into(), argument], t).inspect_err(|_| {
                hooks::set_hook(HookKind::Trace, None, t);
                object.trace.take(t);
            })?;
        local.unless_none().into_iter().for_each(|local| object.trace.set(local, t));
        Ok(has_jumped)
    }

    /// The built-in function or bound method that a call is of.
    fn builtin_called(self, t: &mut Thread) -> PyResult<Option<Value>> {
        let [callee, receiver] = self.details else { return Ok(None) };
        match callee.downcast::<Builtin>() {
            Some(_) if callee.is_exactly::<Builtin>() => Ok(Some(callee.clone())),
            Some(method) if method.kind() == Kind::Method && !receiver.is(&t.state::<Tools>().missing) => {
                callee.bind(Some(receiver), receiver.class().as_value(), t).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn profile(self, hook: &Value, t: &mut Thread) -> PyResult<bool> {
        let event = match self.event {
            Event::Call => self.builtin_called(t)?.map(|callee| (name!("c_call"), callee)),
            Event::NativeReturn => self.builtin_called(t)?.map(|callee| (name!("c_return"), callee)),
            Event::NativeRaise => self.builtin_called(t)?.map(|callee| (name!("c_exception"), callee)),
            _ => self.entry_or_exit(),
        };
        let Some((name, argument)) = event else { return Ok(false) };
        let called = self.call(hook, &[self.frame.object().into(), name.into(), argument], t);
        Ok(called.inspect_err(|_| hooks::set_hook(HookKind::Profile, None, t))?.1)
    }

    fn monitor(self, tools: &Tools, tool: usize, t: &mut Thread) -> PyResult<bool> {
        let Some(callback) = tools.callback(tool, self.event) else { return Ok(false) };
        let (code, position) = (self.frame.code(), self.frame.position());
        let place = if self.event == Event::Line { self.frame.line().into() } else { (2 * position).into() };
        let mut args = SmallVec::<[Value; 4]>::new();
        args.push(code.into());
        args.push(place);
        self.details.iter().for_each(|detail| args.push(detail.clone()));
        let (result, has_jumped) = self.call(&callback, &args, t)?;
        if result.is(&tools.disable) {
            tools.disable_at(tool, self.event, code, position, t)?;
        }
        Ok(has_jumped)
    }
}

/// Whether anything would be told of a call made by the running instruction.
pub(super) fn is_call_watched(frame: &Frame, t: &mut Thread) -> bool {
    t.lasting_local::<Hooks>().get(HookKind::Profile).is_some()
        || t.state::<Tools>().listeners(Event::Call, frame.code(), frame.position()) != 0
}
