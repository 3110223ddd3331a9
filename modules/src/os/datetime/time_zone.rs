//! `timezone`.

use pyweft_objects::prelude::*;

use super::clock::{DAY, SECOND};
use super::formatting::write_offset;
use super::tzinfo::{check_offset, in_zone};
use super::{Constant, DateTime, TimeDelta, TzInfo};

/// The offset of `timezone.max`, in microseconds.
const FARTHEST: i64 = DAY - 60 * SECOND;

/// timezone(offset, name)
///
/// A time zone with a fixed offset from UTC. The name is optional.
#[derive(Trace)]
#[class(name = "timezone", module = "datetime", base = TzInfo, methods = [methods, comparisons])]
pub struct TimeZone {
    pub offset: Ref<TimeDelta>,
    name: Option<Ref<Str>>,
}

impl TimeZone {
    fn unnamed(microseconds: i64) -> TimeZone {
        TimeZone { offset: Ref::new(TimeDelta::short(microseconds)), name: None }
    }

    pub fn create(offset: Ref<TimeDelta>, name: Option<Ref<Str>>, t: &mut Thread) -> PyResult<Value> {
        if name.is_none() && offset.total() == 0 {
            return Ok(TimeZone::utc(t));
        }
        check_offset(&offset, t).map(|()| Value::new(TimeZone { offset, name }))
    }
}

fn check_argument(method: &str, dt: &Value) -> PyResult<()> {
    if dt.is_none() || dt.is_a::<DateTime>() {
        return Ok(());
    }
    Err(type_error(format!("{method}(dt) argument must be a datetime instance or None, not {}", dt.type_name())))
}

#[methods]
impl TimeZone {
    fn __new__(
        _class: &Ref<Type>,
        #[named] offset: Ref<TimeDelta>,
        name: Option<Ref<Str>>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        TimeZone::create(offset, name, t)
    }

    #[class_attribute]
    pub fn utc(t: &mut Thread) -> Value {
        Constant::Utc.get(t, || TimeZone::unnamed(0))
    }

    #[class_attribute]
    fn min(t: &mut Thread) -> Value {
        Constant::WesternmostZone.get(t, || TimeZone::unnamed(-FARTHEST))
    }

    #[class_attribute]
    fn max(t: &mut Thread) -> Value {
        Constant::EasternmostZone.get(t, || TimeZone::unnamed(FARTHEST))
    }

    /// The name that it was given, or else one such as "UTC+05:30".
    fn tzname(&self, dt: &Value) -> PyResult<Ref<Str>> {
        check_argument("tzname", dt).and_then(|()| self.__str__())
    }

    /// The fixed offset.
    fn utcoffset(&self, dt: &Value) -> PyResult<Ref<TimeDelta>> {
        check_argument("utcoffset", dt).map(|()| self.offset.clone())
    }

    /// Always None.
    fn dst(&self, dt: &Value) -> PyResult<()> {
        check_argument("dst", dt)
    }

    /// The local time for a datetime that has this zone, but whose fields are in UTC.
    fn fromutc(this: &Ref<Self>, dt: &Value, t: &mut Thread) -> PyResult<Value> {
        DateTime::shifted(in_zone(this.as_value(), dt)?, *this.offset, 1, t)
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        self.offset.hash(t)
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<TextBuf> {
        let mut out = TextBuf::new();
        out.push("datetime.timezone");
        if self.name.is_none() && self.offset.total() == 0 {
            out.push(".utc");
            return Ok(out);
        }
        out.push("(");
        out.push_reprs(self.__getinitargs__().items().iter().cloned(), t)?;
        out.push(")");
        Ok(out)
    }

    fn __str__(&self) -> PyResult<Ref<Str>> {
        if let Some(name) = &self.name {
            return Ok(name.clone());
        }
        let mut out = TextBuf::new();
        out.push("UTC");
        write_offset(Some(self.offset.total() as i64).filter(|offset| *offset != 0), ":", &mut out);
        out.finish()
    }

    /// The arguments that `pickle` rebuilds it from.
    fn __getinitargs__(&self) -> Ref<Tuple> {
        match &self.name {
            Some(name) => Tuple::of([self.offset.to_value(), name.to_value()]),
            None => Tuple::of([self.offset.to_value()]),
        }
    }

    /// Accepts the slots that `_pydatetime` adds to a pickle. They only repeat the constructor's arguments.
    fn __setstate__(&self, state: &Value, t: &mut Thread) -> PyResult<()> {
        let slots = Dict::new();
        slots.set_str("_offset", &self.offset, t)?;
        slots.set_str("_name", self.name.clone(), t)?;
        if state.equals(&((), slots).into(), t)? { Ok(()) } else { Err(type_error("a timezone cannot be changed")) }
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, _: &mut Thread) -> PyResult<Value> {
    Ok(match (this.downcast::<TimeZone>(), other.downcast::<TimeZone>()) {
        (Some(left), Some(right)) => comparison.holds(left.offset.total().cmp(&right.offset.total())).into(),
        _ => Value::NOT_IMPLEMENTED,
    })
}

pyweft_objects::comparisons!(TimeZone, compare, equality);
