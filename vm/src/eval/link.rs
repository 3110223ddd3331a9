//! Readies code to run: interns its names, and works out what calling it needs.

use std::ops::Range;
use std::sync::OnceLock;

use pyweft_compiler::bytecode::{self, LocalKind, NameId, flags};
use pyweft_objects::prelude::*;
use pyweft_objects::{Interned, Raw};

use super::Op;
use super::select::Selector;
use crate::Code;

pub(crate) struct Linked {
    pub ops: Box<[Op]>,
    /// The constants, which the code keeps alive, then the names.
    pub pool: Box<[Raw]>,
    /// For each load of a method: the first function that it found, uncounted.
    pub methods: Box<[OnceLock<u64>]>,
    pub register_count: u16,
    /// How many arguments fill its parameters exactly, if it is a function with only positional ones.
    pub plain_arity: Option<u16>,
    /// The same if calling it runs it, and otherwise a number of arguments that no call has.
    pub direct_arity: u32,
    pub has_cells: bool,
    pub has_namespace: bool,
    pub is_resumable: bool,
    /// The variables that start as new cells.
    pub cells: Box<[u16]>,
    pub free: Range<usize>,
    names: Box<[Interned]>,
    local_names: Box<[Interned]>,
}

// SAFETY: names are immortal or published, and the constants are as local or shared as the code that holds this.
unsafe impl Send for Linked {}
// SAFETY: as above.
unsafe impl Sync for Linked {}

impl Linked {
    #[inline(always)]
    pub fn name(&self, name: NameId) -> &Ref<Str> {
        &self.names[name.0 as usize]
    }

    #[inline(always)]
    pub fn local_names(&self) -> &[Interned] {
        &self.local_names
    }
}

impl Code {
    /// Does now what its first call would.
    pub fn prepare(&self, t: &mut Thread) -> PyResult<()> {
        self.link(t).map(drop)
    }

    #[inline(always)]
    pub(crate) fn link(&self, t: &mut Thread) -> PyResult<&Linked> {
        self.linked.get().map_or_else(|| self.link_now(t), Ok)
    }

    #[cold]
    fn link_now(&self, t: &mut Thread) -> PyResult<&Linked> {
        let (code, constants) = (&**self.bytecode(), self.constants(t)?);
        let linked_size = code.instructions.len() * size_of::<Op>()
            + (code.constants.len() + 2 * code.names.len()) * size_of::<Raw>();
        memory::check(linked_size)?;
        self.charge.lock().set(code.footprint(false) + linked_size);
        let intern = |name| Interned::new(Str::intern_from_code(name), t);
        let names: Box<[Interned]> = memory::collect(code.names.len(), code.names.iter().map(intern))?.into();
        let constants = &constants.items()[..code.constants.len()];
        let pool: Box<[Raw]> =
            constants.iter().chain(names.iter().map(|name| name.as_value())).map(Value::raw).collect();
        let selector = Selector { code, pool: &pool, method_count: 0.into() };
        let count = code.instructions.len();
        let ops = memory::collect(count, (0..count).map(|position| selector.op(position)))?.into();
        let is_new_cell = |local: &bytecode::Local| local.kind == LocalKind::Cell && !local.inlined;
        let cells: Box<[u16]> =
            (0..).zip(&code.locals).filter(|(_, local)| is_new_cell(local)).map(|(index, _)| index).collect();
        let free = code.locals.len() - self.free_count()..code.locals.len();
        let (has_namespace, is_resumable) = (!self.has_flag(flags::OPTIMIZED), self.is_resumable());
        let is_plain = !has_namespace && code.parameter_count() == usize::from(code.positional_count);
        let linked = Linked {
            ops,
            methods: (0..selector.method_count.get()).map(|_| OnceLock::new()).collect(),
            pool,
            register_count: code.register_count,
            plain_arity: is_plain.then_some(code.positional_count),
            direct_arity: if is_plain && !is_resumable { code.positional_count.into() } else { u32::MAX },
            has_cells: !cells.is_empty() || !free.is_empty(),
            has_namespace,
            is_resumable,
            cells,
            free,
            names,
            local_names: code.locals.iter().map(|local| intern(&local.name)).collect(),
        };
        Ok(self.linked.get_or_init(|| linked))
    }
}
