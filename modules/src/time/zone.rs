//! The local time zone. It follows the interpreter's own `TZ`, so the C library's cannot serve.

use std::sync::Arc;

use parking_lot::Mutex;
use pyweft_objects::prelude::*;
use tz::{LocalTimeType, TimeZone};

use crate::posix::Environment;

const HALF_YEAR: i64 = 183 * 24 * 3600;

#[derive(Trace, Default)]
struct Current(#[trace(skip)] Mutex<Option<Arc<TimeZone>>>);

pub(super) struct Zone(Option<Arc<TimeZone>>);

impl Zone {
    pub const UTC: Zone = Zone(None);

    pub fn local(t: &Thread) -> Zone {
        Zone(t.state::<Current>().0.lock().clone())
    }

    /// The rule in force at a moment.
    pub fn at(&self, timestamp: i64) -> LocalTimeType {
        let rule = self.0.as_ref().and_then(|zone| zone.find_local_time_type(timestamp).ok().copied());
        rule.or(LocalTimeType::new(0, false, Some(b"UTC")).ok()).unwrap_or(LocalTimeType::utc())
    }

    /// The rule for a reading of the wall clock, in summer time or not if `is_summer` says.
    pub fn for_wall_clock(&self, wall: i64, is_summer: Option<bool>) -> LocalTimeType {
        const DAY: i64 = 24 * 3600;
        let near = [-DAY, DAY].map(|shift| self.at(wall + shift));
        let fitting = near.into_iter().filter(|rule| self.at(wall - i64::from(rule.ut_offset())) == *rule);
        let seasons = [0, -HALF_YEAR / 2, HALF_YEAR / 2, -HALF_YEAR, HALF_YEAR].map(|shift| self.at(wall + shift));
        let candidates = fitting.chain(near).chain(seasons);
        candidates
            .clone()
            .find(|rule| Some(rule.is_dst()) == is_summer)
            .or(candidates.clone().next())
            .unwrap_or(near[0])
    }
}

/// Reads the zone, and describes it in the attributes of `time`. One that cannot be read is UTC, as in C.
pub(super) fn load(module: &Value, t: &mut Thread) -> PyResult<()> {
    let name = Environment::get("TZ", t).map(|name| String::from_utf8_lossy(&name).into_owned());
    let zone = t.detached(|| name.map_or_else(TimeZone::local, |name| TimeZone::from_posix_tz(&name)).ok());
    *t.state::<Current>().0.lock() = zone.map(Arc::new);

    let now = std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as i64);
    let year = 31_557_600;
    let [january, july] = [0, HALF_YEAR].map(|shift| Zone::local(t).at(now / year * year + shift));
    let (winter, summer) = if january.ut_offset() > july.ut_offset() { (july, january) } else { (january, july) };
    module.set_attr(name!("timezone"), -winter.ut_offset(), t)?;
    module.set_attr(name!("altzone"), -summer.ut_offset(), t)?;
    module.set_attr(name!("daylight"), i32::from(winter.ut_offset() != summer.ut_offset()), t)?;
    module.set_attr(name!("tzname"), (winter.time_zone_designation(), summer.time_zone_designation()), t)
}
