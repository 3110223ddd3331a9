//! Assigning to targets, and deleting them.

use super::expressions::{binary_op, from_attribute};
use super::unit::{Unit, kept};
use crate::ast::{Expr, ExprKind, Operator};
use crate::bytecode::{Instr, Operand, Reg, Span};
use crate::error::{Result, SyntaxError};

/// `Unpack` for `count` targets, or `UnpackStar` if the one at `star` takes the rest.
pub(super) fn unpack(first: Reg, count: usize, star: Option<usize>, value: Operand) -> Instr {
    match star {
        Some(star) => Instr::UnpackStar { first, before: star as u16, after: (count - star - 1) as u16, value },
        None => Instr::Unpack { first, count: count as u16, value },
    }
}

fn without_star(target: &Expr) -> &Expr {
    if let ExprKind::Starred { value, .. } = &target.kind { value } else { target }
}

impl<'a> Unit<'a, '_> {
    /// The register of `target`, if an instruction on the line of `span` may write to it unnoticed by a tracer.
    fn direct_target(&self, target: &Expr, span: Span) -> Option<Reg> {
        self.plain_variable(target.name()?).filter(|_| target.span.line == span.line)
    }

    /// Stores what `produce` writes to the register that it is given.
    pub fn assign_with(
        &mut self,
        target: &'a Expr,
        span: Span,
        produce: impl FnOnce(&mut Self, Reg) -> Result<()>,
    ) -> Result<()> {
        if let Some(variable) = self.direct_target(target, span) {
            produce(self, variable)?;
            self.visit_line(target.span);
            return Ok(());
        }
        let value = self.allocate();
        produce(self, value)?;
        self.store(target, Operand::take(value))?;
        self.free_from(value);
        Ok(())
    }

    pub fn assign(&mut self, targets: &'a [Expr], value: &'a Expr) -> Result<()> {
        let [target] = targets else {
            let value = self.push_value(value)?;
            for (index, target) in targets.iter().enumerate() {
                self.store(
                    target,
                    if index + 1 < targets.len() { Operand::keep(value) } else { Operand::take(value) },
                )?;
            }
            return Ok(());
        };
        if self.direct_target(target, value.span).is_some() {
            return self.assign_with(target, value.span, |this, to| this.evaluate(value, to));
        }
        if let (Some(targets), Some(values)) = (target.items(), value.items())
            && (1..=super::literals::MAX_RUN).contains(&targets.len())
            && targets.len() == values.len()
            && !targets.iter().chain(values).any(Expr::is_starred)
        {
            return self.assign_in_parallel(targets, values, value.span);
        }
        let value = self.operand(value)?;
        self.store(target, value)
    }

    /// `a, b = b, a`, with no tuple.
    fn assign_in_parallel(&mut self, targets: &'a [Expr], values: &'a [Expr], span: Span) -> Result<()> {
        let last = values.len() - 1;
        let first = self.push_values(&values[..last])?;
        let variables: Option<Vec<_>> =
            targets.iter().map(|target| self.direct_target(target, values[last].span)).collect();
        // Nobody can tell in which order different variables are written.
        let targets = match variables.filter(|variables| !variables[..last].contains(&variables[last])) {
            Some(variables) => self.evaluate(&values[last], variables[last]).map(|()| &targets[..last])?,
            None => self.push_value(&values[last]).map(|_| targets)?,
        };
        self.visit_line(span);
        self.store_run(targets, first)
    }

    fn store_run(&mut self, targets: &'a [Expr], first: Reg) -> Result<()> {
        let mut targets = targets.iter().enumerate();
        targets
            .try_for_each(|(index, target)| self.store(without_star(target), Operand::take(first.plus(index as u16))))
    }

    pub fn store(&mut self, target: &'a Expr, value: Operand) -> Result<()> {
        self.shared.budget.step()?;
        let (top, span) = (self.top, target.span);
        match &target.kind {
            ExprKind::Name { id, .. } => self.store_name(id, value, span),
            ExprKind::Attribute { value: object, attr, .. } => {
                if let Some(attributes) = self.outer_attributes.as_ref().filter(|_| object.name() == Some("self")) {
                    attributes.borrow_mut().insert(attr);
                }
                let instr = Instr::StoreAttr { object: self.operand(object)?, name: self.mangled_id(attr), value };
                self.emit(instr, from_attribute(span, span, attr));
            }
            ExprKind::Subscript { value: object, slice, .. } => {
                let instr = Instr::SetItem { object: self.operand(object)?, key: self.operand(slice)?, value };
                self.emit(instr, span);
            }
            ExprKind::Tuple { elts, .. } | ExprKind::List { elts, .. } => self.store_unpacked(elts, value, span)?,
            _ => return Err(SyntaxError::at(span, "starred assignment target must be in a list or tuple")),
        }
        self.top = top;
        Ok(())
    }

    fn store_unpacked(&mut self, targets: &'a [Expr], value: Operand, span: Span) -> Result<()> {
        let star = targets.iter().position(Expr::is_starred);
        if star != targets.iter().rposition(Expr::is_starred) {
            return Err(SyntaxError::at(span, "multiple starred expressions in assignment"));
        }
        if star.is_some_and(|star| star >= 256) {
            return Err(SyntaxError::at(span, "too many expressions in star-unpacking assignment"));
        }
        let variable = |target| self.direct_target(without_star(target), span).filter(|&it| Operand::keep(it) != value);
        let in_order =
            |first: &Reg| (0..).zip(targets).all(|(index, target)| variable(target) == Some(first.plus(index)));
        if let Some(first) = targets.first().and_then(variable).filter(in_order) {
            self.emit(unpack(first, targets.len(), star, value), span);
            return Ok(());
        }
        let first = self.allocate_run(targets.len().max(1));
        self.emit(unpack(first, targets.len(), star, value), span);
        self.store_run(targets, first)
    }

    pub fn augment(&mut self, target: &'a Expr, op: Operator, value: &'a Expr, span: Span) -> Result<()> {
        let combine = |this: &mut Self, to: Reg, left: Operand| {
            let instr = Instr::InPlace { op: binary_op(op), to, left, right: this.operand(value)? };
            this.emit(instr, span);
            Ok(())
        };
        let (load, store, to, place) = match &target.kind {
            ExprKind::Attribute { value: object, attr, .. } => {
                let (object, name, to) = (self.operand(object)?, self.mangled_id(attr), self.allocate());
                let store = Instr::StoreAttr { object, name, value: Operand::take(to) };
                (
                    Instr::LoadAttr { to, object: kept(object), name },
                    store,
                    to,
                    from_attribute(target.span, target.span, attr),
                )
            }
            ExprKind::Subscript { value: object, slice, .. } => {
                let (object, key, to) = (self.operand(object)?, self.operand(slice)?, self.allocate());
                let store = Instr::SetItem { object, key, value: Operand::take(to) };
                (Instr::GetItem { to, object: kept(object), key: kept(key) }, store, to, target.span)
            }
            ExprKind::Name { id, .. } => {
                let left = self.name_operand(id, target.span);
                return self.assign_with(target, span, |this, to| combine(this, to, left));
            }
            _ => return Err(SyntaxError::at(target.span, "illegal expression for augmented assignment")),
        };
        self.emit(load, place);
        combine(self, to, Operand::take(to))?;
        self.emit(store, place);
        Ok(())
    }

    pub fn delete(&mut self, target: &'a Expr) -> Result<()> {
        self.shared.budget.step()?;
        let (top, span) = (self.top, target.span);
        match &target.kind {
            ExprKind::Name { id, .. } => self.delete_name(id, span),
            ExprKind::Attribute { value, attr, .. } => {
                let instr = Instr::DeleteAttr { object: self.operand(value)?, name: self.mangled_id(attr) };
                self.emit(instr, from_attribute(span, span, attr));
            }
            ExprKind::Subscript { value, slice, .. } => {
                let instr = Instr::DeleteItem { object: self.operand(value)?, key: self.operand(slice)? };
                self.emit(instr, span);
            }
            ExprKind::Tuple { elts, .. } | ExprKind::List { elts, .. } => {
                elts.iter().try_for_each(|it| self.delete(it))?
            }
            _ => return Err(SyntaxError::at(span, "can't use starred expression here")),
        }
        self.top = top;
        Ok(())
    }
}
