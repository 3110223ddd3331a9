//! One value that can be replaced, and read without a lock.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::sync::atomic::{AtomicBool, AtomicPtr};
use crate::thread::{Access, observe};
use crate::{Copied, Copier, Payload, Peeked, Raw, Ref, Thread, Trace, Tracer, Value};

/// Holds a value or nothing.
#[derive(Default)]
pub struct Slot {
    bits: AtomicPtr<u8>,
    is_shared: AtomicBool,
    owns: PhantomData<Value>,
}

impl Slot {
    pub const VALUE_OFFSET: usize = std::mem::offset_of!(Slot, bits);

    pub const fn empty() -> Slot {
        Slot { bits: AtomicPtr::new(std::ptr::null_mut()), is_shared: AtomicBool::new(false), owns: PhantomData }
    }

    #[inline]
    pub fn new(value: impl Into<Value>) -> Slot {
        Slot::from(Some(value.into()))
    }

    /// The contents, uncounted.
    #[inline(always)]
    pub fn peek(&self) -> Peeked {
        self.raw().into()
    }

    #[inline(always)]
    fn raw(&self) -> Raw {
        Raw(self.bits.load(Acquire))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        if self.is_shared.load(Relaxed) {
            observe(self, Access::Read);
        }
        self.peek().is_empty()
    }

    #[inline]
    pub fn get(&self) -> Option<Value> {
        if self.is_shared.load(Relaxed) {
            observe(self, Access::Read);
        }
        // SAFETY: the slot owns a reference to its value.
        unsafe { Peeked::load(|| self.peek()) }
    }

    #[inline]
    pub fn get_or_none(&self) -> Value {
        self.get().unwrap_or(Value::NONE)
    }

    /// The contents, if they are a `T`.
    #[inline]
    pub fn get_as<T: Payload>(&self) -> Option<Ref<T>> {
        self.get()?.into_ref().ok()
    }

    #[inline]
    pub fn replace(&self, value: Option<Value>, t: &Thread) -> Option<Value> {
        let old = if self.is_shared.load(Relaxed) {
            observe(self, Access::Write);
            value.iter().for_each(|value| value.publish(t));
            Raw(self.bits.swap(Raw::from_owned(value).0, AcqRel))
        } else {
            let old = self.raw();
            self.bits.store(Raw::from_owned(value).0, Relaxed);
            old
        };
        // SAFETY: the slot owned that reference.
        unsafe { old.into_owned() }
    }

    #[inline]
    pub fn set(&self, value: impl Into<Value>, t: &Thread) {
        self.replace(Some(value.into()), t);
    }

    #[inline]
    pub fn take(&self, t: &Thread) -> Option<Value> {
        self.replace(None, t)
    }

    /// Returns the contents, first storing `value` if the slot is empty. Racing threads all get the same result.
    pub fn get_or_insert(&self, value: impl Into<Value>, t: &Thread) -> Value {
        let value = value.into();
        if self.is_shared.load(Relaxed) {
            value.publish(t);
        }
        loop {
            if let Some(present) = self.get() {
                return present;
            }
            let kept = value.clone();
            if self.bits.compare_exchange(Raw::EMPTY.0, value.raw().0, AcqRel, Acquire).is_ok() {
                std::mem::forget(value);
                return kept;
            }
        }
    }
}

impl From<Option<Value>> for Slot {
    #[inline]
    fn from(value: Option<Value>) -> Slot {
        Slot { bits: AtomicPtr::new(Raw::from_owned(value).0), is_shared: AtomicBool::new(false), owns: PhantomData }
    }
}

impl Drop for Slot {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the slot owned that reference.
        drop(unsafe { Raw(*self.bits.get_mut()).into_owned() });
    }
}

// SAFETY: the slot owns its contents. Once it is shared, `replace` publishes and swaps atomically.
unsafe impl Trace for Slot {
    const HOLDS_VALUES: bool = true;

    #[inline]
    fn trace(&self, tracer: &mut Tracer<'_>) {
        if tracer.is_publishing() {
            self.is_shared.store(true, Relaxed);
        }
        // SAFETY: the slot owns this reference, or is empty.
        unsafe { tracer.visit(self.raw()) }
    }

    #[inline]
    fn copy_with(&self, copier: &mut Copier<'_>) -> Copied<Slot> {
        // SAFETY: the slot owns this reference, or is empty.
        Ok(unsafe { copier.copy_raw(self.raw()).into_owned() }.into())
    }
}
