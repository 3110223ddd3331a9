//! Statements: the simple ones, `if` and loops.

use super::blocks::BlockKind;
use super::definitions::Function;
use super::unit::Unit;
use crate::ast::{Alias, Expr, ExprKind, Stmt, StmtKind};
use crate::bytecode::{Constant, Delegation, Instr, Intrinsic, Label, Operand, Reg, Span};
use crate::error::{Result, SyntaxError};
use crate::scope::MODULE;

impl<'a> Unit<'a, '_> {
    pub fn body(&mut self, body: &'a [Stmt]) -> Result<()> {
        let top = self.top;
        for statement in body {
            self.statement(statement)?;
            self.top = top;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &'a Stmt) -> Result<()> {
        use StmtKind as S;
        self.shared.budget.step()?;
        let span = statement.span;
        match &statement.kind {
            S::FunctionDef { name, args, body, decorator_list, returns, type_params, .. }
            | S::AsyncFunctionDef { name, args, body, decorator_list, returns, type_params, .. } => {
                let function = Function { statement, name, args, body, returns: returns.as_deref() };
                self.define_function(function, decorator_list, type_params)
            }
            S::ClassDef { name, bases, keywords, body, decorator_list, type_params } => {
                self.define_class(statement, name, (bases, keywords), body, decorator_list, type_params)
            }
            S::TypeAlias { name, type_params, value } => {
                self.define_alias(statement, name.name().unwrap_or_default(), type_params, value)
            }
            S::Return { value } => self.return_statement(value.as_deref(), span),
            S::Break => self.leave_iteration(true, span),
            S::Continue => self.leave_iteration(false, span),
            S::Delete { targets } => targets.iter().try_for_each(|target| self.delete(target)),
            S::Assign { targets, value, .. } => self.assign(targets, value),
            S::AugAssign { target, op, value } => self.augment(target, *op, value, span),
            S::AnnAssign { target, annotation, value, simple } => {
                self.annotated_assignment(statement, target, annotation, value.as_deref(), *simple != 0)
            }
            S::For { target, iter, body, orelse, .. } => self.for_loop(false, target, iter, (body, orelse), span),
            S::AsyncFor { target, iter, body, orelse, .. } => self.for_loop(true, target, iter, (body, orelse), span),
            S::While { test, body, orelse } => self.while_loop(test, body, orelse, span),
            S::If { test, body, orelse } if orelse.is_empty() => {
                let end = self.label();
                self.jump_if(test, false, end)?;
                self.body(body).map(|()| self.bind(end))
            }
            S::If { test, body, orelse } => self.branch(test, |this| this.body(body), |this| this.body(orelse)),
            S::With { items, body, .. } => self.with_statement(items, body, false),
            S::AsyncWith { items, body, .. } => self.with_statement(items, body, true),
            S::Match { subject, cases } => self.match_statement(subject, cases),
            S::Raise { exc, cause } => self.raise(exc.as_deref(), cause.as_deref(), span),
            S::Try { body, handlers, orelse, finalbody } => {
                self.try_finally(finalbody, span, |this| this.try_except(body, handlers, orelse, span))
            }
            S::TryStar { body, handlers, orelse, finalbody } => {
                self.try_finally(finalbody, span, |this| this.try_except_star(body, handlers, orelse, span))
            }
            S::Assert { test, msg } => self.assertion(test, msg.as_deref(), span),
            S::Import { names } => {
                names.iter().for_each(|alias| self.import(alias, span));
                Ok(())
            }
            S::ImportFrom { module, names, level } => {
                self.import_from(statement, module.as_deref().unwrap_or(""), names, level.unwrap_or(0))
            }
            S::Expr { value } => self.expression_statement(value, span),
            S::Pass => {
                self.visit_line(span);
                Ok(())
            }
            S::Global { .. } | S::Nonlocal { .. } => Ok(()),
        }
    }

    pub fn expression_statement(&mut self, value: &'a Expr, span: Span) -> Result<()> {
        if self.shared.interactive && self.id == MODULE {
            let value = self.push_value(value)?;
            self.intrinsic(Intrinsic::Display, value, span);
            self.clear(value, Span::NONE);
        } else if let ExprKind::Constant { .. } = value.kind {
            self.visit_line(span);
        } else {
            let value = self.operand(value)?;
            self.discard(value, Span::NONE);
        }
        Ok(())
    }

    pub fn push_iterator(&mut self, iterable: &'a Expr, is_async: bool) -> Result<Reg> {
        let (to, span) = (self.next_register(), iterable.span);
        let iterable = self.collection_operand(iterable)?;
        let instr = if is_async { Instr::GetAsyncIter { to, iterable } } else { Instr::GetIter { to, iterable } };
        Ok(self.reduce(to, span, |_| instr))
    }

    /// Pushes the iterator of a loop in this code. Unless the loop is asynchronous, its cursor comes next.
    pub fn begin_loop(&mut self, iterable: &'a Expr, is_async: bool) -> Result<Reg> {
        if is_async {
            return self.push_iterator(iterable, true);
        }
        let (to, span) = (self.next_register(), iterable.span);
        let iterable = self.collection_operand(iterable)?;
        self.reduce(to, span, |_| Instr::BeginLoop { to, cursor: to.plus(1), iterable });
        self.allocate();
        Ok(to)
    }

    /// Assigns the next item to `target`, or goes to `exit`, which `end_iteration` binds.
    pub fn next_item(
        &mut self,
        iterator: Reg,
        is_async: bool,
        target: &'a Expr,
        exit: Label,
        span: Span,
    ) -> Result<()> {
        self.assign_with(target, span, |this, to| {
            if !is_async {
                this.emit(Instr::ForIter { to, iterator, cursor: iterator.plus(1), exit }, span);
                return Ok(());
            }
            let (awaited, outside) = (this.allocate(), this.guard);
            this.guard.handler = Some((exit, iterator.plus(1)));
            this.emit(Instr::GetAsyncNext { to: awaited, iterator }, span);
            this.emit(Instr::Delegate { to, iterator: awaited, kind: Delegation::Await }, span);
            this.guard = outside;
            this.free_from(awaited);
            Ok(())
        })
    }

    pub fn end_iteration(&mut self, iterator: Reg, is_async: bool, exit: Label, span: Span) {
        self.bind(exit);
        if is_async {
            self.emit(Instr::EndAsyncFor { exception: iterator.plus(1) }, span);
            self.clear(iterator, span);
        }
        self.free_from(iterator);
    }

    fn for_loop(
        &mut self,
        is_async: bool,
        target: &'a Expr,
        iterable: &'a Expr,
        (body, orelse): (&'a [Stmt], &'a [Stmt]),
        span: Span,
    ) -> Result<()> {
        let iterator = self.begin_loop(iterable, is_async)?;
        let (head, exit, end) = (self.label(), self.label(), self.label());
        self.bind(head);
        self.in_block(BlockKind::Loop { head, end, iterator: Some(iterator) }, self.guard, span, |this| {
            this.next_item(iterator, is_async, target, exit, if is_async { span } else { iterable.span })?;
            this.body(body)
        })?;
        self.emit(Instr::Loop { head }, Span::NONE);
        self.end_iteration(iterator, is_async, exit, iterable.span);
        self.body(orelse).map(|()| self.bind(end))
    }

    fn while_loop(&mut self, test: &'a Expr, body: &'a [Stmt], orelse: &'a [Stmt], span: Span) -> Result<()> {
        let (head, exit, end) = (self.label(), self.label(), self.label());
        self.bind(head);
        self.jump_if(test, false, exit)?;
        self.in_block(BlockKind::Loop { head, end, iterator: None }, self.guard, span, |this| this.body(body))?;
        self.emit(Instr::Loop { head }, Span::NONE);
        self.bind(exit);
        self.body(orelse).map(|()| self.bind(end))
    }

    fn raise(&mut self, exception: Option<&'a Expr>, cause: Option<&'a Expr>, span: Span) -> Result<()> {
        let instr = match (exception, cause) {
            (None, _) => Instr::RaiseHandled,
            (Some(exception), None) => Instr::Raise { exception: self.operand(exception)? },
            (Some(exception), Some(cause)) => {
                Instr::RaiseFrom { exception: self.operand(exception)?, cause: self.operand(cause)? }
            }
        };
        self.emit(instr, span);
        Ok(())
    }

    fn assertion(&mut self, test: &'a Expr, message: Option<&'a Expr>, span: Span) -> Result<()> {
        if let ExprKind::Tuple { elts, .. } = &test.kind
            && !elts.is_empty()
        {
            self.warn(span, "assertion is always true, perhaps remove parentheses?");
        }
        if self.shared.optimize > 0 {
            return Ok(());
        }
        let end = self.label();
        self.jump_if(test, true, end)?;
        let exception = self.push_intrinsic(Intrinsic::AssertionError, span);
        if let Some(message) = message {
            self.push_value(message)?;
            self.reduce_by_call(exception, span);
        }
        self.emit(Instr::Raise { exception: Operand::take(exception) }, test.span);
        self.bind(end);
        Ok(())
    }

    fn push_module(&mut self, name: &str, from_list: Constant, level: i32, span: Span) -> Reg {
        let (to, name, from_list) = (self.allocate(), self.mangled_id(name), self.constant_id(from_list));
        self.emit(Instr::Import { to, name, from_list, level: level.try_into().unwrap_or(u16::MAX) }, span);
        to
    }

    fn import(&mut self, alias: &Alias, span: Span) {
        let module = self.push_module(&alias.name, Constant::None, 0, span);
        let mut path = alias.name.split('.');
        let package = path.next().unwrap_or_default();
        for part in path.filter(|_| alias.asname.is_some()) {
            let name = self.name_id(part);
            self.emit(Instr::ImportFrom { to: module, module, name }, span);
        }
        self.pop_to_name(alias.asname.as_deref().unwrap_or(package), module, span);
    }

    fn import_from(&mut self, statement: &Stmt, module: &str, names: &[Alias], level: i32) -> Result<()> {
        let span = statement.span;
        if module == "__future__" && level == 0 && !self.shared.preamble.iter().any(|it| std::ptr::eq(it, statement)) {
            return Err(SyntaxError::at(span, "from __future__ imports must occur at the beginning of the file"));
        }
        let from_list = Constant::Tuple(names.iter().map(|alias| Constant::text(&alias.name)).collect());
        let module = self.push_module(module, from_list, level, span);
        for alias in names {
            if alias.name == "*" {
                self.intrinsic(Intrinsic::ImportStar, module, span);
                break;
            }
            let (to, name) = (self.allocate(), self.mangled_id(&alias.name));
            self.emit(Instr::ImportFrom { to, module, name }, span);
            self.pop_to_name(alias.asname.as_ref().unwrap_or(&alias.name), to, span);
        }
        self.clear(module, span);
        Ok(())
    }
}
