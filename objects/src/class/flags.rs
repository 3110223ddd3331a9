//! Facts about a class.

pub const SUBCLASSABLE: u32 = 1;
/// Instances have a `__dict__`.
pub const DICT: u32 = 1 << 1;
pub const WEAKREFS: u32 = 1 << 2;
/// A native class with `__del__`.
pub const FINALIZER: u32 = 1 << 3;
/// Sequence patterns match its instances.
pub const SEQUENCE: u32 = 1 << 4;
/// Mapping patterns match its instances.
pub const MAPPING: u32 = 1 << 5;
/// A class pattern with one positional sub-pattern matches the subject itself.
pub const MATCH_SELF: u32 = 1 << 6;
/// Its own `__hash__` is `None`.
pub const UNHASHABLE: u32 = 1 << 7;
/// Its instances bind as functions do, so a method call need not make a bound method.
pub const BINDS_SELF: u32 = 1 << 8;
/// Made by a program.
pub const HEAP: u32 = 1 << 9;
/// Instances can be part of a cycle.
pub const TRACKED: u32 = 1 << 10;
/// An exact instance never changes, so a template's copies share it if they can share all that it refers to.
pub const IMMUTABLE: u32 = 1 << 11;

pub(crate) const INHERITED: u32 = DICT | WEAKREFS | FINALIZER | SEQUENCE | MAPPING | MATCH_SELF | TRACKED;

/// Facts that depend on the class's attributes, and so hold for one version of it.
pub(crate) mod traits {
    /// Its `__getattribute__` is `object`'s.
    pub const PLAIN_GET: u32 = 1;
    pub const MODULE_GET: u32 = 1 << 1;
    pub const CLASS_GET: u32 = 1 << 2;
    /// Its `__setattr__` and `__delattr__` are `object`'s.
    pub const PLAIN_SET: u32 = 1 << 3;
    pub const HAS_GETATTR: u32 = 1 << 4;
    pub const HAS_GET: u32 = 1 << 5;
    /// It has `__set__` or `__delete__`.
    pub const HAS_SET: u32 = 1 << 6;
    /// Its `__new__` is `object`'s, and its instances have no payload.
    pub const PLAIN_NEW: u32 = 1 << 7;
    /// Its `__call__` is `type`'s.
    pub const CLASS_CALL: u32 = 1 << 8;
    /// Its `__hash__` is `object`'s.
    pub const IDENTITY_HASH: u32 = 1 << 9;
    /// It has no `__bool__` and no `__len__`.
    pub const ALWAYS_TRUE: u32 = 1 << 10;
    /// Its `__init__` is `object`'s.
    pub const PLAIN_INIT: u32 = 1 << 11;
    /// Its `__eq__` and `__ne__` are `object`'s.
    pub const IDENTITY_EQUALITY: u32 = 1 << 12;
    /// Its `__new__` and `__init__` are `BaseException`'s, which only record the arguments.
    pub const PLAIN_EXCEPTION: u32 = 1 << 13;
    /// `__class__` gives an instance's real class.
    pub const TRUE_CLASS: u32 = 1 << 14;
    /// Its `__eq__` and `__hash__` are `tuple`'s.
    pub const TUPLE_KEY: u32 = 1 << 15;
    /// It has `IDENTITY_EQUALITY`, and no built-in number, string or container would compare an instance's contents.
    pub const SOLITARY: u32 = 1 << 16;
}
