//! A Python 3.14 runtime with no global lock, for Rust programs that must stay in control.
//!
//! Load Python source into an [`Interpreter`], and call its functions from any thread. Each [`Call`] can have a
//! timeout, a memory budget and captured output, and can be awaited. Values go in and out through serde.
//!
//! ```
//! use std::time::Duration;
//! use pyweft::{Interpreter, Module};
//!
//! let shop = Module::new("shop").function("tax", |cents: u64| cents / 5);
//! let py = Interpreter::builder().module(shop).memory_limit(64 << 20).build()?;
//! let rules = py.load("rules.py", "import shop\ndef total(prices): return sum(p + shop.tax(p) for p in prices)")?;
//! let total: u64 = rules.function("total")?.call(([100, 250],)).timeout(Duration::from_secs(5)).run()?;
//! assert_eq!(total, 420);
//! # Ok::<(), pyweft::Error>(())
//! ```
//!
//! Threads run in parallel. Any of them can be looked into, interrupted or cancelled at any moment, and its `finally`
//! blocks and `with` exits still run.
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
//! The limits guard against mistakes. They are not a security boundary against hostile code.
//! `docs/embedding.md` is the guide, and `docs/interrupts.md` says what an interrupt does and does not promise.

#![forbid(unsafe_code)]
#![deny(missing_docs)]
#![warn(missing_debug_implementations)]

mod attached;
mod call;
#[cfg(feature = "check")]
pub mod check;
mod convert;
mod dump;
mod error;
mod folders;
mod hooks;
mod host;
mod interpreter;
#[doc(hidden)]
pub mod jit;
mod namespace;
mod object;
pub mod signature;
mod source;

pub use attached::Attached;
pub use call::{Call, CallFuture, CallStream, CancelHandle, Capture, Job, Limits, Meter, Pool, Shutdown, Writer};
pub use call::{call_data, deadline, interpreter_data};
pub use convert::{Bytes, Timedelta};
pub use dump::{StackEntry, ThreadDump, ThreadId, ThreadInfo};
pub use error::{Error, Exception, Injection, PythonError};
pub use folders::Folder;
pub use hooks::{Event, Frame, Hook};
pub use host::{Class, Instance, Module, class, function, poll};
pub use interpreter::{Builder, Capability, Interpreter, Template};
pub use namespace::Namespace;
pub use object::{Iter, Object};
pub use pyweft_system::memory::Allocator;

/// Runs the guide's programs as tests.
#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct Guide;

/// Runs the README's program as a test.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

/// Runs the programs of the checker's guide as tests.
#[cfg(doctest)]
#[doc = include_str!("../docs/checking.md")]
struct CheckingGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/calls.md")]
struct CallsGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/values.md")]
struct ValuesGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/host-modules.md")]
struct HostModulesGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/files.md")]
struct FilesGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/templates.md")]
struct TemplatesGuide;
