//! The clocks of other threads, which macOS has no numbers for. They get negative ones here.

use crate::{Errno, Result};

/// The clock of the processor time that a thread has used.
pub fn thread_clock(native_id: u64) -> i32 {
    !(native_id as i32)
}

/// In nanoseconds. `None` unless the clock is a thread's.
#[inline]
pub(crate) fn read_emulated_clock(clock: i32) -> Option<Result<i64>> {
    u32::try_from(!clock).ok().map(processor_time)
}

fn processor_time(port: libc::mach_port_t) -> Result<i64> {
    let mut count = libc::THREAD_BASIC_INFO_COUNT;
    // SAFETY: it holds only numbers, and the system writes at most `count` words of it. The system checks the port.
    let (status, thread) = unsafe {
        let mut thread: libc::thread_basic_info = std::mem::zeroed();
        (libc::thread_info(port, libc::THREAD_BASIC_INFO as _, (&raw mut thread).cast(), &mut count), thread)
    };
    let nanoseconds =
        |time: libc::time_value_t| (i64::from(time.seconds) * 1_000_000 + i64::from(time.microseconds)) * 1000;
    let used = nanoseconds(thread.user_time) + nanoseconds(thread.system_time);
    if status == libc::KERN_SUCCESS { Ok(used) } else { Err(Errno::INVAL) }
}
