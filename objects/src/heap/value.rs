//! The eight-byte value.
//!
//! | Low bits | Meaning |
//! |---|---|
//! | `xx1` | a 63-bit integer |
//! | `x10` | a float, rotated so that two bits of its exponent are the tag; others and NaNs are boxed |
//! | `100` | a pointer to an object's header |
//! | `000` | `None`, a bool, `NotImplemented` or `Ellipsis`; all zeroes is no value at all |

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;

use super::count;
use super::image;
use super::object::Header;
use super::object::marks;
use crate::{Bool, Class, EllipsisType, Float, Int, NoneType, NotImplementedType, Ref, Thread, Type};

pub(crate) const POINTER_TAG: usize = 4;
const FLOAT_BIAS: u64 = 1 << 59 | 2 << 60;

/// An owned reference to any Python object. It may be used only on an attached thread of its interpreter.
#[repr(transparent)]
pub struct Value(NonNull<u8>);

/// The bits of a value or of an empty slot. It owns nothing, and may outlive what it points at.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Raw(pub(crate) *mut u8);

impl Raw {
    pub const EMPTY: Raw = Raw::from_bits(0);
    pub const NONE: Raw = Raw::from_bits(8);
    pub const FALSE: Raw = Raw::from_bits(16);
    pub const TRUE: Raw = Raw::from_bits(24);
    const NOT_IMPLEMENTED: Raw = Raw::from_bits(32);
    const ELLIPSIS: Raw = Raw::from_bits(40);

    #[inline(always)]
    pub(super) const fn from_bits(bits: usize) -> Raw {
        Raw(ptr::without_provenance_mut(bits))
    }

    #[inline(always)]
    pub fn bits(self) -> usize {
        self.0.addr()
    }

    /// The bits, for an atomic.
    #[inline(always)]
    pub fn as_pointer(self) -> *mut u8 {
        self.0
    }

    /// The bits as a plain word, for a table or a queue that may not hold pointers.
    #[inline(always)]
    pub fn to_word(self) -> u64 {
        self.0.expose_provenance() as u64
    }

    /// # Safety
    /// The word must come from [`Raw::to_word`].
    #[inline(always)]
    pub(crate) unsafe fn from_word(word: u64) -> Raw {
        Raw(ptr::with_exposed_provenance_mut(word as usize))
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.is_null()
    }

    #[inline(always)]
    pub fn is_object(self) -> bool {
        self.bits().wrapping_sub(POINTER_TAG) & 7 == 0
    }

    #[inline(always)]
    pub fn is_int(self) -> bool {
        self.bits() & 1 != 0
    }

    #[inline(always)]
    pub fn is_float(self) -> bool {
        self.bits().wrapping_sub(2) & 3 == 0
    }

    /// Meaningful only if `is_int`.
    #[inline(always)]
    pub fn int(self) -> i64 {
        self.bits() as i64 >> 1
    }

    /// Meaningful only if `is_float`.
    #[inline(always)]
    pub fn float(self) -> f64 {
        f64::from_bits((self.bits() as u64).rotate_right(4).wrapping_sub(FLOAT_BIAS))
    }

    #[inline(always)]
    pub fn from_int(number: i64) -> Option<Raw> {
        number.checked_add(number).map(|doubled| Raw::from_bits(doubled as usize | 1))
    }

    #[inline(always)]
    pub fn from_float(number: f64) -> Option<Raw> {
        let raw = Raw::from_bits(number.to_bits().wrapping_add(FLOAT_BIAS).rotate_left(4) as usize);
        (raw.is_float() && !number.is_nan()).then_some(raw)
    }

    #[inline(always)]
    pub fn from_bool(flag: bool) -> Raw {
        if flag { Raw::TRUE } else { Raw::FALSE }
    }

    #[inline(always)]
    pub(crate) fn header(self) -> *mut Header {
        self.0.wrapping_sub(POINTER_TAG).cast()
    }

    /// # Safety
    /// The caller must own the reference that these bits stand for, and gives it up.
    #[inline(always)]
    pub unsafe fn into_owned(self) -> Option<Value> {
        NonNull::new(self.0).map(Value)
    }

    /// # Safety
    /// The bits must not be empty, and the object must stay alive for `'a`.
    #[inline(always)]
    pub unsafe fn borrow<'a>(self) -> Borrowed<'a> {
        // SAFETY: the caller promises that the bits are not zero.
        Borrowed(ManuallyDrop::new(Value(unsafe { NonNull::new_unchecked(self.0) })), PhantomData)
    }

    /// A new reference.
    ///
    /// # Safety
    /// The bits must be empty or alive. Those that were loaded without a lock go through [`Peeked`](super::Peeked) first.
    #[inline(always)]
    pub unsafe fn to_owned(self) -> Option<Value> {
        NonNull::new(self.0).map(|bits| Value::clone(&ManuallyDrop::new(Value(bits))))
    }

    /// A new reference from a pointer that is not counted, unless its object is being destroyed.
    ///
    /// # Safety
    /// The bits must be empty, or point at an object that is allocated and that this thread may touch.
    pub unsafe fn revive(self) -> Option<Value> {
        // SAFETY: the caller's promise.
        self.is_object().then(|| unsafe { count::revive(self.header()) })?
    }

    /// Drops the reference. Empty bits are ignored.
    ///
    /// # Safety
    /// As for `into_owned`.
    #[inline(always)]
    pub unsafe fn release(self) {
        if self.is_object() {
            // SAFETY: the caller's promise.
            unsafe { count::decrement(self.header()) }
        }
    }

    /// As `release`, for an object that `try_release` has refused.
    ///
    /// # Safety
    /// As for `into_owned`, and the bits must point at an object.
    #[inline(always)]
    pub unsafe fn release_slowly(self) {
        // SAFETY: the caller's promise.
        unsafe { count::decrement_probably_last(self.header()) }
    }

    /// Counts one more reference, if that takes no call. Says no if the bits are empty.
    ///
    /// # Safety
    /// The bits must come from a counted slot, with no quiescent point and no drop since they were loaded.
    #[inline(always)]
    pub unsafe fn try_retain(self, t: &Thread) -> bool {
        // SAFETY: the caller's promise.
        if self.is_object() { count::try_increment(unsafe { &*self.header() }, t) } else { !self.is_empty() }
    }

    /// Does as `release` does, if that takes no call.
    ///
    /// # Safety
    /// As for `into_owned`, if it says yes.
    #[inline(always)]
    pub unsafe fn try_release(self, t: &Thread) -> bool {
        // SAFETY: the caller's promise.
        !self.is_object() || count::try_decrement(unsafe { &*self.header() }, t)
    }

    /// The class, if the bits point at an object.
    ///
    /// # Safety
    /// The bits must be empty, or a value that stays alive for `'a`.
    #[inline(always)]
    pub unsafe fn object_class<'a>(self) -> Option<&'a Type> {
        // SAFETY: the caller's promise.
        self.is_object().then(|| unsafe { (*self.header()).class() })
    }

    /// # Safety
    /// The bits must point at an object that holds a `T` and stays alive for `'a`.
    #[inline(always)]
    pub unsafe fn payload<'a, T>(self) -> &'a T {
        // SAFETY: the payload follows the header, inside the block that the bits point into.
        unsafe { &*self.0.add(size_of::<Header>() - POINTER_TAG).cast() }
    }

    /// The bits of the object that has this very payload, for comparing only.
    #[inline(always)]
    pub(crate) fn holder_of<T>(payload: &T) -> Raw {
        Raw::from_bits(ptr::from_ref(payload).addr().wrapping_sub(size_of::<Header>() - POINTER_TAG))
    }

    /// The payload, if the class is exactly `T`'s.
    ///
    /// # Safety
    /// The bits must be empty, or a value that stays alive for `'a`.
    #[inline(always)]
    pub unsafe fn exact_payload<'a, T: crate::Payload>(self) -> Option<&'a T> {
        // SAFETY: the caller's promise.
        unsafe { (self.is_object() && (*self.header()).class_pointer() == T::CLASS).then(|| self.payload()) }
    }

    /// As `exact_payload`, for any class whose payload is exactly a `T`.
    ///
    /// # Safety
    /// As for `exact_payload`.
    #[inline(always)]
    pub unsafe fn own_payload<'a, T: crate::Payload>(self) -> Option<&'a T> {
        // SAFETY: the caller's promise.
        unsafe { (self.object_class()?.layout.payload_class == T::CLASS).then(|| self.payload()) }
    }

    /// The class of a value that is not an object.
    pub fn immediate_class(self) -> &'static Type {
        match self {
            raw if raw.is_int() => Int::CLASS.get(),
            raw if raw.is_float() => Float::CLASS.get(),
            Raw::NONE => NoneType::CLASS.get(),
            Raw::NOT_IMPLEMENTED => NotImplementedType::CLASS.get(),
            Raw::ELLIPSIS => EllipsisType::CLASS.get(),
            _ => Bool::CLASS.get(),
        }
    }

    #[inline(always)]
    pub fn from_owned(value: Option<Value>) -> Raw {
        value.map_or(Raw::EMPTY, Value::into_raw)
    }
}

/// A value lent for `'a`. Unlike `&Value` it is the bits themselves, so an array of them can be lent as `&[Value]`.
#[repr(transparent)]
pub struct Borrowed<'a>(ManuallyDrop<Value>, PhantomData<&'a Value>);

impl std::ops::Deref for Borrowed<'_> {
    type Target = Value;

    #[inline(always)]
    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Borrowed<'_> {
    #[inline(always)]
    pub fn as_values(borrowed: &[Self]) -> &[Value] {
        // SAFETY: `Borrowed` is a transparent wrapper, and a shared slice gives no way to drop its items.
        unsafe { std::slice::from_raw_parts(borrowed.as_ptr().cast(), borrowed.len()) }
    }
}

impl Value {
    pub const NONE: Value = Value::constant(Raw::NONE);
    pub const TRUE: Value = Value::constant(Raw::TRUE);
    pub const FALSE: Value = Value::constant(Raw::FALSE);
    pub const NOT_IMPLEMENTED: Value = Value::constant(Raw::NOT_IMPLEMENTED);
    pub const ELLIPSIS: Value = Value::constant(Raw::ELLIPSIS);

    #[inline(always)]
    const fn constant(raw: Raw) -> Value {
        // SAFETY: no constant is zero.
        Value(unsafe { NonNull::new_unchecked(raw.0) })
    }

    /// `None`, to lend.
    #[inline(always)]
    pub fn none() -> &'static Value {
        const { &Value::NONE }
    }

    /// # Safety
    /// `header` must start an object that is whole before the value is used, and the caller gives up one reference.
    #[inline(always)]
    pub(crate) const unsafe fn from_header(header: *const Header) -> Value {
        // SAFETY: a tagged pointer is not zero.
        Value(unsafe { NonNull::new_unchecked(header.cast::<u8>().cast_mut().wrapping_add(POINTER_TAG)) })
    }

    #[inline(always)]
    pub(crate) fn small_int(number: i64) -> Option<Value> {
        Raw::from_int(number).map(Value::constant)
    }

    #[inline(always)]
    pub(crate) fn small_float(number: f64) -> Option<Value> {
        Raw::from_float(number).map(Value::constant)
    }

    #[inline(always)]
    pub fn raw(&self) -> Raw {
        Raw(self.0.as_ptr())
    }

    #[inline(always)]
    pub fn into_raw(self) -> Raw {
        ManuallyDrop::new(self).raw()
    }

    #[inline(always)]
    pub fn borrowed(&self) -> Borrowed<'_> {
        Borrowed(ManuallyDrop::new(Value(self.0)), PhantomData)
    }

    #[inline(always)]
    pub(crate) fn header(&self) -> Option<&Header> {
        // SAFETY: this reference keeps the object alive.
        self.raw().is_object().then(|| unsafe { self.0.sub(POINTER_TAG).cast().as_ref() })
    }

    /// Python's `is`.
    #[inline(always)]
    pub fn is(&self, other: &impl AsRef<Value>) -> bool {
        self.0 == other.as_ref().0
    }

    /// Tells it from every other live object. Programs see [`Value::identity`].
    #[inline]
    pub fn id(&self) -> usize {
        match self.header() {
            Some(header) if header.has(marks::NUMBERED) => image::original_id(self),
            Some(_) => self.raw().header().addr(),
            None => self.raw().bits(),
        }
    }

    #[inline(always)]
    pub fn is_none(&self) -> bool {
        self.raw() == Raw::NONE
    }

    #[inline(always)]
    pub fn is_not_implemented(&self) -> bool {
        self.raw() == Raw::NOT_IMPLEMENTED
    }

    /// Turns Python's `None` into Rust's.
    #[inline]
    pub fn unless_none(self) -> Option<Value> {
        (!self.is_none()).then_some(self)
    }

    #[inline(always)]
    pub fn as_bool(&self) -> Option<bool> {
        (self.raw() == Raw::TRUE || self.raw() == Raw::FALSE).then(|| self.raw() == Raw::TRUE)
    }

    /// An exact `int` that is stored inline.
    #[inline(always)]
    pub fn as_small_int(&self) -> Option<i64> {
        self.raw().is_int().then(|| self.raw().int())
    }

    #[inline(always)]
    pub fn class(&self) -> Ref<Type> {
        self.class_data().as_object().clone()
    }

    /// Whether `class` is exactly its class.
    #[inline(always)]
    pub fn has_class(&self, class: &Value) -> bool {
        self.class_data().as_object().is(class)
    }

    /// The class, uncounted. Do not hold it across a poll or a callback, which could assign `__class__` and collect.
    #[inline(always)]
    pub(crate) fn class_data(&self) -> &Type {
        match self.header() {
            Some(header) => header.class(),
            None => self.raw().immediate_class(),
        }
    }

    /// Whether other threads may reach this object.
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.header().is_some_and(Header::is_shared)
    }

    /// Whether this is the only reference to a local object.
    #[inline(always)]
    pub fn is_unique(&self) -> bool {
        self.header().is_some_and(|header| header.count.load(Relaxed) == 1)
    }

    /// Whether the value is inline, or an object that is never freed.
    #[inline(always)]
    pub fn is_immortal(&self) -> bool {
        self.header().is_none_or(|header| header.count.load(Relaxed) == count::IMMORTAL)
    }

    /// Like `is_immortal`, but false for the objects of an image. Two static strings are equal only if they are one object.
    #[inline(always)]
    pub fn is_static(&self) -> bool {
        self.is_immortal() && !self.header().is_some_and(|header| header.has(marks::FROZEN))
    }

    /// Exact for a local object. For a shared one it lags behind what running threads do.
    pub fn reference_count(&self) -> usize {
        self.header().map_or(i32::MAX, |header| match header.count.load(Relaxed) {
            count::IMMORTAL => i32::MAX,
            word => count::references(word),
        }) as usize
    }
}

impl Clone for Value {
    #[inline(always)]
    fn clone(&self) -> Value {
        if let Some(header) = self.header() {
            count::increment(header);
        }
        Value(self.0)
    }
}

impl Drop for Value {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `self` owned a reference.
        unsafe { self.raw().release() }
    }
}

impl AsRef<Value> for Value {
    #[inline(always)]
    fn as_ref(&self) -> &Value {
        self
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "<{} at {:#x}>", self.type_name(), self.id())
    }
}
