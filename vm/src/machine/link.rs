//! Linking readies code to run: it interns names, lays instructions out as operations, and works out what a call needs.

use std::cell::Cell;
use std::ops::{Deref, Range};
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_compiler::bytecode::{self, ConstId, Instr, LocalKind, NameId, Reg, flags};
use pyweft_objects::prelude::*;
use pyweft_objects::{Interned, Raw};

use super::binding::Parameters;
use super::dispatch::Op;
use super::operations::{Kind, LoadAttr, LoadGlobal, Operation};
use super::{At, Form, Halt, Run, form};
use crate::{Code, eval};

pub(crate) struct Linked {
    /// One for each instruction, and a spare one, so that every instruction has a next.
    pub(super) ops: Box<[Op]>,
    /// The type of each operation's record.
    kinds: Box<[Kind]>,
    /// The bits of the constants, which the code keeps alive, and then the operations' [`Memo`](super::operands::Memo)s.
    pub(super) pool: Box<[AtomicPtr<u8>]>,
    pub(super) constant_count: usize,
    pub(super) parameters: Parameters,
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
    pub(super) names: Box<[Interned]>,
    local_names: Box<[Interned]>,
}

impl Linked {
    #[inline(always)]
    pub fn name(&self, name: NameId) -> &Ref<Str> {
        &self.names[name.0 as usize]
    }

    #[inline(always)]
    pub fn local_names(&self) -> &[Interned] {
        &self.local_names
    }

    /// Empties the memos, and the caches that vouch for them. Their operations specialise again.
    pub fn clear_memos(&self) {
        for (op, kind) in self.ops.iter().zip(&self.kinds) {
            // SAFETY: `Linker::put` noted the kind of each record that it wrote.
            unsafe {
                match kind {
                    Kind::LoadGlobal if op.record::<LoadGlobal>().cache.versions().is_some() => {
                        op.record::<LoadGlobal>().cache.set_place(0);
                    }
                    Kind::LoadAttr if op.record::<LoadAttr>().to.memo().is_some() => {
                        op.record::<LoadAttr>().cache.set_place(0);
                    }
                    _ => {}
                }
            }
        }
        self.pool[self.constant_count..].iter().for_each(|memo| memo.store(std::ptr::null_mut(), Relaxed));
    }
}

/// A code object's [`Linked`], which only this module can set.
#[derive(Default)]
pub(crate) struct LinkCell(OnceLock<Linked>);

impl LinkCell {
    #[inline(always)]
    pub fn get(&self) -> Option<&Linked> {
        self.0.get()
    }
}

/// Lays out the operation at one position, and checks its operands against the code.
pub struct Linker<'a> {
    code: &'a bytecode::Code,
    pool: &'a [Value],
    names: &'a [Interned],
    ops: Vec<Op>,
    /// One for each instruction.
    kinds: Vec<Kind>,
    position: usize,
    memo_count: Cell<usize>,
}

impl<'a> Linker<'a> {
    pub fn code(&self) -> &'a bytecode::Code {
        self.code
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn constant(&self, id: ConstId) -> Option<Raw> {
        self.pool.get(id.0 as usize).map(Value::raw)
    }

    /// The constant, if it is inline or immortal.
    pub fn uncounted_constant(&self, id: ConstId) -> Option<Raw> {
        self.pool.get(id.0 as usize).filter(|value| !value.raw().is_object() || value.is_immortal()).map(Value::raw)
    }

    pub(super) fn name(&self, id: NameId) -> Option<Raw> {
        self.names.get(id.0 as usize).map(|name| name.as_value().raw())
    }

    pub(super) fn kind_at(&self, position: usize) -> Option<Kind> {
        self.kinds.get(position).copied()
    }

    pub(super) fn has_registers(&self, first: Reg, count: usize) -> bool {
        first.index() + count <= self.code.register_count.into()
    }

    pub(super) fn has_temporaries(&self, first: Reg, count: usize) -> bool {
        self.has_registers(first, count) && (count == 0 || first.index() >= self.code.locals.len())
    }

    /// Adds an empty entry to the pool, and gives its index.
    pub(super) fn new_memo(&self) -> Option<u16> {
        (self.pool.len() + self.memo_count.replace(self.memo_count.get() + 1)).try_into().ok()
    }

    /// Each position gets one record at most, so an operand that has checked its kind can rely on that.
    #[inline(always)]
    pub(super) fn put<I: Operation>(&mut self, record: I) -> Option<Draft<'_, I>> {
        let can_run = self.code.flags & flags::RESUMABLE != 0 || !matches!(I::KIND, Kind::Yield | Kind::Delegate);
        (can_run && record.fits() && self.kinds[self.position] == Kind::General).then(|| {
            self.kinds[self.position] = I::KIND;
            let (record, op) = self.ops[self.position].write(record);
            Draft { record, op }
        })
    }

    /// An operation may refer to later ones, and a `Loop` to an earlier one. So it goes backwards, and does loops last.
    fn select_all(&mut self) -> PyResult<()> {
        let (instructions, mut loops) = (&self.code.instructions, Vec::new());
        for (position, instruction) in instructions.iter().enumerate().rev() {
            memory::pace(position)?;
            self.position = position;
            match instruction {
                Instr::Loop { .. } => memory::push(&mut loops, position)?,
                _ => _ = eval::select(*instruction, self),
            }
        }
        for (index, position) in loops.into_iter().enumerate() {
            memory::pace(index)?;
            self.position = position;
            eval::select(instructions[position], self);
        }
        Ok(())
    }
}

/// An operation that has its operands, and still has the general form.
pub struct Draft<'a, I> {
    record: &'a I,
    op: &'a Op,
}

impl<I> Deref for Draft<'_, I> {
    type Target = I;

    fn deref(&self) -> &I {
        self.record
    }
}

impl<I: Operation<Any = I>> Draft<'_, I> {
    /// Gives it a first form that assumes nothing about its operands.
    pub fn start_as(self, function: fn(At<'_, I>, Run<'_>) -> Halt) {
        self.op.install(form(self.record, function));
    }

    /// Gives it the first form that `choose` picks by its operands.
    pub fn choose(self, choose: impl FnOnce(&I) -> Form<I>) {
        self.op.install(choose(self.record));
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
        let count = code.instructions.len();
        // Calls rely on these, as forms do on the checks of their operands.
        assert!(count > 0 && code.parameter_count().max(code.locals.len()) <= code.register_count.into());
        let linked_size = (count + 1) * size_of::<Op>() + (code.constants.len() + code.names.len()) * size_of::<Raw>();
        memory::check(linked_size)?;
        if !self.is_shared {
            self.charge.lock().set(code.footprint(false) + linked_size);
        }
        let intern = |name| Interned::new(Str::intern_from_code(name), t);
        let names: Box<[Interned]> = memory::collect(code.names.len(), code.names.iter().map(intern))?.into();
        let pool = &constants.items()[..code.constants.len()];
        let mut linker = Linker {
            code,
            pool,
            names: &names,
            ops: memory::collect(count + 1, (0..=count).map(|_| Op::general()))?,
            kinds: memory::collect(count, std::iter::repeat_n(Kind::General, count))?,
            position: 0,
            memo_count: Cell::new(0),
        };
        linker.select_all()?;
        let is_new_cell = |local: &bytecode::Local| local.kind == LocalKind::Cell && !local.inlined;
        let cells: Box<[u16]> =
            (0..).zip(&code.locals).filter(|(_, local)| is_new_cell(local)).map(|(index, _)| index).collect();
        let free = code.locals.len() - self.free_count()..code.locals.len();
        let (has_namespace, is_resumable) = (!self.has_flag(flags::OPTIMIZED), self.is_resumable());
        let is_plain = !has_namespace && code.parameter_count() == usize::from(code.positional_count);
        let local_names: Box<[Interned]> = code.locals.iter().map(|local| intern(&local.name)).collect();
        assert!(!self.is_shared || names.iter().chain(&local_names).all(|name| name.as_value().is_immortal()));
        let entries = pool.iter().map(Value::raw).chain(std::iter::repeat_n(Raw::EMPTY, linker.memo_count.get()));
        let linked = Linked {
            ops: linker.ops.into(),
            kinds: linker.kinds.into(),
            pool: entries.map(|raw| AtomicPtr::new(raw.as_pointer())).collect(),
            constant_count: pool.len(),
            parameters: Parameters::of(code, local_names.iter().all(|name| name.as_value().is_static())),
            register_count: code.register_count,
            plain_arity: is_plain.then_some(code.positional_count),
            direct_arity: if is_plain && !is_resumable { code.positional_count.into() } else { u32::MAX },
            has_cells: !cells.is_empty() || !free.is_empty(),
            has_namespace,
            is_resumable,
            cells,
            free,
            names,
            local_names,
        };
        let linked = self.linked.0.get_or_init(|| linked);
        // Forms find an operation from the address of its record.
        linked.ops.as_ptr().expose_provenance();
        Ok(linked)
    }
}
