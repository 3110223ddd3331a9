//! Conversions between values and the Rust types of native functions.

use super::Signature;
use crate::prelude::*;

/// Which argument is being converted.
#[derive(Clone, Copy)]
pub struct Site(pub(super) Option<(&'static Signature, usize)>);

impl Site {
    /// For a conversion that is not of an argument.
    pub const NONE: Site = Site(None);

    /// The names of the function and the parameter.
    pub fn names(self) -> Option<(&'static str, &'static str)> {
        self.0.map(|(function, index)| (function.name, function.parameters[index]))
    }

    /// As in "split() argument 'sep' must be str, not int".
    #[cold]
    pub fn must_be(self, wanted: &str, given: &Value) -> Raised {
        let given = if given.is_none() { "None".to_owned() } else { given.type_name() };
        let place = match self.0 {
            None => String::new(),
            Some((function, index)) if index >= function.positional_only => {
                format!("{}() argument '{}' ", function.short_name(), function.parameters[index])
            }
            Some((function, _)) if function.parameters.len() == 1 => format!("{}() argument ", function.short_name()),
            Some((function, index)) => format!("{}() argument {} ", function.short_name(), index + 1),
        };
        type_error(format!("{place}must be {wanted}, not {given}"))
    }
}

/// A type that a native function can take as a parameter.
pub trait FromArg<'a>: Sized {
    fn from_arg(value: &'a Value, site: Site, t: &mut Thread) -> PyResult<Self>;
}

impl Value {
    /// Converts as for a parameter of type `T`.
    #[inline]
    pub fn convert<'a, T: FromArg<'a>>(&'a self, t: &mut Thread) -> PyResult<T> {
        T::from_arg(self, Site::NONE, t)
    }
}

/// A parameter that may be left out or be `None`.
#[derive(Clone, Copy)]
pub struct Nullable<T>(pub Option<T>);

impl<'a, T: FromArg<'a>> FromArg<'a> for Nullable<T> {
    #[inline]
    fn from_arg(value: &'a Value, site: Site, t: &mut Thread) -> PyResult<Self> {
        Ok(Nullable(if value.is_none() { None } else { Some(T::from_arg(value, site, t)?) }))
    }
}

macro_rules! from_arg {
    ($([$($generics:tt)*] $kind:ty = |$value:ident, $site:pat_param, $t:pat_param| $convert:expr;)*) => {$(
        impl<'a, $($generics)*> FromArg<'a> for $kind {
            #[inline(always)]
            fn from_arg($value: &'a Value, $site: Site, $t: &mut Thread) -> PyResult<Self> {
                $convert
            }
        }
    )*};
}

#[cold]
fn wrong_class(wanted: &Type, given: &Value, site: Site) -> Raised {
    site.must_be(&wanted.full_name(), given)
}

/// Such a parameter is a name or a mode, of which its function makes copies as if it were short.
#[inline]
fn word(text: &Str) -> PyResult<&str> {
    memory::check(4 * text.as_bytes().len()).and_then(|()| text.to_str())
}

from_arg! {
    [] &'a Value = |value, _, _| Ok(value);
    [] Value = |value, _, _| Ok(value.clone());
    [T: Payload] &'a Ref<T> = |value, site, _| value.downcast().ok_or_else(|| wrong_class(T::class(), value, site));
    [T: Payload] Ref<T> = |value, site, t| <&Ref<T>>::from_arg(value, site, t).cloned();
    [T: Payload] &'a T = |value, site, t| <&Ref<T>>::from_arg(value, site, t).map(|object| &**object);
    [] &'a str = |value, site, t| word(<&Str>::from_arg(value, site, t)?);
    [] Text<'a> = |value, site, t| <&Str>::from_arg(value, site, t).map(Str::as_text);
    [] bool = |value, _, t| value.is_true(t);
    [] f64 = |value, _, t| value.to_f64(t);
    [] IBig = |value, _, t| value.to_big(t);
}

#[inline(never)]
fn integer<T: TryFrom<IBig>>(value: &Value, c_name: &str, t: &mut Thread) -> PyResult<T> {
    let number = value.to_big(t)?;
    if number < IBig::ZERO && T::try_from(IBig::NEG_ONE).is_err() {
        return Err(overflow_error("can't convert negative int to unsigned"));
    }
    T::try_from(number).map_err(|_| overflow_error(format!("Python int too large to convert to C {c_name}")))
}

macro_rules! integers {
    ($($kind:ty = $c_name:literal),*) => {$(
        from_arg! {
            [] $kind = |value, _, t| match value.as_small_int().and_then(|number| <$kind>::try_from(number).ok()) {
                Some(number) => Ok(number),
                None => integer(value, $c_name, t),
            };
        }

        impl From<$kind> for Value {
            #[inline(always)]
            fn from(number: $kind) -> Value {
                i64::try_from(number).ok().and_then(Value::small_int).unwrap_or_else(|| Int::boxed(number.into()))
            }
        }
    )*};
}

integers!(
    i8 = "char",
    i16 = "short",
    i32 = "int",
    i64 = "long",
    i128 = "long long",
    isize = "ssize_t",
    u8 = "unsigned char",
    u16 = "unsigned short",
    u32 = "unsigned int",
    u64 = "unsigned long",
    u128 = "unsigned long long",
    usize = "size_t"
);

impl From<IBig> for Value {
    #[inline]
    fn from(number: IBig) -> Value {
        i64::try_from(&number).ok().and_then(Value::small_int).unwrap_or_else(|| Int::boxed(number))
    }
}

impl From<f64> for Value {
    #[inline(always)]
    fn from(number: f64) -> Value {
        Value::small_float(number).unwrap_or_else(|| Float::boxed(number))
    }
}

impl From<bool> for Value {
    #[inline(always)]
    fn from(flag: bool) -> Value {
        if flag { Value::TRUE } else { Value::FALSE }
    }
}

impl From<()> for Value {
    #[inline(always)]
    fn from((): ()) -> Value {
        Value::NONE
    }
}

impl From<&Value> for Value {
    #[inline(always)]
    fn from(value: &Value) -> Value {
        value.clone()
    }
}

/// For short texts. Use `Str::new` where a program chooses the length.
impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Str::of_short(text.into()).into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Value {
        text.as_str().into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    #[inline]
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::NONE, Into::into)
    }
}

/// A type that a native function can return.
pub trait IntoResult {
    fn into_result(self) -> PyResult<Value>;
}

macro_rules! into_result {
    ($([$($generics:tt)*] $kind:ty = |$result:ident| $convert:expr;)*) => {$(
        impl<$($generics)*> IntoResult for $kind {
            #[inline(always)]
            fn into_result(self) -> PyResult<Value> {
                let $result = self;
                $convert
            }
        }
    )*};
    ($($kind:ty),*) => { into_result!($([] $kind = |result| Ok(result.into());)*); };
}

into_result!(Value, &Value, (), bool, f64, IBig, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

into_result! {
    [T] Ref<T> = |object| Ok(object.into());
    [T] &Ref<T> = |object| Ok(object.into());
    [T: IntoResult] PyResult<T> = |result| result?.into_result();
    [T: IntoResult] Option<T> = |option| option.map_or(Ok(Value::NONE), T::into_result);
    [] &str = |text| Str::new(text).into_result();
    [] String = |text| Str::new(&text).into_result();
    [] Text<'_> = |text| Str::new(text).into_result();
    [] TextBuf = |text| text.finish().into_result();
    [] &[u8] = |bytes| Bytes::new(bytes).into_result();
    [] Vec<u8> = |bytes| Bytes::new(&bytes).into_result();
    [] Vec<Value> = |items| List::new(items).into_result();
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        impl<$($name: Into<Value>),*> From<($($name,)*)> for Value {
            #[inline]
            fn from(items: ($($name,)*)) -> Value {
                Tuple::of([$(items.$index.into()),*]).into()
            }
        }

        into_result!([$($name: IntoResult),*] ($($name,)*) = |items| Ok(Tuple::of([$(items.$index.into_result()?),*]).into()););
    )*};
}

tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));

/// What Python sees of a native `__next__`.
#[inline]
pub fn item_or_stop(item: PyResult<Option<Value>>) -> PyResult<Value> {
    item?.ok_or_else(Raised::bare::<exceptions::StopIteration>)
}
