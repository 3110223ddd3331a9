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
use pyweft_objects::thread::{Python, deadline_after};
use pyweft_runtime::{Mask, ThreadState, Ticket, WaitQueue, WaitTarget, clear_alarm, set_alarm};
use smallvec::SmallVec;

use super::host_future::Mailbox;
use super::limits::{Loan, either};
use super::meter::{ProcessorLimit, Running};
use super::output::Sink;
use super::spans::{CallSpan, Entered};
use super::strays::CallRecord;
use super::{Limits, Meter};
use crate::Error;

/// Why a scope was stopped.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    Cancel,
    Timeout,
    ProcessorTime,
    Output,
}

pub(crate) struct CallScope {
    /// The scope of the outer call, if a host function made this one. Members belong to it too.
    parent: Option<Arc<CallScope>>,
    /// Owns the objects made in this scope, and so decides where their finalisers run. `None` if there are no limits.
    pub(super) owner: Option<Arc<CallRecord>>,
    /// The timeout's alarm, which is cancelled when the scope is dropped.
    alarm: OnceLock<(Instant, Ticket)>,
    pub(super) processor_limit: Option<ProcessorLimit>,
    meter: Option<Meter>,
    account: Option<Arc<Account>>,
    pub(super) sinks: [Option<Sink>; 2],
    pub(super) loan: Loan,
    pub(super) span: Option<Arc<CallSpan>>,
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
        limits: &Limits,
        span: Option<Arc<CallSpan>>,
        parent: Option<Arc<CallScope>>,
    ) -> Result<Arc<CallScope>, Error> {
        // A callback with a sink of its own needs its own record, for the output of its late finalisers.
        let has_sink = limits.sinks.iter().any(Option::is_some);
        let owner = parent.as_ref().filter(|_| !has_sink).and_then(|parent| parent.owner.clone());
        CallScope::owned_by(owner, limits, span, parent)
    }

    /// A scope for what follows this one's call, such as describing its error. It has the same output, objects, data, meter and span, but
    /// only `timeout` limits it.
    pub(super) fn for_cleanup(&self, timeout: Duration) -> Result<Arc<CallScope>, Error> {
        let (sinks, lent, meter) = (self.sinks.clone(), self.loan.0.clone(), self.meter.clone());
        let limits = Limits { timeout: Some(timeout), sinks, lent, meter, ..Limits::default() };
        CallScope::owned_by(self.owner.clone(), &limits, self.span.clone(), None)
    }

    /// A scope for a finaliser of one of the objects of `call`. It shares that call's output and objects.
    pub(super) fn for_stray(call: Option<Arc<CallRecord>>, timeout: Duration) -> Result<Arc<CallScope>, Error> {
        let sinks = call.as_ref().map(|call| call.sinks()).unwrap_or_default();
        CallScope::owned_by(call, &Limits { timeout: Some(timeout), sinks, ..Limits::default() }, None, None)
    }

    fn owned_by(
        owner: Option<Arc<CallRecord>>,
        limits: &Limits,
        span: Option<Arc<CallSpan>>,
        parent: Option<Arc<CallScope>>,
    ) -> Result<Arc<CallScope>, Error> {
        let Limits { timeout, processor_limit, cancel_handle, memory_budget, meter, sinks, lent } = limits;
        let counts_memory = memory_budget.is_some() || meter.is_some();
        let has_limits = counts_memory
            || timeout.is_some()
            || processor_limit.is_some()
            || lent.is_some()
            || sinks.iter().any(Option::is_some);
        let mut account = parent.as_ref().and_then(|parent| parent.account.clone());
        if counts_memory {
            let peak = meter.as_ref().map(|meter| Arc::clone(&meter.peak));
            account = Some(Arc::new(Account::for_call(memory_budget.unwrap_or(usize::MAX), account, peak)));
        }
        let sinks = either(sinks.clone(), parent.as_ref().map(|parent| parent.sinks.clone()).unwrap_or_default());
        let scope = Arc::new_cyclic(|own: &Weak<CallScope>| CallScope {
            parent,
            owner: owner.or_else(|| has_limits.then(|| CallRecord::new(own.clone(), &sinks))),
            alarm: OnceLock::new(),
            processor_limit: processor_limit.map(|length| ProcessorLimit::new(length, own.clone())),
            meter: meter.clone(),
            account,
            sinks,
            loan: Loan(lent.clone()),
            span,
            mailbox: Mailbox::default(),
            members: Mutex::default(),
            emptied: WaitQueue::default(),
        });
        cancel_handle.as_ref().inspect(|handle| handle.watch(&scope));
        if let Some(deadline) = timeout.and_then(deadline_after) {
            let weak = Arc::downgrade(&scope);
            let expire = move || _ = weak.upgrade().map(|scope| scope.stop(Stop::Timeout));
            _ = scope.alarm.set((deadline, set_alarm(deadline, Box::new(expire)).map_err(Error::Spawn)?));
        }
        Ok(scope)
    }

    /// When this scope's own timeout ends.
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.alarm.get().map(|(deadline, _)| *deadline)
    }

    /// Puts the calling OS thread in the span of this call, or else of an enclosing one.
    pub(super) fn enter_span(&self) -> Option<Entered> {
        self.chain().find_map(|scope| scope.span.as_deref()).map(CallSpan::enter)
    }

    /// Records the call's result in its span.
    pub(super) fn conclude<R>(&self, result: &Result<R, Error>) {
        self.span.as_ref().inspect(|span| span.end(result.as_ref().err(), self.meter.as_ref()));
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
        self.alarm.get().inspect(|(deadline, ticket)| clear_alarm(*deadline, *ticket));
    }
}

impl Supervisor for CallScope {
    fn adopt(self: Arc<Self>, thread: &Arc<ThreadState<Python>>) -> Preparation {
        let member = Member::join(Arc::clone(&self), thread);
        Box::new(move |t| *t.lasting_local() = Some((member, self.enter_span())))
    }

    fn oversee(self: Arc<Self>, t: &mut Thread, work: &mut dyn FnMut(&mut Thread)) {
        let (member, _span) = (self.join(t), self.enter_span());
        work(t);
        member.leave();
    }

    fn charge(&self, t: &mut Thread) -> Option<Box<dyn Any>> {
        t.charge_call(self.account.clone());
        t.set_owner(self.owner.clone().map(|owner| owner as _));
        self.start_clocks()
    }

    fn start_clocks(&self) -> Option<Box<dyn Any>> {
        let limits = || self.chain().filter_map(|scope| scope.processor_limit.as_ref());
        let meters = self.chain().filter_map(|scope| scope.meter.as_ref());
        let clocks = Running::start(limits().map(|limit| &limit.clock).chain(meters.map(|meter| &meter.clock)));
        limits().for_each(ProcessorLimit::watch);
        clocks.map(|clocks| Box::new(clocks) as _)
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
