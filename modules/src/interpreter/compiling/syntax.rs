//! `_syntax`: what `_ast`, `_symtable` and `_tokenize` need from the compiler.

use pyweft_compiler::ast::{Class as NodeClass, FAMILIES, Family, Field};
use pyweft_compiler::syntax::{Source, TokenKind, Tokens, tokenize};
use pyweft_compiler::{Budget, ErrorKind, Mode, SymbolTable, SyntaxError, symbol_tables};
use pyweft_objects::prelude::*;

use super::Origin;
use super::running::run_on;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Syntax::functions(), t)
}

fn describe_field(field: &Field) -> Value {
    Tuple::of([
        Str::intern(field.name()).into(),
        field.shape.of.into(),
        field.shape.optional.into(),
        field.shape.list.into(),
    ])
    .into()
}

fn describe_class(class: &NodeClass) -> PyResult<Value> {
    Ok(Tuple::of([class.name.into(), Tuple::new(class.fields.iter().map(describe_field))?.into()]).into())
}

fn describe_family(family: &Family) -> PyResult<Value> {
    let classes = family.classes.iter().map(describe_class).collect::<PyResult<Vec<_>>>()?;
    Ok(Tuple::of([family.name.into(), family.located.into(), Tuple::new(classes)?.into()]).into())
}

fn describe_scope(table: SymbolTable, t: &mut Thread) -> PyResult<Value> {
    t.poll()?;
    let symbols = Dict::new();
    table
        .symbols
        .into_iter()
        .try_for_each(|(name, flags)| t.poll().and_then(|()| symbols.insert(name, flags, t)).map(drop))?;
    let SymbolTable { id, parent, name, kind, line, is_nested, .. } = table;
    Ok(Tuple::of([id.into(), parent.into(), name.into(), kind.into(), line.into(), is_nested.into(), symbols.into()])
        .into())
}

/// Its name in the `token` module.
fn token_name(kind: TokenKind) -> Name {
    match kind {
        TokenKind::End => name!("ENDMARKER"),
        TokenKind::Name => name!("NAME"),
        TokenKind::Number => name!("NUMBER"),
        TokenKind::String => name!("STRING"),
        TokenKind::Newline => name!("NEWLINE"),
        TokenKind::Indent => name!("INDENT"),
        TokenKind::Dedent => name!("DEDENT"),
        TokenKind::Operator => name!("OP"),
        TokenKind::StringStart(false) => name!("FSTRING_START"),
        TokenKind::StringMiddle(false) => name!("FSTRING_MIDDLE"),
        TokenKind::StringEnd(false) => name!("FSTRING_END"),
        TokenKind::StringStart(true) => name!("TSTRING_START"),
        TokenKind::StringMiddle(true) => name!("TSTRING_MIDDLE"),
        TokenKind::StringEnd(true) => name!("TSTRING_END"),
        TokenKind::Comment => name!("COMMENT"),
        TokenKind::Break => name!("NL"),
    }
}

fn scan(text: &str, lenient: bool, budget: &Budget<'_>) -> Result<Tokens, Box<SyntaxError>> {
    let source = Source::new(text, budget)?;
    let mut scanned = tokenize(&source, lenient);
    if let Some(fault) = scanned.fault.take_if(|fault| fault.error.kind == ErrorKind::OutOfMemory) {
        return Err(fault.error);
    }
    if let Some(fault) = &mut scanned.fault {
        if fault.at_end && !fault.error.message.starts_with("unterminated") {
            fault.error.message = "unexpected EOF in multi-line statement".into();
            (fault.error.line, fault.error.offset) = (text.lines().count() as u32, 0);
        }
        source.locate(&mut fault.error)?;
    }
    Ok(scanned)
}

struct Syntax;

#[functions("_syntax")]
impl Syntax {
    /// Each node type as (name, has positions, classes). A class is (name, fields), a field (name, type, optional, list).
    fn families() -> PyResult<Vec<Value>> {
        FAMILIES.iter().map(describe_family).collect()
    }

    /// Each scope as (number, parent's number, name, kind, line, is nested, flags by name).
    fn scopes(source: &Value, file_name: &Ref<Str>, is_expression: bool, t: &mut Thread) -> PyResult<Vec<Value>> {
        let wrong = || type_error("symtable() arg 1 must be a string or bytes object");
        let source = super::source_text(source, file_name, t)?.ok_or_else(wrong)?;
        let (source, options) =
            (source.to_str()?, super::options(if is_expression { Mode::Eval } else { Mode::Exec }, t));
        let analyze = move |source: &str, budget: &Budget<'_>| {
            pyweft_compiler::parse(source, &options, budget, |tree, _| symbol_tables(&tree, 0, budget))
        };
        let outcome = run_on(source, analyze, t)?.into_value();
        let tables = Origin { file_name, source: Some(source) }.report(outcome, t)?;
        memory::try_collect(tables.into_iter().map(|table| describe_scope(table, t)))
    }

    /// The tokens as (kind, start, end) with offsets in characters, and the error that ends them or `None`.
    fn tokens(text: &str, lenient: bool, t: &mut Thread) -> PyResult<(Vec<Value>, Value)> {
        let counted = run_on(text, move |text, budget| scan(text, lenient, budget), t)?;
        let scanned = counted.value.as_ref().map_err(|_| memory_error())?;
        let (mut tokens, mut bytes, mut characters) = (memory::with_capacity(scanned.tokens.len())?, 0, 0);
        for token in &scanned.tokens {
            t.poll()?;
            let [start, end] = [token.start, token.end].map(|offset| {
                characters +=
                    text.get(std::mem::replace(&mut bytes, offset)..offset).map_or(0, |part| part.chars().count());
                Value::from(characters)
            });
            tokens.push(Tuple::of([token_name(token.kind).into(), start, end]).into());
        }
        let Some(fault) = &scanned.fault else { return Ok((tokens, Value::NONE)) };
        let error = Origin { file_name: &Str::new("<string>")?, source: None }.raise(&fault.error, t);
        Ok((tokens, error.into_exception().into()))
    }
}
