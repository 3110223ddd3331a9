//! Follows one thread, and puts all that it does down to the program's instruction that is running.

use pyweft_checker::{Access, Location, ThreadNumber, Use};
use pyweft_compiler::bytecode::{Instr, NameId, Operand, Reg, flags};
use pyweft_objects::prelude::*;
use pyweft_vm::Frame;

use super::values::show;
use super::{Deed, Entry, Event, Finale, Place, Reason, Story};
use crate::actor::{Company, aside};
use crate::code::Origin;

/// An instruction of the program's that has begun.
struct Instruction {
    place: Place,
    task: usize,
    is_in_library: bool,
    depth: usize,
    position: u32,
    instr: Instr,
    deed: Deed,
    /// Where it leaves the value that its deed lacks.
    result: Option<Reg>,
}

pub(crate) struct Narrator {
    thread: ThreadNumber,
    running: Option<Instruction>,
    /// The step in which the running instruction last made an entry.
    entered_in: Option<u32>,
}

fn deed_of(frame: &Frame, t: &mut Thread) -> (Deed, Option<Reg>) {
    let code = frame.code().bytecode();
    let global = |name: NameId| Some(code.names[name.0 as usize].clone());
    let local = |cell: Reg| code.locals.get(cell.index()).map(|local| local.name.clone());
    let mut value_of = |operand: Operand| frame.peek_operand(operand).map(|value| aside(t, |t| show(&value, t)));
    let (verb, name, value, result) = match *frame.instruction() {
        Instr::LoadGlobal { to, name } | Instr::LoadName { to, name } => ("reads", global(name), None, Some(to)),
        Instr::LoadCell { to, cell } => ("reads", local(cell), None, Some(to)),
        Instr::LoadAttr { to, .. } | Instr::GetItem { to, .. } | Instr::GetSlice { to, .. } => {
            ("reads", None, None, Some(to))
        }
        Instr::StoreGlobal { name, value } | Instr::StoreName { name, value } => {
            ("writes", global(name), value_of(value), None)
        }
        Instr::StoreCell { cell, value } => ("writes", local(cell), value_of(value), None),
        Instr::StoreAttr { value, .. } | Instr::SetItem { value, .. } => ("writes", None, value_of(value), None),
        Instr::JumpIf { value, .. } => ("tests", Some(String::new()), value_of(value), None),
        Instr::JumpIfCompare { .. } | Instr::ForIter { .. } => ("", None, None, None),
        Instr::Compare { to, .. }
        | Instr::Unary { to, .. }
        | Instr::Call { to, .. }
        | Instr::CallMethod { to, .. }
        | Instr::CallKeywords { to, .. }
        | Instr::CallUnpacked { to, .. } => ("", None, None, Some(to)),
        _ => return (Deed::Unremarkable, None),
    };
    (Deed::Uses(verb, name, value), result)
}

impl Narrator {
    pub fn new(thread: ThreadNumber) -> Narrator {
        Narrator { thread, running: None, entered_in: None }
    }

    pub fn begin_instruction(&mut self, frame: &Frame, origin: Origin, t: &mut Thread) {
        let ((deed, result), depth) = (deed_of(frame, t), t.attachment.depth());
        let coroutines = frame.stack().filter_map(Frame::generator).filter(|it| it.code.has_flag(flags::COROUTINE));
        let task = coroutines.last().map_or(0, |coroutine| coroutine.as_value().id());
        let (place, position, instr) = (Place::of(frame), frame.position(), *frame.instruction());
        (self.running, self.entered_in) = (
            Some(Instruction {
                place,
                task,
                is_in_library: origin != Origin::Program,
                depth,
                position,
                instr,
                deed,
                result,
            }),
            None,
        );
    }

    /// `frame` is about to run an instruction. If the last one has finished, its result can be seen now.
    pub fn finish_instruction(&mut self, frame: &Frame, origin: Origin, company: &Company, t: &mut Thread) {
        let depth = t.attachment.depth();
        let Some(last) = self.running.as_mut().filter(|last| origin == Origin::Program || depth <= last.depth) else {
            return;
        };
        let Some(step) = self.entered_in.take().filter(|_| depth == last.depth) else {
            self.running = self.running.take().filter(|_| origin == Origin::Program);
            return;
        };
        let has_gone_on = frame.position() == last.position + 1;
        let mut value_in = |register| frame.register(register).get().map(|value| aside(t, |t| show(&value, t)));
        match (&mut last.deed, last.instr) {
            (Deed::Uses(.., value), Instr::JumpIfCompare { when, target, .. })
                if has_gone_on || frame.position() == target.0 =>
            {
                *value = Some(if has_gone_on != when { "True" } else { "False" }.to_owned());
            }
            (deed, Instr::ForIter { to, exit, .. }) => {
                *deed = match has_gone_on.then(|| value_in(to)).flatten() {
                    Some(item) => Deed::Other(format!("takes {item}")),
                    None if frame.position() == exit.0 => Deed::Other("finds no more".to_owned()),
                    None => Deed::Unremarkable,
                };
            }
            (Deed::Uses(.., value @ None), _) if has_gone_on => *value = last.result.and_then(value_in),
            _ => {}
        }
        let mut stage = company.stage.lock();
        let own = stage.story.entries.iter_mut().rev().take_while(|entry| entry.step == step);
        if let Some(entry) = own.into_iter().find(|entry| !entry.accesses.is_empty()) {
            entry.deed = last.deed.clone();
        }
    }

    fn place(&self) -> Option<Place> {
        self.running.as_ref().map(|running| running.place.clone())
    }

    fn add(&self, step: u32, accesses: Vec<Access>, deed: Deed, story: &mut Story) {
        let (task, is_in_library) = self.running.as_ref().map_or((0, false), |it| (it.task, it.is_in_library));
        story.add(Entry { thread: self.thread, task, is_in_library, step, place: self.place(), accesses, deed });
    }

    pub fn note_access(&mut self, step: u32, location: Location, kind: Use, story: &mut Story) {
        if self.running.is_none() {
            return;
        }
        let access = Access { location, kind };
        let mut recent = story.entries.iter_mut().rev().take_while(|entry| entry.step == step);
        match recent.find(|entry| !entry.accesses.is_empty()).filter(|_| self.entered_in == Some(step)) {
            Some(entry) if entry.accesses.contains(&access) => {}
            Some(entry) => entry.accesses.push(access),
            None => self.add(step, vec![access], Deed::Unremarkable, story),
        }
        self.entered_in = Some(step);
    }

    pub fn note_event(&mut self, step: u32, event: Event, story: &mut Story) {
        // A lock's own words say more than the value of the call.
        if let (Event::Takes(_) | Event::Releases(_) | Event::FindsTaken(_), Some(running)) =
            (&event, &mut self.running)
        {
            running.deed = Deed::Unremarkable;
        }
        let deed = match event {
            Event::Starts(thread) => Deed::Starts(thread),
            Event::Takes(lock) => Deed::Other(format!("takes {}", story.describe_lock(lock))),
            Event::FindsTaken(lock) => Deed::Other(format!("fails to take {}", story.describe_lock(lock))),
            Event::Releases(lock) => Deed::Other(format!("releases {}", story.describe_lock(lock))),
            Event::TimedOut(length) => Deed::Other(format!("times out after {length:?}")),
            Event::Interrupted => Deed::Other("KeyboardInterrupt arrives here".to_owned()),
            Event::Stalls(length) => Deed::Other(format!("is held up for {length:?}")),
            Event::WakesEarly => Deed::Other("the event loop wakes its sleeping tasks in another order".to_owned()),
            Event::Expired => Deed::Other("its time limit runs out here".to_owned()),
        };
        self.add(step, Vec::new(), deed, story);
    }

    pub fn note_pause(&self, step: u32, reason: Reason, story: &mut Story) {
        story.note_reason_at(self.thread, step, reason, self.place());
    }

    pub fn note_end(&self, details: String, story: &mut Story) {
        if matches!(story.finale, Finale::None) {
            story.finale = Finale::Details(self.thread, details);
        }
    }
}
