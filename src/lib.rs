//! A Python 3.14 runtime with no global lock, for Rust programs that must stay in control.
//!
//! An [`Interpreter`] runs Python source on parallel threads. Any of them can be looked into, interrupted or
//! cancelled at any moment, and its `finally` blocks and `with` exits still run.
//!
//! ```
//! let py = pyweft::Interpreter::new()?;
//! let job = py.spawn_source("worker.py", "while True: pass")?;
//! job.interrupt(pyweft::Exception::new("TimeoutError", "too slow"));
//! match job.join() {
//!     Err(pyweft::Error::Python(error)) => assert_eq!(error.type_name(), "TimeoutError"),
//!     other => panic!("the worker should have been stopped: {other:?}"),
//! }
//! # Ok::<(), pyweft::Error>(())
//! ```
//!
//! `docs/interrupts.md` says what an interrupt does and does not promise.

#![deny(missing_docs)]

mod attached;
mod data;
mod dump;
mod error;
mod exception;
mod hooks;
mod interpreter;
mod job;

pub use attached::Attached;
pub use dump::{StackEntry, ThreadDump, ThreadId, ThreadInfo};
pub use error::{Error, PythonError};
pub use exception::{Exception, Injection};
pub use hooks::{Event, Frame, Hook};
pub use interpreter::Interpreter;
pub use job::{Job, Namespace};
