//! Writes an expression back as source, for `from __future__ import annotations`.

use super::{Arguments, BoolOp, CmpOp, Comprehension, Expr, ExprKind, Operator, UnaryOp};
use crate::bytecode::Constant;

/// How tightly an expression binds, loosest first.
mod level {
    pub const TUPLE: u8 = 0;
    pub const TEST: u8 = 1;
    pub const OR: u8 = 2;
    pub const AND: u8 = 3;
    pub const NOT: u8 = 4;
    pub const COMPARE: u8 = 5;
    pub const BIT_OR: u8 = 6;
    pub const BIT_XOR: u8 = 7;
    pub const BIT_AND: u8 = 8;
    pub const SHIFT: u8 = 9;
    pub const SUM: u8 = 10;
    pub const TERM: u8 = 11;
    pub const FACTOR: u8 = 12;
    pub const POWER: u8 = 13;
    pub const AWAIT: u8 = 14;
    pub const ATOM: u8 = 15;
}

pub(crate) fn unparse(expr: &Expr) -> String {
    test(expr)
}

fn test(expr: &Expr) -> String {
    at(expr, level::TEST)
}

fn list(items: &[Expr]) -> String {
    items.iter().map(test).collect::<Vec<_>>().join(", ")
}

/// With parentheses if it binds more loosely than `wanted`.
fn at(expr: &Expr, wanted: u8) -> String {
    let (text, own) = render(expr);
    if own < wanted { format!("({text})") } else { text }
}

fn render(expr: &Expr) -> (String, u8) {
    use ExprKind as E;
    let atom = |text| (text, level::ATOM);
    match &expr.kind {
        E::BoolOp { op, values } => {
            let (word, own) = if *op == BoolOp::And { (" and ", level::AND) } else { (" or ", level::OR) };
            (values.iter().map(|value| at(value, own + 1)).collect::<Vec<_>>().join(word), own)
        }
        E::NamedExpr { target, value } => {
            (format!("{} := {}", at(target, level::ATOM), at(value, level::ATOM)), level::TUPLE)
        }
        E::BinOp { left, op, right } => {
            let (sign, own) = operator(*op);
            let rightwards = u8::from(*op == Operator::Pow);
            (format!("{} {sign} {}", at(left, own + rightwards), at(right, own + 1 - rightwards)), own)
        }
        E::UnaryOp { op, operand } => {
            let (sign, own) = match op {
                UnaryOp::Not => ("not ", level::NOT),
                UnaryOp::Invert => ("~", level::FACTOR),
                UnaryOp::UAdd => ("+", level::FACTOR),
                UnaryOp::USub => ("-", level::FACTOR),
            };
            (format!("{sign}{}", at(operand, own)), own)
        }
        E::Lambda { args, body } => {
            let space = if args.args.len() + args.posonlyargs.len() > 0 { " " } else { "" };
            (format!("lambda{space}{}: {}", parameters(args), test(body)), level::TEST)
        }
        E::IfExp { test: condition, body, orelse } => {
            (format!("{} if {} else {}", at(body, level::OR), at(condition, level::OR), test(orelse)), level::TEST)
        }
        E::Dict { keys, values } => {
            let item = |(key, value): (&Option<Expr>, _)| match key {
                Some(key) => format!("{}: {}", test(key), test(value)),
                None => format!("**{}", at(value, level::BIT_OR)),
            };
            atom(format!("{{{}}}", keys.iter().zip(values).map(item).collect::<Vec<_>>().join(", ")))
        }
        E::Set { elts } if elts.is_empty() => atom("{*()}".into()),
        E::Set { elts } => atom(format!("{{{}}}", list(elts))),
        E::List { elts, .. } => atom(format!("[{}]", list(elts))),
        E::Tuple { elts, .. } if elts.is_empty() => atom("()".into()),
        E::Tuple { elts, .. } => (list(elts) + if elts.len() == 1 { "," } else { "" }, level::TUPLE),
        E::ListComp { elt, generators } => atom(format!("[{}{}]", test(elt), clauses(generators))),
        E::SetComp { elt, generators } => atom(format!("{{{}{}}}", test(elt), clauses(generators))),
        E::GeneratorExp { elt, generators } => atom(format!("({}{})", test(elt), clauses(generators))),
        E::DictComp { key, value, generators } => {
            atom(format!("{{{}: {}{}}}", test(key), test(value), clauses(generators)))
        }
        E::Await { value } => (format!("await {}", at(value, level::ATOM)), level::AWAIT),
        E::Yield { value: None } => atom("(yield)".into()),
        E::Yield { value: Some(value) } => atom(format!("(yield {})", test(value))),
        E::YieldFrom { value } => atom(format!("(yield from {})", test(value))),
        E::Compare { left, ops, comparators } => {
            let links = ops.iter().zip(comparators);
            let links = links.map(|(op, right)| format!(" {} {}", comparison(*op), at(right, level::BIT_OR)));
            (at(left, level::BIT_OR) + &links.collect::<String>(), level::COMPARE)
        }
        E::Call { func, args, keywords } => {
            if let ([only @ Expr { kind: E::GeneratorExp { .. }, .. }], []) = (&args[..], &keywords[..]) {
                return atom(at(func, level::ATOM) + &test(only));
            }
            let keywords = keywords.iter().map(|keyword| match &keyword.arg {
                Some(name) => format!("{name}={}", test(&keyword.value)),
                None => format!("**{}", test(&keyword.value)),
            });
            let all: Vec<_> = args.iter().map(test).chain(keywords).collect();
            atom(format!("{}({})", at(func, level::ATOM), all.join(", ")))
        }
        E::FormattedValue { .. } | E::Interpolation { .. } => atom(string_part(expr)),
        E::JoinedStr { .. } => atom(format!("f{}", Constant::text(&string_part(expr)))),
        E::TemplateStr { .. } => atom(format!("t{}", Constant::text(&string_part(expr)))),
        E::Constant { value: Constant::Ellipsis, .. } => atom("...".into()),
        E::Constant { value: value @ (Constant::Float(_) | Constant::Complex(..)), .. } => {
            atom(value.to_string().replace("inf", "1e309"))
        }
        E::Constant { value, kind } => atom(format!("{}{value}", kind.as_ref().map_or("", |kind| &kind.0))),
        E::Attribute { value, attr, .. } => {
            let integer = matches!(value.kind, E::Constant { value: Constant::Int(_) | Constant::BigInt(_), .. });
            atom(format!("{}{}.{attr}", at(value, level::ATOM), if integer { " " } else { "" }))
        }
        E::Subscript { value, slice, .. } => atom(format!("{}[{}]", at(value, level::ATOM), at(slice, level::TUPLE))),
        E::Starred { value, .. } => atom(format!("*{}", at(value, level::BIT_OR))),
        E::Name { id, .. } => atom(id.clone()),
        E::Slice { lower, upper, step } => {
            let part = |part: &Option<Box<Expr>>| part.as_deref().map(test).unwrap_or_default();
            atom(format!("{}:{}{}{}", part(lower), part(upper), if step.is_some() { ":" } else { "" }, part(step)))
        }
    }
}

fn operator(op: Operator) -> (&'static str, u8) {
    match op {
        Operator::Add => ("+", level::SUM),
        Operator::Sub => ("-", level::SUM),
        Operator::Mult => ("*", level::TERM),
        Operator::MatMult => ("@", level::TERM),
        Operator::Div => ("/", level::TERM),
        Operator::Mod => ("%", level::TERM),
        Operator::FloorDiv => ("//", level::TERM),
        Operator::Pow => ("**", level::POWER),
        Operator::LShift => ("<<", level::SHIFT),
        Operator::RShift => (">>", level::SHIFT),
        Operator::BitOr => ("|", level::BIT_OR),
        Operator::BitXor => ("^", level::BIT_XOR),
        Operator::BitAnd => ("&", level::BIT_AND),
    }
}

fn comparison(op: CmpOp) -> &'static str {
    ["==", "!=", "<", "<=", ">", ">=", "is", "is not", "in", "not in"][op as usize]
}

fn clauses(generators: &[Comprehension]) -> String {
    let mut text = String::new();
    for clause in generators {
        let keyword = if clause.is_async != 0 { "async for" } else { "for" };
        text += &format!(" {keyword} {} in {}", at(&clause.target, level::TUPLE), at(&clause.iter, level::OR));
        text.extend(clause.ifs.iter().map(|condition| format!(" if {}", at(condition, level::OR))));
    }
    text
}

fn parameters(args: &Arguments) -> String {
    let with_default = |name: &str, default: Option<&Expr>| match default {
        Some(default) => format!("{name}={}", test(default)),
        None => name.to_owned(),
    };
    let required = (args.posonlyargs.len() + args.args.len()).saturating_sub(args.defaults.len());
    let mut parts = Vec::new();
    for (index, parameter) in args.posonlyargs.iter().chain(&args.args).enumerate() {
        parts.push(with_default(&parameter.arg, index.checked_sub(required).map(|index| &args.defaults[index])));
        if index + 1 == args.posonlyargs.len() {
            parts.push("/".into());
        }
    }
    if args.vararg.is_some() || !args.kwonlyargs.is_empty() {
        parts.push(format!("*{}", args.vararg.as_ref().map_or("", |parameter| &parameter.arg)));
    }
    let keyword_only = args.kwonlyargs.iter().zip(&args.kw_defaults);
    parts.extend(keyword_only.map(|(parameter, default)| with_default(&parameter.arg, default.as_ref())));
    parts.extend(args.kwarg.iter().map(|parameter| format!("**{}", parameter.arg)));
    parts.join(", ")
}

/// What stands between the quotes of an f-string or t-string.
fn string_part(expr: &Expr) -> String {
    let (code, conversion, spec) = match &expr.kind {
        ExprKind::Constant { value: Constant::Str(text), .. } => {
            return String::from_utf8_lossy(text).replace('{', "{{").replace('}', "}}");
        }
        ExprKind::JoinedStr { values } | ExprKind::TemplateStr { values } => {
            return values.iter().map(string_part).collect();
        }
        ExprKind::Interpolation { str: Constant::Str(text), conversion, format_spec, .. } => {
            (String::from_utf8_lossy(text).into_owned(), conversion, format_spec)
        }
        ExprKind::FormattedValue { value, conversion, format_spec }
        | ExprKind::Interpolation { value, conversion, format_spec, .. } => {
            (at(value, level::OR), conversion, format_spec)
        }
        _ => return format!("{{{}}}", at(expr, level::OR)),
    };
    let space = if code.starts_with('{') { " " } else { "" };
    let conversion = u8::try_from(*conversion).map(|letter| format!("!{}", char::from(letter))).unwrap_or_default();
    let spec = spec.as_deref().map(|spec| format!(":{}", string_part(spec))).unwrap_or_default();
    format!("{{{space}{code}{conversion}{spec}}}")
}
