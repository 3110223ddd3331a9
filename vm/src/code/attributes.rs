//! Code objects as Python sees them. An offset is twice an instruction's index.

use std::hash::BuildHasher;

use pyweft_compiler::bytecode::{Constant, Span};
use pyweft_objects::prelude::*;

use super::Code;
use super::parts::{Listing, PARTS, encoded};

fn name_tuple<'a>(names: impl IntoIterator<Item = &'a str, IntoIter: ExactSizeIterator>) -> PyResult<Ref<Tuple>> {
    Tuple::new(names.into_iter().map(|name| Str::intern_from_code(name).into()))
}

fn iterator<const N: usize>(rows: impl Iterator<Item = [Value; N]>, t: &mut Thread) -> PyResult<Value> {
    List::new(rows.map(|row| Tuple::of(row).into()))?.as_value().get_iter(t)
}

impl Code {
    /// The start offset, end offset and line of each run of instructions on one line.
    fn line_runs(&self) -> impl Iterator<Item = (usize, usize, Option<u32>)> {
        let mut end = 0;
        self.bytecode().spans.chunk_by(|one, next| one.line == next.line).map(move |run| {
            end += 2 * run.len();
            (end - 2 * run.len(), end, run[0].line())
        })
    }

    /// Tells apart the constants that `==` takes for the same, such as `0.0` and `-0.0`.
    fn constant_identities(&self) -> Vec<u8> {
        let mut identities = Vec::new();
        let literals = self.bytecode().constants.iter().filter(|constant| !matches!(constant, Constant::Code(_)));
        literals.for_each(|constant| constant.write_identity(&mut identities));
        identities
    }

    fn equals(this: &Ref<Code>, other: &Ref<Code>, t: &mut Thread) -> PyResult<bool> {
        if this.is(other)
            || this.__hash__() != other.__hash__()
            || this.constant_identities() != other.constant_identities()
        {
            return Ok(this.is(other));
        }
        t.check_stack(" in comparison")?;
        for ((part, ours), theirs) in PARTS.iter().zip(Code::to_parts(this, t)?).zip(Code::to_parts(other, t)?) {
            if !matches!(*part, "co_filename" | "co_qualname" | "co_stacksize") && !ours.equals(&theirs, t)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

#[methods]
impl Code {
    /// (argcount, posonlyargcount, kwonlyargcount, nlocals, stacksize, flags, codestring, constants, names, varnames, filename,
    /// name, qualname, firstlineno, linetable, exceptiontable, freevars=(), cellvars=(), /)
    fn __new__(_class: &Ref<Type>, #[rest] parts: &[Value], t: &mut Thread) -> PyResult<Ref<Code>> {
        match parts.len() {
            count @ ..16 => Err(type_error(format!("code expected at least 16 arguments, got {count}"))),
            count @ 19.. => Err(type_error(format!("code expected at most 18 arguments, got {count}"))),
            _ => Code::from_parts(parts, t),
        }
    }

    /// Give a copy in which the attributes named by keyword have new values.
    fn replace(this: &Ref<Code>, changes: Keywords<'_>, t: &mut Thread) -> PyResult<Ref<Code>> {
        let mut parts = Code::to_parts(this, t)?;
        for (name, value) in changes.iter() {
            let index = PARTS.iter().position(|part| part.as_bytes() == name.as_bytes());
            let unknown = || type_error(format!("replace() got an unexpected keyword argument '{name}'"));
            parts[index.ok_or_else(unknown)?] = value.clone();
        }
        Code::from_parts(&parts, t)
    }

    fn __replace__(this: &Ref<Code>, changes: Keywords<'_>, t: &mut Thread) -> PyResult<Ref<Code>> {
        Code::replace(this, changes, t)
    }

    fn __repr__(this: &Ref<Code>) -> PyResult<Ref<Str>> {
        let (code, mut text) = (this.bytecode(), TextBuf::new());
        write!(text, "<code object {} at {:#x}, file \"", code.name, this.as_value().id());
        text.push(&this.filename);
        write!(text, "\", line {}>", if code.first_line == 0 { -1 } else { i64::from(code.first_line) });
        text.finish()
    }

    fn __eq__(this: &Ref<Code>, other: &Value, t: &mut Thread) -> PyResult<Value> {
        other.downcast().map_or(Ok(Value::NOT_IMPLEMENTED), |other| Code::equals(this, other, t).map(Value::from))
    }

    fn __hash__(&self) -> i64 {
        let code = self.bytecode();
        let key =
            (&code.name, code.first_line, code.flags, code.positional_only_count, &code.instructions, &code.names);
        (foldhash::fast::FixedState::default().hash_one(key) >> 16).cast_signed()
    }

    #[getter]
    fn co_argcount(&self) -> u16 {
        self.bytecode().positional_count
    }

    #[getter]
    fn co_posonlyargcount(&self) -> u16 {
        self.bytecode().positional_only_count
    }

    #[getter]
    fn co_kwonlyargcount(&self) -> u16 {
        self.bytecode().keyword_only_count
    }

    #[getter]
    fn co_nlocals(&self) -> usize {
        self.listed_names(Listing::Variables).len()
    }

    /// The number of temporary registers.
    #[getter]
    fn co_stacksize(&self) -> usize {
        usize::from(self.bytecode().register_count) - self.bytecode().locals.len()
    }

    #[getter]
    fn co_flags(&self) -> u32 {
        self.bytecode().flags
    }

    #[getter]
    fn co_code(&self) -> PyResult<Vec<u8>> {
        self.encode_instructions()
    }

    #[getter]
    fn co_consts(&self, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        self.constants(t)
    }

    #[getter]
    fn co_names(&self) -> PyResult<Ref<Tuple>> {
        name_tuple(self.bytecode().names.iter().map(String::as_str))
    }

    #[getter]
    fn co_varnames(&self) -> PyResult<Ref<Tuple>> {
        name_tuple(self.listed_names(Listing::Variables))
    }

    #[getter]
    fn co_cellvars(&self) -> PyResult<Ref<Tuple>> {
        name_tuple(self.listed_names(Listing::Cells))
    }

    #[getter]
    fn co_freevars(&self) -> PyResult<Ref<Tuple>> {
        name_tuple(self.listed_names(Listing::Free))
    }

    #[getter]
    fn co_filename(&self) -> Ref<Str> {
        self.filename.clone()
    }

    #[getter]
    fn co_name(&self) -> Value {
        self.name().into()
    }

    #[getter]
    fn co_qualname(&self) -> Value {
        self.qualified_name().into()
    }

    #[getter]
    fn co_firstlineno(&self) -> i32 {
        self.bytecode().first_line.cast_signed()
    }

    #[getter]
    fn co_linetable(&self) -> PyResult<Vec<u8>> {
        self.encode_spans()
    }

    /// The steps in offset and in line from each line's start to the next, a byte each.
    #[getter]
    fn co_lnotab(&self, t: &mut Thread) -> PyResult<Vec<u8>> {
        t.warn::<exceptions::DeprecationWarning>("co_lnotab is deprecated, use co_lines instead.")?;
        let (mut table, mut offset, mut line) = (Vec::new(), 0, i64::from(self.bytecode().first_line));
        for (start, next) in self.line_runs().filter_map(|(start, _, line)| Some((start, i64::from(line?)))) {
            while line != next {
                let bytes = (start - offset).min(255);
                let lines = if offset + bytes < start { 0 } else { (next - line).clamp(-128, 127) };
                memory::reserve(&mut table, 2)?;
                table.extend([bytes as u8, lines as u8]);
                (offset, line) = (offset + bytes, line + lines);
            }
        }
        Ok(table)
    }

    #[getter]
    fn co_exceptiontable(&self) -> PyResult<Vec<u8>> {
        let handlers = &self.bytecode().handlers;
        if handlers.is_empty() { Ok(Vec::new()) } else { encoded(postcard::to_allocvec(handlers)) }
    }

    /// Iterate over (start offset, end offset, line or None).
    fn co_lines(&self, t: &mut Thread) -> PyResult<Value> {
        iterator(self.line_runs().map(|(start, end, line)| [start.into(), end.into(), line.into()]), t)
    }

    /// Iterate over each instruction's (line, end line, column, end column).
    fn co_positions(&self, t: &mut Thread) -> PyResult<Value> {
        let hides_columns = t.state::<super::HiddenColumns>().0.load(std::sync::atomic::Ordering::Relaxed);
        let position = |span: &Span| {
            let span = if hides_columns {
                Span { end_line: span.line, column: u32::MAX, end_column: u32::MAX, ..*span }
            } else {
                *span
            };
            let known = |number: u32| span.line().filter(|_| number.cast_signed() >= 0).map(|_| number).into();
            [span.line, span.end_line, span.column, span.end_column].map(known)
        };
        iterator(self.bytecode().spans.iter().map(position), t)
    }

    /// Iterate over the offsets of each branch and of its two destinations.
    fn co_branches(&self, t: &mut Thread) -> PyResult<Value> {
        let branches = (0_u32..).zip(&self.bytecode().instructions).filter(|(_, instr)| instr.falls_through());
        let positions = branches.filter_map(|(position, instr)| Some([position, position + 1, instr.target()?.0]));
        iterator(positions.map(|positions| positions.map(|position| (2 * position).into())), t)
    }
}
