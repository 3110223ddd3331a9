//! Polls the host futures of a call in the task that awaits it. Only those that were woken are polled, so that a
//! `gather` of many takes linear time.

use std::collections::{HashMap, VecDeque};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::AcqRel;
use std::task::{Context, Wake, Waker};

use parking_lot::Mutex;

use super::host_future::{HostFuture, Mailbox};

/// How many futures are polled before the task yields. Past about this many, tokio makes its timers and sockets return
/// `Pending` until the task has yielded.
const BATCH: usize = 64;

/// Holds `None` until the first future arrives, since most calls have none.
#[derive(Default)]
pub(super) struct HostFutures(Option<Box<Set>>);

#[derive(Default)]
struct Set {
    futures: HashMap<u64, (HostFuture, Arc<Alarm>)>,
    last_key: u64,
    woken: Arc<Mutex<Woken>>,
}

#[derive(Default)]
struct Woken {
    keys: VecDeque<u64>,
    task: Option<Waker>,
}

/// The waker of one future.
struct Alarm {
    key: u64,
    is_queued: AtomicBool,
    woken: Arc<Mutex<Woken>>,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_queued.swap(true, AcqRel) {
            let mut woken = self.woken.lock();
            woken.keys.push_back(self.key);
            let task = woken.task.take();
            drop(woken);
            task.into_iter().for_each(Waker::wake);
        }
    }
}

impl HostFutures {
    /// Takes the new futures from `mailbox`, and polls those that need it. `task` is woken at the next event of either.
    pub fn poll(&mut self, mailbox: &Mailbox, task: &Waker) {
        for future in mailbox.collect(task) {
            self.0.get_or_insert_default().add(future);
        }
        if let Some(set) = &mut self.0 {
            set.poll(task);
        }
    }
}

impl Set {
    fn add(&mut self, future: HostFuture) {
        self.last_key += 1;
        let alarm = Alarm { key: self.last_key, is_queued: true.into(), woken: Arc::clone(&self.woken) };
        self.futures.insert(self.last_key, (future, Arc::new(alarm)));
        self.woken.lock().keys.push_back(self.last_key);
    }

    fn poll(&mut self, task: &Waker) {
        let mut woken = self.woken.lock();
        let count = woken.keys.len().min(BATCH);
        let (batch, has_more) = (Vec::from_iter(woken.keys.drain(..count)), !woken.keys.is_empty());
        woken.task = Some(task.clone());
        drop(woken);
        for key in batch {
            let Some((future, alarm)) = self.futures.get_mut(&key) else { continue };
            alarm.is_queued.swap(false, AcqRel);
            if Pin::new(future).poll(&mut Context::from_waker(&Arc::clone(alarm).into())).is_ready() {
                self.futures.remove(&key);
            }
        }
        if has_more {
            task.wake_by_ref();
        }
    }
}
