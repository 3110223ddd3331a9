//! The situations in which an instruction has run. Each says what to guard, and what then follows.

use std::sync::Weak;

use crate::{Known, Profile};

/// How to recognise an object's class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClassGuard {
    pub address: u64,
    /// The version of a class that can change. It is zero for a native class, whose address is enough.
    pub version: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Case {
    /// The operand was an instance of this native class.
    Native(u64),
    /// The iterator was an `enumerate` over an instance of this native class, and the next instruction unpacks its pair.
    Enumerated(u64),
    /// The operand's class has neither `__bool__` nor `__len__`.
    AlwaysTrue(ClassGuard),
    /// An attribute, or a special method, of an instance of this class.
    Attribute(ClassGuard, Access),
    Global(Entry),
    /// A built-in, with the two versions that prove it. They are zero once they have changed; the operation's inline
    /// cache, at the address `cache`, then has the current ones.
    Builtin {
        value: Known,
        versions: (u32, u32),
        cache: u64,
    },
    /// A call. A method's call may or may not have a receiver.
    Call {
        callee: Callee,
        has_receiver: bool,
    },
}

/// An entry of a module's dictionary.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub place: u32,
    /// The value, and the version of the dictionary's values that proves it. `None` once that has changed.
    pub constant: Option<(Known, u32)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    /// A slot of the instance. Instances have had at least `slot_count` of them.
    Field {
        index: u8,
        is_member: bool,
        slot_count: u8,
    },
    /// The class's own attribute. If `may_have_dict`, an instance's dictionary could hide it.
    Inherited {
        value: Known,
        binding: Binding,
        may_have_dict: bool,
    },
    /// An attribute of the object itself, which is a class with this version.
    OfClass {
        version: u64,
        value: Known,
        binding: Binding,
    },
    OfModule(Entry),
    /// A `property` at this address.
    Property {
        descriptor: Known,
        getter: PythonCall,
    },
    /// A special method that is written in Python.
    Special {
        function: Known,
        call: PythonCall,
    },
    /// The same for a binary operator, with the class of the right operand unless that is inline.
    Operator {
        function: Known,
        call: PythonCall,
        right: Option<ClassGuard>,
    },
    /// A field of a named tuple.
    Item(u32),
    /// `__class__`.
    Class,
    /// What `super()` finds after `after` in the method resolution order.
    Super {
        after: u64,
        function: Known,
    },
}

/// What reading a class's attribute gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Plain,
    /// As `Plain`, for as long as the value's own class has this version, which has no `__get__`.
    Instance(ClassGuard),
    /// A function that takes the object as its receiver.
    Method,
    /// The function inside a `staticmethod`.
    Static,
    /// The function inside a `classmethod`, which takes the class as its receiver.
    Class,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Callee {
    Function(PythonCall),
    /// A bound method of a Python function.
    Bound(PythonCall),
    /// A class that a program defined, with its `__init__` unless that is `object`'s.
    Class {
        metaclass: ClassGuard,
        class: ClassGuard,
        initializer: Option<(Known, PythonCall)>,
    },
    /// An immortal native function or class that compiled code can do the work of.
    Intrinsic(u64, Intrinsic),
    /// Any other immortal native function, and the address of its Rust function.
    Native(u64, u64),
    /// A native method that is bound to a receiver: the addresses of its definition and of its Rust function.
    BoundNative(u64, u64),
    /// A native class that only its `__new__` constructs.
    Constructor(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    Len,
    IsInstance,
    Type,
    Range,
    Int,
    Float,
    Abs,
    Min,
    Max,
    Ord,
    Sqrt,
    /// A `math` function such as `sin`. This is the address of a C function that computes it on a float's bits.
    Real(usize),
    ListAppend,
    DictGet,
}

/// A call of one code object, and where each of its parameters comes from.
#[derive(Clone, Debug)]
pub struct PythonCall {
    pub profile: Weak<Profile>,
    pub parameters: Box<[Parameter]>,
}

impl PartialEq for PythonCall {
    fn eq(&self, other: &PythonCall) -> bool {
        self.profile.ptr_eq(&other.profile) && self.parameters == other.parameters
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// An argument, counted from the receiver if there is one.
    Argument(u8),
    /// An item of `__defaults__`, which has `count` of them.
    Default { index: u8, count: u8 },
    /// The entry of `__kwdefaults__` with this name.
    KeywordDefault(u64),
    /// `*args`: the arguments from `first` up to `end`.
    Rest { first: u8, end: u8 },
    /// `**kwargs`, which gets nothing.
    NoKeywords,
}

impl ClassGuard {
    /// Each interpreter has its own copy of a class that can change, and only the version is common to them.
    fn for_any_interpreter(self) -> ClassGuard {
        if self.version == 0 { self } else { ClassGuard { address: self.version, ..self } }
    }
}

impl Entry {
    fn for_any_interpreter(self) -> Entry {
        Entry { constant: self.constant.filter(|(value, _)| !value.is_counted), ..self }
    }

    fn merge(self, newer: Entry) -> Entry {
        Entry { constant: self.constant.filter(|_| self.constant == newer.constant), ..newer }
    }
}

impl Case {
    /// The case without the address of any object that belongs to one interpreter. `None` if it needs one.
    pub(crate) fn for_any_interpreter(self) -> Option<Case> {
        Some(match self {
            Case::AlwaysTrue(class) => Case::AlwaysTrue(class.for_any_interpreter()),
            Case::Global(entry) => Case::Global(entry.for_any_interpreter()),
            Case::Attribute(class, access) => {
                let access = match access {
                    Access::OfModule(entry) => Access::OfModule(entry.for_any_interpreter()),
                    Access::Inherited { value, .. } | Access::OfClass { value, .. } if !value.is_counted => access,
                    Access::Field { .. } | Access::Item(_) | Access::Class => access,
                    Access::Inherited { .. } | Access::OfClass { .. } => return None,
                    Access::Property { .. } | Access::Super { .. } => return None,
                    Access::Special { .. } | Access::Operator { .. } => return None,
                };
                Case::Attribute(class.for_any_interpreter(), access)
            }
            Case::Builtin { value, .. } if value.is_counted => return None,
            Case::Call { callee: Callee::Class { .. }, .. } => return None,
            Case::Native(_) | Case::Enumerated(_) | Case::Builtin { .. } | Case::Call { .. } => self,
        })
    }

    /// The case that stands for both, if `newer` only brings this one up to date.
    pub(crate) fn merge(&self, newer: &Case) -> Option<Case> {
        use Access::{Field, OfClass, OfModule};
        Some(match (self, newer) {
            _ if self == newer => return Some(newer.clone()),
            (Case::Global(old), Case::Global(new)) => Case::Global(old.merge(*new)),
            (Case::Builtin { value: old, .. }, &Case::Builtin { value, cache, .. }) if *old == value => {
                Case::Builtin { value, versions: (0, 0), cache }
            }
            (Case::Attribute(known, old), Case::Attribute(class, new)) if known.address == class.address => {
                let access = match (old, new) {
                    (OfModule(old), OfModule(new)) => OfModule(old.merge(*new)),
                    (&Field { slot_count: fewest, .. }, &Field { index, is_member, slot_count }) if known == class => {
                        Field { index, is_member, slot_count: slot_count.min(fewest) }
                    }
                    (OfClass { .. }, OfClass { .. }) => return None,
                    _ if known == class => return None,
                    _ => new.clone(),
                };
                Case::Attribute(*class, access)
            }
            _ => return None,
        })
    }
}
