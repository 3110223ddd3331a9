//! Source text, and the way from byte offsets to lines and columns.

use std::borrow::Cow;

use crate::budget::{Budget, PER_BLOCK};
use crate::bytecode::Span;
use crate::error::{ErrorKind, Result, SyntaxError};

pub struct Source<'a> {
    pub text: &'a str,
    pub(super) budget: &'a Budget<'a>,
    line_starts: Vec<usize>,
}

/// Makes every line end in `\n` alone.
pub(crate) fn normalize_newlines<'t>(text: &'t str, budget: &Budget<'_>) -> Result<Cow<'t, str>> {
    if !text.contains('\r') {
        return Ok(text.into());
    }
    budget.take(text.len())?;
    let (mut normal, mut pieces) = (String::with_capacity(text.len()), text.split('\r'));
    normal.extend(pieces.next());
    for piece in pieces {
        budget.step()?;
        normal.extend(["\n", piece.strip_prefix('\n').unwrap_or(piece)]);
    }
    Ok(normal.into())
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, budget: &'a Budget<'a>) -> Result<Self> {
        let line_count = text.bytes().filter(|byte| *byte == b'\n').count() + 1;
        budget.take(line_count * size_of::<usize>())?;
        let mut line_starts = Vec::with_capacity(line_count);
        let later_starts = text.match_indices('\n').map(|(index, _)| index + 1);
        line_starts.extend(std::iter::once(0).chain(later_starts));
        Ok(Self { text, budget, line_starts })
    }

    /// Without its line break, and empty if there is no such line.
    fn line(&self, number: u32) -> &'a str {
        let index = (number as usize).wrapping_sub(1);
        let Some(&start) = self.line_starts.get(index) else { return "" };
        &self.text[start..self.line_starts.get(index + 1).map_or(self.text.len(), |next| next - 1)]
    }

    /// Counts the error's offsets in characters, and gives it a copy of its line.
    pub fn locate(&self, error: &mut SyntaxError) -> Result<()> {
        if matches!(error.kind, ErrorKind::OutOfMemory | ErrorKind::Stopped) {
            return Ok(());
        }
        let line = self.line(error.line.max(1));
        self.budget.take(line.len() + PER_BLOCK)?;
        error.text = Some([line, if error.offset == error.end_offset { "" } else { "\n" }].concat());
        let convert = |line: u32, offset: u32| {
            let before = self.line(line).bytes().take(offset.saturating_sub(1) as usize);
            offset - before.filter(|byte| byte >> 6 == 2).count() as u32
        };
        error.offset = convert(error.line, error.offset);
        error.end_offset = convert(error.end_line, error.end_offset);
        Ok(())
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
