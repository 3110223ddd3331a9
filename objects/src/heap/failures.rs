//! Makes chosen allocations fail, for tests of the code that has to cope. Only debug builds have it.

use std::cell::Cell;
use std::ops::Range;

thread_local! {
    /// How many allocations have asked so far, and the start and end of those that are to fail.
    static PLAN: Cell<(usize, usize, usize)> = const { Cell::new((0, 0, 0)) };
}

/// Numbers this OS thread's fallible allocations from 0, and fails those in `doomed`. Gives how many there were since the
/// last call.
pub fn fail_allocations(doomed: Range<usize>) -> usize {
    PLAN.replace((0, doomed.start, doomed.end)).0
}

pub(super) fn is_next_doomed() -> bool {
    let (number, start, end) = PLAN.get();
    PLAN.set((number + 1, start, end));
    (start..end).contains(&number) && crate::thread::try_current().is_some_and(|thread| !thread.insists())
}
