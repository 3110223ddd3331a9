//! The part of a thread that other threads may touch.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use crossbeam::utils::CachePadded;

use crate::call_gate::CallGate;
use crate::inbox::Inbox;
use crate::sync::atomic::AtomicU32;
use crate::sync::{Mutex, Parker};
use crate::{InterpreterState, Payloads, Requests, WaitTarget, os};

/// A thread as other threads see it. This state may outlive the thread, whose inbox is then closed.
pub struct ThreadState<P: Payloads> {
    pub(crate) requests: CachePadded<AtomicU32>,
    pub(crate) inbox: Mutex<Inbox<P>>,
    pub(crate) parker: Arc<Parker>,
    pub(crate) call_gate: CallGate,
    pub(crate) waiting_on: Mutex<Option<WaitTarget>>,
    /// Held while the id changes, and while something is sent to the thread by its id.
    pub(crate) renaming: Mutex<()>,
    pub(crate) id: std::sync::atomic::AtomicU64,
    first_id: u64,
    native_id: std::sync::atomic::AtomicU64,
    data: P::Thread,
    interpreter: Arc<InterpreterState<P>>,
}

pub(crate) fn new_id() -> u64 {
    static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

impl<P: Payloads> ThreadState<P> {
    pub(crate) fn new(interpreter: Arc<InterpreterState<P>>, data: P::Thread) -> Self {
        let first_id = new_id();
        Self {
            requests: CachePadded::new(AtomicU32::new(0)),
            inbox: Mutex::new(Inbox::new()),
            parker: Arc::default(),
            call_gate: CallGate::default(),
            waiting_on: Mutex::new(None),
            renaming: Mutex::new(()),
            id: first_id.into(),
            first_id,
            native_id: 0.into(),
            data,
            interpreter,
        }
    }

    pub(crate) fn bind(&self) {
        self.native_id.store(os::native_id(), Relaxed);
        pyweft_system::wake::distrust_mask();
    }

    /// A number that no other thread of the process has. Only [`take_id`](crate::Attachment::take_id) reuses one. Never 0.
    #[inline]
    pub fn id(&self) -> u64 {
        self.id.load(Relaxed)
    }

    /// The id that the thread had before any [renewal](crate::Attachment::renew_id). It never changes.
    #[inline]
    pub fn first_id(&self) -> u64 {
        self.first_id
    }

    /// The kernel's number for the thread, or 0 until it is bound.
    pub fn native_id(&self) -> u64 {
        self.native_id.load(Relaxed)
    }

    /// Whether the thread was last bound to the calling OS thread.
    #[inline]
    pub fn is_bound_here(&self) -> bool {
        self.native_id() == os::native_id()
    }

    /// The embedder's data.
    #[inline]
    pub fn data(&self) -> &P::Thread {
        &self.data
    }

    /// The interpreter that lists the thread.
    #[inline]
    pub fn interpreter(&self) -> &Arc<InterpreterState<P>> {
        &self.interpreter
    }

    /// What the thread is blocked on, if it is.
    pub fn waiting_on(&self) -> Option<WaitTarget> {
        self.waiting_on.lock().clone()
    }

    /// Ask the thread to do something at its next poll. Takes no lock, so a signal handler may call it.
    pub fn request(&self, requests: Requests) {
        self.requests.fetch_or(requests.0, Release);
        if requests.0 & Requests::WAKING.0 != 0 {
            self.wake();
        }
    }

    /// Clears `requests`, and returns whether any of them was set.
    pub(crate) fn clear(&self, requests: Requests) -> bool {
        self.requests.fetch_and(!requests.0, AcqRel) & requests.0 != 0
    }

    #[inline]
    pub(crate) fn is_asked(&self, requests: Requests) -> bool {
        self.requests.load(Relaxed) & requests.0 != 0
    }

    fn wake(&self) {
        self.call_gate.wake();
        self.parker.unpark();
    }

    /// The modelled signal, with which a loom model simulates a system call.
    #[cfg(loom)]
    pub fn wake_signal(&self) -> &crate::WakeSignal {
        &self.call_gate.signal
    }
}
