//! The `_thread` module, and what the rest of pyweft needs of threads.

mod calls;
pub mod dump;
mod excepthook;
mod local;
mod locks;
mod name;
mod start;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pyweft_objects::prelude::*;
use pyweft_objects::thread::Notice;
use pyweft_system::signal::SIGINT;

pub use self::dump::install_dump_on_quit;
pub use self::local::SuspendedLocals;
pub(crate) use self::start::describe;
pub use self::start::{DEFAULT_STACK_SIZE, launch, os_thread};
use self::start::{ThreadHandle, Threads};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    for functions in [Functions::functions(), start::Starting::functions(), name::Naming::functions()] {
        module.add_functions(functions, t)?;
    }
    module.add_functions(calls::Calls::functions(), t)?;
    module.add_functions(excepthook::Reporting::functions(), t)?;
    module.add_class::<excepthook::ExceptHookArgs>(t)?;
    module.add_class::<local::Local>(t)?;
    module.add_class::<locks::PlainLock>(t)?;
    module.add_class::<locks::ReentrantLock>(t)?;
    module.add_class::<ThreadHandle>(t)?;
    let aliases = [("allocate", "allocate_lock"), ("exit_thread", "exit"), ("start_new", "start_new_thread")];
    for (alias, name) in aliases.into_iter().chain([("LockType", "lock")]) {
        module.add(alias, module.dict.get_name(Str::intern(name)), t)?;
    }
    module.add("error", exceptions::RuntimeError::class(), t)?;
    module.add("TIMEOUT_MAX", crate::support::LONGEST_WAIT, t)?;
    module.add("_NAME_MAXLEN", pyweft_system::threads::LONGEST_NAME, t)
}

/// Lets `threading`, if the program has imported it, run its exit hooks and wait for the threads that are not daemons.
pub fn wait_for_threads(t: &mut Thread) {
    let shut_down = |t: &mut Thread| {
        let threading = t.import_from("sys", "modules")?.get_item(&"threading".into(), t);
        match threading.catch::<exceptions::KeyError>()?.and_then(Value::unless_none) {
            Some(threading) => threading.call_method(name!("_shutdown"), &[], t).map(drop),
            None => Ok(()),
        }
    };
    if let (Err(raised), _) = t.run_job(shut_down) {
        report_at_end(raised, "Exception ignored on threading shutdown".into(), t);
    }
}

/// Stops every other thread for good, so that the process can tear the interpreter down and exit.
pub fn abandon_threads(t: &mut Thread) {
    // A thread that is left running keeps its critical sections, and a finaliser could wait for one for ever. So this
    // outlasts any delay on a busy machine, and gives up only on host code that never polls.
    const PATIENCE: Duration = Duration::from_secs(60);
    t.interpreter().shutdown();
    t.world().begin_finalizing();
    t.abandon_others(PATIENCE);
}

/// Reports an exception that has ended a job. If it is an interrupt, it has done its work and must not come again.
pub(crate) fn report_at_end(raised: Raised, message: String, t: &mut Thread) {
    (t.world().engine.report_unraisable)(pyweft_objects::thread::Unraisable { raised, message, object: None }, t);
}

struct Functions;

#[functions("_thread")]
impl Functions {
    /// Make a lock that is not held.
    fn allocate_lock(t: &mut Thread) -> Ref<locks::PlainLock> {
        locks::PlainLock::new(t)
    }

    /// A number for the calling thread. No other thread of the process ever has the same.
    fn get_ident(t: &mut Thread) -> u64 {
        t.attachment.state().id()
    }

    /// The kernel's number for the calling thread.
    fn get_native_id(t: &mut Thread) -> u64 {
        t.attachment.state().native_id()
    }

    fn _get_main_thread_ident(t: &mut Thread) -> u64 {
        t.world().main_thread()
    }

    /// Each interpreter is independent of the others, so each is a main one.
    fn _is_main_interpreter() -> bool {
        true
    }

    /// Whether daemon threads may be started, which they always may.
    fn daemon_threads_allowed() -> bool {
        true
    }

    /// End the calling thread by raising `SystemExit`.
    fn exit() -> PyResult<()> {
        Err(Raised::bare::<exceptions::SystemExit>())
    }

    /// Have the main thread run its Python handler for a signal, as if the signal had come.
    fn interrupt_main(#[default(SIGINT)] signum: i32, t: &mut Thread) -> PyResult<()> {
        t.notify(Notice::Interrupting(t.world().main_thread()));
        crate::os::signal::simulate(signum, t)
    }

    /// How many threads that this module started are running.
    fn _count(t: &mut Thread) -> usize {
        t.state::<Threads>().running.load(Relaxed)
    }

    /// Set the stack size of new threads in bytes, or 0 for the default, and give the previous setting.
    fn stack_size(#[default(0)] size: isize, t: &mut Thread) -> PyResult<usize> {
        const SMALLEST: usize = 32 * 1024;
        match usize::try_from(size) {
            Err(_) => Err(value_error("size must be 0 or a positive value")),
            Ok(1..SMALLEST) => Err(value_error(format!("size not valid: {size} bytes"))),
            Ok(size) => Ok(t.state::<Threads>().stack_size.swap(size, Relaxed)),
        }
    }

    /// Call `function(argument)` as the thread's job, free of its callers' masks. Being cancelled is a quiet end.
    fn _run_job(function: &Value, argument: &Value, t: &mut Thread) -> PyResult<()> {
        let job = |t: &mut Thread| {
            t.notify(Notice::JobBegins);
            function.call1(argument, t)
        };
        match t.run_job(job) {
            (Err(raised), left) if !(left.was_cancelled && raised.is::<exceptions::Cancelled>()) => {
                if t.notify(Notice::Uncaught(&raised)) { Ok(()) } else { Err(raised) }
            }
            _ => Ok(()),
        }
    }

    /// Whether the checker is running this program.
    fn _is_checked(t: &mut Thread) -> bool {
        t.observer().is_some()
    }
}
