//! Times what a host does: `cargo bench --bench host`.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use pyweft::{Capability, Error, Event, Exception, Hook, Interpreter, Module};

/// Returns the median.
fn report(name: &str, mut samples: Vec<Duration>) -> Duration {
    samples.sort();
    let at = |percent: usize| samples[samples.len() * percent / 100];
    println!("{name:46}median {:>10.2?}    99th percentile {:>10.2?}", at(50), at(99));
    at(50)
}

fn time<T>(count: usize, mut work: impl FnMut() -> Result<T, Error>) -> Result<Vec<Duration>, Error> {
    let once = |_| {
        let started = Instant::now();
        work().map(|_| started.elapsed())
    };
    (0..count).map(once).collect()
}

/// From the injection until the worker's handler calls a function, which a profile hook reports.
fn injection_to_delivery(py: &Interpreter, setup: &str, work: &str) -> Result<Vec<Duration>, Error> {
    let source = format!(
        "import time\n{setup}\ndef ready(): pass\ndef work():\n {work}\nwhile True:\n try:\n  ready()\n  work()\n except TimeoutError:\n  pass"
    );
    let (sender, readiness) = mpsc::channel();
    py.set_profile(Some(Hook::new(move |event, frame| {
        let now = Instant::now();
        if event == Event::Call && frame.function() == "ready" {
            _ = sender.send(now);
        }
        Ok(())
    })))?;
    let job = py.spawn_source("worker.py", source)?;
    _ = readiness.recv();
    let samples = (0..500).map_while(|_| {
        std::thread::sleep(Duration::from_micros(500));
        let sent = Instant::now();
        job.interrupt(Exception::new("TimeoutError", ""));
        readiness.recv().ok().map(|caught| caught - sent)
    });
    let samples = samples.collect();
    job.cancel();
    py.set_profile(None).map(|()| samples)
}

/// Each sample is the mean of a batch, since reading the clock takes as long as the work.
fn time_batches<T>(mut work: impl FnMut() -> Result<T, Error>) -> Result<Vec<Duration>, Error> {
    const BATCH: u32 = 200;
    let batches = time(1000, || (0..BATCH).try_for_each(|_| work().map(drop)))?;
    Ok(batches.into_iter().map(|batch| batch / BATCH).collect())
}

fn calls() -> Result<(), Error> {
    let host = Module::new("host").function("detached", |n: i64| n).short_function("short", |n: i64| n);
    let py = Interpreter::builder().module(host).build()?;
    let source = "from host import *
def trivial(n): return n + 1
def to_host(n): return detached(n)
def to_short(n): return short(n)
def fails(n): raise ValueError(n)";
    let rules = py.load("rules.py", source)?;
    let trivial = rules.function("trivial")?;
    let call = || trivial.call::<i64>((1,));
    report("warm call", time_batches(|| call().run())?);
    report(
        "warm call with a timeout and a budget",
        time_batches(|| call().timeout(Duration::from_secs(60)).memory_budget(1 << 20).run())?,
    );
    for (what, name) in [("a host function", "to_host"), ("a short host function", "to_short")] {
        let function = rules.function(name)?;
        report(&format!("warm call that calls {what}"), time_batches(|| function.call::<i64>((1,)).run())?);
    }
    let fails = rules.function("fails")?;
    report("warm call that raises", time(10_000, || Ok(fails.call::<()>((1,)).run()))?);
    let runtime = tokio::runtime::Builder::new_current_thread().build().map_err(Error::Spawn)?;
    report("awaited call", time(10_000, || runtime.block_on(call().into_future()))?);
    report("call on a new thread", time(1000, || call().spawn()?.join())?);
    Ok(())
}

fn interpreters() -> Result<(), Error> {
    let mut made = Vec::new();
    report("new interpreter", time(200, || Interpreter::new().map(|py| made.push(py)))?);
    report(
        "its first load",
        time(200, {
            let mut each = made.iter();
            move || each.next().map(|py| py.load("rules.py", "def f(): pass")).transpose()
        })?,
    );
    report("dropping it", time(200, || Ok(made.pop().map(drop)))?);
    Ok(())
}

const RULES: &str = r#"
import dataclasses, json, re

@dataclasses.dataclass
class Order:
    total: int

WORD = re.compile(r"\w+")

def decide(note):
    return json.dumps({"words": WORD.findall(note), "total": Order(250).total})
"#;

/// Two ways to give one call an interpreter of its own.
fn templates() -> Result<(), Error> {
    let build = || Interpreter::new().and_then(|py| py.load("rules.py", RULES).map(|_| py));
    let decide = |py: Interpreter| py.call::<String>("rules", "decide", ("tea and milk",)).run().map(|_| py);
    let (template, building) = (
        build()?.freeze()?,
        report("build with three imports", {
            let mut made = Vec::new();
            time(100, || build().map(|py| made.push(py)))?
        }),
    );
    report("build, call and drop", time(100, || decide(build()?).map(drop))?);
    let copying = report("copy a template, call and drop", time(100_000, || decide(template.copy()?).map(drop))?);
    println!("    which is {:.0} times as fast as building alone", building.div_duration_f64(copying));
    let sizes = [template.memory_used(), template.copy()?.memory_used(), decide(template.copy()?)?.memory_used()];
    println!("    KiB in the template, in a new copy, and in one after the call: {:?}", sizes.map(|size| size >> 10));
    let mut unfrozen = (0..20).map(|_| build()).collect::<Result<Vec<_>, _>>()?;
    report("freeze", time(20, || unfrozen.pop().map(Interpreter::freeze).transpose())?);
    Ok(())
}

/// The worker is one of eight threads that block on one socket.
fn blocked_calls() -> Result<(), Error> {
    let py = Interpreter::builder().allow(Capability::Network).build()?;
    let cases = [
        ("recv", "ends = socket.socketpair()", "ends[0].recv(1)"),
        ("accept", "listener = socket.create_server(('127.0.0.1', 0))", "listener.accept()"),
    ];
    for (name, opening, work) in cases {
        let setup = format!(
            "import socket, threading\n{opening}\nfor _ in range(7): threading.Thread(target=lambda: {work}).start()"
        );
        report(&format!("injection to delivery, in a shared {name}"), injection_to_delivery(&py, &setup, work)?);
    }
    Ok(())
}

fn main() -> Result<(), Error> {
    calls()?;
    interpreters()?;
    templates()?;
    blocked_calls()?;
    let py = Interpreter::new()?;
    let spawn_and_join = || time(1000, || py.spawn_source("empty.py", "")?.join());
    report("detach and attach", py.attach(|thread| time_batches(|| Ok(thread.detached(|| true))))?);
    report("attach a new thread state, and leave", time(10_000, || py.attach(|_| Ok(())))?);
    report("spawn and join", spawn_and_join()?);
    report("injection to delivery, in a loop", injection_to_delivery(&py, "", "while True: pass")?);
    report("injection to delivery, in a sleep", injection_to_delivery(&py, "", "time.sleep(60)")?);

    for _ in 0..2000 {
        py.spawn_source("sleeper.py", "import time; time.sleep(3600)")?;
    }
    while py.threads().iter().any(|thread| thread.waiting_for.is_none()) {
        std::thread::sleep(Duration::from_millis(100));
    }
    report("spawn and join, beside 2000 sleepers", spawn_and_join()?);
    report("injection to delivery, beside 2000 sleepers", injection_to_delivery(&py, "", "time.sleep(60)")?);
    Ok(())
}
