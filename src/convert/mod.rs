//! Values to and from Python, through serde.
//!
//! On the way in, a value first becomes [`Data`], which needs no interpreter and can go to another thread. On the way
//! out it is read straight from Python's objects, since only the Rust type knows how deep to look.

mod arguments;
mod data;
mod mismatch;
pub(crate) mod passing;
mod reading;
mod writing;

pub(crate) use arguments::read_arguments;
pub(crate) use data::Data;
pub(crate) use reading::read;
pub(crate) use writing::write;
