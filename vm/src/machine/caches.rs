//! Inline caches: what an operation remembers from its last run.
//!
//! Threads specialise the same code at once, so a form may find a record that another form wrote. Each cache is
//! therefore one atomic word, and a record of one kind never passes the guard for another.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::class::{Load, Store};
use pyweft_objects::prelude::*;

use super::{Known, Peek};

/// The place of a global's entry, or the versions under which a built-in is the value in the operation's memo.
///
/// A place has `NOT_BUILT_IN` above it, which is no dict's version. Whoever reads the entry at a place checks its key.
pub struct GlobalCache(AtomicU64);

impl GlobalCache {
    const NOT_BUILT_IN: u32 = Dict::NO_VERSION;

    pub(super) fn new() -> GlobalCache {
        GlobalCache(GlobalCache::word(GlobalCache::NOT_BUILT_IN, 0).into())
    }

    #[inline(always)]
    fn word(high: u32, low: u32) -> u64 {
        u64::from(high) << u32::BITS | u64::from(low)
    }

    #[inline(always)]
    pub fn place(&self) -> usize {
        self.0.load(Relaxed) as u32 as usize
    }

    pub fn set_place(&self, place: u32) {
        self.0.store(GlobalCache::word(GlobalCache::NOT_BUILT_IN, place), Relaxed);
    }

    /// The two versions, if it has them.
    pub(super) fn versions(&self) -> Option<(u32, u32)> {
        let word = self.0.load(Relaxed);
        Some(((word >> u32::BITS) as u32, word as u32)).filter(|(keys, _)| *keys != GlobalCache::NOT_BUILT_IN)
    }

    #[inline(always)]
    pub(super) fn is_for(&self, globals: &Dict, builtins: &Dict) -> bool {
        self.0.load(Relaxed) == GlobalCache::word(globals.keys_version(), builtins.values_version())
    }

    pub(super) fn set_versions(&self, keys_of_globals: u32, values_of_builtins: u32) {
        self.0.store(GlobalCache::word(keys_of_globals, values_of_builtins), Relaxed);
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

    /// No shortcut has these top bits. Only this module's parent sets them, for an unbound function that can be called.
    const FUNCTION: u64 = 7 << 61;

    pub(super) fn set_function(&self, callee: Peek<'_>) {
        self.0.store(callee.bits() as u64 ^ CalleeCache::FUNCTION, Relaxed);
    }

    #[inline(always)]
    pub(super) fn has_function(&self, callee: Peek<'_>) -> bool {
        callee.bits() as u64 ^ CalleeCache::FUNCTION == self.0.load(Relaxed)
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

    /// Whether this class's attribute is the function in the operation's memo.
    #[inline(always)]
    pub(super) fn has_method_of(&self, class: &Type) -> bool {
        !self.0.load(Relaxed) == class.version()
    }

    pub(super) fn set_method_version(&self, version: u64) {
        self.0.store(!version, Relaxed);
    }
}
