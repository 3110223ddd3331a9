//! `datetime`: making one, its fields, and showing it. `instants` has what depends on the moment that it stands for.

use std::sync::atomic::AtomicI64;

use pyweft_objects::prelude::*;

use super::clock::{Clock, FOLD_BIT};
use super::date::date_arguments;
use super::timestamps::Timestamp;
use super::tzinfo::Zone;
use super::{Constant, Date, Time, TimeDelta, call_with_fold, formatting, iso, pickled_state};

/// datetime(year, month, day, hour=0, minute=0, second=0, microsecond=0, tzinfo=None, *, fold=0)
///
/// A date and a time of day, with or without a time zone.
#[derive(Trace)]
#[class(name = "datetime", module = "datetime", extends = Date, subclassable, methods = [methods, instants, comparisons])]
pub struct DateTime {
    pub date: Date,
    pub clock: Clock,
    pub zone: Zone,
    /// -1 until it is asked for. Working it out may call the zone.
    pub hash: AtomicI64,
}

impl DateTime {
    #[inline]
    pub fn new(date: Date, clock: Clock, zone: Zone) -> DateTime {
        DateTime { date, clock, zone, hash: (-1).into() }
    }

    /// An instance of `class`, made by calling it if it is a subclass.
    #[inline]
    pub fn create(self, class: &Ref<Type>, t: &mut Thread) -> PyResult<Value> {
        if class.is(DateTime::class()) { Ok(Value::new(self)) } else { self.call_subclass(class, t) }
    }

    fn call_subclass(self, class: &Ref<Type>, t: &mut Thread) -> PyResult<Value> {
        let (Date { year, month, day }, Clock { hour, minute, second, microsecond, fold }) = (self.date, self.clock);
        let [month, day, hour, minute, second, fold] = [month, day, hour, minute, second, fold.into()].map(Value::from);
        let args = [year.into(), month, day, hour, minute, second, microsecond.into(), self.zone.0.into(), fold];
        call_with_fold(class, &args, t)
    }

    /// The time in a zone at a timestamp. Without a zone it is the local time.
    fn at(class: &Ref<Type>, timestamp: Timestamp, zone: Zone, t: &mut Thread) -> PyResult<Value> {
        let (date, clock) = if zone.0.is_some() { timestamp.in_utc(t)? } else { timestamp.in_local_time(t)? };
        DateTime::new(date, clock, zone).leave_utc(class, t)
    }

    fn naive_utc(class: &Ref<Type>, timestamp: Timestamp, t: &mut Thread) -> PyResult<Value> {
        let (date, clock) = timestamp.in_utc(t)?;
        DateTime::new(date, clock, Zone::NAIVE).create(class, t)
    }

    #[inline]
    pub fn to_state(&self) -> [u8; 10] {
        let mut state = [0; 10];
        state[..4].copy_from_slice(&self.date.to_state());
        state[4..].copy_from_slice(&self.clock.to_state());
        state
    }

    fn from_state([high, low, month, day, clock @ ..]: [u8; 10], zone: Zone) -> DateTime {
        let date = Date::from_state([high, low, month & !FOLD_BIT, day]);
        DateTime::new(date, Clock::from_state(clock, month & FOLD_BIT != 0), zone)
    }
}

fn warn_of_naive_utc(method: &str, replacement: &str, t: &mut Thread) -> PyResult<()> {
    t.warn::<exceptions::DeprecationWarning>(format!(
        "datetime.datetime.{method}() is deprecated and scheduled for removal in a future version. \
         Use timezone-aware objects to represent datetimes in UTC: datetime.datetime.{replacement}."
    ))
}

#[methods]
impl DateTime {
    fn __new__(
        class: &Ref<Type>,
        #[named] year: &Value,
        month: Option<&Value>,
        day: Option<&Value>,
        #[default(0)] hour: i32,
        #[default(0)] minute: i32,
        #[default(0)] second: i32,
        #[default(0)] microsecond: i32,
        #[default(Value::none())] tzinfo: &Value,
        #[keyword_only]
        #[default(0)]
        fold: i32,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        if day.is_none()
            && let Some(state) = pickled_state(year, "datetime", 2, |month| (1..=12).contains(&(month & 0x7f)))?
        {
            return Ref::with_class(class, DateTime::from_state(state, Zone::from_state(month)?));
        }
        let [year, month, day] = date_arguments(year, month, day, t)?;
        let (date, clock) =
            (Date::checked(year, month, day)?, Clock::checked([hour, minute, second, microsecond], fold)?);
        Ref::with_class(class, DateTime::new(date, clock, Zone::checked(tzinfo)?))
    }

    /// The time now in a zone, or else the local time.
    #[class_method]
    fn now(
        class: &Ref<Type>,
        #[named]
        #[default(Value::none())]
        tz: &Value,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let zone = Zone::checked(tz)?;
        DateTime::at(class, Timestamp::now(t)?, zone, t)
    }

    /// The time now in UTC, without a zone. Deprecated.
    #[class_method]
    fn utcnow(class: &Ref<Type>, t: &mut Thread) -> PyResult<Value> {
        warn_of_naive_utc("utcnow", "now(datetime.UTC)", t)?;
        DateTime::naive_utc(class, Timestamp::now(t)?, t)
    }

    /// The time at a POSIX timestamp in a zone, or else the local time.
    #[class_method]
    fn fromtimestamp(
        class: &Ref<Type>,
        #[named] timestamp: &Value,
        #[default(Value::none())] tz: &Value,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let zone = Zone::checked(tz)?;
        DateTime::at(class, Timestamp::nearest_to(timestamp, t)?, zone, t)
    }

    /// The time at a POSIX timestamp in UTC, without a zone. Deprecated.
    #[class_method]
    fn utcfromtimestamp(class: &Ref<Type>, timestamp: &Value, t: &mut Thread) -> PyResult<Value> {
        warn_of_naive_utc("utcfromtimestamp", "fromtimestamp(timestamp, datetime.UTC)", t)?;
        DateTime::naive_utc(class, Timestamp::nearest_to(timestamp, t)?, t)
    }

    /// Joins a date and a time. The zone is the time's, unless one is given.
    #[class_method]
    fn combine(
        class: &Ref<Type>,
        #[named] date: &Date,
        time: &Time,
        tzinfo: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        DateTime::new(*date, time.clock, time.zone.replaced(tzinfo)?).create(class, t)
    }

    /// Reads a date and time in ISO 8601's format.
    #[class_method]
    fn fromisoformat(class: &Ref<Type>, string: &Value, t: &mut Thread) -> PyResult<Value> {
        let (date, clock, zone) = iso::parse_date_time(string, t)?;
        DateTime::new(date, clock, zone).create(class, t)
    }

    /// Reads a date and time that is laid out as `format` says.
    #[class_method]
    fn strptime(class: &Ref<Type>, string: &Ref<Str>, format: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        formatting::strptime(name!("_strptime_datetime_datetime"), class, string, format, t)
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
        Constant::FirstDateTime.get(t, || DateTime::new(Date::FIRST, Clock::MIDNIGHT, Zone::NAIVE))
    }

    #[class_attribute]
    fn max(t: &mut Thread) -> Value {
        Constant::LastDateTime.get(t, || DateTime::new(Date::LAST, Clock::LAST, Zone::NAIVE))
    }

    /// The date alone.
    fn date(&self) -> Value {
        Value::new(self.date)
    }

    /// The time of day, without the zone.
    fn time(&self) -> Value {
        Value::new(Time { clock: self.clock, zone: Zone::NAIVE })
    }

    /// The time of day, with the zone.
    fn timetz(&self) -> Value {
        Value::new(Time { clock: self.clock, zone: self.zone.clone() })
    }

    /// How far the zone is ahead of UTC, or None.
    fn utcoffset(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Ref<TimeDelta>>> {
        this.zone.utc_offset(this.as_value(), t)
    }

    /// The part of the offset that is due to summer time, or None.
    fn dst(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Ref<TimeDelta>>> {
        this.zone.dst(this.as_value(), t)
    }

    /// The name of the zone, or None.
    fn tzname(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Ref<Str>>> {
        this.zone.name(this.as_value(), t)
    }

    /// The date and time as a `time.struct_time`.
    fn timetuple(this: &Ref<Self>, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        formatting::time_tuple(this.date, this.clock, DateTime::dst(this, t)?.map(|summer| summer.total() != 0))
    }

    /// The date and time as in "Sat Jun  6 16:26:11 1998".
    fn ctime(&self) -> String {
        formatting::ctime(self.date, self.clock)
    }

    /// The date, `sep`, and the time as HH:MM:SS.ffffff+HH:MM. `timespec` names the last unit to show.
    fn isoformat(
        this: &Ref<Self>,
        #[named]
        #[default("T".into())]
        sep: Text,
        #[default("auto")] timespec: &str,
        t: &mut Thread,
    ) -> PyResult<TextBuf> {
        if let count @ (0 | 2..) = sep.char_count() {
            return Err(type_error(format!(
                "isoformat() argument 1 must be a unicode character, not a string of length {count}"
            )));
        }
        let mut out = TextBuf::with_capacity(32)?;
        formatting::write_date(this.date, &mut out);
        out.push(sep);
        formatting::write_clock(this.clock, timespec, &mut out)?;
        formatting::write_offset(DateTime::offset(this, t)?, ":", &mut out);
        Ok(out)
    }

    /// replace(year, month, day, hour, minute, second, microsecond, tzinfo, *, fold)
    ///
    /// A datetime with the fields that are given, and this one's others.
    fn replace(
        this: &Ref<Self>,
        #[named] year: Option<i32>,
        month: Option<i32>,
        day: Option<i32>,
        hour: Option<i32>,
        minute: Option<i32>,
        second: Option<i32>,
        microsecond: Option<i32>,
        tzinfo: Option<&Value>,
        #[keyword_only] fold: Option<i32>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let date = this.date.replaced(year, month, day)?;
        let clock = this.clock.replaced([hour, minute, second, microsecond, fold])?;
        DateTime::new(date, clock, this.zone.replaced(tzinfo)?).create(&this.as_value().class(), t)
    }

    /// __replace__(**changes)
    ///
    /// The same as `replace`.
    fn __replace__(
        this: &Ref<Self>,
        #[named] year: Option<i32>,
        month: Option<i32>,
        day: Option<i32>,
        hour: Option<i32>,
        minute: Option<i32>,
        second: Option<i32>,
        microsecond: Option<i32>,
        tzinfo: Option<&Value>,
        #[keyword_only] fold: Option<i32>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        DateTime::replace(this, year, month, day, hour, minute, second, microsecond, tzinfo, fold, t)
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<TextBuf> {
        let (mut out, Date { year, month, day }) = (TextBuf::new(), this.date);
        write!(out, "{}({year}, {month}, {day}, ", this.as_value().type_name());
        formatting::write_clock_arguments(this.clock, &mut out);
        out.push(if this.clock.fold { ", fold=1" } else { "" });
        formatting::write_zone_argument(&this.zone, &mut out, t)?;
        out.push(")");
        Ok(out)
    }

    fn __str__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        this.call_method(name!("isoformat"), &[Str::from_ascii_char(b' ').into()], t)
    }

    /// Tells `pickle` how to rebuild it. Protocols before 4 leave out the fold.
    fn __reduce_ex__(this: &Ref<Self>, protocol: i32) -> PyResult<Value> {
        let mut state = this.to_state();
        state[2] |= if this.clock.fold && protocol > 3 { FOLD_BIT } else { 0 };
        Ok((this.as_value().class(), this.zone.after_state(&state)?).into())
    }

    /// Tells `pickle` how to rebuild it.
    fn __reduce__(this: &Ref<Self>) -> PyResult<Value> {
        DateTime::__reduce_ex__(this, 2)
    }
}
