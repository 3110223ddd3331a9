//! Starting an interpreter with a builder's settings, either anew or as a copy of a template.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_modules::interpreter::lifecycle;
use pyweft_modules::support::{Confinement, Settings};
use pyweft_objects::thread::{self, BoundThread};
use pyweft_objects::{Image, PyResult, Thread};
use pyweft_system::{Errno, descriptor, wake};

use super::builder::Input;
use super::{Builder, Capability, Core, HostLink, Interpreter, Owner};
use crate::error::Failure;
use crate::{Error, call, host};

const DEFAULT_THREAD_LIMIT: usize = 1024;
/// Half of the usual `RLIMIT_NOFILE`.
const DEFAULT_DESCRIPTOR_LIMIT: usize = 512;

const GATES: [(Capability, thread::Capability); 5] = [
    (Capability::Files, thread::Capability::Files),
    (Capability::Network, thread::Capability::Network),
    (Capability::Processes, thread::Capability::Processes),
    (Capability::Environment, thread::Capability::Environment),
    (Capability::RawMemory, thread::Capability::RawMemory),
];

fn reserve_wake_signal(wanted: i32) -> Result<(), Error> {
    let reason = match wake::choose_signal(wanted) {
        Ok(reserved) if reserved == wanted => return Ok(()),
        Ok(reserved) => format!("the process already uses signal {reserved} for that"),
        Err(Errno::BUSY) => "it has a handler".to_owned(),
        Err(_) => "it is not a signal that can be caught and ignored".to_owned(),
    };
    Err(Error::WakeSignal(format!("signal {wanted} cannot wake threads: {reason}")))
}

impl Builder {
    /// Starts an interpreter. It takes no setting from the environment, and replaces no signal handler.
    pub fn build(&self) -> Result<Interpreter, Error> {
        self.wake_signal.map(reserve_wake_signal).transpose()?;
        let interpreter = self.create();
        BoundThread::new(interpreter.register()?).enter(|t| self.start(&interpreter, t))?;
        Ok(interpreter)
    }

    /// An interpreter with no threads. Its first thread calls `start`.
    pub(crate) fn create(&self) -> Interpreter {
        Arc::new(self.clone()).wrap(lifecycle::create_interpreter())
    }

    pub(crate) fn start(&self, interpreter: &Interpreter, t: &mut Thread) -> Result<(), Error> {
        self.start_with(interpreter, t, |settings, t| {
            self.jit.apply(t);
            lifecycle::start(settings, t)?;
            call::route_output(t)?;
            call::forward_logging(t)
        })
    }

    /// Starts a copy of `image`, which was built with the settings `original`.
    pub(super) fn build_copy(self: &Arc<Self>, image: &Arc<Image>, original: &Builder) -> Result<Interpreter, Error> {
        self.wake_signal.map(reserve_wake_signal).transpose()?;
        let has_new_input = matches!(self.input, Input::Empty) != matches!(original.input, Input::Empty);
        let interpreter = self.wrap(image.create_copy());
        interpreter.core.start_copy(|t| {
            self.start_with(&interpreter, t, |settings, t| lifecycle::start_copy(settings, has_new_input, t))
        })?;
        Ok(interpreter)
    }

    pub(super) fn new_tenant(&self) -> call::Tenant {
        call::Tenant::new(self.pool.as_ref(), self.pool_size, self.queue_limit)
    }

    fn wrap(self: &Arc<Self>, state: thread::Interpreter) -> Interpreter {
        let core = Arc::new(Core::new(state, self));
        Interpreter { _owner: Some(Arc::new(Owner(Arc::clone(&core)))), core, limits: None }
    }

    /// `begin` gives the interpreter its `sys`, its built-ins and its streams.
    fn start_with(
        &self,
        interpreter: &Interpreter,
        t: &mut Thread,
        begin: impl FnOnce(Settings, &mut Thread) -> PyResult<()>,
    ) -> Result<(), Error> {
        let owner = interpreter._owner.as_ref().map(Arc::downgrade).unwrap_or_default();
        t.state::<HostLink>().0.get_or_init(|| (Arc::downgrade(&interpreter.core), owner));
        call::Strays::collect_for(&interpreter.core, t);
        let (thread_limit, confinement) = (self.thread_limit.unwrap_or(DEFAULT_THREAD_LIMIT), Some(self.confinement()));
        let begun = begin(Settings { thread_limit, confinement, is_unbuffered: true, ..Settings::default() }, t);
        begun.map_err(Failure::from).and_then(|()| self.set_up(t)).map_err(|failure| failure.into_error(t))?;
        self.folders.install(t)
    }

    /// The descriptors that Python code may use. They stay open, since the interpreter keeps a copy of the builder.
    fn confinement(&self) -> Confinement {
        let input = match &self.input {
            Input::Empty => None,
            Input::Inherited => Some(descriptor::STDIN_FILENO),
            Input::File(file) => Some(descriptor::number_of(file)),
        };
        let lent = self.lent.iter().map(|file| descriptor::number_of(file)).collect();
        Confinement { limit: self.descriptor_limit.unwrap_or(DEFAULT_DESCRIPTOR_LIMIT), input, lent }
    }

    fn set_up(&self, t: &mut Thread) -> Result<(), Failure> {
        for (_, gate) in GATES.iter().filter(|(capability, _)| !self.allowed.contains(capability)) {
            t.world().deny(*gate);
        }
        host::install_importer(&self.import_sources, t)?;
        self.modules.iter().try_for_each(|module| module.install(t))?;
        if let Some(limit) = self.memory_limit {
            t.world().memory.limit.fetch_min(limit, Relaxed);
        }
        Ok(())
    }
}
