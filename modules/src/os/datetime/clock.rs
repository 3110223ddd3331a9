//! The time of day that `time` and `datetime` hold.

use pyweft_objects::prelude::*;

pub const SECONDS_PER_DAY: i64 = 24 * 3600;
/// In microseconds, as is `DAY`.
pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = SECONDS_PER_DAY * SECOND;

/// A pickle keeps `fold` in this bit of another field.
pub const FOLD_BIT: u8 = 0x80;

/// A reading of a wall clock.
#[derive(Trace, Clone, Copy, PartialEq, Eq)]
pub struct Clock {
    pub hour: u8,
    pub minute: u8,
    pub second: u8,
    /// Whether this is the second time that the clock reads so, after it was set back.
    pub fold: bool,
    pub microsecond: u32,
}

#[cold]
fn out_of_range(field: &str, last: i32, given: i32) -> Raised {
    value_error(format!("{field} must be in 0..{last}, not {given}"))
}

impl Clock {
    pub const MIDNIGHT: Clock = Clock { hour: 0, minute: 0, second: 0, fold: false, microsecond: 0 };
    pub const LAST: Clock = Clock { hour: 23, minute: 59, second: 59, fold: false, microsecond: 999_999 };

    #[inline]
    pub fn checked([hour, minute, second, microsecond]: [i32; 4], fold: i32) -> PyResult<Clock> {
        match (hour, minute, second, microsecond, fold) {
            (..0 | 24.., ..) => Err(out_of_range("hour", 23, hour)),
            (_, ..0 | 60.., ..) => Err(out_of_range("minute", 59, minute)),
            (_, _, ..0 | 60.., ..) => Err(out_of_range("second", 59, second)),
            (.., ..0 | 1_000_000.., _) => Err(out_of_range("microsecond", 999_999, microsecond)),
            (.., ..0 | 2..) => Err(value_error(format!("fold must be either 0 or 1, not {fold}"))),
            _ => Ok(Clock {
                hour: hour as u8,
                minute: minute as u8,
                second: second as u8,
                fold: fold == 1,
                microsecond: microsecond as u32,
            }),
        }
    }

    /// The same, with the hour, minute, second, microsecond and fold that are given.
    #[inline]
    pub fn replaced(self, [hour, minute, second, microsecond, fold]: [Option<i32>; 5]) -> PyResult<Clock> {
        let fields = [
            hour.unwrap_or(self.hour.into()),
            minute.unwrap_or(self.minute.into()),
            second.unwrap_or(self.second.into()),
            microsecond.unwrap_or(self.microsecond.cast_signed()),
        ];
        Clock::checked(fields, fold.unwrap_or(self.fold.into()))
    }

    /// `microseconds` is less than a day.
    #[inline]
    pub fn after_midnight(microseconds: i64) -> Clock {
        let (seconds, microsecond) = ((microseconds / SECOND) as u32, (microseconds % SECOND) as u32);
        let (hour, minute, second) = ((seconds / 3600) as u8, (seconds / 60 % 60) as u8, (seconds % 60) as u8);
        Clock { hour, minute, second, fold: false, microsecond }
    }

    /// The whole seconds since midnight.
    #[inline]
    pub fn seconds(self) -> i64 {
        (i64::from(self.hour) * 60 + i64::from(self.minute)) * 60 + i64::from(self.second)
    }

    /// The microseconds since midnight.
    #[inline]
    pub fn microseconds(self) -> i64 {
        self.seconds() * SECOND + i64::from(self.microsecond)
    }

    /// As a pickle has it, without the fold.
    #[inline]
    pub fn to_state(self) -> [u8; 6] {
        let [_, high, middle, low] = self.microsecond.to_be_bytes();
        [self.hour, self.minute, self.second, high, middle, low]
    }

    pub fn from_state([hour, minute, second, high, middle, low]: [u8; 6], fold: bool) -> Clock {
        Clock { hour, minute, second, fold, microsecond: u32::from_be_bytes([0, high, middle, low]) }
    }
}
