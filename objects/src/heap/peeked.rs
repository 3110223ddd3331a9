//! Pointers that were loaded without a lock.

use super::{Raw, count};
use crate::jitter::jitter;
use crate::{Thread, Value};

/// What a slot held a moment ago, uncounted.
///
/// If the object is biased towards another thread, it may have been destroyed since, and only its count can be read.
/// Every method is unsafe in the same way: there must have been no quiescent point and no drop since the load.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Peeked(Raw);

impl From<Raw> for Peeked {
    #[inline(always)]
    fn from(raw: Raw) -> Peeked {
        Peeked(raw)
    }
}

impl Peeked {
    pub const EMPTY: Peeked = Peeked(Raw::EMPTY);

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn is_object(self) -> bool {
        self.0.is_object()
    }

    /// For comparing.
    #[inline(always)]
    pub fn bits(self) -> usize {
        self.0.bits()
    }

    /// An owned reference, if there is a value and counting it takes no call.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn try_own(self, t: &Thread) -> Option<Raw> {
        // SAFETY: the caller's promise.
        unsafe { self.0.try_retain(t) }.then_some(self.0)
    }

    /// The value, still uncounted, if this thread may look inside it as things are. Otherwise empty.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn if_usable(self) -> Raw {
        // SAFETY: the caller's promise keeps the header readable.
        if !self.0.is_object() || count::is_usable(unsafe { &*self.0.header() }) { self.0 } else { Raw::EMPTY }
    }

    /// The value, still uncounted, made fit to look inside. `None` if it has died, and so has left its slot.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn secure(self) -> Option<Raw> {
        jitter();
        // SAFETY: the caller's promise keeps the header readable.
        let header = || unsafe { &*self.0.header() };
        (!self.0.is_object() || count::is_usable(header()) || count::revoke(header())).then_some(self.0)
    }

    /// The bits as they are.
    ///
    /// # Safety
    /// Something other than the slot must keep the object alive, or no other thread may be able to change the slot.
    #[inline(always)]
    pub unsafe fn assume_alive(self) -> Raw {
        self.0
    }

    /// A new reference to what `peek` finds. It is asked again if that has died meanwhile.
    ///
    /// # Safety
    /// `peek` must load afresh from a counted slot, and drop nothing afterwards.
    #[inline(always)]
    pub unsafe fn load(mut peek: impl FnMut() -> Peeked) -> Option<Value> {
        loop {
            // SAFETY: the caller's promise.
            if let Some(raw) = unsafe { peek().secure() } {
                // SAFETY: as above.
                return unsafe { raw.to_owned() };
            }
            crate::sync::spin();
        }
    }
}
