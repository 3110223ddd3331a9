//! Between a [`Standard`] and Python's own object.

use pyweft_modules::interpreter::supervision::HostCall;
use pyweft_objects::prelude::*;

use super::{Date, MICROS_PER_DAY, MICROS_PER_SECOND, Standard, Time};

fn field<T: for<'a> FromArg<'a>>(value: &Value, name: Name, t: &mut Thread) -> PyResult<T> {
    value.get_attr(name, t)?.convert(t)
}

fn read_date(value: &Value, t: &mut Thread) -> PyResult<Date> {
    Ok(Date {
        year: field(value, name!("year"), t)?,
        month: field(value, name!("month"), t)?,
        day: field(value, name!("day"), t)?,
    })
}

fn read_time(value: &Value, t: &mut Thread) -> PyResult<Time> {
    let offset = value.call_method(name!("utcoffset"), &[], t)?.unless_none();
    let offset = offset.map(|offset| read_timedelta(&offset, t)).transpose()?;
    // A subclass may give any offset.
    if offset.is_some_and(|offset| offset.abs() >= MICROS_PER_DAY) {
        return Err(value_error("a time zone's offset must be less than a day"));
    }
    Ok(Time {
        hour: field(value, name!("hour"), t)?,
        minute: field(value, name!("minute"), t)?,
        second: field(value, name!("second"), t)?,
        microsecond: field(value, name!("microsecond"), t)?,
        offset: offset.map(|offset| offset as i64),
    })
}

fn read_timedelta(value: &Value, t: &mut Thread) -> PyResult<i128> {
    let mut total = 0;
    let units =
        [(name!("days"), MICROS_PER_DAY), (name!("seconds"), MICROS_PER_SECOND.into()), (name!("microseconds"), 1)];
    for (name, unit) in units {
        total += i128::from(field::<i32>(value, name, t)?) * unit;
    }
    Ok(total)
}

fn read_uuid(value: &Value, t: &mut Thread) -> PyResult<u128> {
    let number = value.get_attr(name!("int"), t)?;
    let number = number.as_big().and_then(|number| u128::try_from(&*number).ok());
    number.ok_or_else(|| value_error("a UUID's int must have 128 bits"))
}

fn is_uuid(class: &Type) -> bool {
    let is_it = |class: &Type| class.name().as_bytes() == b"UUID" && class.dotted_name() == "uuid.UUID";
    class.find_in_mro(|class| is_it(class).then_some(())).is_some()
}

fn create(module: &str, class: &'static str, args: &[Value], t: &mut Thread) -> PyResult<Value> {
    HostCall::import_uncharged(module, class, t)?.call(args, t)
}

fn create_timedelta(length: i128, t: &mut Thread) -> PyResult<Value> {
    let (days, rest) = (length.div_euclid(MICROS_PER_DAY) as i64, length.rem_euclid(MICROS_PER_DAY) as i64);
    create("_datetime", "timedelta", &[days, rest / MICROS_PER_SECOND, rest % MICROS_PER_SECOND].map(Value::from), t)
}

impl Date {
    fn arguments(self) -> [Value; 3] {
        [self.year.into(), self.month.into(), self.day.into()]
    }
}

impl Time {
    fn arguments(self, t: &mut Thread) -> PyResult<[Value; 5]> {
        let zone = match self.offset {
            Some(offset) => create("_datetime", "timezone", &[create_timedelta(offset.into(), t)?], t)?,
            None => Value::NONE,
        };
        Ok([self.hour.into(), self.minute.into(), self.second.into(), self.microsecond.into(), zone])
    }
}

impl Standard {
    /// `None` if the value is of none of these types. It imports nothing.
    pub(crate) fn read(value: &Value, t: &mut Thread) -> PyResult<Option<Standard>> {
        let base = value.class().payload_class();
        let native = base.as_native_class().map(|class| (class.module, class.name));
        Ok(Some(match native.unwrap_or_default() {
            ("datetime", "date") => Standard::Date(read_date(value, t)?),
            ("datetime", "time") => Standard::Time(read_time(value, t)?),
            ("datetime", "datetime") => Standard::DateTime(read_date(value, t)?, read_time(value, t)?),
            ("datetime", "timedelta") => Standard::Timedelta(read_timedelta(value, t)?),
            // A subclass's own `__str__` may round, or add a currency.
            ("decimal", "Decimal") => {
                Standard::Decimal(base.as_value().get_attr(name!("__str__"), t)?.call1(value, t)?.str(t)?.to_string())
            }
            _ if is_uuid(&value.class()) => Standard::Uuid(read_uuid(value, t)?),
            _ => return Ok(None),
        }))
    }

    pub(crate) fn to_value(&self, t: &mut Thread) -> PyResult<Value> {
        match self {
            Standard::Date(date) => create("_datetime", "date", &date.arguments(), t),
            Standard::Time(time) => create("_datetime", "time", &time.arguments(t)?, t),
            Standard::DateTime(date, time) => {
                create("_datetime", "datetime", &[&date.arguments()[..], &time.arguments(t)?].concat(), t)
            }
            Standard::Timedelta(length) => create_timedelta(*length, t),
            Standard::Decimal(text) => create("_decimal", "Decimal", &[Str::new(text.as_str())?.into()], t),
            Standard::Uuid(_) => create("uuid", "UUID", &[self.to_string().into()], t),
        }
    }
}
