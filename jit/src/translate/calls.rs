//! Calls of Python functions and classes.
//!
//! Every call first gets a frame in the state alone. A small function is then translated in place. Any other has its
//! frame written, and is called through its entry pointer.

use std::collections::BTreeMap;
use std::rc::Rc;

use cranelift_codegen::ir::types::I64;
use pyweft_compiler::bytecode::{Instr, LocalKind, Operand, Reg, Source};
use pyweft_profile::{
    Access, Callee, Case, Cause, ClassGuard, Ending, INLINED_FRAME_BYTES, Kinds, Known, Parameter, PythonCall,
    ReturnTo, Shape, Site, words,
};

use super::state::{Edge, Frame, Held, Hold, Memory, Proof, Register};
use super::{Activation, Body, Emit, Translator};
use crate::emitter::Word;

const DEEPEST_INLINING: usize = 4;
/// Only a function that has run at most so many instructions is inlined.
const LONGEST_INLINED: usize = 60;

/// Nothing is inlined once the unit has this many instructions of IR, which leaves room for the rest of the root.
const MOST_IR_TO_INLINE: usize = super::MOST_IR / 4;

#[derive(Clone, Copy)]
pub enum Argument {
    Operand(Operand),
    Value(Held),
}

/// A call whose guards have passed.
struct Admitted {
    body: Rc<Body>,
    is_inlined: bool,
    /// The registers that no argument fills, by index.
    others: Vec<(usize, Held)>,
}

impl Translator<'_> {
    pub(super) fn call(&mut self, to: Reg, base: Reg, count: u16, is_method: bool, site: &Site) -> Emit {
        // A built-in that has been both kinds of callee is tried the quicker way first.
        let mut cases: Vec<&Case> = site.cases.iter().collect();
        cases.sort_by_key(|case| matches!(case, Case::Call { callee: Callee::Native(..), .. }));
        self.try_each(cases, |this, case| {
            let Case::Call { callee, has_receiver } = case else { return this.miss() };
            if is_method {
                let receiver = this.get(base.plus(1));
                this.expect(receiver, if *has_receiver { Kinds::PRESENT } else { Kinds::EMPTY })?;
            }
            let first = base.plus(1 + u16::from(is_method && !has_receiver));
            let operands: Vec<_> =
                (0..count + u16::from(*has_receiver)).map(|it| Operand::take(first.plus(it))).collect();
            let (called, arguments) = (this.get(base), operands.iter().copied().map(Argument::Operand));
            match callee {
                Callee::Function(call) => {
                    let admitted = this.admit(call, called, &operands)?;
                    let function = this.take(base);
                    this.enter(
                        admitted,
                        call,
                        function,
                        arguments.collect(),
                        ReturnTo { result: to.0, ending: Ending::Call },
                    )
                }
                Callee::Bound(call) => {
                    let method = this.expect_native(called, this.classes.bound_method)?;
                    let [function, receiver] = [this.layout.bound_function, this.layout.bound_receiver]
                        .map(|offset| Held::new(this.e.load(method, offset), Shape::of(Kinds::PRESENT), Hold::Fragile));
                    let admitted = this.admit(call, function, &operands)?;
                    this.spend(&[Operand::take(base)]);
                    let arguments = [Argument::Value(receiver)].into_iter().chain(arguments).collect();
                    this.enter(admitted, call, function, arguments, ReturnTo { result: to.0, ending: Ending::Call })
                }
                Callee::Class { metaclass, class, initializer } => {
                    this.instantiate(to, base, [*metaclass, *class], initializer.as_ref(), &operands)
                }
                &Callee::Intrinsic(word, intrinsic) => {
                    this.expect_immortal(called, word)?;
                    this.intrinsic(intrinsic, to, base, &operands, site)
                }
                &Callee::Native(word, function) => {
                    this.expect_immortal(called, word)?;
                    this.call_native(function, (first, None), (to, base), &operands)
                }
                &Callee::BoundNative(definition, function) => {
                    let method = this.expect_native(called, this.classes.builtin)?;
                    let (actual, receiver) = (
                        this.e.load(method, this.layout.builtin_definition),
                        this.e.load(method, this.layout.builtin_receiver),
                    );
                    this.guard_equal(actual, definition)?;
                    let receiver = Held::new(this.guard_nonzero(receiver)?, Shape::of(Kinds::PRESENT), Hold::Fragile);
                    this.call_native(function, (first, Some(receiver)), (to, base), &operands)
                }
                &Callee::Constructor(word) => {
                    this.expect_immortal(called, word)?;
                    let class = Held::new(word.into(), Shape::of(Kinds::OBJECT), Hold::Free);
                    this.call_native(this.construct, (first, Some(class)), (to, base), &operands)
                }
            }
        })
    }

    /// Calls a function that no register has, as for a property.
    pub(super) fn call_python(&mut self, call: &PythonCall, function: Held, arguments: &[Argument], to: Reg) -> Emit {
        let operands =
            arguments.iter().filter_map(|it| if let Argument::Operand(operand) = it { Some(*operand) } else { None });
        let admitted = self.admit(call, function, &operands.collect::<Vec<_>>())?;
        self.enter(admitted, call, function, arguments.to_vec(), ReturnTo { result: to.0, ending: Ending::Call })
    }

    /// Inlines the left operand's method for a binary operator. It misses if the method is too long for that.
    pub(super) fn call_operator(
        &mut self,
        to: Reg,
        operands: [Operand; 2],
        class: ClassGuard,
        access: &Access,
    ) -> Emit {
        let Access::Operator { function, call, right: other_class } = access else { return self.miss() };
        let left = self.read(operands[0]);
        self.expect_class(left, class)?;
        let right = self.read(operands[1]);
        match *other_class {
            Some(class) => _ = self.expect_class(right, class)?,
            None => _ = self.expect(right, Kinds::NON_OBJECT)?,
        }
        let function = self.constant(*function, Hold::Stable)?;
        let admitted = self.admit(call, function, &operands)?;
        if !admitted.is_inlined {
            return self.miss();
        }
        let lend = |operand: Operand| match operand.source() {
            Source::Take(register) => Argument::Operand(Operand::keep(register)),
            _ => Argument::Operand(operand),
        };
        self.enter(
            admitted,
            call,
            function,
            operands.map(lend).into(),
            ReturnTo { result: to.0, ending: Ending::Operator },
        )
    }

    fn instantiate(
        &mut self,
        to: Reg,
        base: Reg,
        [metaclass, guard]: [ClassGuard; 2],
        initializer: Option<&(Known, PythonCall)>,
        operands: &[Operand],
    ) -> Emit {
        let called = self.get(base);
        let class = self.expect_class(called, metaclass)?;
        let version = self.peek(class, self.layout.class_version);
        self.guard_equal(version, guard.version)?;
        let is_abstract = self.e.load_byte(class, self.layout.class_is_abstract);
        self.guard_equal(is_abstract, 0)?;
        let admit = |(function, call): &(Known, PythonCall)| {
            let function = self.constant(*function, Hold::Stable)?;
            self.admit(call, function, operands).map(|admitted| (admitted, function))
        };
        let admitted = initializer.map(admit).transpose()?;
        let word = self.ask(self.helpers.new_instance, &[class])?;
        let proofs = [
            Proof::Version(word, guard.version),
            Proof::LacksDict(word),
            Proof::Local(word),
            Proof::EmptyFrom(word, 0),
        ];
        self.state.proofs.extend(proofs);
        let instance = Held::new(word, Shape::of(Kinds::OBJECT), Hold::Owned);
        let (Some((admitted, function)), Some((_, call))) = (admitted, initializer) else {
            return self.produce_from(&[Operand::take(base)], to, instance);
        };
        self.set(base, instance);
        let arguments =
            [Argument::Value(instance.lent())].into_iter().chain(operands.iter().copied().map(Argument::Operand));
        self.enter(
            admitted,
            call,
            function,
            arguments.collect(),
            ReturnTo { result: to.0, ending: Ending::Initializer(base.0) },
        )
    }

    fn can_inline(&self, body: &Body) -> bool {
        let code = body.code();
        let repeats = |(site, instruction): (&Site, &Instr)| site.has_run && matches!(instruction, Instr::Loop { .. });
        let serial = body.profile.code.serial;
        let recursions = self.activations.iter().filter(|outer| outer.body.profile.code.serial == serial).count();
        let room = INLINED_FRAME_BYTES as i32 - self.next_offset() - self.size_of_frame(code.register_count.into());
        body.sites.first().is_some_and(|first| first.has_run)
            && self.level() < DEEPEST_INLINING
            && self.e.function.dfg.num_insts() < MOST_IR_TO_INLINE
            && recursions < 2
            && room >= 0
            && body.run_count() <= (LONGEST_INLINED >> self.level().saturating_sub(1)).min(self.budget)
            && !body.sites.iter().zip(&code.instructions).any(repeats)
            && code.locals.iter().all(|local| local.kind != LocalKind::Cell)
    }

    /// Leaves to the interpreter, which needs no machine stack for a call, if compiled code has had its share.
    pub(super) fn expect_stack_room(&mut self) {
        let (floor, here) = (self.e.load(self.thread, self.layout.thread_stack_floor), self.e.stack_pointer());
        let has_room = self.e.is_below(floor, here);
        self.exit_unless(has_room, Cause::Handover);
    }

    /// Leaves to the interpreter unless the recursion limit allows so many more frames than the thread has now.
    fn expect_depth(&mut self, more: usize) {
        let depth = self.e.load(self.thread, self.layout.thread_depth);
        let address = self.e.load(self.thread, self.layout.thread_recursion_limit);
        let (deepest, limit) = (self.e.add(depth, more as u64 - 1), self.e.load(address, 0));
        let fits = self.e.is_below(deepest, limit);
        self.exit_unless(fits, Cause::Handover);
    }

    /// Emits every guard of a call, and loads what it needs besides the arguments.
    fn admit(&mut self, call: &PythonCall, function: Held, operands: &[Operand]) -> Emit<Admitted> {
        let Some(profile) = call.profile.upgrade() else { return self.miss() };
        let (layout, serial) = (self.layout, profile.code.serial);
        let function = self.expect_native(function, self.classes.function)?;
        self.once(Proof::Code(function, serial), |this| {
            let code = this.peek(function, layout.function_code);
            let actual = this.e.load(code, layout.code_serial);
            this.guard_equal(actual, serial)
        })?;
        for operand in operands {
            let value = self.read(*operand);
            if value.hold == Hold::Unboxed {
                self.expect_value(value)?
            } else {
                self.expect(value, Kinds::PRESENT)?
            };
        }
        let copy = || Rc::new(Body { sites: profile.snapshot().unwrap_or_default(), profile });
        let body = self.callees.entry(serial).or_insert_with(copy).clone();
        let mut others = self.load_defaults(call, function)?;
        others.extend(self.load_closure(&body, function)?);
        let is_inlined = self.can_inline(&body);
        if is_inlined {
            self.poll();
            if !self.has_proof(Proof::Depth) {
                self.expect_depth(DEEPEST_INLINING + 1);
                self.prove(Proof::Depth);
            }
        } else {
            if !self.has_proof(Proof::Depth) {
                self.expect_depth(self.activations.len() - self.state.pushed_count() + 1);
            }
            self.expect_stack_room();
            let size = self.size_of_frame(body.code().register_count.into());
            let end = self.e.add(self.base.0, self.base.1 + self.next_offset() + size);
            let limit = self.e.load(self.thread, layout.thread_limit);
            let overflows = self.e.is_below(limit, end);
            self.exit_unless(!overflows, Cause::Handover);
        }
        Ok(Admitted { body, is_inlined, others })
    }

    fn load_defaults(&mut self, call: &PythonCall, function: Word) -> Emit<Vec<(usize, Held)>> {
        let (layout, mut tuple, mut defaults) = (self.layout, None, Vec::new());
        for (register, parameter) in call.parameters.iter().enumerate() {
            let word = match *parameter {
                Parameter::Argument(_) | Parameter::Rest { .. } | Parameter::NoKeywords => continue,
                Parameter::Default { index, count } => {
                    if tuple.is_none() {
                        let held = self.peek_object(function, layout.function_defaults)?;
                        let word = self.expect_native(held, self.classes.tuple)?;
                        let len = self.e.load(word, layout.tuple_len);
                        self.guard_equal(len, u64::from(count))?;
                        tuple = Some(word);
                    }
                    self.e.load(tuple.expect("it has just been loaded"), layout.tuple_items + 8 * i32::from(index))
                }
                Parameter::KeywordDefault(name) => {
                    let held = self.peek_object(function, layout.function_keyword_defaults)?;
                    let dict = self.expect_native(held, self.classes.dict)?;
                    let word = self.ask(self.helpers.peek_entry, &[dict, name.into()])?;
                    let is_absent = self.e.equals(word, words::ABSENT);
                    self.guard(!is_absent).map(|()| word)?
                }
            };
            defaults.push((register, Held::new(word, Shape::of(Kinds::PRESENT), Hold::Fragile)));
        }
        Ok(defaults)
    }

    /// The free variables' cells. Code that has cells of its own gets both kinds from a helper instead.
    fn load_closure(&mut self, body: &Body, function: Word) -> Emit<Vec<(usize, Held)>> {
        let locals = &body.code().locals;
        let count = locals.iter().filter(|local| local.kind == LocalKind::Free).count();
        if count == 0 || locals.iter().any(|local| local.kind == LocalKind::Cell) {
            return Ok(Vec::new());
        }
        let closure = self.e.load(function, self.layout.function_closure);
        self.guard_nonzero(closure)?;
        let len = self.e.load(closure, self.layout.tuple_len);
        self.guard_equal(len, count as u64)?;
        let cell = |index: usize| {
            let word = self.e.load(closure, self.layout.tuple_items + 8 * index as i32);
            (locals.len() - count + index, Held::new(word, Shape::of(Kinds::PRESENT), Hold::Fragile))
        };
        Ok((0..count).map(cell).collect())
    }

    /// Makes the call's frame, and ends the instruction with the call.
    fn enter(
        &mut self,
        admitted: Admitted,
        call: &PythonCall,
        function: Held,
        arguments: Vec<Argument>,
        to: ReturnTo,
    ) -> Emit {
        let Admitted { body, is_inlined, others } = admitted;
        let value_of = |argument| match argument {
            Argument::Operand(operand) => self.consume(operand),
            Argument::Value(value) => value,
        };
        let arguments: Vec<Held> = arguments.into_iter().map(value_of).collect();
        let mut values = vec![Held::empty(); body.code().register_count.into()];
        for (register, parameter) in call.parameters.iter().enumerate() {
            values[register] = match *parameter {
                Parameter::Argument(index) => arguments[usize::from(index)],
                Parameter::Rest { first, end } => self.gather(&arguments[first.into()..end.into()]),
                Parameter::NoKeywords => Held::new(
                    self.e.call(self.helpers.new_dict, &[]),
                    Shape::instance_of(self.classes.dict),
                    Hold::Owned,
                ),
                Parameter::Default { .. } | Parameter::KeywordDefault(_) => continue,
            };
        }
        others.into_iter().for_each(|(register, value)| values[register] = value);
        values.push(Held { shape: Shape::instance_of(self.classes.function), ..function });
        let registers = values.into_iter().map(|value| Register { value, memory: Memory::Dangling }).collect();
        self.state.frames.push(Frame { registers, is_pushed: false });
        let (offset, edges) = (self.next_offset(), BTreeMap::new());
        self.activations.push(Activation {
            body: body.clone(),
            offset,
            to: is_inlined.then_some(to),
            position: 0,
            edges,
        });
        // As in the interpreter, a finaliser that dropping the callee sets off runs at the next poll.
        self.run_drops(None);
        if !is_inlined {
            return self.call_entry(&body, to);
        }
        (self.budget, self.inlined_count) = (self.budget - body.run_count(), self.inlined_count + 1);
        let attempt = std::mem::take(&mut self.attempt);
        let edge = Edge { block: self.e.block, state: std::mem::take(&mut self.state) };
        self.activation_mut().edges.insert(0, vec![edge]);
        self.translate_activation();
        self.activations.pop();
        self.attempt = attempt;
        self.attempt.has_succeeded = true;
        Ok(())
    }

    /// The tuple for `*args`.
    fn gather(&mut self, arguments: &[Held]) -> Held {
        let own = |argument: &Held| {
            let value = self.boxed(*argument);
            self.owned(value).bits()
        };
        let items: Vec<Word> = arguments.iter().map(own).collect();
        self.e.spill(&items);
        let arguments = [self.e.address_of_spilled(), (items.len() as u64).into()];
        Held::new(self.e.call(self.helpers.new_rest, &arguments), Shape::instance_of(self.classes.tuple), Hold::Owned)
    }

    /// Calls the innermost frame's machine code, and pops that frame.
    fn call_entry(&mut self, body: &Body, to: ReturnTo) -> Emit {
        self.escape();
        let (level, frame) = (self.level(), self.frame_pointer(self.level()));
        if body.code().locals.iter().any(|local| local.kind == LocalKind::Cell) {
            self.e.call(self.helpers.set_up_cells, &[frame]);
        }
        let entry = self.peek(body.profile.code.entry.into(), 0);
        let returned = self.e.call_address(entry, &[self.thread, frame, 0.into()]);
        let (done, unfinished, has_stopped) = (self.e.new_block(), self.e.new_cold_block(), self.e.is_zero(returned));
        let result = Held::new(self.e.add_parameter(done, I64).into(), Shape::of(Kinds::PRESENT), Hold::Owned);
        self.e.jump_if(has_stopped, unfinished, &[]);
        // The caller drops the function, since that may free the callee's machine code.
        let function = self.function();
        self.set_running(level - 1, -1);
        self.decrement(function, |_| ());
        self.e.jump(done, &[returned]);
        self.e.block = unfinished;
        let finished = self.e.call(self.helpers.finish_call, &[self.thread]);
        self.leave_if_zero(finished);
        self.e.fall_into(done, &[finished]);
        self.activations.pop();
        self.state.frames.pop();

        let result = match to.ending {
            Ending::Initializer(instance) => {
                let (initialized, is_none) = (self.e.new_block(), self.e.equals(result.bits(), words::NONE));
                self.e.jump_if(is_none, initialized, &[]);
                self.e.function.layout.set_cold(self.e.block);
                self.e.call(self.helpers.refuse_result, &[self.thread, result.bits()]);
                self.leave();
                self.e.block = initialized;
                self.take(Reg(instance))
            }
            Ending::Call => result,
            Ending::Operator => unreachable!("an operator's method is always inlined"),
        };
        self.resume_at(self.position() + 1, Some((Reg(to.result), result)))
    }
}
