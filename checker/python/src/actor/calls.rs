//! Calls of native functions, made as the table of natives says, and the uses of objects' classes.

use pyweft_checker::{Doubt, TurnKind, Use};
use pyweft_compiler::bytecode::{CompareOp, Instr, Reg, Use as Field};
use pyweft_modules::computation::itertools::counters_of;
use pyweft_modules::deque_latch;
use pyweft_modules::os::posix::KeptProcessId;
use pyweft_objects::BoundMethod;
use pyweft_objects::builtins::{Enumerate, FrozenSet, Part as DictPart, Set, cursor_of};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{CLASSES, NativeCall};
use pyweft_vm::{Frame, Function, Generator};

use super::Actor;
use crate::code::{Origin, STALLS, Shortcut, function_name, site_of};
use crate::guards::LONGEST_STALL;
use crate::locations::{CLOCK, Part, SPECIAL_METHODS, Spot, settings};
use crate::loops::UNFOLDED_ROUNDS;
use crate::natives::{Native, Rule};
use crate::stage::{Pause, Readiness};
use crate::story::{Event, Reason};

/// The name of its class, if it is a built-in container that another thread may be changing.
fn shared_container(value: &Value) -> Option<String> {
    let name = Some(value.class()).filter(|class| !class.is_heap_class())?.dotted_name();
    let is_shared = match value.container_latch() {
        Some(latch) => latch.is_shared(),
        None if name == "collections.deque" => value.is_shared(),
        None => name == "mappingproxy" || name.starts_with("odict_"),
    };
    is_shared.then_some(name)
}

/// Takes the items one by one, with room for other threads in between.
fn walk(container: &Value, t: &mut Thread) -> PyResult<Vec<Value>> {
    container.get_iter(t)?.to_vec(t)
}

fn walk_namespaces(object: &Value, t: &mut Thread) -> PyResult<()> {
    let class = object.downcast::<Type>().cloned().unwrap_or_else(|| object.class());
    for base in class.mro().iter().flat_map(|mro| mro.items()).filter_map(Value::downcast::<Type>) {
        if base.is_heap_class() {
            walk(base.namespace()?.as_value(), t)?;
        }
    }
    Ok(())
}

/// For an update with one plain collection or with keywords: an argument for each item. Empty for any other.
fn pieces_of(args: Args<'_>, is_operator: bool, t: &mut Thread) -> PyResult<Vec<Value>> {
    let (receiver, source) = match (args.positional(), args.has_keywords()) {
        ([receiver, source], false) => (receiver, source.clone()),
        ([receiver], true) if receiver.is_a::<Dict>() => (receiver, args.keywords().to_dict(t)?.into()),
        _ => return Ok(Vec::new()),
    };
    let is_set = source.is_exactly::<Set>() || source.is_exactly::<FrozenSet>();
    let needs_set = is_operator && receiver.is_a::<Set>();
    let items = match source.exact::<Dict>().filter(|_| receiver.is_a::<Dict>()) {
        _ if needs_set && !is_set => Vec::new(),
        Some(dict) => DictPart::Item.all_of(dict, t)?,
        None => source.plain_items(t)?.unwrap_or_default(),
    };
    let alone = items.into_iter().map(|item| Value::from((item,)));
    alone.map(|piece| if needs_set { Set::class().as_value().call1(&piece, t) } else { Ok(piece) }).collect()
}

/// Calls `visit` with each register whose object's class decides what the instruction does.
fn dispatched_registers(frame: &Frame, mut visit: impl FnMut(Reg)) {
    let is_python = |callee: Value| callee.is_exactly::<Function>() || callee.is_exactly::<BoundMethod>();
    match *frame.instruction() {
        Instr::Call { base, .. } | Instr::CallMethod { base, .. } | Instr::CallKeywords { base, .. }
            if frame.register(base).get().is_some_and(is_python) => {}
        Instr::Call { base, count, .. }
        | Instr::CallMethod { base, count, .. }
        | Instr::CallKeywords { base, count, .. } => {
            let end = (base.index() + usize::from(count) + 2).min(frame.registers().len());
            (0..end - base.index()).for_each(|offset| visit(base.plus(offset as u16)));
        }
        Instr::Compare { op: CompareOp::Is | CompareOp::IsNot, .. }
        | Instr::JumpIfCompare { op: CompareOp::Is | CompareOp::IsNot, .. }
        | Instr::Move { .. }
        | Instr::Clear { .. }
        | Instr::Return { .. }
        | Instr::Yield { .. }
        | Instr::ListAppend { .. } => {}
        instr => instr.fields(|name, field| match field {
            Field::Register(register) if !matches!(name, "to" | "base" | "first") => visit(register),
            _ => {}
        }),
    }
}

impl Actor {
    fn touch(&self, spot: Spot, kind: Use) {
        self.record(&mut self.stage(), spot, kind);
    }

    /// The instruction is about to run. Records the classes that it goes by, and a shared generator that it resumes.
    pub(super) fn note_operands(&self, frame: &Frame) {
        let is_by_name = matches!(frame.instruction(), Instr::LoadAttr { .. } | Instr::LoadMethod { .. });
        let resumes = matches!(frame.instruction(), Instr::ForIter { .. } | Instr::Delegate { .. });
        dispatched_registers(frame, |register| {
            let Some(value) = frame.register(register).get() else { return };
            let is_instance = value.class().is_heap_class();
            if is_instance && value.is_shared() {
                self.touch((value.id(), Part::Class), Use::Read);
            } else if resumes && value.is_shared() && value.is_a::<Generator>() {
                self.touch((value.id(), Part::Shape), Use::Write);
            }
            if !is_by_name && (is_instance || value.downcast::<Type>().is_some_and(|class| class.is_heap_class())) {
                self.touch(SPECIAL_METHODS, Use::Read);
            }
        });
        if let Instr::Compare { op, left, right, .. } | Instr::JumpIfCompare { op, left, right, .. } =
            *frame.instruction()
        {
            let is_identity = matches!(op, CompareOp::Is | CompareOp::IsNot);
            let is_float = |operand| frame.peek_operand(operand).is_some_and(|value| value.is_a::<Float>());
            if self.stage().has_skipped_stall && !is_identity && (is_float(left) || is_float(right)) {
                self.stage().doubt(Doubt::Wrong(STALLS));
            }
        }
        // These go with what the instruction does first, so no step ends in between.
        self.is_seam_due.set(false);
    }

    /// Whether other threads can come between the parts of the native operation that is running.
    fn has_seams(&self, t: &Thread) -> bool {
        !t.is_in_observed_section() && self.is_open(t)
    }

    /// The same, but for its critical sections.
    fn is_open(&self, t: &Thread) -> bool {
        // A thread's target may be a native function, and so have no frame of its own.
        let is_open =
            |top: &Frame| !self.origins.borrow_mut().of(top).is_atomic() || function_name(top) == "Thread.run";
        self.sealed_at.get() != Some(t.attachment.depth()) && Frame::top(t).is_none_or(is_open)
    }

    /// Ends the step inside a native operation, if that has touched something shared and is not atomic.
    pub(super) fn seam(&self, t: &mut Thread) -> PyResult<()> {
        if self.is_seam_due.get() && self.has_seams(t) { self.split(t) } else { Ok(()) }
    }

    /// A critical section does not cover the container that an iterator goes through, so that can change between items.
    fn seam_before_item(&self, t: &mut Thread) -> PyResult<()> {
        if self.is_seam_due.get() && self.is_open(t) { t.keeping_others_from(None, |t| self.split(t)) } else { Ok(()) }
    }

    fn split(&self, t: &mut Thread) -> PyResult<()> {
        let seams = self.seams.replace(self.seams.get().saturating_add(1));
        let site =
            Frame::top(t).filter(|_| seams >= UNFOLDED_ROUNDS).map(|top| site_of(top, top.position(), Shortcut::Fold));
        match site.filter(|site| !self.is_exact(*site)) {
            Some(site) => self.fold(site),
            None => self.offer_switch(t)?,
        }
        Ok(())
    }

    pub(super) fn call_native(&self, call: NativeCall<'_>, t: &mut Thread) -> PyResult<Value> {
        if call.signature.name == "__next__" {
            self.seam_before_item(t)?
        } else {
            self.seam(t)?
        }
        let NativeCall { signature, role, args, run } = call;
        let native = self.natives.borrow_mut().get(signature, role);
        match (native.rule, args.positional()) {
            (Rule::Hidden | Rule::Changes | Rule::Sealed, _) if self.origin.get() != Origin::Importing => {
                return self.call_with_hidden_state(native, NativeCall { signature, role, args, run }, t);
            }
            (Rule::Consumes(place, at_once), positional) if place < positional.len() && self.has_seams(t) => {
                return run(Args::new(&self.consume(args, place, at_once, t)?, args.names()), t);
            }
            (Rule::Updates(at_once), [_, ..]) if self.has_seams(t) => {
                let values = self.consume(args, 1, at_once, t)?;
                return self.update(NativeCall { signature, role, args: Args::new(&values, args.names()), run }, t);
            }
            (Rule::Walks(at_once), containers) if self.has_seams(t) => {
                for container in containers {
                    if shared_container(container).is_some_and(|class| !at_once.contains(&class.as_str())) {
                        walk(container, t)?;
                    }
                }
            }
            (Rule::WalksNamespaces, [object]) if self.has_seams(t) => walk_namespaces(object, t)?,
            (Rule::Empties, [list, ..]) if list.is_shared() && self.has_seams(t) => {
                self.show_empty(list.convert(t)?, t)?
            }
            (Rule::Clock, _) => self.offer_stall(signature.name.ends_with("_ns"), t)?,
            (Rule::LeavesNoTrace, _) => {
                let had_used_outside = self.stage().has_used_outside;
                let (pauses, result) = (self.pauses.get(), run(args, t));
                self.stage().has_used_outside &= had_used_outside || self.pauses.get() != pauses;
                return result;
            }
            (Rule::Identity, _) => self.note_identity(t),
            (Rule::SignalsProcess | Rule::SignalsThread, [target @ .., signal]) => {
                let is_own = native.rule == Rule::SignalsThread
                    || target.first().and_then(Value::as_i64) == Some(t.state::<KeptProcessId>().get().into());
                // The system would run its handler on any thread, a little later. This way it has run on return.
                if is_own && t.import_from("_signal", "getsignal")?.call1(signal, t).is_ok_and(|it| it.is_callable(t)) {
                    return t.import_from("_thread", "interrupt_main")?.call1(signal, t);
                }
            }
            (Rule::SetsClass, [object, _]) if object.is_shared() => self.touch((object.id(), Part::Class), Use::Write),
            (Rule::SetsBases, _) => {
                self.touch((CLASSES, Part::Whole), Use::Write);
                self.touch(SPECIAL_METHODS, Use::Write);
            }
            (Rule::SetsClassAttribute, [class, name, ..]) if class.is_shared() => {
                if name.downcast::<Str>().is_some_and(|name| name.as_bytes().starts_with(b"__")) {
                    self.touch(SPECIAL_METHODS, Use::Write);
                    self.is_seam_due.set(false);
                }
            }
            (Rule::ListsSubclasses, [class]) => {
                self.touch((CLASSES, Part::Whole), Use::Read);
                self.touch((class.id(), Part::Subclasses), Use::Read);
            }
            (Rule::MakesClass, [_, _, bases, _]) => {
                // The class is listed somewhere in between, and Python code may run before and after that.
                self.note_subclass(bases);
                return run(args, t).inspect(|_| self.note_subclass(bases));
            }
            _ => {}
        }
        run(args, t)
    }

    /// The arguments, with the items of the one at `place` in its stead if CPython takes those one by one.
    fn consume(&self, args: Args<'_>, place: usize, at_once: &[&str], t: &mut Thread) -> PyResult<Vec<Value>> {
        let mut values = args.values().to_vec();
        if args
            .positional()
            .get(place)
            .and_then(shared_container)
            .is_some_and(|class| !at_once.contains(&class.as_str()))
        {
            values[place] = Tuple::new(walk(&values[place], t)?)?.into();
            self.seam(t)?;
        }
        Ok(values)
    }

    /// Makes the call once for each item, and lets those who need no lock look at the receiver in between.
    fn update(&self, NativeCall { signature, args, run, .. }: NativeCall<'_>, t: &mut Thread) -> PyResult<Value> {
        let receiver = &args.values()[0];
        let latch = receiver.container_latch().or_else(|| deque_latch(receiver)).filter(|latch| latch.is_shared());
        let pieces = if latch.is_some() { pieces_of(args, signature.is_slot, t)? } else { Vec::new() };
        let Some((first, rest)) = pieces.split_first() else { return run(args, t) };
        let mut result = run(Args::positional_only(&[receiver.clone(), first.clone()]), t)?;
        for piece in rest {
            t.keeping_others_from(latch, |t| self.seam(t))?;
            result = run(Args::positional_only(&[receiver.clone(), piece.clone()]), t)?;
        }
        Ok(result)
    }

    fn note_subclass(&self, bases: &Value) {
        let bases = bases.downcast::<Tuple>().map_or(&[][..], |bases| bases.items());
        for base in bases.iter().filter(|base| base.downcast::<Type>().is_some_and(|base| base.is_heap_class())) {
            self.touch((base.id(), Part::Subclasses), Use::Write);
        }
        self.is_seam_due.set(false);
    }

    fn call_with_hidden_state(&self, native: Native, call: NativeCall<'_>, t: &mut Thread) -> PyResult<Value> {
        let kind = if native.only_reads { Use::Read } else { Use::Write };
        let receiver =
            call.args.positional().first().filter(|it| native.is_method && it.is_shared() && !it.is_a::<Type>());
        let note = || {
            native.module.inspect(|key| self.touch(settings(*key), if native.is_method { Use::Read } else { kind }));
            receiver.inspect(|receiver| self.touch((receiver.id(), Part::Shape), kind));
        };
        let is_next = call.signature.name == "__next__";
        let counters = receiver.filter(|_| is_next).map_or(Vec::new(), counters_of);
        let place = || counters.iter().map(|counter| counter.get()).collect::<Vec<_>>();
        // A dict's iterator checks the dict's size first, and then looks for an entry without a lock.
        let cursor =
            call.args.positional().first().filter(|_| is_next).and_then(cursor_of).filter(|it| it.is_size_right());
        if cursor.is_some() {
            self.seam(t)?;
        }
        let (mut before, pauses, outer) = (place(), self.pauses.get(), self.sealed_at.get());
        note();
        if native.rule == Rule::Sealed {
            self.sealed_at.set(Some(t.attachment.depth()));
        }
        let result = match cursor {
            Some(cursor) => cursor.ignoring_size(|| (call.run)(call.args, t)),
            None => (call.run)(call.args, t),
        };
        self.sealed_at.set(outer);
        let after = place();
        if self.pauses.get() != pauses {
            // Others may have moved it meanwhile. Only `enumerate` is known to have read its own place since.
            let has_counted = receiver.is_some_and(|it| it.is_a::<Enumerate>()) && after != before;
            before = after.iter().map(|count| count - u64::from(has_counted)).collect();
            note();
        }
        if after != before {
            counters.iter().zip(&before).for_each(|(counter, value)| counter.set(*value));
            for (counter, value) in counters.iter().zip(&after) {
                self.seam(t)?;
                counter.set(*value);
                note();
            }
        }
        if is_next && receiver.is_some() {
            // Whatever has asked for the item does the rest of its work in a step of its own.
            self.seam(t)?;
        }
        result
    }

    /// Lets the other threads see the list as it is while it is being sorted.
    fn show_empty(&self, list: &Ref<List>, t: &mut Thread) -> PyResult<()> {
        let items = list.lock(t)?.take_all()?;
        let paused = t.keeping_others_from(list.latch(), |t| self.seam(t));
        list.lock(t)?.splice(0..0, items)?;
        self.is_seam_due.set(false);
        paused
    }

    /// Once in a run, time can pass before the program reads the clock again.
    fn offer_stall(&self, gives_int: bool, t: &mut Thread) -> PyResult<()> {
        let is_datetime = |frame: &Frame| frame.code().filename.as_bytes().ends_with(b"/_pydatetime.py");
        let is_programs = Frame::top(t).is_some_and(|top| {
            let reader = top.stack().find(|frame| !is_datetime(frame));
            reader.is_some_and(|reader| self.origins.borrow_mut().of(reader) == Origin::Program)
        });
        let mut stage = self.stage();
        let has_company = stage.players.iter().filter(|it| it.pause.readiness != Readiness::Ended).count() > 1;
        let is_possible = is_programs && has_company && stage.was_clock_read && !stage.has_stalled;
        let is_wanted = gives_int || Frame::top(t).is_some_and(is_datetime) || self.is_exact(STALLS);
        stage.has_skipped_stall |= is_possible && !is_wanted;
        drop(stage);
        if !is_possible || !is_wanted || self.skips_switch() {
            return Ok(());
        }
        if let TurnKind::Pick(_) = self.pause(Pause { may_stall: true, ..Pause::default() }, Reason::Preempted, t)? {
            let mut stage = self.stage();
            (stage.clock, stage.has_stalled) = (stage.clock.saturating_add(LONGEST_STALL), true);
            self.record(&mut stage, CLOCK, Use::Write);
            self.tell(Event::Stalls(LONGEST_STALL), &mut stage);
        }
        Ok(())
    }

    /// A pool's worker whose job has asked which thread it is on is no longer like the others.
    fn note_identity(&self, t: &Thread) {
        if !self.is_distinct.get()
            && Frame::top(t).is_some_and(|top| self.origins.borrow_mut().program_frame(top).is_some())
        {
            self.is_distinct.set(true);
        }
    }

    /// Has the search choose one of `count` ways to go on. The first is the default.
    pub fn pick(&self, count: u16, t: &mut Thread) -> PyResult<u16> {
        self.begin(t);
        match self.pause(Pause { other_choices: count.saturating_sub(1), ..Pause::default() }, Reason::Preempted, t)? {
            TurnKind::Pick(choice) => {
                self.tell(Event::WakesEarly, &mut self.stage());
                Ok(choice)
            }
            _ => Ok(0),
        }
    }
}
