//! Exceptions as data, and back again.

use std::error::Error as _;
use std::io;
use std::sync::Arc;

use pyweft::{Error, Exception, Interpreter, Module, Object, PythonError};

use crate::{MOMENT, PATIENCE, eventually, exception, function, function_in};

const TANGLE: &str = "\
class Refused(LookupError): pass
def inner(): {}['key']
def f():
    try: inner()
    except KeyError as error:
        refused = Refused('no')
        refused.add_note('a note')
        raise ExceptionGroup('both', [refused, OSError(2, 'gone')]) from error";

fn assert_is_the_tangle(error: &PythonError) {
    assert_eq!(error.to_string(), "ExceptionGroup: both (2 sub-exceptions)");
    assert_eq!([error.cause(), error.context()].map(|it| it.unwrap().to_string()), ["KeyError: 'key'"; 2]);
    let [refused, gone] = error.members() else { panic!("{error:?}") };
    assert_eq!((refused.message(), refused.notes()), ("no", &["a note".to_owned()][..]));
    assert!(refused.is_a("LookupError") && gone.is_a("OSError") && !gone.is_a("LookupError"));
}

#[test]
fn an_exception_is_data_that_outlives_its_interpreter() {
    let error = exception(function(TANGLE).call::<()>(()).run());
    assert_is_the_tangle(&error);
    assert!(error.members()[0].is_a("rules.Refused"));
    assert_eq!(error.source().unwrap().to_string(), "KeyError: 'key'");
    let frames = error.cause().unwrap().frames().iter().map(|it| (it.file.as_str(), it.line, it.function.as_str()));
    assert_eq!(frames.collect::<Vec<_>>(), [("rules.py", 4, "f"), ("rules.py", 2, "inner")]);
    let expected = r#"Traceback (most recent call last):
  File "rules.py", line 4, in f
    try: inner()
  File "rules.py", line 2, in inner
    def inner(): {}['key']
KeyError: 'key'

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "rules.py", line 8, in f
    raise ExceptionGroup('both', [refused, OSError(2, 'gone')]) from error
ExceptionGroup: both (2 sub-exceptions)
+---------------- 1 ----------------
| rules.Refused: no
| a note
+---------------- 2 ----------------
| FileNotFoundError: [Errno 2] gone
"#;
    assert_eq!(error.traceback(), expected);
}

/// What Python makes of `exception`.
fn raised(exception_to_raise: Exception) -> PythonError {
    let host = Module::new("host").function("fail", move || Err::<(), _>(exception_to_raise.clone()));
    exception(Interpreter::builder().module(host).build().unwrap().load("user.py", "import host; host.fail()"))
}

#[test]
fn an_error_can_be_raised_in_another_interpreter() {
    let again = raised(function(TANGLE).call::<()>(()).run().unwrap_err().into());
    assert_is_the_tangle(&again);
    assert_eq!(again.members()[0].type_name(), "LookupError");
}

#[test]
fn rust_can_raise_causes_contexts_notes_and_groups() {
    let members = [Exception::new("UnicodeDecodeError", "odd").with_note("n"), io::Error::from_raw_os_error(2).into()];
    let group = Exception::group("all", members).with_cause(io::Error::from(io::ErrorKind::TimedOut));
    let error = raised(group.with_context(Exception::new("KeyError", "")));
    let names = [&error, error.cause().unwrap(), error.context().unwrap()].map(PythonError::type_name);
    assert_eq!(names, ["ExceptionGroup", "TimeoutError", "KeyError"]);
    assert_eq!((error.members()[0].type_name(), error.members()[0].notes()[0].as_str()), ("UnicodeDecodeError", "n"));
    assert_eq!(error.members()[1].to_string(), "FileNotFoundError: [Errno 2] No such file or directory");
    assert_eq!(raised(Exception::from_error(&"x".parse::<u8>().unwrap_err())).type_name(), "RuntimeError");
}

#[test]
fn an_exception_that_passes_through_a_host_function_is_the_same_object() {
    let host = Module::new("host").function("through", |callback: Object| callback.call::<()>(()).run());
    let source = "import host\nmine = ValueError()\ndef fail(): raise mine
def f():\n try: host.through(fail)\n except ValueError as error: return error is mine";
    let f = function_in(&Interpreter::builder().module(host).build().unwrap(), source);
    assert!(f.call::<bool>(()).run().unwrap());
}

#[test]
fn a_syntax_error_gives_its_place_as_a_frame() {
    let error = exception(Interpreter::new().unwrap().load("bad.py", "\u{feff}x = 1\r\ny = = 2\r\n"));
    let place = error.frames().last().unwrap();
    assert_eq!((place.file.as_str(), place.line, place.source.as_str()), ("bad.py", 2, "y = = 2"));
}

#[test]
fn endless_chains_and_hostile_messages_are_still_described() {
    let source = "def f():\n first = last = ValueError()\n for _ in range(100_000):
  last.__cause__ = last.__context__ = last = ValueError()\n last.__cause__ = first\n raise first";
    assert!(exception(function(source).call::<()>(()).run()).traceback().ends_with("ValueError\n"));

    let py = Interpreter::new().unwrap();
    py.set_grace_period(MOMENT);
    let f = function_in(&py, "class Mute(Exception):\n def __str__(self):\n  while True: pass\ndef f(): raise Mute");
    let error = f.call::<()>(()).timeout(crate::PATIENCE).run().unwrap_err();
    assert!(matches!(&error, Error::Python(error) if error.type_name() == "Mute"));
    assert_eq!(error.python_error().unwrap().message(), "<exception str() failed>");
}

#[derive(Debug, PartialEq)]
struct OutOfStock(Arc<u32>);

impl std::fmt::Display for OutOfStock {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "only {} left", self.0)
    }
}

impl std::error::Error for OutOfStock {}

#[test]
fn a_host_error_comes_back_and_can_be_downcast() {
    let left = Arc::new(3);
    let [first, second] = [(); 2].map(|()| Arc::downgrade(&left));
    let shop = Module::new("shop")
        .function("reserve", move || {
            Err::<(), _>(Exception::wrap(OutOfStock(first.upgrade().unwrap())).with_class("LookupError"))
        })
        .function("boxed", move || -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
            Err(OutOfStock(second.upgrade().unwrap()))?
        })
        .function("through", |callback: Object| callback.call::<()>(()).run());
    let py = Interpreter::builder().module(shop).build().unwrap();
    let fail = |body: &str| function_in(&py, &format!("import pickle, shop\ndef f():\n{body}")).call::<()>(()).run();
    let handled = |how: &str| fail(&format!(" try: shop.reserve()\n except LookupError as error: {how}"));
    for result in [
        fail(" shop.reserve()"),
        fail(" shop.boxed()"),
        fail(" shop.through(shop.reserve)"),
        handled("raise"),
        handled("raise ValueError('no') from error"),
        handled("assert not vars(error) and pickle.dumps(error); raise"),
    ] {
        let error = result.unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&OutOfStock(3.into())), "{error:?}");
        assert!(error.downcast_ref::<io::Error>().is_none());
        assert!(raised(error.into()).downcast_ref::<OutOfStock>().is_some());
    }
    assert_eq!(exception(fail(" shop.reserve()")).to_string(), "LookupError: only 3 left");
    let unrelated = exception(handled("1 / 0"));
    assert!(unrelated.downcast_ref::<OutOfStock>().is_none());
    assert!(unrelated.context().unwrap().downcast_ref::<OutOfStock>().is_some());
    drop(unrelated);
    handled("pass").unwrap();
    eventually(|| Arc::strong_count(&left) == 1);
}

#[test]
fn an_error_that_is_not_send_can_still_be_returned() {
    #[derive(Debug)]
    struct Local(std::rc::Rc<str>);
    impl std::fmt::Display for Local {
        fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            formatter.write_str(&self.0)
        }
    }
    impl std::error::Error for Local {}
    let host = Module::new("host").function("fail", || Err::<(), _>(Local("no".into())));
    let py = Interpreter::builder().module(host).build().unwrap();
    assert_eq!(exception(py.load("rules.py", "import host\nhost.fail()")).to_string(), "RuntimeError: no");
}

#[test]
fn attributes_outlive_the_interpreter() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    enum Tier {
        Gold,
    }
    let source = "\
import dataclasses, datetime, decimal, enum, http
Tier = enum.Enum('Tier', 'Gold')
@dataclasses.dataclass(slots=True)
class Line:
    name: str
    counts: set
class Refused(OSError):
    __slots__ = 'slot', 'unset'
    @property
    def computed(self): raise SystemExit
    def __getattr__(self, name): raise AttributeError(name)
def f():
    error = Refused(2, 'gone', 'a.txt')
    error.slot, error.tier, error.status, error.body = 2**70, Tier.Gold, http.HTTPStatus.GONE, b'ab'
    error.details = {'total': decimal.Decimal('1.50'), 'lines': [Line('tea', {1})], 'on': datetime.date(2026, 1, 2)}
    error.wait, error.pair, error.loop = datetime.timedelta(seconds=2), (1, f), []
    error.loop.append(error.loop)
    raise error from KeyError('key')";
    let error = exception(function(source).call::<()>(()).run());
    assert_eq!(error.attr::<(i32, String)>("args").unwrap(), (2, "gone".to_owned()));
    assert_eq!(error.attr::<i32>("errno").unwrap(), 2);
    assert_eq!(error.attr::<String>("filename").unwrap(), "a.txt");
    assert_eq!(error.attr::<Option<String>>("filename2").unwrap(), None);
    assert_eq!(error.attr::<u128>("slot").unwrap(), 1 << 70);
    assert_eq!(error.attr::<Tier>("tier").unwrap(), Tier::Gold);
    assert_eq!(error.attr::<u16>("status").unwrap(), 410);
    assert_eq!(error.attr::<Vec<u8>>("body").unwrap(), b"ab");
    assert_eq!(error.attr::<std::time::Duration>("wait").unwrap().as_secs(), 2);
    assert_eq!(error.attr::<(u8, serde::de::IgnoredAny)>("pair").unwrap().0, 1);
    let details = serde_json::json!({"total": "1.50", "lines": [{"name": "tea", "counts": [1]}], "on": "2026-01-02"});
    assert_eq!(error.attr::<serde_json::Value>("details").unwrap(), details);
    assert_eq!(error.cause().unwrap().attr::<(String,)>("args").unwrap().0, "key");
    assert!(error.attr_names().any(|name| name == "details"));
    for (name, words) in [("unset", "no such"), ("computed", "no such"), ("pair", "'function'"), ("loop", "nests")] {
        let refusal = error.attr::<serde_json::Value>(name).unwrap_err();
        assert!(matches!(refusal, Error::Conversion { .. }) && refusal.to_string().contains(words), "{refusal}");
    }
}

#[test]
fn attributes_are_copied_within_bounds() {
    let source = "\
import datetime
class Stuck(datetime.tzinfo):
    def utcoffset(self, when):
        while True: pass
def f(is_stuck):
    error, bomb = ValueError(), []
    for _ in range(50): bomb = [bomb, bomb]
    error.bomb, error.text, error.small = bomb, ['x' * 100_000] * 10_000, 1
    if is_stuck:
        error.first = error.second = [datetime.time(tzinfo=Stuck())] * 100
        raise ExceptionGroup('many', [error] + [ValueError(error.first) for _ in range(200)])
    raise error";
    let py = Interpreter::new().unwrap();
    py.set_grace_period(MOMENT);
    let f = function_in(&py, source);
    let error = exception(f.call::<()>((false,)).memory_budget(8 << 20).run());
    assert_eq!(error.attr::<u8>("small").unwrap(), 1);
    for name in ["bomb", "text"] {
        assert!(error.attr::<serde_json::Value>(name).unwrap_err().to_string().contains("to save memory"));
    }
    let error = exception(f.call::<()>((true,)).timeout(PATIENCE).run());
    assert!(error.members()[0].attr::<Vec<String>>("first").is_err());
}
