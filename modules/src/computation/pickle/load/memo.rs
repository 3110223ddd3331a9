//! The unpickler's memo: the objects that a pickle may refer back to, by index.

use foldhash::HashMap;
use pyweft_objects::prelude::*;

/// How far an index may be beyond twice the number of entries, and still be kept in the array.
const SLACK: usize = 256;
const FIRST_CAPACITY: usize = 128;

/// Picklers count upwards, so most entries are in an array. A map has those that would make the array wasteful.
#[derive(Trace, Default)]
pub struct Memo {
    dense: Vec<Option<Value>>,
    sparse: HashMap<usize, Value>,
    len: usize,
    charge: memory::Charge,
}

impl Memo {
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        match self.dense.get(index) {
            Some(Some(object)) => Some(object.clone()),
            _ => self.get_sparse(index),
        }
    }

    #[cold]
    fn get_sparse(&self, index: usize) -> Option<Value> {
        self.sparse.get(&index).cloned()
    }

    /// Stores the object under the next index.
    #[inline(always)]
    pub fn push(&mut self, object: Value) -> PyResult<()> {
        if self.len == self.dense.len() && self.len < self.dense.capacity() && self.sparse.is_empty() {
            self.dense.push(Some(object));
            self.len += 1;
            return Ok(());
        }
        self.insert(self.len, object)
    }

    pub fn insert(&mut self, index: usize, object: Value) -> PyResult<()> {
        if (self.dense.len()..2 * self.len + SLACK).contains(&index) {
            let added = index + 1 - self.dense.len();
            let room = if self.dense.is_empty() { added.max(FIRST_CAPACITY) } else { added };
            memory::reserve(&mut self.dense, room)?;
            self.dense.resize(index + 1, None);
        }
        let replaced = match self.dense.get_mut(index) {
            Some(place) if self.sparse.is_empty() => place.replace(object),
            Some(place) => place.replace(object).or(self.sparse.remove(&index)),
            None => memory::reserve_entry(&mut self.sparse).map(|()| self.sparse.insert(index, object))?,
        };
        self.len += usize::from(replaced.is_none());
        self.charge.set((self.dense.capacity() + 2 * self.sparse.capacity()) * size_of::<Value>());
        Ok(())
    }

    pub fn entries(&self) -> PyResult<Vec<(usize, Value)>> {
        let dense = self.dense.iter().enumerate().filter_map(|(index, object)| Some((index, object.clone()?)));
        memory::collect(self.len, dense.chain(self.sparse.iter().map(|(index, object)| (*index, object.clone()))))
    }
}
