//! Loops: their heads, and the steps of `for`.
//!
//! The profile gives each register's shape at a loop's head. Every edge guards that, so the body is translated once.

use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{Block, Opcode};
use pyweft_compiler::bytecode::{Instr, Label, Operand, Reg};
use pyweft_profile::{Case, Cause, Kinds, Shape, Site, words};

use super::containers::native_classes;
use super::guards::rounded;
use super::merge::Carrier;
use super::state::{Edge, Frame, Held, Hold, Memory, Proof, Register, State};
use super::{Attempt, Emit, Translator};
use crate::analysis::used_in;
use crate::emitter::Word;

/// What every edge into a loop's head must bring.
#[derive(Clone)]
pub struct Head {
    block: Block,
    registers: Vec<(Shape, Carrier)>,
    revision: u16,
}

impl Translator<'_> {
    /// Goes on at the head of one of the root's loops. The first edge is the one from the interpreter.
    pub(super) fn enter_loop(&mut self, edges: Vec<Edge>, site: &Site) {
        let (body, position) = (self.body(), self.position());
        let repeats = |instruction: &Instr| *instruction == Instr::Loop { head: Label(position) };
        let end = body.code().instructions.iter().rposition(repeats).unwrap_or(0).max(position as usize);
        let (read, written) = used_in(body.code(), position as usize..=end);
        let (block, live) = (self.e.new_block(), self.analysis.live[position as usize]);
        let (mut plan, mut registers) = (Vec::new(), Vec::new());
        for (index, seen) in site.registers.iter().enumerate() {
            // An edge that is known to bring something else, such as the first pass of a loop, has not been recorded yet.
            let known = edges[1..].iter().map(|edge| edge.state.frames[0].registers[index].value.shape);
            let seen = known.filter(|known| !known.kinds.meets(seen.kinds)).fold(*seen, Shape::join);
            let shape = match (live.has(index) && read.has(index), written.has(index)) {
                (true, _) if seen.kinds == Kinds::OBJECT => seen,
                (true, _) => Shape::of(rounded(seen.kinds)),
                (false, true) if !seen.may_be_object() => Shape::of(Kinds::NON_OBJECT),
                (false, _) => self.any_shape(position, index),
            };
            let shape = Shape { kinds: shape.kinds & self.any_shape(position, index).kinds, ..shape };
            let mut register = Register::in_frame(shape);
            let carrier = match shape.kinds {
                Kinds::INT if written.has(index) => Carrier::WordParameter,
                Kinds::FLOAT if written.has(index) => Carrier::FloatParameter,
                _ => Carrier::Frame,
            };
            match carrier {
                Carrier::WordParameter => register.value.word = Some(self.e.add_parameter(block, I64).into()),
                Carrier::FloatParameter => register.value.float = Some(self.e.add_parameter(block, F64)),
                Carrier::Frame | Carrier::Nothing => {}
            }
            register.memory = if carrier == Carrier::Frame { Memory::Current } else { Memory::Harmless };
            plan.push((shape, carrier));
            registers.push(register);
        }
        registers.push(Register::in_frame(Shape::instance_of(self.classes.function)));
        let head = Head { block, registers: plan, revision: site.revision };
        for edge in edges {
            self.follow(edge);
            self.jump_to_head(&head);
        }
        self.heads.insert(position, head);
        let state = State { frames: vec![Frame { registers, is_pushed: true }], proofs: Vec::new() };
        self.follow(Edge { block, state });
    }

    /// Ends the current block. The current position must be the head's, for the exits.
    fn jump_to_head(&mut self, head: &Head) {
        let outer = std::mem::take(&mut self.attempt);
        _ = self.conform(head);
        let Attempt { misses, .. } = std::mem::replace(&mut self.attempt, outer);
        self.exit_from(misses, Cause::Guard(head.revision));
    }

    fn conform(&mut self, head: &Head) -> Emit {
        for (register, &(shape, carrier)) in (0..).map(Reg).zip(&head.registers) {
            let value = self.register(register).value;
            if value.hold == Hold::Unboxed {
                self.expect_value(value)?;
            }
            if value.shape.join(shape) != shape || carrier != Carrier::Frame {
                let value = self.get(register);
                // The head's shape may be narrower than any one test, where the bytecode rules out an object.
                self.expect_shape(value, Shape { kinds: rounded(shape.kinds), ..shape })?;
            }
            if carrier == Carrier::FloatParameter {
                let value = self.get(register);
                self.expect_float(value)?;
            }
        }
        let mut arguments = Vec::new();
        for (index, &(_, carrier)) in head.registers.iter().enumerate() {
            if self.state.frames[0].registers[index].memory == Memory::Dangling {
                self.write_back(0, index);
            }
            arguments.extend(self.carry(0, index, carrier, Hold::Free));
        }
        self.e.jump(head.block, &arguments);
        Ok(())
    }

    pub(super) fn repeat(&mut self, head: Label) -> Emit {
        let Some(known) = self.heads.get(&head.0).filter(|_| self.level() == 0).cloned() else { return self.miss() };
        // Each pass polls, even one that has no call in it.
        self.state.proofs.retain(|proof| *proof != Proof::Polled);
        self.poll();
        let position = std::mem::replace(&mut self.activation_mut().position, head.0);
        self.jump_to_head(&known);
        self.activation_mut().position = position;
        Ok(())
    }

    /// Whether the class's instances are their own iterators.
    fn is_iterator(&self, class: u64) -> bool {
        let classes = self.classes;
        [classes.generator, classes.enumerate, classes.list_iterator, classes.tuple_iterator, classes.range_iterator]
            .contains(&class)
    }

    pub(super) fn get_iterator(&mut self, to: Reg, iterable: Operand, site: &Site) -> Emit {
        self.try_each(native_classes(site), |this, class| {
            let held = if this.is_iterator(class) { this.read(iterable) } else { this.miss()? };
            this.expect_native(held, class)?;
            let iterator = this.consume(iterable);
            this.produce(to, iterator)
        })
    }

    pub(super) fn begin_loop(&mut self, to: Reg, cursor: Reg, iterable: Operand, site: &Site) -> Emit {
        self.try_each(native_classes(site), |this, class| {
            let held = this.read(iterable);
            let source = this.expect_native(held, class)?;
            let first = if class == this.classes.range {
                let start = Held::inline(this.e.load(source, this.layout.range_start), Kinds::PRESENT);
                this.expect(start, Kinds::INT)?
            } else if class == this.classes.list || class == this.classes.tuple {
                Held::inline(words::int(0), Kinds::INT)
            } else if this.is_iterator(class) {
                Held::empty()
            } else {
                this.miss()?
            };
            let source = this.consume(iterable);
            this.set(cursor, first);
            this.produce(to, source)
        })
    }

    pub(super) fn step_loop(&mut self, to: Reg, iterator: Reg, cursor: Reg, exit: Label, site: &Site) -> Emit {
        self.try_each(&site.cases, |this, case| {
            let class = match *case {
                Case::Native(class) => class,
                Case::Enumerated(class) => return this.step_enumerate(iterator, class, exit, site),
                _ => this.miss()?,
            };
            let (classes, held) = (this.classes, this.get(iterator));
            let source = this.expect_native(held, class)?;
            if class == classes.generator {
                this.expect_stack_room();
                return this.advance(this.helpers.resume, to, iterator, exit);
            }
            let ended = this.e.new_block();
            let leave_loop = |this: &mut Self| {
                this.spend(&[Operand::take(iterator)]);
                this.jump(exit)
            };
            if class == classes.range_iterator {
                this.end_aside(ended, leave_loop);
                let item = this.step_counter(source, ended)?;
                return this.produce(to, item);
            } else if class == classes.list_iterator || class == classes.tuple_iterator {
                this.end_aside(ended, |this| {
                    this.ask(this.helpers.end_iteration, &[source]).and_then(|_| leave_loop(this))
                });
                let item = this.step_iterator(source, class, ended, site)?;
                return this.produce(to, item);
            }
            this.end_aside(ended, leave_loop);
            let place = if [classes.list, classes.tuple, classes.range].contains(&class) {
                this.get(cursor)
            } else {
                this.miss()?
            };
            let place = this.expect_int(place)?;
            let (item, next) = if class == classes.range {
                (Held::inline(place, Kinds::INT), this.step_range(source, place, ended)?)
            } else {
                let index = this.e.shift_right(place, 1);
                (this.step_sequence(source, class, index, ended, site)?, this.e.add(place, 2))
            };
            this.set(cursor, Held::inline(next, Kinds::INT));
            this.produce(to, item)
        })
    }

    /// Does the `Unpack` that follows too, and so makes no tuple.
    fn step_enumerate(&mut self, iterator: Reg, class: u64, exit: Label, site: &Site) -> Emit {
        let (layout, held, position) = (self.layout, self.get(iterator), self.position());
        let Instr::Unpack { first, .. } = self.body().code().instructions[position as usize + 1] else {
            return self.miss();
        };
        let counted = self.expect_native(held, self.classes.enumerate)?;
        let source = Held::new(self.e.load(counted, layout.enumerate_source), Shape::of(Kinds::PRESENT), Hold::Fragile);
        let source = self.expect_native(source, class)?;
        self.expect_local(source)?;
        let start = Held::inline(self.e.load(counted, layout.enumerate_start), Kinds::PRESENT);
        let (start, taken) = (self.expect_int(start)?, self.e.load(counted, layout.enumerate_taken));
        let doubled = self.e.shift_left(taken, 1);
        let (count, ended) = (self.checked(Opcode::SaddOverflow, start, doubled)?, self.e.new_block());
        self.end_aside(ended, |this| {
            this.ask(this.helpers.end_iteration, &[source])?;
            this.spend(&[Operand::take(iterator)]);
            this.jump(exit)
        });
        let (item, more) = (self.step_iterator(source, class, ended, site)?, self.e.add(taken, 1));
        self.e.store(counted, layout.enumerate_taken, more);
        self.set(first, Held::inline(count, Kinds::INT));
        self.set(first.plus(1), item);
        self.go_to(position + 2)
    }

    /// Steps the iterator of a range. This and the next three jump to `ended` if there is no item.
    fn step_counter(&mut self, iterator: Word, ended: Block) -> Emit<Held> {
        let layout = self.layout;
        let (index, length) = (self.peek(iterator, layout.counter_index), self.e.load(iterator, layout.counter_length));
        let is_within = self.e.is_less(index, length);
        self.e.jump_if(!is_within, ended, &[]);
        let (start, step) = (self.e.load(iterator, layout.counter_start), self.e.load(iterator, layout.counter_step));
        let distance = self.e.multiply(index, step);
        let number = self.e.add(start, distance);
        let (doubled, next) = (self.checked(Opcode::SaddOverflow, number, number)?, self.e.add(index, 1));
        self.e.store(iterator, layout.counter_index, next);
        Ok(Held::inline(self.e.add(doubled, 1), Kinds::INT))
    }

    /// Steps the iterator of a list or a tuple.
    fn step_iterator(&mut self, iterator: Word, class: u64, ended: Block, site: &Site) -> Emit<Held> {
        let (class, (sequence, position)) = match class == self.classes.list_iterator {
            true => (self.classes.list, self.layout.list_iterator),
            false => (self.classes.tuple, self.layout.tuple_iterator),
        };
        let (sequence, index) = (self.e.load(iterator, sequence), self.peek(iterator, position));
        let (item, next) = (self.step_sequence(sequence, class, index, ended, site)?, self.e.add(index, 1));
        self.e.store(iterator, position, next);
        Ok(item)
    }

    /// The range's item after `place`.
    fn step_range(&mut self, range: Word, place: Word, ended: Block) -> Emit<Word> {
        let (stop, step) = (self.e.load(range, self.layout.range_stop), self.e.load(range, self.layout.range_step));
        let both = Held::inline(self.e.and(stop, step), Kinds::ANY);
        self.expect(both, Kinds::INT)?;
        let (within, descending, descends) = (self.e.new_block(), self.e.new_block(), self.e.is_less(step, 0));
        self.e.jump_if(descends, descending, &[]);
        for (block, [lower, upper]) in [(self.e.block, [place, stop]), (descending, [stop, place])] {
            self.e.block = block;
            let is_within = self.e.is_less(lower, upper);
            self.e.jump_if(!is_within, ended, &[]);
            self.e.jump(within, &[]);
        }
        self.e.block = within;
        let doubled = self.e.subtract(step, 1);
        self.checked(Opcode::SaddOverflow, place, doubled)
    }

    /// The item of a list or a tuple.
    fn step_sequence(&mut self, source: Word, class: u64, index: Word, ended: Block, site: &Site) -> Emit<Held> {
        let is_list = class == self.classes.list;
        let (items, limit) = if is_list { self.buffer_of(source) } else { (source, self.size_of(source, class)?) };
        let is_within = self.e.is_below(index, limit);
        self.e.jump_if(!is_within, ended, &[]);
        let slot = self.word_at(items, index);
        if !is_list {
            let item = self.e.load(slot, self.layout.tuple_items);
            return self.borrow(item, site);
        }
        let item = self.peek(slot, 8);
        let is_past_end = self.e.is_zero(item);
        self.e.jump_if(is_past_end, ended, &[]);
        self.borrow_peeked(item, site)
    }

    /// Ends a `ForIter` with an escape to a helper that gives the next item.
    pub(super) fn advance(&mut self, helper: usize, to: Reg, iterator: Reg, exit: Label) -> Emit {
        // Only a temporary is sure to keep the iterator alive while it runs.
        if iterator.index() < self.body().code().locals.len() || exit.0 <= self.position() {
            return self.miss();
        }
        let source = self.get(iterator).bits();
        self.escape();
        let item = self.e.call(helper, &[self.thread, source]);
        self.leave_if_zero(item);
        let (ended, is_absent) = (self.e.new_block(), self.e.equals(item, words::ABSENT));
        self.e.jump_if(is_absent, ended, &[]);
        self.end_aside(ended, |this| this.resume_at(exit.0, Some((iterator, Held::empty()))));
        self.resume_at(self.position() + 1, Some((to, Held::new(item, Shape::of(Kinds::PRESENT), Hold::Owned))))
    }
}
