//! Calls of native functions. Compiled code does the work of the commonest itself, with no escape.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::I64;
use pyweft_compiler::bytecode::{Instr, Operand, Reg};
use pyweft_profile::{Intrinsic, Kinds, Shape, Site, words};

use super::arithmetic::{likely, number_kinds};
use super::state::{Held, Hold, Register};
use super::{Emit, Translator};
use crate::emitter::{Test, Word};

/// Every float of smaller magnitude truncates to an inline integer.
const INLINE_LIMIT: f64 = (1_u64 << 61) as f64;

impl Translator<'_> {
    /// Calls a Rust function with the arguments from `first` on. A receiver takes the register before those, which is the
    /// callee's or an empty one.
    pub(super) fn call_native(
        &mut self,
        function: u64,
        (first, receiver): (Reg, Option<Held>),
        (to, base): (Reg, Reg),
        operands: &[Operand],
    ) -> Emit {
        operands.iter().try_for_each(|operand| self.read_word(*operand).map(drop))?;
        let registers = first.index() - usize::from(receiver.is_some())..first.index() + operands.len();
        self.spend(&[Operand::take(base)]);
        if let Some(receiver) = receiver {
            self.set(Reg(first.0 - 1), receiver);
        }
        self.run_drops(None);
        self.escape();
        let body = self.body();
        let names = match body.code().instructions[self.position() as usize] {
            Instr::CallKeywords { names, .. } => body.profile.code.constants[names.0 as usize].word,
            _ => words::EMPTY,
        };
        let (frame, offset) = self.address_of_frame(self.level());
        let address = self.e.add(frame, offset + self.size_of_frame(registers.start));
        let arguments = [self.thread, function.into(), address, (registers.len() as u64).into(), names.into()];
        let result = self.e.call(self.helpers.call_native, &arguments);
        self.leave_if_zero(result);
        registers.for_each(|index| *self.register(Reg(index as u16)) = Register::dead());
        self.resume_at(self.position() + 1, Some((to, Held::new(result, Shape::of(Kinds::PRESENT), Hold::Owned))))
    }

    /// Ends a call whose callee, in `base`, is known to be this built-in.
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        to: Reg,
        base: Reg,
        operands: &[Operand],
        site: &Site,
    ) -> Emit {
        let finish = |this: &mut Self, result: Held| {
            let result = this.fit(to, result)?;
            this.take(base);
            this.produce_from(operands, to, result)
        };
        let result = match (intrinsic, operands) {
            (Intrinsic::Len, &[object]) => self.length(object, site)?,
            (Intrinsic::IsInstance, &[object, classes]) => {
                let is_instance = self.is_instance(object, classes)?;
                Held::inline(self.e.select(is_instance, words::TRUE, words::FALSE), Kinds::BOOL)
            }
            (Intrinsic::Type, &[object]) => {
                let kinds = likely(self.read(object), site.inputs[0]);
                let choices = [Kinds::OBJECT, Kinds::INT, Kinds::NONE, Kinds::FLOAT, Kinds::BOOL];
                return self.try_each(choices.into_iter().filter(|kind| kinds.meets(*kind)), |this, kind| {
                    let class = this.type_of(object, kind)?;
                    finish(this, class)
                });
            }
            (Intrinsic::Range, [_, ..]) if operands.len() <= 3 => self.range(operands)?,
            (Intrinsic::Ord, &[text]) => self.ord(text)?,
            (Intrinsic::Real(function), &[number]) => self.real_function(function, number)?,
            (Intrinsic::DictGet, &[dict, key, ref default @ ..]) if default.len() <= 1 => {
                self.dict_get(dict, key, default.first().copied(), site)?
            }
            (Intrinsic::ListAppend, &[list, value]) => {
                return self.append(list, value, &|this| {
                    this.take(base);
                    this.produce(to, this.none())
                });
            }
            (Intrinsic::Min | Intrinsic::Max, &[first, second]) => {
                let pairs = self.number_pairs([first, second], site).into_iter().filter(|[left, right]| left == right);
                return self.try_each(pairs, |this, [kind, _]| {
                    let result = this.extreme(intrinsic == Intrinsic::Max, [first, second], kind)?;
                    finish(this, result)
                });
            }
            (Intrinsic::Int | Intrinsic::Float | Intrinsic::Abs | Intrinsic::Sqrt, &[number]) => {
                let kinds = likely(self.read(number), site.inputs[0]);
                return self.try_each(number_kinds(kinds), |this, kind| {
                    let result = this.of_number(intrinsic, number, kind)?;
                    finish(this, result)
                });
            }
            _ => self.miss()?,
        };
        finish(self, result)
    }

    fn length(&mut self, operand: Operand, site: &Site) -> Emit<Held> {
        let (value, classes) = (self.read(operand), self.classes);
        let class = if value.shape.class == 0 { site.inputs[0].class } else { value.shape.class };
        if !site.has_other && [classes.list, classes.tuple, classes.dict, classes.bytes].contains(&class) {
            let object = self.expect_native(value, class)?;
            let size = self.size_of(object, class)?;
            return Ok(self.tag(size));
        }
        let word = self.read_word(operand)?;
        Ok(Held::inline(self.ask(self.helpers.length, &[word])?, Kinds::INT))
    }

    /// The class of every value of one inline kind.
    fn class_of_kind(&self, kinds: Kinds) -> Option<u64> {
        let classes = self.classes;
        let table = [
            (Kinds::INT, classes.int),
            (Kinds::FLOAT, classes.float),
            (Kinds::NONE, classes.none),
            (Kinds::BOOL, classes.bool),
        ];
        table.into_iter().find(|(kind, _)| *kind == kinds).map(|(_, class)| class)
    }

    fn is_instance(&mut self, object: Operand, classes: Operand) -> Emit<Test> {
        let (word, named) = (self.read_word(object)?, self.read_word(classes)?);
        let value = self.read(object);
        let known =
            self.class_of_kind(value.shape.kinds).or((value.shape.kinds == Kinds::OBJECT).then_some(value.shape.class));
        if known.is_some_and(|class| named == (class + words::POINTER_TAG).into()) {
            return Ok(Test::Known(true));
        }
        // An instance of exactly the class needs no search, whatever its metaclass would say.
        let (done, searching, is_object) = (self.e.new_block(), self.e.new_block(), self.is_object(value));
        let answer = self.e.add_parameter(done, I64);
        for (kind, class) in [(Kinds::INT, self.classes.int), (Kinds::FLOAT, self.classes.float)] {
            if named == (class + words::POINTER_TAG).into() {
                let is_inline = self.is_among(value, kind);
                self.e.jump_if(is_inline, done, &[words::TRUE.into()]);
            }
        }
        self.e.jump_if(!is_object, searching, &[]);
        let class = self.class_value_of(value).bits();
        let is_exact = self.e.equals(class, named);
        self.e.jump_if(is_exact, done, &[words::TRUE.into()]);
        self.e.fall_into(searching, &[]);
        let searched = self.ask(self.helpers.is_instance, &[word, named])?;
        self.e.fall_into(done, &[searched]);
        Ok(self.e.equals(answer, words::TRUE))
    }

    fn type_of(&mut self, operand: Operand, kind: Kinds) -> Emit<Held> {
        let value = self.read(operand);
        let value = self.expect(value, kind)?;
        Ok(match self.class_of_kind(kind) {
            Some(class) => Held::new((class + words::POINTER_TAG).into(), Shape::of(Kinds::OBJECT), Hold::Free),
            None => self.class_value_of(value),
        })
    }

    fn range(&mut self, operands: &[Operand]) -> Emit<Held> {
        let mut bounds = [words::int(0), words::int(0), words::int(1)].map(Word::from);
        for (bound, operand) in bounds.iter_mut().skip(usize::from(operands.len() == 1)).zip(operands) {
            let value = self.read(*operand);
            *bound = self.expect_int(value)?;
        }
        let range = self.ask(self.helpers.new_range, &[self.thread, bounds[0], bounds[1], bounds[2]])?;
        Ok(Held::new(range, Shape::instance_of(self.classes.range), Hold::Owned))
    }

    /// A string of one byte is ASCII.
    fn ord(&mut self, operand: Operand) -> Emit<Held> {
        let value = self.read(operand);
        let text = self.expect_native(value, self.classes.text)?;
        let len = self.e.load(text, self.layout.text_len);
        self.guard_equal(len, 1)?;
        let byte = self.e.load_byte(text, self.layout.text_bytes);
        Ok(self.tag(byte))
    }

    fn dict_get(&mut self, dict: Operand, key: Operand, default: Option<Operand>, site: &Site) -> Emit<Held> {
        let dict = self.read(dict);
        let dict = self.expect_native(dict, self.classes.dict)?;
        let default = default.map_or(Ok(words::NONE.into()), |default| self.read_word(default))?;
        let found = self.look_up(dict, key, site.inputs[1])?;
        let is_absent = self.e.equals(found, words::ABSENT);
        Ok(Held::new(self.e.select(is_absent, default, found), Shape::of(Kinds::PRESENT), Hold::Fragile))
    }

    /// `min` or `max` of two numbers of one kind. Either gives the first of two that are equal.
    fn extreme(&mut self, is_max: bool, operands: [Operand; 2], kind: Kinds) -> Emit<Held> {
        let [first, second] = operands.map(|operand| self.read(operand));
        if kind == Kinds::INT {
            let (first, second) = (self.expect_int(first)?, self.expect_int(second)?);
            let takes_second = if is_max { self.e.is_less(first, second) } else { self.e.is_less(second, first) };
            return Ok(Held::inline(self.e.select(takes_second, second, first), Kinds::INT));
        }
        let (first, second) = (self.expect_float(first)?, self.expect_float(second)?);
        let takes_second =
            self.e.compare_floats(if is_max { FloatCC::GreaterThan } else { FloatCC::LessThan }, second, first);
        Ok(Held::unboxed(self.e.select_value(takes_second, second, first)))
    }

    fn real_function(&mut self, function: usize, operand: Operand) -> Emit<Held> {
        let number = self.read_real(operand, Kinds::FLOAT, false)?;
        let bits = self.e.bits_of_float(number);
        let bits = self.e.call(function, &[bits]);
        let (result, infinity) = (self.e.float_of_bits(bits), self.e.float(f64::INFINITY));
        let magnitude = self.e.at().ins().fabs(result);
        let is_finite = self.e.compare_floats(FloatCC::LessThan, magnitude, infinity);
        self.guard(is_finite).map(|()| Held::unboxed(result))
    }

    fn of_number(&mut self, intrinsic: Intrinsic, operand: Operand, kind: Kinds) -> Emit<Held> {
        let value = self.read(operand);
        match (intrinsic, kind) {
            (Intrinsic::Int, Kinds::INT) => return self.expect(value, Kinds::INT),
            (Intrinsic::Abs, Kinds::INT) => {
                let word = self.expect_int(value)?;
                let (negated, is_negative) = (self.negate(word)?.bits(), self.e.is_less(word, 0));
                return Ok(Held::inline(self.e.select(is_negative, negated, word), Kinds::INT));
            }
            _ => {}
        }
        let number = self.read_real(operand, kind, false)?;
        Ok(match intrinsic {
            Intrinsic::Abs => Held::unboxed(self.e.at().ins().fabs(number)),
            Intrinsic::Sqrt => {
                let zero = self.e.float(0.0);
                let is_in_domain = self.e.compare_floats(FloatCC::GreaterThanOrEqual, number, zero);
                self.guard(is_in_domain)?;
                Held::unboxed(self.e.at().ins().sqrt(number))
            }
            Intrinsic::Int => {
                let (magnitude, limit) = (self.e.at().ins().fabs(number), self.e.float(INLINE_LIMIT));
                let fits = self.e.compare_floats(FloatCC::LessThan, magnitude, limit);
                self.guard(fits)?;
                let truncated = self.e.at().ins().fcvt_to_sint_sat(I64, number);
                self.tag(truncated.into())
            }
            _ => Held::unboxed(number),
        })
    }
}
