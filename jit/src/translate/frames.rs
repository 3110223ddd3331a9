//! Writing frames, for an escape.

use cranelift_codegen::ir::types::I64;
use pyweft_profile::{Kinds, Shape};

use super::Translator;
use super::state::{Held, Hold, Memory};
use crate::emitter::Word;

impl Translator<'_> {
    pub(super) fn address_of_frame(&self, level: usize) -> (Word, i32) {
        if level == 0 { (self.root, 0) } else { (self.base.0, self.base.1 + self.activations[level].offset) }
    }

    pub(super) fn frame_pointer(&mut self, level: usize) -> Word {
        let (base, offset) = self.address_of_frame(level);
        self.e.add(base, offset)
    }

    pub(super) fn function_index(&self, level: usize) -> usize {
        self.activations[level].body.code().register_count.into()
    }

    pub(super) fn address_of_register(&self, level: usize, index: usize) -> (Word, i32) {
        let (base, offset) = self.address_of_frame(level);
        match index == self.function_index(level) {
            true => (base, offset + self.layout.frame_function),
            false => (base, offset + self.layout.frame_size + 8 * index as i32),
        }
    }

    pub(super) fn size_of_frame(&self, register_count: usize) -> i32 {
        self.layout.frame_size + 8 * register_count as i32
    }

    /// The offset that the next call's frame gets.
    pub(super) fn next_offset(&self) -> i32 {
        match self.level() {
            0 => 0,
            level => self.activation().offset + self.size_of_frame(self.function_index(level)),
        }
    }

    /// The function of the innermost frame.
    pub(super) fn function(&mut self) -> Held {
        self.load_register(self.level(), self.function_index(self.level()))
    }

    pub(super) fn address_of_operation(&self, level: usize, position: u32) -> u64 {
        self.activations[level].body.profile.code.operations + u64::from(position) * self.layout.operation_size
    }

    /// The value with a word. Unlike `expect_value` it cannot miss, and boxes a float that needs it.
    pub(super) fn boxed(&mut self, value: Held) -> Held {
        let (None, Some(number)) = (value.word, value.float) else { return value };
        let word = self.encode(number);
        if value.hold != Hold::Unboxed {
            return Held { word: Some(word), ..value };
        }
        let (done, boxing) = (self.e.new_block(), self.e.new_cold_block());
        let either = self.e.add_parameter(done, I64);
        self.tests_for_inline(number, word).into_iter().for_each(|test| self.e.jump_if(!test, boxing, &[]));
        self.e.fall_into(done, &[word]);
        self.e.in_block(boxing, |e| {
            let bits = e.bits_of_float(number);
            let object = e.call(self.helpers.new_float, &[bits]);
            e.jump(done, &[object]);
        });
        Held::new(either.into(), Shape::of(Kinds::FLOAT | Kinds::OBJECT), Hold::Owned)
    }

    /// Stores a register's value in its frame, counted.
    pub(super) fn write_back(&mut self, level: usize, index: usize) {
        let register = self.state.frames[level].registers[index];
        if register.memory != Memory::Current {
            let value = self.boxed(register.value);
            let value = self.owned(value);
            let (base, offset) = self.address_of_register(level, index);
            self.e.store(base, offset, value.bits());
            let register = &mut self.state.frames[level].registers[index];
            (register.value, register.memory) = (value, Memory::Current);
            self.attempt.shared_miss = None;
        }
    }

    fn write_position(&mut self, level: usize) {
        let (base, offset) = self.address_of_frame(level);
        let operation = self.address_of_operation(level, self.activations[level].position);
        self.e.store(base, offset + self.layout.frame_pc, operation);
    }

    /// Writes the header of an inlined call's frame, but for its function and its position.
    fn write_header(&mut self, level: usize) {
        let (layout, body, (base, offset)) =
            (self.layout, self.activations[level].body.clone(), self.address_of_frame(level));
        let summary = (layout.frame_summary)(body.code().register_count, self.activations[level].to);
        let fields = [
            (layout.frame_caller, self.frame_pointer(level - 1)),
            (layout.frame_pool, body.profile.code.pool.into()),
            (layout.frame_code, body.profile.code.word.into()),
            (layout.frame_summary_at, summary.into()),
        ];
        for (field, word) in fields.into_iter().chain(layout.frame_zeros.map(|field| (field, 0.into()))) {
            self.e.store(base, offset + field, word);
        }
    }

    /// Makes the frame at `level` the running one, with `added` more frames on the thread than before.
    pub(super) fn set_running(&mut self, level: usize, added: i32) {
        let (layout, frame) = (self.layout, self.frame_pointer(level));
        let size = if level == 0 {
            0
        } else {
            self.activations[level].offset + self.size_of_frame(self.function_index(level))
        };
        let (top, depth) = (self.e.add(self.base.0, self.base.1 + size), self.e.load(self.thread, layout.thread_depth));
        let depth = self.e.add(depth, added);
        self.e.store(self.thread, layout.thread_frame, frame);
        self.e.store(self.thread, layout.thread_top, top);
        self.e.store(self.thread, layout.thread_depth, depth);
    }

    /// Makes the first `count` frames whole, but for the last one's position.
    pub(super) fn write_frames(&mut self, count: usize) {
        let pushed = self.state.pushed_count();
        for level in pushed - 1..count {
            if level >= pushed {
                self.write_position(level - 1);
                self.write_header(level);
                self.state.frames[level].is_pushed = true;
            }
            (0..self.state.frames[level].registers.len()).for_each(|index| self.write_back(level, index));
        }
        if count > pushed {
            self.set_running(count - 1, (count - pushed) as i32);
            self.attempt.shared_miss = None;
        }
    }

    /// Makes every frame whole for an escape, and forgets whatever that may change.
    ///
    /// Registers keep their shapes. Only `f_locals` could change those, and the check after the escape sees that.
    pub(super) fn escape(&mut self) {
        self.write_frames(self.state.frames.len());
        self.write_position(self.level());
        self.state.proofs.clear();
        // Loading a value from its frame again is cheaper than keeping it across the call.
        for value in self.state.values_mut().filter(|value| !matches!(value.word, Some(Word::Const(_)))) {
            (value.word, value.float) = (None, None);
        }
        self.state.values_mut().for_each(|value| value.float = None);
    }
}
