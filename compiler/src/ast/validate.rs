//! Checks that a tree which a program built has a form that the parser could have made.

use super::{
    Arguments, Comprehension, Context, ExceptHandler, ExceptHandlerKind, Expr, ExprKind, Mod, Operator, Pattern,
    PatternKind, Stmt, StmtKind, TypeParam, UnaryOp,
};
use crate::bytecode::{Constant, Span};

/// The exception to raise, with its message.
#[derive(Debug)]
pub enum Invalid {
    Value(String),
    Type(&'static str),
}

type Check = Result<(), Invalid>;

fn require(holds: bool, message: &str) -> Check {
    if holds { Ok(()) } else { Err(Invalid::Value(message.into())) }
}

fn non_empty<T>(items: &[T], field: &str, owner: &str) -> Check {
    if items.is_empty() { Err(Invalid::Value(format!("empty {field} on {owner}"))) } else { Ok(()) }
}

fn identifier(name: &str) -> Check {
    match name {
        "None" | "True" | "False" => Err(Invalid::Value(format!("identifier field can't represent '{name}' constant"))),
        _ => Ok(()),
    }
}

fn position(span: Span) -> Check {
    let [line, end_line, column, end_column] =
        [span.line, span.end_line, span.column, span.end_column].map(u32::cast_signed);
    Err(Invalid::Value(if line > end_line || line < 0 && end_line != line {
        format!("AST node line range ({line}, {end_line}) is not valid")
    } else if column < 0 && column != end_column {
        format!("AST node column range ({column}, {end_column}) for line range ({line}, {end_line}) is not valid")
    } else if line == end_line && column > end_column {
        format!("line {line}, column {column}-{end_column} is not a valid range")
    } else {
        return Ok(());
    }))
}

/// The tree must be no deeper than [`crate::MAX_DEPTH`].
pub fn validate(tree: &Mod) -> Check {
    match tree {
        Mod::Module { body, .. } | Mod::Interactive { body } => statements(body),
        Mod::Expression { body } => loads([&**body]),
        Mod::FunctionType { argtypes, returns } => loads(argtypes.iter().chain([&**returns])),
    }
}

fn statements(body: &[Stmt]) -> Check {
    body.iter().try_for_each(statement)
}

fn body(body: &[Stmt], owner: &str) -> Check {
    non_empty(body, "body", owner).and_then(|()| statements(body))
}

fn loads<'a>(all: impl IntoIterator<Item = &'a Expr>) -> Check {
    all.into_iter().try_for_each(|expr| expression(expr, Context::Load))
}

fn statement(node: &Stmt) -> Check {
    use StmtKind as S;
    position(node.span)?;
    let owner = node.kind.class_name();
    match &node.kind {
        S::FunctionDef { args, body: inner, decorator_list, returns, type_params, .. }
        | S::AsyncFunctionDef { args, body: inner, decorator_list, returns, type_params, .. } => {
            body(inner, owner)?;
            type_parameters(type_params)?;
            arguments(args)?;
            loads(args.all_defaults().chain(decorator_list).chain(returns.as_deref()))
        }
        S::ClassDef { bases, keywords, body: inner, decorator_list, type_params, .. } => {
            body(inner, owner)?;
            type_parameters(type_params)?;
            loads(bases.iter().chain(keywords.iter().map(|keyword| &keyword.value)).chain(decorator_list))
        }
        S::Return { value } => loads(value.as_deref()),
        S::Delete { targets } => {
            non_empty(targets, "targets", owner)?;
            targets.iter().try_for_each(|target| expression(target, Context::Del))
        }
        S::Assign { targets, value, .. } => {
            non_empty(targets, "targets", owner)?;
            targets.iter().try_for_each(|target| expression(target, Context::Store))?;
            loads([&**value])
        }
        S::TypeAlias { name, .. } if name.name().is_none() => Err(Invalid::Type("TypeAlias with non-Name name")),
        S::TypeAlias { name, type_params, value } => {
            expression(name, Context::Store)?;
            type_parameters(type_params).and_then(|()| loads([&**value]))
        }
        S::AugAssign { target, value, .. } => expression(target, Context::Store).and_then(|()| loads([&**value])),
        S::AnnAssign { target, simple, .. } if *simple != 0 && target.name().is_none() => {
            Err(Invalid::Type("AnnAssign with simple non-Name target"))
        }
        S::AnnAssign { target, annotation, value, .. } => {
            expression(target, Context::Store).and_then(|()| loads(value.as_deref().into_iter().chain([&**annotation])))
        }
        S::For { target, iter, body: inner, orelse, .. } | S::AsyncFor { target, iter, body: inner, orelse, .. } => {
            expression(target, Context::Store)?;
            loads([&**iter])?;
            body(inner, owner).and_then(|()| statements(orelse))
        }
        S::While { test, body: inner, orelse } | S::If { test, body: inner, orelse } => {
            loads([&**test])?;
            body(inner, owner).and_then(|()| statements(orelse))
        }
        S::With { items, body: inner, .. } | S::AsyncWith { items, body: inner, .. } => {
            non_empty(items, "items", owner)?;
            for item in items {
                loads([&item.context_expr])?;
                item.optional_vars.iter().try_for_each(|target| expression(target, Context::Store))?;
            }
            body(inner, owner)
        }
        S::Match { subject, cases } => {
            loads([&**subject])?;
            non_empty(cases, "cases", owner)?;
            cases.iter().try_for_each(|case| {
                pattern(&case.pattern, false)?;
                loads(case.guard.as_deref()).and_then(|()| body(&case.body, "match_case"))
            })
        }
        S::Raise { exc, cause } => {
            require(exc.is_some() || cause.is_none(), "Raise with cause but no exception")?;
            loads(exc.as_deref().into_iter().chain(cause.as_deref()))
        }
        S::Try { body: inner, handlers, orelse, finalbody }
        | S::TryStar { body: inner, handlers, orelse, finalbody } => {
            body(inner, owner)?;
            require(
                !handlers.is_empty() || !finalbody.is_empty(),
                &format!("{owner} has neither except handlers nor finalbody"),
            )?;
            require(!handlers.is_empty() || orelse.is_empty(), &format!("{owner} has orelse but no except handlers"))?;
            handlers.iter().try_for_each(handler)?;
            statements(finalbody).and_then(|()| statements(orelse))
        }
        S::Assert { test, msg } => loads([&**test].into_iter().chain(msg.as_deref())),
        S::ImportFrom { level: Some(..0), .. } => require(false, "Negative ImportFrom level"),
        S::Import { names } | S::ImportFrom { names, .. } => non_empty(names, "names", owner),
        S::Global { names } | S::Nonlocal { names } => non_empty(names, "names", owner),
        S::Expr { value } => loads([&**value]),
        S::Pass | S::Break | S::Continue => Ok(()),
    }
}

fn handler(node: &ExceptHandler) -> Check {
    let ExceptHandlerKind::ExceptHandler { r#type: class, body: inner, .. } = &node.kind;
    position(node.span)?;
    loads(class.as_deref()).and_then(|()| body(inner, "ExceptHandler"))
}

fn type_parameters(params: &[TypeParam]) -> Check {
    params.iter().try_for_each(|param| {
        let (name, bound, default) = param.parts();
        position(param.span)?;
        identifier(name).and_then(|()| loads(bound.into_iter().chain(default)))
    })
}

/// All but the defaults' values.
fn arguments(args: &Arguments) -> Check {
    args.parameters()
        .try_for_each(|parameter| position(parameter.span).and_then(|()| loads(parameter.annotation.as_deref())))?;
    require(
        args.defaults.len() <= args.posonlyargs.len() + args.args.len(),
        "more positional defaults than args on arguments",
    )?;
    require(
        args.kw_defaults.len() == args.kwonlyargs.len(),
        "length of kwonlyargs is not the same as kw_defaults on arguments",
    )
}

fn clauses(generators: &[Comprehension]) -> Check {
    require(!generators.is_empty(), "comprehension with no generators")?;
    generators.iter().try_for_each(|clause| {
        expression(&clause.target, Context::Store).and_then(|()| loads([&clause.iter].into_iter().chain(&clause.ifs)))
    })
}

fn expression(node: &Expr, wanted: Context) -> Check {
    use ExprKind as E;
    position(node.span)?;
    node.name().map_or(Ok(()), identifier)?;
    match &node.kind {
        E::Attribute { ctx, .. }
        | E::Subscript { ctx, .. }
        | E::Starred { ctx, .. }
        | E::Name { ctx, .. }
        | E::List { ctx, .. }
        | E::Tuple { ctx, .. } => {
            if *ctx != wanted {
                return require(false, &format!("expression must have {wanted:?} context but has {ctx:?} instead"));
            }
        }
        _ if wanted == Context::Load => {}
        _ => return require(false, &format!("expression which can't be assigned to in {wanted:?} context")),
    }
    match &node.kind {
        E::BoolOp { values, .. } => require(values.len() >= 2, "BoolOp with less than 2 values")?,
        E::Lambda { args, .. } => arguments(args)?,
        E::Dict { keys, values } => {
            require(keys.len() == values.len(), "Dict doesn't have the same number of keys as values")?
        }
        E::ListComp { elt, generators } | E::SetComp { elt, generators } | E::GeneratorExp { elt, generators } => {
            return clauses(generators).and_then(|()| loads([&**elt]));
        }
        E::DictComp { key, value, generators } => return clauses(generators).and_then(|()| loads([&**key, value])),
        E::Compare { ops, comparators, .. } => {
            require(!comparators.is_empty(), "Compare with no comparators")?;
            require(comparators.len() == ops.len(), "Compare has a different number of comparators and operands")?;
        }
        E::NamedExpr { target, .. } if target.name().is_none() => {
            return Err(Invalid::Type("NamedExpr target must be a Name"));
        }
        E::NamedExpr { value, .. } => return loads([&**value]),
        E::Starred { .. } | E::List { .. } | E::Tuple { .. } => {
            return node.try_children(&mut |item| expression(item, wanted));
        }
        _ => {}
    }
    node.try_children(&mut |child| expression(child, Context::Load))
}

fn is_number(node: &Expr, real: bool, imaginary: bool) -> bool {
    match &node.kind {
        ExprKind::Constant { value: Constant::Int(_) | Constant::BigInt(_) | Constant::Float(_), .. } => real,
        ExprKind::Constant { value: Constant::Complex(..), .. } => imaginary,
        _ => false,
    }
}

fn is_negated_number(node: &Expr, imaginary: bool) -> bool {
    matches!(&node.kind, ExprKind::UnaryOp { op: UnaryOp::USub, operand } if is_number(operand, true, imaginary))
}

fn pattern_value(node: &Expr) -> Check {
    loads([node])?;
    let fits = match &node.kind {
        ExprKind::Constant { value, .. } => {
            let fits = is_number(node, true, true) || matches!(value, Constant::Str(_) | Constant::Bytes(_));
            return require(fits, "unexpected constant inside of a literal pattern");
        }
        ExprKind::Attribute { .. } | ExprKind::JoinedStr { .. } | ExprKind::TemplateStr { .. } => true,
        ExprKind::BinOp { left, op: Operator::Add | Operator::Sub, right } => {
            (is_number(left, true, false) || is_negated_number(left, false)) && is_number(right, false, true)
        }
        _ => is_negated_number(node, true),
    };
    require(fits, "patterns may only match literals and attribute lookups")
}

fn pattern(node: &Pattern, may_be_star: bool) -> Check {
    let is_singleton = |value: &Constant| matches!(value, Constant::None | Constant::Bool(_));
    position(node.span)?;
    require(node.capture() != Some("_"), "can't capture name '_' in patterns")?;
    node.capture().map_or(Ok(()), identifier)?;
    match &node.kind {
        PatternKind::MatchValue { value } => pattern_value(value)?,
        PatternKind::MatchSingleton { value } => {
            require(is_singleton(value), "MatchSingleton can only contain None, True and False")?
        }
        PatternKind::MatchMapping { keys, patterns, .. } => {
            require(keys.len() == patterns.len(), "MatchMapping doesn't have the same number of keys as patterns")?;
            let others =
                keys.iter().filter(|key| !matches!(&key.kind, ExprKind::Constant { value, .. } if is_singleton(value)));
            others.into_iter().try_for_each(pattern_value)?;
        }
        PatternKind::MatchClass { cls, kwd_attrs, kwd_patterns, .. } => {
            let message = "MatchClass doesn't have the same number of keyword attributes as patterns";
            require(kwd_attrs.len() == kwd_patterns.len(), message)?;
            loads([&**cls])?;
            let mut root = &**cls;
            while let ExprKind::Attribute { value, .. } = &root.kind {
                root = value;
            }
            require(root.name().is_some(), "MatchClass cls field can only contain Name or Attribute nodes.")?;
            kwd_attrs.iter().try_for_each(|name| identifier(name))?;
        }
        PatternKind::MatchStar { .. } => require(may_be_star, "can't use MatchStar here")?,
        PatternKind::MatchAs { pattern, name } => {
            require(pattern.is_none() || name.is_some(), "MatchAs must specify a target name if a pattern is given")?;
        }
        PatternKind::MatchOr { patterns } => require(patterns.len() >= 2, "MatchOr requires at least 2 patterns")?,
        PatternKind::MatchSequence { .. } => {}
    }
    node.children().try_for_each(|child| pattern(child, matches!(node.kind, PatternKind::MatchSequence { .. })))
}
