//! The C library's calls, behind safe signatures. Internal to pyweft: nothing here is stable.
//!
//! Only what `std` and `rustix` lack is here, and it knows nothing of Python.

#![allow(unsafe_code)]

pub mod faults;
pub mod forks;
pub mod math;
pub mod memory;
pub mod posix;
pub mod signal;
pub mod socket;
pub mod spawn;
pub mod threads;
pub mod time;
pub mod unix;
