//! Timeouts, cancelling, budgets and captured output.

use std::sync::mpsc;
use std::time::Duration;

use pyweft::{CancelHandle, Capture, Error, Interpreter, Limits, Module, Object};

use crate::{MOMENT, PATIENCE, assert_timed_out, eventually, exception, function, function_in};

const RUNS_TEXT: &str = "import collections, io, pyweft, queue, sys, threading, time
def spin():\n while True: pass\ndef f(text): exec(text, dict(globals()))";

#[test]
fn a_timeout_stops_whatever_a_rule_does() {
    let py = Interpreter::new().unwrap();
    py.set_grace_period(MOMENT);
    let f = function_in(&py, RUNS_TEXT);
    for rule in [
        "spin()",
        "time.sleep(3600)",
        "while True:\n try: spin()\n except BaseException: pass",
        "try: spin()\nexcept BaseException: pass",
        "try: spin()\nfinally: spin()",
        "with pyweft.shield(): spin()",
        "class Slow:\n def __del__(self): spin()\nSlow()",
        "(child := threading.Thread(target=spin)).start(); child.join()",
    ] {
        let result = f.call::<()>((rule,)).timeout(MOMENT).run();
        assert!(matches!(result, Err(Error::TimedOut { .. })), "{rule}: {result:?}");
        f.call::<()>(("for _ in range(9): pass",)).timeout(Duration::MAX).run().unwrap();
    }
    eventually(|| py.threads().is_empty());
    assert!(matches!(py.loader("slow.py", "while True: pass").timeout(MOMENT).run(), Err(Error::TimedOut { .. })));
}

#[test]
fn a_stopped_call_says_where_it_was_and_has_run_its_cleanup() {
    let (handle, output) = (CancelHandle::default(), Capture::new(100));
    let f = function("import time\ndef f():\n try:\n  print('in'); time.sleep(3600)\n finally: print('out')");
    let job = f.call::<()>(()).cancel_handle(&handle).stdout(&output).spawn().unwrap();
    eventually(|| !output.text().is_empty());
    handle.cancel();
    let Err(Error::Cancelled { error, .. }) = job.join() else { panic!("it was cancelled") };
    assert_eq!((error.frames()[0].line, output.take().as_slice()), (4, &b"in\nout\n"[..]));
    assert!(handle.is_cancelled());
    assert!(matches!(f.call::<()>(()).cancel_handle(&handle).stdout(&output).run(), Err(Error::Cancelled { .. })));
    assert_eq!(output.text(), "");
}

#[test]
fn limits_cover_threads_that_outlive_their_call() {
    let py = Interpreter::new().unwrap();
    let (f, handle, output) = (function_in(&py, RUNS_TEXT), CancelHandle::new(), Capture::new(1000));
    let rule = "def grandchild():
 try: bytes(50_000_000)\n except MemoryError: print('refused', file=sys.stderr)\n spin()
threading.Thread(target=threading.Thread(target=grandchild).start).start()";
    f.call::<()>((rule,)).cancel_handle(&handle).memory_budget(8 << 20).stderr(&output).run().unwrap();
    eventually(|| output.text() == "refused\n");
    handle.cancel();
    eventually(|| py.threads().is_empty());

    _ = f.call::<()>(("threading.Thread(target=spin).start()",)).timeout(10 * MOMENT).run();
    eventually(|| py.threads().is_empty());
}

#[test]
fn damaged_bytecode_leaves_no_exception_for_the_next_call() {
    let source = "
import sys
def fails():
    try: 1 / 0
    except ZeroDivisionError: raise KeyError
fails.__code__ = fails.__code__.replace(co_exceptiontable=b'\\1' + fails.__code__.co_exceptiontable[1:])
def is_handling(): return sys.exception() is not None
def damage():
    try: fails()
    except KeyError: pass
    return is_handling()";
    let rules = Interpreter::new().unwrap().load("rules.py", source).unwrap();
    assert!(rules.call::<bool>("damage", ()).run().unwrap());
    assert!(!rules.call::<bool>("is_handling", ()).run().unwrap());
}

#[test]
fn a_late_cancel_never_hits_the_next_call() {
    let py = Interpreter::new().unwrap();
    let f = function_in(&py, "import threading\ndef f():\n for _ in range(200): pass\n return threading.get_ident()");
    let (sender, handles) = mpsc::sync_channel::<CancelHandle>(0);
    std::thread::scope(|scope| {
        scope.spawn(move || handles.iter().for_each(|handle| handle.cancel()));
        for round in 0..500 {
            let handle = CancelHandle::new();
            sender.send(handle.clone()).unwrap();
            _ = f.call::<u64>(()).cancel_handle(&handle).timeout(Duration::from_micros(round % 50)).run();
            py.cancel(pyweft::ThreadId(f.call(()).run().unwrap()));
        }
        drop(sender);
    });
}

#[test]
fn a_budget_stops_every_way_of_hoarding_and_the_memory_comes_back() {
    let py = Interpreter::builder().memory_limit(256 << 20).build().unwrap();
    let f = function_in(&py, RUNS_TEXT);
    let hoard = |setup: &str, step: &str| format!("def hoard():\n {setup}\n for n in range(10**9): {step}\nhoard()");
    let mut rules = vec![
        "bytes(10**8)".to_owned(),
        "compile('x = f(1)\\n' * 99_999, 'source', 'exec')".to_owned(),
        "sys.setrecursionlimit(10**8)\ndef deep(): deep()\ntry: deep()\nfinally: sys.setrecursionlimit(1000)"
            .to_owned(),
        hoard("l = None", "\n  try:\n   while True: l = [l]\n  except MemoryError: pass"),
        hoard("l = None", "\n  with pyweft.shield():\n   while True: l = [l]"),
        hoard("q = queue.SimpleQueue()", "q.put(n)"),
        hoard("d = {}", "d[n] = n"),
    ];
    let things = [
        "str(n)",
        "7 << 9999 + n % 2",
        "set(range(999))",
        "collections.deque(range(999))",
        "io.StringIO('x' * 9999)",
        "bytearray(9999)",
        "__import__('zlib').compressobj()",
        "__import__('zlib').decompressobj()",
        "__import__('_lzma').LZMACompressor(preset=0)",
        "__import__('_lzma').LZMADecompressor()",
        "__import__('struct').Struct('bh' * 999)",
        "compile('x = f(1)\\n' * 99, 'source', 'exec')",
    ];
    rules.extend(things.map(|thing| hoard("l = []", &format!("l.append({thing})"))));
    let before = py.memory_used();
    for rule in rules {
        let error = exception(f.call::<()>((&rule,)).memory_budget(4 << 20).timeout(PATIENCE).run());
        assert_eq!(error.type_name(), "MemoryError", "{rule}");
        f.call::<()>(("[str(n) for n in range(9999)]",)).memory_budget(4 << 20).run().unwrap();
    }
    f.call::<()>(("import gc; gc.collect()",)).run().unwrap();
    assert!(py.memory_used() < before + (4 << 20), "{before} grew to {}", py.memory_used());
}

#[test]
fn what_a_thread_frees_leaves_the_account_when_it_returns() {
    const SIZE: usize = 50_000;
    let py = Interpreter::new().unwrap();
    let source = format!(
        "def hold(): global block; block = bytes({SIZE})
def free(): global block; block = None
def f(step): globals()[step]()"
    );
    let f = function_in(&py, &source);
    let run = |step: &str| f.call::<()>((step,)).run().unwrap();
    // Code is charged when it first runs.
    run("free");
    run("hold");
    let holding = py.memory_used();
    run("free");
    assert!(py.memory_used() + SIZE <= holding, "{holding} fell only to {}", py.memory_used());
}

#[test]
fn garbage_does_not_count_against_a_budget_or_a_limit() {
    let churn = "for n in range(3000):\n cycle = [bytes(1500) for _ in range(20)]; cycle.append(cycle)";
    function(RUNS_TEXT).call::<()>((churn,)).memory_budget(2 << 20).run().unwrap();
    let large = "for n in range(300):\n cycle = [bytes(50_000)]; cycle.append(cycle)";
    function(RUNS_TEXT).call::<()>((large,)).memory_budget(4 << 20).run().unwrap();
    let py = Interpreter::builder().memory_limit(6 << 20).build().unwrap();
    py.load("churn.py", churn).unwrap();
    assert_eq!(
        exception(py.load("greedy.py", "def f():\n l = []\n while 1: l.append([])\nf()")).type_name(),
        "MemoryError"
    );
    py.load("churn.py", churn).unwrap();
}

#[test]
fn each_call_prints_to_its_own_capture() {
    let f = function(
        "import sys\ndef f(mark):\n for _ in range(100): print(mark, end=''); sys.stderr.buffer.write(b'!')\n sys.stdout.close()",
    );
    let calls = ["a", "é", "c"].map(|mark| {
        let captures = [Capture::new(200), Capture::new(100)];
        (f.call::<()>((mark,)).stdout(&captures[0]).stderr(&captures[1]).spawn().unwrap(), mark, captures)
    });
    for (job, mark, captures) in calls {
        job.join().unwrap();
        assert_eq!(captures.map(|capture| capture.text()), [mark.repeat(100), "!".repeat(100)]);
    }
}

#[test]
fn too_much_output_ends_the_call_and_keeps_what_fitted() {
    let f = function(RUNS_TEXT);
    for rule in ["while True: print('abc')", "try: print('abc\\n' * 9)\nexcept BaseException: pass"] {
        let output = Capture::new(6);
        assert!(matches!(f.call::<()>((rule,)).stdout(&output).run(), Err(Error::TooMuchOutput { .. })));
        assert_eq!(output.text(), "abc\nab");
    }
}

#[test]
fn a_call_within_a_call_prints_to_the_same_capture() {
    let host = Module::new("host").function("run", |f: pyweft::Object| f.call::<()>(()).timeout(PATIENCE).run());
    let (py, output) = (Interpreter::builder().module(host).build().unwrap(), Capture::new(100));
    py.loader("user.py", "import host; host.run(lambda: print('inner'))").stdout(&output).run().unwrap();
    assert_eq!(output.text(), "inner\n");
}

#[test]
fn the_thread_limit_refuses_one_too_many_and_no_more() {
    let source =
        "import threading\ngo = threading.Event()\nthreads = [threading.Thread(target=go.wait) for _ in 'abcd']
threads[0].start(); threads[1].start()\ntry: threads[2].start()\nexcept RuntimeError as error: said = str(error)
go.set(); threads[0].join(); threads[3].start()";
    let globals = Interpreter::builder().thread_limit(2).build().unwrap().load("many.py", source).unwrap();
    assert_eq!(globals.get::<String>("said").unwrap(), "can't start new thread: the host allows 2 at once");
}

const NEVER_RETURNS: &str = "
def spin(*_):
    while True: pass
class Slow:
    __getattr__ = __setattr__ = __getitem__ = __setitem__ = __repr__ = __str__ = __iter__ = __call__ = spin
class Key(str):
    __hash__, __eq__ = lambda _: hash('trap'), spin
def second_is_slow():
    yield Slow()
    spin()
slow, items, more_items, globals()[Key()] = Slow(), second_is_slow(), second_is_slow(), 0
";

#[test]
fn a_handle_with_limits_applies_them_to_everything_that_runs_python() -> Result<(), Error> {
    let py = Interpreter::builder().import_with(|_| Ok(b"while True: pass".to_vec())).build()?;
    let (rules, limits) = (py.load("rules.py", NEVER_RETURNS)?, Limits::new().processor_limit(MOMENT));
    let (limited, slow) = (py.with_limits(&limits), rules.get::<Object>("slow")?.with_limits(&limits));
    assert_timed_out(limited.load("slow.py", "while True: pass"));
    assert_timed_out(limited.spawn_source("slow.py", "while True: pass")?.join());
    assert_timed_out(limited.import("endless"));
    assert_timed_out(limited.attach(|thread| thread.run("slow.py", "while True: pass")));
    assert_timed_out(slow.attr::<u8>("a"));
    assert_timed_out(slow.set_attr("a", 1));
    assert_timed_out(slow.item::<u8>(0));
    assert_timed_out(slow.set_item(0, 1));
    assert_timed_out(slow.repr());
    assert_timed_out(slow.str());
    assert_timed_out(slow.iter::<u8>());
    assert_timed_out(slow.call::<()>(()).run());

    // What comes from a handle has its limits.
    let rules = rules.with_limits(&limits);
    assert_timed_out(rules.get::<u8>("trap"));
    assert_timed_out(rules.get::<Object>("more_items")?.extract::<Vec<Object>>());
    assert_timed_out(rules.call::<Object>("Slow", ()).run()?.repr());
    let mut items = rules.get::<Object>("items")?.iter::<Object>()?;
    assert_timed_out(items.next().unwrap()?.repr());
    assert_timed_out(items.next().unwrap());
    Ok(())
}

#[test]
fn a_calls_own_settings_replace_those_of_its_handle_one_by_one() {
    let (first, second) = (Capture::new(100), Capture::new(100));
    let limits = Limits::new().timeout(Duration::ZERO).memory_budget(1 << 20).stdout(&first);
    let f = function(RUNS_TEXT).with_limits(&Limits::new().timeout(PATIENCE).stdout(&second));
    let greedy = || f.call::<()>(("print(1); bytes(9 << 20)",));
    assert_eq!(exception(greedy().limits(&limits).timeout(PATIENCE).run()).type_name(), "MemoryError");
    greedy().limits(&Limits::new().memory_budget(1 << 30)).run().unwrap();
    assert_eq!([first.text(), second.text()], ["1\n", "1\n"]);
}

#[test]
fn what_a_limited_call_gives_to_a_host_function_has_no_limits_of_its_own() {
    let (sender, kept) = mpsc::channel();
    let host = Module::new("host").function("keep", move |f: Object| sender.send(f).is_ok());
    let (py, handle) = (Interpreter::builder().module(host).build().unwrap(), CancelHandle::new());
    let source = "import host\nhost.keep(int)\nitems = (host.keep(int) for _ in 'a')";
    let rules = py.with_limits(&Limits::new().cancel_handle(&handle)).load("rules.py", source).unwrap();
    assert_eq!(rules.get::<Vec<bool>>("items").unwrap(), [true]);
    handle.cancel();
    assert!(matches!(rules.get::<Object>("items"), Err(Error::Cancelled { .. })));
    assert_eq!(kept.try_iter().map(|f| f.call::<u8>(()).run().unwrap()).collect::<Vec<_>>(), [0, 0]);
}
