//! Signalling, waiting for and ending processes.

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_objects::thread::Capability;
use pyweft_system::process as system;
use pyweft_system::resource::{RUSAGE_CHILDREN, RUSAGE_SELF, Usage, usage_of};

use super::{process_call, raising, system_call};

struct_sequence! {
    /// The seconds of processor time that this process and its children have used, and of a clock.
    pub struct TimesResult("posix", "times_result") { user, system, children_user, children_system, elapsed }
}

struct_sequence! {
    /// How a child has changed.
    pub struct WaitidResult("posix", "waitid_result") { si_pid, si_uid, si_signo, si_status, si_code }
}

pub(super) const A_CHILD: &str = "a child process";

fn wait_for_child(process: i32, options: i32, t: &mut Thread) -> PyResult<(i32, i32, Usage)> {
    t.gate(Capability::Processes)?;
    raising(t.blocking_call(A_CHILD, || system::wait_for_child(process, options))?, t)
}

fn send_signal(t: &mut Thread, send: impl FnMut() -> pyweft_system::Result<i32> + Send) -> PyResult<()> {
    process_call(t, send)?;
    t.check_signals()
}

pub struct Processes;

#[functions("posix")]
impl Processes {
    /// Ends the process at once, with no cleanup.
    fn _exit(#[named] status: i32, t: &mut Thread) -> PyResult<()> {
        t.gate(Capability::Processes)?;
        if t.notify(pyweft_objects::thread::Notice::Exiting(status)) {
            return Ok(());
        }
        system::exit_now(status)
    }

    /// Ends the process with `SIGABRT`.
    fn abort(t: &mut Thread) -> PyResult<()> {
        t.gate(Capability::Processes)?;
        std::process::abort()
    }

    /// Sends a signal to a process.
    fn kill(pid: i32, signal: i32, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.kill", pid, signal);
        send_signal(t, || system::signal_process(pid, signal))
    }

    /// Sends a signal to a process group.
    fn killpg(pgid: i32, signal: i32, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.killpg", pgid, signal);
        send_signal(t, || system::signal_group(pgid, signal))
    }

    /// Checks the functions to call around a fork. Nothing ever forks, so they are never called.
    fn register_at_fork(
        #[keyword_only] before: Option<&Value>,
        after_in_child: Option<&Value>,
        after_in_parent: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let hooks = [("before", before), ("after_in_child", after_in_child), ("after_in_parent", after_in_parent)];
        if hooks.iter().all(|(_, hook)| hook.is_none()) {
            return Err(type_error("At least one argument is required."));
        }
        match hooks.into_iter().filter_map(|(name, hook)| Some((name, hook?))).find(|(_, hook)| !hook.is_callable(t)) {
            Some((name, hook)) => Err(type_error(format!("'{name}' must be callable, not {}", hook.type_name()))),
            None => Ok(()),
        }
    }

    /// Waits for a child, and gives its number and wait status.
    fn waitpid(pid: i32, options: i32, t: &mut Thread) -> PyResult<(i32, i32)> {
        wait_for_child(pid, options, t).map(|(child, status, _)| (child, status))
    }

    /// As `waitpid`, for any child.
    fn wait(t: &mut Thread) -> PyResult<(i32, i32)> {
        Processes::waitpid(-1, 0, t)
    }

    /// As `waitpid`, and also gives what the child used.
    fn wait4(#[named] pid: i32, options: i32, t: &mut Thread) -> PyResult<(i32, i32, Ref<Tuple>)> {
        let (child, status, used) = wait_for_child(pid, options, t)?;
        Ok((child, status, crate::os::unix::resource::usage_result(used)?))
    }

    /// As `wait4`, for any child.
    fn wait3(#[named] options: i32, t: &mut Thread) -> PyResult<(i32, i32, Ref<Tuple>)> {
        Processes::wait4(-1, options, t)
    }

    /// Waits for a child to change in one of the ways that `options` lists.
    fn waitid(idtype: i32, id: i32, options: i32, t: &mut Thread) -> PyResult<Option<Ref<Tuple>>> {
        t.gate(Capability::Processes)?;
        let change = raising(t.blocking_call(A_CHILD, || system::wait_for_change(idtype, id, options))?, t)?;
        change.map(|fields| WaitidResult::create(fields.map(Value::from))).transpose()
    }

    /// The exit code in a wait status, or minus the signal that ended the process.
    fn waitstatus_to_exitcode(#[named] status: i32) -> PyResult<i32> {
        match status {
            _ if system::WIFEXITED(status) => Ok(system::WEXITSTATUS(status)),
            _ if system::WIFSIGNALED(status) => Ok(-system::WTERMSIG(status)),
            _ if system::WIFSTOPPED(status) => {
                Err(value_error(format!("process stopped by delivery of signal {}", system::WSTOPSIG(status))))
            }
            _ => Err(value_error(format!("unknown wait status: {}", status as u32))),
        }
    }

    /// The processor time that this process and its children have used.
    fn times(t: &mut Thread) -> PyResult<Ref<Tuple>> {
        t.gate(Capability::Clocks)?;
        let usage = || Ok([usage_of(RUSAGE_SELF)?, usage_of(RUSAGE_CHILDREN)?]);
        let used = system_call(&[], t, usage)?.map(|usage| usage.times);
        let elapsed = crate::os::time::Clocks::monotonic(t)?;
        TimesResult::create(used.into_iter().flatten().chain([elapsed]).map(Value::from))
    }
}

pub struct WaitStatus;

macro_rules! status_readers {
    ($($(#[$doc:meta])* $name:ident -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        #[functions("posix")]
        impl WaitStatus {
            $($(#[$doc])* fn $name(#[named] status: i32) -> $result {
                system::$name(status)
            })*
        }
    };
}

status_readers! {
    /// Whether the process ended by itself.
    WIFEXITED -> bool;
    /// The exit code of a process that ended by itself.
    WEXITSTATUS -> i32;
    /// Whether a signal ended the process.
    WIFSIGNALED -> bool;
    /// The signal that ended the process.
    WTERMSIG -> i32;
    /// Whether the process left a core dump.
    WCOREDUMP -> bool;
    /// Whether the process is stopped.
    WIFSTOPPED -> bool;
    /// The signal that stopped the process.
    WSTOPSIG -> i32;
    /// Whether the process has gone on after a stop.
    WIFCONTINUED -> bool;
}
