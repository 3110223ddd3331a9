//! The shape in which instructions run: one [`Op`] for each, whose form is rewritten as the code warms up.
//!
//! Threads specialise the same code at once. That is safe because the forms of an instruction read the same
//! fields, and each checks all that it takes from `data`, which is one atomic word.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64};

use super::machine::Form;

/// Where an input comes from. Forms take these as constant parameters, so that they need not look.
pub(super) mod source {
    /// A register that keeps its value.
    pub const KEEP: u8 = 0;
    /// A register that the instruction empties.
    pub const TAKE: u8 = 1;
    /// The code's pool.
    pub const CONSTANT: u8 = 2;
    /// A constant that is an inline integer, and is in `fixed` too.
    pub const INTEGER: u8 = 3;
    /// Whichever the operation says.
    pub const ANY: u8 = 4;
}

/// How often an operation may be rewritten. After that it keeps a form that handles everything, so that threads which
/// disagree about it stop writing to it.
const CHANCES: u8 = 16;

/// `a` is usually where the result goes, and `b` and `c` are the inputs.
#[repr(C, align(32))]
pub(crate) struct Op {
    form: AtomicPtr<()>,
    pub a: u16,
    pub b: u16,
    pub c: u16,
    flags: u8,
    chances: AtomicU8,
    /// A name or a constant.
    pub(super) fixed: u64,
    /// What the forms have learnt, or how many bytes a jump goes.
    data: AtomicU64,
}

impl Op {
    const B_SHIFT: u8 = 0;
    const C_SHIFT: u8 = 2;
    /// `a` is an input too, and is taken.
    pub(super) const TAKES_A: u8 = 1 << 4;
    /// It loads or calls a method, so the register after the callable is for the receiver.
    pub(super) const METHOD: u8 = 1 << 5;
    pub(super) const YIELDS: u8 = 1 << 6;
    pub(super) const IN_PLACE: u8 = 1 << 7;

    pub(super) fn new(a: u16, (b, b_source): (u16, u8), (c, c_source): (u16, u8)) -> Op {
        Op {
            form: AtomicPtr::new(super::machine::general as Form as *mut ()),
            a,
            b,
            c,
            flags: b_source << Op::B_SHIFT | c_source << Op::C_SHIFT,
            chances: CHANCES.into(),
            fixed: 0,
            data: u64::MAX.into(),
        }
    }

    pub(super) fn flagged(self, flag: u8, is_set: bool) -> Op {
        Op { flags: self.flags | if is_set { flag } else { 0 }, ..self }
    }

    pub(super) fn fixing(self, fixed: u64) -> Op {
        Op { fixed, ..self }
    }

    /// Gives it a third input.
    pub(super) fn with_d(self, (index, source): (u16, u8)) -> Op {
        self.fixing(u64::from(source) << u16::BITS | u64::from(index))
    }

    pub(super) fn with_data(self, data: u64) -> Op {
        Op { data: data.into(), ..self }
    }

    /// Gives it its first form, which `choose` picks by its fields.
    pub(super) fn starting_as(self, choose: impl FnOnce(&Op) -> Form) -> Op {
        self.settle(choose(&self));
        self
    }

    #[inline(always)]
    pub(super) fn form(&self) -> Form {
        // SAFETY: only forms are stored there.
        unsafe { std::mem::transmute::<*mut (), Form>(self.form.load(Relaxed)) }
    }

    #[inline(always)]
    pub(super) fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    #[inline(always)]
    pub fn yields(&self) -> bool {
        self.has(Op::YIELDS)
    }

    /// Of one that yields: whether the next instruction only clears its result.
    #[inline(always)]
    pub fn ignores_what_is_sent(&self) -> bool {
        self.c != 0
    }

    #[inline(always)]
    pub(super) fn b_source(&self) -> u8 {
        self.flags >> Op::B_SHIFT & 3
    }

    #[inline(always)]
    pub(super) fn c_source(&self) -> u8 {
        self.flags >> Op::C_SHIFT & 3
    }

    #[inline(always)]
    pub(super) fn data(&self) -> u64 {
        self.data.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn set_data(&self, data: u64) {
        self.data.store(data, Relaxed);
    }

    #[inline(always)]
    pub(super) fn can_change(&self) -> bool {
        self.chances.load(Relaxed) > 0
    }

    /// Rewrites it to the form that `learn` gives, or for its last chance to `fallback`.
    #[inline(always)]
    pub(super) fn specialize(&self, fallback: Form, learn: impl FnOnce() -> Form) {
        if let Some(left) = self.chances.load(Relaxed).checked_sub(1) {
            self.chances.store(left, Relaxed);
            self.settle(if left == 0 { fallback } else { learn() });
        }
    }

    #[inline(always)]
    pub(super) fn settle(&self, form: Form) {
        self.form.store(form as *mut (), Relaxed);
    }
}
