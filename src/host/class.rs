//! Rust types as Python classes.

use std::any::{TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use pyweft_objects::Class as _;
use pyweft_objects::builtins::Property;
use pyweft_objects::prelude::*;
use serde::de::DeserializeOwned;

use super::function::{Body, Role};
use super::instance::{self, HostObject};
use super::module::new_class;
use crate::Instance;
use crate::convert::Data;
use crate::signature::sealed::Constructed as _;
use crate::signature::{Constructed, Function, Method, Outcome};

/// A Python class whose instances hold a `T`.
///
/// Python threads run in parallel, so methods get `&T`: keep what changes in a `Mutex` or an atomic. Otherwise they
/// are like a [`Module`](crate::Module)'s functions. Special methods such as `__len__` and `__repr__` work.
///
/// ```
/// use std::sync::Mutex;
/// use pyweft::{Class, Instance, Interpreter, Module};
///
/// #[derive(Default)]
/// struct Cart(Mutex<Vec<u64>>);
///
/// let cart = Class::new("Cart")
///     .constructor(Cart::default)
///     .method("add", |cart: &Cart, cents: u64| cart.0.lock().unwrap().push(cents))
///     .getter("total", |cart: &Cart| cart.0.lock().unwrap().iter().sum::<u64>());
/// let py = Interpreter::builder().module(Module::new("shop").class(cart)).build()?;
/// let globals = py.load("till.py", "from shop import Cart\ncart = Cart()\ncart.add(250)\nassert cart.total == 250")?;
/// assert_eq!(*globals.get::<Instance<Cart>>("cart")?.0.lock().unwrap(), [250]);
/// # Ok::<(), pyweft::Error>(())
/// ```
#[must_use]
pub struct Class<T> {
    pub(super) name: String,
    pub(super) definition: Definition,
    contents: PhantomData<fn(T) -> T>,
}

#[derive(Clone)]
pub(super) struct Definition {
    contents: TypeId,
    members: Vec<(String, Kind, Body)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Function(Role),
    Getter,
    Setter,
}

impl<T: Send + Sync + 'static> Class<T> {
    /// A class with no members. Without a constructor, only the host can make instances, by passing an [`Instance`].
    pub fn new(name: impl Into<String>) -> Class<T> {
        let definition = Definition { contents: TypeId::of::<T>(), members: Vec::new() };
        Class { name: name.into(), definition, contents: PhantomData }
    }

    fn with(mut self, name: impl Into<String>, kind: Kind, body: Body) -> Class<T> {
        self.definition.members.push((name.into(), kind, body));
        self
    }

    /// Lets Python code call the class.
    pub fn constructor<F, P, M>(self, function: F) -> Class<T>
    where
        F: Function<P, Output: Constructed<T, M>>,
        P: DeserializeOwned + Send,
    {
        let construct = move |parameters| {
            function.call(parameters).into_result().map(|value| Data::Instance(Arc::new(value), type_name::<T>()))
        };
        self.with("__new__", Kind::Function(Role::Constructor), Body::detached(construct))
    }

    /// Adds a method.
    pub fn method<F, P, M>(self, name: impl Into<String>, method: F) -> Class<T>
    where
        F: Method<T, P, Output: Outcome<M>>,
        P: DeserializeOwned + Send,
    {
        self.with(name, Kind::Function(Role::Method), Body::method(method))
    }

    /// Adds a method that is like an [async function](crate::Module::async_function). It takes an `Instance<T>` first.
    pub fn async_method<F, P, M>(self, name: impl Into<String>, method: F) -> Class<T>
    where
        F: Function<P, Output: Future<Output: Outcome<M>> + Send>,
        P: DeserializeOwned + Send + 'static,
    {
        self.with(name, Kind::Function(Role::Method), Body::asynchronous(method))
    }

    /// Adds an attribute that Python code can read.
    pub fn getter<R: Outcome<M>, M>(
        self,
        name: impl Into<String>,
        get: impl Fn(&T) -> R + Send + Sync + 'static,
    ) -> Class<T> {
        self.with(name, Kind::Getter, Body::detached(move |(this,): (Instance<T>,)| get(&this).write()))
    }

    /// Adds an attribute that Python code can assign to.
    pub fn setter<V: DeserializeOwned + Send, R: Outcome<M>, M>(
        self,
        name: impl Into<String>,
        set: impl Fn(&T, V) -> R + Send + Sync + 'static,
    ) -> Class<T> {
        self.with(name, Kind::Setter, Body::method(set))
    }
}

impl Definition {
    pub(super) fn create(&self, module: &str, class_name: &str, t: &mut Thread) -> PyResult<Value> {
        let namespace = Dict::new();
        namespace.set_str("__slots__", Tuple::of([name!("__weakref__").into()]), t)?;
        for (name, kind, body) in &self.members {
            let value = match kind {
                Kind::Function(Role::Constructor) => body.to_function(class_name.to_owned(), Role::Constructor),
                Kind::Function(role) => body.to_function(format!("{class_name}.{name}"), *role),
                Kind::Getter | Kind::Setter => {
                    let accessors = [Kind::Getter, Kind::Setter].map(|wanted| {
                        let found = self.members.iter().rfind(|(other, kind, _)| other == name && *kind == wanted);
                        found.map(|(.., body)| body.to_function(format!("{class_name}.{name}"), Role::Method)).into()
                    });
                    Property::class().as_value().call(&accessors, t)?
                }
            };
            namespace.insert(Str::intern(name.as_str()), value, t)?;
        }
        let class = new_class(module, class_name, HostObject::class().into(), namespace, t)?;
        instance::register(self.contents, class.convert(t)?, t);
        Ok(class)
    }
}

impl<T> Clone for Class<T> {
    fn clone(&self) -> Self {
        Class { name: self.name.clone(), definition: self.definition.clone(), contents: PhantomData }
    }
}

impl<T> fmt::Debug for Class<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let members: Vec<_> = self.definition.members.iter().map(|(name, ..)| name).collect();
        formatter.debug_struct("Class").field("name", &self.name).field("members", &members).finish()
    }
}
