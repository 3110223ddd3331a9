//! How running frames mask interrupts: by their code's mask table, or as a part of the standard library that is named here.
//!
//! This is asked only while an interrupt is pending. [`Library`] covers a frame and the library code that it calls, and
//! ends where the program's own code begins, so whole modules can have it, as does all of the library's cleanup. The other
//! masks cover everything that is called. They are given one function at a time, so that no user's job runs masked for good.

use pyweft_compiler::bytecode;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Masking;
use pyweft_runtime::Mask::{self, Entry, Exit, Library, Release};

use super::Frame;

/// The modules that own resources or keep shared state, and so have the [`Library`] mask. A final dot stands for a package.
#[rustfmt::skip]
pub const MASKED_MODULES: &[&str] = &[
    "_pyweft_calls", "_weakrefset", "asyncio.", "concurrent.futures.", "importlib._bootstrap", "logging.",
    "multiprocessing.", "queue", "selectors", "socket", "subprocess", "tempfile", "threading", "weakref",
];

/// Those of them that take locks which are not reentrant, and which signal handlers commonly use.
pub const LOCKING_MODULES: &[&str] = &["concurrent.futures.", "queue", "threading"];

/// The functions that run a job of the program's, or that loop for as long as the program or its data choose.
/// The [`Library`] mask ends at them, so they can be interrupted promptly, even if the job is library code.
#[rustfmt::skip]
pub const UNMASKED_FUNCTIONS: &[(&str, &[&str])] = &[
    ("_pyweft_calls", &["run_job"]),
    ("asyncio.base_events", &["BaseEventLoop.run_forever"]),
    ("concurrent.futures._base", &["Executor.map"]),
    ("concurrent.futures.process", &["_process_worker"]),
    ("concurrent.futures.thread", &["WorkerContext.run"]),
    ("importlib._bootstrap_external", &["SourceLoader.source_to_code"]),
    ("multiprocessing.process", &["BaseProcess.run"]),
    ("socket", &["socket._sendfile_use_send", "socket._sendfile_use_sendfile"]),
    ("subprocess", &["Popen._communicate", "Popen.communicate"]),
    ("tempfile", &["_TemporaryFileWrapper.__getattr__.<locals>.func_wrapper"]),
    ("threading", &["Thread.run", "Timer.run"]),
];

/// Modules, masks, and the functions that have them.
#[rustfmt::skip]
pub const MASKED_FUNCTIONS: &[(&str, Mask, &[&str])] = &[
    ("threading", Entry, &[
        "Barrier.wait", "Condition.wait", "Condition.wait_for", "Semaphore.acquire", "_RLock.acquire",
    ]),
    ("threading", Exit, &["Barrier.abort", "Barrier.reset"]),
    ("threading", Release, &[
        "Barrier._break", "Barrier._exit", "BoundedSemaphore.release", "Condition.__exit__", "Condition._acquire_restore",
        "Condition._is_owned", "Condition._stop_waiting", "Condition.notify", "Condition.notify_all", "Event.set",
        "Semaphore.__exit__", "Semaphore.release", "Thread._bootstrap", "Thread._wait_until_started", "_RLock.__exit__",
        "_RLock._acquire_restore", "_RLock.release",
    ]),

    ("queue", Entry, &["Queue.get", "Queue.put", "_PySimpleQueue.get", "_PySimpleQueue.put"]),
    ("queue", Exit, &["Queue.shutdown"]),
    ("queue", Release, &[
        "LifoQueue._get", "LifoQueue._put", "LifoQueue._qsize", "PriorityQueue._qsize", "Queue._get", "Queue._put",
        "Queue._qsize", "Queue.task_done",
    ]),

    ("concurrent.futures._base", Entry, &["Future.add_done_callback", "_AcquireFutures.__enter__"]),
    ("concurrent.futures._base", Exit, &[
        "Future.cancel", "Future.set_exception", "Future.set_result", "Future.set_running_or_notify_cancel",
    ]),
    ("concurrent.futures._base", Release, &["_AcquireFutures.__exit__"]),
    ("concurrent.futures.thread", Entry, &["ThreadPoolExecutor.submit"]),
    ("concurrent.futures.thread", Release, &["ThreadPoolExecutor._adjust_thread_count", "_hand_over"]),

    ("contextlib", Entry, &[
        "AsyncExitStack.enter_async_context", "AsyncExitStack.push_async_callback", "AsyncExitStack.push_async_exit",
        "_BaseExitStack.enter_context",
    ]),
    ("contextlib", Exit, &[
        "AsyncExitStack.aclose", "ExitStack.close", "_BaseExitStack.callback", "_BaseExitStack.pop_all",
        "_BaseExitStack.push",
    ]),

    ("multiprocessing.process", Release, &["_kill_and_reap"]),
    ("subprocess", Exit, &["Popen._execute_child"]),
    ("subprocess", Release, &["Popen._kill_and_reap"]),
    ("shutil", Library, &["_rmtree_safe_fd_step"]),
    ("os", Library, &["_wrap_close.close", "popen"]),

    ("_pyweft_async", Library, &["start"]),
    ("_pyweft_streams", Library, &["_run_step"]),
    ("gzip", Library, &[
        "GzipFile.__init__", "GzipFile.close", "_GzipReader.read", "_WriteBufferStream.write", "open",
    ]),
    ("bz2", Library, &["BZ2File.__init__", "BZ2File.close", "open"]),
    ("lzma", Library, &["LZMAFile.__init__", "LZMAFile.close", "open"]),
    ("compression.zstd._zstdfile", Library, &["ZstdFile.__init__", "ZstdFile.close", "open"]),
    ("compression._common._streams", Library, &["DecompressReader.readinto", "DecompressReader.read"]),
    ("zipfile", Library, &["ZipFile.__init__", "ZipFile.close", "ZipFile.open", "_ZipWriteFile.close"]),

    ("importlib._bootstrap", Entry, &["_ModuleLock.acquire", "_lock_unlock_module"]),
    ("importlib._bootstrap", Release, &[
        "_BlockingOnManager.__enter__", "_BlockingOnManager.__exit__", "_ImportLockContext.__exit__", "_ModuleLock.release",
        "_ModuleLockManager.__exit__", "_discard_half_made", "_get_module_lock", "_get_module_lock.<locals>.cb",
    ]),
];

/// Gives the module of the standard library that a code object's file name stands for.
pub type FindModule = fn(&Str) -> Option<&'static str>;

/// What the tables above say of one code object.
#[derive(Clone, Copy, Default)]
pub(crate) struct Role {
    /// What it is named with, other than [`Library`].
    mask: Option<Mask>,
    /// Whether the [`Library`] mask of its caller covers it.
    is_library: bool,
    has_library_mask: bool,
    takes_locks: bool,
}

/// Whether `module` is among `listed`, or in one of its packages.
pub fn is_listed(module: &str, listed: &[&str]) -> bool {
    listed.iter().any(|name| module == name.trim_end_matches('.') || (name.ends_with('.') && module.starts_with(name)))
}

impl Role {
    fn of(module: &str, function: &str) -> Role {
        let names = |listed: &str, functions: &[&str]| listed == module && functions.contains(&function);
        if UNMASKED_FUNCTIONS.iter().any(|(module, functions)| names(module, functions)) {
            return Role::default();
        }
        let mask = MASKED_FUNCTIONS.iter().find(|(module, _, functions)| names(module, functions)).map(|entry| entry.1);
        let is_cleanup = [".__exit__", ".__aexit__", ".__del__"].iter().any(|name| function.ends_with(name));
        Role {
            mask: mask.filter(|&mask| mask != Library),
            is_library: true,
            has_library_mask: mask == Some(Library) || is_cleanup || is_listed(module, MASKED_MODULES),
            takes_locks: is_listed(module, LOCKING_MODULES),
        }
    }
}

impl Frame {
    /// How this many of the thread's innermost frames hold interrupts back.
    pub fn masking(t: &Thread, frames: usize, find_module: FindModule) -> Masking {
        let (mut masking, mut is_library_on_top) = (Masking::default(), true);
        for frame in Frame::top(t).into_iter().flat_map(Frame::stack).take(frames) {
            let (code, bytecode) = (frame.code(), frame.code().bytecode());
            let role = code.role.get_or_init(|| {
                // `namedtuple` compiles each class's constructor from a string.
                let is_generated = bytecode.names.iter().any(|name| &**name == "_tuple_new");
                find_module(&code.filename)
                    .or(is_generated.then_some("collections"))
                    .map_or_else(Role::default, |module| Role::of(module, &bytecode.qualified_name))
            });
            let by_table = bytecode.mask_at(frame.position()).map(|mask| match mask {
                bytecode::Mask::Entry => Entry,
                bytecode::Mask::Exit => Exit,
            });
            masking.mask = masking.mask.max(by_table).max(role.mask);
            is_library_on_top &= role.is_library;
            masking.is_in_library |= is_library_on_top && (role.has_library_mask || by_table == Some(Exit));
            masking.may_hold_lock |= is_library_on_top && role.takes_locks;
        }
        masking
    }
}
