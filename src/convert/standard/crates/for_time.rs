//! The types of `time`, which are serialised as tuples of numbers.

use time::{Duration, Month, OffsetDateTime, PrimitiveDateTime, UtcDateTime, UtcOffset};

use super::{Converted, Data, Date, MICROS_PER_SECOND, Mismatch, Standard, Time, is, restore};

fn date(date: time::Date) -> Result<Date, Mismatch> {
    super::date(date.year(), date.month().into(), date.day())
}

fn date_time(day: time::Date, time: time::Time, offset: Option<i32>) -> Result<Standard, Mismatch> {
    Ok(Standard::DateTime(date(day)?, super::time(time.as_hms_nano(), offset)?))
}

pub(super) fn recognise(path: &str, data: &Data) -> Converted<Standard> {
    let aware = |it: OffsetDateTime| date_time(it.date(), it.time(), Some(it.offset().whole_seconds()));
    let length = |it: Duration| Standard::timedelta(it.whole_seconds().into(), it.subsec_nanoseconds().into());
    None.or_else(|| restore(path, data).map(aware))
        .or_else(|| restore(path, data).map(|it: UtcDateTime| aware(it.into())))
        .or_else(|| restore(path, data).map(|it: PrimitiveDateTime| date_time(it.date(), it.time(), None)))
        .or_else(|| restore(path, data).map(|it| date(it).map(Standard::Date)))
        .or_else(|| restore(path, data).map(|it: time::Time| super::time(it.as_hms_nano(), None).map(Standard::Time)))
        .or_else(|| restore(path, data).map(length))
}

fn own_date(Date { year, month, day }: Date) -> Option<time::Date> {
    time::Date::from_calendar_date(year, Month::try_from(month).ok()?, day).ok()
}

fn own_time(time: Time) -> Option<time::Time> {
    time::Time::from_hms_micro(time.hour, time.minute, time.second, time.microsecond).ok()
}

fn own_date_time(date: Date, time: Time) -> Option<PrimitiveDateTime> {
    Some(own_date(date)?.with_time(own_time(time)?))
}

fn own_instant(date: Date, time: Time) -> Option<OffsetDateTime> {
    let seconds = time.offset.filter(|offset| offset % MICROS_PER_SECOND == 0)? / MICROS_PER_SECOND;
    Some(own_date_time(date, time)?.assume_offset(UtcOffset::from_whole_seconds(seconds as i32).ok()?))
}

fn numbers_of_date(date: time::Date) -> Vec<i64> {
    vec![date.year().into(), date.ordinal().into()]
}

fn numbers_of_time(time: time::Time) -> Vec<i64> {
    vec![time.hour().into(), time.minute().into(), time.second().into(), time.nanosecond().into()]
}

/// The tuple that the crate serialises a value as. `None` if the value does not fit the named type.
fn fitting_numbers(path: &str, value: &Standard) -> Option<Vec<i64>> {
    let both = |date, time| [numbers_of_date(date), numbers_of_time(time)].concat();
    match *value {
        Standard::Date(date) if is::<time::Date>(path) => own_date(date).map(numbers_of_date),
        Standard::Time(time @ Time { offset: None, .. }) if is::<time::Time>(path) => {
            own_time(time).map(numbers_of_time)
        }
        Standard::DateTime(date, time @ Time { offset: None, .. }) if is::<PrimitiveDateTime>(path) => {
            own_date_time(date, time).map(|it| both(it.date(), it.time()))
        }
        Standard::DateTime(date, time) if is::<UtcDateTime>(path) => {
            own_instant(date, time)?.checked_to_utc().map(|it| both(it.date(), it.time()))
        }
        Standard::DateTime(date, time) if is::<OffsetDateTime>(path) => own_instant(date, time).map(|it| {
            let offset: [i8; 3] = it.offset().as_hms().into();
            [both(it.date(), it.time()), offset.map(i64::from).into()].concat()
        }),
        Standard::Timedelta(length) if is::<Duration>(path) => {
            Some(vec![(length / 1_000_000) as i64, (length % 1_000_000 * 1000) as i64])
        }
        _ => None,
    }
}

pub(super) fn numbers(path: &str, value: &Standard) -> Converted<Vec<i64>> {
    let name = path.rsplit("::").next().unwrap_or(path);
    Some(fitting_numbers(path, value).ok_or_else(|| Mismatch::new(format_args!("it does not fit time::{name}"))))
}
