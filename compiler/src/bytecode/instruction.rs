//! The instruction set. The enum, the verifier's range checks, the disassembler and the dispatch come from one table.
//!
//! An instruction's opcode is its place in the table, so a new one goes at the end, where it changes no other.

use serde::{Deserialize, Serialize};

use super::operand::{
    self, AwaitSite, BinaryOp, CompareOp, ConstId, Conversion, Delegation, Field, FunctionParts, Label, NameId,
    Operand, Reg, Special, UnaryOp, Use,
};

macro_rules! instructions {
    ($($(#[$doc:meta])* $name:ident $({ $($field:ident: $kind:ty),* })?;)*) => {
        /// An instruction reads all its inputs before it writes `to`, and leaves `to` alone if it raises.
        /// A run of registers that starts at `first` or `base` is made of temporaries, and is taken.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Instr {
            $($(#[$doc])* $name $({ $($field: $kind),* })?,)*
        }

        /// Each instruction as a type of its own, for [`dispatch!`](crate::dispatch).
        pub mod typed {
            use super::*;

            $(
                $(#[$doc])*
                pub struct $name { $($(pub $field: $kind),*)? }

                impl TryFrom<Instr> for $name {
                    type Error = Instr;

                    #[inline(always)]
                    fn try_from(instr: Instr) -> Result<$name, Instr> {
                        match instr {
                            Instr::$name { $($($field),*)? } => Ok($name { $($($field),*)? }),
                            other => Err(other),
                        }
                    }
                }
            )*
        }

        /// Evaluates `$body` with `$typed` bound to the instruction's [own type](crate::bytecode::typed).
        /// The match has no catch-all, so a new instruction does not compile until `$body` can handle it.
        #[macro_export]
        macro_rules! dispatch {
            ($instr:expr, |$typed:ident| $body:expr) => {
                match $instr {
                    $(pyweft_compiler::bytecode::Instr::$name { $($($field),*)? } => {
                        let $typed = pyweft_compiler::bytecode::typed::$name { $($($field),*)? };
                        $body
                    })*
                }
            };
        }

        impl Instr {
            pub const NAMES: &[&str] = &[$(stringify!($name)),*];

            /// The names of each instruction's fields.
            pub const FIELDS: &[&[&str]] = &[$(&[$($(stringify!($field)),*)?]),*];

            /// Its index in `NAMES`.
            pub fn opcode(&self) -> u8 {
                enum Opcode { $($name),* }
                match self {
                    $(Self::$name { .. } => Opcode::$name as u8,)*
                }
            }

            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name { .. } => stringify!($name),)*
                }
            }

            /// Shows each field, with its name, to `visit`.
            pub fn fields(&self, mut visit: impl FnMut(&'static str, Use)) {
                match self {
                    $(Self::$name $({ $($field),* })? => { $($(visit(stringify!($field), $field.usage());)*)? })*
                }
            }

            /// Shows each [`Operand`] to `visit`.
            pub fn operands(&self, mut visit: impl FnMut(Operand)) {
                match self {
                    $(Self::$name $({ $($field),* })? => { $($($field.operand().into_iter().for_each(&mut visit);)*)? })*
                }
            }

            /// The text of each field that refers to nothing else.
            pub(super) fn immediates(&self) -> Vec<String> {
                let fields: Vec<(Use, &dyn std::fmt::Debug)> = match self {
                    $(Self::$name $({ $($field),* })? => vec![$($(($field.usage(), $field)),*)?],)*
                };
                fields.iter().filter(|field| matches!(field.0, Use::Other)).map(|field| format!("{:?}", field.1)).collect()
            }

            /// Where the instruction may jump to.
            pub fn target_mut(&mut self) -> Option<&mut Label> {
                match self {
                    $(Self::$name $({ $($field),* })? => None $($(.or($field.label()))*)?,)*
                }
            }
        }
    };
}

instructions! {
    /// Does nothing, on a line that would otherwise have no instruction.
    Nop;
    /// The first instruction of all code, and never a jump's target. Polls for interrupts.
    /// Arguments are bound, cells made and free variables copied before it runs.
    Enter;
    /// `to = from`
    Move { to: Reg, from: Operand };
    /// Empties `register`, whether or not it holds a value.
    Clear { register: Reg };
    /// `del variable`
    DeleteLocal { variable: Reg };

    /// Puts a new, empty cell in a comprehension's variable.
    MakeCell { cell: Reg };
    /// `to = cell.contents`
    LoadCell { to: Reg, cell: Reg };
    /// `cell.contents = value`
    StoreCell { cell: Reg, value: Operand };
    /// `del cell.contents`
    DeleteCell { cell: Reg };
    /// `to =` the global or built-in `name`
    LoadGlobal { to: Reg, name: NameId };
    /// `globals[name] = value`
    StoreGlobal { name: NameId, value: Operand };
    /// `del globals[name]`
    DeleteGlobal { name: NameId };
    /// `to = name`, looked for in the namespace, the globals and the built-ins
    LoadName { to: Reg, name: NameId };
    /// `namespace[name] = value`
    StoreName { name: NameId, value: Operand };
    /// `del namespace[name]`
    DeleteName { name: NameId };
    /// `to = mapping[name of cell]`, or else `cell.contents`
    LoadFromMappingOrCell { to: Reg, mapping: Operand, cell: Reg };
    /// `to = mapping[name]`, or else the global or built-in
    LoadFromMappingOrGlobal { to: Reg, mapping: Operand, name: NameId };

    /// `to = object.name`
    LoadAttr { to: Reg, object: Operand, name: NameId };
    /// `object.name = value`
    StoreAttr { object: Operand, name: NameId, value: Operand };
    /// `del object.name`
    DeleteAttr { object: Operand, name: NameId };
    /// Prepares `CallMethod`: `base` gets the callable, and `base + 1` gets `self` or is emptied.
    LoadMethod { base: Reg, object: Operand, name: NameId };
    /// `super().name`, from whatever `super` names, the class and `self` at `base`.
    /// If `explicit`, the source passes those two itself.
    /// Writes as `LoadMethod` does if `method`, and otherwise the attribute to `base`.
    LoadSuper { base: Reg, name: NameId, method: bool, explicit: bool };
    /// As `LoadMethod`, but looks only in the class.
    LoadSpecial { base: Reg, object: Operand, special: Special };

    /// `to = object[key]`
    GetItem { to: Reg, object: Operand, key: Operand };
    /// `object[key] = value`
    SetItem { object: Operand, key: Operand, value: Operand };
    /// `del object[key]`
    DeleteItem { object: Operand, key: Operand };
    /// `to = object[start:stop]`
    GetSlice { to: Reg, object: Operand, start: Operand, stop: Operand };

    /// `to = op value`
    Unary { op: UnaryOp, to: Reg, value: Operand };
    /// `to = left op right`
    Binary { op: BinaryOp, to: Reg, left: Operand, right: Operand };
    /// `to = left op= right`
    InPlace { op: BinaryOp, to: Reg, left: Operand, right: Operand };
    /// `to = left op right`
    Compare { op: CompareOp, to: Reg, left: Operand, right: Operand };

    /// Jumps without polling: forwards, or back from a handler to the code that follows its statement.
    Jump { target: Label };
    /// Jumps backwards, after polling for interrupts. Every cycle in the code passes through one.
    Loop { head: Label };
    /// Jumps forwards if `bool(value) == when`.
    JumpIf { value: Operand, when: bool, target: Label };
    /// Jumps forwards if `bool(left op right) == when`.
    JumpIfCompare { op: CompareOp, left: Operand, right: Operand, when: bool, target: Label };

    /// `to = iter(iterable)`
    GetIter { to: Reg, iterable: Operand };
    /// As `GetIter`, for the loop that follows. A list, tuple or range may stand in for its iterator, with its place in `cursor`.
    BeginLoop { to: Reg, cursor: Reg, iterable: Operand };
    /// `to = next(iterator)`. At the end, empties `iterator` and jumps to `exit`. `cursor` is that of the `BeginLoop`.
    ForIter { to: Reg, iterator: Reg, cursor: Reg, exit: Label };
    /// Writes the `count` items of `value` to the registers from `first` on, which may be variables.
    Unpack { first: Reg, count: u16, value: Operand };
    /// As `Unpack`, with a list of the remaining items between `before` and `after` single ones.
    UnpackStar { first: Reg, before: u16, after: u16, value: Operand };

    /// `to = base(base + 1, ...)`, with `count` arguments
    Call { to: Reg, base: Reg, count: u16 };
    /// Calls what `LoadMethod` left at `base`, with `count` arguments from `base + 2` on.
    CallMethod { to: Reg, base: Reg, count: u16 };
    /// As `Call`, or as `CallMethod` if `method`. The tuple `names` names the last arguments.
    CallKeywords { to: Reg, base: Reg, count: u16, names: ConstId, method: bool };
    /// `to = base(*(base + 1))`, with `**(base + 2)` if `keywords`
    CallUnpacked { to: Reg, base: Reg, keywords: bool };
    /// `to =` a function of `code`, with `parts` from `first` on
    MakeFunction { to: Reg, code: ConstId, first: Reg, parts: FunctionParts };
    /// `to = op(first, ...)`, with `count` arguments
    Intrinsic { op: operand::Intrinsic, to: Reg, first: Reg, count: u16 };
    /// `return value`
    Return { value: Operand };

    /// `to = yield value`
    Yield { to: Reg, value: Operand };
    /// Yields all that `iterator` yields, passing on what is sent and thrown. Then takes it, and puts its result in `to`.
    Delegate { to: Reg, iterator: Reg, kind: Delegation };
    /// `to =` the iterator that `yield from iterable` delegates to
    GetYieldFromIter { to: Reg, iterable: Operand };
    /// `to =` the iterator that `await value` delegates to
    GetAwaitable { to: Reg, value: Operand, site: AwaitSite };
    /// `to = aiter(iterable)`
    GetAsyncIter { to: Reg, iterable: Operand };
    /// `to =` the iterator that `await anext(iterator)` delegates to
    GetAsyncNext { to: Reg, iterator: Reg };
    /// Takes `exception`, and raises it again unless it is a `StopAsyncIteration`.
    EndAsyncFor { exception: Reg };

    /// `raise exception`
    Raise { exception: Operand };
    /// `raise exception from cause`
    RaiseFrom { exception: Operand, cause: Operand };
    /// A bare `raise`.
    RaiseHandled;
    /// Lets `exception` travel on, with no new context or traceback entry.
    /// With `at_origin`, the frame ends on the line where the exception last arose in it.
    Reraise { exception: Operand, at_origin: bool };
    /// `saved =` the handled exception or `None`, and `exception` becomes the handled one.
    EnterHandler { exception: Reg, saved: Reg };
    /// Takes `saved` and makes it the handled exception again.
    LeaveHandler { saved: Reg };
    /// Jumps forwards unless `except class` catches `exception`.
    JumpUnlessCaught { exception: Reg, class: Operand, target: Label };
    /// `except* class`: moves the matching part of `rest` to `matched`, and makes it the handled exception.
    /// Either may be `None` afterwards, and `rest` before.
    SplitGroup { matched: Reg, rest: Reg, class: Operand };
    /// Writes the arguments of `__exit__` (class, exception, traceback) from `first` on.
    DescribeException { first: Reg, exception: Reg };

    /// `to = (first, ...)`
    BuildTuple { to: Reg, first: Reg, count: u16 };
    /// `to = [first, ...]`
    BuildList { to: Reg, first: Reg, count: u16 };
    /// `to = {first, ...}`
    BuildSet { to: Reg, first: Reg, count: u16 };
    /// `to = {first: first + 1, ...}`
    BuildDict { to: Reg, first: Reg, pairs: u16 };
    /// `to = slice(start, stop, step)`
    BuildSlice { to: Reg, start: Operand, stop: Operand, step: Operand };
    /// `to =` the strings from `first` on, joined
    BuildString { to: Reg, first: Reg, count: u16 };
    /// `list.append(value)`
    ListAppend { list: Reg, value: Operand };
    /// `[..., *iterable]`
    ListExtend { list: Reg, iterable: Operand };
    /// `set.add(value)`
    SetAdd { set: Reg, value: Operand };
    /// `{..., *iterable}`
    SetUpdate { set: Reg, iterable: Operand };
    /// `dict[key] = value`
    DictInsert { dict: Reg, key: Operand, value: Operand };
    /// `{..., **mapping}`
    DictUpdate { dict: Reg, mapping: Operand };
    /// `callee(..., **mapping)`, which refuses a repeated key
    DictMerge { dict: Reg, mapping: Operand, callee: Reg };
    /// `to = {**mapping}`, as all the keywords of the `CallUnpacked` that follows. The mapping may stand in for the copy.
    CopyKeywords { to: Reg, mapping: Operand, callee: Reg };
    /// `to = f"{value!conversion:spec}"`. A constant `None` means no spec.
    Format { to: Reg, value: Operand, conversion: Conversion, spec: Operand };

    /// `to = __import__(name, globals, namespace, from_list, level)`
    Import { to: Reg, name: NameId, from_list: ConstId, level: u16 };
    /// `from module import name as to`
    ImportFrom { to: Reg, module: Reg, name: NameId };
}

impl Instr {
    pub fn target(mut self) -> Option<Label> {
        self.target_mut().copied()
    }
}
