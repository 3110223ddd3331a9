//! Cancelling calls from another thread.

use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::scope::{CallScope, Stop};

/// Cancels the calls that it was [given to](crate::Call::cancel_handle), from any thread. Clones are the same handle.
///
/// ```
/// let py = pyweft::Interpreter::new()?;
/// let handle = pyweft::CancelHandle::new();
/// let job = py.import("time")?.call_method::<()>("sleep", (3600,)).cancel_handle(&handle).spawn()?;
/// handle.cancel();
/// assert!(matches!(job.join(), Err(pyweft::Error::Cancelled { .. })));
/// # Ok::<(), pyweft::Error>(())
/// ```
#[derive(Clone)]
pub struct CancelHandle(
    /// The scopes of the calls to cancel, or `None` once `cancel` has been called.
    Arc<Mutex<Option<Vec<Weak<CallScope>>>>>,
);

impl CancelHandle {
    /// Creates a handle that is not cancelled.
    pub fn new() -> CancelHandle {
        CancelHandle(Arc::new(Mutex::new(Some(Vec::new()))))
    }

    /// Cancels this handle's running and queued calls, and any call that is given it later. Does not wait for them.
    pub fn cancel(&self) {
        let scopes = self.0.lock().take();
        scopes.iter().flatten().filter_map(Weak::upgrade).for_each(|scope| scope.stop(Stop::Cancel));
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.lock().is_none()
    }

    pub(super) fn watch(&self, scope: &Arc<CallScope>) {
        let mut scopes = self.0.lock();
        let Some(scopes) = scopes.as_mut() else { return scope.stop(Stop::Cancel) };
        // One handle may serve every call of a service, so remove the finished calls before the list grows.
        if scopes.len() == scopes.capacity() {
            scopes.retain(|scope| scope.strong_count() > 0);
            scopes.reserve(scopes.len());
        }
        scopes.push(Arc::downgrade(scope));
    }
}

impl Default for CancelHandle {
    fn default() -> CancelHandle {
        CancelHandle::new()
    }
}

impl fmt::Debug for CancelHandle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CancelHandle").field("is_cancelled", &self.is_cancelled()).finish()
    }
}
