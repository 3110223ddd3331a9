//! Each thread's stack of handled exceptions, and chaining.

use crossbeam::utils::CachePadded;

use crate::prelude::*;

/// The exceptions being handled: one entry for the thread, and one for each generator that is running on it.
pub(crate) struct Handled {
    /// Every resumption touches these, so they share no cache line with what other threads read. Those from `len` on are
    /// empty, and are kept because writing a whole padded entry is slow.
    entries: Vec<CachePadded<Option<Ref<BaseException>>>>,
    len: usize,
}

impl Default for Handled {
    fn default() -> Handled {
        Handled { entries: vec![None.into()], len: 1 }
    }
}

impl Handled {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, exception: Option<Ref<BaseException>>) {
        self.entries.push(exception.into());
    }
}

impl Thread {
    /// `sys.exception()`: the nearest entry that is not empty.
    #[inline]
    pub fn handled_exception(&self) -> Option<&Ref<BaseException>> {
        self.handled.entries[..self.handled.len].iter().rev().find_map(|entry| entry.as_ref())
    }

    /// Replaces the top entry.
    #[inline]
    pub fn replace_handled(&mut self, exception: Option<Ref<BaseException>>) -> Option<Ref<BaseException>> {
        std::mem::replace(&mut **self.handled.entries.get_mut(self.handled.len.wrapping_sub(1))?, exception)
    }

    /// A generator brings its own entry while it runs.
    #[inline(always)]
    pub fn push_handled(&mut self, exception: Option<Ref<BaseException>>) {
        match self.handled.entries.get_mut(self.handled.len) {
            Some(entry) => std::mem::forget(std::mem::replace(&mut **entry, exception)),
            None => self.handled.grow(exception),
        }
        self.handled.len += 1;
    }

    #[inline(always)]
    pub fn pop_handled(&mut self) -> Option<Ref<BaseException>> {
        self.handled.len = self.handled.len.checked_sub(1)?;
        self.handled.entries.get_mut(self.handled.len)?.take()
    }

    /// Leaves only the thread's own entry, empty.
    pub(crate) fn clear_handled(&mut self) {
        while self.handled.len > 0 {
            self.pop_handled();
        }
        self.push_handled(None);
    }
}

impl BaseException {
    /// Makes `context` the context of `this`, first cutting any link that would close a loop.
    pub fn chain(this: &Ref<BaseException>, context: &Ref<BaseException>, t: &Thread) {
        if this.is(context) {
            return;
        }
        // Nothing can lead to a new exception. The search itself ends on a loop made by hand, as the hare laps the tortoise.
        let (mut hare, mut tortoise) = (context.clone(), context.clone());
        for step in (0_u64..).take_while(|_| !this.as_value().is_unique()) {
            let Some(next) = hare.context.get_as::<BaseException>() else { break };
            if next.is(this) {
                hare.context.take(t);
            }
            if next.is(this) || next.is(&tortoise) {
                break;
            }
            hare = next;
            if step.is_power_of_two() {
                tortoise = hare.clone();
            }
        }
        this.context.set(context, t);
    }
}
