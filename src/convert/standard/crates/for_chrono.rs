//! The types of `chrono`. They read text, so only their way into Python is here.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

use super::{Converted, Data, Date, Mismatch, Standard, Time, restore};

fn date(date: NaiveDate) -> Result<Date, Mismatch> {
    super::date(date.year(), date.month() as u8, date.day() as u8)
}

fn time(time: NaiveTime, offset: Option<i32>) -> Result<Time, Mismatch> {
    super::time((time.hour() as u8, time.minute() as u8, time.second() as u8, time.nanosecond()), offset)
}

fn date_time(local: NaiveDateTime, offset: Option<i32>) -> Result<Standard, Mismatch> {
    Ok(Standard::DateTime(date(local.date())?, time(local.time(), offset)?))
}

pub(super) fn recognise(path: &str, data: &Data) -> Converted<Standard> {
    let aware = |it: DateTime<FixedOffset>| date_time(it.naive_local(), Some(it.offset().local_minus_utc()));
    let length = |it: TimeDelta| Standard::timedelta(it.num_seconds().into(), it.subsec_nanos().into());
    None.or_else(|| restore(path, data).map(aware))
        .or_else(|| restore(path, data).map(|it| date_time(it, None)))
        .or_else(|| restore(path, data).map(|it| date(it).map(Standard::Date)))
        .or_else(|| restore(path, data).map(|it| time(it, None).map(Standard::Time)))
        .or_else(|| restore(path, data).map(length))
}
