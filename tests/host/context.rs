//! What host functions can learn of their call and their interpreter.

use std::sync::Arc;
use std::time::Instant;

use pyweft::{Builder, Interpreter, Limits, Module, Object, call_data, deadline, interpreter_data};

use crate::{PATIENCE, block_on, eventually, function_in};

struct User(&'static str);
struct Shop(&'static str);

fn who() -> String {
    let (user, shop) = (call_data::<User>(), interpreter_data::<Shop>());
    format!("{} at {}", user.map_or("nobody", |user| user.0), shop.map_or("nowhere", |shop| shop.0))
}

fn builder() -> Builder {
    let host = Module::new("host")
        .function("who", who)
        .short_function("who_quickly", who)
        .async_function("who_at_first", || std::future::ready(who()))
        .async_function("who_later", || async {
            tokio::task::yield_now().await;
            who()
        })
        .function("seconds_left", || deadline().map(|end| end.duration_since(Instant::now()).as_secs()))
        .function("as_root", |f: Object| f.call::<Object>(()).data(User("root")).timeout(100 * PATIENCE).run())
        .function("again", |f: Object| f.call::<Object>(()).timeout(PATIENCE).run())
        .async_function("as_guest", |f: Object| async move { f.call::<Object>(()).data(User("guest")).await })
        .async_function("as_admin", |f: Object| async move { f.call::<Object>(()).data(User("admin")).run() });
    Interpreter::builder().module(host).data(Shop("north"))
}

const RULES: &str = "
import threading
from concurrent.futures import ThreadPoolExecutor
from host import *
executor = ThreadPoolExecutor(1)

def in_thread(work):
    results = []
    thread = threading.Thread(target=lambda: results.append(work()))
    thread.start(); thread.join()
    return results[0]

def f(text): return eval(text)
";

#[test]
fn every_kind_of_host_function_sees_the_data_from_every_thread_of_the_call() {
    let f = function_in(&builder().build().unwrap(), RULES);
    for function in ["who", "who_quickly", "who_at_first", "who_later"] {
        for text in ["{}()", "in_thread({})", "executor.submit({}).result()"].map(|way| way.replace("{}", function)) {
            let call = |user| f.call::<String>((&text,)).data(User("replaced")).data(User(user));
            assert_eq!(call("ada").run().unwrap(), "ada at north", "{text}");
            assert_eq!(call("bob").spawn().unwrap().join().unwrap(), "bob at north", "{text}");
            assert_eq!(block_on(call("eve")).unwrap(), "eve at north", "{text}");
            assert_eq!(f.call::<String>((&text,)).run().unwrap(), "nobody at north", "{text}");
        }
    }
    assert_eq!((who().as_str(), deadline()), ("nobody at nowhere", None));
}

#[test]
fn a_callback_sees_its_own_data_or_else_that_of_the_call_around_it() {
    let f = function_in(&builder().build().unwrap(), RULES);
    for function in ["who", "who_later"] {
        let text =
            format!("[way({function}).split()[0] for way in (as_root, again, as_guest, as_admin, lambda f: f())]");
        // A blocking call from a host future cannot wait for the task that it blocks.
        let awaited = if function == "who" { text.clone() } else { text.replace("as_admin", "as_root") };
        let call = |text: &str| f.call::<Vec<String>>((text,)).data(User("ada"));
        assert_eq!(call(&text).run().unwrap(), ["root", "ada", "guest", "admin", "ada"]);
        assert_eq!(block_on(call(&awaited)).unwrap()[..3], ["root", "ada", "guest"]);
    }
}

#[test]
fn calls_that_one_task_awaits_together_keep_their_data_apart() {
    let f = function_in(&builder().build().unwrap(), RULES);
    let call = |user| f.call::<Vec<String>>(("list({who_later() for _ in range(50)})",)).data(User(user)).into_future();
    let (ada, bob) = block_on(async { tokio::join!(call("ada"), call("bob")) });
    assert_eq!([ada.unwrap(), bob.unwrap()], [["ada at north"], ["bob at north"]]);
}

#[test]
fn an_interpreters_data_is_replaced_for_it_alone_and_dropped_at_shutdown() {
    let (builder, token) = (builder(), Arc::new(()));
    let [first, second] = [(); 2].map(|()| builder.build().unwrap());
    first.set_data(Shop("south"));
    first.set_data(Arc::clone(&token));
    let ask = |py: &Interpreter| py.import("host").unwrap().call_method::<String>("who", ()).run().unwrap();
    assert_eq!([ask(&first), ask(&second)], ["nobody at south", "nobody at north"]);
    assert_eq!((first.data::<Shop>().unwrap().0, first.data::<User>().is_none()), ("south", true));
    first.shutdown(PATIENCE).unwrap();
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn the_deadline_is_the_earliest_that_applies() {
    let f = function_in(&builder().build().unwrap(), RULES);
    let left = |text: &str| f.call::<u64>((text,)).timeout(10 * PATIENCE).run().unwrap();
    assert!(
        (540..600).contains(&left("in_thread(seconds_left)")) && (540..600).contains(&left("as_root(seconds_left)"))
    );
    assert!(left("again(seconds_left)") < 60);
    assert_eq!(f.call::<Option<u64>>(("seconds_left()",)).run().unwrap(), None);
}

#[test]
fn a_calls_data_lasts_as_long_as_its_work() {
    let (f, token) = (function_in(&builder().build().unwrap(), RULES), Arc::new(()));
    let call = |text: &str| f.call::<Object>((text,)).limits(&Limits::new().data(Arc::clone(&token))).data(User("ada"));
    call("who()").run().unwrap();
    assert_eq!(Arc::strong_count(&token), 1);

    let late = "(lambda go: (go, executor.submit(lambda: go.wait() and who())))(threading.Event())";
    let (go, job): (Object, Object) = call(late).run().unwrap().extract().unwrap();
    go.call_method::<()>("set", ()).run().unwrap();
    assert_eq!(job.call_method::<String>("result", ()).run().unwrap(), "ada at north");
    drop(job);
    eventually(|| {
        f.call::<()>(("executor.submit(print, end='').result()",)).run().is_ok() && Arc::strong_count(&token) == 1
    });
}

#[test]
fn a_finaliser_never_sees_the_data_of_the_call_that_happens_to_free_its_object() {
    let source = "import host\nseen, kept = [], []\nclass Last:\n def __del__(self): seen.append(host.who())
def keep(): kept.append(Last())\ndef free(): kept.clear()";
    let rules = builder().build().unwrap().load("rules.py", source).unwrap();
    rules.call::<()>("keep", ()).data(User("ada")).run().unwrap();
    rules.call::<()>("free", ()).data(User("bob")).run().unwrap();
    eventually(|| rules.get::<Vec<String>>("seen").unwrap() == ["nobody at north"]);
}

#[test]
fn host_coroutines_see_the_data_in_every_task_and_the_call_then_lets_it_go() {
    let module = Module::new("tasks").coroutine_function("who", || async {
        tokio::task::yield_now().await;
        who()
    });
    let source = "import asyncio, tasks\nasync def f(end):\n seen = await asyncio.gather(tasks.who(), tasks.who())
 exec(end)\n return seen";
    let (f, token) = (function_in(&builder().module(module).build().unwrap(), source), Arc::new(()));
    let call = |end: &str| f.call::<Vec<String>>((end,)).data(User("ada")).data(Arc::clone(&token));
    assert_eq!(call("").run().unwrap(), ["ada at north"; 2]);
    assert_eq!(block_on(call("")).unwrap(), ["ada at north"; 2]);
    eventually(|| Arc::strong_count(&token) == 1);
    block_on(call("1 / 0")).unwrap_err();
    eventually(|| Arc::strong_count(&token) == 1);
}
