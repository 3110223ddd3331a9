//! What a database needs from its owner.

use std::cmp::Ordering;
use std::time::Duration;

use crate::{Data, Method, Reply, Result};

/// Each method is called on the thread that is using the database, from inside SQLite.
///
/// The first four may be called while SQLite holds a process-wide lock, so they must not block.
pub trait Host: Send + Sync {
    /// Whether the running operation must end as soon as it can.
    fn is_stopping(&self) -> bool;

    /// Whether any file may be used. A namespace with folders asks only about a path that they refuse.
    fn may_use_files(&self) -> bool;

    /// Permits one more open file, until the result is dropped.
    fn reserve_descriptor(&self) -> Option<Box<dyn Send>>;

    /// Whether the machine can hold a large block.
    fn has_memory_for(&self, bytes: usize) -> bool;

    /// Called about every millisecond of a long operation.
    fn poll(&self);

    /// Waits for a busy database.
    fn sleep(&self, length: Duration);

    /// Runs the scalar function that was registered with this number.
    fn call(&self, function: usize, arguments: &[Data<'_>], reply: Reply<'_>);

    /// Runs a method of an aggregate. `group` starts as zero, and keeps what the host stores until `Method::Finalize`.
    fn aggregate(&self, function: usize, method: Method, group: &mut u64, arguments: &[Data<'_>], reply: Reply<'_>);

    /// Runs a collation. `None` is a failure, which undoes the transaction if the statement writes.
    fn compare(&self, collation: usize, first: &[u8], second: &[u8]) -> Option<Ordering>;

    /// Runs the authorizer, and gives its verdict.
    fn authorize(&self, action: i32, details: [Option<&[u8]>; 4]) -> i32;

    /// Reports the name in an `ATTACH` that is being compiled, if it is written out.
    fn prepare_to_attach(&self, name: &[u8]);

    /// Runs the progress handler, and gives whether it wants to end the operation.
    fn report_progress(&self) -> bool;

    /// Reports a statement that is starting, as it was written and with its parameters filled in.
    fn trace(&self, written: &[u8], expanded: Result<&[u8]>);
}
