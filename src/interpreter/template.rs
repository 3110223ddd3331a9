//! Templates: frozen interpreters, and their copies.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pyweft_modules::interpreter::lifecycle;
use pyweft_objects::thread::while_detached;
use pyweft_objects::{Image, Refusal};

use super::{Builder, Interpreter};
use crate::{Error, ThreadDump};

/// How long freezing waits for threads that are about to end.
const PATIENCE: Duration = Duration::from_millis(250);
const FINALIZER_LIMIT: Duration = Duration::from_secs(10);

/// A frozen interpreter, from which any thread can make independent copies in microseconds.
///
/// Nothing that one copy does is seen by another, or by the template. The copies share only what cannot change, such as
/// strings and compiled code. Clones refer to the same template.
///
/// ```
/// let py = pyweft::Interpreter::new()?;
/// py.load("rules.py", "seen = []\ndef add(item): seen.append(item); return seen")?;
/// let template = py.freeze()?;
/// for item in ["tea", "milk"] {
///     let seen: Vec<String> = template.copy()?.call("rules", "add", (item,)).run()?;
///     assert_eq!(seen, [item]);
/// }
/// # Ok::<(), pyweft::Error>(())
/// ```
#[derive(Clone)]
pub struct Template {
    image: Arc<Image>,
    /// The original's settings, without the modules and sources that the image has already.
    settings: Arc<Builder>,
    stack_size: usize,
}

impl Interpreter {
    /// Ends this interpreter, and keeps all its modules as a [`Template`]. Its other handles then get [`Error::ShutDown`].
    ///
    /// Fails with [`Error::CannotFreeze`] if it has a running thread, or an object that cannot be copied, such as an open
    /// file. A copy of a template can be frozen too.
    pub fn freeze(self) -> Result<Template, Error> {
        self.wait_until_idle()?;
        let core = &self.core;
        let image = while_detached(|| {
            let mut is_destroyed = core.is_destroyed.lock();
            if core.state.is_shut_down() {
                return Err(Error::ShutDown);
            }
            // Freezing collects garbage, whose finalisers might never end.
            let _watchdog = core.watchdog(FINALIZER_LIMIT);
            let frozen = lifecycle::freeze(core.stop_for_freezing(PATIENCE)?, Box::new(Arc::clone(&core.host_values)));
            *is_destroyed = frozen.is_ok();
            frozen.map_err(|Refusal(reason)| Error::CannotFreeze(reason))
        })?;
        let original = core.settings.upgrade().ok_or(Error::ShutDown)?;
        let (data, tenant) = (core.data.read().clone(), Some(original.new_tenant()));
        let settings =
            Builder { modules: Vec::new(), import_sources: Vec::new(), data, tenant, ..Builder::clone(&original) };
        Ok(Template { image, settings: Arc::new(settings), stack_size: core.stack_size.load(Relaxed) })
    }

    fn wait_until_idle(&self) -> Result<(), Error> {
        let started = Instant::now();
        loop {
            match self.threads() {
                threads if threads.is_empty() => return Ok(()),
                threads if started.elapsed() > PATIENCE => return Err(still_running(&threads)),
                _ => while_detached(|| std::thread::sleep(Duration::from_millis(1))),
            }
        }
    }
}

fn still_running(threads: &ThreadDump) -> Error {
    Error::CannotFreeze(format!("a running thread cannot be copied:\n{threads}"))
}

impl Template {
    /// Makes a copy with the settings that the template was built with.
    pub fn copy(&self) -> Result<Interpreter, Error> {
        self.build(&self.settings)
    }

    /// Makes a copy with other settings. `change` gets the template's, and can set limits and data, and add modules and
    /// capabilities. The template's [`jit`](Builder::jit) setting holds whatever it does, since the copies share their machine code.
    ///
    /// ```
    /// let template = pyweft::Interpreter::new()?.freeze()?;
    /// let small = template.copy_with(|builder| builder.memory_limit(4 << 20))?;
    /// assert!(small.load("greedy.py", "data = bytes(10_000_000)").is_err());
    /// # Ok::<(), pyweft::Error>(())
    /// ```
    pub fn copy_with(&self, change: impl FnOnce(Builder) -> Builder) -> Result<Interpreter, Error> {
        self.build(&Arc::new(change(Builder::clone(&self.settings))))
    }

    fn build(&self, settings: &Arc<Builder>) -> Result<Interpreter, Error> {
        settings.build_copy(&self.image, &self.settings).inspect(|copy| copy.set_stack_size(self.stack_size))
    }

    /// The bytes that the template holds. If it was frozen from a copy, that leaves out what it shares with its own template.
    pub fn memory_used(&self) -> usize {
        self.image.memory_used()
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Template").field("memory_used", &self.memory_used()).finish_non_exhaustive()
    }
}
