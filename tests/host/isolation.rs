//! Each call starts as a new thread would, and leaves nothing to the next.

use std::sync::{Arc, Mutex};

use pyweft::{Capture, Exception, Interpreter, Module};

use crate::{MOMENT, PATIENCE, assert_timed_out, eventually, function, function_in};

#[test]
fn a_call_inherits_nothing_from_the_last_on_its_thread() {
    let source = "
import asyncio, decimal, sys, threading
request, lock = threading.local(), threading.RLock()
def leave(fails):
    request.user = 'first'
    lock.acquire(False)
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    loop.close()
    sys.set_asyncgen_hooks(firstiter=print)
    sys.set_coroutine_origin_tracking_depth(3)
    sys.setrecursionlimit(77)
    decimal.getcontext().prec = 3
    threading.current_thread().name = 'first'
    assert not fails
def find():
    found = {
        'local': hasattr(request, 'user'), 'RLock': lock._is_owned(), 'hooks': sys.get_asyncgen_hooks().firstiter,
        'loop': asyncio.events._get_event_loop_policy()._local._loop, 'origins': sys.get_coroutine_origin_tracking_depth(),
        'limit': sys.getrecursionlimit() != 1000, 'precision': decimal.getcontext().prec == 3,
        'name': threading.current_thread().name == 'first' or 'first' in __import__('pyweft').format_threads().split(':')[0],
        'threads': len(threading.enumerate()) > 2,
    }
    return [name for name in found if found[name]]
";
    let rules = Interpreter::new().unwrap().load("rules.py", source).unwrap();
    let system_name = || std::fs::read_to_string("/proc/thread-self/comm").unwrap();
    let name = system_name();
    for fails in [false, true] {
        assert_eq!(rules.function("leave").unwrap().call::<()>((fails,)).run().is_err(), fails);
        assert_eq!(rules.function("find").unwrap().call::<Vec<String>>(()).run().unwrap(), [""; 0]);
    }
    assert_eq!(system_name(), name);
}

#[test]
fn a_recursion_limit_reaches_a_calls_threads_and_a_module_can_only_raise_it() {
    let py = Interpreter::new().unwrap();
    let source = "import sys, concurrent.futures as cf\npool = cf.ThreadPoolExecutor(1)
def f(limit):\n if limit: sys.setrecursionlimit(limit)\n return pool.submit(sys.getrecursionlimit).result()";
    let f = function_in(&py, source);
    let limit_after = |set: u32| f.call::<u32>((set,)).run().unwrap();
    assert_eq!([limit_after(200), limit_after(0)], [200, 1000]);
    py.load("low.py", "import sys; sys.setrecursionlimit(100)").unwrap();
    assert_eq!(limit_after(0), 1000);
    py.load("high.py", "import sys; sys.setrecursionlimit(5000)").unwrap();
    assert_eq!(limit_after(0), 5000);
}

#[test]
fn the_id_of_a_call_that_has_ended_reaches_no_other() {
    let (seen, own) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(None::<Interpreter>)));
    let (ids, interpreter) = (Arc::clone(&seen), Arc::clone(&own));
    let host = Module::new("host").function("stop_earlier_calls", move || {
        let (py, mut ids) = (interpreter.lock().unwrap().clone().unwrap(), ids.lock().unwrap());
        let reached =
            ids.iter().any(|&id| py.cancel(id) || py.interrupt(id, Exception::new("ValueError", "")).is_some());
        ids.push(py.threads().iter().find(|thread| !thread.stack.is_empty()).unwrap().id);
        reached
    });
    let py = Interpreter::builder().module(host).build().unwrap();
    *own.lock().unwrap() = Some(py.clone());
    let f = function_in(&py, "import host\ndef f(): return any(host.stop_earlier_calls() for _ in [1])");
    (0..3).for_each(|_| assert!(!f.call::<bool>(()).run().unwrap()));
    assert_eq!(seen.lock().unwrap().len(), 3);
    own.lock().unwrap().take();
}

const SESSIONS: &str = "
import gc, threading, weakref
closed, kept, local = [], [], threading.local()
class Session:
    def __del__(self):
        print('private')
        closed.append(1)
class Plain: pass
def suspended():
    try: yield
    finally: Session.__del__(None)
def in_a_cycle(thing):
    cycle = [thing]
    cycle.append(cycle)
def started():
    next(generator := suspended())
    return generator
def watched():
    weakref.finalize(thing := Plain(), Session.__del__, None)
    return thing
def f(text): exec(text)
";

#[test]
fn a_calls_finalisers_run_before_it_ends() {
    let f = function(SESSIONS);
    for text in ["in_a_cycle(Session())", "local.session = Session()", "in_a_cycle(watched())", "s = Session(); 1 / 0"]
    {
        let log = Capture::new(100);
        _ = f.call::<()>((text,)).stdout(&log).run();
        assert_eq!(log.text(), "private\n", "{text}");
    }
}

#[test]
fn a_calls_finalisers_never_run_in_another() {
    let rules = Interpreter::new().unwrap().load("rules.py", SESSIONS).unwrap();
    let (f, closed) = (rules.function("f").unwrap(), rules.get::<pyweft::Object>("closed").unwrap());
    let mut count = 0;
    for thing in ["Session()", "started()", "watched()"] {
        for has_limits in [true, false] {
            for ending in ["kept.clear()", "in_a_cycle(kept.pop()); gc.collect()"] {
                let (first, [own, log]) =
                    (f.call::<()>((format!("kept.append({thing})"),)), [100; 2].map(Capture::new));
                if has_limits { first.stdout(&own) } else { first }.run().unwrap();
                f.call::<()>((ending,)).stdout(&log).run().unwrap();
                count += 1;
                eventually(|| closed.call_method::<usize>("__len__", ()).run().unwrap() == count);
                assert_eq!((own.text() == "private\n", log.text().as_str()), (has_limits, ""), "{thing}, {ending}");
            }
        }
    }
}

#[test]
fn a_slow_finaliser_does_not_use_up_another_calls_time() {
    let source = "import threading\nkept, go = [], threading.Event()
class Slow:\n def __del__(self): go.wait()\ndef f(text): exec(text)";
    let f = function(source);
    for text in ["kept.append(Slow())", "kept.clear()", "go.set()"] {
        f.call::<()>((text,)).timeout(PATIENCE).run().unwrap();
    }
}

#[test]
fn an_async_call_works_after_one_that_was_stopped() {
    let source = "
import asyncio
async def spins():
    while True: pass
async def tidies_slowly():
    try: await asyncio.sleep(3600)
    finally: await asyncio.sleep(3600)
async def fine(): return 1
";
    let rules = Interpreter::new().unwrap().load("rules.py", source).unwrap();
    for bad in ["spins", "tidies_slowly"] {
        assert_timed_out(rules.function(bad).unwrap().call::<()>(()).timeout(5 * MOMENT).run());
        assert_eq!(rules.function("fine").unwrap().call::<u8>(()).run().unwrap(), 1);
    }
}

#[test]
fn a_limit_that_stops_the_first_import_leaves_the_module_importable() {
    for step in 1..=4 {
        let f = function("def f():\n import asyncio\n return asyncio.run(asyncio.sleep(0, 1))");
        _ = f.call::<u8>(()).memory_budget(step << 19).timeout(step as u32 * MOMENT).run();
        assert_eq!(f.call::<u8>(()).run().unwrap(), 1, "{step}");
    }
}

#[test]
fn a_timeout_that_ends_the_holder_of_a_conditions_lock_ends_the_waiter_too() {
    let source = "
import threading, time
def f(kind):
    ready = threading.Condition(getattr(threading, kind)())
    def produce():
        ready.acquire()
        time.sleep(3600)
    with ready:
        threading.Thread(target=produce).start()
        ready.wait()
";
    let f = function(source);
    for kind in ["Lock", "RLock"] {
        assert_timed_out(f.call::<()>((kind,)).timeout(10 * MOMENT).run());
    }
}

#[test]
fn a_thread_starts_or_fails_at_the_memory_limit() {
    let source = "
import threading
def f(spare):
    kept, thread = [], threading.Thread(target=int)
    try:
        while True: kept.append(bytes(1000))
    except MemoryError:
        del kept[:spare]
    thread.start()
    thread.join()
";
    let f = function(source);
    for spare in [0, 1, 8, 30, 100] {
        let result = f.call::<()>((spare,)).memory_budget(1 << 20).timeout(PATIENCE).run();
        assert!(matches!(result, Ok(()) | Err(pyweft::Error::Python(_))), "{result:?}");
    }
}
