//! The local time zone. It follows the interpreter's own `TZ`, so the C library's cannot serve.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use pyweft_objects::prelude::*;
use pyweft_system::time::zone_path;
use tz::TimeZone;

use super::rules::{Rules, Season};
use crate::os::posix::Environment;

const HALF_YEAR: i64 = 183 * 24 * 3600;

enum Description {
    File(TimeZone),
    Rules(Rules),
}

#[derive(Trace, Default)]
struct Current(#[trace(skip, copy = Current::copy)] Mutex<Option<Arc<Description>>>);

impl Current {
    fn copy<T: Clone>(zone: &Mutex<T>, _: &Thread) -> Copied<Mutex<T>> {
        Ok(zone.lock().clone().into())
    }
}

pub struct Zone(Option<Arc<Description>>);

impl Zone {
    pub const UTC: Zone = Zone(None);

    pub fn local(t: &Thread) -> Zone {
        Zone(t.state::<Current>().0.lock().clone())
    }

    /// The season at a moment.
    pub fn at(&self, timestamp: i64) -> Season {
        let season = self.0.as_deref().and_then(|description| match description {
            Description::Rules(rules) => Some(rules.at(timestamp).clone()),
            Description::File(zone) => {
                // A file with no rule for the future stays as its last change left it.
                let last = || {
                    zone.as_ref().local_time_types().get(zone.as_ref().transitions().last()?.local_time_type_index())
                };
                let kind = zone.find_local_time_type(timestamp).ok().or_else(last)?;
                Some(Season {
                    offset: kind.ut_offset().into(),
                    is_summer: kind.is_dst(),
                    name: kind.time_zone_designation().into(),
                })
            }
        });
        season.unwrap_or_else(|| Season { offset: 0, is_summer: false, name: "UTC".into() })
    }

    /// The season for a reading of the wall clock, in summer time or not if `is_summer` says.
    pub fn for_wall_clock(&self, wall: i64, is_summer: Option<bool>) -> Season {
        const DAY: i64 = 24 * 3600;
        let near = [-DAY, DAY].map(|shift| self.at(wall + shift));
        let fitting = near.iter().filter(|season| self.at(wall - season.offset) == **season);
        let others =
            [0, -HALF_YEAR / 2, HALF_YEAR / 2, -HALF_YEAR, HALF_YEAR].into_iter().map(|shift| self.at(wall + shift));
        let mut candidates = fitting.clone().chain(&near).cloned().chain(others);
        let asked_for = is_summer.and_then(|is_summer| candidates.find(|season| season.is_summer == is_summer));
        asked_for.unwrap_or_else(|| fitting.chain(&near).next().unwrap_or(&near[0]).clone())
    }
}

fn read_file(path: &Path) -> Option<TimeZone> {
    const LARGEST: u64 = 1 << 20;
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST)?;
    TimeZone::from_tz_data(&std::fs::read(path).ok()?).ok()
}

/// `name` is a file's name if there is such a file, and otherwise spells the rules out.
fn describe(name: Option<&[u8]>, folder: Option<&[u8]>) -> Option<Description> {
    let name = name.map(|name| name.strip_prefix(b":").unwrap_or(name));
    read_file(&zone_path(name, folder)).map(Description::File).or_else(|| Rules::parse(name?).map(Description::Rules))
}

/// Reads the zone, and describes it in the attributes of `time`. One that cannot be read is UTC, as in C.
pub(super) fn load(module: &Value, t: &mut Thread) -> PyResult<()> {
    let (name, folder) = (Environment::get("TZ", t), Environment::get("TZDIR", t));
    let zone = t.detached(|| describe(name.as_deref(), folder.as_deref()));
    *t.state::<Current>().0.lock() = zone.map(Arc::new);

    let now = std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as i64);
    let year = 31_557_600;
    let [january, july] = [0, year / 2].map(|shift| Zone::local(t).at(now / year * year + shift));
    let (winter, summer) = if january.offset > july.offset { (july, january) } else { (january, july) };
    module.set_attr(name!("timezone"), -winter.offset, t)?;
    module.set_attr(name!("altzone"), -summer.offset, t)?;
    module.set_attr(name!("daylight"), i32::from(winter.offset != summer.offset), t)?;
    module.set_attr(name!("tzname"), (&*winter.name, &*summer.name), t)
}
