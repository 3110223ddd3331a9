//! State that belongs to one thread. Most of it ends with the host's call, so that the next call finds none.

use std::any::{Any, TypeId};

use super::Thread;
use crate::Value;

/// A finaliser may create new locals that need finalising too. After this many passes, finalisers are skipped.
const MOST_PASSES: usize = 100;

/// At most one value of each type.
#[derive(Default)]
struct ByType(Vec<(TypeId, Box<dyn Any>)>);

impl ByType {
    fn get<T: 'static>(&self) -> Option<&T> {
        self.0.iter().find(|(kind, _)| *kind == TypeId::of::<T>())?.1.downcast_ref()
    }

    #[inline]
    fn get_or_default<T: Default + 'static>(&mut self) -> &mut T {
        let place = self.0.iter().position(|(kind, _)| *kind == TypeId::of::<T>()).unwrap_or_else(|| {
            self.0.push((TypeId::of::<T>(), Box::new(T::default())));
            self.0.len() - 1
        });
        self.0[place].1.downcast_mut().expect("locals are listed by their types")
    }

    fn clear(&mut self) {
        while self.0.pop().is_some() {}
    }
}

#[derive(Default)]
pub(super) struct Locals {
    of_call: ByType,
    lasting: ByType,
    exit_hooks: Vec<fn(&mut Thread)>,
    /// See `Context::remembered`.
    context_memo: Option<Value>,
}

impl Thread {
    /// This thread's only `T`, made on first use and dropped when the thread or the host's call ends.
    pub fn local<T: Default + 'static>(&mut self) -> &mut T {
        self.locals.of_call.get_or_default()
    }

    /// Like [`local`](Self::local), but kept between calls. It must hold nothing that the next call could notice.
    pub fn lasting_local<T: Default + 'static>(&mut self) -> &mut T {
        self.locals.lasting.get_or_default()
    }

    pub fn existing_local<T: 'static>(&self) -> Option<&T> {
        self.locals.lasting.get().or_else(|| self.locals.of_call.get())
    }

    #[inline(always)]
    pub(crate) fn context_memo(&mut self) -> &mut Option<Value> {
        &mut self.locals.context_memo
    }

    /// Has the thread call `hook` when the thread or the host's call ends, while it can still run Python code.
    pub fn at_exit(&mut self, hook: fn(&mut Thread)) {
        self.locals.exit_hooks.push(hook);
    }

    /// Clears the state of the host's call, and runs the finalisers that this triggers.
    #[inline]
    pub fn clear_locals(&mut self) {
        if self.has_cleanup() || !self.locals.exit_hooks.is_empty() || !self.locals.of_call.0.is_empty() {
            self.drop_locals(false);
        }
    }

    pub(super) fn drop_locals(&mut self, is_thread_ending: bool) {
        for pass in 0.. {
            let finalize =
                |t: &mut Thread| if pass < MOST_PASSES { t.run_all_cleanup() } else { drop(t.cleanup.take()) };
            finalize(self);
            for hook in std::mem::take(&mut self.locals.exit_hooks).into_iter().rev().filter(|_| pass < MOST_PASSES) {
                hook(self);
                finalize(self);
            }
            if !self.locals.exit_hooks.is_empty() {
                continue;
            }
            drop(self.take_scopes_from(0));
            self.clear_handled();
            self.locals.context_memo = None;
            self.locals.of_call.clear();
            // Clear the lasting locals last: they include the call's limits, which must cover the finalisers too.
            if is_thread_ending && self.cleanup.borrow().is_empty() {
                (self.frames.is_observed, self.frames.has_hooks, self.frames.wanted_events) = (false, false, 0);
                self.locals.lasting.clear();
                self.attributes.forget_mortal_names();
                self.frames.forget_room();
            }
            if self.cleanup.borrow().is_empty() {
                break;
            }
        }
    }
}
