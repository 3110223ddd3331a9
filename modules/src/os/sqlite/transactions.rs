//! When a connection begins, commits and rolls back.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::prelude::*;
use pyweft_sqlite::Database;

use super::connection::Connection;
use super::errors::OperationalError;
use super::link::Link;
use super::statement::{Kind, Statement};

/// The values of `autocommit`.
pub const LEGACY: i32 = -1;
const OFF: i32 = 0;
const ON: i32 = 1;

/// Each isolation level, and the statement that begins a transaction at it.
const LEVELS: [(&str, &CStr); 4] = [
    ("", c"BEGIN "),
    ("DEFERRED", c"BEGIN DEFERRED"),
    ("IMMEDIATE", c"BEGIN IMMEDIATE"),
    ("EXCLUSIVE", c"BEGIN EXCLUSIVE"),
];

/// An index into `LEVELS`. One that is out of range stands for `None`.
pub struct IsolationLevel(pub usize);

impl FromArg<'_> for IsolationLevel {
    fn from_arg(value: &Value, _: Site, _: &mut Thread) -> PyResult<IsolationLevel> {
        if value.is_none() {
            return Ok(IsolationLevel(LEVELS.len()));
        }
        let name = value.downcast::<Str>().ok_or_else(|| type_error("isolation_level must be str or None"))?;
        let index = LEVELS.iter().position(|(level, _)| name.as_bytes().eq_ignore_ascii_case(level.as_bytes()));
        index
            .map(IsolationLevel)
            .ok_or_else(|| value_error("isolation_level string must be '', 'DEFERRED', 'IMMEDIATE', or 'EXCLUSIVE'"))
    }
}

pub struct Autocommit(pub i32);

impl FromArg<'_> for Autocommit {
    fn from_arg(value: &Value, _: Site, _: &mut Thread) -> PyResult<Autocommit> {
        match (value.as_bool(), value.as_i64()) {
            (Some(is_on), _) => Ok(Autocommit(is_on.into())),
            (_, Some(number)) if number == i64::from(LEGACY) => Ok(Autocommit(LEGACY)),
            _ => Err(value_error("autocommit must be True, False, or sqlite3.LEGACY_TRANSACTION_CONTROL")),
        }
    }
}

#[inline]
pub fn begin_unless_begun(database: &Arc<Database>, begin: Option<&CStr>) -> pyweft_sqlite::Result<()> {
    match begin {
        Some(begin) if !database.is_in_transaction()? => database.execute(begin).map(drop),
        _ => Ok(()),
    }
}

/// Runs `end` if a transaction is open, and then `begin` if there is one.
fn switch(link: &Ref<Link>, end: Option<&CStr>, begin: Option<&CStr>, t: &mut Thread) -> PyResult<()> {
    Link::run(link, t, |database| {
        if let Some(end) = end
            && database.is_in_transaction()?
        {
            database.execute(end)?;
        }
        begin_unless_begun(database, begin)
    })
}

impl Connection {
    /// The statement that opens a transaction before `statement`, if one is needed.
    #[inline]
    pub fn implicit_begin(&self, statement: &Statement) -> Option<&'static CStr> {
        match self.autocommit.load(Relaxed) {
            LEGACY if statement.kind == Kind::ChangesRows => {
                LEVELS.get(self.isolation_level.load(Relaxed)).map(|level| level.1)
            }
            // SQLite ends a transaction by itself after some errors, and later writes must still wait for a commit.
            OFF if statement.kind == Kind::ChangesRows => Some(c"BEGIN"),
            _ => None,
        }
    }

    /// The statement that opens the next transaction as soon as one ends, if the mode asks for that.
    fn standing_begin(&self) -> Option<&'static CStr> {
        (self.autocommit.load(Relaxed) == OFF).then_some(c"BEGIN")
    }

    pub fn begin_first(&self, link: &Ref<Link>, t: &mut Thread) -> PyResult<()> {
        switch(link, None, self.standing_begin(), t)
    }

    pub fn commit_before_script(&self, link: &Ref<Link>, t: &mut Thread) -> PyResult<()> {
        if self.autocommit.load(Relaxed) == LEGACY { self.commit_on(link, t) } else { Ok(()) }
    }

    pub fn roll_back_before_closing(&self, link: &Ref<Link>, t: &mut Thread) -> PyResult<()> {
        switch(link, self.standing_begin().and(Some(c"ROLLBACK")), None, t)
    }

    fn commit_on(&self, link: &Ref<Link>, t: &mut Thread) -> PyResult<()> {
        if self.autocommit.load(Relaxed) == ON {
            return Ok(());
        }
        if link.has_lost_transaction.load(Relaxed) {
            return Err(Raised::new::<OperationalError>(
                "cannot commit: an interrupted statement has rolled the transaction back; call rollback() to start again",
            ));
        }
        switch(link, Some(c"COMMIT"), self.standing_begin(), t)
    }

    fn roll_back_on(&self, link: &Ref<Link>, t: &mut Thread) -> PyResult<()> {
        link.has_lost_transaction.store(false, Relaxed);
        if self.autocommit.load(Relaxed) == ON {
            Ok(())
        } else {
            switch(link, Some(c"ROLLBACK"), self.standing_begin(), t)
        }
    }
}

#[methods(transactions)]
impl Connection {
    /// Commit the open transaction, if there is one.
    fn commit(&self, t: &mut Thread) -> PyResult<()> {
        self.commit_on(&self.usable_link(t)?, t)
    }

    /// Roll the open transaction back, if there is one.
    fn rollback(&self, t: &mut Thread) -> PyResult<()> {
        self.roll_back_on(&self.usable_link(t)?, t)
    }

    fn __enter__(this: &Ref<Self>) -> PyResult<Ref<Self>> {
        this.open_link().map(|_| this.clone())
    }

    /// Commit, or roll back if the block or the commit fails.
    fn __exit__(
        &self,
        #[rename("type")] class: &Value,
        value: &Value,
        traceback: &Value,
        t: &mut Thread,
    ) -> PyResult<bool> {
        let link = self.usable_link(t)?;
        if !(class.is_none() && value.is_none() && traceback.is_none()) {
            return self.roll_back_on(&link, t).map(|()| false);
        }
        self.commit_on(&link, t).map(|()| false).map_err(|failure| match self.roll_back_on(&link, t) {
            Ok(()) => failure,
            Err(later) => later.after(failure, t),
        })
    }

    /// Whether a transaction is open.
    #[getter]
    fn in_transaction(&self, t: &mut Thread) -> PyResult<bool> {
        self.open_link()?.inspect(t, Database::is_in_transaction)
    }

    /// How legacy transaction control begins a transaction, or `None` if it does not.
    #[getter]
    fn isolation_level(&self) -> PyResult<Option<&'static str>> {
        self.open_link().map(|_| LEVELS.get(self.isolation_level.load(Relaxed)).map(|level| level.0))
    }

    #[setter]
    fn set_isolation_level(&self, level: Option<IsolationLevel>, t: &mut Thread) -> PyResult<()> {
        let IsolationLevel(level) = level.ok_or_else(|| attribute_error("cannot delete attribute"))?;
        self.isolation_level.store(level, Relaxed);
        if level < LEVELS.len() { Ok(()) } else { self.commit(t) }
    }

    /// `False` keeps a transaction always open, `True` never opens one, and the legacy mode follows `isolation_level`.
    #[getter]
    fn autocommit(&self, t: &mut Thread) -> PyResult<Value> {
        self.usable_link(t)?;
        Ok(match self.autocommit.load(Relaxed) {
            LEGACY => LEGACY.into(),
            mode => (mode == ON).into(),
        })
    }

    #[setter]
    fn set_autocommit(&self, mode: Option<Autocommit>, t: &mut Thread) -> PyResult<()> {
        let Autocommit(mode) = mode.ok_or_else(|| attribute_error("cannot delete autocommit attribute"))?;
        let link = self.usable_link(t)?;
        self.autocommit.store(mode, Relaxed);
        switch(&link, (mode == ON).then_some(c"COMMIT"), self.standing_begin(), t)
    }
}
