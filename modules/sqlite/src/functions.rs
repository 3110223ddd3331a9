//! The host's functions, aggregates and collations. SQLite knows each by a number that the host chooses.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;

use smallvec::SmallVec;

use crate::call::{Call, Phase, with_current, with_current_set};
use crate::data::slice_at;
use crate::{Data, Database, Host, Result, ffi};

#[derive(Clone, Copy)]
pub enum FunctionKind {
    Scalar {
        is_deterministic: bool,
    },
    Aggregate,
    Window,
    /// Removes the function.
    Removed,
}

/// A method of an aggregate.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Step,
    Inverse,
    Value,
    Finalize,
}

/// Where a function's result goes. If it is dropped unused, the result is `NULL`.
pub struct Reply<'a> {
    context: *mut ffi::sqlite3_context,
    call: &'a Call<'a>,
}

impl Reply<'_> {
    pub fn give(&self, data: Data<'_>) {
        let (context, copy) = (self.context, ffi::SQLITE_TRANSIENT());
        // SAFETY: the context lasts as long as the reply, and SQLite copies the bytes.
        with_current_set(Some(self.call), || unsafe {
            match data {
                Data::Null => ffi::sqlite3_result_null(context),
                Data::Integer(number) => ffi::sqlite3_result_int64(context, number),
                Data::Real(number) => ffi::sqlite3_result_double(context, number),
                Data::Text(text) => {
                    let (start, encoding) = (text.as_ptr().cast(), ffi::SQLITE_UTF8 as u8);
                    ffi::sqlite3_result_text64(context, start, text.len() as u64, copy, encoding);
                }
                Data::Blob(bytes) => {
                    ffi::sqlite3_result_blob64(context, bytes.as_ptr().cast(), bytes.len() as u64, copy)
                }
            }
        });
    }

    pub fn fail(&self, message: &str) {
        let length = message.len().try_into().unwrap_or(c_int::MAX);
        // SAFETY: as in `give`.
        unsafe { ffi::sqlite3_result_error(self.context, message.as_ptr().cast(), length) };
    }

    pub fn fail_as_too_big(&self) {
        // SAFETY: as in `give`.
        unsafe { ffi::sqlite3_result_error_toobig(self.context) };
    }

    pub fn fail_for_memory(&self) {
        // SAFETY: as in `give`.
        unsafe { ffi::sqlite3_result_error_nomem(self.context) };
    }
}

impl Database {
    /// Defines a function of `arity` arguments, or of any number if that is -1.
    pub fn define_function(&self, name: &CStr, arity: i32, kind: FunctionKind, number: usize) -> Result<()> {
        use ffi::{
            SQLITE_UTF8 as UTF8, sqlite3_create_function_v2 as create, sqlite3_create_window_function as create_window,
        };
        self.call(Phase::InFunction, |call| {
            let (raw, name, data) = (call.raw(), name.as_ptr(), ptr::without_provenance_mut(number));
            // SAFETY: the database is open. SQLite refuses to replace a function while any statement runs.
            call.check(unsafe {
                match kind {
                    FunctionKind::Scalar { is_deterministic } => {
                        let flags = UTF8 | if is_deterministic { ffi::SQLITE_DETERMINISTIC } else { 0 };
                        create(raw, name, arity, flags, data, Some(scalar), None, None, None)
                    }
                    FunctionKind::Aggregate => {
                        create(raw, name, arity, UTF8, data, None, Some(step), Some(finalize), None)
                    }
                    FunctionKind::Window => create_window(
                        raw,
                        name,
                        arity,
                        UTF8,
                        data,
                        Some(step),
                        Some(finalize),
                        Some(value),
                        Some(inverse),
                        None,
                    ),
                    FunctionKind::Removed => create(raw, name, arity, UTF8, data, None, None, None, None),
                }
            })
        })
    }

    /// Defines a collation, or removes it if there is no number.
    pub fn define_collation(&self, name: &CStr, number: Option<usize>) -> Result<()> {
        self.call(Phase::InFunction, |call| {
            let (data, compare) = (ptr::without_provenance_mut(number.unwrap_or(0)), number.and(Some(compare as _)));
            // SAFETY: as in `define_function`.
            call.check(unsafe {
                ffi::sqlite3_create_collation_v2(call.raw(), name.as_ptr(), ffi::SQLITE_UTF8, data, compare, None)
            })
        })
    }
}

/// Calls `body` with the host, the function's number, its arguments and its reply.
///
/// # Safety
/// The first three parameters must be those that SQLite passed to the running function.
unsafe fn dispatch(
    context: *mut ffi::sqlite3_context,
    count: c_int,
    values: *mut *mut ffi::sqlite3_value,
    body: impl FnOnce(&dyn Host, usize, &[Data<'_>], Reply<'_>),
) {
    with_current(|call| {
        let reply = Reply { context, call };
        let mut arguments = SmallVec::<[_; 4]>::new();
        for index in 0..count as usize {
            // SAFETY: the caller's promise.
            let Some(argument) = (unsafe { Data::of_argument(*values.add(index)) }) else {
                return reply.fail_for_memory();
            };
            arguments.push(argument);
        }
        // SAFETY: as above.
        let number = unsafe { ffi::sqlite3_user_data(context) }.addr();
        call.call_host(Phase::InFunction, |host| body(host, number, &arguments, reply));
    });
}

/// # Safety
/// As for `dispatch`, and the function must be an aggregate.
unsafe fn aggregate(
    method: Method,
    context: *mut ffi::sqlite3_context,
    count: c_int,
    values: *mut *mut ffi::sqlite3_value,
) {
    // A group with no rows is finalised without ever having had a state.
    let size = if method == Method::Finalize { 0 } else { size_of::<u64>() as c_int };
    // SAFETY: the caller's promise. The state is zeroed, aligned memory that stays in place until it is finalised.
    unsafe {
        match ffi::sqlite3_aggregate_context(context, size).cast::<u64>().as_mut() {
            Some(group) => dispatch(context, count, values, |host, number, arguments, reply| {
                host.aggregate(number, method, group, arguments, reply);
            }),
            None if size == 0 => {}
            None => ffi::sqlite3_result_error_nomem(context),
        }
    }
}

unsafe extern "C" fn scalar(context: *mut ffi::sqlite3_context, count: c_int, values: *mut *mut ffi::sqlite3_value) {
    // SAFETY: the arguments are SQLite's own.
    unsafe { dispatch(context, count, values, |host, number, arguments, reply| host.call(number, arguments, reply)) }
}

unsafe extern "C" fn step(context: *mut ffi::sqlite3_context, count: c_int, values: *mut *mut ffi::sqlite3_value) {
    // SAFETY: the arguments are SQLite's own.
    unsafe { aggregate(Method::Step, context, count, values) }
}

unsafe extern "C" fn inverse(context: *mut ffi::sqlite3_context, count: c_int, values: *mut *mut ffi::sqlite3_value) {
    // SAFETY: the arguments are SQLite's own.
    unsafe { aggregate(Method::Inverse, context, count, values) }
}

unsafe extern "C" fn value(context: *mut ffi::sqlite3_context) {
    // SAFETY: the context is SQLite's own.
    unsafe { aggregate(Method::Value, context, 0, ptr::null_mut()) }
}

unsafe extern "C" fn finalize(context: *mut ffi::sqlite3_context) {
    // SAFETY: the context is SQLite's own.
    unsafe { aggregate(Method::Finalize, context, 0, ptr::null_mut()) }
}

unsafe extern "C" fn compare(
    number: *mut c_void,
    first_length: c_int,
    first: *const c_void,
    second_length: c_int,
    second: *const c_void,
) -> c_int {
    // SAFETY: the texts last for this callback.
    let texts = unsafe { slice_at(first, first_length).zip(slice_at(second, second_length)) };
    let order = with_current(|call| {
        let order = texts.filter(|_| !call.is_spoiled.get()).and_then(|(first, second)| {
            call.call_host(Phase::Inside, |host| host.compare(number.addr(), first, second))
        });
        call.is_spoiled.set(order.is_none());
        order
    });
    order.flatten().map_or(0, |order| order as c_int)
}
