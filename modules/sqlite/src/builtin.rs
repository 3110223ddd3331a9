//! What the functions that replace SQLite's own have in common: their arguments, their results and their polls.

use std::ffi::{CStr, c_int, c_void};

use crate::call::{Call, with_current};
use crate::data::slice_at;
use crate::{Result, ffi, hooks};

/// About how many bytes a function may look at between polls.
const POLL_INTERVAL: usize = 1 << 16;

/// Why a function gives no value.
pub(crate) enum Stop {
    Null,
    Code(c_int),
    Message(&'static CStr),
}

pub(crate) type Outcome<T = ()> = std::result::Result<T, Stop>;

/// Lets an interrupt end a long loop.
#[derive(Default)]
pub(crate) struct Meter(usize);

impl Meter {
    #[inline]
    pub fn spend(&mut self, work: usize) -> Outcome {
        self.0 += work;
        if self.0 < POLL_INTERVAL {
            return Ok(());
        }
        self.0 = 0;
        match with_current(|call| call.is_interrupted() || hooks::wants_to_stop(call)) {
            Some(true) => Err(Stop::Code(ffi::SQLITE_INTERRUPT)),
            _ => Ok(()),
        }
    }
}

/// A running call of a function.
pub(crate) struct Invocation<'a> {
    context: *mut ffi::sqlite3_context,
    values: &'a [*mut ffi::sqlite3_value],
}

impl Invocation<'_> {
    pub fn context(&self) -> *mut ffi::sqlite3_context {
        self.context
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }

    /// An argument as text.
    pub fn text(&self, index: usize) -> Outcome<&[u8]> {
        let value = self.values[index];
        // SAFETY: the value lasts for the call. Its bytes move only when it is first converted, before they are lent.
        unsafe {
            if ffi::sqlite3_value_type(value) == ffi::SQLITE_NULL {
                return Err(Stop::Null);
            }
            let start = Some(ffi::sqlite3_value_text(value)).filter(|start| !start.is_null());
            let text = start.and_then(|start| slice_at(start.cast(), ffi::sqlite3_value_bytes(value)));
            text.ok_or(Stop::Code(ffi::SQLITE_NOMEM))
        }
    }

    pub fn is_blob(&self, index: usize) -> bool {
        // SAFETY: the value lasts for the call.
        unsafe { ffi::sqlite3_value_type(self.values[index]) == ffi::SQLITE_BLOB }
    }

    /// Calls `read` with the first two arguments as blobs.
    pub fn with_blobs<R>(&mut self, read: fn(&[u8], &[u8]) -> R) -> Outcome<R> {
        // SAFETY: the values last for the call, and nothing converts them while `read` has their bytes.
        let [first, second] = [self.values[0], self.values[1]]
            .map(|value| unsafe { slice_at(ffi::sqlite3_value_blob(value), ffi::sqlite3_value_bytes(value)) });
        first.zip(second).map(|(first, second)| read(first, second)).ok_or(Stop::Code(ffi::SQLITE_NOMEM))
    }

    /// Calls `read` with copies of the first two arguments. Reading a blob as text would make it text for later rows.
    pub fn with_copies<R>(&self, read: fn(&Invocation<'_>) -> Outcome<R>) -> Outcome<R> {
        // SAFETY: the values last for the call.
        let copies = [self.values[0], self.values[1]].map(|value| unsafe { ffi::sqlite3_value_dup(value) });
        let result = match copies.iter().any(|copy| copy.is_null()) {
            true => Err(Stop::Code(ffi::SQLITE_NOMEM)),
            false => read(&Invocation { context: self.context, values: &copies }),
        };
        // SAFETY: each copy is null or is no longer lent.
        copies.into_iter().for_each(|copy| unsafe { ffi::sqlite3_value_free(copy) });
        result
    }

    pub fn limit(&self, category: c_int) -> usize {
        // SAFETY: the context lasts for the call, and a negative value changes nothing.
        unsafe { ffi::sqlite3_limit(ffi::sqlite3_context_db_handle(self.context), category, -1) as usize }
    }

    pub fn give_integer(&self, number: usize) {
        // SAFETY: the context lasts for the call.
        unsafe { ffi::sqlite3_result_int64(self.context, number as i64) };
    }

    /// Gives a text or a blob of at most `room` bytes. `fill` writes it, and returns its length.
    pub fn give_bytes(&self, is_text: bool, room: usize, fill: impl FnOnce(&mut [u8]) -> Outcome<usize>) -> Outcome {
        if room > self.limit(ffi::SQLITE_LIMIT_LENGTH) {
            return Err(Stop::Code(ffi::SQLITE_TOOBIG));
        }
        // SAFETY: the block has `room` bytes, which are zeroed before they are lent. It is freed or given to SQLite.
        unsafe {
            let block = ffi::sqlite3_malloc64(room as u64 + 1).cast::<u8>();
            if block.is_null() {
                return Err(Stop::Code(ffi::SQLITE_NOMEM));
            }
            block.write_bytes(0, room);
            let filled = fill(std::slice::from_raw_parts_mut(block, room));
            let length = filled.inspect_err(|_| ffi::sqlite3_free(block.cast()))?.min(room) as c_int;
            match is_text {
                true => ffi::sqlite3_result_text(self.context, block.cast(), length, Some(ffi::sqlite3_free)),
                false => ffi::sqlite3_result_blob(self.context, block.cast(), length, Some(ffi::sqlite3_free)),
            }
        }
        Ok(())
    }
}

/// A function's user data.
#[repr(C)]
pub(crate) struct Builtin {
    /// For `LIKE` and `GLOB`, the wildcards for any text, one character and a set. SQLite's planner reads them here.
    pub wildcards: [u8; 3],
    pub run: fn(&mut Invocation<'_>) -> Outcome,
}

impl Builtin {
    pub const fn plain(run: fn(&mut Invocation<'_>) -> Outcome) -> Builtin {
        Builtin { wildcards: [0; 3], run }
    }

    pub fn data(&'static self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    pub fn define(&'static self, call: &Call<'_>, name: &CStr, arity: c_int) -> Result<()> {
        const FLAGS: c_int = ffi::SQLITE_UTF8 | ffi::SQLITE_DETERMINISTIC | ffi::SQLITE_INNOCUOUS;
        let (raw, name) = (call.raw(), name.as_ptr());
        // SAFETY: the database is open, and the user data is static.
        call.check(unsafe {
            ffi::sqlite3_create_function_v2(raw, name, arity, FLAGS, self.data(), Some(invoke), None, None, None)
        })
    }
}

unsafe extern "C" fn invoke(context: *mut ffi::sqlite3_context, count: c_int, values: *mut *mut ffi::sqlite3_value) {
    // SAFETY: the arguments are SQLite's own, and `define` made the user data a `Builtin`.
    unsafe {
        let builtin = &*ffi::sqlite3_user_data(context).cast::<Builtin>();
        match (builtin.run)(&mut Invocation { context, values: std::slice::from_raw_parts(values, count as usize) }) {
            Ok(()) | Err(Stop::Null) => {}
            Err(Stop::Code(ffi::SQLITE_NOMEM)) => ffi::sqlite3_result_error_nomem(context),
            Err(Stop::Code(code)) => ffi::sqlite3_result_error_code(context, code),
            Err(Stop::Message(message)) => ffi::sqlite3_result_error(context, message.as_ptr(), -1),
        }
    }
}
