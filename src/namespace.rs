//! The global variables of a module or a script.

use pyweft_objects::exceptions::{NameError, missing_name};
use pyweft_objects::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use crate::call::Target;
use crate::signature::Arguments;
use crate::{Call, Error, Limits, Object};

/// The global variables of a module that was [loaded](crate::Interpreter::load), or of a script that has ended well.
///
/// ```
/// let py = pyweft::Interpreter::new()?;
/// let globals = py.spawn_source("squares.py", "squares = [n * n for n in range(4)]")?.join()?;
/// assert_eq!(globals.get::<Vec<u32>>("squares")?, [0, 1, 4, 9]);
/// # Ok::<(), pyweft::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Namespace(Object);

pub(crate) fn variable(globals: &Value, name: &str, t: &mut Thread) -> PyResult<Value> {
    let name = Str::new(name)?;
    let value = globals.get_item(name.as_value(), t).catch::<exceptions::KeyError>()?;
    value.ok_or_else(|| missing_name::<NameError>(&name, format!("name '{name}' is not defined")))
}

impl Namespace {
    /// The value of a variable. Ask for an [`Object`] to get a handle in place of a copy.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        self.0.fetch(|globals, t| Ok(variable(globals, name, t)?))
    }

    /// Sets a variable, for the functions of this namespace to see.
    pub fn set(&self, name: &str, value: impl Serialize) -> Result<(), Error> {
        self.0.set_item(name, value)
    }

    /// A variable that can be [called](Object::call), such as a function or a class.
    pub fn function(&self, name: &str) -> Result<Object, Error> {
        self.0.fetch(|globals, t| {
            let function = variable(globals, name, t)?;
            if !function.is_callable(t) {
                return Err(
                    type_error(format!("'{name}' is not callable: its type is {}", function.type_name())).into()
                );
            }
            Ok(function)
        })
    }

    /// Prepares a call of the function `name`. The name is looked up when the call begins, so this never blocks.
    pub fn call<R>(&self, name: impl Into<String>, arguments: impl Arguments) -> Call<R> {
        self.0.call_through(|globals| Target::Variable(globals, name.into()), arguments)
    }

    /// Like [`Object::with_limits`], for this namespace and what is taken from it.
    #[must_use]
    pub fn with_limits(&self, limits: &Limits) -> Namespace {
        Namespace(self.0.with_limits(limits))
    }
}

/// A `Namespace` can be deserialised only from a Python dict.
impl<'de> Deserialize<'de> for Namespace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Object::deserialize(deserializer).map(Namespace)
    }
}
