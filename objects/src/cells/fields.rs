//! An instance's slots: its members, its dictionary and its inline attributes.
//!
//! A class numbers the attribute names that its instances use. An instance keeps their values in slots, which it must
//! fill in that order. When it cannot, or when `__dict__` is asked for, the values move permanently to a real
//! dictionary: their slots become empty and `filled` becomes `MOVED`.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crossbeam::utils::CachePadded;

use crate::class::flags;
use crate::heap::object::Header;
use crate::prelude::*;
use crate::sync::atomic::AtomicPtr;
use crate::sync::{Mutex, MutexGuard};
use crate::thread::{Access, observe};
use crate::{Peeked, Raw};

pub(crate) const MOST_INLINE_ATTRIBUTES: usize = 40;
pub(crate) const MOVED: u8 = u8::MAX;

/// Instances have no room for a lock, so each shared instance uses one of these, chosen by its address.
/// Each has its own cache line, so that threads which write to different instances do not slow each other.
static LOCKS: [CachePadded<Mutex<()>>; 256] = [const { CachePadded::new(Mutex::new(())) }; 256];

/// The slots of one object.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    header: &'a Header,
    slots: &'a [AtomicPtr<u8>],
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn of(object: &'a Value) -> Option<Fields<'a>> {
        // SAFETY: the borrow of `object` keeps it alive for `'a`.
        Some(Fields { header: object.header()?, slots: unsafe { Header::slots(object.raw().header()) } })
    }

    /// # Safety
    /// `object` must stay alive for `'a`. Its class must have given an attribute a `field`, which only classes with no
    /// payload and few slots do.
    #[inline(always)]
    pub unsafe fn of_plain(object: Raw) -> Fields<'a> {
        // SAFETY: with no payload, the slots follow the header.
        unsafe {
            let header = object.header();
            std::hint::assert_unchecked(!header.is_null() && !header.add(1).is_null());
            let slots = std::slice::from_raw_parts(header.add(1).cast(), usize::from((*header).slot_count));
            Fields { header: &*header, slots }
        }
    }

    #[inline(always)]
    pub fn slot_count(self) -> usize {
        self.slots.len()
    }

    /// The value, uncounted, or empty.
    #[inline(always)]
    pub fn peek(self, index: usize) -> Peeked {
        self.raw(index).into()
    }

    #[inline(always)]
    fn raw(self, index: usize) -> Raw {
        self.slots.get(index).map_or(Raw::EMPTY, |slot| Raw(slot.load(Acquire)))
    }

    #[inline]
    pub(crate) fn get(self, index: usize) -> Option<Value> {
        // SAFETY: the slot owns a reference to its value.
        unsafe { Peeked::load(|| self.peek(index)) }
    }

    /// Whether the attributes are in a real dictionary.
    #[inline(always)]
    pub fn has_dict(self) -> bool {
        self.header.filled.load(Acquire) == MOVED
    }

    /// As `can_set`, if the object is local.
    #[inline(always)]
    pub fn can_set_locally(self, index: usize, is_member: bool) -> bool {
        !self.header.is_shared() && self.can_set(index, is_member)
    }

    /// Whether the object has this slot, which is set already or is next in order.
    #[inline(always)]
    pub fn can_set(self, index: usize, is_member: bool) -> bool {
        index < self.slots.len()
            && (is_member || !self.peek(index).is_empty() || index >= usize::from(self.header.filled.load(Relaxed)))
    }

    /// Stores `value`, and returns the reference that the slot owned, or empty.
    ///
    /// # Safety
    /// `can_set_locally` must have returned true. Or else `can_set` has, and the caller holds the lock and has
    /// published the value.
    #[inline(always)]
    pub unsafe fn set_locally(self, index: usize, is_member: bool, value: Value) -> Raw {
        let old = self.raw(index);
        if old.is_empty() && !is_member {
            self.header.filled.store(index as u8 + 1, Relaxed);
        }
        // SAFETY: `can_set` has checked the index.
        unsafe { self.slots.get_unchecked(index) }.store(value.into_raw().0, Release);
        old
    }

    #[inline(always)]
    fn lock(self) -> Option<MutexGuard<'static, ()>> {
        self.header
            .is_shared()
            .then(|| LOCKS[(ptr::from_ref(self.header).addr() >> 4).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56].lock())
    }

    /// Sets an inline attribute, and returns the old value. Returns `Err(value)` if the slot cannot be set.
    #[inline(always)]
    pub(crate) fn set_inline(self, index: usize, value: Value, t: &Thread) -> Result<Option<Value>, Value> {
        if self.header.is_shared() {
            value.publish(t);
        }
        let _guard = self.lock();
        if !self.can_set(index, false) {
            return Err(value);
        }
        // SAFETY: `can_set` passed. A shared object is locked and the value published. The slot owned the old
        // reference.
        Ok(unsafe { self.set_locally(index, false, value).into_owned() })
    }

    /// Like `set_inline`, for a member or an inline attribute.
    #[inline(always)]
    pub fn set(self, index: usize, is_member: bool, value: Value, t: &Thread) -> Result<Option<Value>, Value> {
        if is_member && index < self.slots.len() {
            Ok(self.swap(index, Some(value), t))
        } else {
            self.set_inline(index, value, t)
        }
    }

    pub(crate) fn take_inline(self, index: usize, t: &Thread) -> Option<Value> {
        let _guard = self.lock();
        self.swap(index, None, t)
    }

    #[inline]
    fn swap(self, index: usize, value: Option<Value>, t: &Thread) -> Option<Value> {
        let slot = self.slots.get(index)?;
        let old = if self.header.is_shared() {
            value.iter().for_each(|value| value.publish(t));
            slot.swap(Raw::from_owned(value).0, AcqRel)
        } else {
            let old = slot.load(Relaxed);
            slot.store(Raw::from_owned(value).0, Relaxed);
            old
        };
        // SAFETY: the slot owned that reference.
        unsafe { Raw(old).into_owned() }
    }

    /// Reports an access to an observer. Attribute accesses are reported elsewhere, by name, where they are looked up.
    #[inline(always)]
    fn observe(self, access: Access) {
        if self.header.is_shared() {
            observe(self.header, access);
        }
    }

    fn dict_index(self) -> Option<usize> {
        let class = self.header.class();
        class.has_flag(flags::DICT).then(|| class.member_count())
    }

    #[inline]
    pub(crate) fn dict(self) -> Option<Ref<Dict>> {
        self.get(self.dict_index()?)?.into_ref().ok()
    }

    /// Makes the dictionary if there is none. The caller holds the lock.
    fn move_to_dict(self, index: usize, t: &Thread) -> PyResult<Value> {
        if let Some(dict) = self.get(index) {
            return Ok(dict);
        }
        self.observe(Access::Write);
        let count = (index + 1..self.slots.len()).filter(|inline| !self.peek(*inline).is_empty()).count();
        let named = (index + 1..self.slots.len()).zip(self.header.class().inline_names());
        // SAFETY: the lock keeps the slot's value alive. `revive` is tried first, since a clone would revoke the
        // value's bias.
        let copy = |inline| unsafe { self.raw(inline).revive().or_else(|| self.raw(inline).to_owned()) };
        let dict = Dict::of_distinct_names(count, named.filter_map(|(inline, name)| Some((name, copy(inline)?))))?;
        // Install the dictionary first, so that a reader which finds a slot empty also finds the dictionary.
        self.swap(index, Some(dict.to_value()), t);
        self.header.filled.store(MOVED, Release);
        (index + 1..self.slots.len()).for_each(|inline| drop(self.swap(inline, None, t)));
        Ok(dict.into())
    }

    /// Makes the object an instance of another class with the same layout.
    pub(crate) fn set_class(self, class: &Ref<Type>, t: &Thread) -> PyResult<()> {
        let _guard = self.lock();
        if let Some(index) = self.dict_index() {
            self.move_to_dict(index, t)?;
        }
        self.observe(Access::Write);
        let class = class.to_value();
        if self.header.is_shared() {
            class.publish(t);
        }
        let old = self.header.class.swap(class.into_raw().header().cast(), AcqRel);
        // SAFETY: the header owned a reference to its class, unless that is immortal.
        t.world().classes.retire(unsafe { Value::from_header(old.cast()) }, t);
        Ok(())
    }
}

impl Value {
    /// Whether the object has a real `__dict__`, in which an attribute might hide one of the class's.
    #[inline(always)]
    pub fn has_moved_attributes(&self) -> bool {
        self.header().is_some_and(|header| header.filled.load(Acquire) == MOVED)
    }

    /// One of the slots that the class reserves with `members` or `__slots__`.
    #[inline]
    pub fn member(&self, index: usize) -> Option<Value> {
        let fields = Fields::of(self).filter(|_| index < self.class_data().member_count())?;
        fields.observe(Access::ReadKey(index as i64));
        fields.get(index)
    }

    /// Sets or empties a member, and returns the old value. Does nothing if there is no such member.
    #[inline]
    pub fn set_member(&self, index: usize, value: Option<Value>, t: &Thread) -> Option<Value> {
        let fields = Fields::of(self).filter(|_| index < self.class_data().member_count())?;
        fields.observe(Access::WriteKey(index as i64));
        fields.swap(index, value, t)
    }

    /// `__dict__`, made on demand, or `None` if instances of this class have none.
    pub fn instance_dict(&self, t: &Thread) -> PyResult<Option<Ref<Dict>>> {
        let Some((fields, index)) = Fields::of(self).and_then(|fields| Some((fields, fields.dict_index()?))) else {
            return Ok(None);
        };
        fields.observe(Access::ReadSize);
        if let Some(dict) = fields.dict() {
            return Ok(Some(dict));
        }
        let _guard = fields.lock();
        Ok(fields.move_to_dict(index, t)?.into_ref().ok())
    }

    /// `__dict__`, if it has been made. Inline attributes are not in it until then.
    #[inline]
    pub fn existing_dict(&self) -> Option<Ref<Dict>> {
        Fields::of(self)?.dict()
    }

    /// Like `existing_dict`, but uncounted. The result is also empty if the dict is still biased to another thread.
    #[inline(always)]
    pub fn peek_dict(&self) -> Raw {
        let fields = Fields::of(self).filter(|fields| fields.has_dict());
        // SAFETY: the pointer has just been loaded from a slot that owns a reference to it.
        fields.map_or(Raw::EMPTY, |fields| unsafe { fields.peek(self.class_data().member_count()).if_usable() })
    }

    /// Replaces `__dict__`. Does nothing if instances of this class have none.
    pub fn set_instance_dict(&self, dict: Ref<Dict>, t: &Thread) -> PyResult<()> {
        if let Some((fields, index)) = Fields::of(self).and_then(|fields| Some((fields, fields.dict_index()?))) {
            let _guard = fields.lock();
            fields.move_to_dict(index, t)?;
            fields.observe(Access::Write);
            fields.swap(index, Some(dict.into()), t);
        }
        Ok(())
    }

    /// Assigns `__class__`. Returns false, and does nothing, unless the two classes have the same layout.
    pub fn set_class(&self, class: &Ref<Type>, t: &Thread) -> PyResult<bool> {
        match Fields::of(self).filter(|_| !self.is_immortal() && self.class_data().has_same_layout_as(class)) {
            Some(fields) => fields.set_class(class, t).map(|()| true),
            None => Ok(false),
        }
    }
}
