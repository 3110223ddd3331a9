//! A Python 3.14 runtime with no global lock, for Rust programs that must stay in control.
