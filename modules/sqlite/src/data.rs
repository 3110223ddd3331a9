//! Values as SQLite sees them.

/// Text is UTF-8 unless a program has stored something else.
#[derive(Clone, Copy, Debug)]
pub enum Data<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a [u8]),
    Blob(&'a [u8]),
}
