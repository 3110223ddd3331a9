//! How Linux numbers clocks.

/// The clock of the processor time that a thread has used.
pub fn thread_clock(native_id: u64) -> i32 {
    const SCHEDULER_CLOCK_OF_THREAD: i32 = 6;
    !(native_id as i32) << 3 | SCHEDULER_CLOCK_OF_THREAD
}

/// `None`, since the kernel reads every clock.
#[inline]
pub(crate) fn read_emulated_clock(_: i32) -> Option<crate::Result<i64>> {
    None
}
