//! The specialised instructions.
//!
//! Each one checks its guards before it changes anything, so on a miss the general form starts afresh.
//! An empty register fails every guard. Registers and jumps are not checked, since code is verified.
//!
//! An uncounted pointer is counted before anything is dropped. An input is lent to code that can call back only if it is
//! a temporary or a constant: a callback can rebind a variable through `f_locals`.

use std::hint::{cold_path, select_unpredictable};
use std::ptr;

use pyweft_compiler::bytecode::Reg;
use pyweft_objects::builtins::{ListIterator, Property, RangeIterator, TupleIterator};
use pyweft_objects::class::{Binding, Load, Store};
use pyweft_objects::native::Builtin;
use pyweft_objects::prelude::*;
use pyweft_objects::{Cell, Fields, Raw};

use super::op::{CONSTANT_B, CONSTANT_C, Op, Opcode, TAKE_A, TAKE_B, TAKE_C};
use super::{Flow, enter, running, specialize};
use crate::frame::{Exit, Frame, stack};
use crate::generator::{Coroutine, State};
use crate::{Generator, general};

/// # Safety
/// `raw` must be empty or stay alive for `'a`.
#[inline(always)]
unsafe fn exact<'a, T: Payload>(raw: Raw) -> Option<&'a T> {
    // SAFETY: the caller's promise.
    unsafe { raw.exact_payload() }
}

#[inline(always)]
fn position(index: Raw, len: usize) -> usize {
    let index = index.int();
    (if index < 0 { index + len as i64 } else { index }) as usize
}

/// Runs instructions until something needs the driver.
#[inline(never)]
pub(super) fn run(t: &mut Thread) -> PyResult<Flow> {
    // SAFETY: the module's rules, and the invariants of `Frame`.
    unsafe {
        let mut frame = running(t);
        let mut pc = frame.pc.get();
        'dispatch: loop {
            let op: &Op = &*pc;
            let registers =
                ptr::with_exposed_provenance_mut::<Raw>(ptr::from_ref(frame).expose_provenance() + size_of::<Frame>());
            // Whether a finaliser may have fallen due, or a hook been set.
            let mut needs_driver = false;

            macro_rules! register {
                ($index:expr) => {
                    *registers.add($index as usize)
                };
            }
            macro_rules! input {
                ($field:ident, $constant:expr) => {
                    *select_unpredictable(op.flags() & $constant != 0, frame.pool, registers).add(op.$field as usize)
                };
            }
            macro_rules! b {
                () => {
                    input!(b, CONSTANT_B)
                };
            }
            macro_rules! c {
                () => {
                    input!(c, CONSTANT_C)
                };
            }
            /// Stores an owned value, and drops what was there.
            macro_rules! set {
                ($index:expr, $raw:expr) => {{
                    let raw: Raw = $raw;
                    needs_driver |= ptr::replace(&raw mut register!($index), raw).release();
                }};
            }
            /// Drops an input if the instruction takes it.
            macro_rules! finish_with {
                ($field:ident, $take:expr) => {
                    if op.flags() & $take != 0 {
                        set!(op.$field, Raw::EMPTY);
                    }
                };
            }
            /// An input that is not empty, as an owned value.
            macro_rules! own {
                ($raw:expr, $field:ident, $take:expr) => {
                    if op.flags() & $take != 0 {
                        register!(op.$field) = Raw::EMPTY;
                        $raw.into_owned().unwrap_unchecked()
                    } else {
                        $raw.borrow().clone()
                    }
                };
            }
            macro_rules! go {
                ($distance:expr) => {{
                    if needs_driver {
                        cold_path();
                        frame.pc.set(pc);
                        t.run_cleanup();
                        if t.frames.is_observed {
                            frame.previous.set(frame.position());
                            frame.pc.set(pc.offset($distance as isize));
                            return Ok(Flow::Entered);
                        }
                    }
                    pc = pc.offset($distance as isize);
                    continue 'dispatch;
                }};
            }
            macro_rules! produce {
                ($raw:expr) => {{
                    set!(op.a, $raw);
                    go!(1)
                }};
            }
            macro_rules! branch {
                ($condition:expr) => {{
                    if $condition {
                        go!(op.a)
                    }
                    go!(1)
                }};
            }
            /// Runs something that may raise or call back.
            macro_rules! call_out {
                ($call:expr) => {{
                    frame.pc.set(pc);
                    let result = $call?;
                    needs_driver |= t.has_cleanup() | t.frames.is_observed;
                    result
                }};
            }
            /// Goes on in a frame that has just become the running one.
            macro_rules! switch_to {
                ($frame:expr) => {{
                    frame.pc.set(pc);
                    frame = $frame;
                    pc = frame.pc.get();
                    continue 'dispatch;
                }};
            }
            /// Goes on in a frame that has just been started, past its `Enter` unless there is something to poll for.
            macro_rules! begin {
                ($frame:expr) => {{
                    let entered: &Frame = $frame;
                    entered.result.set(op.a);
                    frame.pc.set(pc);
                    frame = entered;
                    pc = frame.pc.get().add(usize::from(!t.attachment.has_requests()));
                    continue 'dispatch;
                }};
            }
            macro_rules! retry_as {
                ($form:ident) => {{
                    op.settle(Opcode::$form);
                    continue 'dispatch;
                }};
            }

            'miss: {
                macro_rules! guard {
                    ($option:expr) => {
                        match $option {
                            Some(value) => value,
                            None => break 'miss,
                        }
                    };
                }
                /// An input that is not empty.
                macro_rules! present {
                    ($raw:expr) => {{
                        let raw: Raw = $raw;
                        guard!((!raw.is_empty()).then(|| raw.borrow()))
                    }};
                }
                macro_rules! integers {
                    ($combine:expr, $floats:ident) => {{
                        let (left, right) = (b!(), c!());
                        if left.bits() & right.bits() & 1 != 0 {
                            produce!(guard!($combine(left, right)))
                        }
                        if left.is_float() && right.is_float() {
                            op.specialize(Opcode::$floats);
                        }
                        produce!(guard!(specialize::arithmetic(Operator::from_index(op.data() as u8), left, right)))
                    }};
                }
                macro_rules! floats {
                    ($operator:tt, $form:ident) => {{
                        let (left, right) = (b!(), c!());
                        if left.is_float() && right.is_float() {
                            produce!(guard!(Raw::from_float(left.float() $operator right.float())))
                        }
                        retry_as!($form)
                    }};
                }
                macro_rules! order {
                    () => {{
                        let (left, right) = (b!(), c!());
                        if left.bits() & right.bits() & 1 != 0 {
                            let (left, right) = (left.bits() as i64, right.bits() as i64);
                            u32::from(left >= right) + u32::from(left > right)
                        } else {
                            let order = guard!(specialize::order(&*present!(left), &*present!(right)));
                            finish_with!(b, TAKE_B);
                            finish_with!(c, TAKE_C);
                            order
                        }
                    }};
                }
                macro_rules! iterate {
                    ($class:ty) => {{
                        let Some(iterator) = exact::<$class>(register!(op.b)) else { retry_as!(ForIter) };
                        match iterator.advance() {
                            Some(item) => produce!(Value::from(item).into_raw()),
                            None => {
                                needs_driver = true;
                                set!(op.b, Raw::EMPTY);
                                go!(op.data())
                            }
                        }
                    }};
                }
                macro_rules! call {
                    ($first:expr, $count:expr) => {{
                        let (callee, first, count): (Raw, usize, usize) = (register!(op.b), $first, $count);
                        if let Some(entered) = enter::function(callee, registers.add(first), count, t) {
                            register!(op.b) = Raw::EMPTY;
                            begin!(entered)
                        }
                        let callee = present!(callee);
                        let Some(builtin) = callee.downcast::<Builtin>().filter(|builtin| builtin.is_callable()) else {
                            let base = usize::from(op.b);
                            begin!(guard!(enter::with_receiver(registers, (base, first, count), t)))
                        };
                        let arguments = std::slice::from_raw_parts(registers.add(first), count);
                        guard!(arguments.iter().all(|argument| !argument.is_empty()).then_some(()));
                        let arguments =
                            Args::positional_only(std::slice::from_raw_parts(arguments.as_ptr().cast(), count));
                        let result = call_out!(builtin.call(arguments, t));
                        set!(op.b, Raw::EMPTY);
                        for index in first..first + count {
                            set!(index, Raw::EMPTY);
                        }
                        produce!(result.into_raw())
                    }};
                }

                match op.opcode() {
                    Opcode::General => {}
                    Opcode::Nop => go!(1),
                    Opcode::Enter if t.attachment.has_requests() => {}
                    Opcode::Enter => go!(1),
                    Opcode::Copy => produce!(present!(register!(op.b)).clone().into_raw()),
                    Opcode::Move => {
                        let value = present!(register!(op.b)).raw();
                        register!(op.b) = Raw::EMPTY;
                        produce!(value)
                    }
                    Opcode::Constant => produce!(Raw::from_word(op.data()).borrow().clone().into_raw()),
                    Opcode::Clear => produce!(Raw::EMPTY),
                    Opcode::LoadCell => {
                        produce!(guard!(guard!(exact::<Cell>(register!(op.b))).contents.peek().to_owned()).into_raw())
                    }
                    Opcode::StoreCell => {
                        let (cell, value) = (guard!(exact::<Cell>(register!(op.a))), present!(b!()).raw());
                        needs_driver =
                            cell.contents.replace(Some(own!(value, b, TAKE_B)), t).is_some_and(Value::release);
                        go!(1)
                    }
                    Opcode::LoadGlobal | Opcode::LoadModuleGlobal | Opcode::LoadBuiltin
                        if op.c != 0 && frame.namespace.0.get() != frame.function().globals.as_value().raw() => {}
                    Opcode::LoadGlobal => {
                        specialize::global(op, frame.function(), (*frame.pool.add(op.b.into())).payload(), t);
                    }
                    Opcode::LoadModuleGlobal => {
                        let name = *frame.pool.add(op.b.into());
                        match frame.function().globals.peek_at(op.data() as usize, name).to_owned() {
                            Some(value) => produce!(value.into_raw()),
                            None => _ = specialize::global(op, frame.function(), name.payload(), t),
                        }
                    }
                    Opcode::LoadBuiltin => {
                        let (function, name, data) = (frame.function(), *frame.pool.add(op.b.into()), op.data());
                        // A racing rewrite may leave a place with no version, and version zero must not match that.
                        if data >> 32 != 0 && u64::from(function.globals.keys_version()) == data >> 32 {
                            let builtins = guard!(function.builtins.exact::<Dict>());
                            if let Some(value) = builtins.peek_at(data as u32 as usize, name).to_owned() {
                                produce!(value.into_raw())
                            }
                        }
                        specialize::global(op, function, name.payload(), t);
                    }
                    Opcode::StoreGlobal => {
                        let (globals, value) = (&frame.function().globals, present!(b!()).raw());
                        if op.a == 0
                            || (frame.namespace.0.get() == globals.as_value().raw()
                                && globals.as_value().exact::<Dict>().is_some())
                        {
                            let (name, value) = (Raw::from_word(op.data()), own!(value, b, TAKE_B));
                            call_out!(globals.insert(&*name.borrow(), value, t).map(drop));
                            go!(1)
                        }
                    }
                    Opcode::LoadAttr => {
                        let (object, name) = (present!(b!()), Raw::from_word(op.data()));
                        let attribute = guard!(t.cached_attribute(object.class_data(), name));
                        let value = match attribute.load {
                            Load::Field => {
                                guard!(Fields::of_plain(object.raw()).peek(attribute.field.into()).to_owned())
                            }
                            Load::Plain if !object.has_moved_attributes() => guard!(attribute.value.to_owned()),
                            Load::Descriptor => {
                                let getter = guard!(guard!(exact::<Property>(attribute.value)).getter.get());
                                let mut argument = object.clone().into_raw();
                                let Some(callee) = enter::function(getter.raw(), &raw mut argument, 1, t) else {
                                    argument.release();
                                    break 'miss;
                                };
                                std::mem::forget(getter);
                                if op.flags() & TAKE_B != 0 {
                                    ptr::replace(&raw mut register!(op.b), Raw::EMPTY).release();
                                }
                                begin!(callee)
                            }
                            _ => guard!(specialize::namespace_attribute(&object, guard!(name.borrow().downcast()), t)),
                        };
                        finish_with!(b, TAKE_B);
                        produce!(value.into_raw())
                    }
                    opcode @ (Opcode::LoadMethod | Opcode::LoadSpecial) => {
                        let (object, name) = (present!(b!()), Raw::from_word(op.data()));
                        let attribute = guard!(t.cached_attribute(object.class_data(), name));
                        let is_special = opcode == Opcode::LoadSpecial;
                        if (attribute.load == Load::Method && !object.has_moved_attributes())
                            || (is_special && attribute.binding == Binding::Method)
                        {
                            let method = attribute.value.borrow().clone().into_raw();
                            set!(op.a + 1, own!(object.raw(), b, TAKE_B).into_raw());
                            produce!(method)
                        }
                        let callable = match attribute.load {
                            _ if is_special => break 'miss,
                            Load::Field => {
                                guard!(Fields::of_plain(object.raw()).peek(attribute.field.into()).to_owned())
                            }
                            _ => guard!(specialize::namespace_attribute(&object, guard!(name.borrow().downcast()), t)),
                        };
                        finish_with!(b, TAKE_B);
                        set!(op.a + 1, Raw::EMPTY);
                        produce!(callable.into_raw())
                    }
                    Opcode::StoreAttr => {
                        let (object, value) = (present!(b!()), present!(c!()).raw());
                        let attribute = guard!(t.cached_attribute(object.class_data(), Raw::from_word(op.data())));
                        let (index, is_member) = (usize::from(attribute.field), attribute.store == Store::Member);
                        let fields = guard!((attribute.store != Store::Slow).then(|| Fields::of_plain(object.raw())));
                        if fields.can_set_locally(index, is_member) {
                            needs_driver = fields.set_locally(index, is_member, own!(value, c, TAKE_C)).release();
                            finish_with!(b, TAKE_B);
                            go!(1)
                        }
                    }
                    Opcode::GetItem => {
                        let (object, key) = (present!(b!()), present!(c!()));
                        if key.raw().is_int()
                            && let Some(text) = object.exact::<Str>().filter(|text| text.is_ascii())
                        {
                            let byte = *guard!(text.as_bytes().get(position(key.raw(), text.as_bytes().len())));
                            finish_with!(b, TAKE_B);
                            produce!(Str::from_ascii_char(byte).into_value().into_raw())
                        }
                        if specialize::subscript(op, &object) {
                            continue 'dispatch;
                        }
                    }
                    Opcode::GetListItem => {
                        let (Some(list), index) = (exact::<List>(b!()), c!()) else { retry_as!(GetItem) };
                        let item = guard!(
                            guard!(index.is_int().then(|| list.peek(position(index, list.peek_len())))).to_owned()
                        );
                        finish_with!(b, TAKE_B);
                        produce!(item.into_raw())
                    }
                    Opcode::GetTupleItem => {
                        let (Some(tuple), index) = (exact::<Tuple>(b!()), c!()) else { retry_as!(GetItem) };
                        let item =
                            guard!(tuple.items().get(position(index, tuple.items().len())).filter(|_| index.is_int()))
                                .clone();
                        finish_with!(b, TAKE_B);
                        produce!(item.into_raw())
                    }
                    Opcode::GetDictItem => {
                        let Some(dict) = exact::<Dict>(b!()) else { retry_as!(GetItem) };
                        let item = guard!(guard!(dict.peek_plainly(&*present!(c!()))).to_owned());
                        finish_with!(b, TAKE_B);
                        finish_with!(c, TAKE_C);
                        produce!(item.into_raw())
                    }
                    Opcode::SetItem => {
                        let (object, key, value) = (register!(op.a), present!(b!()).raw(), present!(c!()).raw());
                        if let Some(list) = exact::<List>(object) {
                            let index = position(key, list.peek_len());
                            guard!((key.is_int() && index < list.peek_len()).then_some(()));
                            let value = own!(value, c, TAKE_C);
                            let replaced = list.lock(t).replace(index, value);
                            frame.pc.set(pc);
                            needs_driver =
                                replaced.map_err(|_| index_error("list assignment index out of range"))?.release();
                        } else {
                            guard!(exact::<Dict>(object));
                            let (dict, key, value) =
                                (object.borrow().clone(), own!(key, b, TAKE_B), own!(value, c, TAKE_C));
                            call_out!(dict.raw().payload::<Dict>().insert(key, value, t).map(drop));
                        }
                        finish_with!(a, TAKE_A);
                        go!(1)
                    }
                    Opcode::Add => integers!(Raw::add_ints, AddFloats),
                    Opcode::Subtract => integers!(Raw::subtract_ints, SubtractFloats),
                    Opcode::Multiply => integers!(
                        |left: Raw, right: Raw| Raw::from_int(left.int().checked_mul(right.int())?),
                        MultiplyFloats
                    ),
                    Opcode::AddConstant => {
                        let (left, right) = (register!(op.b), Raw::from_word(op.data()));
                        if left.is_int() {
                            produce!(guard!(left.add_ints(right)))
                        }
                        produce!(guard!(specialize::arithmetic(Operator::Add, left, right)))
                    }
                    Opcode::AddFloats => floats!(+, Add),
                    Opcode::SubtractFloats => floats!(-, Subtract),
                    Opcode::MultiplyFloats => floats!(*, Multiply),
                    Opcode::Arithmetic => {
                        produce!(guard!(specialize::arithmetic(Operator::from_index(op.data() as u8), b!(), c!())))
                    }
                    Opcode::Compare => produce!(Raw::from_bool(op.data() >> order!() & 1 != 0)),
                    Opcode::Not => {
                        let truth = guard!(present!(b!()).plain_truth());
                        finish_with!(b, TAKE_B);
                        produce!(Raw::from_bool(!truth))
                    }
                    Opcode::Jump => go!(op.data()),
                    Opcode::Loop if t.attachment.has_requests() => {}
                    Opcode::Loop => go!(op.data()),
                    Opcode::JumpIf => {
                        let truth = guard!(present!(b!()).plain_truth());
                        finish_with!(b, TAKE_B);
                        branch!(u64::from(truth) == op.data())
                    }
                    Opcode::JumpIfIs => {
                        let is_same = present!(b!()).raw() == present!(c!()).raw();
                        finish_with!(b, TAKE_B);
                        finish_with!(c, TAKE_C);
                        branch!(u64::from(is_same) == op.data())
                    }
                    Opcode::JumpIfIn => {
                        let is_in = !guard!(guard!(exact::<Dict>(c!())).peek_plainly(&*present!(b!()))).is_empty();
                        finish_with!(b, TAKE_B);
                        finish_with!(c, TAKE_C);
                        branch!(u64::from(is_in) == op.data())
                    }
                    Opcode::JumpIfOrder => branch!(op.data() >> order!() & 1 != 0),
                    Opcode::JumpIfOrderConstant => {
                        let (left, right) = (register!(op.b), Raw::from_word(op.data()));
                        let order = if left.is_int() {
                            let (left, right) = (left.bits() as i64, right.bits() as i64);
                            u32::from(left >= right) + u32::from(left > right)
                        } else {
                            guard!(specialize::order(&*present!(left), &right.borrow()))
                        };
                        branch!(op.c >> order & 1 != 0)
                    }
                    Opcode::ForIter => {
                        let iterator = present!(register!(op.b));
                        if specialize::iteration(op, &iterator) {
                            continue 'dispatch;
                        }
                        if iterator.exact::<Generator>().is_none() && Reg(op.b).index() >= frame.local_names().len() {
                            match call_out!(iterator.next_item(t)) {
                                Some(item) => produce!(item.into_raw()),
                                None => {
                                    set!(op.b, Raw::EMPTY);
                                    go!(op.data())
                                }
                            }
                        }
                    }
                    Opcode::ForList => iterate!(ListIterator),
                    Opcode::ForTuple => iterate!(TupleIterator),
                    Opcode::ForRange => iterate!(RangeIterator),
                    Opcode::ForGenerator => {
                        let iterator = present!(register!(op.b));
                        let Some(generator) = iterator.exact::<Generator>() else { retry_as!(ForIter) };
                        switch_to!(guard!(Generator::enter(generator, Value::NONE, Exit::Loop, t).ok()))
                    }
                    Opcode::Unpack => {
                        let source = present!(b!());
                        guard!(source.exact::<Tuple>().filter(|tuple| tuple.items().len() == usize::from(op.c)));
                        let source = own!(source.raw(), b, TAKE_B);
                        for (index, item) in (usize::from(op.a)..).zip(source.raw().payload::<Tuple>().items()) {
                            set!(index, item.clone().into_raw());
                        }
                        needs_driver |= source.release();
                        go!(1)
                    }
                    Opcode::BuildTuple => {
                        let items = (op.b..op.b + op.c).map(|index| {
                            ptr::replace(&raw mut register!(index), Raw::EMPTY).into_owned().unwrap_or(Value::NONE)
                        });
                        frame.pc.set(pc);
                        produce!(Tuple::new(items)?.into_value().into_raw())
                    }
                    Opcode::Call => call!(usize::from(op.b) + 1, usize::from(op.c)),
                    Opcode::CallMethod => {
                        let has_receiver = usize::from(!register!(op.b + 1).is_empty());
                        call!(usize::from(op.b) + 2 - has_receiver, usize::from(op.c) + has_receiver)
                    }
                    Opcode::ListAppend => {
                        let (list, item) = (guard!(exact::<List>(register!(op.a))), present!(b!()).raw());
                        frame.pc.set(pc);
                        list.push(own!(item, b, TAKE_B), t)?;
                        go!(1)
                    }
                    Opcode::Return => {
                        let value = present!(b!()).raw();
                        let mut value = own!(value, b, TAKE_B);
                        frame.pc.set(pc);
                        let (exit, result, instance) = (frame.exit.get(), frame.result.get(), frame.instance.get());
                        if exit != Exit::Call && (exit != Exit::Initializer || !value.is_none()) {
                            return Ok(Flow::Return(value));
                        }
                        needs_driver = stack::pop(frame, t);
                        frame = running(t);
                        pc = frame.pc.get();
                        if exit == Exit::Initializer {
                            value = frame.register(Reg(instance)).take().unwrap_or(value);
                        }
                        needs_driver |=
                            frame.registers().get_unchecked(usize::from(result)).0.replace(value.into_raw()).release();
                        go!(1)
                    }
                    Opcode::Yield if op.data() != 0 => {}
                    Opcode::Yield => {
                        let value = present!(b!()).raw();
                        let value = own!(value, b, TAKE_B);
                        frame.pc.set(pc);
                        if frame.exit.get() != Exit::Loop {
                            return Ok(Flow::Yield(value));
                        }
                        Generator::suspend(frame, State::Suspended, t);
                        frame = running(t);
                        pc = frame.pc.get();
                        needs_driver =
                            frame.registers().get_unchecked(usize::from((*pc).a)).0.replace(value.into_raw()).release();
                        go!(1)
                    }
                    Opcode::Delegate => {
                        let delegate = present!(register!(op.b));
                        let generator = guard!(
                            delegate
                                .downcast::<Generator>()
                                .filter(|_| delegate.is_exactly::<Generator>() || delegate.is_exactly::<Coroutine>())
                        );
                        let sent = &Generator::of(frame).suspended.sent;
                        guard!((sent.is_empty() || generator.state() == State::Suspended).then_some(()));
                        let entered = guard!(
                            Generator::enter(generator, sent.get().unwrap_or(Value::NONE), Exit::Delegate, t).ok()
                        );
                        sent.clear();
                        switch_to!(entered)
                    }
                }
            }

            frame.pc.set(pc);
            let flow = general::execute(frame, t)?;
            if t.has_cleanup() | t.frames.is_observed {
                return Ok(flow);
            }
            match flow {
                Flow::Next => pc = pc.add(1),
                Flow::Entered => {
                    frame = running(t);
                    pc = frame.pc.get();
                }
                _ => return Ok(flow),
            }
        }
    }
}
