//! Choosing what an interpreter has and may do.

use std::any::Any;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::host::ImportSource;
use crate::{Module, Pool, Writer, call, jit};

/// Something outside the interpreter that Python code can reach only if it is [allowed](Builder::allow).
///
/// Otherwise the attempt raises `PermissionError`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Capability {
    /// Files, folders and pipes. The host's descriptors stay out of reach.
    Files,
    /// Sockets and name lookups.
    Network,
    /// Starting and signalling processes, and changing or ending this one.
    /// `subprocess`, `os.chdir` and `os.umask` need both this and `Files`.
    Processes,
    /// Environment variables. Without it `os.environ` is empty. With it, the interpreter has its own copy.
    Environment,
    /// Shared libraries, foreign functions and raw addresses, through `ctypes`. With this, Python code can crash the
    /// process and get around every other limit. Without it, `ctypes` works only on memory that Python owns.
    RawMemory,
}

#[derive(Clone, Debug, Default)]
pub(super) enum Input {
    #[default]
    Empty,
    Inherited,
    File(Arc<File>),
}

/// The settings of an [`Interpreter`](crate::Interpreter). One builder can build many.
///
/// The limits guard against mistakes. They are not a security boundary against hostile code.
///
/// ```
/// use pyweft::{Capability, Interpreter};
///
/// let py = Interpreter::builder().memory_limit(16 << 20).thread_limit(4).allow(Capability::Environment).build()?;
/// let error = py.load("greedy.py", "data = bytes(100_000_000)").unwrap_err();
/// assert_eq!(error.to_string(), "MemoryError");
/// # Ok::<(), pyweft::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    pub(super) modules: Vec<Module>,
    pub(super) import_sources: Vec<ImportSource>,
    pub(super) allowed: Vec<Capability>,
    pub(super) memory_limit: Option<usize>,
    pub(super) thread_limit: Option<usize>,
    pub(super) descriptor_limit: Option<usize>,
    pub(super) input: Input,
    pub(super) lent: Vec<Arc<File>>,
    /// The writers of `stdout` and `stderr`, in that order.
    pub(super) writers: [Option<Writer>; 2],
    pub(super) data: call::TypeMap,
    pub(super) pool: Option<Pool>,
    pub(super) pool_size: Option<usize>,
    pub(super) queue_limit: Option<usize>,
    pub(super) executor: Option<call::Executor>,
    pub(super) wake_signal: Option<i32>,
    pub(super) jit: jit::Choices,
    pub(crate) folders: crate::folders::Folders,
    /// The share of the pool that a template's copies have together.
    pub(super) tenant: Option<call::Tenant>,
}

impl Builder {
    /// Adds a module of the host's, for Python code to import.
    pub fn module(mut self, module: Module) -> Builder {
        self.modules.push(module);
        self
    }

    /// Lets Python code import the modules and packages in `folder`, even if it may not use files.
    ///
    /// The standard library is searched first, and then the sources in the order in which they were added.
    /// A package's data files and metadata are read like any other file, so grant the [`folder`](Self::folder) too if it has them.
    pub fn import_path(mut self, folder: impl Into<PathBuf>) -> Builder {
        let folder = folder.into();
        self.import_sources.push(ImportSource::new(folder.clone(), move |file| std::fs::read(folder.join(file))));
        self
    }

    /// Like [`import_path`](Self::import_path), for source that is not in a folder.
    ///
    /// `read` is given a relative path such as `pricing/__init__.py` or `pricing/tiers.py`, and fails with
    /// [`NotFound`](io::ErrorKind::NotFound) if it has no such file.
    pub fn import_with(mut self, read: impl Fn(&Path) -> io::Result<Vec<u8>> + Send + Sync + 'static) -> Builder {
        self.import_sources.push(ImportSource::new(PathBuf::new(), read));
        self
    }

    /// Lets Python code reach something outside the interpreter.
    pub fn allow(mut self, capability: Capability) -> Builder {
        self.allowed.push(capability);
        self
    }

    /// Makes Python raise `MemoryError` once its objects take this many bytes. With no limit, Python raises it when the
    /// machine or the container is nearly out of memory.
    ///
    /// Whichever call allocates next gets the error, so also give each call a [budget](crate::Call::memory_budget).
    pub fn memory_limit(mut self, bytes: usize) -> Builder {
        self.memory_limit = Some(bytes);
        self
    }

    /// Makes starting a thread from Python raise `RuntimeError` while this many such threads are running. The default
    /// is 1024.
    pub fn thread_limit(mut self, count: usize) -> Builder {
        self.thread_limit = Some(count);
        self
    }

    /// Makes opening a file, a socket or any other descriptor raise `OSError` while Python code has this many open. The
    /// default is 512.
    ///
    /// Whatever their limits, a process's interpreters together take no more than three quarters of its `RLIMIT_NOFILE`.
    pub fn descriptor_limit(mut self, count: usize) -> Builder {
        self.descriptor_limit = Some(count);
        self
    }

    /// Makes `file` the standard input of Python code and of the programs that it starts. By default, the input is
    /// empty.
    pub fn stdin(mut self, file: File) -> Builder {
        self.input = Input::File(Arc::new(file));
        self
    }

    /// Like [`stdin`](Self::stdin), with the host's own standard input.
    pub fn inherit_stdin(mut self) -> Builder {
        self.input = Input::Inherited;
        self
    }

    /// Streams `sys.stdout` to any [`io::Write`], or to a shared [`Writer`], and not to the process's standard output. A
    /// call can still choose [its own](crate::Call::stdout).
    pub fn stdout_to(mut self, writer: impl Into<Writer>) -> Builder {
        self.writers[0] = Some(writer.into());
        self
    }

    /// Like [`stdout_to`](Self::stdout_to), for `sys.stderr`.
    pub fn stderr_to(mut self, writer: impl Into<Writer>) -> Builder {
        self.writers[1] = Some(writer.into());
        self
    }

    /// Gives the interpreter a value that host functions can get from [`interpreter_data`](crate::interpreter_data). It
    /// has at most one of each type. The interpreters of one builder share the value, until it is
    /// [replaced](Interpreter::set_data).
    pub fn data<T: Any + Send + Sync>(mut self, value: T) -> Builder {
        self.data.insert(Arc::new(value));
        self
    }

    /// Lets Python code use `file` by its descriptor's number, though not close it.
    pub fn lend(mut self, file: impl Into<Arc<File>>) -> Builder {
        self.lent.push(file.into());
        self
    }

    /// Runs awaited calls on `pool`, which other interpreters may share. By default an interpreter has a pool of its own.
    pub fn pool(mut self, pool: &Pool) -> Builder {
        (self.pool, self.tenant) = (Some(pool.clone()), None);
        self
    }

    /// Sets how many awaited calls can run at once: 32 by default, and at least 1. Threads start only when needed, and
    /// retire when idle. On a shared [pool](Self::pool), this can only lower the interpreter's share.
    pub fn pool_size(mut self, count: usize) -> Builder {
        (self.pool_size, self.tenant) = (Some(count.max(1)), None);
        self
    }

    /// Sets how many awaited calls can wait for the pool: 65,536 by default. Further calls fail with
    /// [`Error::QueueFull`](crate::Error::QueueFull). On a shared [pool](Self::pool), this can only lower the interpreter's share.
    pub fn queue_limit(mut self, count: usize) -> Builder {
        (self.queue_limit, self.tenant) = (Some(count), None);
        self
    }

    /// Sets the executor for [async host functions](Module::async_function) when no task awaits the call: under
    /// [`run`](crate::Call::run) and [`spawn`](crate::Call::spawn), or in cleanup after the call's future was dropped.
    ///
    /// ```
    /// let runtime = tokio::runtime::Runtime::new().unwrap();
    /// let handle = runtime.handle().clone();
    /// let nap = || tokio::time::sleep(std::time::Duration::from_millis(1));
    /// let builder = pyweft::Interpreter::builder().module(pyweft::Module::new("host").async_function("nap", nap));
    /// let py = builder.executor(move |task| drop(handle.spawn(task))).build()?;
    /// py.load("rules.py", "import host; host.nap()")?;
    /// # Ok::<(), pyweft::Error>(())
    /// ```
    pub fn executor(
        mut self,
        spawn: impl Fn(std::pin::Pin<Box<dyn Future<Output = ()> + Send>>) + Send + Sync + 'static,
    ) -> Builder {
        self.executor = Some(call::Executor(Arc::new(spawn)));
        self
    }

    /// Chooses the signal that wakes a thread out of a blocking system call, such as `recv`. It never reaches host code.
    ///
    /// A process has only one such signal. By default it is a real-time signal that has no handler when Python code
    /// first blocks. [`build`](Self::build) fails if another signal is already in use, or if this one has a handler.
    pub fn wake_signal(mut self, number: i32) -> Builder {
        self.wake_signal = Some(number);
        self
    }

    /// Sets whether hot code is compiled to machine code, as it is by default. Nothing changes but speed and memory.
    pub fn jit(mut self, is_on: bool) -> Builder {
        self.jit.is_off = !is_on;
        self
    }
}
