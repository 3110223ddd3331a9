//! Dates and times of day: `struct_time`, and conversions to and from it.

use std::ffi::CString;

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_objects::text::{extend, fs_decode, fs_encode};
use pyweft_system::Errno;
use pyweft_system::time::{self as system, Fields};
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
    let season = if utc_name.is_some() { Zone::UTC } else { Zone::local(t) }.at(timestamp);
    let time = UtcDateTime::from_timespec(timestamp.saturating_add(season.offset), 0)
        .map_err(|_| exceptions::os_error(Errno::OVERFLOW, &[], t))?;
    let small = [time.month(), time.month_day(), time.hour(), time.minute(), time.second(), (time.week_day() + 6) % 7];
    let name = utc_name.unwrap_or(&season.name);
    let rest = [(time.year_day() + 1).into(), i32::from(season.is_summer).into(), name.into(), season.offset.into()];
    StructTime::create([time.year().into()].into_iter().chain(small.map(Value::from)).chain(rest))
}

/// The fields as C counts them.
fn read_fields(time: &Value, function: &str, t: &mut Thread) -> PyResult<Fields> {
    let items = time.downcast::<Tuple>().ok_or_else(|| type_error("Tuple or struct_time argument required"))?.items();
    let mut fields = [0_i32; 9];
    if items.len() != fields.len() {
        return Err(type_error(format!("{function}(): illegal time tuple argument")));
    }
    for (field, item) in fields.iter_mut().zip(items) {
        *field = item.convert(t)?;
    }
    let [year, month, day, hour, minute, second, weekday, day_of_year, summer] = fields;
    Ok(Fields {
        year: year.checked_sub(1900).ok_or_else(|| overflow_error("year out of range"))?,
        month: month.saturating_sub(1),
        weekday: weekday.saturating_add(1) % 7,
        day_of_year: day_of_year.saturating_sub(1),
        day,
        hour,
        minute,
        second,
        is_summer: (summer >= 0).then_some(summer > 0),
        offset: 0,
    })
}

/// Fields that are fit to show. A month or a day may be left as zero.
fn read_valid_fields(time: &Value, function: &str, t: &mut Thread) -> PyResult<Fields> {
    let time = read_fields(time, function, t)?;
    let limits = [
        (time.month, -1..=11, "month"),
        (time.day, 0..=31, "day of month"),
        (time.hour, 0..=23, "hour"),
        (time.minute, 0..=59, "minute"),
        (time.second, 0..=61, "seconds"),
        (time.weekday, 0..=6, "day of week"),
        (time.day_of_year, -1..=365, "day of year"),
    ];
    if let Some((.., field)) = limits.iter().find(|(value, range, _)| !range.contains(value)) {
        return Err(value_error(format!("{field} out of range")));
    }
    Ok(Fields { month: time.month.max(0), day: time.day.max(1), day_of_year: time.day_of_year.max(0), ..time })
}

/// The timestamp that the fields would be in UTC. A field that is out of range carries into the next.
fn wall_clock(time: &Fields) -> Option<i64> {
    let year = time.year.checked_add(1900)?.checked_add(time.month.div_euclid(12))?;
    let month = UtcDateTime::new(year, time.month.rem_euclid(12) as u8 + 1, 1, 0, 0, 0, 0).ok()?;
    let hours = (i64::from(time.day) - 1) * 24 + i64::from(time.hour);
    Some(month.unix_time() + (hours * 60 + i64::from(time.minute)) * 60 + i64::from(time.second))
}

/// The timestamp of a local date and time.
fn timestamp_of(time: &Fields, t: &Thread) -> PyResult<i64> {
    let wall = wall_clock(time).ok_or_else(|| overflow_error("mktime argument out of range"))?;
    Ok(wall - Zone::local(t).for_wall_clock(wall, time.is_summer).offset)
}

/// Expands each `%s`, for which C would use the process's time zone, and leaves the other directives.
fn with_timestamps(mut format: &[u8], time: &Fields, t: &Thread) -> PyResult<Vec<u8>> {
    let mut expanded = Vec::new();
    while let Some(start) = memchr::memchr(b'%', format) {
        let count = |from: usize, bytes: &[u8]| format[from..].iter().take_while(|byte| bytes.contains(byte)).count();
        let flags_end = start + 1 + count(start + 1, b"_-0^#");
        let width_end = flags_end + count(flags_end, b"0123456789");
        let letter = width_end + count(width_end, b"EO").min(1);
        if format.get(letter) == Some(&b's') {
            let digits = timestamp_of(time, t)?.to_string();
            let width = str::from_utf8(&format[flags_end..width_end]).ok().and_then(|width| width.parse::<u16>().ok());
            let padding = if format[start..flags_end].contains(&b'0') { b'0' } else { b' ' };
            let padding = vec![padding; usize::from(width.unwrap_or(0)).saturating_sub(digits.len())];
            [&format[..start], &padding, digits.as_bytes()].iter().try_for_each(|part| extend(&mut expanded, part))?;
        } else {
            extend(&mut expanded, &format[..format.len().min(letter + 1)])?;
        }
        format = format.get(letter + 1..).unwrap_or_default();
    }
    extend(&mut expanded, format).map(|()| expanded)
}

fn given_or_now(time: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
    time.cloned().map_or_else(|| break_down(None, None, t).map(Value::from), Ok)
}

/// Expands a run of ASCII with no null in it.
fn expand(format: &[u8], time: &Fields, zone: &CString, t: &mut Thread) -> PyResult<Ref<Str>> {
    let (format, mut buffer) = (CString::new(with_timestamps(format, time, t)?).unwrap_or_default(), Vec::new());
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
        timestamp_of(&read_fields(time, "mktime", t)?, t).map(|timestamp| timestamp as f64)
    }

    /// A date and time, or now, as in "Sat Jun  6 16:26:11 1998".
    fn asctime(time: Option<&Value>, t: &mut Thread) -> PyResult<String> {
        let Fields { year, month, day, hour, minute, second, weekday, .. } =
            read_valid_fields(&given_or_now(time, t)?, "asctime", t)?;
        let weekday = &"SunMonTueWedThuFriSat"[3 * weekday as usize..][..3];
        let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * month as usize..][..3];
        Ok(format!("{weekday} {month}{day:3} {hour:02}:{minute:02}:{second:02} {}", i64::from(year) + 1900))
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
        if let Some(is_summer) = time.is_summer {
            zone =
                Zone::local(t).for_wall_clock(wall_clock(&time).unwrap_or(0), Some(is_summer)).name.as_bytes().into();
        }
        if given.is_a::<StructTime>() {
            if let Some(name) = given.get_attr(name!("tm_zone"), t)?.unless_none() {
                zone = fs_encode(name.convert(t)?, t)?;
            }
            time.offset = given.get_attr(name!("tm_gmtoff"), t)?.convert::<Nullable<i64>>(t)?.0.unwrap_or(0);
        }
        let (zone, mut text) = (CString::new(zone).unwrap_or_default(), TextBuf::new());
        // C sees only the runs of ASCII, so all other text comes through as it is.
        let is_plain = |byte: &u8| (1..0x80).contains(byte);
        // A long run is cut after a byte that no directive can go on from, since C cannot be interrupted.
        let may_end_run = |byte: &u8| !byte.is_ascii_digit() && !b"%EO_-^#+".contains(byte);
        let mut length = 0;
        let goes_on = |first: &u8, second: &u8| {
            let is_cut =
                is_plain(first) != is_plain(second) || (length >= 4096 && is_plain(first) && may_end_run(first));
            length = if is_cut { 0 } else { length + 1 };
            !is_cut
        };
        for run in format.as_bytes().chunk_by(goes_on) {
            if is_plain(&run[0]) {
                text.push(&expand(run, &time, &zone, t)?);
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
