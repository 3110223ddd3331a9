//! What is known about a value.

use std::ops::{BitAnd, BitOr};

/// How a value is encoded in its eight bytes. `objects/src/heap/value.rs` defines this.
pub mod words {
    pub const EMPTY: u64 = 0;
    pub const NONE: u64 = 8;
    pub const FALSE: u64 = 16;
    pub const TRUE: u64 = 24;
    pub const NOT_IMPLEMENTED: u64 = 32;
    /// No value has these bits. A helper returns them for a missing key, or at the end of an iteration.
    pub const ABSENT: u64 = 48;
    pub const POINTER_TAG: u64 = 4;
    pub const FLOAT_TAG: u64 = 2;
    pub const FLOAT_BIAS: u64 = 1 << 59 | 2 << 60;
    pub const FLOAT_ROTATION: u32 = 4;

    pub const fn int(number: i64) -> u64 {
        (number << 1 | 1) as u64
    }

    /// The number in an inline float.
    pub const fn float(word: u64) -> f64 {
        f64::from_bits(word.rotate_right(FLOAT_ROTATION).wrapping_sub(FLOAT_BIAS))
    }
}

/// A set of the encodings that a word may have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds(u8);

impl Kinds {
    pub const EMPTY: Kinds = Kinds(1);
    pub const INT: Kinds = Kinds(1 << 1);
    pub const FLOAT: Kinds = Kinds(1 << 2);
    pub const NONE: Kinds = Kinds(1 << 3);
    pub const BOOL: Kinds = Kinds(1 << 4);
    /// `NotImplemented` and `Ellipsis`.
    const OTHER: Kinds = Kinds(1 << 5);
    /// A pointer. Boxed integers and floats are objects.
    pub const OBJECT: Kinds = Kinds(1 << 6);
    pub const ANY: Kinds = Kinds((1 << 7) - 1);
    pub const PRESENT: Kinds = Kinds::ANY.without(Kinds::EMPTY);
    pub const NON_OBJECT: Kinds = Kinds::ANY.without(Kinds::OBJECT);

    pub fn of(word: u64) -> Kinds {
        match word {
            _ if word & 1 == 1 => Kinds::INT,
            _ if word & 3 == words::FLOAT_TAG => Kinds::FLOAT,
            _ if word & 7 == words::POINTER_TAG => Kinds::OBJECT,
            words::EMPTY => Kinds::EMPTY,
            words::NONE => Kinds::NONE,
            words::FALSE | words::TRUE => Kinds::BOOL,
            _ => Kinds::OTHER,
        }
    }

    pub const fn without(self, other: Kinds) -> Kinds {
        Kinds(self.0 & !other.0)
    }

    pub fn meets(self, other: Kinds) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_within(self, other: Kinds) -> bool {
        self.0 & !other.0 == 0
    }

    pub fn is_single(self) -> bool {
        self.0.is_power_of_two()
    }
}

impl BitOr for Kinds {
    type Output = Kinds;

    fn bitor(self, other: Kinds) -> Kinds {
        Kinds(self.0 | other.0)
    }
}

impl BitAnd for Kinds {
    type Output = Kinds;

    fn bitand(self, other: Kinds) -> Kinds {
        Kinds(self.0 & other.0)
    }
}

/// What some values have in common. The default stands for no values at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub kinds: Kinds,
    /// The address of the native class that every object among them has for good, or zero.
    pub class: u64,
}

impl Shape {
    pub const fn of(kinds: Kinds) -> Shape {
        Shape { kinds, class: 0 }
    }

    pub const fn instance_of(class: u64) -> Shape {
        Shape { kinds: Kinds::OBJECT, class }
    }

    pub fn may_be_object(self) -> bool {
        self.kinds.meets(Kinds::OBJECT)
    }

    /// The shape that covers both.
    pub fn join(self, other: Shape) -> Shape {
        let class = match (self.may_be_object(), other.may_be_object()) {
            (true, true) if self.class != other.class => 0,
            (true, _) => self.class,
            (false, _) => other.class,
        };
        Shape { kinds: self.kinds | other.kinds, class }
    }
}

/// A value whose very bits are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    pub word: u64,
    pub shape: Shape,
    /// Whether it is an object that is not immortal.
    pub is_counted: bool,
}
