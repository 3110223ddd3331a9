//! Exceptions as data, and back again.

use std::error::Error as _;
use std::io;

use pyweft::{Error, Exception, Interpreter, Module, Object, PythonError};

use crate::{MOMENT, exception, function, function_in};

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
