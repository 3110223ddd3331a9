//! Turns the parser's statements and patterns into ours.

use ruff_python_ast as ruff;
use ruff_text_size::Ranged;

use super::source::Source;
use super::tokens::Token;
use crate::ast::{
    Alias, Arg, Arguments, ExceptHandler, ExceptHandlerKind, Expr, MatchCase, Pattern, PatternKind, Stmt, StmtKind,
    TypeParam, TypeParamKind, WithItem,
};
use crate::budget::PER_BLOCK;
use crate::bytecode::{Constant, Span};
use crate::error::{ErrorKind, Result, SyntaxError, Warning};
use crate::{MAX_DEPTH, Options};

pub(super) struct Lowering<'a> {
    pub source: &'a Source<'a>,
    pub tokens: &'a [Token],
    pub options: &'a Options,
    pub warnings: &'a mut Vec<Warning>,
    pub depth: usize,
    /// Where the type comments that nodes have taken start.
    pub claimed_comments: std::collections::BTreeSet<usize>,
    /// The first name that normalises to `None`, `True` or `False`.
    pub constant_as_name: std::cell::OnceCell<&'static str>,
}

impl Lowering<'_> {
    pub fn identifier(&self, name: &str) -> String {
        self.source.budget.note(name.len() + PER_BLOCK);
        if let Some(constant) = ["None", "True", "False"].into_iter().find(|constant| *constant == name) {
            _ = self.constant_as_name.set(constant);
        }
        name.into()
    }

    pub fn refuse_constant_as_name(&self) -> Result<()> {
        let Some(name) = self.constant_as_name.get() else { return Ok(()) };
        let message = format!("identifier field can't represent '{name}' constant");
        Err(SyntaxError::at(Span::default(), message).of_kind(ErrorKind::Value))
    }

    fn name(&self, name: &Option<ruff::Identifier>) -> Option<String> {
        name.as_ref().map(|name| self.identifier(name))
    }

    fn names(&mut self, names: &[ruff::Identifier]) -> Result<Vec<String>> {
        self.each(names, |this, name| Ok(this.identifier(name)))
    }

    pub fn span(&self, node: &impl Ranged) -> Span {
        self.source.span(node.start().to_usize(), node.end().to_usize())
    }

    /// Every later pass recurses, and relies on this limit.
    pub fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(SyntaxError::too_deep());
        }
        let result = lower(self);
        self.depth -= 1;
        result
    }

    pub fn each<T, U>(&mut self, nodes: &[T], mut lower: impl FnMut(&mut Self, &T) -> Result<U>) -> Result<Vec<U>> {
        self.source.budget.take(nodes.len() * size_of::<U>() + if nodes.is_empty() { 0 } else { PER_BLOCK })?;
        let mut lowered = Vec::with_capacity(nodes.len());
        for node in nodes {
            self.source.budget.step()?;
            lowered.push(lower(self, node)?);
        }
        Ok(lowered)
    }

    pub fn body(&mut self, body: &[ruff::Stmt]) -> Result<Vec<Stmt>> {
        self.nested(|this| this.each(body, Self::statement))
    }

    fn statement(&mut self, statement: &ruff::Stmt) -> Result<Stmt> {
        let mut span = self.span(statement);
        let kind = self.statement_kind(statement)?;
        let keywords = match statement {
            ruff::Stmt::FunctionDef(def) if !def.decorator_list.is_empty() => {
                Some((&def.name, 1 + usize::from(def.is_async)))
            }
            ruff::Stmt::ClassDef(def) if !def.decorator_list.is_empty() => Some((&def.name, 1)),
            _ => None,
        };
        // A definition starts at its keyword, after the decorators.
        if let Some((name, count)) = keywords {
            let name = self.tokens.partition_point(|token| token.start < name.start().to_usize());
            (span.line, span.column) = self.source.position(self.tokens[name.saturating_sub(count)].start);
        }
        Ok(Stmt { kind, span })
    }

    fn statement_kind(&mut self, statement: &ruff::Stmt) -> Result<StmtKind> {
        use {StmtKind as S, ruff::Stmt as R};
        let type_comment = match statement {
            R::FunctionDef(ruff::StmtFunctionDef { body, .. })
            | R::For(ruff::StmtFor { body, .. })
            | R::With(ruff::StmtWith { body, .. }) => self.type_comment_before(body),
            R::Assign(node) => self.type_comment_after(node),
            _ => None,
        };
        Ok(match statement {
            R::FunctionDef(def) => {
                let (name, decorator_list) = (self.identifier(&def.name), self.decorators(&def.decorator_list)?);
                let type_params = self.type_params(def.type_params.as_deref())?;
                let args = self.parameters(&def.parameters)?;
                let (returns, body) = (self.optional(&def.returns)?, self.body(&def.body)?);
                match def.is_async {
                    true => {
                        S::AsyncFunctionDef { name, args, body, decorator_list, returns, type_comment, type_params }
                    }
                    false => S::FunctionDef { name, args, body, decorator_list, returns, type_comment, type_params },
                }
            }
            R::ClassDef(def) => {
                let (name, decorator_list) = (self.identifier(&def.name), self.decorators(&def.decorator_list)?);
                let type_params = self.type_params(def.type_params.as_deref())?;
                let arguments = def.arguments.as_deref().map(|arguments| self.arguments(arguments, false));
                let (bases, keywords) = arguments.transpose()?.unwrap_or_default();
                S::ClassDef { name, bases, keywords, body: self.body(&def.body)?, decorator_list, type_params }
            }
            R::Return(node) => S::Return { value: self.optional(&node.value)? },
            R::Delete(node) => S::Delete { targets: self.expressions(&node.targets)? },
            R::TypeAlias(node) => S::TypeAlias {
                name: self.child(&node.name)?,
                type_params: self.type_params(node.type_params.as_deref())?,
                value: self.child(&node.value)?,
            },
            R::Assign(node) => {
                S::Assign { targets: self.expressions(&node.targets)?, value: self.child(&node.value)?, type_comment }
            }
            R::AugAssign(node) => {
                S::AugAssign { target: self.child(&node.target)?, op: node.op.into(), value: self.child(&node.value)? }
            }
            R::AnnAssign(node) => S::AnnAssign {
                target: self.child(&node.target)?,
                annotation: self.child(&node.annotation)?,
                value: self.optional(&node.value)?,
                simple: node.simple.into(),
            },
            R::For(node) => {
                let (target, iter) = (self.child(&node.target)?, self.child(&node.iter)?);
                let (body, orelse) = (self.body(&node.body)?, self.body(&node.orelse)?);
                match node.is_async {
                    true => S::AsyncFor { target, iter, body, orelse, type_comment },
                    false => S::For { target, iter, body, orelse, type_comment },
                }
            }
            R::While(node) => S::While {
                test: self.child(&node.test)?,
                body: self.body(&node.body)?,
                orelse: self.body(&node.orelse)?,
            },
            R::If(node) => S::If {
                test: self.child(&node.test)?,
                body: self.body(&node.body)?,
                orelse: self.else_clauses(&node.elif_else_clauses, node.end().to_usize())?,
            },
            R::With(node) => {
                let items = self.each(&node.items, |this, item| {
                    let context_expr = this.expression(&item.context_expr)?;
                    Ok(WithItem { context_expr, optional_vars: this.optional(&item.optional_vars)? })
                })?;
                let body = self.body(&node.body)?;
                if node.is_async {
                    S::AsyncWith { items, body, type_comment }
                } else {
                    S::With { items, body, type_comment }
                }
            }
            R::Match(node) => S::Match {
                subject: self.child(&node.subject)?,
                cases: self.each(&node.cases, |this, case| {
                    let (pattern, guard) = (this.pattern(&case.pattern)?, this.optional(&case.guard)?);
                    Ok(MatchCase { pattern, guard, body: this.body(&case.body)? })
                })?,
            },
            R::Raise(node) => S::Raise { exc: self.optional(&node.exc)?, cause: self.optional(&node.cause)? },
            R::Try(node) => {
                let (body, handlers) = (self.body(&node.body)?, self.each(&node.handlers, Self::handler)?);
                let (orelse, finalbody) = (self.body(&node.orelse)?, self.body(&node.finalbody)?);
                match node.is_star {
                    true => S::TryStar { body, handlers, orelse, finalbody },
                    false => S::Try { body, handlers, orelse, finalbody },
                }
            }
            R::Assert(node) => S::Assert { test: self.child(&node.test)?, msg: self.optional(&node.msg)? },
            R::Import(node) => S::Import { names: self.each(&node.names, Self::alias)? },
            R::ImportFrom(node) => S::ImportFrom {
                module: self.name(&node.module),
                names: self.each(&node.names, Self::alias)?,
                level: i32::try_from(node.level).ok(),
            },
            R::Global(node) => S::Global { names: self.names(&node.names)? },
            R::Nonlocal(node) => S::Nonlocal { names: self.names(&node.names)? },
            R::Expr(node) => S::Expr { value: self.child(&node.value)? },
            R::Pass(_) => S::Pass,
            R::Break(node) if &self.source.text[node.range()] == "raise" => S::Raise { exc: None, cause: None },
            R::Break(_) => S::Break,
            R::Continue(_) => S::Continue,
            R::IpyEscapeCommand(node) => return Err(SyntaxError::at(self.span(node), "invalid syntax")),
        })
    }

    fn else_clauses(&mut self, clauses: &[ruff::ElifElseClause], end: usize) -> Result<Vec<Stmt>> {
        let Some((clause, later)) = clauses.split_first() else { return Ok(Vec::new()) };
        let Some(test) = &clause.test else { return self.body(&clause.body) };
        let (test, body) = (self.child(test)?, self.body(&clause.body)?);
        let orelse = self.nested(|this| this.else_clauses(later, end))?;
        self.source.budget.take(size_of::<Stmt>() + PER_BLOCK)?;
        Ok(vec![Stmt {
            kind: StmtKind::If { test, body, orelse },
            span: self.source.span(clause.start().to_usize(), end),
        }])
    }

    fn handler(&mut self, ruff::ExceptHandler::ExceptHandler(node): &ruff::ExceptHandler) -> Result<ExceptHandler> {
        let (class, body) = (self.optional(&node.type_)?, self.body(&node.body)?);
        let kind = ExceptHandlerKind::ExceptHandler { r#type: class, name: self.name(&node.name), body };
        Ok(ExceptHandler { kind, span: self.span(node) })
    }

    fn alias(&mut self, alias: &ruff::Alias) -> Result<Alias> {
        Ok(Alias { name: self.identifier(&alias.name), asname: self.name(&alias.asname), span: self.span(alias) })
    }

    fn decorators(&mut self, decorators: &[ruff::Decorator]) -> Result<Vec<Expr>> {
        self.each(decorators, |this, decorator| this.expression(&decorator.expression))
    }

    fn type_params(&mut self, params: Option<&ruff::TypeParams>) -> Result<Vec<TypeParam>> {
        self.each(params.map_or(&[], |params| &params.type_params), |this, param| {
            let name = this.identifier(param.name());
            let default_value = param.default().map(|default| this.child(default)).transpose()?;
            let kind = match param {
                ruff::TypeParam::TypeVar(node) => {
                    TypeParamKind::TypeVar { name, bound: this.optional(&node.bound)?, default_value }
                }
                ruff::TypeParam::TypeVarTuple(_) => TypeParamKind::TypeVarTuple { name, default_value },
                ruff::TypeParam::ParamSpec(_) => TypeParamKind::ParamSpec { name, default_value },
            };
            Ok(TypeParam { kind, span: this.span(param) })
        })
    }

    fn parameter(&mut self, node: &ruff::Parameter) -> Result<Arg> {
        let span = self.source.span(node.name.start().to_usize(), node.end().to_usize());
        Ok(Arg {
            arg: self.identifier(&node.name),
            annotation: self.optional(&node.annotation)?,
            type_comment: self.type_comment_after(node),
            span,
        })
    }

    pub fn parameters(&mut self, all: &ruff::Parameters) -> Result<Box<Arguments>> {
        let plain = |this: &mut Self, node: &ruff::ParameterWithDefault| {
            Ok(Arg { type_comment: this.type_comment_after(node), ..this.parameter(&node.parameter)? })
        };
        let defaults = all.posonlyargs.iter().chain(&all.args).filter_map(|node| node.default.as_deref());
        self.source.budget.take(size_of::<Arguments>() + 2 * defaults.clone().count() * size_of::<Expr>())?;
        Ok(Box::new(Arguments {
            posonlyargs: self.each(&all.posonlyargs, plain)?,
            args: self.each(&all.args, plain)?,
            defaults: defaults.map(|default| self.expression(default)).collect::<Result<_>>()?,
            vararg: all.vararg.as_deref().map(|node| self.parameter(node)).transpose()?,
            kwonlyargs: self.each(&all.kwonlyargs, plain)?,
            kw_defaults: self
                .each(&all.kwonlyargs, |this, node| Ok(this.optional(&node.default)?.map(|value| *value)))?,
            kwarg: all.kwarg.as_deref().map(|node| self.parameter(node)).transpose()?,
        }))
    }

    fn patterns(&mut self, patterns: &[ruff::Pattern]) -> Result<Vec<Pattern>> {
        self.each(patterns, Self::pattern)
    }

    fn pattern(&mut self, pattern: &ruff::Pattern) -> Result<Pattern> {
        use {PatternKind as P, ruff::Pattern as R};
        let kind = self.nested(|this| {
            Ok(match pattern {
                R::MatchValue(node) => P::MatchValue { value: this.child(&node.value)? },
                R::MatchSingleton(node) => P::MatchSingleton {
                    value: match node.value {
                        ruff::Singleton::None => Constant::None,
                        truth => Constant::Bool(truth == ruff::Singleton::True),
                    },
                },
                R::MatchSequence(node) => P::MatchSequence { patterns: this.patterns(&node.patterns)? },
                R::MatchMapping(node) => {
                    let keys = this.expressions(&node.keys)?;
                    P::MatchMapping { keys, patterns: this.patterns(&node.patterns)?, rest: this.name(&node.rest) }
                }
                R::MatchClass(node) => P::MatchClass {
                    cls: this.child(&node.cls)?,
                    patterns: this.patterns(&node.arguments.patterns)?,
                    // The parser leaves the keyword `_` without a name.
                    kwd_attrs: (node.arguments.keywords.iter())
                        .map(|keyword| this.identifier(if keyword.attr.is_empty() { "_" } else { &keyword.attr }))
                        .collect(),
                    kwd_patterns: this
                        .each(&node.arguments.keywords, |this, keyword| this.pattern(&keyword.pattern))?,
                },
                R::MatchStar(node) => P::MatchStar { name: this.name(&node.name) },
                R::MatchAs(node) => P::MatchAs {
                    pattern: node.pattern.as_deref().map(|inner| this.pattern(inner).map(Box::new)).transpose()?,
                    name: this.name(&node.name),
                },
                R::MatchOr(node) => P::MatchOr { patterns: this.patterns(&node.patterns)? },
            })
        })?;
        Ok(Pattern { kind, span: self.span(pattern) })
    }
}
