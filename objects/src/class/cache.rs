//! Finding an attribute in a class, and each thread's cache of the answers.
//!
//! An entry points at the attribute without counting it. That is sound while the class has the entry's version:
//! a class loses its version before any attribute goes, and the attribute then waits for an epoch, since filling the
//! entry has revoked any other thread's bias.
//! An entry does count its name, so that no other string takes that address.
//! The cache is the thread's own, so filling it writes to no shared memory.

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use super::flags::{self, traits};
use crate::Raw;
use crate::builtins::{Member, Property};
use crate::native::{Builtin, Kind};
use crate::prelude::*;
use crate::thread::unobserved;

const FEWEST_ENTRIES: usize = 256;
const MOST_ENTRIES: usize = 4096;
/// Longer names are not cached, so that the cache keeps little memory alive.
const LONGEST_NAME: usize = 256;
const SPELLINGS: usize = 128;
const NO_FIELD: u8 = u8::MAX;

/// How a class's attribute behaves when it is read through an instance.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Binding {
    Missing = 0,
    Plain,
    /// As a function does.
    Method,
    Descriptor,
    DataDescriptor,
    /// Its own class can change, so ask each time.
    Unknown,
}

/// A short cut for reading an instance's attribute.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Load {
    Slow = 0,
    /// The instance's `field`, if that is set.
    Field,
    /// The class's function, unless the instance has a real dictionary.
    Method,
    /// The class's value, unless the instance has a real dictionary.
    Plain,
    /// The class's data descriptor decides, and there is no `__getattr__` to ask if it fails.
    Descriptor,
    /// Whatever the module's dictionary has.
    Module,
    /// The object is a class, and an attribute of its own would come before its metaclass's.
    Class,
}

/// A short cut for writing an instance's attribute.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Store {
    Slow = 0,
    Inline,
    Member,
}

/// What one version of a class says about one name.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub struct Attribute {
    pub version: u64,
    name: Raw,
    /// Uncounted: use it before any drop, callback or poll.
    pub value: Raw,
    pub(crate) traits: u32,
    pub field: u8,
    pub binding: Binding,
    pub load: Load,
    pub store: Store,
}

/// It starts small, since most threads are short, and grows as it fills.
pub(crate) struct AttributeCache {
    /// Their number is a power of two, and at least 2.
    entries: Box<[Attribute]>,
    fills: usize,
    has_mortal_names: bool,
    /// The immortal names that other strings have lately been found to spell, by their hashes.
    spellings: Box<[Raw; SPELLINGS]>,
}

impl AttributeCache {
    pub fn new() -> AttributeCache {
        AttributeCache::with_entries(FEWEST_ENTRIES)
    }

    fn with_entries(count: usize) -> AttributeCache {
        // SAFETY: zeroes are a valid entry, whose empty name matches nothing.
        let entries = unsafe { Box::new_zeroed_slice(count).assume_init() };
        AttributeCache { entries, fills: 0, has_mortal_names: false, spellings: Box::new([Raw::EMPTY; SPELLINGS]) }
    }

    /// An entry is here or next door.
    #[inline(always)]
    fn place(&self, version: u64, name: Raw) -> usize {
        // Each run of a loom model must hit and miss at the same steps, but its classes get new versions.
        if cfg!(loom) {
            return 0;
        }
        ((name.bits() >> 4) ^ version as usize) & (self.entries.len() - 1)
    }

    /// As [`Str::find_interned`], which takes locks for a name that a program has built.
    #[inline(always)]
    fn interned(&mut self, name: &Ref<Str>) -> Option<Ref<Str>> {
        if name.as_value().is_static() {
            return Some(name.clone());
        }
        let spelling = &mut self.spellings[name.hash() as usize % SPELLINGS];
        // SAFETY: a spelling is empty or immortal.
        let known = unsafe { spelling.to_owned() }.and_then(|known| known.into_exact::<Str>().ok());
        known.filter(|known| known.as_bytes() == name.as_bytes()).or_else(|| {
            let found = Str::find_interned(name)?;
            if found.as_value().is_static() {
                *spelling = found.as_value().raw();
            }
            Some(found)
        })
    }

    /// Comes before the cache is dropped, while its thread is attached.
    pub fn forget_mortal_names(&mut self) {
        if std::mem::take(&mut self.has_mortal_names) {
            for entry in &mut self.entries {
                // SAFETY: the entry owned its name.
                unsafe { std::mem::replace(&mut entry.name, Raw::EMPTY).release() };
            }
        }
    }

    fn insert(&mut self, mut attribute: Attribute, name: Ref<Str>) {
        self.fills += 1;
        if self.fills > self.entries.len() && self.entries.len() < MOST_ENTRIES {
            self.forget_mortal_names();
            *self = AttributeCache::with_entries(4 * self.entries.len());
        }
        self.has_mortal_names |= !name.as_value().is_immortal();
        attribute.name = name.into_value().into_raw();
        // What was there moves next door, so that two busy names do not keep evicting each other.
        let place = self.place(attribute.version, attribute.name);
        let evicted = std::mem::replace(&mut self.entries[place], attribute);
        if !evicted.name.is_empty() {
            // SAFETY: the entry owned its name.
            unsafe { std::mem::replace(&mut self.entries[place ^ 1], evicted).name.release() };
        }
    }
}

impl Thread {
    /// What this thread remembers about an interned name in a class.
    #[inline(always)]
    pub fn cached_attribute(&self, class: &Type, name: Raw) -> Option<&Attribute> {
        let version = class.version();
        let place = self.attributes.place(version, name);
        // SAFETY: a place and its neighbour are within the entries.
        let at = |place: usize| unsafe { self.attributes.entries.get_unchecked(place) };
        let is_wanted = |entry: &&Attribute| entry.version == version && entry.name == name;
        Some(at(place)).filter(is_wanted).or_else(|| {
            std::hint::cold_path();
            Some(at(place ^ 1)).filter(is_wanted)
        })
    }
}

impl Attribute {
    /// Whether the class's `__getattribute__` is `object`'s.
    #[inline(always)]
    pub fn has_plain_get(&self) -> bool {
        self.traits & traits::PLAIN_GET != 0
    }

    /// Whether an entry in an instance's dictionary would be the answer.
    #[inline(always)]
    pub fn yields_to_instance(&self) -> bool {
        self.has_plain_get() && !matches!(self.binding, Binding::DataDescriptor | Binding::Unknown)
    }

    /// Whether an assignment would go to an instance's dictionary.
    #[inline(always)]
    pub fn is_set_in_instance(&self) -> bool {
        self.traits & traits::PLAIN_SET != 0 && !matches!(self.binding, Binding::DataDescriptor | Binding::Unknown)
    }

    /// Whether reading it through its class gives the value as it is.
    ///
    /// # Safety
    /// There must have been no drop, callback or poll since the entry was found.
    #[inline(always)]
    pub unsafe fn needs_no_binding(&self) -> bool {
        match self.binding {
            Binding::Plain | Binding::Method => true,
            // SAFETY: the caller's promise keeps the value alive.
            Binding::Unknown => unsafe { self.value.object_class() }
                .is_some_and(|class| class.known_traits().is_some_and(|found| found & traits::HAS_GET == 0)),
            _ => false,
        }
    }

    /// Whether instances have a slot for it.
    #[inline]
    pub fn has_field(&self) -> bool {
        self.field != NO_FIELD
    }

    #[inline]
    pub(crate) fn inline_field(&self) -> Option<usize> {
        (self.has_field() && self.binding != Binding::DataDescriptor).then_some(usize::from(self.field))
    }
}

impl Value {
    /// The getter of a `property`, if reading this attribute only calls that.
    #[inline]
    pub fn property_getter(&self, name: &Ref<Str>, t: &mut Thread) -> Option<Value> {
        let class = self.class_data();
        if t.cached_attribute(class, name.as_value().raw()).is_some_and(|known| known.load != Load::Descriptor) {
            return None;
        }
        let (attribute, value) = class.describe(name, t);
        value.filter(|_| attribute.load == Load::Descriptor)?.exact::<Property>()?.getter.get()
    }

    /// Whether the thread's cache shows that the object has a method of this name.
    #[inline(always)]
    pub(crate) fn has_known_method(&self, name: &Ref<Str>, t: &Thread) -> bool {
        let attribute = t.cached_attribute(self.class_data(), name.as_value().raw());
        attribute.is_some_and(|attribute| attribute.load == Load::Method) && !t.is_stepping()
    }

    /// The attribute or its absence, if the thread's cache and the object's own slots settle that.
    #[inline(always)]
    pub(crate) fn known_attr(&self, name: &Ref<Str>, t: &Thread) -> Option<Option<Value>> {
        let attribute = t.cached_attribute(self.class_data(), name.as_value().raw()).filter(|_| !t.is_stepping())?;
        if attribute.load == Load::Field {
            // SAFETY: the class has given the name a field.
            return unsafe { crate::Fields::of_plain(self.raw()) }.get(attribute.field.into()).map(Some);
        }
        if attribute.load == Load::Class
            && let Some(own) =
                self.downcast::<Type>().and_then(|class| t.cached_attribute(class, name.as_value().raw()))
        {
            let is_absent = [attribute, own].iter().all(|it| it.binding == Binding::Missing);
            // SAFETY: the class has the entry's version.
            return match unsafe { own.needs_no_binding().then(|| own.value.to_owned()) } {
                None if is_absent && attribute.traits & traits::HAS_GETATTR == 0 => Some(None),
                found => found,
            };
        }
        let is_final = attribute.traits & (traits::PLAIN_GET | traits::HAS_GETATTR) == traits::PLAIN_GET;
        (is_final && attribute.binding == Binding::Missing && !self.has_moved_attributes()).then_some(None)
    }
}

impl Binding {
    /// What can be said of `value` for good.
    fn of(value: &Value, t: &mut Thread) -> Binding {
        let class = value.class_data();
        match value.downcast::<Builtin>().map(|builtin| builtin.kind()) {
            Some(Kind::Method | Kind::Slot | Kind::SequenceSlot) => Binding::Method,
            Some(Kind::Getter | Kind::Field | Kind::Member) => Binding::DataDescriptor,
            Some(Kind::ClassMethod | Kind::ClassAttribute) => Binding::Descriptor,
            Some(Kind::Function | Kind::Constructor) => Binding::Plain,
            None if class.has_flag(flags::BINDS_SELF) => Binding::Method,
            None if class.is_heap_class() || value.is_exactly::<Module>() => Binding::Unknown,
            None => Binding::now(value, t),
        }
    }

    fn now(value: &Value, t: &mut Thread) -> Binding {
        match value.class_data().traits(t) {
            found if found & traits::HAS_SET != 0 => Binding::DataDescriptor,
            found if found & traits::HAS_GET != 0 => Binding::Descriptor,
            _ => Binding::Plain,
        }
    }
}

impl Type {
    /// The attribute of this class or a base, unbound.
    #[inline(always)]
    pub fn lookup(&self, name: &Ref<Str>, t: &mut Thread) -> Option<Value> {
        match t.cached_attribute(self, name.as_value().raw()) {
            // SAFETY: the class has the entry's version.
            Some(attribute) => unsafe { attribute.value.to_owned() },
            None => self.search(name, t).1,
        }
    }

    /// As `lookup`, with all that holds for as long as the class has that version.
    #[inline(always)]
    pub fn describe_version(&self, name: &Ref<Str>, t: &mut Thread) -> (Attribute, Option<Value>) {
        match t.cached_attribute(self, name.as_value().raw()) {
            // SAFETY: the class has the entry's version.
            Some(attribute) => (*attribute, unsafe { attribute.value.to_owned() }),
            None => self.search(name, t),
        }
    }

    /// As `describe_version`, but the binding is never `Unknown`.
    #[inline(always)]
    pub(crate) fn describe(&self, name: &Ref<Str>, t: &mut Thread) -> (Attribute, Option<Value>) {
        let (mut attribute, value) = self.describe_version(name, t);
        if let (Binding::Unknown, Some(value)) = (attribute.binding, &value) {
            attribute.binding = Binding::now(value, t);
        }
        (attribute, value)
    }

    /// The method resolution order of a class that a program made, uncounted: use it before any drop, callback or poll.
    #[inline(always)]
    fn peek_mro(&self) -> Option<&[Value]> {
        // SAFETY: the slot is counted, and both callers only compare the items.
        unsafe { self.as_heap_class()?.mro.peek().if_usable().exact_payload::<Tuple>() }.map(Tuple::items)
    }

    #[inline(never)]
    pub(super) fn inherits_from(&self, other: &Type) -> bool {
        match self.peek_mro() {
            Some(order) => order.iter().any(|ancestor| ancestor.is(other.as_object())),
            None => self.searches(other),
        }
    }

    #[inline(never)]
    fn searches(&self, other: &Type) -> bool {
        self.find_in_mro(|ancestor| std::ptr::eq(ancestor, other).then_some(())).is_some()
    }

    /// The class after `class` in this one's order, if what is left is that class's own order, as it nearly always is.
    #[inline]
    pub fn continuation_after(&self, class: &Value) -> Option<Ref<Type>> {
        // SAFETY: the result is counted at once.
        unsafe { self.peek_after(class) }.map(|next| next.as_object().clone())
    }

    /// As `continuation_after`, uncounted.
    ///
    /// # Safety
    /// The result must be used before any drop, callback or poll.
    #[inline(always)]
    pub unsafe fn peek_after(&self, class: &Value) -> Option<&Type> {
        let order = self.peek_mro()?;
        let rest = &order[order.iter().position(|ancestor| ancestor.is(class))? + 1..];
        // SAFETY: an order holds only classes, and keeps them alive.
        let next: &Type = unsafe { rest.first()?.raw().payload() };
        let is_same = match next.peek_mro() {
            Some(own) => own.len() == rest.len() && own.iter().zip(rest).all(|(own, listed)| own.is(listed)),
            None => next.has_native_mro(rest),
        };
        is_same.then_some(next)
    }

    #[inline(never)]
    fn has_native_mro(&self, order: &[Value]) -> bool {
        let own = self.native_mro();
        own.len() == order.len() && own.iter().zip(order).all(|(own, listed)| own.get().as_object().is(listed))
    }

    /// Whether `__class__` gives an instance's real class. It may say no when that is so.
    #[inline(always)]
    pub fn is_known_to_be_reported_truly(&self) -> bool {
        self.known_traits().is_some_and(|found| found & traits::TRUE_CLASS != 0)
    }

    #[inline(always)]
    pub(crate) fn known_traits(&self) -> Option<u32> {
        (self.version() != 0).then(|| self.traits.load(Relaxed))
    }

    /// Whether it has none of `__get__`, `__set__` and `__delete__`. It may say no when that is so.
    pub fn is_known_to_make_no_descriptors(&self) -> bool {
        self.known_traits().is_some_and(|found| found & (traits::HAS_GET | traits::HAS_SET) == 0)
    }

    /// Whether instances are true whatever they hold. It may say no when they are.
    #[inline(always)]
    pub fn is_always_true(&self) -> bool {
        self.known_traits().is_some_and(|found| found & traits::ALWAYS_TRUE != 0)
    }

    /// Whether instances equal only themselves, as far as this class has a say. It may say no when they do.
    #[inline(always)]
    pub fn compares_by_identity(&self) -> bool {
        self.known_traits().is_some_and(|found| found & traits::IDENTITY_EQUALITY != 0)
    }

    #[inline(always)]
    pub(crate) fn traits(&self, t: &Thread) -> u32 {
        if self.version() == 0 { self.find_traits(t) } else { self.traits.load(Relaxed) }
    }

    #[cold]
    fn find_traits(&self, t: &Thread) -> u32 {
        unobserved(|| t.world().classes.give_version(self).1)
    }

    #[inline(never)]
    fn search(&self, name: &Ref<Str>, t: &mut Thread) -> (Attribute, Option<Value>) {
        unobserved(|| self.search_and_remember(name, t))
    }

    #[inline(always)]
    fn search_and_remember(&self, name: &Ref<Str>, t: &mut Thread) -> (Attribute, Option<Value>) {
        // Only an interned string, or one that is never freed either, can stand for its text in the cache.
        let interned = t.attributes.interned(name).filter(|name| name.as_bytes().len() <= LONGEST_NAME);
        if let Some(attribute) = interned.as_ref().and_then(|name| t.cached_attribute(self, name.as_value().raw())) {
            // SAFETY: the class has the entry's version.
            return (*attribute, unsafe { attribute.value.to_owned() });
        }
        // If the class changes after this, the entry gets a version that is already dead.
        let (version, found) = match self.version() {
            0 => t.world().classes.give_version(self),
            version => (version, self.traits.load(Relaxed)),
        };
        let value = self.find_in_mro(|class| class.own_attribute(name));
        let binding = value.as_ref().map_or(Binding::Missing, |value| Binding::of(value, t));
        let member = value.as_ref().and_then(|value| Member::behind(value)?.index_in(self));
        let member = member.filter(|_| self.has_plain_fields());
        let inline = self
            .inline_names()
            .position(|known| known.as_bytes() == name.as_bytes())
            .map(|place| self.layout.fixed_slots() + place);
        let is_overridable = !matches!(binding, Binding::DataDescriptor | Binding::Unknown);
        let (field, store) = match (member, inline) {
            (Some(index), _) => (index as u8, Store::Member),
            (None, Some(index)) => (index as u8, if is_overridable { Store::Inline } else { Store::Slow }),
            (None, None) => (NO_FIELD, Store::Slow),
        };
        let load = match binding {
            Binding::Missing if found & traits::MODULE_GET != 0 => Load::Module,
            Binding::Missing | Binding::Plain | Binding::Method if found & traits::CLASS_GET != 0 => Load::Class,
            Binding::DataDescriptor if found & (traits::CLASS_GET | traits::HAS_GETATTR) == traits::CLASS_GET => {
                Load::Descriptor
            }
            _ if found & traits::PLAIN_GET == 0 => Load::Slow,
            _ if store != Store::Slow => Load::Field,
            Binding::Method => Load::Method,
            Binding::Plain => Load::Plain,
            Binding::DataDescriptor if found & traits::HAS_GETATTR == 0 => Load::Descriptor,
            _ => Load::Slow,
        };
        let attribute = Attribute {
            version,
            name: Raw::EMPTY,
            value: value.as_ref().map_or(Raw::EMPTY, Value::raw),
            traits: found,
            field,
            binding,
            load,
            store: if found & traits::PLAIN_SET == 0 { Store::Slow } else { store },
        };
        if let Some(name) = interned {
            t.attributes.insert(attribute, name);
        }
        (attribute, value)
    }
}
