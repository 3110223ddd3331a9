//! A call that an async host function makes is a part of the call around it.

use pyweft::{Capture, Error, Interpreter, Module, Object};

use crate::{MOMENT, assert_timed_out, block_on, eventually, exception, function_in};

const RULES: &str = "
import asyncio, host, threading, time
def greedy():
    print('private')
    return len(b'x' * (100 << 20))
def spin():
    while True: pass
async def later():
    await asyncio.sleep(0)
    return 7
async def from_a_loop(): return host.awaits(later) + await later()
def f(text): return eval(text)
";

/// With one place in the pool, a callback that took a second would never run.
fn rules() -> Object {
    let host = Module::new("host")
        .async_function("awaits", |work: Object| async move { work.call::<u64>(()).await })
        .async_function("runs", |work: Object| async move { work.call::<u64>(()).run() })
        .async_function("limits", |work: Object| async move {
            matches!(work.call::<()>(()).timeout(MOMENT).await, Err(Error::TimedOut { .. }))
        })
        .async_function("gives_up", |work: Object| async move {
            tokio::time::timeout(MOMENT, work.call::<()>(()).into_future()).await.is_err()
        })
        .async_function("leaves", |work: Object| async move { drop(tokio::spawn(work.call::<()>(()).into_future())) });
    function_in(&Interpreter::builder().module(host).pool_size(1).build().unwrap(), RULES)
}

#[test]
fn a_callback_has_the_budget_and_the_capture_of_its_call() {
    let f = rules();
    for text in ["host.awaits(greedy)", "host.runs(greedy)", "host.awaits(lambda: host.awaits(greedy))"] {
        let log = Capture::new(100);
        let call = || f.call::<u64>((text,)).memory_budget(2 << 20).stdout(&log);
        assert_eq!(exception(block_on(call())).type_name(), "MemoryError");
        assert_eq!(exception(call().run()).type_name(), "MemoryError");
        assert_eq!(log.text(), "private\nprivate\n");
    }
}

#[test]
fn stopping_a_call_stops_its_callback_but_not_the_other_way_round() {
    let f = rules();
    assert_timed_out(block_on(f.call::<u64>(("host.awaits(spin)",)).timeout(MOMENT)));
    for text in ["host.limits(spin) and sum(n for n in range(3))", "host.gives_up(spin) and sum(n for n in range(3))"] {
        assert_eq!(block_on(f.call::<u64>((text,))).unwrap(), 3);
    }
}

#[test]
fn an_async_callback_works_inside_an_async_call() {
    assert_eq!(block_on(rules().call::<u64>(("from_a_loop()",))).unwrap(), 14);
}

#[test]
fn a_callback_that_outlives_its_host_function_still_runs() {
    let (f, log) = (rules(), Capture::new(100));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(f.call::<()>(("host.leaves(lambda: print('ran'))",)).stdout(&log).into_future()).unwrap();
    eventually(|| log.text() == "ran\n");
}

#[test]
fn callbacks_in_a_stopped_calls_cleanup_do_not_extend_its_grace_period() {
    let endless = "exec('try: spin()\\nfinally:\\n while True: host.awaits(int)')";
    assert_timed_out(block_on(rules().call::<()>((endless,)).timeout(MOMENT)));
}
