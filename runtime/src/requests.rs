//! The bits of a thread's request word.

use std::ops::BitOr;

/// A set of things that a thread is asked to do at its next poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requests(pub(crate) u32);

impl Requests {
    /// Run queued finalisers and weak-reference callbacks.
    pub const FINALIZE: Self = Self(1);
    /// Run the cycle collector.
    pub const COLLECT: Self = Self(1 << 1);
    /// Bring the memory account up to date, and check its limit.
    pub const MEMORY: Self = Self(1 << 2);
    /// Run signal handlers. This request also ends a wait.
    pub const SIGNAL: Self = Self(1 << 3);
    /// Reload the trace and profile hooks.
    pub const HOOKS: Self = Self(1 << 4);
    /// Count this poll, for the test that interrupts at each poll in turn.
    pub const COUNT: Self = Self(1 << 5);

    /// The inbox holds an interrupt. Changed only under the inbox's lock.
    pub(crate) const INTERRUPT: Self = Self(1 << 16);
    /// The inbox holds a pending call. Changed only under the inbox's lock.
    pub(crate) const CALL: Self = Self(1 << 17);
    /// Call `serve`: there is a safepoint to stop at, a quiescent point to pass, or deferred work that is ready.
    pub(crate) const SERVE: Self = Self(1 << 18);
    /// Seal the open batch of deferred work, which has waited long enough. Always requested together with `SERVE`.
    pub(crate) const SEAL: Self = Self(1 << 19);
    /// The requests for which a sleeping thread is woken.
    pub(crate) const WAKING: Self = Self(Self::SIGNAL.0 | Self::INTERRUPT.0 | Self::CALL.0);
}

impl BitOr for Requests {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
