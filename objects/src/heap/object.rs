//! An object's layout in memory: the header, the payload, the payload's inline items, and then the slots.
//!
//! The slots are the class's members, then the instance dictionary if it has one, then inline attributes.

use std::alloc::{self, handle_alloc_error};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::pages::{self, LARGEST_BLOCK};
use super::{count, release};
use crate::class::flags;
use crate::sync::atomic::{AtomicI32, AtomicPtr, AtomicU8};
use crate::thread::{OwnedKind, current};
use crate::{Args, Copied, Copier, Object, Payload, PyResult, Thread, Tracer, Type, Value, memory_error};

/// Bits of `Header::marks`.
pub(crate) mod marks {
    pub const SHARED: u8 = 1;
    /// The object has its own allocation, outside any page.
    pub const LARGE: u8 = 2;
    pub const FINALIZED: u8 = 4;
    pub const HAS_WEAK_REFERENCES: u8 = 8;
    /// The object is a string in its interpreter's intern table.
    pub const INTERNED: u8 = 16;
    /// The object's cleanup did not fit in the queue: its finaliser if it is `FINALIZED`, and otherwise its
    /// weak-reference callback. The mark owns the reference that the queue would have held.
    pub const PARKED: u8 = 32;
    /// The object's `id()` is not its address. It is a serial number under the checker. Otherwise the object is a copy,
    /// and its original's id follows its slots.
    pub const NUMBERED: u8 = 64;
    /// Collections skip the object, because of `gc.freeze`, or because it is part of an image.
    pub const FROZEN: u8 = 128;
}

#[repr(C, align(16))]
pub(crate) struct Header {
    /// The count word: see [`count`].
    pub count: AtomicI32,
    pub marks: AtomicU8,
    /// The collector's generation and colour.
    pub generation: AtomicU8,
    /// The number of slots. `u8::MAX` means that there are at least that many, and the class has the number.
    pub slot_count: u8,
    /// One past the last inline attribute that was set.
    pub filled: AtomicU8,
    /// Owns a reference to the class, unless that is native. A free block keeps its free-list link here.
    pub class: AtomicPtr<Static<Type>>,
}

/// An immortal object outside the heap. This is also the layout of the start of any object that holds a `T`.
#[repr(C)]
pub struct Static<T> {
    pub(crate) header: Header,
    pub(crate) payload: T,
}

// SAFETY: immortal objects are never counted, and hold only immortal values.
unsafe impl<T> Sync for Static<T> {}

impl<T> Static<T> {
    pub(crate) const fn new(class: ClassPointer, payload: T) -> Self {
        let header = Header {
            count: AtomicI32::new(count::IMMORTAL),
            marks: AtomicU8::new(marks::SHARED),
            generation: AtomicU8::new(0),
            slot_count: 0,
            filled: AtomicU8::new(0),
            class: AtomicPtr::new(class.0.cast_mut()),
        };
        Self { header, payload }
    }

    pub fn to_value(&'static self) -> Value {
        // SAFETY: a `'static` `Static` is a valid, immortal object.
        unsafe { Value::from_header(ptr::from_ref(self).cast()) }
    }

    #[inline(always)]
    pub fn payload(&self) -> &T {
        &self.payload
    }
}

/// The address of a class. Only pointers to native classes, which are statics, leave this crate.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ClassPointer(pub(crate) *const Static<Type>);

// SAFETY: native classes are immortal.
unsafe impl Sync for ClassPointer {}
// SAFETY: as for `Sync`.
unsafe impl Send for ClassPointer {}

impl ClassPointer {
    /// Only for `#[class]`. It takes a pointer because a class's static may refer to itself.
    ///
    /// # Safety
    /// `class` must be the address of a static.
    #[doc(hidden)]
    pub const unsafe fn new(class: *const Static<Type>) -> Self {
        Self(class)
    }

    #[inline(always)]
    pub fn get(self) -> &'static Type {
        // SAFETY: a native class is a static. A heap class's pointer comes from an object that keeps the class alive.
        unsafe {
            let class = &raw const (*self.0).payload;
            std::hint::assert_unchecked(!class.is_null());
            &*class
        }
    }
}

pub type CallFn = fn(&Value, Args<'_>, &mut Thread) -> PyResult<Value>;

/// The memory layout of a class's instances, and the functions that handle them. It never changes.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The native class that declared the payload.
    pub(crate) payload_class: ClassPointer,
    /// The class whose payload is the first field of this one.
    pub(crate) extends: Option<ClassPointer>,
    /// Destroys an instance whose last reference has gone.
    pub(crate) destroy: unsafe fn(*mut Header),
    /// Drops only the payload.
    pub(crate) drop: Option<unsafe fn(*mut Header)>,
    pub(crate) trace: unsafe fn(*const Header, &mut Tracer<'_>),
    /// Copies the payload. The copy goes in the second object, or is dropped if that is null.
    pub(crate) copy: unsafe fn(*const Header, *mut Header, &mut Copier<'_>) -> Copied<()>,
    /// Readies a payload to be shared by an image's copies. It gets sole access.
    pub(crate) on_freeze: Option<unsafe fn(*mut u8)>,
    /// Calls an instance of exactly this class.
    pub(crate) call: Option<CallFn>,
    pub(crate) wants_finalizing: Option<fn(&Value) -> bool>,
    pub(crate) payload_size: u32,
    pub(crate) flags: u32,
    pub(crate) member_count: u16,
    /// The size of each inline item, or zero if there are none. The payload's last word is the number of items.
    pub(crate) item_size: u8,
}

impl Layout {
    pub const ROOT: Layout = Layout {
        payload_class: <Object as crate::Class>::CLASS,
        extends: None,
        destroy: release::destroy_any,
        drop: None,
        trace: |_, _| (),
        copy: |_, _, _| Ok(()),
        on_freeze: None,
        call: None,
        wants_finalizing: None,
        payload_size: 0,
        flags: 0,
        member_count: 0,
        item_size: 0,
    };

    /// The layout of a subclass.
    pub const fn derive(mut self, own_flags: u32, own_members: u16) -> Layout {
        self.flags = self.flags & flags::INHERITED | own_flags;
        self.member_count += own_members;
        self.call = None;
        self.destroy = release::destroy_any;
        if self.member_count > 0 || self.flags & (flags::DICT | flags::WEAKREFS | flags::FINALIZER | flags::HEAP) != 0 {
            self.flags |= flags::TRACKED;
        }
        self
    }

    pub const fn holding<T: Payload>(mut self, extends: bool) -> Layout {
        assert!(align_of::<T>() <= 16 && !(extends && self.item_size != 0));
        self.extends = if extends { Some(self.payload_class) } else { None };
        self.payload_class = T::CLASS;
        self.payload_size = size_of::<T>().next_multiple_of(8) as u32;
        self.drop = if std::mem::needs_drop::<T>() {
            // SAFETY: the caller passes an object of this layout that nothing will use again.
            Some(|header| unsafe { header.add(1).cast::<T>().drop_in_place() })
        } else {
            None
        };
        // SAFETY: the caller passes a live object of this layout.
        self.trace = |header, tracer| unsafe { (*header.add(1).cast::<T>()).trace(tracer) };
        // SAFETY: the caller passes a live object of this layout, and null or a new object of it with no payload yet.
        self.copy = |from, to, copier| unsafe {
            let payload = (*from.add(1).cast::<T>()).copy_with(copier)?;
            if !to.is_null() {
                to.add(1).cast::<T>().write(payload);
            }
            Ok(())
        };
        if !extends && self.fixed_slots() == 0 && self.flags & (flags::WEAKREFS | flags::FINALIZER) == 0 {
            self.destroy = release::destroy_bare::<T>;
        }
        if T::HOLDS_VALUES {
            self.flags |= flags::TRACKED;
        }
        self
    }

    pub(crate) const fn with_tail<T>(mut self) -> Layout {
        self.item_size = size_of::<T>() as u8;
        self
    }

    pub const fn called_by(mut self, call: CallFn) -> Layout {
        self.call = Some(call);
        self
    }

    pub const fn frozen_by(mut self, prepare: unsafe fn(*mut u8)) -> Layout {
        self.on_freeze = Some(prepare);
        self
    }

    pub const fn finalized_if(mut self, condition: fn(&Value) -> bool) -> Layout {
        self.wants_finalizing = Some(condition);
        self.destroy = release::destroy_any;
        self.flags |= flags::FINALIZER | flags::TRACKED;
        self
    }

    pub(crate) fn extends_class(&self, class: ClassPointer) -> bool {
        std::iter::successors(self.extends, |base| base.get().layout.extends).any(|base| base == class)
    }

    /// The number of slots for members and the instance dictionary.
    #[inline(always)]
    pub(crate) const fn fixed_slots(&self) -> usize {
        self.member_count as usize + (self.flags & flags::DICT != 0) as usize
    }
}

impl Header {
    #[inline(always)]
    pub fn class_pointer(&self) -> ClassPointer {
        ClassPointer(self.class.load(Acquire))
    }

    /// A class that `__class__` replaces is kept until the next full collection, so this borrow lasts until a poll.
    #[inline(always)]
    pub fn class(&self) -> &Type {
        self.class_pointer().get()
    }

    #[inline(always)]
    pub fn has(&self, mark: u8) -> bool {
        self.marks.load(Relaxed) & mark != 0
    }

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.has(marks::SHARED)
    }

    /// Whether the object is an exact `str` with an allocation of its own.
    #[inline(always)]
    pub fn is_long_text(&self) -> bool {
        self.has(marks::LARGE) && self.class_pointer() == <crate::Str as crate::Class>::CLASS
    }

    /// # Safety
    /// `header` must point at a valid object that stays alive for `'a`.
    #[inline(always)]
    pub unsafe fn slots<'a>(header: *const Header) -> &'a [AtomicPtr<u8>] {
        // SAFETY: `allocate` put this many slots after the payload and its items.
        unsafe {
            let layout = &(*header).class().layout;
            let count = match (*header).slot_count {
                0 => return &[],
                u8::MAX => layout.fixed_slots(),
                count => usize::from(count),
            };
            let mut start = header.add(1).byte_add(layout.payload_size as usize).cast::<AtomicPtr<u8>>();
            if layout.item_size != 0 {
                let items = start.cast::<usize>().sub(1).read();
                start = start.byte_add((items * usize::from(layout.item_size)).next_multiple_of(8));
            }
            std::slice::from_raw_parts(start, count)
        }
    }
}

/// Writes the header and empties the slots. The caller writes the payload before anything else sees the object.
#[inline(always)]
pub(super) fn allocate(
    class: &Type,
    layout: &Layout,
    item_bytes: usize,
    slot_count: usize,
    may_fail: bool,
) -> Option<*mut Header> {
    let slots_at = size_of::<Header>() + layout.payload_size as usize + item_bytes.next_multiple_of(8);
    let size = slots_at + slot_count * 8;
    let is_tracked = layout.flags & flags::TRACKED != 0;
    let is_large = size > LARGEST_BLOCK;
    let block = if is_large {
        pages::allocate_large(size, is_tracked, may_fail)
    } else {
        pages::allocate(size, is_tracked, may_fail)
    }?;
    let is_heap_class = layout.flags & flags::HEAP != 0;
    if layout.flags & flags::FINALIZER != 0 || (is_heap_class && class.has_finalizer()) {
        current().record_owner(block.addr().get(), if is_heap_class { OwnedKind::Instance } else { OwnedKind::Native });
    }
    let class_header = class.as_object().as_value().raw().header();
    // SAFETY: the block has room for the header and, at `slots_at`, the slots. The class is alive.
    unsafe {
        if is_heap_class {
            count::increment(&*class_header);
        }
        let header = block.cast::<Header>().as_ptr();
        header.write(Header {
            count: AtomicI32::new(1),
            marks: AtomicU8::new(if is_large { marks::LARGE } else { 0 }),
            generation: AtomicU8::new(0),
            slot_count: slot_count.min(usize::from(u8::MAX)) as u8,
            filled: AtomicU8::new(0),
            class: AtomicPtr::new(class_header.cast()),
        });
        let slots = block.add(slots_at).cast::<usize>();
        for index in 0..slot_count {
            // The write is volatile so that the compiler does not call `memset` for a word or two.
            slots.add(index).write_volatile(0);
        }
        Some(header)
    }
}

#[cold]
pub(crate) fn out_of_memory() -> ! {
    handle_alloc_error(alloc::Layout::new::<Header>())
}

#[inline(always)]
pub(crate) fn allocate_exact<T: crate::Class>() -> *mut Header {
    allocate(T::CLASS.get(), const { &T::LAYOUT }, 0, T::LAYOUT.fixed_slots(), false).unwrap_or_else(|| out_of_memory())
}

#[inline(never)]
pub(crate) fn allocate_fixed(class: &Type) -> *mut Header {
    allocate(class, &class.layout, 0, class.slots_for_new_instance(), false).unwrap_or_else(|| out_of_memory())
}

#[inline(never)]
pub(crate) fn try_allocate_fixed(class: &Type) -> Option<NonNull<Header>> {
    NonNull::new(allocate(class, &class.layout, 0, class.slots_for_new_instance(), true)?)
}

/// Allocates an object whose payload has `count` inline items. A `class` of `None` means exactly `T`'s class.
#[inline(always)]
pub(crate) fn allocate_with_items<T: Payload>(
    class: Option<&Type>,
    count: usize,
    may_fail: bool,
) -> PyResult<*mut Header> {
    let bytes = count.checked_mul(usize::from(T::LAYOUT.item_size)).filter(|bytes| *bytes < isize::MAX as usize / 2);
    let bytes = bytes.ok_or_else(memory_error)?;
    match class {
        None => allocate(T::CLASS.get(), const { &T::LAYOUT }, bytes, 0, may_fail),
        Some(class) => {
            super::reference::check_layout::<T>(class)?;
            allocate(class, &class.layout, bytes, class.layout.fixed_slots(), may_fail)
        }
    }
    .ok_or_else(memory_error)
}

/// # Safety
/// The object's contents must have been dropped, and nothing may use it again.
#[inline(always)]
pub(crate) unsafe fn free(header: *mut Header) {
    // SAFETY: the caller has given up the object, and an object that is not `LARGE` lies in a page.
    unsafe {
        if (*header).has(marks::LARGE | marks::SHARED) {
            free_large_or_shared(header);
        } else {
            pages::free(NonNull::new_unchecked(header.cast()));
        }
    }
}

/// # Safety
/// As for `free`.
#[inline(never)]
unsafe fn free_large_or_shared(header: *mut Header) {
    // SAFETY: the caller has given up the object. Another thread can have a stale pointer to it only if it died biased,
    // and then the block is retired instead of freed.
    unsafe {
        if (*header).has(marks::INTERNED) {
            current().world().interned.remove(NonNull::new_unchecked(header));
        }
        if count::is_biased((*header).count.load(Relaxed)) && !current().attachment.is_alone() {
            let size = if (*header).has(marks::LARGE) { pages::large_size(&*header) } else { 0 };
            current().attachment.retire(size, |retired| {
                (*header).class.store(std::mem::replace(&mut retired.objects.0, header).cast(), Relaxed);
            });
        } else {
            free_now(header);
        }
    }
}

/// # Safety
/// As for `free`, and no thread may hold a stale pointer to the object.
#[inline(always)]
unsafe fn free_now(header: *mut Header) {
    // SAFETY: the `LARGE` mark says which allocator the object came from.
    unsafe {
        let block = NonNull::new_unchecked(header.cast());
        if (*header).has(marks::LARGE) { pages::free_large(block) } else { pages::free(block) }
    }
}

/// The retired blocks of dead objects, linked through their class pointers so that retiring takes no memory.
#[derive(Default)]
pub(super) struct DeadObjects(*mut Header);

// SAFETY: any attached thread of the interpreter may free a block.
unsafe impl Send for DeadObjects {}

impl Drop for DeadObjects {
    fn drop(&mut self) {
        while !self.0.is_null() {
            // SAFETY: `free_large_or_shared` linked these blocks into a batch, which is dropped only after its epoch.
            unsafe {
                let next = (*self.0).class.load(Relaxed).cast();
                free_now(std::mem::replace(&mut self.0, next));
            }
        }
    }
}
