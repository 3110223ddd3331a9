//! What each instruction does to registers and to the flow of control.

use std::ops::Range;

use super::{Instr, Operand, Reg, Source, Use};

fn run(first: Reg, count: impl Into<usize>) -> Range<usize> {
    first.index()..first.index() + count.into()
}

fn registers(run: Range<usize>) -> impl Iterator<Item = Reg> {
    run.map(|index| Reg(index as u16))
}

impl Operand {
    pub(crate) fn kept_register(self) -> Option<Reg> {
        if let Source::Keep(register) = self.source() { Some(register) } else { None }
    }
}

impl Instr {
    pub fn falls_through(&self) -> bool {
        use Instr::*;
        !matches!(
            self,
            Jump { .. } | Loop { .. } | Return { .. } | Raise { .. } | RaiseFrom { .. } | RaiseHandled | Reraise { .. }
        )
    }

    /// The temporaries that it takes, other than through operands.
    pub fn taken_run(&self) -> Range<usize> {
        use Instr::*;
        match *self {
            Call { base, count, .. } => run(base, usize::from(count) + 1),
            CallMethod { base, count, .. } => run(base, usize::from(count) + 2),
            CallKeywords { base, count, method, .. } => run(base, usize::from(count) + 1 + usize::from(method)),
            CallUnpacked { base, keywords, .. } => run(base, 2 + u8::from(keywords)),
            LoadSuper { base, .. } => run(base, 3_u8),
            MakeFunction { first, parts, .. } => {
                let present = [parts.defaults, parts.keyword_defaults, parts.annotate, parts.closure];
                run(first, present.into_iter().filter(|&part| part).count())
            }
            Intrinsic { first, count, .. }
            | BuildTuple { first, count, .. }
            | BuildList { first, count, .. }
            | BuildSet { first, count, .. }
            | BuildString { first, count, .. } => run(first, count),
            BuildDict { first, pairs, .. } => run(first, 2 * usize::from(pairs)),
            Delegate { iterator: taken, .. } | EndAsyncFor { exception: taken } | LeaveHandler { saved: taken } => {
                run(taken, 1_u8)
            }
            _ => 0..0,
        }
    }

    /// The registers that it writes if it falls through.
    pub fn written_run(&self) -> Range<usize> {
        use Instr::*;
        match *self {
            Unpack { first, count, .. } => run(first, count),
            UnpackStar { first, before, after, .. } => run(first, usize::from(before) + 1 + usize::from(after)),
            LoadMethod { base, .. } | LoadSpecial { base, .. } => run(base, 2_u8),
            LoadSuper { base, method, .. } => run(base, 1 + u8::from(method)),
            DescribeException { first, .. } => run(first, 3_u8),
            MakeCell { cell: written } | EnterHandler { saved: written, .. } | SplitGroup { matched: written, .. } => {
                run(written, 1_u8)
            }
            _ => {
                let mut written = 0..0;
                self.fields(|name, field| {
                    if let ("to", Use::Register(to)) = (name, field) {
                        written = run(to, 1_u8);
                    }
                });
                written
            }
        }
    }

    pub(crate) fn written(&self) -> impl Iterator<Item = Reg> + use<> {
        registers(self.written_run())
    }

    /// All the temporaries that it takes.
    pub fn taken(&self) -> Vec<Reg> {
        let mut taken: Vec<Reg> = registers(self.taken_run()).collect();
        self.operands(|operand| {
            if let Source::Take(register) = operand.source() {
                taken.push(register);
            }
        });
        taken
    }
}
