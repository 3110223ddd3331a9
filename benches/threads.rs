//! Times the host's thread operations: `cargo bench --bench threads`.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use pyweft::{Error, Event, Exception, Hook, Interpreter};

fn report(name: &str, mut samples: Vec<Duration>) {
    samples.sort();
    let at = |percent: usize| samples[samples.len() * percent / 100];
    println!("{name:44}median {:>10.2?}    99th percentile {:>10.2?}", at(50), at(99));
}

fn time<T>(count: usize, mut work: impl FnMut() -> Result<T, Error>) -> Result<Vec<Duration>, Error> {
    let once = |_| {
        let started = Instant::now();
        work().map(|_| started.elapsed())
    };
    (0..count).map(once).collect()
}

fn detach_and_attach(py: &Interpreter) -> Result<Vec<Duration>, Error> {
    const BATCH: u32 = 1000;
    let batches = py.attach(|thread| {
        time(1000, || {
            (0..BATCH).for_each(|_| thread.detached(|| ()));
            Ok(())
        })
    })?;
    Ok(batches.into_iter().map(|batch| batch / BATCH).collect())
}

/// From the injection until the worker's handler calls a function, which a profile hook reports.
fn injection_to_delivery(py: &Interpreter, work: &str) -> Result<Vec<Duration>, Error> {
    let source = format!(
        "import time\ndef ready(): pass\ndef work():\n {work}\nwhile True:\n try:\n  ready()\n  work()\n except TimeoutError:\n  pass"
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

fn main() -> Result<(), Error> {
    let py = Interpreter::new()?;
    let spawn_and_join = || time(1000, || py.spawn_source("empty.py", "")?.join());
    report("detach and attach", detach_and_attach(&py)?);
    report("attach a new thread state, and leave", time(10_000, || py.attach(|_| Ok(())))?);
    report("spawn and join", spawn_and_join()?);
    report("injection to delivery, in a loop", injection_to_delivery(&py, "while True: pass")?);
    report("injection to delivery, in a sleep", injection_to_delivery(&py, "time.sleep(60)")?);

    for _ in 0..2000 {
        py.spawn_source("sleeper.py", "import time; time.sleep(3600)")?;
    }
    while py.threads().iter().any(|thread| thread.waiting_for.is_none()) {
        std::thread::sleep(Duration::from_millis(100));
    }
    report("spawn and join, beside 2000 sleepers", spawn_and_join()?);
    report("injection to delivery, beside 2000 sleepers", injection_to_delivery(&py, "time.sleep(60)")?);
    Ok(())
}
