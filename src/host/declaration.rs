//! What the host says about a member: its name, docstring and parameters.

use pyweft_compiler::ast::{Arg, Arguments, Expr, ExprKind, Mod, StmtKind, UnaryOp};
use pyweft_compiler::bytecode::Constant;
use pyweft_objects::prelude::IBig;
use serde::Serialize;

use crate::convert::{self, Data};

#[derive(Clone, Default)]
pub(super) struct Declaration {
    pub name: String,
    pub doc: Option<String>,
    /// `None` if the host gave only a name.
    pub parameters: Option<Vec<Parameter>>,
    /// The annotation of the result.
    pub returns: Option<String>,
    /// The first mistake. Builder methods cannot fail, so it is reported when the module is used.
    pub fault: Option<String>,
}

#[derive(Clone)]
pub(super) struct Parameter {
    pub name: String,
    pub kind: Kind,
    pub annotation: Option<String>,
    pub default: Fallback,
}

/// In the order of a parameter list, and with the numbers of `inspect.Parameter`'s kinds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Kind {
    PositionalOnly,
    Either,
    Args,
    KeywordOnly,
    Kwargs,
}

/// A parameter's default.
#[derive(Clone)]
pub(super) enum Fallback {
    Required,
    /// Written `...`.
    Unstated,
    Value(Data),
}

impl Parameter {
    pub fn new(name: impl Into<String>, kind: Kind) -> Parameter {
        Parameter { name: name.into(), kind, annotation: None, default: Fallback::Required }
    }
}

impl Declaration {
    pub fn named(name: impl Into<String>) -> Declaration {
        Declaration { name: name.into(), ..Declaration::default() }
    }

    /// Reads a name, or what stands between `def` and the colon.
    pub fn parse(text: impl Into<String>) -> Declaration {
        let text = text.into();
        let Some((name, _)) = text.split_once('(') else { return Declaration::named(text) };
        parse_header(text.trim()).unwrap_or_else(|fault| Declaration { fault: Some(fault), ..Declaration::named(name) })
    }

    /// Like [`parse`](Self::parse), for a method, whose `self` may be written or not.
    pub fn parse_method(text: impl Into<String>) -> Declaration {
        let mut declaration = Declaration::parse(text);
        if let Some(parameters) = &mut declaration.parameters
            && parameters.first().is_some_and(|first| first.name == "self")
        {
            parameters.remove(0);
        }
        declaration
    }

    pub fn set_default(&mut self, name: &str, value: &impl Serialize) {
        let mut parameters = self.parameters.iter_mut().flatten();
        let found = parameters.find(|it| it.name == name && matches!(it.default, Fallback::Unstated));
        let fault = match (found, convert::write(value)) {
            (Some(parameter), Ok(value)) => return parameter.default = Fallback::Value(value),
            (Some(_), Err(error)) => format!("the default of '{name}' is unfit: {error}"),
            (None, _) => format!("default_value needs a parameter that is written '{name}=...'"),
        };
        self.fault.get_or_insert(fault);
    }

    /// Says what is wrong, if anything. `arity` is how many parameters the Rust function has, if there is one.
    pub fn check(&self, arity: Option<usize>) -> Result<(), String> {
        self.find_fault(arity).map_err(|fault| format!("{}: {fault}", self.name))
    }

    fn find_fault(&self, arity: Option<usize>) -> Result<(), String> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let Some(parameters) = &self.parameters else { return Ok(()) };
        if let Some(unstated) = parameters.iter().find(|it| matches!(it.default, Fallback::Unstated)) {
            return Err(format!("'{}=...' needs a call of default_value", unstated.name));
        }
        match arity {
            Some(arity) if arity == parameters.len() => Ok(()),
            Some(arity) => Err(format!("{} parameters are named, but the Rust function has {arity}", parameters.len())),
            None => Err("there are parameters, but no constructor".to_owned()),
        }
    }
}

/// Whether Python source can use `name`, which is so if it is an identifier and no keyword.
pub(super) fn is_identifier(name: &str) -> bool {
    parse_header(&format!("{name}()")).is_ok_and(|parsed| parsed.name == name)
}

fn parse_header(header: &str) -> Result<Declaration, String> {
    let source = format!("def {header}: pass");
    let parsed = pyweft_compiler::parse(&source, &Default::default(), &Default::default(), |tree, _| {
        Ok(
            if let Mod::Module { body, .. } = &tree
                && let [statement] = body.as_slice()
                && let StmtKind::FunctionDef { name, args, returns, .. } = &statement.kind
            {
                let returns = returns.as_deref().map(|returns| source_of(returns, &source));
                read_parameters(args, &source).map(|parameters| Declaration {
                    parameters: Some(parameters),
                    returns,
                    ..Declaration::named(name)
                })
            } else {
                Err("it is not the header of one function".to_owned())
            },
        )
    });
    parsed.map_err(|error| error.message)?.0
}

fn read_parameters(list: &Arguments, source: &str) -> Result<Vec<Parameter>, String> {
    let required = list.posonlyargs.len() + list.args.len() - list.defaults.len();
    let mut positional_defaults = std::iter::repeat_n(None, required).chain(list.defaults.iter().map(Some));
    let mut keyword_defaults = list.kw_defaults.iter().map(Option::as_ref);
    let groups: [(&[Arg], Kind); 5] = [
        (&list.posonlyargs, Kind::PositionalOnly),
        (&list.args, Kind::Either),
        (list.vararg.as_slice(), Kind::Args),
        (&list.kwonlyargs, Kind::KeywordOnly),
        (list.kwarg.as_slice(), Kind::Kwargs),
    ];
    let mut parameters: Vec<Parameter> = Vec::new();
    for (arg, kind) in groups.into_iter().flat_map(|(args, kind)| args.iter().map(move |arg| (arg, kind))) {
        let name = arg.arg.clone();
        if parameters.iter().any(|other| other.name == name) {
            return Err(format!("two parameters are called '{name}'"));
        }
        let default = match kind {
            Kind::PositionalOnly | Kind::Either => positional_defaults.next().flatten(),
            Kind::KeywordOnly => keyword_defaults.next().flatten(),
            Kind::Args | Kind::Kwargs => None,
        };
        let default = match default {
            None => Fallback::Required,
            Some(Expr { kind: ExprKind::Constant { value: Constant::Ellipsis, .. }, .. }) => Fallback::Unstated,
            Some(default) => Fallback::Value(literal(default).ok_or_else(|| {
                format!("the default of '{name}' is not a plain literal: write '{name}=...', and call default_value")
            })?),
        };
        let annotation = arg.annotation.as_deref().map(|annotation| source_of(annotation, source));
        parameters.push(Parameter { name, kind, annotation, default });
    }
    Ok(parameters)
}

/// The text of `expression`, on one line.
fn source_of(expression: &Expr, source: &str) -> String {
    let offset = |line: u32, column: u32| {
        source.split_inclusive('\n').take(line as usize - 1).map(str::len).sum::<usize>() + column as usize
    };
    let span = expression.span;
    let text = source.get(offset(span.line, span.column)..offset(span.end_line, span.end_column)).unwrap_or("Any");
    text.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

fn literal(expression: &Expr) -> Option<Data> {
    let all = |items: &[Expr]| items.iter().map(literal).collect::<Option<Vec<_>>>();
    Some(match &expression.kind {
        ExprKind::Constant { value, .. } => match value {
            Constant::None => Data::None,
            Constant::Bool(flag) => Data::Bool(*flag),
            Constant::Int(number) => Data::Int(*number),
            Constant::BigInt(bytes) => Data::BigInt(IBig::from_le_bytes(bytes)),
            Constant::Float(number) => Data::Float(*number),
            Constant::Str(text) => Data::Text(String::from_utf8(text.to_vec()).ok()?),
            Constant::Bytes(bytes) => Data::Bytes(bytes.to_vec()),
            _ => return None,
        },
        ExprKind::UnaryOp { op: UnaryOp::USub, operand } => match literal(operand)? {
            Data::Int(number) => Data::Int(-number),
            Data::BigInt(number) => Data::BigInt(-number),
            Data::Float(number) => Data::Float(-number),
            _ => return None,
        },
        ExprKind::List { elts, .. } => Data::List(all(elts)?),
        ExprKind::Tuple { elts, .. } => Data::Tuple(all(elts)?),
        ExprKind::Dict { keys, values } => {
            let entry = |(key, value): (&Option<Expr>, _)| Some((literal(key.as_ref()?)?, literal(value)?));
            Data::Dict(keys.iter().zip(values).map(entry).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
