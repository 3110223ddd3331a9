//! Compiled statements, and a link's cache of them.

use std::sync::atomic::AtomicI32;

use pyweft_objects::prelude::*;
use pyweft_sqlite::constants::SQLITE_LIMIT_SQL_LENGTH;

use super::CText;
use super::errors::{DataError, misuse};
use super::link::Link;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// `INSERT`, `UPDATE`, `DELETE` or `REPLACE`, which count rows and may open a transaction.
    ChangesRows,
    /// `BEGIN` or `ROLLBACK`, with which a program starts afresh.
    Restarts,
    Attaches,
    Other,
}

/// A compiled SQL statement.
#[derive(Trace)]
#[class(module = "sqlite3")]
pub struct Statement {
    #[trace(skip)]
    pub compiled: pyweft_sqlite::Statement,
    #[trace(skip)]
    pub kind: Kind,
    sql: Ref<Str>,
    /// The key of each named placeholder in a dict of parameters.
    pub keys: Vec<Option<Ref<Str>>>,
    /// A cursor's `description`, and the revision of the statement that it describes.
    pub description: Slot,
    pub described_revision: AtomicI32,
}

/// The text after any white space and comments.
fn skip_blanks(mut sql: &[u8]) -> &[u8] {
    let after =
        |text: &[u8], end: &[u8]| memchr::memmem::find(&text[2..], end).map_or(text.len(), |at| 2 + at + end.len());
    loop {
        sql = match sql.trim_ascii_start() {
            text @ [b'-', b'-', ..] => &text[after(text, b"\n")..],
            text @ [b'/', b'*', ..] => &text[after(text, b"*/")..],
            text => return text,
        };
    }
}

fn kind_of(sql: &[u8]) -> Kind {
    let sql = skip_blanks(sql);
    let starts_with =
        |word: &&str| sql.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
    match () {
        () if ["insert", "update", "delete", "replace"].iter().any(starts_with) => Kind::ChangesRows,
        () if ["begin", "rollback"].iter().any(starts_with) => Kind::Restarts,
        () if starts_with(&"attach") => Kind::Attaches,
        () => Kind::Other,
    }
}

impl Link {
    pub fn check_length(&self, sql: &[u8], t: &mut Thread) -> PyResult<()> {
        let longest = self.inspect(t, |database| database.limit(SQLITE_LIMIT_SQL_LENGTH, -1))?;
        match longest.is_some_and(|longest| sql.len() > longest as usize) {
            true => Err(Raised::new::<DataError>("query string is too large")),
            false => Ok(()),
        }
    }

    pub fn compile(this: &Ref<Link>, sql: &Ref<Str>, t: &mut Thread) -> PyResult<Ref<Statement>> {
        let text = sql.to_str()?;
        this.check_length(text.as_bytes(), t)?;
        let text = CText::of(text).catch::<exceptions::ValueError>()?;
        let text = text.ok_or_else(|| misuse("the query contains a null character"))?.0;
        let (compiled, rest) = Link::run(this, t, |database| database.prepare(&text))?;
        if !skip_blanks(rest.to_bytes()).is_empty() {
            return Err(misuse("You can only execute one statement at a time."));
        }
        let key = |name: &[u8]| Str::new(&*String::from_utf8_lossy(&name[1..]));
        let keys = memory::try_collect(compiled.parameters.iter().map(|name| name.as_deref().map(key).transpose()))?;
        let (kind, sql) = (kind_of(sql.as_bytes()), sql.clone());
        Ok(Ref::new(Statement {
            compiled,
            kind,
            sql,
            keys,
            description: Slot::empty(),
            described_revision: (-1).into(),
        }))
    }

    /// Takes a statement out of the cache, so that only one cursor has it, or compiles one.
    #[inline]
    pub fn take_statement(this: &Ref<Link>, sql: &Ref<Str>, t: &mut Thread) -> PyResult<Ref<Statement>> {
        // A subclass could run code when it is hashed or compared.
        let sql = if sql.as_value().is_exactly::<Str>() { sql } else { &Str::new(sql)? };
        if let Some(Ok(latest)) = this.latest_statement.take(t).map(Value::into_ref::<Statement>) {
            if latest.sql.is(sql) || latest.sql.as_bytes() == sql.as_bytes() {
                return Ok(latest);
            }
            this.keep_older_statement(latest, t);
        }
        match this.statements.remove(sql.as_value(), t)?.map(Value::into_ref) {
            Some(Ok(statement)) => Ok(statement),
            _ => Link::compile(this, sql, t),
        }
    }

    /// Puts a statement that has been reset back in the cache.
    #[inline]
    pub fn keep_statement(&self, statement: Ref<Statement>, t: &mut Thread) {
        if self.most_statements > 0
            && let Some(Ok(older)) = self.latest_statement.replace(Some(statement.into()), t).map(Value::into_ref)
        {
            self.keep_older_statement(older, t);
        }
    }

    fn keep_older_statement(&self, statement: Ref<Statement>, t: &mut Thread) {
        // The statement has had its effect, so running out of memory here must not look like its failure.
        _ = self.statements.insert(statement.sql.clone(), statement, t);
        if self.statements.len() > self.most_statements {
            _ = self.statements.pop_first_beyond(self.most_statements, t);
        }
    }
}
