//! Dates and times of day: `struct_time`, and conversions to and from it.

use std::ffi::CString;

use libc::tm;
use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_objects::text::{fs_decode, fs_encode};
use pyweft_system::time as system;
use tz::UtcDateTime;

use super::zone::{self, Zone};
use super::{Clocks, split_timestamp};

struct_sequence! {
    /// A date and a time of day. Months and days count from 1, and weekdays from 0 for Monday.
    pub struct StructTime("time", "struct_time") {
        tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec, tm_wday, tm_yday, tm_isdst
    }
    hidden { tm_zone, tm_gmtoff }
}

/// `utc_name` is what to call the zone, if it is not the local one.
fn break_down(timestamp: Option<&Value>, utc_name: Option<&str>, t: &mut Thread) -> PyResult<Ref<Tuple>> {
    let timestamp = match timestamp {
        Some(timestamp) => split_timestamp(timestamp, t)?.0,
        None => Clocks::time_ns(t)?.div_euclid(1_000_000_000),
    };
    let rule = if utc_name.is_some() { Zone::UTC } else { Zone::local(t) }.at(timestamp);
    let time = UtcDateTime::from_timespec(timestamp.saturating_add(rule.ut_offset().into()), 0)
        .map_err(|_| exceptions::os_error(rustix::io::Errno::OVERFLOW, &[], t))?;
    let small = [time.month(), time.month_day(), time.hour(), time.minute(), time.second(), (time.week_day() + 6) % 7];
    let name = utc_name.unwrap_or(rule.time_zone_designation());
    let rest = [(time.year_day() + 1).into(), i32::from(rule.is_dst()).into(), name.into(), rule.ut_offset().into()];
    StructTime::create([time.year().into()].into_iter().chain(small.map(Value::from)).chain(rest))
}

/// The fields as C counts them.
fn read_fields(time: &Value, function: &str, t: &mut Thread) -> PyResult<tm> {
    let items = time.downcast::<Tuple>().ok_or_else(|| type_error("Tuple or struct_time argument required"))?.items();
    let mut fields = [0_i32; 9];
    if items.len() != fields.len() {
        return Err(type_error(format!("{function}(): illegal time tuple argument")));
    }
    for (field, item) in fields.iter_mut().zip(items) {
        *field = item.convert(t)?;
    }
    let [year, month, tm_mday, tm_hour, tm_min, tm_sec, weekday, day_of_year, tm_isdst] = fields;
    Ok(tm {
        tm_year: year.checked_sub(1900).ok_or_else(|| overflow_error("year out of range"))?,
        tm_mon: month.saturating_sub(1),
        tm_wday: weekday.saturating_add(1) % 7,
        tm_yday: day_of_year.saturating_sub(1),
        tm_mday,
        tm_hour,
        tm_min,
        tm_sec,
        tm_isdst,
        tm_gmtoff: 0,
        tm_zone: std::ptr::null(),
    })
}

/// Fields that are fit to show. A month or a day may be left as zero.
fn read_valid_fields(time: &Value, function: &str, t: &mut Thread) -> PyResult<tm> {
    let time = read_fields(time, function, t)?;
    let limits = [
        (time.tm_mon, -1..=11, "month"),
        (time.tm_mday, 0..=31, "day of month"),
        (time.tm_hour, 0..=23, "hour"),
        (time.tm_min, 0..=59, "minute"),
        (time.tm_sec, 0..=61, "seconds"),
        (time.tm_wday, 0..=6, "day of week"),
        (time.tm_yday, -1..=365, "day of year"),
    ];
    if let Some((.., field)) = limits.iter().find(|(value, range, _)| !range.contains(value)) {
        return Err(value_error(format!("{field} out of range")));
    }
    Ok(tm { tm_mon: time.tm_mon.max(0), tm_mday: time.tm_mday.max(1), tm_yday: time.tm_yday.max(0), ..time })
}

/// The timestamp that the fields would be in UTC. A field that is out of range carries into the next.
fn wall_clock(time: &tm) -> Option<i64> {
    let year = time.tm_year.checked_add(1900)?.checked_add(time.tm_mon.div_euclid(12))?;
    let month = UtcDateTime::new(year, time.tm_mon.rem_euclid(12) as u8 + 1, 1, 0, 0, 0, 0).ok()?;
    let hours = (i64::from(time.tm_mday) - 1) * 24 + i64::from(time.tm_hour);
    Some(month.unix_time() + (hours * 60 + i64::from(time.tm_min)) * 60 + i64::from(time.tm_sec))
}

fn is_summer(time: &tm) -> Option<bool> {
    (time.tm_isdst >= 0).then_some(time.tm_isdst > 0)
}

fn given_or_now(time: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
    time.cloned().map_or_else(|| break_down(None, None, t).map(Value::from), Ok)
}

/// Expands a run of ASCII with no null in it.
fn expand(format: &[u8], time: tm, zone: &CString, t: &mut Thread) -> PyResult<Ref<Str>> {
    let (format, mut buffer) = (CString::new(format).unwrap_or_default(), Vec::new());
    loop {
        t.poll()?;
        let size = (2 * buffer.len()).max(1024);
        memory::reserve(&mut buffer, size)?;
        buffer.resize(size, 0);
        // Nothing written means either no room or nothing to write.
        let length = system::format_time(&mut buffer, &format, time, zone);
        if length > 0 || size >= 256 * format.count_bytes() {
            return fs_decode(&buffer[..length], t);
        }
    }
}

pub struct Calendar;

#[functions("time")]
impl Calendar {
    /// The date and time in UTC at a timestamp, or now.
    fn gmtime(seconds: Nullable<&Value>, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        break_down(seconds.0, Some("GMT"), t)
    }

    /// The local date and time at a timestamp, or now.
    fn localtime(seconds: Nullable<&Value>, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        break_down(seconds.0, None, t)
    }

    /// The timestamp of a local date and time.
    fn mktime(time: &Value, t: &mut Thread) -> PyResult<f64> {
        let time = read_fields(time, "mktime", t)?;
        let wall = wall_clock(&time).ok_or_else(|| overflow_error("mktime argument out of range"))?;
        Ok((wall - i64::from(Zone::local(t).for_wall_clock(wall, is_summer(&time)).ut_offset())) as f64)
    }

    /// A date and time, or now, as in "Sat Jun  6 16:26:11 1998".
    fn asctime(time: Option<&Value>, t: &mut Thread) -> PyResult<String> {
        let tm { tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec, tm_wday, .. } =
            read_valid_fields(&given_or_now(time, t)?, "asctime", t)?;
        let weekday = &"SunMonTueWedThuFriSat"[3 * tm_wday as usize..][..3];
        let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * tm_mon as usize..][..3];
        Ok(format!("{weekday} {month}{tm_mday:3} {tm_hour:02}:{tm_min:02}:{tm_sec:02} {}", tm_year + 1900))
    }

    /// `asctime(localtime(seconds))`.
    fn ctime(seconds: Nullable<&Value>, t: &mut Thread) -> PyResult<String> {
        Calendar::asctime(Some(break_down(seconds.0, None, t)?.as_value()), t)
    }

    /// A date and time, or now, laid out as `format` says.
    fn strftime(format: Text, time: Option<&Value>, t: &mut Thread) -> PyResult<TextBuf> {
        let given = given_or_now(time, t)?;
        let mut time = read_valid_fields(&given, "strftime", t)?;
        let mut zone = Vec::new();
        if let Some(is_summer) = is_summer(&time) {
            let rule = Zone::local(t).for_wall_clock(wall_clock(&time).unwrap_or(0), Some(is_summer));
            zone = rule.time_zone_designation().into();
        }
        if given.is_a::<StructTime>() {
            if let Some(name) = given.get_attr(name!("tm_zone"), t)?.unless_none() {
                zone = fs_encode(name.convert(t)?, t)?;
            }
            time.tm_gmtoff = given.get_attr(name!("tm_gmtoff"), t)?.convert::<Nullable<i64>>(t)?.0.unwrap_or(0);
        }
        let (zone, mut text) = (CString::new(zone).unwrap_or_default(), TextBuf::new());
        // C sees only the runs of ASCII, so all other text comes through as it is.
        let is_plain = |byte: &u8| (1..0x80).contains(byte);
        for run in format.as_bytes().chunk_by(|first, second| is_plain(first) == is_plain(second)) {
            if is_plain(&run[0]) {
                text.push(&expand(run, time, &zone, t)?);
            } else {
                text.push(Text::from_encoded(run));
            }
        }
        Ok(text)
    }

    /// Reads a date and time that is laid out as a format says.
    fn strptime(#[rest] args: &[Value], t: &mut Thread) -> PyResult<Value> {
        t.import_from("_strptime", "_strptime_time")?.call(args, t)
    }

    /// Reads the local time zone again, from the variable `TZ`.
    fn tzset(t: &mut Thread) -> PyResult<()> {
        zone::load(&t.import("time")?, t)
    }
}
