//! Host futures that Python awaits.

mod streams;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use pyweft::{Builder, CancelHandle, Capture, Error, Exception, Interpreter, Module, Object};
use tokio::sync::Barrier;

use crate::{MOMENT, PATIENCE, assert_timed_out, block_on, eventually, exception, function_in};

/// Each future of `forever` holds a clone of `token`.
fn host(token: &Arc<()>) -> Builder {
    let (token, count, barrier) = (Arc::downgrade(token), Arc::downgrade(token), Arc::new(Barrier::new(3)));
    let host = Module::new("host")
        .coroutine_function("meet(n)", move |n: u32| {
            let barrier = Arc::clone(&barrier);
            async move {
                barrier.wait().await;
                n
            }
        })
        .coroutine_function("nap(n)", async |n: u32| {
            tokio::time::sleep(Duration::from_millis(1)).await;
            if n > 0 { Ok(n) } else { Err(Exception::new("ValueError", "zero")) }
        })
        .coroutine_function("ready(n)", async |n: u32| n)
        .coroutine_function("panics()", async || -> u8 { panic!("on purpose") })
        .coroutine_function("awaits(work)", async |work: Object| work.call::<Object>(()).await)
        .coroutine_function("spins()", || {
            std::future::poll_fn(|context| {
                context.waker().wake_by_ref();
                std::task::Poll::<()>::Pending
            })
        })
        .coroutine_function("forever()", move || {
            let token = token.upgrade();
            async move {
                std::future::pending::<()>().await;
                drop(token);
            }
        })
        .function("alive()", move || count.strong_count().saturating_sub(1));
    Interpreter::builder().module(host)
}

/// An `async def` with this body.
fn coroutine_in(py: &Interpreter, body: &str) -> Object {
    let helper = "async def until(count):\n while alive() != count: await asyncio.sleep(0.001)";
    let body = body.trim_start_matches('\n').replace('\n', "\n ");
    function_in(py, &format!("import asyncio\nfrom host import *\n{helper}\nasync def f():\n {body}"))
}

/// Calls `check` with each way to start a call, and each place where its host futures can run.
fn in_every_way(body: &str, check: impl Fn(&dyn Fn(Duration) -> Result<String, Error>, &Arc<()>)) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap();
    let (token, handle) = (Arc::new(()), runtime.handle().clone());
    for builder in [host(&token), host(&token).executor(move |task| drop(handle.spawn(task)))] {
        let py = builder.build().unwrap();
        py.set_grace_period(PATIENCE);
        let f = coroutine_in(&py, body);
        check(&|timeout| block_on(f.call(()).timeout(timeout)), &token);
        check(&|timeout| f.call(()).timeout(timeout).run(), &token);
        check(&|timeout| f.call(()).timeout(timeout).spawn()?.join(), &token);
    }
}

#[track_caller]
fn assert_always_gives(body: &str, expected: &str) {
    in_every_way(body, |call, _| assert_eq!(call(PATIENCE).unwrap(), expected));
}

#[test]
fn gather_and_task_groups_run_host_futures_at_once() {
    let body = "
async with asyncio.TaskGroup() as group: tasks = [group.create_task(meet(n)) for n in (4, 5, 6)]
return repr((await ready(0), await asyncio.gather(meet(1), meet(n=2), meet(3)), [task.result() for task in tasks]))";
    assert_always_gives(body, "(0, [1, 2, 3], [4, 5, 6])");
}

#[test]
fn loops_on_other_threads_can_await_too() {
    let body = "return repr(await asyncio.gather(meet(0), *[asyncio.to_thread(asyncio.run, meet(n)) for n in (1, 2)]))";
    assert_always_gives(body, "[0, 1, 2]");
}

#[test]
fn cancelling_a_task_or_timing_it_out_drops_its_future() {
    let body = "
task = asyncio.create_task(forever())
await until(1)
task.cancel()
await until(0)
for endless in forever, spins:
    try:
        async with asyncio.timeout(0.01): await endless()
    except TimeoutError: await until(0)
asyncio.create_task(forever())
await until(1)
return repr(task.cancelled())";
    in_every_way(body, |call, token| {
        assert_eq!(call(PATIENCE).unwrap(), "True");
        eventually(|| Arc::strong_count(token) == 1);
    });
}

#[test]
fn stopping_the_call_drops_its_futures() {
    in_every_way("await asyncio.gather(forever(), forever(), spins())", |call, token| {
        assert_timed_out(call(10 * MOMENT));
        eventually(|| Arc::strong_count(token) == 1);
    });
    let token = Arc::new(());
    let py = host(&token).build().unwrap();
    let (f, handle) = (coroutine_in(&py, "await asyncio.gather(forever(), forever())"), CancelHandle::new());
    let wait_for = |count: usize| eventually(|| Arc::strong_count(&token) == count + 1);
    let job = f.call::<()>(()).cancel_handle(&handle).spawn().unwrap();
    wait_for(2);
    handle.cancel();
    assert!(matches!(job.join(), Err(Error::Cancelled { .. })));
    wait_for(0);

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let task = runtime.spawn(f.call::<()>(()).into_future());
    wait_for(2);
    task.abort();
    wait_for(0);

    let _job = f.call::<()>(()).spawn().unwrap();
    wait_for(2);
    py.shutdown(PATIENCE).unwrap();
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn futures_are_dropped_even_if_the_loops_cleanup_is_cut_short() {
    let body = "
async def stubborn():
    try: await asyncio.sleep(3600)
    finally:
        while True: pass
await asyncio.gather(*[start() for start in (stubborn, forever) * 10])";
    let token = Arc::new(());
    let (py, handle) = (host(&token).build().unwrap(), CancelHandle::new());
    let job = coroutine_in(&py, body).call::<()>(()).cancel_handle(&handle).stderr_to(std::io::sink()).spawn().unwrap();
    eventually(|| Arc::strong_count(&token) == 11);
    handle.cancel();
    assert!(matches!(job.join(), Err(Error::Cancelled { .. })));
    eventually(|| Arc::strong_count(&token) == 1);
}

#[test]
fn errors_and_panics_are_raised_at_the_await() {
    let py = host(&Arc::new(())).build().unwrap();
    let f = coroutine_in(&py, "return repr(await asyncio.gather(nap(0), panics(), nap(1), return_exceptions=True))");
    let expected = "[ValueError('zero'), RuntimeError('the host panicked: on purpose'), 1]";
    assert_eq!(block_on(f.call::<String>(())).unwrap(), expected);
    let wrong = exception(coroutine_in(&py, "nap()").call::<()>(()).run());
    assert_eq!(wrong.message(), "nap() missing 1 required positional argument: 'n'");
}

#[test]
fn a_future_that_is_never_awaited_never_starts_and_warns() {
    let token = Arc::new(());
    let (py, log) = (host(&token).build().unwrap(), Capture::new(1000));
    let f = coroutine_in(&py, "unused = forever()\nawait ready(1)\nreturn alive()");
    assert_eq!(f.call::<usize>(()).stderr(&log).run().unwrap(), 0);
    assert!(log.text().contains("coroutine 'forever' was never awaited"), "{}", log.text());
    assert_eq!(py.import("host").unwrap().call_method::<u32>("ready", (4,)).run().unwrap(), 4);
}

#[test]
fn an_awaited_future_can_call_back() {
    let body = "
async def inner(): return await ready(2)
return repr(await asyncio.gather(awaits(lambda: 1), awaits(inner), awaits(lambda: awaits(inner))))";
    assert_always_gives(body, "[1, 2, 2]");
    in_every_way("await awaits(forever)", |call, token| {
        assert_timed_out(call(10 * MOMENT));
        eventually(|| Arc::strong_count(token) == 1);
    });
}

#[test]
fn a_loop_needs_a_few_descriptors_however_much_it_awaits_and_gives_them_back() {
    let py = host(&Arc::new(())).descriptor_limit(5).build().unwrap();
    let many = coroutine_in(&py, "return sum(await asyncio.gather(*map(nap, [1] * 2000)))");
    assert_eq!(block_on(many.call::<u32>(())).unwrap(), 2000);
    let fails = coroutine_in(&py, "await nap(0)");
    for _ in 0..20 {
        assert_eq!(exception(block_on(fails.call::<()>(()))).to_string(), "ValueError: zero");
    }
    let tight = host(&Arc::new(())).descriptor_limit(4).build().unwrap();
    assert_eq!(exception(coroutine_in(&tight, "await ready(1)").call::<()>(()).run()).type_name(), "OSError");
}

#[test]
fn a_future_is_polled_only_when_it_is_woken() {
    let polls = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&polls);
    let idle = Module::new("host").coroutine_function("idle()", move || {
        let polls = Arc::clone(&counted);
        std::future::poll_fn(move |_| {
            polls.fetch_add(1, SeqCst);
            std::task::Poll::<()>::Pending
        })
    });
    let py = host(&Arc::new(())).module(idle).build().unwrap();
    let body = "tasks = [asyncio.create_task(idle()) for _ in range(200)]\nfor _ in range(20): await nap(1)";
    block_on(coroutine_in(&py, body).call::<()>(())).unwrap();
    assert_eq!(polls.load(SeqCst), 200);
}

#[test]
fn an_awaited_future_sees_its_call() {
    let data = Module::new("host").coroutine_function("data()", async || pyweft::call_data::<u8>().map(|it| *it));
    let f = coroutine_in(&host(&Arc::new(())).module(data).build().unwrap(), "return await data()");
    assert_eq!(block_on(f.call::<u8>(()).data(7_u8)).unwrap(), 7);
}

#[test]
fn starting_futures_without_end_runs_out_of_the_calls_memory() {
    let token = Arc::new(());
    let body =
        "tasks = []\nwhile True:\n tasks += [asyncio.create_task(forever()) for _ in range(100)]\n await ready(1)";
    let f = coroutine_in(&host(&token).stderr_to(std::io::sink()).build().unwrap(), body);
    let result = block_on(f.call::<()>(()).memory_budget(4 << 20).timeout(PATIENCE));
    assert_eq!(exception(result).type_name(), "MemoryError");
    assert_eq!(Arc::strong_count(&token), 1);
}
