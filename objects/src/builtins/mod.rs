//! The built-in types.

pub mod buffer;
mod bytearray;
mod cell;
mod complex;
mod context;
mod float;
mod int;
mod member;
mod memoryview;
mod method;
mod module;
mod number;
mod object;
mod range;
mod singletons;
mod template;

pub use buffer::{BytesLike, WritableBuffer};
pub use bytearray::{ByteArray, ByteStore};
pub use cell::Cell;
pub use complex::Complex;
pub use context::{Context, ContextVar, Token};
pub use float::Float;
pub use float::*;
pub use int::*;
pub use int::{Bool, Int};
pub use member::Member;
pub use memoryview::MemoryView;
pub use method::BoundMethod;
pub use module::{Module, ScriptFolder};
pub use object::Object;
pub use range::{Range, RangeIterator};
pub use singletons::{EllipsisType, NoneType, NotImplementedType};
pub use template::{Interpolation, Template};

mod container_support;
mod dict;
mod iterators;
mod list;
mod positions;
mod set;
mod slice;
mod struct_sequence;
mod tuple;
mod tuple_field;

pub(crate) use container_support::compare_bytes;
pub use container_support::{Repetitions, compare_sequences, count_of, position_of};
pub use dict::{
    DictCursor, DictItemIterator, DictItems, DictKeyIterator, DictKeys, DictValueIterator, DictValues, MappingProxy,
    Part, cursor_of,
};
pub use iterators::{CallableIterator, Enumerate, Filter, Map, Reversed, Zip};
pub use list::{ListIterator, ListReverseIterator, merge_sort};
pub use number::parse_float;
pub use positions::{Counter, counters_of};
pub use set::{AnySet, FrozenSet, Set, SetIterator};
pub use slice::{Slice, SliceBounds, SliceIndex, SliceIndices, Subscript};
pub use struct_sequence::StructShape;
pub use tuple::TupleIterator;
pub use tuple_field::TupleField;

mod annotations;
mod class;
mod decorators;
mod descriptor;
mod namespace;
mod native_function;
mod pickling;
mod property;
mod superclass;
pub mod typing;
mod weak_reference;

pub use annotations::{annotations_from, check_annotate};
pub use class::most_derived_metaclass;
pub use decorators::{ClassMethod, StaticMethod};
pub use descriptor::binding_of;
pub use namespace::SimpleNamespace;
pub use property::{Property, is_abstract};
pub use superclass::Super;
pub use typing::{GenericAlias, Union};

pub(crate) mod bytes;

pub use bytes::binary::BytesWarnings;
pub use bytes::hex::to_hex;
