//! Source text, and the way from byte offsets to lines and columns.

use std::borrow::Cow;

use crate::Room;
use crate::bytecode::Span;
use crate::error::{Result, SyntaxError};

pub struct Source<'a> {
    pub text: &'a str,
    pub(super) room: Room,
    line_starts: Vec<usize>,
}

/// Makes every line end in `\n` alone.
pub fn normalize_newlines(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, room: Room) -> Result<Self> {
        let line_count = text.bytes().filter(|byte| *byte == b'\n').count() + 1;
        // An error holds copies of its line.
        room.check(line_count * size_of::<usize>() + 3 * text.len())?;
        let mut line_starts = Vec::with_capacity(line_count);
        let later_starts = text.match_indices('\n').map(|(index, _)| index + 1);
        line_starts.extend(std::iter::once(0).chain(later_starts));
        Ok(Self { text, room, line_starts })
    }

    pub(super) fn longest_line(&self) -> usize {
        let last = self.text.len() - self.line_starts[self.line_starts.len() - 1];
        self.line_starts.array_windows().map(|[start, end]| end - start).fold(last, usize::max)
    }

    /// The line and the column in bytes.
    pub fn position(&self, offset: usize) -> (u32, u32) {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        (line as u32, (offset - self.line_starts[line - 1]) as u32)
    }

    pub fn line_of(&self, offset: usize) -> u32 {
        self.position(offset).0
    }

    pub fn span(&self, start: usize, end: usize) -> Span {
        let ((line, column), (end_line, end_column)) = (self.position(start), self.position(end));
        Span { line, end_line, column, end_column }
    }

    pub(crate) fn error(&self, start: usize, end: usize, message: impl Into<String>) -> Box<SyntaxError> {
        SyntaxError::at(self.span(start, end), message)
    }
}
