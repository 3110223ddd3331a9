//! Tuples, lists, sets, dicts, f-strings and t-strings.

use super::unit::Unit;
use crate::ast::{Expr, ExprKind};
use crate::bytecode::{Constant, Conversion, Instr, Intrinsic, Operand, Reg, Span};
use crate::error::Result;

/// The most items that wait in registers. Those of a longer display are added one by one, at the same length
/// as in CPython, since a tracer can tell.
pub(super) const MAX_RUN: usize = 30;

/// How many items at the start can be gathered in registers.
fn plain_length(items: &[Expr]) -> usize {
    if items.len() > MAX_RUN { 0 } else { items.iter().take_while(|item| !item.is_starred()).count() }
}

impl<'a> Unit<'a, '_> {
    pub fn push_values(&mut self, items: &'a [Expr]) -> Result<Reg> {
        let first = self.next_register();
        items.iter().try_for_each(|item| self.push_value(item).map(drop))?;
        Ok(first)
    }

    pub fn tuple(&mut self, items: &'a [Expr], to: Reg, span: Span) -> Result<Instr> {
        if plain_length(items) == items.len() {
            let first = if items.is_empty() { to } else { self.push_values(items)? };
            return Ok(Instr::BuildTuple { to, first, count: items.len() as u16 });
        }
        Ok(Instr::Intrinsic { op: Intrinsic::ListToTuple, to, first: self.list(items, span)?, count: 1 })
    }

    pub fn list(&mut self, items: &'a [Expr], span: Span) -> Result<Reg> {
        self.list_after(self.next_register(), items, span)
    }

    /// Makes a list of the temporaries from `first` on, and `items`.
    pub fn list_after(&mut self, first: Reg, items: &'a [Expr], span: Span) -> Result<Reg> {
        let constants = self.fold_all(items).filter(|items| items.len() > 2).map(Constant::Tuple);
        self.collection(
            (first, items, constants, span),
            |count| Instr::BuildList { to: first, first, count },
            |value| Instr::ListAppend { list: first, value },
            |iterable| Instr::ListExtend { list: first, iterable },
        )
    }

    pub fn set(&mut self, items: &'a [Expr], span: Span) -> Result<Reg> {
        let first = self.next_register();
        let constants = self.fold_all(items).filter(|items| items.len() > 2).map(Constant::FrozenSet);
        self.collection(
            (first, items, constants, span),
            |count| Instr::BuildSet { to: first, first, count },
            |value| Instr::SetAdd { set: first, value },
            |iterable| Instr::SetUpdate { set: first, iterable },
        )
    }

    fn collection(
        &mut self,
        (first, items, constants, span): (Reg, &'a [Expr], Option<Constant>, Span),
        build: impl FnOnce(u16) -> Instr,
        add: impl Fn(Operand) -> Instr,
        extend: impl Fn(Operand) -> Instr,
    ) -> Result<Reg> {
        if let Some(constants) = constants {
            self.reduce(first, span, build);
            let constants = self.constant(constants);
            self.emit(extend(constants), span);
            return Ok(first);
        }
        let (gathered, rest) = items.split_at(plain_length(items));
        self.push_values(gathered)?;
        self.reduce(first, span, build);
        for item in rest {
            let instr = match &item.kind {
                ExprKind::Starred { value, .. } => extend(self.operand(value)?),
                _ => add(self.operand(item)?),
            };
            self.emit(instr, span);
            self.free_from(first.plus(1));
        }
        Ok(first)
    }

    pub fn reduce_to_dict(&mut self, first: Reg, span: Span) -> Reg {
        self.reduce(first, span, |count| Instr::BuildDict { to: first, first, pairs: count / 2 })
    }

    pub fn dict(&mut self, keys: &'a [Option<Expr>], values: &'a [Expr], span: Span) -> Result<Reg> {
        let dict = self.next_register();
        let mut items = keys.iter().zip(values).peekable();
        while let Some((Some(key), value)) = items.next_if(|(key, _)| key.is_some() && 2 * values.len() <= MAX_RUN) {
            self.push_value(key)?;
            self.push_value(value)?;
        }
        self.reduce_to_dict(dict, span);
        for (key, value) in items {
            let instr = match key {
                Some(key) => Instr::DictInsert { dict, key: self.operand(key)?, value: self.operand(value)? },
                None => Instr::DictUpdate { dict, mapping: self.operand(value)? },
            };
            self.emit(instr, span);
            self.free_from(dict.plus(1));
        }
        Ok(dict)
    }

    pub fn joined_string(&mut self, parts: &'a [Expr], span: Span) -> Result<Reg> {
        let first = self.next_register();
        if let [only] = parts {
            return self.push_value(only);
        }
        for chunk in parts.chunks(MAX_RUN) {
            self.push_values(chunk)?;
            self.reduce(first, span, |count| Instr::BuildString { to: first, first, count });
        }
        Ok(first)
    }

    pub fn formatted_value(
        &mut self,
        value: &'a Expr,
        conversion: i32,
        spec: Option<&'a Expr>,
        to: Reg,
    ) -> Result<Instr> {
        let mut conversion = match u8::try_from(conversion) {
            Ok(b's') => Conversion::Str,
            Ok(b'r') => Conversion::Repr,
            Ok(b'a') => Conversion::Ascii,
            _ => Conversion::None,
        };
        let (span, mut value) = (value.span, self.operand(value)?);
        let spec = match spec.map(|spec| &spec.kind) {
            Some(ExprKind::JoinedStr { values }) if values.len() == 1 => values.first(),
            _ => spec,
        };
        // The conversion comes before any effects of the spec.
        if conversion != Conversion::None && spec.is_some_and(|spec| self.fold(spec).is_none()) {
            let (converted, spec) = (self.allocate(), self.constant(Constant::None));
            self.emit(Instr::Format { to: converted, value, conversion, spec }, span);
            (value, conversion) = (Operand::take(converted), Conversion::None);
        }
        Ok(Instr::Format { to, value, conversion, spec: self.operand_or_none(spec)? })
    }

    pub fn template(&mut self, parts: &'a [Expr], span: Span) -> Result<Reg> {
        let text = |part: &'a Expr| match &part.kind {
            ExprKind::Constant { value: Constant::Str(text), .. } => Some(&text[..]),
            _ => None,
        };
        let between_fields =
            parts.split(|part| !matches!(part.kind, ExprKind::Constant { value: Constant::Str(_), .. }));
        let strings = between_fields.map(|run| Constant::Str(run.iter().filter_map(text).flatten().copied().collect()));
        let first = self.push_constant(Constant::Tuple(strings.collect()), span);
        let fields = self.next_register();
        for field in parts.iter().filter(|part| text(part).is_none()) {
            self.push_value(field)?;
        }
        self.reduce_to_tuple(fields, span);
        Ok(self.intrinsic(Intrinsic::Template, first, span))
    }

    pub fn interpolation(
        &mut self,
        value: &'a Expr,
        code: &Constant,
        conversion: i32,
        spec: Option<&'a Expr>,
        span: Span,
    ) -> Result<Reg> {
        let first = self.push_value(value)?;
        self.push_constant(code.clone(), span);
        let letter = u8::try_from(conversion).ok().filter(u8::is_ascii);
        self.push_constant(letter.map_or(Constant::None, |letter| Constant::Str(vec![letter])), span);
        match spec {
            Some(spec) => self.push_value(spec)?,
            None => self.push_constant(Constant::text(""), span),
        };
        Ok(self.intrinsic(Intrinsic::Interpolation, first, span))
    }
}
