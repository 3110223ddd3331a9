//! Weak references.
//!
//! The interpreter has a table of the weak references to each target. A target and its weak references are either all
//! local or all shared. Loading a weak reference takes its lock, and takes a reference to the target only if the
//! target's count is not zero. The thread that destroys the target takes the same lock to clear the pointer, before the
//! memory is freed.
//!
//! The table is sharded to avoid contention. A shard's lock is taken before a weak reference's lock, and no value is
//! dropped under either.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicUsize};

use crossbeam::utils::CachePadded;
use smallvec::SmallVec;

use super::count::revive;
use super::object::{Header, marks};
use super::pages::PAGE_ALIGNMENT;
use crate::class::flags;
use crate::prelude::*;
use crate::sync::atomic::AtomicPtr;
use crate::sync::{Mutex, MutexGuard};
use crate::thread::{Access, Cleanup, current};

/// The addresses of one target's weak references. None of them is counted.
#[derive(Default)]
struct Listing {
    /// Those of a native class that have no callback. They are few, since each is reused.
    plain: SmallVec<[usize; 2]>,
    /// The rest, oldest first. Each knows its place, and leaves a zero there when it goes.
    others: SmallVec<[usize; 2]>,
    vacant: usize,
}

impl Listing {
    fn iter(&self) -> impl DoubleEndedIterator<Item = *mut Header> {
        self.plain.iter().chain(&self.others).filter(|listed| **listed != 0).map(|listed| object_at(*listed))
    }

    fn add(&mut self, reference: &Ref<WeakRef>, is_plain: bool) -> PyResult<()> {
        let list = if is_plain { &mut self.plain } else { &mut self.others };
        memory::check(if list.len() == list.capacity() { 2 * size_of_val(&**list) } else { 0 })?;
        reference.place.store(list.len(), Relaxed);
        list.push(address(reference.as_value().raw().header()));
        Ok(())
    }

    /// # Safety
    /// The listing's shard must be locked, and `reference` must be a valid `WeakRef`.
    unsafe fn remove(&mut self, reference: *mut Header) {
        // SAFETY: the caller's promise, and a listed reference stays allocated while its shard is locked.
        let place_of = |reference: *mut Header| &unsafe { payload(reference) }.place;
        let place = self.others.get_mut(place_of(reference).load(Relaxed));
        let Some(place) = place.filter(|listed| **listed == address(reference)) else {
            return self.plain.retain(|listed| *listed != address(reference));
        };
        (*place, self.vacant) = (0, self.vacant + 1);
        if 2 * self.vacant > self.others.len() {
            self.others.retain(|listed| *listed != 0);
            self.others
                .iter()
                .enumerate()
                .for_each(|(place, listed)| place_of(object_at(*listed)).store(place, Relaxed));
            self.vacant = 0;
        }
    }
}

/// The listing for each target's address.
type Shard = foldhash::HashMap<usize, Listing>;

const SHARDS: usize = 32;

#[derive(Default)]
pub(crate) struct WeakTable(Box<[CachePadded<Mutex<Shard>>; SHARDS]>);

impl WeakTable {
    fn shard_for(target: *const Header) -> u8 {
        // Sharding by page tends to keep threads apart, since each thread allocates from its own pages.
        (target.addr() / PAGE_ALIGNMENT % SHARDS) as u8
    }

    fn lock(&self, shard: u8) -> MutexGuard<'_, Shard> {
        self.0[usize::from(shard)].lock()
    }

    fn lock_for(&self, target: *const Header) -> MutexGuard<'_, Shard> {
        self.lock(WeakTable::shard_for(target))
    }
}

/// A reference that does not keep its target alive.
#[derive(Trace)]
#[class(name = "ReferenceType", module = "weakref", subclassable, methods = [methods, comparisons, generic])]
pub struct WeakRef {
    /// The copier points a copy at its target later.
    #[trace(skip, copy = unlinked)]
    target: AtomicPtr<Header>,
    #[trace(skip, reset)]
    lock: Mutex<()>,
    /// The table's shard. It is stored because `unlink` must lock it even after another thread has cleared `target`.
    shard: u8,
    /// Its index in its target's listing. Used under the shard's lock.
    place: AtomicUsize,
    pub callback: Slot,
    /// The target's cached hash, or -1.
    pub hash: AtomicI64,
}

fn unlinked(_: &AtomicPtr<Header>, _: &Thread) -> Copied<AtomicPtr<Header>> {
    Ok(AtomicPtr::new(ptr::null_mut()))
}

fn address(header: *const Header) -> usize {
    header.expose_provenance()
}

fn object_at(address: usize) -> *mut Header {
    ptr::with_exposed_provenance_mut(address)
}

/// # Safety
/// The object must start with a `WeakRef` and stay allocated for `'a`.
unsafe fn payload<'a>(reference: *const Header) -> &'a WeakRef {
    // SAFETY: the payload follows the header.
    unsafe { &*reference.add(1).cast() }
}

impl WeakRef {
    /// Creates a weak reference to `target`, as an instance of `class`, whose payload must be a `WeakRef`.
    pub fn create(class: &Type, target: &Value, callback: Option<Value>, t: &Thread) -> PyResult<Ref<WeakRef>> {
        let Some(header) = target.header().filter(|header| header.class().has_flag(flags::WEAKREFS)) else {
            return Err(type_error(format!("cannot create weak reference to '{}' object", target.type_name())));
        };
        let has_callback = callback.is_some();
        let weak = WeakRef {
            target: AtomicPtr::new(target.raw().header()),
            lock: Mutex::new(()),
            shard: WeakTable::shard_for(header),
            place: 0.into(),
            callback: Slot::from(callback),
            hash: (-1).into(),
        };
        let reference = Ref::with_class(class, weak)?;
        if has_callback {
            t.record_owner(address(reference.as_value().raw().header()), crate::thread::OwnedKind::WeakReference);
        }
        if header.is_shared() && (t.world().is_threaded() || !target.is_immortal()) {
            reference.as_value().publish(t);
        }
        if !target.is_immortal() {
            header.marks.fetch_or(marks::HAS_WEAK_REFERENCES, Relaxed);
        }
        let mut table = t.world().weak.lock_for(header);
        let listed = memory::reserve_entry(&mut table).map(|()| table.entry(address(header)).or_default());
        let added = listed.and_then(|listed| listed.add(&reference, !has_callback && !class.is_heap_class()));
        drop(table);
        added.map(|()| reference)
    }

    /// The target, if it is still alive.
    pub fn get(&self, t: &Thread) -> Option<Value> {
        if t.world().is_threaded() && t.attachment.is_alone() {
            t.attachment.drain();
        }
        t.observe(&self.target, Access::Read);
        let _guard = self.lock.lock();
        let target = self.target.load(Relaxed);
        // SAFETY: the target's memory is not freed before this pointer has been cleared under the lock.
        if target.is_null() { None } else { unsafe { revive(target) } }
    }

    /// The live weak references to `target`: the plain ones, and then the others from the oldest on.
    pub fn all_to(target: &Value, t: &Thread) -> Vec<Ref<WeakRef>> {
        let Some(header) = target.header() else { return Vec::new() };
        let table = t.world().weak.lock_for(header);
        let listed = table.get(&address(header)).into_iter().flat_map(Listing::iter);
        // SAFETY: a listed weak reference stays allocated while its shard is locked. It is shared if its target is.
        listed.filter_map(|reference| unsafe { revive(reference) }?.into_ref().ok()).collect()
    }

    /// The first live weak reference to `target` that has no callback and exactly this native class.
    pub fn plain_to(target: &Value, class: &Type, t: &Thread) -> Option<Ref<WeakRef>> {
        let table = t.world().weak.lock_for(target.header()?);
        let mut listed = table.get(&address(target.header()?))?.plain.iter().map(|reference| object_at(*reference));
        // SAFETY: as in `all_to`.
        listed.find_map(|reference| unsafe {
            ptr::eq((*reference).class(), class).then(|| revive(reference)?.into_ref().ok())?
        })
    }
}

/// The target of a weak reference that no other thread can change, or null, and its place in that target's listing.
pub(super) fn peek_target(reference: &WeakRef) -> (*mut Header, usize) {
    (reference.target.load(Relaxed), reference.place.load(Relaxed))
}

/// Points a copy of a weak reference at its target.
///
/// # Safety
/// Both objects must be valid, and nothing may have used the reference. Both must be published before anything does.
pub(super) unsafe fn link_copy(reference: *mut Header, target: *mut Header) {
    // SAFETY: the caller's promise gives sole access to the reference, which starts with a `WeakRef`.
    unsafe {
        (*reference.add(1).cast::<WeakRef>()).shard = WeakTable::shard_for(target);
        let weak = payload(reference);
        weak.target.store(target, Relaxed);
        if (*target).count.load(Relaxed) != super::count::IMMORTAL {
            (*target).marks.fetch_or(marks::HAS_WEAK_REFERENCES, Relaxed);
        }
        let is_plain = weak.callback.peek().is_empty() && !(*reference).class().is_heap_class();
        let mut table = current().world().weak.lock_for(target);
        let listing = table.entry(address(target)).or_default();
        let list = if is_plain { &mut listing.plain } else { &mut listing.others };
        weak.place.store(list.len(), Relaxed);
        list.push(address(reference));
    }
}

/// Publishes the weak references to immortal objects, which a second thread could find through their targets.
pub(crate) fn publish_those_to_immortals(t: &Thread) {
    let mut references = Vec::new();
    for table in t.world().weak.0.iter().map(|shard| shard.lock()) {
        // SAFETY: listed objects stay allocated while the shard is locked, and the caller is or has stopped their
        // owner.
        unsafe {
            let to_shared = table.iter().filter(|(target, _)| (*object_at(**target)).is_shared());
            references.extend(to_shared.flat_map(|(_, listed)| listed.iter()).filter_map(|it| revive(it)));
        }
    }
    t.publish(&references);
}

/// Visits the objects that must be published together with this one: its weak references, and its weak target.
///
/// # Safety
/// The object must be valid, and must have been local until the current publication began.
pub(crate) unsafe fn each_linked_to(header: *mut Header, mut visit: impl FnMut(*mut Header)) {
    // SAFETY: the linked objects were local to this thread too, so none is being destroyed.
    unsafe {
        if (*header).has(marks::HAS_WEAK_REFERENCES) {
            let table = current().world().weak.lock_for(header);
            table.get(&address(header)).into_iter().flat_map(Listing::iter).for_each(&mut visit);
        }
        if (*header).class().layout.payload_class == WeakRef::CLASS {
            let weak = payload(header);
            let _guard = weak.lock.lock();
            let target = weak.target.load(Relaxed);
            if !target.is_null() {
                visit(target);
            }
        }
    }
}

/// Takes a weak reference that is being destroyed off its target's list.
///
/// # Safety
/// The object must be valid, and its payload must start with a `WeakRef`.
pub(crate) unsafe fn unlink(reference: *mut Header) {
    // SAFETY: the caller guarantees a valid `WeakRef`.
    let weak = unsafe { payload(reference) };
    let mut table = current().world().weak.lock(weak.shard);
    let target = address(weak.target.swap(ptr::null_mut(), Relaxed));
    if let Some(listed) = table.get_mut(&target) {
        // SAFETY: the shard is locked.
        unsafe { listed.remove(reference) };
        if listed.plain.is_empty() && listed.others.is_empty() {
            table.remove(&target);
        }
    }
}

/// Clears the weak references to `target`, and queues the callbacks, newest first, of those that `is_alive` accepts.
///
/// # Safety
/// The target must be allocated, and unreachable except through weak references.
pub(crate) unsafe fn clear_references_to(
    target: *mut Header,
    is_alive: impl Fn(&Header) -> bool,
    mut queue: impl FnMut(Cleanup),
) {
    // SAFETY: a listed reference is allocated while the table is locked.
    unsafe {
        if !(*target).has(marks::HAS_WEAK_REFERENCES) {
            return;
        }
        let mut table = current().world().weak.lock_for(target);
        for reference in table.remove(&address(target)).iter().flat_map(Listing::iter).rev() {
            let weak = payload(reference);
            current().observe(&weak.target, Access::Write);
            let guard = weak.lock.lock();
            weak.target.store(ptr::null_mut(), Relaxed);
            drop(guard);
            if !weak.callback.is_empty() && is_alive(&*reference) {
                revive(reference).map(Cleanup::WeakCallback).into_iter().for_each(&mut queue);
            }
        }
    }
}
