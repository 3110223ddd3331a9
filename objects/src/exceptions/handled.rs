//! Each thread's stack of handled exceptions, and chaining.

use std::ops::DerefMut;

use crate::prelude::*;

impl Thread {
    /// `sys.exception()`: the nearest entry that is not empty.
    #[inline]
    pub fn handled_exception(&self) -> Option<&Ref<BaseException>> {
        self.handled.iter().rev().find_map(|entry| entry.as_ref())
    }

    /// Replaces the top entry.
    #[inline]
    pub fn replace_handled(&mut self, exception: Option<Ref<BaseException>>) -> Option<Ref<BaseException>> {
        std::mem::replace(self.handled.last_mut()?.deref_mut(), exception)
    }

    /// A generator brings its own entry while it runs.
    #[inline(always)]
    pub fn push_handled(&mut self, exception: Option<Ref<BaseException>>) {
        // The test lets the compiler inline the usual case of `push`, and leave out the rest.
        if self.handled.len() < self.handled.capacity() {
            self.handled.extend([exception.into()]);
        } else {
            std::hint::cold_path();
            self.handled.push(exception.into());
        }
    }

    #[inline(always)]
    pub fn pop_handled(&mut self) -> Option<Ref<BaseException>> {
        self.handled.pop()?.into_inner()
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
