//! The limits of a call, and the threads that they cover.
//!
//! A thread is a *member* of a scope while it works for the call. Stopping a scope cancels the work of its members, and
//! of any thread that joins later. Joining, leaving and stopping take the same lock. So a late stop finds that the
//! thread has left, and never reaches the thread's next call.

use std::any::Any;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyweft_modules::interpreter::supervision::{HostCall, Preparation, Supervisor};
use pyweft_objects::Thread;
use pyweft_objects::memory::Account;
use pyweft_objects::thread::{Interpreter, Python, deadline_after};
use pyweft_runtime::{InterpreterState, Mask, ThreadState, Ticket, WaitQueue, WaitTarget};
use smallvec::SmallVec;

use super::host_future::Mailbox;
use super::strays::CallRecord;
use super::{CancelHandle, Capture};
use crate::Error;

#[derive(Debug, Default)]
pub(crate) struct Limits {
    pub timeout: Option<Duration>,
    pub cancel_handle: Option<CancelHandle>,
    pub memory_budget: Option<usize>,
    /// The captures of `stdout` and `stderr`, in that order.
    pub captures: [Option<Capture>; 2],
}

/// Why a scope was stopped.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    Cancel,
    Timeout,
    Output,
}

pub(crate) struct CallScope {
    /// The scope of the outer call, if a host function made this one. Members belong to it too.
    parent: Option<Arc<CallScope>>,
    /// Owns the objects made in this scope, and so decides where their finalisers run. `None` if there are no limits.
    pub(super) owner: Option<Arc<CallRecord>>,
    /// The timeout's alarm, which is cancelled when the scope is dropped.
    alarm: OnceLock<(Weak<InterpreterState<Python>>, Instant, Ticket)>,
    account: Option<Arc<Account>>,
    pub(super) captures: [Option<Capture>; 2],
    pub(super) mailbox: Mailbox,
    members: Mutex<Members>,
    emptied: WaitQueue,
}

#[derive(Default)]
struct Members {
    /// A thread is listed once for each time that it has joined.
    threads: SmallVec<[Arc<ThreadState<Python>>; 1]>,
    stop: Option<Stop>,
}

impl CallScope {
    /// Creates a scope and starts its timeout. Fails if the timer thread cannot start.
    pub(super) fn new(
        limits: Limits,
        parent: Option<Arc<CallScope>>,
        interpreter: &Interpreter,
    ) -> Result<Arc<CallScope>, Error> {
        // A callback with a capture of its own needs its own record, for the output of its late finalisers.
        let has_capture = limits.captures.iter().any(Option::is_some);
        let owner = parent.as_ref().filter(|_| !has_capture).and_then(|parent| parent.owner.clone());
        CallScope::owned_by(owner, limits, parent, interpreter)
    }

    /// A scope for the cleanup after `call`. It shares that call's captures and objects, but has its own timeout.
    pub(super) fn for_cleanup(
        call: Option<Arc<CallRecord>>,
        timeout: Duration,
        t: &Thread,
    ) -> Result<Arc<CallScope>, Error> {
        let captures = call.as_ref().map(|call| call.captures()).unwrap_or_default();
        CallScope::owned_by(
            call,
            Limits { timeout: Some(timeout), captures, ..Limits::default() },
            None,
            t.interpreter(),
        )
    }

    fn owned_by(
        owner: Option<Arc<CallRecord>>,
        limits: Limits,
        parent: Option<Arc<CallScope>>,
        interpreter: &Interpreter,
    ) -> Result<Arc<CallScope>, Error> {
        let Limits { timeout, cancel_handle, memory_budget, mut captures } = limits;
        let has_limits = timeout.is_some() || memory_budget.is_some() || captures.iter().any(Option::is_some);
        let own_account = memory_budget.map(|budget| Arc::new(Account::with_limit(budget)));
        let account = own_account.or_else(|| parent.as_ref()?.account.clone());
        for (own, outer) in captures.iter_mut().zip(parent.iter().flat_map(|parent| &parent.captures)) {
            *own = own.take().or_else(|| outer.clone());
        }
        let scope = Arc::new_cyclic(|own: &Weak<CallScope>| {
            let owner = owner.or_else(|| has_limits.then(|| CallRecord::new(own.clone(), &captures)));
            let (alarm, mailbox, members, emptied) = Default::default();
            CallScope { parent, owner, alarm, account, captures, mailbox, members, emptied }
        });
        cancel_handle.inspect(|handle| handle.watch(&scope));
        if let Some(deadline) = timeout.and_then(deadline_after) {
            let weak = Arc::downgrade(&scope);
            let expire = move || _ = weak.upgrade().map(|scope| scope.stop(Stop::Timeout));
            let ticket = interpreter.set_alarm(deadline, Box::new(expire)).map_err(Error::Spawn)?;
            _ = scope.alarm.set((Arc::downgrade(interpreter), deadline, ticket));
        }
        Ok(scope)
    }

    /// The scope that `t` works in.
    pub(super) fn of(t: &Thread) -> Option<Arc<CallScope>> {
        (HostCall::of(t)?.supervisor.clone()? as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// The bytes that remain of the scope's memory budget.
    pub(super) fn room_left(&self) -> usize {
        self.account.as_ref().map_or(usize::MAX, |account| account.room_left())
    }

    /// This scope and its ancestors, innermost first.
    pub(super) fn chain(&self) -> impl Iterator<Item = &CallScope> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    /// Cancels the work of every member. Only the first `reason` is recorded.
    pub(super) fn stop(&self, reason: Stop) {
        let mut members = self.members.lock();
        let is_first = members.stop.is_none();
        members.stop.get_or_insert(reason);
        // Each membership is cancelled once, since `Member::leave` undoes one cancellation.
        members
            .threads
            .iter()
            .filter(|thread| is_first || !thread.is_cancelled())
            .for_each(|thread| thread.cancel_work());
        drop(members);
        self.mailbox.wake();
    }

    /// Why this scope itself was stopped.
    pub(super) fn own_reason(&self) -> Option<Stop> {
        self.members.lock().stop
    }

    /// Why this scope or one around it was stopped.
    pub(super) fn reason(&self) -> Option<Stop> {
        self.chain().find_map(CallScope::own_reason)
    }

    /// Makes `t` a member until the result is dropped.
    pub(super) fn join(self: &Arc<Self>, t: &Thread) -> Member {
        Member::join(Arc::clone(self), t.attachment.state())
    }

    pub(super) fn wait_for_members(&self, timeout: Duration, t: &mut Thread) {
        let (target, has_members) =
            (WaitTarget::Other("the threads of a stopped call to end"), || !self.members.lock().threads.is_empty());
        _ = t.masked(Mask::Release, |t| t.wait_if(&self.emptied, &target, deadline_after(timeout), has_members));
    }
}

impl Drop for CallScope {
    fn drop(&mut self) {
        if let Some((interpreter, deadline, ticket)) = self.alarm.get() {
            interpreter.upgrade().inspect(|interpreter| interpreter.clear_alarm(*deadline, *ticket));
        }
    }
}

impl Supervisor for CallScope {
    fn adopt(self: Arc<Self>, thread: &Arc<ThreadState<Python>>) -> Preparation {
        let member = Member::join(self, thread);
        Box::new(|t| *t.lasting_local() = Some(member))
    }

    fn oversee(self: Arc<Self>, t: &mut Thread, work: &mut dyn FnMut(&mut Thread)) {
        let member = self.join(t);
        work(t);
        member.leave();
    }

    fn charge(&self, t: &mut Thread) {
        t.charge_call(self.account.clone());
        t.set_owner(self.owner.clone().map(|owner| owner as _));
    }

    fn is_stopped(&self) -> bool {
        self.reason().is_some()
    }
}

/// Keeps a thread in a scope and its ancestors, until it leaves or this is dropped.
pub(super) struct Member {
    /// `None` once the thread has left.
    scope: Option<Arc<CallScope>>,
    thread: Arc<ThreadState<Python>>,
}

impl Member {
    fn join(scope: Arc<CallScope>, thread: &Arc<ThreadState<Python>>) -> Member {
        for scope in scope.chain() {
            let mut members = scope.members.lock();
            members.threads.push(Arc::clone(thread));
            if members.stop.is_some() {
                thread.cancel_work();
            }
        }
        Member { scope: Some(scope), thread: Arc::clone(thread) }
    }

    /// Leaves the scope and lifts its cancellation, so that the thread can go on with other work. Returns whether
    /// cleanup was cut short. A member that is only dropped stays cancelled until its job ends.
    pub(super) fn leave(mut self) -> bool {
        (0..self.remove()).fold(false, |was_cut_short, _| self.thread.end_work() || was_cut_short)
    }

    /// Takes the thread off the lists of members, and returns how many of the scopes had been stopped.
    fn remove(&mut self) -> usize {
        let mut stopped = 0;
        for scope in self.scope.take().iter().flat_map(|scope| scope.chain()) {
            let mut members = scope.members.lock();
            let place = members.threads.iter().rposition(|thread| Arc::ptr_eq(thread, &self.thread));
            place.map(|place| members.threads.swap_remove(place));
            let is_awaited = members.threads.is_empty() && members.stop.is_some();
            stopped += usize::from(members.stop.is_some());
            drop(members);
            if is_awaited {
                scope.emptied.notify_all();
            }
        }
        stopped
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.remove();
    }
}
