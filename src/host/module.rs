//! Modules that the host makes.

use std::any::type_name;
use std::fmt;
use std::sync::Arc;

use pyweft_modules::interpreter::import::Imports;
use pyweft_objects::Class as _;
use pyweft_objects::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::body::{Body, Waiting};
use super::callable::{Callable, Role};
use super::class::Definition;
use super::declaration::Declaration;
use super::function::HostFunction;
use crate::convert::{self, Data};
use crate::error::{Failure, find_class};
use crate::signature::{Declared, Function, Outcome};
use crate::{Class, Error, Exception};

/// Functions, classes and values of the host's, for Python code to import. One module can serve many interpreters.
///
/// A function's parameters are any `Deserialize` types, an [`Object`](crate::Object) or an
/// [`Instance`](crate::Instance). An error or a panic is raised in Python, as
/// [`Exception::from_error`](crate::Exception::from_error) says.
///
/// A function's name may come with its parameters, written as after `def`: `"price(item, quantity=1, *, net=False)"`.
/// The closure then takes them in that order, with `*args` as a `Vec` and `**kwargs` as a map or a struct. Defaults are
/// literals, or else come from [`default_value`](Self::default_value). A mistake there fails
/// [`build`](crate::Builder::build) with a `TypeError`.
///
/// With only a name, the parameters are positional, and Python may leave out those at the end that are an `Option`.
/// Keyword arguments arrive together as one more argument, which a struct can take.
///
/// ```
/// use pyweft::{Exception, Interpreter, Module, Object};
///
/// let shop = Module::new("shop")
///     .value("CURRENCY", "EUR")
///     .exception("OutOfStock", "LookupError")
///     .function("price(item)", |item: String| match item.as_str() {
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
    pub(super) name: String,
    pub(super) doc: Option<String>,
    pub(super) members: Vec<(Arc<Declaration>, Member)>,
}

#[derive(Clone)]
pub(super) enum Member {
    Function(Body),
    Class(Definition),
    /// An exception class, with the name of its base.
    Exception(String),
    Value(Variable),
}

/// A variable of a module or a class.
#[derive(Clone)]
pub(super) struct Variable {
    /// The value, or why it could not be serialised.
    data: Result<Data, String>,
    pub type_name: &'static str,
}

impl Variable {
    pub fn new<T: Serialize>(value: T) -> Variable {
        Variable { data: convert::write(&value).map_err(|error| error.to_string()), type_name: type_name::<T>() }
    }

    /// Sets the attribute `name` of `object`, which is called `owner`.
    pub fn assign(&self, object: &Value, owner: &str, name: &str, t: &mut Thread) -> Result<(), Failure> {
        let unfit = |reason: &String| Error::Conversion { path: format!("{owner}.{name}"), reason: reason.clone() };
        Ok(object.set_attr(Str::intern(name), self.data.as_ref().map_err(unfit)?.to_value(t)?, t)?)
    }
}

impl Module {
    /// An empty module. A dotted name puts it in a package, and `builtins` makes its members visible everywhere.
    pub fn new(name: impl Into<String>) -> Module {
        Module { name: name.into(), doc: None, members: Vec::new() }
    }

    fn with(mut self, declaration: Declaration, member: Member) -> Module {
        self.members.push((Arc::new(declaration), member));
        self
    }

    /// Adds a function. It may block without holding up other threads, call back into Python, and [`poll`](crate::poll).
    pub fn function<F, P, M>(self, name: impl Into<String>, function: F) -> Module
    where
        F: Function<P, Output: Outcome<M>>,
        P: DeserializeOwned + Send,
    {
        self.with(Declaration::parse(name), Member::Function(Body::detached(function)))
    }

    /// Adds a function that returns within microseconds and never blocks. It is cheaper to call, but collections and
    /// thread dumps wait for it.
    pub fn short_function<F, P, M>(self, name: impl Into<String>, function: F) -> Module
    where
        F: Function<P, Output: Outcome<M>>,
        P: DeserializeOwned,
    {
        self.with(Declaration::parse(name), Member::Function(Body::short(function)))
    }

    /// Adds a function that returns a future. Python calls it like any other, and its thread sleeps until the result.
    /// For one that Python awaits, use [`coroutine_function`](Self::coroutine_function).
    ///
    /// In a call that is awaited, the future runs in the awaiting task, so it can use that executor's timers and
    /// sockets. In any other call, it runs on the builder's [executor](crate::Builder::executor), or else on the Python
    /// thread. If the call is stopped, the future is dropped.
    pub fn async_function<F, P, M>(self, name: impl Into<String>, function: F) -> Module
    where
        F: Function<P, Output: Future<Output: Outcome<M>> + Send>,
        P: DeserializeOwned + Send + 'static,
    {
        self.with(Declaration::parse(name), Member::Function(Body::asynchronous(function, Waiting::Blocked)))
    }

    /// Adds a function that returns a future, and that Python sees as an `async def`.
    ///
    /// The future runs where an [`async_function`](Self::async_function)'s does, and other `asyncio` tasks run
    /// meanwhile. It starts when it is awaited, and is dropped if its task is cancelled or the call is stopped.
    ///
    /// ```
    /// let shop = pyweft::Module::new("shop").coroutine_function("price(item)", async |item: String| item.len());
    /// let py = pyweft::Interpreter::builder().module(shop).build()?;
    /// let source = "import asyncio, shop\nasync def total(*items): return sum(await asyncio.gather(*map(shop.price, items)))";
    /// assert_eq!(py.load("rules.py", source)?.function("total")?.call::<u32>(("tea", "milk")).run()?, 7);
    /// # Ok::<(), pyweft::Error>(())
    /// ```
    pub fn coroutine_function<F, P, M>(self, name: impl Into<String>, function: F) -> Module
    where
        F: Function<P, Output: Future<Output: Outcome<M>> + Send>,
        P: DeserializeOwned + Send + 'static,
    {
        self.with(Declaration::parse(name), Member::Function(Body::asynchronous(function, Waiting::Awaited)))
    }

    /// Adds a function that has the attribute [`function`](macro@crate::function), as in `add::<price>()`.
    pub fn add<F: Declared>(self) -> Module {
        F::add_to(self)
    }

    /// Adds a class whose instances hold a `T`.
    pub fn class<T>(self, class: Class<T>) -> Module {
        self.with(class.declaration, Member::Class(class.definition))
    }

    /// Adds an exception class that derives from `base`. Both are named as for [`Exception::new`](crate::Exception::new).
    pub fn exception(self, name: impl Into<String>, base: impl Into<String>) -> Module {
        self.with(Declaration::named(name), Member::Exception(base.into()))
    }

    /// Adds a variable. Each interpreter gets its own copy.
    pub fn value(self, name: impl Into<String>, value: impl Serialize) -> Module {
        self.with(Declaration::named(name), Member::Value(Variable::new(value)))
    }

    /// Sets the docstring of the member that was added last, or of the module if it has none yet.
    pub fn doc(mut self, text: impl Into<String>) -> Module {
        *self.members.last_mut().map_or(&mut self.doc, |(last, _)| &mut Arc::make_mut(last).doc) = Some(text.into());
        self
    }

    /// Gives the default of a parameter that is written `name=...` in the function that was added last.
    ///
    /// # Panics
    ///
    /// If the module has no member yet.
    pub fn default_value(mut self, parameter: &str, value: impl Serialize) -> Module {
        let (last, _) = self.members.last_mut().expect("default_value comes after its function");
        Arc::make_mut(last).set_default(parameter, &value);
        self
    }

    /// The text of the module's `.pyi`, for editors and type checkers.
    ///
    /// Annotations are those written in the signatures, or else follow from the Rust types. A type that serde alone
    /// describes, such as a struct of your own, is `Any`. Fails if a signature has a mistake.
    ///
    /// ```
    /// let shop = pyweft::Module::new("shop").function("tax(cents, percent=20)", |cents: u64, percent: u64| cents * percent / 100);
    /// assert_eq!(shop.stub()?, "def tax(cents: int, percent: int = 20) -> int: ...\n");
    /// # Ok::<(), pyweft::Exception>(())
    /// ```
    pub fn stub(&self) -> Result<String, Exception> {
        self.check().map(|()| super::stub::write(self))
    }

    fn check(&self) -> Result<(), Exception> {
        self.members.iter().try_for_each(|(declaration, member)| {
            let checked = match member {
                Member::Function(body) => declaration.check(Some(body.declared_types().len())),
                Member::Class(class) => class.check(declaration),
                Member::Exception(_) | Member::Value(_) => declaration.check(None),
            };
            checked.map_err(|fault| Exception::new("TypeError", format!("in {}.{fault}", self.name)))
        })
    }

    pub(crate) fn install(&self, t: &mut Thread) -> Result<(), Failure> {
        self.check().map_err(|exception| exception.raise(t))?;
        let module = find_or_register(&self.name, t)?;
        if let Some(doc) = &self.doc {
            module.set_attr(name!("__doc__"), doc.as_str(), t)?;
        }
        let mut classes = Vec::new();
        for (declaration, member) in &self.members {
            let name = &declaration.name;
            let value = match member {
                Member::Function(body) => {
                    HostFunction::create(Callable::new((&self.name, None), declaration, Role::Plain, body))
                }
                Member::Class(definition) => {
                    let class = definition.create(&self.name, declaration, t)?;
                    classes.push((definition, class.clone(), name));
                    class
                }
                Member::Exception(base) => {
                    let unknown =
                        || type_error(format!("the base of {}.{name}, '{base}', is no exception class", self.name));
                    new_class(
                        &self.name,
                        declaration,
                        find_class(base, t)?.ok_or_else(unknown)?.into(),
                        Dict::new(),
                        t,
                    )?
                }
                Member::Value(_) => continue,
            };
            module.set_attr(Str::intern(name.as_str()), value, t)?;
        }
        // Values come last, since one may be an instance of a class.
        for (definition, class, name) in classes {
            definition.assign_values(&class, name, t)?;
        }
        self.members.iter().try_for_each(|(declaration, member)| match member {
            Member::Value(variable) => variable.assign(&module, &self.name, &declaration.name, t),
            _ => Ok(()),
        })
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
    declaration: &Declaration,
    base: Value,
    namespace: Ref<Dict>,
    t: &mut Thread,
) -> PyResult<Value> {
    namespace.set_str("__module__", module, t)?;
    namespace.set_str("__doc__", declaration.doc.as_deref().map(Value::from), t)?;
    Type::class().as_value().call(&[declaration.name.as_str().into(), Tuple::of([base]).into(), namespace.into()], t)
}

impl fmt::Debug for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let members: Vec<_> = self.members.iter().map(|(declaration, _)| &declaration.name).collect();
        formatter.debug_struct("Module").field("name", &self.name).field("members", &members).finish()
    }
}
