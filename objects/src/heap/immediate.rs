//! Values that are stored in their own eight bytes, and so need no reference count.

use super::Raw;

/// An inline integer or float, a bool or `None`. Unlike a [`Raw`], it is always a valid value.
#[derive(Clone, Copy)]
pub struct Immediate(Raw);

impl Immediate {
    pub const NONE: Immediate = Immediate(Raw::NONE);

    /// The integer, if it fits in 63 bits.
    #[inline(always)]
    pub fn int(number: i64) -> Option<Immediate> {
        Raw::from_int(number).map(Immediate)
    }

    /// The float, if it needs no box.
    #[inline(always)]
    pub fn float(number: f64) -> Option<Immediate> {
        Raw::from_float(number).map(Immediate)
    }

    #[inline(always)]
    pub fn bool(flag: bool) -> Immediate {
        Immediate(Raw::from_bool(flag))
    }

    #[inline(always)]
    pub fn raw(self) -> Raw {
        self.0
    }
}

/// An inline integer that keeps its tag, since most operators need not remove it. Tagging preserves the order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SmallInt(i64);

impl SmallInt {
    #[inline(always)]
    pub fn of(value: Raw) -> Option<SmallInt> {
        value.is_int().then(|| SmallInt(value.bits() as i64))
    }

    #[inline(always)]
    pub fn wrapping_next(self) -> Immediate {
        tagged(self.0.wrapping_add(2))
    }

    /// Both values, if both are inline integers. One test covers the two.
    #[inline(always)]
    pub fn pair(left: Raw, right: Raw) -> Option<(SmallInt, SmallInt)> {
        (left.bits() & right.bits() & 1 != 0).then(|| (SmallInt(left.bits() as i64), SmallInt(right.bits() as i64)))
    }

    #[inline(always)]
    pub fn get(self) -> i64 {
        self.0 >> 1
    }

    #[inline(always)]
    pub fn checked_add(self, other: SmallInt) -> Option<Immediate> {
        (self.0 - 1).checked_add(other.0).map(tagged)
    }

    #[inline(always)]
    pub fn checked_sub(self, other: SmallInt) -> Option<Immediate> {
        self.0.checked_sub(other.0 - 1).map(tagged)
    }

    #[inline(always)]
    pub fn and(self, other: SmallInt) -> Immediate {
        tagged(self.0 & other.0)
    }

    #[inline(always)]
    pub fn or(self, other: SmallInt) -> Immediate {
        tagged(self.0 | other.0)
    }

    #[inline(always)]
    pub fn xor(self, other: SmallInt) -> Immediate {
        tagged(self.0 ^ other.0 | 1)
    }
}

impl From<SmallInt> for Immediate {
    #[inline(always)]
    fn from(number: SmallInt) -> Immediate {
        tagged(number.0)
    }
}

/// The low bit of `bits` must be set, or the result could be taken for a pointer.
#[inline(always)]
fn tagged(bits: i64) -> Immediate {
    Immediate(Raw::from_bits(bits as usize))
}
