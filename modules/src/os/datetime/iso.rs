//! Reading ISO 8601, for `fromisoformat`.

use pyweft_objects::prelude::*;

use super::calendar::ordinal_of_iso;
use super::clock::{Clock, SECOND};
use super::tzinfo::Zone;
use super::{Date, TimeDelta, TimeZone};

/// The text that is still to be read.
struct Reader<'a>(&'a [u8]);

/// A date as it is written, with its fields not yet checked.
enum WrittenDate {
    /// The year, the month and the day.
    Calendar(i32, i32, i32),
    /// The ISO year, the week and the weekday.
    Week(i32, i32, i32),
}

/// A time as it is written, with its fields not yet checked.
struct WrittenTime {
    /// The hour, minute, second and microsecond.
    fields: [i32; 4],
    /// In microseconds.
    offset: Option<i64>,
}

impl Reader<'_> {
    fn skip(&mut self, byte: u8) -> bool {
        self.0.strip_prefix(&[byte]).map(|rest| self.0 = rest).is_some()
    }

    fn digits(&mut self, count: usize) -> Option<i32> {
        let digits = self.0.split_off(..count)?;
        digits.iter().try_fold(0, |number, byte| byte.is_ascii_digit().then(|| 10 * number + i32::from(byte - b'0')))
    }

    /// `YYYY-MM-DD` or `YYYY-Www[-D]`, with all the dashes or none, and nothing after it.
    fn date(mut self) -> Option<WrittenDate> {
        let (year, has_dashes, is_week) = (self.digits(4)?, self.skip(b'-'), self.skip(b'W'));
        let middle = self.digits(2)?;
        if is_week && self.0.is_empty() {
            return Some(WrittenDate::Week(year, middle, 1));
        } else if has_dashes && !self.skip(b'-') {
            return None;
        }
        let day = self.digits(if is_week { 1 } else { 2 }).filter(|_| self.0.is_empty())?;
        Some(if is_week { WrittenDate::Week(year, middle, day) } else { WrittenDate::Calendar(year, middle, day) })
    }

    /// Whether too little is left for another field, and no fraction has been begun.
    fn is_clock_over(&self) -> bool {
        self.0.len() <= 1 && !matches!(self.0, b"." | b",")
    }

    /// `HH[:MM[:SS[.fff]]]`, with all the colons or none. It leaves unread what cannot be part of that.
    fn clock(&mut self) -> Option<[i32; 4]> {
        let mut fields = [self.digits(2)?, 0, 0, 0];
        let has_colons = self.0.first() == Some(&b':');
        for field in &mut fields[1..3] {
            if self.is_clock_over() {
                return Some(fields);
            } else if has_colons && !self.skip(b':') {
                return None;
            }
            *field = self.digits(2)?;
        }
        if self.is_clock_over() {
            return Some(fields);
        } else if !self.skip(b'.') && !self.skip(b',') && has_colons {
            return None;
        }
        let count = self.0.len().clamp(1, 6);
        fields[3] = self.digits(count)? * 10_i32.pow(6 - count as u32);
        self.0 = &self.0[self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()..];
        Some(fields)
    }

    /// A clock's reading, and then nothing, `Z` or an offset.
    fn time(self) -> Option<WrittenTime> {
        let (reading, zone) = self.0.split_at(memchr::memchr3(b'Z', b'+', b'-', self.0).unwrap_or(self.0.len()));
        let mut reading = Reader(reading);
        let fields = reading.clock()?;
        // As in CPython, what is left before a zone is ignored. Usually it is a space.
        let offset = match zone {
            [] if reading.0.is_empty() => None,
            [b'Z'] => Some(0),
            [sign @ (b'+' | b'-'), size @ ..] => {
                let mut size = Reader(size);
                let [hours, minutes, seconds, rest] = size.clock().filter(|_| size.0.is_empty())?.map(i64::from);
                Some((((hours * 60 + minutes) * 60 + seconds) * SECOND + rest) * if *sign == b'-' { -1 } else { 1 })
            }
            _ => return None,
        };
        Some(WrittenTime { fields, offset })
    }
}

/// Where the date ends in a date and time. Any character may part them, so a digit leaves a week date in doubt.
fn date_length(text: &[u8]) -> usize {
    match text.get(4..).unwrap_or_default() {
        [b'-', b'W', _, _, b'-', _, after, ..] if after.is_ascii_digit() => 8,
        [b'-', b'W', _, _, b'-', ..] => 10,
        [b'-', b'W', ..] => 8,
        [b'-', ..] => 10,
        // A time has an even number of digits, so their count tells whether a weekday and a separator come first.
        [b'W', _, _, rest @ ..] => match rest.iter().take_while(|byte| byte.is_ascii_digit()).count() {
            0 => 7,
            count if count == 1 || count % 2 == 0 => 8,
            _ => 7,
        },
        _ => 8,
    }
}

#[cold]
fn invalid(text: &Ref<Str>, t: &mut Thread) -> Raised {
    text.as_value()
        .repr(t)
        .map_or_else(|raised| raised, |text| value_error(format!("Invalid isoformat string: {text}")))
}

fn expect_text(argument: &Value) -> PyResult<&Ref<Str>> {
    argument.downcast().ok_or_else(|| type_error("fromisoformat: argument must be str"))
}

impl WrittenDate {
    fn checked(self, text: &Ref<Str>, t: &mut Thread) -> PyResult<Date> {
        match self {
            WrittenDate::Calendar(year, month, day) => Date::checked(year, month, day),
            WrittenDate::Week(year, week, day) => {
                let ordinal = ordinal_of_iso(year, week, day).catch::<exceptions::ValueError>()?;
                Date::of_ordinal(ordinal.ok_or_else(|| invalid(text, t))?)
            }
        }
    }
}

impl WrittenTime {
    fn zone(&self, t: &mut Thread) -> PyResult<Zone> {
        let zone = self.offset.map(|offset| TimeZone::create(Ref::new(TimeDelta::short(offset)), None, t));
        zone.transpose().map(Zone)
    }

    /// The reading, and whether it is 24:00, which is midnight of the next day.
    fn clock(&self) -> PyResult<(Clock, bool)> {
        match self.fields {
            [24, 0, 0, 0] => Ok((Clock::MIDNIGHT, true)),
            [24, ..] => Err(value_error("minute, second, and microsecond must be 0 when hour is 24")),
            fields => Ok((Clock::checked(fields, 0)?, false)),
        }
    }
}

pub fn parse_date(argument: &Value, t: &mut Thread) -> PyResult<Date> {
    let text = expect_text(argument)?;
    Reader(text.as_bytes()).date().ok_or_else(|| invalid(text, t))?.checked(text, t)
}

pub fn parse_time(argument: &Value, t: &mut Thread) -> PyResult<(Clock, Zone)> {
    let text = expect_text(argument)?;
    let mut reader = Reader(text.as_bytes());
    reader.skip(b'T');
    let time = reader.time().ok_or_else(|| invalid(text, t))?;
    let zone = time.zone(t)?;
    Ok((time.clock()?.0, zone))
}

pub fn parse_date_time(argument: &Value, t: &mut Thread) -> PyResult<(Date, Clock, Zone)> {
    let text = expect_text(argument)?;
    let parts = text.as_bytes().split_at_checked(date_length(text.as_bytes())).and_then(|(date, rest)| {
        let date = Reader(date).date()?;
        let mut rest = Text::from_encoded(rest).chars();
        match rest.next() {
            Some(_separator) => Some((date, Reader(rest.as_text().as_bytes()).time()?)),
            None => Some((date, WrittenTime { fields: [0; 4], offset: None })),
        }
    });
    let (date, time) = parts.ok_or_else(|| invalid(text, t))?;
    let (zone, date, (clock, is_next_day)) = (time.zone(t)?, date.checked(text, t)?, time.clock()?);
    Ok((if is_next_day { Date::of_ordinal(date.ordinal() + 1)? } else { date }, clock, zone))
}
