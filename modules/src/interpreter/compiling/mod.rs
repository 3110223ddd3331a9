//! Compiling for Python programs: the compiler's errors become exceptions, and its warnings are issued.

mod decode;
pub mod opcode;
mod running;
pub mod syntax;
pub(crate) mod trees;

use pyweft_compiler::syntax::statement_start;
use pyweft_compiler::{Compiled, ErrorKind, Mode, Options, SyntaxError, Warning};
use pyweft_objects::builtins::DigitLimit;
use pyweft_objects::exceptions::warnings;
use pyweft_objects::prelude::*;
use pyweft_objects::text::{Direction, find};
use pyweft_vm::Code;

use decode::decode_source;
pub(crate) use decode::source_text;
use running::run_on;

/// The interpreter's settings for compiling.
pub fn options(mode: Mode, t: &Thread) -> Options {
    let optimize = crate::support::settings(t).optimize.min(2);
    Options { mode, optimize, flags: 0, max_int_digits: DigitLimit::get(t) }
}

pub fn compile_text(source: &str, file_name: &Ref<Str>, options: &Options, t: &mut Thread) -> PyResult<Ref<Code>> {
    refuse_nulls(source.as_bytes(), t)?;
    let options = options.clone();
    let outcome = run_on(source, move |source, budget| pyweft_compiler::compile(source, &options, budget), t)?;
    Origin { file_name, source: Some(source) }.code(outcome.into_value(), t)
}

/// Honours a byte order mark and a coding line.
pub fn compile_bytes(source: &[u8], file_name: &Ref<Str>, options: &Options, t: &mut Thread) -> PyResult<Ref<Code>> {
    compile_text(decode_source(source, file_name, t)?.to_str()?, file_name, options, t)
}

pub(crate) fn refuse_nulls(source: &[u8], t: &mut Thread) -> PyResult<()> {
    if find(source, &[0], Direction::Forward, t)?.is_none() {
        return Ok(());
    }
    let message = "source code string cannot contain null bytes".into();
    Err(Raised::by_calling(exceptions::SyntaxError::class().as_value(), &[message], t))
}

/// As opposed to a name like `<string>`.
fn names_a_file(name: &Str) -> bool {
    !name.as_bytes().starts_with(b"<")
}

/// What is being compiled.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub file_name: &'a Ref<Str>,
    pub source: Option<&'a str>,
}

impl Origin<'_> {
    pub fn code(self, outcome: Result<Compiled, Box<SyntaxError>>, t: &mut Thread) -> PyResult<Ref<Code>> {
        let code = self.report(outcome.map(|compiled| (compiled.code, compiled.warnings)), t)?;
        Ok(Code::new(code, self.file_name.clone()))
    }

    /// Issues the warnings, and raises the error.
    pub fn report<T>(self, outcome: Result<(T, Vec<Warning>), Box<SyntaxError>>, t: &mut Thread) -> PyResult<T> {
        for warning in outcome.as_ref().map_or_else(|error| &error.warnings, |(_, warnings)| warnings) {
            t.poll()?;
            let (category, message) = (exceptions::SyntaxWarning::class(), warning.message.as_str().into());
            let line = warning.error.line.cast_signed();
            match warnings::Warning::at(category, message, self.file_name.clone(), line).issue(t) {
                Err(raised) if raised.is::<exceptions::SyntaxWarning>() => return Err(self.raise(&warning.error, t)),
                other => other?,
            }
        }
        outcome.map(|(value, _)| value).map_err(|error| self.raise(&error, t))
    }

    pub fn raise(self, error: &SyntaxError, t: &mut Thread) -> Raised {
        let class = match error.kind {
            ErrorKind::Syntax => exceptions::SyntaxError::class(),
            ErrorKind::Indentation => exceptions::IndentationError::class(),
            ErrorKind::Tab => exceptions::TabError::class(),
            ErrorKind::Incomplete => exceptions::_IncompleteInputError::class(),
            ErrorKind::TooDeep => return Raised::new::<exceptions::RecursionError>(&error.message),
            ErrorKind::TooComplex => return Raised::new::<exceptions::MemoryError>(&error.message),
            ErrorKind::Value => return value_error(&error.message),
            ErrorKind::OutOfMemory => return memory_error(),
            ErrorKind::Stopped => return system_error(&error.message),
        };
        // The line and the source are each copied for the exception.
        if !memory::can_have(4 * self.source.map_or(0, str::len).max(error.text.as_ref().map_or(0, String::len))) {
            return memory_error();
        }
        let text = error.text.clone().or_else(|| self.line_of_file(error.line));
        let number = |number: u32| Value::from(number.cast_signed());
        let end_offset =
            if error.end_offset == 0 && error.kind == ErrorKind::Indentation { u32::MAX } else { error.end_offset };
        let (start, end) = ([error.line, error.offset].map(number), [error.end_line, end_offset].map(number));
        let ([line, offset], [end_line, end_offset]) = (start, end);
        let details = Tuple::of([self.file_name.into(), line, offset, text.into(), end_line, end_offset]);
        let raised = Raised::by_calling(class.as_value(), &[error.message.as_str().into(), details.into()], t);
        let Some(source) = self.source.filter(|_| error.text.is_some()) else { return raised };
        // `traceback` looks for a misspelt keyword in the statement that starts on this line.
        let line = error.line;
        let first = match run_on(source, move |source, budget| statement_start(source, line, budget), t) {
            Ok(first) => first.into_value(),
            Err(interrupt) => return interrupt,
        };
        let metadata = Tuple::of([first.into(), 0.into(), source.into()]);
        raised.as_value().set_attr(name!("_metadata"), metadata, t).err().unwrap_or(raised)
    }

    /// Errors after parsing show their line only if the source is a file's.
    fn line_of_file(self, line: u32) -> Option<String> {
        let source = self.source.filter(|_| names_a_file(self.file_name))?;
        source.lines().nth(line.checked_sub(1)? as usize).map(|text| format!("{text}\n"))
    }
}
