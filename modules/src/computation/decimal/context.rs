//! `Context`: its settings, flags and traps. Its arithmetic methods are in `operations`.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU8};

use pyweft_objects::prelude::*;
use pyweft_objects::thread::Access;

use super::Shared;
use super::arithmetic::{Arithmetic, Conditions, MAX_EMAX, MAX_PREC, MIN_EMIN, Number, Rounding, Settings};
use super::object::Decimal;
use super::signals::{SignalClasses, SignalDict, names_of, signals_of};

/// The precision, rounding and range of decimal operations, with the signals that are raised and those that trap.
///
/// ```text
/// >>> Context(prec=3, rounding=ROUND_DOWN).divide(2, 3)
/// Decimal('0.666')
/// ```
// Each setting is valid whatever the others are, so a thread may read them while another writes.
#[derive(Trace)]
#[class(module = "decimal", subclassable, methods = [methods, operations, conversions, predicates, other_operations])]
pub struct Context {
    precision: AtomicI64,
    emin: AtomicI64,
    emax: AtomicI64,
    rounding: AtomicU8,
    clamps: AtomicBool,
    has_capitals: AtomicBool,
    pub flags: Ref<SignalDict>,
    traps: Ref<SignalDict>,
}

/// The constructor's parameters, in order.
const PARAMETERS: [&str; 8] = ["prec", "rounding", "Emin", "Emax", "capitals", "clamp", "flags", "traps"];

impl FromArg<'_> for Rounding {
    fn from_arg(value: &Value, _: Site, _: &mut Thread) -> PyResult<Rounding> {
        let given = value.downcast::<Str>().map(|name| name.as_bytes());
        let known = Rounding::ALL.iter().find(|(_, name)| Some(name.as_bytes()) == given);
        known.map(|(rounding, _)| *rounding).ok_or_else(|| {
            type_error(
                "valid values for rounding are:\n  [ROUND_CEILING, ROUND_FLOOR, ROUND_UP, ROUND_DOWN,\n   \
                 ROUND_HALF_UP, ROUND_HALF_DOWN, ROUND_HALF_EVEN,\n   ROUND_05UP]",
            )
        })
    }
}

fn within(value: i64, range: RangeInclusive<i64>, complaint: &str) -> PyResult<i64> {
    if range.contains(&value) { Ok(value) } else { Err(value_error(complaint)) }
}

impl Context {
    pub fn create(
        class: &Type,
        settings: Settings,
        flags: Conditions,
        traps: Conditions,
        classes: &SignalClasses,
    ) -> PyResult<Ref<Context>> {
        let context = Context {
            precision: settings.precision.into(),
            emin: settings.emin.into(),
            emax: settings.emax.into(),
            rounding: (settings.rounding as u8).into(),
            clamps: settings.clamps.into(),
            has_capitals: settings.has_capitals.into(),
            flags: classes.new_mapping(flags)?,
            traps: classes.new_mapping(traps)?,
        };
        Ref::with_class(class, context)
    }

    /// An instance of `class` with these settings and traps, and no flags.
    pub fn fresh_copy(&self, class: &Type, t: &mut Thread) -> PyResult<Ref<Context>> {
        Context::create(class, self.settings(t), 0, self.traps.get(t), &Shared::get(t)?.signals)
    }

    #[inline(always)]
    pub fn settings(&self, t: &Thread) -> Settings {
        t.observe(self, Access::ReadState);
        Settings {
            precision: self.precision.load(Relaxed),
            emin: self.emin.load(Relaxed),
            emax: self.emax.load(Relaxed),
            rounding: Rounding::ALL[usize::from(self.rounding.load(Relaxed)) % Rounding::ALL.len()].0,
            clamps: self.clamps.load(Relaxed),
            has_capitals: self.has_capitals.load(Relaxed),
        }
    }

    /// Tells the checker that a setting is about to change.
    fn changing(&self, t: &Thread) -> &Context {
        t.observe(self, Access::WriteState);
        self
    }

    /// Sets the flags for these conditions, and raises an exception if any of them is trapped.
    #[inline(always)]
    pub fn signal(&self, conditions: Conditions, t: &mut Thread) -> PyResult<()> {
        if conditions == 0 {
            return Ok(());
        }
        self.flags.insert(signals_of(conditions), t);
        match signals_of(conditions) & self.traps.get(t) {
            0 => Ok(()),
            trapped => Context::trap(conditions, trapped, t),
        }
    }

    #[cold]
    fn trap(conditions: Conditions, trapped: Conditions, t: &mut Thread) -> PyResult<()> {
        Err(Shared::get(t)?.signals.exception(conditions, trapped, t)?)
    }

    /// Runs an operation in this context, and signals its conditions.
    #[inline(always)]
    pub fn run<R>(&self, t: &mut Thread, operation: impl FnOnce(&mut Arithmetic<'_>) -> PyResult<R>) -> PyResult<R> {
        let mut arithmetic = Arithmetic { settings: self.settings(t), conditions: 0, t };
        let result = operation(&mut arithmetic)?;
        self.signal(arithmetic.conditions, arithmetic.t)?;
        Ok(result)
    }

    /// As `run`, for an operation whose result becomes a `Decimal`.
    #[inline(always)]
    pub fn compute(
        &self,
        t: &mut Thread,
        operation: impl FnOnce(&mut Arithmetic<'_>) -> PyResult<Number>,
    ) -> PyResult<Value> {
        self.run(t, operation).map(Decimal::of)
    }

    /// Applies one of the constructor's arguments. `None` changes nothing.
    pub fn configure(&self, parameter: &str, value: &Value, t: &mut Thread) -> PyResult<()> {
        if !PARAMETERS.contains(&parameter) {
            return Err(type_error(format!("this function got an unexpected keyword argument '{parameter}'")));
        }
        match (parameter, value.downcast::<List>()) {
            _ if value.is_none() => Ok(()),
            ("prec", _) => self.set_prec(value.convert(t)?, t),
            ("rounding", _) => value.convert(t).map(|rounding| self.set_rounding(rounding, t)),
            ("Emin", _) => self.set_emin(value.convert(t)?, t),
            ("Emax", _) => self.set_emax(value.convert(t)?, t),
            ("capitals", _) => self.set_capitals(value.convert(t)?, t),
            ("clamp", _) => self.set_clamp(value.convert(t)?, t),
            ("flags", None) => self.set_flags(value, t),
            (_, None) => self.set_traps(value, t),
            (_, Some(list)) => {
                let signals = Shared::get(t)?.signals.read_list(list, t)?;
                if parameter == "flags" { &self.flags } else { &self.traps }.set(signals, t);
                Ok(())
            }
        }
    }
}

#[methods]
impl Context {
    /// (prec=None, rounding=None, Emin=None, Emax=None, capitals=None, clamp=None, flags=None, traps=None)
    fn __new__(class: &Ref<Type>, _args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        Shared::get(t)?.templates[0].fresh_copy(class, t)
    }

    fn __init__(
        &self,
        #[named] prec: Nullable<&Value>,
        rounding: Nullable<&Value>,
        #[rename("Emin")] emin: Nullable<&Value>,
        #[rename("Emax")] emax: Nullable<&Value>,
        capitals: Nullable<&Value>,
        clamp: Nullable<&Value>,
        flags: Nullable<&Value>,
        traps: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let mut given = PARAMETERS.into_iter().zip([prec, rounding, emin, emax, capitals, clamp, flags, traps]);
        given.try_for_each(|(parameter, value)| self.configure(parameter, value.0.unwrap_or(Value::none()), t))
    }

    fn __delattr__(&self, _name: &Value) -> PyResult<()> {
        Err(attribute_error("context attributes cannot be deleted"))
    }

    /// How many digits a result may have.
    #[getter]
    fn prec(&self, t: &mut Thread) -> i64 {
        self.settings(t).precision
    }

    #[setter]
    fn set_prec(&self, value: i64, t: &mut Thread) -> PyResult<()> {
        let value = within(value, 1..=MAX_PREC, "valid range for prec is [1, MAX_PREC]")?;
        self.changing(t).precision.store(value, Relaxed);
        Ok(())
    }

    /// The lowest exponent that the first digit of a normal result may have.
    #[getter]
    #[rename("Emin")]
    fn emin(&self, t: &mut Thread) -> i64 {
        self.settings(t).emin
    }

    #[setter]
    #[rename("Emin")]
    fn set_emin(&self, value: i64, t: &mut Thread) -> PyResult<()> {
        let value = within(value, MIN_EMIN..=0, "valid range for Emin is [MIN_EMIN, 0]")?;
        self.changing(t).emin.store(value, Relaxed);
        Ok(())
    }

    /// The highest exponent that the first digit of a result may have.
    #[getter]
    #[rename("Emax")]
    fn emax(&self, t: &mut Thread) -> i64 {
        self.settings(t).emax
    }

    #[setter]
    #[rename("Emax")]
    fn set_emax(&self, value: i64, t: &mut Thread) -> PyResult<()> {
        let value = within(value, 0..=MAX_EMAX, "valid range for Emax is [0, MAX_EMAX]")?;
        self.changing(t).emax.store(value, Relaxed);
        Ok(())
    }

    /// One of the `ROUND_` constants.
    #[getter]
    fn rounding(&self, t: &mut Thread) -> Value {
        Str::intern(self.settings(t).rounding.name()).into()
    }

    #[setter]
    fn set_rounding(&self, value: Rounding, t: &mut Thread) {
        self.changing(t).rounding.store(value as u8, Relaxed);
    }

    /// 1 if exponents are written with `E`, and 0 if with `e`.
    #[getter]
    fn capitals(&self, t: &mut Thread) -> u8 {
        self.settings(t).has_capitals.into()
    }

    #[setter]
    fn set_capitals(&self, value: i64, t: &mut Thread) -> PyResult<()> {
        let value = within(value, 0..=1, "valid values for capitals are 0 or 1")?;
        self.changing(t).has_capitals.store(value == 1, Relaxed);
        Ok(())
    }

    /// 1 if the exponent of a result is at most `Etop()`, as in the IEEE 754 formats.
    #[getter]
    fn clamp(&self, t: &mut Thread) -> u8 {
        self.settings(t).clamps.into()
    }

    #[setter]
    fn set_clamp(&self, value: i64, t: &mut Thread) -> PyResult<()> {
        let value = within(value, 0..=1, "valid values for clamp are 0 or 1")?;
        self.changing(t).clamps.store(value == 1, Relaxed);
        Ok(())
    }

    /// Whether each signal has been raised.
    #[getter]
    fn flags(&self) -> &Ref<SignalDict> {
        &self.flags
    }

    #[setter]
    fn set_flags(&self, value: &Value, t: &mut Thread) -> PyResult<()> {
        Shared::get(t)?.signals.read_mapping(value, t).map(|signals| self.flags.set(signals, t))
    }

    /// Whether each signal raises an exception.
    #[getter]
    fn traps(&self) -> &Ref<SignalDict> {
        &self.traps
    }

    #[setter]
    fn set_traps(&self, value: &Value, t: &mut Thread) -> PyResult<()> {
        Shared::get(t)?.signals.read_mapping(value, t).map(|signals| self.traps.set(signals, t))
    }

    /// The lowest exponent of a subnormal result: `Emin - prec + 1`.
    #[rename("Etiny")]
    fn etiny(&self, t: &mut Thread) -> i64 {
        self.settings(t).etiny()
    }

    /// The highest exponent of a result that uses every digit: `Emax - prec + 1`.
    #[rename("Etop")]
    fn etop(&self, t: &mut Thread) -> i64 {
        self.settings(t).etop()
    }

    /// Set every flag to `False`.
    fn clear_flags(&self, t: &mut Thread) {
        self.flags.set(0, t);
    }

    /// Set every trap to `False`.
    fn clear_traps(&self, t: &mut Thread) {
        self.traps.set(0, t);
    }

    /// A separate context with the same settings, flags and traps.
    pub fn copy(&self, t: &mut Thread) -> PyResult<Ref<Context>> {
        Context::create(
            Context::class(),
            self.settings(t),
            self.flags.get(t),
            self.traps.get(t),
            &Shared::get(t)?.signals,
        )
    }

    fn __copy__(&self, t: &mut Thread) -> PyResult<Ref<Context>> {
        self.copy(t)
    }

    fn __reduce__(this: &Ref<Self>, t: &mut Thread) -> PyResult<(Ref<Type>, Ref<Tuple>)> {
        let (settings, shared) = (this.settings(t), Shared::get(t)?);
        let arguments = Tuple::of([
            settings.precision.into(),
            Str::intern(settings.rounding.name()).into(),
            settings.emin.into(),
            settings.emax.into(),
            u8::from(settings.has_capitals).into(),
            u8::from(settings.clamps).into(),
            List::new(shared.signals.list(this.flags.get(t)))?.into(),
            List::new(shared.signals.list(this.traps.get(t)))?.into(),
        ]);
        Ok((this.as_value().class(), arguments))
    }

    fn __repr__(&self, t: &mut Thread) -> String {
        let Settings { precision, emin, emax, rounding, clamps, has_capitals } = self.settings(t);
        let (rounding, capitals, clamp) = (rounding.name(), u8::from(has_capitals), u8::from(clamps));
        let (flags, traps) = (names_of(self.flags.get(t)), names_of(self.traps.get(t)));
        format!(
            "Context(prec={precision}, rounding={rounding}, Emin={emin}, Emax={emax}, capitals={capitals}, \
             clamp={clamp}, flags=[{flags}], traps=[{traps}])"
        )
    }
}
