//! POSIX timestamps, and the local time zone.
//!
//! A *wall* time is the timestamp that a date and a time of day would have if they were in UTC.

use pyweft_objects::prelude::*;
use pyweft_system::Errno;

use super::calendar::split_ordinal;
use super::clock::{Clock, SECOND, SECONDS_PER_DAY};
use super::{Date, TimeDelta, TimeZone};
use crate::os::time::{Clocks, Zone as LocalZone, split_timestamp};

/// The ordinal of 1 January 1970.
pub const EPOCH: i64 = 719_163;

/// No zone sets its clocks back or forward by more than this many seconds.
const LONGEST_JUMP: i64 = SECONDS_PER_DAY;

#[derive(Clone, Copy)]
pub struct Timestamp {
    seconds: i64,
    microseconds: i64,
}

pub fn wall_time(date: Date, clock: Clock) -> i64 {
    (date.ordinal() - EPOCH) * SECONDS_PER_DAY + clock.seconds()
}

impl Timestamp {
    pub fn now(t: &mut Thread) -> PyResult<Timestamp> {
        let microseconds = Clocks::time_ns(t)?.div_euclid(1000);
        Ok(Timestamp { seconds: microseconds.div_euclid(SECOND), microseconds: microseconds.rem_euclid(SECOND) })
    }

    /// An int or a float, rounded down to a second.
    pub fn floor_of(number: &Value, t: &mut Thread) -> PyResult<Timestamp> {
        if number.as_float().is_none() && !number.has_special(name!("__index__"), t) {
            return Err(type_error(format!("argument must be int or float, not {}", number.class().dotted_name())));
        }
        Ok(Timestamp { seconds: split_timestamp(number, t)?.0, microseconds: 0 })
    }

    /// An int or a float, rounded to the nearest microsecond.
    pub fn nearest_to(number: &Value, t: &mut Thread) -> PyResult<Timestamp> {
        let floor = Timestamp::floor_of(number, t)?;
        let Some(number) = number.as_float() else { return Ok(floor) };
        let part = (number.fract() * 1e6).round_ties_even() as i64;
        Ok(Timestamp { seconds: number as i64 + part.div_euclid(SECOND), microseconds: part.rem_euclid(SECOND) })
    }

    pub fn in_utc(self, t: &mut Thread) -> PyResult<(Date, Clock)> {
        let ordinal = EPOCH + self.seconds.div_euclid(SECONDS_PER_DAY);
        let date = Date::of_ordinal(ordinal).map_err(|raised| match i32::try_from(split_ordinal(ordinal).0) {
            Ok(_) => raised,
            Err(_) => exceptions::os_error(Errno::OVERFLOW, &[], t),
        })?;
        Ok((date, Clock::after_midnight(self.seconds.rem_euclid(SECONDS_PER_DAY) * SECOND + self.microseconds)))
    }

    pub fn in_local_time(self, t: &mut Thread) -> PyResult<(Date, Clock)> {
        let zone = LocalZone::local(t);
        let offset = zone.at(self.seconds).offset;
        let (date, clock) = Timestamp { seconds: self.seconds.saturating_add(offset), ..self }.in_utc(t)?;
        // The reading is a repeat if the clocks have just gone back, and read the same before they did.
        let earlier = zone.at(self.seconds - LONGEST_JUMP).offset;
        let fold = earlier > offset && zone.at(self.seconds + offset - earlier).offset == earlier;
        Ok((date, Clock { fold, ..clock }))
    }
}

/// The timestamp of a local wall time. `fold` chooses between two, if the clocks skipped it or repeated it.
pub fn from_local(wall: i64, fold: bool, t: &Thread) -> i64 {
    let zone = LocalZone::local(t);
    let offset_at = |timestamp| zone.at(timestamp).offset;
    let first_offset = offset_at(wall);
    let first = wall - first_offset;
    let is_first_right = offset_at(first) == first_offset;
    let second_offset = match (is_first_right, fold) {
        (false, _) => offset_at(first),
        (true, false) => offset_at(first - LONGEST_JUMP),
        (true, true) => offset_at(first + LONGEST_JUMP),
    };
    let second = wall - second_offset;
    match () {
        () if second == first || offset_at(second) == second_offset => second,
        () if is_first_right => first,
        () if fold => first.min(second),
        () => first.max(second),
    }
}

/// The local zone's offset and name at a timestamp, as a `timezone`.
pub fn local_zone_at(timestamp: i64, t: &mut Thread) -> PyResult<Value> {
    let season = LocalZone::local(t).at(timestamp);
    TimeZone::create(Ref::new(TimeDelta::short(season.offset * SECOND)), Some(Str::new(&*season.name)?), t)
}

/// The local zone's offset at a wall time, in microseconds.
pub fn local_offset_for(wall: i64, fold: bool, t: &Thread) -> i64 {
    let (own, other) = (from_local(wall, fold, t), from_local(wall, !fold, t));
    // In a gap, each fold's timestamp lies on the far side of the change from the offset that it uses.
    let timestamp = if (other > own) == fold { other } else { own };
    LocalZone::local(t).at(timestamp).offset * SECOND
}
