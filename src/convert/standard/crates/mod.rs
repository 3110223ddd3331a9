//! The types of `chrono`, `time`, `rust_decimal` and `uuid`, each behind its feature.
//!
//! Serde shows such a value only as text or as a tuple of numbers. So it is recognised by its Rust type's name, and
//! never by how it looks.

#![cfg_attr(
    not(all(feature = "chrono", feature = "time")),
    allow(dead_code, unused_imports, unused_variables, reason = "only some features use these helpers")
)]

#[cfg(feature = "chrono")]
mod for_chrono;
#[cfg(feature = "time")]
mod for_time;

use std::any::type_name;

use serde::de::DeserializeOwned;
use serde::de::value::{SeqDeserializer, StrDeserializer};

use super::{Date, MICROS_PER_SECOND, Standard, Time};
use crate::convert::Data;
use crate::convert::mismatch::Mismatch;

/// What a crate makes of a value. `None` if the type is not one of its own.
type Converted<T> = Option<Result<T, Mismatch>>;

/// The path of the type that serialises itself, without its parameters. References and the standard library's
/// pointers and cells leave that to what they hold.
fn innermost_path(mut name: &str) -> &str {
    loop {
        name = name.trim_start_matches("&mut ").trim_start_matches('&').trim_start_matches("'_, ");
        let is_standard = ["alloc::", "core::", "std::"].iter().any(|prefix| name.starts_with(prefix));
        let (path, rest) = name.split_at(name.find(['<', '>', ',']).unwrap_or(name.len()));
        match rest.strip_prefix('<') {
            Some(parameters) if is_standard => name = parameters,
            _ => return path,
        }
    }
}

fn is<T>(path: &str) -> bool {
    type_name::<T>().strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('<'))
}

/// The value back from its serialised form, if it is a `T`.
fn restore<T: DeserializeOwned>(path: &str, data: &Data) -> Option<T> {
    let number = |item: &Data| if let Data::Int(number) = item { Some(*number) } else { None };
    match data {
        _ if !is::<T>(path) => None,
        Data::Text(text) => T::deserialize(StrDeserializer::<Mismatch>::new(text)).ok(),
        Data::Tuple(items) => T::deserialize(SeqDeserializer::<_, Mismatch>::new(items.iter().map_while(number))).ok(),
        _ => None,
    }
}

/// The Python value that `data` stands for, if it was serialised from a type that has one.
#[inline]
pub(in crate::convert) fn recognise(name: &str, data: &Data) -> Converted<Standard> {
    let has_crates = cfg!(any(feature = "chrono", feature = "time", feature = "rust_decimal", feature = "uuid"));
    #[cfg(feature = "rust_decimal")]
    if matches!(data, Data::Float(_)) && is::<rust_decimal::Decimal>(innermost_path(name)) {
        return Some(Err(Mismatch::new("rust_decimal's feature `serde-float` has rounded this Decimal to a float")));
    }
    if !has_crates || !matches!(data, Data::Text(_) | Data::Tuple(_)) || name == type_name::<String>() {
        return None;
    }
    let path = innermost_path(name);
    match path.split_once("::")?.0 {
        #[cfg(feature = "chrono")]
        "chrono" => for_chrono::recognise(path, data),
        #[cfg(feature = "time")]
        "time" => for_time::recognise(path, data),
        #[cfg(feature = "rust_decimal")]
        "rust_decimal" => restore::<rust_decimal::Decimal>(path, data).map(|it| Ok(Standard::Decimal(it.to_string()))),
        #[cfg(feature = "uuid")]
        "uuid" => restore::<uuid::Uuid>(path, data)
            .or_else(|| restore::<uuid::NonNilUuid>(path, data).map(Into::into))
            .map(|uuid| Ok(Standard::Uuid(uuid.as_u128()))),
        _ => None,
    }
}

/// The text from which the named type reads the value.
pub(super) fn text_for(name: &str, value: &Standard) -> Result<String, Mismatch> {
    match value {
        #[cfg(feature = "rust_decimal")]
        Standard::Decimal(text) if is::<rust_decimal::Decimal>(innermost_path(name)) => {
            // The crate's own parser rounds what does not fit.
            let exact = exact_decimal(text).map(|decimal| decimal.to_string());
            exact
                .ok_or_else(|| Mismatch::new("rust_decimal holds only finite numbers of 96 bits and 28 decimal places"))
        }
        _ => Ok(value.to_string()),
    }
}

/// The numbers from which the named type reads the value, if it does not read text.
pub(super) fn numbers_for(name: &str, value: &Standard) -> Converted<Vec<i64>> {
    match *value {
        // `chrono::TimeDelta` asks for this pair, and its own name is nowhere to be seen.
        #[cfg(feature = "chrono")]
        Standard::Timedelta(length) if name == type_name::<(i64, i32)>() => {
            let (seconds, micros) = (length.div_euclid(1_000_000), length.rem_euclid(1_000_000));
            Some(Ok(vec![seconds as i64, micros as i64 * 1000]))
        }
        #[cfg(feature = "time")]
        _ if name.starts_with("time::") => for_time::numbers(name, value),
        _ => None,
    }
}

fn date(year: i32, month: u8, day: u8) -> Result<Date, Mismatch> {
    match year {
        1..=9999 => Ok(Date { year, month, day }),
        _ => Err(Mismatch::new(format_args!("Python's years are from 1 to 9999, not {year}"))),
    }
}

/// Cuts the time to whole microseconds. `offset` is in seconds.
fn time((hour, minute, second, nanosecond): (u8, u8, u8, u32), offset: Option<i32>) -> Result<Time, Mismatch> {
    if nanosecond >= 1_000_000_000 {
        return Err(Mismatch::new("Python has no leap seconds"));
    }
    if offset.is_some_and(|offset| offset.abs() >= 86_400) {
        return Err(Mismatch::new("Python's time zones are less than a day from UTC"));
    }
    let offset = offset.map(|offset| i64::from(offset) * MICROS_PER_SECOND);
    Ok(Time { hour, minute, second, microsecond: nanosecond / 1000, offset })
}

/// Drops only zeros to make the number fit.
#[cfg(feature = "rust_decimal")]
fn exact_decimal(text: &str) -> Option<rust_decimal::Decimal> {
    let (number, exponent) = text.split_once(['E', 'e']).unwrap_or((text, "0"));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let scale = (fraction.len() as i64).checked_sub(exponent.parse().ok()?)?;
    let digits = [whole.trim_start_matches('-'), fraction].concat();
    let significant = digits.trim_end_matches('0');
    let (coefficient, least_scale) = match significant {
        "" => (0, 0),
        _ => (significant.parse::<i128>().ok()?, scale - (digits.len() - significant.len()) as i64),
    };
    let coefficient = coefficient.checked_mul(10_i128.checked_pow((-least_scale).max(0).try_into().ok()?)?)?;
    let coefficient = if whole.starts_with('-') { -coefficient } else { coefficient };
    let mut decimal =
        rust_decimal::Decimal::try_from_i128_with_scale(coefficient, least_scale.max(0).try_into().ok()?).ok()?;
    decimal.rescale(scale.clamp(0, rust_decimal::Decimal::MAX_SCALE.into()) as u32);
    Some(decimal)
}
