//! Output, limits and cancellation follow a job to the worker or the event loop that many calls share.

use std::time::Duration;

use pyweft::{Capture, Object};

use crate::{MOMENT, PATIENCE, assert_timed_out, eventually, exception, function};

const RULES: &str = "
import asyncio, contextvars, threading, time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

executor, pool, loop = ThreadPoolExecutor(1), ThreadPool(1), asyncio.new_event_loop()
threading.Thread(target=loop.run_forever).start()
user = contextvars.ContextVar('user', default='nobody')

async def as_task(job):
    await asyncio.sleep(0.001)
    return job()

SUBMIT = {
    'executor': lambda job: executor.submit(job).result(),
    'pool': lambda job: pool.apply(job),
    'loop': lambda job: asyncio.run_coroutine_threadsafe(as_task(job), loop).result(),
}

def spin():
    while True: pass

def f(way, text):
    user.set(text)
    return SUBMIT[way](lambda: eval(text))
";

const WAYS: [&str; 3] = ["executor", "pool", "loop"];

fn output_of(f: &Object, way: &str, text: &str) -> String {
    let log = Capture::new(100);
    f.call::<()>((way, text)).stdout(&log).timeout(PATIENCE).run().unwrap();
    log.text()
}

#[test]
fn a_job_prints_into_the_capture_of_its_call() {
    let f = function(RULES);
    for way in WAYS {
        assert_eq!([output_of(&f, way, "print(1)"), output_of(&f, way, "print(2)")], ["1\n", "2\n"], "{way}");
    }
    assert_eq!(output_of(&f, "executor", "print(user.get())"), "print(user.get())\n");
}

#[test]
fn a_stopped_call_ends_its_job_and_the_worker_goes_on() {
    let f = function(RULES);
    for way in WAYS {
        for text in ["spin()", "time.sleep(3600)"] {
            assert_timed_out(f.call::<()>((way, text)).timeout(5 * MOMENT).run());
            assert_eq!(output_of(&f, way, "print(1)"), "1\n", "{way}");
        }
        let greedy = f.call::<u64>((way, "len(bytes(50 << 20))"));
        assert_eq!(exception(greedy.memory_budget(4 << 20).run()).type_name(), "MemoryError");
        assert_eq!(f.call::<u64>((way, "len(bytes(50 << 20))")).run().unwrap(), 50 << 20);
    }
}

#[test]
fn a_job_that_outlives_its_call_keeps_the_calls_timeout() {
    let source = "
import time
from concurrent.futures import ThreadPoolExecutor
executor, futures = ThreadPoolExecutor(1), []
def f(count):
    futures.extend(executor.submit(time.sleep, 3600) for _ in range(count))
    return [type(future.exception()).__name__ for future in futures if future.done()]
";
    let f = function(source);
    _ = f.call::<Vec<String>>((2,)).timeout(Duration::from_millis(500)).run();
    eventually(|| f.call::<Vec<String>>((0,)).run().unwrap() == ["Cancelled", "Cancelled"]);
}

#[test]
fn an_initializer_that_is_stopped_runs_again_for_the_next_call() {
    let source = "
import time
from concurrent.futures import ThreadPoolExecutor
pauses = [0, 3600]
executor = ThreadPoolExecutor(1, initializer=lambda: time.sleep(pauses.pop() if pauses else 0))
def f(): return executor.submit(len, pauses).result()
";
    let f = function(source);
    assert_timed_out(f.call::<u8>(()).timeout(Duration::from_millis(500)).run());
    assert_eq!(f.call::<u8>(()).timeout(PATIENCE).run().unwrap(), 0);
}

#[test]
fn the_callbacks_of_a_stopped_job_run_for_the_calls_that_added_them() {
    let source = "
import contextvars, time
from concurrent.futures import ThreadPoolExecutor
setting = contextvars.ContextVar('setting')
executor, futures = ThreadPoolExecutor(1, initializer=setting.set, initargs=[7]), []
def tidies_slowly():
    try: time.sleep(3600)
    finally: time.sleep(3600)
def f(text): exec(text)
";
    let (f, handle, log) = (function(source), pyweft::CancelHandle::new(), Capture::new(100));
    let submit = "futures.append(executor.submit(tidies_slowly))\nwhile not futures[0].running(): pass";
    f.call::<()>((submit,)).cancel_handle(&handle).run().unwrap();
    let add = "for _ in range(2): futures[0].add_done_callback(lambda _: print('done'))";
    f.call::<()>((add,)).stdout(&log).run().unwrap();
    handle.cancel();
    f.call::<()>(("print(executor.submit(setting.get).result())",)).stdout(&log).run().unwrap();
    assert_eq!(log.text(), "done\ndone\n7\n");
}
