//! The authorizer, the progress handler, the commit hook and the trace hook.
//!
//! The first three are always installed, for this crate's own use, and pass on to the host's if it has any.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use crate::call::Call;
use crate::raw::{Phase, can_mark_patterns};
use crate::{Database, Result, ffi, patterns};

/// How many instructions pass between looks at the clock.
const CLOCK_INTERVAL: c_int = 64;
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// Ending a write rolls its whole transaction back, so a write in a transaction first gets this long to finish.
const WRITE_GRACE: Duration = Duration::from_millis(100);

pub(crate) fn install(call: &Call<'_>) {
    call.connection().install_authorizer();
    call.connection().install_progress_handler(progress_step(call));
    call.connection().install_commit_hook();
}

fn progress_step(call: &Call<'_>) -> c_int {
    match call.state.progress_interval.get() {
        interval @ 1..CLOCK_INTERVAL => interval,
        _ => CLOCK_INTERVAL,
    }
}

impl Database {
    /// Turns the calls of `Host::authorize` on or off.
    pub fn set_authorizing(&self, is_on: bool) -> Result<()> {
        self.call(Phase::Inside, |call| {
            call.state.has_authorizer.set(is_on);
            // The statements that were compiled without it must be compiled again.
            call.connection().install_authorizer();
            Ok(())
        })
    }

    /// Calls `Host::report_progress` about every `interval` instructions, or never if that is not positive.
    pub fn set_progress_interval(&self, interval: i32) -> Result<()> {
        self.call(Phase::Inside, |call| {
            call.state.progress_interval.set(interval.max(0));
            call.state.progress.set(0);
            call.connection().install_progress_handler(progress_step(call));
            Ok(())
        })
    }

    /// Turns the calls of `Host::trace` on or off.
    pub fn set_tracing(&self, is_on: bool) -> Result<()> {
        self.call(Phase::Inside, |call| {
            call.connection().set_tracing(is_on);
            Ok(())
        })
    }
}

pub(crate) fn veto_commit(call: &Call<'_>) -> bool {
    call.is_spoiled.get()
}

/// Says whether the running operation must end.
pub(crate) fn progress(call: &Call<'_>) -> bool {
    wants_to_stop(call) || report_progress(call)
}

pub(crate) fn wants_to_stop(call: &Call<'_>) -> bool {
    let connection = call.connection();
    // SQLite also calls the handler once a statement has finished, when it is too late to undo it.
    if connection.is_stepping() && !connection.is_executing() {
        return false;
    }
    let now = Instant::now();
    match call.next_poll.get() {
        Some(due) if now < due => {}
        Some(_) => {
            call.call_host(|host| host.poll());
            call.next_poll.set(Some(now + POLL_INTERVAL));
        }
        None => {
            let is_costly = connection.is_writing() && connection.is_in_transaction();
            call.next_poll.set(Some(now + if is_costly { WRITE_GRACE } else { POLL_INTERVAL }));
        }
    }
    call.host.is_stopping() || call.is_spoiled.get() || !call.has_stack_room()
}

fn report_progress(call: &Call<'_>) -> bool {
    let interval @ 1.. = call.state.progress_interval.get() else { return false };
    let done = call.state.progress.get().saturating_add(progress_step(call));
    call.state.progress.set(done % interval);
    done >= interval && call.call_host(|host| host.report_progress())
}

/// Gives the verdict on an action.
pub(crate) fn authorize<'a>(call: &Call<'_>, action: c_int, details: impl FnOnce() -> [Option<&'a [u8]>; 4]) -> c_int {
    if !matches!(action, ffi::SQLITE_PRAGMA | ffi::SQLITE_ATTACH) && !call.state.has_authorizer.get() {
        return ffi::SQLITE_OK;
    }
    let details = details();
    let verdict = match call.state.has_authorizer.get() {
        true => call.call_host(|host| host.authorize(action, details)),
        false => ffi::SQLITE_OK,
    };
    match (verdict, action, details) {
        (ffi::SQLITE_OK, ffi::SQLITE_PRAGMA, [Some(name), Some(value), ..]) => authorize_pragma(call, name, value),
        (ffi::SQLITE_OK, ffi::SQLITE_ATTACH, [Some(name), ..]) => {
            call.call_host(|host| host.prepare_to_attach(name));
            verdict
        }
        _ => verdict,
    }
}

/// Judges a pragma that sets something.
fn authorize_pragma(call: &Call<'_>, name: &[u8], value: &[u8]) -> c_int {
    match &name.to_ascii_lowercase()[..] {
        // These change the whole process, and the directories do so without a lock.
        b"temp_store_directory" | b"data_store_directory" | b"soft_heap_limit" | b"hard_heap_limit" => ffi::SQLITE_DENY,
        // This is only a hint, and a worker thread would run collations and allocate outside any call.
        b"threads" => ffi::SQLITE_IGNORE,
        // SQLite would put its own `LIKE` back. It too changes nothing while a statement is running.
        b"case_sensitive_like" if can_mark_patterns() => {
            let mut digits = value.iter().take_while(|byte| byte.is_ascii_digit());
            let is_yes = matches!(&value.to_ascii_lowercase()[..], b"on" | b"yes" | b"true");
            _ = patterns::define_like(call, is_yes || digits.any(|digit| *digit != b'0'));
            ffi::SQLITE_IGNORE
        }
        b"busy_timeout" => {
            let text = String::from_utf8_lossy(value);
            let digits = text.split(|letter: char| !letter.is_ascii_digit()).next();
            call.state.busy_timeout.set(digits.and_then(|digits| digits.parse().ok()).unwrap_or(0));
            ffi::SQLITE_OK
        }
        _ => ffi::SQLITE_OK,
    }
}
