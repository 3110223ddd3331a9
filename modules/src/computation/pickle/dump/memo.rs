//! The pickler's memo, which lets a pickle refer back to an object that it has saved.

use pyweft_objects::prelude::*;

use super::{Writer, op, pickling_error};

/// A first table of this size spares a typical small pickle from growing it.
const FIRST_BUCKETS: usize = 256;
/// A table that is smaller than this grows fourfold, and a larger one twofold.
const MANY_BUCKETS: usize = 1 << 16;

/// A hash table by address. Pickling spends much of its time here, and a general map is slower to fill
/// and to grow.
#[derive(Trace, Default)]
pub struct Memo {
    /// Each object's index, and the object, so that no other takes its address.
    entries: Vec<(usize, Value)>,
    /// Positions in `entries`, counted from one, or zero. The length is a power of two, and at most half are in use.
    #[trace(skip)]
    buckets: Vec<u32>,
    charge: memory::Charge,
}

/// The bucket at which the search for an object starts, before it is cut to the table's size.
#[inline(always)]
fn hash(object: &Value) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = (object.id() as u64).wrapping_mul(GOLDEN_RATIO);
    ((mixed ^ mixed >> 32).wrapping_mul(GOLDEN_RATIO) >> 32) as usize
}

impl Memo {
    /// The position of the object's entry, or else the free bucket that it would take.
    #[inline(always)]
    fn search(&self, object: &Value) -> Result<usize, usize> {
        let (mask, mut bucket) = (self.buckets.len().wrapping_sub(1), hash(object));
        loop {
            bucket &= mask;
            match self.buckets.get(bucket).and_then(|number| number.checked_sub(1)) {
                None => return Err(bucket),
                Some(position) if self.entries[position as usize].1.is(object) => return Ok(position as usize),
                Some(_) => bucket += 1,
            }
        }
    }

    #[inline(always)]
    fn get(&self, object: &Value) -> Option<usize> {
        self.search(object).ok().map(|position| self.entries[position].0)
    }

    /// Returns the index that the object has, or else gives it `index`.
    #[inline(always)]
    fn get_or_insert(&mut self, index: usize, object: Value) -> PyResult<Option<usize>> {
        if self.entries.len() == self.entries.capacity() || 2 * self.entries.len() >= self.buckets.len() {
            self.grow()?;
        }
        match self.search(&object) {
            Ok(position) => Ok(Some(self.entries[position].0)),
            Err(bucket) => {
                self.entries.push((index, object));
                self.buckets[bucket] = self.entries.len() as u32;
                Ok(None)
            }
        }
    }

    /// The object's index, which is the next one if it had none, and whether it is new.
    #[inline(always)]
    fn get_or_push(&mut self, object: Value) -> PyResult<(usize, bool)> {
        let next = self.entries.len();
        Ok(self.get_or_insert(next, object)?.map_or((next, true), |known| (known, false)))
    }

    #[cold]
    fn grow(&mut self) -> PyResult<()> {
        let room = if self.entries.is_empty() { FIRST_BUCKETS / 4 } else { 1 };
        memory::reserve(&mut self.entries, room)?;
        if 2 * self.entries.len() >= self.buckets.len() {
            let count = FIRST_BUCKETS.max(self.buckets.len() * if self.buckets.len() < MANY_BUCKETS { 4 } else { 2 });
            if u32::try_from(count / 2).is_err() {
                return Err(memory_error());
            }
            let mut buckets = memory::collect(count, std::iter::repeat_n(0, count))?;
            for (position, (_, object)) in self.entries.iter().enumerate() {
                memory::pace(position)?;
                let mut bucket = hash(object) & (count - 1);
                while buckets[bucket] != 0 {
                    bucket = (bucket + 1) & (count - 1);
                }
                buckets[bucket] = position as u32 + 1;
            }
            self.buckets = buckets;
        }
        self.charge.set(self.entries.capacity() * size_of::<(usize, Value)>() + size_of_val(&*self.buckets));
        Ok(())
    }

    pub fn from_entries(entries: Vec<(usize, Value)>, t: &mut Thread) -> PyResult<Memo> {
        let mut memo = Memo::default();
        for (index, object) in entries {
            t.poll()?;
            memo.get_or_insert(index, object)?;
        }
        Ok(memo)
    }

    pub fn entries(&self) -> PyResult<Vec<(usize, Value)>> {
        memory::copy(&self.entries)
    }
}

impl Writer<'_> {
    #[inline]
    pub(super) fn memo_index(&self, object: &Value, t: &mut Thread) -> Option<usize> {
        self.memo.lock(t).get(object)
    }

    /// Refers back to the object, and returns true, if it has been saved.
    #[inline]
    pub(super) fn recall(&mut self, object: &Value, t: &mut Thread) -> PyResult<bool> {
        match self.memo_index(object, t) {
            Some(index) => self.write_get(index).map(|()| true),
            None => Ok(false),
        }
    }

    #[inline(always)]
    pub(super) fn write_get(&mut self, index: usize) -> PyResult<()> {
        self.write_index([op::GET, op::BINGET, op::LONG_BINGET], index)
    }

    /// Records that the object is on top of the unpickler's stack.
    #[inline]
    pub(super) fn memoize(&mut self, object: &Value, t: &mut Thread) -> PyResult<()> {
        if self.options.is_fast {
            return Ok(());
        }
        match self.memo.update(object.clone(), t, Memo::get_or_push)? {
            (index, true) => self.write_put(index),
            // A callback has put it in a `Pickler`'s memo. A bare `MEMOIZE` would shift every later index.
            (index, false) => self.write_index([op::PUT, op::BINPUT, op::LONG_BINPUT], index),
        }
    }

    /// Saves a string, or refers back to it, with one search of the memo. Its length must fit in a byte, and the
    /// protocol must be 4 or later.
    #[inline(always)]
    pub(super) fn save_short_str(&mut self, text: &Ref<Str>, t: &mut Thread) -> PyResult<()> {
        match self.memo.update(text.to_value(), t, Memo::get_or_push)? {
            (_, true) => self.out.memoized_short_str(text.as_bytes()),
            (index, false) => self.write_get(index),
        }
    }

    #[inline]
    fn write_put(&mut self, index: usize) -> PyResult<()> {
        if self.options.protocol >= 4 {
            return self.out.opcode(op::MEMOIZE);
        }
        self.write_index([op::PUT, op::BINPUT, op::LONG_BINPUT], index)
    }

    #[inline(always)]
    fn write_index(&mut self, opcodes: [u8; 3], index: usize) -> PyResult<()> {
        match u8::try_from(index) {
            Ok(index) if self.options.is_binary => self.out.instruction(opcodes[1], [index]),
            _ => self.write_long_index(opcodes, index),
        }
    }

    fn write_long_index(&mut self, [text, _, long]: [u8; 3], index: usize) -> PyResult<()> {
        match u32::try_from(index) {
            _ if !self.options.is_binary => self.out.line(text, index.to_string().as_bytes()),
            Ok(index) => self.out.instruction(long, index.to_le_bytes()),
            Err(_) => Err(pickling_error("memo id too large for LONG_BINPUT")),
        }
    }
}
