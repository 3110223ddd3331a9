//! The compiler's output.
//!
//! A frame is an array of registers: the variables of [`Code::locals`], then temporaries.
//! A register is empty or owns one value. Whoever reads a temporary for the last time takes it,
//! so that a dead temporary never keeps an object alive. A dead temporary may still hold a stale
//! number, so code cannot count on one being empty without a `Clear`.

mod code;
mod constant;
mod display;
mod effects;
mod footprint;
mod instruction;
mod jump;
mod operand;
mod shared;
mod verify;

pub use code::{Code, Constant, Handler, Local, LocalKind, Mask, MaskRange, Span, flags};
pub(crate) use constant::is_printable;
pub use instruction::{Instr, typed};
pub use jump::{JumpError, JumpPlan};
pub use operand::{
    AwaitSite, BinaryOp, CompareOp, ConstId, Conversion, Delegation, FunctionParts, Intrinsic, Label, NameId, Operand,
    Reg, Source, Special, UnaryOp, Use,
};
pub use shared::SharedCode;
