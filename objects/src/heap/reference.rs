//! References whose payload type is known.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr;

use super::object::{self, ClassPointer, Layout, Static};
use crate::{PyResult, Trace, Type, Value, type_error};

/// A Rust type that names a native Python class. `#[class]` implements it.
///
/// # Safety
/// `CLASS` must point at a static class made from `LAYOUT`.
pub unsafe trait Class: 'static {
    #[doc(hidden)]
    const CLASS: ClassPointer;
    #[doc(hidden)]
    const LAYOUT: Layout;

    #[inline(always)]
    fn class() -> &'static Ref<Type> {
        Self::CLASS.get().as_object()
    }
}

/// A class whose instances, and those of its subclasses, hold a `Self`.
///
/// # Safety
/// `LAYOUT` must describe `Self`.
pub unsafe trait Payload: Class + Trace + Sized {}

/// An owned reference to an object that holds a `T`.
#[repr(transparent)]
pub struct Ref<T>(Value, PhantomData<T>);

impl<T: Payload> Ref<T> {
    /// A new instance of exactly `T`'s class.
    #[inline(always)]
    pub fn new(payload: T) -> Self {
        Self::new_as::<T>(payload)
    }

    /// A new instance of exactly `C`, which must hold a `T`.
    #[inline(always)]
    pub fn new_as<C: Class>(payload: T) -> Self {
        assert!(C::LAYOUT.payload_class == T::CLASS);
        // `ManuallyDrop` leaves nothing to drop if allocation unwinds, so the compiler can build the payload in place.
        let payload = ManuallyDrop::new(payload);
        // SAFETY: the assertion shows that `C` holds exactly a `T`, and the object is newly allocated for `C`.
        unsafe { Self::finish(object::allocate_exact::<C>(), ManuallyDrop::into_inner(payload)) }
    }

    /// A new instance of `class`, as `__new__` makes it.
    #[inline]
    pub fn with_class(class: &Type, payload: T) -> PyResult<Self> {
        check_layout::<T>(class)?;
        let payload = ManuallyDrop::new(payload);
        let (header, payload) = (object::try_allocate_fixed(class), ManuallyDrop::into_inner(payload));
        let header = header.ok_or_else(crate::memory_error)?;
        // SAFETY: `check_layout` shows that the class holds exactly a `T`.
        Ok(unsafe { Self::finish(header.as_ptr(), payload) })
    }

    /// # Safety
    /// `header` must be newly allocated for a class that holds exactly a `T`.
    #[inline(always)]
    pub(crate) unsafe fn finish(header: *mut object::Header, payload: T) -> Self {
        // SAFETY: the payload follows the header, and the caller gives up the first reference.
        unsafe {
            header.add(1).cast::<T>().write(payload);
            Self(Value::from_header(header), PhantomData)
        }
    }
}

impl Type {
    /// A new instance of a class that holds no payload.
    #[inline]
    pub fn blank_instance(&self) -> Value {
        assert!(self.layout.payload_class == crate::Object::CLASS);
        // SAFETY: the assertion shows that there is no payload, so the new object is complete.
        unsafe { Value::from_header(object::allocate_fixed(self)) }
    }

    /// Like `blank_instance`, but returns `None` if memory has run out.
    #[inline]
    pub fn try_blank_instance(&self) -> Option<Value> {
        assert!(self.layout.payload_class == crate::Object::CLASS);
        // SAFETY: the assertion shows that there is no payload, so the new object is complete.
        object::try_allocate_fixed(self).map(|header| unsafe { Value::from_header(header.as_ptr()) })
    }
}

#[inline(always)]
pub(crate) fn check_layout<T: Payload>(class: &Type) -> PyResult<()> {
    if class.layout.payload_class == T::CLASS { Ok(()) } else { Err(wrong_layout(T::class(), class)) }
}

#[cold]
fn wrong_layout(base: &Type, class: &Type) -> crate::Raised {
    let (base, name) = (base.full_name(), class.full_name());
    let safe = class.layout.payload_class.get().full_name();
    type_error(format!("{base}.__new__({name}) is not safe, use {safe}.__new__()"))
}

impl<T> Ref<T> {
    /// # Safety
    /// The object must hold a `T`, and the result must not be dropped unless the caller owns a reference.
    pub(crate) const unsafe fn from_static(object: *const Static<T>) -> Self {
        // SAFETY: a `Static` starts with its header.
        Self(unsafe { Value::from_header(object.cast()) }, PhantomData)
    }

    #[inline(always)]
    pub fn as_value(&self) -> &Value {
        &self.0
    }

    #[inline(always)]
    pub fn to_value(&self) -> Value {
        self.0.clone()
    }

    #[inline(always)]
    pub fn into_value(self) -> Value {
        self.0
    }

    /// Python's `is`.
    #[inline(always)]
    pub fn is(&self, other: &impl AsRef<Value>) -> bool {
        self.0.is(other)
    }
}

impl<T> Deref for Ref<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: a `Ref<T>` is made only for an object whose payload starts with a `T`, and keeps it alive.
        unsafe { self.0.raw().payload() }
    }
}

impl<T> Clone for Ref<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T> AsRef<Value> for Ref<T> {
    #[inline(always)]
    fn as_ref(&self) -> &Value {
        &self.0
    }
}

impl<T> From<Ref<T>> for Value {
    #[inline(always)]
    fn from(reference: Ref<T>) -> Value {
        reference.0
    }
}

impl<T> From<&Ref<T>> for Value {
    #[inline(always)]
    fn from(reference: &Ref<T>) -> Value {
        reference.to_value()
    }
}

impl Value {
    /// A new instance of exactly `T`'s class.
    #[inline(always)]
    pub fn new<T: Payload>(payload: T) -> Value {
        Ref::new(payload).0
    }

    /// This object as a `T`, if it is an instance of `T`'s class or a subclass. Inline numbers hold no payload.
    #[inline(always)]
    pub fn downcast<T: Payload>(&self) -> Option<&Ref<T>> {
        let layout = &self.header()?.class().layout;
        let holds = layout.payload_class == T::CLASS || (layout.extends.is_some() && layout.extends_class(T::CLASS));
        // SAFETY: the payload starts with a `T`, and `Ref` is a transparent wrapper.
        holds.then(|| unsafe { &*ptr::from_ref(self).cast() })
    }

    /// This object as a `T`, if its class is exactly `T`'s.
    #[inline(always)]
    pub fn exact<T: Payload>(&self) -> Option<&Ref<T>> {
        // SAFETY: as in `downcast`.
        (self.header()?.class_pointer() == T::CLASS).then(|| unsafe { &*ptr::from_ref(self).cast() })
    }

    /// Like [`Value::downcast`], but takes ownership.
    #[inline]
    pub fn into_ref<T: Payload>(self) -> Result<Ref<T>, Value> {
        if self.downcast::<T>().is_some() { Ok(Ref(self, PhantomData)) } else { Err(self) }
    }

    /// Like [`Value::exact`], but takes ownership.
    #[inline(always)]
    pub fn into_exact<T: Payload>(self) -> Result<Ref<T>, Value> {
        if self.exact::<T>().is_some() { Ok(Ref(self, PhantomData)) } else { Err(self) }
    }

    /// Whether the class is `T`'s or derives from it. Hooks such as `__instancecheck__` play no part.
    #[inline]
    pub fn is_a<T: Class>(&self) -> bool {
        self.class_data().is_subclass_of(T::CLASS.get())
    }

    /// Whether the class is exactly `T`'s. Unlike [`Value::exact`], this also works for inline numbers.
    #[inline]
    pub fn is_exactly<T: Class>(&self) -> bool {
        ptr::eq(self.class_data(), T::CLASS.get())
    }
}

/// A class's uncounted pointer to its own object, so that a `&Type` can be turned into a `&Ref<Type>`.
pub(crate) struct SelfReference(std::cell::UnsafeCell<ManuallyDrop<Value>>);

impl SelfReference {
    pub const fn of_native(class: ClassPointer) -> Self {
        // SAFETY: a native class is immortal.
        Self(std::cell::UnsafeCell::new(ManuallyDrop::new(unsafe { Value::from_header(class.0.cast()) })))
    }

    pub const fn unset() -> Self {
        Self::of_native(<Type as Class>::CLASS)
    }

    /// # Safety
    /// `class` must be the object that holds `self`, and nothing may have borrowed `self` yet.
    pub unsafe fn point_at(&self, class: &Ref<Type>) {
        // SAFETY: nothing else looks at the cell, and the copy is never dropped.
        unsafe { self.0.get().cast::<Value>().write(ptr::read(class.as_value())) }
    }

    #[inline(always)]
    pub fn get(&self) -> &Ref<Type> {
        // SAFETY: the cell points at a class that lives at least as long as `self`, and is not written after
        // `point_at`.
        unsafe { &*self.0.get().cast() }
    }

    pub fn pointer(&self) -> ClassPointer {
        ClassPointer(self.get().as_value().raw().header().cast())
    }
}

// SAFETY: the pointer is uncounted, so there is nothing to trace.
unsafe impl Trace for SelfReference {
    const HOLDS_VALUES: bool = false;

    fn trace(&self, _: &mut crate::Tracer<'_>) {}

    fn copy_with(&self, _: &mut crate::Copier<'_>) -> crate::Copied<Self> {
        Ok(SelfReference::unset())
    }
}

/// Lets an immortal reference be kept in a static.
pub(crate) struct Immortal<T>(Ref<T>);

// SAFETY: immortal objects are immutable and never counted.
unsafe impl<T> Send for Immortal<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Immortal<T> {}

impl<T> Immortal<T> {
    pub fn leak(object: Ref<T>) -> &'static Immortal<T> {
        assert!(object.as_value().is_immortal());
        Box::leak(Box::new(Immortal(object)))
    }

    #[inline(always)]
    pub fn get(&self) -> &Ref<T> {
        &self.0
    }
}
