//! The form in which instructions run: one [`Op`] for each, whose opcode is rewritten as the code warms up.
//!
//! Threads specialise the same code at once. That is safe because the variants of an instruction read the same
//! fields, and each checks all that it takes from `data`, which is one atomic word.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

/// `a` is usually where the result goes, and `b` and `c` are the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Opcode {
    /// Has only its general form.
    General,
    Nop,
    Enter,
    /// `a = b`
    Copy,
    /// `a = b`, which is taken
    Move,
    /// `a = data`
    Constant,
    Clear,
    LoadCell,
    StoreCell,
    /// Not specialised yet. `b` is the name's place in the pool, and `c` is set if a namespace comes first.
    LoadGlobal,
    /// `data` is the name's place in the globals.
    LoadModuleGlobal,
    /// `data` is the globals' version and the name's place in the built-ins.
    LoadBuiltin,
    StoreGlobal,
    /// `data` is the name, here and in the next three.
    LoadAttr,
    LoadMethod,
    LoadSpecial,
    StoreAttr,
    /// Not specialised yet, or seen with several types.
    GetItem,
    GetListItem,
    GetTupleItem,
    GetDictItem,
    SetItem,
    Add,
    Subtract,
    Multiply,
    /// `a = b + data`, an inline integer
    AddConstant,
    AddFloats,
    SubtractFloats,
    MultiplyFloats,
    /// `data` is the operator.
    Arithmetic,
    /// `data` is the set of orders that make it true.
    Compare,
    Not,
    /// `data` is the distance.
    Jump,
    Loop,
    /// `a` is the distance, here and in the next four, and `data` says when to jump.
    JumpIf,
    JumpIfIs,
    JumpIfIn,
    JumpIfOrder,
    /// Against the inline integer in `data`, with the orders in `c`.
    JumpIfOrderConstant,
    /// Not specialised yet, or seen with several types. `data` is the distance to the exit.
    ForIter,
    ForList,
    ForTuple,
    ForRange,
    ForGenerator,
    /// `c` is the count, here and in the next three.
    Unpack,
    BuildTuple,
    Call,
    CallMethod,
    ListAppend,
    Return,
    Yield,
    Delegate,
}

/// The orders of two numbers, as bits of a set.
pub(super) mod orders {
    pub const LESS: u64 = 1;
    pub const EQUAL: u64 = 2;
    pub const GREATER: u64 = 4;
}

pub(super) const TAKE_A: u8 = 1;
pub(super) const TAKE_B: u8 = 1 << 1;
pub(super) const TAKE_C: u8 = 1 << 2;
pub(super) const CONSTANT_B: u8 = 1 << 3;
pub(super) const CONSTANT_C: u8 = 1 << 4;
/// A specialised form has missed, so the instruction stays as it is.
const SETTLED: u8 = 1 << 5;

#[repr(C)]
pub(crate) struct Op {
    opcode: AtomicU8,
    flags: AtomicU8,
    pub a: u16,
    pub b: u16,
    pub c: u16,
    data: AtomicU64,
}

impl Op {
    pub(super) fn new(opcode: Opcode, flags: u8, [a, b, c]: [u16; 3], data: u64) -> Op {
        Op { opcode: (opcode as u8).into(), flags: flags.into(), a, b, c, data: data.into() }
    }

    #[inline(always)]
    pub fn opcode(&self) -> Opcode {
        // SAFETY: only opcodes are stored there.
        unsafe { std::mem::transmute(self.opcode.load(Relaxed)) }
    }

    #[inline(always)]
    pub(super) fn flags(&self) -> u8 {
        self.flags.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn data(&self) -> u64 {
        self.data.load(Relaxed)
    }

    /// Rewrites the instruction to a variant, unless one has failed it before.
    #[inline]
    pub(super) fn specialize(&self, variant: Opcode) -> bool {
        let is_open = self.flags() & SETTLED == 0;
        if is_open {
            self.opcode.store(variant as u8, Relaxed);
        }
        is_open
    }

    pub(super) fn cache(&self, variant: Opcode, data: u64) {
        self.data.store(data, Relaxed);
        self.opcode.store(variant as u8, Relaxed);
    }

    /// Goes back, for good, to the form that handles every type.
    #[cold]
    pub(super) fn settle(&self, form: Opcode) {
        self.flags.fetch_or(SETTLED, Relaxed);
        self.opcode.store(form as u8, Relaxed);
    }
}
