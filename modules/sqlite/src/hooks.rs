//! The authorizer, the progress handler, the commit hook and the trace hook.
//!
//! The first three are always installed, for this crate's own use, and pass on to the host's if it has any.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr;
use std::time::{Duration, Instant};

use crate::call::{Call, Phase, with_current};
use crate::data::bytes_at;
use crate::{Database, Error, Result, ffi, patterns};

/// How many instructions pass between looks at the clock.
const CLOCK_INTERVAL: c_int = 64;
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// Ending a write rolls its whole transaction back, so a write in a transaction first gets this long to finish.
const WRITE_GRACE: Duration = Duration::from_millis(100);

pub(crate) fn install(call: &Call<'_>) {
    expire_statements(call);
    install_progress_handler(call);
    // SAFETY: the database is open.
    unsafe { ffi::sqlite3_commit_hook(call.raw(), Some(veto_commit), ptr::null_mut()) };
}

/// Makes each prepared statement compile again before it next starts, which setting the authorizer does.
pub(crate) fn expire_statements(call: &Call<'_>) {
    // SAFETY: the database is open.
    unsafe { ffi::sqlite3_set_authorizer(call.raw(), Some(authorize), ptr::null_mut()) };
}

fn progress_step(call: &Call<'_>) -> c_int {
    match call.state.progress_interval.get() {
        interval @ 1..CLOCK_INTERVAL => interval,
        _ => CLOCK_INTERVAL,
    }
}

fn install_progress_handler(call: &Call<'_>) {
    // SAFETY: the database is open.
    unsafe { ffi::sqlite3_progress_handler(call.raw(), progress_step(call), Some(progress), ptr::null_mut()) };
}

impl Database {
    /// Turns the calls of `Host::authorize` on or off.
    pub fn set_authorizing(&self, is_on: bool) -> Result<()> {
        self.call(Phase::Inside, |call| {
            call.state.has_authorizer.set(is_on);
            expire_statements(call);
            Ok(())
        })
    }

    /// Calls `Host::report_progress` about every `interval` instructions, or never if that is not positive.
    pub fn set_progress_interval(&self, interval: i32) -> Result<()> {
        self.call(Phase::Inside, |call| {
            call.state.progress_interval.set(interval.max(0));
            call.state.progress.set(0);
            install_progress_handler(call);
            Ok(())
        })
    }

    /// Turns the calls of `Host::trace` on or off.
    pub fn set_tracing(&self, is_on: bool) -> Result<()> {
        let events = if is_on { ffi::SQLITE_TRACE_STMT } else { 0 };
        self.call(Phase::Inside, |call| {
            // SAFETY: the database is open.
            call.check(unsafe { ffi::sqlite3_trace_v2(call.raw(), events, Some(trace), ptr::null_mut()) })
        })
    }
}

extern "C" fn veto_commit(_: *mut c_void) -> c_int {
    with_current(|call| call.is_spoiled.get()).unwrap_or(false).into()
}

extern "C" fn progress(_: *mut c_void) -> c_int {
    with_current(|call| wants_to_stop(call) || report_progress(call)).unwrap_or(false).into()
}

pub(crate) fn wants_to_stop(call: &Call<'_>) -> bool {
    let statement = call.statement.get();
    // SQLite also calls the handler once a statement has finished, when it is too late to undo it.
    if !statement.is_null() && !call.is_executing() {
        return false;
    }
    let now = Instant::now();
    match call.next_poll.get() {
        Some(due) if now < due => {}
        Some(_) => {
            call.call_host(Phase::Inside, |host| host.poll());
            call.next_poll.set(Some(now + POLL_INTERVAL));
        }
        None => {
            // SAFETY: the statement is being stepped, or is null, which counts as read-only.
            let is_costly = unsafe { ffi::sqlite3_stmt_readonly(statement) == 0 } && call.is_in_transaction();
            call.next_poll.set(Some(now + if is_costly { WRITE_GRACE } else { POLL_INTERVAL }));
        }
    }
    call.host.is_stopping() || call.is_spoiled.get() || !call.has_stack_room()
}

fn report_progress(call: &Call<'_>) -> bool {
    let interval @ 1.. = call.state.progress_interval.get() else { return false };
    let done = call.state.progress.get().saturating_add(progress_step(call));
    call.state.progress.set(done % interval);
    done >= interval && call.call_host(Phase::Inside, |host| host.report_progress())
}

unsafe extern "C" fn authorize(
    _: *mut c_void,
    action: c_int,
    first: *const c_char,
    second: *const c_char,
    schema: *const c_char,
    trigger: *const c_char,
) -> c_int {
    let verdict = with_current(|call| {
        if !matches!(action, ffi::SQLITE_PRAGMA | ffi::SQLITE_ATTACH) && !call.state.has_authorizer.get() {
            return ffi::SQLITE_OK;
        }
        // SAFETY: each is null, or a string that lasts for this callback.
        let details = [first, second, schema, trigger].map(|text| unsafe { bytes_at(text) });
        let verdict = match call.state.has_authorizer.get() {
            true => call.call_host(Phase::Inside, |host| host.authorize(action, details)),
            false => ffi::SQLITE_OK,
        };
        match (verdict, action, details) {
            (ffi::SQLITE_OK, ffi::SQLITE_PRAGMA, [Some(name), Some(value), ..]) => authorize_pragma(call, name, value),
            (ffi::SQLITE_OK, ffi::SQLITE_ATTACH, [Some(name), ..]) => {
                call.call_host(Phase::Inside, |host| host.prepare_to_attach(name));
                verdict
            }
            _ => verdict,
        }
    });
    verdict.unwrap_or(ffi::SQLITE_DENY)
}

/// Judges a pragma that sets something.
fn authorize_pragma(call: &Call<'_>, name: &[u8], value: &[u8]) -> c_int {
    match &name.to_ascii_lowercase()[..] {
        // These change the whole process, and the directories do so without a lock.
        b"temp_store_directory" | b"data_store_directory" | b"soft_heap_limit" | b"hard_heap_limit" => ffi::SQLITE_DENY,
        // This is only a hint, and a worker thread would run collations and allocate outside any call.
        b"threads" => ffi::SQLITE_IGNORE,
        // SQLite would put its own `LIKE` back. It too changes nothing while a statement is running.
        b"case_sensitive_like" if patterns::is_supported() => {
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

unsafe extern "C" fn trace(_: c_uint, _: *mut c_void, statement: *mut c_void, written: *mut c_void) -> c_int {
    with_current(|call| {
        // SAFETY: for this event SQLite passes a statement and its text. The expansion is a new string, or null.
        unsafe {
            let expansion = ffi::sqlite3_expanded_sql(statement.cast());
            let expanded = bytes_at(expansion).ok_or_else(|| Error::of_code(ffi::SQLITE_TOOBIG));
            let written = bytes_at(written.cast()).unwrap_or_default();
            // SQLite's own inner statements are traced too, at points from which it must not be entered.
            let phase = if statement.cast() == call.statement.get() { Phase::InFunction } else { Phase::Inside };
            call.call_host(phase, |host| host.trace(written, expanded));
            ffi::sqlite3_free(expansion.cast());
        }
    });
    0
}
