//! `datetime.time`.

use pyweft_objects::prelude::*;
use pyweft_objects::text::hash_bytes;

use super::clock::{Clock, FOLD_BIT};
use super::formatting::{self, Subject};
use super::tzinfo::Zone;
use super::{Constant, Date, TimeDelta, call_with_fold, field_or_zero, iso, pickled_state};

/// time(hour=0, minute=0, second=0, microsecond=0, tzinfo=None, *, fold=0)
///
/// A time of day, with or without a time zone.
#[derive(Trace)]
#[class(name = "time", module = "datetime", subclassable, methods = [methods, comparisons])]
pub struct Time {
    pub clock: Clock,
    pub zone: Zone,
}

impl Time {
    /// An instance of `class`, made by calling it if it is a subclass.
    fn create(class: &Ref<Type>, clock: Clock, zone: Zone, t: &mut Thread) -> PyResult<Value> {
        if class.is(Time::class()) {
            return Ok(Value::new(Time { clock, zone }));
        }
        let Clock { hour, minute, second, microsecond, fold } = clock;
        let args =
            [hour.into(), minute.into(), second.into(), microsecond.into(), zone.0.into(), u8::from(fold).into()];
        call_with_fold(class, &args, t)
    }

    fn offset(&self, t: &mut Thread) -> PyResult<Option<i64>> {
        self.zone.offset(Value::none(), t)
    }
}

#[methods]
impl Time {
    fn __new__(
        class: &Ref<Type>,
        #[named] hour: Option<&Value>,
        minute: Option<&Value>,
        #[default(0)] second: i32,
        #[default(0)] microsecond: i32,
        #[default(Value::none())] tzinfo: &Value,
        #[keyword_only]
        #[default(0)]
        fold: i32,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        if let Some(first) = hour
            && let Some(mut state) = pickled_state(first, "time", 0, |hour| hour & 0x7f < 24)?
        {
            let fold = state[0] & FOLD_BIT != 0;
            state[0] &= !FOLD_BIT;
            return Ref::with_class(
                class,
                Time { clock: Clock::from_state(state, fold), zone: Zone::from_state(minute)? },
            );
        }
        let clock = Clock::checked([field_or_zero(hour, t)?, field_or_zero(minute, t)?, second, microsecond], fold)?;
        Ref::with_class(class, Time { clock, zone: Zone::checked(tzinfo)? })
    }

    /// Reads a time in ISO 8601's format.
    #[class_method]
    fn fromisoformat(class: &Ref<Type>, string: &Value, t: &mut Thread) -> PyResult<Value> {
        let (clock, zone) = iso::parse_time(string, t)?;
        Time::create(class, clock, zone, t)
    }

    /// Reads a time that is laid out as `format` says.
    #[class_method]
    fn strptime(class: &Ref<Type>, string: &Ref<Str>, format: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        formatting::strptime(name!("_strptime_datetime_time"), class, string, format, t)
    }

    #[getter]
    fn hour(&self) -> u8 {
        self.clock.hour
    }

    #[getter]
    fn minute(&self) -> u8 {
        self.clock.minute
    }

    #[getter]
    fn second(&self) -> u8 {
        self.clock.second
    }

    #[getter]
    fn microsecond(&self) -> u32 {
        self.clock.microsecond
    }

    #[getter]
    fn tzinfo(&self) -> &Value {
        self.zone.as_value()
    }

    /// 1 if this is the second time that the clocks read so, after they were set back.
    #[getter]
    fn fold(&self) -> u8 {
        self.clock.fold.into()
    }

    #[class_attribute]
    fn resolution(t: &mut Thread) -> Value {
        TimeDelta::one_microsecond(t)
    }

    #[class_attribute]
    fn min(t: &mut Thread) -> Value {
        Constant::FirstTime.get(t, || Time { clock: Clock::MIDNIGHT, zone: Zone::NAIVE })
    }

    #[class_attribute]
    fn max(t: &mut Thread) -> Value {
        Constant::LastTime.get(t, || Time { clock: Clock::LAST, zone: Zone::NAIVE })
    }

    /// How far the zone is ahead of UTC, or None.
    fn utcoffset(&self, t: &mut Thread) -> PyResult<Option<Ref<TimeDelta>>> {
        self.zone.utc_offset(Value::none(), t)
    }

    /// The part of the offset that is due to summer time, or None.
    fn dst(&self, t: &mut Thread) -> PyResult<Option<Ref<TimeDelta>>> {
        self.zone.dst(Value::none(), t)
    }

    /// The name of the zone, or None.
    fn tzname(&self, t: &mut Thread) -> PyResult<Option<Ref<Str>>> {
        self.zone.name(Value::none(), t)
    }

    /// The time as HH:MM:SS.ffffff+HH:MM. `timespec` names the last unit to show, from 'hours' to 'microseconds'.
    fn isoformat(
        &self,
        #[named]
        #[default("auto")]
        timespec: &str,
        t: &mut Thread,
    ) -> PyResult<TextBuf> {
        let mut out = TextBuf::new();
        formatting::write_clock(self.clock, timespec, &mut out)?;
        formatting::write_offset(self.offset(t)?, ":", &mut out);
        Ok(out)
    }

    /// The time laid out as `format` says, on 1 January 1900.
    fn strftime(&self, #[named] format: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        let time_tuple = formatting::time_tuple(Date { year: 1900, ..Date::FIRST }, self.clock, None)?.into();
        Subject { time_tuple, microsecond: self.clock.microsecond, zone: &self.zone, when: Value::none() }
            .strftime(format, t)
    }

    /// replace(hour, minute, second, microsecond, tzinfo, *, fold)
    ///
    /// A time with the fields that are given, and this one's others.
    fn replace(
        this: &Ref<Self>,
        #[named] hour: Option<i32>,
        minute: Option<i32>,
        second: Option<i32>,
        microsecond: Option<i32>,
        tzinfo: Option<&Value>,
        #[keyword_only] fold: Option<i32>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let clock = this.clock.replaced([hour, minute, second, microsecond, fold])?;
        Time::create(&this.as_value().class(), clock, this.zone.replaced(tzinfo)?, t)
    }

    /// __replace__(**changes)
    ///
    /// The same as `replace`.
    fn __replace__(
        this: &Ref<Self>,
        #[named] hour: Option<i32>,
        minute: Option<i32>,
        second: Option<i32>,
        microsecond: Option<i32>,
        tzinfo: Option<&Value>,
        #[keyword_only] fold: Option<i32>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        Time::replace(this, hour, minute, second, microsecond, tzinfo, fold, t)
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        match self.offset(t)? {
            Some(offset) => TimeDelta::short(self.clock.microseconds() - offset).hash(t),
            None => Ok(hash_bytes(&self.clock.to_state())),
        }
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<TextBuf> {
        let mut out = TextBuf::new();
        write!(out, "{}(", this.as_value().type_name());
        formatting::write_clock_arguments(this.clock, &mut out);
        formatting::write_zone_argument(&this.zone, &mut out, t)?;
        out.push(if this.clock.fold { ", fold=1)" } else { ")" });
        Ok(out)
    }

    fn __str__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        this.call_method(name!("isoformat"), &[], t)
    }

    /// As `strftime`, or as `str` if the format is empty.
    fn __format__(this: &Value, format: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        formatting::format(this, format, t)
    }

    /// Tells `pickle` how to rebuild it. Protocols before 4 leave out the fold.
    fn __reduce_ex__(this: &Ref<Self>, protocol: i32) -> PyResult<Value> {
        let mut state = this.clock.to_state();
        state[0] |= if this.clock.fold && protocol > 3 { FOLD_BIT } else { 0 };
        Ok((this.as_value().class(), this.zone.after_state(&state)?).into())
    }

    /// Tells `pickle` how to rebuild it.
    fn __reduce__(this: &Ref<Self>) -> PyResult<Value> {
        Time::__reduce_ex__(this, 2)
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let (Some(left), Some(right)) = (this.downcast::<Time>(), other.downcast::<Time>()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    let shift = match if left.zone.is(&right.zone) { (None, None) } else { (left.offset(t)?, right.offset(t)?) } {
        (None, None) => 0,
        (Some(left), Some(right)) => left - right,
        _ if comparison.is_equality() => return Ok((comparison == Comparison::NotEqual).into()),
        _ => return Err(type_error("can't compare offset-naive and offset-aware times")),
    };
    Ok(comparison.holds((left.clock.microseconds() - shift).cmp(&right.clock.microseconds())).into())
}

pyweft_objects::comparisons!(Time, compare);
