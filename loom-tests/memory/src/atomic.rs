//! The atomics. Every store also goes to the real memory, so that plain reads under a lock see it.

use std::ptr;
use std::sync::atomic::Ordering::{self, Relaxed};
use std::sync::atomic::{self as real};

use crate::{Word, check_allocated, word_at};

impl Word {
    fn compare_exchange(&self, old: u64, new: u64, success: Ordering, failure: Ordering) -> Result<u64, u64> {
        let outcome = self.modelled.compare_exchange(old ^ self.first, new ^ self.first, success, failure);
        outcome.map(|_| old).map_err(|found| found ^ self.first)
    }
}

macro_rules! atomic {
    ($name:ident $(<$parameter:ident>)?, $kind:ty, $to_bits:expr, $from_bits:expr) => {
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name$(<$parameter>)?(real::$name$(<$parameter>)?);

        impl$(<$parameter>)? From<$kind> for $name$(<$parameter>)? {
            fn from(value: $kind) -> Self {
                Self::new(value)
            }
        }

        impl$(<$parameter>)? $name$(<$parameter>)? {
            const TO_BITS: fn($kind) -> u64 = $to_bits;
            const FROM_BITS: fn(u64) -> $kind = $from_bits;

            pub const fn new(value: $kind) -> Self {
                Self(real::$name::new(value))
            }

            pub fn get_mut(&mut self) -> &mut $kind {
                self.0.get_mut()
            }

            /// Does `access`, which is a point where loom may switch threads, if the address is watched.
            fn watched<R>(&self, access: impl FnOnce(&Word) -> R) -> Option<R> {
                let address = ptr::from_ref(self).addr();
                let result = access(&*word_at(address, Self::TO_BITS(self.0.load(Relaxed)))?);
                check_allocated(address);
                Some(result)
            }

            fn mirror(&self, word: &Word, value: $kind) {
                word.last.set(Self::TO_BITS(value));
                self.0.store(value, Relaxed);
            }

            pub fn load(&self, order: Ordering) -> $kind {
                let seen = self.watched(|word| Self::FROM_BITS(word.modelled.load(order) ^ word.first));
                seen.unwrap_or_else(|| self.0.load(order))
            }

            pub fn store(&self, value: $kind, order: Ordering) {
                let store = |word: &Word| {
                    word.modelled.store(Self::TO_BITS(value) ^ word.first, order);
                    self.mirror(word, value);
                };
                self.watched(store).unwrap_or_else(|| self.0.store(value, order));
            }

            pub fn compare_exchange(
                &self,
                old: $kind,
                new: $kind,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$kind, $kind> {
                let exchange = |word: &Word| {
                    let outcome = word.compare_exchange(Self::TO_BITS(old), Self::TO_BITS(new), success, failure);
                    outcome.map(Self::FROM_BITS).map_err(Self::FROM_BITS).inspect(|_| self.mirror(word, new))
                };
                self.watched(exchange).unwrap_or_else(|| self.0.compare_exchange(old, new, success, failure))
            }

            pub fn fetch_update(
                &self,
                success: Ordering,
                failure: Ordering,
                mut change: impl FnMut($kind) -> Option<$kind>,
            ) -> Result<$kind, $kind> {
                let mut old = self.load(failure);
                while let Some(new) = change(old) {
                    match self.compare_exchange(old, new, success, failure) {
                        Ok(_) => return Ok(old),
                        Err(found) => old = found,
                    }
                }
                Err(old)
            }

            /// It starts from the newest value, since a read-modify-write never sees an older one.
            pub fn update(&self, success: Ordering, failure: Ordering, mut change: impl FnMut($kind) -> $kind) -> $kind {
                let mut old = self.0.load(Relaxed);
                while let Err(found) = self.compare_exchange(old, change(old), success, failure) {
                    old = found;
                }
                old
            }

            pub fn swap(&self, value: $kind, order: Ordering) -> $kind {
                self.update(order, Relaxed, |_| value)
            }
        }
    };
}

macro_rules! integers {
    ($($name:ident $kind:ty),*) => {$(
        atomic!($name, $kind, |value| value as u64, |bits| bits as $kind);

        impl $name {
            pub fn fetch_or(&self, bits: $kind, order: Ordering) -> $kind {
                self.update(order, Relaxed, |old| old | bits)
            }

            pub fn fetch_and(&self, bits: $kind, order: Ordering) -> $kind {
                self.update(order, Relaxed, |old| old & bits)
            }

            pub fn fetch_min(&self, other: $kind, order: Ordering) -> $kind {
                self.update(order, Relaxed, |old| old.min(other))
            }
        }
    )*};
}

integers!(AtomicU8 u8, AtomicU32 u32, AtomicU64 u64, AtomicUsize usize, AtomicI32 i32, AtomicI64 i64);
atomic!(AtomicBool, bool, u64::from, |bits| bits != 0);
atomic!(AtomicPtr<T>, *mut T, |it| it.expose_provenance() as u64, |bits| ptr::with_exposed_provenance_mut(
    bits as usize
));
