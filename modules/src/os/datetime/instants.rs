//! A `datetime` as a moment: arithmetic, comparisons, timestamps and changes of zone.
//!
//! Two datetimes with the same `tzinfo` object are compared and subtracted by their fields alone. Others use UTC.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::prelude::*;
use pyweft_objects::text::hash_bytes;

use super::clock::{Clock, DAY};
use super::timestamps::{self, EPOCH};
use super::tzinfo::Zone;
use super::{DateTime, TimeDelta, formatting};

impl DateTime {
    /// The fields as a count of microseconds, in which the date is its ordinal.
    #[inline]
    fn microseconds(&self) -> i64 {
        self.date.ordinal() * DAY + self.clock.microseconds()
    }

    fn wall_time(&self) -> i64 {
        timestamps::wall_time(self.date, self.clock)
    }

    /// The offset from UTC, in microseconds.
    #[inline]
    pub fn offset(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<i64>> {
        this.zone.offset(this.as_value(), t)
    }

    /// The offset that it would have with this fold.
    fn offset_with_fold(this: &Ref<Self>, fold: bool, t: &mut Thread) -> PyResult<Option<i64>> {
        if fold == this.clock.fold || this.zone.0.is_none() || this.zone.fixed().is_some() {
            return DateTime::offset(this, t);
        }
        let twin = DateTime::new(this.date, Clock { fold, ..this.clock }, this.zone.clone());
        DateTime::offset(&Ref::with_class(&this.as_value().class(), twin)?, t)
    }

    #[inline]
    fn plus(&self, days: i64, microseconds: i64) -> PyResult<DateTime> {
        let time = self.clock.microseconds() + microseconds;
        let date = self.date.plus_days(days + time.div_euclid(DAY))?;
        Ok(DateTime::new(date, Clock::after_midnight(time.rem_euclid(DAY)), self.zone.clone()))
    }

    /// `this + sign * delta`.
    #[inline]
    pub fn shifted(this: &Ref<Self>, delta: TimeDelta, sign: i64, t: &mut Thread) -> PyResult<Value> {
        this.plus(sign * i64::from(delta.days), sign * delta.part_of_day())?.create(&this.as_value().class(), t)
    }

    /// Takes the fields to be in UTC, and gives the time in the zone as a `class`. A naive datetime stays as it is.
    pub fn leave_utc(self, class: &Ref<Type>, t: &mut Thread) -> PyResult<Value> {
        if let Some(zone) = self.zone.fixed().filter(|_| class.is(DateTime::class())) {
            return self.plus(0, zone.offset.total() as i64).map(Value::new);
        }
        let (tzinfo, utc) = (self.zone.0.clone(), self.create(class, t)?);
        match tzinfo {
            Some(tzinfo) => tzinfo.call_method(name!("fromutc"), &[utc], t),
            None => Ok(utc),
        }
    }
}

/// The offsets to use between two datetimes. There are none if they share a zone.
#[inline]
fn offsets(left: &Ref<DateTime>, right: &Ref<DateTime>, t: &mut Thread) -> PyResult<(Option<i64>, Option<i64>)> {
    if left.zone.is(&right.zone) {
        Ok((None, None))
    } else {
        Ok((DateTime::offset(left, t)?, DateTime::offset(right, t)?))
    }
}

fn cannot_subtract() -> Raised {
    type_error("can't subtract offset-naive and offset-aware datetimes")
}

#[methods(instants)]
impl DateTime {
    /// The POSIX timestamp, as a float. A naive datetime is taken to be in local time.
    fn timestamp(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        if this.zone.0.is_none() {
            let seconds = timestamps::from_local(this.wall_time(), this.clock.fold, t);
            return Ok((seconds as f64 + f64::from(this.clock.microsecond) / 1e6).into());
        }
        let offset = DateTime::offset(this, t)?.ok_or_else(cannot_subtract)?;
        TimeDelta::short(this.microseconds() - offset - EPOCH * DAY).in_seconds(t)
    }

    /// The date and time in UTC as a `time.struct_time`. A naive datetime is taken to be in UTC.
    fn utctimetuple(this: &Ref<Self>, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let utc = this.plus(0, -DateTime::offset(this, t)?.unwrap_or(0))?;
        formatting::time_tuple(utc.date, utc.clock, Some(false))
    }

    /// The same moment in another zone, or else in the local one. A naive datetime is taken to be in local time.
    fn astimezone(
        this: &Ref<Self>,
        #[named]
        #[default(Value::none())]
        tz: &Value,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let mut zone = Zone::checked(tz)?;
        if zone.0.is_some() && zone.is(&this.zone) {
            return Ok(this.into());
        }
        let offset = DateTime::offset(this, t)?;
        let offset = offset.unwrap_or_else(|| timestamps::local_offset_for(this.wall_time(), this.clock.fold, t));
        let utc = this.plus(0, -offset)?;
        if zone.0.is_none() {
            zone = Zone(Some(timestamps::local_zone_at(utc.wall_time(), t)?));
        }
        DateTime::new(utc.date, utc.clock, zone).leave_utc(&this.as_value().class(), t)
    }

    fn __add__(this: &Ref<Self>, value: &Value, t: &mut Thread) -> PyResult<Value> {
        value.downcast::<TimeDelta>().map_or(Ok(Value::NOT_IMPLEMENTED), |delta| DateTime::shifted(this, **delta, 1, t))
    }

    fn __radd__(this: &Ref<Self>, value: &Value, t: &mut Thread) -> PyResult<Value> {
        DateTime::__add__(this, value, t)
    }

    fn __sub__(this: &Ref<Self>, value: &Value, t: &mut Thread) -> PyResult<Value> {
        if let Some(delta) = value.downcast::<TimeDelta>() {
            return DateTime::shifted(this, **delta, -1, t);
        }
        let Some(other) = value.downcast::<DateTime>() else { return Ok(Value::NOT_IMPLEMENTED) };
        let shift = match offsets(this, other, t)? {
            (None, None) => 0,
            (Some(left), Some(right)) => left - right,
            _ => return Err(cannot_subtract()),
        };
        Ok(Value::new(TimeDelta::short(this.microseconds() - other.microseconds() - shift)))
    }

    fn __rsub__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        value.downcast().map_or(Ok(Value::NOT_IMPLEMENTED), |left| DateTime::__sub__(left, this, t))
    }

    fn __hash__(this: &Ref<Self>, t: &mut Thread) -> PyResult<i64> {
        let mut hash = this.hash.load(Relaxed);
        if hash == -1 {
            // The two folds of a time are equal within their zone, so they must hash alike.
            hash = match DateTime::offset_with_fold(this, false, t)? {
                Some(offset) => TimeDelta::short(this.microseconds() - offset).hash(t)?,
                None => hash_bytes(&this.to_state()),
            };
            this.hash.store(hash, Relaxed);
        }
        Ok(hash)
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let (Some(left), Some(right)) = (this.downcast::<DateTime>(), other.downcast::<DateTime>()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    let (unequal, (left_offset, right_offset)) = (comparison == Comparison::NotEqual, offsets(left, right, t)?);
    let order = match (left_offset, right_offset) {
        (None, None) => (left.date, left.clock.microseconds()).cmp(&(right.date, right.clock.microseconds())),
        (Some(first), Some(second)) => (left.microseconds() - first).cmp(&(right.microseconds() - second)),
        _ if comparison.is_equality() => return Ok(unequal.into()),
        _ => return Err(type_error("can't compare offset-naive and offset-aware datetimes")),
    };
    // A time whose offset depends on its fold equals nothing in another zone, or else equal times could hash apart.
    if order.is_eq()
        && comparison.is_equality()
        && !left.zone.is(&right.zone)
        && (DateTime::offset_with_fold(left, !left.clock.fold, t)? != left_offset
            || DateTime::offset_with_fold(right, !right.clock.fold, t)? != right_offset)
    {
        return Ok(unequal.into());
    }
    Ok(comparison.holds(order).into())
}

pyweft_objects::comparisons!(DateTime, compare);
