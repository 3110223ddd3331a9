//! A compiled function, class body or module, and its tables.

use serde::{Deserialize, Serialize};

use super::{Instr, Label, Reg, SharedCode};

/// The bits of `co_flags`.
pub mod flags {
    pub const OPTIMIZED: u32 = 0x1;
    pub const NEW_LOCALS: u32 = 0x2;
    pub const VAR_ARGS: u32 = 0x4;
    pub const VAR_KEYWORDS: u32 = 0x8;
    pub const NESTED: u32 = 0x10;
    pub const GENERATOR: u32 = 0x20;
    pub const COROUTINE: u32 = 0x80;
    pub const ITERABLE_COROUTINE: u32 = 0x100;
    pub const ASYNC_GENERATOR: u32 = 0x200;
    /// Calling code with any of these makes a frame that can be suspended.
    pub const RESUMABLE: u32 = GENERATOR | COROUTINE | ASYNC_GENERATOR;
    pub const FUTURE_BARRY_AS_BDFL: u32 = 0x40_0000;
    pub const FUTURE_ANNOTATIONS: u32 = 0x100_0000;
    /// The first constant is the docstring.
    pub const HAS_DOCSTRING: u32 = 0x400_0000;
    pub const METHOD: u32 = 0x800_0000;
}

/// The file's name is not part of it: whoever loads code says where it came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Code {
    pub name: String,
    pub qualified_name: String,
    pub first_line: u32,
    pub flags: u32,
    /// Counts the positional-only parameters too.
    pub positional_count: u16,
    pub positional_only_count: u16,
    pub keyword_only_count: u16,
    /// One for each of the first registers: positional parameters, keyword-only ones, `*args`,
    /// `**kwargs`, other variables, and last the free variables in the closure's order.
    pub locals: Vec<Local>,
    pub register_count: u16,
    pub constants: Vec<Constant>,
    pub names: Vec<String>,
    pub instructions: Vec<Instr>,
    /// One for each instruction.
    pub spans: Vec<Span>,
    /// Sorted and disjoint.
    pub handlers: Vec<Handler>,
    /// Sorted and disjoint.
    pub masks: Vec<MaskRange>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Local {
    pub name: String,
    pub kind: LocalKind,
    /// Belongs to an inlined comprehension. It may share its name with another variable,
    /// and is empty outside the comprehension.
    pub inlined: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LocalKind {
    Plain,
    /// The register holds a cell that inner functions capture.
    Cell,
    /// The register holds a cell of the function's closure.
    Free,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Constant {
    None,
    Ellipsis,
    Bool(bool),
    Int(i64),
    /// Beyond `i64`: two's complement, least significant byte first.
    BigInt(Vec<u8>),
    Float(f64),
    Complex(f64, f64),
    /// UTF-8, in which each surrogate takes three bytes of its own, paired or not.
    Str(#[serde(with = "serde_bytes")] Vec<u8>),
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    Tuple(Vec<Constant>),
    FrozenSet(Vec<Constant>),
    Slice(Box<[Constant; 3]>),
    Code(SharedCode),
}

/// Lines count from 1, and columns count UTF-8 bytes from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub line: u32,
    pub end_line: u32,
    pub column: u32,
    pub end_column: u32,
}

impl Span {
    /// For an instruction that stands for no source.
    pub const NONE: Span = Span { line: u32::MAX, end_line: u32::MAX, column: 0, end_column: 0 };

    /// The `Enter` of a module is on line 0.
    #[inline]
    pub fn line(&self) -> Option<u32> {
        (self.line != u32::MAX).then_some(self.line)
    }
}

/// An exception in `start..end` empties every register from `exception` on, lands in `exception`, and goes to `target`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handler {
    pub start: u32,
    pub end: u32,
    pub target: Label,
    pub exception: Reg,
}

/// Why interrupts wait while some instructions, and all that they call, run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mask {
    /// Calling `__enter__`, or calling and awaiting `__aenter__`.
    Entry,
    /// Calling `__exit__`, calling and awaiting `__aexit__`, or running a `finally` body.
    Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MaskRange {
    pub start: u32,
    pub end: u32,
    pub mask: Mask,
}

impl Code {
    #[inline]
    pub fn handler_at(&self, position: u32) -> Option<&Handler> {
        // Most code has a few, and a scan finds one sooner than a binary search does.
        let is_before = |handler: &Handler| handler.end <= position;
        let skipped = if self.handlers.len() > 8 { self.handlers.partition_point(is_before) } else { 0 };
        self.handlers[skipped..].iter().find(|handler| !is_before(handler)).filter(|handler| handler.start <= position)
    }

    pub fn mask_at(&self, position: u32) -> Option<Mask> {
        let index = self.masks.partition_point(|range| range.end <= position);
        self.masks.get(index).filter(|range| range.start <= position).map(|range| range.mask)
    }

    /// How many registers a call fills, `*args` and `**kwargs` among them.
    #[inline]
    pub fn parameter_count(&self) -> usize {
        let variadic = (self.flags & (flags::VAR_ARGS | flags::VAR_KEYWORDS)).count_ones() as usize;
        usize::from(self.positional_count) + usize::from(self.keyword_only_count) + variadic
    }
}
