//! Source text, and the way from byte offsets to lines and columns.

use std::borrow::Cow;

use crate::bytecode::Span;
use crate::error::SyntaxError;

pub struct Source<'a> {
    pub text: &'a str,
    line_starts: Vec<usize>,
}

/// Makes every line end in `\n` alone.
pub fn normalize_newlines(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Self {
        let later_starts = text.match_indices('\n').map(|(index, _)| index + 1);
        Self { text, line_starts: std::iter::once(0).chain(later_starts).collect() }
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
