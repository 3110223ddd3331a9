//! `poll`, by way of `select`. The system's own `poll` does not support devices, such as a terminal.
//!
//! A hang-up or an error shows as readiness to read or write, which then reports it.

use std::ffi::c_int;
use std::ptr;
use std::time::Duration;

use libc::{POLLIN, POLLNVAL, POLLOUT, POLLPRI, POLLRDBAND, POLLRDNORM, POLLWRBAND, POLLWRNORM, timeval};

use crate::descriptor::is_inheritable;
use crate::error::check;
use crate::poll::Watch;
use crate::{Errno, Result};

// SAFETY: this is the signature of the `select` whose sets may have any length.
unsafe extern "C" {
    #[link_name = "select$DARWIN_EXTSN"]
    fn select(count: c_int, read: *mut u32, write: *mut u32, urgent: *mut u32, timeout: *mut timeval) -> c_int;
}

/// The events that each of the three sets stands for.
const EVENTS: [i16; 3] = [POLLIN | POLLRDNORM, POLLOUT | POLLWRNORM | POLLWRBAND, POLLPRI | POLLRDBAND];
/// The system refuses a longer timeout.
const LONGEST: Duration = Duration::from_secs(100_000_000);

/// The word and the bit of a descriptor in a set.
fn place_of(watch: &Watch) -> Option<(usize, u32)> {
    usize::try_from(watch.descriptor).ok().map(|number| (number / 32, 1 << (number % 32)))
}

fn is_closed(descriptor: i32) -> bool {
    descriptor >= 0 && is_inheritable(descriptor) == Err(Errno::BADF)
}

fn mark_closed(watches: &mut [Watch]) -> Result<bool> {
    watches.iter_mut().filter(|watch| is_closed(watch.descriptor)).for_each(|watch| watch.happened = POLLNVAL);
    Ok(true)
}

/// Blocks until a descriptor has an event, which gives true, or until `timeout` has passed.
pub fn poll(watches: &mut [Watch], timeout: Option<Duration>) -> Result<bool> {
    watches.iter_mut().for_each(|watch| watch.happened = 0);
    let highest = watches.iter().map(|watch| watch.descriptor).fold(-1, i32::max);
    // The system passes over numbers beyond its table, and they would make the sets huge.
    if is_closed(highest) {
        return mark_closed(watches);
    }
    let mut sets = EVENTS.map(|events| {
        let mut set = vec![0_u32; highest.max(0) as usize / 32 + 1];
        let places = watches.iter().filter(|watch| watch.wanted & events != 0).filter_map(place_of);
        places.for_each(|(word, bit)| set[word] |= bit);
        set
    });
    let mut timeout = timeout.map(|timeout| {
        let microseconds = timeout.min(LONGEST).as_nanos().div_ceil(1000);
        timeval { tv_sec: (microseconds / 1_000_000) as _, tv_usec: (microseconds % 1_000_000) as _ }
    });
    let [read, write, urgent] = sets.each_mut().map(|set| set.as_mut_ptr());
    let timeout = timeout.as_mut().map_or(ptr::null_mut(), ptr::from_mut);
    // SAFETY: each set has a bit for `highest`, and the timeout is null or alive.
    let ready = match check(unsafe { select(highest + 1, read, write, urgent, timeout) }) {
        Err(Errno::BADF) => return mark_closed(watches),
        ready => ready?,
    };
    for watch in watches {
        let Some((word, bit)) = place_of(watch) else { continue };
        let happened = sets.iter().zip(EVENTS).filter(|(set, _)| set[word] & bit != 0);
        watch.happened = watch.wanted & happened.fold(0, |all, (_, events)| all | events);
    }
    Ok(ready > 0)
}
