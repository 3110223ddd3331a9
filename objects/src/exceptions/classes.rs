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
    /// Several exceptions, raised together.
    BaseExceptionGroup(base = BaseException, members = 3, methods);
    /// A group whose members all derive from `Exception`.
    ExceptionGroup(base = BaseExceptionGroup, second_base = Exception, weakrefs);
    /// The base of the exceptions that programs are expected to catch.
    Exception(base = BaseException);
    /// The base of errors in arithmetic.
    ArithmeticError(base = Exception);
    /// An operation on floats went wrong.
    FloatingPointError(base = ArithmeticError);
    /// A number does not fit where it has to go.
    OverflowError(base = ArithmeticError);
    /// The divisor was zero.
    ZeroDivisionError(base = ArithmeticError);
    /// An `assert` did not hold.
    AssertionError(base = Exception);
    /// An attribute is missing, or cannot be changed.
    AttributeError(base = Exception, members = 2, methods = [methods, attributes]);
    /// A buffer cannot be used in this way.
    BufferError(base = Exception);
    /// Input ended too soon.
    EOFError(base = Exception);
    /// A module, or a name in one, cannot be imported.
    ImportError(base = Exception, members = 4, methods = [methods, attributes]);
    /// No module has this name.
    ModuleNotFoundError(base = ImportError);
    /// The base of errors for a missing key or index.
    LookupError(base = Exception);
    /// A sequence has no such index.
    IndexError(base = LookupError);
    /// A mapping has no such key.
    KeyError(base = LookupError, methods);
    /// Memory has run out.
    MemoryError(base = Exception);
    /// A name is not defined.
    NameError(base = Exception, members = 1, methods = [methods, attributes]);
    /// A local variable has no value.
    UnboundLocalError(base = NameError);
    /// The operating system reported an error.
    OSError(base = Exception, members = 5, methods = [methods, attributes]);
    /// The operation would have had to wait.
    BlockingIOError(base = OSError);
    /// There is no such child process.
    ChildProcessError(base = OSError);
    /// The base of errors in a connection.
    ConnectionError(base = OSError);
    /// The other end is no longer reading.
    BrokenPipeError(base = ConnectionError);
    /// The connection was given up.
    ConnectionAbortedError(base = ConnectionError);
    /// The other end did not accept the connection.
    ConnectionRefusedError(base = ConnectionError);
    /// The other end dropped the connection.
    ConnectionResetError(base = ConnectionError);
    /// The path is taken.
    FileExistsError(base = OSError);
    /// The path leads nowhere.
    FileNotFoundError(base = OSError);
    /// A signal cut a system call short.
    InterruptedError(base = OSError);
    /// The path is a directory, and must not be.
    IsADirectoryError(base = OSError);
    /// The path must be a directory, and is not.
    NotADirectoryError(base = OSError);
    /// The operation is not allowed.
    PermissionError(base = OSError);
    /// There is no such process.
    ProcessLookupError(base = OSError);
    /// Time ran out.
    TimeoutError(base = OSError);
    /// The object behind a weak proxy is gone.
    ReferenceError(base = Exception);
    /// An error that fits no other class.
    RuntimeError(base = Exception);
    /// The operation is yet to be written, or is left to a subclass.
    NotImplementedError(base = RuntimeError);
    /// The interpreter is shutting down.
    PythonFinalizationError(base = RuntimeError);
    /// Calls are nested too deeply.
    RecursionError(base = RuntimeError);
    /// An asynchronous iterator has no more items.
    StopAsyncIteration(base = Exception);
    /// An iterator has no more items.
    StopIteration(base = Exception, members = 1, methods = [methods, attributes]);
    /// The source is not valid Python.
    SyntaxError(base = Exception, members = 9, methods = [methods, attributes]);
    /// The source is indented wrongly.
    IndentationError(base = SyntaxError);
    /// Tabs and spaces are mixed ambiguously.
    TabError(base = IndentationError);
    /// The source stops in the middle of a statement.
    _IncompleteInputError(base = SyntaxError);
    /// The interpreter found a fault in itself.
    SystemError(base = Exception);
    /// A value has the wrong type.
    TypeError(base = Exception);
    /// A value has the right type, but is not acceptable.
    ValueError(base = Exception);
    /// The base of errors in encoding and decoding.
    UnicodeError(base = ValueError);
    /// Bytes cannot be decoded.
    UnicodeDecodeError(base = UnicodeError, members = 5, methods = [methods, attributes]);
    /// Text cannot be encoded.
    UnicodeEncodeError(base = UnicodeError, members = 5, methods = [methods, attributes]);
    /// Text cannot be translated.
    UnicodeTranslateError(base = UnicodeError, members = 5, methods = [methods, attributes]);
    /// The base of all warnings.
    Warning(base = Exception);
    /// Warns of bytes being mixed with text.
    BytesWarning(base = Warning);
    /// Warns developers of a feature that is going away.
    DeprecationWarning(base = Warning);
    /// Warns of relying on the locale's encoding.
    EncodingWarning(base = Warning);
    /// Warns users of behaviour that will change.
    FutureWarning(base = Warning);
    /// Warns of a doubtful import.
    ImportWarning(base = Warning);
    /// Warns of a feature that will be deprecated.
    PendingDeprecationWarning(base = Warning);
    /// Warns of a resource that was never released.
    ResourceWarning(base = Warning);
    /// Warns of doubtful behaviour.
    RuntimeWarning(base = Warning);
    /// Warns of doubtful source.
    SyntaxWarning(base = Warning);
    /// Warns of doubtful handling of text.
    UnicodeWarning(base = Warning);
    /// The default category of `warnings.warn`.
    UserWarning(base = Warning);
    /// Raised inside a generator that is being closed.
    GeneratorExit(base = BaseException);
    /// The user pressed Ctrl-C.
    KeyboardInterrupt(base = BaseException);
    /// Asks the interpreter to exit.
    SystemExit(base = BaseException, members = 1, methods = [methods, attributes]);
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
