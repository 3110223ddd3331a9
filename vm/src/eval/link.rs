//! Readies code to run: interns its names, and picks the first form of each instruction.

use std::ops::Range;

use pyweft_compiler::bytecode::{
    self, BinaryOp, CompareOp, Instr, Label, LocalKind, NameId, Operand, Source, Special, UnaryOp, flags,
};
use pyweft_objects::Raw;
use pyweft_objects::prelude::*;

use super::op::{CONSTANT_B, CONSTANT_C, Op, Opcode, TAKE_A, TAKE_B, TAKE_C, orders};
use crate::{Code, general};

pub(crate) struct Linked {
    pub ops: Box<[Op]>,
    /// The constants, which the code keeps alive, then the names.
    pub pool: Box<[Raw]>,
    pub register_count: u16,
    /// How many arguments fill its parameters exactly, if it is a plain function with only positional ones.
    pub plain_arity: Option<u16>,
    pub has_cells: bool,
    pub has_namespace: bool,
    pub is_resumable: bool,
    /// The variables that start as new cells.
    pub cells: Box<[u16]>,
    pub free: Range<usize>,
    names: Box<[Name]>,
    local_names: Box<[Name]>,
}

// SAFETY: names are immortal, and the constants are as local or shared as the code that holds this.
unsafe impl Send for Linked {}
// SAFETY: as above.
unsafe impl Sync for Linked {}

impl Linked {
    #[inline(always)]
    pub fn name(&self, name: NameId) -> Name {
        self.names[name.0 as usize]
    }

    #[inline(always)]
    pub fn local_names(&self) -> &[Name] {
        &self.local_names
    }
}

impl Code {
    #[inline(always)]
    pub(crate) fn link(&self, t: &mut Thread) -> PyResult<&Linked> {
        self.linked.get().map_or_else(|| self.link_now(t), Ok)
    }

    #[cold]
    fn link_now(&self, t: &mut Thread) -> PyResult<&Linked> {
        let (code, constants) = (&**self.bytecode(), self.constants(t)?);
        let names: Box<[Name]> = code.names.iter().map(Str::intern).collect();
        let constants = &constants.items()[..code.constants.len()];
        let pool: Box<[Raw]> =
            constants.iter().chain(names.iter().map(|name| name.as_value())).map(Value::raw).collect();
        let linker = Linker { pool: &pool, first_name: constants.len() };
        let general = || Op::new(Opcode::General, 0, [0; 3], 0);
        let ops = code
            .instructions
            .iter()
            .enumerate()
            .map(|(at, instr)| linker.op(*instr, at).unwrap_or_else(general))
            .collect();
        let is_new_cell = |local: &bytecode::Local| local.kind == LocalKind::Cell && !local.inlined;
        let cells: Box<[u16]> =
            (0..).zip(&code.locals).filter(|(_, local)| is_new_cell(local)).map(|(index, _)| index).collect();
        let free = code.locals.len() - self.free_count()..code.locals.len();
        let (has_namespace, is_resumable) = (!self.has_flag(flags::OPTIMIZED), self.is_resumable());
        let is_plain = !has_namespace && !is_resumable && code.parameter_count() == usize::from(code.positional_count);
        let linked = Linked {
            ops,
            pool,
            register_count: code.register_count,
            plain_arity: is_plain.then_some(code.positional_count),
            has_cells: !cells.is_empty() || !free.is_empty(),
            has_namespace,
            is_resumable,
            cells,
            free,
            names,
            local_names: code.locals.iter().map(|local| Str::intern(&local.name)).collect(),
        };
        Ok(self.linked.get_or_init(|| linked))
    }
}

struct Linker<'a> {
    pool: &'a [Raw],
    first_name: usize,
}

/// An input's index, and the flag that says where it is. `None` if the index is too large.
fn input(operand: Operand, take: u8, constant: u8) -> Option<(u16, u8)> {
    match operand.source() {
        Source::Keep(register) => Some((register.0, 0)),
        Source::Take(register) => Some((register.0, take)),
        Source::Const(id) => Some((u16::try_from(id.0).ok()?, constant)).filter(|_| constant != 0),
    }
}

fn unary(opcode: Opcode, a: u16, value: Operand, data: u64) -> Option<Op> {
    let (b, flags) = input(value, TAKE_B, CONSTANT_B)?;
    Some(Op::new(opcode, flags, [a, b, 0], data))
}

fn binary(opcode: Opcode, a: u16, left: Operand, right: Operand, data: u64) -> Option<Op> {
    let ((b, left), (c, right)) = (input(left, TAKE_B, CONSTANT_B)?, input(right, TAKE_C, CONSTANT_C)?);
    Some(Op::new(opcode, left | right, [a, b, c], data))
}

fn orders_of(op: CompareOp) -> Option<u64> {
    Some(match op {
        CompareOp::Less => orders::LESS,
        CompareOp::LessEqual => orders::LESS | orders::EQUAL,
        CompareOp::Equal => orders::EQUAL,
        CompareOp::NotEqual => orders::LESS | orders::GREATER,
        CompareOp::Greater => orders::GREATER,
        CompareOp::GreaterEqual => orders::GREATER | orders::EQUAL,
        _ => return None,
    })
}

impl Linker<'_> {
    fn name(&self, name: NameId) -> u64 {
        self.pool[self.first_name + name.0 as usize].to_word()
    }

    fn place_of(&self, name: NameId) -> Option<u16> {
        u16::try_from(self.first_name + name.0 as usize).ok()
    }

    /// The register on the left, if the right is a constant inline integer.
    fn against_integer(&self, left: Operand, right: Operand) -> Option<(u16, Raw)> {
        let Source::Const(id) = right.source() else { return None };
        Some((input(left, 0, 0)?.0, self.pool[id.0 as usize])).filter(|(_, constant)| constant.is_int())
    }

    fn arithmetic(&self, op: BinaryOp, to: u16, left: Operand, right: Operand, is_in_place: bool) -> Option<Op> {
        let addend = self.against_integer(left, right).and_then(|(left, constant)| match op {
            BinaryOp::Add => Some((left, constant)),
            BinaryOp::Subtract if constant.int() != 0 => Some((left, Raw::from_int(-constant.int())?)),
            _ => None,
        });
        let opcode = match (op, addend) {
            (_, Some((left, constant))) => {
                return Some(Op::new(Opcode::AddConstant, 0, [to, left, 0], constant.to_word()));
            }
            (BinaryOp::Add, _) => Opcode::Add,
            (BinaryOp::Subtract, _) => Opcode::Subtract,
            (BinaryOp::Multiply, _) => Opcode::Multiply,
            _ => Opcode::Arithmetic,
        };
        binary(opcode, to, left, right, general::operator(op) as u64 | u64::from(is_in_place) << 8)
    }

    fn branch(&self, op: CompareOp, left: Operand, right: Operand, when: bool, distance: u16) -> Option<Op> {
        let Some(orders) = orders_of(op).map(|orders| if when { orders } else { !orders & 7 }) else {
            let opcode =
                if matches!(op, CompareOp::Is | CompareOp::IsNot) { Opcode::JumpIfIs } else { Opcode::JumpIfIn };
            return binary(
                opcode,
                distance,
                left,
                right,
                u64::from(when == matches!(op, CompareOp::Is | CompareOp::In)),
            );
        };
        match self.against_integer(left, right) {
            Some((left, constant)) => {
                Some(Op::new(Opcode::JumpIfOrderConstant, 0, [distance, left, orders as u16], constant.to_word()))
            }
            None => binary(Opcode::JumpIfOrder, distance, left, right, orders),
        }
    }

    /// The instruction's own form, if it has one and its fields fit.
    fn op(&self, instr: Instr, position: usize) -> Option<Op> {
        let distance = |target: Label| (i64::from(target.0) - position as i64) as u64;
        let near = |target: Label| u16::try_from(distance(target)).ok();
        let plain = |opcode, fields, data| Some(Op::new(opcode, 0, fields, data));
        match instr {
            Instr::Nop => plain(Opcode::Nop, [0; 3], 0),
            Instr::Enter => plain(Opcode::Enter, [0; 3], 0),
            Instr::Move { to, from } => match from.source() {
                Source::Keep(from) => plain(Opcode::Copy, [to.0, from.0, 0], 0),
                Source::Take(from) => plain(Opcode::Move, [to.0, from.0, 0], 0),
                Source::Const(id) => plain(Opcode::Constant, [to.0, 0, 0], self.pool[id.0 as usize].to_word()),
            },
            Instr::Clear { register } => plain(Opcode::Clear, [register.0, 0, 0], 0),
            Instr::LoadCell { to, cell } => plain(Opcode::LoadCell, [to.0, cell.0, 0], 0),
            Instr::StoreCell { cell, value } => unary(Opcode::StoreCell, cell.0, value, 0),
            Instr::LoadGlobal { to, name } => plain(Opcode::LoadGlobal, [to.0, self.place_of(name)?, 0], 0),
            Instr::LoadName { to, name } => plain(Opcode::LoadGlobal, [to.0, self.place_of(name)?, 1], 0),
            Instr::StoreGlobal { name, value } => unary(Opcode::StoreGlobal, 0, value, self.name(name)),
            Instr::StoreName { name, value } => unary(Opcode::StoreGlobal, 1, value, self.name(name)),
            Instr::LoadAttr { to, object, name } => unary(Opcode::LoadAttr, to.0, object, self.name(name)),
            Instr::LoadMethod { base, object, name } => unary(Opcode::LoadMethod, base.0, object, self.name(name)),
            Instr::LoadSpecial { base, object, special: special @ (Special::Enter | Special::Exit) } => {
                unary(Opcode::LoadSpecial, base.0, object, general::special_name(special).as_value().raw().to_word())
            }
            Instr::StoreAttr { object, name, value } => binary(Opcode::StoreAttr, 0, object, value, self.name(name)),
            Instr::GetItem { to, object, key } => binary(Opcode::GetItem, to.0, object, key, 0),
            Instr::SetItem { object, key, value } => {
                let ((a, object), op) = (input(object, TAKE_A, 0)?, binary(Opcode::SetItem, 0, key, value, 0)?);
                Some(Op::new(Opcode::SetItem, op.flags() | object, [a, op.b, op.c], 0))
            }
            Instr::Unary { op: UnaryOp::Not, to, value } => unary(Opcode::Not, to.0, value, 0),
            Instr::Binary { op, to, left, right } => self.arithmetic(op, to.0, left, right, false),
            Instr::InPlace { op, to, left, right } => self.arithmetic(op, to.0, left, right, true),
            Instr::Compare { op, to, left, right } => binary(Opcode::Compare, to.0, left, right, orders_of(op)?),
            Instr::Jump { target } => plain(Opcode::Jump, [0; 3], distance(target)),
            Instr::Loop { head } => plain(Opcode::Loop, [0; 3], distance(head)),
            Instr::JumpIf { value, when, target } => unary(Opcode::JumpIf, near(target)?, value, when.into()),
            Instr::JumpIfCompare { op, left, right, when, target } => self.branch(op, left, right, when, near(target)?),
            Instr::ForIter { to, iterator, exit } => plain(Opcode::ForIter, [to.0, iterator.0, 0], distance(exit)),
            Instr::Unpack { first, count, value } => {
                let (b, flags) = input(value, TAKE_B, CONSTANT_B)?;
                Some(Op::new(Opcode::Unpack, flags, [first.0, b, count], 0))
            }
            Instr::BuildTuple { to, first, count } => plain(Opcode::BuildTuple, [to.0, first.0, count], 0),
            Instr::Call { to, base, count } => plain(Opcode::Call, [to.0, base.0, count], 0),
            Instr::CallMethod { to, base, count } => plain(Opcode::CallMethod, [to.0, base.0, count], 0),
            Instr::ListAppend { list, value } => unary(Opcode::ListAppend, list.0, value, 0),
            Instr::Return { value } => unary(Opcode::Return, 0, value, 0),
            // Resuming looks at these two opcodes, so they have theirs even when their input does not fit.
            Instr::Yield { to, value } => {
                unary(Opcode::Yield, to.0, value, 0).or_else(|| plain(Opcode::Yield, [to.0, 0, 0], 1))
            }
            Instr::Delegate { to, iterator, .. } => plain(Opcode::Delegate, [to.0, iterator.0, 0], 0),
            _ => None,
        }
    }
}
