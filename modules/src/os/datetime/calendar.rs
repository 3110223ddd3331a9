//! The proleptic Gregorian calendar. An ordinal counts days, and 1 January of year 1 is day 1.

use std::ops::RangeInclusive;

use pyweft_objects::prelude::*;

use super::Date;

pub const YEARS: RangeInclusive<i32> = 1..=9999;
pub const ORDINALS: RangeInclusive<i64> = 1..=3_652_059;

const DAYS_IN_400_YEARS: i64 = 146_097;
/// The ordinal of 1 March of year 0. The sums below start each year in March, so that a leap day comes last.
const FIRST_MARCH: i64 = -305;

pub fn days_in_month(year: i32, month: i32) -> i32 {
    match month {
        2 => 28 + i32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[inline]
pub fn ordinal_of(year: i64, month: i64, day: i64) -> i64 {
    let (year, month) = if month <= 2 { (year - 1, month + 9) } else { (year, month - 3) };
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    FIRST_MARCH + 365 * year + leap_days + (153 * month + 2) / 5 + day - 1
}

/// The year, month and day of an ordinal.
#[inline]
pub fn split_ordinal(ordinal: i64) -> (i64, u8, u8) {
    let days = ordinal - FIRST_MARCH;
    let (era, day) = (days.div_euclid(DAYS_IN_400_YEARS), days.rem_euclid(DAYS_IN_400_YEARS));
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    let day = (day - (153 * month + 2) / 5 + 1) as u8;
    if month < 10 { (400 * era + year, month as u8 + 3, day) } else { (400 * era + year + 1, month as u8 - 9, day) }
}

/// Monday is 0.
fn weekday_of(ordinal: i64) -> i64 {
    (ordinal + 6).rem_euclid(7)
}

/// The ordinal of the Monday on which an ISO year starts. Its first week has 4 January.
fn start_of_iso_year(year: i64) -> i64 {
    let fourth = ordinal_of(year, 1, 4);
    fourth - weekday_of(fourth)
}

#[inline]
pub fn check_year(year: i64) -> PyResult<u16> {
    match i32::try_from(year) {
        Ok(year) if YEARS.contains(&year) => Ok(year as u16),
        _ => Err(value_error(format!("year must be in 1..9999, not {year}"))),
    }
}

/// The ordinal of a day in the ISO calendar.
pub fn ordinal_of_iso(year: i32, week: i32, weekday: i32) -> PyResult<i64> {
    let year = i64::from(check_year(year.into())?);
    let monday = start_of_iso_year(year) + 7 * (i64::from(week) - 1);
    if week < 1 || monday >= start_of_iso_year(year + 1) {
        return Err(value_error(format!("Invalid week: {week}")));
    } else if !(1..=7).contains(&weekday) {
        return Err(value_error(format!("Invalid weekday: {weekday} (range is [1, 7])")));
    }
    Ok(monday + i64::from(weekday) - 1)
}

impl Date {
    pub const FIRST: Date = Date { year: 1, month: 1, day: 1 };
    pub const LAST: Date = Date { year: 9999, month: 12, day: 31 };

    #[inline]
    pub fn checked(year: i32, month: i32, day: i32) -> PyResult<Date> {
        let (short_year, last) = (check_year(year.into())?, days_in_month(year, month));
        if !(1..=12).contains(&month) {
            return Err(value_error(format!("month must be in 1..12, not {month}")));
        } else if !(1..=last).contains(&day) {
            return Err(value_error(format!("day {day} must be in range 1..{last} for month {month} in year {year}")));
        }
        Ok(Date { year: short_year, month: month as u8, day: day as u8 })
    }

    /// Raises `ValueError` outside the calendar.
    #[inline]
    pub fn of_ordinal(ordinal: i64) -> PyResult<Date> {
        let (year, month, day) = split_ordinal(ordinal);
        Ok(Date { year: check_year(year)?, month, day })
    }

    #[inline]
    pub fn ordinal(self) -> i64 {
        ordinal_of(self.year.into(), self.month.into(), self.day.into())
    }

    /// Raises `OverflowError` outside the calendar.
    #[inline]
    pub fn plus_days(self, days: i64) -> PyResult<Date> {
        match i64::from(self.day) + days {
            day @ 1..=28 => Ok(Date { day: day as u8, ..self }),
            _ if ORDINALS.contains(&(self.ordinal() + days)) => Date::of_ordinal(self.ordinal() + days),
            _ => Err(overflow_error("date value out of range")),
        }
    }

    /// Monday is 0.
    pub fn day_of_week(self) -> i64 {
        weekday_of(self.ordinal())
    }

    /// 1 January is 1.
    pub fn day_of_year(self) -> i64 {
        self.ordinal() - ordinal_of(self.year.into(), 1, 0)
    }

    /// The ISO year, week and weekday. A week belongs to the year that has its Thursday.
    pub fn iso_parts(self) -> [i64; 3] {
        let thursday = self.ordinal() - self.day_of_week() + 3;
        let (year, ..) = split_ordinal(thursday);
        [year, (thursday - start_of_iso_year(year)) / 7 + 1, self.day_of_week() + 1]
    }
}
