//! How a program gives a connection its functions, collations and hooks.

use std::sync::Arc;

use pyweft_objects::prelude::*;
use pyweft_sqlite::constants::SQLITE_LIMIT_FUNCTION_ARG;
use pyweft_sqlite::{Database, FunctionKind};

use super::callbacks::Hooks;
use super::connection::Connection;
use super::errors::misuse;
use super::link::Link;
use super::{CText, call_in};

/// Calls the method of the table `keyword_forms`, after a warning if any of its leading parameters `names` has a
/// keyword.
fn call_deprecating(this: &Value, method: &str, names: &[&str], args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
    if args.positional().len() < names.len() && args.has_keywords() {
        let (plural, names) = match names {
            [first, second, third] => ("s", format!("'{first}', '{second}' and '{third}'")),
            _ => ("", format!("'{}'", names.concat())),
        };
        t.warn::<exceptions::DeprecationWarning>(format!(
            "Passing keyword argument{plural} {names} to _sqlite3.Connection.{method}() is deprecated. \
             Parameter{plural} {names} will become positional-only in Python 3.15."
        ))?;
    }
    call_in(Connection::keyword_forms(), method, this, args, t)
}

impl Connection {
    /// Defines a function. `arity` comes with the name of its parameter.
    fn define(
        &self,
        name: CText,
        arity: (&str, i32),
        kind: FunctionKind,
        callable: Value,
        t: &mut Thread,
    ) -> PyResult<()> {
        let (link, (parameter, arity)) = (self.usable_link(t)?, arity);
        let most = link.inspect(t, |database| database.limit(SQLITE_LIMIT_FUNCTION_ARG, -1))?.unwrap_or(0);
        if !(-1..=most).contains(&arity) {
            return Err(misuse(format!("'{parameter}' must be between -1 and {most}, not {arity}")));
        }
        link.locked(t, |t| {
            let number = link.hooks.number_for(name.0.to_bytes(), Some(arity), t)?;
            Link::run(&link, t, |database| database.define_function(&name.0, arity, kind, number))?;
            link.hooks.store(number, callable, t)
        })
    }

    /// Sets or, given `None`, removes the hook in `slot`. `switch` tells SQLite which.
    fn set_hook(
        &self,
        slot: fn(&Hooks) -> &Slot,
        hook: Value,
        switch: impl FnOnce(&Arc<Database>, bool) -> pyweft_sqlite::Result<()> + Send,
        t: &mut Thread,
    ) -> PyResult<()> {
        let (link, is_on) = (self.usable_link(t)?, !hook.is_none());
        link.locked(t, |t| {
            Link::run(&link, t, |database| switch(database, is_on))?;
            slot(&link.hooks).replace(hook.unless_none(), t);
            Ok(())
        })
    }
}

#[methods(extending)]
impl Connection {
    /// create_function(name, narg, func, *, deterministic=False)
    ///
    /// Define an SQL function of `narg` arguments, or of any number if that is -1.
    fn create_function(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        call_deprecating(this, "create_function", &["name", "narg", "func"], args, t)
    }

    /// create_aggregate(name, n_arg, aggregate_class)
    ///
    /// Define an SQL aggregate from a class with the methods `step` and `finalize`.
    fn create_aggregate(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        call_deprecating(this, "create_aggregate", &["name", "n_arg", "aggregate_class"], args, t)
    }

    /// Define an SQL window function from a class with `step`, `inverse`, `value` and `finalize`. `None` removes it.
    fn create_window_function(
        &self,
        name: CText,
        num_params: i32,
        aggregate_class: Value,
        t: &mut Thread,
    ) -> PyResult<()> {
        let kind = if aggregate_class.is_none() { FunctionKind::Removed } else { FunctionKind::Window };
        self.define(name, ("num_params", num_params), kind, aggregate_class, t)
    }

    /// Define a collation from a function that compares two strings, and gives an integer. `None` removes it.
    fn create_collation(&self, name: CText, callback: Value, t: &mut Thread) -> PyResult<()> {
        let (link, is_kept) = (self.usable_link(t)?, !callback.is_none());
        if is_kept && !callback.is_callable(t) {
            return Err(type_error("parameter must be callable"));
        }
        link.locked(t, |t| {
            let number = link.hooks.number_for(name.0.to_bytes(), None, t)?;
            Link::run(&link, t, |database| database.define_collation(&name.0, is_kept.then_some(number)))?;
            link.hooks.store(number, callback, t)
        })
    }

    /// set_authorizer(authorizer_callback)
    ///
    /// Set the function that allows or denies each action of a statement as it is compiled.
    fn set_authorizer(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        call_deprecating(this, "set_authorizer", &["authorizer_callback"], args, t)
    }

    /// set_progress_handler(progress_handler, n)
    ///
    /// Set the function that is called about every `n` instructions. A true result ends the statement.
    fn set_progress_handler(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        call_deprecating(this, "set_progress_handler", &["progress_handler"], args, t)
    }

    /// set_trace_callback(trace_callback)
    ///
    /// Set the function that is given the text of each statement as it starts.
    fn set_trace_callback(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        call_deprecating(this, "set_trace_callback", &["trace_callback"], args, t)
    }
}

#[methods(keyword_forms)]
impl Connection {
    #[rename("create_function")]
    fn define_scalar(
        &self,
        #[named] name: CText,
        narg: i32,
        func: Value,
        #[keyword_only]
        #[default(false)]
        deterministic: bool,
        t: &mut Thread,
    ) -> PyResult<()> {
        self.define(name, ("narg", narg), FunctionKind::Scalar { is_deterministic: deterministic }, func, t)
    }

    #[rename("create_aggregate")]
    fn define_aggregate(
        &self,
        #[named] name: CText,
        n_arg: i32,
        aggregate_class: Value,
        t: &mut Thread,
    ) -> PyResult<()> {
        self.define(name, ("n_arg", n_arg), FunctionKind::Aggregate, aggregate_class, t)
    }

    #[rename("set_authorizer")]
    fn install_authorizer(&self, #[named] authorizer_callback: Value, t: &mut Thread) -> PyResult<()> {
        self.set_hook(
            |hooks| &hooks.authorizer,
            authorizer_callback,
            |database, is_on| database.set_authorizing(is_on),
            t,
        )
    }

    #[rename("set_progress_handler")]
    fn install_progress_handler(&self, #[named] progress_handler: Value, n: i32, t: &mut Thread) -> PyResult<()> {
        let switch = |database: &Arc<Database>, is_on| database.set_progress_interval(if is_on { n } else { 0 });
        self.set_hook(|hooks| &hooks.progress_handler, progress_handler, switch, t)
    }

    #[rename("set_trace_callback")]
    fn install_tracer(&self, #[named] trace_callback: Value, t: &mut Thread) -> PyResult<()> {
        self.set_hook(|hooks| &hooks.tracer, trace_callback, |database, is_on| database.set_tracing(is_on), t)
    }
}
