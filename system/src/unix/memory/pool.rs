//! The process's idle chunks. The global allocator calls in here, so nothing here may call that.

use std::sync::{Mutex, Once, PoisonError};

use super::chunk::{Chunk, is_mappable};
use super::level::{Cause, Level, level, level_of, set_level};

const LARGEST_RESERVE: usize = (16 << 20) / Chunk::SIZE;
/// Spares a program that builds and drops a structure over and over the cost of faulting its pages in each time.
const LARGEST_CACHE: usize = (64 << 20) / Chunk::SIZE;

struct Pool {
    /// A stack of `len` chunks, whose bottom `reserve` are the reserve.
    chunks: [Option<Chunk>; LARGEST_RESERVE + LARGEST_CACHE],
    len: usize,
    reserve: usize,
}

/// The standard lock, since `parking_lot`'s allocates.
static POOL: Mutex<Pool> = Mutex::new(Pool { chunks: [const { None }; _], len: 0, reserve: 0 });

impl Pool {
    /// Gives the chunk back if the pool is full.
    fn push(&mut self, chunk: Chunk) -> Option<Chunk> {
        let Some(place) = self.chunks.get_mut(self.len) else { return Some(chunk) };
        self.len += 1;
        place.replace(chunk)
    }

    fn pop_above(&mut self, floor: usize) -> Option<Chunk> {
        self.len = self.len.checked_sub(1).filter(|len| *len >= floor)?;
        self.chunks[self.len].take()
    }

    fn level(&self) -> Level {
        match self.len {
            len if len >= self.reserve => Level::Full,
            len if len >= self.reserve / 2 => Level::Drawn,
            len if len >= self.reserve / 4 => Level::Low,
            _ => Level::Critical,
        }
    }
}

fn with_pool<R>(body: impl FnOnce(&mut Pool) -> R) -> R {
    let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    let result = body(&mut pool);
    set_level(Cause::Reserve, pool.level());
    result
}

/// Makes the process's reserve, the first time. Under a tight limit it is no more than a quarter of what is left.
pub fn set_aside() {
    static MADE: Once = Once::new();
    MADE.call_once(|| {
        let mut sizes = std::iter::successors(Some(LARGEST_RESERVE), |size| Some(size / 2).filter(|size| *size > 0));
        let Some(size) = sizes.find(|size| is_mappable(4 * size * Chunk::SIZE)) else { return };
        with_pool(|pool| {
            Chunk::map(size).for_each(|chunk| drop(pool.push(chunk)));
            pool.reserve = size.min(pool.len);
        });
    });
}

/// Fills the reserve as far as the system allows, and gives the level as it now is.
pub fn replenish() -> Level {
    super::ceiling::recover();
    while level_of(Cause::Reserve) != Level::Full
        && let Some(chunk) = Chunk::map(1).next().or_else(Chunk::from_malloc)
    {
        chunk.recycle();
    }
    level()
}

impl Chunk {
    /// One from the cache, or else from the system. There is none while the reserve has been drawn on.
    pub fn obtain() -> Option<Chunk> {
        let cached = with_pool(|pool| pool.pop_above(pool.reserve));
        cached.or_else(|| (level_of(Cause::Reserve) == Level::Full).then(|| Chunk::map(1).next())?)
    }

    /// Puts it in the pool, if that has room.
    pub fn recycle(self) {
        drop(with_pool(|pool| pool.push(self)));
    }
}

/// Gives up to `bytes` of the cache back to the system, and says whether there was any.
pub(super) fn shed_cache(bytes: usize) -> bool {
    let cached = std::iter::from_fn(|| with_pool(|pool| pool.pop_above(pool.reserve)));
    cached.take(bytes / Chunk::SIZE).map(drop).count() > 0
}

/// Gives one chunk of the reserve back to the system, unless `bytes` could not be had even by giving them all.
pub(super) fn draw(bytes: usize) -> bool {
    with_pool(|pool| (bytes <= pool.reserve * Chunk::SIZE).then(|| pool.pop_above(0))?).is_some()
}
