//! Calls as futures, and async host functions.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Waker};

use pyweft::{CancelHandle, Capture, Error, Exception, Interpreter, Module};

use crate::{MOMENT, PATIENCE, assert_timed_out, block_on, eventually, exception, function_in};

const SLEEPER: &str = "import time\ndef f(seconds):\n try:\n  print('in'); time.sleep(seconds)\n finally: print('out')";

#[test]
fn awaited_calls_run_side_by_side_and_can_be_spawned() {
    let source = "import threading\nall_here = threading.Barrier(4)\ndef f(n):\n all_here.wait()\n return n * n";
    let f = function_in(&Interpreter::new().unwrap(), source);
    let total = block_on(async {
        let tasks = [1, 2, 3, 4].map(|n| {
            let f = f.clone();
            tokio::spawn(async move { f.call::<u32>((&n,)).await })
        });
        let mut total = 0;
        for task in tasks {
            total += task.await.unwrap().unwrap();
        }
        total
    });
    assert_eq!(total, 30);
}

#[test]
fn dropping_a_future_cancels_its_call_and_frees_its_thread() {
    let py = Interpreter::builder().pool_size(1).build().unwrap();
    let (f, output) = (function_in(&py, SLEEPER), Capture::new(100));
    let running = f.call::<()>((3600,)).stdout(&output).into_future();
    let queued = f.call::<()>((3600,)).stdout(&output).into_future();
    eventually(|| output.text() == "in\n");
    drop((queued, running));
    block_on(f.call::<()>((0,)).stdout(&output)).unwrap();
    assert_eq!(output.text(), "in\nout\nin\nout\n");
}

#[test]
fn a_queued_call_is_cancelled_at_once_and_a_shutdown_ends_the_rest() {
    let py = Interpreter::builder().pool_size(1).build().unwrap();
    let (f, output, handle) = (function_in(&py, SLEEPER), Capture::new(100), CancelHandle::new());
    let call = || f.call::<()>((3600,)).stdout(&output);
    let [running, cancelled, queued] = [call(), call().cancel_handle(&handle), call()].map(IntoFuture::into_future);
    eventually(|| output.text() == "in\n");
    handle.cancel();
    assert!(matches!(block_on(cancelled), Err(Error::Cancelled { .. })));
    py.shutdown(PATIENCE).unwrap();
    assert!(matches!(block_on(running), Err(Error::Cancelled { .. })));
    assert!(matches!(block_on(queued), Err(Error::ShutDown)));
    assert!(matches!(block_on(call()), Err(Error::ShutDown)));
}

#[test]
fn a_future_needs_no_executor() {
    let py = Interpreter::new().unwrap();
    let mut future = pin!(py.loader("rules.py", "n = 1").into_future());
    eventually(|| future.as_mut().poll(&mut Context::from_waker(Waker::noop())).map(Result::unwrap).is_ready());
}

fn with_async_host(token: &Arc<()>) -> Interpreter {
    async_host(token).build().unwrap()
}

fn async_host(token: &Arc<()>) -> pyweft::Builder {
    let token = Arc::downgrade(token);
    let host = Module::new("host")
        .async_function("nap", |n: u32| async move {
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            if n > 0 { Ok(n + 1) } else { Err(Exception::new("ValueError", "zero")) }
        })
        .async_function("ready", |n: u32| std::future::ready(n))
        .async_function("forever", move || {
            let token = token.upgrade();
            async move {
                std::future::pending::<()>().await;
                drop(token);
            }
        });
    Interpreter::builder().module(host)
}

const USES_HOST: &str = "from host import *\nfrom concurrent.futures import ThreadPoolExecutor
def in_threads():\n with ThreadPoolExecutor(3) as pool: return sum(pool.map(nap, [1, 2, 3]))\ndef f(text): return eval(text)";

#[test]
fn async_host_functions_run_in_the_awaiting_task() {
    let f = function_in(&with_async_host(&Arc::new(())), USES_HOST);
    assert_eq!(block_on(f.call::<u32>(("nap(nap(1)) + in_threads()",))).unwrap(), 12);
    assert_eq!(exception(block_on(f.call::<u32>(("nap(0)",)))).to_string(), "ValueError: zero");
    assert_eq!(f.call::<u32>(("ready(5)",)).run().unwrap(), 5);
    assert!(exception(f.call::<u32>(("nap(1)",)).run()).message().starts_with("the host panicked"));
}

#[test]
fn a_timeout_drops_the_future_of_a_host_function() {
    let token = Arc::new(());
    let f = function_in(&with_async_host(&token), USES_HOST);
    let call = || f.call::<()>(("forever()",)).timeout(MOMENT);
    assert!(matches!(block_on(call()), Err(Error::TimedOut { .. })));
    assert!(matches!(call().run(), Err(Error::TimedOut { .. })));
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn time_in_the_queue_counts_and_the_queue_has_a_bound() {
    let py = Interpreter::builder().pool_size(1).queue_limit(1).build().unwrap();
    let (f, output) = (function_in(&py, SLEEPER), Capture::new(100));
    let running = f.call::<()>((3600,)).stdout(&output).into_future();
    eventually(|| output.text() == "in\n");
    // Each call that times out or is dropped gives its place in the queue back.
    for _ in 0..3 {
        assert_timed_out(block_on(f.call::<()>((0,)).timeout(MOMENT)));
        let _queued = f.call::<()>((0,)).into_future();
        assert!(matches!(block_on(f.call::<()>((0,))), Err(Error::QueueFull)));
    }
    drop(running);
    block_on(f.call::<()>((0,)).stdout(&output)).unwrap();
}

#[test]
fn dropping_the_last_future_does_not_wait_for_the_shutdown() {
    let (release, released) = crossbeam::channel::bounded::<()>(0);
    let host = Module::new("host").function("wait", move || released.recv_timeout(PATIENCE).is_ok());
    let py = Interpreter::builder().module(host).build().unwrap();
    let f = function_in(&py, "import atexit, host, time\natexit.register(host.wait)\ndef f(): time.sleep(3600)");
    let future = f.call::<()>(()).into_future();
    drop((py, f));
    drop(future);
    release.send_timeout((), PATIENCE).expect("the exit function should still be waiting");
}

#[test]
fn the_builders_executor_serves_calls_that_no_task_awaits() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap();
    let (handle, token) = (runtime.handle().clone(), Arc::new(()));
    let py = async_host(&token).executor(move |task| drop(handle.spawn(task))).build().unwrap();
    py.set_grace_period(PATIENCE);
    let f = function_in(&py, USES_HOST);
    assert_eq!(f.call::<u32>(("nap(1)",)).run().unwrap(), 2);
    assert_eq!(f.call::<u32>(("in_threads()",)).spawn().unwrap().join().unwrap(), 9);
    assert_timed_out(f.call::<()>(("forever()",)).timeout(MOMENT).run());
    eventually(|| Arc::strong_count(&token) == 1);

    let source = "import host, time\ndef f():\n try:\n  print('in'); time.sleep(3600)\n finally: print(host.nap(4))";
    let output = Capture::new(100);
    let future = function_in(&py, source).call::<()>(()).stdout(&output).into_future();
    eventually(|| output.text() == "in\n");
    drop(future);
    eventually(|| output.text() == "in\n5\n");
}
