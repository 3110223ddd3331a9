//! A pool that interpreters share, the threads that the runtime starts, and shutdowns that are awaited.

use std::collections::HashSet;
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam::channel::{Sender, unbounded};
use pyweft::{Builder, CallFuture, Error, Interpreter, Meter, Module, Object, Pool};

use crate::process::alone;
use crate::{MOMENT, PATIENCE, block_on, eventually, function_in};

const SLEEPER: &str = "import time\ndef f(seconds): time.sleep(seconds)";

fn on(pool: &Pool) -> Builder {
    Interpreter::builder().pool(pool)
}

fn sleeper(builder: Builder) -> Object {
    function_in(&builder.build().unwrap(), SLEEPER)
}

fn flood(f: &Object, count: usize) -> Vec<CallFuture<()>> {
    (0..count).map(|_| f.call((3600,)).into_future()).collect()
}

/// The ids of the process's threads whose names start with `pyweft`.
fn own_threads() -> HashSet<String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let is_own = |task: &fs::DirEntry| fs::read(task.path().join("comm")).is_ok_and(|name| name.starts_with(b"pyweft"));
    tasks.filter(is_own).map(|task| task.file_name().into_string().unwrap()).collect()
}

#[test]
fn a_flood_leaves_threads_and_places_for_other_tenants() {
    let pool = Pool::new(8).queue_limit(16);
    let [first, second, honest] = [(); 3].map(|()| sleeper(on(&pool)));
    let mut floods = flood(&first, 100);
    assert_eq!((pool.running(), pool.queued()), (4, 8));
    assert!(matches!(block_on(floods.pop().unwrap()), Err(Error::QueueFull)));
    floods.extend(flood(&second, 100));
    assert_eq!((pool.running(), pool.queued()), (6, 12));

    let calls = [(); 3].map(|()| honest.call::<()>((0,)).into_future());
    calls.into_iter().for_each(|call| block_on(call).unwrap());
    drop(floods);
    eventually(|| (pool.running(), pool.queued()) == (0, 0));
}

#[test]
fn tenants_take_turns_and_keep_their_own_order() {
    let (pool, order) = (Pool::new(1), Arc::new(Mutex::new(String::new())));
    let own = Arc::clone(&order);
    let host = Module::new("host").function("note", move |mark: char| own.lock().unwrap().push(mark));
    let builder = on(&pool).module(host);
    let notes = [(); 3].map(|()| builder.build().unwrap().import("host").unwrap());
    let blocker = flood(&sleeper(on(&pool)), 1);
    let marks =
        notes.iter().zip(["abcd", "12", "X"]).flat_map(|(host, marks)| marks.chars().map(move |mark| (host, mark)));
    let calls: Vec<_> = marks.map(|(host, mark)| host.call_method::<()>("note", (mark,)).into_future()).collect();
    drop(blocker);
    calls.into_iter().for_each(|call| block_on(call).unwrap());
    assert_eq!(*order.lock().unwrap(), "a1Xb2cd");
}

#[test]
fn light_tenants_do_not_keep_another_waiting_behind_its_own_slow_call() {
    let pool = Pool::new(4);
    let tenants = [(); 3].map(|()| sleeper(on(&pool)));
    let _slow = tenants.each_ref().map(|f| flood(f, 1));
    block_on(tenants[0].call::<()>((0,)).timeout(PATIENCE)).unwrap();
}

#[test]
fn a_builders_limits_lower_its_share() {
    let pool = Pool::new(8);
    let f = sleeper(on(&pool).pool_size(1).queue_limit(2));
    let _calls = flood(&f, 3);
    assert_eq!((pool.running(), pool.queued()), (1, 2));
    assert!(matches!(block_on(f.call::<()>((0,))), Err(Error::QueueFull)));
}

#[test]
fn idle_threads_retire_even_under_a_trickle_and_come_back() {
    let pool = Pool::new(8).idle_timeout(10 * MOMENT);
    let f = sleeper(on(&pool));
    let burst = flood(&f, 4);
    assert_eq!(pool.threads(), 4);
    drop(burst);
    eventually(|| block_on(f.call::<()>((0,))).is_ok() && pool.threads() <= 1);
    eventually(|| pool.threads() == 0);
    block_on(f.call::<()>((0,))).unwrap();
}

#[test]
fn no_call_is_lost_to_a_thread_that_is_retiring() {
    let pool = Pool::new(3).idle_timeout(Duration::from_micros(30));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            let f = function_in(&on(&pool).build().unwrap(), "def f(n): return n");
            scope.spawn(move || {
                (0..300).for_each(|n| assert_eq!(block_on(f.call::<u32>((n,)).timeout(PATIENCE)).unwrap(), n))
            });
        }
    });
}

#[test]
fn shutting_one_tenant_down_fails_its_queued_calls_and_no_others() {
    let pool = Pool::new(1);
    let (py, other) = (on(&pool).build().unwrap(), sleeper(on(&pool)));
    let blocker = flood(&other, 1);
    let (queued, kept) = (flood(&function_in(&py, SLEEPER), 2), other.call::<()>((0,)).into_future());
    block_on(py.shutdown_async(PATIENCE)).unwrap();
    assert!(queued.into_iter().all(|call| matches!(block_on(call), Err(Error::ShutDown))));
    assert!(matches!(block_on(py.loader("late.py", "")), Err(Error::ShutDown)));
    drop(blocker);
    block_on(kept).unwrap();
}

/// An interpreter whose `host.wait` blocks until the sender sends or is dropped.
fn gated(builder: Builder) -> (Interpreter, Sender<()>) {
    let (release, released) = unbounded();
    let host = Module::new("host").function("wait", move || released.recv_timeout(PATIENCE).is_ok());
    (builder.module(host).build().unwrap(), release)
}

#[test]
fn a_pools_shutdown_lets_its_calls_finish() {
    let pool = Pool::new(2).idle_timeout(Duration::MAX);
    let (py, release) = gated(on(&pool));
    let wait = || py.import("host").unwrap().call_method::<bool>("wait", ()).into_future();
    let (calls, shutdown) = ([wait(), wait(), wait()], pool.shutdown());
    assert!(matches!(block_on(wait()), Err(Error::ShutDown)));
    calls.iter().for_each(|_| release.send(()).unwrap());
    block_on(shutdown).unwrap();
    assert_eq!(pool.threads(), 0);
    assert!(calls.into_iter().all(|call| block_on(call).unwrap()));
    pool.shutdown().wait().unwrap();
    py.load("direct.py", "").unwrap();
}

#[test]
fn an_awaited_shutdown_does_not_block_and_reports_stuck_threads() {
    let (py, release) = gated(Interpreter::builder());
    let rules = py.load(
        "rules.py",
        "import atexit, host\natexit.register(host.wait)\ndef f(): seen.append(1); host.wait()\nseen = []",
    );
    let rules = rules.unwrap();
    let job = rules.call::<()>("f", ()).spawn().unwrap();
    eventually(|| rules.get::<Vec<u8>>("seen").unwrap().len() == 1);
    assert!(matches!(block_on(py.shutdown_async(MOMENT)), Err(Error::StillRunning(threads)) if !threads.is_empty()));
    let shutdown = py.shutdown_async(PATIENCE);
    drop((py, rules));
    (0..2).for_each(|_| release.send(()).unwrap());
    block_on(shutdown).unwrap();
    assert!(matches!(job.join(), Err(Error::Cancelled { .. })));
    assert!(release.send(()).is_err(), "the host's module should have been dropped");
}

#[test]
fn a_finaliser_that_spins_does_not_hang_a_shutdown() {
    let py = Interpreter::new().unwrap();
    py.set_grace_period(MOMENT);
    let f = function_in(&py, "class f:\n def __del__(self):\n  while True: pass");
    drop(f.call::<Object>(()).run().unwrap());
    py.shutdown(MOMENT).unwrap();
}

#[test]
fn a_panicking_waker_harms_neither_the_pool_nor_the_timer() {
    struct Panics;
    impl std::task::Wake for Panics {
        fn wake(self: Arc<Self>) {
            panic!("this waker is broken");
        }
    }
    let (pool, waker) = (Pool::new(1), Arc::new(Panics).into());
    let f = sleeper(on(&pool));
    for (seconds, timeout) in [(0.02, PATIENCE), (3600.0, MOMENT)] {
        let mut call = Box::pin(f.call::<()>((seconds,)).timeout(timeout).into_future());
        _ = call.as_mut().poll(&mut std::task::Context::from_waker(&waker));
        eventually(|| pool.running() == 0);
    }
    crate::assert_timed_out(block_on(f.call::<()>((3600,)).timeout(MOMENT)));
}

#[test]
fn requests_share_a_few_threads_and_idle_interpreters_hold_none() {
    alone("", || {
        let (pool, mut seen) = (Pool::new(4), HashSet::new());
        let (builder, token) = (on(&pool), Arc::new(()));
        for _ in 0..100 {
            let call = builder.build().unwrap().loader("rules.py", "n = 1").data(Arc::clone(&token));
            let call = call.timeout(PATIENCE).processor_limit(PATIENCE).memory_budget(8 << 20).meter(&Meter::new());
            let py = builder.build().unwrap();
            py.set_data(Arc::clone(&token));
            drop((block_on(call).unwrap(), py.shutdown_async(PATIENCE)));
            eventually(|| Arc::strong_count(&token) == 1);
            seen.extend(own_threads());
        }
        assert!(seen.len() < 25, "100 requests used {} threads", seen.len());

        let idle = [on(&pool), Interpreter::builder()].map(sleeper);
        idle.iter().for_each(|f| block_on(f.call::<()>((0,)).timeout(100 * PATIENCE)).unwrap());
        eventually(|| own_threads().is_empty());
    });
}
