//! The limits of a call, and the threads that they cover.
//!
//! A thread is a *member* of a scope while it works for the call. Stopping a scope cancels its members, and any that
//! join later. Joining, leaving and stopping take one lock, so a stop that comes late finds that the thread has left,
//! and never reaches the next call that the thread runs.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyweft_modules::lifecycle::supervision::{Preparation, Supervision, Supervisor};
use pyweft_objects::Thread;
use pyweft_objects::memory::Account;
use pyweft_objects::thread::{Python, deadline_after};
use pyweft_runtime::{Mask, ThreadState, Ticket, WaitQueue, WaitTarget};

use super::errand::Mailbox;
use super::{CancelHandle, Capture};

#[derive(Debug, Default)]
pub(super) struct Limits {
    pub timeout: Option<Duration>,
    pub cancel_handle: Option<CancelHandle>,
    pub memory_budget: Option<usize>,
    /// Of `stdout` and `stderr`.
    pub captures: [Option<Capture>; 2],
}

/// Why a scope was stopped.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    Cancel,
    Timeout,
    Output,
}

pub(crate) struct Scope {
    /// That of the call in whose host function this one was made. Members belong to it too.
    parent: Option<Arc<Scope>>,
    timeout: Option<Duration>,
    account: Option<Arc<Account>>,
    pub(super) captures: [Option<Capture>; 2],
    pub(super) mailbox: Mailbox,
    members: Mutex<Members>,
    emptied: WaitQueue,
}

#[derive(Default)]
struct Members {
    threads: BTreeMap<u64, Arc<ThreadState<Python>>>,
    stop: Option<Stop>,
    /// Cleared when the last member leaves.
    alarm: Option<(Instant, Ticket)>,
}

impl Scope {
    pub(super) fn new(limits: Limits, parent: Option<Arc<Scope>>) -> Arc<Scope> {
        let Limits { timeout, cancel_handle, memory_budget, mut captures } = limits;
        let mut account = memory_budget.map(|budget| Arc::new(Account::with_limit(budget)));
        if let Some(parent) = &parent {
            account = account.or_else(|| parent.account.clone());
            for (own, outer) in captures.iter_mut().zip(&parent.captures) {
                *own = own.take().or_else(|| outer.clone());
            }
        }
        let (mailbox, members, emptied) = Default::default();
        let scope = Arc::new(Scope { parent, timeout, account, captures, mailbox, members, emptied });
        cancel_handle.inspect(|handle| handle.watch(&scope));
        scope
    }

    /// The scope that `t` works in.
    pub(super) fn of(t: &Thread) -> Option<Arc<Scope>> {
        (t.existing_local::<Supervision>()?.0.clone()? as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// What is left of its memory budget.
    pub(super) fn room_left(&self) -> usize {
        self.account.as_ref().map_or(usize::MAX, |account| account.room_left())
    }

    /// This scope, and those around it.
    pub(super) fn chain(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    /// Cancels every member. The first reason stands.
    pub(super) fn stop(&self, reason: Stop) {
        let mut members = self.members.lock();
        members.stop.get_or_insert(reason);
        members.threads.values().for_each(|thread| _ = thread.cancel());
        drop(members);
        self.mailbox.wake();
    }

    pub(super) fn reason(&self) -> Option<Stop> {
        self.chain().find_map(|scope| scope.members.lock().stop)
    }

    /// Starts the clock, and runs `body` as a member.
    pub(super) fn enter<R>(
        self: &Arc<Self>,
        t: &mut Thread,
        body: impl FnOnce(&mut Thread) -> R,
    ) -> std::io::Result<R> {
        let _member = Member::join(Arc::clone(self), t.attachment.state());
        if let Some(deadline) = self.timeout.and_then(deadline_after) {
            let scope = Arc::downgrade(self);
            let ring = move || _ = scope.upgrade().map(|scope| scope.stop(Stop::Timeout));
            self.members.lock().alarm = Some((deadline, t.interpreter().set_alarm(deadline, Box::new(ring))?));
        }
        self.govern(t);
        let result = body(t);
        t.charge_call(None);
        t.local::<Supervision>().0 = None;
        Ok(result)
    }

    fn govern(self: &Arc<Self>, t: &mut Thread) {
        t.charge_call(self.account.clone());
        t.local::<Supervision>().0 = Some(Arc::clone(self) as _);
    }

    pub(super) fn wait_for_members(&self, patience: Duration, t: &mut Thread) {
        let (target, has_members) =
            (WaitTarget::Other("the threads of a stopped call to end"), || !self.members.lock().threads.is_empty());
        _ = t.masked(Mask::Release, |t| t.wait_if(&self.emptied, &target, deadline_after(patience), has_members));
    }
}

impl Supervisor for Scope {
    fn adopt(self: Arc<Self>, thread: &Arc<ThreadState<Python>>) -> Preparation {
        let member = Member::join(self, thread);
        Box::new(|t| {
            member.scope.govern(t);
            *t.local() = Some(member);
        })
    }
}

/// A thread's place in a scope, until this is dropped.
struct Member {
    scope: Arc<Scope>,
    thread: Arc<ThreadState<Python>>,
}

impl Member {
    fn join(scope: Arc<Scope>, thread: &Arc<ThreadState<Python>>) -> Member {
        for scope in scope.chain() {
            let mut members = scope.members.lock();
            members.threads.insert(thread.id(), Arc::clone(thread));
            if members.stop.is_some() {
                thread.cancel();
            }
        }
        Member { scope, thread: Arc::clone(thread) }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        for scope in self.scope.chain() {
            let mut members = scope.members.lock();
            members.threads.remove(&self.thread.id());
            if members.threads.is_empty() {
                let (alarm, is_stopped) = (members.alarm.take(), members.stop.is_some());
                drop(members);
                alarm.inspect(|&(deadline, ticket)| self.thread.interpreter().clear_alarm(deadline, ticket));
                if is_stopped {
                    scope.emptied.notify_all();
                }
            }
        }
    }
}
