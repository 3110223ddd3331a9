//! The types of operands.
//!
//! Invariant: an operand is valid for the code that contains it. Only [`Operand::link`] makes one, and that checks it.
//! Forms get operands only by reference, for as long as they run, so none can reach another frame.
//!
//! Operands are packed, so that an operation's fit in 23 bytes in any order.

use std::marker::PhantomData;
use std::ptr;

use pyweft_compiler::bytecode::{self, ConstId, Label, NameId, Reg, Source};
use pyweft_objects::Raw;
use pyweft_objects::prelude::*;

use self::assume::{ANY, CONSTANT, INTEGER, KEEP, REGISTER, TAKE, YES};
use super::dispatch::Op;
use super::link::Linker;
use super::operations::{Kind, Operation};

/// What a form may assume about an operand. The first four are also the sources that an input can have.
pub mod assume {
    /// The input is in a register, and the form leaves it there.
    pub const KEEP: u8 = 0;
    /// The input is in a register that the instruction empties.
    pub const TAKE: u8 = 1;
    /// The input is a constant.
    pub const CONSTANT: u8 = 2;
    /// The input is a constant inline integer, which the operation itself holds.
    pub const INTEGER: u8 = 3;
    /// The input is in a register, and the operation says whether it is taken.
    pub const REGISTER: u8 = 4;

    /// The call is not of a method.
    pub const NO: u8 = 0;
    /// The call or the load is of a method, or the operation ahead is there.
    pub const YES: u8 = 1;

    /// Nothing is assumed, so the form looks each time.
    pub const ANY: u8 = u8::MAX;
}

pub trait Operand: Sized {
    /// What the compiler's instruction has for it.
    type Given;

    /// Checks `given` against the code. `None` leaves the instruction to its general form.
    fn link(given: Self::Given, linker: &Linker<'_>) -> Option<Self>;

    /// Whether the operand is as its type's parameters assume.
    #[inline(always)]
    fn fits(&self) -> bool {
        true
    }

    #[inline(always)]
    fn as_input(&self) -> Option<Location<'_>> {
        None
    }
}

macro_rules! plain_operands {
    ($($type:ty),*) => {$(
        impl Operand for $type {
            type Given = $type;

            fn link(given: $type, _: &Linker<'_>) -> Option<$type> {
                Some(given)
            }
        }
    )*};
}

plain_operands!(bool, u8, Operator, bytecode::Instr);

/// A register or a constant of the running frame.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    pub(super) index: usize,
    /// This is known at compile time, so the branches on it vanish.
    pub(super) assumed: u8,
    pub(super) source: u8,
    pub(super) integer: Raw,
    operand: PhantomData<&'a ()>,
}

impl Location<'_> {
    #[inline(always)]
    pub(super) fn register(index: impl Into<usize>, source: u8) -> Self {
        Location { index: index.into(), assumed: source, source, integer: Raw::EMPTY, operand: PhantomData }
    }

    #[inline(always)]
    pub(super) fn is_taken(self) -> bool {
        TAKE == if matches!(self.assumed, ANY | REGISTER) { self.source } else { self.assumed }
    }
}

/// An operand that stands for one value.
pub trait Place {
    fn locate(&self) -> Location<'_>;
}

impl Place for Location<'_> {
    #[inline(always)]
    fn locate(&self) -> Location<'_> {
        *self
    }
}

macro_rules! registers {
    ($($(#[$doc:meta])* $name:ident, $check:ident;)*) => {$(
        $(#[$doc])*
        #[repr(C, packed)]
        pub struct $name(pub(super) u16);

        impl Operand for $name {
            type Given = Reg;

            fn link(register: Reg, linker: &Linker<'_>) -> Option<$name> {
                linker.$check(register, 1).then_some($name(register.0))
            }
        }

        impl Place for $name {
            #[inline(always)]
            fn locate(&self) -> Location<'_> {
                Location::register(self.0, KEEP)
            }
        }
    )*};
}

registers! {
    /// The register that gets a result.
    Output, has_registers;
    /// A register that is read, and keeps its value.
    Kept, has_registers;
    /// As [`Kept`], but never a variable. No callback can rebind it through `f_locals`, so it can be lent to one.
    Temporary, has_temporaries;
}

macro_rules! runs {
    ($($(#[$doc:meta])* $name:ident, $check:ident;)*) => {$(
        $(#[$doc])*
        #[repr(C, packed)]
        pub struct $name {
            first: u16,
            count: u16,
        }

        impl Operand for $name {
            type Given = (Reg, u16);

            fn link((first, count): (Reg, u16), linker: &Linker<'_>) -> Option<$name> {
                linker.$check(first, count.into()).then_some($name { first: first.0, count })
            }
        }

        impl $name {
            #[inline(always)]
            pub fn span(&self) -> Span<'_> {
                Span::new(self.first.into(), self.count.into())
            }
        }
    )*};
}

runs! {
    /// Consecutive registers that get results.
    Outputs, has_registers;
    /// Consecutive temporaries that the instruction takes.
    Temporaries, has_temporaries;
}

/// Consecutive registers of the running frame.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub(super) first: usize,
    pub(super) count: usize,
    operand: PhantomData<&'a ()>,
}

impl<'a> Span<'a> {
    #[inline(always)]
    pub(super) fn new(first: usize, count: usize) -> Self {
        Span { first, count, operand: PhantomData }
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn first(self) -> Reg {
        Reg(self.first as u16)
    }

    /// One of the registers, as an input that is taken. Panics if there are too few.
    #[inline(always)]
    pub fn at(self, index: usize) -> Location<'a> {
        assert!(index < self.count);
        Location::register(self.first + index, TAKE)
    }
}

/// A value that the instruction reads: a register, which it may take, or a constant.
#[repr(C, packed)]
pub struct Input<const ASSUMED: u8 = ANY> {
    index: u16,
    source: u8,
}

impl<const ASSUMED: u8> Input<ASSUMED> {
    #[inline(always)]
    pub fn source(&self) -> u8 {
        self.source
    }
}

impl<const ASSUMED: u8> Operand for Input<ASSUMED> {
    type Given = bytecode::Operand;

    fn link(operand: bytecode::Operand, linker: &Linker<'_>) -> Option<Self> {
        match operand.source() {
            Source::Keep(register) => Some(Input { index: Kept::link(register, linker)?.0, source: KEEP }),
            Source::Take(register) => Some(Input { index: Kept::link(register, linker)?.0, source: TAKE }),
            Source::Const(id) => {
                linker.constant(id).and(Some(Input { index: id.0.try_into().ok()?, source: CONSTANT }))
            }
        }
    }

    #[inline(always)]
    fn fits(&self) -> bool {
        match ASSUMED {
            ANY => true,
            KEEP | REGISTER => self.source <= TAKE,
            CONSTANT => self.source >= CONSTANT,
            _ => self.source == ASSUMED,
        }
    }

    #[inline(always)]
    fn as_input(&self) -> Option<Location<'_>> {
        Some(self.locate())
    }
}

impl<const ASSUMED: u8> Place for Input<ASSUMED> {
    #[inline(always)]
    fn locate(&self) -> Location<'_> {
        Location { assumed: ASSUMED, ..Location::register(self.index, self.source) }
    }
}

/// As [`Input`], with room for a constant inline integer, which saves the load from the code's constants.
#[repr(C, packed)]
pub struct InputOrInt<const ASSUMED: u8 = ANY> {
    input: Input<ASSUMED>,
    integer: Raw,
}

impl<const ASSUMED: u8> InputOrInt<ASSUMED> {
    #[inline(always)]
    pub fn source(&self) -> u8 {
        self.input.source
    }
}

impl<const ASSUMED: u8> Operand for InputOrInt<ASSUMED> {
    type Given = bytecode::Operand;

    fn link(operand: bytecode::Operand, linker: &Linker<'_>) -> Option<Self> {
        let input = Input::link(operand, linker)?;
        let constant = if let Source::Const(id) = operand.source() { linker.constant(id) } else { None };
        Some(match constant.filter(|constant| constant.is_int()) {
            Some(integer) => InputOrInt { input: Input { source: INTEGER, ..input }, integer },
            None => InputOrInt { input, integer: Raw::EMPTY },
        })
    }

    #[inline(always)]
    fn fits(&self) -> bool {
        self.input.fits()
    }

    #[inline(always)]
    fn as_input(&self) -> Option<Location<'_>> {
        Some(self.locate())
    }
}

impl<const ASSUMED: u8> Place for InputOrInt<ASSUMED> {
    #[inline(always)]
    fn locate(&self) -> Location<'_> {
        Location { integer: self.integer, ..self.input.locate() }
    }
}

/// An entry of the pool in which an operation remembers the first value that it found, uncounted.
///
/// It is written once. The operation's inline cache holds a proof that this very value is still the answer, so the two
/// agree whichever threads wrote them.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Memo(pub(super) u16);

impl Operand for Memo {
    type Given = ();

    fn link((): (), linker: &Linker<'_>) -> Option<Memo> {
        linker.new_memo().map(Memo)
    }
}

/// Where a loaded attribute goes. The load of a method also has the next register, and a [`Memo`].
#[repr(C, packed)]
pub struct Destination<const METHOD: u8 = ANY> {
    pub(super) register: u16,
    memo: u16,
}

impl<const METHOD: u8> Destination<METHOD> {
    const NOT_A_METHOD: u16 = u16::MAX;

    #[inline(always)]
    pub fn is_method(&self) -> bool {
        self.memo().is_some()
    }

    pub fn register(&self) -> Reg {
        Reg(self.register)
    }

    #[inline(always)]
    pub(super) fn memo(&self) -> Option<Memo> {
        (METHOD == YES || self.memo != Self::NOT_A_METHOD).then_some(Memo(self.memo))
    }
}

impl<const METHOD: u8> Operand for Destination<METHOD> {
    /// The register, and whether a method is loaded.
    type Given = (Reg, bool);

    fn link((register, is_method): (Reg, bool), linker: &Linker<'_>) -> Option<Self> {
        let memo =
            if is_method { linker.new_memo().filter(|memo| *memo != Self::NOT_A_METHOD)? } else { Self::NOT_A_METHOD };
        let fits = linker.has_registers(register, 1 + usize::from(is_method));
        fits.then_some(Destination { register: register.0, memo })
    }

    #[inline(always)]
    fn fits(&self) -> bool {
        METHOD != YES || self.memo != Self::NOT_A_METHOD
    }
}

impl<const METHOD: u8> Place for Destination<METHOD> {
    #[inline(always)]
    fn locate(&self) -> Location<'_> {
        Location::register(self.register, KEEP)
    }
}

/// A call's temporaries: the callee, in a method's call the receiver or an empty register, and `count` arguments.
#[repr(C, packed)]
pub struct Arguments<const COUNT: u8 = ANY, const METHOD: u8 = ANY> {
    pub(super) base: u16,
    count: u16,
    is_method: bool,
}

impl<const COUNT: u8, const METHOD: u8> Arguments<COUNT, METHOD> {
    /// How many arguments there are, apart from a receiver.
    #[inline(always)]
    pub fn count(&self) -> usize {
        if COUNT == ANY { self.count.into() } else { COUNT.into() }
    }

    #[inline(always)]
    pub fn is_method(&self) -> bool {
        if METHOD == ANY { self.is_method } else { METHOD == YES }
    }

    #[inline(always)]
    pub fn callee(&self) -> Location<'_> {
        Location::register(self.base, TAKE)
    }

    /// Every register after the callee's, even if the receiver's is empty.
    #[inline(always)]
    pub fn after_callee(&self) -> Span<'_> {
        Span::new(usize::from(self.base) + 1, self.count() + usize::from(self.is_method()))
    }
}

impl<const COUNT: u8, const METHOD: u8> Operand for Arguments<COUNT, METHOD> {
    /// The callee's register, the number of arguments, and whether a method is called.
    type Given = (Reg, u16, bool);

    fn link((base, count, is_method): (Reg, u16, bool), linker: &Linker<'_>) -> Option<Self> {
        let fits = linker.has_temporaries(base, 1 + usize::from(is_method) + usize::from(count));
        fits.then_some(Arguments { base: base.0, count, is_method })
    }

    #[inline(always)]
    fn fits(&self) -> bool {
        self.count() == usize::from(self.count) && self.is_method() == self.is_method
    }
}

/// How many of the frame's first registers are variables.
#[repr(C, packed)]
pub struct Variables(pub(super) u16);

impl Operand for Variables {
    type Given = usize;

    fn link(count: usize, linker: &Linker<'_>) -> Option<Variables> {
        linker.has_registers(Reg(0), count).then_some(Variables(count as u16))
    }
}

/// An interned name, which the code keeps alive.
#[repr(C, packed)]
pub struct Identifier(Raw);

pub enum NameSource {
    InCode(NameId),
    Static(Name),
}

impl Identifier {
    #[inline(always)]
    pub fn raw(&self) -> Raw {
        self.0
    }
}

impl Operand for Identifier {
    type Given = NameSource;

    fn link(name: NameSource, linker: &Linker<'_>) -> Option<Identifier> {
        match name {
            NameSource::InCode(id) => linker.name(id).map(Identifier),
            NameSource::Static(name) => Some(Identifier(name.as_value().raw())),
        }
    }
}

/// The constant tuple that names a call's last arguments, or empty.
#[repr(C, packed)]
pub struct KeywordNames(pub(super) Raw);

impl KeywordNames {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        { self.0 }.is_empty()
    }
}

impl Operand for KeywordNames {
    type Given = Option<ConstId>;

    fn link(id: Option<ConstId>, linker: &Linker<'_>) -> Option<KeywordNames> {
        id.map_or(Some(Raw::EMPTY), |id| linker.constant(id)).map(KeywordNames)
    }
}

/// A constant that needs no reference count, or empty.
#[repr(C, packed)]
pub struct Literal(pub(super) Raw);

impl Operand for Literal {
    type Given = Option<ConstId>;

    fn link(id: Option<ConstId>, linker: &Linker<'_>) -> Option<Literal> {
        id.map_or(Some(Raw::EMPTY), |id| linker.uncounted_constant(id)).map(Literal)
    }
}

/// How many bytes a jump goes from its own operation.
#[repr(C, packed)]
pub struct Target(pub(super) i32);

impl Operand for Target {
    type Given = Label;

    fn link(label: Label, linker: &Linker<'_>) -> Option<Target> {
        linker.kind_at(label.0 as usize)?;
        ((i64::from(label.0) - linker.position() as i64) * size_of::<Op>() as i64).try_into().ok().map(Target)
    }
}

/// A jump's target that is known to be an `I`.
#[repr(C, packed)]
pub struct Head<I>(pub(super) Target, PhantomData<I>);

impl<I: Operation> Operand for Head<I> {
    type Given = Label;

    fn link(label: Label, linker: &Linker<'_>) -> Option<Self> {
        let target = Target::link(label, linker)?;
        (linker.kind_at(label.0 as usize)? == I::KIND).then_some(Head(target, PhantomData))
    }
}

/// The `I` that lies `DISTANCE` operations ahead, if a fused form may do its work too.
#[repr(C, packed)]
pub struct Ahead<I, const DISTANCE: usize, const IS_THERE: u8>(bool, PhantomData<I>);

impl<I, const DISTANCE: usize, const IS_THERE: u8> Ahead<I, DISTANCE, IS_THERE> {
    #[inline(always)]
    pub fn is_there(&self) -> bool {
        self.0
    }
}

impl<I: Operation, const DISTANCE: usize, const IS_THERE: u8> Operand for Ahead<I, DISTANCE, IS_THERE> {
    /// Whether the instructions may be fused.
    type Given = bool;

    fn link(is_wanted: bool, linker: &Linker<'_>) -> Option<Self> {
        let kind = linker.kind_at(linker.position() + DISTANCE).unwrap_or(Kind::General);
        Some(Ahead(is_wanted && kind == I::KIND, PhantomData))
    }

    #[inline(always)]
    fn fits(&self) -> bool {
        IS_THERE != YES || self.0
    }
}

/// An operand that leads to another operation of the same code.
pub trait Link {
    type To: Operation;

    /// How many bytes away that operation is.
    fn distance(&self) -> isize;
}

impl<I: Operation> Link for Head<I> {
    type To = I;

    #[inline(always)]
    fn distance(&self) -> isize {
        self.0.0 as isize
    }
}

impl<I: Operation, const DISTANCE: usize> Link for Ahead<I, DISTANCE, YES> {
    type To = I;

    #[inline(always)]
    fn distance(&self) -> isize {
        (DISTANCE * size_of::<Op>()) as isize
    }
}

/// Whether `operand` is a field of `operation`. The optimiser answers this at compile time.
#[inline(always)]
pub(super) fn is_part_of<T>(operand: &T, operation: &impl Operation) -> bool {
    ptr::from_ref(operand).addr().wrapping_sub(ptr::from_ref(operation).addr()) < size_of::<Op>()
}
