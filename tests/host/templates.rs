//! Templates, and their copies.

use std::sync::Barrier;

use pyweft::{Capability, Capture, Class, Error, Interpreter, Module, Template};
use serde::de::DeserializeOwned;

use crate::process::{alone, status};
use crate::{MOMENT, assert_timed_out, block_on, exception};

const EVERYTHING: &str = include_str!("templates/everything.py");

#[track_caller]
fn frozen(py: Interpreter, source: &str) -> Result<Template, Error> {
    py.load("rules.py", source).unwrap();
    py.freeze()
}

#[track_caller]
fn template(source: &str) -> Template {
    frozen(Interpreter::new().unwrap(), source).unwrap()
}

#[track_caller]
fn call<T: DeserializeOwned>(py: &Interpreter, function: &str) -> T {
    let result = py.call("rules", function, ()).run();
    result.unwrap_or_else(|error| {
        panic!("{}", error.python_error().map_or(error.to_string(), |it| it.traceback().to_owned()))
    })
}

/// Runs `f`, which asserts, in two copies in turn.
#[track_caller]
fn check_in_copies(source: &str) {
    let template = template(source);
    (0..2).for_each(|_| call(&template.copy().unwrap(), "f"));
}

#[test]
fn what_one_copy_changes_is_seen_by_no_other() {
    let py = Interpreter::new().unwrap();
    py.load("rules.py", EVERYTHING).unwrap();
    let original: Vec<String> = call(&py, "describe");
    let template = py.freeze().unwrap();
    let (changed, used, unused) = (template.copy().unwrap(), template.copy().unwrap(), template.copy().unwrap());
    assert_eq!(call::<Vec<String>>(&used, "describe"), original);

    call::<()>(&changed, "change");
    for (after, before) in call::<Vec<String>>(&changed, "describe").iter().zip(&original) {
        assert_ne!(after, before);
    }
    for other in [used, unused, template.copy().unwrap()] {
        assert_eq!(call::<Vec<String>>(&other, "describe"), original);
    }
}

#[test]
fn a_copy_changes_as_the_original_would() {
    let py = Interpreter::new().unwrap();
    py.load("rules.py", EVERYTHING).unwrap();
    let copy = template(EVERYTHING).copy().unwrap();
    let [expected, actual] = [py, copy].map(|py| {
        call::<()>(&py, "change");
        call::<Vec<String>>(&py, "describe")
    });
    assert_eq!(actual, expected);
}

#[test]
fn wrecking_every_object_of_a_copy_leaves_the_others_whole() {
    let wreck = "
def wreck():
    objects, own, kinds, attempt = gc.get_objects(), globals(), (dict, list, set), Exception
    set_code, is_instance, code = setattr, isinstance, (lambda: None).__code__
    for victim in objects:
        try:
            if is_instance(victim, kinds) and victim is not objects and victim is not own: victim.clear()
            else: set_code(victim, '__code__', code)
        except attempt: pass
";
    let template = template(&format!("{EVERYTHING}{wreck}"));
    let original: Vec<String> = call(&template.copy().unwrap(), "describe");
    let sink = Capture::new(1 << 20);
    _ = template.copy().unwrap().call::<()>("rules", "wreck", ()).stderr(&sink).run();
    assert_eq!(call::<Vec<String>>(&template.copy().unwrap(), "describe"), original);
}

#[test]
fn objects_keep_their_identities_and_hashes() {
    check_in_copies(
        "
import dataclasses, sys, weakref
@dataclasses.dataclass(frozen=True)
class Key:
    kind: type
things = [Key, object(), [], lambda: 0, type('Text', (str,), {})('text'), type('Pair', (tuple,), {})([1, 2])]
ids, shown, word = [id(thing) for thing in things], repr(things), 'two' + ' words'.lower()
table = {Key(Key): 1, (Key, things[1]): 2, weakref.ref(Key): 3, things[3]: 4}
def keyword(*, spelt): return spelt
built = ''.join(['spe', 'lt'])
def f():
    assert [id(thing) for thing in things] == ids and repr(things) == shown
    assert [table[Key(Key)], table[Key, things[1]], table[weakref.ref(Key)], table[things[3]]] == [1, 2, 3, 4]
    assert sys.intern(word) is sys.intern('two' + ' WORDS'.lower())
    assert keyword(**{built: 5}) == 5
",
    );
}

#[test]
fn objects_die_in_a_copy_as_they_would_in_the_original() {
    check_in_copies(
        "
import gc, weakref
log = []
class Noisy:
    def __del__(self): log.append('finalised')
class Base: pass
class First(Base): pass
class Second(Base): pass
single, twice = Noisy(), Noisy()
elsewhere = {'twice': twice}
references = {'single': weakref.ref(single, lambda _: log.append('cleared'))}
def f():
    global single, twice, First
    del single
    assert log == ['finalised', 'cleared'] and references['single']() is None, log
    del twice
    assert len(log) == 2
    elsewhere.clear()
    assert len(log) == 3
    class Third(Base): pass
    assert [cls.__name__ for cls in Base.__subclasses__()] == ['First', 'Second', 'Third']
    del First
    gc.collect()
    assert Base.__subclasses__() == [Second, Third]
",
    );
}

#[test]
fn a_copy_runs_its_exit_functions_and_finalisers_when_it_ends() {
    let (sender, ended) = std::sync::mpsc::channel();
    let host = Module::new("host").function("note", move |what: String| sender.send(what).is_ok());
    let source = "
import atexit, host
atexit.register(host.note, 'exit function')
class Noisy:
    def __del__(self): host.note('finaliser')
def f(): globals()['kept'] = Noisy()
";
    let template = frozen(Interpreter::builder().module(host).build().unwrap(), source).unwrap();
    let copy = template.copy().unwrap();
    call::<()>(&copy, "f");
    drop(template);
    assert_eq!(ended.try_iter().count(), 0);
    drop(copy);
    assert_eq!(ended.iter().collect::<Vec<_>>(), ["exit function", "finaliser"]);
}

#[test]
fn each_copy_has_its_own_random_numbers_unless_the_program_chose_a_seed() {
    let source =
        "import random\nrandom.gauss()\nseeded = random.Random(1)\ndef f(): return random.gauss(), seeded.random()";
    let template = template(source);
    let [first, second] = [(); 2].map(|()| call::<(f64, f64)>(&template.copy().unwrap(), "f"));
    assert!(first.0 != second.0 && first.1 == second.1, "{first:?} {second:?}");
}

#[test]
fn each_copy_has_its_own_limits_and_modules() {
    let source = "def f(): return len(bytes(8_000_000))\ndef spin():\n while True: pass";
    let template = frozen(Interpreter::builder().memory_limit(6 << 20).build().unwrap(), source).unwrap();
    let rules = template.copy().unwrap().import("rules").unwrap();
    assert_eq!(exception(rules.call_method::<usize>("f", ()).run()).type_name(), "MemoryError");
    assert_timed_out(block_on(async { rules.call_method::<()>("spin", ()).timeout(MOMENT).await }));
    let extra = Module::new("extra").function("f", || 7);
    let larger = template.copy_with(|builder| builder.memory_limit(64 << 20).module(extra)).unwrap();
    assert_eq!(call::<usize>(&larger, "f"), 8_000_000);
    assert_eq!(larger.call::<u8>("extra", "f", ()).run().unwrap(), 7);
    assert_eq!(exception(template.copy().unwrap().import("extra")).type_name(), "ModuleNotFoundError");
}

#[test]
fn a_copy_is_denied_what_its_template_was() {
    let template = template("import os\ndef f(): return os.listdir('/') is None");
    let listing = template.copy().unwrap().call::<bool>("rules", "f", ()).run();
    assert_eq!(exception(listing).type_name(), "PermissionError");
    assert!(!call::<bool>(&template.copy_with(|builder| builder.allow(Capability::Files)).unwrap(), "f"));
}

#[test]
fn freezing_names_what_cannot_be_copied() {
    let cases = [
        (
            "import socket\nends = socket.socketpair()",
            "socket.socket inside `rules.ends`, of type tuple, cannot be copied, because it is open",
        ),
        (
            "log = open('/dev/null')",
            "inside `rules.log`, of type _io.TextIOWrapper, cannot be copied, because it is open",
        ),
        ("import os\nnumber = os.open('/dev/null', 0)", "it has a file descriptor open"),
        (
            "import threading\nheld = threading.Lock()\nheld.acquire()",
            "`rules.held`, of type _thread.lock, cannot be copied, because it is held",
        ),
        ("import zlib\nstate = {'packer': zlib.compressobj()}", "`rules.state.packer`"),
        ("import host\ncart = host.Cart()", "`rules.cart`, of type host.Cart"),
        ("import threading\nthreading.Thread(target=threading.Event().wait, name='refresher').start()", "refresher"),
    ];
    let host = Module::new("host").class(Class::new("Cart").constructor(String::new));
    let builder = Interpreter::builder().allow(Capability::Files).allow(Capability::Network).module(host);
    for (source, expected) in cases {
        match frozen(builder.build().unwrap(), source) {
            Err(Error::CannotFreeze(reason)) => assert!(reason.contains(expected), "{reason}"),
            other => panic!("{source} gave {other:?}"),
        }
    }
    let closed =
        "import os, socket\nwith open('/dev/null') as log, socket.socket() as end, os.scandir('/') as entries: pass";
    frozen(builder.build().unwrap(), closed).unwrap();
}

#[test]
fn the_handles_of_a_frozen_interpreter_are_refused() {
    let py = Interpreter::new().unwrap();
    let function = py.load("rules.py", "def f(): pass").unwrap().function("f").unwrap();
    let (other, list) = (py.clone(), py.object([1, 2]).unwrap());
    let template = py.freeze().unwrap();
    assert!(matches!(function.call::<()>(()).run(), Err(Error::ShutDown)));
    assert!(matches!(other.freeze(), Err(Error::ShutDown)));
    let passed = template.copy().unwrap().call::<usize>("builtins", "len", (&list,)).run();
    assert!(matches!(passed, Err(Error::WrongInterpreter)));
}

#[test]
fn a_copy_can_be_frozen_in_turn_and_outlive_its_template() {
    let base = template(EVERYTHING);
    let original: Vec<String> = call(&base.copy().unwrap(), "describe");
    let [plain, changed] = [(); 2].map(|()| base.copy().unwrap());
    call::<()>(&changed, "change");
    let after: Vec<String> = call(&changed, "describe");
    changed
        .import("rules")
        .unwrap()
        .attr::<pyweft::Object>("lock")
        .unwrap()
        .call_method::<()>("release", ())
        .run()
        .unwrap();
    let copies = [plain, changed].map(|py| py.freeze().unwrap().copy().unwrap());
    drop(base);
    assert_eq!(call::<Vec<String>>(&copies[0], "describe"), original);
    assert_eq!(call::<Vec<String>>(&copies[1], "describe")[..8], after[..8]);
}

#[test]
fn the_threads_of_one_copy_see_the_same_objects() {
    let source = "
common = []
tables = [{'common': common, 'own': {'class': type('Own', (), {'common': common})}} for _ in range(300)]
def f(step):
    for table in tables[::step]:
        table['common'].append(1)
        assert table['own']['class'].common is common
    return len(common)
";
    let template = template(source);
    for _ in 0..10 {
        let (rules, start) = (template.copy().unwrap().import("rules").unwrap(), Barrier::new(4));
        let run = |step: i32| {
            start.wait();
            rules.call_method::<usize>("f", (step,)).run().unwrap()
        };
        let most = std::thread::scope(|scope| {
            [1, -1, 1, -1].map(|step| scope.spawn(move || run(step))).map(|thread| thread.join().unwrap())
        });
        assert_eq!(most.into_iter().max(), Some(1200));
    }
}

/// The function is hot enough to be compiled while copies change each thing that it uses.
#[test]
fn shared_machine_code_reads_each_copys_own_objects() {
    let source = "
import builtins
class Rate:
    factor = 1
    def __init__(self): self.amount = 1
    def apply(self): return self.amount * self.factor
    @property
    def twice(self): return 2 * self.amount
table, rate = [1], Rate()
def helper(): return table[0]
def work():
    total = 0
    for _ in range(3000): total += helper() + rate.apply() + rate.twice + Rate().amount + late + abs(1)
    return total // 3000
late = 0
work()
del late
def f(number):
    globals()['late'] = table[0] = rate.amount = number
    if number % 3 == 0: Rate.factor = 2
    if number % 5 == 0: builtins.abs = lambda _: 100
    return work()
";
    let template = template(source);
    let check = |number: u64| {
        let result = template.copy().unwrap().call::<u64>("rules", "f", (number,)).run();
        let changes = if number.is_multiple_of(3) { number } else { 0 } + if number.is_multiple_of(5) { 99 } else { 0 };
        assert_eq!(result.unwrap(), 5 * number + 2 + changes);
    };
    std::thread::scope(|scope| [1, 2].map(|first| drop(scope.spawn(move || (first..200).step_by(2).for_each(check)))));
}

#[test]
fn monitoring_shared_code_affects_only_one_copy() {
    let source = "
import sys
from sys import monitoring
def watched(): pass
def f():
    monitoring.use_tool_id(1, 'tool')
    assert monitoring.get_local_events(1, watched.__code__) == 0
    started = []
    monitoring.register_callback(1, monitoring.events.PY_START, lambda *_: started.append(1) or monitoring.DISABLE)
    monitoring.set_local_events(1, watched.__code__, monitoring.events.PY_START)
    watched(), watched()
    assert started == [1]
";
    check_in_copies(source);
}

#[test]
fn a_template_with_hooks_can_be_copied() {
    check_in_copies(
        "
import sys, threading
class Tool:
    def __init__(self): self.out, self.starts = sys.stderr, 0
    def start(self, *_): self.starts += 1
tool = Tool()
sys.monitoring.use_tool_id(1, 'tool')
sys.monitoring.register_callback(1, sys.monitoring.events.PY_START, tool.start)
sys.monitoring.set_events(1, sys.monitoring.events.PY_START)
def f():
    before = tool.starts
    (lambda: 0)()
    assert tool.starts == before + 1
",
    );
}

#[test]
fn a_global_that_one_copy_deletes_still_shadows_the_builtin_in_others() {
    let source = "
def abs(number): return 'shadowed'
def f(): return str(abs(1))
def delete():
    del globals()['abs']
    return [f() for _ in range(5000)][-1]
";
    let template = template(source);
    assert_eq!(call::<String>(&template.copy().unwrap(), "delete"), "1");
    assert_eq!(call::<String>(&template.copy().unwrap(), "f"), "shadowed");
}

#[test]
fn code_that_the_last_finaliser_makes_runs_in_every_copy() {
    check_in_copies(
        "
import gc, threading
gc.disable()
own = threading.local()
class Late:
    def __del__(self): exec('def f(): assert (1.5e300, [2])[1] == [2]', globals())
class Early:
    def __del__(self): own.late = Late()
early = Early()
early.cycle = early
del early
",
    );
}

#[test]
fn iterators_go_on_where_the_template_left_them() {
    check_in_copies(
        "
import collections
table = dict.fromkeys('zabc')
del table['z']
iterators = [iter(kind(table)) for kind in (collections.OrderedDict, collections.deque, list)] + [iter(table)]
assert [next(it) for it in iterators] == ['a'] * 4
def f(): assert [[*it] for it in iterators] == [['b', 'c']] * 4 and [*table] == [*'abc']
",
    );
}

#[test]
#[cfg(feature = "tls")]
fn a_certificate_that_one_copy_trusts_is_unknown_to_others() {
    let authority = include_str!("../lang/tls/_certificates/root.pem");
    check_in_copies(&format!(
        "
import ssl
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
def f():
    assert context.cert_store_stats()['x509'] == 0
    context.load_verify_locations(cadata={authority:?})
    assert context.cert_store_stats()['x509'] == 1
"
    ));
}

#[test]
fn copies_leave_memory_threads_and_descriptors_flat() {
    let number = |field| status(field).trim_end_matches(" kB").parse::<usize>().unwrap();
    let descriptors = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    alone("", || {
        let source = "import json, re, dataclasses\ndef f(): return json.dumps(re.findall('a', 'aa'))";
        let template = frozen(Interpreter::builder().jit(false).build().unwrap(), source).unwrap();
        let run = |count| (0..count).for_each(|_| drop(call::<String>(&template.copy().unwrap(), "f")));
        run(200);
        let before = (number("VmRSS:"), number("Threads:"), descriptors());
        run(2000);
        assert!(number("VmRSS:") < before.0 + 2048, "{} kB from {before:?}", number("VmRSS:"));
        assert!(number("Threads:") <= before.1 + 1 && descriptors() == before.2);
        let idle: Vec<_> =
            (0..100).map(|_| template.copy().unwrap()).inspect(|py| drop(call::<String>(py, "f"))).collect();
        assert!(idle.iter().all(|py| py.memory_used() <= 1 << 20), "{idle:?}");
        assert!(number("VmRSS:") < before.0 + 2048 + 100 * 1024 && number("Threads:") <= before.1 + 1);
    });
}
