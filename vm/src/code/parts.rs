//! Takes code apart into the arguments of `types.CodeType`, and puts it together again.
//!
//! `co_code` starts with two bytes for each instruction, so that `co_code[frame.f_lasti]` is an opcode.
//! The instructions' fields and the layout of the registers follow.

use std::sync::Arc;

use pyweft_compiler::MAX_NESTED_CODE;
use pyweft_compiler::bytecode::{self, Constant, Instr, Local, LocalKind, MaskRange, Span};
use pyweft_objects::builtins::{Complex, FrozenSet, Slice};
use pyweft_objects::prelude::*;

use super::Code;

/// The attributes that make up a code object, in the constructor's order.
pub const PARTS: [&str; 18] = [
    "co_argcount",
    "co_posonlyargcount",
    "co_kwonlyargcount",
    "co_nlocals",
    "co_stacksize",
    "co_flags",
    "co_code",
    "co_consts",
    "co_names",
    "co_varnames",
    "co_filename",
    "co_name",
    "co_qualname",
    "co_firstlineno",
    "co_linetable",
    "co_exceptiontable",
    "co_freevars",
    "co_cellvars",
];

/// Ends the opcodes in `co_code`.
const END_OF_OPCODES: [u8; 2] = [0xff; 2];

/// Which attribute lists a variable's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Listing {
    Variables,
    Cells,
    Free,
}

/// A variable's kind, whether it is inlined, and the list and index of its name.
type Placement = (LocalKind, bool, u8, usize);

/// What follows the opcodes: instructions, masks, variables, and how many names each listing has.
type Body = (Vec<Instr>, Vec<MaskRange>, Vec<Placement>, [usize; 3]);

const LISTINGS: [Listing; 3] = [Listing::Variables, Listing::Cells, Listing::Free];

pub(super) fn encoded(table: postcard::Result<Vec<u8>>) -> PyResult<Vec<u8>> {
    table.map_err(|_| memory_error())
}

fn shifted(span: Span, lines: u32) -> Span {
    Span { line: span.line.wrapping_add(lines), end_line: span.end_line.wrapping_add(lines), ..span }
}

impl Code {
    /// A parameter that is a cell is in two listings, and inlined variables may share a name.
    pub(super) fn listed_names(&self, listing: Listing) -> Vec<&str> {
        let (code, mut seen) = (self.bytecode(), foldhash::HashSet::default());
        let is_listed = |&(index, local): &(usize, &Local)| match listing {
            Listing::Variables => local.kind == LocalKind::Plain || local.inlined || index < code.parameter_count(),
            Listing::Cells => local.kind == LocalKind::Cell,
            Listing::Free => local.kind == LocalKind::Free,
        };
        code.locals
            .iter()
            .enumerate()
            .filter(is_listed)
            .map(|(_, local)| &*local.name)
            .filter(|&name| seen.insert(name))
            .collect()
    }

    pub(super) fn encode_instructions(&self) -> PyResult<Vec<u8>> {
        let (code, lists) = (self.bytecode(), LISTINGS.map(|listing| self.listed_names(listing)));
        let place = |(register, local): (usize, &Local)| -> Placement {
            let list = if register < code.parameter_count() { 0 } else { local.kind as usize };
            let index = lists[list].iter().position(|name| *name == local.name).unwrap_or(0);
            (local.kind, local.inlined, list as u8, index)
        };
        let placements: Vec<_> = code.locals.iter().enumerate().map(place).collect();
        let opcodes = code.instructions.iter().flat_map(|instr| [instr.opcode(), 0]).chain(END_OF_OPCODES).collect();
        encoded(postcard::to_extend(
            &(&code.instructions, &code.masks, placements, lists.each_ref().map(Vec::len)),
            opcodes,
        ))
    }

    /// Lines are relative to the first, so that replacing that moves them all.
    pub(super) fn encode_spans(&self) -> PyResult<Vec<u8>> {
        let relative = |span: &Span| span.line().map(|_| shifted(*span, self.bytecode().first_line.wrapping_neg()));
        encoded(postcard::to_allocvec(&self.bytecode().spans.iter().map(relative).collect::<Vec<_>>()))
    }

    /// The values of [`PARTS`].
    pub fn to_parts(this: &Ref<Code>, t: &mut Thread) -> PyResult<Vec<Value>> {
        PARTS.iter().map(|&part| this.as_value().get_attr(Str::intern(part), t)).collect()
    }

    /// Takes the values of [`PARTS`], of which the last two may be left out.
    pub fn from_parts(parts: &[Value], t: &mut Thread) -> PyResult<Ref<Code>> {
        let arguments = Arguments(parts);
        let count = |index, t: &mut Thread| -> PyResult<u16> {
            arguments.number(index, t)?.try_into().map_err(|_| overflow_error(format!("{} is too large", PARTS[index])))
        };
        let (positional_count, positional_only_count, keyword_only_count) = (count(0, t)?, count(1, t)?, count(2, t)?);
        let (first_line, constants) = (arguments.number(13, t)?, arguments.get::<Tuple>(7)?);
        let lists = [arguments.names(9)?, arguments.names(17)?, arguments.names(16)?];
        if usize::from(count(3, t)?) != lists[0].len() {
            return Err(value_error("code: co_nlocals != len(co_varnames)"));
        }
        let malformed = |part: &str| value_error(format!("code: {part} is malformed"));
        let bytes = arguments.get::<Bytes>(6)?.as_bytes();
        let body = bytes.chunks(2).position(|unit| unit == END_OF_OPCODES).map(|units| &bytes[2 * units + 2..]);
        let (instructions, masks, placements, lengths): Body =
            body.and_then(|body| postcard::from_bytes(body).ok()).ok_or_else(|| malformed("co_code"))?;
        if lists.each_ref().map(Vec::len) != lengths {
            return Err(value_error("code: co_code is for a different number of variables"));
        }
        let local = |(kind, inlined, list, index): Placement| {
            Some(Local { name: lists.get(usize::from(list))?.get(index)?.clone(), kind, inlined })
        };
        let locals: Vec<_> =
            placements.into_iter().map(local).collect::<Option<_>>().ok_or_else(|| malformed("co_code"))?;
        // A table that says nothing useful leaves the instructions without lines.
        let spans: Vec<Option<Span>> = postcard::from_bytes(arguments.get::<Bytes>(14)?.as_bytes()).unwrap_or_default();
        let spans = spans.into_iter().map(|span| span.map_or(Span::NONE, |span| shifted(span, first_line)));
        let handlers = arguments.get::<Bytes>(15)?.as_bytes();
        let code = bytecode::Code {
            name: arguments.get::<Str>(11)?.to_str()?.into(),
            qualified_name: arguments.get::<Str>(12)?.to_str()?.into(),
            first_line,
            flags: arguments.number(5, t)?,
            positional_count,
            positional_only_count,
            keyword_only_count,
            register_count: (usize::from(count(4, t)?) + locals.len())
                .try_into()
                .map_err(|_| overflow_error("co_stacksize is too large"))?,
            locals,
            constants: constants.items().iter().map(|value| stand_in(value, t)).collect::<PyResult<_>>()?,
            names: arguments.names(8)?,
            spans: spans.chain(std::iter::repeat(Span::NONE)).take(instructions.len()).collect(),
            instructions,
            handlers: if handlers.is_empty() {
                Vec::new()
            } else {
                postcard::from_bytes(handlers).map_err(|_| malformed("co_exceptiontable"))?
            },
            masks,
        };
        if nesting(&code) > MAX_NESTED_CODE {
            return Err(recursion_error(" while making a code object"));
        }
        Code::checked(Arc::new(code), arguments.get::<Str>(10)?.clone(), Some(constants.clone()))
    }
}

fn nesting(code: &bytecode::Code) -> usize {
    let inner =
        code.constants.iter().map(|constant| if let Constant::Code(inner) = constant { nesting(inner) } else { 0 });
    1 + inner.max().unwrap_or(0)
}

#[derive(Clone, Copy)]
struct Arguments<'a>(&'a [Value]);

impl<'a> Arguments<'a> {
    fn get<T: Payload>(self, index: usize) -> PyResult<&'a Ref<T>> {
        let value = self.0.get(index).unwrap_or(Value::none());
        let wrong = || type_error(format!("{} must be {}, not {}", PARTS[index], T::class().name(), value.type_name()));
        value.downcast().ok_or_else(wrong)
    }

    fn number(self, index: usize, t: &mut Thread) -> PyResult<u32> {
        let number: i32 = self.0.get(index).unwrap_or(Value::none()).convert(t)?;
        number.try_into().map_err(|_| value_error(format!("{} must be a positive integer", PARTS[index])))
    }

    fn names(self, index: usize) -> PyResult<Vec<String>> {
        let name = |name: &Value| match name.downcast::<Str>() {
            Some(name) => Ok(name.to_str()?.to_owned()),
            None => Err(type_error(format!("name tuples must contain only strings, not '{}'", name.type_name()))),
        };
        if index < self.0.len() { self.get::<Tuple>(index)?.items().iter().map(name).collect() } else { Ok(Vec::new()) }
    }
}

/// What the verifier is shown for one of `co_consts`, which may be any object.
fn stand_in(value: &Value, t: &mut Thread) -> PyResult<Constant> {
    match value.downcast::<Code>() {
        Some(code) => Ok(Constant::Code(Arc::clone(code.bytecode()).into())),
        None => Ok(literal_constant(value, true, t)?.unwrap_or(Constant::Ellipsis)),
    }
}

/// The constant for `value`, or else the part of it that has none.
pub fn literal_constant(value: &Value, with_slices: bool, t: &mut Thread) -> PyResult<Result<Constant, Value>> {
    match nested_constant(value, with_slices, 0, t) {
        Ok(constant) => Ok(Ok(constant)),
        Err(Refusal::Foreign(part)) => Ok(Err(part)),
        Err(Refusal::Raised(raised)) => Err(raised),
    }
}

enum Refusal {
    Foreign(Value),
    Raised(Raised),
}

fn nested_constant(value: &Value, with_slices: bool, depth: usize, t: &mut Thread) -> Result<Constant, Refusal> {
    let within_limits = if depth > MAX_NESTED_CODE { Err(recursion_error(" during compilation")) } else { t.poll() };
    within_limits.and_then(|()| t.check_stack(" during compilation")).map_err(Refusal::Raised)?;
    let mut inner = |item: &Value| nested_constant(item, with_slices, depth + 1, t);
    Ok(if value.is_none() {
        Constant::None
    } else if value.is(&Value::ELLIPSIS) {
        Constant::Ellipsis
    } else if let Some(truth) = value.as_bool() {
        Constant::Bool(truth)
    } else if let Some(number) = value.as_big().filter(|_| value.is_exactly::<Int>()) {
        value.as_i64().map_or_else(|| Constant::BigInt(number.to_le_bytes().into()), Constant::Int)
    } else if let Some(number) = value.as_float().filter(|_| value.is_exactly::<Float>()) {
        Constant::Float(number)
    } else if let Some(number) = value.exact::<Complex>() {
        Constant::Complex(number.real, number.imag)
    } else if let Some(text) = value.exact::<Str>() {
        Constant::Str(memory::copy(text.as_bytes()).map_err(Refusal::Raised)?)
    } else if let Some(bytes) = value.exact::<Bytes>() {
        Constant::Bytes(memory::copy(bytes.as_bytes()).map_err(Refusal::Raised)?)
    } else if let Some(tuple) = value.exact::<Tuple>() {
        memory::check(2 * tuple.items().len() * size_of::<Constant>()).map_err(Refusal::Raised)?;
        Constant::Tuple(tuple.items().iter().map(inner).collect::<Result<_, _>>()?)
    } else if let Some(set) = value.exact::<FrozenSet>() {
        Constant::FrozenSet(set.keys().map(inner).collect::<Result<_, _>>()?)
    } else if let Some(slice) = value.exact::<Slice>().filter(|_| with_slices) {
        Constant::Slice(Box::new([inner(&slice.start)?, inner(&slice.stop)?, inner(&slice.step)?]))
    } else {
        return Err(Refusal::Foreign(value.clone()));
    })
}
