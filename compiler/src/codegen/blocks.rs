//! The blocks around a statement, and leaving them by `return`, `break` and `continue`.

use super::unit::Unit;
use crate::ast::{Expr, ExprKind, Stmt};
use crate::bytecode::{Constant, Instr, Label, Mask, Operand, Reg, Span};
use crate::error::{Result, SyntaxError};
use crate::flow::Guard;

const MAX_BLOCKS: usize = 21;

#[derive(Clone, Copy)]
pub(super) enum BlockKind<'a> {
    Loop {
        head: Label,
        end: Label,
        iterator: Option<Reg>,
    },
    /// The body of a `try` with handlers.
    Try,
    /// What this `finally` body protects.
    Protected(&'a [Stmt]),
    /// A `finally` body that an exception entered. The register after it holds the one handled before.
    Finally {
        exception: Reg,
    },
    Handler {
        saved: Reg,
        name: Option<&'a str>,
    },
    GroupHandler,
    With {
        exit: Reg,
        is_async: bool,
        span: Span,
    },
    /// A `finally` body that runs while this value waits to be returned.
    Returning(Operand),
}

#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    kind: BlockKind<'a>,
    outside: Guard,
}

impl<'a> Unit<'a, '_> {
    /// Emits the inside of a block under `guard`, and goes back to the present guard.
    pub fn in_block(
        &mut self,
        kind: BlockKind<'a>,
        guard: Guard,
        span: Span,
        inside: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.blocks.len() >= MAX_BLOCKS {
            return Err(SyntaxError::at(span, "too many statically nested blocks"));
        }
        let outside = std::mem::replace(&mut self.guard, guard);
        self.blocks.push(Block { kind, outside });
        inside(self)?;
        self.blocks.pop();
        self.guard = outside;
        Ok(())
    }

    pub fn masked<T>(&mut self, mask: Mask, inside: impl FnOnce(&mut Self) -> T) -> T {
        let outside = self.guard.mask;
        self.guard.mask = outside.max(Some(mask));
        let result = inside(self);
        self.guard.mask = outside;
        result
    }

    /// Leaves all blocks but the outermost `kept`, and emits `last`, which does not fall through.
    fn unwind(&mut self, kept: usize, returned: Option<Operand>, last: Instr, mut span: Span) -> Result<()> {
        let (guard, blocks) = (self.guard, self.blocks.clone());
        for (depth, block) in blocks.iter().enumerate().skip(kept).rev() {
            self.blocks.truncate(depth);
            self.guard = block.outside;
            match block.kind {
                BlockKind::Loop { iterator, .. } => {
                    iterator.into_iter().for_each(|iterator| self.clear(iterator, span))
                }
                BlockKind::Try => self.visit_line(span),
                BlockKind::Protected(body) => {
                    self.visit_line(span);
                    let waiting =
                        returned.map(|value| Block { kind: BlockKind::Returning(value), outside: self.guard });
                    self.blocks.extend(waiting);
                    self.finally_body(body)?;
                    span = Span::NONE;
                }
                BlockKind::Finally { exception } => {
                    self.clear(exception, span);
                    self.emit(Instr::LeaveHandler { saved: exception.plus(1) }, span);
                }
                BlockKind::Handler { saved, name } => {
                    self.emit(Instr::LeaveHandler { saved }, span);
                    self.forget_exception(name, span);
                }
                BlockKind::GroupHandler => {
                    let message = "'break', 'continue' and 'return' cannot appear in an except* block";
                    return Err(SyntaxError::at(span, message));
                }
                BlockKind::With { exit, is_async, span: item } => {
                    self.exit_normally(exit, is_async, item);
                    span = Span::NONE;
                }
                BlockKind::Returning(value) => self.discard(value, span),
            }
        }
        self.emit(last, span);
        (self.guard, self.blocks) = (guard, blocks);
        Ok(())
    }

    fn warn_in_finally(&self, keyword: &str, span: Span) {
        let mut kinds = self.blocks.iter().rev().map(|block| block.kind);
        let nearest = kinds.find(|kind| matches!(kind, BlockKind::Loop { .. } | BlockKind::Finally { .. }));
        if let Some(BlockKind::Finally { .. }) = nearest {
            self.warn(span, format!("'{keyword}' in a 'finally' block"));
        }
    }

    pub fn return_statement(&mut self, value: Option<&'a Expr>, mut span: Span) -> Result<()> {
        let scope = self.scope();
        if !scope.has_variables() {
            return Err(SyntaxError::at(span, "'return' outside function"));
        }
        if value.is_some() && scope.is_coroutine && scope.is_generator {
            return Err(SyntaxError::at(span, "'return' with value in async generator"));
        }
        self.warn_in_finally("return", span);
        let only_loops = self.blocks.iter().all(|block| matches!(block.kind, BlockKind::Loop { .. } | BlockKind::Try));
        let returned = match value {
            None => self.constant(Constant::None),
            Some(constant @ Expr { kind: ExprKind::Constant { .. }, .. }) => {
                span = if constant.span.line == span.line { constant.span } else { span };
                self.operand(constant)?
            }
            Some(value) if only_loops => self.operand(value)?,
            Some(value) => Operand::take(self.push_value(value)?),
        };
        if value.is_none_or(|value| value.span.line != span.line) {
            self.visit_line(span);
        }
        self.unwind(0, Some(returned), Instr::Return { value: returned }, span)
    }

    pub fn leave_iteration(&mut self, is_break: bool, span: Span) -> Result<()> {
        self.warn_in_finally(if is_break { "break" } else { "continue" }, span);
        self.visit_line(span);
        for (depth, block) in self.blocks.iter().enumerate().rev() {
            match block.kind {
                BlockKind::Loop { end, .. } if is_break => {
                    return self.unwind(depth, None, Instr::Jump { target: end }, span);
                }
                BlockKind::Loop { head, .. } => return self.unwind(depth + 1, None, Instr::Loop { head }, span),
                BlockKind::GroupHandler => return self.unwind(depth, None, Instr::Nop, span),
                _ => {}
            }
        }
        Err(SyntaxError::at(span, if is_break { "'break' outside loop" } else { "'continue' not properly in loop" }))
    }
}
