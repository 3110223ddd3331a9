//! What loom cannot model: clocks, descriptors, real stacks and real batch sizes.

use std::io::{ErrorKind, Read, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread;
use std::time::{Duration, Instant};

use pyweft_runtime::{Attachment, Counted, Delivery, InterpreterState, Lock, Mask, Payloads, Wait, WaitTarget, Wake};

struct Plain;

impl Payloads for Plain {
    type Interpreter = ();
    type Thread = ();
    type Exception = &'static str;
    type Call = ();
    type Object = Object;
    type Garbage = ();
}

#[repr(align(16))]
struct Count(AtomicU32);

#[derive(Clone, Copy)]
struct Object(&'static Count);

impl Object {
    fn new() -> Self {
        Self(Box::leak(Box::new(Count(AtomicU32::new(1)))))
    }

    fn count(self) -> u32 {
        self.0.0.load(Relaxed)
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Object {}

impl Counted for Object {
    fn address(self) -> usize {
        std::ptr::from_ref(self.0).addr()
    }

    fn add(self, n: u32) {
        self.0.0.fetch_add(n, Relaxed);
    }

    fn release(self, n: u32) {
        self.0.0.fetch_sub(n, Relaxed);
    }

    fn is_urgent(self) -> bool {
        false
    }

    fn bytes_at_stake(self) -> usize {
        0
    }
}

const MOMENT: Duration = Duration::from_millis(20);
const FOREVER: Wait<'static> = Wait { deadline: None, masks: &|_| None };

fn attach(interpreter: &Arc<InterpreterState<Plain>>) -> Attachment<Plain> {
    let thread = interpreter.register(()).unwrap().bind();
    thread.attach();
    thread
}

fn alone() -> Attachment<Plain> {
    attach(&InterpreterState::new(()))
}

fn raised(wake: Wake<Plain>) -> &'static str {
    match wake {
        Wake::Interrupted(Delivery::Exception(name)) => name,
        _ => "nothing",
    }
}

#[test]
fn cleanup_holds_an_interrupt_back_for_the_grace_period() {
    let thread = alone();
    thread.interpreter().set_grace_period(MOMENT);
    thread.state().inject("stop").unwrap();
    let started = Instant::now();
    assert_eq!(raised(thread.sleep(Wait { deadline: None, masks: &|_| Some(Mask::Exit) })), "stop");
    assert!(started.elapsed() >= MOMENT);
    assert!(thread.end_job().cleanup_was_cut_short);
}

#[test]
fn the_nearest_timeout_fires_first_and_passes_masks_outside_its_scope() {
    let thread = alone();
    thread.start_timeout(Instant::now() + Duration::from_secs(3600), "outer").unwrap();
    thread.state().inject("shielded").unwrap();
    let inner = thread.start_timeout(Instant::now() + MOMENT, "inner").unwrap();
    let masks = |scope| (scope != Some(inner)).then_some(Mask::Shield);
    assert_eq!(raised(thread.sleep(Wait { deadline: None, masks: &masks })), "inner");
}

#[test]
fn a_lock_wait_times_out_and_leaves_the_lock_usable() {
    let thread = alone();
    let lock = Arc::new(Lock::default());
    assert!(lock.try_acquire(7));
    let wait = Wait { deadline: Some(Instant::now() + MOMENT), ..FOREVER };
    assert!(matches!(lock.acquire(&thread, wait), Wake::TimedOut));
    assert_eq!(lock.holder(), Some(7));
    assert!(lock.release() && !lock.release() && lock.try_acquire(8));
}

#[test]
fn a_greedy_holder_does_not_starve_a_waiter() {
    let waiter = alone();
    let (lock, is_done) = (Arc::new(Lock::default()), AtomicBool::new(false));
    let interpreter = waiter.interpreter();
    assert!(lock.try_acquire(7));
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                thread::sleep(Duration::from_millis(2));
                lock.release();
                assert!(matches!(lock.acquire(&attach(interpreter), FOREVER), Wake::Granted));
            }
        });
        assert!(matches!(lock.acquire(&waiter, FOREVER), Wake::Granted));
        is_done.store(true, Relaxed);
        lock.release();
    });
}

#[test]
fn a_system_call_ends_with_an_interrupt_or_with_data() {
    let thread = alone();
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    let mut read = || {
        let mut result = Ok(0);
        let call = &mut || result = reader.read(&mut [0]).map_err(|error| error.kind());
        (thread.make_system_call(FOREVER, WaitTarget::Other("a pipe"), call).unwrap(), result)
    };
    thread.start_timeout(Instant::now() + MOMENT, "stop").unwrap();
    assert_eq!(read(), (true, Err(ErrorKind::Interrupted)));
    // The interrupt is still pending, and ends only a call that blocks.
    assert_eq!(read(), (true, Err(ErrorKind::Interrupted)));
    writer.write_all(b"x").unwrap();
    assert_eq!(read().1, Ok(1));
    assert!(thread.take_interrupt(None).is_some());
    thread::spawn(move || {
        thread::sleep(MOMENT);
        writer.write_all(b"x")
    });
    assert_eq!(read(), (false, Ok(1)));
}

#[test]
fn a_stop_gives_up_on_a_thread_that_never_polls() {
    let thread = alone();
    let deaf = attach(thread.interpreter());
    assert!(thread.stop_all(Some(MOMENT)).is_none());
    assert!(thread.is_attached());
    deaf.detach();
    let outer = thread.stop_one(deaf.state(), None);
    assert!(outer.is_some() && thread.stop_all(None).is_some());
}

#[test]
fn reading_writes_no_count_and_collisions_lose_nothing() {
    let thread = alone();
    let objects: Vec<_> = (0..2000).map(|_| Object::new()).collect();
    thread.retain(objects[0]);
    assert_eq!(objects[0].count(), 1);
    thread.release(objects[0]);
    objects.iter().for_each(|&object| thread.retain(object));
    thread.flush();
    assert!(objects.iter().all(|object| object.count() == 2));
    objects.iter().for_each(|&object| thread.release(object));
    assert!(objects.iter().all(|object| object.count() == 1));
}

#[test]
fn a_full_batch_is_applied_once_every_attached_thread_has_polled() {
    let writer = alone();
    let reader = attach(writer.interpreter());
    let objects: Vec<_> = (0..512).map(|_| Object::new()).collect();
    objects.iter().for_each(|&object| writer.release(object));
    writer.serve();
    writer.serve();
    assert!(objects.iter().all(|object| object.count() == 1));
    reader.serve();
    writer.serve();
    assert!(objects.iter().all(|object| object.count() == 0));
}

#[test]
fn exactly_the_limit_of_frames_fits() {
    let thread = alone();
    thread.interpreter().set_recursion_limit(2);
    assert_eq!([(); 3].map(|()| thread.enter_frame()), [true, true, false]);
    thread.leave_frame();
    assert_eq!(thread.depth(), 1);
}

#[test]
fn native_recursion_stops_short_of_a_small_stack() {
    fn descend(thread: &Attachment<Plain>) -> usize {
        let ballast = std::hint::black_box([0u8; 1024]);
        if thread.has_stack_room() { descend(thread) + std::hint::black_box(&ballast).len() } else { 0 }
    }
    let small = thread::Builder::new().stack_size(128 * 1024).spawn(|| descend(&alone())).unwrap();
    assert!(small.join().unwrap() > 16 * 1024);
}
