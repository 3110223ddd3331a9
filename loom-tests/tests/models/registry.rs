//! The thread list and safepoints.

use std::sync::Arc;

use loom::thread;

use crate::fixture::{Interpreter, Memory, attach, model, spawn};

fn ids(interpreter: &Interpreter) -> Vec<u64> {
    interpreter.threads().iter().map(|thread| thread.id()).collect()
}

#[test]
fn a_walk_sees_a_whole_list_while_threads_come_and_go() {
    model(|interpreter| {
        let [oldest, leaving, newest] = [(); 3].map(|()| interpreter.register(Memory::default()).unwrap());
        let leaver = thread::spawn(move || drop(leaving));
        let shared = Arc::clone(&interpreter);
        let joiner = thread::spawn(move || shared.register(Memory::default()).unwrap());

        let seen = ids(&interpreter);
        assert!(seen.is_sorted_by(|newer, older| newer > older));
        assert!(seen.contains(&oldest.state().id()) && seen.contains(&newest.state().id()));

        leaver.join().unwrap();
        let joined = joiner.join().unwrap();
        assert_eq!(ids(&interpreter), [&joined, &newest, &oldest].map(|registration| registration.state().id()));
    });
}

#[test]
fn shutdown_either_refuses_a_thread_or_lists_it() {
    model(|interpreter| {
        let shared = Arc::clone(&interpreter);
        let joiner = thread::spawn(move || shared.register(Memory::default()));
        let listed = interpreter.shutdown();
        assert_eq!(listed.len(), usize::from(joiner.join().unwrap().is_ok()));
    });
}

#[test]
fn a_thread_that_registers_during_a_stop_does_not_run_until_it_ends() {
    model(|interpreter| {
        let heap = Arc::new(Memory::default());
        let (shared, its_heap) = (Arc::clone(&interpreter), Arc::clone(&heap));
        let joiner = thread::spawn(move || {
            let _thread = attach(&shared);
            its_heap.write();
        });
        let collector = attach(&interpreter);
        let stopped = collector.stop_all(None).unwrap();
        heap.write();
        assert!(collector.is_alone());
        drop(stopped);
        joiner.join().unwrap();
    });
}

#[test]
fn a_running_thread_stops_at_its_next_poll() {
    model(|interpreter| {
        let is_done = Arc::new(loom::sync::atomic::AtomicBool::new(false));
        let sees_done = Arc::clone(&is_done);
        let (state, runner) = spawn(&interpreter, move |thread| {
            thread.state().data().write();
            while !thread.has_requests() && !sees_done.load(std::sync::atomic::Ordering::Relaxed) {
                thread::yield_now();
            }
            thread.serve();
            thread.state().data().write();
        });
        let observer = attach(&interpreter);
        let stopped = observer.stop_one(&state, None).unwrap();
        state.data().read();
        drop(stopped);
        is_done.store(true, std::sync::atomic::Ordering::Relaxed);
        runner.join().unwrap();
    });
}

#[test]
fn two_stoppers_take_turns() {
    model(|interpreter| {
        let heap = Arc::new(Memory::default());
        let stoppers = [(); 2].map(|()| {
            let heap = Arc::clone(&heap);
            spawn(&interpreter, move |thread| {
                let _stopped = thread.stop_all(None).unwrap();
                heap.write();
            })
        });
        for (_, stopper) in stoppers {
            stopper.join().unwrap();
        }
    });
}
