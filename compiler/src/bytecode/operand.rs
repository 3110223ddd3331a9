//! What instructions take as operands.

use serde::{Deserialize, Serialize};

macro_rules! plain {
    ($($item:item)*) => {
        $(#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)] $item)*
    };
}

plain! {
    /// A register of the running frame.
    #[derive(PartialOrd, Ord)]
    pub struct Reg(pub u16);

    /// An index into `Code::constants`.
    pub struct ConstId(pub u32);

    /// An index into `Code::names`.
    pub struct NameId(pub u32);

    /// An index into `Code::instructions`.
    pub struct Label(pub u32);

    /// A [`Source`] packed into four bytes.
    pub struct Operand(u32);

    /// Where an instruction finds an input.
    pub enum Source {
        /// The register keeps its value. An empty variable raises `UnboundLocalError`.
        Keep(Reg),
        /// The register is empty afterwards. Only for temporaries, and at most once per instruction.
        Take(Reg),
        Const(ConstId),
    }

    pub enum UnaryOp { Negative, Positive, Invert, Not }

    pub enum BinaryOp {
        Add, Subtract, Multiply, MatrixMultiply, TrueDivide, FloorDivide, Remainder, Power,
        LeftShift, RightShift, And, Or, Xor,
    }

    pub enum CompareOp { Less, LessEqual, Equal, NotEqual, Greater, GreaterEqual, Is, IsNot, In, NotIn }

    /// The `!s`, `!r` or `!a` of a replacement field.
    pub enum Conversion { None, Str, Repr, Ascii }

    /// A method of the context manager protocols.
    pub enum Special { Enter, Exit, AsyncEnter, AsyncExit }

    /// What is being awaited, which decides the error message.
    pub enum AwaitSite { Expression, AsyncEnter, AsyncExit }

    pub enum Delegation { YieldFrom, Await }

    /// Which parts of a function lie in consecutive registers, in this order.
    #[derive(Default)]
    pub struct FunctionParts {
        /// A tuple.
        pub defaults: bool,
        /// A dict.
        pub keyword_defaults: bool,
        /// The `__annotate__` function.
        pub annotate: bool,
        /// A tuple of cells, one for each free variable.
        pub closure: bool,
    }

    /// Operations too rare to deserve an instruction. Each comment gives the arguments.
    pub enum Intrinsic {
        /// `()`: `builtins.__build_class__`
        BuildClass,
        /// `()`: the built-in class, whatever the name is bound to
        AssertionError,
        /// `()`: likewise
        NotImplementedError,
        /// `()`: the namespace of a module or class body
        Namespace,
        /// `()`: puts an empty `__annotations__` in the namespace unless there is one
        SetUpAnnotations,
        /// `(value)`: calls `sys.displayhook`
        Display,
        /// `(module)`
        ImportStar,
        /// `(list)`
        ListToTuple,
        /// `(value)`: its length
        Length,
        /// `(subject)`: whether a sequence pattern applies
        IsSequence,
        /// `(subject)`: whether a mapping pattern applies
        IsMapping,
        /// `(subject, keys)`: a tuple of the values, or `None` if a key is missing
        MatchKeys,
        /// `(subject, keys)`: a dict of the other items
        RestOfMapping,
        /// `(subject, class, positional count, keyword names)`: a tuple of the attributes, or `None`
        MatchClass,
        /// `(original, list of what each clause raised or left, or None)`: what `except*` raises, or `None`
        RegroupRaised,
        /// `(value, expression text, conversion text or None, format spec)`
        Interpolation,
        /// `(strings, interpolations)`, both tuples
        Template,
        /// `(name)`
        TypeVar,
        /// `(name, function that evaluates the bound)`
        TypeVarWithBound,
        /// `(name, function that evaluates the constraints)`
        TypeVarWithConstraints,
        /// `(name)`
        ParamSpec,
        /// `(name)`
        TypeVarTuple,
        /// `(parameter, function that evaluates the default)`: the parameter
        SetTypeParamDefault,
        /// `(function, parameters)`: the function
        SetFunctionTypeParams,
        /// `(parameters)`: `Generic[*parameters]`
        SubscriptGeneric,
        /// `(name, parameters or None, function that evaluates the value)`
        TypeAlias,
    }
}

impl Reg {
    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0)
    }

    /// The register `distance` places on.
    #[inline]
    pub fn plus(self, distance: u16) -> Reg {
        Reg(self.0.saturating_add(distance))
    }
}

impl Operand {
    const CONSTANT: u32 = 1;
    const TAKEN: u32 = 2;

    pub fn keep(register: Reg) -> Self {
        Self(u32::from(register.0) << 2)
    }

    pub fn take(register: Reg) -> Self {
        Self(u32::from(register.0) << 2 | Self::TAKEN)
    }

    pub fn constant(id: ConstId) -> Self {
        Self(id.0 << 1 | Self::CONSTANT)
    }

    #[inline]
    pub fn source(self) -> Source {
        if self.0 & Self::CONSTANT != 0 {
            Source::Const(ConstId(self.0 >> 1))
        } else if self.0 & Self::TAKEN != 0 {
            Source::Take(Reg((self.0 >> 2) as u16))
        } else {
            Source::Keep(Reg((self.0 >> 2) as u16))
        }
    }
}

/// One field of an instruction, for code that treats all instructions alike.
#[derive(Clone, Copy, Debug)]
pub enum Use {
    Register(Reg),
    Constant(ConstId),
    Name(NameId),
    Target(Label),
    Other,
}

pub(super) trait Field {
    fn usage(&self) -> Use {
        Use::Other
    }

    fn operand(&self) -> Option<Operand> {
        None
    }

    fn label(&mut self) -> Option<&mut Label> {
        None
    }
}

impl Field for Reg {
    fn usage(&self) -> Use {
        Use::Register(*self)
    }
}

impl Field for Operand {
    fn operand(&self) -> Option<Operand> {
        Some(*self)
    }

    fn usage(&self) -> Use {
        match self.source() {
            Source::Keep(register) | Source::Take(register) => Use::Register(register),
            Source::Const(id) => Use::Constant(id),
        }
    }
}

impl Field for ConstId {
    fn usage(&self) -> Use {
        Use::Constant(*self)
    }
}

impl Field for NameId {
    fn usage(&self) -> Use {
        Use::Name(*self)
    }
}

impl Field for Label {
    fn usage(&self) -> Use {
        Use::Target(*self)
    }

    fn label(&mut self) -> Option<&mut Label> {
        Some(self)
    }
}

macro_rules! immediate_fields {
    ($($name:ty),*) => { $(impl Field for $name {})* };
}

immediate_fields!(
    bool,
    u16,
    UnaryOp,
    BinaryOp,
    CompareOp,
    Conversion,
    Special,
    AwaitSite,
    Delegation,
    FunctionParts,
    Intrinsic
);
