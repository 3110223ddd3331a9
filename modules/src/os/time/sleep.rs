//! `time.sleep`.

use pyweft_objects::prelude::*;
use pyweft_objects::thread::deadline_after;

use crate::support::Seconds;

pub(super) struct Sleep;

#[functions("time")]
impl Sleep {
    /// Block the calling thread for this many seconds. Interrupts and signal handlers that raise end it early.
    fn sleep(seconds: &Value, t: &mut Thread) -> PyResult<()> {
        crate::support::audit("time.sleep", std::slice::from_ref(seconds), t)?;
        let seconds: Seconds = seconds.convert(t)?;
        let length = seconds.duration().ok_or_else(|| value_error("sleep length must be non-negative"))?;
        if length.is_zero() && t.observer().is_none() {
            t.detached(std::thread::yield_now);
            return Ok(());
        }
        t.sleep_until(deadline_after(length))
    }
}
