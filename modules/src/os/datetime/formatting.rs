//! Dates and times as text, and as `time.struct_time`.

use pyweft_objects::prelude::*;

use super::Date;
use super::clock::{Clock, SECOND};
use super::tzinfo::Zone;
use crate::os::time::StructTime;

/// Writes an offset of microseconds as `+HH:MM[:SS[.ffffff]]`.
pub fn write_offset(offset: Option<i64>, separator: &str, out: &mut TextBuf) {
    let Some(offset) = offset else { return };
    let (sign, seconds, microseconds) =
        (if offset < 0 { '-' } else { '+' }, offset.abs() / SECOND, offset.abs() % SECOND);
    write!(out, "{sign}{:02}{separator}{:02}", seconds / 3600, seconds / 60 % 60);
    if seconds % 60 != 0 || microseconds != 0 {
        write!(out, "{separator}{:02}", seconds % 60);
    }
    if microseconds != 0 {
        write!(out, ".{microseconds:06}");
    }
}

pub fn write_date(Date { year, month, day }: Date, out: &mut TextBuf) {
    write!(out, "{year:04}-{month:02}-{day:02}");
}

/// Writes as much of the time as `isoformat`'s `timespec` asks for.
pub fn write_clock(
    Clock { hour, minute, second, microsecond, .. }: Clock,
    timespec: &str,
    out: &mut TextBuf,
) -> PyResult<()> {
    match (timespec, microsecond) {
        ("hours", _) => write!(out, "{hour:02}"),
        ("minutes", _) => write!(out, "{hour:02}:{minute:02}"),
        ("seconds", _) | ("auto", 0) => write!(out, "{hour:02}:{minute:02}:{second:02}"),
        ("milliseconds", _) => write!(out, "{hour:02}:{minute:02}:{second:02}.{:03}", microsecond / 1000),
        ("microseconds" | "auto", _) => write!(out, "{hour:02}:{minute:02}:{second:02}.{microsecond:06}"),
        _ => return Err(value_error("Unknown timespec value")),
    }
    Ok(())
}

/// Writes the positional arguments of a `repr`, without the zeros at their end.
pub fn write_clock_arguments(Clock { hour, minute, second, microsecond, .. }: Clock, out: &mut TextBuf) {
    match (second, microsecond) {
        (0, 0) => write!(out, "{hour}, {minute}"),
        (_, 0) => write!(out, "{hour}, {minute}, {second}"),
        _ => write!(out, "{hour}, {minute}, {second}, {microsecond}"),
    }
}

pub fn write_zone_argument(zone: &Zone, out: &mut TextBuf, t: &mut Thread) -> PyResult<()> {
    let Some(tzinfo) = &zone.0 else { return Ok(()) };
    out.push(", tzinfo=");
    out.push_repr(tzinfo, t)
}

pub fn ctime(date: Date, Clock { hour, minute, second, .. }: Clock) -> String {
    let weekday = &"MonTueWedThuFriSatSun"[3 * date.day_of_week() as usize..][..3];
    let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * usize::from(date.month - 1)..][..3];
    format!("{weekday} {month} {:2} {hour:02}:{minute:02}:{second:02} {:04}", date.day, date.year)
}

/// `is_summer` is `None` if that is not known.
pub fn time_tuple(date: Date, clock: Clock, is_summer: Option<bool>) -> PyResult<Ref<Tuple>> {
    let small = [date.month, date.day, clock.hour, clock.minute, clock.second].map(Value::from);
    let derived = [date.day_of_week(), date.day_of_year(), is_summer.map_or(-1, i64::from)].map(Value::from);
    StructTime::create([date.year.into()].into_iter().chain(small).chain(derived))
}

/// `__format__`.
pub fn format(this: &Value, spec: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
    if spec.is_empty() { this.str(t).map(Value::from) } else { this.call_method(name!("strftime"), &[spec.into()], t) }
}

/// What `strftime` formats.
pub struct Subject<'a> {
    pub time_tuple: Value,
    pub microsecond: u32,
    pub zone: &'a Zone,
    /// What to ask the zone about.
    pub when: &'a Value,
}

impl Subject<'_> {
    /// Expands the directives that `time.strftime` lacks or does not pad, and leaves it the others.
    pub fn strftime(&self, format: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        let strftime = t.import("time")?.get_attr(name!("strftime"), t)?;
        let (mut rest, mut out) = (format.as_bytes(), TextBuf::new());
        while let Some(start) = memchr::memchr(b'%', rest) {
            t.poll()?;
            out.push(Text::from_encoded(&rest[..start]));
            let length = match &rest[start + 1..] {
                [b':', b'z', ..] => 3,
                [letter, ..] if letter.is_ascii() => 2,
                _ => 1,
            };
            self.expand(&rest[start..start + length], &strftime, &mut out, t)?;
            rest = &rest[start + length..];
        }
        out.push(Text::from_encoded(rest));
        strftime.call2(out.finish()?.as_value(), &self.time_tuple, t)
    }

    fn expand(&self, directive: &[u8], strftime: &Value, out: &mut TextBuf, t: &mut Thread) -> PyResult<()> {
        match directive {
            b"%f" => write!(out, "{:06}", self.microsecond),
            b"%z" => write_offset(self.zone.offset(self.when, t)?, "", out),
            b"%:z" => write_offset(self.zone.offset(self.when, t)?, ":", out),
            b"%Z" => {
                if let Some(name) = self.zone.name(self.when, t)? {
                    let escaped = name.as_value().call_method(name!("replace"), &["%".into(), "%%".into()], t)?;
                    out.push(
                        &escaped
                            .into_ref::<Str>()
                            .map_err(|_| type_error("tzname.replace() did not return a string"))?,
                    );
                }
            }
            // C libraries differ on whether they pad a year before 1000.
            b"%Y" | b"%G" | b"%C" | b"%F" => match self.time_tuple.get_item(&0.into(), t)?.convert::<i64>(t)? {
                1000.. => out.push(Text::from_encoded(directive)),
                year if directive == b"%C" => write!(out, "{:02}", year / 100),
                _ if directive == b"%G" => {
                    let year = strftime.call2(&"%G".into(), &self.time_tuple, t)?.to_int(t)?;
                    write!(out, "{:04}", year.convert::<i64>(t)?);
                }
                year => write!(out, "{year:04}{}", if directive == b"%F" { "-%m-%d" } else { "" }),
            },
            _ => out.push(Text::from_encoded(directive)),
        }
        Ok(())
    }
}

/// Calls one of `_strptime`'s functions.
pub fn strptime(
    function: Name,
    class: &Ref<Type>,
    text: &Ref<Str>,
    format: &Ref<Str>,
    t: &mut Thread,
) -> PyResult<Value> {
    t.import("_strptime")?.call_method(function, &[class.into(), text.into(), format.into()], t)
}
