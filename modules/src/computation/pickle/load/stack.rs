//! The unpickler's stack of objects, and the marks that divide it.

use std::vec::Drain;

use pyweft_objects::prelude::*;

use super::unpickling_error;

const FIRST_CAPACITY: usize = 128;

pub struct Stack {
    items: Vec<Value>,
    /// The height of the stack at each mark.
    marks: Vec<usize>,
    /// The height at the last mark. Only an opcode that takes the mark can reach below it.
    fence: usize,
}

impl Stack {
    pub fn new() -> Stack {
        Stack { items: Vec::with_capacity(FIRST_CAPACITY), marks: Vec::new(), fence: 0 }
    }

    #[cold]
    fn underflow(&self) -> Raised {
        unpickling_error(if self.marks.is_empty() { "unpickling stack underflow" } else { "unexpected MARK found" })
    }

    #[inline(always)]
    pub fn push(&mut self, object: impl Into<Value>) -> PyResult<()> {
        memory::push(&mut self.items, object.into())
    }

    /// The height at which the last `count` objects start.
    #[inline(always)]
    pub fn last(&self, count: usize) -> PyResult<usize> {
        if self.items.len() - self.fence < count { Err(self.underflow()) } else { Ok(self.items.len() - count) }
    }

    #[inline(always)]
    pub fn top(&self) -> PyResult<&Value> {
        self.below(self.items.len())
    }

    /// The object just under a height.
    #[inline(always)]
    pub fn below(&self, height: usize) -> PyResult<&Value> {
        if height > self.fence { Ok(&self.items[height - 1]) } else { Err(self.underflow()) }
    }

    #[inline]
    pub fn pop(&mut self) -> PyResult<Value> {
        self.last(1)?;
        self.items.pop().ok_or_else(|| self.underflow())
    }

    /// Removes the object or the mark that is on top.
    pub fn discard(&mut self) -> PyResult<()> {
        if self.marks.last() == Some(&self.items.len()) { self.pop_mark().map(drop) } else { self.pop().map(drop) }
    }

    #[inline]
    pub fn push_mark(&mut self) -> PyResult<()> {
        self.fence = self.items.len();
        memory::push(&mut self.marks, self.fence)
    }

    /// Removes the last mark, and returns its height.
    #[inline]
    pub fn pop_mark(&mut self) -> PyResult<usize> {
        let height = self.marks.pop().ok_or_else(|| unpickling_error("could not find MARK"))?;
        self.fence = self.marks.last().copied().unwrap_or(0);
        Ok(height)
    }

    /// Removes the objects from a height upwards.
    #[inline]
    pub fn drain(&mut self, height: usize) -> Drain<'_, Value> {
        self.items.drain(height..)
    }

    /// Removes the last mark and the objects above it.
    #[inline]
    pub fn drain_marked(&mut self) -> PyResult<Drain<'_, Value>> {
        self.pop_mark().map(|height| self.drain(height))
    }
}
