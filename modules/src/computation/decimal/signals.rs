//! The signals: their exception classes, and the mappings that hold a context's flags and traps.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::exceptions::{ArithmeticError, KeyError, TypeError, ZeroDivisionError};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Access;

use super::Shared;
use super::arithmetic::Conditions;
use super::arithmetic::condition::*;

const SIGNAL_COUNT: usize = 9;

/// Each class with its condition and its bases, which come before it.
#[rustfmt::skip]
const CLASSES: [(&str, Conditions, &[&str]); 14] = [
    ("DecimalException", 0, &["ArithmeticError"]),
    ("Clamped", CLAMPED, &["DecimalException"]),
    ("InvalidOperation", INVALID_OPERATION, &["DecimalException"]),
    ("ConversionSyntax", CONVERSION_SYNTAX, &["InvalidOperation"]),
    ("DivisionImpossible", DIVISION_IMPOSSIBLE, &["InvalidOperation"]),
    ("DivisionUndefined", DIVISION_UNDEFINED, &["InvalidOperation", "ZeroDivisionError"]),
    ("InvalidContext", 0, &["InvalidOperation"]),
    ("DivisionByZero", DIVISION_BY_ZERO, &["DecimalException", "ZeroDivisionError"]),
    ("Inexact", INEXACT, &["DecimalException"]),
    ("FloatOperation", FLOAT_OPERATION, &["DecimalException", "TypeError"]),
    ("Rounded", ROUNDED, &["DecimalException"]),
    ("Subnormal", SUBNORMAL, &["DecimalException"]),
    ("Overflow", OVERFLOW, &["Inexact", "Rounded"]),
    ("Underflow", UNDERFLOW, &["Inexact", "Rounded", "Subnormal"]),
];

/// The order in which a context's `repr` names the signals.
const SHOWN_ORDER: [Conditions; SIGNAL_COUNT] =
    [CLAMPED, INVALID_OPERATION, DIVISION_BY_ZERO, INEXACT, FLOAT_OPERATION, OVERFLOW, ROUNDED, SUBNORMAL, UNDERFLOW];

/// Each bit of a set, lowest first.
fn members(set: Conditions) -> impl Iterator<Item = Conditions> {
    (0..Conditions::BITS).map(|place| 1 << place).filter(move |bit| set & bit != 0)
}

fn all_signals() -> impl Iterator<Item = Conditions> {
    members((1 << SIGNAL_COUNT) - 1)
}

fn position(condition: Conditions) -> usize {
    CLASSES.iter().position(|(_, own, _)| *own == condition).unwrap_or_default()
}

/// The signals that these conditions raise.
#[inline(always)]
pub fn signals_of(conditions: Conditions) -> Conditions {
    conditions & !INVALID | if conditions & INVALID == 0 { 0 } else { INVALID_OPERATION }
}

/// As in "Clamped, Rounded".
pub fn names_of(signals: Conditions) -> String {
    let present = SHOWN_ORDER.into_iter().filter(|signal| signals & signal != 0);
    present.map(|signal| CLASSES[position(signal)].0).collect::<Vec<_>>().join(", ")
}

/// These are made at run time, since a native class has at most two bases, and no abstract one.
#[derive(Trace)]
pub struct SignalClasses {
    /// In the order of `CLASSES`.
    exceptions: Vec<Value>,
    mapping: Ref<Type>,
}

fn new_class(name: &str, bases: &[Value], namespace: Ref<Dict>, t: &mut Thread) -> PyResult<Value> {
    namespace.set_str("__module__", "decimal", t)?;
    Type::class().as_value().call(&[name.into(), Tuple::from_slice(bases)?.into(), namespace.into()], t)
}

impl SignalClasses {
    pub fn create(t: &mut Thread) -> PyResult<SignalClasses> {
        let mut exceptions: Vec<Value> = Vec::new();
        for (name, _, bases) in CLASSES {
            let find = |base: &&str| match *base {
                "ArithmeticError" => Some(ArithmeticError::class().into()),
                "ZeroDivisionError" => Some(ZeroDivisionError::class().into()),
                "TypeError" => Some(TypeError::class().into()),
                _ => exceptions.get(CLASSES.iter().position(|(name, ..)| name == base)?).cloned(),
            };
            let bases: Vec<Value> = bases.iter().filter_map(find).collect();
            exceptions.push(new_class(name, &bases, Dict::new(), t)?);
        }
        let (bases, namespace) =
            ([SignalDict::class().into(), t.import_from("_collections_abc", "MutableMapping")?], Dict::new());
        namespace.set_str("__slots__", Tuple::empty(), t)?;
        let mapping = new_class("SignalDict", &bases, namespace, t)?.convert(t)?;
        Ok(SignalClasses { exceptions, mapping })
    }

    pub fn add_to(&self, module: &Module, t: &mut Thread) -> PyResult<()> {
        CLASSES.iter().zip(&self.exceptions).try_for_each(|((name, ..), class)| module.add(name, class, t))
    }

    fn class_of(&self, condition: Conditions) -> &Value {
        &self.exceptions[position(condition)]
    }

    pub fn list(&self, conditions: Conditions) -> Vec<Value> {
        members(conditions).map(|condition| self.class_of(condition).clone()).collect()
    }

    fn signal_for(&self, class: &Value) -> PyResult<Conditions> {
        all_signals().find(|signal| self.class_of(*signal).is(class)).ok_or_else(|| {
            Raised::new::<KeyError>(
                "valid values for signals are:\n  [InvalidOperation, FloatOperation, DivisionByZero,\n   \
                 Overflow, Underflow, Subnormal, Inexact, Rounded,\n   Clamped]",
            )
        })
    }

    /// The exception of the first signal that is trapped. Its argument lists every trapped condition.
    pub fn exception(&self, conditions: Conditions, trapped: Conditions, t: &mut Thread) -> PyResult<Raised> {
        let mut causes = self.list(if trapped & INVALID_OPERATION == 0 { 0 } else { conditions & INVALID });
        causes.extend(self.list(trapped & !INVALID));
        Ok(Raised::by_calling(self.class_of(1 << trapped.trailing_zeros()), &[List::new(causes)?.into()], t))
    }

    /// The signals in a list of their classes.
    pub fn read_list(&self, list: &List, t: &mut Thread) -> PyResult<Conditions> {
        list.items_from(0).try_fold(0, |signals, class| Ok(signals | t.poll().and_then(|()| self.signal_for(&class))?))
    }

    /// The signals that are true in a mapping, which must have them all and nothing else.
    pub fn read_mapping(&self, mapping: &Value, t: &mut Thread) -> PyResult<Conditions> {
        if let Some(signals) = mapping.downcast::<SignalDict>() {
            return signals.checked(t);
        }
        let dict = mapping.downcast::<Dict>().ok_or_else(|| type_error("argument must be a signal dict"))?;
        all_signals().try_fold(0, |signals, signal| {
            let entry = dict.get(self.class_of(signal), t)?.filter(|_| dict.len() == SIGNAL_COUNT);
            let is_set = entry.ok_or_else(|| Raised::new::<KeyError>("invalid signal dict"))?.is_true(t)?;
            Ok(if is_set { signals | signal } else { signals })
        })
    }

    pub fn new_mapping(&self, signals: Conditions) -> PyResult<Ref<SignalDict>> {
        Ref::with_class(&self.mapping, SignalDict { signals: signals.into(), is_valid: true })
    }
}

/// A mapping from each signal to whether it is set.
#[derive(Trace)]
#[class(name = "SignalDictMixin", module = "decimal", subclassable, unhashable, methods = [methods, comparisons])]
pub struct SignalDict {
    signals: AtomicU32,
    /// False for one that a program has made, which belongs to no context.
    is_valid: bool,
}

impl SignalDict {
    #[inline(always)]
    pub fn get(&self, t: &Thread) -> Conditions {
        t.observe(self, Access::ReadState);
        self.signals.load(Relaxed)
    }

    pub fn set(&self, signals: Conditions, t: &Thread) {
        t.observe(self, Access::WriteState);
        self.signals.store(signals, Relaxed);
    }

    /// Writes only if that changes something, so that threads which share a context do not contend for its flags.
    #[inline(always)]
    pub fn insert(&self, signals: Conditions, t: &Thread) {
        if self.get(t) & signals != signals {
            t.observe(self, Access::WriteState);
            self.signals.fetch_or(signals, Relaxed);
        }
    }

    fn checked(&self, t: &Thread) -> PyResult<Conditions> {
        if self.is_valid { Ok(self.get(t)) } else { Err(value_error("invalid signal dict")) }
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let own = this.convert::<&SignalDict>(t)?.checked(t)?;
    if !other.is_a::<SignalDict>() && !other.is_a::<Dict>() {
        return Ok(Value::NOT_IMPLEMENTED);
    }
    let theirs = Shared::get(t)?.signals.read_mapping(other, t).catch::<KeyError>()?;
    Ok(theirs.map_or(Value::NOT_IMPLEMENTED, |theirs| comparison.holds(own.cmp(&theirs)).into()))
}

pyweft_objects::comparisons!(SignalDict, compare, equality);

#[methods]
impl SignalDict {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, SignalDict { signals: 0.into(), is_valid: false })
    }

    fn __len__(&self, t: &mut Thread) -> PyResult<usize> {
        self.checked(t).map(|_| SIGNAL_COUNT)
    }

    fn __iter__(&self, t: &mut Thread) -> PyResult<Value> {
        self.checked(t)?;
        Tuple::new(Shared::get(t)?.signals.list(all_signals().sum()))?.as_value().get_iter(t)
    }

    fn __getitem__(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        Ok(self.checked(t)? & Shared::get(t)?.signals.signal_for(key)? != 0)
    }

    fn __setitem__(&self, key: &Value, value: &Value, t: &mut Thread) -> PyResult<()> {
        self.checked(t)?;
        let signal = Shared::get(t)?.signals.signal_for(key)?;
        if value.is_true(t)? {
            self.insert(signal, t);
        } else {
            t.observe(self, Access::WriteState);
            self.signals.fetch_and(!signal, Relaxed);
        }
        Ok(())
    }

    fn __delitem__(&self, _key: &Value, t: &mut Thread) -> PyResult<()> {
        self.checked(t).and_then(|_| Err(value_error("signal keys cannot be deleted")))
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<String> {
        let signals = self.checked(t)?;
        let entry = |signal: Conditions| {
            let state = if signals & signal == 0 { "False" } else { "True" };
            format!("<class 'decimal.{}'>:{state}", CLASSES[position(signal)].0)
        };
        Ok(format!("{{{}}}", all_signals().map(entry).collect::<Vec<_>>().join(", ")))
    }

    /// A `dict` with the same items.
    fn copy(&self, t: &mut Thread) -> PyResult<Ref<Dict>> {
        let (signals, shared, dict) = (self.checked(t)?, Shared::get(t)?, Dict::new());
        for signal in all_signals() {
            dict.insert(shared.signals.class_of(signal), signals & signal != 0, t)?;
        }
        Ok(dict)
    }
}
