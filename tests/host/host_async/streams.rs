//! Generators as iterators and streams.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Waker};

use futures_core::{FusedStream, Stream};
use pyweft::{Call, CallStream, CancelHandle, Capture, Error, Module, Namespace, Object};
use serde::de::DeserializeOwned;

use super::host;
use crate::{MOMENT, PATIENCE, assert_timed_out, block_on, eventually, exception};

const RULES: &str = "
import asyncio, contextvars, decimal, gc, itertools, threading, time, weakref
from host import *
level = contextvars.ContextVar('level')

def plain(*items):
    token = level.set(0)
    try: yield from items
    finally:
        level.reset(token)
        print('closed')

async def each(*texts):
    try:
        for text in texts:
            result = eval(text)
            yield await result if asyncio.iscoroutine(result) else result
    finally:
        await asyncio.sleep(0.001)
        print('closed', await ready(1))

def spin():
    while True: pass

async def merged():
    queue = asyncio.Queue()
    async def produce(n): await queue.put(await nap(n))
    async with asyncio.TaskGroup() as group:
        for n in 1, 2, 3: group.create_task(produce(n))
        for _ in range(3): yield await queue.get()
        group.create_task(produce(0))
        yield await queue.get()

async def limited():
    try:
        async with asyncio.timeout(None) as limit:
            limit.reschedule(0)
            yield 'first'
            await forever()
    except TimeoutError: yield 'late'

async def bad_cleanup(text):
    try: yield 1
    finally: await eval(text)

class Countdown:
    left = 2
    def __aiter__(self): return self
    async def __anext__(self):
        if not self.left: raise StopAsyncIteration
        self.left -= 1
        return self.left
countdown = Countdown()

class Cursor:
    __anext__, left = Countdown.__anext__, 1
class Table:
    def __aiter__(self): return Cursor()
table = Table()

lock, local, kept = threading.RLock(), threading.local(), weakref.WeakSet()
def settled():
    first, local.table = threading.get_ident(), Table()
    kept.add(local.table)
    with lock, decimal.localcontext(prec=2):
        for n in 3, 7, 9:
            assert threading.get_ident() == first and local.table in kept
            yield str(decimal.Decimal(1) / n)
    print('done')

def is_tidy():
    gc.collect()
    return not kept and not lock.locked()
";

fn load(builder: pyweft::Builder) -> Namespace {
    builder.build().unwrap().load("rules.py", RULES).unwrap()
}

fn rules() -> Namespace {
    let py = host(&Arc::new(())).build().unwrap();
    py.set_grace_period(PATIENCE);
    py.load("rules.py", RULES).unwrap()
}

fn call<T>(rules: &Namespace, name: &str, texts: &[&str]) -> Call<T> {
    rules.function(name).unwrap().call(texts)
}

/// The items, and then the error if there is one.
async fn drain<T: DeserializeOwned + Send + 'static>(mut stream: CallStream<T>) -> (Vec<T>, Result<(), Error>) {
    let (mut items, mut ending) = (Vec::new(), Ok(()));
    while let Some(next) = std::future::poll_fn(|context| Pin::new(&mut stream).poll_next(context)).await {
        assert!(ending.is_ok(), "the stream went on after {ending:?}");
        ending = next.map(|item| items.push(item));
    }
    assert!(stream.is_terminated() && stream.next().await.is_none());
    (items, ending)
}

#[track_caller]
fn all<T: DeserializeOwned + Send + 'static>(stream: CallStream<T>) -> Vec<T> {
    let (items, ending) = block_on(drain(stream));
    ending.map(|()| items).unwrap()
}

/// Starts the next step, without waiting for it.
fn nudge<T: DeserializeOwned + Send + 'static>(stream: &mut CallStream<T>) {
    assert!(Pin::new(stream).poll_next(&mut Context::from_waker(Waker::noop())).is_pending());
}

#[test]
fn a_generator_is_a_lazy_iterator() {
    let numbers: Object = rules().get::<Object>("itertools").unwrap().call_method("count", ()).run().unwrap();
    assert_eq!(numbers.iter::<u8>().unwrap().take(2).map(Result::unwrap).collect::<Vec<_>>(), [0, 1]);
    assert_eq!(numbers.iter::<u8>().unwrap().next().unwrap().unwrap(), 2);
}

#[test]
fn a_generator_keeps_its_thread_and_its_context_between_items() {
    let (rules, thirds) = (rules(), ["0.33", "0.14", "0.11"]);
    let is_tidy = || call::<bool>(&rules, "is_tidy", &[]).run().unwrap();
    let log = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(all(call::<String>(&rules, "settled", &[]).stdout_to(log.reopen().unwrap()).stream()), thirds);
    assert_eq!(std::fs::read_to_string(log.path()).unwrap(), "done\n");
    eventually(is_tidy);

    let generator = call::<Object>(&rules, "settled", &[]).run().unwrap();
    let quiet = generator.with_limits(&pyweft::Limits::new().stdout(&Capture::new(100)));
    assert_eq!(quiet.iter::<String>().unwrap().map(Result::unwrap).collect::<Vec<_>>(), thirds);
    eventually(is_tidy);

    let mut unfinished = call::<String>(&rules, "settled", &[]).stream();
    assert_eq!(block_on(unfinished.next()).unwrap().unwrap(), thirds[0]);
    assert!(!is_tidy());
    block_on(unfinished.close()).unwrap();
    eventually(is_tidy);
}

#[test]
fn any_iterable_is_a_stream_and_may_await_between_items() {
    let (rules, log) = (rules(), Capture::new(100));
    let texts =
        ["1", "nap(2)", "asyncio.sleep(0.001, 3)", "level.set(4) and 0", "level.get()", "asyncio.to_thread(int)"];
    assert_eq!(all(call::<u8>(&rules, "each", &texts).stdout(&log).stream()), [1, 2, 3, 0, 4, 0]);
    assert_eq!(all(call::<String>(&rules, "plain", &["a", "b"]).stdout(&log).stream()), ["a", "b"]);
    assert_eq!(log.text(), "closed 1\nclosed\n");
    assert_eq!(all(rules.get::<Object>("countdown").unwrap().stream::<u8>()), [1, 0]);
    assert_eq!(all(rules.get::<Object>("table").unwrap().stream::<u8>()), [0]);
    let refused = block_on(drain(call::<u8>(&rules, "ready", &[]).keyword("n", 1).stream())).1;
    assert_eq!(exception(refused).message(), "'int' object is not iterable");
}

#[test]
fn task_groups_and_timeouts_may_span_a_yield() {
    let rules = rules();
    let (mut items, ending) = block_on(drain(call::<u8>(&rules, "merged", &[]).stream()));
    items.sort();
    assert_eq!((items, exception(ending).members()[0].to_string()), (vec![1, 2, 3], "ValueError: zero".to_owned()));
    assert_eq!(all(call::<String>(&rules, "limited", &[]).stream()), ["first", "late"]);
}

#[test]
fn an_error_ends_the_stream_after_its_cleanup() {
    let (rules, log) = (rules(), Capture::new(100));
    let (items, ending) = block_on(drain(call::<u8>(&rules, "each", &["1", "1 / 0", "2"]).stdout(&log).stream()));
    assert_eq!((items, exception(ending).type_name()), (vec![1], "ZeroDivisionError"));
    let (_, ending) = block_on(drain(call::<u8>(&rules, "each", &["'text'", "2"]).stdout(&log).stream()));
    assert!(matches!(ending, Err(Error::Conversion { .. })));
    assert_eq!(log.text(), "closed 1\nclosed 1\n");
}

#[test]
fn dropping_a_stream_closes_its_generator_even_with_the_last_handle() {
    for (name, expected) in [("each", "closed 1\n"), ("plain", "closed\n")] {
        let log = Capture::new(100);
        let mut stream = call::<String>(&rules(), name, &["'a'", "'b'"]).stdout(&log).stderr(&log).stream();
        block_on(stream.next()).unwrap().unwrap();
        assert_eq!(log.text(), "");
        drop(stream);
        eventually(|| log.text() == expected);
    }
    for endless in ["print('in') or spin()", "print('in') or forever()"] {
        let log = Capture::new(100);
        let mut stream = call::<u8>(&rules(), "each", &[endless]).stdout(&log).stream();
        nudge(&mut stream);
        eventually(|| log.text() == "in\n");
        drop(stream);
        eventually(|| log.text() == "in\nclosed 1\n");
    }
}

#[test]
fn closing_waits_for_the_cleanup_and_reports_its_error() {
    let (rules, log) = (load(host(&Arc::new(()))), Capture::new(100));
    let close_after_one = async |call: Call<u8>| {
        let mut stream = call.stream();
        stream.next().await.unwrap().unwrap();
        stream.close().await
    };
    let patient = self::rules();
    block_on(close_after_one(call(&patient, "bad_cleanup", &["nap(1)"]))).unwrap();
    let failed = block_on(close_after_one(call(&patient, "bad_cleanup", &["nap(0)"])));
    assert_eq!(exception(failed).to_string(), "ValueError: zero");
    for endless in ["spin()", "forever()"] {
        assert_timed_out(block_on(close_after_one(call(&rules, "bad_cleanup", &[endless]).stderr_to(std::io::sink()))));
    }
    block_on(call::<u8>(&patient, "each", &["print('ran')"]).stdout(&log).stream().close()).unwrap();
    let mut busy = call::<u8>(&patient, "each", &["print('in') or forever()"]).stdout(&log).stream();
    nudge(&mut busy);
    eventually(|| log.text() == "in\n");
    block_on(busy.close()).unwrap();
    assert_eq!(log.text(), "in\nclosed 1\n");
}

#[test]
fn limits_cover_the_whole_stream() {
    let (rules, sink) = (rules(), std::io::sink);
    for texts in [&["spin()"][..], &["forever()"], &["time.sleep(0.001) or 1"; 1000]] {
        assert_timed_out(
            block_on(drain(call::<u8>(&rules, "each", texts).timeout(MOMENT).stdout_to(sink()).stream())).1,
        );
    }
    let hoard = ["globals().setdefault('hoard', []).append(bytes(1 << 20)) or 1"; 100];
    let (items, ending) =
        block_on(drain(call::<u8>(&rules, "each", &hoard).memory_budget(8 << 20).stdout_to(sink()).stream()));
    assert!((1..=8).contains(&items.len()), "{items:?}");
    assert_eq!(exception(ending).type_name(), "MemoryError");

    let (handle, log) = (CancelHandle::new(), Capture::new(100));
    let mut idle = call::<u8>(&rules, "each", &["1", "2"]).cancel_handle(&handle).stdout(&log).stream();
    block_on(idle.next()).unwrap().unwrap();
    handle.cancel();
    assert!(matches!(block_on(drain(idle)), (items, Err(Error::Cancelled { .. })) if items.is_empty()));
    assert_eq!(log.text(), "closed 1\n");
}

#[test]
fn an_idle_stream_holds_no_thread_and_an_ended_one_no_descriptor() {
    let (rules, log) = (load(host(&Arc::new(())).pool_size(1).descriptor_limit(15)), Capture::new(1 << 16));
    block_on(async {
        for _ in 0..10 {
            let [mut a, mut b, mut c] =
                [(); 3].map(|()| call::<u8>(&rules, "each", &["nap(1)", "2"]).stdout(&log).stream());
            for stream in [&mut a, &mut b, &mut c] {
                assert_eq!(stream.next().await.unwrap().unwrap(), 1);
            }
            a.close().await.unwrap();
            assert_eq!((drain(b).await.0, drain(c).await.0), (vec![2], vec![2]));
        }
    });
}

#[test]
fn a_full_queue_or_a_shutdown_ends_a_stream() {
    let py = host(&Arc::new(())).pool_size(1).queue_limit(0).build().unwrap();
    let (rules, log) = (py.load("rules.py", RULES).unwrap(), Capture::new(1 << 16));
    let [crowded, idle] = [(); 2].map(|()| {
        let mut stream = call::<u8>(&rules, "each", &["1", "2"]).stdout(&log).stderr(&log).stream();
        block_on(stream.next()).unwrap().unwrap();
        stream
    });
    let _hog = call::<()>(&rules, "forever", &[]).into_future();
    assert!(matches!(block_on(drain(crowded)).1, Err(Error::QueueFull)));
    assert_eq!(log.text(), "closed 1\n");
    py.shutdown(PATIENCE).unwrap();
    assert!(matches!(block_on(drain(idle)).1, Err(Error::ShutDown)));
}

#[test]
fn a_host_function_streams_within_its_call() {
    let total = async |items: Object| {
        let (items, ending) = drain(items.stream::<u8>()).await;
        ending.map(|()| items.iter().sum::<u8>())
    };
    let more = Module::new("host").coroutine_function("total(items)", total);
    let (rules, log) = (load(host(&Arc::new(())).module(more).pool_size(1)), Capture::new(100));
    let outer = call::<u8>(&rules, "each", &["total(each('1', 'nap(2)'))"]).stdout(&log).stream();
    assert_eq!((all(outer), log.text()), (vec![3], "closed 1\nclosed 1\n".to_owned()));
    let stuck = call::<u8>(&rules, "each", &["total(each('spin()'))"]).stdout(&log).timeout(10 * MOMENT);
    assert_timed_out(block_on(drain(stuck.stream())).1);
}

#[test]
fn a_panic_in_a_conversion_reaches_the_consumer_after_the_cleanup() {
    struct Panics;
    impl<'de> serde::Deserialize<'de> for Panics {
        fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
            panic!("on purpose")
        }
    }
    let (rules, log) = (rules(), Capture::new(100));
    let stream = call::<Panics>(&rules, "each", &["1", "2"]).stdout(&log).stream();
    assert!(std::thread::spawn(|| drop(block_on(drain(stream)))).join().is_err());
    assert_eq!(log.text(), "closed 1\n");
}

#[test]
fn a_stream_that_is_stopped_at_any_moment_cleans_up_once() {
    let py = host(&Arc::new(())).descriptor_limit(5).build().unwrap();
    py.set_grace_period(PATIENCE);
    let rules = py.load("rules.py", RULES).unwrap();
    for round in 0..100 {
        let (log, timeout) = (Capture::new(1 << 16), std::time::Duration::from_micros(round * 60));
        let texts = ["print('in') or 0"].into_iter().chain(["1", "ready(1)"].repeat(20)).chain(["forever()"]);
        let stream = call::<u8>(&rules, "each", &Vec::from_iter(texts)).stdout(&log).timeout(timeout).stream();
        assert_timed_out(block_on(drain(stream)).1);
        let log = log.text();
        assert!(["", "closed 1\n", "in\nclosed 1\n"].contains(&log.as_str()), "{log}");
    }
}
