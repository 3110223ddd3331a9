//! `match`.
//!
//! A pattern only reads its subject. Captured values wait in temporaries until the whole pattern has matched.

use super::assignments::unpack;
use super::fold::exact_float;
use super::unit::Unit;
use crate::Budget;
use crate::ast::{Expr, ExprKind, MatchCase, Pattern, PatternKind};
use crate::bytecode::{BinaryOp, CompareOp, Constant, Instr, Intrinsic, Label, Operand, Reg, Span};
use crate::error::{Result, SyntaxError};

/// The names that a case binds, the temporary for the first, and where to go if it does not match.
#[derive(Clone, Copy)]
struct Attempt<'c> {
    names: &'c [&'c str],
    captures: Reg,
    failed: Label,
}

fn is_wildcard(pattern: &Pattern) -> bool {
    matches!(pattern.kind, PatternKind::MatchAs { pattern: None, name: None } | PatternKind::MatchStar { name: None })
}

fn is_star(pattern: &Pattern) -> bool {
    matches!(pattern.kind, PatternKind::MatchStar { .. })
}

/// Adds the names that `pattern` binds.
fn collect_names<'a>(pattern: &'a Pattern, names: &mut Vec<&'a str>, budget: &Budget<'_>) -> Result<()> {
    budget.step()?;
    let before = names.len();
    if let PatternKind::MatchOr { patterns } = &pattern.kind {
        collect_names(&patterns[0], names, budget)?;
        for alternative in &patterns[1..] {
            let mut others = Vec::new();
            collect_names(alternative, &mut others, budget)?;
            let is_known = |name| budget.step().is_ok() && names[before..].contains(name);
            if others.len() != names.len() - before || !others.iter().all(is_known) {
                return Err(SyntaxError::at(pattern.span, "alternative patterns bind different names"));
            }
        }
        return Ok(());
    }
    pattern.children().try_for_each(|child| collect_names(child, names, budget))?;
    if let Some(name) = pattern.capture().filter(|name| names.contains(name)) {
        return Err(SyntaxError::at(pattern.span, format!("multiple assignments to name '{name}' in pattern")));
    }
    names.extend(pattern.capture());
    Ok(())
}

/// Refuses a pattern that matches everything, unless it is the `last` to be tried.
fn check_reachable(pattern: &Pattern, last: bool) -> Result<()> {
    let message = match &pattern.kind {
        PatternKind::MatchAs { pattern: Some(inner), .. } => return check_reachable(inner, last),
        PatternKind::MatchOr { patterns } => {
            let mut alternatives = patterns.iter().enumerate();
            return alternatives.try_for_each(|(index, it)| check_reachable(it, last && index + 1 == patterns.len()));
        }
        PatternKind::MatchAs { name: Some(name), .. } if !last => format!("name capture '{name}'"),
        PatternKind::MatchAs { .. } if !last => "wildcard".into(),
        _ => return pattern.children().try_for_each(|child| check_reachable(child, true)),
    };
    Err(SyntaxError::at(pattern.span, message + " makes remaining patterns unreachable"))
}

fn same_key(one: &Constant, other: &Constant) -> bool {
    let number = |key: &Constant| match *key {
        Constant::Bool(truth) => Some((f64::from(u8::from(truth)), 0.0)),
        Constant::Complex(real, imaginary) => Some((real, imaginary)),
        _ => exact_float(key).map(|real| (real, 0.0)),
    };
    one == other || number(one).is_some_and(|value| Some(value) == number(other))
}

impl<'a> Unit<'a, '_> {
    pub fn match_statement(&mut self, subject: &'a Expr, cases: &'a [MatchCase]) -> Result<()> {
        let (subject, end) = (self.push_value(subject)?, self.label());
        for (index, case) in cases.iter().enumerate() {
            let (mut names, span, next) = (Vec::new(), case.pattern.span, self.label());
            check_reachable(&case.pattern, case.guard.is_some() || index + 1 == cases.len())?;
            collect_names(&case.pattern, &mut names, self.shared.budget)?;
            self.free_from(subject);
            self.allocate();
            self.visit_line(span);
            let (failed, leftovers) = self.attempt(|this, failed| {
                let captures = this.allocate_run(names.len());
                this.pattern(&case.pattern, subject, Attempt { names: &names, captures, failed })?;
                for (index, name) in (0..).zip(&names) {
                    this.store_name(name, Operand::take(captures.plus(index)), span);
                }
                Ok(())
            })?;
            case.guard.iter().try_for_each(|guard| self.jump_if(guard, false, next))?;
            self.clear(subject, case.body[0].span);
            self.free_from(subject);
            self.body(&case.body)?;
            self.jump(end, Span::NONE);
            self.clean_up(failed, leftovers, span);
            // Ways out that merged before the subject is dropped would leave a `return` after them with no line.
            if case.guard.is_some() && index + 1 == cases.len() {
                self.clear(subject, Span::NONE);
                self.jump(end, Span::NONE);
            }
            self.bind(next);
        }
        self.clear(subject, cases.last().and_then(|case| case.guard.as_ref()).map_or(Span::NONE, |guard| guard.span));
        self.bind(end);
        Ok(())
    }

    /// Gives the label that `try_match` goes to on failure, and the temporaries that may be left then.
    fn attempt(&mut self, try_match: impl FnOnce(&mut Self, Label) -> Result<()>) -> Result<(Label, Vec<Reg>)> {
        let (first, failed, outer_peak) = (self.next_register(), self.label(), self.peak);
        self.peak = self.top;
        try_match(self, failed)?;
        let leftovers = (0..self.peak - first.index()).map(|index| first.plus(index as u16)).collect();
        self.peak = self.peak.max(outer_peak);
        self.free_from(first);
        Ok((failed, leftovers))
    }

    fn clean_up(&mut self, failed: Label, leftovers: Vec<Reg>, span: Span) {
        self.bind(failed);
        leftovers.into_iter().for_each(|register| self.clear(register, span));
    }

    fn pattern(&mut self, pattern: &'a Pattern, subject: Reg, attempt: Attempt<'_>) -> Result<()> {
        self.shared.budget.step()?;
        let (top, span, mut captured) = (self.top, pattern.span, Operand::keep(subject));
        match &pattern.kind {
            PatternKind::MatchValue { value } => {
                if let ExprKind::JoinedStr { .. } | ExprKind::TemplateStr { .. } = value.kind {
                    return Err(SyntaxError::at(span, "patterns may only match literals and attribute lookups"));
                }
                let value = self.operand(value)?;
                self.require(Operand::keep(subject), CompareOp::Equal, value, attempt, span);
            }
            PatternKind::MatchSingleton { value } => {
                let value = self.constant(value.clone());
                self.require(Operand::keep(subject), CompareOp::Is, value, attempt, span);
            }
            PatternKind::MatchSequence { patterns } => self.sequence_pattern(patterns, subject, attempt, span)?,
            PatternKind::MatchMapping { keys, patterns, rest } => {
                let keys = self.mapping_pattern(keys, patterns, subject, attempt, span)?;
                if rest.is_some() {
                    let first = self.push(Operand::keep(subject), span);
                    self.push(keys, span);
                    captured = Operand::take(self.intrinsic(Intrinsic::RestOfMapping, first, span));
                } else {
                    self.discard(keys, span);
                }
            }
            PatternKind::MatchClass { cls, patterns, kwd_attrs, kwd_patterns } => {
                let mut seen = foldhash::HashSet::default();
                if let Some(index) = kwd_attrs.iter().position(|name| !seen.insert(name)) {
                    let message = format!("attribute name repeated in class pattern: {}", kwd_attrs[index]);
                    return Err(SyntaxError::at(kwd_patterns[index].span, message));
                }
                let first = self.push(Operand::keep(subject), span);
                self.push_value(cls)?;
                self.push_constant(Constant::Int(patterns.len() as i64), span);
                self.push_constant(Constant::Tuple(kwd_attrs.iter().map(|name| Constant::text(name)).collect()), span);
                self.intrinsic(Intrinsic::MatchClass, first, span);
                self.jump_if_none(first, true, attempt.failed, span);
                self.subpatterns(&pattern.children().collect::<Vec<_>>(), Operand::take(first), attempt, span)?;
            }
            PatternKind::MatchAs { pattern: Some(inner), .. } => self.pattern(inner, subject, attempt)?,
            PatternKind::MatchAs { .. } | PatternKind::MatchStar { .. } => self.visit_line(span),
            PatternKind::MatchOr { patterns } => {
                let end = self.label();
                for alternative in patterns {
                    let (failed, leftovers) =
                        self.attempt(|this, failed| this.pattern(alternative, subject, Attempt { failed, ..attempt }))?;
                    self.jump(end, alternative.span);
                    self.clean_up(failed, leftovers, alternative.span);
                }
                self.jump(attempt.failed, span);
                self.bind(end);
            }
        }
        if let Some(index) = attempt.names.iter().position(|&name| Some(name) == pattern.capture()) {
            self.copy(attempt.captures.plus(index as u16), captured, span);
        }
        self.top = top;
        Ok(())
    }

    fn require(&mut self, left: Operand, op: CompareOp, right: Operand, attempt: Attempt<'_>, span: Span) {
        self.emit(Instr::JumpIfCompare { op, left, right, when: false, target: attempt.failed }, span);
    }

    fn ask(&mut self, op: Intrinsic, subject: Reg, span: Span) -> Reg {
        let first = self.push(Operand::keep(subject), span);
        self.intrinsic(op, first, span)
    }

    /// Requires the subject to be of a kind, and its length to compare so with `length`.
    fn require_shape(
        &mut self,
        subject: Reg,
        kind: Intrinsic,
        (op, length): (CompareOp, usize),
        attempt: Attempt<'_>,
        span: Span,
    ) {
        let answer = self.ask(kind, subject, span);
        self.emit(Instr::JumpIf { value: Operand::take(answer), when: false, target: attempt.failed }, span);
        self.free_from(answer);
        if (op, length) != (CompareOp::GreaterEqual, 0) {
            let (actual, length) =
                (self.ask(Intrinsic::Length, subject, span), self.constant(Constant::Int(length as i64)));
            self.require(Operand::take(actual), op, length, attempt, span);
            self.free_from(actual);
        }
    }

    /// Matches each item of `values` with its pattern.
    fn subpatterns(
        &mut self,
        patterns: &[&'a Pattern],
        values: Operand,
        attempt: Attempt<'_>,
        span: Span,
    ) -> Result<()> {
        if patterns.is_empty() {
            self.discard(values, span);
            return Ok(());
        }
        let first = self.allocate_run(patterns.len());
        self.emit(unpack(first, patterns.len(), patterns.iter().position(|it| is_star(it)), values), span);
        for (index, pattern) in (0..).zip(patterns) {
            self.pattern(pattern, first.plus(index), attempt)?;
            self.clear(first.plus(index), pattern.span);
        }
        self.free_from(first);
        Ok(())
    }

    fn sequence_pattern(
        &mut self,
        patterns: &'a [Pattern],
        subject: Reg,
        attempt: Attempt<'_>,
        span: Span,
    ) -> Result<()> {
        let star = patterns.iter().position(is_star);
        if star != patterns.iter().rposition(is_star) {
            return Err(SyntaxError::at(span, "multiple starred names in sequence pattern"));
        }
        let length = if star.is_some() {
            (CompareOp::GreaterEqual, patterns.len() - 1)
        } else {
            (CompareOp::Equal, patterns.len())
        };
        self.require_shape(subject, Intrinsic::IsSequence, length, attempt, span);
        if patterns.iter().all(is_wildcard) {
            return Ok(());
        }
        let Some(star) = star.filter(|&star| is_wildcard(&patterns[star])) else {
            return self.subpatterns(&patterns.iter().collect::<Vec<_>>(), Operand::keep(subject), attempt, span);
        };
        // The items that `*_` stands for are never looked at.
        for (index, pattern) in patterns.iter().enumerate().filter(|(_, pattern)| !is_wildcard(pattern)) {
            let item = if index < star { self.allocate() } else { self.ask(Intrinsic::Length, subject, span) };
            let mut key =
                self.constant(Constant::Int(if index < star { index } else { patterns.len() - index } as i64));
            if index > star {
                self.emit(
                    Instr::Binary { op: BinaryOp::Subtract, to: item, left: Operand::take(item), right: key },
                    span,
                );
                key = Operand::take(item);
            }
            self.emit(Instr::GetItem { to: item, object: Operand::keep(subject), key }, span);
            self.pattern(pattern, item, attempt)?;
            self.clear(item, pattern.span);
            self.free_from(item);
        }
        Ok(())
    }

    /// Gives the tuple of the keys.
    fn mapping_pattern(
        &mut self,
        keys: &'a [Expr],
        patterns: &'a [Pattern],
        subject: Reg,
        attempt: Attempt<'_>,
        span: Span,
    ) -> Result<Operand> {
        let mut seen: Vec<Constant> = Vec::new();
        for key in keys {
            match self.fold(key).filter(|_| !matches!(key.kind, ExprKind::JoinedStr { .. })) {
                Some(key) if seen.iter().any(|earlier| same_key(earlier, &key)) => {
                    return Err(SyntaxError::at(span, format!("mapping pattern checks duplicate key ({key})")));
                }
                Some(key) => seen.push(key),
                None if matches!(key.kind, ExprKind::Attribute { .. } | ExprKind::BinOp { .. }) => {}
                None => {
                    return Err(SyntaxError::at(
                        span,
                        "mapping pattern keys may only match literals and attribute lookups",
                    ));
                }
            }
        }
        self.require_shape(subject, Intrinsic::IsMapping, (CompareOp::GreaterEqual, keys.len()), attempt, span);
        let tuple = match seen.len() == keys.len() {
            true => self.constant(Constant::Tuple(seen)),
            false => self.push_values(keys).map(|first| Operand::take(self.reduce_to_tuple(first, span)))?,
        };
        if !keys.is_empty() {
            let values = self.push(Operand::keep(subject), span);
            self.push(super::unit::kept(tuple), span);
            self.intrinsic(Intrinsic::MatchKeys, values, span);
            self.jump_if_none(values, true, attempt.failed, span);
            self.subpatterns(&patterns.iter().collect::<Vec<_>>(), Operand::take(values), attempt, span)?;
            self.free_from(values);
        }
        Ok(tuple)
    }
}
