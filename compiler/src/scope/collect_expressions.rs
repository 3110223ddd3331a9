//! Walks expressions, opening scopes and noting how each uses its names.

use super::collect::{Collector, Place, check_assignable};
use super::{CLASS, Role, ScopeKind, usage};
use crate::ast::{Comprehension, Context, Expr, ExprKind};
use crate::bytecode::Span;
use crate::error::{Result, SyntaxError};

impl<'a> Collector<'a> {
    pub fn expressions(&mut self, all: impl IntoIterator<Item = &'a Expr>) -> Result<()> {
        all.into_iter().try_for_each(|expr| self.expression(expr))
    }

    pub fn expression(&mut self, expr: &'a Expr) -> Result<()> {
        use ExprKind as E;
        self.budget.step()?;
        let span = expr.span;
        match &expr.kind {
            E::Name { id, ctx: Context::Load } => {
                if id == "super" && self.current().has_variables() {
                    self.note(CLASS, usage::READ, span)?;
                }
                return self.note(id, usage::READ, span);
            }
            E::Name { id: name, ctx: Context::Del } | E::Attribute { attr: name, ctx: Context::Del, .. }
                if name == "__debug__" =>
            {
                return Err(SyntaxError::at(span, "cannot delete __debug__"));
            }
            E::Name { id, .. } => return self.note(id, usage::ASSIGNED, span),
            E::Attribute { attr, ctx: Context::Store, .. } => check_assignable(attr, span)?,
            E::NamedExpr { target, value } => return self.named_expression(target, value, span),
            E::Lambda { args, body } => {
                self.expressions(args.all_defaults())?;
                let scope = self.open(expr, Role::Body, ScopeKind::Lambda, "lambda", span);
                return self.inside(scope, |this| this.parameters(args).and_then(|()| this.expression(body)));
            }
            E::ListComp { elt, generators } => {
                return self.comprehension(expr, ScopeKind::Comprehension("list comprehension"), generators, &[elt]);
            }
            E::SetComp { elt, generators } => {
                return self.comprehension(expr, ScopeKind::Comprehension("set comprehension"), generators, &[elt]);
            }
            E::DictComp { key, value, generators } => {
                return self.comprehension(
                    expr,
                    ScopeKind::Comprehension("dict comprehension"),
                    generators,
                    &[value, key],
                );
            }
            E::GeneratorExp { elt, generators } => {
                return self.comprehension(expr, ScopeKind::Generator, generators, &[elt]);
            }
            E::Call { func, args, keywords } => {
                self.expressions([&**func].into_iter().chain(args))?;
                return self.keywords(keywords);
            }
            E::Yield { .. } | E::YieldFrom { .. } => {
                self.refuse_in_types("yield expression", span)?;
                match self.current().kind {
                    ScopeKind::Comprehension(what) => {
                        return Err(SyntaxError::at(span, format!("'yield' inside {what}")));
                    }
                    ScopeKind::Generator => return Err(SyntaxError::at(span, "'yield' inside generator expression")),
                    _ => self.current().is_generator = true,
                }
            }
            E::Await { .. } => {
                self.refuse_in_types("await expression", span)?;
                let scope = self.current();
                scope.is_coroutine |= scope.is_comprehension();
                let message =
                    if scope.has_variables() { "'await' outside async function" } else { "'await' outside function" };
                self.require_coroutine(message, span)?;
            }
            _ => {}
        }
        expr.try_children(&mut |child| self.expression(child))
    }

    fn refuse_in_types(&mut self, what: &str, span: Span) -> Result<()> {
        let place = match self.current().kind {
            ScopeKind::Annotations => "an annotation",
            ScopeKind::TypeParameters => "the definition of a generic",
            ScopeKind::LazyValue(place) => place,
            _ => return Ok(()),
        };
        Err(SyntaxError::at(span, format!("{what} cannot be used within {place}")))
    }

    fn named_expression(&mut self, target: &'a Expr, value: &'a Expr, span: Span) -> Result<()> {
        self.refuse_in_types("named expression", span)?;
        if self.place.in_iterable {
            let message = "assignment expression cannot be used in a comprehension iterable expression";
            return Err(SyntaxError::at(span, message));
        }
        let name = target.name().unwrap_or_default();
        if self.current().is_comprehension() {
            self.bind_outside_comprehension(name, target.span)?;
        }
        self.expression(value)?;
        self.note(name, usage::ASSIGNED | usage::VOLATILE, target.span)
    }

    fn bind_outside_comprehension(&mut self, name: &'a str, span: Span) -> Result<()> {
        let mangled = self.current().mangle(name);
        let mut owner = self.place.scope;
        loop {
            let scope = &self.scopes.all[owner];
            let known = scope.usage(&mangled);
            let place = match scope.kind {
                ScopeKind::Comprehension(_) | ScopeKind::Generator if known & usage::ITERATED != 0 => {
                    let message =
                        format!("assignment expression cannot rebind comprehension iteration variable '{name}'");
                    return Err(SyntaxError::at(span, message));
                }
                ScopeKind::Comprehension(_) | ScopeKind::Generator | ScopeKind::Annotations => {
                    owner = scope.parent.unwrap_or_default();
                    continue;
                }
                ScopeKind::Module => return self.note(name, usage::GLOBAL, span),
                ScopeKind::Function | ScopeKind::Lambda => {
                    self.symbol(owner, mangled).usage |= usage::ASSIGNED | usage::VOLATILE;
                    return self.note(
                        name,
                        if known & usage::GLOBAL != 0 { usage::GLOBAL } else { usage::NONLOCAL },
                        span,
                    );
                }
                ScopeKind::Class => "in a class body",
                ScopeKind::TypeParameters => "within the definition of a generic",
                ScopeKind::LazyValue("a type alias") => "in a type alias",
                ScopeKind::LazyValue(_) => "in a TypeVar bound",
            };
            let message = format!("assignment expression within a comprehension cannot be used {place}");
            return Err(SyntaxError::at(span, message));
        }
    }

    fn iterable(&mut self, iterable: &'a Expr) -> Result<()> {
        self.at(Place { in_iterable: true, ..self.place }, |this| this.expression(iterable))
    }

    fn comprehension(
        &mut self,
        expr: &'a Expr,
        kind: ScopeKind,
        clauses: &'a [Comprehension],
        results: &[&'a Expr],
    ) -> Result<()> {
        self.iterable(&clauses[0].iter)?;
        let scope = self.open(
            expr,
            Role::Body,
            kind,
            if kind == ScopeKind::Generator { "genexpr" } else { "comprehension" },
            expr.span,
        );
        if self.scopes.all[scope].unit == scope {
            self.symbol(scope, ".0".into()).usage = usage::PARAMETER;
        }
        self.inside(scope, |this| {
            for (index, clause) in clauses.iter().enumerate() {
                this.current().is_coroutine |= clause.is_async != 0;
                this.at(Place { in_loop_target: true, ..this.place }, |this| this.expression(&clause.target))?;
                if index > 0 {
                    this.iterable(&clause.iter)?;
                }
                this.expressions(&clause.ifs)?;
            }
            this.expressions(results.iter().copied())
        })?;
        if self.scopes.all[scope].is_coroutine && kind != ScopeKind::Generator {
            let outer = self.current();
            outer.is_coroutine |= outer.is_comprehension();
            self.require_coroutine("asynchronous comprehension outside of an asynchronous function", expr.span)?;
        }
        Ok(())
    }
}
