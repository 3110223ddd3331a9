//! Context variables.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use crate::builtins::GenericAlias;
use crate::exceptions::LookupError;
use crate::prelude::*;

/// The values that context variables have in one task.
#[derive(Trace)]
#[class(module = "_contextvars", weakrefs, unhashable, methods)]
pub struct Context {
    /// A dictionary, which is copied before a change if anything else can see it.
    values: Slot,
    is_entered: AtomicBool,
}

/// The context that a thread is in.
#[derive(Default)]
struct Current(Option<Ref<Context>>);

impl Context {
    fn holding(values: Ref<Dict>) -> Ref<Context> {
        Ref::new(Context { values: Slot::new(values), is_entered: false.into() })
    }

    pub fn current(t: &mut Thread) -> Ref<Context> {
        t.local::<Current>().0.get_or_insert_with(|| Context::holding(Dict::new())).clone()
    }

    /// The value of the one variable in which native code keeps its `T`. `find` reads it, and is called again only
    /// once the thread has changed its context or moved to another.
    #[inline(always)]
    pub fn remembered<T: Payload>(t: &mut Thread, find: fn(&mut Thread) -> PyResult<Ref<T>>) -> PyResult<Ref<T>> {
        if let Some(known) = t.context_memo().as_ref().and_then(|memo| memo.downcast::<T>()) {
            return Ok(known.clone());
        }
        let found = find(t)?;
        *t.context_memo() = Some(found.as_value().clone());
        Ok(found)
    }

    /// Runs `body` inside this context.
    pub fn enter<R>(this: &Ref<Self>, t: &mut Thread, body: impl FnOnce(&mut Thread) -> PyResult<R>) -> PyResult<R> {
        if this.is_entered.swap(true, AcqRel) {
            return Err(runtime_error(format!(
                "cannot enter context: {} is already entered",
                this.as_value().repr(t)?
            )));
        }
        let outer = t.local::<Current>().0.replace(this.clone());
        *t.context_memo() = None;
        let result = body(t);
        *t.context_memo() = None;
        t.local::<Current>().0 = outer;
        this.is_entered.store(false, Release);
        result
    }

    fn snapshot(&self) -> Ref<Dict> {
        self.values.get_as().unwrap_or_else(Dict::new)
    }

    fn find(&self, variable: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        if !variable.is_a::<ContextVar>() {
            return Err(type_error(format!("a ContextVar key was expected, got {}", variable.repr(t)?)));
        }
        self.snapshot().get_hashed(variable, variable.identity_hash(), t)
    }

    /// Sets or removes a value, and gives back the old one. Only the thread that is in a context changes it.
    fn assign(&self, variable: &Value, value: Option<Value>, t: &mut Thread) -> PyResult<Option<Value>> {
        let mut values = self.snapshot();
        if values.as_value().is_shared() || values.as_value().reference_count() > 2 {
            values = values.duplicate(t)?;
        }
        let old = match value {
            Some(value) => values.insert_hashed(variable.clone(), variable.identity_hash(), value, t)?,
            None => values.remove(variable, t)?,
        };
        self.values.set(values, t);
        *t.context_memo() = None;
        Ok(old)
    }

    fn view(&self, class: &Type, item: fn((Value, Value)) -> Value) -> PyResult<Ref<ContextIterator>> {
        let mut items: Vec<_> = self.snapshot().items().map(item).collect();
        items.reverse();
        Ref::with_class(class, ContextIterator { count: items.len(), remaining: Locked::new(items) })
    }
}

#[methods]
impl Context {
    fn __new__(_: &Ref<Type>, args: Args<'_>) -> PyResult<Ref<Self>> {
        if !args.is_empty() {
            return Err(type_error("Context() does not accept any arguments"));
        }
        Ok(Context::holding(Dict::new()))
    }

    /// Call a function inside this context, and give its result.
    fn run(this: &Ref<Self>, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let (function, args) =
            args.split_first().ok_or_else(|| type_error("run() missing 1 required positional argument"))?;
        Context::enter(this, t, |t| function.call_with(args, t))
    }

    /// Make an independent context with the same values.
    pub fn copy(&self) -> Ref<Context> {
        Context::holding(self.snapshot())
    }

    /// Give the variable's value in this context, or else `default`.
    fn get(&self, key: &Value, #[default(Value::NONE)] default: Value, t: &mut Thread) -> PyResult<Value> {
        Ok(self.find(key, t)?.unwrap_or(default))
    }

    /// Iterate over the variables that are set.
    fn keys(&self) -> PyResult<Ref<ContextIterator>> {
        self.view(ContextIterator::class(), |(variable, _)| variable)
    }

    /// Iterate over the values.
    fn values(&self) -> PyResult<Ref<ContextIterator>> {
        self.view(ContextValues::class(), |(_, value)| value)
    }

    /// Iterate over pairs of a variable and its value.
    fn items(&self) -> PyResult<Ref<ContextIterator>> {
        self.view(ContextItems::class(), Value::from)
    }

    fn __iter__(&self) -> PyResult<Ref<ContextIterator>> {
        self.keys()
    }

    fn __len__(&self) -> usize {
        self.snapshot().len()
    }

    fn __getitem__(&self, key: &Value, t: &mut Thread) -> PyResult<Value> {
        self.find(key, t)?.ok_or_else(|| key_error(key))
    }

    fn __contains__(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        Ok(self.find(key, t)?.is_some())
    }

    fn __eq__(&self, other: &Value, t: &mut Thread) -> PyResult<Value> {
        let Some(other) = other.downcast::<Context>() else { return Ok(Value::NOT_IMPLEMENTED) };
        Ok(self.snapshot().as_value().equals(other.snapshot().as_value(), t)?.into())
    }
}

#[derive(Trace)]
#[class(name = "keys", subclassable, methods)]
pub struct ContextIterator {
    count: usize,
    /// Last first.
    remaining: Locked<Vec<Value>>,
}

#[class(name = "values", base = ContextIterator)]
struct ContextValues;

#[class(name = "items", base = ContextIterator)]
struct ContextItems;

#[methods]
impl ContextIterator {
    fn __iter__(this: &Value) -> &Value {
        this
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        Ok(self.remaining.update((), t, |remaining, ()| remaining.pop()))
    }

    fn __len__(&self) -> usize {
        self.count
    }
}

/// A variable with a separate value in each context.
#[derive(Trace)]
#[class(module = "_contextvars", methods)]
pub struct ContextVar {
    name: Ref<Str>,
    default: Option<Value>,
}

impl ContextVar {
    pub fn new(name: Name) -> Ref<ContextVar> {
        Ref::new(ContextVar { name: name.clone(), default: None })
    }

    /// The value in the current context, whatever the default.
    pub fn current_value(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Value>> {
        Context::current(t).find(this.as_value(), t)
    }
}

#[methods]
impl ContextVar {
    fn __new__(
        _: &Ref<Type>,
        name: &Value,
        #[keyword_only] default: Option<Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let name = name.downcast::<Str>().ok_or_else(|| type_error("context variable name must be a str"))?.clone();
        name.as_value().hash(t)?;
        Ok(Ref::new(ContextVar { name, default }))
    }

    #[class_method]
    fn __class_getitem__(class: &Ref<Type>, args: &Value, t: &mut Thread) -> PyResult<Value> {
        GenericAlias::of(class, args, t)
    }

    #[getter]
    fn name(&self) -> &Ref<Str> {
        &self.name
    }

    /// Give the value in the current context, or else `default`, or else the variable's own default.
    fn get(this: &Ref<Self>, default: Option<Value>, t: &mut Thread) -> PyResult<Value> {
        let value = ContextVar::current_value(this, t)?.or(default).or_else(|| this.default.clone());
        value.ok_or_else(|| Raised::with_args(LookupError::class(), Tuple::of([this.into()])))
    }

    /// Set the value in the current context. `reset` undoes this with the token that is returned.
    fn set(this: &Ref<Self>, value: Value, t: &mut Thread) -> PyResult<Ref<Token>> {
        let context = Context::current(t);
        let old_value = context.assign(this.as_value(), Some(value), t)?;
        Ok(Ref::new(Token { context, variable: this.clone(), old_value, is_used: false.into() }))
    }

    /// Go back to the value from before the `set` that made `token`.
    fn reset(this: &Ref<Self>, token: &Value, t: &mut Thread) -> PyResult<()> {
        let Some(data) = token.downcast::<Token>() else {
            return Err(type_error(format!("expected an instance of Token, got {}", token.repr(t)?)));
        };
        if data.is_used.load(Relaxed) {
            return Err(runtime_error(format!("{} has already been used once", token.repr(t)?)));
        }
        if !data.variable.is(this) {
            return Err(value_error(format!("{} was created by a different ContextVar", token.repr(t)?)));
        }
        if !data.context.is(&Context::current(t)) {
            return Err(value_error(format!("{} was created in a different Context", token.repr(t)?)));
        }
        data.is_used.store(true, Relaxed);
        data.context.assign(this.as_value(), data.old_value.clone(), t).map(drop)
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<String> {
        let default = this.default.as_ref().map(|default| default.repr(t)).transpose()?;
        let default = default.map(|default| format!(" default={default}")).unwrap_or_default();
        Ok(format!("<ContextVar name={}{default} at {:#x}>", this.name.as_value().repr(t)?, this.as_value().id()))
    }
}

/// Undoes one `ContextVar.set`.
#[derive(Trace)]
#[class(module = "_contextvars", unhashable, methods)]
pub struct Token {
    context: Ref<Context>,
    variable: Ref<ContextVar>,
    old_value: Option<Value>,
    is_used: AtomicBool,
}

#[class(name = "MISSING", module = "Token", methods)]
struct Missing;

#[methods]
impl Missing {
    fn __repr__(_: &Value) -> &'static str {
        "<Token.MISSING>"
    }
}

#[derive(Trace)]
struct TheMissing(Value);

impl Default for TheMissing {
    fn default() -> Self {
        TheMissing(Missing::class().blank_instance())
    }
}

#[methods]
impl Token {
    fn __new__(_: &Ref<Type>, _args: Args<'_>) -> PyResult<()> {
        Err(runtime_error("Tokens can only be created by ContextVars"))
    }

    #[class_method]
    fn __class_getitem__(class: &Ref<Type>, args: &Value, t: &mut Thread) -> PyResult<Value> {
        GenericAlias::of(class, args, t)
    }

    #[class_attribute]
    #[rename("MISSING")]
    fn missing(t: &mut Thread) -> Value {
        t.state::<TheMissing>().0.clone()
    }

    #[getter]
    fn var(&self) -> &Ref<ContextVar> {
        &self.variable
    }

    #[getter]
    fn old_value(&self, t: &mut Thread) -> Value {
        self.old_value.clone().unwrap_or_else(|| Token::missing(t))
    }

    fn __enter__(this: &Value) -> &Value {
        this
    }

    fn __exit__(this: &Ref<Self>, _type: &Value, _value: &Value, _traceback: &Value, t: &mut Thread) -> PyResult<()> {
        ContextVar::reset(&this.variable, this.as_value(), t)
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<String> {
        let used = if this.is_used.load(Relaxed) { " used" } else { "" };
        Ok(format!("<Token{used} var={} at {:#x}>", this.variable.as_value().repr(t)?, this.as_value().id()))
    }
}
