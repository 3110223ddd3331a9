//! Keeping SQLite's recursion within the thread's stack.
//!
//! SQLite's limits bound most of it, and shrink to fit a small stack. The allocator ends the rest, such as over views
//! or generated columns that use each other. It keeps a reserve for one walk over an expression, which allocates nothing.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use crate::call::Call;
use crate::raw::StatementHandle;
use crate::{Error, Result, ffi};

/// SQLite needs this much stack for recursion that no limit controls, such as over nested JSON.
const LEAST_STACK: usize = 256 << 10;
/// With this much stack, SQLite's default limits are safe.
const AMPLE_STACK: usize = 6 << 20;
/// The most stack that one level of an expression takes.
const LEVEL_COST: usize = 1024;
/// Enough for the deepest expression that SQLite allows.
const FULL_RESERVE: usize = 1024 * LEVEL_COST;

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let marker = 0_u8;
    ptr::from_ref(std::hint::black_box(&marker)).addr()
}

impl Call<'_> {
    #[inline]
    fn stack_room(&self) -> usize {
        stack_pointer().saturating_sub(self.database.stack_floor.load(Relaxed))
    }

    pub fn has_stack_room(&self) -> bool {
        self.is_too_deep.update(|before| before || self.stack_room() <= self.stack_reserve.get());
        !self.is_too_deep.get()
    }

    /// Runs `body`, which compiles or executes SQL, with limits that fit the stack. `statement` is the one that it steps.
    #[inline]
    pub fn within_stack<R>(&self, statement: Option<&StatementHandle>, body: impl FnOnce() -> Result<R>) -> Result<R> {
        let room = self.stack_room();
        if room < LEAST_STACK {
            return Err(Error::TooDeep);
        }
        let reserve = if room >= FULL_RESERVE + LEAST_STACK { FULL_RESERVE } else { 1 << (room / 2).ilog2() };
        if self.state.schema_reserve.get() <= reserve {
            self.state.schema_reserve.set(reserve);
        } else if !statement.map_or(Ok(false), |statement| self.connection().is_busy(statement))? {
            self.forget_schema()?;
            self.state.schema_reserve.set(reserve);
        }
        self.stack_reserve.set(reserve);
        let usual_limits = (room < AMPLE_STACK).then(|| {
            [
                self.lower_limit(ffi::SQLITE_LIMIT_EXPR_DEPTH, reserve / LEVEL_COST),
                self.lower_limit(ffi::SQLITE_LIMIT_COMPOUND_SELECT, room / 2048),
                self.lower_limit(ffi::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, room / 100),
            ]
        });
        let result = body();
        if let Some(limits) = usual_limits {
            limits.into_iter().for_each(|(category, usual)| _ = self.connection().limit(category, usual));
        }
        result
    }

    /// Gives the category and its usual limit.
    fn lower_limit(&self, category: c_int, most: usize) -> (c_int, c_int) {
        let usual = self.connection().limit(category, -1);
        if usual == 0 || most < usual as usize {
            self.connection().limit(category, most as c_int);
        }
        (category, usual)
    }

    /// Has SQLite parse the schema again, since it may hold expressions that only a larger stack allowed.
    #[cold]
    fn forget_schema(&self) -> Result<()> {
        let has_authorizer = self.state.has_authorizer.take();
        let result = self.connection().forget_schema();
        self.state.has_authorizer.set(has_authorizer);
        result
    }
}
