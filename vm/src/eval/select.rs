//! Chooses each instruction's operation and its first form.

use pyweft_compiler::bytecode::{
    CompareOp, Conversion, Instr, Label, NameId, Operand, Reg, Source, Special, UnaryOp, typed,
};

use super::forms::{
    arithmetic, assignments, attributes, binding, branches, calls, containers, generators, handlers, literals, loops,
    methods, slices, text, variables,
};
use crate::general::{self, GeneralForm};
use crate::machine::NameSource::{InCode, Static};
use crate::machine::operations::*;
use crate::machine::{At, Halt, Linker, Run};

/// Links the instruction at the linker's position. It keeps its general form if it has no other, or an operand does
/// not fit.
pub(crate) fn select(instruction: Instr, linker: &mut Linker<'_>) -> Option<()> {
    let l = linker;
    match instruction {
        Instr::Nop => Nop::link(l)?.start_as(variables::nop),
        Instr::Enter => Enter::link(l)?.start_as(loops::poll::<true>),
        Instr::Move { to, from } => match from.source() {
            Source::Const(id) if l.uncounted_constant(id).is_some() => {
                LoadLiteral::link(l, to, Some(id))?.start_as(variables::load_literal)
            }
            _ => Move::link(l, to, from)?.choose(variables::choose_move),
        },
        Instr::CopyKeywords { to, mapping, .. } => Move::link(l, to, mapping)?.choose(variables::choose_move),
        Instr::Clear { register } => LoadLiteral::link(l, register, None)?.start_as(variables::load_literal),
        Instr::LoadCell { to, cell } => LoadCell::link(l, to, cell)?.start_as(variables::load_cell),
        Instr::StoreCell { cell, value } => StoreCell::link(l, cell, value)?.start_as(variables::store_cell),
        Instr::LoadGlobal { to, name } => {
            let argument = argument_of_len(l, to, name);
            LoadGlobal::link(l, to, InCode(name), argument.unwrap_or(to), argument.is_some(), ())?
                .start_as(variables::load_global::<false>)
        }
        Instr::LoadName { to, name } => {
            LoadGlobal::link(l, to, InCode(name), to, false, ())?.start_as(variables::load_global::<true>)
        }
        Instr::StoreGlobal { name, value } => {
            StoreGlobal::link(l, InCode(name), value)?.start_as(variables::store_global::<false>)
        }
        Instr::StoreName { name, value } => {
            StoreGlobal::link(l, InCode(name), value)?.start_as(variables::store_global::<true>)
        }

        Instr::LoadAttr { to, object, name } => {
            LoadAttr::link(l, (to, false), object, InCode(name))?.start_as(attributes::specialise_load)
        }
        Instr::LoadSuper { base, name, method: true, .. } => {
            LoadSuper::link(l, (base, true), (base, 3), InCode(name))?.start_as(methods::load_super)
        }
        Instr::LoadMethod { base, object, name } => {
            LoadAttr::link(l, (base, true), object, InCode(name))?.start_as(methods::specialise_load)
        }
        Instr::LoadSpecial { base, object, special: special @ (Special::Enter | Special::Exit) } => {
            let name = Static(general::special_name(special));
            LoadAttr::link(l, (base, true), object, name)?.start_as(methods::load_special)
        }
        Instr::StoreAttr { object, name, value } => {
            StoreAttr::link(l, object, value, InCode(name))?.start_as(assignments::specialise_store)
        }

        Instr::GetItem { to, object, key } => GetItem::link(l, to, object, key)?.start_as(containers::specialise_get),
        Instr::SetItem { object, key, value } => SetItem::link(l, object, key, value)?.choose(containers::choose_set),
        Instr::DeleteItem { object, key } => DeleteItem::link(l, object, key)?.start_as(containers::delete_item),
        Instr::GetSlice { to, object, start, stop } => {
            GetSlice::link(l, to, object, start, stop)?.start_as(slices::get)
        }
        Instr::BuildSlice { to, start, stop, step } => {
            let is_key =
                matches!(ahead(l, 1), Some(Instr::GetItem { key, .. } | Instr::SetItem { key, .. }) if takes(key, to));
            BuildSlice::link(l, to, start, stop, step, is_key, is_key)?.choose(slices::choose_build)
        }
        Instr::Unpack { first, count, value } => Unpack::link(l, (first, count), value)?.start_as(if count == 2 {
            literals::unpack_pair
        } else {
            literals::unpack
        }),
        Instr::BuildTuple { to, first, count } => Build::link(l, to, (first, count))?.choose(literals::choose_tuple),
        Instr::BuildList { to, first, count } => Build::link(l, to, (first, count))?.choose(literals::choose_list),
        Instr::BuildDict { to, first, pairs } => {
            Build::link(l, to, (first, pairs.checked_mul(2)?))?.start_as(literals::build_dict)
        }
        Instr::BuildString { to, first, count } => Build::link(l, to, (first, count))?.start_as(text::build),
        Instr::Format { to, value, conversion: Conversion::None, spec } => {
            Format::link(l, to, value, spec)?.start_as(text::format)
        }
        Instr::SetAdd { set, value } => Add::link(l, set, value)?.start_as(literals::add_to_set),
        Instr::ListAppend { list, value } => Add::link(l, list, value)?.choose(literals::choose_append),
        Instr::DictInsert { dict, key, value } => DictInsert::link(l, dict, key, value)?.start_as(containers::insert),

        Instr::Unary { op: UnaryOp::Not, to, value } => Unary::link(l, to, value)?.start_as(branches::not),
        Instr::Unary { op: UnaryOp::Negative, to, value } => Unary::link(l, to, value)?.start_as(arithmetic::negate),
        Instr::Unary { op: UnaryOp::Invert, to, value } => Unary::link(l, to, value)?.start_as(arithmetic::invert),
        Instr::Binary { op, to, left, right } | Instr::InPlace { op, to, left, right } => {
            let is_in_place = matches!(instruction, Instr::InPlace { .. });
            Binary::link(l, to, left, right, general::operator(op), is_in_place)?.choose(arithmetic::choose_integers)
        }
        Instr::Compare { op: op @ (CompareOp::Is | CompareOp::IsNot), to, left, right } => {
            Test::link(l, to, left, right, op == CompareOp::Is)?.start_as(branches::is)
        }
        Instr::Compare { op: op @ (CompareOp::In | CompareOp::NotIn), to, left, right } => {
            Test::link(l, to, left, right, op == CompareOp::In)?.start_as(branches::is_in)
        }
        Instr::Compare { op, to, left, right } => {
            Compare::link(l, to, left, right, orders_of(op)?)?.start_as(branches::compare)
        }

        Instr::Jump { target } => Jump::link(l, target)?.start_as(branches::jump),
        Instr::Loop { head } => match Repeat::link(l, head) {
            Some(repeat) => repeat.start_as(loops::repeat_and_step::<true>),
            None => Jump::link(l, head)?.start_as(loops::repeat::<true>),
        },
        Instr::JumpIf { value, when, target } => JumpIf::link(l, value, when, target)?.choose(branches::choose_jump_if),
        Instr::JumpIfCompare { op, left, right, when, target } => {
            select_comparison(l, op, [left, right], when, target)?
        }
        Instr::GetIter { to, iterable } => Unary::link(l, to, iterable)?.start_as(loops::get_iterator),
        Instr::BeginLoop { to, cursor, iterable } => {
            BeginLoop::link(l, to, cursor, iterable)?.choose(loops::choose_begin)
        }
        Instr::ForIter { to, iterator, cursor, exit } => {
            let unpacks_pair = matches!(ahead(l, 1), Some(Instr::Unpack { count: 2, value, .. }) if takes(value, to));
            ForIter::link(l, to, iterator, cursor, exit, unpacks_pair)?.start_as(loops::specialise_step)
        }

        Instr::Call { to, base, count } => Call::link(l, to, (base, count, false), None)?.choose(calls::choose_exact),
        Instr::CallMethod { to, base, count } => {
            Call::link(l, to, (base, count, true), None)?.choose(calls::choose_exact)
        }
        Instr::CallKeywords { to, base, count, names, method } => {
            Call::link(l, to, (base, count, method), Some(names))?.start_as(binding::call_by_binding)
        }
        Instr::Return { value } => Return::link(l, value, l.code().locals.len())?.choose(calls::choose_return),

        Instr::Raise { exception } => Raise::link(l, exception)?.start_as(handlers::raise),
        Instr::Reraise { exception, at_origin } => Reraise::link(l, exception, at_origin)?.start_as(handlers::reraise),
        Instr::EnterHandler { exception, saved } => EnterHandler::link(l, saved, exception)?.start_as(handlers::enter),
        Instr::LeaveHandler { saved } => LeaveHandler::link(l, Operand::take(saved))?.start_as(handlers::leave),
        Instr::JumpUnlessCaught { exception, class, target } => {
            JumpUnlessCaught::link(l, exception, class, target)?.start_as(handlers::jump_unless_caught)
        }

        Instr::Yield { to, value } => {
            let is_discarded =
                to.index() >= l.code().locals.len() && ahead(l, 1) == Some(Instr::Clear { register: to });
            match Yield::link(l, to, value, is_discarded) {
                Some(op) => op.choose(generators::choose_yield),
                // Resuming reads the operation, so it is needed even if only the general form can read the value.
                None => _ = Yield::link(l, to, Operand::keep(to), false)?,
            }
        }
        Instr::Delegate { to, iterator, .. } => Delegate::link(l, to, iterator)?.start_as(generators::delegate),
        Instr::GetYieldFromIter { to, iterable } => {
            Unary::link(l, to, iterable)?.start_as(generators::get_delegate::<false>)
        }
        Instr::GetAwaitable { to, value, .. } => Unary::link(l, to, value)?.start_as(generators::get_delegate::<true>),
        _ => select_direct(instruction, l)?,
    }
    Some(())
}

/// Gives the frequent instructions that have only a general form a short way to it.
fn select_direct(instruction: Instr, l: &mut Linker<'_>) -> Option<()> {
    fn run_as<T: GeneralForm + TryFrom<Instr>>(at: At<'_, Direct>, run: Run<'_>) -> Halt {
        at.execute(run, |op, frame, t| T::run(op.instruction.try_into().map_err(|_| general::malformed())?, frame, t))
    }
    macro_rules! among {
        ($($name:ident),*) => {
            match instruction {
                $(Instr::$name { .. } => Some(Direct::link(l, instruction)?.start_as(run_as::<typed::$name>)),)*
                _ => None,
            }
        };
    }
    among!(CallUnpacked, MakeFunction, LoadSuper, Intrinsic, Format, ListExtend, DictMerge, BuildSet, DeleteLocal)
}

fn select_comparison(
    l: &mut Linker<'_>,
    op: CompareOp,
    [left, right]: [Operand; 2],
    when: bool,
    target: Label,
) -> Option<()> {
    let when_true = when == matches!(op, CompareOp::Is | CompareOp::In);
    match (op, orders_of(op)) {
        (_, Some(orders)) => {
            let orders = if when { orders } else { !orders & (LESS | EQUAL | GREATER) };
            let is_object = matches!(right.source(), Source::Const(id) if l.constant(id)?.is_object());
            let op = JumpIfOrder::link(l, left, right, orders, !when, target)?;
            op.choose(if is_object { branches::choose_jump_if_object_order } else { branches::choose_jump_if_order })
        }
        (CompareOp::Is | CompareOp::IsNot, _) => {
            JumpIfTest::link(l, left, right, when_true, target)?.choose(branches::choose_jump_if_is)
        }
        _ => JumpIfTest::link(l, left, right, when_true, target)?.choose(branches::choose_jump_if_in),
    }
    Some(())
}

pub(crate) fn orders_of(op: CompareOp) -> Option<Orders> {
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

fn ahead(linker: &Linker<'_>, distance: usize) -> Option<Instr> {
    linker.code().instructions.get(linker.position() + distance).copied()
}

fn takes(operand: Operand, register: Reg) -> bool {
    operand.source() == Source::Take(register)
}

/// The variable, if this load of `name` into `callee` and the next two instructions are just `len(variable)`.
fn argument_of_len(linker: &Linker<'_>, callee: Reg, name: NameId) -> Option<Reg> {
    let (Instr::Move { to, from }, Instr::Call { base, count: 1, .. }) = (ahead(linker, 1)?, ahead(linker, 2)?) else {
        return None;
    };
    let Source::Keep(variable) = from.source() else { return None };
    let is_len = linker.code().names.get(name.0 as usize)? == "len";
    (is_len && base == callee && to == callee.plus(1) && variable != callee).then_some(variable)
}
