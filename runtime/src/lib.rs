//! Internal to pyweft: threads, interrupts, waiting, safepoints and deferred reclamation.
//!
//! Four types look alike:
//!
//! - [`InterpreterState`] lists the threads of one interpreter.
//! - [`ThreadState`] is the part of a thread that others may touch: its requests and its inbox.
//! - [`Registration`] keeps a thread on that list, and can be sent to the OS thread that will run it.
//! - [`Attachment`] is the part that only the thread itself touches. Nearly every operation starts there.
//!
//! The crate knows nothing of Python objects. It is generic over [`Payloads`], so loom can check it alone.

#![forbid(unsafe_code)]

mod attachment;
mod call_gate;
mod coordinator;
mod counting;
mod inbox;
mod interpreter;
mod interrupt;
mod lock;
mod payloads;
pub mod pool;
mod queue;
mod reclaim;
mod registry;
mod requests;
mod safepoint;
mod sync;
mod system_call;
mod thread;
mod timer;
mod wait;
mod work_queue;

pub use attachment::Attachment;
pub use inbox::{Delivery, Mask, Ticket, Undelivered};
pub use interpreter::{InterpreterState, Registration, ShutDown};
pub use lock::Lock;
pub use payloads::{Counted, Payloads};
use pyweft_system::threads as os;
pub use queue::WaitQueue;
pub use requests::Requests;
pub use safepoint::Stopped;
#[cfg(loom)]
pub use sync::WakeSignal;
pub use thread::ThreadState;
pub use timer::{Alarm, clear_alarm, set_alarm};
pub use wait::{Masks, Wait, WaitTarget, Wake};
pub use work_queue::WorkQueue;
