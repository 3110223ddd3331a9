//! The disassembler.

use std::fmt;

use super::{Code, Constant, Reg, Source, Use};

impl Code {
    fn register_text(&self, register: Reg) -> String {
        self.locals.get(register.index()).map_or_else(|| format!("%{}", register.0), |local| local.name.clone())
    }

    /// The fields of the instruction at `position`. `%3` is a temporary, and `^%3` takes it.
    pub fn describe_fields(&self, position: usize) -> String {
        let Some(instr) = self.instructions.get(position) else { return String::new() };
        let mut taken = Vec::new();
        instr.operands(|operand| taken.push(operand.source()));
        let mut parts = Vec::new();
        let mut immediates = instr.immediates().into_iter();
        instr.fields(|name, field| {
            let text = match field {
                Use::Register(register) if name != "to" && taken.contains(&Source::Take(register)) => {
                    Some(format!("^{}", self.register_text(register)))
                }
                Use::Register(register) => Some(self.register_text(register)),
                Use::Constant(id) => self.constants.get(id.0 as usize).map(Constant::to_string),
                Use::Name(id) => self.names.get(id.0 as usize).cloned(),
                Use::Target(label) => Some(label.0.to_string()),
                Use::Other => immediates.next(),
            };
            parts.push(format!("{name}={}", text.unwrap_or_default()));
        });
        parts.join(" ")
    }
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{} (line {}, {} registers):", self.qualified_name, self.first_line, self.register_count)?;
        for (position, (instr, span)) in self.instructions.iter().zip(&self.spans).enumerate() {
            let line = span.line().map_or("-".into(), |line| line.to_string());
            let row = format!("{line:>5} {position:>5}  {:<16} {}", instr.name(), self.describe_fields(position));
            writeln!(out, "{}", row.trim_end())?;
        }
        for handler in &self.handlers {
            let register = self.register_text(handler.exception);
            writeln!(
                out,
                "  exceptions in {}..{} go to {} in {register}",
                handler.start, handler.end, handler.target.0
            )?;
        }
        for range in &self.masks {
            writeln!(out, "  {:?} mask over {}..{}", range.mask, range.start, range.end)?;
        }
        self.constants.iter().try_for_each(|constant| match constant {
            Constant::Code(inner) => write!(out, "\n{}", **inner),
            _ => Ok(()),
        })
    }
}
