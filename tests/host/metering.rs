//! Processor time and peak memory, and the limit on processor time.

use std::time::Duration;

use pyweft::{Error, Interpreter, Meter, Module, Object};

use crate::{MOMENT, PATIENCE, block_on, eventually, exception, function, function_in};

const MIB: usize = 1 << 20;
const BURN: Duration = Duration::from_millis(50);

/// `burn` uses at least `BURN` of processor time, however busy the machine is.
const RULES: &str = "
import threading, time
from concurrent.futures import ThreadPoolExecutor
executor = ThreadPoolExecutor(1)

def burn():
    end = time.thread_time() + 0.05
    while time.thread_time() < end: pass

def spin():
    while True: pass

def in_threads(work, count):
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()

def f(text): exec(text, dict(globals()))
";

#[track_caller]
fn assert_out_of_time(result: Result<(), Error>, meter: &Meter, limit: Duration) {
    assert!(matches!(result, Err(Error::TimedOut { .. })), "{result:?}");
    assert!((limit..PATIENCE / 10).contains(&meter.processor_time()), "{meter:?}");
}

#[test]
fn a_meter_counts_work_wherever_the_call_does_it() {
    let f = function(RULES);
    for (rule, burns) in [("burn()", 1), ("in_threads(burn, 3)", 3), ("executor.submit(burn).result()", 1)] {
        let meters = [(); 3].map(|()| Meter::new());
        let call = |way: usize| f.call::<()>((rule,)).meter(&meters[way]);
        call(0).run().unwrap();
        call(1).spawn().unwrap().join().unwrap();
        block_on(call(2)).unwrap();
        for meter in meters {
            assert!((burns * BURN..(burns + 1) * BURN).contains(&meter.processor_time()), "{rule}: {meter:?}");
        }
    }
}

#[test]
fn a_meter_counts_neither_sleep_nor_the_next_call() {
    let (f, meter) = (function(RULES), Meter::new());
    f.call::<()>(("executor.submit(time.sleep, 0.1).result(); time.sleep(0.1)",)).meter(&meter).run().unwrap();
    f.call::<()>(("burn(); executor.submit(burn).result(); bytes(9 << 20)",)).run().unwrap();
    assert!(meter.processor_time() < BURN && meter.peak_memory() < MIB, "{meter:?}");
}

#[test]
fn a_meter_reports_failed_calls_and_adds_them_up() {
    let (f, meter) = (function(RULES), Meter::new());
    let fail = |rule: &str| exception(f.call::<()>((rule,)).meter(&meter).memory_budget(20 * MIB).run());
    fail("for _ in range(5): bytes(8 << 20)\nburn(); 1 / 0");
    assert!((8 * MIB..9 * MIB).contains(&meter.peak_memory()), "{meter:?}");
    assert_eq!(fail("bytes(1 << 30)").type_name(), "MemoryError");
    fail("class Slow(Exception):\n def __str__(self): burn(); return ''\nraise Slow");
    assert!(meter.processor_time() >= 2 * BURN && meter.peak_memory() < 9 * MIB, "{meter:?}");
}

#[test]
fn a_meter_can_be_read_while_its_call_runs_and_after_it_is_dropped() {
    let (f, meter) = (function(RULES), Meter::new());
    let call = f.call::<()>(("block = bytes(3 << 20); spin()",)).meter(&meter).into_future();
    eventually(|| meter.processor_time() > MOMENT && meter.peak_memory() >= 3 * MIB);
    drop(call);
    eventually(|| {
        let before = meter.processor_time();
        std::thread::sleep(MOMENT);
        before > MOMENT && meter.processor_time() == before
    });
}

#[test]
fn a_processor_limit_stops_every_way_of_using_time() {
    let py = Interpreter::new().unwrap();
    py.set_grace_period(MOMENT);
    let f = function_in(&py, RULES);
    for rule in [
        "spin()",
        "while True:\n try: spin()\n except BaseException: pass",
        "time.sleep(0.1); spin()",
        "in_threads(spin, 4)",
        "while True: in_threads(int, 1)",
        "executor.submit(spin).result()",
        "while True: executor.submit(int).result()",
        "7 ** 10 ** 8",
    ] {
        let meter = Meter::new();
        assert_out_of_time(block_on(f.call((rule,)).processor_limit(MOMENT).meter(&meter)), &meter, MOMENT);
    }
    f.call::<()>(("executor.submit(burn).result()",)).processor_limit(Duration::MAX).run().unwrap();
}

#[test]
fn a_processor_limit_covers_a_thread_that_outlives_its_call() {
    let py = Interpreter::new().unwrap();
    let f = function_in(&py, RULES);
    f.call::<()>(("threading.Timer(0.1, spin).start()",)).processor_limit(BURN).run().unwrap();
    eventually(|| py.threads().is_empty());
}

#[test]
fn waiting_and_busy_neighbours_do_not_use_up_a_processor_limit() {
    let f = function(RULES);
    let neighbour = f.call::<()>(("spin()",)).into_future();
    block_on(f.call::<()>(("time.sleep(0.3)",)).processor_limit(BURN)).unwrap();
    drop(neighbour);
}

#[test]
fn a_callback_counts_for_both_calls_and_only_once() {
    let (outer, inner) = (Meter::new(), Meter::new());
    let meters = [inner.clone(), outer.clone()];
    let host = Module::new("host").function("run", move |f: Object, which: usize| {
        f.call::<()>(()).meter(&meters[which]).processor_limit(PATIENCE).memory_budget(1 << 30).run()
    });
    let f = function_in(&Interpreter::builder().module(host).build().unwrap(), &format!("import host{RULES}"));
    let rule = "host.run(lambda: (bytes(4 << 20), burn()) and None, 0); host.run(burn, 1)";
    f.call::<()>((rule,)).meter(&outer).run().unwrap();
    assert!((BURN..2 * BURN).contains(&inner.processor_time()) && inner.peak_memory() >= 4 * MIB, "{inner:?}");
    assert!((2 * BURN..3 * BURN).contains(&outer.processor_time()) && outer.peak_memory() >= 4 * MIB, "{outer:?}");

    let greedy = f.call::<()>(("host.run(lambda: bytes(9 << 20) and None, 0)",)).memory_budget(4 * MIB);
    assert_eq!(exception(greedy.run()).type_name(), "MemoryError");
    let meter = Meter::new();
    assert_out_of_time(f.call(("host.run(spin, 0)",)).processor_limit(MOMENT).meter(&meter).run(), &meter, MOMENT);
}

#[test]
fn the_compiling_of_a_large_source_counts() {
    let (py, meters) = (Interpreter::new().unwrap(), [Meter::new(), Meter::new()]);
    py.load("first.py", "").unwrap();
    // Only the second is large enough to go to the compiler's own thread. Neither gets as far as running.
    for (meter, count) in meters.iter().zip([30_000, 120_000]) {
        exception(py.loader("rules.py", "x=1;".repeat(count) + "return").meter(meter).run());
    }
    assert!(meters[1].processor_time() > 2 * meters[0].processor_time(), "{meters:?}");
}
