//! Host modules, functions and classes.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, Barrier, Mutex};

use pyweft::{Class, Error, Exception, Instance, Interpreter, Module, Object};
use serde::Deserialize;

use crate::{MOMENT, PATIENCE, exception, function_in};

pub fn with(module: Module) -> Interpreter {
    Interpreter::builder().module(module).build().unwrap()
}

/// The `repr` of each expression's value, or else its exception.
#[track_caller]
pub fn assert_gives(py: &Interpreter, cases: &[(&str, &str)]) {
    let f = function_in(py, "from host import *\nimport host\ndef f(text): return repr(eval(text))");
    for (expression, expected) in cases {
        let given = f.call::<String>((expression,)).run().unwrap_or_else(|error| error.to_string());
        assert_eq!(given, *expected, "{expression}");
    }
}

#[test]
fn arguments_are_checked_and_may_be_left_out_or_named() {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Style {
        #[serde(default)]
        loud: bool,
    }
    let host = Module::new("host")
        .short_function("nothing", || ())
        .function("add", |numbers: Vec<u8>, more: Option<u8>| numbers.iter().chain(&more).sum::<u8>())
        .function("say", |text: String, style: Style| if style.loud { text.to_uppercase() } else { text });
    assert_gives(
        &with(host),
        &[
            ("nothing(), add([1]), add([1], 2), say('a'), say('a', loud=True)", "(None, 1, 3, 'a', 'A')"),
            ("add, add.__name__", "(<host function host.add>, 'add')"),
            ("nothing(1)", "TypeError: host.nothing() takes 0 arguments (1 given)"),
            ("nothing(a=1)", "TypeError: host.nothing() takes no keyword arguments here"),
            ("add()", "TypeError: host.add() is missing argument 1"),
            ("add([1, None])", "TypeError: host.add() argument 1 at [1]: expected u8, found None"),
            (
                "say('a', lout=1)",
                "TypeError: host.say() keyword arguments at lout: unknown field `lout`, expected `loud`",
            ),
        ],
    );
}

#[test]
fn every_kind_of_error_and_a_panic_become_exceptions() {
    type Boxed = Box<dyn std::error::Error + Send + Sync>;
    let host = Module::new("host")
        .exception("Refused", "ValueError")
        .function("own", || Err::<(), _>(Exception::new("host.Refused", "no")))
        .function("parse", |text: String| text.parse::<u8>())
        .function("boxed", || Err::<(), Boxed>(std::io::Error::from(std::io::ErrorKind::NotFound).into()))
        .function("local", || Err::<(), Box<dyn std::error::Error>>("words".into()))
        .function("string", |is_ok: bool| if is_ok { Ok(1) } else { Err("plain".to_owned()) })
        .function("panics", || -> u8 { panic!("on purpose") })
        .short_function("panics_attached", || -> u8 { panic!("on purpose") });
    assert_gives(
        &with(host),
        &[
            ("own()", "Refused: no"),
            ("Refused.__mro__[:2]", "(<class 'host.Refused'>, <class 'ValueError'>)"),
            ("parse('x')", "RuntimeError: invalid digit found in string"),
            ("boxed()", "FileNotFoundError: entity not found"),
            ("local()", "RuntimeError: words"),
            ("string(False)", "RuntimeError: plain"),
            ("panics()", "RuntimeError: the host panicked: on purpose"),
            ("panics_attached()", "RuntimeError: the host panicked: on purpose"),
            ("parse('7'), string(True)", "(7, 1)"),
        ],
    );
}

#[test]
fn a_module_can_be_in_a_package_or_add_builtins_and_a_bad_one_fails_the_build() {
    let builder = Interpreter::builder().module(Module::new("acme.shop").value("TAX", 5));
    let py = builder.clone().module(Module::new("builtins").function("answer", || 42)).build().unwrap();
    let globals = py.load("user.py", "import acme.shop\nfrom acme.shop import TAX\nn = acme.shop.TAX + TAX + answer()");
    assert_eq!(globals.unwrap().get::<u8>("n").unwrap(), 52);
    let error = exception(builder.module(Module::new("bad").exception("E", "Typo")).build());
    assert_eq!(error.message(), "the base of bad.E, 'Typo', is no exception class");
}

#[test]
fn a_blocked_host_function_holds_up_nobody() {
    let barrier = Arc::new(Barrier::new(2));
    let inside = Arc::clone(&barrier);
    let py = with(Module::new("host").function("block", move || (0..2).for_each(|_| _ = inside.wait())));
    let job = py.spawn_source("blocked.py", "import host; host.block()").unwrap();
    barrier.wait();
    py.load("other.py", "import gc; gc.collect()").unwrap();
    assert_eq!(py.threads()[0].stack[0].file, "blocked.py");
    barrier.wait();
    job.join().unwrap();
}

#[test]
fn a_timeout_reaches_polls_callbacks_and_calls_within_calls() {
    let host = Module::new("host")
        .function("polls", || std::iter::repeat(()).try_for_each(|()| pyweft::poll()))
        .function("calls", |callback: Object| callback.call::<()>(()).run())
        .function("limits", |callback: Object| callback.call::<()>(()).timeout(PATIENCE).run())
        .function("swallows", |callback: Object| callback.call::<()>(()).run().is_ok());
    let f = function_in(&with(host), "from host import *\ndef spin():\n while True: pass\ndef f(text): eval(text)");
    for expression in ["polls()", "calls(spin)", "limits(spin)", "swallows(spin)"] {
        let result = f.call::<()>((expression,)).timeout(MOMENT).run();
        assert!(matches!(result, Err(Error::TimedOut { .. })), "{expression}: {result:?}");
    }
    pyweft::poll().unwrap();
}

#[test]
fn an_inner_timeout_spares_the_outer_call_and_recursion_through_the_host_ends() {
    let host = Module::new("host")
        .function("briefly", |callback: Object| callback.call::<()>(()).timeout(MOMENT).run())
        .function("calls", |callback: Object| callback.call::<()>(()).run());
    let source = "import host, time\ndef deep(): host.calls(deep)\ndef f(recurses):\n if recurses: deep()
 try: host.briefly(lambda: time.sleep(3600))\n except TimeoutError: return 'went on'";
    let f = function_in(&with(host), source);
    assert_eq!(f.call::<String>((false,)).timeout(PATIENCE).run().unwrap(), "went on");
    assert_eq!(exception(f.call::<()>((true,)).run()).type_name(), "RecursionError");
}

struct Counter(AtomicU32);

impl Counter {
    fn new(start: u32) -> Result<Counter, Exception> {
        if start < 100 { Ok(Counter(start.into())) } else { Err(Exception::new("ValueError", "too high")) }
    }

    fn add(&self, step: u32) -> u32 {
        self.0.fetch_add(step, SeqCst) + step
    }
}

#[test]
fn a_class_has_methods_attributes_and_subclasses() {
    let counter = Class::new("Counter")
        .constructor(Counter::new)
        .method("add", Counter::add)
        .method("__repr__", |counter: &Counter| format!("Counter({})", counter.add(0)))
        .getter("count", |counter: &Counter| counter.add(0))
        .setter("count", |counter: &Counter, count: u32| counter.0.store(count, SeqCst))
        .async_method("later", |counter: Instance<Counter>, step: u32| async move { counter.add(step) });
    let shared = Arc::new(Counter(0.into()));
    let host = Module::new("host")
        .value("shared", Instance::from(Arc::clone(&shared)))
        .class(counter)
        .class(Class::<String>::new("Secret"))
        .function("secret", || Instance::new("s".to_owned()))
        .function("unlisted", || Instance::new(1_u8))
        .function("read", |counter: Instance<Counter>| counter.add(0));
    assert_gives(
        &with(host),
        &[
            (
                "(c := Counter(1)).add(2), c.later(1), setattr(c, 'count', c.count + 5), c, read(c)",
                "(3, 4, None, Counter(9), 9)",
            ),
            ("shared.add(7), type(shared), type(secret())", "(7, <class 'host.Counter'>, <class 'host.Secret'>)"),
            ("type(c := type('Mine', (Counter,), {})(5)).__name__, c.add(1)", "('Mine', 6)"),
            ("Counter(100)", "ValueError: too high"),
            ("Secret()", "TypeError: cannot create 'Secret' instances"),
            ("Counter.add(1, 1)", "TypeError: cannot convert: expected an instance of a host class, found 'int'"),
            (
                "read(secret())",
                "TypeError: host.read() argument 1: expected an instance that holds a host::functions::Counter",
            ),
            ("unlisted()", "TypeError: cannot convert: no host class holds a u8"),
        ],
    );
    assert_eq!(shared.add(0), 7);
}

#[test]
fn a_hosts_value_may_keep_python_objects_and_use_them_as_it_is_dropped() {
    struct Listener(Object, Arc<AtomicUsize>);
    impl Drop for Listener {
        fn drop(&mut self) {
            _ = self.0.call::<()>(()).run();
            self.1.fetch_add(1, SeqCst);
        }
    }
    let (dropped, kept) = (Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
    let (count, keep) = (Arc::clone(&dropped), Arc::clone(&kept));
    let listener = Class::new("Listener").constructor(move |callback: Object| Listener(callback, Arc::clone(&count)));
    let py =
        with(Module::new("host").class(listener).function("keep", move |it: Object| keep.lock().unwrap().push(it)));
    let source = "from host import *\nlog = []\nListener(lambda: log.append('dropped'))\nassert log == ['dropped']
class Deaf(Listener):\n def __del__(self): pass\nlasting = Listener(list), Deaf(list)\nkeep(log)";
    py.load("user.py", source).unwrap();
    assert_eq!((dropped.load(SeqCst), kept.lock().unwrap()[0].repr().unwrap().as_str()), (1, "['dropped']"));
    drop(py);
    assert_eq!(dropped.load(SeqCst), 3);
    assert!(matches!(kept.lock().unwrap()[0].repr(), Err(Error::ShutDown)));
}
