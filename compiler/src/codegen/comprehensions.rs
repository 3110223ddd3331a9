//! Comprehensions and generator expressions.

use super::unit::Unit;
use crate::ast::{Comprehension, Expr, ExprKind};
use crate::bytecode::{AwaitSite, Instr, LocalKind, Operand, Reg, Span};
use crate::error::Result;
use crate::scope::{Role, ScopeId};

/// The name of the code, if the comprehension gets any, and the clauses.
fn parts(expr: &Expr) -> (&'static str, &[Comprehension]) {
    match &expr.kind {
        ExprKind::ListComp { generators, .. } => ("<listcomp>", generators),
        ExprKind::SetComp { generators, .. } => ("<setcomp>", generators),
        ExprKind::DictComp { generators, .. } => ("<dictcomp>", generators),
        ExprKind::GeneratorExp { generators, .. } => ("<genexpr>", generators),
        _ => ("", &[]),
    }
}

impl<'a> Unit<'a, '_> {
    pub fn comprehension(&mut self, expr: &'a Expr) -> Result<Reg> {
        let (scope, span, (name, clauses)) = (self.shared.scopes.opened_by(expr, Role::Body), expr.span, parts(expr));
        if self.shared.scopes.all[scope].unit != scope {
            return self.inline(expr, scope);
        }
        let is_generator = matches!(expr.kind, ExprKind::GeneratorExp { .. });
        let mut inner = self.inner_unit(scope, name, span.line);
        inner.code.positional_count = 1;
        let result = inner.allocate();
        let iterator = inner.push(Operand::keep(Reg(0)), span);
        if clauses[0].is_async == 0 {
            // The loop's cursor stays empty, since the caller passes a real iterator.
            inner.allocate();
        }
        inner.fill(expr, result, iterator)?;
        if !is_generator {
            inner.emit(Instr::Return { value: Operand::take(result) }, span);
        }
        let base = self.push_function(inner, span)?;
        self.push_iterator(&clauses[0].iter, clauses[0].is_async != 0)?;
        self.reduce_by_call(base, span);
        if self.shared.scopes.all[scope].is_coroutine && !is_generator {
            self.await_in_place(base, AwaitSite::Expression, span);
        }
        Ok(base)
    }

    fn inline(&mut self, expr: &'a Expr, scope: ScopeId) -> Result<Reg> {
        let (first, result) = (&parts(expr).1[0], self.allocate());
        let iterator = self.begin_loop(&first.iter, first.is_async != 0)?;
        let mut variables: Vec<Reg> =
            self.variables.get(&scope).into_iter().flat_map(|it| it.values().copied()).collect();
        variables.sort_unstable();
        for &cell in &variables {
            if self.code.locals.get(cell.index()).is_some_and(|local| local.kind == LocalKind::Cell) {
                self.emit(Instr::MakeCell { cell }, expr.span);
            }
        }
        let (failed, end) = (self.label(), self.label());
        let (outer_scope, outside) = (std::mem::replace(&mut self.scope_id, scope), self.guard);
        self.guard.handler = Some((failed, result));
        self.fill(expr, result, iterator)?;
        (self.scope_id, self.guard) = (outer_scope, outside);
        self.jump(end, Span::NONE);

        self.bind(failed);
        variables.iter().for_each(|&variable| self.clear(variable, Span::NONE));
        self.emit(Instr::Reraise { exception: Operand::take(result), at_origin: true }, Span::NONE);

        self.bind(end);
        variables.iter().for_each(|&variable| self.clear(variable, expr.span));
        Ok(result)
    }

    /// Runs all the loops, given the outermost one's iterator.
    fn fill(&mut self, expr: &'a Expr, result: Reg, iterator: Reg) -> Result<()> {
        let (to, first) = (result, result);
        let build = match expr.kind {
            ExprKind::ListComp { .. } => Instr::BuildList { to, first, count: 0 },
            ExprKind::SetComp { .. } => Instr::BuildSet { to, first, count: 0 },
            ExprKind::DictComp { .. } => Instr::BuildDict { to, first, pairs: 0 },
            _ => Instr::Nop,
        };
        self.emit(build, expr.span);
        let mut loops = Vec::new();
        for clause in parts(expr).1 {
            let (is_async, head, skip, exit) = (clause.is_async != 0, self.label(), self.label(), self.label());
            let iterator = if loops.is_empty() { iterator } else { self.begin_loop(&clause.iter, is_async)? };
            self.bind(head);
            self.next_item(
                iterator,
                is_async,
                &clause.target,
                exit,
                if is_async { expr.span } else { clause.iter.span },
            )?;
            clause.ifs.iter().try_for_each(|condition| self.jump_if(condition, false, skip))?;
            loops.push((iterator, is_async, head, skip, exit));
        }
        let span = self.element(expr, result)?;
        for (iterator, is_async, head, skip, exit) in loops.into_iter().rev() {
            self.bind(skip);
            self.emit(Instr::Loop { head }, span);
            self.end_iteration(iterator, is_async, exit, expr.span);
        }
        Ok(())
    }

    /// Gives the span of the element.
    fn element(&mut self, expr: &'a Expr, result: Reg) -> Result<Span> {
        let (instr, span) = match &expr.kind {
            ExprKind::ListComp { elt, .. } => (Instr::ListAppend { list: result, value: self.operand(elt)? }, elt.span),
            ExprKind::SetComp { elt, .. } => (Instr::SetAdd { set: result, value: self.operand(elt)? }, elt.span),
            ExprKind::DictComp { key, value, .. } => {
                let span = Span { end_line: value.span.end_line, end_column: value.span.end_column, ..key.span };
                (Instr::DictInsert { dict: result, key: self.operand(key)?, value: self.operand(value)? }, span)
            }
            ExprKind::GeneratorExp { elt, .. } => {
                let value = self.operand(elt)?;
                self.emit(Instr::Yield { to: result, value }, elt.span);
                (Instr::Clear { register: result }, elt.span)
            }
            _ => (Instr::Nop, Span::NONE),
        };
        self.emit(instr, span);
        Ok(span)
    }
}
