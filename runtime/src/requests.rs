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
    /// Settle the memory account.
    pub const MEMORY: Self = Self(1 << 2);
    /// Run signal handlers. This one also ends a wait.
    pub const SIGNAL: Self = Self(1 << 3);
    /// Look at the trace and profile hooks again.
    pub const HOOKS: Self = Self(1 << 4);
    /// Count this poll, for a test that interrupts each one in turn.
    pub const COUNT: Self = Self(1 << 5);

    /// The inbox holds an interrupt. Changed only under the inbox's lock.
    pub(crate) const INTERRUPT: Self = Self(1 << 16);
    /// The inbox holds a pending call. Changed only under the inbox's lock.
    pub(crate) const CALL: Self = Self(1 << 17);
    /// The coordinator has news: a safepoint, a quiescent point to pass, or ripe work.
    pub(crate) const SERVE: Self = Self(1 << 18);
    /// The open batch of deferred work has waited long enough. It comes with `SERVE`.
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
