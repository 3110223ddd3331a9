//! What Python and the host see of frames: their attributes, their variables and their masks.

mod attributes;
pub mod masks;
mod proxy;
mod variables;

pub use variables::current_locals;

pub use crate::machine::{Frame, FrameObject, Register};
