//! A length of time as a parameter.

use std::time::{Duration, Instant};

use pyweft_objects::prelude::*;
use pyweft_objects::thread::deadline_after;

/// The whole seconds in a signed 64-bit count of nanoseconds.
pub(crate) const LONGEST_WAIT: f64 = 9_223_372_036.0;

/// An integer or a float, which may be negative.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Seconds(pub(crate) f64);

impl Seconds {
    /// `None` if it is negative, and zero only if it is.
    pub(crate) fn duration(self) -> Option<Duration> {
        let length = Duration::try_from_secs_f64(self.0).ok().filter(|_| self.0 >= 0.0)?;
        Some(length.max(Duration::from_nanos((self.0 > 0.0).into())))
    }

    /// When a wait of this length ends. A negative one has no end.
    pub(crate) fn deadline(self) -> Option<Instant> {
        deadline_after(self.duration()?)
    }
}

impl FromArg<'_> for Seconds {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        let seconds = match value.as_float() {
            Some(seconds) => seconds,
            None if value.has_special(name!("__index__"), t) => value.convert::<i64>(t)? as f64,
            None => {
                let kind = value.type_name();
                return Err(type_error(format!("'{kind}' object cannot be interpreted as an integer or float")));
            }
        };
        if seconds.is_nan() {
            return Err(value_error("Invalid value NaN (not a number)"));
        }
        if seconds.abs().floor() > LONGEST_WAIT {
            return Err(overflow_error("timestamp out of range for platform time_t"));
        }
        Ok(Seconds(seconds))
    }
}
