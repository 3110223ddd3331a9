//! Classes: what they hold, how attributes are found in them, and how they change.

mod cache;
#[forbid(unsafe_code)]
mod changes;
#[forbid(unsafe_code)]
pub mod flags;
mod registry;
#[forbid(unsafe_code)]
mod shortcuts;
#[forbid(unsafe_code)]
mod traits;

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

pub(crate) use cache::AttributeCache;
pub use cache::{Attribute, Binding, Load, Store};
pub(crate) use registry::Classes;
pub use registry::NewClass;

use crate::Interned;
use crate::cells::MOST_INLINE_ATTRIBUTES;
use crate::heap::SelfReference;
use crate::heap::object::{ClassPointer, Layout, Static};
use crate::native::Builtin;
use crate::prelude::*;
use crate::text::hash_bytes;

/// A class that `#[class]` declared. It is immortal and immutable, and every interpreter shares it.
pub struct NativeClass {
    pub name: &'static str,
    pub module: &'static str,
    pub doc: &'static str,
    pub bases: &'static [ClassPointer],
    pub tables: &'static [fn() -> &'static [Static<Builtin>]],
}

impl NativeClass {
    pub fn members(&self) -> impl Iterator<Item = &'static Static<Builtin>> + use<> {
        self.tables.iter().flat_map(|table| table())
    }
}

/// A class that a program made.
#[derive(Trace)]
pub struct HeapClass {
    /// Always a `str`.
    pub name: Slot,
    /// Always a `str`.
    pub qualified_name: Slot,
    /// A tuple of classes.
    bases: Slot,
    /// The base whose layout this one extends.
    base: Slot,
    /// A tuple of classes, or empty until the class is ready.
    mro: Slot,
    namespace: Ref<Dict>,
    /// The names of the inline attributes, in the order of their slots.
    inline_names: [OnceLock<Interned>; MOST_INLINE_ATTRIBUTES],
    inline_count: AtomicUsize,
    /// The first few instances get spare slots, since the names are not known yet.
    generous_instances: AtomicUsize,
    /// The interpreter's count of special changes when the traits were last worked out. Used under the classes' lock.
    traits_found_at: AtomicU64,
    /// Whether programs can no longer assign to its attributes.
    is_frozen: AtomicBool,
    /// Whether it is a copy of an image's class, and has not changed since.
    is_like_original: AtomicBool,
    /// Its place among its bases' subclasses.
    listed_as: AtomicU64,
    /// For this box, and the class's entries in the registry.
    _charge: memory::Charge,
}

#[derive(Trace)]
enum Origin {
    Native(#[trace(skip)] NativeClass, #[trace(skip)] NativeIndex),
    Heap(Box<HeapClass>),
}

/// What is worked out about a native class when it is first needed.
struct NativeIndex {
    mro: OnceLock<Vec<ClassPointer>>,
    shortcuts: OnceLock<shortcuts::Shortcuts>,
    /// Sorted by the hashes of their names.
    members: OnceLock<Vec<(i64, &'static Static<Builtin>)>>,
}

impl NativeIndex {
    fn member(&self, class: &NativeClass, name: &Str) -> Option<&'static Static<Builtin>> {
        let members = self.members.get_or_init(|| {
            let hashed = class.members().map(|member| (hash_bytes(member.payload().name().as_bytes()), member));
            let mut members: Vec<_> = hashed.collect();
            members.sort_by_key(|(hash, _)| *hash);
            members
        });
        let first = members.partition_point(|(hash, _)| *hash < name.hash());
        let mut candidates = members[first..].iter().take_while(|(hash, _)| *hash == name.hash());
        candidates.find(|(_, member)| member.payload().name().as_bytes() == name.as_bytes()).map(|(_, member)| *member)
    }
}

/// The class of classes: `type(object)` gives an object's class, and `type(name, bases, dict)` makes a new one.
#[derive(Trace)]
#[class(name = "type", subclassable, weakrefs, call = crate::protocol::call::construct, methods = [methods, protocol_methods, attributes])]
#[repr(C)]
pub struct Type {
    /// Never reused, and zero while nothing is cached about the class.
    #[trace(skip, reset)]
    version: crate::sync::atomic::AtomicU64,
    this: SelfReference,
    /// The `flags::traits` that held when `version` was given out.
    traits: AtomicU32,
    /// A Bloom filter of the classes in the method resolution order at that time.
    ancestry: AtomicU64,
    has_finalizer: AtomicBool,
    /// Whether it has abstract methods.
    pub is_abstract: AtomicBool,
    /// `flags::SEQUENCE` or `flags::MAPPING`, which registering with an abstract class can change.
    pub pattern_kind: AtomicU32,
    #[trace(skip, clone)]
    pub(crate) layout: Layout,
    origin: Origin,
}

impl Type {
    /// A version leaves room beside it in an instruction's cache.
    pub const VERSION_BITS: u32 = 54;
    pub const VERSION_OFFSET: usize = std::mem::offset_of!(Type, version);

    /// Only for `#[class]`.
    #[doc(hidden)]
    pub const fn native<T: Class>(description: NativeClass) -> Static<Type> {
        let index = NativeIndex { mro: OnceLock::new(), shortcuts: OnceLock::new(), members: OnceLock::new() };
        let origin = Origin::Native(description, index);
        Static::new(Type::CLASS, Type::with_layout(SelfReference::of_native(T::CLASS), T::LAYOUT, origin))
    }

    const fn with_layout(this: SelfReference, layout: Layout, origin: Origin) -> Type {
        Type {
            version: crate::sync::atomic::AtomicU64::new(0),
            this,
            traits: AtomicU32::new(0),
            ancestry: AtomicU64::new(0),
            has_finalizer: AtomicBool::new(layout.flags & flags::FINALIZER != 0),
            is_abstract: AtomicBool::new(false),
            pattern_kind: AtomicU32::new(layout.flags & (flags::SEQUENCE | flags::MAPPING)),
            layout,
            origin,
        }
    }

    #[inline(always)]
    pub fn as_object(&self) -> &Ref<Type> {
        self.this.get()
    }

    #[inline(always)]
    pub fn has_flag(&self, flag: u32) -> bool {
        self.layout.flags & flag != 0
    }

    #[inline(always)]
    pub fn is_heap_class(&self) -> bool {
        self.has_flag(flags::HEAP)
    }

    /// Whether programs cannot assign to its attributes.
    pub fn is_immutable(&self) -> bool {
        self.as_heap_class().is_none_or(|class| class.is_frozen.load(Relaxed))
    }

    /// Makes the class immutable, as native classes are. It is for library classes that CPython writes in C.
    pub fn freeze(&self) {
        self.as_heap_class().inspect(|class| class.is_frozen.store(true, Relaxed));
    }

    #[inline(always)]
    pub(crate) fn has_finalizer(&self) -> bool {
        self.has_finalizer.load(Relaxed)
    }

    /// Whether something holds uncounted pointers to this class's instances.
    #[inline(always)]
    pub(crate) fn is_registered(&self) -> bool {
        self.layout.payload_class == Type::CLASS || self.layout.payload_class == crate::WeakRef::CLASS
    }

    /// Changes whenever the result of a lookup might. Zero matches nothing.
    #[inline(always)]
    pub fn version(&self) -> u64 {
        self.version.load(Acquire)
    }

    /// How many member slots instances have, those of the bases included.
    #[inline(always)]
    pub fn member_count(&self) -> usize {
        usize::from(self.layout.member_count)
    }

    /// The native class whose payload instances hold.
    #[inline]
    pub fn payload_class(&self) -> &'static Ref<Type> {
        self.layout.payload_class.get().as_object()
    }

    /// `__basicsize__` and `__itemsize__`.
    pub fn instance_size(&self) -> (usize, usize) {
        (16 + self.layout.payload_size as usize + 8 * self.layout.fixed_slots(), usize::from(self.layout.item_size))
    }

    pub(crate) fn has_same_layout_as(&self, other: &Type) -> bool {
        let shape = |class: &Type| {
            let flags = class.layout.flags & (flags::DICT | flags::TRACKED | flags::WEAKREFS);
            (class.layout.payload_class, class.layout.member_count, flags)
        };
        shape(self) == shape(other)
    }

    #[inline(always)]
    pub fn as_heap_class(&self) -> Option<&HeapClass> {
        match &self.origin {
            Origin::Heap(class) => Some(class),
            Origin::Native(..) => None,
        }
    }

    pub fn as_native_class(&self) -> Option<&NativeClass> {
        match &self.origin {
            Origin::Native(class, _) => Some(class),
            Origin::Heap(_) => None,
        }
    }

    /// `__name__`.
    pub fn name(&self) -> Ref<Str> {
        match &self.origin {
            Origin::Native(class, _) => Str::intern(class.name).clone(),
            Origin::Heap(class) => class.name.get_as().unwrap_or_else(Str::empty),
        }
    }

    /// `__qualname__`.
    pub fn qualified_name(&self) -> Ref<Str> {
        self.as_heap_class().and_then(|class| class.qualified_name.get_as()).unwrap_or_else(|| self.name())
    }

    /// The name that error messages use: `list`, `collections.deque`, or a program's class without its module.
    pub fn full_name(&self) -> String {
        match self.as_native_class() {
            Some(class) if class.module != "builtins" => format!("{}.{}", class.module, class.name),
            _ => self.name().to_string(),
        }
    }

    /// `module.qualname`, without the module if that is `builtins` or `__main__`.
    pub fn dotted_name(&self) -> String {
        match self.own_attribute(name!("__module__")).and_then(|module| module.into_ref::<Str>().ok()) {
            _ if !self.is_heap_class() => self.full_name(),
            Some(module) if !matches!(module.as_bytes(), b"builtins" | b"__main__") => {
                format!("{module}.{}", self.qualified_name())
            }
            _ => self.qualified_name().to_string(),
        }
    }

    /// `__base__`.
    pub fn base(&self) -> Option<Ref<Type>> {
        match &self.origin {
            Origin::Native(class, _) => class.bases.first().map(|base| base.get().as_object().clone()),
            Origin::Heap(class) => class.base.get_as(),
        }
    }

    /// `__bases__`.
    pub fn bases(&self) -> Ref<Tuple> {
        match &self.origin {
            Origin::Native(class, _) => tuple_of(class.bases),
            Origin::Heap(class) => class.bases.get_as().unwrap_or_else(Tuple::empty),
        }
    }

    /// `__mro__`, which is `None` while the class is being made.
    pub fn mro(&self) -> Option<Ref<Tuple>> {
        match &self.origin {
            Origin::Native(..) => Some(tuple_of(self.native_mro())),
            Origin::Heap(class) => class.mro.get_as(),
        }
    }

    /// Native classes inherit so simply that keeping the last of each repeated ancestor gives the C3 order.
    fn native_mro(&self) -> &[ClassPointer] {
        let Origin::Native(class, index) = &self.origin else { return &[] };
        index.mro.get_or_init(|| {
            let mut order = vec![self.this.pointer()];
            for ancestor in class.bases.iter().flat_map(|base| base.get().native_mro()) {
                order.retain(|earlier| earlier != ancestor);
                order.push(*ancestor);
            }
            order
        })
    }

    /// The first answer of `visit` along the method resolution order.
    #[inline]
    pub fn find_in_mro<R>(&self, mut visit: impl FnMut(&Type) -> Option<R>) -> Option<R> {
        let Origin::Heap(class) = &self.origin else {
            return self.native_mro().iter().find_map(|ancestor| visit(ancestor.get()));
        };
        match class.mro.get_as::<Tuple>() {
            Some(mro) => mro.items().iter().find_map(|ancestor| visit(ancestor.downcast::<Type>()?)),
            None => std::iter::successors(Some(self.as_object().clone()), |class| class.base())
                .find_map(|class| visit(&class)),
        }
    }

    #[inline(always)]
    pub fn is_subclass_of(&self, other: &Type) -> bool {
        let is_ruled_out = || self.version() != 0 && self.ancestry.load(Relaxed) & other.ancestry_bit() == 0;
        ptr::eq(self, other) || (!is_ruled_out() && self.inherits_from(other))
    }

    /// Whether this class's instances are instances of `class`, if telling takes no search.
    #[inline(always)]
    pub fn instance_check_at_once(&self, class: &Type) -> Option<bool> {
        if ptr::eq(self, class) {
            return Some(true);
        }
        (self.is_known_to_be_reported_truly() && self.ancestry.load(Relaxed) & class.ancestry_bit() == 0)
            .then_some(false)
    }

    #[inline(always)]
    fn ancestry_bit(&self) -> u64 {
        // Each run of a loom model must take the same steps, but its classes get new addresses.
        if cfg!(loom) {
            return 1;
        }
        1 << ((ptr::from_ref(self).addr() as u32).wrapping_mul(0x9e37_79b9) >> 26)
    }

    /// The attribute in this class's own namespace.
    pub fn own_attribute(&self, name: &Str) -> Option<Value> {
        match &self.origin {
            Origin::Heap(class) => class.namespace.get_name(name),
            Origin::Native(..) if self.has_flag(flags::UNHASHABLE) && name.as_bytes() == b"__hash__" => {
                Some(Value::NONE)
            }
            Origin::Native(class, index) => match index.member(class, name) {
                None if name.as_bytes() == b"__module__" && class.module != "builtins" => {
                    Some(Str::intern(class.module).into())
                }
                None if name.as_bytes() == b"__doc__" && class.doc.is_empty() => Some(Value::NONE),
                None if name.as_bytes() == b"__doc__" => Some(Str::intern(class.doc).into()),
                member => member.map(Static::to_value),
            },
        }
    }

    /// What `__dict__` shows. It is sealed: change it through [`Type::set_own_attribute`].
    pub fn namespace(&self) -> PyResult<Ref<Dict>> {
        let class = match &self.origin {
            Origin::Heap(class) => return Ok(class.namespace.clone()),
            Origin::Native(class, _) => class,
        };
        let namespace = Dict::new();
        let implied =
            self.has_flag(flags::UNHASHABLE).then_some("__hash__").into_iter().chain(["__module__", "__doc__"]);
        for name in class.members().map(|member| member.payload().name()).chain(implied).map(Str::intern) {
            let as_written = |member: Value| match member.downcast::<Builtin>().map(|builtin| builtin.kind()) {
                Some(crate::Kind::Function) => {
                    Value::new(crate::builtins::StaticMethod { function: Slot::new(member) })
                }
                _ => member,
            };
            namespace.put_name(name, self.own_attribute(name).map(as_written))?;
        }
        namespace.seal();
        Ok(namespace)
    }

    /// Whether instances keep their attributes in slots.
    #[inline(always)]
    pub(crate) fn has_inline_attributes(&self) -> bool {
        self.has_flag(flags::DICT) && self.is_heap_class() && self.has_plain_fields()
    }

    /// Whether instances' slots follow their header and can be counted in a byte.
    #[inline(always)]
    fn has_plain_fields(&self) -> bool {
        self.layout.payload_size == 0 && self.layout.member_count < 200
    }

    pub(crate) fn inline_names(&self) -> impl Iterator<Item = &Ref<Str>> {
        self.as_heap_class()
            .into_iter()
            .flat_map(|class| class.inline_names.iter().map_while(|name| name.get().map(|name| &**name)))
    }

    /// How many slots the attributes that its instances have used so far take.
    pub fn used_slot_count(&self) -> usize {
        self.layout.fixed_slots() + self.as_heap_class().map_or(0, |class| class.inline_count.load(Relaxed))
    }

    #[inline]
    pub(crate) fn slots_for_new_instance(&self) -> usize {
        let fixed = self.layout.fixed_slots();
        let Some(class) = self.as_heap_class().filter(|_| self.has_inline_attributes()) else { return fixed };
        match class.generous_instances.load(Relaxed) {
            // An even number fills its block.
            0 => (fixed + class.inline_count.load(Relaxed)).next_multiple_of(2),
            left => {
                class.generous_instances.store(left - 1, Relaxed);
                fixed + MOST_INLINE_ATTRIBUTES
            }
        }
    }
}

fn tuple_of(classes: &[ClassPointer]) -> Ref<Tuple> {
    Tuple::of_few(classes.iter().map(|class| class.get().as_object().to_value()))
}

impl Value {
    /// The class, if it is native and `__class__` cannot replace it.
    pub fn lasting_class(&self) -> Option<&Type> {
        Some(self.class_data()).filter(|class| !class.is_heap_class() && !class.payload_class().is(Module::class()))
    }

    /// The class's name as error messages give it.
    pub fn type_name(&self) -> String {
        self.class_data().full_name()
    }
}
