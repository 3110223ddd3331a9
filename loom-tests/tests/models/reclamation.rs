//! Nothing is reclaimed while a reader can still hold it, and everything is in the end.

use std::sync::Arc;

use modelled_runtime::Counted;

use crate::fixture::{Buffer, Interpreter, Object, Slot, Thread, attach, model, spawn};

/// Run `reader` and `writer` at once, then drain what they left.
fn race(interpreter: &Interpreter, reader: impl FnOnce(&Thread) + 'static, writer: impl FnOnce(&Thread)) -> Thread {
    let thread = attach(interpreter);
    let (_, reader) = spawn(interpreter, reader);
    writer(&thread);
    reader.join().unwrap();
    thread.drain();
    thread
}

fn empty(slot: &Slot, thread: &Thread) {
    thread.release(slot.take());
    thread.serve();
    thread.serve();
}

#[test]
fn an_object_read_from_a_slot_outlives_the_slot_and_the_readers_polls() {
    model(|interpreter| {
        let object = Object::new();
        let slot = Slot::new(object);
        let read = Arc::clone(&slot);
        let reader = move |thread: &Thread| {
            let Some(held) = read.load(thread) else { return };
            held.touch();
            thread.serve();
            held.touch();
            thread.release(held);
        };
        race(&interpreter, reader, |thread| empty(&slot, thread));
        assert!(object.is_freed());
    });
}

#[test]
fn a_reader_keeps_its_object_while_it_is_detached() {
    model(|interpreter| {
        let object = Object::new();
        let slot = Slot::new(object);
        let read = Arc::clone(&slot);
        let reader = move |thread: &Thread| {
            let Some(held) = read.load(thread) else { return };
            thread.detach();
            thread.attach();
            held.touch();
            thread.release(held);
        };
        race(&interpreter, reader, |thread| empty(&slot, thread));
        assert!(object.is_freed());
    });
}

#[test]
fn decrements_that_share_an_entry_all_wait_for_the_reader() {
    model(|interpreter| {
        let object = Object::new();
        object.add(1);
        let slot = Slot::new(object);
        let read = Arc::clone(&slot);
        let reader = move |_: &Thread| _ = read.peek().inspect(|held| held.touch());
        race(&interpreter, reader, |thread| {
            thread.release(object);
            empty(&slot, thread);
        });
        assert!(object.is_freed());
    });
}

#[test]
fn work_sealed_during_a_round_waits_for_the_next() {
    model(|interpreter| {
        let (first, second) = (Object::new(), Object::new());
        let slot = Slot::new(second);
        let read = Arc::clone(&slot);
        let reader = move |thread: &Thread| {
            thread.release(first);
            thread.serve();
            read.peek().inspect(|held| held.touch());
        };
        race(&interpreter, reader, |thread| empty(&slot, thread));
        assert!(first.is_freed() && second.is_freed());
    });
}

#[test]
fn a_copy_handed_to_another_thread_does_not_take_the_original_with_it() {
    model(|interpreter| {
        let object = Object::new();
        let thread = attach(&interpreter);
        thread.retain(object);
        thread.make_real(object);
        assert_eq!(object.real_count(), 2);
        let (_, taker) = spawn(&interpreter, move |thread| thread.release(object));
        object.touch();
        thread.release(object);
        taker.join().unwrap();
        thread.drain();
        assert!(object.is_freed());
    });
}

#[test]
fn a_weak_load_gives_a_live_object_or_nothing() {
    model(|interpreter| {
        let object = Object::new();
        let reader = move |thread: &Thread| {
            if object.upgrade() {
                thread.serve();
                object.touch();
                thread.release(object);
            }
        };
        race(&interpreter, reader, |thread| empty(&Slot::new(object), thread));
        assert!(object.is_freed());
    });
}

#[test]
fn a_replaced_buffer_outlives_its_readers() {
    model(|interpreter| {
        let buffer = Object::new();
        let slot = Slot::new(buffer);
        let read = Arc::clone(&slot);
        let reader = move |_: &Thread| _ = read.peek().inspect(|buffer| buffer.touch());
        race(&interpreter, reader, |thread| {
            thread.retire(1 << 20, |garbage| garbage.push(Buffer(slot.take())));
            thread.serve();
            thread.serve();
        });
        assert!(buffer.is_freed());
    });
}

#[test]
fn whoever_is_left_alone_frees_the_rest_at_its_next_poll() {
    model(|interpreter| {
        let object = Object::new();
        let survivor = attach(&interpreter);
        let (_, leaver) = spawn(&interpreter, move |thread| {
            thread.release(object);
            thread.serve();
        });
        survivor.serve();
        leaver.join().unwrap();
        survivor.serve();
        assert!(object.is_freed());
    });
}

#[test]
fn a_stop_shows_every_reference_in_the_real_count() {
    model(|interpreter| {
        let object = Object::new();
        let slot = Slot::new(object);
        let read = Arc::clone(&slot);
        let reader = move |thread: &Thread| {
            let Some(held) = read.load(thread) else { return };
            thread.serve();
            held.touch();
            thread.release(held);
        };
        race(&interpreter, reader, |thread| {
            let _stopped = thread.stop_all(None).unwrap();
            slot.take().release(1);
        });
        assert!(object.is_freed());
    });
}
