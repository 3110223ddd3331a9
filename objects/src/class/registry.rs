//! An interpreter's lists of classes: which derive from which, and whose versions depend on which.
//!
//! One lock covers each change together with taking the versions from the classes that it affects, and covers giving a
//! version out. So no version is ever given to a class that is half changed. A version depends on the very classes that a
//! lookup searches, which a metaclass's `mro` chooses, and which lag behind `__bases__` during an assignment.
//! Once there is a second thread every class is shared, since any thread can find it through `__subclasses__`.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use foldhash::{HashMap, HashSet};

use super::traits::traits_of;
use super::{HeapClass, Origin, flags};
use crate::cells::MOST_INLINE_ATTRIBUTES;
use crate::heap::SelfReference;
use crate::heap::count::revive;
use crate::heap::object::{ClassPointer, Layout};
use crate::prelude::*;
use crate::sync::ReentrantMutex;
use crate::{Latch, Raw};

const GENEROUS_INSTANCES: usize = 8;

#[derive(Default)]
struct Lists {
    /// For each class's address, the classes that name it as a base, in the order of listing. No class here is counted.
    subclasses: HashMap<usize, BTreeMap<u64, ClassPointer>>,
    /// For each class's address, where it is in `subclasses`.
    bases: HashMap<usize, Vec<(usize, u64)>>,
    listings: u64,
    /// For each class's address, the other classes that lose their versions when it changes.
    dependents: HashMap<usize, HashSet<ClassPointer>>,
    /// For each class's address, where it may be in `dependents`.
    ancestors: HashMap<usize, Vec<usize>>,
    /// References to the classes that `__class__` assignments have replaced since the last full collection.
    retired: HashSet<u64>,
    /// How many changes there have been that might alter some class's traits.
    special_changes: u64,
}

pub(crate) struct Classes {
    /// The lock is re-entrant because dropping a value under it may destroy a class.
    lists: ReentrantMutex<RefCell<Lists>>,
    /// Its critical section covers a whole assignment to `__bases__`.
    pub hierarchy: Latch,
}

impl Default for Classes {
    fn default() -> Classes {
        Classes { lists: ReentrantMutex::default(), hierarchy: Latch::shared() }
    }
}

fn address(class: &Type) -> usize {
    ptr::from_ref(class).addr()
}

/// The native classes that name each native class as a base, among those that have been used.
static NATIVE_SUBCLASSES: parking_lot::Mutex<Vec<ClassPointer>> = parking_lot::Mutex::new(Vec::new());

impl Lists {
    fn forget_bases(&mut self, class: &Type) {
        for base in self.bases.remove(&address(class)).into_iter().flatten() {
            let Some(siblings) = self.subclasses.get_mut(&base.0) else { continue };
            siblings.remove(&base.1);
            if siblings.is_empty() {
                self.subclasses.remove(&base.0);
            }
        }
    }

    fn forget_ancestors(&mut self, class: &Type) {
        for ancestor in self.ancestors.remove(&address(class)).into_iter().flatten() {
            self.dependents.get_mut(&ancestor).map(|dependents| dependents.remove(&class.this.pointer()));
        }
    }

    /// Records that the class's new version depends on each class in which a lookup would search.
    fn note_ancestors(&mut self, class: &Type, ancestors: Vec<usize>) {
        if self.ancestors.get(&address(class)).is_some_and(|known| *known != ancestors) {
            self.forget_ancestors(class);
        }
        if !ancestors.is_empty() {
            for ancestor in &ancestors {
                self.dependents.entry(*ancestor).or_default().insert(class.this.pointer());
            }
            self.ancestors.insert(address(class), ancestors);
        }
    }
}

impl Classes {
    pub fn give_version(&self, class: &Type) -> (u64, u32) {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let guard = self.lists.lock();
        if class.version() == 0 {
            Classes::note_ancestry(&guard, class);
            // A class is spared the search when only ordinary attributes have changed, as they do all the time for a counter.
            let now = guard.borrow().special_changes;
            if class.as_heap_class().is_none_or(|class| class.traits_found_at.swap(now, Relaxed) != now) {
                class.traits.store(traits_of(class), Relaxed);
            }
            let version = spread(LAST.fetch_add(1, Relaxed) + 1);
            if class.version.compare_exchange(0, version, Release, Relaxed).is_ok() {
                class.declare();
            }
        }
        (class.version(), class.traits.load(Relaxed))
    }

    fn note_ancestry(lists: &RefCell<Lists>, class: &Type) {
        let (mut ancestors, mut ancestry) = (Vec::new(), 0);
        class.find_in_mro(|ancestor| {
            ancestry |= ancestor.ancestry_bit();
            ancestors.extend((ancestor.is_heap_class() && !ptr::eq(ancestor, class)).then(|| address(ancestor)));
            None::<()>
        });
        class.ancestry.store(ancestry, Relaxed);
        lists.borrow_mut().note_ancestors(class, ancestors);
    }

    /// Runs `body` under the lock.
    pub fn locked<R>(&self, body: impl FnOnce() -> R) -> R {
        let _guard = self.lists.lock();
        body()
    }

    /// The lists for a copy of the interpreter. Its own classes will be listed after those of the image.
    pub fn for_copy(listings: u64) -> Classes {
        let classes = Classes::default();
        classes.lists.lock().borrow_mut().listings = listings;
        classes
    }

    pub fn listings(&self) -> u64 {
        self.lists.lock().borrow().listings
    }

    /// Completes a class that has just been copied. Do this for all such classes before any is adopted.
    ///
    /// # Safety
    /// Nothing may have used the class yet.
    pub unsafe fn introduce_copy(class: &Ref<Type>) {
        // SAFETY: this is the object that holds the payload, and nothing has seen it yet.
        unsafe { class.this.point_at(class) };
        class.as_heap_class().inspect(|class| {
            class.is_like_original.store(true, Relaxed);
            class.traits_found_at.store(u64::MAX, Relaxed);
        });
    }

    /// Lists a copy of `original`. It gets that class's version if lookups would still give the same answers, so that the
    /// inline caches in shared code hold for every copy.
    pub fn adopt_copy(&self, class: &Type, original: &Type) {
        let guard = self.lists.lock();
        class.as_heap_class().inspect(|heap| Classes::list_as(&guard, class, heap.listed_as.load(Relaxed)));
        let has_changed =
            |class: &Type| class.as_heap_class().filter(|it| !it.is_like_original.load(Relaxed)).map(drop);
        if has_changed(class).or_else(|| class.find_in_mro(has_changed)).is_none() {
            Classes::note_ancestry(&guard, class);
            class.version.store(original.version(), Release);
        }
    }

    /// Makes one change, after which nothing holds that was cached about the class or about one that searches it.
    /// It `is_special` unless it is to an attribute whose name does not start with two underscores.
    pub(super) fn change<R>(&self, class: &Type, is_special: bool, change: impl FnOnce() -> R) -> R {
        let guard = self.lists.lock();
        guard.borrow_mut().special_changes += u64::from(is_special);
        let dependents = guard.borrow_mut().dependents.remove(&address(class));
        dependents.into_iter().flatten().for_each(|dependent| dependent.get().version.store(0, Release));
        class.version.store(0, Release);
        class.as_heap_class().inspect(|class| class.is_like_original.store(false, Relaxed));
        change()
    }

    pub(super) fn list_under_bases(&self, class: &Type) {
        let guard = self.lists.lock();
        guard.borrow_mut().forget_bases(class);
        guard.borrow_mut().listings += 1;
        let listing = guard.borrow().listings;
        class.as_heap_class().inspect(|class| class.listed_as.store(listing, Relaxed));
        Classes::list_as(&guard, class, listing);
    }

    fn list_as(lists: &RefCell<Lists>, class: &Type, listing: u64) {
        let bases = class.bases();
        let lists = &mut *lists.borrow_mut();
        for base in bases.items().iter().filter_map(Value::downcast::<Type>) {
            lists.bases.entry(address(class)).or_default().push((address(base), listing));
            lists.subclasses.entry(address(base)).or_default().insert(listing, class.this.pointer());
        }
    }

    /// Takes a class that is being destroyed off every list.
    pub fn forget(&self, class: &Type) {
        let guard = self.lists.lock();
        let lists = &mut *guard.borrow_mut();
        lists.forget_bases(class);
        lists.forget_ancestors(class);
        lists.dependents.remove(&address(class));
    }

    fn revived(classes: &BTreeMap<u64, ClassPointer>) -> impl Iterator<Item = Ref<Type>> {
        // SAFETY: the caller holds the lock, under which a listed class is not freed.
        classes.values().filter_map(|class| unsafe { revive(class.0.cast()) }?.into_ref().ok())
    }

    pub fn all(&self) -> Vec<Ref<Type>> {
        self.lists.lock().borrow().subclasses.values().flat_map(Classes::revived).collect()
    }

    /// Keeps a class until the world is next stopped for a collection, since threads borrow it from its instances.
    pub fn retire(&self, class: Value, t: &Thread) {
        // Another thread may release it, with this one stopped.
        if class.is_shared() || t.world().is_threaded() {
            class.publish(t);
        }
        let is_new = self.lists.lock().borrow_mut().retired.insert(class.raw().to_word());
        if is_new {
            std::mem::forget(class);
        }
    }

    pub fn release_retired(&self) {
        let retired = std::mem::take(&mut self.lists.lock().borrow_mut().retired);
        // SAFETY: the set owned one reference to each.
        retired.into_iter().for_each(|word| drop(unsafe { Raw::from_word(word).into_owned() }));
    }
}

/// An odd multiplier keeps versions distinct, and scatters neighbours across the attribute cache.
fn spread(serial: u64) -> u64 {
    serial.wrapping_mul(0x9e37_79b9_7f4a_7c15) & ((1 << Type::VERSION_BITS) - 1)
}

/// The parts of a class statement that decide how instances are laid out.
pub struct NewClass {
    pub name: Ref<Str>,
    pub qualified_name: Ref<Str>,
    /// The base whose layout the new class extends.
    pub base: Ref<Type>,
    pub bases: Ref<Tuple>,
    /// The class takes it over and seals it.
    pub namespace: Ref<Dict>,
    /// How many `__slots__` it adds. Their indices start at the base's `member_count`.
    pub members: usize,
    /// `flags::DICT`, `flags::WEAKREFS` and `flags::SUBCLASSABLE`, as wanted.
    pub flags: u32,
}

impl Type {
    /// A class with no method resolution order yet: call [`Type::set_mro`] next.
    pub fn create(metaclass: &Type, parts: NewClass, t: &mut Thread) -> PyResult<Ref<Type>> {
        let members = u16::try_from(parts.members)
            .ok()
            .filter(|added| added.checked_add(parts.base.layout.member_count).is_some());
        let own_flags = parts.flags & (flags::DICT | flags::WEAKREFS | flags::SUBCLASSABLE) | flags::HEAP;
        // A metaclass's instances keep their attributes in their own namespace.
        let own_flags = if parts.base.payload_class().is(Type::class()) { own_flags & !flags::DICT } else { own_flags };
        let layout: Layout =
            parts.base.layout.derive(own_flags, members.ok_or_else(|| overflow_error("too many __slots__"))?);
        parts.namespace.seal();
        let class = HeapClass {
            name: Slot::new(parts.name),
            qualified_name: Slot::new(parts.qualified_name),
            bases: Slot::new(parts.bases),
            base: Slot::new(parts.base),
            mro: Slot::empty(),
            namespace: parts.namespace,
            inline_names: [const { OnceLock::new() }; MOST_INLINE_ATTRIBUTES],
            inline_count: 0.into(),
            generous_instances: GENEROUS_INSTANCES.into(),
            traits_found_at: u64::MAX.into(),
            is_frozen: false.into(),
            is_like_original: false.into(),
            listed_as: 0.into(),
            _charge: memory::Charge::of(size_of::<HeapClass>() + 256),
        };
        let class = Ref::with_class(
            metaclass,
            Type::with_layout(SelfReference::unset(), layout, Origin::Heap(Box::new(class))),
        )?;
        // SAFETY: this is the object that holds the payload, and nothing has seen it yet.
        unsafe { class.this.point_at(&class) };
        if t.world().is_threaded() {
            class.as_value().publish(t);
        }
        t.world().classes.list_under_bases(&class);
        Ok(class)
    }

    /// Makes a native class known to its bases' `__subclasses__`. Using it does so too.
    pub fn declare(&self) {
        if !self.is_heap_class() {
            let mut known = NATIVE_SUBCLASSES.lock();
            if !known.contains(&self.this.pointer()) {
                known.push(self.this.pointer());
            }
        }
    }

    /// `__subclasses__()`.
    pub fn subclasses(&self, t: &Thread) -> Vec<Ref<Type>> {
        crate::heap::image::copy_subclasses(self, t);
        let mut found = Vec::new();
        if !self.is_heap_class() {
            found.extend(NATIVE_SUBCLASSES.lock().iter().map(|class| class.get().as_object().clone()));
        }
        if let Some(listed) = t.world().classes.lists.lock().borrow().subclasses.get(&address(self)) {
            found.extend(Classes::revived(listed));
        }
        found.retain(|class| class.bases().items().iter().any(|base| base.is(self.as_object())));
        found
    }
}
