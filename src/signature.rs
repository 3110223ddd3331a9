//! The traits that let plain tuples and closures stand in the API. You never implement them, and seldom name them.
//!
//! A parameter `Marker` tells overlapping implementations apart, and is always inferred.

use std::any::type_name;
use std::error::Error as StdError;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::Serialize;

use crate::convert::{self, Data};
use crate::{Error, Exception, Module};

/// Keeps these traits from being implemented elsewhere, so that they can change.
pub(crate) mod sealed {
    use super::{Data, Error, Exception};

    pub trait Arguments {
        fn write(&self) -> Result<Vec<Data>, Error>;
    }

    pub trait Function<Parameters> {
        const PARAMETER_TYPES: &'static [fn() -> &'static str];

        type Output;

        fn call(&self, parameters: Parameters) -> Self::Output;
    }

    pub trait Method<T, Parameters> {
        const PARAMETER_TYPES: &'static [fn() -> &'static str];

        type Output;

        fn call(&self, receiver: &T, parameters: Parameters) -> Self::Output;
    }

    pub trait Outcome<Marker> {
        fn write(self) -> Result<Data, Exception>;
    }

    pub trait Constructed<T, Marker> {
        fn into_result(self) -> Result<T, Exception>;
    }

    pub trait Failure<Marker> {
        fn into_exception(self) -> Exception;
    }
}

/// The positional arguments of a call: a tuple of up to 12 `Serialize` values, or a slice or `Vec` of them.
#[diagnostic::on_unimplemented(note = "arguments are a tuple: write `(value,)` for one, and `()` for none")]
pub trait Arguments: sealed::Arguments {}

/// A function or closure with up to 12 parameters. `Parameters` is the tuple of their types.
pub trait Function<Parameters>: sealed::Function<Parameters> + Send + Sync + 'static {}

/// A [`Function`] that takes `&T` before its `Parameters`.
pub trait Method<T, Parameters>: sealed::Method<T, Parameters> + Send + Sync + 'static {}

/// What a host function may return: a `Serialize` value, or a `Result` of one.
///
/// The error may be any `std::error::Error`, a boxed one, an `anyhow::Error` or a string.
#[diagnostic::on_unimplemented(
    note = "a host function returns a `Serialize` value or an `Instance`, or a `Result` of one"
)]
pub trait Outcome<Marker>: sealed::Outcome<Marker> {}

/// What the constructor of a host class may return: a `T`, or a `Result` of one and an error.
#[diagnostic::on_unimplemented(note = "a constructor returns `{T}`, or a `Result` of it")]
pub trait Constructed<T, Marker>: sealed::Constructed<T, Marker> {}

/// A function that has the attribute [`function`](macro@crate::function).
#[diagnostic::on_unimplemented(note = "put `#[pyweft::function]` on the function")]
pub trait Declared {
    #[doc(hidden)]
    fn add_to(module: Module) -> Module;
}

/// A result that the macros have already serialised, so that it borrows nothing. `Shown` is its type in signatures.
#[doc(hidden)]
pub struct Written<Shown>(Result<Data, Exception>, PhantomData<fn() -> Shown>);

impl<Shown> Written<Shown> {
    pub fn of<Marker>(result: impl Outcome<Marker>) -> Written<Shown> {
        Written(result.write(), PhantomData)
    }

    pub fn raise(class: &str) -> Written<Shown> {
        Written(Err(Exception::new(class, "")), PhantomData)
    }
}

impl<Shown> fmt::Debug for Written<Shown> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Written").finish_non_exhaustive()
    }
}

impl<Shown> Outcome<Written<()>> for Written<Shown> {}
impl<Shown> sealed::Outcome<Written<()>> for Written<Shown> {
    fn write(self) -> Result<Data, Exception> {
        self.0
    }
}

impl<T: Serialize> Arguments for &[T] {}
impl<T: Serialize> sealed::Arguments for &[T] {
    fn write(&self) -> Result<Vec<Data>, Error> {
        self.iter().map(convert::write).collect()
    }
}

impl<T: Serialize> Arguments for Vec<T> {}
impl<T: Serialize> sealed::Arguments for Vec<T> {
    fn write(&self) -> Result<Vec<Data>, Error> {
        self.as_slice().write()
    }
}

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => { tuples!(@one $first $($rest)*); tuples!($($rest)*); };
    (@one $($name:ident)*) => {
        impl<$($name: Serialize),*> Arguments for ($($name,)*) {}
        #[allow(non_snake_case)]
        impl<$($name: Serialize),*> sealed::Arguments for ($($name,)*) {
            fn write(&self) -> Result<Vec<Data>, Error> {
                let ($($name,)*) = self;
                Ok(vec![$(convert::write($name)?),*])
            }
        }

        impl<Body: Fn($($name),*) -> R + Send + Sync + 'static, R, $($name),*> Function<($($name,)*)> for Body {}
        #[allow(non_snake_case)]
        impl<Body: Fn($($name),*) -> R, R, $($name),*> sealed::Function<($($name,)*)> for Body {
            const PARAMETER_TYPES: &'static [fn() -> &'static str] = &[$(type_name::<$name>),*];

            type Output = R;

            fn call(&self, ($($name,)*): ($($name,)*)) -> R {
                self($($name),*)
            }
        }

        impl<Body: Fn(&T, $($name),*) -> R + Send + Sync + 'static, T, R, $($name),*> Method<T, ($($name,)*)> for Body {}
        #[allow(non_snake_case)]
        impl<Body: Fn(&T, $($name),*) -> R, T, R, $($name),*> sealed::Method<T, ($($name,)*)> for Body {
            const PARAMETER_TYPES: &'static [fn() -> &'static str] = &[$(type_name::<$name>),*];

            type Output = R;

            fn call(&self, receiver: &T, ($($name,)*): ($($name,)*)) -> R {
                self(receiver, $($name),*)
            }
        }
    };
}

tuples!(A B C D E F G H I J K L);

impl<E: StdError + 'static> sealed::Failure<()> for E {
    fn into_exception(self) -> Exception {
        Exception::from_error(&self)
    }
}

impl<E> sealed::Failure<Box<dyn StdError + Send + Sync>> for E
where
    E: Deref<Target = dyn StdError + Send + Sync> + Send + Sync + 'static,
{
    fn into_exception(self) -> Exception {
        Exception::wrap_pointer(self)
    }
}

impl<E: Deref<Target = dyn StdError>> sealed::Failure<Box<dyn StdError>> for E {
    fn into_exception(self) -> Exception {
        Exception::from_error(&*self)
    }
}

impl<T: Serialize> Outcome<()> for T {}
impl<T: Serialize> sealed::Outcome<()> for T {
    fn write(self) -> Result<Data, Exception> {
        // A `Result` whose error is `Serialize`, such as a string, uses this impl rather than the one below.
        match convert::write(&self)? {
            Data::Variant("Result", "Ok", value) => Ok(*value),
            Data::Variant("Result", _, error) => Err(match *error {
                Data::Text(message) => Exception::new("RuntimeError", message),
                Data::Name(variant) | Data::Variant(_, variant, _) => Exception::new("RuntimeError", variant),
                _ => Exception::new("RuntimeError", "the host function failed"),
            }),
            data => Ok(data),
        }
    }
}

impl<T: Serialize, E: sealed::Failure<Marker>, Marker> Outcome<(Marker,)> for Result<T, E> {}
impl<T: Serialize, E: sealed::Failure<Marker>, Marker> sealed::Outcome<(Marker,)> for Result<T, E> {
    fn write(self) -> Result<Data, Exception> {
        Ok(convert::write(&self.map_err(|error| error.into_exception())?)?)
    }
}

impl<T> Constructed<T, ()> for T {}
impl<T> sealed::Constructed<T, ()> for T {
    fn into_result(self) -> Result<T, Exception> {
        Ok(self)
    }
}

impl<T, E: sealed::Failure<Marker>, Marker> Constructed<T, (Marker,)> for Result<T, E> {}
impl<T, E: sealed::Failure<Marker>, Marker> sealed::Constructed<T, (Marker,)> for Result<T, E> {
    fn into_result(self) -> Result<T, Exception> {
        self.map_err(|error| error.into_exception())
    }
}
