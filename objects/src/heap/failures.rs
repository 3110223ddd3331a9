//! Fault injection: makes chosen allocations fail, to test the code that handles that. Only in debug builds.

use std::cell::Cell;
use std::ops::Range;

thread_local! {
    /// The number of allocations so far, and the start and end of the range that must fail.
    static PLAN: Cell<(usize, usize, usize)> = const { Cell::new((0, 0, 0)) };
}

/// Numbers this OS thread's fallible allocations from 0, and fails those in `failing`. Returns how many there were
/// since the previous call.
pub fn fail_allocations(failing: Range<usize>) -> usize {
    PLAN.replace((0, failing.start, failing.end)).0
}

pub(super) fn should_fail_next() -> bool {
    let (number, start, end) = PLAN.get();
    PLAN.set((number + 1, start, end));
    (start..end).contains(&number) && crate::thread::try_current().is_some_and(|thread| !thread.insists())
}
