//! The three ways in which a form can hold a value, and the reads that need no lock and no reference count.
//!
//! | Type | Counted | What the form may do with it |
//! |---|---|---|
//! | [`Owned`] | Yes | Keep it, store it or drop it |
//! | [`Borrow`] | No, but a register or a class keeps it alive | Look inside it, or count it |
//! | [`Peek`] | No, and another thread may have replaced it | Compare it, or try to count it |
//!
//! Each may be empty. A `Borrow<'a>` or a `Peek<'a>` borrows the [`Context`] for `'a`, so nothing leaves a register or a
//! slot, and the thread does not poll, until its last use.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::{ListIterator, TupleIterator};
use pyweft_objects::class::{Attribute, Load};
use pyweft_objects::prelude::*;
use pyweft_objects::{Borrowed, Fields, Immediate, Payload, Peeked, Raw};

use super::operands::assume::YES;
use super::operands::{Identifier, KeywordNames, Literal, Memo};
use super::operations::{LoadAttr, LoadGlobal};
use super::{Context, FieldSlot};

/// One counted reference, or nothing.
#[repr(transparent)]
pub struct Owned(Raw);

impl Owned {
    pub const EMPTY: Owned = Owned(Raw::EMPTY);

    /// # Safety
    /// `raw` must be empty, or a reference that the caller gives up.
    #[inline(always)]
    pub(super) unsafe fn new(raw: Raw) -> Owned {
        Owned(raw)
    }

    #[inline(always)]
    pub(super) fn raw(&self) -> Raw {
        self.0
    }

    #[inline(always)]
    pub(super) fn into_raw(self) -> Raw {
        ManuallyDrop::new(self).0
    }

    #[inline(always)]
    pub fn into_value(self) -> Option<Value> {
        // SAFETY: `self` owned the reference.
        unsafe { self.into_raw().into_owned() }
    }

    /// Whether dropping it changes a reference count.
    #[inline(always)]
    pub fn is_object(&self) -> bool {
        self.0.is_object()
    }
}

impl Drop for Owned {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `self` owned the reference.
        unsafe { self.0.release() }
    }
}

impl From<Value> for Owned {
    #[inline(always)]
    fn from(value: Value) -> Owned {
        Owned(value.into_raw())
    }
}

impl From<Option<Value>> for Owned {
    #[inline(always)]
    fn from(value: Option<Value>) -> Owned {
        Owned(Raw::from_owned(value))
    }
}

impl From<Immediate> for Owned {
    #[inline(always)]
    fn from(value: Immediate) -> Owned {
        Owned(value.raw())
    }
}

impl From<bool> for Owned {
    #[inline(always)]
    fn from(flag: bool) -> Owned {
        Immediate::bool(flag).into()
    }
}

impl From<&Literal> for Owned {
    #[inline(always)]
    fn from(literal: &Literal) -> Owned {
        Owned(literal.0)
    }
}

/// An uncounted value that stays whole for `'a`, or nothing.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Borrow<'a>(Raw, PhantomData<&'a Value>);

impl<'a> Borrow<'a> {
    pub const EMPTY: Borrow<'a> = Borrow(Raw::EMPTY, PhantomData);

    /// # Safety
    /// `raw` must be empty or alive. For all of `'a`, this thread must neither poll nor take a value out of any place.
    #[inline(always)]
    pub(super) unsafe fn new(raw: Raw) -> Borrow<'a> {
        Borrow(raw, PhantomData)
    }

    /// The bits, for comparing and for inline numbers.
    #[inline(always)]
    pub fn raw(self) -> Raw {
        self.0
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn value(&self) -> Option<&Value> {
        // SAFETY: the value is alive, and a `Value` has the same bits.
        (!self.is_empty()).then(|| unsafe { &*ptr::from_ref(self).cast() })
    }

    /// The payload, if the class is exactly `T`'s.
    #[inline(always)]
    pub fn exact<T: Payload>(self) -> Option<&'a T> {
        // SAFETY: the value is alive for `'a`.
        unsafe { self.0.exact_payload() }
    }

    /// As `exact`, for any class whose payload is a `T`.
    #[inline(always)]
    pub fn holding<T: Payload>(self) -> Option<&'a T> {
        // SAFETY: the value is alive for `'a`.
        unsafe { self.0.own_payload() }
    }

    /// As `holding`, if the object is immortal, and so may be used across a callback.
    #[inline(always)]
    pub fn immortal<T: Payload>(self) -> Option<&'static T> {
        // SAFETY: the reference is kept only if the object is never freed.
        unsafe { self.0.own_payload() }.filter(|_| self.value().is_some_and(Value::is_immortal))
    }

    /// The class, unless the value is inline.
    #[inline(always)]
    pub fn class(self) -> Option<&'a Type> {
        // SAFETY: the value is alive, and a class that `__class__` replaces is kept until after the next poll.
        unsafe { self.0.object_class() }
    }

    /// Whether it has a real `__dict__`, in which an attribute might hide one of the class's.
    #[inline(always)]
    pub fn has_dict(self) -> bool {
        self.value().is_some_and(Value::has_moved_attributes)
    }

    /// The instance's real `__dict__`, if it has one that this thread may look inside.
    #[inline(always)]
    pub fn dict(self) -> Option<&'a Dict> {
        // SAFETY: the object keeps its dictionary alive, and nothing replaces that during `'a`.
        unsafe { self.value()?.peek_dict().exact_payload() }
    }

    /// The object's slots, if `slot` is for its class.
    #[inline(always)]
    pub(super) fn fields(self, slot: FieldSlot) -> Option<Fields<'a>> {
        // SAFETY: the invariant of `FieldSlot`.
        slot.is_for(self.class()?).then(|| unsafe { Fields::of_plain(self.0) })
    }

    /// The attribute in `slot`. It is empty if it is not set, or if `slot` is for another class.
    #[inline(always)]
    pub fn field(self, slot: FieldSlot) -> Peek<'a> {
        self.fields(slot).map_or(Peek::EMPTY, |fields| Peek(fields.peek(slot.index()), PhantomData))
    }

    /// Counts a new reference.
    #[inline(always)]
    pub fn to_owned(self) -> Option<Value> {
        // SAFETY: the value is alive.
        unsafe { self.0.to_owned() }
    }
}

/// What a slot held a moment ago. If another thread owns the object, it may be dead already.
#[derive(Clone, Copy)]
pub struct Peek<'a>(Peeked, PhantomData<&'a Value>);

impl<'a> Peek<'a> {
    pub const EMPTY: Peek<'a> = Peek(Peeked::EMPTY, PhantomData);

    /// # Safety
    /// `peeked` must have just been loaded from a counted slot, and `'a` must be as for [`Borrow::new`].
    #[inline(always)]
    pub(super) unsafe fn new(peeked: Peeked) -> Peek<'a> {
        Peek(peeked, PhantomData)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub(super) fn is_object(self) -> bool {
        self.0.is_object()
    }

    #[inline(always)]
    pub(super) fn bits(self) -> usize {
        self.0.bits()
    }

    /// The value, if this thread may look inside it as things are. Otherwise empty.
    #[inline(always)]
    pub fn if_usable(self) -> Borrow<'a> {
        // SAFETY: there is no drop and no poll during `'a`.
        unsafe { Borrow::new(self.0.if_usable()) }
    }

    /// The value, after taking any other thread's bias from it. `None` if it has died.
    #[inline(always)]
    pub(super) fn secure(self) -> Option<Borrow<'a>> {
        // SAFETY: there is no drop and no poll during `'a`.
        unsafe { self.0.secure().map(|raw| Borrow::new(raw)) }
    }
}

impl<'a> From<Borrow<'a>> for Peek<'a> {
    #[inline(always)]
    fn from(value: Borrow<'a>) -> Peek<'a> {
        Peek(value.0.into(), PhantomData)
    }
}

/// What the thread's attribute cache says about one name in a class's present version.
#[derive(Clone, Copy)]
pub struct Known<'a>(&'a Attribute);

impl std::ops::Deref for Known<'_> {
    type Target = Attribute;

    #[inline(always)]
    fn deref(&self) -> &Attribute {
        self.0
    }
}

impl<'a> Known<'a> {
    /// The class's own value for the name, unbound.
    #[inline(always)]
    pub fn value(self) -> Borrow<'a> {
        // A class loses its version before an attribute goes, and the attribute then waits until this thread has polled.
        Borrow(self.0.value, PhantomData)
    }

    /// Whether reading it through its class gives the value as it is.
    #[inline(always)]
    pub fn needs_no_binding(self) -> bool {
        // SAFETY: there is no drop and no poll during `'a`.
        unsafe { self.0.needs_no_binding() }
    }
}

impl Identifier {
    #[inline(always)]
    pub fn text(&self) -> &Str {
        // SAFETY: linking found a string, which the code keeps alive.
        unsafe { self.raw().payload() }
    }

    #[inline(always)]
    pub fn value(&self) -> Borrowed<'_> {
        // SAFETY: as in `text`.
        unsafe { self.raw().borrow() }
    }
}

impl KeywordNames {
    #[inline(always)]
    pub fn names(&self) -> &[Value] {
        // SAFETY: it is empty or a constant, which the code keeps alive.
        unsafe { { self.0 }.exact_payload::<Tuple>() }.map_or(&[], Tuple::items)
    }
}

/// Reads. Each result borrows the context, which is what makes it sound.
impl Context<'_> {
    #[inline(always)]
    pub fn borrow<'a>(&'a self, value: &'a Value) -> Borrow<'a> {
        Borrow(value.raw(), PhantomData)
    }

    /// Counts a new reference, if there is a value and that takes no call.
    #[inline(always)]
    pub fn try_own<'a>(&self, value: impl Into<Peek<'a>>) -> Option<Owned> {
        // SAFETY: there has been no drop and no poll since the load.
        unsafe { value.into().0.try_own(self.thread()) }.map(Owned)
    }

    /// Undoes `try_own`, which takes no call either.
    #[inline(always)]
    pub fn disown(&mut self, value: Owned) {
        // SAFETY: the reference is owned. If it is the last one, this leaks it.
        unsafe { value.into_raw().try_release(self.thread()) };
    }

    #[inline(always)]
    pub fn peek_slot<'a>(&'a self, slot: &'a Slot) -> Peek<'a> {
        Peek(slot.peek(), PhantomData)
    }

    /// The item, or empty past the end.
    #[inline(always)]
    pub fn peek_item<'a>(&'a self, list: &'a List, index: usize) -> Peek<'a> {
        Peek(list.peek(index), PhantomData)
    }

    /// The value at a cached place, or empty unless `name` is its key.
    #[inline(always)]
    pub fn peek_entry<'a>(&'a self, dict: &'a Dict, place: usize, name: &Identifier) -> Peek<'a> {
        Peek(dict.peek_at(place, name.raw()), PhantomData)
    }

    /// See [`Dict::peek_identical`].
    #[inline(always)]
    pub fn peek_identical<'a>(&'a self, dict: &'a Dict, key: Borrow<'_>) -> Option<Peek<'a>> {
        Some(Peek(dict.peek_identical(key.value()?)?, PhantomData))
    }

    /// See [`Dict::peek_plainly`].
    #[inline(always)]
    pub fn peek_plainly<'a>(&'a self, dict: &'a Dict, key: Borrow<'_>) -> Option<Peek<'a>> {
        #[inline(never)]
        fn find(dict: &Dict, key: Borrow<'_>) -> Option<Peeked> {
            dict.peek_plainly(key.value()?)
        }
        Some(Peek(find(dict, key)?, PhantomData))
    }

    #[inline(always)]
    pub fn name<'a>(&'a self, name: &'a Identifier) -> Borrow<'a> {
        Borrow(name.raw(), PhantomData)
    }

    /// Steps the iterator, if there is a next item and counting it takes no call.
    #[inline(always)]
    pub fn try_next_in_list(&self, items: &ListIterator) -> Option<Owned> {
        // SAFETY: the item has just been loaded from the list.
        items.advance_if(|item| unsafe { item.try_own(self.thread()) }).map(Owned)
    }

    /// As `try_next_in_list`.
    #[inline(always)]
    pub fn try_next_in_tuple(&self, items: &TupleIterator) -> Option<Owned> {
        // SAFETY: the tuple keeps the item alive.
        items.advance_if(|item| unsafe { item.try_retain(self.thread()) }).map(Owned)
    }

    /// What the thread has cached about an interned name in `class`.
    #[inline(always)]
    pub fn known<'a>(&'a self, class: &Type, name: Raw) -> Option<Known<'a>> {
        self.thread().cached_attribute(class, name).map(Known)
    }

    /// As `known`, in the class of `object`. It also gives the attribute if that is in a slot or is the class's plain
    /// value, and otherwise an empty one.
    #[inline(always)]
    pub fn peek_attribute<'a>(&'a self, object: Borrow<'a>, name: &Identifier) -> Option<(Known<'a>, Peek<'a>)> {
        let attribute = self.known(object.class()?, name.raw())?;
        let value = match attribute.load {
            // SAFETY: the object's class has given the name a field.
            Load::Field => unsafe { Fields::of_plain(object.0) }.peek(attribute.field.into()),
            Load::Plain if !object.has_dict() => attribute.0.value.into(),
            _ => Peeked::EMPTY,
        };
        Some((attribute, Peek(value, PhantomData)))
    }

    /// See [`Type::peek_plain_initializer`].
    #[inline(always)]
    pub fn initializer<'a>(&'a self, class: &'a Type) -> Borrow<'a> {
        Borrow(class.peek_plain_initializer(self.thread()), PhantomData)
    }

    /// See [`Type::peek_after`].
    #[inline(always)]
    pub fn class_after<'a>(&'a self, searched: &'a Type, class: Borrow<'_>) -> Option<&'a Type> {
        // SAFETY: there is no drop and no poll during `'a`.
        unsafe { searched.peek_after(class.value()?) }
    }

    #[inline(always)]
    fn memo(&self, memo: Memo) -> &AtomicPtr<u8> {
        // SAFETY: linking made this entry of the pool.
        unsafe { &*self.frame().pool.add(memo.0.into()).cast() }
    }

    #[inline(always)]
    fn recall(&self, memo: Memo) -> Peek<'_> {
        // SAFETY: only the bits of a value are stored there.
        Peek(unsafe { std::mem::transmute::<*mut u8, Peeked>(self.memo(memo).load(Relaxed)) }, PhantomData)
    }

    /// Says no if the memo has another value, or if other interpreters run this code and could not use the value.
    fn memorise(&self, memo: Memo, value: &Value) -> bool {
        let (memo, bits) = (self.memo(memo), value.raw().as_pointer());
        match memo.load(Relaxed) {
            _ if self.frame().code().is_shared && !value.is_immortal() => false,
            known if known.is_null() => memo.compare_exchange(known, bits, Relaxed, Relaxed).is_ok(),
            known => known == bits,
        }
    }

    /// Caches the class's attribute as the operation's method. Says no if it has cached another function before.
    pub fn cache_method(&self, op: &LoadAttr, attribute: Known<'_>) -> bool {
        // SAFETY: a `Known` lasts only while its class keeps the value, and a method is never empty.
        let is_same = op.to.memo().is_some_and(|memo| self.memorise(memo, &*unsafe { attribute.0.value.borrow() }));
        is_same.then(|| op.cache.set_method_version(attribute.version)).is_some()
    }

    /// The cached method, if it is that of `object`'s class. It may be empty.
    #[inline(always)]
    pub fn cached_method<'a, const B: u8>(&'a self, op: &LoadAttr<B, YES>, object: Borrow<'a>) -> Option<Peek<'a>> {
        op.cache.has_method_of(object.class()?).then_some(())?;
        Some(self.recall(op.to.memo()?))
    }

    /// Caches the built-in that the operation names, unless a global shadows it or another value has been cached.
    pub fn cache_builtin(&mut self, op: &LoadGlobal) -> Option<()> {
        let (function, name) = (self.frame().function(), op.name.text());
        let keys = function.globals.as_value().exact::<Dict>()?.version_without(name, self.t)?;
        let (value, values) = function.builtins.exact::<Dict>()?.versioned_value(name, self.t)?;
        self.memorise(op.memo, &value).then(|| op.cache.set_versions(keys, values))
    }

    /// The cached built-in, or empty if it has changed or a global may shadow it.
    #[inline(always)]
    pub fn cached_builtin<const F: u8>(&self, op: &LoadGlobal<F>) -> Peek<'_> {
        let function = self.function();
        // A dict loses its version before a value leaves it, so the memo is as good as a load from the entry.
        match function.builtins.exact::<Dict>() {
            Some(builtins) if op.cache.is_for(&function.globals, builtins) => self.recall(op.memo),
            _ => Peek::EMPTY,
        }
    }
}
