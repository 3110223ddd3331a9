//! How the limits of a host's call reach the threads that the call starts.

use std::sync::Arc;

use pyweft_objects::Thread;
use pyweft_objects::thread::Python;
use pyweft_runtime::ThreadState;

/// What a new thread does before anything else.
pub type Preparation = Box<dyn FnOnce(&mut Thread) + Send>;

/// Whoever answers for a thread, and so for those that it starts.
pub trait Supervisor: std::any::Any + Send + Sync {
    /// Takes charge of a thread that is listed and has not begun to run.
    fn adopt(self: Arc<Self>, thread: &Arc<ThreadState<Python>>) -> Preparation;
}

/// A thread's supervisor, as one of its locals.
#[derive(Default)]
pub struct Supervision(pub Option<Arc<dyn Supervisor>>);

impl Supervision {
    /// Puts a thread that `t` is starting under the supervisor of `t`.
    pub(crate) fn extend_to(thread: &Arc<ThreadState<Python>>, t: &Thread) -> Option<Preparation> {
        Some(t.existing_local::<Supervision>()?.0.clone()?.adopt(thread))
    }
}
