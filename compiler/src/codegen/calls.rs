//! Calls.

use foldhash::HashSet;

use super::expressions::from_attribute;
use super::literals::MAX_RUN;
use super::unit::Unit;
use crate::ast::{Expr, ExprKind, Keyword};
use crate::bytecode::{Constant, Instr, Intrinsic, Operand, Reg, Span};
use crate::error::{Result, SyntaxError};
use crate::scope::{Binding, CLASS, MODULE, usage};

#[derive(Clone, Copy)]
pub(super) struct CallArguments<'a> {
    pub positional: &'a [Expr],
    /// `Generic[...]` follows the positional ones, as the last base of a generic class.
    pub generic_base: bool,
    pub keywords: &'a [Keyword],
}

impl CallArguments<'_> {
    fn fit_in_registers(&self) -> bool {
        self.positional.len() + self.keywords.len() <= 4 * MAX_RUN
            && !self.positional.iter().any(Expr::is_starred)
            && self.keywords.iter().all(|keyword| keyword.arg.is_some())
    }
}

impl<'a> Unit<'a, '_> {
    pub fn call(
        &mut self,
        callee: &'a Expr,
        positional: &'a [Expr],
        keywords: &'a [Keyword],
        to: Reg,
        span: Span,
    ) -> Result<()> {
        let (arguments, base) = (CallArguments { positional, generic_base: false, keywords }, self.next_register());
        if let ExprKind::Attribute { value, attr, .. } = &callee.kind
            && arguments.fit_in_registers()
        {
            if self.super_attribute(value, attr, true, callee.span).is_none() {
                let instr = Instr::LoadMethod { base, object: self.operand(value)?, name: self.mangled_id(attr) };
                self.emit(instr, from_attribute(callee.span, callee.span, attr));
            }
            self.free_from(base);
            self.allocate_run(2);
            return self.finish_call(base, true, arguments, to, from_attribute(span, callee.span, attr));
        }
        self.lint_call(callee);
        self.push_value(callee)?;
        self.finish_call(base, false, arguments, to, span)
    }

    /// Loads `super().name` or `super(Class, self).name` in one step, if `object` is such a call.
    pub fn super_attribute(&mut self, object: &Expr, name: &str, method: bool, span: Span) -> Option<Reg> {
        let ExprKind::Call { func, args, keywords } = &object.kind else { return None };
        let is_built_in = func.name() == Some("super")
            && self.binding("super") == Binding::Implicit
            && self.shared.scopes.all[MODULE].usage("super") & !usage::READ == 0;
        if !is_built_in || !keywords.is_empty() || name == CLASS {
            return None;
        }
        let base = match &args[..] {
            [] => self.push_implicit_super(func.span, object.span)?,
            [class, receiver] => {
                let named = [(class.name()?, class.span), (receiver.name()?, receiver.span)];
                named.iter().all(|(name, _)| *name != "__debug__").then_some(())?;
                let base = self.push_name("super", func.span);
                named.into_iter().for_each(|(name, span)| _ = self.push_name(name, span));
                base
            }
            _ => return None,
        };
        let instr = Instr::LoadSuper { base, name: self.mangled_id(name), method, explicit: !args.is_empty() };
        self.emit(instr, span);
        self.visit_line(from_attribute(span, span, name));
        Some(base)
    }

    /// Pushes `super`, the class and `self`, if the code has the last two at hand.
    fn push_implicit_super(&mut self, name: Span, call: Span) -> Option<Reg> {
        let own = Some(&self.shared.scopes.all[self.id]).filter(|_| self.code.positional_count > 0)?;
        let cell = self.variable(*own.free.get(CLASS)?, CLASS)?;
        // Where `self` may be deleted or is a cell, `super` itself knows what to do.
        if own.usage(&self.code.locals[0].name) & (usage::ASSIGNED | usage::CAPTURED) != 0 || own.is_for_types() {
            return None;
        }
        let (base, class) = (self.push_name("super", name), self.allocate());
        self.emit(Instr::LoadCell { to: class, cell }, call);
        self.push(Operand::keep(Reg(0)), call);
        Some(base)
    }

    fn push_generic_base(&mut self, span: Span) -> Reg {
        let parameters = self.push_name(".type_params", span);
        self.intrinsic(Intrinsic::SubscriptGeneric, parameters, span)
    }

    /// Calls `base` with the temporaries after it and `arguments`.
    pub fn finish_call(
        &mut self,
        base: Reg,
        method: bool,
        arguments: CallArguments<'a>,
        to: Reg,
        span: Span,
    ) -> Result<()> {
        let mut seen = HashSet::default();
        for keyword in arguments.keywords {
            if let Some(name) = keyword.arg.as_ref().filter(|&name| !seen.insert(name)) {
                return Err(SyntaxError::at(keyword.span, format!("keyword argument repeated: {name}")));
            }
        }
        if !arguments.fit_in_registers() {
            return self.call_unpacked(base, arguments, to, span);
        }
        self.push_values(arguments.positional)?;
        if arguments.generic_base {
            self.push_generic_base(span);
        }
        arguments.keywords.iter().try_for_each(|keyword| self.push_value(&keyword.value).map(drop))?;
        let count = (self.top - base.index() - 1 - usize::from(method)) as u16;
        let instr = match arguments.keywords {
            [] if method => Instr::CallMethod { to, base, count },
            [] => Instr::Call { to, base, count },
            keywords => {
                let names = keywords.iter().filter_map(|keyword| keyword.arg.as_deref()).map(Constant::text);
                Instr::CallKeywords {
                    to,
                    base,
                    count,
                    names: self.constant_id(Constant::Tuple(names.collect())),
                    method,
                }
            }
        };
        self.emit(instr, span);
        Ok(())
    }

    fn call_unpacked(&mut self, base: Reg, arguments: CallArguments<'a>, to: Reg, span: Span) -> Result<()> {
        let list = base.plus(1);
        match arguments.positional {
            [Expr { kind: ExprKind::Starred { value, .. }, .. }] if self.next_register() == list => {
                self.push_value(value)?;
            }
            positional => {
                self.list_after(list, positional, span)?;
                if arguments.generic_base {
                    let value = Operand::take(self.push_generic_base(span));
                    self.emit(Instr::ListAppend { list, value }, span);
                    self.free_from(list.plus(1));
                }
            }
        }
        let keywords = !arguments.keywords.is_empty();
        let dict = self.next_register();
        if let [Keyword { arg: None, value, .. }] = arguments.keywords {
            let dict = self.allocate();
            let mapping = self.operand(value)?;
            self.emit(Instr::CopyKeywords { to: dict, mapping, callee: base }, span);
            self.emit(Instr::CallUnpacked { to, base, keywords }, span);
            return Ok(());
        }
        let runs = arguments.keywords.chunk_by(|one, next| one.arg.is_some() && next.arg.is_some());
        for run in runs.flat_map(|run| run.chunks(MAX_RUN)) {
            let first = self.next_register();
            let mapping = if run[0].arg.is_some() {
                for keyword in run {
                    self.push_constant(Constant::text(keyword.arg.as_deref().unwrap_or_default()), span);
                    self.push_value(&keyword.value)?;
                }
                Operand::take(self.reduce_to_dict(first, span))
            } else {
                if first == dict {
                    self.reduce_to_dict(dict, span);
                }
                self.operand(&run[0].value)?
            };
            if mapping != Operand::take(dict) {
                self.emit(Instr::DictMerge { dict, mapping, callee: base }, span);
            }
            self.free_from(dict.plus(1));
        }
        self.emit(Instr::CallUnpacked { to, base, keywords }, span);
        Ok(())
    }
}
