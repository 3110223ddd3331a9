//! Looking a key up in a dictionary.

use cranelift_codegen::ir::Block;
use cranelift_codegen::ir::types::{I8, I64};
use pyweft_compiler::bytecode::Operand;
use pyweft_profile::{Kinds, Shape, words};

use super::state::{Held, Hold, Proof};
use super::{Emit, Translator};
use crate::emitter::{Test, Word};

/// An integer from zero up to this is its own hash.
const OWN_HASH_LIMIT: u64 = 1 << 60;

impl Translator<'_> {
    /// The value, borrowed, or `ABSENT`. `seen` is the shape of the keys that the site has had.
    pub(super) fn look_up(&mut self, dict: Word, key: Operand, seen: Shape) -> Emit<Word> {
        let (word, key) = (self.read_word(key)?, self.read(key));
        let (done, searching) = (self.e.new_block(), self.e.new_block());
        let found = self.e.add_parameter(done, I64).into();
        let is_likely = seen == Shape::of(Kinds::INT) || seen == Shape::instance_of(self.classes.text);
        if is_likely && key.shape.kinds.meets(seen.kinds) && self.expands_helpers() {
            let hash = self.known_hash(key, seen.kinds, searching);
            self.probe(dict, (word, hash), done, searching)?;
        } else {
            self.e.jump(searching, &[]);
        }
        self.e.block = searching;
        let answer = self.ask(self.helpers.peek_entry, &[dict, word])?;
        self.e.fall_into(done, &[answer]);
        self.prove(Proof::Secured(found));
        Ok(found)
    }

    fn jump_unless_all(&mut self, tests: &[Test], to: Block) {
        tests.iter().for_each(|test| self.e.jump_if(!*test, to, &[]));
    }

    /// This is `Value::known_hash`, for an integer or else a string. It jumps to `searching` if there is none.
    fn known_hash(&mut self, key: Held, kind: Kinds, searching: Block) -> Word {
        let is_of_kind = self.is_among(key, kind);
        self.e.jump_if(!is_of_kind, searching, &[]);
        if kind == Kinds::INT {
            let hash = self.e.shift_right(key.bits(), 1);
            let is_own = self.e.is_below(hash, OWN_HASH_LIMIT);
            self.e.jump_if(!is_own, searching, &[]);
            return hash;
        }
        let class = self.class_of(key);
        let is_text = self.e.equals(class, self.classes.text);
        self.e.jump_if(!is_text, searching, &[]);
        let hash = self.peek(key.bits(), self.layout.text_summary);
        let tests = [!self.e.equals(hash, -1), !self.is_wide(hash)];
        self.jump_unless_all(&tests, searching);
        hash
    }

    /// This is the first step of `Dict::peek_plainly`, in a small table. It ends the block with a jump to `done` if the
    /// key's first position is free or has this very key.
    fn probe(&mut self, dict: Word, (key, hash): (Word, Word), done: Block, searching: Block) -> Emit {
        let layout = self.layout;
        let stamp = self.is_threaded().then(|| self.peek_u32(dict, layout.dict_stamp));
        let table = self.peek(dict, layout.dict_table);
        let [capacity, mask] = [layout.table_capacity, layout.table_mask].map(|offset| self.peek_u32(table, offset));
        // A table whose mask is zero may not have been copied from its template yet, so the helper searches it.
        let lowered = self.e.subtract(mask, 1);
        let is_narrow = self.e.is_below(lowered, layout.narrow_index - 1);
        self.e.jump_if(!is_narrow, searching, &[]);
        let entry_at = |this: &mut Self, number: Word| {
            let distance = this.e.multiply(number, layout.entry_size);
            this.e.add(table, distance)
        };
        let confirm = |this: &mut Self| {
            if let Some(before) = stamp {
                let after = this.peek_u32(dict, layout.dict_stamp);
                let is_unchanged = this.e.equals(before, after);
                this.e.jump_if(!is_unchanged, searching, &[]);
            }
        };
        let (index, position) = (entry_at(self, capacity), self.e.and(hash, mask));
        let place = self.e.add(index, position);
        let taken = self.peek_as(I8, place, layout.table_entries);
        let (free, is_free) = (self.e.new_block(), self.e.is_zero(taken));
        self.e.jump_if(is_free, free, &[]);

        // The index counts the entries from one.
        let (entry, offset) = (entry_at(self, taken), layout.table_entries - layout.entry_size);
        let [stored, value] = [layout.entry_key, layout.entry_value].map(|field| self.peek(entry, offset + field));
        let tests = [self.e.equals(stored, key), !self.e.is_zero(value)];
        self.jump_unless_all(&tests, searching);
        confirm(self);
        self.secure(Held::new(value, Shape::of(Kinds::PRESENT), Hold::Fragile))?;
        self.e.jump(done, &[value]);

        self.e.block = free;
        confirm(self);
        self.e.jump(done, &[words::ABSENT.into()]);
        Ok(())
    }
}
