//! Values as SQLite sees them.

use std::ffi::{CStr, c_char, c_int, c_void};

use crate::ffi;

/// Text is UTF-8 unless a program has stored something else.
#[derive(Clone, Copy, Debug)]
pub enum Data<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a [u8]),
    Blob(&'a [u8]),
}

/// # Safety
/// `text` must be null, or a C string that lasts for `'a`.
pub(crate) unsafe fn bytes_at<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// `None` if there should be bytes but `start` is null, which is how SQLite reports that memory ran out.
///
/// # Safety
/// `start` must be null, or point at `length` bytes that last for `'a`.
pub(crate) unsafe fn slice_at<'a>(start: *const c_void, length: c_int) -> Option<&'a [u8]> {
    match length {
        ..=0 => Some(&[]),
        _ if start.is_null() => None,
        // SAFETY: the caller's promise.
        _ => Some(unsafe { std::slice::from_raw_parts(start.cast(), length as usize) }),
    }
}

impl<'a> Data<'a> {
    /// `None` if memory runs out.
    ///
    /// # Safety
    /// `value` must be an argument of a function whose call lasts for `'a`.
    #[inline]
    pub(crate) unsafe fn of_argument(value: *mut ffi::sqlite3_value) -> Option<Data<'a>> {
        // SAFETY: the caller's promise. Each length is read after its pointer, since reading that may convert the
        // value.
        unsafe {
            Some(match ffi::sqlite3_value_type(value) {
                ffi::SQLITE_INTEGER => Data::Integer(ffi::sqlite3_value_int64(value)),
                ffi::SQLITE_FLOAT => Data::Real(ffi::sqlite3_value_double(value)),
                ffi::SQLITE_TEXT => {
                    let start = Some(ffi::sqlite3_value_text(value)).filter(|start| !start.is_null())?;
                    Data::Text(slice_at(start.cast(), ffi::sqlite3_value_bytes(value))?)
                }
                ffi::SQLITE_BLOB => {
                    Data::Blob(slice_at(ffi::sqlite3_value_blob(value), ffi::sqlite3_value_bytes(value))?)
                }
                _ => Data::Null,
            })
        }
    }
}
