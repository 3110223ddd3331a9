//! `timedelta`: making one and showing it.

use pyweft_objects::builtins::float_to_int;
use pyweft_objects::prelude::*;

use super::Constant;
use super::clock::{DAY, SECOND};

const MOST_DAYS: i32 = 999_999_999;

/// timedelta(days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0)
///
/// A length of time. Each argument is an int or a float, and may be negative.
#[derive(Trace, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[class(name = "timedelta", module = "datetime", subclassable, methods = [methods, arithmetic, comparisons])]
pub struct TimeDelta {
    /// It alone can be negative.
    pub days: i32,
    pub seconds: u32,
    pub microseconds: u32,
}

#[cold]
fn too_many_days(days: i128) -> Raised {
    match i32::try_from(days) {
        Ok(days) => overflow_error(format!("days={days}; must have magnitude <= {MOST_DAYS}")),
        Err(_) => overflow_error("Python int too large to convert to C int"),
    }
}

impl TimeDelta {
    /// Any number of microseconds that fits in 64 bits is in range.
    #[inline]
    pub fn short(microseconds: i64) -> TimeDelta {
        TimeDelta::of_parts(microseconds.div_euclid(DAY) as i32, microseconds.rem_euclid(DAY))
    }

    #[inline]
    fn of_parts(days: i32, rest: i64) -> TimeDelta {
        TimeDelta { days, seconds: (rest / SECOND) as u32, microseconds: (rest % SECOND) as u32 }
    }

    #[inline]
    pub fn checked(microseconds: i128) -> PyResult<TimeDelta> {
        if let Ok(microseconds) = i64::try_from(microseconds) {
            return Ok(TimeDelta::short(microseconds));
        }
        match microseconds.div_euclid(DAY.into()) {
            days if days.abs() > MOST_DAYS.into() => Err(too_many_days(days)),
            days => Ok(TimeDelta::of_parts(days as i32, microseconds.rem_euclid(DAY.into()) as i64)),
        }
    }

    pub fn of_big(microseconds: &IBig) -> PyResult<TimeDelta> {
        TimeDelta::checked(microseconds.try_into().unwrap_or(i128::MAX))
    }

    /// The microseconds beyond the whole days.
    #[inline]
    pub fn part_of_day(self) -> i64 {
        i64::from(self.seconds) * SECOND + i64::from(self.microseconds)
    }

    /// The whole length in microseconds.
    #[inline]
    pub fn total(self) -> i128 {
        i128::from(self.days) * i128::from(DAY) + i128::from(self.part_of_day())
    }

    fn as_tuple(self) -> Value {
        (self.days, self.seconds, self.microseconds).into()
    }

    pub fn hash(self, t: &mut Thread) -> PyResult<i64> {
        self.as_tuple().hash(t)
    }

    pub fn in_seconds(self, t: &mut Thread) -> PyResult<Value> {
        match self.total() {
            exact if exact.abs() < 1 << f64::MANTISSA_DIGITS => Ok((exact as i64 as f64 / 1e6).into()),
            long => Value::from(long).binary(Operator::TrueDivide, &SECOND.into(), t),
        }
    }

    pub fn one_microsecond(t: &Thread) -> Value {
        Constant::Microsecond.get(t, || TimeDelta::short(1))
    }
}

/// The exact sum of the constructor's arguments, in microseconds.
#[derive(Default)]
struct Sum {
    small: i128,
    /// What huge arguments add, which others may yet cancel.
    large: IBig,
    fraction: f64,
}

impl Sum {
    #[inline]
    fn add(&mut self, amount: Option<&Value>, unit: i64, name: &str, t: &mut Thread) -> PyResult<()> {
        let Some(amount) = amount else { return Ok(()) };
        match amount.as_i64() {
            Some(count) => self.small += i128::from(count) * i128::from(unit),
            None => self.add_other(amount, unit, name, t)?,
        }
        Ok(())
    }

    fn add_other(&mut self, amount: &Value, unit: i64, name: &str, t: &mut Thread) -> PyResult<()> {
        if amount.is_int() {
            self.large += amount.to_big(t)? * unit;
            return Ok(());
        }
        let Some(count) = amount.as_float() else {
            return Err(type_error(format!("unsupported type for timedelta {name} component: {}", amount.type_name())));
        };
        self.add(Some(&float_to_int(count)?), unit, name, t)?;
        let part = count.fract() * unit as f64;
        self.small += i128::from(part as i64);
        self.fraction += part.fract();
        Ok(())
    }

    /// Rounds to the nearest microsecond, and a half to the even one.
    #[inline]
    fn finish(self) -> PyResult<TimeDelta> {
        let whole = if self.large.is_zero() { Ok(self.small) } else { i128::try_from(self.large + self.small) };
        let whole = whole.unwrap_or(i128::MAX);
        if self.fraction == 0.0 {
            return TimeDelta::checked(whole);
        }
        let mut rounded = self.fraction.round() as i64;
        if self.fraction.fract().abs() == 0.5 && (whole ^ i128::from(rounded)) & 1 == 1 {
            rounded -= rounded.signum();
        }
        TimeDelta::checked(whole.saturating_add(rounded.into()))
    }
}

#[methods]
impl TimeDelta {
    fn __new__(
        class: &Ref<Type>,
        #[named] days: Option<&Value>,
        seconds: Option<&Value>,
        microseconds: Option<&Value>,
        milliseconds: Option<&Value>,
        minutes: Option<&Value>,
        hours: Option<&Value>,
        weeks: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let mut sum = Sum::default();
        sum.add(microseconds, 1, "microseconds", t)?;
        sum.add(milliseconds, 1000, "milliseconds", t)?;
        sum.add(seconds, SECOND, "seconds", t)?;
        sum.add(minutes, 60 * SECOND, "minutes", t)?;
        sum.add(hours, 3600 * SECOND, "hours", t)?;
        sum.add(days, DAY, "days", t)?;
        sum.add(weeks, 7 * DAY, "weeks", t)?;
        Ref::with_class(class, sum.finish()?)
    }

    /// The number of days, which may be negative.
    #[field]
    fn days(&self) -> i32 {
        self.days
    }

    /// The number of seconds beyond the days.
    #[field]
    fn seconds(&self) -> u32 {
        self.seconds
    }

    /// The number of microseconds beyond the seconds.
    #[field]
    fn microseconds(&self) -> u32 {
        self.microseconds
    }

    #[class_attribute]
    #[rename("min")]
    fn least(t: &mut Thread) -> Value {
        Constant::LeastDelta.get(t, || TimeDelta::of_parts(-MOST_DAYS, 0))
    }

    #[class_attribute]
    #[rename("max")]
    fn greatest(t: &mut Thread) -> Value {
        Constant::GreatestDelta.get(t, || TimeDelta::of_parts(MOST_DAYS, DAY - 1))
    }

    #[class_attribute]
    fn resolution(t: &mut Thread) -> Value {
        TimeDelta::one_microsecond(t)
    }

    /// The whole length in seconds, as a float.
    fn total_seconds(&self, t: &mut Thread) -> PyResult<Value> {
        self.in_seconds(t)
    }

    fn __bool__(&self) -> bool {
        self.total() != 0
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        self.hash(t)
    }

    fn __repr__(this: &Ref<Self>) -> String {
        let fields =
            [("days", this.days.into()), ("seconds", this.seconds.into()), ("microseconds", this.microseconds.into())];
        let shown: Vec<_> = fields
            .iter()
            .filter(|field: &&(_, i64)| field.1 != 0)
            .map(|(name, count)| format!("{name}={count}"))
            .collect();
        format!("{}({})", this.as_value().type_name(), if shown.is_empty() { "0".to_owned() } else { shown.join(", ") })
    }

    fn __str__(&self) -> TextBuf {
        let mut out = TextBuf::new();
        if self.days != 0 {
            write!(out, "{} day{}, ", self.days, if self.days.abs() == 1 { "" } else { "s" });
        }
        write!(out, "{}:{:02}:{:02}", self.seconds / 3600, self.seconds / 60 % 60, self.seconds % 60);
        if self.microseconds != 0 {
            write!(out, ".{:06}", self.microseconds);
        }
        out
    }

    /// Tells `pickle` how to rebuild it.
    fn __reduce__(this: &Ref<Self>) -> Value {
        (this.as_value().class(), this.as_tuple()).into()
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, _: &mut Thread) -> PyResult<Value> {
    Ok(match (this.downcast::<TimeDelta>(), other.downcast::<TimeDelta>()) {
        (Some(left), Some(right)) => comparison.holds((**left).cmp(right)).into(),
        _ => Value::NOT_IMPLEMENTED,
    })
}

pyweft_objects::comparisons!(TimeDelta, compare);
