//! Loading, calling, and handles to objects.

use pyweft::{
    Builder, Call, CallFuture, CancelHandle, Capture, Class, Error, Exception, Hook, Injection, Instance, Interpreter,
    Iter, Job, Limits, Meter, Module, Namespace, Object, Pool, PythonError, Shutdown, ThreadDump, Writer,
};

use crate::{exception, function, function_in};

#[test]
fn the_public_types_can_cross_threads() {
    fn assert_shareable<T: Send + Sync + std::fmt::Debug + 'static>() {}
    assert_shareable::<(Interpreter, Builder, Module, Class<u8>, Instance<u8>, Namespace, Object, Iter<u8>)>();
    assert_shareable::<(Call<u8>, CallFuture<u8>, Job, CancelHandle, Capture, Hook, Injection, ThreadDump)>();
    assert_shareable::<(Limits, Meter, Pool, Shutdown, Writer)>();
    assert_shareable::<(Error, PythonError, Exception)>();
}

#[test]
fn a_function_takes_tuples_slices_and_keywords() {
    let f = function("def f(*args, **keywords): return repr((args, keywords))");
    assert_eq!(f.call::<String>(()).run().unwrap(), "((), {})");
    assert_eq!(f.call::<String>((1, "a")).keyword("k", [2]).run().unwrap(), "((1, 'a'), {'k': (2,)})");
    assert_eq!(f.call::<String>(vec![1, 2]).spawn().unwrap().join().unwrap(), "((1, 2), {})");
    assert_eq!(f.call::<String>(&[true][..]).run().unwrap(), "((True,), {})");
}

#[test]
fn many_threads_call_one_function_at_once() {
    let f = function(
        "import threading\nlock, total = threading.Lock(), 0\ndef f(n):\n global total\n with lock:\n  total += n\n  return total",
    );
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..2000).for_each(|_| assert!(f.call::<u32>((1,)).run().unwrap() > 0)));
        }
    });
    assert_eq!(f.call::<u32>((0,)).run().unwrap(), 8000);
}

#[test]
fn a_thread_state_that_moves_to_a_small_stack_still_wakes_and_guards_it() {
    let f = function(
        "import time\ndef key(n): sorted([n, n], key=key)\ndef f(deep):\n key(0) if deep else time.sleep(3600)",
    );
    let on_small_stack = std::thread::Builder::new().stack_size(192 << 10).spawn(move || {
        assert_eq!(exception(f.call::<()>((true,)).run()).type_name(), "RecursionError");
        assert!(matches!(f.call::<()>((false,)).timeout(crate::MOMENT).run(), Err(Error::TimedOut { .. })));
    });
    on_small_stack.unwrap().join().unwrap();
}

#[test]
fn a_call_leaves_no_context_hook_or_listed_thread_behind() {
    let py = Interpreter::new().unwrap();
    let f = function_in(
        &py,
        "import contextvars, sys\nv = contextvars.ContextVar('v', default=0)
def f(trace):\n before = v.get(), sys.gettrace() is None\n v.set(1)\n if trace: sys.settrace(lambda *_: None)\n return before",
    );
    for trace in [false, true, false] {
        assert_eq!(f.call::<(u8, bool)>((trace,)).run().unwrap(), (0, true));
    }
    assert!(py.threads().is_empty());
}

#[test]
fn an_async_def_is_run_to_its_end() {
    let f = function("import asyncio\nasync def f(n):\n await asyncio.sleep(0)\n return n + 1");
    assert_eq!(f.call::<u8>((1,)).run().unwrap(), 2);
}

#[test]
fn a_loaded_module_can_be_imported_and_replaced_but_hides_nothing() {
    let py = Interpreter::builder().module(Module::new("shop").value("X", 1)).build().unwrap();
    let old = function_in(&py, "def f(): return 1");
    function_in(
        &py,
        "from __future__ import annotations\nimport dataclasses\n@dataclasses.dataclass\nclass f:\n n: int = 2",
    );
    py.load("rules.py", "1 / 0").unwrap_err();
    py.load("json.py", "").unwrap();
    py.load("shop.py", "").unwrap();
    let user = py.load("user.py", "import json, rules, shop\nseen = rules.f().n, json.dumps(shop.X)").unwrap();
    assert_eq!(user.get::<(u8, String)>("seen").unwrap(), (2, "1".to_owned()));
    assert_eq!(old.call::<u8>(()).run().unwrap(), 1);
}

#[test]
fn a_namespace_is_read_and_written() {
    let rules = Interpreter::new().unwrap().load("rules.py", "rate = 1\ndef f(): return rate").unwrap();
    rules.set("rate", 7).unwrap();
    assert_eq!(rules.function("f").unwrap().call::<u8>(()).run().unwrap(), 7);
    assert_eq!(exception(rules.function("rate")).message(), "'rate' is not callable: its type is int");
    assert_eq!(exception(rules.function("g")).type_name(), "NameError");
    assert_eq!(crate::block_on(rules.call::<u8>("f", ())).unwrap(), 7);
    assert_eq!(exception(rules.call::<u8>("g", ()).run()).type_name(), "NameError");
}

#[test]
fn objects_have_attributes_items_methods_and_iterators() -> Result<(), Error> {
    let py = Interpreter::new()?;
    let thing: Object = py.import("types")?.call_method("SimpleNamespace", ()).keyword("a", 1).run()?;
    let list = py.object(vec![1, 2])?;
    thing.set_attr("b", &list)?;
    list.set_item(0, 5)?;
    let () = thing.attr::<Object>("b")?.call_method("append", (3,)).run()?;
    assert_eq!((thing.repr()?.as_str(), list.type_name()?.as_str()), ("namespace(a=1, b=[5, 2, 3])", "list"));
    assert_eq!((list.item::<u8>(-1)?, list.extract::<Vec<u8>>()?), (3, vec![5, 2, 3]));
    assert_eq!(exception(thing.attr::<u8>("c")).type_name(), "AttributeError");

    let endless: Object = py.import("itertools")?.call_method("count", (254,)).run()?;
    let items: Vec<_> = endless.iter::<u8>()?.map(Result::ok).collect();
    assert_eq!(items, [Some(254), Some(255), None]);
    Ok(())
}

#[test]
fn an_object_of_another_interpreter_or_of_a_dead_one_is_an_error() {
    let (py, f) = (Interpreter::new().unwrap(), function("def f(x): pass"));
    let foreign = py.object([1]).unwrap();
    assert!(matches!(f.call::<()>((vec![&foreign],)).run(), Err(Error::WrongInterpreter)));
    py.shutdown(crate::PATIENCE).unwrap();
    assert!(matches!(foreign.repr(), Err(Error::ShutDown)));
    assert!(matches!(foreign.call::<()>(()).timeout(crate::PATIENCE).run(), Err(Error::ShutDown)));
    assert!(matches!(f.call::<()>((&foreign,)).run(), Err(Error::WrongInterpreter)));
}
