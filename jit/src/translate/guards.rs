//! Guards, and what they let the translator know.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{Type, Value};
use pyweft_profile::{ClassGuard, Kinds, Known, Shape, Site, words};

use super::state::{Edge, Held, Hold, Proof};
use super::{Emit, Missed, Translator};
use crate::emitter::{Test, Word};

/// The narrowest set that covers `kinds` and takes one test.
pub fn rounded(kinds: Kinds) -> Kinds {
    let choices = [Kinds::INT, Kinds::FLOAT, Kinds::OBJECT, Kinds::NON_OBJECT, Kinds::PRESENT];
    choices.into_iter().find(|choice| kinds.is_within(*choice)).unwrap_or(Kinds::ANY)
}

impl Translator<'_> {
    /// Ends the current block with a miss.
    pub(super) fn miss<T>(&mut self) -> Emit<T> {
        assert!(self.dropping.is_empty(), "an instruction misses after it has begun");
        self.attempt.misses.push(Edge { block: self.e.block, state: self.state.clone() });
        Err(Missed)
    }

    /// Misses unless the test holds.
    pub(super) fn guard(&mut self, test: Test) -> Emit {
        assert!(self.dropping.is_empty(), "an instruction has a guard after it has begun");
        match (test, self.attempt.shared_miss) {
            (Test::Known(true), _) => {}
            (Test::Known(false), _) => return self.miss(),
            (_, Some(block)) => self.e.jump_if(!test, block, &[]),
            (_, None) => {
                let block = self.e.new_block();
                self.attempt.misses.push(Edge { block, state: self.state.clone() });
                self.attempt.shared_miss = Some(block);
                self.e.jump_if(!test, block, &[]);
            }
        }
        Ok(())
    }

    pub(super) fn guard_equal(&mut self, left: Word, right: impl Into<Word>) -> Emit {
        let are_equal = self.e.equals(left, right);
        self.guard(are_equal)
    }

    pub(super) fn guard_nonzero(&mut self, word: Word) -> Emit<Word> {
        let is_zero = self.e.is_zero(word);
        self.guard(!is_zero).map(|()| word)
    }

    pub(super) fn guard_below(&mut self, index: impl Into<Word>, limit: impl Into<Word>) -> Emit {
        let is_below = self.e.is_below(index, limit);
        self.guard(is_below)
    }

    /// Calls a helper, and misses if that has done nothing.
    pub(super) fn ask(&mut self, helper: usize, arguments: &[Word]) -> Emit<Word> {
        let answer = self.e.call(helper, arguments);
        self.guard_nonzero(answer)
    }

    pub(super) fn has_proof(&self, proof: Proof) -> bool {
        self.state.proofs.contains(&proof)
    }

    pub(super) fn prove(&mut self, proof: Proof) {
        self.state.proofs.push(proof);
    }

    /// Emits the guards, unless they have been passed already.
    pub(super) fn once(&mut self, proof: Proof, guards: impl FnOnce(&mut Self) -> Emit) -> Emit {
        if !self.has_proof(proof) {
            guards(self)?;
            self.prove(proof);
        }
        Ok(())
    }

    /// Loads something that another thread may be changing.
    pub(super) fn peek_as(&mut self, width: Type, base: Word, offset: i32) -> Word {
        self.e.load_as(width, self.is_threaded(), base, offset)
    }

    pub(super) fn peek(&mut self, base: Word, offset: i32) -> Word {
        self.peek_as(I64, base, offset)
    }

    pub(super) fn peek_u32(&mut self, base: Word, offset: i32) -> Word {
        self.peek_as(I32, base, offset)
    }

    /// Applies `change` to the value, and to every register that has it.
    fn refine(&mut self, value: Held, change: impl Fn(&mut Held)) -> Held {
        let mut refined = value;
        for held in self.state.values_mut().filter(|held| held.is_same_as(value)).chain([&mut refined]) {
            change(held);
            if !held.shape.may_be_object() && held.hold != Hold::Unboxed {
                held.hold = Hold::Free;
            }
        }
        refined
    }

    pub(super) fn is_object(&mut self, value: Held) -> Test {
        self.is_among(value, Kinds::OBJECT)
    }

    /// Whether the value is of one of the kinds, which are a [`rounded`] set, `EMPTY`, `NONE` or `BOOL`.
    pub(super) fn is_among(&mut self, value: Held, kinds: Kinds) -> Test {
        if value.shape.kinds.is_within(kinds) || !value.shape.kinds.meets(kinds) {
            return Test::Known(value.shape.kinds.is_within(kinds));
        }
        let word = value.bits();
        let mut has_tag = |tag: u64, mask: u64| {
            let untagged = self.e.subtract(word, tag);
            self.e.lacks_bits(untagged, mask)
        };
        match kinds {
            Kinds::FLOAT => has_tag(words::FLOAT_TAG, 3),
            Kinds::OBJECT => has_tag(words::POINTER_TAG, 7),
            Kinds::NON_OBJECT => !has_tag(words::POINTER_TAG, 7),
            Kinds::BOOL => has_tag(words::FALSE, !(words::TRUE - words::FALSE)),
            Kinds::INT => !self.e.lacks_bits(word, 1),
            Kinds::NONE => self.e.equals(word, words::NONE),
            Kinds::EMPTY => self.e.is_zero(word),
            Kinds::PRESENT => !self.e.is_zero(word),
            _ => unreachable!("no one test tells {kinds:?}"),
        }
    }

    pub(super) fn expect(&mut self, value: Held, kinds: Kinds) -> Emit<Held> {
        let is_among = self.is_among(value, kinds);
        self.guard(is_among)?;
        Ok(self.refine(value, |held| held.shape.kinds = held.shape.kinds & kinds))
    }

    /// The word of an inline integer, with its tag.
    pub(super) fn expect_int(&mut self, value: Held) -> Emit<Word> {
        self.expect(value, Kinds::INT).map(Held::bits)
    }

    /// The number in an inline integer.
    pub(super) fn expect_index(&mut self, value: Held) -> Emit<Word> {
        self.expect_int(value).map(|word| self.e.shift_right(word, 1))
    }

    pub(super) fn expect_float(&mut self, value: Held) -> Emit<Value> {
        let value = self.expect(value, Kinds::FLOAT)?;
        let number = match (value.float, value.word) {
            (Some(number), _) => return Ok(number),
            (_, Some(Word::Const(word))) => self.e.float(words::float(word)),
            _ => {
                let biased = self.e.rotate_right(value.bits(), u64::from(words::FLOAT_ROTATION));
                let bits = self.e.subtract(biased, words::FLOAT_BIAS);
                self.e.float_of_bits(bits)
            }
        };
        self.refine(value, |held| held.float = Some(number));
        Ok(number)
    }

    /// The word for a float. It is valid only if both of [`Self::tests_for_inline`] hold.
    pub(super) fn encode(&mut self, number: Value) -> Word {
        let bits = self.e.bits_of_float(number);
        let biased = self.e.add(bits, words::FLOAT_BIAS);
        self.e.rotate_left(biased, u64::from(words::FLOAT_ROTATION))
    }

    pub(super) fn tests_for_inline(&mut self, number: Value, word: Word) -> [Test; 2] {
        let has_tag = self.is_among(Held::inline(word, Kinds::ANY), Kinds::FLOAT);
        [has_tag, self.e.compare_floats(FloatCC::Ordered, number, number)]
    }

    /// The value, with a word. It misses if the value is empty, or is a float that needs a box.
    pub(super) fn expect_value(&mut self, value: Held) -> Emit<Held> {
        let (None, Some(number)) = (value.word, value.float) else { return self.expect(value, Kinds::PRESENT) };
        let word = self.encode(number);
        if value.hold == Hold::Unboxed {
            self.tests_for_inline(number, word).into_iter().try_for_each(|test| self.guard(test))?;
        }
        Ok(self.refine(value, |held| (held.word, held.hold) = (Some(word), Hold::Free)))
    }

    /// Misses unless the value is this very immortal object.
    pub(super) fn expect_immortal(&mut self, value: Held, word: u64) -> Emit {
        let value = if value.word.is_some() { value } else { self.miss()? };
        self.guard_equal(value.bits(), word)?;
        self.refine(value, |held| (held.shape.kinds, held.hold) = (Kinds::OBJECT, Hold::Free));
        Ok(())
    }

    /// The address of an object's class.
    pub(super) fn class_of(&mut self, object: Held) -> Word {
        match object.shape.class {
            0 => self.peek(object.bits(), self.layout.class),
            known => known.into(),
        }
    }

    /// Misses unless the value is an instance of exactly this native class.
    pub(super) fn expect_native(&mut self, value: Held, class: u64) -> Emit<Word> {
        let object = self.expect(value, Kinds::OBJECT)?;
        let actual = self.class_of(object);
        self.guard_equal(actual, class)?;
        // Modules are the only instances of a native class that can be given another class.
        if class != self.classes.module {
            self.refine(object, |held| held.shape.class = class);
        }
        Ok(object.bits())
    }

    pub(super) fn expect_class(&mut self, value: Held, class: ClassGuard) -> Emit<Word> {
        if class.version == 0 {
            return self.expect_native(value, class.address);
        }
        let object = if value.shape.class == 0 { self.expect(value, Kinds::OBJECT)? } else { self.miss()? };
        let word = object.bits();
        if self
            .state
            .proofs
            .iter()
            .any(|it| matches!(*it, Proof::Version(of, known) if of == word && known != class.version))
        {
            return self.miss();
        }
        self.once(Proof::Version(word, class.version), |this| {
            let actual = this.class_of(object);
            let version = this.peek(actual, this.layout.class_version + words::POINTER_TAG as i32);
            this.guard_equal(version, class.version)
        })?;
        Ok(word)
    }

    pub(super) fn expect_shape(&mut self, value: Held, shape: Shape) -> Emit {
        match shape.class {
            0 => self.expect(value, shape.kinds).map(drop),
            class => self.expect_native(value, class).map(drop),
        }
    }

    /// Misses if another thread can reach the object.
    pub(super) fn expect_local(&mut self, object: Word) -> Emit {
        self.once(Proof::Local(object), |this| {
            let marks = this.e.load_byte(object, this.layout.marks);
            let is_local = this.e.lacks_bits(marks, u64::from(this.layout.shared_mark));
            this.guard(is_local)
        })
    }

    /// Misses if the instance's attributes are in a real dictionary.
    pub(super) fn expect_no_dict(&mut self, object: Word) -> Emit {
        self.once(Proof::LacksDict(object), |this| {
            let filled = this.peek_as(I8, object, this.layout.filled);
            let has_moved = this.e.equals(filled, u64::from(this.layout.moved));
            this.guard(!has_moved)
        })
    }

    /// Makes a value that was loaded without a lock fit to look inside, as `Peeked::secure` does. It misses if the
    /// value has died.
    pub(super) fn secure(&mut self, value: Held) -> Emit<Held> {
        if !self.is_threaded() || value.hold == Hold::Free {
            return Ok(value);
        }
        let (word, layout) = (value.bits(), self.layout);
        self.once(Proof::Secured(word), |this| {
            let (done, revoking, is_object) = (this.e.new_block(), this.e.new_cold_block(), this.is_object(value));
            this.e.jump_if(!is_object, done, &[]);
            let count = this.e.load_count(word, layout.count);
            let is_biased = this.e.compare_count(IntCC::SignedLessThan, count, layout.least_unbiased);
            this.e.jump_if(!is_biased, done, &[]);
            let marks = this.e.load_byte(word, layout.marks);
            let is_in_page = this.e.lacks_bits(marks, u64::from(layout.large_mark));
            this.e.jump_if(!is_in_page, revoking, &[]);
            let page = this.e.and(word, !(layout.page_alignment - 1));
            let (owner, heap) = (this.e.load(page, layout.page_owner), this.e.load(this.thread, layout.thread_heap));
            let is_own = this.e.equals(owner, heap);
            this.e.jump_if(is_own, done, &[]);
            this.e.fall_into(revoking, &[]);
            this.ask(this.helpers.secure, &[word])?;
            this.e.fall_into(done, &[]);
            Ok(())
        })?;
        Ok(value)
    }

    /// A constant that a guard has just shown to be a class's or a module's.
    pub(super) fn constant(&mut self, known: Known, hold: Hold) -> Emit<Held> {
        self.secure(Held::known(known, hold))
    }

    /// A word that something keeps alive. It misses if that is empty, or not of the kind that the site has loaded.
    pub(super) fn borrow(&mut self, word: Word, site: &Site) -> Emit<Held> {
        let guess = Some(rounded(site.result.kinds)).filter(|kinds| kinds.is_single() && !site.has_other);
        let guess = guess.filter(|_| site.result != Shape::default());
        self.expect(Held::new(word, Shape::of(Kinds::ANY), Hold::Fragile), guess.unwrap_or(Kinds::PRESENT))
    }

    /// As `borrow`, for a word from a slot that another thread may change.
    pub(super) fn borrow_peeked(&mut self, word: Word, site: &Site) -> Emit<Held> {
        self.borrow(word, site).and_then(|value| self.secure(value))
    }

    /// The object in a slot that another thread may change. It misses if there is none.
    pub(super) fn peek_object(&mut self, holder: Word, offset: i32) -> Emit<Held> {
        let word = self.peek(holder, offset);
        let object = self.expect(Held::new(word, Shape::of(Kinds::ANY), Hold::Fragile), Kinds::OBJECT)?;
        self.secure(object)
    }
}
