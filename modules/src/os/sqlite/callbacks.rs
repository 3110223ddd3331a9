//! What SQLite calls: the program's functions and hooks, and the runtime's polls, waits and gates.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use parking_lot::Mutex;
use pyweft_objects::Name;
use pyweft_objects::prelude::*;
use pyweft_objects::text::decode;
use pyweft_objects::thread::{deadline_after, with_lent_thread};
use pyweft_sqlite::constants::SQLITE_DENY;
use pyweft_sqlite::{Data, Host, Method, Reply};
use smallvec::SmallVec;

use super::Registry;
use super::adapting::{data_of, storable};
use super::errors::{DataError, misuse};
use super::link::{Link, Visits};
use crate::os::descriptors::Descriptors;

/// A function's lower-case name and its arity. A collation has no arity.
type Key = (Vec<u8>, Option<i32>);

/// The program's callables for one database. They stay out of SQLite, so that the collector sees them.
#[derive(Trace)]
pub struct Hooks {
    pub authorizer: Slot,
    pub progress_handler: Slot,
    pub tracer: Slot,
    /// Functions and collations, at the numbers that SQLite knows them by.
    callables: Ref<List>,
    #[trace(skip)]
    numbers: Mutex<HashMap<Key, usize>>,
    /// The instances of the aggregates that are running, by the number of their group of rows.
    groups: Ref<Dict>,
    last_group: AtomicU64,
}

impl Hooks {
    pub fn new() -> Hooks {
        Hooks {
            authorizer: Slot::empty(),
            progress_handler: Slot::empty(),
            tracer: Slot::empty(),
            callables: List::empty(),
            numbers: Mutex::default(),
            groups: Dict::new(),
            last_group: 0.into(),
        }
    }

    /// The number for a function or collation. One that replaces another gets its number. Call this with the link's
    /// lock.
    pub fn number_for(&self, name: &[u8], arity: Option<i32>, t: &mut Thread) -> PyResult<usize> {
        let key = (name.to_ascii_lowercase(), arity);
        if let Some(known) = self.numbers.lock().get(&key) {
            return Ok(*known);
        }
        let number = self.callables.len();
        self.callables.push(Value::NONE, t)?;
        self.numbers.lock().insert(key, number);
        Ok(number)
    }

    pub fn store(&self, number: usize, callable: Value, t: &mut Thread) -> PyResult<()> {
        self.callables.lock(t).map(|mut callables| drop(callables.replace(number, callable)))
    }

    pub fn clear(&self, t: &mut Thread) -> PyResult<()> {
        [&self.authorizer, &self.progress_handler, &self.tracer].iter().for_each(|hook| drop(hook.take(t)));
        self.callables.lock(t)?.clear();
        self.groups.clear(t)
    }

    fn callable(&self, number: usize) -> Value {
        self.callables.get(number).unwrap_or(Value::NONE)
    }
}

pub struct Callbacks {
    /// Set while the innermost visit has an exception to raise.
    is_stopping: AtomicBool,
    may_use_files: bool,
    has_asked_for_files: AtomicBool,
    descriptors: Descriptors,
}

/// Whether an exception is meant to end the program's work, and so must not be turned into a database error.
fn is_interrupt(raised: &Raised) -> bool {
    raised.exception().is_interrupt()
        || raised.is::<exceptions::Cancelled>()
        || raised.is::<exceptions::KeyboardInterrupt>()
}

/// Deals with an exception in a callback that SQLite will report in its own words. An interrupt is returned as `Err`.
fn report(raised: Raised, callable: &Value, t: &mut Thread) -> PyResult<()> {
    if is_interrupt(&raised) {
        return Err(raised);
    }
    if t.state::<Registry>().reports_callback_errors.load(Relaxed) {
        let name = callable.repr(t).catch::<exceptions::Exception>()?;
        let name = name.map_or_else(|| "<object repr() failed>".to_owned(), |name| name.to_string());
        t.report_unraisable(raised, format!("Exception ignored on sqlite3 callback {name}"), None);
    }
    Ok(())
}

fn fail(reply: &Reply<'_>, message: &str, raised: Raised, callable: &Value, t: &mut Thread) -> PyResult<()> {
    match () {
        () if raised.is::<exceptions::MemoryError>() => reply.fail_for_memory(),
        () if raised.is::<exceptions::OverflowError>() => reply.fail_as_too_big(),
        () => reply.fail(message),
    }
    report(raised, callable, t)
}

fn text_of(bytes: &[u8], t: &mut Thread) -> PyResult<Value> {
    match str::from_utf8(bytes) {
        Ok(text) => Str::new(text).map(Value::from),
        Err(_) => decode(bytes, "utf-8", "strict", t).map(Value::from),
    }
}

#[inline(always)]
fn with_values<R>(
    arguments: &[Data<'_>],
    t: &mut Thread,
    body: impl FnOnce(&[Value], &mut Thread) -> PyResult<R>,
) -> PyResult<R> {
    let mut values = SmallVec::<[Value; 4]>::new();
    for data in arguments {
        values.push(match *data {
            Data::Null => Value::NONE,
            Data::Integer(number) => number.into(),
            Data::Real(number) => number.into(),
            Data::Text(bytes) => text_of(bytes, t)?,
            Data::Blob(bytes) => Bytes::new(bytes)?.into(),
        });
    }
    body(&values, t)
}

fn give(reply: &Reply<'_>, result: Value, t: &mut Thread) -> PyResult<()> {
    let result = storable(result, t)?.map_err(|refused| {
        misuse(format!("User-defined functions cannot return '{}' values to SQLite", refused.type_name()))
    })?;
    data_of(&result).map(|data| reply.give(data))
}

fn name_of(method: Method) -> Name {
    match method {
        Method::Step => name!("step"),
        Method::Inverse => name!("inverse"),
        Method::Value => name!("value"),
        Method::Finalize => name!("finalize"),
    }
}

/// Runs a method of an aggregate's instance. The error has the end of the message for SQLite.
fn run_method(
    instance: &Value,
    method: Method,
    arguments: &[Data<'_>],
    reply: &Reply<'_>,
    t: &mut Thread,
) -> Result<(), (&'static str, Raised)> {
    let found = instance.get_method(name_of(method), t).map_err(|raised| ("not defined", raised))?;
    let mut call = || {
        let result = with_values(arguments, t, |values, t| found.call(instance, Args::positional_only(values), t))?;
        if matches!(method, Method::Value | Method::Finalize) { give(reply, result, t) } else { Ok(()) }
    };
    call().map_err(|raised| ("raised error", raised))
}

impl Callbacks {
    pub fn new(may_use_files: bool, t: &Thread) -> Callbacks {
        let descriptors = Descriptors::of(t);
        Callbacks { is_stopping: false.into(), may_use_files, has_asked_for_files: false.into(), descriptors }
    }

    /// Resets the state of a visit, and returns whether SQLite asked for a file during it.
    #[inline]
    pub fn end_visit(&self) -> bool {
        self.is_stopping.store(false, Relaxed);
        self.has_asked_for_files.load(Relaxed) && self.has_asked_for_files.swap(false, Relaxed)
    }

    /// Runs `body` attached. If it raises, the visit ends with that exception, and its later callbacks are skipped.
    fn attached<R>(&self, body: impl FnOnce(&Link, &mut Thread) -> PyResult<R>) -> Option<R> {
        if self.is_stopping() { None } else { self.attached_anyway(body) }
    }

    fn attached_anyway<R>(&self, body: impl FnOnce(&Link, &mut Thread) -> PyResult<R>) -> Option<R> {
        with_lent_thread(|t| {
            let t = t?;
            let link = t.lasting_local::<Visits>().0.last()?.link.clone();
            let was_stopping = self.is_stopping();
            let result = body(&link, t);
            link.settle_memory();
            link.renew_allowance(t);
            // Otherwise the flag must be set again, since a visit from inside the callback clears it.
            if result.is_ok() && !was_stopping {
                return result.ok();
            }
            let raised = &mut t.lasting_local::<Visits>().0.last_mut()?.raised;
            let result = result.map_err(|new| _ = raised.get_or_insert(new)).ok();
            self.is_stopping.store(raised.is_some(), Relaxed);
            result
        })
    }
}

impl Host for Callbacks {
    fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }

    fn may_use_files(&self) -> bool {
        self.has_asked_for_files.store(true, Relaxed);
        self.may_use_files
    }

    fn reserve_descriptor(&self) -> Option<Box<dyn Send>> {
        Some(Box::new(self.descriptors.reserve().ok()?))
    }

    fn has_memory_for(&self, bytes: usize) -> bool {
        memory::is_under_ceiling(bytes)
    }

    fn poll(&self) {
        self.attached(|link, t| {
            link.settle_memory();
            t.poll()
        });
    }

    fn sleep(&self, length: Duration) {
        self.attached(|_, t| t.sleep_until(deadline_after(length)));
    }

    fn call(&self, function: usize, arguments: &[Data<'_>], reply: Reply<'_>) {
        let outcome = self.attached(|link, t| {
            let function = link.hooks.callable(function);
            with_values(arguments, t, |values, t| function.call(values, t))
                .and_then(|result| give(&reply, result, t))
                .or_else(|raised| fail(&reply, "user-defined function raised exception", raised, &function, t))
        });
        if outcome.is_none() {
            reply.fail("interrupted");
        }
    }

    fn aggregate(&self, function: usize, method: Method, group: &mut u64, arguments: &[Data<'_>], reply: Reply<'_>) {
        let is_stopping = self.is_stopping();
        // Even a stopped statement must release its instances.
        let outcome = self.attached_anyway(|Link { hooks, .. }, t| {
            let refuse = |name: &str, problem: &str, raised: Raised, t: &mut Thread| {
                let message = format!("user-defined aggregate's '{name}' method {problem}");
                fail(&reply, &message, raised, &hooks.callable(function), t)
            };
            let instance = match method {
                Method::Finalize => hooks.groups.remove(&(*group).into(), t)?,
                _ => hooks.groups.get(&(*group).into(), t)?,
            };
            let instance = match instance {
                _ if is_stopping => return Ok(()),
                Some(instance) => instance,
                None if method == Method::Finalize => return Ok(()),
                None => match hooks.callable(function).call0(t) {
                    Ok(instance) => {
                        *group = hooks.last_group.fetch_add(1, Relaxed) + 1;
                        hooks.groups.insert(*group, &instance, t)?;
                        instance
                    }
                    Err(raised) => return refuse("__init__", "raised error", raised, t),
                },
            };
            run_method(&instance, method, arguments, &reply, t)
                .or_else(|(problem, raised)| refuse(&name_of(method).to_string(), problem, raised, t))
        });
        if is_stopping || outcome.is_none() {
            reply.fail("interrupted");
        }
    }

    fn compare(&self, collation: usize, first: &[u8], second: &[u8]) -> Option<Ordering> {
        self.attached(|link, t| {
            let order = link.hooks.callable(collation).call2(&text_of(first, t)?, &text_of(second, t)?, t)?;
            // As in CPython, a result that is not an integer means that the texts are equal.
            Ok(order.to_clamped_isize(t).catch::<exceptions::TypeError>()?.unwrap_or(0).cmp(&0))
        })
    }

    fn authorize(&self, action: i32, details: [Option<&[u8]>; 4]) -> i32 {
        let verdict = self.attached(|link, t| {
            let authorizer = link.hooks.authorizer.get_or_none();
            let [first, second, schema, trigger] = details.map(|detail| detail.map_or(Data::Null, Data::Text));
            let mut ask = || {
                let arguments = [Data::Integer(action.into()), first, second, schema, trigger];
                let verdict = with_values(&arguments, t, |values, t| authorizer.call(values, t))?;
                if verdict.is_int() { verdict.convert(t) } else { Ok(SQLITE_DENY) }
            };
            ask().or_else(|raised| report(raised, &authorizer, t).map(|()| SQLITE_DENY))
        });
        verdict.unwrap_or(SQLITE_DENY)
    }

    fn prepare_to_attach(&self, name: &[u8]) {
        self.attached(|link, t| {
            link.prepare_to_attach(name, t);
            Ok(())
        });
    }

    fn report_progress(&self) -> bool {
        let must_stop = self.attached(|link, t| {
            let handler = link.hooks.progress_handler.get_or_none();
            (handler.call0(t).and_then(|result| result.is_true(t)))
                .or_else(|raised| report(raised, &handler, t).map(|()| true))
        });
        must_stop.unwrap_or(true)
    }

    fn trace(&self, written: &[u8], expanded: pyweft_sqlite::Result<&[u8]>) {
        self.attached(|link, t| {
            let tracer = link.hooks.tracer.get_or_none();
            if expanded.is_err() {
                report(Raised::new::<DataError>("Expanded SQL string exceeds the maximum string length"), &tracer, t)?;
            }
            match text_of(expanded.unwrap_or(written), t).and_then(|sql| tracer.call1(&sql, t)) {
                // This hook cannot stop the statement, so the interrupt is queued again.
                Err(raised) if raised.exception().is_interrupt() => t.report_unraisable(raised, "", None),
                Err(raised) => report(raised, &tracer, t)?,
                Ok(_) => {}
            }
            Ok(())
        });
    }
}
