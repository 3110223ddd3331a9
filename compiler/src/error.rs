//! What the compiler refuses, and what it warns of.

use std::fmt;

use crate::budget::PER_BLOCK;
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
    /// `ValueError`
    Value,
    /// `RecursionError`
    TooDeep,
    /// `MemoryError`
    TooComplex,
    /// `MemoryError`, with no message.
    OutOfMemory,
    /// The [`Supervisor`](crate::Supervisor) wanted no more.
    Stopped,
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
    /// Until `Source::locate` has run, the offsets count bytes.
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

    pub(crate) fn refused(kind: ErrorKind) -> Box<Self> {
        Self::at(Span::default(), "compiling was refused more memory or time").of_kind(kind)
    }

    pub(crate) fn of_kind(mut self: Box<Self>, kind: ErrorKind) -> Box<Self> {
        self.kind = kind;
        self
    }
}

impl Warning {
    /// About how much memory it takes in a list.
    pub(crate) fn footprint(&self) -> usize {
        2 * size_of::<Warning>() + self.message.capacity() + self.error.message.capacity() + 2 * PER_BLOCK
    }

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
