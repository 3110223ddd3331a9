//! Waking a thread out of a system call: the signal always comes, and never outlasts the call.

use std::sync::Arc;

use loom::thread;
use modelled_runtime::{Mask, Requests, Wait, WaitTarget};

use crate::fixture::{Thread, UNMASKED, attach, model};

/// Makes one call, and checks that the code after it, which may be the host's, gets no signal.
fn call(thread: &Thread, wait: Wait<'_>, mut body: impl FnMut()) -> bool {
    let was_signalled = thread.make_system_call(wait, WaitTarget::Other("a model"), &mut body).unwrap();
    assert!(!thread.state().wake_signal().is_on());
    was_signalled
}

#[test]
fn an_interrupt_ends_a_call_whenever_it_comes() {
    model(|interpreter| {
        let caller = attach(&interpreter);
        let state = Arc::clone(caller.state());
        let injector = thread::spawn(move || state.inject(1).unwrap());
        call(&caller, UNMASKED, || caller.state().wake_signal().block());
        assert!(caller.take_interrupt(None).is_some());
        injector.join().unwrap();
    });
}

/// A handler takes no lock, so only the gate orders its request.
#[test]
fn a_signal_handler_ends_a_call_whenever_it_runs() {
    model(|interpreter| {
        let caller = attach(&interpreter);
        let state = Arc::clone(caller.state());
        let handler = thread::spawn(move || state.request(Requests::SIGNAL));
        call(&caller, UNMASKED, || caller.state().wake_signal().block());
        assert!(caller.take_request(Requests::SIGNAL));
        handler.join().unwrap();
    });
}

#[test]
fn no_signal_follows_a_call_that_ends_by_itself() {
    model(|interpreter| {
        let caller = attach(&interpreter);
        let wakers = [(); 2].map(|()| {
            let state = Arc::clone(caller.state());
            thread::spawn(move || state.request(Requests::SIGNAL))
        });
        let mut calls = 0;
        call(&caller, UNMASKED, || calls += 1);
        wakers.into_iter().for_each(|waker| waker.join().unwrap());
        assert_eq!(calls, 1);
        assert!(!caller.state().wake_signal().is_on());
    });
}

#[test]
fn a_wake_for_a_masked_interrupt_does_not_use_up_the_next() {
    model(|interpreter| {
        let caller = attach(&interpreter);
        let state = Arc::clone(caller.state());
        let waker = thread::spawn(move || {
            state.inject(1).unwrap();
            state.queue_call(2).unwrap();
        });
        let in_cleanup = Wait { deadline: None, masks: &|_| Some(Mask::Exit) };
        while caller.take_call().is_none() {
            call(&caller, in_cleanup, || caller.state().wake_signal().block());
        }
        waker.join().unwrap();
    });
}
