//! Cells, in which mutable objects keep their contents. Every read and write goes through one of them.
//!
//! A local cell takes no lock. Publishing marks a cell as shared. From then on it locks to write, and publishes
//! whatever is stored in it. A guard borrows the `Thread` mutably, so while the guard lives, the thread cannot take a
//! second guard, run Python code, poll or detach.

#![allow(unsafe_code)]

mod claim;
mod dict;
pub(crate) mod entries;
mod fields;
mod latch;
mod list;
mod locked;
mod slot;

pub use claim::Claim;
pub use dict::Dict;
pub use fields::Fields;
pub(crate) use fields::{MOST_INLINE_ATTRIBUTES, MOVED};
use latch::Held;
pub use latch::Latch;
pub(crate) use latch::Sections;
pub use list::{List, ListGuard};
pub use locked::{Guard, Locked};
pub use slot::Slot;
