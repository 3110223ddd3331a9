//! In debug builds, random delays at the steps of the lock-free protocols, so that stress tests meet rare schedules.
//!
//! They are on if the environment variable `PYWEFT_JITTER` holds a number, which seeds them.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

static SEED: LazyLock<Option<AtomicU64>> =
    LazyLock::new(|| std::env::var("PYWEFT_JITTER").ok()?.parse().ok().map(AtomicU64::new));

/// Marks a point at which another thread's step could matter.
#[inline(always)]
pub(crate) fn jitter() {
    if cfg!(debug_assertions) && !cfg!(loom) {
        SEED.as_ref().inspect(|seed| delay(seed));
    }
}

#[cold]
fn delay(seed: &AtomicU64) {
    thread_local! {
        static STATE: Cell<Option<u64>> = const { Cell::new(None) };
    }
    let state = STATE.get().unwrap_or_else(|| seed.fetch_add(1, Relaxed));
    let next = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    STATE.set(Some(next));
    match next >> 55 {
        0 => std::thread::sleep(Duration::from_micros(20)),
        1..4 => std::thread::yield_now(),
        steps @ 4..64 => (0..steps).for_each(|_| std::hint::spin_loop()),
        _ => {}
    }
}
