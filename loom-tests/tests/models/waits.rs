//! Locks and queues: a wait has one outcome, and a waiter that raises strands nobody.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use loom::sync::atomic::AtomicBool;
use loom::thread;
use modelled_runtime::{Lock, Mask, Wait, WaitQueue, WaitTarget};

use crate::fixture::{Memory, Raised, UNMASKED, attach, finish, model, spawn};

const STRANGER: u64 = u64::MAX;

fn taken_lock() -> Arc<Lock> {
    let lock = Arc::new(Lock::default());
    assert!(lock.try_acquire(STRANGER));
    lock
}

#[test]
fn a_lock_excludes_and_orders() {
    model(|interpreter| {
        let guarded = Arc::new((Arc::new(Lock::default()), Memory::default()));
        let rivals = [(); 2].map(|()| {
            let guarded = Arc::clone(&guarded);
            spawn(&interpreter, move |thread| {
                finish(|| guarded.0.acquire(thread, UNMASKED)).unwrap();
                guarded.1.write();
                assert!(guarded.0.release());
            })
        });
        rivals.into_iter().for_each(|(_, rival)| rival.join().unwrap());
        assert!(!guarded.0.release());
    });
}

#[test]
fn a_wait_that_is_granted_timed_out_and_interrupted_at_once_has_one_outcome() {
    model(|interpreter| {
        let waiter = attach(&interpreter);
        let queue = Arc::new(WaitQueue::default());
        let ticket = waiter.start_timeout(Instant::now() + Duration::from_secs(3600), 1).unwrap();
        let (timed, injected, notified) = (Arc::clone(waiter.state()), Arc::clone(waiter.state()), Arc::clone(&queue));
        let timer = thread::spawn(move || timed.expire(ticket));
        let injector = thread::spawn(move || injected.inject(2).unwrap());
        let notifier = thread::spawn(move || notified.notify_one());

        let outcome = finish(|| queue.wait_if(&waiter, UNMASKED, WaitTarget::Other("a model"), || true));
        timer.join().unwrap();
        injector.join().unwrap();
        assert_eq!(outcome.is_ok(), notifier.join().unwrap());
        let still_pending = std::iter::from_fn(|| waiter.take_interrupt(None)).count();
        assert_eq!(still_pending + usize::from(outcome.is_err()), 2);
    });
}

#[test]
fn a_notification_that_follows_a_change_is_never_missed() {
    model(|interpreter| {
        let event = Arc::new((AtomicBool::new(false), WaitQueue::default()));
        let awaited = Arc::clone(&event);
        let (_, waiter) = spawn(&interpreter, move |thread| {
            finish(|| awaited.1.wait_if(thread, UNMASKED, WaitTarget::Other("a model"), || !awaited.0.load(Relaxed)))
        });
        event.0.store(true, Relaxed);
        event.1.notify_all();
        assert_eq!(waiter.join().unwrap(), Ok(()));
    });
}

#[test]
fn an_interrupted_waiter_does_not_strand_the_next() {
    model(|interpreter| {
        let lock = taken_lock();
        let [(interrupted, first), (_, second)] = [(); 2].map(|()| {
            let lock = Arc::clone(&lock);
            spawn(&interpreter, move |thread| finish(|| lock.acquire(thread, UNMASKED)).map(|()| lock.release()))
        });
        _ = interrupted.inject(1);
        assert!(lock.release());
        assert!(matches!(first.join().unwrap(), Ok(true) | Err(Raised::Exception(1))));
        assert_eq!(second.join().unwrap(), Ok(true));
        assert!(!lock.is_locked());
    });
}

#[test]
fn a_wait_is_interruptible_in_set_up_but_not_in_cleanup() {
    for mask in [Mask::Entry, Mask::Exit] {
        model(move |interpreter| {
            let lock = taken_lock();
            let wanted = Arc::clone(&lock);
            let (state, waiter) = spawn(&interpreter, move |thread| {
                finish(|| wanted.acquire(thread, Wait { deadline: None, masks: &|_| Some(mask) }))
            });
            state.inject(1).unwrap();
            let expected = if mask == Mask::Exit && lock.release() { Ok(()) } else { Err(Raised::Exception(1)) };
            assert_eq!(waiter.join().unwrap(), expected);
        });
    }
}

#[test]
fn one_thread_takes_the_lock_of_an_ended_holder() {
    model(|interpreter| {
        let (lock, holder) = (Arc::new(Lock::default()), attach(&interpreter));
        assert!(lock.try_acquire(holder.state().id()));
        let own = attach(&interpreter);
        assert!(!lock.take_from_ended_holder(&own));
        drop(holder);
        // The rival stays listed to the end, or it would be an ended holder itself.
        let (shared, listed) = (Arc::clone(&lock), interpreter.register(Memory::default()).unwrap());
        let rival = thread::spawn(move || {
            let rival = listed.bind();
            (shared.take_from_ended_holder(&rival), rival)
        });
        let has_taken = lock.take_from_ended_holder(&own);
        assert_ne!(has_taken, rival.join().unwrap().0);
    });
}
