//! Time zones that the variable `TZ` spells out, as in `CET-1CEST,M3.5.0,M10.5.0/3`.

use std::sync::Arc;

use tz::UtcDateTime;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// What a zone's clocks are set to for part of the year.
#[derive(Clone, PartialEq)]
pub struct Season {
    /// The seconds east of UTC.
    pub offset: i64,
    pub is_summer: bool,
    pub name: Arc<str>,
}

#[derive(Clone, Copy)]
enum Date {
    /// From 1, and 29 February is never counted.
    Julian(i64),
    /// From 0.
    OfYear(i64),
    /// Week 5 is the last, and weekday 0 is Sunday.
    InMonth { month: u8, week: i64, weekday: i64 },
}

/// When the clocks change: a date, and the seconds from its midnight by the clocks as they were.
#[derive(Clone, Copy)]
struct Change(Date, i64);

/// POSIX leaves these to the system, and C libraries take those of the United States.
const USUAL_CHANGES: [Change; 2] = [
    Change(Date::InMonth { month: 3, week: 2, weekday: 0 }, 2 * HOUR),
    Change(Date::InMonth { month: 11, week: 1, weekday: 0 }, 2 * HOUR),
];

pub struct Rules {
    standard: Season,
    /// Summer time, when it starts, and when it ends.
    summer: Option<(Season, [Change; 2])>,
}

impl Change {
    /// Its timestamp in a year, for clocks with this offset.
    fn timestamp(self, year: i32, offset: i64) -> Option<i64> {
        let first_of = |month| UtcDateTime::new(year, month, 1, 0, 0, 0, 0).ok();
        let midnight = match self.0 {
            Date::Julian(day @ 60..) => first_of(3)?.unix_time() + (day - 60) * DAY,
            Date::Julian(day) => first_of(1)?.unix_time() + (day - 1) * DAY,
            Date::OfYear(day) => first_of(1)?.unix_time() + day * DAY,
            Date::InMonth { month, week, weekday } => {
                let first = first_of(month)?;
                let day =
                    first.unix_time() + ((weekday - i64::from(first.week_day())).rem_euclid(7) + 7 * (week - 1)) * DAY;
                if UtcDateTime::from_timespec(day, 0).ok()?.month() == month { day } else { day - 7 * DAY }
            }
        };
        Some(midnight + self.1 - offset)
    }
}

impl Rules {
    /// As in C, what is missing or wrong after the first name is left at its default.
    pub fn parse(text: &[u8]) -> Option<Rules> {
        let mut text = Reader(text);
        let name = text.name()?;
        let offset = text.time().map(|west| -west);
        let standard = Season { offset: offset.unwrap_or(0), is_summer: false, name };
        let summer = offset.and_then(|offset| {
            let (name, west) = (text.name()?, text.time());
            let season = Season { offset: west.map_or(offset + HOUR, |west| -west), is_summer: true, name };
            Some((season, USUAL_CHANGES.map(|usual| text.change().unwrap_or(usual))))
        });
        Some(Rules { standard, summer })
    }

    pub fn at(&self, timestamp: i64) -> &Season {
        let Some((summer, [start, end])) = &self.summer else { return &self.standard };
        let Ok(year) = UtcDateTime::from_timespec(timestamp, 0).map(|time| time.year()) else { return &self.standard };
        // A change may fall a week outside its own year. Of two at one moment the start wins, so summer can last all year.
        let changes = (year.saturating_sub(2)..=year.saturating_add(1)).flat_map(|year| {
            let start = start.timestamp(year, self.standard.offset).map(|moment| (moment, true));
            start.into_iter().chain(end.timestamp(year, summer.offset).map(|moment| (moment, false)))
        });
        let latest = changes.filter(|(moment, _)| *moment <= timestamp).max();
        if latest.is_some_and(|(_, is_start)| is_start) { summer } else { &self.standard }
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, byte: u8) -> bool {
        self.0.strip_prefix(&[byte]).map(|rest| self.0 = rest).is_some()
    }

    fn take_while(&mut self, is_wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take_while(|byte| is_wanted(byte)).count());
        taken
    }

    fn name(&mut self) -> Option<Arc<str>> {
        let is_quoted = self.take(b'<');
        let name = self.take_while(|byte| byte.is_ascii_alphabetic() || (is_quoted && b"0123456789+-".contains(byte)));
        (name.len() >= 3 && (!is_quoted || self.take(b'>'))).then(|| String::from_utf8_lossy(name).into())
    }

    fn number(&mut self, range: std::ops::RangeInclusive<i64>) -> Option<i64> {
        str::from_utf8(self.take_while(u8::is_ascii_digit)).ok()?.parse().ok().filter(|number| range.contains(number))
    }

    /// `[+-]hh[:mm[:ss]]`, in seconds.
    fn time(&mut self) -> Option<i64> {
        let sign = if !self.take(b'+') && self.take(b'-') { -1 } else { 1 };
        let mut seconds = self.number(0..=167)? * HOUR;
        for unit in [60, 1] {
            seconds += if self.take(b':') { self.number(0..=59)? * unit } else { 0 };
        }
        Some(sign * seconds)
    }

    /// `,date[/time]`.
    fn change(&mut self) -> Option<Change> {
        self.take(b',').then_some(())?;
        let date = if self.take(b'J') {
            Date::Julian(self.number(1..=365)?)
        } else if self.take(b'M') {
            let month = self.number(1..=12)? as u8;
            let mut next = |range| self.take(b'.').then(|| self.number(range)).flatten();
            Date::InMonth { month, week: next(1..=5)?, weekday: next(0..=6)? }
        } else {
            Date::OfYear(self.number(0..=365)?)
        };
        Some(Change(date, if self.take(b'/') { self.time()? } else { 2 * HOUR }))
    }
}
