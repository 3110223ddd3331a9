//! Short slices with inline bounds, which need neither a slice object nor an escape.

use pyweft_compiler::bytecode::{Instr, Operand, Reg};
use pyweft_profile::{Kinds, Shape, Site, words};

use super::general::span_at;
use super::state::{Held, Hold};
use super::{Emit, Translator};
use crate::emitter::Word;

impl Translator<'_> {
    /// The start, the stop and the step, which may be left out.
    fn read_bounds(&mut self, operands: &[Operand], site: &Site) -> Emit<[Word; 3]> {
        if !site.has_plain {
            return self.miss();
        }
        let mut bounds = [Word::from(words::NONE); 3];
        for (bound, operand) in bounds.iter_mut().zip(operands) {
            *bound = self.read_word(*operand)?;
            let value = self.read(*operand);
            self.expect(value, Kinds::NON_OBJECT)?;
        }
        Ok(bounds)
    }

    /// With three bounds, this is a `BuildSlice` and the `GetItem` that follows.
    pub(super) fn get_slice(&mut self, to: Reg, object: Operand, bounds: &[Operand], site: &Site) -> Emit {
        let ([start, stop, step], word) = (self.read_bounds(bounds, site)?, self.read_word(object)?);
        let slice = self.ask(self.helpers.slice, &[self.thread, word, start, stop, step])?;
        let shape = Shape { kinds: Kinds::OBJECT, ..self.read(object).shape };
        self.spend(bounds);
        self.spend(&[object]);
        self.set(to, Held::new(slice, shape, Hold::Owned));
        self.go_to(self.position() + bounds.len() as u32 - 1)
    }

    /// Translates a `BuildSlice` together with the subscript that follows it.
    pub(super) fn build_slice(&mut self, bounds: [Operand; 3], site: &Site) -> Emit {
        let (body, position) = (self.body(), self.position() as usize);
        match body.code().instructions[position + 1] {
            _ if span_at(body.code(), position) == 1 => self.miss(),
            Instr::GetItem { to, object, .. } => self.get_slice(to, object, &bounds, site),
            Instr::SetItem { object, value, .. } => self.set_slice(object, value, bounds, site),
            _ => self.miss(),
        }
    }

    fn set_slice(&mut self, object: Operand, value: Operand, bounds: [Operand; 3], site: &Site) -> Emit {
        let ([start, stop, step], list, items) =
            (self.read_bounds(&bounds, site)?, self.read(object), self.read(value));
        let (list, items) =
            (self.expect_native(list, self.classes.list)?, self.expect_native(items, self.classes.list)?);
        self.store_by(self.helpers.set_slice, &[self.thread, list, items, start, stop, step], Hold::Fragile)?;
        self.spend(&bounds);
        self.spend(&[value, object]);
        self.go_to(self.position() + 2)
    }
}
