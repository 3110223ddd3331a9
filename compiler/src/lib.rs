//! Turns Python source into register bytecode. Internal to pyweft: nothing here is stable.
//!
//! This crate knows nothing of objects or threads.

#![forbid(unsafe_code)]

pub mod bytecode;
