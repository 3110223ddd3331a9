//! SQLite's mathematical functions, which its usual builds have and the bundled one leaves out.

use std::ffi::{CStr, c_int};
use std::ptr;

use crate::call::Call;
use crate::{Result, ffi};

/// SQLite stores a NaN as `NULL`, which is the result outside a function's domain.
enum Formula {
    Constant(f64),
    Unary(fn(f64) -> f64),
    /// An integer stays as it is.
    Rounding(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
}

use Formula::*;

fn positive(number: f64) -> f64 {
    if number > 0.0 { number } else { f64::NAN }
}

const FUNCTIONS: &[(&CStr, Formula)] = &[
    (c"acos", Unary(f64::acos)),
    (c"acosh", Unary(f64::acosh)),
    (c"asin", Unary(f64::asin)),
    (c"asinh", Unary(f64::asinh)),
    (c"atan", Unary(f64::atan)),
    (c"atan2", Binary(f64::atan2)),
    (c"atanh", Unary(f64::atanh)),
    (c"ceil", Rounding(f64::ceil)),
    (c"ceiling", Rounding(f64::ceil)),
    (c"cos", Unary(f64::cos)),
    (c"cosh", Unary(f64::cosh)),
    (c"degrees", Unary(f64::to_degrees)),
    (c"exp", Unary(f64::exp)),
    (c"floor", Rounding(f64::floor)),
    (c"ln", Unary(|x| positive(x).ln())),
    (c"log", Unary(|x| positive(x).log10())),
    (c"log", Binary(|base, x| positive(x).ln() / positive(base.ln()))),
    (c"log10", Unary(|x| positive(x).log10())),
    (c"log2", Unary(|x| positive(x).log2())),
    (c"mod", Binary(|x, y| x % y)),
    (c"pi", Constant(std::f64::consts::PI)),
    (c"pow", Binary(f64::powf)),
    (c"power", Binary(f64::powf)),
    (c"radians", Unary(f64::to_radians)),
    (c"sin", Unary(f64::sin)),
    (c"sinh", Unary(f64::sinh)),
    (c"sqrt", Unary(f64::sqrt)),
    (c"tan", Unary(f64::tan)),
    (c"tanh", Unary(f64::tanh)),
    (c"trunc", Rounding(f64::trunc)),
];

pub(crate) fn install(call: &Call<'_>) -> Result<()> {
    const FLAGS: c_int = ffi::SQLITE_UTF8 | ffi::SQLITE_DETERMINISTIC | ffi::SQLITE_INNOCUOUS;
    FUNCTIONS.iter().enumerate().try_for_each(|(index, (name, formula))| {
        let arity = match formula {
            Constant(_) => 0,
            Unary(_) | Rounding(_) => 1,
            Binary(_) => 2,
        };
        let (name, data) = (name.as_ptr(), ptr::without_provenance_mut(index));
        // SAFETY: the database is open, and the name is static.
        call.check(unsafe {
            ffi::sqlite3_create_function_v2(call.raw(), name, arity, FLAGS, data, Some(evaluate), None, None, None)
        })
    })
}

unsafe extern "C" fn evaluate(context: *mut ffi::sqlite3_context, _: c_int, values: *mut *mut ffi::sqlite3_value) {
    // SAFETY: SQLite passes as many values as `install` declared for the formula.
    unsafe {
        let kind = |index| ffi::sqlite3_value_numeric_type(*values.add(index));
        let number = |index| {
            let is_number = matches!(kind(index), ffi::SQLITE_INTEGER | ffi::SQLITE_FLOAT);
            is_number.then(|| ffi::sqlite3_value_double(*values.add(index)))
        };
        let result = match FUNCTIONS[ffi::sqlite3_user_data(context).addr()].1 {
            Rounding(_) if kind(0) == ffi::SQLITE_INTEGER => return ffi::sqlite3_result_value(context, *values),
            Constant(result) => Some(result),
            Unary(formula) | Rounding(formula) => number(0).map(formula),
            Binary(formula) => number(0).zip(number(1)).map(|(x, y)| formula(x, y)),
        };
        ffi::sqlite3_result_double(context, result.unwrap_or(f64::NAN));
    }
}
