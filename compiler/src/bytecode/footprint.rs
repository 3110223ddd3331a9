//! How much memory code takes, for the accounts.

use super::{Code, Constant};
use crate::budget::PER_BLOCK;

impl Code {
    /// Frees the tables' spare room, which `footprint` does not count.
    pub(crate) fn shrink_to_fit(&mut self) {
        self.locals.shrink_to_fit();
        self.constants.shrink_to_fit();
        self.names.shrink_to_fit();
        self.instructions.shrink_to_fit();
        self.spans.shrink_to_fit();
        self.handlers.shrink_to_fit();
        self.masks.shrink_to_fit();
    }

    /// About how many bytes it holds, with those of the code inside it if `is_deep`.
    pub fn footprint(&self, is_deep: bool) -> usize {
        let names = self.names.iter().chain(self.locals.iter().map(|local| &local.name));
        let texts: usize =
            names.chain([&self.name, &self.qualified_name]).map(|name| name.capacity() + PER_BLOCK).sum();
        let tables = [
            size_of_val(&*self.locals),
            size_of_val(&*self.names),
            size_of_val(&*self.instructions),
            size_of_val(&*self.spans),
            size_of_val(&*self.handlers),
            size_of_val(&*self.masks),
        ];
        size_of::<Code>()
            + texts
            + tables.map(|bytes| bytes + PER_BLOCK).iter().sum::<usize>()
            + of_constants(&self.constants, is_deep)
    }
}

impl Constant {
    /// About how many bytes it holds outside itself.
    pub fn footprint(&self, is_deep: bool) -> usize {
        match self {
            Constant::BigInt(bytes) | Constant::Str(bytes) | Constant::Bytes(bytes) => bytes.len() + PER_BLOCK,
            Constant::Tuple(items) | Constant::FrozenSet(items) => of_constants(items, is_deep),
            Constant::Slice(parts) => of_constants(&**parts, is_deep),
            Constant::Code(code) if is_deep => code.decoded().map_or(0, |code| code.footprint(true)),
            _ => 0,
        }
    }
}

fn of_constants(constants: &[Constant], is_deep: bool) -> usize {
    size_of_val(constants) + PER_BLOCK + constants.iter().map(|constant| constant.footprint(is_deep)).sum::<usize>()
}
