//! Plans the jumps that a debugger makes by assigning `f_lineno`.
//!
//! The temporaries that are live at an instruction show which blocks it is in. A jump may drop some, but make none up.

use std::fmt;

use super::{Code, Instr, Reg, Special};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JumpPlan {
    pub target: u32,
    /// Do `LeaveHandler` on each of these, in this order.
    pub restore: Vec<Reg>,
    /// Then empty these.
    pub clear: Vec<Reg>,
}

/// Its text is the message of the `ValueError`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JumpError {
    Before(u32),
    After(u32),
    IntoLoop,
    IntoHandler,
    Incompatible,
}

impl fmt::Display for JumpError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Before(line) => write!(out, "line {line} comes before the current code block"),
            Self::After(line) => write!(out, "line {line} comes after the current code block"),
            Self::IntoLoop => out.write_str("can't jump into the body of a for loop"),
            Self::IntoHandler => out.write_str("can't jump into an 'except' block as there's no exception"),
            Self::Incompatible => out.write_str("incompatible stacks"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content {
    Iterator,
    Exception,
    /// The exception that was handled before the present one.
    Saved,
    /// `__exit__` or its `self`.
    Exit(Special),
    /// Part of an expression, written at this position.
    Value(usize),
}

/// Sorted by register.
type Live = Vec<(Reg, Content)>;

impl Code {
    /// Plans a jump from just before the instruction at `from` to the first line with code from `line` on.
    pub fn plan_jump(&self, from: u32, line: u32) -> Result<JumpPlan, JumpError> {
        if line < self.first_line {
            return Err(JumpError::Before(line));
        }
        let lines =
            || self.spans.iter().enumerate().skip(1).filter_map(|(position, span)| Some((position, span.line()?)));
        let line = lines().map(|(_, line)| line).filter(|&other| other >= line).min().ok_or(JumpError::After(line))?;
        let live = self.live_temporaries();
        let present = live.get(from as usize).and_then(Option::as_ref).ok_or(JumpError::Incompatible)?;
        let (mut best, mut refusal, mut previous_line) = (None::<(usize, &Live)>, None, None);
        for (position, own_line) in lines() {
            let starts_line = previous_line.replace(own_line) != Some(own_line) && own_line == line;
            let Some(needed) = live[position].as_ref().filter(|_| starts_line) else { continue };
            match needed.iter().rfind(|entry| !present.contains(entry)) {
                None if best.is_none_or(|(_, kept)| needed.len() > kept.len()) => best = Some((position, needed)),
                None => {}
                Some((_, Content::Iterator)) => refusal = Some(JumpError::IntoLoop),
                Some((_, Content::Exception | Content::Saved)) => refusal = Some(JumpError::IntoHandler),
                Some(_) => refusal = Some(JumpError::Incompatible),
            }
        }
        let (target, kept) = best.ok_or(refusal.unwrap_or(JumpError::Incompatible))?;
        let mut plan = JumpPlan { target: target as u32, restore: Vec::new(), clear: Vec::new() };
        for &(register, content) in present.iter().rev().filter(|entry| !kept.contains(entry)) {
            if content == Content::Saved { &mut plan.restore } else { &mut plan.clear }.push(register);
        }
        Ok(plan)
    }

    /// What is live before each instruction.
    fn live_temporaries(&self) -> Vec<Option<Live>> {
        let mut before: Vec<Option<Live>> = vec![None; self.instructions.len()];
        let mut pending = std::collections::VecDeque::from([(0, Live::new())]);
        while let Some((position, mut live)) = pending.pop_front() {
            if before[position].is_some() {
                continue;
            }
            before[position] = Some(live.clone());
            let instr = &self.instructions[position];
            let mut gone = instr.taken();
            gone.extend(if let Instr::Clear { register } = *instr { Some(register) } else { None });
            live.retain(|(register, _)| !gone.contains(register));
            if let Some(handler) = self.handler_at(position as u32) {
                let below = live.iter().copied().filter(|(register, _)| *register < handler.exception);
                pending.push_back((
                    handler.target.0 as usize,
                    below.chain([(handler.exception, Content::Exception)]).collect(),
                ));
            }
            if let Some(target) = instr.target() {
                let exhausted = |register| matches!(*instr, Instr::ForIter { iterator, .. } if iterator == register);
                pending
                    .push_back((target.0 as usize, live.iter().copied().filter(|entry| !exhausted(entry.0)).collect()));
            }
            let content = match *instr {
                Instr::GetIter { .. } | Instr::BeginLoop { .. } | Instr::GetAsyncIter { .. } => Content::Iterator,
                Instr::EnterHandler { .. } => Content::Saved,
                Instr::LoadSpecial { special: special @ (Special::Exit | Special::AsyncExit), .. } => {
                    Content::Exit(special)
                }
                _ => Content::Value(position),
            };
            live.retain(|(register, _)| !instr.written_run().contains(&register.index()));
            live.extend(
                instr.written().filter(|&register| self.is_temporary(register)).map(|register| (register, content)),
            );
            live.sort_by_key(|entry| entry.0);
            if instr.falls_through() {
                pending.push_front((position + 1, live));
            }
        }
        before
    }
}
