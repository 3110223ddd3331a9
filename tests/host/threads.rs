//! Jobs, interrupts, hooks and dumps.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use pyweft::{Error, Event, Exception, Hook, Interpreter, Job, PythonError};

use crate::{PATIENCE, eventually, exception};

/// Starts `source`, and returns once it is asleep.
fn sleeping(py: &Interpreter, source: &str) -> Job {
    let job = py.spawn_source("sleeper.py", format!("import pyweft, time\n{source}")).unwrap();
    eventually(|| {
        assert!(!job.is_finished());
        py.threads().iter().any(|it| it.id == job.id() && it.waiting_for.as_deref() == Some("a sleep to end"))
    });
    job
}

fn failure(job: Job) -> PythonError {
    exception(job.join())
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
    assert_eq!(globals.get::<u8>("absent").unwrap_err().to_string(), "NameError: name 'absent' is not defined");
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

#[test]
fn a_script_that_is_interrupted_at_once_shows_only_its_own_frames() {
    let py = Interpreter::new().unwrap();
    let job = py.spawn_source("worker.py", "import threading\nwhile True: pass").unwrap();
    job.interrupt(Exception::new("TimeoutError", "too slow"));
    let error = failure(job);
    assert_eq!((error.message(), error.frames()[0].file.as_str()), ("too slow", "worker.py"));
}

#[test]
fn cancelling_a_job_cancels_its_threads_and_is_not_undone_by_catching() {
    let py = Interpreter::new().unwrap();
    let source = "import threading\nthreading.Thread(target=time.sleep, args=(3600,)).start()
try: time.sleep(3600)\nexcept BaseException: pass";
    let job = sleeping(&py, source);
    assert!(job.cancel());
    assert!(matches!(job.join(), Err(Error::Cancelled { .. })));
    eventually(|| py.threads().is_empty());
}

#[test]
fn a_hook_for_one_thread_reads_writes_and_jumps() {
    let hook = Hook::new(|event, frame| {
        if event == Event::Line && frame.file() == "sum.py" && frame.line() == 3 {
            assert_eq!(frame.locals()?, [("n".to_owned(), "1".to_owned())]);
            let doubled: i32 = frame.eval("n * 2")?;
            frame.run(&format!("n = {doubled}"))?;
            frame.jump(4)?;
        }
        Ok(())
    });
    let result = Interpreter::new().unwrap().attach(|thread| {
        thread.run("sum.py", "def f():\n n = 1\n n = 100\n return n")?;
        thread.set_trace(Some(hook))?;
        let traced: i32 = thread.eval("f()")?;
        thread.set_trace(None)?;
        thread.set_profile(None)?;
        thread.poll()?;
        assert!(thread.stack_left() > 0);
        assert_eq!(thread.id().0, thread.eval::<u64>("__import__('threading').get_ident()")?);
        Ok((traced, thread.eval::<i32>("f()")?))
    });
    assert_eq!(result.unwrap(), (2, 100));
}

#[test]
fn a_hook_for_all_threads_sees_warm_calls_until_it_is_removed() {
    let py = Interpreter::new().unwrap();
    let function = py.load("rules.py", "def f(): pass").unwrap().function("f").unwrap();
    let (sender, calls) = mpsc::channel();
    py.set_trace(Some(Hook::new(move |event, frame| {
        if event == Event::Call && frame.function() == "f" {
            sender.send(()).unwrap();
        }
        Ok(())
    })))
    .unwrap();
    (0..2).for_each(|_| function.call::<()>(()).run().unwrap());
    py.set_trace(None).unwrap();
    function.call::<()>(()).run().unwrap();
    assert_eq!(calls.try_iter().count(), 2);
}
