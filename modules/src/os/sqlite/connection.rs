//! `Connection`: opening, closing, cursors and settings.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize};

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::warnings;
use pyweft_objects::prelude::*;
use pyweft_sqlite::Database;
use pyweft_sqlite::constants::{SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, SWITCHES};

use super::cursor::Cursor;
use super::errors::{NotSupportedError, OperationalError, closed_database, misuse};
use super::link::Link;
use super::statement::Statement;
use super::transactions::{Autocommit, IsolationLevel, LEGACY};
use super::{CText, call_in, warn_about_positions};
use crate::os::posix::c_string;
use crate::support::audit;

/// A connection to an SQLite database.
#[derive(Default, Trace)]
#[class(module = "sqlite3", subclassable, finalizer, methods = [methods, transactions, extending, backups, blobs, exception_classes])]
pub struct Connection {
    /// Empty until `__init__` has succeeded.
    link: Slot,
    /// The only thread that may use the connection, or 0 for any, and the OS thread that it ran on.
    owner: AtomicU64,
    native_owner: AtomicU64,
    pub autocommit: AtomicI32,
    pub isolation_level: AtomicUsize,
    pub detect_types: AtomicI32,
    pub text_factory: Slot,
    row_factory: Slot,
}

impl Connection {
    #[inline]
    fn any_link(&self) -> PyResult<Ref<Link>> {
        self.link.get_as().ok_or_else(|| misuse("Base Connection.__init__ not called."))
    }

    #[inline]
    pub fn open_link(&self) -> PyResult<Ref<Link>> {
        self.any_link().and_then(|link| if link.is_closed.load(Relaxed) { Err(closed_database()) } else { Ok(link) })
    }

    #[inline]
    pub fn usable_link(&self, t: &Thread) -> PyResult<Ref<Link>> {
        self.check_thread(t).and_then(|()| self.open_link())
    }

    #[inline]
    pub fn check_thread(&self, t: &Thread) -> PyResult<()> {
        let (owner, state) = (self.owner.load(Relaxed), t.attachment.state());
        // Each call from the host has a new id, even on the same OS thread.
        if owner == 0 || owner == state.id() || self.native_owner.load(Relaxed) == state.native_id() {
            return Ok(());
        }
        Err(misuse(format!(
            "SQLite objects created in a thread can only be used in that same thread. The object was created in thread id \
             {owner} and this is thread id {}.",
            state.id()
        )))
    }

    #[inline]
    fn new_cursor(this: &Ref<Connection>) -> Ref<Cursor> {
        Ref::new(Cursor::new(Some(this), this.row_factory.get()))
    }

    fn limit(&self, category: i32, value: i32, t: &mut Thread) -> PyResult<i32> {
        let before = Link::run(&self.usable_link(t)?, t, |database| database.limit(category, value))?;
        before.ok_or_else(|| misuse("'category' is out of bounds"))
    }

    fn switch(&self, option: i32, value: Option<bool>, t: &mut Thread) -> PyResult<bool> {
        let link = self.usable_link(t)?;
        if !SWITCHES.iter().any(|(_, known)| *known == option) {
            return Err(value_error(format!("unknown config 'op': {option}")));
        } else if (option, value) == (SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, Some(true)) {
            return Err(Raised::new::<NotSupportedError>("pyweft does not support SQLite's loadable extensions"));
        }
        Link::run(&link, t, |database| database.switch(option, value))
    }
}

#[methods(opening)]
impl Connection {
    #[rename("__init__")]
    fn open(
        this: &Ref<Self>,
        #[named] database: &Value,
        #[default(5.0)] timeout: f64,
        #[default(0)] detect_types: i32,
        isolation_level: Option<IsolationLevel>,
        #[default(true)] check_same_thread: bool,
        #[rename("factory")] _factory: Option<&Value>,
        #[default(128)] cached_statements: i32,
        // As in most builds of SQLite, a name that starts with `file:` is always a URI.
        #[rename("uri")] _uri: Option<bool>,
        #[keyword_only] autocommit: Option<Autocommit>,
        t: &mut Thread,
    ) -> PyResult<()> {
        audit("sqlite3.connect", std::slice::from_ref(database), t)?;
        let name = c_string(database, t)?;
        this.link.take(t);
        let link = Link::open(&name, (timeout * 1000.0) as i32, cached_statements.max(0) as usize, t)?;
        let state = t.attachment.state();
        this.owner.store(if check_same_thread { state.id() } else { 0 }, Relaxed);
        this.native_owner.store(state.native_id(), Relaxed);
        this.autocommit.store(autocommit.map_or(LEGACY, |mode| mode.0), Relaxed);
        this.isolation_level.store(isolation_level.map_or(0, |level| level.0), Relaxed);
        this.detect_types.store(detect_types, Relaxed);
        this.text_factory.set(Str::class(), t);
        this.row_factory.take(t);
        this.link.set(&link, t);
        audit("sqlite3.connect/handle", &[this.into()], t).inspect_err(|_| drop(this.link.take(t)))?;
        this.begin_first(&link, t)
    }
}

#[methods]
impl Connection {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Connection::default())
    }

    fn __init__(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        warn_about_positions("_sqlite3.Connection", args, t)?;
        call_in(Connection::opening(), "__init__", this, args, t)
    }

    /// Close the connection. What is not committed is rolled back.
    fn close(&self, t: &mut Thread) -> PyResult<()> {
        self.check_thread(t)?;
        let link = self.any_link()?;
        if link.is_closed.load(Relaxed) {
            return Ok(());
        }
        link.locked(t, |t| {
            // Closing rolls back anyway, but the trace hook expects to hear of it.
            if link.hooks.tracer.get().is_some() && link.database.is_idle() {
                self.roll_back_before_closing(&link, t).catch::<super::errors::Error>()?;
            }
            Link::close(&link, t)
        })
    }

    fn __del__(this: &Ref<Self>, t: &mut Thread) -> PyResult<()> {
        let Ok(link) = this.open_link() else { return Ok(()) };
        let connection = this.as_value();
        let warned = (connection.repr(t))
            .and_then(|text| warnings::warn_about_resource(connection, &format!("unclosed database in {text}"), t));
        // Otherwise the database closes when it is dropped.
        if link.is_available(t) {
            Link::close(&link, t).catch::<super::errors::Error>()?;
        }
        warned
    }

    /// Compile a statement.
    fn __call__(&self, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Ref<Statement>> {
        let link = self.usable_link(t)?;
        let [sql] = args else {
            return Err(type_error(format!("function takes exactly 1 argument ({} given)", args.len())));
        };
        Link::compile(&link, sql.convert(t)?, t)
    }

    #[getter]
    fn __text_signature__(&self) -> &'static str {
        "(sql, /)"
    }

    /// A new cursor, which `factory` makes from the connection if it is given.
    fn cursor(this: &Ref<Self>, #[named] factory: Option<&Value>, t: &mut Thread) -> PyResult<Ref<Cursor>> {
        this.usable_link(t)?;
        let Some(factory) = factory else { return Ok(Connection::new_cursor(this)) };
        let cursor = (factory.call1(this.as_value(), t)?.into_ref::<Cursor>())
            .map_err(|made| type_error(format!("factory must return a cursor, not {}", made.type_name())))?;
        if let Some(row_factory) = this.row_factory.get().and_then(Value::unless_none) {
            cursor.row_factory.set(row_factory, t);
        }
        Ok(cursor)
    }

    /// Run one SQL statement on a new cursor, and give that cursor.
    fn execute(this: &Ref<Self>, sql: &Ref<Str>, parameters: Option<&Value>, t: &mut Thread) -> PyResult<Ref<Cursor>> {
        let (link, cursor) = (this.usable_link(t)?, Connection::new_cursor(this));
        cursor.run_once(this, link, sql, parameters, t).map(|()| cursor)
    }

    /// Run one SQL statement for each set of parameters on a new cursor, and give that cursor.
    fn executemany(this: &Ref<Self>, sql: &Ref<Str>, parameters: &Value, t: &mut Thread) -> PyResult<Ref<Cursor>> {
        Cursor::executemany(&Connection::new_cursor(this), sql, parameters, t)
    }

    /// Run several SQL statements on a new cursor, and give that cursor.
    fn executescript(this: &Ref<Self>, sql_script: CText, t: &mut Thread) -> PyResult<Ref<Cursor>> {
        Cursor::executescript(&Connection::new_cursor(this), sql_script, t)
    }

    /// Make the running statements fail. Any thread may call this.
    fn interrupt(&self) -> PyResult<()> {
        self.open_link().map(|link| link.database.interrupt())
    }

    /// An iterator over the SQL that would make the database again. `filter` is a `LIKE` pattern for its objects.
    fn iterdump(this: &Ref<Self>, #[keyword_only] filter: Nullable<Value>, t: &mut Thread) -> PyResult<Value> {
        this.open_link()?;
        let (values, names) = ([this.into(), filter.0.into()], ["filter".into()]);
        t.import_from("sqlite3.dump", "_iterdump")?.call_with(Args::new(&values, &names), t)
    }

    /// The bytes that a file of the database would hold.
    fn serialize(&self, #[keyword_only] name: Option<CText>, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let CText(name) = name.unwrap_or_else(CText::main_schema);
        let link = self.usable_link(t)?;
        let image = Link::run(&link, t, |database| database.serialize(&name))?;
        let unknown = || Raised::new::<OperationalError>(format!("unable to serialize '{}'", name.to_string_lossy()));
        let bytes = Bytes::new(image.ok_or_else(unknown)?.as_bytes());
        link.settle_memory();
        bytes
    }

    /// Replace the database with one in memory that has these bytes.
    fn deserialize(&self, data: BytesLike, #[keyword_only] name: Option<CText>, t: &mut Thread) -> PyResult<()> {
        let CText(name) = name.unwrap_or_else(CText::main_schema);
        let (link, image) = (self.usable_link(t)?, data.snapshot(t)?);
        Link::run(&link, t, |database| database.deserialize(&name, &image))
    }

    /// One of the connection's limits.
    fn getlimit(&self, category: i32, t: &mut Thread) -> PyResult<i32> {
        self.limit(category, -1, t)
    }

    /// Set one of the connection's limits, unless the new one is negative, and give the old one.
    fn setlimit(&self, category: i32, limit: i32, t: &mut Thread) -> PyResult<i32> {
        self.limit(category, limit, t)
    }

    /// Whether one of the `SQLITE_DBCONFIG` options is on.
    fn getconfig(&self, op: i32, t: &mut Thread) -> PyResult<bool> {
        self.switch(op, None, t)
    }

    /// Turn one of the `SQLITE_DBCONFIG` options on or off.
    fn setconfig(&self, op: i32, #[default(true)] enable: bool, t: &mut Thread) -> PyResult<()> {
        let is_set = self.switch(op, Some(enable), t)? == enable;
        if is_set { Ok(()) } else { Err(Raised::new::<OperationalError>("Unable to set config")) }
    }

    /// How many rows have been inserted, changed or deleted since the connection opened.
    #[getter]
    fn total_changes(&self, t: &mut Thread) -> PyResult<i64> {
        self.open_link()?.inspect(t, Database::total_changes)
    }

    /// The `row_factory` of new cursors.
    #[getter]
    fn row_factory(&self) -> Value {
        self.row_factory.get_or_none()
    }

    #[setter]
    fn set_row_factory(&self, factory: Option<Value>, t: &mut Thread) -> PyResult<()> {
        factory
            .map(|factory| self.row_factory.set(factory, t))
            .ok_or_else(|| attribute_error("cannot delete row_factory attribute"))
    }

    /// What makes an object from the bytes of each text value.
    #[getter]
    fn text_factory(&self) -> Value {
        self.text_factory.get_or_none()
    }

    #[setter]
    fn set_text_factory(&self, factory: Option<Value>, t: &mut Thread) -> PyResult<()> {
        factory
            .map(|factory| self.text_factory.set(factory, t))
            .ok_or_else(|| attribute_error("cannot delete text_factory attribute"))
    }
}
