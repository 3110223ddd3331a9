//! The built-in exception classes, and the errors whose members the runtime fills in.

use crate::prelude::*;
use crate::thread::current;

macro_rules! exception_classes {
    ($($(#[$doc:meta])* $name:ident($($option:tt)*);)*) => {
        $($(#[$doc])* #[class(subclassable, $($option)*)] pub struct $name;)*

        /// Those that `builtins` names.
        pub fn builtin_classes() -> Vec<&'static Ref<Type>> {
            vec![BaseException::class(), $($name::class()),*]
        }
    };
}

exception_classes! {
    BaseExceptionGroup(base = BaseException, members = 3);
    ExceptionGroup(base = BaseExceptionGroup, second_base = Exception, weakrefs);
    Exception(base = BaseException);
    ArithmeticError(base = Exception);
    FloatingPointError(base = ArithmeticError);
    OverflowError(base = ArithmeticError);
    ZeroDivisionError(base = ArithmeticError);
    AssertionError(base = Exception);
    AttributeError(base = Exception, members = 2);
    BufferError(base = Exception);
    EOFError(base = Exception);
    ImportError(base = Exception, members = 4);
    ModuleNotFoundError(base = ImportError);
    LookupError(base = Exception);
    IndexError(base = LookupError);
    KeyError(base = LookupError);
    MemoryError(base = Exception);
    NameError(base = Exception, members = 1);
    UnboundLocalError(base = NameError);
    OSError(base = Exception, members = 5);
    BlockingIOError(base = OSError);
    ChildProcessError(base = OSError);
    ConnectionError(base = OSError);
    BrokenPipeError(base = ConnectionError);
    ConnectionAbortedError(base = ConnectionError);
    ConnectionRefusedError(base = ConnectionError);
    ConnectionResetError(base = ConnectionError);
    FileExistsError(base = OSError);
    FileNotFoundError(base = OSError);
    InterruptedError(base = OSError);
    IsADirectoryError(base = OSError);
    NotADirectoryError(base = OSError);
    PermissionError(base = OSError);
    ProcessLookupError(base = OSError);
    TimeoutError(base = OSError);
    ReferenceError(base = Exception);
    RuntimeError(base = Exception);
    NotImplementedError(base = RuntimeError);
    PythonFinalizationError(base = RuntimeError);
    RecursionError(base = RuntimeError);
    StopAsyncIteration(base = Exception);
    StopIteration(base = Exception, members = 1);
    SyntaxError(base = Exception, members = 9);
    IndentationError(base = SyntaxError);
    TabError(base = IndentationError);
    _IncompleteInputError(base = SyntaxError);
    SystemError(base = Exception);
    TypeError(base = Exception);
    ValueError(base = Exception);
    UnicodeError(base = ValueError);
    UnicodeDecodeError(base = UnicodeError, members = 5);
    UnicodeEncodeError(base = UnicodeError, members = 5);
    UnicodeTranslateError(base = UnicodeError, members = 5);
    Warning(base = Exception);
    BytesWarning(base = Warning);
    DeprecationWarning(base = Warning);
    EncodingWarning(base = Warning);
    FutureWarning(base = Warning);
    ImportWarning(base = Warning);
    PendingDeprecationWarning(base = Warning);
    ResourceWarning(base = Warning);
    RuntimeWarning(base = Warning);
    SyntaxWarning(base = Warning);
    UnicodeWarning(base = Warning);
    UserWarning(base = Warning);
    GeneratorExit(base = BaseException);
    KeyboardInterrupt(base = BaseException);
    SystemExit(base = BaseException, members = 1);
}

/// The job was cancelled. Catching this does not stop it from coming again.
#[class(module = "pyweft", base = BaseException, subclassable)]
pub struct Cancelled;

/// The member that holds `StopIteration.value`.
pub(crate) const STOP_VALUE: usize = 0;

fn with_members<const N: usize>(raised: Raised, members: [Value; N]) -> Raised {
    for (index, member) in members.into_iter().enumerate() {
        raised.as_value().set_member(index, Some(member), current());
    }
    raised
}

/// An `AttributeError` with its `name` and `obj`.
#[cold]
pub fn missing_attribute(object: &Value, name: &Ref<Str>, message: String) -> Raised {
    with_members(attribute_error(message), [name.into(), object.clone()])
}

/// A `NameError`, or a subclass, with its `name`.
#[cold]
pub fn missing_name<E: Class>(name: &Ref<Str>, message: String) -> Raised {
    with_members(Raised::new::<E>(message), [name.into()])
}

/// An `ImportError`, or a subclass, with its `msg`, `name`, `path` and `name_from`.
#[cold]
pub fn import_error<E: Class>(message: String, name: Value, path: Value, name_from: Value) -> Raised {
    with_members(Raised::new::<E>(&message), [message.into(), name, path, name_from])
}

/// A `UnicodeEncodeError` or `UnicodeDecodeError` with its `encoding`, `object`, `start`, `end` and `reason`.
#[cold]
pub fn unicode_error<E: Class>(encoding: &str, object: Value, range: std::ops::Range<usize>, reason: &str) -> Raised {
    let members = [encoding.into(), object, range.start.into(), range.end.into(), reason.into()];
    with_members(Raised::with_args(E::class(), Tuple::of(members.clone())), members)
}

#[cold]
pub(crate) fn surrogates_not_allowed(text: &Str) -> Raised {
    let start = text.as_text().chars().position(|code| char::from_u32(code).is_none()).unwrap_or(0);
    let error = |text: Ref<Str>| {
        unicode_error::<UnicodeEncodeError>("utf-8", text.into(), start..start + 1, "surrogates not allowed")
    };
    Str::new(text).map_or_else(|raised| raised, error)
}

/// The `OSError` for an error of the system, with up to two file names.
#[cold]
pub fn os_error(error: impl Into<std::io::Error>, file_names: &[&Value], t: &mut Thread) -> Raised {
    let error = error.into();
    let text = error.to_string();
    let Some(number) = error.raw_os_error() else { return Raised::new::<OSError>(text) };
    let mut args = vec![number.into(), text.split(" (os error").next().into()];
    match *file_names {
        [] => {}
        [name] => args.push(name.clone()),
        [first, second, ..] => args.extend([first.clone(), Value::NONE, second.clone()]),
    }
    Raised::by_calling(OSError::class().as_value(), &args, t)
}
