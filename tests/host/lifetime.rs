//! The end of an interpreter, and what it leaves behind.

use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{env, fs};

use pyweft::{Error, Interpreter, Module};

use crate::{MOMENT, PATIENCE, eventually, function_in};

/// Runs the calling test again in a process of its own. True in that process.
fn is_alone() -> bool {
    if env::var_os("PYWEFT_TEST_ALONE").is_some() {
        return true;
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command.args(["--exact", &name, "--nocapture"]).env("PYWEFT_TEST_ALONE", "1").output().unwrap();
    let [said, complained] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && said.contains("1 passed"), "{said}{complained}");
    false
}

fn entries(folder: &str) -> usize {
    fs::read_dir(folder).unwrap().count()
}

fn resident_kib() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse().ok()).unwrap()
}

#[test]
fn a_thousand_interpreters_leak_no_memory_threads_or_descriptors() {
    if !is_alone() {
        return;
    }
    let builder = Interpreter::builder().module(Module::new("host").function("echo", |n: u32| n));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let source = "import _socket, _thread, host, select, time\npair = _socket.socketpair()\ncycle = [bytes(9999)]
cycle.append(cycle)\n_thread.start_new_thread(select.select, (pair[:1], [], []))\ndef f(n): return host.echo(n)";
    let live = |round: u32| {
        let py = builder.build().unwrap();
        if round.is_multiple_of(5) {
            let f = function_in(&py, source);
            assert_eq!(runtime.block_on(f.call::<u32>((round,)).timeout(PATIENCE).into_future()).unwrap(), round);
        }
    };
    let (threads, descriptors) = (entries("/proc/self/task"), entries("/proc/self/fd"));
    (0..200).for_each(live);
    let memory = resident_kib();
    (0..1000).for_each(live);
    eventually(|| (entries("/proc/self/task"), entries("/proc/self/fd")) == (threads, descriptors));
    println!("resident memory went from {memory} to {} KiB", resident_kib());
    assert!(resident_kib() < memory + 4096);
}

#[test]
fn two_thousand_threads_live_at_once_and_a_shutdown_ends_them() {
    let py = Interpreter::new().unwrap();
    py.set_stack_size(256 << 10);
    let f = function_in(
        &py,
        "import time\nhere = []\ndef f(n):\n if n: return len(here)\n here.append(0); time.sleep(3600)",
    );
    let jobs: Vec<_> = (0..2000).map(|_| f.call::<()>((0,)).spawn().unwrap()).collect();
    eventually(|| f.call::<usize>((1,)).run().unwrap() == jobs.len());
    py.shutdown(PATIENCE).unwrap();
    assert!(jobs.into_iter().all(|job| matches!(job.join(), Err(Error::Cancelled { .. }))));
}

/// An interpreter whose `host.tell` sends to the receiver.
fn telling() -> (Interpreter, mpsc::Receiver<String>) {
    let (sender, receiver) = mpsc::channel();
    let host = Module::new("host").function("tell", move |text: String| sender.send(text).is_ok());
    (Interpreter::builder().module(host).build().unwrap(), receiver)
}

#[test]
fn dropping_the_last_handle_runs_cleanup_exit_functions_and_finalisers() {
    let (py, told) = telling();
    let source = "import atexit, time\nfrom host import tell\natexit.register(tell, 'exit')
class Last:\n def __del__(self): tell('finalised')\nlast = Last()
def f():\n try:\n  tell('running'); time.sleep(3600)\n finally: tell('cleanup')";
    let f = function_in(&py, source);
    drop((py, f.call::<()>(()).spawn().unwrap()));
    assert_eq!(told.recv().unwrap(), "running");
    drop(f);
    assert_eq!(told.iter().collect::<Vec<_>>(), ["cleanup", "exit", "finalised"]);
}

#[test]
fn an_exit_function_that_spins_does_not_hang_a_shutdown() {
    let py = Interpreter::new().unwrap();
    let source = "import atexit, sys\nsys.unraisablehook = id\n@atexit.register\ndef spin():\n while True: pass";
    py.load("rules.py", source).unwrap();
    py.shutdown(Duration::ZERO).unwrap();
}

#[test]
fn an_interpreter_that_is_dropped_on_its_own_thread_still_ends() {
    let (slot, (sender, alive)) = (Arc::new(Mutex::new(None)), mpsc::channel::<()>());
    let (own, (go, ready)) = (Arc::clone(&slot), crossbeam::channel::bounded::<()>(0));
    let host = Module::new("host").function("let_go", move || {
        let (_sender, _) = (&sender, ready.recv());
        drop::<Option<Interpreter>>(own.lock().unwrap().take());
    });
    let py = Interpreter::builder().module(host).build().unwrap();
    py.set_grace_period(MOMENT);
    py.spawn_source("last.py", "import host; host.let_go()").unwrap();
    *slot.lock().unwrap() = Some(py);
    go.send(()).unwrap();
    assert_eq!(alive.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn signals_are_handled_only_when_the_host_asks() {
    if is_alone() {
        let py = Interpreter::builder().allow(pyweft::Capability::Processes).build().unwrap();
        let result = py.attach(|thread| {
            thread.handle_signals()?;
            // A shell starts a background job with SIGINT ignored, and that is respected.
            let source = "
import signal
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
signal.raise_signal(signal.SIGINT)";
            thread.run("own.py", source)
        });
        assert_eq!(crate::exception(result).type_name(), "KeyboardInterrupt");
    }
}
