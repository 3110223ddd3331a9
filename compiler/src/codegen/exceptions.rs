//! `try` and `with`.
//!
//! A handler's exception lands in one register, and the next one keeps the exception that was handled before.

use super::Shared;
use super::blocks::BlockKind;
use super::unit::Unit;
use crate::ast::{ExceptHandler, ExceptHandlerKind, Stmt, WithItem};
use crate::bytecode::{AwaitSite, CompareOp, Constant, Instr, Intrinsic, Label, Mask, Operand, Reg, Span, Special};
use crate::error::{Result, SyntaxError};
use crate::flow::Guard;

/// `__exit__`, its `self`, and room for its three arguments.
const EXIT_CALL_REGISTERS: usize = 5;
/// Each way out of a `try` has its own copy of `finally`, so a few nested ones could otherwise fill the memory.
const MOST_FINALLY_INSTRUCTIONS: usize = 1 << 22;

/// Code that runs while an exception is being handled.
#[derive(Clone, Copy)]
struct Handling {
    exception: Reg,
    saved: Reg,
    /// Restores `saved` when another exception arises.
    guard: Guard,
    restore: Label,
}

impl<'a> Unit<'a, '_> {
    /// The present guard, with exceptions landing in the first free register and going to `target`.
    fn catching(&self, target: Label) -> Guard {
        Guard { handler: Some((target, self.next_register())), ..self.guard }
    }

    fn begin_handling(&mut self, landing: Label, span: Span) -> Handling {
        let (exception, saved, restore) = (self.allocate(), self.allocate(), self.label());
        self.bind(landing);
        self.emit(Instr::EnterHandler { exception, saved }, span);
        Handling { exception, saved, guard: self.catching(restore), restore }
    }

    /// Emits the ways out by an exception: the one in the landing register, then any new one.
    fn end_handling(&mut self, Handling { exception, saved, restore, .. }: Handling, at_origin: bool) {
        self.emit(Instr::LeaveHandler { saved }, Span::NONE);
        self.emit(Instr::Reraise { exception: Operand::take(exception), at_origin }, Span::NONE);
        self.bind(restore);
        self.free_from(saved.plus(1));
        let newer = Operand::take(self.allocate());
        self.emit(Instr::LeaveHandler { saved }, Span::NONE);
        self.emit(Instr::Reraise { exception: newer, at_origin: true }, Span::NONE);
        self.free_from(exception);
    }

    pub fn try_finally(
        &mut self,
        body: &'a [Stmt],
        span: Span,
        protected: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if body.is_empty() {
            return protected(self);
        }
        let (landing, end) = (self.label(), self.label());
        self.visit_line(span);
        self.in_block(BlockKind::Protected(body), self.catching(landing), span, protected)?;
        self.finally_body(body)?;
        self.jump(end, Span::NONE);

        let handling = self.begin_handling(landing, Span::NONE);
        self.in_block(BlockKind::Finally { exception: handling.exception }, handling.guard, span, |this| {
            this.finally_body(body)
        })?;
        self.end_handling(handling, false);
        self.bind(end);
        Ok(())
    }

    /// Emits one more copy of a `finally` body.
    pub fn finally_body(&mut self, body: &'a [Stmt]) -> Result<()> {
        let Shared { emitted, emitted_in_finally, .. } = self.shared;
        let before = emitted.get();
        self.masked(Mask::Exit, |this| this.body(body))?;
        emitted_in_finally.update(|count| count + emitted.get() - before);
        if emitted_in_finally.get() > MOST_FINALLY_INSTRUCTIONS { Err(SyntaxError::too_complex()) } else { Ok(()) }
    }

    /// Unbinds the name of `except ... as name`.
    pub fn forget_exception(&mut self, name: Option<&str>, span: Span) {
        let Some(name) = name else { return };
        if let Some(variable) = self.plain_variable(name) {
            return self.clear(variable, span);
        }
        let none = self.constant(Constant::None);
        self.store_name(name, none, span);
        self.delete_name(name, span);
    }

    fn bind_exception(&mut self, name: Option<&str>, exception: Reg, span: Span) {
        match name {
            Some(name) => self.store_name(name, Operand::take(exception), span),
            None => self.clear(exception, span),
        }
    }

    pub fn try_except(
        &mut self,
        body: &'a [Stmt],
        handlers: &'a [ExceptHandler],
        orelse: &'a [Stmt],
        span: Span,
    ) -> Result<()> {
        if handlers.is_empty() {
            return self.body(body);
        }
        let (landing, end, outside) = (self.label(), self.label(), self.guard);
        self.visit_line(span);
        self.in_block(BlockKind::Try, self.catching(landing), span, |this| this.body(body))?;
        self.body(orelse)?;
        self.jump(end, Span::NONE);

        let handling @ Handling { exception, saved, .. } = self.begin_handling(landing, Span::NONE);
        for (index, handler) in handlers.iter().enumerate() {
            let ExceptHandlerKind::ExceptHandler { r#type: class, name, body } = &handler.kind;
            let (name, span, next, forget) = (name.as_deref(), handler.span, self.label(), self.label());
            self.guard = handling.guard;
            if let Some(class) = class {
                let class = self.operand(class)?;
                self.emit(Instr::JumpUnlessCaught { exception, class, target: next }, span);
                self.free_from(saved.plus(1));
            } else if index + 1 < handlers.len() {
                return Err(SyntaxError::at(span, "default 'except:' must be last"));
            }
            self.bind_exception(name, exception, span);
            let inside = if name.is_some() { self.catching(forget) } else { handling.guard };
            self.guard = outside;
            self.in_block(BlockKind::Handler { saved, name }, inside, span, |this| this.body(body))?;
            self.emit(Instr::LeaveHandler { saved }, Span::NONE);
            self.forget_exception(name, Span::NONE);
            self.jump(end, Span::NONE);

            self.bind(forget);
            self.guard = handling.guard;
            self.forget_exception(name, Span::NONE);
            self.emit(Instr::Reraise { exception: Operand::take(saved.plus(1)), at_origin: true }, Span::NONE);
            self.bind(next);
        }
        self.guard = outside;
        self.end_handling(handling, false);
        self.bind(end);
        Ok(())
    }

    pub fn try_except_star(
        &mut self,
        body: &'a [Stmt],
        handlers: &'a [ExceptHandler],
        orelse: &'a [Stmt],
        span: Span,
    ) -> Result<()> {
        let Some(first) = handlers.first() else { return self.body(body) };
        let (landing, no_exception, escaping, end) = (self.label(), self.label(), self.label(), self.label());
        self.visit_line(span);
        self.in_block(BlockKind::Try, self.catching(landing), span, |this| this.body(body))?;
        self.jump(no_exception, Span::NONE);

        let handling @ Handling { exception, saved, .. } = self.begin_handling(landing, Span::NONE);
        let outside = std::mem::replace(&mut self.guard, handling.guard);
        let original = self.push(Operand::take(exception), first.span);
        let raised = self.list(&[], first.span)?;
        let rest = self.push(Operand::keep(original), first.span);
        handlers.iter().try_for_each(|handler| self.group_handler(handler, raised, rest))?;
        self.emit(Instr::ListAppend { list: raised, value: Operand::take(rest) }, Span::NONE);
        self.emit(
            Instr::Intrinsic { op: Intrinsic::RegroupRaised, to: exception, first: original, count: 2 },
            Span::NONE,
        );
        self.jump_if_none(exception, false, escaping, Span::NONE);
        self.guard = outside;
        self.clear(exception, Span::NONE);
        self.emit(Instr::LeaveHandler { saved }, Span::NONE);
        self.jump(end, Span::NONE);
        self.bind(escaping);
        self.end_handling(handling, false);

        self.bind(no_exception);
        self.body(orelse).map(|()| self.bind(end))
    }

    pub fn jump_if_none(&mut self, value: Reg, when: bool, target: Label, span: Span) {
        let (left, right) = (Operand::keep(value), self.constant(Constant::None));
        self.emit(Instr::JumpIfCompare { op: CompareOp::Is, left, right, when, target }, span);
    }

    fn group_handler(&mut self, handler: &'a ExceptHandler, raised: Reg, rest: Reg) -> Result<()> {
        let ExceptHandlerKind::ExceptHandler { r#type: class, name, body } = &handler.kind;
        let (name, span) = (name.as_deref(), handler.span);
        let (unmatched, failed, next) = (self.label(), self.label(), self.label());
        let matched = self.allocate();
        let class = self.operand_or_none(class.as_deref())?;
        self.emit(Instr::SplitGroup { matched, rest, class }, span);
        self.jump_if_none(matched, true, unmatched, span);
        self.bind_exception(name, matched, span);
        self.free_from(matched);
        self.in_block(BlockKind::GroupHandler, self.catching(failed), span, |this| this.body(body))?;
        self.forget_exception(name, Span::NONE);
        self.jump(next, Span::NONE);

        self.bind(failed);
        self.forget_exception(name, Span::NONE);
        self.emit(Instr::ListAppend { list: raised, value: Operand::take(matched) }, Span::NONE);
        self.jump(next, Span::NONE);

        self.bind(unmatched);
        self.clear(matched, span);
        self.bind(next);
        Ok(())
    }

    pub fn with_statement(&mut self, items: &'a [WithItem], body: &'a [Stmt], is_async: bool) -> Result<()> {
        let Some((item, inner_items)) = items.split_first() else { return self.body(body) };
        let (span, outside) = (item.context_expr.span, self.guard);
        let (landing, suppress, end) = (self.label(), self.label(), self.label());
        let exit = self.allocate_run(EXIT_CALL_REGISTERS);
        let (enter, inside) = (exit.plus(2), self.catching(landing));
        let manager = self.operand(&item.context_expr)?;
        let specials =
            if is_async { (Special::AsyncExit, Special::AsyncEnter) } else { (Special::Exit, Special::Enter) };
        self.emit(Instr::LoadSpecial { base: exit, object: super::unit::kept(manager), special: specials.0 }, span);
        self.emit(Instr::LoadSpecial { base: enter, object: manager, special: specials.1 }, span);
        self.free_from(exit.plus(EXIT_CALL_REGISTERS as u16));
        let entered = self.allocate();
        self.masked(Mask::Entry, |this| {
            this.emit(Instr::CallMethod { to: entered, base: enter, count: 0 }, span);
            if is_async {
                this.await_in_place(entered, AwaitSite::AsyncEnter, span);
            }
        });
        self.in_block(BlockKind::With { exit, is_async, span }, inside, span, |this| {
            match &item.optional_vars {
                Some(target) => this.store(target, Operand::take(entered))?,
                None => this.clear(entered, span),
            }
            this.free_from(entered);
            this.with_statement(inner_items, body, is_async)
        })?;
        self.exit_normally(exit, is_async, span);
        self.jump(end, span);

        let handling @ Handling { exception, saved, .. } = self.begin_handling(landing, span);
        self.guard = handling.guard;
        self.emit(Instr::DescribeException { first: exit.plus(2), exception }, span);
        self.call_exit(exit, is_async, span);
        self.emit(Instr::JumpIf { value: Operand::take(exit), when: true, target: suppress }, span);
        self.guard = outside;
        self.end_handling(handling, true);

        self.bind(suppress);
        self.clear(exception, span);
        self.emit(Instr::LeaveHandler { saved }, span);
        self.bind(end);
        self.free_from(exit);
        Ok(())
    }

    fn call_exit(&mut self, exit: Reg, is_async: bool, span: Span) {
        self.masked(Mask::Exit, |this| {
            this.emit(Instr::CallMethod { to: exit, base: exit, count: 3 }, span);
            if is_async {
                this.await_in_place(exit, AwaitSite::AsyncExit, span);
            }
        });
    }

    pub fn exit_normally(&mut self, exit: Reg, is_async: bool, span: Span) {
        let none = self.constant(Constant::None);
        (2..5).for_each(|argument| self.copy(exit.plus(argument), none, span));
        self.call_exit(exit, is_async, span);
        self.clear(exit, span);
    }
}
