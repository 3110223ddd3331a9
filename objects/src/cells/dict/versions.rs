//! The versions by which inline caches know that a dict has not changed.
//!
//! A version usually belongs to one dict. An image's namespaces have *inherited* versions, which each of their copies
//! keeps until it changes, so that the code that the copies share finds its caches valid in all of them.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};

use crate::prelude::*;
use crate::sync::atomic::AtomicU32;

const FIRST_INHERITED: u32 = 0xf000_0000;

fn take(count: &AtomicU32, range: Range<u32>) -> Option<u32> {
    let next = |taken: u32| (taken < range.end - range.start).then_some(taken + 1);
    Some(range.start + count.fetch_update(Relaxed, Relaxed, next).ok()?)
}

/// A number that no dict has had as a version, unless all have been used.
pub(super) fn new() -> Option<u32> {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    take(&TAKEN, 1..FIRST_INHERITED)
}

impl Dict {
    /// Readies the versions of a dict that is being frozen. Only a namespace gets any.
    pub(super) fn give_inherited_versions(&self) {
        static TAKEN: AtomicU32 = AtomicU32::new(0);
        let is_namespace = self.find_text(name!("__name__")).is_some();
        for version in [&self.keys_version, &self.values_version] {
            if version.load(Relaxed) < FIRST_INHERITED {
                let inherited = is_namespace.then(|| take(&TAKEN, FIRST_INHERITED..Dict::NO_VERSION)).flatten();
                version.store(inherited.unwrap_or(0), Relaxed);
            }
        }
    }
}

/// Resets a version if it is inherited. Any change to the keys must do this to both versions. Otherwise a shared inline cache
/// would record what this copy has under a version that the other copies have too.
#[inline(always)]
pub(super) fn disinherit(version: &AtomicU32) {
    if version.load(Relaxed) >= FIRST_INHERITED {
        version.store(0, Release);
    }
}
