//! Arithmetic. Integers keep their tags, and a result that does not fit is a miss. Floats stay unboxed.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::F64;
use cranelift_codegen::ir::{InstBuilder, Opcode, Value};
use pyweft_compiler::bytecode::{BinaryOp, Operand, Reg, UnaryOp};
use pyweft_profile::{Kinds, Shape, Site, words};

use super::attributes::accesses;
use super::state::{Held, Hold};
use super::{Emit, Translator};
use crate::emitter::Word;

/// A float holds every integer of smaller magnitude exactly.
const EXACT_LIMIT: u64 = 1 << f64::MANTISSA_DIGITS;

/// The kinds that a value is worth trying as: those that the site has seen, unless the value cannot have them.
pub fn likely(value: Held, seen: Shape) -> Kinds {
    if value.shape.kinds.is_single() || !value.shape.kinds.meets(seen.kinds) {
        value.shape.kinds
    } else {
        value.shape.kinds & seen.kinds
    }
}

/// The kinds of inline number among those.
pub fn number_kinds(kinds: Kinds) -> impl Iterator<Item = Kinds> + Clone {
    [Kinds::INT, Kinds::FLOAT].into_iter().filter(move |kind| kinds.meets(*kind))
}

impl Translator<'_> {
    /// Each pair of kinds of inline number that the first two operands are worth trying as.
    pub(super) fn number_pairs(&mut self, operands: [Operand; 2], site: &Site) -> Vec<[Kinds; 2]> {
        let [left, right] = [0, 1].map(|index| number_kinds(likely(self.read(operands[index]), site.inputs[index])));
        left.flat_map(|left| right.clone().map(move |right| [left, right])).collect()
    }

    /// The operand as a float. With `is_exact`, it misses on an integer that a float would round.
    pub(super) fn read_real(&mut self, operand: Operand, kind: Kinds, is_exact: bool) -> Emit<Value> {
        let value = self.read(operand);
        if kind == Kinds::FLOAT {
            return self.expect_float(value);
        }
        let number = self.expect_index(value)?;
        if is_exact && !matches!(number, Word::Const(small) if (small as i64).unsigned_abs() < EXACT_LIMIT) {
            let shifted = self.e.add(number, EXACT_LIMIT);
            self.guard_below(shifted, 2 * EXACT_LIMIT)?;
        }
        Ok(match number {
            Word::Const(number) => self.e.float(number as i64 as f64),
            Word::Ssa(number) => self.e.at().ins().fcvt_from_sint(F64, number),
        })
    }

    /// The word of an inline integer that is known to fit.
    pub(super) fn tag(&mut self, number: Word) -> Held {
        let doubled = self.e.shift_left(number, 1);
        Held::inline(self.e.add(doubled, 1), Kinds::INT)
    }

    pub(super) fn checked(&mut self, opcode: Opcode, left: Word, right: Word) -> Emit<Word> {
        let (result, has_overflowed) = self.e.overflowing(opcode, left, right);
        self.guard(!has_overflowed).map(|()| result)
    }

    pub(super) fn binary(&mut self, op: BinaryOp, to: Reg, operands: [Operand; 2], site: &Site) -> Emit {
        self.try_each([None].into_iter().chain(accesses(site).map(Some)), |this, case| match case {
            Some((class, access)) => this.call_operator(to, operands, class, access),
            None => this.plain_binary(op, to, operands, site),
        })
    }

    fn plain_binary(&mut self, op: BinaryOp, to: Reg, operands: [Operand; 2], site: &Site) -> Emit {
        let pairs = self.number_pairs(operands, site);
        let (is_mixed, text) = (pairs.len() > 1, self.classes.text);
        let joins = op == BinaryOp::Add && site.has_plain && site.inputs[..2].iter().all(|input| input.class == text);
        self.try_each(pairs.into_iter().map(Some).chain(joins.then_some(None)), |this, pair| {
            let result = match pair {
                Some([Kinds::INT, Kinds::INT]) if op != BinaryOp::TrueDivide => this.of_integers(op, operands)?,
                Some(kinds) => this.of_reals(op, operands, kinds)?,
                None => this.concatenate(operands)?,
            };
            // A join of an unboxed float with an integer would have to allow for a box.
            let result = if is_mixed { this.expect_value(result)? } else { result };
            this.produce_from(&operands, to, result)
        })
    }

    fn concatenate(&mut self, operands: [Operand; 2]) -> Emit<Held> {
        let [left, right] = operands.map(|operand| self.read(operand));
        let texts = [self.expect_native(left, self.classes.text)?, self.expect_native(right, self.classes.text)?];
        Ok(Held::new(self.ask(self.helpers.concatenate, &texts)?, Shape::instance_of(self.classes.text), Hold::Owned))
    }

    fn of_integers(&mut self, op: BinaryOp, operands: [Operand; 2]) -> Emit<Held> {
        let left = self.read(operands[0]);
        let left = self.expect_int(left)?;
        let right = self.read(operands[1]);
        let right = self.expect_int(right)?;
        let word = match op {
            BinaryOp::Add | BinaryOp::Subtract => {
                let opcode = if op == BinaryOp::Add { Opcode::SaddOverflow } else { Opcode::SsubOverflow };
                let doubled = self.e.subtract(right, 1);
                self.checked(opcode, left, doubled)?
            }
            BinaryOp::Multiply => {
                let (first, doubled) = (self.e.shift_right(left, 1), self.e.subtract(right, 1));
                let product = self.checked(Opcode::SmulOverflow, first, doubled)?;
                self.e.add(product, 1)
            }
            BinaryOp::And => self.e.and(left, right),
            BinaryOp::Or => self.e.or(left, right),
            BinaryOp::Xor => {
                let doubled = self.e.subtract(right, 1);
                self.e.xor(left, doubled)
            }
            BinaryOp::LeftShift => {
                let (doubled, count) = (self.e.subtract(left, 1), self.shift_count(right)?);
                let shifted = self.e.shift_left(doubled, count);
                let restored = self.e.shift_right(shifted, count);
                self.guard_equal(restored, doubled)?;
                self.e.add(shifted, 1)
            }
            BinaryOp::RightShift => {
                let count = self.shift_count(right)?;
                let shifted = self.e.shift_right(left, count);
                self.e.or(shifted, 1)
            }
            BinaryOp::FloorDivide | BinaryOp::Remainder => return self.divide(op, left, right),
            _ => return self.by_helper(op, operands, Kinds::INT),
        };
        Ok(Held::inline(word, Kinds::INT))
    }

    fn shift_count(&mut self, word: Word) -> Emit<Word> {
        let count = self.e.shift_right(word, 1);
        self.guard_below(count, 64).map(|()| count)
    }

    /// `//` or `%`. It misses unless the divisor is positive.
    fn divide(&mut self, op: BinaryOp, left: Word, right: Word) -> Emit<Held> {
        let (dividend, divisor) = (self.e.shift_right(left, 1), self.e.shift_right(right, 1));
        let is_positive = self.e.is_less(0, divisor);
        self.guard(is_positive)?;
        let result = match (op, divisor) {
            (BinaryOp::Remainder, Word::Const(power)) if power.is_power_of_two() => self.e.and(dividend, power - 1),
            (_, Word::Const(power)) if power.is_power_of_two() => {
                self.e.shift_right(dividend, u64::from(power.ilog2()))
            }
            _ => {
                // The processor rounds towards zero. A negative remainder shows that this was not down.
                let quotient = self.e.divide(dividend, divisor);
                let product = self.e.multiply(quotient, divisor);
                let remainder = self.e.subtract(dividend, product);
                let sign = self.e.shift_right(remainder, 63);
                let correction = self.e.and(sign, divisor);
                if op == BinaryOp::Remainder { self.e.add(remainder, correction) } else { self.e.add(quotient, sign) }
            }
        };
        Ok(self.tag(result))
    }

    fn of_reals(&mut self, op: BinaryOp, operands: [Operand; 2], kinds: [Kinds; 2]) -> Emit<Held> {
        let opcode = match op {
            BinaryOp::Add => Opcode::Fadd,
            BinaryOp::Subtract => Opcode::Fsub,
            BinaryOp::Multiply => Opcode::Fmul,
            BinaryOp::TrueDivide => Opcode::Fdiv,
            _ => {
                for (operand, kind) in operands.into_iter().zip(kinds) {
                    let value = self.read(operand);
                    self.expect(value, kind)?;
                }
                return self.by_helper(op, operands, Kinds::FLOAT);
            }
        };
        // Dividing two integers rounds only once, so neither may be rounded beforehand.
        let is_exact = kinds == [Kinds::INT; 2];
        let left = self.read_real(operands[0], kinds[0], is_exact)?;
        let right = self.read_real(operands[1], kinds[1], is_exact)?;
        if op == BinaryOp::TrueDivide {
            let zero = self.e.float(0.0);
            let is_nonzero = self.e.compare_floats(FloatCC::NotEqual, right, zero);
            self.guard(is_nonzero)?;
        }
        let instruction = self.e.at().ins().Binary(opcode, F64, left, right).0;
        Ok(Held::unboxed(self.e.function.dfg.first_result(instruction)))
    }

    /// For the rarer operators, on operands that are known to be inline numbers.
    fn by_helper(&mut self, op: BinaryOp, operands: [Operand; 2], kind: Kinds) -> Emit<Held> {
        let (left, right) = (self.read_word(operands[0])?, self.read_word(operands[1])?);
        let result = self.e.call(self.helpers.arithmetic, &[(op as u64).into(), left, right]);
        self.expect(Held::inline(result, Kinds::NON_OBJECT), kind)
    }

    pub(super) fn negate(&mut self, word: Word) -> Emit<Held> {
        let negated = self.checked(Opcode::SsubOverflow, (words::int(0) + 1).into(), word)?;
        Ok(Held::inline(negated, Kinds::INT))
    }

    pub(super) fn unary(&mut self, op: UnaryOp, to: Reg, operand: Operand, site: &Site) -> Emit {
        if op == UnaryOp::Not {
            return self.truth(operand, site, &|this, holds| this.produce_bool(to, !holds));
        }
        let kinds = likely(self.read(operand), site.inputs[0]);
        self.try_each(number_kinds(kinds), |this, kind| {
            let value = this.read(operand);
            let result = match (op, kind) {
                (UnaryOp::Negative, Kinds::FLOAT) => {
                    let number = this.expect_float(value)?;
                    Held::unboxed(this.e.at().ins().fneg(number))
                }
                (UnaryOp::Negative, _) => this.expect_int(value).and_then(|word| this.negate(word))?,
                (UnaryOp::Invert, Kinds::INT) => {
                    let word = this.expect_int(value)?;
                    Held::inline(this.e.xor(word, !1_u64), Kinds::INT)
                }
                _ => this.miss()?,
            };
            this.produce_from(&[operand], to, result)
        })
    }
}
