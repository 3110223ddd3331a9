//! The standard library's value types: dates, times, `timedelta`, `Decimal` and `UUID`.
//!
//! A [`Standard`] is one such value as plain data. Serde sees it as text, and `crates` maps it to other crates' types.

pub(super) mod crates;
mod python;

use std::fmt;
use std::time::Duration;

use serde::de::Visitor;
use serde::de::value::MapDeserializer;

use super::mismatch::Mismatch;

const MICROS_PER_SECOND: i64 = 1_000_000;
const MICROS_PER_DAY: i128 = 86_400_000_000;
/// The most days that a `timedelta` holds, in either direction.
const MOST_DAYS: i128 = 999_999_999;

#[derive(Clone, Copy, Debug)]
pub struct Date {
    year: i32,
    month: u8,
    day: u8,
}

#[derive(Clone, Copy, Debug)]
pub struct Time {
    hour: u8,
    minute: u8,
    second: u8,
    microsecond: u32,
    /// In microseconds east of UTC. `None` if the time is naive.
    offset: Option<i64>,
}

#[derive(Clone, Debug)]
pub enum Standard {
    Date(Date),
    Time(Time),
    DateTime(Date, Time),
    /// In microseconds.
    Timedelta(i128),
    /// As `str` writes it.
    Decimal(String),
    Uuid(u128),
}

impl Standard {
    /// Rounds towards zero, to whole microseconds.
    pub(super) fn timedelta(seconds: i128, nanoseconds: i128) -> Result<Standard, Mismatch> {
        let micros = (seconds * 1_000_000_000 + nanoseconds) / 1000;
        if micros.div_euclid(MICROS_PER_DAY).abs() > MOST_DAYS {
            return Err(Mismatch::new(format_args!("a timedelta holds at most {MOST_DAYS} days")));
        }
        Ok(Standard::Timedelta(micros))
    }

    /// The bytes of text that it holds.
    pub(super) fn text_size(&self) -> usize {
        if let Standard::Decimal(text) = self { text.len() } else { 0 }
    }

    /// Names the value's kind in a failure to read it, since the visitor has seen only text or numbers.
    fn explain(&self, mismatch: Mismatch) -> Mismatch {
        let kind = match self {
            Standard::Date(_) => "a date",
            Standard::Time(Time { offset: None, .. }) => "a time with no time zone",
            Standard::Time(_) => "a time with a time zone",
            Standard::DateTime(_, Time { offset: None, .. }) => "a datetime with no time zone",
            Standard::DateTime(..) => "a datetime with a time zone",
            Standard::Timedelta(_) => "a timedelta",
            Standard::Decimal(_) => "a Decimal",
            Standard::Uuid(_) => "a UUID",
        };
        Mismatch::new(format_args!("the value is {kind}: {mismatch}"))
    }

    /// Gives the value to a visitor that has asked for text.
    pub(super) fn visit_text<'de, V: Visitor<'de>>(&self, visitor: V) -> Result<V::Value, Mismatch> {
        let text = crates::text_for(std::any::type_name::<V::Value>(), self);
        text.and_then(|text| visitor.visit_string(text)).map_err(|mismatch| self.explain(mismatch))
    }

    /// As `visit_text`, unless the visitor's type is known to be serialised as a tuple of numbers.
    pub(super) fn visit<'de, V: Visitor<'de>>(&self, visitor: V) -> Result<V::Value, Mismatch> {
        let Some(numbers) = crates::numbers_for(std::any::type_name::<V::Value>(), self) else {
            return self.visit_text(visitor);
        };
        let numbers = numbers.map(|numbers| serde::de::value::SeqDeserializer::new(numbers.into_iter()));
        numbers.and_then(|numbers| visitor.visit_seq(numbers)).map_err(|mismatch| self.explain(mismatch))
    }

    /// Whether serde is asking for a `std::time::Duration`.
    pub(super) fn is_duration(name: &str, fields: &[&str]) -> bool {
        name == "Duration" && fields == ["secs", "nanos"]
    }

    pub(super) fn visit_duration<'de, V: Visitor<'de>>(&self, visitor: V) -> Result<V::Value, Mismatch> {
        let Standard::Timedelta(micros) = *self else { return self.visit_text(visitor) };
        let nanos = u128::try_from(micros * 1000).map_err(|_| Mismatch::new("a Duration cannot be negative"))?;
        let duration = Duration::from_nanos_u128(nanos);
        let fields = [("secs", duration.as_secs()), ("nanos", duration.subsec_nanos().into())];
        visitor.visit_map(MapDeserializer::new(fields.into_iter()))
    }
}

/// The hours, minutes, seconds and microseconds in a length of time.
fn split(micros: u128) -> [u128; 4] {
    let seconds = micros / 1_000_000;
    [seconds / 3600, seconds / 60 % 60, seconds % 60, micros % 1_000_000]
}

impl fmt::Display for Date {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:04}-{:02}-{:02}", self.year, self.month, self.day)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:02}:{:02}:{:02}", self.hour, self.minute, self.second)?;
        if self.microsecond != 0 {
            write!(formatter, ".{:06}", self.microsecond)?;
        }
        let Some(offset) = self.offset else { return Ok(()) };
        let [hours, minutes, seconds, micros] = split(offset.unsigned_abs().into());
        write!(formatter, "{}{hours:02}:{minutes:02}", if offset < 0 { '-' } else { '+' })?;
        match (seconds, micros) {
            (0, 0) => Ok(()),
            (_, 0) => write!(formatter, ":{seconds:02}"),
            _ => write!(formatter, ":{seconds:02}.{micros:06}"),
        }
    }
}

/// An ISO 8601 duration. It counts no days, since other libraries take those to vary in length.
fn write_duration(length: i128, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    let [hours, minutes, seconds, micros] = split(length.unsigned_abs());
    formatter.write_str(if length < 0 { "-PT" } else { "PT" })?;
    for (count, unit) in [(hours, 'H'), (minutes, 'M')].into_iter().filter(|(count, _)| *count != 0) {
        write!(formatter, "{count}{unit}")?;
    }
    match (seconds, micros) {
        (0, 0) if length != 0 => Ok(()),
        (_, 0) => write!(formatter, "{seconds}S"),
        _ => write!(formatter, "{seconds}.{}S", format!("{micros:06}").trim_end_matches('0')),
    }
}

/// What `isoformat` or `str` gives.
impl fmt::Display for Standard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Standard::Date(date) => date.fmt(formatter),
            Standard::Time(time) => time.fmt(formatter),
            Standard::DateTime(date, time) => write!(formatter, "{date}T{time}"),
            Standard::Timedelta(length) => write_duration(*length, formatter),
            Standard::Decimal(text) => formatter.write_str(text),
            Standard::Uuid(number) => {
                let hex = format!("{number:032x}");
                write!(formatter, "{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
            }
        }
    }
}
