//! Calls of native functions, made as the table of natives says, and the seams at which a step can end inside one.

use pyweft_checker::Use;
use pyweft_modules::computation::itertools::counters_of;
use pyweft_modules::os::posix::KeptProcessId;
use pyweft_objects::builtins::{Enumerate, cursor_of};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{CLASSES, NativeCall};
use pyweft_vm::Frame;

use super::Actor;
use super::containers::{walk_each, walk_namespaces};
use crate::code::{Origin, Shortcut, function_name, site_of};
use crate::locations::{Part, SPECIAL_METHODS, Spot, settings};
use crate::loops::UNFOLDED_ROUNDS;
use crate::natives::{Native, Rule};

impl Actor {
    pub(super) fn touch(&self, spot: Spot, kind: Use) {
        self.record(&mut self.stage(), spot, kind);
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
            (Rule::Walks(at_once), containers) if self.has_seams(t) => walk_each(containers, at_once, t)?,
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
            (Rule::SetsClassAttribute, [class, name, ..])
                if class.is_shared()
                    && name.downcast::<Str>().is_some_and(|name| name.as_bytes().starts_with(b"__")) =>
            {
                self.touch(SPECIAL_METHODS, Use::Write);
                self.is_seam_due.set(false);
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

    /// A pool's worker whose job has asked which thread it is on is no longer like the others.
    fn note_identity(&self, t: &Thread) {
        if !self.is_distinct.get()
            && Frame::top(t).is_some_and(|top| self.origins.borrow_mut().program_frame(top).is_some())
        {
            self.is_distinct.set(true);
        }
    }
}
