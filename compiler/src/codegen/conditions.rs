//! Comparisons, `and`, `or` and conditional expressions, as values and as jumps.

use super::unit::{Unit, kept};
use crate::ast::{BoolOp, CmpOp, Expr, ExprKind, UnaryOp};
use crate::bytecode::{CompareOp, Instr, Label, Operand, Reg, Source, Span};
use crate::error::Result;

fn compare_op(op: CmpOp) -> CompareOp {
    match op {
        CmpOp::Eq => CompareOp::Equal,
        CmpOp::NotEq => CompareOp::NotEqual,
        CmpOp::Lt => CompareOp::Less,
        CmpOp::LtE => CompareOp::LessEqual,
        CmpOp::Gt => CompareOp::Greater,
        CmpOp::GtE => CompareOp::GreaterEqual,
        CmpOp::Is => CompareOp::Is,
        CmpOp::IsNot => CompareOp::IsNot,
        CmpOp::In => CompareOp::In,
        CmpOp::NotIn => CompareOp::NotIn,
    }
}

/// The last comparison of a chain, and the temporaries that hold something if an earlier one fails.
struct LastLink {
    op: CompareOp,
    left: Operand,
    right: Operand,
    leftovers: Vec<Operand>,
}

impl<'a> Unit<'a, '_> {
    /// Jumps to `target` if the truth of `test` is `when`.
    pub fn jump_if(&mut self, test: &'a Expr, when: bool, target: Label) -> Result<()> {
        let (top, span) = (self.top, test.span);
        match &test.kind {
            ExprKind::UnaryOp { op: UnaryOp::Not, operand } => self.jump_if(operand, !when, target)?,
            ExprKind::BoolOp { op, values } => {
                let (decisive, end) = (*op == BoolOp::Or, self.label());
                for value in &values[..values.len() - 1] {
                    self.jump_if(value, decisive, if decisive == when { target } else { end })?;
                }
                self.jump_if(&values[values.len() - 1], when, target)?;
                self.bind(end);
            }
            ExprKind::IfExp { test, body, orelse } => {
                self.branch(test, |this| this.jump_if(body, when, target), |this| this.jump_if(orelse, when, target))?;
            }
            ExprKind::Compare { left, ops, comparators } => {
                self.lint_comparison(left, ops, comparators, span);
                let failed = self.label();
                let LastLink { op, left, right, leftovers } =
                    self.chain(left, ops, comparators, |this, op, left, right| {
                        this.emit(Instr::JumpIfCompare { op, left, right, when: false, target: failed }, span);
                    })?;
                self.emit(Instr::JumpIfCompare { op, left, right, when, target }, span);
                if ops.len() > 1 {
                    self.leave_chain(failed, leftovers, Some(target).filter(|_| !when), span);
                }
            }
            _ => match self.fold(test) {
                Some(value) if value.is_true() == when => self.jump(target, span),
                Some(_) => self.visit_line(span),
                None => {
                    let value = self.operand(test)?;
                    self.emit(Instr::JumpIf { value, when, target }, span);
                }
            },
        }
        self.top = top;
        Ok(())
    }

    pub fn branch(
        &mut self,
        test: &'a Expr,
        if_true: impl FnOnce(&mut Self) -> Result<()>,
        if_false: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (otherwise, end) = (self.label(), self.label());
        self.jump_if(test, false, otherwise)?;
        if_true(self)?;
        self.jump(end, Span::NONE);
        self.bind(otherwise);
        if_false(self)?;
        self.bind(end);
        Ok(())
    }

    pub fn choice(&mut self, test: &'a Expr, body: &'a Expr, orelse: &'a Expr, to: Reg) -> Result<()> {
        self.branch(test, |this| this.evaluate(body, to), |this| this.evaluate(orelse, to))
    }

    /// Evaluates a chain's operands, and lets `link` emit every comparison but the last.
    fn chain(
        &mut self,
        first: &'a Expr,
        ops: &[CmpOp],
        others: &'a [Expr],
        link: impl Fn(&mut Self, CompareOp, Operand, Operand),
    ) -> Result<LastLink> {
        let (mut left, mut leftovers, last) = (self.operand(first)?, Vec::new(), ops.len() - 1);
        for (&op, other) in ops[..last].iter().zip(others) {
            let right = self.operand(other)?;
            link(self, compare_op(op), left, kept(right));
            leftovers.extend(matches!(right.source(), Source::Take(_)).then_some(right));
            left = right;
        }
        let right = match ops[last] {
            CmpOp::In | CmpOp::NotIn => self.collection_operand(&others[last])?,
            _ => self.operand(&others[last])?,
        };
        Ok(LastLink { op: compare_op(ops[last]), left, right, leftovers })
    }

    fn leave_chain(&mut self, failed: Label, leftovers: Vec<Operand>, onward: Option<Label>, span: Span) {
        let end = self.label();
        self.jump(end, Span::NONE);
        self.bind(failed);
        leftovers.into_iter().for_each(|operand| self.discard(operand, span));
        self.jump(onward.unwrap_or(end), span);
        self.bind(end);
    }

    pub fn comparison(
        &mut self,
        first: &'a Expr,
        ops: &[CmpOp],
        others: &'a [Expr],
        to: Reg,
        span: Span,
    ) -> Result<Option<Reg>> {
        self.lint_comparison(first, ops, others, span);
        let result = (ops.len() > 1).then(|| self.allocate());
        let (to, failed) = (result.unwrap_or(to), self.label());
        let LastLink { op, left, right, leftovers } = self.chain(first, ops, others, |this, op, left, right| {
            this.emit(Instr::Compare { op, to, left, right }, span);
            this.emit(Instr::JumpIf { value: Operand::keep(to), when: false, target: failed }, span);
        })?;
        self.emit(Instr::Compare { op, to, left, right }, span);
        if result.is_some() {
            self.leave_chain(failed, leftovers, None, span);
        }
        Ok(result)
    }

    pub fn short_circuit(&mut self, op: BoolOp, values: &'a [Expr], span: Span) -> Result<Reg> {
        let (result, end) = (self.push_value(&values[0])?, self.label());
        for value in &values[1..] {
            self.emit(Instr::JumpIf { value: Operand::keep(result), when: op == BoolOp::Or, target: end }, span);
            if !matches!(value.kind, ExprKind::Name { .. } | ExprKind::Constant { .. }) {
                self.clear(result, span);
            }
            self.evaluate(value, result)?;
        }
        self.bind(end);
        Ok(result)
    }
}
