//! Rust types as Python classes.

use std::any::{TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use pyweft_objects::Class as _;
use pyweft_objects::builtins::{Property, StaticMethod};
use pyweft_objects::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::body::{Body, Waiting};
use super::callable::{Callable, Role};
use super::declaration::Declaration;
use super::function::HostFunction;
use super::instance::{self, HostObject};
use super::module::{Variable, new_class};
use crate::error::Failure;
use crate::signature::{Constructed, Function, Method, Outcome};

/// A Python class whose instances hold a `T`. The attribute [`class`](macro@crate::class) makes one from an `impl` block.
///
/// Python threads run in parallel, so methods get `&T`: keep what changes in a `Mutex` or an atomic. Otherwise they
/// are like a [`Module`](crate::Module)'s functions, and a name may come with its parameters. Special methods such as
/// `__len__` and `__repr__` work, and an operator gives `NotImplemented` for an operand of another type.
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
    /// Its parameters are the constructor's.
    pub(super) declaration: Declaration,
    pub(super) definition: Definition,
    contents: PhantomData<fn(T) -> T>,
}

#[derive(Clone)]
pub(super) struct Definition {
    contents: TypeId,
    pub contents_name: &'static str,
    pub members: Vec<(Arc<Declaration>, Member)>,
}

#[derive(Clone)]
pub(super) enum Member {
    Constructor(Body),
    Function(Role, Body),
    Getter(Body),
    Setter(Body),
    Value(Variable),
}

impl<T: Send + Sync + 'static> Class<T> {
    /// A class with no members. The name may come with the constructor's parameters, as in `"Cart(owner, limit=10)"`.
    ///
    /// Without a constructor, only the host can make instances, by passing an [`Instance`](crate::Instance).
    pub fn new(name: impl Into<String>) -> Class<T> {
        let definition =
            Definition { contents: TypeId::of::<T>(), contents_name: type_name::<T>(), members: Vec::new() };
        Class { declaration: Declaration::parse(name), definition, contents: PhantomData }
    }

    fn with(mut self, declaration: Declaration, member: Member) -> Class<T> {
        self.definition.members.push((Arc::new(declaration), member));
        self
    }

    /// Lets Python code call the class.
    pub fn constructor<F, P, M>(self, function: F) -> Class<T>
    where
        F: Function<P, Output: Constructed<T, M>>,
        P: DeserializeOwned + Send,
    {
        self.with(Declaration::named("__new__"), Member::Constructor(Body::constructor(function)))
    }

    /// Adds a method.
    pub fn method<F, P, M>(self, name: impl Into<String>, method: F) -> Class<T>
    where
        F: Method<T, P, Output: Outcome<M>>,
        P: DeserializeOwned + Send,
    {
        self.with(Declaration::parse_method(name), Member::Function(Role::Method, Body::method(method)))
    }

    /// Adds a method that takes an `Instance<T>` first, which it can keep, or return as `__enter__` does.
    pub fn instance_method<F, P, M>(self, name: impl Into<String>, method: F) -> Class<T>
    where
        F: Function<P, Output: Outcome<M>>,
        P: DeserializeOwned + Send,
    {
        self.with(
            Declaration::parse_method(name),
            Member::Function(Role::Method, Body::detached(method).with_receiver()),
        )
    }

    /// Adds a method that is like an [async function](crate::Module::async_function). It takes an `Instance<T>` first.
    pub fn async_method<F, P, M>(self, name: impl Into<String>, method: F) -> Class<T>
    where
        F: Function<P, Output: Future<Output: Outcome<M>> + Send>,
        P: DeserializeOwned + Send + 'static,
    {
        self.with(
            Declaration::parse_method(name),
            Member::Function(Role::Method, Body::asynchronous(method, Waiting::Blocked).with_receiver()),
        )
    }

    /// Adds a method that Python [awaits](crate::Module::coroutine_function). It takes an `Instance<T>` first.
    pub fn coroutine_method<F, P, M>(self, name: impl Into<String>, method: F) -> Class<T>
    where
        F: Function<P, Output: Future<Output: Outcome<M>> + Send>,
        P: DeserializeOwned + Send + 'static,
    {
        self.with(
            Declaration::parse_method(name),
            Member::Function(Role::Method, Body::asynchronous(method, Waiting::Awaited).with_receiver()),
        )
    }

    /// Adds a method that takes no instance.
    pub fn static_method<F, P, M>(self, name: impl Into<String>, method: F) -> Class<T>
    where
        F: Function<P, Output: Outcome<M>>,
        P: DeserializeOwned + Send,
    {
        self.with(Declaration::parse(name), Member::Function(Role::Plain, Body::detached(method)))
    }

    /// Adds a static method that is like an [async function](crate::Module::async_function).
    pub fn static_async_method<F, P, M>(self, name: impl Into<String>, method: F) -> Class<T>
    where
        F: Function<P, Output: Future<Output: Outcome<M>> + Send>,
        P: DeserializeOwned + Send + 'static,
    {
        self.with(Declaration::parse(name), Member::Function(Role::Plain, Body::asynchronous(method, Waiting::Blocked)))
    }

    /// Adds a static method that Python [awaits](crate::Module::coroutine_function).
    pub fn static_coroutine_method<F, P, M>(self, name: impl Into<String>, method: F) -> Class<T>
    where
        F: Function<P, Output: Future<Output: Outcome<M>> + Send>,
        P: DeserializeOwned + Send + 'static,
    {
        self.with(Declaration::parse(name), Member::Function(Role::Plain, Body::asynchronous(method, Waiting::Awaited)))
    }

    /// Adds an attribute that Python code can read.
    pub fn getter<R: Outcome<M>, M>(
        self,
        name: impl Into<String>,
        get: impl Fn(&T) -> R + Send + Sync + 'static,
    ) -> Class<T> {
        self.with(Declaration::parse_method(name), Member::Getter(Body::method(get)))
    }

    /// Adds an attribute that Python code can assign to.
    pub fn setter<V: DeserializeOwned + Send, R: Outcome<M>, M>(
        self,
        name: impl Into<String>,
        set: impl Fn(&T, V) -> R + Send + Sync + 'static,
    ) -> Class<T> {
        self.with(Declaration::parse_method(name), Member::Setter(Body::method(set)))
    }

    /// Adds a variable of the class. Each interpreter gets its own copy.
    pub fn value(self, name: impl Into<String>, value: impl Serialize) -> Class<T> {
        self.with(Declaration::named(name), Member::Value(Variable::new(value)))
    }

    /// Sets the docstring of the member that was added last. Before any, or after the constructor, sets the class's.
    pub fn doc(mut self, text: impl Into<String>) -> Class<T> {
        self.last_declaration().doc = Some(text.into());
        self
    }

    /// Gives the default of a parameter that is written `name=...` in the signature that [`doc`](Self::doc) would
    /// describe.
    pub fn default_value(mut self, parameter: &str, value: impl Serialize) -> Class<T> {
        self.last_declaration().set_default(parameter, &value);
        self
    }

    fn last_declaration(&mut self) -> &mut Declaration {
        match self.definition.members.last_mut() {
            None | Some((_, Member::Constructor(_))) => &mut self.declaration,
            Some((last, _)) => Arc::make_mut(last),
        }
    }
}

impl Definition {
    /// Says what is wrong with any signature. `class` is the class's own declaration.
    pub fn check(&self, class: &Declaration) -> Result<(), String> {
        let mut constructor_arity = None;
        for (declaration, member) in &self.members {
            let checked = match member {
                Member::Constructor(body) => {
                    constructor_arity = Some(body.declared_types().len());
                    Ok(())
                }
                Member::Function(_, body) | Member::Getter(body) | Member::Setter(body) => {
                    declaration.check(Some(body.declared_types().len()))
                }
                Member::Value(_) => declaration.check(None),
            };
            checked.map_err(|fault| format!("{}.{fault}", class.name))?;
        }
        class.check(constructor_arity)
    }

    /// The getter and the setter of the attribute `name`.
    pub fn accessors(&self, owner: (&str, Option<&str>), name: &str) -> [Option<Callable>; 2] {
        let mut found = [None, None];
        for (declaration, member) in self.members.iter().filter(|(declaration, _)| declaration.name == name) {
            if let Member::Getter(body) | Member::Setter(body) = member {
                let place = usize::from(matches!(member, Member::Setter(_)));
                found[place] = Some(Callable::new(owner, declaration, Role::Method, body));
            }
        }
        found
    }

    pub fn create(&self, module: &str, class: &Arc<Declaration>, t: &mut Thread) -> PyResult<Value> {
        let (namespace, owner) = (Dict::new(), (module, Some(class.name.as_str())));
        namespace.set_str("__slots__", Tuple::of([name!("__weakref__").into()]), t)?;
        for (declaration, member) in &self.members {
            let value = match member {
                Member::Constructor(body) => HostFunction::create(Callable::new(owner, class, Role::Constructor, body)),
                Member::Function(role, body) => {
                    match HostFunction::create(Callable::new(owner, declaration, *role, body)) {
                        function if *role == Role::Plain => StaticMethod::class().as_value().call1(&function, t)?,
                        method => method,
                    }
                }
                Member::Getter(_) | Member::Setter(_) => {
                    let accessors = self.accessors(owner, &declaration.name);
                    Property::class().as_value().call(&accessors.map(|it| it.map(HostFunction::create).into()), t)?
                }
                Member::Value(_) => continue,
            };
            namespace.insert(Str::intern(declaration.name.as_str()), value, t)?;
        }
        let class = new_class(module, class, HostObject::class().into(), namespace, t)?;
        instance::register(self.contents, self.contents_name, class.convert(t)?, t);
        Ok(class)
    }

    pub fn assign_values(&self, class: &Value, class_name: &str, t: &mut Thread) -> Result<(), Failure> {
        self.members.iter().try_for_each(|(declaration, member)| match member {
            Member::Value(variable) => variable.assign(class, class_name, &declaration.name, t),
            _ => Ok(()),
        })
    }
}

impl<T> Clone for Class<T> {
    fn clone(&self) -> Self {
        Class { declaration: self.declaration.clone(), definition: self.definition.clone(), contents: PhantomData }
    }
}

impl<T> fmt::Debug for Class<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let members: Vec<_> = self.definition.members.iter().map(|(declaration, _)| &declaration.name).collect();
        formatter.debug_struct("Class").field("name", &self.declaration.name).field("members", &members).finish()
    }
}
