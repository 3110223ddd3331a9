//! The buffers that `ctypes` has in use, and the table that finds one by an address.
//!
//! A block is listed when a program first asks for an address in it. A pointer into a listed block is then followed
//! through the block, with its bounds and its lock, and so needs no capability.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use pyweft_objects::WeakRef;
use pyweft_objects::builtins::ByteArray;
use pyweft_objects::builtins::buffer::{Export, flags};
use pyweft_objects::prelude::*;

/// A buffer whose bytes stay where they are for as long as this lives.
#[derive(Trace)]
#[class(name = "Block", module = "_cdata", weakrefs, methods)]
pub struct Block {
    pub(super) export: Export,
    /// The addresses of all the exporter's storage. Those of two live blocks are the same or apart.
    #[trace(skip)]
    pub(super) storage: Range<usize>,
    /// The addresses that the export covers.
    #[trace(skip)]
    pub(super) span: Range<usize>,
    /// Whether a zero follows the span.
    pub(super) is_terminated: bool,
    /// The object that the program stored.
    source: Value,
    is_listed: AtomicBool,
}

impl Block {
    /// `object` must have a contiguous buffer with these flags.
    pub(super) fn of(object: &Value, flags: i32, source: Value, t: &mut Thread) -> PyResult<Ref<Block>> {
        let export = Export::of(object, flags, t)?;
        let (start, size) = export.read(t, |bytes| (bytes.as_ptr().expose_provenance(), bytes.len()))?;
        let span = export.layout.span();
        let (storage, span) = (start..start + size, start + span.start..start + span.end);
        let is_terminated = object.exact::<Bytes>().is_some_and(Bytes::is_terminated);
        Ref::with_class(Block::class(), Block { export, storage, span, is_terminated, source, is_listed: false.into() })
    }

    pub(super) fn zeros(size: usize, t: &mut Thread) -> PyResult<Ref<Block>> {
        let storage = ByteArray::new(Vec::new());
        storage.lock(t).resize(size)?;
        Block::of(storage.as_value(), flags::WRITABLE, Value::NONE, t)
    }

    /// Lets `find` find the block.
    pub(super) fn list(this: &Ref<Block>, t: &mut Thread) -> PyResult<()> {
        if this.is_listed.load(Acquire) || this.span.is_empty() {
            return Ok(());
        }
        let (table, reference) = (t.state::<Table>(), WeakRef::create(WeakRef::class(), this.as_value(), None, t)?);
        let key = (this.storage.start, table.serial.fetch_add(1, Relaxed));
        let entry = (reference, memory::Charge::checked(ENTRY_SIZE)?);
        let count = table.entries.update(entry, t, move |entries, entry| {
            entries.insert(key, entry);
            entries.len()
        });
        this.is_listed.store(true, Release);
        if count > table.sweep_at.load(Relaxed) { table.sweep(t) } else { Ok(()) }
    }

    /// A listed block that has all these addresses.
    pub(super) fn find(addresses: Range<usize>, t: &mut Thread) -> PyResult<Option<Ref<Block>>> {
        let (table, mut before) = (t.state::<Table>(), (addresses.start, usize::MAX));
        while let Some((key, block)) = table.last_live(before, t)? {
            if block.span.start <= addresses.start && addresses.end <= block.span.end {
                return Ok(Some(block));
            }
            if block.storage.end < addresses.end {
                break;
            }
            before = key;
        }
        Ok(None)
    }
}

#[methods]
impl Block {
    /// The memory of `buffer`, which stands for `source`.
    fn __new__(_class: &Ref<Type>, buffer: &Value, source: Value, t: &mut Thread) -> PyResult<Ref<Block>> {
        Block::of(buffer, flags::SIMPLE, source, t)
    }

    #[getter]
    fn address(this: &Ref<Self>, t: &mut Thread) -> PyResult<usize> {
        Block::list(this, t).map(|()| this.span.start)
    }

    #[getter]
    #[rename("source")]
    fn stored_object(&self) -> Value {
        self.source.clone()
    }
}

/// The start of a block's storage, and a serial number, since many blocks may share one storage.
type Key = (usize, usize);

/// About what an entry takes in the table.
const ENTRY_SIZE: usize = 64;
const FEWEST_TO_SWEEP: usize = 64;

#[derive(Default, Trace)]
struct Table {
    entries: Locked<BTreeMap<Key, (Ref<WeakRef>, memory::Charge)>>,
    serial: AtomicUsize,
    /// The number of entries beyond which the dead ones are removed.
    sweep_at: AtomicUsize,
}

impl Table {
    /// The last live block before a key. The dead ones on the way are removed.
    fn last_live(&self, before: Key, t: &mut Thread) -> PyResult<Option<(Key, Ref<Block>)>> {
        loop {
            t.poll()?;
            let last = self.entries.lock(t).range(..before).next_back().map(|(key, entry)| (*key, entry.0.clone()));
            let Some((key, reference)) = last else { return Ok(None) };
            match reference.get(t).and_then(|block| block.into_ref::<Block>().ok()) {
                Some(block) => return Ok(Some((key, block))),
                None => drop(self.entries.update((), t, move |entries, ()| entries.remove(&key))),
            }
        }
    }

    fn sweep(&self, t: &mut Thread) -> PyResult<()> {
        let (mut before, mut live) = ((usize::MAX, usize::MAX), 0);
        // Other threads need not sweep meanwhile.
        self.sweep_at.store(2 * self.entries.lock(t).len(), Relaxed);
        while let Some((key, _)) = self.last_live(before, t)? {
            (before, live) = (key, live + 1);
        }
        self.sweep_at.store(FEWEST_TO_SWEEP.max(2 * live), Relaxed);
        Ok(())
    }
}
