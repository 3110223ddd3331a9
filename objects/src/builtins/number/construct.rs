//! `int(...)`, `float(...)` and `complex(...)`.

use super::parse::{parse_complex, parse_float, with_text, without_underscores};
use crate::builtins::{ByteArray, BytesLike, Complex, float_to_int, parse_int};
use crate::prelude::*;

/// `None` if `source` is neither a string nor a buffer.
fn int_from_text(source: &Value, radix: u8, t: &mut Thread) -> PyResult<Option<Value>> {
    match with_text(source, t, |text, t| parse_int(text, radix, t))? {
        Some(None) => {
            let shown = match BytesLike::find(source, t)? {
                Some(buffer) => buffer.with(t, |bytes| Bytes::new(&bytes[..bytes.len().min(200)]))??.into(),
                None => source.clone(),
            };
            let shown: TextBuf = shown.repr(t)?.as_text().chars().take(200).collect();
            Err(value_error(format!("invalid literal for int() with base {radix}: {}", shown.as_text())))
        }
        parsed => Ok(parsed.flatten()),
    }
}

impl Value {
    /// `int(self)`.
    pub fn to_int(&self, t: &mut Thread) -> PyResult<Value> {
        if self.is_exactly::<Int>() {
            return Ok(self.clone());
        }
        if self.raw().is_float() {
            return float_to_int(self.raw().float());
        }
        if self.exact::<Str>().is_none() {
            if let Some(result) = self.call_special(name!("__int__"), &[], t)? {
                return result.returned_as_int("__int__", t).map(Value::from);
            }
            if self.has_special(name!("__index__"), t) {
                return self.to_index(t);
            }
        }
        int_from_text(self, 10, t)?.ok_or_else(|| {
            type_error(format!(
                "int() argument must be a string, a bytes-like object or a real number, not '{}'",
                self.type_name()
            ))
        })
    }

    /// `float(self)`.
    pub fn to_float(&self, t: &mut Thread) -> PyResult<Value> {
        if self.is_exactly::<Float>() {
            return Ok(self.clone());
        }
        if let Some(number) = self.as_small_int() {
            return Ok((number as f64).into());
        }
        if self.exact::<Str>().is_none()
            && let Some(number) = self.try_f64(t)?
        {
            return Ok(number.into());
        }
        match with_text(self, t, |text, t| {
            without_underscores(text, 10, t)?.map_or(Ok(None), |text| parse_float(&text, t))
        })? {
            Some(Some(number)) => Ok(number.into()),
            Some(None) => Err(value_error(format!("could not convert string to float: {}", self.repr(t)?))),
            None => Err(type_error(format!(
                "float() argument must be a string or a real number, not '{}'",
                self.type_name()
            ))),
        }
    }
}

#[methods(constructor)]
impl Int {
    #[short_errors]
    fn __new__(class: &Ref<Type>, x: Option<&Value>, #[named] base: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
        let plain = match (x, base) {
            _ if class.is(Bool::class()) => {
                return Err(type_error("int.__new__(bool) is not safe, use bool.__new__()"));
            }
            (None, None) => 0.into(),
            (None, Some(_)) => return Err(type_error("int() missing string argument")),
            (Some(x), None) => x.to_int(t)?,
            (Some(x), Some(base)) => {
                let radix @ (0 | 2..=36) = base.to_clamped_isize(t)? else {
                    return Err(value_error("int() base must be >= 2 and <= 36, or 0"));
                };
                let is_text = x.is_a::<Str>() || x.is_a::<Bytes>() || x.is_a::<ByteArray>();
                let parsed = if is_text { int_from_text(x, radix as u8, t)? } else { None };
                parsed.ok_or_else(|| type_error("int() can't convert non-string with explicit base"))?
            }
        };
        if class.is(Int::class()) { Ok(plain) } else { Ok(Ref::with_class(class, Int::new(plain.to_big(t)?))?.into()) }
    }
}

#[methods(constructor)]
impl Float {
    /// (x=0, /)
    fn __new__(class: &Ref<Type>, args: Args, t: &mut Thread) -> PyResult<Value> {
        let x = args.for_new::<Float>(class, 0..=1, t)?.first();
        let plain = x.map_or(Ok(0.0.into()), |x| x.to_float(t))?;
        if class.is(Float::class()) { Ok(plain) } else { Ok(Ref::with_class(class, Float(plain.to_f64(t)?))?.into()) }
    }
}

fn complex_from_one(source: &Value, t: &mut Thread) -> PyResult<Complex> {
    if source.is_a::<Str>() {
        return match with_text(source, t, |text, t| {
            without_underscores(text, 10, t)?.map(|text| parse_complex(&text, t)).transpose()
        })? {
            Some(Some(parsed)) => parsed.ok_or_else(|| value_error("complex() arg is a malformed string")),
            _ => Err(value_error(format!("could not convert string to complex: {}", source.repr(t)?))),
        };
    }
    if let Some(number) = Complex::by_method(source, t)? {
        return Ok(number);
    }
    source.try_f64(t)?.map(|real| Complex::new(real, 0.0)).ok_or_else(|| {
        type_error(format!("complex() argument must be a string or a number, not {}", source.class().dotted_name()))
    })
}

/// One of two arguments. It has an imaginary part only in a deprecated use.
fn complex_part(source: &Value, role: &str, t: &mut Thread) -> PyResult<(f64, Option<f64>)> {
    let complaint =
        || format!("complex() argument '{role}' must be a real number, not {}", source.class().dotted_name());
    let number = match role {
        "real" => Complex::by_method(source, t)?,
        _ => source.downcast::<Complex>().map(|number| **number),
    };
    let Some(number) = number else { return Ok((source.try_f64(t)?.ok_or_else(|| type_error(complaint()))?, None)) };
    let is_also_real = source.has_special(name!("__float__"), t) || source.has_special(name!("__index__"), t);
    if role != "real" || !is_also_real {
        t.warn::<exceptions::DeprecationWarning>(complaint())?;
    }
    Ok((number.real, Some(number.imag)))
}

/// The real and the imaginary argument.
fn bind_parts(args: Args<'_>) -> PyResult<[Option<&Value>; 2]> {
    if args.values().len() > 2 {
        return Err(type_error(format!("complex() takes at most 2 arguments ({} given)", args.values().len())));
    }
    let mut parts = [args.positional().first(), args.positional().get(1)];
    for (name, value) in args.keywords().iter() {
        let Some(index) = [b"real", b"imag"].iter().position(|known| *known == name.as_bytes()) else {
            return Err(type_error(format!("complex() got an unexpected keyword argument '{name}'")));
        };
        if parts[index].replace(value).is_some() {
            return Err(type_error(format!("argument for complex() given by name ('{name}') and position (1)")));
        }
    }
    Ok(parts)
}

#[methods(constructor)]
impl Complex {
    /// (real=0, imag=0)
    // A lone argument means more when it is not given by name.
    fn __new__(class: &Ref<Type>, args: Args, t: &mut Thread) -> PyResult<Value> {
        let number = match args.values() {
            [only] if !args.has_keywords() && only.is_exactly::<Complex>() && class.is(Complex::class()) => {
                return Ok(only.clone());
            }
            [only] if !args.has_keywords() => complex_from_one(only, t)?,
            _ => {
                let [real, imag] = bind_parts(args)?;
                let (a, b) = real.map_or(Ok((0.0, None)), |real| complex_part(real, "real", t))?;
                match imag.map(|imag| complex_part(imag, "imag", t)).transpose()? {
                    Some((c, d)) => Complex::new(a - d.unwrap_or(0.0), b.map_or(c, |b| b + c)),
                    None => Complex::new(a, b.unwrap_or(0.0)),
                }
            }
        };
        Ok(Ref::with_class(class, number)?.into())
    }
}
