//! Foreign functions and raw addresses, for `ctypes`. Internal to pyweft: nothing here is stable.
//!
//! No check can make these operations sound: only the Python program knows whether an address or a signature is right.
//! So each takes a [`Trust`], which stands for the host's decision to let the program answer for that.
//! This crate knows nothing of Python.
//!
//! Only `trust` and `interface` have `unsafe` code.

mod callback;
mod interface;
mod signature;
mod trust;

pub use callback::Callback;
pub use signature::{CType, Frame, Signature};
pub use trust::Trust;

/// The bits in the significand of a `long double`, which takes 16 bytes: x87's format, or IEEE's quadruple precision.
pub const LONG_DOUBLE_DIGITS: u32 = if cfg!(target_arch = "x86_64") { 64 } else { 113 };
