//! Annotations, type parameters and type aliases, all evaluated on demand by functions made up for them.

use super::definitions::Function;
use super::unit::Unit;
use crate::ast::{Expr, ExprKind, Stmt, StmtKind, TypeParam, TypeParamKind, unparse};
use crate::bytecode::{CompareOp, Constant, FunctionParts, Instr, Intrinsic, Operand, Reg, Span, flags};
use crate::error::{Result, SyntaxError};
use crate::scope::{CONDITIONAL_ANNOTATIONS, MODULE, Role, ScopeId};

/// The members of `annotationlib.Format` that compiled code can give.
const FORMAT_VALUE: i64 = 1;
const FORMAT_VALUE_WITH_FAKE_GLOBALS: i64 = 2;

impl<'a, 's> Unit<'a, 's> {
    fn annotations_are_text(&self) -> bool {
        self.shared.futures & flags::FUTURE_ANNOTATIONS != 0
    }

    /// A unit that takes a format, and refuses those that it cannot give.
    fn evaluator(&self, scope: ScopeId, name: &str, span: Span) -> Unit<'a, 's> {
        let mut inner = self.inner_unit(scope, name, span.line);
        (inner.code.positional_count, inner.code.positional_only_count) = (1, 1);
        let (right, target) = (inner.constant(Constant::Int(FORMAT_VALUE_WITH_FAKE_GLOBALS)), inner.label());
        inner.emit(
            Instr::JumpIfCompare { op: CompareOp::Greater, left: Operand::keep(Reg(0)), right, when: false, target },
            span,
        );
        let exception = inner.push_intrinsic(Intrinsic::NotImplementedError, span);
        inner.emit(Instr::Raise { exception: Operand::take(exception) }, span);
        inner.free_from(exception);
        inner.bind(target);
        inner
    }

    /// `*Ts` stands for the one item of `Ts`.
    fn type_operand(&mut self, expr: &'a Expr) -> Result<Operand> {
        let ExprKind::Starred { value, .. } = &expr.kind else { return self.operand(expr) };
        let first = self.push_value(value)?;
        self.emit(Instr::Unpack { first, count: 1, value: Operand::take(first) }, expr.span);
        Ok(Operand::take(first))
    }

    fn annotation_operand(&mut self, annotation: &'a Expr) -> Result<Operand> {
        match self.annotations_are_text() {
            true => Ok(self.constant(Constant::text(&unparse(annotation)))),
            false => self.type_operand(annotation),
        }
    }

    fn insert_annotation(&mut self, dict: Reg, name: &str, annotation: &'a Expr, span: Span) -> Result<()> {
        let key = self.constant(Constant::text(&self.scope().mangle(name)));
        let value = self.annotation_operand(annotation)?;
        self.emit(Instr::DictInsert { dict, key, value }, span);
        self.free_from(dict.plus(1));
        Ok(())
    }

    /// Pushes the function's `__annotate__`, and says whether it has one.
    pub fn push_signature_annotations(&mut self, function: Function<'a>, qualified_name: &str) -> Result<bool> {
        let mut all = function.args.annotations().chain(function.returns.map(|returns| ("return", returns))).peekable();
        if all.peek().is_none() {
            return Ok(false);
        }
        let (scope, span) =
            (self.shared.scopes.opened_by(function.statement, Role::Annotations), function.statement.span);
        let mut inner = self.evaluator(scope, "__annotate__", span);
        inner.code.qualified_name = format!("{qualified_name}.__annotate__");
        let dict = inner.reduce_to_dict(inner.next_register(), span);
        all.try_for_each(|(name, annotation)| inner.insert_annotation(dict, name, annotation, span))?;
        inner.emit(Instr::Return { value: Operand::take(dict) }, span);
        self.push_function(inner, span).map(|_| true)
    }

    pub fn begin_annotations(&mut self, span: Span) -> Result<()> {
        let cell = self.variable(self.id, CONDITIONAL_ANNOTATIONS);
        if self.annotations_are_text() && !self.scope().annotated.is_empty() {
            let none = self.push_intrinsic(Intrinsic::SetUpAnnotations, span);
            self.clear(none, span);
            self.free_from(none);
        } else if let Some(cell) = cell {
            let executed = self.set(&[], span)?;
            self.emit(Instr::StoreCell { cell, value: Operand::take(executed) }, span);
            self.free_from(executed);
        } else if self.id == MODULE && self.scope().annotation_scope.is_some() {
            self.define_annotate("__annotate__", span)?;
            let executed = self.set(&[], span)?;
            self.pop_to_name(CONDITIONAL_ANNOTATIONS, executed, span);
        }
        Ok(())
    }

    /// Defines the function that gives the annotations of this module or class.
    pub fn define_annotate(&mut self, name: &str, span: Span) -> Result<()> {
        let Some(scope) = self.scope().annotation_scope else { return Ok(()) };
        let mut inner = self.evaluator(scope, "__annotate__", span);
        let dict = inner.reduce_to_dict(inner.next_register(), span);
        for (index, &(statement, conditional)) in self.scope().annotated.iter().enumerate() {
            let StmtKind::AnnAssign { target, annotation, simple, .. } = &statement.kind else { continue };
            let Some(name) = target.name().filter(|_| *simple != 0) else { continue };
            let (skip, span) = (inner.label(), statement.span);
            if conditional {
                let left = inner.constant(Constant::Int(index as i64));
                let right = inner.executed_annotations(self.id, span);
                inner.emit(Instr::JumpIfCompare { op: CompareOp::In, left, right, when: false, target: skip }, span);
                inner.free_from(dict.plus(1));
            }
            inner.insert_annotation(dict, name, annotation, span)?;
            inner.bind(skip);
        }
        inner.emit(Instr::Return { value: Operand::take(dict) }, span);
        let function = self.push_function(inner, span)?;
        self.pop_to_name(name, function, span);
        Ok(())
    }

    /// The set of the numbers of those annotated statements of `owner` that might have been skipped, but were not.
    fn executed_annotations(&mut self, owner: ScopeId, span: Span) -> Operand {
        let Some(cell) = self.variable(owner, CONDITIONAL_ANNOTATIONS) else {
            return Operand::take(self.push_name(CONDITIONAL_ANNOTATIONS, span));
        };
        let to = self.allocate();
        self.emit(Instr::LoadCell { to, cell }, span);
        Operand::take(to)
    }

    pub fn annotated_assignment(
        &mut self,
        statement: &'a Stmt,
        target: &'a Expr,
        annotation: &'a Expr,
        value: Option<&'a Expr>,
        simple: bool,
    ) -> Result<()> {
        let span = statement.span;
        match value {
            Some(value) => self.assign(std::slice::from_ref(target), value)?,
            None => target.try_children(&mut |part| self.evaluate_for_errors(part))?,
        }
        let Some(name) = target.name().filter(|_| simple && !self.scope().has_variables()) else { return Ok(()) };
        let annotated = &self.scope().annotated;
        if self.annotations_are_text() {
            let (value, key) = (self.annotation_operand(annotation)?, Constant::text(&self.scope().mangle(name)));
            let (object, key) = (Operand::take(self.push_name("__annotations__", span)), self.constant(key));
            self.emit(Instr::SetItem { object, key, value }, span);
        } else if let Some(index) =
            annotated.iter().position(|&(it, conditional)| conditional && std::ptr::eq(it, statement))
        {
            let set = self.next_register();
            self.executed_annotations(self.id, span);
            let value = self.constant(Constant::Int(index as i64));
            self.emit(Instr::SetAdd { set, value }, span);
            self.clear(set, span);
        }
        Ok(())
    }

    fn evaluate_for_errors(&mut self, expr: &'a Expr) -> Result<()> {
        if let ExprKind::Slice { .. } | ExprKind::Tuple { .. } = expr.kind {
            return expr.try_children(&mut |part| self.evaluate_for_errors(part));
        }
        self.operand(expr).map(|value| self.discard(value, expr.span))
    }

    /// Pushes a function that evaluates `value`.
    fn push_lazy_value(&mut self, name: &str, value: &'a Expr, may_be_starred: bool, span: Span) -> Result<Reg> {
        let mut inner = self.evaluator(self.shared.scopes.opened_by(value, Role::LazyValue), name, span);
        let value = if may_be_starred { inner.type_operand(value)? } else { inner.operand(value)? };
        inner.emit(Instr::Return { value }, span);
        let first = self.push_constant(Constant::Tuple(vec![Constant::Int(FORMAT_VALUE)]), span);
        self.reduce_to_function(inner, first, FunctionParts { defaults: true, ..FunctionParts::default() }, span)
    }

    /// Starts the unit in which a generic definition runs. Gives it, and its tuple of the type parameters.
    pub fn begin_generic(
        &self,
        statement: &'a Stmt,
        name: &str,
        params: &'a [TypeParam],
        first_line: u32,
    ) -> Result<(Unit<'a, 's>, Reg)> {
        let scope = self.shared.scopes.opened_by(statement, Role::TypeParameters);
        let mut inner = self.inner_unit(scope, &format!("<generic parameters of {name}>"), first_line);
        let (first, mut defaults_began) = (inner.next_register(), false);
        for param in params {
            let (name, _, default) = param.parts();
            if defaults_began && default.is_none() {
                let message = format!("non-default type parameter '{name}' follows default type parameter");
                return Err(SyntaxError::at(param.span, message));
            }
            defaults_began = default.is_some();
            inner.push_type_parameter(param)?;
        }
        inner.reduce_to_tuple(first, params[0].span);
        Ok((inner, first))
    }

    fn push_type_parameter(&mut self, param: &'a TypeParam) -> Result<()> {
        let ((name, bound, default), span) = (param.parts(), param.span);
        let first = self.push_constant(Constant::text(name), span);
        if let Some(bound) = bound {
            self.push_lazy_value(name, bound, false, bound.span)?;
        }
        let op = match (&param.kind, bound.map(|bound| &bound.kind)) {
            (TypeParamKind::ParamSpec { .. }, _) => Intrinsic::ParamSpec,
            (TypeParamKind::TypeVarTuple { .. }, _) => Intrinsic::TypeVarTuple,
            (_, None) => Intrinsic::TypeVar,
            (_, Some(ExprKind::Tuple { .. })) => Intrinsic::TypeVarWithConstraints,
            (_, Some(_)) => Intrinsic::TypeVarWithBound,
        };
        self.intrinsic(op, first, span);
        if let Some(default) = default {
            self.push_lazy_value(name, default, op == Intrinsic::TypeVarTuple, default.span)?;
            self.intrinsic(Intrinsic::SetTypeParamDefault, first, span);
        }
        self.store_name(name, Operand::keep(first), span);
        Ok(())
    }

    /// Makes `inner` return `result`, and calls it from `base` with the temporaries after that.
    pub fn end_generic(&mut self, mut inner: Unit<'a, 's>, result: Reg, base: Reg, span: Span) -> Result<Reg> {
        inner.emit(Instr::Return { value: Operand::take(result) }, span);
        let function = self.push_function(inner, span)?;
        self.copy(base, Operand::take(function), span);
        self.free_from(function);
        Ok(self.reduce_by_call(base, span))
    }

    pub fn define_alias(
        &mut self,
        statement: &'a Stmt,
        name: &str,
        params: &'a [TypeParam],
        value: &'a Expr,
    ) -> Result<()> {
        let span = statement.span;
        let build = |this: &mut Self, parameters: Operand| -> Result<Reg> {
            let first = this.push_constant(Constant::text(name), span);
            this.push(parameters, span);
            this.push_lazy_value(name, value, false, span)?;
            Ok(this.intrinsic(Intrinsic::TypeAlias, first, span))
        };
        let alias = if params.is_empty() {
            let none = self.constant(Constant::None);
            build(self, none)?
        } else {
            let (mut inner, parameters) = self.begin_generic(statement, name, params, span.line)?;
            let (alias, base) = (build(&mut inner, Operand::take(parameters))?, self.allocate());
            self.end_generic(inner, alias, base, span)?
        };
        self.pop_to_name(name, alias, span);
        Ok(())
    }
}
