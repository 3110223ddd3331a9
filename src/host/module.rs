//! Modules that the host makes.

use std::fmt;

use pyweft_modules::interpreter::import::Imports;
use pyweft_objects::Class as _;
use pyweft_objects::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::class::Definition;
use super::function::{Body, Role};
use crate::convert::{self, Data};
use crate::error::{Failure, find_class};
use crate::signature::sealed::Outcome as _;
use crate::signature::{Function, Outcome};
use crate::{Class, Error};

/// Functions, classes and values of the host's, for Python code to import. One module can serve many interpreters.
///
/// A function's parameters are any `Deserialize` types, an [`Object`](crate::Object) or an
/// [`Instance`](crate::Instance). Python may leave out those at the end that are an `Option`. Keyword arguments arrive
/// together as one more argument, which a struct can take. An error or a panic is raised in Python, as
/// [`Exception::from_error`](crate::Exception::from_error) says.
///
/// ```
/// use pyweft::{Exception, Interpreter, Module, Object};
///
/// let shop = Module::new("shop")
///     .value("CURRENCY", "EUR")
///     .exception("OutOfStock", "LookupError")
///     .function("price", |item: String| match item.as_str() {
///         "tea" => Ok(250),
///         _ => Err(Exception::new("shop.OutOfStock", item)),
///     })
///     .function("twice", |callback: Object, n: i64| callback.call::<i64>((n,)).run().map(|n| 2 * n));
/// let py = Interpreter::builder().module(shop).build()?;
/// let globals = py.load("till.py", "import shop\ntotal = shop.twice(lambda n: n * shop.price('tea'), 3)")?;
/// assert_eq!(globals.get::<i64>("total")?, 1500);
/// # Ok::<(), pyweft::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Module {
    name: String,
    members: Vec<(String, Member)>,
}

#[derive(Clone)]
enum Member {
    Function(Body),
    Class(Definition),
    /// An exception class, with the name of its base.
    Exception(String),
    Value(Data),
    /// The reason why a value could not be serialised.
    Unfit(String),
}

impl Module {
    /// An empty module. A dotted name puts it in a package, and `builtins` makes its members visible everywhere.
    pub fn new(name: impl Into<String>) -> Module {
        Module { name: name.into(), members: Vec::new() }
    }

    fn with(mut self, name: impl Into<String>, member: Member) -> Module {
        self.members.push((name.into(), member));
        self
    }

    /// Adds a function. It may block without holding up other threads, call back into Python, and [`poll`](crate::poll).
    pub fn function<F, P, M>(self, name: impl Into<String>, function: F) -> Module
    where
        F: Function<P, Output: Outcome<M>>,
        P: DeserializeOwned + Send,
    {
        self.with(name, Member::Function(Body::detached(move |parameters| function.call(parameters).write())))
    }

    /// Adds a function that returns within microseconds and never blocks. It is cheaper to call, but collections and
    /// thread dumps wait for it.
    pub fn short_function<F, P, M>(self, name: impl Into<String>, function: F) -> Module
    where
        F: Function<P, Output: Outcome<M>>,
        P: DeserializeOwned,
    {
        self.with(name, Member::Function(Body::short(move |parameters| function.call(parameters).write())))
    }

    /// Adds a function that returns a future. Python calls it like any other, and its thread sleeps until the result.
    ///
    /// In a call that is awaited, the future runs in the awaiting task, so it can use that executor's timers and
    /// sockets. In any other call, it runs on the builder's [executor](crate::Builder::executor), or else on the Python
    /// thread. If the call is stopped, the future is dropped.
    pub fn async_function<F, P, M>(self, name: impl Into<String>, function: F) -> Module
    where
        F: Function<P, Output: Future<Output: Outcome<M>> + Send>,
        P: DeserializeOwned + Send + 'static,
    {
        self.with(name, Member::Function(Body::asynchronous(function)))
    }

    /// Adds a class whose instances hold a `T`.
    pub fn class<T>(self, class: Class<T>) -> Module {
        self.with(class.name, Member::Class(class.definition))
    }

    /// Adds an exception class that derives from `base`. Both are named as for [`Exception::new`](crate::Exception::new).
    pub fn exception(self, name: impl Into<String>, base: impl Into<String>) -> Module {
        self.with(name, Member::Exception(base.into()))
    }

    /// Adds a variable. Each interpreter gets its own copy.
    pub fn value(self, name: impl Into<String>, value: impl Serialize) -> Module {
        self.with(name, convert::write(&value).map_or_else(|error| Member::Unfit(error.to_string()), Member::Value))
    }

    pub(crate) fn install(&self, t: &mut Thread) -> Result<(), Failure> {
        let module = find_or_register(&self.name, t)?;
        // Values come last, since one may be an instance of a class.
        let (values, rest): (Vec<_>, Vec<_>) = self.members.iter().partition(|(_, it)| matches!(it, Member::Value(_)));
        for (name, member) in rest.into_iter().chain(values) {
            let value = match member {
                Member::Function(body) => body.to_function(format!("{}.{name}", self.name), Role::Plain),
                Member::Class(class) => class.create(&self.name, name, t)?,
                Member::Exception(base) => {
                    let unknown =
                        || type_error(format!("the base of {}.{name}, '{base}', is no exception class", self.name));
                    new_class(&self.name, name, find_class(base, t)?.ok_or_else(unknown)?.into(), Dict::new(), t)?
                }
                Member::Value(data) => data.to_value(t)?,
                Member::Unfit(reason) => {
                    return Err(
                        Error::Conversion { path: format!("{}.{name}", self.name), reason: reason.clone() }.into()
                    );
                }
            };
            module.set_attr(Str::intern(name.as_str()), value, t)?;
        }
        Ok(())
    }
}

/// Finds a module in `sys.modules`. If it is missing, creates it and its parent packages.
fn find_or_register(name: &str, t: &mut Thread) -> PyResult<Value> {
    let (imports, key) = (t.state::<Imports>(), Str::new(name)?);
    if let Some(module) = imports.modules.get_name(&key) {
        return Ok(module);
    }
    let module = Value::from(pyweft_objects::Module::new(name, t)?);
    if let Some((package, last)) = name.rsplit_once('.') {
        let package = find_or_register(package, t)?;
        package.set_attr(name!("__path__"), List::empty(), t)?;
        package.set_attr(Str::intern(last), &module, t)?;
    }
    imports.modules.insert(key, &module, t).map(|_| module)
}

pub(super) fn new_class(
    module: &str,
    name: &str,
    base: Value,
    namespace: Ref<Dict>,
    t: &mut Thread,
) -> PyResult<Value> {
    namespace.set_str("__module__", module, t)?;
    Type::class().as_value().call(&[name.into(), Tuple::of([base]).into(), namespace.into()], t)
}

impl fmt::Debug for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let members: Vec<_> = self.members.iter().map(|(name, _)| name).collect();
        formatter.debug_struct("Module").field("name", &self.name).field("members", &members).finish()
    }
}
