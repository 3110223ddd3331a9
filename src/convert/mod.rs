//! Values to and from Python, through serde.
//!
//! A value going into Python first becomes [`Data`], which needs no interpreter and can be sent to another thread. A
//! value coming out is read directly from Python's objects, since only the Rust type knows how deep to read.

mod arguments;
mod data;
mod mismatch;
pub(crate) mod passing;
mod reading;
mod snapshot;
mod standard;
mod wrappers;
mod writing;

pub(crate) use arguments::read_arguments;
pub(crate) use data::Data;
pub(crate) use reading::read;
pub(crate) use snapshot::{Snapshot, attributes_of};
pub use wrappers::{Bytes, Timedelta};
pub(crate) use writing::write;
