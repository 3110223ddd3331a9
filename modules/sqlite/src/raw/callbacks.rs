//! Functions, collations and hooks: how each is given to a connection, and the entry points that SQLite calls.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use smallvec::SmallVec;

use super::library::{bytes_at, slice_at};
use super::{Connection, Phase, with_current, with_current_set};
use crate::builtin::{Outcome, Stop};
use crate::call::Call;
use crate::{Data, Error, FunctionKind, Host, Method, Result, ffi, functions, hooks};

/// The host's functions and collations. SQLite refuses to replace one while any statement runs.
impl Connection {
    pub fn define_function(&self, name: &CStr, arity: i32, kind: FunctionKind, number: usize) -> Result<()> {
        use ffi::{
            SQLITE_UTF8 as UTF8, sqlite3_create_function_v2 as create, sqlite3_create_window_function as create_window,
        };
        self.enter(Phase::InFunction, |raw| {
            let (name, data) = (name.as_ptr(), ptr::without_provenance_mut(number));
            // SAFETY: the database is open.
            self.check(unsafe {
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

    pub(super) fn remove_function(&self, name: &CStr, arity: i32) -> Result<()> {
        self.define_function(name, arity, FunctionKind::Removed, 0)
    }

    pub fn define_collation(&self, name: &CStr, number: Option<usize>) -> Result<()> {
        self.enter(Phase::InFunction, |raw| {
            let (data, compare) = (ptr::without_provenance_mut(number.unwrap_or(0)), number.and(Some(compare as _)));
            // SAFETY: as in `define_function`.
            self.check(unsafe {
                ffi::sqlite3_create_collation_v2(raw, name.as_ptr(), ffi::SQLITE_UTF8, data, compare, None)
            })
        })
    }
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

/// `None` if memory runs out.
///
/// # Safety
/// `value` must be an argument of a function whose call lasts for `'a`.
#[inline]
unsafe fn read_argument<'a>(value: *mut ffi::sqlite3_value) -> Option<Data<'a>> {
    // SAFETY: the caller's promise. Each length is read after its pointer, since reading that may convert the value.
    unsafe {
        Some(match ffi::sqlite3_value_type(value) {
            ffi::SQLITE_INTEGER => Data::Integer(ffi::sqlite3_value_int64(value)),
            ffi::SQLITE_FLOAT => Data::Real(ffi::sqlite3_value_double(value)),
            ffi::SQLITE_TEXT => {
                let start = Some(ffi::sqlite3_value_text(value)).filter(|start| !start.is_null())?;
                Data::Text(slice_at(start.cast(), ffi::sqlite3_value_bytes(value))?)
            }
            ffi::SQLITE_BLOB => Data::Blob(slice_at(ffi::sqlite3_value_blob(value), ffi::sqlite3_value_bytes(value))?),
            _ => Data::Null,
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
            let Some(argument) = (unsafe { read_argument(*values.add(index)) }) else {
                return reply.fail_for_memory();
            };
            arguments.push(argument);
        }
        // SAFETY: as above.
        let (number, raw) =
            unsafe { (ffi::sqlite3_user_data(context).addr(), ffi::sqlite3_context_db_handle(context)) };
        call.connection().in_function(raw, || call.call_host(|host| body(host, number, &arguments, reply)));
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
    with_current(|call| functions::compare(call, number.addr(), texts)).flatten().map_or(0, |order| order as c_int)
}

/// Hooks. Each leads to the function of its name in [`hooks`].
impl Connection {
    /// This also makes each prepared statement compile again before it next starts.
    pub fn install_authorizer(&self) {
        // SAFETY: the database is open.
        self.if_open(|raw| unsafe { ffi::sqlite3_set_authorizer(raw, Some(authorize), ptr::null_mut()) });
    }

    pub fn install_progress_handler(&self, interval: c_int) {
        // SAFETY: the database is open.
        self.if_open(|raw| unsafe { ffi::sqlite3_progress_handler(raw, interval, Some(progress), ptr::null_mut()) });
    }

    pub fn install_commit_hook(&self) {
        // SAFETY: the database is open.
        self.if_open(|raw| unsafe { ffi::sqlite3_commit_hook(raw, Some(veto_commit), ptr::null_mut()) });
    }

    pub fn set_tracing(&self, is_on: bool) {
        let events = if is_on { ffi::SQLITE_TRACE_STMT } else { 0 };
        // SAFETY: the database is open.
        self.if_open(|raw| unsafe { ffi::sqlite3_trace_v2(raw, events, Some(trace), ptr::null_mut()) });
    }
}

extern "C" fn veto_commit(_: *mut c_void) -> c_int {
    with_current(hooks::veto_commit).unwrap_or(false).into()
}

extern "C" fn progress(_: *mut c_void) -> c_int {
    with_current(hooks::progress).unwrap_or(false).into()
}

unsafe extern "C" fn authorize(
    _: *mut c_void,
    action: c_int,
    first: *const c_char,
    second: *const c_char,
    schema: *const c_char,
    trigger: *const c_char,
) -> c_int {
    // SAFETY: each is null, or a string that lasts for this callback.
    let details = || [first, second, schema, trigger].map(|text| unsafe { bytes_at(text) });
    with_current(|call| hooks::authorize(call, action, details)).unwrap_or(ffi::SQLITE_DENY)
}

unsafe extern "C" fn trace(_: c_uint, _: *mut c_void, statement: *mut c_void, written: *mut c_void) -> c_int {
    with_current(|call| {
        // SAFETY: for this event SQLite passes a statement and its text. The expansion is a new string, or null.
        unsafe {
            let expansion = ffi::sqlite3_expanded_sql(statement.cast());
            let expanded = bytes_at(expansion).ok_or_else(|| Error::of_code(ffi::SQLITE_TOOBIG));
            let written = bytes_at(written.cast()).unwrap_or_default();
            let report = || call.call_host(|host| host.trace(written, expanded));
            // SQLite's own inner statements are traced too, at points from which it must not be entered.
            match statement.cast() == call.connection().stepping() {
                true => call.connection().in_function(ffi::sqlite3_db_handle(statement.cast()), report),
                false => report(),
            }
            ffi::sqlite3_free(expansion.cast());
        }
    });
    0
}

/// A running call of a [`Builtin`].
pub(crate) struct Invocation<'a> {
    context: *mut ffi::sqlite3_context,
    values: &'a [*mut ffi::sqlite3_value],
}

impl Invocation<'_> {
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

    /// An argument as an integer or a real, if it is one or is text that spells one.
    pub fn number(&mut self, index: usize) -> Option<Data<'static>> {
        let value = self.values[index];
        // SAFETY: the value lasts for the call, and none of its bytes are lent while it is converted.
        unsafe {
            match ffi::sqlite3_value_numeric_type(value) {
                ffi::SQLITE_INTEGER => Some(Data::Integer(ffi::sqlite3_value_int64(value))),
                ffi::SQLITE_FLOAT => Some(Data::Real(ffi::sqlite3_value_double(value))),
                _ => None,
            }
        }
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

    pub fn give_integer(&self, number: i64) {
        // SAFETY: the context lasts for the call.
        unsafe { ffi::sqlite3_result_int64(self.context, number) };
    }

    /// SQLite stores a NaN as `NULL`.
    pub fn give_real(&self, number: f64) {
        // SAFETY: the context lasts for the call.
        unsafe { ffi::sqlite3_result_double(self.context, number) };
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

/// One of this crate's own functions. It is that function's user data.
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

    fn data(&'static self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    pub fn define(&'static self, connection: &Connection, name: &CStr, arity: c_int) -> Result<()> {
        const FLAGS: c_int = ffi::SQLITE_UTF8 | ffi::SQLITE_DETERMINISTIC | ffi::SQLITE_INNOCUOUS;
        let (name, data) = (name.as_ptr(), self.data());
        // SAFETY: the database is open, and the user data is static.
        connection.enter(Phase::Inside, |raw| unsafe {
            connection.check(ffi::sqlite3_create_function_v2(
                raw,
                name,
                arity,
                FLAGS,
                data,
                Some(invoke),
                None,
                None,
                None,
            ))
        })
    }
}

unsafe extern "C" fn invoke(context: *mut ffi::sqlite3_context, count: c_int, values: *mut *mut ffi::sqlite3_value) {
    // SAFETY: the arguments are SQLite's own, and `define` made the user data a `Builtin`.
    unsafe {
        let builtin = &*ffi::sqlite3_user_data(context).cast::<Builtin>();
        let values = if count > 0 { std::slice::from_raw_parts(values, count as usize) } else { &[] };
        match (builtin.run)(&mut Invocation { context, values }) {
            Ok(()) | Err(Stop::Null) => {}
            Err(Stop::Code(ffi::SQLITE_NOMEM)) => ffi::sqlite3_result_error_nomem(context),
            Err(Stop::Code(code)) => ffi::sqlite3_result_error_code(context, code),
            Err(Stop::Message(message)) => ffi::sqlite3_result_error(context, message.as_ptr(), -1),
        }
    }
}

/// The release of SQLite, without its patch number, whose layout `Context` and `Definition` have.
const KNOWN_RELEASE: c_int = 3055;
const IS_PATTERN: u32 = 4;
const IS_CASE_SENSITIVE: u32 = 8;

/// The start of `sqlite3_context`.
#[repr(C)]
struct Context {
    result: *mut c_void,
    definition: *mut Definition,
}

/// The start of `FuncDef`, which stays in place until its connection closes.
#[repr(C)]
pub(super) struct Definition {
    arity: i16,
    flags: u32,
    data: *mut c_void,
}

/// Whether this is the release of SQLite whose private records are described here.
pub(crate) fn can_mark_patterns() -> bool {
    // SAFETY: this only returns a constant.
    unsafe { ffi::sqlite3_libversion_number() / 1000 == KNOWN_RELEASE }
}

/// The flags by which SQLite's planner knows `LIKE` and `GLOB`.
impl Connection {
    /// Remembers the private record of the running function, for `mark_as_pattern`.
    pub fn note_definition(&self, invocation: &Invocation<'_>) {
        // SAFETY: the context lasts for the call, and is read only if the release is the known one.
        unsafe {
            if can_mark_patterns()
                && self.if_open(|raw| raw == ffi::sqlite3_context_db_handle(invocation.context)) == Some(true)
            {
                self.definitions.borrow_mut().push((*invocation.context.cast::<Context>()).definition);
            }
        }
    }

    /// Sets the flags in the remembered records that now have this function.
    pub fn mark_as_pattern(&self, builtin: &'static Builtin, is_case_sensitive: bool) {
        self.if_open(|_| {
            for definition in self.definitions.borrow().iter() {
                // SAFETY: the record is this connection's, which is open.
                let definition = unsafe { &mut **definition };
                if definition.data == builtin.data() {
                    definition.flags |= IS_PATTERN | if is_case_sensitive { IS_CASE_SENSITIVE } else { 0 };
                }
            }
        });
    }
}
