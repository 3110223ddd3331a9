//! `Cursor`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};

use pyweft_objects::prelude::*;
use pyweft_objects::{Claim, iterator_class};
use pyweft_sqlite::{Data, Stepped};
use smallvec::SmallVec;

use super::CText;
use super::adapting::{collect_parameters, data_of};
use super::connection::Connection;
use super::errors::misuse;
use super::link::Link;
use super::reading::{converters_for, describe, read_row};
use super::row::Row;
use super::statement::{Kind, Statement};
use super::transactions::begin_unless_begun;

const IDLE: u8 = 0;
const BUSY: u8 = 1;

/// Runs statements, and gives their rows.
#[derive(Trace)]
#[class(module = "sqlite3", subclassable, weakrefs, finalize_if = Cursor::has_rows_left, methods = [methods, iterator])]
pub struct Cursor {
    connection: Slot,
    /// The statement that has rows left, the link that it belongs to, and a tuple of its columns' converters.
    statement: Slot,
    link: Slot,
    converters: Slot,
    has_rows: AtomicBool,
    pub description: Slot,
    pub row_factory: Slot,
    last_row_id: Slot,
    row_count: AtomicI64,
    batch_size: AtomicU32,
    is_closed: AtomicBool,
    /// Taken while the statement is in use, which includes the calls of adapters and converters.
    #[trace(skip)]
    claim: Claim,
}

iterator_class!(Cursor);

/// A number of rows.
struct Count(u32);

impl FromArg<'_> for Count {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Count> {
        match value.to_clamped_isize(t)? {
            ..0 => Err(value_error("value must be positive")),
            count => count.try_into().map(Count).map_err(|_| overflow_error("Python int too large for C uint32_t")),
        }
    }
}

/// Lends `body` the value for each of the statement's placeholders.
#[inline(always)]
fn with_parameters<R>(
    statement: &Statement,
    given: Option<&Value>,
    t: &mut Thread,
    body: impl FnOnce(&[Data<'_>], &mut Thread) -> R,
) -> PyResult<R> {
    let mut values = SmallVec::new();
    collect_parameters(statement, given, &mut values, t)?;
    let mut data = SmallVec::<[_; 8]>::new();
    for value in &values {
        data.push(data_of(value)?);
    }
    Ok(body(&data, t))
}

impl Cursor {
    pub fn new(connection: Option<&Ref<Connection>>, row_factory: Option<Value>) -> Cursor {
        Cursor {
            connection: connection.map(Value::from).into(),
            statement: Slot::empty(),
            link: Slot::empty(),
            converters: Slot::empty(),
            has_rows: false.into(),
            description: Slot::empty(),
            row_factory: row_factory.into(),
            last_row_id: Slot::empty(),
            row_count: (-1).into(),
            batch_size: 1.into(),
            is_closed: false.into(),
            claim: Claim::new(IDLE),
        }
    }

    fn has_rows_left(this: &Ref<Cursor>) -> bool {
        this.has_rows.load(Relaxed)
    }

    #[inline]
    fn claimed<R>(&self, body: impl FnOnce() -> PyResult<R>) -> PyResult<R> {
        if !self.claim.try_take(IDLE, BUSY, true) {
            return Err(misuse("Recursive use of cursors not allowed."));
        }
        let result = body();
        self.claim.release(IDLE);
        result
    }

    #[inline]
    fn owner(&self) -> PyResult<Ref<Connection>> {
        self.connection.get_as().ok_or_else(|| misuse("Base Cursor.__init__ not called."))
    }

    /// The connection and its link, if this thread may use the cursor.
    #[inline]
    fn check(&self, t: &Thread) -> PyResult<(Ref<Connection>, Ref<Link>)> {
        let connection = self.owner()?;
        if self.is_closed.load(Relaxed) {
            return Err(misuse("Cannot operate on a closed cursor."));
        }
        connection.usable_link(t).map(|link| (connection, link))
    }

    fn take_statement(&self, t: &Thread) -> Option<(Ref<Link>, Ref<Statement>)> {
        self.has_rows.store(false, Relaxed);
        self.converters.take(t);
        let (link, statement) = (self.link.take(t), self.statement.take(t));
        Some((link?.into_ref().ok()?, statement?.into_ref().ok()?))
    }

    /// Gives up the rows that are left, and with them the statement's locks on the database.
    #[inline]
    fn discard_rows(&self, t: &mut Thread) -> PyResult<()> {
        if !self.has_rows.load(Relaxed) {
            return Ok(());
        }
        let Some((link, statement)) = self.take_statement(t).filter(|(link, _)| !link.is_closed.load(Relaxed)) else {
            return Ok(());
        };
        let compiled = &statement.compiled;
        Link::run(&link, t, |_| compiled.reset())?;
        link.keep_statement(statement, t);
        Ok(())
    }

    /// Forgets the last statement's results, and gets the next statement.
    #[inline]
    fn prepare(&self, link: &Ref<Link>, sql: &Ref<Str>, t: &mut Thread) -> PyResult<Ref<Statement>> {
        self.description.take(t);
        self.row_count.store(-1, Relaxed);
        self.discard_rows(t)?;
        let statement = Link::take_statement(link, sql, t)?;
        if statement.kind == Kind::Restarts {
            link.has_lost_transaction.store(false, Relaxed);
        }
        Ok(statement)
    }

    #[inline]
    fn count_changes(&self, statement: &Statement, stepped: Stepped) {
        if statement.kind == Kind::ChangesRows {
            let added = if stepped.has_row { 0 } else { stepped.changes };
            self.row_count.store(self.row_count.load(Relaxed).max(0) + added, Relaxed);
        }
    }

    pub fn run_once(
        &self,
        connection: &Connection,
        link: Ref<Link>,
        sql: &Ref<Str>,
        parameters: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let statement = self.prepare(&link, sql, t)?;
        let (compiled, begin) = (&statement.compiled, connection.implicit_begin(&statement));
        let stepped = with_parameters(&statement, parameters, t, |data, t| {
            if let (Kind::Attaches, [Data::Text(name), ..]) = (statement.kind, data) {
                link.prepare_to_attach(name, t);
            }
            Link::run(&link, t, |database| {
                database.holding_lock(|| begin_unless_begun(database, begin).and_then(|()| compiled.start(data, false)))
            })
        })?;
        let stepped = match stepped {
            Ok(stepped) => stepped,
            Err(raised) => return Err(Cursor::abandon(&link, statement, raised, t)),
        };
        self.last_row_id.set(stepped.last_row_id, t);
        self.count_changes(&statement, stepped);
        if stepped.columns > 0
            && let Err(raised) = self.describe(connection, &link, &statement, stepped, t)
        {
            return Err(Cursor::abandon(&link, statement, raised, t));
        }
        if stepped.has_row {
            self.statement.set(statement, t);
            self.link.set(link, t);
            self.has_rows.store(true, Relaxed);
        } else {
            link.keep_statement(statement, t);
        }
        Ok(())
    }

    /// Resets a statement whose use has failed, and passes the exception on. If it is dropped instead, the link's next
    /// use ends it.
    #[cold]
    fn abandon(link: &Ref<Link>, statement: Ref<Statement>, raised: Raised, t: &mut Thread) -> Raised {
        let compiled = &statement.compiled;
        match link.is_available(t).then(|| Link::run(link, t, |_| compiled.reset())) {
            Some(Ok(())) => link.keep_statement(statement, t),
            Some(Err(later)) if later.exception().is_interrupt() => return later.after(raised, t),
            _ => {}
        }
        raised
    }

    fn describe(
        &self,
        connection: &Connection,
        link: &Link,
        statement: &Statement,
        stepped: Stepped,
        t: &mut Thread,
    ) -> PyResult<()> {
        let detect_types = connection.detect_types.load(Relaxed);
        self.description.set(describe(link, statement, stepped.revision, detect_types, t)?, t);
        if detect_types != 0 && stepped.has_row {
            self.converters.set(converters_for(link, statement, detect_types, t)?, t);
        }
        Ok(())
    }

    fn run_many(
        &self,
        connection: &Connection,
        link: &Ref<Link>,
        sql: &Ref<Str>,
        rows: &Value,
        t: &mut Thread,
    ) -> PyResult<()> {
        let mut rows = rows.iterate(t)?;
        let statement = self.prepare(link, sql, t)?;
        let (compiled, begin) = (&statement.compiled, connection.implicit_begin(&statement));
        if compiled.is_read_only {
            return Err(misuse("executemany() can only execute DML statements."));
        }
        Link::run(link, t, |database| begin_unless_begun(database, begin))?;
        self.count_changes(&statement, Stepped::default());
        while let Some(parameters) = rows.next(t)? {
            let run = |data: &[Data<'_>], t: &mut Thread| Link::run(link, t, |_| compiled.start(data, true));
            self.count_changes(&statement, with_parameters(&statement, Some(&parameters), t, run)??);
        }
        link.keep_statement(statement, t);
        Ok(())
    }

    /// Reads the current row, and steps on, so that a statement ends and unlocks as soon as its last row is read.
    fn advance(&self, connection: &Connection, t: &mut Thread) -> PyResult<Option<Ref<Tuple>>> {
        let (Some(link), Some(statement)) = (self.link.get_as::<Link>(), self.statement.get_as::<Statement>()) else {
            return Ok(None);
        };
        let converters = self.converters.get_as::<Tuple>();
        let converters = converters.as_ref().map_or(&[][..], |converters| converters.items());
        let (compiled, text_factory) = (&statement.compiled, connection.text_factory.get_or_none());
        let read_and_step = |t: &mut Thread| {
            let row = read_row(&link, &statement, converters, &text_factory, t)?;
            Ok((row, Link::run(&link, t, |_| compiled.step())))
        };
        // If no Python code runs in between, one turn with the locks does for both.
        let is_plain = converters.is_empty() && text_factory.is(Str::class());
        let (row, stepped) = if is_plain {
            link.locked(t, |t| link.database.holding_lock(|| read_and_step(t)))?
        } else {
            read_and_step(t)?
        };
        match stepped {
            Ok(stepped) if stepped.has_row => {}
            Ok(stepped) => {
                self.count_changes(&statement, stepped);
                self.take_statement(t);
                link.keep_statement(statement, t);
            }
            Err(raised) => {
                self.take_statement(t);
                self.row_count.store(-1, Relaxed);
                return Err(Cursor::abandon(&link, statement, raised, t));
            }
        }
        Ok(Some(row))
    }

    fn fetch(this: &Ref<Cursor>, most: usize, t: &mut Thread) -> PyResult<Vec<Value>> {
        let mut rows = Vec::new();
        this.check(t)?;
        while rows.len() < most
            && let Some(row) = Cursor::__next__(this, t)?
        {
            memory::push(&mut rows, row)?;
            if this.has_rows.load(Relaxed) {
                t.poll()?;
            }
        }
        Ok(rows)
    }
}

#[methods]
impl Cursor {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Cursor::new(None, None))
    }

    fn __init__(&self, connection: &Ref<Connection>, t: &mut Thread) -> PyResult<()> {
        self.claimed(|| {
            connection.check_thread(t)?;
            self.discard_rows(t)?;
            [&self.description, &self.row_factory, &self.last_row_id].iter().for_each(|slot| drop(slot.take(t)));
            self.row_count.store(-1, Relaxed);
            self.batch_size.store(1, Relaxed);
            self.connection.set(connection, t);
            Ok(())
        })
    }

    /// Run one SQL statement, with a sequence or a dict of values for its placeholders.
    fn execute(this: &Ref<Self>, sql: &Ref<Str>, parameters: Option<&Value>, t: &mut Thread) -> PyResult<Ref<Self>> {
        let (connection, link) = this.check(t)?;
        this.claimed(|| this.run_once(&connection, link, sql, parameters, t)).map(|()| this.clone())
    }

    /// Run one SQL statement that changes the database, once for each set of parameters.
    pub fn executemany(
        this: &Ref<Self>,
        sql: &Ref<Str>,
        seq_of_parameters: &Value,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let (connection, link) = this.check(t)?;
        this.claimed(|| {
            this.run_many(&connection, &link, sql, seq_of_parameters, t)
                .inspect_err(|_| this.row_count.store(-1, Relaxed))
        })?;
        Ok(this.clone())
    }

    /// Run several SQL statements. Under legacy transaction control, this first commits.
    pub fn executescript(this: &Ref<Self>, sql_script: CText, t: &mut Thread) -> PyResult<Ref<Self>> {
        let (connection, link) = this.check(t)?;
        let mut rest = sql_script.0.as_c_str();
        link.check_length(rest.to_bytes(), t)?;
        connection.commit_before_script(&link, t)?;
        while !rest.is_empty() {
            t.poll()?;
            // Compiling an `ATTACH` can add to the locks that running it needs.
            let (statement, tail) = Link::run(&link, t, |database| database.prepare(rest))?;
            Link::run(&link, t, |_| statement.start(&[], true))?;
            rest = tail;
        }
        Ok(this.clone())
    }

    fn __next__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Value>> {
        let (connection, _) = this.check(t)?;
        let Some(row) = this.claimed(|| this.advance(&connection, t))? else { return Ok(None) };
        Ok(Some(match this.row_factory.get().and_then(Value::unless_none) {
            None => row.into(),
            Some(factory) if factory.is(Row::class()) => Value::new(Row::new(this, row)),
            Some(factory) => factory.call2(this.as_value(), row.as_value(), t)?,
        }))
    }

    /// The next row, or `None`.
    fn fetchone(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Value>> {
        Cursor::__next__(this, t)
    }

    /// A list of the next rows: at most `size`, or else `arraysize`.
    fn fetchmany(this: &Ref<Self>, #[named] size: Option<Count>, t: &mut Thread) -> PyResult<Vec<Value>> {
        Cursor::fetch(this, size.map_or(this.batch_size.load(Relaxed), |size| size.0) as usize, t)
    }

    /// A list of the remaining rows.
    fn fetchall(this: &Ref<Self>, t: &mut Thread) -> PyResult<Vec<Value>> {
        Cursor::fetch(this, usize::MAX, t)
    }

    /// The DB-API requires this method, and lets it do nothing.
    fn setinputsizes(&self, #[rename("sizes")] _sizes: &Value) {}

    /// The DB-API requires this method, and lets it do nothing.
    fn setoutputsize(&self, #[rename("size")] _size: &Value, #[rename("column")] _column: Option<&Value>) {}

    /// Give up the remaining rows, and refuse further use.
    fn close(&self, t: &mut Thread) -> PyResult<()> {
        self.claimed(|| {
            self.owner()?.usable_link(t)?;
            self.is_closed.store(true, Relaxed);
            self.discard_rows(t)
        })
    }

    fn __del__(&self, t: &mut Thread) -> PyResult<()> {
        // Otherwise the statement is dropped, and the link's next use ends it.
        if self.link.get_as::<Link>().is_some_and(|link| link.is_available(t)) {
            self.claimed(|| self.discard_rows(t)).catch::<super::errors::ProgrammingError>()?;
        }
        Ok(())
    }

    #[field]
    fn connection(&self) -> Value {
        self.connection.get_or_none()
    }

    /// A tuple of seven items for each column, of which only the name is set.
    #[field]
    fn description(&self) -> Value {
        self.description.get_or_none()
    }

    /// The id of the last inserted row, as it was after the last `execute`.
    #[field]
    fn lastrowid(&self) -> Value {
        self.last_row_id.get_or_none()
    }

    /// How many rows the last statement changed, or -1 if it was not of a kind that changes rows.
    #[field]
    fn rowcount(&self) -> i64 {
        self.row_count.load(Relaxed)
    }

    /// What makes each row from the cursor and a tuple.
    #[field]
    fn row_factory(&self) -> Value {
        self.row_factory.get_or_none()
    }

    #[setter]
    fn set_row_factory(&self, factory: Option<Value>, t: &mut Thread) {
        self.row_factory.replace(factory, t);
    }

    /// How many rows `fetchmany` gives by default.
    #[getter]
    fn arraysize(&self) -> u32 {
        self.batch_size.load(Relaxed)
    }

    #[setter]
    fn set_arraysize(&self, size: Count) {
        self.batch_size.store(size.0, Relaxed);
    }
}
