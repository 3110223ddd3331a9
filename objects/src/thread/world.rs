//! What an interpreter's threads share.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, OnceLock};

use crossbeam::queue::SegQueue;
use parking_lot::Mutex;
use pyweft_runtime::{InterpreterState, Payloads, WaitQueue};

use super::context::{Heaps, States};
use super::ownership::Owners;
use super::{Interrupt, Masking, PendingCall, ThreadLink};
use crate::class::Classes;
use crate::heap::collector::Collector;
use crate::heap::count::SharedObject;
use crate::heap::identity::Identities;
use crate::heap::image::Origin;
use crate::heap::interned::InternTable;
use crate::heap::memory::Account;
use crate::heap::retired::Retired;
use crate::heap::weak::WeakTable;
use crate::prelude::*;

/// The runtime's [`Payloads`] for Python.
pub struct Python;

impl Payloads for Python {
    type Interpreter = World;
    type Thread = ThreadLink;
    type Exception = Interrupt;
    type Call = PendingCall;
    type Object = SharedObject;
    type Garbage = Retired;
}

pub type Interpreter = Arc<InterpreterState<Python>>;

/// An exception that cannot be propagated, for `sys.unraisablehook`.
pub struct Unraisable {
    pub raised: Raised,
    /// Such as "Exception ignored while calling deallocator".
    pub message: String,
    pub object: Option<Value>,
}

/// A frame's position in its source, and its globals.
pub struct CallSite {
    pub file_name: Ref<Str>,
    pub line: i32,
    pub globals: Ref<Dict>,
}

/// The services that objects need from the virtual machine.
pub struct Engine {
    /// Imports a module by its dotted name, and gives that module.
    pub import: fn(&str, &mut Thread) -> PyResult<Value>,
    /// Issues a warning, given its category, message and stack level.
    pub warn: fn(&Ref<Type>, &str, usize, &mut Thread) -> PyResult<()>,
    pub report_unraisable: fn(Unraisable, &mut Thread),
    /// The globals of the frame this many levels up.
    pub globals: fn(usize, &mut Thread) -> Option<Ref<Dict>>,
    /// The position of the frame this many levels up.
    pub call_site: fn(usize, &mut Thread) -> Option<CallSite>,
    /// How this many of the thread's innermost frames hold interrupts back.
    pub frame_masking: fn(&Thread, usize) -> Masking,
    /// The class and the receiver that `super()` stands for in the running code.
    pub super_arguments: fn(&Thread) -> PyResult<(Value, Value)>,
    /// Reloads the thread's trace and profile hooks.
    pub refresh_hooks: fn(&mut Thread),
}

type RunSignalHandlers = fn(&mut Thread) -> PyResult<()>;

/// An interpreter's own data. Its Python objects are reached through [`Thread::state`].
pub struct World {
    pub engine: &'static Engine,
    pub memory: Account,
    pub collector: Collector,
    /// Set by the `signal` module, which stores the handlers.
    pub run_signal_handlers: OnceLock<RunSignalHandlers>,
    pub(crate) main_thread: OnceLock<u64>,
    is_finalizing: AtomicBool,
    pub(crate) classes: Classes,
    pub(crate) weak: WeakTable,
    pub(crate) interned: InternTable,
    /// The threads that wait for any critical section to end.
    pub(crate) section_waiters: WaitQueue,
    pub(crate) identities: Identities,
    pub(crate) dropped_handles: SegQueue<u64>,
    pub(super) owners: Owners,
    pub(crate) denied: AtomicU32,
    pub(super) is_threaded: AtomicBool,
    pub(crate) states: Mutex<States>,
    pub(super) heaps: Mutex<Heaps>,
    /// Set if the interpreter is a copy of an image.
    pub(crate) origin: Option<Origin>,
}

impl World {
    /// An interpreter with no threads and no objects.
    pub fn create(engine: &'static Engine) -> Interpreter {
        World::assemble(engine, Classes::default(), None)
    }

    pub(crate) fn assemble(engine: &'static Engine, classes: Classes, origin: Option<Origin>) -> Interpreter {
        crate::heap::shortage::prepare();
        InterpreterState::new(World {
            engine,
            memory: Account::for_interpreter(),
            collector: Collector::default(),
            run_signal_handlers: OnceLock::new(),
            main_thread: OnceLock::new(),
            is_finalizing: false.into(),
            classes,
            weak: WeakTable::default(),
            interned: InternTable::default(),
            section_waiters: WaitQueue::default(),
            identities: Identities::new(),
            dropped_handles: SegQueue::new(),
            owners: Owners::default(),
            denied: 0.into(),
            is_threaded: false.into(),
            states: Mutex::default(),
            heaps: Mutex::default(),
            origin,
        })
    }

    /// Whether the interpreter is a copy of an [`Image`](crate::Image).
    pub fn is_copy(&self) -> bool {
        self.origin.is_some()
    }

    /// The interpreter's own interned string with this text, or that of an image that it descends from.
    pub(crate) fn find_interned(&self, text: &[u8]) -> Option<Ref<Str>> {
        self.interned.find(text).or_else(|| self.origin.as_ref()?.image.world().find_interned(text))
    }

    /// The address of the flag that `is_threaded` reads, for compiled code.
    pub fn is_threaded_address(&self) -> usize {
        self.is_threaded.as_ptr().expose_provenance()
    }

    /// The id of the interpreter's first thread.
    pub fn main_thread(&self) -> u64 {
        self.main_thread.get().copied().unwrap_or(0)
    }

    /// Whether the interpreter is being torn down, and its other threads will never run again.
    pub fn is_finalizing(&self) -> bool {
        self.is_finalizing.load(Acquire)
    }

    pub fn begin_finalizing(&self) {
        self.is_finalizing.store(true, Release);
    }

    /// Whether a second thread has ever attached.
    #[inline]
    pub fn is_threaded(&self) -> bool {
        self.is_threaded.load(Acquire)
    }
}

impl Thread {
    /// Imports a module by its dotted name, and gives that module.
    pub fn import(&mut self, name: &str) -> PyResult<Value> {
        (self.world().engine.import)(name, self)
    }

    /// `from module import name`.
    pub fn import_from(&mut self, module: &str, name: &'static str) -> PyResult<Value> {
        self.import(module)?.get_attr(Str::intern(name), self)
    }

    /// The built-in that the running code would find under `name`.
    pub fn builtin(&mut self, name: &'static str) -> PyResult<Value> {
        match self.globals(0).and_then(|globals| globals.get_name(crate::name!("__builtins__"))) {
            Some(own) if own.downcast::<crate::Module>().is_none() => {
                let found = own.get_item(Str::intern(name).as_value(), self);
                crate::Catch::catch::<crate::exceptions::KeyError>(found)?.ok_or_else(|| crate::attribute_error(name))
            }
            _ => self.import_from("builtins", name),
        }
    }

    /// Issues a warning of category `C` that blames the running Python code.
    pub fn warn<C: Class>(&mut self, message: impl AsRef<str>) -> PyResult<()> {
        (self.world().engine.warn)(C::class(), message.as_ref(), 1, self)
    }

    /// Passes an exception to `sys.unraisablehook`. An interrupt is delivered again instead.
    pub fn report_unraisable(&mut self, raised: Raised, message: impl Into<String>, object: Option<&Value>) {
        let Err(raised) = self.rescue_interrupt(raised) else { return };
        self.notify(super::Notice::Unraisable(&raised));
        let report = Unraisable { raised, message: message.into(), object: object.cloned() };
        (self.world().engine.report_unraisable)(report, self);
    }

    /// The globals of the running Python code, or of a caller `depth` levels up.
    pub fn globals(&mut self, depth: usize) -> Option<Ref<Dict>> {
        (self.world().engine.globals)(depth, self)
    }
}
