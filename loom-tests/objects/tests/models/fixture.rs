//! An interpreter without an eval loop, a way to race its threads, and an object that tells of its own end.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::{Condvar, Mutex};
use pyweft_objects::Handle;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{BoundThread, Engine, IdleThread, Interpreter, ThreadLink, World};

const STACK_WORDS: usize = 1 << 15;

static ENGINE: Engine = Engine {
    import: |name, _| panic!("a model imported {name}"),
    warn: |_, message, _, _| panic!("a model warned: {message}"),
    report_unraisable: |report, _| panic!("{}", report.message),
    globals: |_, _| None,
    call_site: |_, _| None,
    frame_masking: |_, _| Default::default(),
    super_arguments: |_| panic!("a model called super()"),
    refresh_hooks: |_| (),
};

/// Explores every schedule with up to two preemptions. `scenario` runs on a fresh interpreter's first thread.
pub fn model(scenario: fn(&mut Thread) -> PyResult<()>) {
    model_in(new_interpreter, scenario);
}

pub fn new_interpreter() -> Interpreter {
    World::create(&ENGINE)
}

/// Like `model`, in the interpreter that `create` makes.
pub fn model_in(create: fn() -> Interpreter, scenario: fn(&mut Thread) -> PyResult<()>) {
    // A fixed seed makes names collide in the same way in every process, so that a failure can be repeated.
    pyweft_objects::text::set_hash_seed(0);
    let run = move || {
        let on_large_stack = move || {
            let interpreter = create();
            let mut first = BoundThread::new(interpreter.register(ThreadLink::default()).unwrap());
            first.enter(|t| {
                t.publish_interpreter();
                assert!(scenario(t).is_ok(), "the model raised an exception");
            });
            first.destroy_interpreter();
        };
        loom::thread::Builder::new().stack_size(STACK_WORDS).spawn(on_large_stack).unwrap().join().unwrap();
    };
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.max_branches = 20_000;
    // One run fills the process's own caches, so that every later run takes the same steps.
    (builder.max_permutations, builder.checkpoint_interval) = (Some(2), 1);
    builder.check(run);
    (builder.max_permutations, builder.checkpoint_interval) = (None, usize::MAX);
    builder.check(run);
}

/// An object that every thread of a model can reach.
pub struct Root<T>(Rc<Handle>, std::marker::PhantomData<T>);

impl<T> Clone for Root<T> {
    fn clone(&self) -> Self {
        Root(Rc::clone(&self.0), self.1)
    }
}

impl<T: Payload> Root<T> {
    pub fn new(object: Ref<T>, t: &Thread) -> Root<T> {
        Root(Rc::new(Handle::new(object.into(), t)), std::marker::PhantomData)
    }

    pub fn get(&self, t: &Thread) -> Ref<T> {
        self.0.get(t).unwrap().into_ref().unwrap()
    }
}

/// Another thread of the interpreter, with a heap of its own.
pub struct Other(IdleThread);

/// One that is running.
pub struct Running(loom::thread::JoinHandle<Other>);

impl Other {
    pub fn new(t: &Thread) -> Other {
        Other(BoundThread::new(t.interpreter().register(ThreadLink::default()).unwrap()).into_idle())
    }

    /// Runs `work` while the calling thread is detached. Reading an object there takes its bias.
    pub fn alone(self, work: impl FnOnce(&mut Thread)) -> Other {
        let mut thread = self.0.resume();
        thread.enter(work);
        Other(thread.into_idle())
    }

    pub fn start(self, work: impl FnOnce(&mut Thread) -> PyResult<()> + 'static) -> Running {
        let run = move || self.alone(|t| assert!(work(t).is_ok(), "a thread raised an exception"));
        Running(pyweft_loom_memory::spawn(STACK_WORDS, run))
    }
}

impl Running {
    pub fn join(self) -> Other {
        self.0.join().unwrap()
    }
}

/// Runs `theirs` on a new thread beside `ours`. Both get the object in `root`, which has lost its bias beforehand.
pub fn race<T: Payload>(
    root: &Root<T>,
    t: &mut Thread,
    theirs: impl FnOnce(&Ref<T>, &mut Thread) -> PyResult<()> + 'static,
    ours: impl FnOnce(&Ref<T>, &mut Thread) -> PyResult<()>,
) -> PyResult<()> {
    let other = Other::new(t).alone(|t| drop(root.get(t)));
    race_with(other, root, t, theirs, ours)
}

pub fn race_with<T: Payload>(
    other: Other,
    root: &Root<T>,
    t: &mut Thread,
    theirs: impl FnOnce(&Ref<T>, &mut Thread) -> PyResult<()> + 'static,
    ours: impl FnOnce(&Ref<T>, &mut Thread) -> PyResult<()>,
) -> PyResult<()> {
    let (their_root, object) = (root.clone(), root.get(t));
    let (result, other) = pyweft_loom_memory::watch(|| {
        let running = other.start(move |t| theirs(&their_root.get(t), t));
        (ours(&object, t), running.join())
    });
    t.attachment.drain();
    t.run_cleanup();
    drop(other);
    result
}

/// Makes threads take the first steps of a long scenario in one order.
#[derive(Clone, Default)]
pub struct Turns(Rc<(Mutex<u32>, Condvar)>);

impl Turns {
    pub fn take<R>(&self, turn: u32, step: impl FnOnce() -> R) -> R {
        let mut now = self.0.0.lock().unwrap();
        while *now != turn {
            now = self.0.1.wait(now).unwrap();
        }
        let result = step();
        *now += 1;
        self.0.1.notify_all();
        result
    }
}

/// What has become of a [`Probe`].
#[derive(Clone, Default)]
pub struct Fate(Arc<[AtomicBool; 2]>);

impl Fate {
    pub fn is_finalized(&self) -> bool {
        self.0[0].load(Relaxed)
    }

    pub fn is_destroyed(&self) -> bool {
        self.0[1].load(Relaxed)
    }
}

struct Witness(Fate);

impl Drop for Witness {
    fn drop(&mut self) {
        assert!(!self.0.0[1].swap(true, Relaxed), "an object was destroyed twice");
    }
}

/// An object with one slot.
#[derive(Trace)]
#[class(name = "probe", weakrefs, methods, finalize_if = Probe::wants_finalizing)]
pub struct Probe {
    pub slot: Slot,
    has_finalizer: bool,
    #[trace(skip)]
    witness: Witness,
}

#[methods]
impl Probe {
    fn __del__(&self) {
        self.witness.0.0[0].store(true, Relaxed);
        self.slot.is_empty();
    }
}

impl Probe {
    fn wants_finalizing(this: &Ref<Probe>) -> bool {
        this.has_finalizer
    }

    pub fn holding(value: impl Into<Option<Value>>) -> Ref<Probe> {
        Ref::new(Probe { slot: value.into().into(), has_finalizer: false, witness: Witness(Fate::default()) })
    }

    pub fn watched(has_finalizer: bool) -> (Value, Fate) {
        let fate = Fate::default();
        (Value::new(Probe { slot: Slot::empty(), has_finalizer, witness: Witness(fate.clone()) }), fate)
    }
}

/// Uses a probe, in a step at which other threads may run.
pub fn touch(value: &Value) {
    let probe = value.downcast::<Probe>().expect("the value is a probe");
    probe.slot.peek();
    assert!(!probe.witness.0.is_destroyed(), "an object was used after it was destroyed");
    assert!(!probe.witness.0.is_finalized(), "an object was used after it was finalised");
}
