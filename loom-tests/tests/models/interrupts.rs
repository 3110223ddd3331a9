//! Injection, masks, cancellation and timeouts: each interrupt has exactly one fate.

use std::sync::Arc;
use std::time::{Duration, Instant};

use loom::thread;
use modelled_runtime::{Mask, Requests, Wait, Wake};

use crate::fixture::{Raised, Thread, UNMASKED, attach, finish, model, spawn};

fn poll(thread: &Thread, mask: Option<Mask>) -> Option<Raised> {
    thread.has_requests().then(|| thread.take_interrupt(mask)).flatten().map(Raised::from)
}

fn poll_until_quiet(thread: &Thread) -> impl Iterator<Item = Raised> {
    std::iter::from_fn(|| poll(thread, None))
}

fn inject_from_afar(target: &Thread, numbers: &'static [u32]) -> thread::JoinHandle<()> {
    let state = Arc::clone(target.state());
    thread::spawn(move || numbers.iter().for_each(|&number| _ = state.inject(number).unwrap()))
}

#[test]
fn interrupts_that_race_polls_arrive_once_and_in_order() {
    model(|interpreter| {
        let target = attach(&interpreter);
        let injector = inject_from_afar(&target, &[1, 2]);
        let mut raised: Vec<_> = poll_until_quiet(&target).collect();
        injector.join().unwrap();
        raised.extend(poll_until_quiet(&target));
        assert_eq!(raised, [Raised::Exception(1), Raised::Exception(2)]);
        assert!(!target.has_requests());
    });
}

#[test]
fn two_injectors_overwrite_nothing() {
    model(|interpreter| {
        let target = attach(&interpreter);
        let injectors = [inject_from_afar(&target, &[1]), inject_from_afar(&target, &[2])];
        let raised = [(); 2].map(|()| finish(|| target.sleep(UNMASKED)).unwrap_err());
        assert!(raised.contains(&Raised::Exception(1)) && raised.contains(&Raised::Exception(2)));
        injectors.into_iter().for_each(|injector| injector.join().unwrap());
    });
}

#[test]
fn an_interrupt_wakes_a_thread_that_is_falling_asleep() {
    model(|interpreter| {
        let (state, sleeper) = spawn(&interpreter, |thread| finish(|| thread.sleep(UNMASKED)));
        state.inject(1).unwrap();
        assert_eq!(sleeper.join().unwrap(), Err(Raised::Exception(1)));
    });
}

#[test]
fn a_signal_and_a_pending_call_each_wake_a_sleeper() {
    for is_signal in [false, true] {
        model(move |interpreter| {
            let (state, sleeper) = spawn(&interpreter, |thread| {
                assert!(matches!(thread.sleep(UNMASKED), Wake::Poll));
                let served = (thread.take_request(Requests::SIGNAL), thread.take_call());
                thread.state().data().read();
                served
            });
            state.data().write();
            if is_signal {
                state.request(Requests::SIGNAL)
            } else {
                state.queue_call(7).unwrap()
            }
            assert_eq!(sleeper.join().unwrap(), (is_signal, (!is_signal).then_some(7)));
        });
    }
}

#[test]
fn an_interrupt_that_races_the_end_of_its_target_is_delivered_refused_or_handed_back() {
    model(|interpreter| {
        let (state, target) = spawn(&interpreter, |thread| {
            usize::from(poll(thread, None).is_some()) + thread.state().close_inbox().interrupts.len()
        });
        let refused = usize::from(state.inject(1).is_err());
        assert_eq!(refused + target.join().unwrap(), 1);
        assert!(!state.cancel());
    });
}

#[test]
fn a_masked_interrupt_arrives_when_the_mask_ends() {
    for mask in [Mask::Entry, Mask::Exit, Mask::Shield, Mask::Release] {
        model(move |interpreter| {
            let target = attach(&interpreter);
            let injector = inject_from_afar(&target, &[1]);
            assert_eq!(poll(&target, Some(mask)), None);
            assert_eq!(finish(|| target.sleep(UNMASKED)), Err(Raised::Exception(1)));
            injector.join().unwrap();
        });
    }
}

#[test]
fn an_interrupt_is_withdrawn_or_delivered_but_not_both() {
    model(|interpreter| {
        let (state, target) = spawn(&interpreter, |thread| finish(|| thread.sleep(UNMASKED)));
        let ticket = state.inject(1).unwrap();
        let is_withdrawn = state.withdraw(ticket).is_some();
        _ = state.inject(2);
        assert_eq!(target.join().unwrap(), Err(Raised::Exception(if is_withdrawn { 2 } else { 1 })));
    });
}

#[test]
fn a_cancellation_outlasts_interrupts_and_ends_with_the_job() {
    model(|interpreter| {
        let target = attach(&interpreter);
        let state = Arc::clone(target.state());
        let canceller = thread::spawn(move || state.cancel());
        target.state().inject(1).unwrap();
        assert_eq!(poll(&target, None), Some(Raised::Exception(1)));
        for _ in 0..2 {
            assert_eq!(finish(|| target.sleep(UNMASKED)), Err(Raised::Cancel));
        }
        assert_eq!(poll(&target, Some(Mask::Exit)), None);
        let left = target.end_job();
        assert!(left.was_cancelled && !left.cleanup_was_cut_short && !target.has_requests());
        assert!(canceller.join().unwrap());
    });
}

#[test]
fn only_a_cancellation_breaks_a_shielded_wait() {
    model(|interpreter| {
        interpreter.set_grace_period(Duration::ZERO);
        let (state, target) = spawn(&interpreter, |thread| {
            let outcome = finish(|| thread.sleep(Wait { deadline: None, masks: &|_| Some(Mask::Shield) }));
            assert_eq!(poll(thread, Some(Mask::Release)), None);
            (outcome, thread.end_job().cleanup_was_cut_short)
        });
        state.inject(1).unwrap();
        state.cancel();
        assert_eq!(target.join().unwrap(), (Err(Raised::Cancel), true));
    });
}

#[test]
fn a_timeout_is_never_delivered_after_its_scope() {
    model(|interpreter| {
        let target = attach(&interpreter);
        let deadline = Instant::now() + Duration::from_secs(3600);
        let ticket = target.start_timeout(deadline, 1).unwrap();
        let state = Arc::clone(target.state());
        let timer = thread::spawn(move || state.expire(ticket));
        let is_delivered = poll(&target, None).is_some();
        assert_ne!(is_delivered, target.end_timeout(deadline, ticket).is_some());
        timer.join().unwrap();
        assert!(!target.has_requests());
    });
}

#[test]
fn what_is_sent_to_an_old_id_never_reaches_the_next_job() {
    model(|interpreter| {
        let target = attach(&interpreter);
        let old_id = target.state().id();
        let sender = thread::spawn(move || interpreter.send_to(old_id, |thread| thread.cancel()));
        target.renew_id();
        let was_cancelled = target.end_job().was_cancelled;
        assert_eq!(sender.join().unwrap().is_some(), was_cancelled);
        assert_eq!(poll(&target, None), None);
    });
}

#[test]
fn the_end_of_work_lifts_only_the_cancellation_of_work() {
    model(|interpreter| {
        let target = attach(&interpreter);
        // The thread works for two stopped calls, one inside the other.
        (0..2).for_each(|_| target.state().cancel_work());
        target.state().end_work();
        assert!(target.has_requests());
        target.state().end_work();
        assert!(!target.has_requests());
        target.state().cancel_work();
        let state = Arc::clone(target.state());
        let canceller = thread::spawn(move || state.cancel());
        target.state().end_work();
        canceller.join().unwrap();
        assert!(poll(&target, None).is_some());
    });
}
