//! Foreign functions and raw addresses, for `ctypes`. Internal to pyweft: nothing here is stable.
//!
//! No check can make these operations sound: only the Python program knows whether an address or a signature is right.
//! So each takes a [`Trust`], which stands for the host's decision to let the program answer for that.
//! This crate knows nothing of Python.

#![allow(unsafe_code)]

mod callback;
mod memory;
mod signature;

use std::ffi::CStr;

pub use callback::Callback;
use pyweft_system::library::{self, Loaded};
pub use signature::{CType, Frame, Signature};

/// The bits in the significand of a `long double`, which takes 16 bytes: x87's format, or IEEE's quadruple precision.
pub const LONG_DOUBLE_DIGITS: u32 = if cfg!(target_arch = "x86_64") { 64 } else { 113 };

/// Proof that the host lets its program crash the process.
///
/// Invariant: the program answers for every address, handle and signature that is used with it.
#[derive(Clone, Copy)]
pub struct Trust(());

impl Trust {
    /// Only for the one function that has just passed the gate for raw memory.
    pub fn after_gate() -> Trust {
        Trust(())
    }

    pub fn open_library(self, name: Option<&CStr>, mode: i32) -> Loaded<usize> {
        // SAFETY: the program answers for the library.
        unsafe { library::open(name, mode) }
    }

    pub fn find_symbol(self, handle: usize, name: &CStr) -> Loaded<usize> {
        // SAFETY: the program answers for the handle.
        unsafe { library::find_symbol(handle, name) }
    }

    pub fn close_library(self, handle: usize) -> Loaded<()> {
        // SAFETY: the program answers for the handle, and for not using the library again.
        unsafe { library::close(handle) }
    }
}
