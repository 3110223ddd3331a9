//! Runs one input through a function of `parsers.py`.

use std::sync::LazyLock;
use std::time::Duration;

use pyweft::{Bytes, Error, Interpreter, Namespace};

/// An input may ask for endless work. libFuzzer's own timeout then finds the work that cannot be stopped.
const TIMEOUT: Duration = Duration::from_millis(300);

static PARSERS: LazyLock<Namespace> = LazyLock::new(|| {
    let py = Interpreter::builder().stdout_to(std::io::sink()).stderr_to(std::io::sink()).build().unwrap();
    py.load("parsers.py", include_str!("../parsers.py")).unwrap()
});

/// Panics unless the parser accepts the input, refuses it with one of its own errors, or is stopped in time.
pub fn feed(parser: &str, input: &[u8]) {
    let call = PARSERS.call::<()>(&format!("try_{parser}"), (Bytes(input),));
    match call.timeout(TIMEOUT).memory_budget(64 << 20).run() {
        Ok(()) | Err(Error::TimedOut { .. }) => {}
        Err(Error::Python(error)) if matches!(error.type_name(), "MemoryError" | "RecursionError") => {}
        Err(Error::Python(error)) => panic!("{}", error.traceback()),
        Err(error) => panic!("{error}"),
    }
}
