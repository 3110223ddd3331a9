//! Inline caches: what an operation remembers from its last run.
//!
//! Threads specialise the same code at once, so a form may find a record that another form wrote. Each cache is
//! therefore one atomic word, and a record of one kind never passes the guard for another.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::class::{Load, Store};
use pyweft_objects::prelude::*;

use super::{Known, Peek};

/// Where a global or a built-in was found.
#[derive(Clone, Copy)]
pub struct GlobalPlace {
    /// The entry's place in the globals or the built-ins. Whoever reads the entry checks its key.
    pub place: u32,
    /// For a built-in, a version of the globals that does not shadow it. Otherwise zero.
    pub globals_version: u32,
}

pub struct GlobalCache(AtomicU64);

impl GlobalCache {
    pub(super) fn new() -> GlobalCache {
        GlobalCache(0.into())
    }

    #[inline(always)]
    pub fn get(&self) -> GlobalPlace {
        let word = self.0.load(Relaxed);
        GlobalPlace { place: word as u32, globals_version: (word >> u32::BITS) as u32 }
    }

    pub fn set(&self, found: GlobalPlace) {
        self.0.store(u64::from(found.globals_version) << u32::BITS | u64::from(found.place), Relaxed);
    }
}

/// The native callables that have forms of their own.
#[derive(Clone, Copy)]
pub enum Shortcut {
    Len,
    IsInstance,
    ListAppend,
    DictGet,
    Constructor,
}

/// The immortal callable that a call has seen, and which [`Shortcut`] it is.
pub struct CalleeCache(AtomicU64);

impl CalleeCache {
    pub(super) fn new() -> CalleeCache {
        CalleeCache(0.into())
    }

    /// No address has these top bits set, so one shortcut's callable is never taken for another's.
    #[inline(always)]
    fn word(shortcut: Shortcut, callee: Peek<'_>) -> u64 {
        callee.bits() as u64 ^ (shortcut as u64) << 61
    }

    pub fn set<'a>(&self, shortcut: Shortcut, callee: impl Into<Peek<'a>>) {
        self.0.store(CalleeCache::word(shortcut, callee.into()), Relaxed);
    }

    #[inline(always)]
    pub fn has<'a>(&self, shortcut: Shortcut, callee: impl Into<Peek<'a>>) -> bool {
        let callee = callee.into();
        callee.is_object() && CalleeCache::word(shortcut, callee) == self.0.load(Relaxed)
    }
}

/// The slot in which one version of a class keeps an attribute.
///
/// Invariant: either no class has the version, or that class has plain fields, as `Fields::of_plain` needs.
#[derive(Clone, Copy)]
pub struct FieldSlot(u64);

impl FieldSlot {
    const IS_MEMBER: u64 = 1 << 8;
    const VERSION_SHIFT: u32 = 9;

    /// The attribute's slot, if its class has given it one.
    #[inline(always)]
    pub fn of(attribute: Known<'_>) -> Option<FieldSlot> {
        let member = if attribute.store == Store::Member { FieldSlot::IS_MEMBER } else { 0 };
        (attribute.load == Load::Field || attribute.store != Store::Slow)
            .then(|| FieldSlot(attribute.version << FieldSlot::VERSION_SHIFT | member | u64::from(attribute.field)))
    }

    #[inline(always)]
    pub fn is_for(self, class: &Type) -> bool {
        class.version() == self.0 >> FieldSlot::VERSION_SHIFT
    }

    #[inline(always)]
    pub(super) fn index(self) -> usize {
        usize::from(self.0 as u8)
    }

    #[inline(always)]
    pub(super) fn is_member(self) -> bool {
        self.0 & FieldSlot::IS_MEMBER != 0
    }
}

/// One of three records: a [`FieldSlot`], a place in a dictionary, or the version of a class whose method is cached.
///
/// A slot is stored as it is, a place with `IN_DICT` set, and a version inverted. Read as a slot, the other two have a
/// version too large for any class. So do a slot and a place, read as an inverted version.
pub struct AttributeCache(AtomicU64);

impl AttributeCache {
    const IN_DICT: u64 = 1 << (Type::VERSION_BITS + FieldSlot::VERSION_SHIFT);

    pub(super) fn new() -> AttributeCache {
        AttributeCache(AttributeCache::IN_DICT.into())
    }

    #[inline(always)]
    pub fn slot(&self) -> FieldSlot {
        FieldSlot(self.0.load(Relaxed))
    }

    #[inline(always)]
    pub fn set_slot(&self, slot: FieldSlot) {
        self.0.store(slot.0, Relaxed);
    }

    /// Whoever reads the entry at this place checks its key.
    #[inline(always)]
    pub fn place(&self) -> usize {
        self.0.load(Relaxed) as u32 as usize
    }

    #[inline(always)]
    pub fn set_place(&self, place: usize) {
        self.0.store(AttributeCache::IN_DICT | u64::from(place as u32), Relaxed);
    }

    /// Whether this class's attribute is the function in the operation's method cell.
    #[inline(always)]
    pub(super) fn has_method_of(&self, class: &Type) -> bool {
        !self.0.load(Relaxed) == class.version()
    }

    pub(super) fn set_method_version(&self, version: u64) {
        self.0.store(!version, Relaxed);
    }
}
