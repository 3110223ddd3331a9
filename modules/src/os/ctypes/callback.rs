//! C functions that call Python.
//!
//! The C side holds no Python object, since the collector could not see it there. It holds a key, which `_ctypes` turns
//! back into the callback at each call.

use std::sync::{Arc, Weak};

use pyweft_objects::prelude::*;
use pyweft_objects::thread::{BoundThread, Python, ThreadLink, with_lent_thread};
use pyweft_runtime::InterpreterState;
use pyweft_system::Errno;

use super::function::{SavedErrno, Signature, pack};
use super::number::Number;
use super::trust;

/// About what libffi and the handler take for one callback.
const CALLBACK_SIZE: usize = 256;

/// The function that gives the `Callback` for a key, or `None` if that has gone.
#[derive(Default, Trace)]
struct Finder(Slot);

/// The C side of a callback.
struct Code {
    function: Option<pyweft_ffi::Callback>,
    interpreter: Weak<InterpreterState<Python>>,
}

impl Drop for Code {
    fn drop(&mut self) {
        // A library's threads and exit handlers outlive the interpreter, so what shutdown drops must stay callable.
        if self.interpreter.upgrade().is_none_or(|interpreter| interpreter.data().is_finalizing()) {
            std::mem::forget(self.function.take());
        }
    }
}

/// A C function that lasts as long as this object.
#[derive(Trace)]
#[class(name = "CThunkObject", module = "_ctypes", weakrefs, methods)]
pub struct Callback {
    #[trace(skip)]
    code: Code,
    key: u64,
    signature: Ref<Signature>,
    /// Takes numbers and the bytes of other arguments, and gives a number or an instance.
    function: Value,
    /// The program's own function, for reports.
    shown: Value,
    use_errno: bool,
    _charge: memory::Charge,
}

impl Callback {
    fn call(&self, arguments: &[&[u8]], result: &mut [u8], t: &mut Thread) -> PyResult<()> {
        let unpack = |(description, bytes): (&Value, &&[u8])| match description.downcast::<Number>() {
            Some(number) => Ok(number.decode(bytes)),
            None => Bytes::new(bytes).map(Value::from),
        };
        let arguments = memory::try_collect(self.signature.arguments.items().iter().zip(arguments).map(unpack))?;
        let value = self.function.call(&arguments, t)?;
        if result.is_empty() { Ok(()) } else { pack(&self.signature.result, &value, result, t) }
    }

    /// An exception cannot pass through C, so it is reported, and the result stays zero.
    fn run(key: u64, arguments: &[&[u8]], result: &mut [u8], errno: &mut Errno, t: &mut Thread) {
        const MESSAGE: &str = "Exception ignored while calling ctypes callback function";
        let found = t.state::<Finder>().0.get_or_none().call1(&key.into(), t);
        let callback = match found.and_then(|found| found.convert::<Ref<Callback>>(t)) {
            Ok(callback) => callback,
            Err(raised) => return t.report_unraisable(raised, MESSAGE, None),
        };
        let outer = callback.use_errno.then(|| std::mem::replace(&mut t.local::<SavedErrno>().0, errno.0));
        if let Err(raised) = callback.call(arguments, result, t) {
            let shown = callback.shown.repr(t).map(|shown| shown.to_string()).unwrap_or_default();
            t.report_unraisable(raised, format!("{MESSAGE} {shown}"), None);
        }
        if let Some(outer) = outer {
            errno.0 = std::mem::replace(&mut t.local::<SavedErrno>().0, outer);
        }
    }
}

/// Runs `body` on the thread that made the foreign call, or else on a new one. After shutdown it does not run.
fn attached(interpreter: &Weak<InterpreterState<Python>>, body: impl FnOnce(&mut Thread)) {
    with_lent_thread(|lent| match lent.filter(|t| Arc::as_ptr(t.interpreter()) == interpreter.as_ptr()) {
        Some(t) => body(t),
        None => {
            if let Some(Ok(registration)) = interpreter.upgrade().map(|own| own.register(ThreadLink::default())) {
                BoundThread::new(registration).enter(body);
            }
        }
    });
}

#[methods]
impl Callback {
    /// `finder(key)` must give this object for as long as it lives.
    #[allow(clippy::too_many_arguments)]
    fn __new__(
        _class: &Ref<Type>,
        signature: Ref<Signature>,
        function: Value,
        shown: Value,
        use_errno: bool,
        finder: Value,
        key: u64,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let (trust, interpreter) = (trust(t)?, Arc::downgrade(t.interpreter()));
        t.state::<Finder>().0.get_or_insert(finder, t);
        let (_charge, own) = (memory::Charge::checked(CALLBACK_SIZE)?, interpreter.clone());
        let made =
            pyweft_ffi::Callback::new(trust, Arc::clone(&signature.prepared), move |arguments, result, errno| {
                attached(&own, |t| Callback::run(key, arguments, result, errno, t));
            });
        let code = Code { function: Some(made.ok_or_else(memory_error)?), interpreter };
        Ref::with_class(Callback::class(), Callback { code, key, signature, function, shown, use_errno, _charge })
    }

    #[getter]
    #[rename("key")]
    fn own_key(&self) -> u64 {
        self.key
    }

    #[getter]
    fn address(&self) -> usize {
        self.code.function.as_ref().map_or(0, pyweft_ffi::Callback::address)
    }
}
