//! `date`, and the named tuple of its ISO calendar.

use pyweft_objects::prelude::*;
use pyweft_objects::text::hash_bytes;

use super::calendar::ordinal_of_iso;
use super::clock::{Clock, DAY};
use super::formatting::{self, Subject};
use super::timestamps::Timestamp;
use super::tzinfo::Zone;
use super::{Constant, DateTime, TimeDelta, iso, pickled_state};

/// date(year, month, day)
///
/// A day in the Gregorian calendar.
// As in CPython, a date from a pickle has only its month checked. So all sums must be safe with any year and day.
#[derive(Trace, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[class(name = "date", module = "datetime", subclassable, methods = [methods, comparisons])]
pub struct Date {
    pub year: u16,
    pub month: u8,
    pub day: u8,
}

/// A constructor's year, month and day. The last two are optional only because a pickle passes bytes instead.
#[inline]
pub fn date_arguments(year: &Value, month: Option<&Value>, day: Option<&Value>, t: &mut Thread) -> PyResult<[i32; 3]> {
    let missing = |name, place| type_error(format!("function missing required argument '{name}' (pos {place})"));
    Ok([
        year.convert(t)?,
        month.ok_or_else(|| missing("month", 2))?.convert(t)?,
        day.ok_or_else(|| missing("day", 3))?.convert(t)?,
    ])
}

impl Date {
    /// An instance of `class`, made by calling it if it is a subclass.
    #[inline]
    fn create(self, class: &Ref<Type>, t: &mut Thread) -> PyResult<Value> {
        if class.is(Date::class()) {
            return Ok(Value::new(self));
        }
        class.as_value().call(&[self.year.into(), self.month.into(), self.day.into()], t)
    }

    #[inline]
    pub fn replaced(self, year: Option<i32>, month: Option<i32>, day: Option<i32>) -> PyResult<Date> {
        Date::checked(
            year.unwrap_or(self.year.into()),
            month.unwrap_or(self.month.into()),
            day.unwrap_or(self.day.into()),
        )
    }

    #[inline]
    pub fn to_state(self) -> [u8; 4] {
        let [high, low] = self.year.to_be_bytes();
        [high, low, self.month, self.day]
    }

    pub fn from_state([high, low, month, day]: [u8; 4]) -> Date {
        Date { year: u16::from_be_bytes([high, low]), month, day }
    }

    /// The date in anything but a `datetime`, which does not mix with dates.
    #[inline]
    fn without_time(value: &Value) -> Option<Date> {
        value.exact::<Date>().or_else(|| value.downcast().filter(|_| !value.is_a::<DateTime>())).map(|date| **date)
    }

    #[inline]
    fn shifted(this: &Value, delta: &Value, sign: i64, t: &mut Thread) -> PyResult<Value> {
        match (Date::without_time(this), delta.downcast::<TimeDelta>()) {
            (Some(date), Some(delta)) => date.plus_days(sign * i64::from(delta.days))?.create(&this.class(), t),
            _ => Ok(Value::NOT_IMPLEMENTED),
        }
    }
}

#[methods]
impl Date {
    fn __new__(
        class: &Ref<Type>,
        #[named] year: &Value,
        month: Option<&Value>,
        day: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        if let (None, None) = (month, day)
            && let Some(state) = pickled_state(year, "date", 2, |month| (1..=12).contains(&month))?
        {
            return Ref::with_class(class, Date::from_state(state));
        }
        let [year, month, day] = date_arguments(year, month, day, t)?;
        Ref::with_class(class, Date::checked(year, month, day)?)
    }

    /// The local date now.
    #[class_method]
    fn today(class: &Ref<Type>, t: &mut Thread) -> PyResult<Value> {
        // Unlike `datetime.now`, this follows a replaced `time.time` in CPython.
        let now = t.import("time")?.call_method(name!("time"), &[], t)?;
        class.as_value().call_method(name!("fromtimestamp"), &[now], t)
    }

    /// The local date at a POSIX timestamp.
    #[class_method]
    fn fromtimestamp(class: &Ref<Type>, timestamp: &Value, t: &mut Thread) -> PyResult<Value> {
        Timestamp::floor_of(timestamp, t)?.in_local_time(t)?.0.create(class, t)
    }

    /// The date with this number, where 1 January of year 1 is 1.
    #[class_method]
    fn fromordinal(class: &Ref<Type>, ordinal: i32, t: &mut Thread) -> PyResult<Value> {
        if ordinal < 1 {
            return Err(value_error("ordinal must be >= 1"));
        }
        Date::of_ordinal(ordinal.into())?.create(class, t)
    }

    /// Reads a date in ISO 8601's format.
    #[class_method]
    fn fromisoformat(class: &Ref<Type>, string: &Value, t: &mut Thread) -> PyResult<Value> {
        iso::parse_date(string, t)?.create(class, t)
    }

    /// The date with this ISO year, week and weekday.
    #[class_method]
    fn fromisocalendar(
        class: &Ref<Type>,
        #[named] year: &Value,
        week: &Value,
        day: &Value,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let fields = date_arguments(year, Some(week), Some(day), t).catch::<exceptions::OverflowError>()?;
        let [year, week, day] = fields.ok_or_else(|| value_error("ISO calendar component out of range"))?;
        Date::of_ordinal(ordinal_of_iso(year, week, day)?)?.create(class, t)
    }

    /// Reads a date that is laid out as `format` says.
    #[class_method]
    fn strptime(class: &Ref<Type>, string: &Ref<Str>, format: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        formatting::strptime(name!("_strptime_datetime_date"), class, string, format, t)
    }

    #[getter]
    fn year(&self) -> u16 {
        self.year
    }

    #[getter]
    fn month(&self) -> u8 {
        self.month
    }

    #[getter]
    fn day(&self) -> u8 {
        self.day
    }

    #[class_attribute]
    #[rename("min")]
    fn first(t: &mut Thread) -> Value {
        Constant::FirstDate.get(t, || Date::FIRST)
    }

    #[class_attribute]
    #[rename("max")]
    fn last(t: &mut Thread) -> Value {
        Constant::LastDate.get(t, || Date::LAST)
    }

    #[class_attribute]
    fn resolution(t: &mut Thread) -> Value {
        Constant::Day.get(t, || TimeDelta::short(DAY))
    }

    /// The date's number, where 1 January of year 1 is 1.
    fn toordinal(&self) -> i64 {
        self.ordinal()
    }

    /// The day of the week, from 0 for Monday.
    fn weekday(&self) -> i64 {
        self.day_of_week()
    }

    /// The day of the week, from 1 for Monday.
    fn isoweekday(&self) -> i64 {
        self.day_of_week() + 1
    }

    /// A named tuple of the ISO year, week and weekday.
    fn isocalendar(&self) -> PyResult<Ref<Tuple>> {
        Tuple::with_class(IsoCalendarDate::class(), self.iso_parts().map(Value::from))
    }

    /// The date as a `time.struct_time`.
    fn timetuple(&self) -> PyResult<Ref<Tuple>> {
        formatting::time_tuple(*self, Clock::MIDNIGHT, None)
    }

    /// The date as YYYY-MM-DD.
    fn isoformat(&self) -> TextBuf {
        let mut out = TextBuf::new();
        formatting::write_date(*self, &mut out);
        out
    }

    /// The date as in "Sat Jun  6 00:00:00 1998".
    fn ctime(&self) -> String {
        formatting::ctime(*self, Clock::MIDNIGHT)
    }

    /// The date laid out as `format` says.
    fn strftime(this: &Value, #[named] format: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        let (time_tuple, naive) = (this.call_method(name!("timetuple"), &[], t)?, Zone::NAIVE);
        let (microsecond, zone) =
            this.downcast::<DateTime>().map_or((0, &naive), |it| (it.clock.microsecond, &it.zone));
        Subject { time_tuple, microsecond, zone, when: this }.strftime(format, t)
    }

    /// replace(year, month, day)
    ///
    /// A date with the fields that are given, and this one's others.
    fn replace(
        this: &Ref<Self>,
        #[named] year: Option<i32>,
        month: Option<i32>,
        day: Option<i32>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        this.replaced(year, month, day)?.create(&this.as_value().class(), t)
    }

    /// __replace__(**changes)
    ///
    /// The same as `replace`.
    fn __replace__(
        this: &Ref<Self>,
        #[named] year: Option<i32>,
        month: Option<i32>,
        day: Option<i32>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        Date::replace(this, year, month, day, t)
    }

    fn __add__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        Date::shifted(this, value, 1, t)
    }

    fn __radd__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        Date::shifted(this, value, 1, t)
    }

    fn __sub__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        match (Date::without_time(this), Date::without_time(value)) {
            (Some(left), Some(right)) => Ok(Value::new(TimeDelta::short((left.ordinal() - right.ordinal()) * DAY))),
            _ => Date::shifted(this, value, -1, t),
        }
    }

    fn __rsub__(this: &Value, value: &Value, t: &mut Thread) -> PyResult<Value> {
        Date::__sub__(value, this, t)
    }

    fn __hash__(&self) -> i64 {
        hash_bytes(&self.to_state())
    }

    fn __repr__(this: &Ref<Self>) -> String {
        format!("{}({}, {}, {})", this.as_value().type_name(), this.year, this.month, this.day)
    }

    fn __str__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        this.call_method(name!("isoformat"), &[], t)
    }

    /// As `strftime`, or as `str` if the format is empty.
    fn __format__(this: &Value, format: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        formatting::format(this, format, t)
    }

    /// Tells `pickle` how to rebuild it.
    fn __reduce__(this: &Ref<Self>) -> PyResult<Value> {
        Ok((this.as_value().class(), (Bytes::new(&this.to_state())?,)).into())
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, _: &mut Thread) -> PyResult<Value> {
    Ok(match (Date::without_time(this), Date::without_time(other)) {
        (Some(left), Some(right)) => comparison.holds(left.cmp(&right)).into(),
        _ => Value::NOT_IMPLEMENTED,
    })
}

pyweft_objects::comparisons!(Date, compare);

/// The year, week and weekday of a date in the ISO calendar.
#[class(module = "datetime", base = Tuple, methods)]
struct IsoCalendarDate;

#[methods]
impl IsoCalendarDate {
    fn __new__(class: &Ref<Type>, #[named] year: i32, week: i32, weekday: i32) -> PyResult<Ref<Tuple>> {
        Tuple::with_class(class, [year, week, weekday].map(Value::from))
    }

    #[getter]
    fn year(this: &Ref<Tuple>) -> Option<&Value> {
        this.items().first()
    }

    #[getter]
    fn week(this: &Ref<Tuple>) -> Option<&Value> {
        this.items().get(1)
    }

    #[getter]
    fn weekday(this: &Ref<Tuple>) -> Option<&Value> {
        this.items().get(2)
    }

    fn __repr__(this: &Ref<Tuple>) -> String {
        let [year, week, weekday] = [0, 1, 2].map(|index| this.items().get(index).and_then(Value::as_i64).unwrap_or(0));
        format!("datetime.IsoCalendarDate(year={year}, week={week}, weekday={weekday})")
    }

    /// Has it pickled as a plain tuple, since the class has no public name.
    fn __reduce__(this: &Ref<Tuple>) -> PyResult<Value> {
        Ok((Tuple::class(), (Tuple::from_slice(this.items())?,)).into())
    }
}
