//! The public API, used as a host uses it, and the examples.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use pyweft::{Error, Event, Exception, Hook, Interpreter, Job, PythonError};

const PATIENCE: Duration = Duration::from_secs(60);

/// Starts `source`, and returns once it is asleep.
fn sleeping(py: &Interpreter, source: &str) -> Job {
    let job = py.spawn_source("sleeper.py", format!("import pyweft, time\n{source}")).unwrap();
    let started = Instant::now();
    while !py
        .threads()
        .iter()
        .any(|thread| thread.id == job.id() && thread.waiting_for.as_deref() == Some("a sleep to end"))
    {
        assert!(started.elapsed() < PATIENCE && !job.is_finished(), "{:?}", job.join());
        std::thread::sleep(Duration::from_millis(1));
    }
    job
}

fn failure(job: Job) -> PythonError {
    match job.join() {
        Err(Error::Python(error)) => error,
        other => panic!("expected an exception, not {other:?}"),
    }
}

#[test]
fn a_job_gives_its_variables_as_rust_data() {
    let py = Interpreter::new().unwrap();
    let globals =
        py.spawn_source("data.py", "\u{feff}table = {'a': [1, None]}\r\nloop = []; loop.append(loop)").unwrap();
    let globals = globals.join().unwrap();
    let table: BTreeMap<String, Vec<Option<u8>>> = globals.get("table").unwrap();
    assert_eq!(table["a"], [Some(1), None]);
    assert!(matches!(globals.get::<String>("table"), Err(Error::Conversion { .. })));
    assert!(matches!(globals.get::<Vec<u8>>("loop"), Err(Error::Conversion { .. })));
    assert_eq!(globals.get::<u8>("absent").unwrap_err().to_string(), "KeyError: 'absent'");
}

#[test]
fn errors_name_their_place() {
    let py = Interpreter::new().unwrap();
    let error = failure(py.spawn_source("sum.py", "x = 1\nx / 0").unwrap());
    assert_eq!((error.type_name(), error.message()), ("ZeroDivisionError", "division by zero"));
    assert!(error.traceback().contains("File \"sum.py\", line 2, in <module>\n    x / 0"), "{}", error.traceback());
    assert_eq!(failure(py.spawn_source("bad.py", "x = (").unwrap()).type_name(), "SyntaxError");
}

#[test]
fn an_interrupt_names_a_class_of_the_job_or_says_that_there_is_none() {
    let py = Interpreter::new().unwrap();
    for (class, raised) in
        [("Late", "Late"), ("queue.Empty", "Empty"), ("Typo", "RuntimeError"), ("len", "RuntimeError")]
    {
        let job = sleeping(&py, "class Late(Exception): pass\ntime.sleep(3600)");
        py.interrupt(job.id(), Exception::new(class, "stop")).unwrap();
        assert_eq!(failure(job).type_name(), raised);
    }
}

#[test]
fn a_withdrawn_interrupt_never_arrives_and_a_pending_call_runs_in_a_wait() {
    let py = Interpreter::new().unwrap();
    let job = sleeping(
        &py,
        "import sys\nwith pyweft.shield():\n while not hasattr(sys, 'go'): time.sleep(0.01)\nfor _ in 'ab': pass",
    );
    assert!(job.interrupt(Exception::new("ValueError", "")).unwrap().withdraw());
    let id = job.id();
    assert!(py.queue_call(id, |thread| Ok(thread.run("call.py", "import sys; sys.go = True")?)));
    job.join().unwrap();
    assert!(py.interrupt(id, Exception::new("ValueError", "")).is_none() && !py.cancel(id));
}

#[test]
fn a_panic_in_a_pending_call_becomes_an_exception() {
    let py = Interpreter::new().unwrap();
    let job = sleeping(&py, "time.sleep(3600)");
    py.queue_call(job.id(), |_| panic!("on purpose"));
    assert_eq!(failure(job).message(), "the host panicked: on purpose");
}

#[test]
fn a_cancelled_job_says_whether_its_cleanup_finished() {
    let py = Interpreter::new().unwrap();
    for (cleanup, grace, is_cut) in [("time.sleep(0.001)", PATIENCE, false), ("time.sleep(3600)", Duration::ZERO, true)]
    {
        py.set_grace_period(grace);
        let job = sleeping(&py, &format!("try: time.sleep(3600)\nfinally: {cleanup}"));
        job.cancel();
        assert!(
            matches!(job.join(), Err(Error::Cancelled { cleanup_was_cut_short, .. }) if cleanup_was_cut_short == is_cut)
        );
    }
}

#[test]
fn shutdown_names_the_threads_that_remain_and_can_be_tried_again() {
    let py = Interpreter::new().unwrap();
    let (willing, stuck) = (sleeping(&py, "time.sleep(3600)"), sleeping(&py, "time.sleep(3600)"));
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    py.queue_call(stuck.id(), move |thread| {
        entered.send(()).unwrap();
        _ = thread.detached(move || released.recv());
        Ok(())
    });
    has_entered.recv().unwrap();
    willing.cancel();
    assert!(matches!(willing.join(), Err(Error::Cancelled { .. })));
    let Err(Error::StillRunning(remaining)) = py.shutdown(Duration::from_millis(10)) else { panic!("it cannot end") };
    assert_eq!(remaining.iter().map(|thread| thread.id).collect::<Vec<_>>(), [stuck.id()]);
    drop(release);
    py.shutdown(PATIENCE).unwrap();
    assert!(matches!(stuck.join(), Err(Error::Cancelled { .. })));
    assert!(matches!(py.spawn_source("late.py", ""), Err(Error::ShutDown)));
}

#[test]
fn interpreters_share_nothing_and_attaching_nests() {
    let (first, second) = (Interpreter::new().unwrap(), Interpreter::new().unwrap());
    let has_mark = |py: &Interpreter| py.attach(|thread| thread.eval::<bool>("hasattr(__import__('sys'), 'mark')"));
    let seen = first.attach(|thread| {
        thread.run("mark.py", "import sys; sys.mark = 1")?;
        first.spawn_source("inner.py", "import gc; gc.collect()")?.join()?;
        Ok([has_mark(&first)?, has_mark(&second)?, thread.eval("sys.mark == 1")?])
    });
    assert_eq!(seen.unwrap(), [true, false, true]);
}

#[test]
fn both_recursion_budgets_hold_on_a_small_stack() {
    let py = Interpreter::new().unwrap();
    py.set_stack_size(0);
    py.set_recursion_limit(1_000_000);
    assert_eq!(py.attach(|thread| Ok(thread.frames_left())).unwrap(), 1_000_000);
    let job = py.spawn_source("deep.py", "def key(n): sorted([n, n], key=key)\nkey(0)").unwrap();
    assert_eq!(failure(job).type_name(), "RecursionError");
}

#[test]
fn a_hook_for_all_threads_sees_new_jobs_and_their_handled_exceptions() {
    let py = Interpreter::new().unwrap();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&seen);
    let hook = Hook::new(move |event, frame| {
        if event == Event::Call && frame.function() == "report" {
            let line = frame.caller().map(|mut caller| caller.line());
            record.lock().unwrap().push((line, frame.thread().handled_exception().map(|error| error.to_string())));
        }
        Ok(())
    });
    py.set_profile(Some(hook)).unwrap();
    py.spawn_source("job.py", "def report(): pass\ntry: {}[1]\nexcept KeyError: report()").unwrap().join().unwrap();
    assert_eq!(*seen.lock().unwrap(), [(Some(3), Some("KeyError: 1".to_owned()))]);
}

/// `cargo test` builds the examples beside the tests.
fn example(name: &str, input: &str) -> String {
    let program = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join(name);
    let child = Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.expect("run `cargo build --examples` first");
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

fn assert_shows(output: &str, expected: &[&str]) {
    for text in expected {
        assert!(output.contains(text), "no {text:?} in:\n{output}");
    }
}

#[test]
fn the_interrupt_example_stops_two_workers_and_keeps_the_rest() {
    let stopped = ["spinner.py: finally ran", "waiter.py: finally ran", "TimeoutError: too slow"];
    let output = example("interrupt", "");
    assert_shows(&output, &stopped);
    assert_shows(&output, &["waits for lock 'gate'", "in spin", "result = 333332833333500000", "result = 4226"]);
}

#[test]
fn the_deadlock_example_names_both_locks_and_both_lines() {
    let cycle = ["Deadlock:", "bank.py:10 waits for lock 'savings'", "bank.py:16 waits for lock 'checking'"];
    assert_shows(&example("deadlock", ""), &cycle);
}

#[test]
fn the_debugger_example_steps_writes_and_jumps() {
    let commands = "step\nstep\nstep\nlocals\nset each = 5\nstep\nprint total\njump 5\ncontinue\n";
    assert_shows(
        &example("debugger", commands),
        &["program.py:3: total = count * each", "each = 4", "\n15\n", "price: 15\n"],
    );
}

#[test]
fn the_profiler_example_finds_the_heavy_function() {
    assert_shows(example("profiler", "").lines().next().unwrap(), &["heavy (program.py:3)"]);
}
