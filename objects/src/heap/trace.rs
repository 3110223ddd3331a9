//! Tracing, which visits the values that an object owns, and publishing, which is built on tracing. The same trait
//! copies an object out of an [`Image`](super::Image).

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{self};

use smallvec::SmallVec;

use super::memory::Charge;
use super::object::Header;
use super::{Raw, count, weak};
use crate::class::flags;
use crate::{Copied, Copier, Interned, Ref, Thread, Value};

/// A type that can list the values that it owns, like CPython's `tp_traverse`. Use `#[derive(Trace)]`.
///
/// # Safety
/// 1. `trace` visits each value that `self` owns exactly once, and no other.
/// 2. Once `trace` has run with `is_publishing`, `self` is safe to use from many threads, and publishes
///    whatever is later stored in it.
/// 3. Dropping `self` does nothing with its values but drop them: in a dead cycle, they may be gone already.
/// 4. Every value in what `copy_with` returns comes from the copier, and `copy_with` does not look into those values.
///    For the same `self`, it asks the copier for the same values each time.
pub unsafe trait Trace {
    const HOLDS_VALUES: bool;

    fn trace(&self, tracer: &mut Tracer<'_>);

    /// A copy for another interpreter, which shares nothing with `self` that either could change.
    fn copy_with(&self, copier: &mut Copier<'_>) -> Copied<Self>
    where
        Self: Sized;
}

/// Conflicts with the derived implementation for a type that has a `Drop` of its own: see duty 3 of [`Trace`].
pub trait MustNotImplementDrop {}

#[expect(drop_bounds)]
impl<T: Drop> MustNotImplementDrop for T {}

/// Compiles only for a field that `#[trace(skip)]` may skip.
#[inline(always)]
pub fn holds_no_values<T: Send + Sync>(field: &T) -> &T {
    field
}

pub struct Tracer<'a> {
    visit: &'a mut dyn FnMut(*mut Header),
    is_publishing: bool,
    /// Dicts that are still deferred should copy their entries.
    pub(crate) is_filling: bool,
}

impl<'a> Tracer<'a> {
    pub(crate) fn visiting(visit: &'a mut dyn FnMut(*mut Header)) -> Self {
        Self { visit, is_publishing: false, is_filling: false }
    }

    #[inline]
    pub fn is_publishing(&self) -> bool {
        self.is_publishing
    }

    /// # Safety
    /// The bits must be empty, or a reference that the traced object owns.
    #[inline(always)]
    pub unsafe fn visit(&mut self, raw: Raw) {
        if raw.is_object() {
            (self.visit)(raw.header());
        }
    }

    /// # Safety
    /// The object must be valid, and this thread must own it or have stopped the world.
    pub(crate) unsafe fn trace_object(&mut self, header: *mut Header) {
        // SAFETY: nothing changes the object meanwhile, and it owns its class, payload and slots.
        unsafe {
            let layout = &(*header).class().layout;
            if layout.flags & flags::HEAP != 0 {
                (self.visit)((*header).class_pointer().0.cast_mut().cast());
            }
            (layout.trace)(header, self);
            for slot in Header::slots(header) {
                self.visit(Raw(slot.load(Relaxed)));
            }
        }
    }
}

/// Marks an object as shared, and returns whether it was local until now.
#[inline]
fn mark_shared(header: &Header, is_counted_edge: bool) -> bool {
    let is_local = !header.is_shared();
    if is_local {
        count::share(header);
    } else if is_counted_edge {
        count::hand_over(header);
    }
    is_local
}

/// Publishes everything that `trace` visits, and all that it reaches.
#[inline(never)]
pub(crate) fn publish_with(trace: &mut dyn FnMut(&mut Tracer<'_>)) {
    publish_from(None, trace, 0);
}

/// Publishes what `next` reaches, or else what `trace` visits. `next` must be marked as shared already.
fn publish_from(mut next: Option<*mut Header>, trace: &mut dyn FnMut(&mut Tracer<'_>), depth: u32) {
    /// Once the work list is this long, recurse with a new list, so that a wide container needs little memory.
    const LONG: usize = 4096;
    const DEEPEST: u32 = 8;
    let mut work = SmallVec::<[*mut Header; 16]>::new();
    loop {
        // SAFETY: `Trace` visits only references that the traced object owns, so `header` is alive.
        let mut visit = |header: *mut Header| match mark_shared(unsafe { &*header }, true) {
            true if work.len() >= LONG && depth < DEEPEST => publish_from(Some(header), &mut |_| (), depth + 1),
            true => work.push(header),
            false => {}
        };
        let mut tracer = Tracer { visit: &mut visit, is_publishing: true, is_filling: false };
        match next {
            None => trace(&mut tracer),
            // SAFETY: the object was ours until just now, and no other thread can reach it before this returns.
            Some(header) => unsafe {
                tracer.trace_object(header);
                weak::each_linked_to(header, |linked| {
                    if mark_shared(&*linked, false) {
                        work.push(linked);
                    }
                });
            },
        }
        next = work.pop();
        if next.is_none() {
            return;
        }
    }
}

impl Value {
    /// Publishes this value and all that it reaches, so that it can be stored where other threads can load it.
    #[inline]
    pub fn publish(&self, _: &Thread) {
        self.publish_unchecked();
    }

    /// Like `publish`, without the `Thread` that proves it safe. The caller must hold no guard on a local object.
    #[inline(always)]
    pub(crate) fn publish_unchecked(&self) {
        match self.header() {
            Some(header) if header.is_shared() => count::hand_over(header),
            // An untracked object holds no values, and has no weak references.
            Some(header) if !header.class().has_flag(flags::TRACKED) => count::share(header),
            Some(_) => publish_with(&mut |tracer| self.trace(tracer)),
            None => {}
        }
    }
}

impl Thread {
    /// Publishes every value that `trace` visits.
    pub fn publish_with(&self, mut trace: impl FnMut(&mut Tracer<'_>)) {
        publish_with(&mut trace);
    }

    /// Publishes every value in `holder`.
    pub fn publish<T: Trace + ?Sized>(&self, holder: &T) {
        publish_with(&mut |tracer| holder.trace(tracer));
    }
}

// SAFETY: a value owns itself.
unsafe impl Trace for Value {
    const HOLDS_VALUES: bool = true;

    #[inline]
    fn trace(&self, tracer: &mut Tracer<'_>) {
        // SAFETY: `self` owns this reference.
        unsafe { tracer.visit(self.raw()) }
    }

    #[inline]
    fn copy_with(&self, copier: &mut Copier<'_>) -> Copied<Value> {
        Ok(copier.copy(self))
    }
}

// SAFETY: as for `Value`.
unsafe impl<T> Trace for Ref<T> {
    const HOLDS_VALUES: bool = true;

    #[inline]
    fn trace(&self, tracer: &mut Tracer<'_>) {
        self.as_value().trace(tracer);
    }

    #[inline]
    fn copy_with(&self, copier: &mut Copier<'_>) -> Copied<Ref<T>> {
        // SAFETY: a copy has its original's layout.
        Ok(unsafe { Ref::from_static(copier.copy(self.as_value()).into_raw().header().cast()) })
    }
}

macro_rules! holds_nothing {
    ($($($kind:ty),* => |$this:ident, $copier:pat_param| $copy:expr;)*) => {$($(
        // SAFETY: each of these types is `Send + Sync`, or owns only a string that is immortal or published.
        unsafe impl Trace for $kind {
            const HOLDS_VALUES: bool = false;

            #[inline(always)]
            fn trace(&self, _: &mut Tracer<'_>) {}

            #[inline]
            fn copy_with(&self, $copier: &mut Copier<'_>) -> Copied<Self> {
                let $this = self;
                Ok($copy)
            }
        }
    )*)*};
}

holds_nothing! {
    (), bool, char, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64, &'static str, crate::Name
        => |this, _| *this;
    String, dashu_int::IBig, crate::TextBuf => |this, _| this.clone();
    atomic::AtomicBool, atomic::AtomicU8, atomic::AtomicU32, atomic::AtomicU64, atomic::AtomicUsize,
    atomic::AtomicI32, atomic::AtomicI64, atomic::AtomicIsize => |this, _| this.load(Relaxed).into();
    Charge => |this, _| Charge::of(this.bytes());
    OnceLock<Interned> => |this, copier| match this.get() {
        Some(name) => Interned::new(copier.share(name), copier.thread()).into(),
        None => OnceLock::new(),
    };
}

macro_rules! holds_items {
    ($([$($generics:tt)*] $kind:ty => $items:ident, |$this:ident, $copier:ident| $copy:expr;)*) => {$(
        // SAFETY: the container owns its items, which change only through `&mut`.
        unsafe impl<T: Trace, $($generics)*> Trace for $kind {
            const HOLDS_VALUES: bool = T::HOLDS_VALUES;

            #[inline]
            fn trace(&self, tracer: &mut Tracer<'_>) {
                if T::HOLDS_VALUES {
                    self.$items().for_each(|item| item.trace(tracer));
                }
            }

            fn copy_with(&self, $copier: &mut Copier<'_>) -> Copied<Self> {
                let $this = self;
                $copy
            }
        }
    )*};
}

fn copy_items<'a, T: Trace + 'a>(
    items: impl ExactSizeIterator<Item = &'a T>,
    copier: &mut Copier<'_>,
) -> Copied<Vec<T>> {
    let mut copies = Vec::with_capacity(items.len());
    for item in items {
        copies.push(item.copy_with(copier)?);
    }
    Ok(copies)
}

holds_items! {
    [const N: usize] [T; N] => iter, |items, copier| {
        let mut copies = items.each_ref().map(|item| item.copy_with(copier));
        match copies.iter_mut().find_map(|copy| copy.as_ref().err()) {
            Some(refusal) => Err(*refusal),
            None => Ok(copies.map(|copy| copy.expect("none was refused"))),
        }
    };
    [] Vec<T> => iter, |items, copier| copy_items(items.iter(), copier);
    [] VecDeque<T> => iter, |items, copier| copy_items(items.iter(), copier).map(VecDeque::from);
    [] Option<T> => iter, |item, copier| item.as_ref().map(|item| item.copy_with(copier)).transpose();
    [K: Send + Sync + Clone + Ord] BTreeMap<K, T> => values, |map, copier| {
        map.iter().map(|(key, item)| Ok((key.clone(), item.copy_with(copier)?))).collect()
    };
    [K: Send + Sync + Clone + Eq + Hash, S: Send + Sync + BuildHasher + Default] HashMap<K, T, S> => values, |map, copier| {
        map.iter().map(|(key, item)| Ok((key.clone(), item.copy_with(copier)?))).collect()
    };
}

// SAFETY: a box owns its contents.
unsafe impl<T: Trace> Trace for Box<T> {
    const HOLDS_VALUES: bool = T::HOLDS_VALUES;

    fn trace(&self, tracer: &mut Tracer<'_>) {
        (**self).trace(tracer);
    }

    fn copy_with(&self, copier: &mut Copier<'_>) -> Copied<Self> {
        (**self).copy_with(copier).map(Box::new)
    }
}

// SAFETY: the items change only through `&mut`.
unsafe impl<T: Trace> Trace for [T] {
    const HOLDS_VALUES: bool = T::HOLDS_VALUES;

    #[inline]
    fn trace(&self, tracer: &mut Tracer<'_>) {
        if T::HOLDS_VALUES {
            self.iter().for_each(|item| item.trace(tracer));
        }
    }
}

macro_rules! holds_fields {
    ($(($($name:ident $index:tt),*))*) => {$(
        // SAFETY: a tuple owns its fields.
        unsafe impl<$($name: Trace),*> Trace for ($($name,)*) {
            const HOLDS_VALUES: bool = $($name::HOLDS_VALUES)||*;

            fn trace(&self, tracer: &mut Tracer<'_>) {
                $(self.$index.trace(tracer);)*
            }

            fn copy_with(&self, copier: &mut Copier<'_>) -> Copied<Self> {
                Ok(($(self.$index.copy_with(copier)?,)*))
            }
        }
    )*};
}

holds_fields!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
