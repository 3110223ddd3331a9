//! Evaluating expressions into registers and operands.

use super::unit::Unit;
use crate::ast::{Expr, ExprKind, Operator, UnaryOp};
use crate::bytecode::{self, AwaitSite, BinaryOp, Constant, Delegation, Instr, Operand, Reg, Span};
use crate::error::{Result, SyntaxError};

pub(super) fn binary_op(op: Operator) -> BinaryOp {
    match op {
        Operator::Add => BinaryOp::Add,
        Operator::Sub => BinaryOp::Subtract,
        Operator::Mult => BinaryOp::Multiply,
        Operator::MatMult => BinaryOp::MatrixMultiply,
        Operator::Div => BinaryOp::TrueDivide,
        Operator::Mod => BinaryOp::Remainder,
        Operator::Pow => BinaryOp::Power,
        Operator::LShift => BinaryOp::LeftShift,
        Operator::RShift => BinaryOp::RightShift,
        Operator::BitOr => BinaryOp::Or,
        Operator::BitXor => BinaryOp::Xor,
        Operator::BitAnd => BinaryOp::And,
        Operator::FloorDiv => BinaryOp::FloorDivide,
    }
}

/// `span`, but starting at the attribute's name if that is on a later line, as in a chain of calls.
pub(super) fn from_attribute(mut span: Span, attribute: Span, name: &str) -> Span {
    if span.line != attribute.end_line {
        span.line = attribute.end_line;
        span.column = attribute.end_column.saturating_sub(name.chars().count() as u32);
        span.end_line = span.end_line.max(span.line);
    }
    span
}

impl<'a> Unit<'a, '_> {
    /// Evaluates `expr`, into a new temporary only if it must.
    pub fn operand(&mut self, expr: &'a Expr) -> Result<Operand> {
        self.shared.budget.step()?;
        if let Some(value) = self.fold(expr) {
            self.visit_line(expr.span);
            return Ok(self.constant(value));
        }
        if let Some(name) = expr.name() {
            return Ok(self.name_operand(name, expr.span));
        }
        let to = self.allocate();
        self.compute(expr, to)?;
        Ok(Operand::take(to))
    }

    pub fn name_operand(&mut self, name: &str, span: Span) -> Operand {
        let Some(variable) = self.steady_variable(name) else { return Operand::take(self.push_name(name, span)) };
        // This raises if the variable is unbound. `flow` drops it where it cannot be.
        self.emit(Instr::Move { to: variable, from: Operand::keep(variable) }, span);
        Operand::keep(variable)
    }

    pub fn operand_or_none(&mut self, expr: Option<&'a Expr>) -> Result<Operand> {
        match expr {
            Some(expr) => self.operand(expr),
            None => Ok(self.constant(Constant::None)),
        }
    }

    /// An operand that is only searched or looped over.
    pub fn collection_operand(&mut self, expr: &'a Expr) -> Result<Operand> {
        let Some(value) = self.fold_collection(expr) else { return self.operand(expr) };
        self.visit_line(expr.span);
        Ok(self.constant(value))
    }

    /// Evaluates `expr` into a new temporary.
    pub fn push_value(&mut self, expr: &'a Expr) -> Result<Reg> {
        let to = self.allocate();
        self.evaluate(expr, to)?;
        Ok(to)
    }

    /// Evaluates `expr` into `to`. A variable is written only by the last step.
    pub fn evaluate(&mut self, expr: &'a Expr, to: Reg) -> Result<()> {
        let Some(value) = self.fold(expr) else { return self.compute(expr, to) };
        let from = self.constant(value);
        self.copy(to, from, expr.span);
        Ok(())
    }

    fn compute(&mut self, expr: &'a Expr, to: Reg) -> Result<()> {
        self.shared.budget.step()?;
        let top = self.top;
        // The result's temporary is free for the parts until then.
        if self.is_temporary(to) && to.index() + 1 == top {
            self.free_from(to);
        }
        if let Some(result) = self.compute_anywhere(expr, to)? {
            self.copy(to, Operand::take(result), expr.span);
        }
        self.top = top;
        Ok(())
    }

    /// Gives the temporary that holds the value, unless the value is in `to`.
    fn compute_anywhere(&mut self, expr: &'a Expr, to: Reg) -> Result<Option<Reg>> {
        use ExprKind as E;
        let span = expr.span;
        let instr = match &expr.kind {
            E::Constant { value, .. } => Instr::Move { to, from: self.constant(value.clone()) },
            E::Name { id, .. } => {
                self.load_name(id, to, span);
                return Ok(None);
            }
            E::BinOp { left, op, right } => {
                Instr::Binary { op: binary_op(*op), to, left: self.operand(left)?, right: self.operand(right)? }
            }
            E::UnaryOp { op, operand } => {
                let op = match op {
                    UnaryOp::Invert => bytecode::UnaryOp::Invert,
                    UnaryOp::Not => bytecode::UnaryOp::Not,
                    UnaryOp::UAdd => bytecode::UnaryOp::Positive,
                    UnaryOp::USub => bytecode::UnaryOp::Negative,
                };
                Instr::Unary { op, to, value: self.operand(operand)? }
            }
            E::Attribute { value, attr, .. } => return self.attribute(value, attr, to, span),
            E::Subscript { value, slice, .. } => self.subscript(value, slice, to)?,
            E::Slice { lower, upper, step } => Instr::BuildSlice {
                to,
                start: self.operand_or_none(lower.as_deref())?,
                stop: self.operand_or_none(upper.as_deref())?,
                step: self.operand_or_none(step.as_deref())?,
            },
            E::Call { func, args, keywords } => return self.call(func, args, keywords, to, span).map(|()| None),
            E::Compare { left, ops, comparators } => return self.comparison(left, ops, comparators, to, span),
            E::BoolOp { op, values } => return self.short_circuit(*op, values, span).map(Some),
            E::IfExp { test, body, orelse } => return self.choice(test, body, orelse, to).map(|()| None),
            E::NamedExpr { target, value } => {
                let result = self.push_value(value)?;
                self.store(target, Operand::keep(result))?;
                return Ok(Some(result));
            }
            E::Lambda { args, body } => return self.lambda(expr, args, body).map(Some),
            E::Tuple { elts, .. } => self.tuple(elts, to, span)?,
            E::List { elts, .. } => return self.list(elts, span).map(Some),
            E::Set { elts } => return self.set(elts, span).map(Some),
            E::Dict { keys, values } => return self.dict(keys, values, span).map(Some),
            E::ListComp { .. } | E::SetComp { .. } | E::DictComp { .. } | E::GeneratorExp { .. } => {
                return self.comprehension(expr).map(Some);
            }
            E::JoinedStr { values } => return self.joined_string(values, span).map(Some),
            E::FormattedValue { value, conversion, format_spec } => {
                self.formatted_value(value, *conversion, format_spec.as_deref(), to)?
            }
            E::TemplateStr { values } => return self.template(values, span).map(Some),
            E::Interpolation { value, str, conversion, format_spec } => {
                return self.interpolation(value, str, *conversion, format_spec.as_deref(), span).map(Some);
            }
            E::Yield { .. } if !self.scope().has_variables() => {
                return Err(SyntaxError::at(span, "'yield' outside function"));
            }
            E::Yield { value } => Instr::Yield { to, value: self.operand_or_none(value.as_deref())? },
            E::YieldFrom { value } => self.yield_from(value, to, span)?,
            E::Await { value } => {
                let iterator = self.next_register();
                let value = self.operand(value)?;
                self.free_from(iterator);
                self.allocate();
                self.emit(Instr::GetAwaitable { to: iterator, value, site: AwaitSite::Expression }, span);
                Instr::Delegate { to, iterator, kind: Delegation::Await }
            }
            E::Starred { .. } => return Err(SyntaxError::at(span, "can't use starred expression here")),
        };
        self.emit(instr, span);
        Ok(None)
    }

    fn attribute(&mut self, object: &'a Expr, name: &str, to: Reg, span: Span) -> Result<Option<Reg>> {
        if let Some(base) = self.super_attribute(object, name, false, span) {
            return Ok(Some(base));
        }
        let instr = Instr::LoadAttr { to, object: self.operand(object)?, name: self.mangled_id(name) };
        self.emit(instr, from_attribute(span, span, name));
        Ok(None)
    }

    fn subscript(&mut self, object: &'a Expr, key: &'a Expr, to: Reg) -> Result<Instr> {
        self.lint_subscript(object, key);
        let object = self.operand(object)?;
        Ok(match &key.kind {
            ExprKind::Slice { lower, upper, step: None } => {
                let start = self.operand_or_none(lower.as_deref())?;
                Instr::GetSlice { to, object, start, stop: self.operand_or_none(upper.as_deref())? }
            }
            _ => Instr::GetItem { to, object, key: self.operand(key)? },
        })
    }

    fn yield_from(&mut self, iterable: &'a Expr, to: Reg, span: Span) -> Result<Instr> {
        if !self.scope().has_variables() {
            return Err(SyntaxError::at(span, "'yield from' outside function"));
        }
        if self.scope().is_coroutine {
            return Err(SyntaxError::at(span, "'yield from' inside async function"));
        }
        let iterator = self.push_value(iterable)?;
        self.emit(Instr::GetYieldFromIter { to: iterator, iterable: Operand::take(iterator) }, span);
        Ok(Instr::Delegate { to, iterator, kind: Delegation::YieldFrom })
    }

    /// Replaces the awaitable in a temporary with its result.
    pub fn await_in_place(&mut self, register: Reg, site: AwaitSite, span: Span) {
        self.emit(Instr::GetAwaitable { to: register, value: Operand::take(register), site }, span);
        self.emit(Instr::Delegate { to: register, iterator: register, kind: Delegation::Await }, span);
    }
}
