//! Memory from the system, and what happens when the system has no more.
//!
//! The process keeps a pool of idle [`Chunk`]s. The first few are its *reserve*, and the rest are a cache. When the system
//! refuses an allocation the cache goes back to it. If the allocation cannot fail, the reserve then goes too, a chunk at
//! a time. [`level`] tells the threads how much is left, so that they stop allocating before it has all gone.
//!
//! A system that overcommits refuses nothing, so [`ceiling`] refuses in its place.

mod allocator;
pub mod ceiling;
mod chunk;
mod level;
mod pool;

pub use allocator::{Allocation, Allocator, attempt, can_map, check_room_for_thread, insist, on_drawing};
pub use chunk::{Chunk, is_mappable};
pub use level::{Level, level};
pub use pool::{replenish, set_aside};
