//! `_decimal`: decimal floating point, as the General Decimal Arithmetic specification defines it.
//!
//! `arithmetic` has the numbers and their operations. The other files put Python's classes on top.

mod arithmetic;
mod context;
mod convert;
mod current;
mod everyday;
mod format;
mod object;
mod operations;
mod operators;
mod signals;
mod text;

use arithmetic::condition::{CLAMPED, DIVISION_BY_ZERO, INVALID_OPERATION, OVERFLOW, UNDERFLOW};
use arithmetic::{MAX_EMAX, MAX_PREC, MIN_EMIN, MIN_ETINY, Rounding, Settings};
use context::Context;
use object::Decimal;
pub(crate) use operators::power_by_decimal_modulus;
use pyweft_objects::prelude::*;
use signals::SignalClasses;

/// The version of the specification.
const SPECIFICATION: &str = "1.70";
/// The version of CPython's library whose behaviour this module has. `decimal` imports it.
const LIBMPDEC_VERSION: &str = "4.0.0";

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    let shared = Shared::get(t)?;
    module.add_functions(current::Functions::functions(), t)?;
    module.add_class::<Decimal>(t)?;
    module.add_class::<Context>(t)?;
    module.add("DecimalTuple", &shared.tuple_class, t)?;
    shared.signals.add_to(module, t)?;
    for (name, template) in ["DefaultContext", "BasicContext", "ExtendedContext"].into_iter().zip(&shared.templates) {
        module.add(name, template, t)?;
    }
    for (_, name) in Rounding::ALL {
        module.add(name, Str::intern(name), t)?;
    }
    module.add("MAX_PREC", MAX_PREC, t)?;
    module.add("MAX_EMAX", MAX_EMAX, t)?;
    module.add("MIN_EMIN", MIN_EMIN, t)?;
    module.add("MIN_ETINY", MIN_ETINY, t)?;
    module.add("IEEE_CONTEXT_MAX_BITS", current::IEEE_CONTEXT_MAX_BITS, t)?;
    module.add("HAVE_THREADS", true, t)?;
    module.add("HAVE_CONTEXTVAR", true, t)?;
    module.add("__version__", SPECIFICATION, t)?;
    module.add("__libmpdec_version__", LIBMPDEC_VERSION, t)
}

/// The objects that an interpreter has one of, however often it imports the module.
#[derive(Trace)]
#[class(name = "_Shared", module = "decimal")]
struct Shared {
    signals: SignalClasses,
    tuple_class: Value,
    /// `numbers.Rational`.
    rational: Value,
    /// `DefaultContext`, `BasicContext` and `ExtendedContext`.
    templates: [Ref<Context>; 3],
}

#[derive(Trace, Default)]
struct SharedSlot(Slot);

impl Shared {
    fn get(t: &mut Thread) -> PyResult<Ref<Shared>> {
        let state = t.state::<SharedSlot>();
        loop {
            if let Some(shared) = state.0.get_as() {
                return Ok(shared);
            }
            state.0.get_or_insert(Ref::new(Shared::create(t)?), t);
        }
    }

    fn create(t: &mut Thread) -> PyResult<Shared> {
        t.import_from("numbers", "Number")?.call_method(name!("register"), &[Decimal::class().into()], t)?;
        let arguments = ["DecimalTuple".into(), "sign digits exponent".into(), "decimal".into()];
        let tuple_class = t
            .import_from("collections", "namedtuple")?
            .call_with(Args::new(&arguments, &[name!("module").into()]), t)?;
        let signals = SignalClasses::create(t)?;
        let (errors, short) =
            (INVALID_OPERATION | DIVISION_BY_ZERO | OVERFLOW, Settings { precision: 9, ..Settings::DEFAULT });
        let template = |settings, traps| Context::create(Context::class(), settings, 0, traps, &signals);
        let templates = [
            template(Settings::DEFAULT, errors)?,
            template(Settings { rounding: Rounding::HalfUp, ..short }, errors | UNDERFLOW | CLAMPED)?,
            template(short, 0)?,
        ];
        Ok(Shared { signals, tuple_class, rational: t.import_from("numbers", "Rational")?, templates })
    }
}
