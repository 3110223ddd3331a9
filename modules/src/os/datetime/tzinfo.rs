//! `tzinfo`, and asking a time zone for its offsets and its name.

use pyweft_objects::prelude::*;

use super::clock::DAY;
use super::{DateTime, TimeDelta, TimeZone};

/// The base of time zones. A subclass defines `utcoffset`, `dst` and `tzname`.
#[class(name = "tzinfo", module = "datetime", subclassable, methods)]
pub struct TzInfo;

/// A `tzinfo`, or none for a naive time.
#[derive(Trace, Clone, Default)]
pub struct Zone(pub Option<Value>);

/// An offset is less than a day either way.
pub fn check_offset(offset: &Ref<TimeDelta>, t: &mut Thread) -> PyResult<()> {
    if offset.total().abs() < DAY.into() {
        return Ok(());
    }
    Err(value_error(format!(
        "offset must be a timedelta strictly between -timedelta(hours=24) and timedelta(hours=24), not {}",
        offset.as_value().repr(t)?
    )))
}

impl Zone {
    pub const NAIVE: Zone = Zone(None);

    #[inline]
    pub fn checked(tzinfo: &Value) -> PyResult<Zone> {
        if tzinfo.is_none() {
            return Ok(Zone::NAIVE);
        } else if tzinfo.is_a::<TzInfo>() {
            return Ok(Zone(Some(tzinfo.clone())));
        }
        let given = tzinfo.type_name();
        Err(type_error(format!("tzinfo argument must be None or of a tzinfo subclass, not type '{given}'")))
    }

    /// The argument after a pickle's bytes.
    pub fn from_state(tzinfo: Option<&Value>) -> PyResult<Zone> {
        tzinfo.map_or(Ok(Zone::NAIVE), Zone::checked).map_err(|_| type_error("bad tzinfo state arg"))
    }

    /// The arguments that rebuild an object with these bytes and this zone.
    pub fn after_state(&self, state: &[u8]) -> PyResult<Value> {
        let state = Bytes::new(state)?;
        Ok(match &self.0 {
            Some(tzinfo) => (state, tzinfo).into(),
            None => (state,).into(),
        })
    }

    /// The zone that is given, or else this one.
    #[inline]
    pub fn replaced(&self, tzinfo: Option<&Value>) -> PyResult<Zone> {
        tzinfo.map_or_else(|| Ok(self.clone()), Zone::checked)
    }

    #[inline]
    pub fn as_value(&self) -> &Value {
        self.0.as_ref().unwrap_or(Value::none())
    }

    #[inline]
    pub fn is(&self, other: &Zone) -> bool {
        self.as_value().is(other.as_value())
    }

    /// The zone, if it is a `timezone`.
    #[inline]
    pub fn fixed(&self) -> Option<&Ref<TimeZone>> {
        self.as_value().exact()
    }

    fn ask_offset(&self, method: Name, when: &Value, t: &mut Thread) -> PyResult<Option<Ref<TimeDelta>>> {
        let Some(tzinfo) = &self.0 else { return Ok(None) };
        let Some(answer) = tzinfo.call_method(method, std::slice::from_ref(when), t)?.unless_none() else {
            return Ok(None);
        };
        let offset = answer.into_ref().map_err(|answer| {
            type_error(format!("tzinfo.{method}() must return None or timedelta, not '{}'", answer.type_name()))
        })?;
        check_offset(&offset, t).map(|()| Some(offset))
    }

    /// `when` is the datetime, or `None` for a time.
    #[inline]
    pub fn utc_offset(&self, when: &Value, t: &mut Thread) -> PyResult<Option<Ref<TimeDelta>>> {
        match self.fixed() {
            Some(zone) => Ok(Some(zone.offset.clone())),
            None => self.ask_offset(name!("utcoffset"), when, t),
        }
    }

    /// As `utc_offset`, in microseconds.
    #[inline]
    pub fn offset(&self, when: &Value, t: &mut Thread) -> PyResult<Option<i64>> {
        Ok(self.utc_offset(when, t)?.map(|offset| offset.total() as i64))
    }

    pub fn dst(&self, when: &Value, t: &mut Thread) -> PyResult<Option<Ref<TimeDelta>>> {
        self.ask_offset(name!("dst"), when, t)
    }

    pub fn name(&self, when: &Value, t: &mut Thread) -> PyResult<Option<Ref<Str>>> {
        let Some(tzinfo) = &self.0 else { return Ok(None) };
        let answer = tzinfo.call_method(name!("tzname"), std::slice::from_ref(when), t)?.unless_none();
        answer.map(Value::into_ref).transpose().map_err(|answer| {
            type_error(format!("tzinfo.tzname() must return None or a string, not '{}'", answer.type_name()))
        })
    }
}

/// The argument of `zone.fromutc`.
pub fn in_zone<'a>(zone: &Value, argument: &'a Value) -> PyResult<&'a Ref<DateTime>> {
    match argument.downcast::<DateTime>() {
        Some(utc) if utc.zone.as_value().is(zone) => Ok(utc),
        Some(_) => Err(value_error("fromutc: dt.tzinfo is not self")),
        None => Err(type_error("fromutc: argument must be a datetime")),
    }
}

fn must_implement(method: &str) -> PyResult<()> {
    Err(not_implemented_error(format!("a tzinfo subclass must implement {method}()")))
}

#[methods]
impl TzInfo {
    fn __new__(class: &Ref<Type>, _: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        // A class may also derive from one with state of its own, such as `dict`.
        if !class.payload_class().is(Object::class()) {
            return class.payload_class().as_value().call_method(name!("__new__"), &[class.into()], t);
        }
        class.try_blank_instance().ok_or_else(memory_error)
    }

    /// The name of the zone at a datetime.
    fn tzname(_this: &Value, _dt: &Value) -> PyResult<()> {
        must_implement("tzname")
    }

    /// How far the zone is ahead of UTC at a datetime, as a timedelta.
    fn utcoffset(_this: &Value, _dt: &Value) -> PyResult<()> {
        must_implement("utcoffset")
    }

    /// The part of the offset at a datetime that is due to summer time, as a timedelta.
    fn dst(_this: &Value, _dt: &Value) -> PyResult<()> {
        must_implement("dst")
    }

    /// The local time for a datetime that has this zone, but whose fields are in UTC.
    fn fromutc(this: &Value, dt: &Value, t: &mut Thread) -> PyResult<Value> {
        let utc = in_zone(this, dt)?;
        let offset = utc.zone.utc_offset(dt, t)?;
        let offset = offset.ok_or_else(|| value_error("fromutc: non-None utcoffset() result required"))?;
        let summer = utc.zone.dst(dt, t)?.ok_or_else(|| value_error("fromutc: non-None dst() result required"))?;
        let standard = DateTime::shifted(utc, TimeDelta::checked(offset.total() - summer.total())?, 1, t)?;
        match utc.zone.dst(&standard, t)? {
            Some(summer) if summer.total() == 0 => Ok(standard),
            Some(summer) => DateTime::shifted(standard.convert(t)?, *summer, 1, t),
            None => Err(value_error("fromutc: tz.dst() gave inconsistent results; cannot convert")),
        }
    }

    /// Tells `pickle` how to rebuild it.
    fn __reduce__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        let args = match this.find_attr(name!("__getinitargs__"), t)? {
            Some(method) => method.call0(t)?,
            None => Tuple::empty().into(),
        };
        // A `timezone` has no state, and finding that out through `copyreg` is slow.
        let state =
            if this.is_exactly::<TimeZone>() { None } else { Some(this.call_method(name!("__getstate__"), &[], t)?) };
        Ok((this.class(), args, state).into())
    }
}
