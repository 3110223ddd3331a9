//! Making and changing classes.
//!
//! One lock per interpreter covers each change together with taking the versions from the classes that it affects,
//! and covers giving a version out. So no version is ever given to a class that is half changed.
//! Once there is a second thread every class is shared, since any thread can find it through `__subclasses__`.

#![allow(unsafe_code)]

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use foldhash::{HashMap, HashSet};
use std::cell::RefCell;

use super::flags::{self, traits};
use super::{HeapClass, Origin};
use crate::Raw;
use crate::cells::MOST_INLINE_ATTRIBUTES;
use crate::heap::SelfReference;
use crate::heap::count::revive;
use crate::heap::object::{ClassPointer, Layout};
use crate::native::Builtin;
use crate::prelude::*;
use crate::sync::ReentrantMutex;

const GENEROUS_INSTANCES: usize = 8;

#[derive(Default)]
struct Lists {
    /// For each class's address, the classes that name it as a base, oldest first. None is counted.
    subclasses: HashMap<usize, Vec<ClassPointer>>,
    /// For each class's address, the addresses under which it is listed.
    bases: HashMap<usize, Vec<usize>>,
    /// References to the classes that `__class__` assignments have replaced.
    retired: HashSet<u64>,
    /// How many changes there have been that might alter some class's traits.
    special_changes: u64,
}

/// The lock is re-entrant because dropping a value under it may destroy a class.
#[derive(Default)]
pub(crate) struct Classes(ReentrantMutex<RefCell<Lists>>);

fn address(class: &Type) -> usize {
    ptr::from_ref(class).addr()
}

/// The native classes that name each native class as a base, among those that have been used.
static NATIVE_SUBCLASSES: parking_lot::Mutex<Vec<ClassPointer>> = parking_lot::Mutex::new(Vec::new());

impl Classes {
    pub fn give_version(&self, class: &Type) -> (u64, u32) {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let _guard = self.0.lock();
        if class.version() == 0 {
            // A change to a base skips the subclasses of a class that has no version.
            class.find_in_mro(|ancestor| {
                if !ptr::eq(ancestor, class) && ancestor.is_heap_class() && ancestor.version() == 0 {
                    self.refresh_traits(ancestor);
                    ancestor.version.store(spread(LAST.fetch_add(1, Relaxed) + 1), Release);
                }
                None::<()>
            });
            self.refresh_traits(class);
            let version = spread(LAST.fetch_add(1, Relaxed) + 1);
            if class.version.compare_exchange(0, version, Release, Relaxed).is_ok() {
                class.declare();
            }
        }
        (class.version(), class.traits.load(Relaxed))
    }

    /// Spares a class the search when only ordinary attributes have changed, as they do all the time for a counter.
    fn refresh_traits(&self, class: &Type) {
        let now = self.0.lock().borrow().special_changes;
        if class.as_heap_class().is_none_or(|class| class.traits_found_at.swap(now, Relaxed) != now) {
            class.traits.store(traits_of(class), Relaxed);
        }
    }

    /// Shows `class` and what derives from it, going no deeper where `visit` says no.
    fn descend(&self, class: &Type, mut visit: impl FnMut(&Type) -> bool) {
        let guard = self.0.lock();
        let lists = guard.borrow();
        let (mut work, mut seen) = (vec![class.this.pointer()], HashSet::default());
        while let Some(next) = work.pop() {
            if visit(next.get()) {
                let subclasses = lists.subclasses.get(&address(next.get())).into_iter().flatten();
                work.extend(subclasses.filter(|subclass| seen.insert(address(subclass.get()))));
            }
        }
    }

    fn invalidate(&self, class: &Type) {
        if class.version() != 0 {
            self.descend(class, |class| class.version.swap(0, Release) != 0);
        }
    }

    fn list_under(&self, class: &Type, bases: impl Iterator<Item = usize>) {
        let guard = self.0.lock();
        self.forget(class);
        let lists = &mut *guard.borrow_mut();
        let listed = lists.bases.entry(address(class)).or_default();
        for base in bases {
            if !listed.contains(&base) {
                listed.push(base);
                lists.subclasses.entry(base).or_default().push(class.this.pointer());
            }
        }
    }

    pub fn forget(&self, class: &Type) {
        let guard = self.0.lock();
        let lists = &mut *guard.borrow_mut();
        for base in lists.bases.remove(&address(class)).into_iter().flatten() {
            let Some(siblings) = lists.subclasses.get_mut(&base) else { continue };
            if let Some(place) = siblings.iter().rposition(|sibling| ptr::eq(sibling.get(), class)) {
                siblings.remove(place);
            }
            if siblings.is_empty() {
                lists.subclasses.remove(&base);
            }
        }
    }

    fn revived(classes: &[ClassPointer]) -> impl Iterator<Item = Ref<Type>> {
        // SAFETY: the caller holds the lock, under which a listed class is not freed.
        classes.iter().filter_map(|class| unsafe { revive(class.0.cast()) }?.into_ref().ok())
    }

    pub fn all(&self) -> Vec<Ref<Type>> {
        self.0.lock().borrow().subclasses.values().flat_map(|listed| Classes::revived(listed)).collect()
    }

    /// Keeps a class for the interpreter's life, since a borrow of it may have been taken from an instance.
    pub fn retire(&self, class: Value, t: &Thread) {
        if class.is_shared() {
            class.publish(t);
        }
        if self.0.lock().borrow_mut().retired.insert(class.raw().to_word()) {
            std::mem::forget(class);
        }
    }

    pub fn release_retired(&self) {
        let retired = std::mem::take(&mut self.0.lock().borrow_mut().retired);
        // SAFETY: the set owned one reference to each.
        retired.into_iter().for_each(|word| drop(unsafe { Raw::from_word(word).into_owned() }));
    }
}

/// An odd multiplier keeps versions distinct, and scatters neighbours across the attribute cache.
fn spread(serial: u64) -> u64 {
    serial.wrapping_mul(0x9e37_79b9_7f4a_7c15) & ((1 << Type::VERSION_BITS) - 1)
}

fn traits_of(class: &Type) -> u32 {
    let find = |name: Name| (name, class.find_in_mro(|class| class.own_attribute(name)));
    let has = |name: Name| find(name).1.is_some();
    let is_of = |(name, found): &(Name, Option<Value>), owner: &Type| {
        found.as_ref().and_then(Value::downcast::<Builtin>).is_some_and(|found| found.is_member(owner, name))
    };
    let (object, exception, tuple) = (Object::class(), BaseException::class(), Tuple::class());
    let is_objects = |name: Name| is_of(&find(name), object);
    let holds = |payload: &Ref<Type>| class.payload_class().is(payload);
    let [get, new, init, equals, hash] =
        [name!("__getattribute__"), name!("__new__"), name!("__init__"), name!("__eq__"), name!("__hash__")].map(find);
    [
        (traits::PLAIN_GET, is_of(&get, object)),
        (traits::MODULE_GET, holds(Module::class()) && is_of(&get, Module::class())),
        (traits::CLASS_GET, holds(Type::class()) && is_of(&get, Type::class())),
        (traits::PLAIN_SET, is_objects(name!("__setattr__")) && is_objects(name!("__delattr__"))),
        (traits::IDENTITY_EQUALITY, is_of(&equals, object) && is_objects(name!("__ne__"))),
        (traits::PLAIN_EXCEPTION, holds(exception) && is_of(&new, exception) && is_of(&init, exception)),
        (traits::TUPLE_KEY, holds(tuple) && is_of(&equals, tuple) && is_of(&hash, tuple)),
        (traits::PLAIN_NEW, holds(object) && is_of(&new, object)),
        (traits::CLASS_CALL, holds(Type::class()) && is_of(&find(name!("__call__")), Type::class())),
        (traits::PLAIN_INIT, is_of(&init, object)),
        (traits::TRUE_CLASS, is_of(&get, object) && is_objects(name!("__class__"))),
        (traits::IDENTITY_HASH, is_of(&hash, object)),
        (traits::ALWAYS_TRUE, !has(name!("__bool__")) && !has(name!("__len__"))),
        (traits::HAS_GETATTR, has(name!("__getattr__"))),
        (traits::HAS_GET, has(name!("__get__"))),
        (traits::HAS_SET, has(name!("__set__")) || has(name!("__delete__"))),
    ]
    .iter()
    .fold(0, |all, &(bit, holds)| if holds { all | bit } else { all })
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
        class.relist(t);
        Ok(class)
    }

    /// Lists the class under each class that a change must reach it from.
    fn relist(&self, t: &Thread) {
        let (bases, mro) = (self.bases(), self.mro().unwrap_or_else(Tuple::empty));
        let classes = |tuple: &Tuple| -> Vec<Ref<Type>> {
            tuple.items().iter().filter_map(|item| item.downcast().cloned()).collect()
        };
        let mut parents = classes(&bases);
        parents.extend(self.base());
        // A metaclass's `mro` can bring in classes that no base derives from.
        let mut strangers = classes(&mro);
        strangers
            .retain(|class| !ptr::eq(&**class, self) && !parents.iter().any(|parent| parent.is_subclass_of(class)));
        t.world().classes.list_under(self, parents.iter().chain(&strangers).map(|parent| address(parent)));
    }

    fn changeable(&self) -> PyResult<&HeapClass> {
        self.as_heap_class().ok_or_else(|| type_error(format!("cannot change immutable type '{}'", self.full_name())))
    }

    /// Makes one change, after which nothing cached about this class or its subclasses holds.
    /// It `is_special` unless it is to an attribute whose name does not start with two underscores.
    fn change<R>(&self, is_special: bool, t: &Thread, change: impl FnOnce() -> R) -> R {
        let guard = t.world().classes.0.lock();
        guard.borrow_mut().special_changes += u64::from(is_special);
        t.world().classes.invalidate(self);
        change()
    }

    fn refresh_finalizers(&self, t: &Thread) {
        let mut work = vec![self.as_object().clone()];
        while let Some(class) = work.pop() {
            let has_finalizer = class.find_in_mro(|class| class.own_attribute(name!("__del__"))).is_some();
            if class.has_finalizer.swap(has_finalizer, Relaxed) != has_finalizer {
                work.extend(class.subclasses(t));
            }
        }
    }

    /// `mro` must hold only classes. `None` leaves the class unfinished.
    pub fn set_mro(&self, mro: Option<Ref<Tuple>>, t: &mut Thread) -> PyResult<()> {
        let class = self.changeable()?;
        self.change(true, t, || {
            class.mro.replace(mro.map(Value::from), t);
            self.relist(t);
        });
        self.refresh_finalizers(t);
        Ok(())
    }

    /// `bases` must hold only classes, none of which derives from this one. The layout stays as it is.
    pub fn set_bases(&self, base: Ref<Type>, bases: Ref<Tuple>, t: &mut Thread) -> PyResult<()> {
        let class = self.changeable()?;
        self.change(true, t, || {
            class.base.set(base, t);
            class.bases.set(bases, t);
            self.relist(t);
        });
        Ok(())
    }

    /// Sets or removes an entry of the class's own namespace, and gives back what was there.
    pub fn set_own_attribute(&self, name: &Ref<Str>, value: Option<Value>, t: &mut Thread) -> PyResult<Option<Value>> {
        let class = self.changeable()?;
        let old = self.change(name.as_bytes().starts_with(b"__"), t, || class.namespace.put_name(name, value))?;
        if name.as_bytes() == b"__del__" {
            self.refresh_finalizers(t);
        }
        Ok(old)
    }

    /// Gives instances a slot for `name`, if they can have one more, and says which.
    pub(crate) fn add_inline_attribute(&self, name: Name, t: &Thread) -> Option<usize> {
        let class = self.as_heap_class().filter(|_| self.has_inline_attributes())?;
        if class.inline_count.load(Relaxed) == MOST_INLINE_ATTRIBUTES {
            return None;
        }
        let place = self.change(false, t, || {
            let place = class.inline_names.iter().position(|slot| slot.get_or_init(|| name).is(name))?;
            class.inline_count.fetch_max(place + 1, Relaxed);
            Some(place)
        });
        Some(self.layout.fixed_slots() + place?)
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
        let mut found = Vec::new();
        if !self.is_heap_class() {
            found.extend(NATIVE_SUBCLASSES.lock().iter().map(|class| class.get().as_object().clone()));
        }
        if let Some(listed) = t.world().classes.0.lock().borrow().subclasses.get(&address(self)) {
            found.extend(Classes::revived(listed));
        }
        found.retain(|class| class.bases().items().iter().any(|base| base.is(self.as_object())));
        found
    }
}
