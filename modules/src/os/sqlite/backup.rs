//! `Connection.backup`.

use std::time::Duration;

use pyweft_objects::prelude::*;
use pyweft_objects::thread::deadline_after;
use pyweft_runtime::Mask;
use pyweft_sqlite::constants::{SQLITE_BUSY, SQLITE_LOCKED, SQLITE_OK};
use pyweft_sqlite::{Backup, BackupStatus};

use super::CText;
use super::connection::Connection;
use super::link::Link;

/// How many pages are copied between polls.
const PAGES_PER_STEP: i32 = 256;

struct Ends {
    source: Ref<Link>,
    target: Ref<Link>,
}

impl Ends {
    fn run<R>(&self, t: &mut Thread, body: impl FnOnce() -> pyweft_sqlite::Result<R> + Send) -> PyResult<R> {
        Link::check_cache_is_free(&self.source, t)?;
        self.source.both_locked(&self.target, t, |t| Link::run(&self.target, t, |_| body()))
    }

    /// Copies `pages` pages, or all if that is `None`.
    fn copy(&self, backup: &Backup, mut pages: Option<i32>, t: &mut Thread) -> PyResult<BackupStatus> {
        let (mut step, mut remaining) = (PAGES_PER_STEP, i32::MAX);
        loop {
            t.poll()?;
            let count = pages.map_or(step, |pages| pages.min(step));
            let status = self.run(t, || backup.step(count))?;
            pages = pages.map(|pages| pages - count);
            if status.code != SQLITE_OK || pages == Some(0) {
                return Ok(status);
            }
            // A write by another connection restarts the backup. Longer steps let it finish all the same.
            if status.remaining_pages >= std::mem::replace(&mut remaining, status.remaining_pages) {
                step = step.saturating_mul(2);
            }
        }
    }

    fn copy_all(
        &self,
        backup: &Backup,
        pages: i32,
        progress: Option<&Value>,
        pause: Duration,
        t: &mut Thread,
    ) -> PyResult<()> {
        loop {
            let BackupStatus { code, remaining_pages, total_pages } =
                self.copy(backup, (pages > 0).then_some(pages), t)?;
            if let Some(progress) = progress {
                progress.call(&[code.into(), remaining_pages.into(), total_pages.into()], t)?;
            }
            match code & 0xff {
                SQLITE_OK => {}
                SQLITE_BUSY | SQLITE_LOCKED => t.sleep_until(deadline_after(pause))?,
                _ => return Ok(()),
            }
        }
    }
}

#[methods(backups)]
impl Connection {
    /// Copy the database over that of `target`, and call `progress(status, remaining, total)` after every `pages`
    /// pages.
    fn backup(
        this: &Ref<Self>,
        #[named] target: &Ref<Connection>,
        #[keyword_only]
        #[default(-1)]
        pages: i32,
        progress: Nullable<&Value>,
        name: Option<CText>,
        #[default(0.25)] sleep: f64,
        t: &mut Thread,
    ) -> PyResult<()> {
        let ends = Ends { source: this.usable_link(t)?, target: target.open_link()? };
        if this.is(target) {
            return Err(value_error("target cannot be the same connection instance"));
        } else if progress.0.is_some_and(|progress| !progress.is_callable(t)) {
            return Err(type_error("progress argument must be a callable"));
        }
        let CText(name) = name.unwrap_or_else(CText::main_schema);
        let (source, target) = (&ends.source.database, &ends.target.database);
        let backup = ends.run(t, || Backup::start(source, &name, target))?;
        let copied =
            ends.copy_all(&backup, pages, progress.0, Duration::try_from_secs_f64(sleep).unwrap_or_default(), t);
        // Neither database is usable until the backup has finished, so the wait for their locks must not be
        // interrupted.
        let finished = t.masked(Mask::Release, |t| ends.run(t, || backup.finish()));
        copied.and(finished)
    }
}
