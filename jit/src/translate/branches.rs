//! Comparisons and truth. Each drops its operands, and has `ending` store the outcome or branch on it.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::I64;
use pyweft_compiler::bytecode::{CompareOp, Operand};
use pyweft_profile::{Case, Kinds, Shape, Site, words};

use super::arithmetic::likely;
use super::state::Held;
use super::{Emit, Translator};
use crate::emitter::{Test, Word};

type Ending<'a, 't> = &'a dyn Fn(&mut Translator<'t>, Test) -> Emit;

fn conditions(op: CompareOp) -> (IntCC, FloatCC) {
    match op {
        CompareOp::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
        CompareOp::LessEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
        CompareOp::Greater => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
        CompareOp::GreaterEqual => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
        CompareOp::Equal => (IntCC::Equal, FloatCC::Equal),
        _ => (IntCC::NotEqual, FloatCC::NotEqual),
    }
}

/// One way to tell a value's truth.
#[derive(Clone, Copy)]
enum Truth<'a> {
    Inline(Kinds),
    OfClass(&'a Case),
    ByHelper,
}

impl<'t> Translator<'t> {
    pub(super) fn compare(
        &mut self,
        op: CompareOp,
        operands: [Operand; 2],
        site: &Site,
        ending: Ending<'_, 't>,
    ) -> Emit {
        let finish = |this: &mut Self, holds: Test| {
            this.spend(&operands);
            ending(this, holds)
        };
        match op {
            CompareOp::Is | CompareOp::IsNot => {
                let is_same = self.is_same(operands)?;
                finish(self, if op == CompareOp::Is { is_same } else { !is_same })
            }
            CompareOp::In | CompareOp::NotIn if site.has_plain => {
                let is_in = self.is_in(operands, site)?;
                finish(self, if op == CompareOp::In { is_in } else { !is_in })
            }
            CompareOp::In | CompareOp::NotIn => self.miss(),
            _ => {
                let pairs = self.number_pairs(operands, site).into_iter().map(Some);
                self.try_each(pairs.chain(site.has_plain.then_some(None)), |this, pair| {
                    let holds = match pair {
                        Some(kinds) => this.compare_numbers(op, operands, kinds)?,
                        None => this.compare_objects(op, operands, site)?,
                    };
                    finish(this, holds)
                })
            }
        }
    }

    /// Calls a helper that answers with a bool.
    pub(super) fn ask_whether(&mut self, helper: usize, arguments: &[Word]) -> Emit<Test> {
        self.ask(helper, arguments).map(|answer| self.e.equals(answer, words::TRUE))
    }

    fn is_in(&mut self, [item, container]: [Operand; 2], site: &Site) -> Emit<Test> {
        // With threads, `look_up` would revoke the bias of a value that `in` does not need.
        if site.inputs[1] == Shape::instance_of(self.classes.dict) && !self.is_threaded() {
            let container = self.read(container);
            let dict = self.expect_native(container, self.classes.dict)?;
            return self.look_up(dict, item, site.inputs[0]).map(|found| !self.e.equals(found, words::ABSENT));
        }
        let (item, container) = (self.read_word(item)?, self.read_word(container)?);
        self.ask_whether(self.helpers.contains, &[self.thread, container, item])
    }

    fn is_same(&mut self, operands: [Operand; 2]) -> Emit<Test> {
        let (left, right) = (self.read_word(operands[0])?, self.read_word(operands[1])?);
        let can_be_same = self.read(operands[0]).shape.kinds.meets(self.read(operands[1]).shape.kinds);
        Ok(if can_be_same { self.e.equals(left, right) } else { Test::Known(false) })
    }

    fn compare_numbers(&mut self, op: CompareOp, operands: [Operand; 2], kinds: [Kinds; 2]) -> Emit<Test> {
        let (for_integers, for_floats) = conditions(op);
        if kinds == [Kinds::INT; 2] {
            let left = self.read(operands[0]);
            let left = self.expect_int(left)?;
            let right = self.read(operands[1]);
            let right = self.expect_int(right)?;
            return Ok(self.e.compare(for_integers, left, right));
        }
        let (left, right) =
            (self.read_real(operands[0], kinds[0], true)?, self.read_real(operands[1], kinds[1], true)?);
        Ok(self.e.compare_floats(for_floats, left, right))
    }

    fn compare_objects(&mut self, op: CompareOp, operands: [Operand; 2], site: &Site) -> Emit<Test> {
        let is_text = |input: &Shape| input.kinds == Kinds::OBJECT && input.class == self.classes.text;
        if matches!(op, CompareOp::Equal | CompareOp::NotEqual) && site.inputs[..2].iter().all(is_text) {
            let are_equal = self.are_equal_texts(operands)?;
            return Ok(if op == CompareOp::Equal { are_equal } else { !are_equal });
        }
        let (left, right) = (self.read_word(operands[0])?, self.read_word(operands[1])?);
        self.ask_whether(self.helpers.compare, &[left, right, (op as u64).into()])
    }

    /// Most strings that are compared are the same object, or differ in their length or their first byte.
    fn are_equal_texts(&mut self, operands: [Operand; 2]) -> Emit<Test> {
        let [left, right] = operands.map(|operand| self.read(operand));
        let (left, right) =
            (self.expect_native(left, self.classes.text)?, self.expect_native(right, self.classes.text)?);
        let (layout, done, comparing) = (self.layout, self.e.new_block(), self.e.new_block());
        let answer = self.e.add_parameter(done, I64);
        let is_same = self.e.equals(left, right);
        self.e.jump_if(is_same, done, &[words::TRUE.into()]);
        let lengths = [left, right].map(|text| self.e.load(text, layout.text_len));
        let are_as_long = self.e.equals(lengths[0], lengths[1]);
        self.e.jump_if(!are_as_long, done, &[words::FALSE.into()]);
        let are_empty = self.e.is_zero(lengths[0]);
        self.e.jump_if(are_empty, comparing, &[]);
        let firsts = [left, right].map(|text| self.e.load_byte(text, layout.text_bytes));
        let start_alike = self.e.equals(firsts[0], firsts[1]);
        self.e.jump_if(!start_alike, done, &[words::FALSE.into()]);
        self.e.fall_into(comparing, &[]);
        let compared = self.ask(self.helpers.compare, &[left, right, (CompareOp::Equal as u64).into()])?;
        self.e.fall_into(done, &[compared]);
        Ok(self.e.equals(answer, words::TRUE))
    }

    pub(super) fn truth(&mut self, operand: Operand, site: &Site, ending: Ending<'_, 't>) -> Emit {
        let kinds = likely(self.read(operand), site.inputs[0]);
        let inline = [Kinds::BOOL, Kinds::NONE, Kinds::INT, Kinds::FLOAT].into_iter().filter(|kind| kinds.meets(*kind));
        let of_objects = site.cases.iter().map(Truth::OfClass).chain(site.is_megamorphic.then_some(Truth::ByHelper));
        let ways = inline.map(Truth::Inline).chain(of_objects.filter(|_| kinds.meets(Kinds::OBJECT)));
        self.try_each(ways, |this, way| {
            let value = this.read(operand);
            let holds = this.truth_by(way, value)?;
            this.spend(&[operand]);
            ending(this, holds)
        })
    }

    fn truth_by(&mut self, way: Truth<'_>, value: Held) -> Emit<Test> {
        Ok(match way {
            Truth::Inline(Kinds::FLOAT) => {
                let (number, zero) = (self.expect_float(value)?, self.e.float(0.0));
                self.e.compare_floats(FloatCC::NotEqual, number, zero)
            }
            Truth::Inline(kind) => {
                let word = self.expect(value, kind)?.bits();
                match kind {
                    Kinds::NONE => Test::Known(false),
                    Kinds::BOOL => self.e.equals(word, words::TRUE),
                    _ => !self.e.equals(word, words::int(0)),
                }
            }
            Truth::OfClass(&Case::Native(class)) => {
                let object = self.expect_native(value, class)?;
                let size = self.size_of(object, class)?;
                !self.e.is_zero(size)
            }
            Truth::OfClass(&Case::AlwaysTrue(class)) => self.expect_class(value, class).map(|_| Test::Known(true))?,
            Truth::OfClass(_) => self.miss()?,
            Truth::ByHelper => {
                let word = self.expect_value(value)?.bits();
                self.ask_whether(self.helpers.truth, &[word])?
            }
        })
    }
}
