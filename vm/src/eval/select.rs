//! Lays each instruction out as an [`Op`], and picks its first form.

use std::cell::Cell;

use pyweft_compiler::bytecode::{
    self, CompareOp, Conversion, Instr, Label, NameId, Operand, Reg, Source, Special, UnaryOp,
};
use pyweft_objects::Raw;

use super::forms::branches::{EQUAL, GREATER, LESS, NEGATED};
use super::forms::{
    arithmetic, assignments, attributes, binding, branches, calls, containers, displays, generators, handlers, loops,
    methods, slices, text, variables,
};
use super::machine::Form;
use super::op::Op;
use super::op::source::{CONSTANT, INTEGER, KEEP, TAKE};
use crate::general;

/// A field that is no input.
const fn plain(field: u16) -> (u16, u8) {
    (field, KEEP)
}

const UNUSED: (u16, u8) = plain(0);

fn orders_of(op: CompareOp) -> Option<u8> {
    Some(match op {
        CompareOp::Less => LESS,
        CompareOp::LessEqual => LESS | EQUAL,
        CompareOp::Equal => EQUAL,
        CompareOp::NotEqual => LESS | GREATER,
        CompareOp::Greater => GREATER,
        CompareOp::GreaterEqual => GREATER | EQUAL,
        _ => return None,
    })
}

/// An input's index and source. `None` if the index is too large.
fn input(operand: Operand) -> Option<(u16, u8)> {
    Some(match operand.source() {
        Source::Keep(register) => (register.0, KEEP),
        Source::Take(register) => (register.0, TAKE),
        Source::Const(id) => (u16::try_from(id.0).ok()?, CONSTANT),
    })
}

fn unary(a: u16, value: Operand) -> Option<Op> {
    Some(Op::new(a, input(value)?, UNUSED))
}

fn always(form: Form) -> impl FnOnce(&Op) -> Form {
    move |_| form
}

pub(super) struct Selector<'a> {
    pub code: &'a bytecode::Code,
    pub pool: &'a [Raw],
    pub method_count: Cell<u16>,
}

impl Selector<'_> {
    pub fn op(&self, position: usize) -> Op {
        self.specialized(position).unwrap_or_else(|| match self.code.instructions[position] {
            // Resuming needs these fields even when the input does not fit.
            Instr::Yield { to, .. } => Op::new(to.0, UNUSED, UNUSED).flagged(Op::YIELDS, true),
            _ => Op::new(0, UNUSED, UNUSED),
        })
    }

    fn name(&self, name: NameId) -> u64 {
        self.pool[self.code.constants.len() + name.0 as usize].to_word()
    }

    /// Leaves a constant inline integer on the right in `fixed`.
    fn binary(&self, a: u16, left: Operand, right: Operand) -> Option<Op> {
        Some(match input(right)? {
            (index, CONSTANT) if self.pool[usize::from(index)].is_int() => {
                Op::new(a, input(left)?, (index, INTEGER)).fixing(self.pool[usize::from(index)].to_word())
            }
            right => Op::new(a, input(left)?, right),
        })
    }

    fn branch(&self, op: CompareOp, left: Operand, right: Operand, when: bool) -> Option<Op> {
        let is_affirmed = u16::from(when == matches!(op, CompareOp::Is | CompareOp::In));
        Some(match (op, orders_of(op)) {
            (_, Some(orders)) => {
                let orders = if when { orders.into() } else { u16::from(!orders & (LESS | EQUAL | GREATER)) | NEGATED };
                self.binary(orders, left, right)?.starting_as(branches::choose_jump_if_order)
            }
            (CompareOp::Is | CompareOp::IsNot, _) => {
                self.binary(is_affirmed, left, right)?.starting_as(branches::choose_jump_if_is)
            }
            _ => self.binary(is_affirmed, left, right)?.starting_as(always(branches::jump_if_in)),
        })
    }

    /// Whether the instruction at `position` does no more than take the value in `register` and unpack it in two.
    fn unpacks_pair(&self, position: usize, register: Reg) -> bool {
        let instruction = self.code.instructions.get(position);
        matches!(instruction, Some(Instr::Unpack { count: 2, value, .. }) if value.source() == Source::Take(register))
    }

    /// The variable with which the two instructions after `position` call what is in `callee`, if they do only that.
    fn sole_argument(&self, position: usize, callee: Reg) -> Option<Reg> {
        let [Instr::Move { to, from }, Instr::Call { base, count: 1, .. }] =
            *self.code.instructions[position + 1..].first_chunk()?
        else {
            return None;
        };
        let Source::Keep(variable) = from.source() else { return None };
        (base == callee && to == callee.plus(1) && variable != callee).then_some(variable)
    }

    /// For the `BuildSlice` at `position`, which writes `register`.
    fn slice_form(&self, position: usize, register: Reg) -> Form {
        let is_slice =
            |key: Operand| key.source() == Source::Take(register) && self.specialized(position + 1).is_some();
        match self.code.instructions.get(position + 1) {
            Some(&Instr::GetItem { key, .. }) if is_slice(key) => slices::build_and_get,
            Some(&Instr::SetItem { key, .. }) if is_slice(key) => slices::build_and_set,
            _ => slices::build,
        }
    }

    /// The instruction's own form, if it has one and its fields fit.
    fn specialized(&self, position: usize) -> Option<Op> {
        let distance = |target: Label| ((i64::from(target.0) - position as i64) * size_of::<Op>() as i64) as u64;
        let fields = |a, b, c| Op::new(a, plain(b), plain(c));
        let (op, form): (Op, Form) = match self.code.instructions[position] {
            Instr::Nop => (fields(0, 0, 0), variables::nop),
            Instr::Enter => (fields(0, 0, 0), loops::poll),
            Instr::Move { to, from } => match from.source() {
                Source::Const(id) if !self.pool[id.0 as usize].is_object() => {
                    (fields(to.0, 0, 0).fixing(self.pool[id.0 as usize].to_word()), variables::load_fixed)
                }
                _ => return Some(unary(to.0, from)?.starting_as(variables::choose_move)),
            },
            Instr::Clear { register } => (fields(register.0, 0, 0).fixing(Raw::EMPTY.to_word()), variables::load_fixed),
            Instr::LoadCell { to, cell } => (fields(to.0, cell.0, 0), variables::load_cell),
            Instr::StoreCell { cell, value } => (unary(cell.0, value)?, variables::store_cell),
            Instr::LoadGlobal { to, name } => {
                let measured = self.sole_argument(position, to).filter(|_| &*self.code.names[name.0 as usize] == "len");
                let op = fields(to.0, measured.map_or(0, |variable| variable.0), measured.is_some().into());
                (op.fixing(self.name(name)), variables::load_global::<false>)
            }
            Instr::LoadName { to, name } => {
                (fields(to.0, 0, 0).fixing(self.name(name)), variables::load_global::<true>)
            }
            Instr::StoreGlobal { name, value } => {
                (unary(0, value)?.fixing(self.name(name)), variables::store_global::<false>)
            }
            Instr::StoreName { name, value } => {
                (unary(0, value)?.fixing(self.name(name)), variables::store_global::<true>)
            }

            Instr::LoadAttr { to, object, name } => {
                (unary(to.0, object)?.fixing(self.name(name)), attributes::learn_to_load)
            }
            Instr::LoadMethod { base, object, name } => {
                let place = self.method_count.replace(self.method_count.get().checked_add(1)?);
                let op = Op::new(base.0, input(object)?, plain(place)).fixing(self.name(name));
                (op.flagged(Op::METHOD, true), methods::learn)
            }
            Instr::LoadSpecial { base, object, special: special @ (Special::Enter | Special::Exit) } => {
                let name = general::special_name(special).as_value().raw().to_word();
                (unary(base.0, object)?.fixing(name), methods::load_special)
            }
            Instr::StoreAttr { object, name, value } => {
                (Op::new(0, input(object)?, input(value)?).fixing(self.name(name)), assignments::learn_to_store)
            }

            Instr::GetItem { to, object, key } => (self.binary(to.0, object, key)?, containers::learn_to_get),
            Instr::SetItem { object, key, value } => {
                let (a, source) = input(object).filter(|(_, source)| *source != CONSTANT)?;
                let op = Op::new(a, input(key)?, input(value)?).flagged(Op::TAKES_A, source == TAKE);
                return Some(op.starting_as(containers::choose_set_item));
            }
            Instr::DeleteItem { object, key } => (Op::new(0, input(object)?, input(key)?), containers::delete_item),
            Instr::GetSlice { to, object, start, stop } => {
                (Op::new(to.0, input(object)?, input(start)?).with_d(input(stop)?), slices::get)
            }
            Instr::BuildSlice { to, start, stop, step } => {
                (Op::new(to.0, input(start)?, input(stop)?).with_d(input(step)?), self.slice_form(position, to))
            }
            Instr::Unpack { first, count: 2, value } => {
                (Op::new(first.0, input(value)?, plain(2)), displays::unpack_pair)
            }
            Instr::Unpack { first, count, value } => (Op::new(first.0, input(value)?, plain(count)), displays::unpack),
            Instr::BuildTuple { to, first, count: 2 } => (fields(to.0, first.0, 2), displays::build_pair),
            Instr::BuildTuple { to, first, count } => (fields(to.0, first.0, count), displays::build::<false>),
            Instr::BuildList { to, first, count } => (fields(to.0, first.0, count), displays::build::<true>),
            Instr::BuildDict { to, first, pairs } => {
                (fields(to.0, first.0, pairs.checked_mul(2)?), displays::build_dict)
            }
            Instr::BuildString { to, first, count } => (fields(to.0, first.0, count), text::build),
            Instr::Format { to, value, conversion: Conversion::None, spec } => {
                (Op::new(to.0, input(value)?, input(spec)?), text::format)
            }
            Instr::SetAdd { set, value } => (unary(set.0, value)?, displays::add_to_set),
            Instr::DictInsert { dict, key, value } => (Op::new(dict.0, input(key)?, input(value)?), containers::insert),
            Instr::ListAppend { list, value } => {
                return Some(unary(list.0, value)?.starting_as(displays::choose_append));
            }

            Instr::Unary { op: UnaryOp::Not, to, value } => (unary(to.0, value)?, branches::not),
            Instr::Unary { op: UnaryOp::Negative, to, value } => (unary(to.0, value)?, arithmetic::negate),
            Instr::Unary { op: UnaryOp::Invert, to, value } => (unary(to.0, value)?, arithmetic::invert),
            Instr::Binary { op, to, left, right } | Instr::InPlace { op, to, left, right } => {
                let op = self.binary(to.0, left, right)?.with_data(general::operator(op) as u64);
                let is_in_place = matches!(self.code.instructions[position], Instr::InPlace { .. });
                return Some(op.flagged(Op::IN_PLACE, is_in_place).starting_as(arithmetic::choose));
            }
            Instr::Compare { op: op @ (CompareOp::Is | CompareOp::IsNot), to, left, right } => {
                (self.binary(to.0, left, right)?.with_data((op == CompareOp::Is).into()), branches::is)
            }
            Instr::Compare { op: op @ (CompareOp::In | CompareOp::NotIn), to, left, right } => {
                (self.binary(to.0, left, right)?.with_data((op == CompareOp::In).into()), branches::is_in)
            }
            Instr::Compare { op, to, left, right } => {
                (self.binary(to.0, left, right)?.with_data(orders_of(op)?.into()), branches::compare)
            }

            Instr::Jump { target } => (fields(0, 0, 0).with_data(distance(target)), branches::jump),
            Instr::Loop { head } if matches!(self.code.instructions[head.0 as usize], Instr::ForIter { .. }) => {
                (fields(0, 0, 0).with_data(distance(head)), loops::repeat_and_step)
            }
            Instr::Loop { head } => (fields(0, 0, 0).with_data(distance(head)), loops::repeat),
            Instr::JumpIf { value, when, target } => {
                return Some(
                    unary(when.into(), value)?.with_data(distance(target)).starting_as(branches::choose_jump_if),
                );
            }
            Instr::JumpIfCompare { op, left, right, when, target } => {
                return Some(self.branch(op, left, right, when)?.with_data(distance(target)));
            }
            Instr::GetIter { to, iterable } => (unary(to.0, iterable)?, loops::get_iterator),
            Instr::ForIter { to, iterator, exit } => {
                let op = fields(to.0, iterator.0, self.unpacks_pair(position + 1, to).into());
                (op.with_data(distance(exit)), loops::learn_to_step)
            }

            Instr::Call { to, base, count } => return Some(fields(to.0, base.0, count).starting_as(calls::choose)),
            Instr::CallMethod { to, base, count } => {
                return Some(fields(to.0, base.0, count).flagged(Op::METHOD, true).starting_as(calls::choose));
            }
            Instr::CallKeywords { to, base, count, names, method } => {
                let op = fields(to.0, base.0, count).fixing(self.pool[names.0 as usize].to_word());
                (op.flagged(Op::METHOD, method), binding::call_by_binding)
            }
            Instr::Return { value } => {
                let op = Op::new(0, input(value)?, plain(self.code.locals.len() as u16));
                return Some(op.starting_as(calls::choose_return));
            }

            Instr::Raise { exception } => (unary(0, exception)?, handlers::raise),
            Instr::Reraise { exception, at_origin } => (unary(at_origin.into(), exception)?, handlers::reraise),
            Instr::EnterHandler { exception, saved } => (fields(saved.0, exception.0, 0), handlers::enter),
            Instr::LeaveHandler { saved } => (fields(0, saved.0, 0), handlers::leave),
            Instr::JumpUnlessCaught { exception, class, target } => {
                (unary(exception.0, class)?.with_data(distance(target)), handlers::jump_unless_caught)
            }

            Instr::Yield { to, value } => {
                let is_ignored = to.index() >= self.code.locals.len()
                    && self.code.instructions.get(position + 1) == Some(&Instr::Clear { register: to });
                let op = Op::new(to.0, input(value)?, plain(is_ignored.into()));
                return Some(op.flagged(Op::YIELDS, true).starting_as(generators::choose_yield));
            }
            Instr::Delegate { to, iterator, .. } => (fields(to.0, iterator.0, 0), generators::delegate),
            Instr::GetYieldFromIter { to, iterable } => (unary(to.0, iterable)?, generators::get_delegate::<false>),
            Instr::GetAwaitable { to, value, .. } => (unary(to.0, value)?, generators::get_delegate::<true>),
            _ => return None,
        };
        Some(op.starting_as(always(form)))
    }
}
