//! Payloads for the models: objects that notice being touched after, or while, they are freed.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::time::Duration;

use loom::sync::atomic::{AtomicPtr, AtomicU32};
use loom::thread::JoinHandle;
use modelled_runtime::{Attachment, Counted, Delivery, InterpreterState, Payloads, ThreadState, Wait, Wake};
pub use pyweft_loom_memory::Memory;

pub struct Model;

impl Payloads for Model {
    type Interpreter = ();
    type Thread = Memory;
    type Exception = u32;
    type Call = u32;
    type Object = Object;
    type Garbage = Vec<Buffer>;
}

pub type Interpreter = Arc<InterpreterState<Model>>;
pub type Thread = Attachment<Model>;
pub type State = Arc<ThreadState<Model>>;

pub const UNMASKED: Wait<'static> = Wait { deadline: None, masks: &|_| None };

/// Explore every schedule with up to three preemptions, each on a fresh interpreter whose grace period never ends.
pub fn model(scenario: impl Fn(Interpreter) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(move || {
        let interpreter = InterpreterState::new(());
        interpreter.set_grace_period(Duration::MAX);
        scenario(interpreter);
    });
}

pub fn attach(interpreter: &Interpreter) -> Thread {
    let thread = interpreter.register(Memory::default()).unwrap().bind();
    thread.attach();
    thread
}

/// Register a thread here, and run `work` on it, attached.
pub fn spawn<T: 'static>(
    interpreter: &Interpreter,
    work: impl FnOnce(&Thread) -> T + 'static,
) -> (State, JoinHandle<T>) {
    let registration = interpreter.register(Memory::default()).unwrap();
    let state = Arc::clone(registration.state());
    let handle = loom::thread::spawn(move || {
        let thread = registration.bind();
        thread.attach();
        work(&thread)
    });
    (state, handle)
}

/// What a thread raises, in a form that can be compared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Raised {
    Exception(u32),
    Cancel,
}

impl From<Delivery<Model>> for Raised {
    fn from(delivery: Delivery<Model>) -> Self {
        match delivery {
            Delivery::Exception(number) => Self::Exception(number),
            Delivery::Cancel => Self::Cancel,
        }
    }
}

/// Repeat a wait until it is granted or raises.
pub fn finish(mut wait: impl FnMut() -> Wake<Model>) -> Result<(), Raised> {
    loop {
        match wait() {
            Wake::Granted => return Ok(()),
            Wake::Interrupted(delivery) => return Err(delivery.into()),
            Wake::Poll => {}
            Wake::TimedOut => panic!("loom has no clock"),
        }
    }
}

#[repr(align(16))]
struct Body {
    count: AtomicU32,
    memory: Memory,
    is_freed: std::sync::atomic::AtomicBool,
}

#[derive(Clone, Copy)]
pub struct Object(&'static Body);

impl Object {
    pub fn new() -> Self {
        let body = Body { count: AtomicU32::new(1), memory: Memory::default(), is_freed: false.into() };
        Self(Box::leak(Box::new(body)))
    }

    pub fn touch(self) {
        assert!(!self.is_freed(), "used after it was freed");
        self.0.memory.read();
    }

    pub fn real_count(self) -> u32 {
        self.0.count.load(Relaxed)
    }

    pub fn is_freed(self) -> bool {
        self.0.is_freed.load(Relaxed)
    }

    /// A weak load: it succeeds only while the real count is not zero.
    pub fn upgrade(self) -> bool {
        self.0.count.fetch_update(Acquire, Relaxed, |count| (count > 0).then_some(count + 1)).is_ok()
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl Eq for Object {}

impl Counted for Object {
    fn address(self) -> usize {
        std::ptr::from_ref(self.0).addr()
    }

    fn add(self, n: u32) {
        self.touch();
        self.0.count.fetch_add(n, Relaxed);
    }

    fn release(self, n: u32) {
        self.touch();
        if self.0.count.fetch_sub(n, AcqRel) == n {
            self.0.memory.write();
            self.0.is_freed.store(true, Relaxed);
        }
    }

    fn is_urgent(self) -> bool {
        true
    }

    fn bytes_at_stake(self) -> usize {
        0
    }
}

/// Garbage that frees its object when it is dropped.
pub struct Buffer(pub Object);

impl Drop for Buffer {
    fn drop(&mut self) {
        self.0.release(1);
    }
}

/// A field of a shared object that is read without a lock. It owns a reference until it is emptied.
pub struct Slot {
    object: Object,
    pointer: AtomicPtr<()>,
}

impl Slot {
    pub fn new(object: Object) -> Arc<Self> {
        Arc::new(Self { object, pointer: AtomicPtr::new(std::ptr::dangling_mut()) })
    }

    pub fn peek(&self) -> Option<Object> {
        (!self.pointer.load(Acquire).is_null()).then_some(self.object)
    }

    pub fn load(&self, thread: &Thread) -> Option<Object> {
        self.peek().inspect(|&object| thread.retain(object))
    }

    pub fn take(&self) -> Object {
        self.pointer.store(std::ptr::null_mut(), std::sync::atomic::Ordering::Release);
        self.object
    }
}
