//! A memory map as a sequence of bytes. Another thread may resize it, so bounds are worked out under its lock.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::{BytesLike, SliceIndex, Subscript};
use pyweft_objects::prelude::*;
use pyweft_objects::text::{Direction, find_in_windows, find_now};

use super::MemoryMap;

fn out_of_range() -> Raised {
    index_error("mmap index out of range")
}

impl MemoryMap {
    /// Searches in steps, with a poll between them.
    pub(super) fn search(
        &self,
        needle: &[u8],
        range: Range<usize>,
        direction: Direction,
        t: &mut Thread,
    ) -> PyResult<Option<usize>> {
        // The two closures take turns with the thread.
        let (t, failure) = (RefCell::new(t), Cell::new(None));
        let pause = || t.borrow_mut().poll();
        let found = find_in_windows(range, needle.len(), direction, pause, |window| {
            let found = self.memory.read(&mut t.borrow_mut(), |bytes| find_now(bytes.get(window)?, needle, direction));
            found.unwrap_or_else(|raised| {
                failure.set(Some(raised));
                // Finding something ends the search.
                Some(0)
            })
        })?;
        failure.take().map_or(Ok(found), Err)
    }

    fn index_of(
        &self,
        needle: &BytesLike,
        bounds: [Option<SliceIndex>; 2],
        direction: Direction,
        t: &mut Thread,
    ) -> PyResult<isize> {
        let length = self.length(t)?;
        let [start, end] = bounds.map(|bound| bound.map(|bound| bound.from_start(length)));
        let (start, end) =
            (start.unwrap_or(self.position.load(Relaxed)).min(length), end.unwrap_or(length).min(length));
        let found = if start <= end { self.search(&needle.snapshot(t)?, start..end, direction, t)? } else { None };
        Ok(found.map_or(-1, |index| index as isize))
    }
}

#[methods(sequence)]
impl MemoryMap {
    fn __len__(&self, t: &mut Thread) -> PyResult<usize> {
        self.length(t)
    }

    fn __getitem__(&self, key: &Value, t: &mut Thread) -> PyResult<Value> {
        let key = Subscript::of(key, "mmap", t)?;
        self.memory.read(t, |bytes| match key {
            Subscript::Index(index) => {
                Ok(bytes[Subscript::position(index, bytes.len()).ok_or_else(out_of_range)?].into())
            }
            Subscript::Slice(bounds) => {
                let span = bounds.within(bytes.len());
                Ok(Value::from(match span.as_range() {
                    Some(range) => Bytes::new(&bytes[range])?,
                    None => {
                        Bytes::new(&memory::collect(span.count, span.positions().map(|position| bytes[position]))?)?
                    }
                }))
            }
        })?
    }

    fn __setitem__(&self, key: &Value, value: &Value, t: &mut Thread) -> PyResult<()> {
        self.check_writable(t)?;
        match Subscript::of(key, "mmap", t)? {
            Subscript::Index(index) => {
                Subscript::position(index, self.length(t)?).ok_or_else(out_of_range)?;
                if !value.has_special(name!("__index__"), t) {
                    return Err(type_error("mmap item value must be an int"));
                }
                let byte = u8::try_from(value.to_clamped_isize(t)?);
                let byte = byte.map_err(|_| value_error("mmap item value must be in range(0, 256)"))?;
                let store =
                    |bytes: &mut [u8]| Subscript::position(index, bytes.len()).map(|position| bytes[position] = byte);
                self.memory.write(t, store)?.ok_or_else(out_of_range)
            }
            Subscript::Slice(bounds) => {
                let value = value.convert::<BytesLike>(t)?;
                let source = value.snapshot(t)?;
                let stored = self.memory.write(t, |bytes| {
                    let span = Some(bounds.within(bytes.len())).filter(|span| span.count == source.len())?;
                    match span.as_range() {
                        Some(range) => bytes[range].copy_from_slice(&source),
                        None => span.positions().zip(&*source).for_each(|(position, byte)| bytes[position] = *byte),
                    }
                    Some(())
                })?;
                stored.ok_or_else(|| index_error("mmap slice assignment is wrong size"))
            }
        }
    }

    fn __delitem__(&self, key: &Value, t: &mut Thread) -> PyResult<()> {
        self.check_writable(t)?;
        Err(type_error(match Subscript::of(key, "mmap", t)? {
            Subscript::Index(_) => "mmap doesn't support item deletion",
            Subscript::Slice(_) => "mmap object doesn't support slice deletion",
        }))
    }

    fn __iter__(this: &Ref<Self>) -> Value {
        Value::new(MapIterator { map: this.clone(), index: 0.into() })
    }

    /// The first index of `sub` between `start`, or else the position, and `end`. It is -1 if there is none.
    fn find(
        &self,
        sub: BytesLike,
        start: Option<SliceIndex>,
        end: Option<SliceIndex>,
        t: &mut Thread,
    ) -> PyResult<isize> {
        self.index_of(&sub, [start, end], Direction::Forward, t)
    }

    /// As `find`, but the last index.
    fn rfind(
        &self,
        sub: BytesLike,
        start: Option<SliceIndex>,
        end: Option<SliceIndex>,
        t: &mut Thread,
    ) -> PyResult<isize> {
        self.index_of(&sub, [start, end], Direction::Backward, t)
    }

    /// Copy `count` bytes from `src` to `dest`, which may overlap.
    #[rename("move")]
    fn move_bytes(&self, dest: isize, src: isize, count: isize, t: &mut Thread) -> PyResult<()> {
        self.check_writable(t)?;
        let moved = self.memory.write(t, |bytes| {
            let fits = dest.min(src).min(count) >= 0 && count <= bytes.len() as isize - dest.max(src);
            fits.then(|| bytes.copy_within(src as usize..(src + count) as usize, dest as usize))
        })?;
        moved.ok_or_else(|| value_error("source, destination, or count out of range"))
    }
}

/// Gives each byte of a map as a `bytes`.
#[derive(Trace)]
#[class(name = "mmap_iterator", module = "mmap", methods = [methods, iterator])]
struct MapIterator {
    map: Ref<MemoryMap>,
    index: AtomicUsize,
}

pyweft_objects::iterator_class!(MapIterator);

#[methods]
impl MapIterator {
    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let byte = self.map.memory.read(t, |bytes| bytes.get(self.index.fetch_add(1, Relaxed)).copied())?;
        byte.map(|byte| Bytes::new(&[byte]).map(Value::from)).transpose()
    }
}
