//! What the compiler refuses, and what it warns of.

use std::fmt;

use crate::bytecode::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// `SyntaxError`
    Syntax,
    /// `IndentationError`
    Indentation,
    /// `TabError`
    Tab,
    /// More lines could make it valid. Only with [`ALLOW_INCOMPLETE_INPUT`](crate::ALLOW_INCOMPLETE_INPUT).
    Incomplete,
    /// `RecursionError`
    TooDeep,
    /// `MemoryError`
    TooComplex,
    /// `MemoryError`, with no message.
    OutOfMemory,
}

/// Lines and offsets count from 1, and offsets count characters. An unknown one is 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub kind: ErrorKind,
    pub message: String,
    pub line: u32,
    pub offset: u32,
    pub end_line: u32,
    pub end_offset: u32,
    /// The line, for an error that is found before there is a tree.
    pub text: Option<String>,
    /// What was warned of before the error was found.
    pub warnings: Vec<Warning>,
}

/// A `SyntaxWarning`. It holds the error that stands for it where warnings are errors.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub message: String,
    pub error: SyntaxError,
}

pub(crate) type Result<T, E = Box<SyntaxError>> = std::result::Result<T, E>;

impl SyntaxError {
    /// Until `locate_in` has run, the offsets count bytes.
    pub(crate) fn at(span: Span, message: impl Into<String>) -> Box<Self> {
        Box::new(Self {
            kind: ErrorKind::Syntax,
            message: message.into(),
            line: span.line,
            offset: span.column.wrapping_add(1),
            end_line: span.end_line,
            end_offset: span.end_column.wrapping_add(1),
            text: None,
            warnings: Vec::new(),
        })
    }

    pub(crate) fn too_deep() -> Box<Self> {
        Self::at(Span::default(), "maximum recursion depth exceeded during compilation").of_kind(ErrorKind::TooDeep)
    }

    pub(crate) fn too_complex() -> Box<Self> {
        let message = "Parser stack overflowed - Python source too complex to parse";
        Self::at(Span::default(), message).of_kind(ErrorKind::TooComplex)
    }

    pub(crate) fn out_of_memory() -> Box<Self> {
        Self::at(Span::default(), "out of memory").of_kind(ErrorKind::OutOfMemory)
    }

    pub(crate) fn of_kind(mut self: Box<Self>, kind: ErrorKind) -> Box<Self> {
        self.kind = kind;
        self
    }

    /// Counts the offsets in characters, and notes the line.
    pub fn locate_in(&mut self, source: &str) {
        if self.kind == ErrorKind::OutOfMemory {
            return;
        }
        let line = source.split('\n').nth(self.line.saturating_sub(1) as usize).unwrap_or("");
        self.text = Some(if self.offset == self.end_offset { line.into() } else { format!("{line}\n") });
        let convert = |line: u32, offset: u32| {
            let text = line.checked_sub(1).and_then(|index| source.split('\n').nth(index as usize)).unwrap_or("");
            let continuations = text.bytes().take(offset.saturating_sub(1) as usize).filter(|byte| byte >> 6 == 2);
            offset - continuations.count() as u32
        };
        self.offset = convert(self.line, self.offset);
        self.end_offset = convert(self.end_line, self.end_offset);
    }
}

impl Warning {
    pub(crate) fn at(span: Span, message: impl Into<String>) -> Self {
        let error = *SyntaxError::at(span, message);
        Self { message: error.message.clone(), error }
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} (line {}, offset {})", self.message, self.line, self.offset)
    }
}

impl std::error::Error for SyntaxError {}
