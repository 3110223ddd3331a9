//! Output that is streamed to writers, and calls and log records in `tracing`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use crossbeam::channel::{Receiver, unbounded};
use pyweft::{Capture, Error, Interpreter, Meter, Module, Writer};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, Registry};

use crate::{MOMENT, PATIENCE, assert_timed_out, block_on, eventually, exception, function, function_in};

const RUNS_TEXT: &str = "import gc, sys, threading, time\ndef f(text): exec(text, globals())";

/// Shows only what has been flushed. With a gate, each write waits until the gate's sender is dropped.
#[derive(Clone, Default)]
struct Log {
    flushed: Arc<Mutex<Vec<u8>>>,
    pending: Vec<u8>,
    gate: Option<Receiver<()>>,
}

impl Log {
    fn text(&self) -> String {
        String::from_utf8(self.flushed.lock().unwrap().clone()).unwrap()
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.gate.as_ref().map(|gate| gate.recv_timeout(PATIENCE));
        match bytes {
            _ if bytes.starts_with(b"fail") => Err(io::ErrorKind::BrokenPipe.into()),
            _ if bytes.starts_with(b"panic") => panic!("this writer is broken"),
            _ => self.pending.write(&bytes[..bytes.len().min(1000)]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.flushed.lock().unwrap().append(&mut self.pending);
        Ok(())
    }
}

#[test]
fn a_call_returns_once_its_writer_has_everything_in_order() {
    let f = function(RUNS_TEXT);
    let rule = "for n in range(5000): print(n, file=sys.stderr if n % 2 else sys.stdout)
(thread := threading.Thread(target=print, args=['é' * 200_000])).start(); thread.join()";
    let expected = (0..5000).map(|n| format!("{n}\n")).collect::<String>() + &"é".repeat(200_000) + "\n";
    let logs = [(); 3].map(|()| Log::default());
    let call = |way: usize, end: &str| {
        let writer = Writer::new(logs[way].clone());
        f.call::<()>((format!("{rule}\n{end}"),)).stdout_to(&writer).stderr_to(writer)
    };
    exception(call(0, "1 / 0").run());
    assert!(logs[0].text() == expected && Arc::strong_count(&logs[0].flushed) == 1);
    call(1, "").spawn().unwrap().join().unwrap();
    assert!(logs[1].text() == expected);
    block_on(call(2, "")).unwrap();
    assert!(logs[2].text() == expected);
}

#[test]
fn output_arrives_while_the_call_runs() {
    let (f, log) = (function(RUNS_TEXT), Log::default());
    let rule = "try: print('in', end=''); time.sleep(3600)\nfinally: print(' and out')";
    let call = f.call::<()>((rule,)).stdout_to(log.clone()).into_future();
    eventually(|| log.text() == "in");
    drop(call);
    eventually(|| log.text() == "in and out\n" && Arc::strong_count(&log.flushed) == 1);
}

#[test]
fn an_interpreters_writers_get_what_no_call_takes() {
    let (out, err, capture) = (Log::default(), Log::default(), Capture::new(100));
    let py = Interpreter::builder().stdout_to(out.clone()).stderr_to(err.clone()).build().unwrap();
    let f = function_in(&py, RUNS_TEXT);
    f.call::<()>(("print(1); print(2, file=sys.stderr)",)).stdout(&capture).run().unwrap();
    f.call::<()>(("import atexit; atexit.register(print, 'end'); print(sys.stdout.isatty())",)).run().unwrap();
    py.attach(|thread| thread.run("attached.py", "print(3)")).unwrap();
    assert_eq!([capture.text(), err.text(), out.text()], ["1\n", "2\n", "False\n3\n"]);
    drop((py, f));
    assert_eq!((out.text().as_str(), Arc::strong_count(&out.flushed)), ("False\n3\nend\n", 1));
}

#[test]
fn a_blocked_writer_holds_up_only_the_calls_that_print_and_they_can_be_stopped() {
    let (open, gate) = unbounded();
    let log = Log { gate: Some(gate), ..Log::default() };
    let py = Interpreter::builder().stdout_to(log.clone()).build().unwrap();
    py.set_grace_period(MOMENT);
    let f = function_in(&py, RUNS_TEXT);
    let stuck = f.call::<()>(("print('first')",)).spawn().unwrap();
    eventually(|| py.threads().iter().any(|thread| thread.waiting_for.is_some()));
    for rule in ["print(1)", "print(1, flush=True)", "print(1); 1 / 0", "while True: print('x' * 999)", "print(1)"] {
        assert_timed_out(f.call::<()>((rule,)).timeout(MOMENT).run());
    }
    f.call::<()>(("gc.collect()",)).run().unwrap();
    stuck.cancel();
    assert!(matches!(stuck.join(), Err(Error::Cancelled { .. })));
    py.shutdown(MOMENT).unwrap();
    drop(open);
    eventually(|| Arc::strong_count(&log.flushed) == 1);
    assert!(log.text().starts_with("first\n") && log.text().len() < 200_000);
}

#[test]
fn a_writers_error_goes_to_the_call_whose_output_was_lost() {
    let (f, log) = (function(RUNS_TEXT), Log::default());
    let writer = Writer::new(log.clone());
    let run = |rule: &str| f.call::<()>((rule,)).stdout_to(&writer).run();
    assert_eq!(exception(run("sys.stdout.write('fail')")).type_name(), "BrokenPipeError");
    assert_eq!(exception(run("while True: sys.stdout.write('fail')")).type_name(), "BrokenPipeError");
    assert_eq!(exception(run("sys.stdout.write('panic')")).message(), "the host panicked: this writer is broken");
    run("try: print('fail', end='', flush=True)\nexcept OSError: print('caught')").unwrap();
    assert_eq!(log.text(), "caught\n");
}

type Fields = BTreeMap<&'static str, String>;

/// Keeps each event and each closed span. The field `path` names the spans around it.
#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<Vec<Fields>>>);

fn visitor(fields: &mut Fields) -> impl FnMut(&Field, &dyn std::fmt::Debug) {
    |field, value| _ = fields.insert(field.name(), format!("{value:?}").trim_matches('"').to_owned())
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recorder {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let (span, mut fields) = (context.span(id).unwrap(), Fields::new());
        attributes.record(&mut visitor(&mut fields));
        fields.insert("path", span.scope().from_root().map(|span| span.name()).collect::<Vec<_>>().join("/"));
        span.extensions_mut().insert(fields);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        values.record(&mut visitor(context.span(id).unwrap().extensions_mut().get_mut().unwrap()));
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        self.0.lock().unwrap().push(context.span(&id).unwrap().extensions_mut().remove().unwrap());
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let spans = context.event_scope(event).into_iter().flat_map(|scope| scope.from_root());
        let path = spans.map(|span| span.name()).collect::<Vec<_>>().join("/");
        let mut fields = Fields::from([("path", path), ("level", event.metadata().level().to_string())]);
        event.record(&mut visitor(&mut fields));
        self.0.lock().unwrap().push(fields);
    }
}

/// What is recorded while `work` runs in a span called `request`, up to the close of that span.
fn traced(work: impl FnOnce()) -> Vec<Fields> {
    // With a single subscriber, `tracing` asks whichever thread first reaches a span whether it is ever wanted.
    let _second = tracing::Dispatch::new(Registry::default());
    let recorder = Recorder::default();
    tracing::subscriber::with_default(Registry::default().with(recorder.clone()), || {
        tracing::info_span!("request").in_scope(work);
    });
    eventually(|| recorder.0.lock().unwrap().last().is_some_and(|last| last["path"] == "request"));
    let mut records = recorder.0.lock().unwrap().clone();
    records.pop();
    records
}

fn summary(records: &[Fields], names: &[&str]) -> Vec<String> {
    let line =
        |fields: &Fields| names.iter().filter_map(|name| fields.get(name).cloned()).collect::<Vec<_>>().join(" ");
    records.iter().map(line).collect()
}

#[test]
fn each_call_is_a_span_under_its_callers() {
    let py = Interpreter::new().unwrap();
    let f = function_in(&py, RUNS_TEXT);
    let records = traced(|| {
        f.call::<()>(("bytes(1 << 20)",)).meter(&Meter::new()).run().unwrap();
        f.call::<()>(("1 / 0",)).spawn().unwrap().join().unwrap_err();
        assert_timed_out(block_on(f.call::<()>(("time.sleep(3600)",)).timeout(MOMENT)));
        block_on(py.loader("more.py", "import _thread; call = _thread._current_call()")).unwrap();
        f.repr().unwrap();
    });
    let lines = summary(&records, &["path", "outcome"]);
    assert_eq!(lines, ["ok", "ZeroDivisionError", "timed out", "ok"].map(|outcome| format!("request/call {outcome}")));
    assert_eq!([&records[0]["function"], &records[1]["function"], &records[3]["function"]], ["f", "f", "more.py"]);
    assert!(
        records[0]["peak_memory"].parse::<u32>().unwrap() >= 1 << 20 && records[0].contains_key("processor_seconds")
    );
    let dropped = traced(|| drop(f.call::<()>(("time.sleep(3600)",)).into_future()));
    assert_eq!(summary(&dropped, &["outcome"]), ["cancelled"]);
}

#[test]
fn log_records_and_the_events_of_host_functions_are_in_the_calls_span() {
    let host = Module::new("host")
        .function("note", || tracing::info!("plain"))
        .async_function("note_later", || async { tracing::info!("async") });
    let py = Interpreter::builder().module(host).build().unwrap();
    let (f, errors) = (function_in(&py, RUNS_TEXT), Capture::new(1000));
    f.call::<()>(("assert 'logging' not in sys.modules",)).run().unwrap();
    let rule = "import host, logging
log = logging.getLogger('shop')
log.info('below the level'); log.warning('%d {left}', 3); log.setLevel(1); log.debug('detail'); log.log(5, 'fine')
(thread := threading.Thread(target=log.info, args=['from a thread'])).start(); thread.join()
try: 1 / 0
except Exception: log.critical('failed', exc_info=True)
host.note(); host.note_later()";
    let records = traced(|| block_on(f.call::<()>((rule,)).stderr(&errors)).unwrap());
    let expected = [
        "WARN shop 3 {left}",
        "DEBUG shop detail",
        "TRACE shop fine",
        "INFO shop from a thread",
        "ERROR shop failed",
        "INFO plain",
        "INFO async",
        "ok",
    ];
    assert_eq!(summary(&records, &["level", "logger", "message", "outcome"]), expected);
    assert!(records.iter().all(|fields| fields["path"] == "request/call"), "{records:?}");
    assert_eq!(summary(&records[..1], &["file", "line", "exception"]), ["<string> 3"]);
    assert!(records[4]["exception"].ends_with("ZeroDivisionError: division by zero"));
    assert_eq!(errors.text(), "");
}

#[test]
fn a_callback_is_a_child_of_its_host_functions_span() {
    let host = Module::new("host").function("twice", |f: pyweft::Object| {
        let _span = tracing::info_span!("host").entered();
        f.call::<()>(()).run()?;
        f.call::<()>(()).timeout(PATIENCE).run().inspect(|()| tracing::info!("after"))
    });
    let py = Interpreter::builder().module(host).build().unwrap();
    let f = function_in(&py, "import host\ndef inner(): pass\ndef f(): host.twice(inner)");
    let records = traced(|| block_on(f.call::<()>(())).unwrap());
    let (host, callback) = ("request/call/host", "request/call/host/call inner");
    assert_eq!(summary(&records, &["path", "function"]), [callback, callback, host, host, "request/call f"]);
}

#[test]
fn logging_keeps_its_own_handlers_and_reports() {
    let (f, errors) = (function("import logging\ndef f(text): exec(text)"), Capture::new(9999));
    let run = |rule: &str| {
        f.call::<()>((rule,)).stderr(&errors).run().unwrap();
        String::from_utf8(errors.take()).unwrap()
    };
    assert_eq!(run("logging.getLogger('shop').warning('no subscriber')"), "no subscriber\n");
    let records = traced(|| {
        assert!(run("logging.getLogger('shop').warning('%d', 'x')").starts_with("--- Logging error ---"));
        assert_eq!(run("logging.error('both \\udc80')"), "ERROR:root:both \\udc80\n");
    });
    assert!(records[1]["message"].starts_with("both ") && records.len() == 3, "{records:?}");
}
