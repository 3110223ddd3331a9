//! The whole public API, used as a host uses it. It is one executable, since each would link the whole runtime.

mod access;
mod awaiting;
mod callbacks;
mod calls;
mod context;
mod descriptors;
mod errors;
mod examples;
mod folders;
mod footprint;
mod functions;
mod host_async;
mod host_classes;
mod host_signatures;
mod isolation;
mod lifetime;
mod limits;
mod metering;
mod observing;
mod pool;
mod process;
mod real_values;
mod shared_work;
mod signals;
#[cfg(feature = "sqlite")]
mod sqlite;
mod templates;
mod threads;
mod values;

use std::fmt::Debug;
use std::time::{Duration, Instant};

use pyweft::{Error, Interpreter, Object, PythonError};

/// For what must not run out, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(60);
/// For what must.
const MOMENT: Duration = Duration::from_millis(20);

fn block_on<F: IntoFuture>(future: F) -> F::Output {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future.into_future())
}

#[track_caller]
fn assert_timed_out<T: Debug>(result: Result<T, Error>) {
    assert!(matches!(result, Err(Error::TimedOut { .. })), "expected a timeout, not {result:?}");
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never came about");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[track_caller]
fn exception<T: Debug>(result: Result<T, Error>) -> PythonError {
    match result {
        Err(Error::Python(error)) => error,
        other => panic!("expected an exception, not {other:?}"),
    }
}

/// The function `f` that `source` defines.
#[track_caller]
fn function_in(py: &Interpreter, source: &str) -> Object {
    py.load("rules.py", source).unwrap().function("f").unwrap()
}

/// As [`function_in`], in an interpreter that only the handle keeps running.
#[track_caller]
fn function(source: &str) -> Object {
    function_in(&Interpreter::new().unwrap(), source)
}
