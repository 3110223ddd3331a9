//! Two seams: the gate to the world outside, and the watch on shared objects.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{World, current};
use crate::prelude::*;

/// Something outside the interpreter that a host may put out of reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    Files,
    Network,
    Processes,
    Environment,
    Clocks,
}

impl World {
    pub fn deny(&self, capability: Capability) {
        self.denied.fetch_or(1 << capability as u32, Relaxed);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// Sees each access that a thread is about to make to the contents of a shared object.
pub trait Observer: Send + Sync {
    fn access(&self, location: usize, access: Access);
}

#[inline]
pub(crate) fn observe<T>(location: &T, access: Access) {
    if let Some(observer) = &current().observer {
        observer.access(ptr::from_ref(location).addr(), access);
    }
}

impl Thread {
    /// Every use of files, the network, processes, the environment and clocks starts here.
    #[inline]
    pub fn gate(&self, capability: Capability) -> PyResult<()> {
        if self.world().denied.load(Relaxed) & 1 << capability as u32 == 0 {
            return Ok(());
        }
        let what = format!("{capability:?}").to_lowercase();
        Err(Raised::new::<exceptions::PermissionError>(format!(
            "the host has not given this interpreter access to {what}"
        )))
    }

    pub fn set_observer(&mut self, observer: Option<Arc<dyn Observer>>) {
        self.observer = observer;
    }
}
