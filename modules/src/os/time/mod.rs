//! `time`.

mod calendar;
mod clocks;
mod database;
mod rules;
mod sleep;
mod zone;

pub use calendar::StructTime;
pub use clocks::Clocks;
use pyweft_objects::prelude::*;
use pyweft_system::constants::CLOCKS;
pub use zone::Zone;

use crate::support::constants::{add_available, add_constants};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    add_available(module, Clocks::functions(), t)?;
    module.add_functions(calendar::Calendar::functions(), t)?;
    module.add_functions(database::Database::functions(), t)?;
    module.add_functions(sleep::Sleep::functions(), t)?;
    module.add_class::<calendar::StructTime>(t)?;
    module.add("_STRUCT_TM_ITEMS", 11, t)?;
    add_constants(module, CLOCKS, t)?;
    zone::load(module.as_value(), t)
}

fn out_of_range() -> Raised {
    overflow_error("timestamp out of range for platform time_t")
}

/// An int or a float of seconds, rounded down to whole seconds and nanoseconds.
pub fn split_timestamp(timestamp: &Value, t: &mut Thread) -> PyResult<(i64, i64)> {
    match timestamp.as_float() {
        None => Ok((i64::try_from(timestamp.to_big(t)?).map_err(|_| out_of_range())?, 0)),
        Some(seconds) if seconds.is_nan() => Err(value_error("Invalid value NaN (not a number)")),
        Some(seconds) if seconds.abs() >= i64::MAX as f64 => Err(out_of_range()),
        Some(seconds) => {
            let nanoseconds = (seconds.fract() * 1e9).floor() as i64;
            Ok((seconds as i64 + nanoseconds.div_euclid(1_000_000_000), nanoseconds.rem_euclid(1_000_000_000)))
        }
    }
}
