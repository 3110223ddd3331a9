//! Checks that code from outside keeps the promises that the compiler's output does.

use super::{Code, Constant, Instr, Intrinsic, LocalKind, Reg, Use};

fn require(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(fault) }
}

fn argument_count(op: Intrinsic) -> u16 {
    use Intrinsic::*;
    match op {
        BuildClass | AssertionError | NotImplementedError | Namespace | SetUpAnnotations => 0,
        Display | ImportStar | ListToTuple | Length | IsSequence | IsMapping => 1,
        TypeVar | ParamSpec | TypeVarTuple | SubscriptGeneric => 1,
        MatchKeys | RestOfMapping | RegroupRaised | Template | TypeVarWithBound | TypeVarWithConstraints => 2,
        SetTypeParamDefault | SetFunctionTypeParams => 2,
        TypeAlias => 3,
        MatchClass | Interpolation => 4,
    }
}

impl Code {
    /// Says what is wrong, if anything. Code among the constants is not looked into.
    pub fn verify(&self) -> Result<(), String> {
        self.verify_tables()?;
        for (position, instr) in self.instructions.iter().enumerate() {
            self.verify_instruction(position, instr)
                .map_err(|fault| format!("{} at {position}: {fault}", instr.name()))?;
        }
        Ok(require(self.every_cycle_polls(), "a cycle has no Loop")?)
    }

    fn verify_tables(&self) -> Result<(), &'static str> {
        let length = self.instructions.len() as u32;
        require(self.instructions.first() == Some(&Instr::Enter), "the first instruction is not Enter")?;
        require(
            self.instructions.last().is_some_and(|last| !last.falls_through()),
            "the last instruction falls through",
        )?;
        require(self.spans.len() == self.instructions.len(), "spans and instructions differ in number")?;
        require(self.locals.len() <= self.register_count.into(), "there are more variables than registers")?;
        require(self.locals.is_sorted_by_key(|local| local.kind == LocalKind::Free), "free variables are not last")?;
        let parameters = self.locals.get(..self.parameter_count()).ok_or("there are more parameters than variables")?;
        require(
            parameters.iter().all(|local| local.kind != LocalKind::Free && !local.inlined),
            "a parameter is not local",
        )?;
        require(self.positional_only_count <= self.positional_count, "too many parameters are positional only")?;
        let handlers = self.handlers.iter().flat_map(|handler| [handler.start, handler.end]);
        require(handlers.chain([length]).is_sorted(), "handlers are out of order")?;
        require(
            self.masks.iter().flat_map(|mask| [mask.start, mask.end]).chain([length]).is_sorted(),
            "masks are out of order",
        )?;
        self.handlers.iter().try_for_each(|handler| {
            require((1..length).contains(&handler.target.0), "a handler's target is out of range")?;
            require(self.is_temporary(handler.exception), "a handler's register is not a temporary")
        })
    }

    pub(super) fn is_temporary(&self, register: Reg) -> bool {
        (self.locals.len()..self.register_count.into()).contains(&register.index())
    }

    fn verify_instruction(&self, position: usize, instr: &Instr) -> Result<(), &'static str> {
        let registers = usize::from(self.register_count);
        let mut in_range = instr.taken_run().end <= registers && instr.written_run().end <= registers;
        instr.fields(|_, field| {
            in_range &= match field {
                Use::Register(register) => register.index() < registers,
                Use::Constant(id) => (id.0 as usize) < self.constants.len(),
                Use::Name(id) => (id.0 as usize) < self.names.len(),
                Use::Target(label) => (1..self.instructions.len()).contains(&(label.0 as usize)),
                Use::Other => true,
            };
        });
        require(in_range, "a field is out of range")?;
        let mut taken = instr.taken();
        taken.sort_unstable();
        require(taken.iter().all(|&register| self.is_temporary(register)), "a variable is taken")?;
        require(taken.is_sorted_by(|one, next| one < next), "a register is taken twice")?;
        let has_cell =
            |register: Reg| self.locals.get(register.index()).is_some_and(|local| local.kind != LocalKind::Plain);
        match *instr {
            Instr::MakeCell { cell } => return require(has_cell(cell), "the register has no cell"),
            Instr::LoadCell { cell, .. }
            | Instr::StoreCell { cell, .. }
            | Instr::DeleteCell { cell }
            | Instr::LoadFromMappingOrCell { cell, .. } => require(has_cell(cell), "the register has no cell"),
            Instr::BeginLoop { cursor, .. } | Instr::ForIter { cursor, .. } => {
                require(self.is_temporary(cursor), "the cursor is not a temporary")
            }
            Instr::Enter => require(position == 0, "it is not first"),
            Instr::DeleteLocal { variable } => require(!self.is_temporary(variable), "the register is not a variable"),
            Instr::Intrinsic { op, count, .. } => {
                require(count == argument_count(op), "the number of arguments is wrong")
            }
            Instr::MakeFunction { code, .. } => {
                require(matches!(self.constants[code.0 as usize], Constant::Code(_)), "the constant is not code")
            }
            Instr::CallKeywords { names, count, .. } => {
                let Constant::Tuple(names) = &self.constants[names.0 as usize] else {
                    return Err("the names are not a tuple");
                };
                require(
                    names.len() <= count.into() && names.iter().all(|it| matches!(it, Constant::Str(_))),
                    "the names are wrong",
                )
            }
            Instr::Yield { .. } | Instr::Delegate { .. } => {
                require(self.flags & super::flags::RESUMABLE != 0, "the code cannot be suspended")
            }
            _ => Ok(()),
        }?;
        require(!instr.written().any(has_cell), "a cell is overwritten")
    }

    fn every_cycle_polls(&self) -> bool {
        let successors = |position: usize| {
            let instr = &self.instructions[position];
            let jump = instr.target().filter(|_| !matches!(instr, Instr::Loop { .. }));
            let labels = jump.into_iter().chain(self.handler_at(position as u32).map(|handler| handler.target));
            labels.map(|label| label.0 as usize).chain(instr.falls_through().then_some(position + 1))
        };
        let mut incoming = vec![0_u32; self.instructions.len()];
        (0..self.instructions.len()).flat_map(successors).for_each(|position| incoming[position] += 1);
        let mut ready: Vec<usize> = (0..incoming.len()).filter(|&position| incoming[position] == 0).collect();
        while let Some(position) = ready.pop() {
            for successor in successors(position) {
                incoming[successor] -= 1;
                ready.extend((incoming[successor] == 0).then_some(successor));
            }
        }
        incoming.iter().all(|&count| count == 0)
    }
}
