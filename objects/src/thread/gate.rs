//! Capability checks, for everything outside the interpreter.

use std::sync::atomic::Ordering::Relaxed;

use super::World;
use crate::prelude::*;

/// Something outside the interpreter that a host may put out of reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    Files,
    Network,
    Processes,
    Environment,
    Clocks,
    /// Shared libraries and raw addresses, through `ctypes`.
    RawMemory,
}

impl World {
    pub fn deny(&self, capability: Capability) {
        self.denied.fetch_or(1 << capability as u32, Relaxed);
    }
}

impl Thread {
    /// Raises `PermissionError` if the host has denied `capability`. Every use of a capability must call this first.
    #[inline]
    pub fn gate(&self, capability: Capability) -> PyResult<()> {
        self.observer.as_ref().inspect(|observer| observer.gate(capability, self));
        if self.world().denied.load(Relaxed) & 1 << capability as u32 == 0 {
            return Ok(());
        }
        let what = match capability {
            Capability::Files => "files",
            Capability::Network => "network",
            Capability::Processes => "processes",
            Capability::Environment => "environment",
            Capability::Clocks => "clocks",
            Capability::RawMemory => "raw memory",
        };
        Err(Raised::new::<exceptions::PermissionError>(format!(
            "the host has not given this interpreter access to {what}"
        )))
    }
}
