//! Runs Python one step at a time for the checker. Internal to pyweft: nothing here is stable.
//!
//! Each Python thread keeps its OS thread, but only the one whose turn it is runs; the rest wait, detached.
//!
//! - An `Actor` observes one thread. It ends a step after each instruction that touched something shared.
//! - The `Stage` is what they share: who waits for what, the locations, the clock, and the run that picks turns.
//! - `natives` has the table of native operations: which state each uses, and which CPython makes in several steps.
//! - A [`Session`] is one run as its main thread sees it, and a [`Director`] gives it a plan and takes its record.
//! - [`search`] and [`replay`] make a verdict out of many runs.
//!
//! Until the first thread starts there is nothing to choose, so the program runs at full speed and unrecorded.

#![forbid(unsafe_code)]

mod actor;
mod code;
mod guards;
mod locations;
mod loops;
mod module;
mod natives;
mod session;
mod stage;
mod story;
mod verdict;

pub use module::run_suite;
pub use session::{Director, Record, Request, Session, end_collection, stop_after};
pub use verdict::{Findings, Subject, Verdict, replay, search};
