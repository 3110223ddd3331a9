//! Starting, signalling, waiting for and ending processes.

use std::ffi::{CString, OsStr};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_objects::thread::Capability;
use pyweft_system::posix::{self as system, check};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::{Environment, FsPath, c_string, process_call, system_call};

struct_sequence! {
    /// The seconds of processor time that this process and its children have used, and of a clock.
    pub struct TimesResult("posix", "times_result") { user, system, children_user, children_system, elapsed }
}

struct_sequence! {
    /// How a child has changed.
    pub struct WaitidResult("posix", "waitid_result") { si_pid, si_uid, si_signo, si_status, si_code }
}

pub fn seconds(time: libc::timeval) -> f64 {
    time.tv_sec as f64 + time.tv_usec as f64 * 1e-6
}

fn wait_for_child(process: i32, options: i32, t: &mut Thread) -> PyResult<(i32, i32, libc::rusage)> {
    t.retry_until(|t| {
        let attempt = |t: &mut Thread| process_call(t, || system::wait_for_child(process, options | libc::WNOHANG));
        let mut outcome = attempt(t)?;
        // A process's descriptor tells of its end at once, but of nothing else.
        if outcome.0 == 0
            && options == 0
            && let Some(Ok(child)) = Pid::from_raw(process.max(0)).map(|child| pidfd_open(child, PidfdFlags::empty()))
        {
            t.wait_readable(child.as_raw_fd(), None)?;
            outcome = attempt(t)?;
        }
        Ok((outcome.0 != 0 || options & libc::WNOHANG != 0).then_some(outcome))
    })
}

fn execute(
    function: &str,
    program: &FsPath,
    arguments: &Value,
    environment: &[CString],
    t: &mut Thread,
) -> PyResult<()> {
    let place = if function == "execv" { "execv() arg 2" } else { "execve: argv" };
    if !arguments.is_a::<List>() && !arguments.is_a::<Tuple>() {
        return Err(type_error(format!("{place} must be a tuple or list")));
    }
    let arguments = arguments.to_vec(t)?.iter().map(|argument| c_string(argument, t)).collect::<PyResult<Vec<_>>>()?;
    match arguments.first() {
        None => return Err(value_error(format!("{place} must not be empty"))),
        Some(first) if first.is_empty() => return Err(value_error(format!("{place} first element cannot be empty"))),
        Some(_) => t.gate(Capability::Processes)?,
    }
    let path = program.as_c_str();
    system_call(&[&program.object], t, || system::execute(path, &arguments, environment))
}

fn send_signal(t: &mut Thread, send: impl Fn() -> i32 + Sync) -> PyResult<()> {
    process_call(t, || check(send()))?;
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
        system::_exit(status)
    }

    /// Ends the process with `SIGABRT`.
    fn abort(t: &mut Thread) -> PyResult<()> {
        t.gate(Capability::Processes)?;
        std::process::abort()
    }

    /// Sends a signal to a process.
    fn kill(pid: i32, signal: i32, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.kill", pid, signal);
        send_signal(t, || system::kill(pid, signal))
    }

    /// Sends a signal to a process group.
    fn killpg(pgid: i32, signal: i32, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.killpg", pgid, signal);
        send_signal(t, || system::killpg(pgid, signal))
    }

    /// Replaces this process with a program.
    fn execv(path: FsPath, argv: &Value, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.exec", &path.object, argv, ());
        execute("execv", &path, argv, &Environment::assignments(t), t)
    }

    /// As `execv`, with the variables in the mapping `env`.
    fn execve(#[named] path: FsPath, argv: &Value, env: &Value, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.exec", &path.object, argv, env);
        if !env.has_special(name!("__getitem__"), t) {
            return Err(type_error("execve: environment must be a mapping object"));
        }
        let mut assignments = Vec::new();
        for key in env.call_method(name!("keys"), &[], t)?.to_vec(t)? {
            let (name, value) = (c_string(&key, t)?.into_bytes(), c_string(&env.get_item(&key, t)?, t)?.into_bytes());
            if name.is_empty() || name[1..].contains(&b'=') {
                return Err(value_error("illegal environment variable name"));
            }
            assignments.extend(CString::new([name, value].join(&b'=')));
        }
        execute("execve", &path, argv, &assignments, t)
    }

    /// Runs a command in the shell, and gives its wait status.
    fn system(#[named] command: &Value, t: &mut Thread) -> PyResult<i32> {
        audit!(t, "os.system", command);
        t.gate(Capability::Processes)?;
        let mut shell = std::process::Command::new("/bin/sh");
        shell.arg("-c").arg(OsStr::from_bytes(c_string(command, t)?.as_bytes())).env_clear();
        for (name, value) in Environment::all(t) {
            shell.env(OsStr::from_bytes(&name), OsStr::from_bytes(&value));
        }
        let child = t.detached(|| shell.spawn()).map_err(|error| exceptions::os_error(error, &[], t))?;
        Ok(wait_for_child(child.id() as i32, 0, t)?.1)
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
        Ok((child, status, crate::unix::resource::usage_result(used)?))
    }

    /// As `wait4`, for any child.
    fn wait3(#[named] options: i32, t: &mut Thread) -> PyResult<(i32, i32, Ref<Tuple>)> {
        Processes::wait4(-1, options, t)
    }

    /// Waits for a child to change in one of the ways that `options` lists.
    fn waitid(idtype: i32, id: i32, options: i32, t: &mut Thread) -> PyResult<Option<Ref<Tuple>>> {
        let change = t.retry_until(|t| {
            let change = process_call(t, || system::wait_for_change(idtype, id, options | libc::WNOHANG))?;
            Ok((change.is_some() || options & libc::WNOHANG != 0).then_some(change))
        })?;
        change.map(|fields| WaitidResult::create(fields.map(Value::from))).transpose()
    }

    /// The exit code in a wait status, or minus the signal that ended the process.
    fn waitstatus_to_exitcode(#[named] status: i32) -> PyResult<i32> {
        match status {
            _ if libc::WIFEXITED(status) => Ok(libc::WEXITSTATUS(status)),
            _ if libc::WIFSIGNALED(status) => Ok(-libc::WTERMSIG(status)),
            _ if libc::WIFSTOPPED(status) => {
                Err(value_error(format!("process stopped by delivery of signal {}", libc::WSTOPSIG(status))))
            }
            _ => Err(value_error(format!("unknown wait status: {}", status as u32))),
        }
    }

    /// The processor time that this process and its children have used.
    fn times(t: &mut Thread) -> PyResult<Ref<Tuple>> {
        t.gate(Capability::Clocks)?;
        let usage = || Ok([system::usage_of(libc::RUSAGE_SELF)?, system::usage_of(libc::RUSAGE_CHILDREN)?]);
        let used = system_call(&[], t, usage)?.map(|usage| [seconds(usage.ru_utime), seconds(usage.ru_stime)]);
        let elapsed = crate::time::Clocks::monotonic(t)?;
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
                libc::$name(status)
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
