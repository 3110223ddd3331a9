//! Changing reference counts. A local object's count is changed in place, and a shared one's in the thread's table.

use cranelift_codegen::ir::Block;
use cranelift_codegen::ir::condcodes::IntCC;
use pyweft_profile::words;

use super::Translator;
use super::state::{Held, Proof};
use crate::emitter::{Test, Word};

/// An object's place in the thread's table of pending increments.
struct Pending {
    /// The address of the object's header, which is the table's key.
    address: Word,
    /// These two are the thread's address plus the entry's offset within the array of objects, and within that of counts.
    for_object: Word,
    for_count: Word,
}

impl Translator<'_> {
    /// Counts a reference.
    pub(super) fn increment(&mut self, value: Held) {
        let (word, layout) = (value.bits(), self.layout);
        let (done, unusual, is_object) = (self.e.new_block(), self.e.new_cold_block(), self.is_object(value));
        self.e.jump_if(!is_object, done, &[]);
        let count = self.e.load_count(word, layout.count);
        let is_local = self.e.compare_count(IntCC::UnsignedLessThan, count, i32::MAX);
        self.e.jump_if(!is_local, unusual, &[]);
        self.e.store_count(word, layout.count, count, 1);
        self.e.jump(done, &[]);
        self.e.block = unusual;
        let is_immortal = self.e.compare_count(IntCC::Equal, count, layout.immortal);
        self.e.jump_if(is_immortal, done, &[]);
        if self.is_threaded() && self.expands_helpers() {
            let least_usable = if self.has_proof(Proof::Secured(word)) { i32::MIN } else { layout.least_unbiased };
            let is_usable = self.e.compare_count(IntCC::UnsignedGreaterThanOrEqual, count, least_usable);
            self.try_retain(word, is_usable, done);
        }
        self.e.call(self.helpers.retain, &[self.thread, word]);
        self.e.fall_into(done, &[]);
    }

    /// Drops a reference, with no regard for borrowed values. `after_helper` adds to the path that may free an object.
    pub(super) fn decrement(&mut self, value: Held, after_helper: impl FnOnce(&mut Self)) {
        let (word, layout) = (value.bits(), self.layout);
        let (done, unusual, is_object) = (self.e.new_block(), self.e.new_cold_block(), self.is_object(value));
        self.e.jump_if(!is_object, done, &[]);
        let count = self.e.load_count(word, layout.count);
        let has_others = self.e.compare_count(IntCC::SignedGreaterThan, count, 1);
        self.e.jump_if(!has_others, unusual, &[]);
        self.e.store_count(word, layout.count, count, -1);
        self.e.jump(done, &[]);
        self.e.block = unusual;
        let is_immortal = self.e.compare_count(IntCC::Equal, count, layout.immortal);
        self.e.jump_if(is_immortal, done, &[]);
        if self.is_threaded() && self.expands_helpers() {
            let is_shared = self.e.compare_count(IntCC::SignedLessThan, count, 0);
            self.cancel_pending(word, is_shared, done);
        }
        self.e.call(self.helpers.release, &[self.thread, word]);
        after_helper(self);
        self.e.fall_into(done, &[]);
    }

    fn pending(&mut self, object: Word) -> Pending {
        let address = self.e.subtract(object, words::POINTER_TAG);
        let [low, high] = self.layout.pending_shifts.map(|shift| self.e.shift_right(object, shift));
        let mixed = self.e.xor(low, high);
        let index = self.e.and(mixed, self.layout.pending_entries - 1);
        let distance = self.e.shift_left(index, 2);
        Pending { address, for_object: self.word_at(self.thread, index), for_count: self.e.add(self.thread, distance) }
    }

    /// This is `Attachment::try_retain`. It jumps to `done` if it succeeds.
    fn try_retain(&mut self, object: Word, is_usable: Test, done: Block) {
        let (layout, noting, refused) = (self.layout, self.e.new_cold_block(), self.e.new_cold_block());
        self.e.jump_if(!is_usable, refused, &[]);
        let Pending { address, for_object, for_count } = self.pending(object);
        let count = self.e.load_count(for_count, layout.thread_pending_counts);
        let is_free = self.e.compare_count(IntCC::Equal, count, 0);
        self.e.jump_if(is_free, noting, &[]);
        let holder = self.e.load(for_object, layout.thread_pending_objects);
        for test in [self.e.equals(holder, address), self.e.compare_count(IntCC::SignedGreaterThan, count, 0)] {
            self.e.jump_if(!test, refused, &[]);
        }
        self.e.fall_into(noting, &[]);
        self.e.store(for_object, layout.thread_pending_objects, address);
        self.e.store_count(for_count, layout.thread_pending_counts, count, 1);
        self.e.jump(done, &[]);
        self.e.block = refused;
    }

    /// This is `Attachment::cancel_pending`. It jumps to `done` if it succeeds.
    fn cancel_pending(&mut self, object: Word, is_shared: Test, done: Block) {
        let (layout, refused) = (self.layout, self.e.new_cold_block());
        self.e.jump_if(!is_shared, refused, &[]);
        let Pending { address, for_object, for_count } = self.pending(object);
        let holder = self.e.load(for_object, layout.thread_pending_objects);
        let count = self.e.load_count(for_count, layout.thread_pending_counts);
        for test in [self.e.equals(holder, address), self.e.compare_count(IntCC::NotEqual, count, 0)] {
            self.e.jump_if(!test, refused, &[]);
        }
        self.e.store_count(for_count, layout.thread_pending_counts, count, -1);
        self.e.jump(done, &[]);
        self.e.block = refused;
    }
}
