//! Lets loom check code that keeps atomics in raw memory and in statics, where loom's own types cannot go.
//!
//! Each type here has the real one's layout. While a model is being [`watch`]ed, the first use of an address ties it to one of
//! loom's objects, which then decides what each load sees. Freed blocks are never reused, and touching one fails the model.
//!
//! What was written with plain stores before an address's first atomic use counts as visible to every thread. Statics are
//! not watched, since they outlive a run.

#![allow(unsafe_code)]

pub mod atomic;
mod locks;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

pub use locks::{Mutex, MutexGuard, ReentrantMutex};
pub use loom;
pub use loom::thread::{yield_now, yield_now as spin};

/// Loom wants an atomic's creation to happen before every use, so they are all made before the threads start.
const MOST_WORDS: usize = 160;

/// A watched address. Loom's atomic starts at zero, so it holds the difference from the first value.
struct Word {
    modelled: loom::sync::atomic::AtomicU64,
    first: u64,
    /// What the real memory was last given. If it holds anything else, a plain store has made a new atomic there.
    last: Cell<u64>,
}

#[derive(Default)]
struct Run {
    unused: Vec<loom::sync::atomic::AtomicU64>,
    words: BTreeMap<usize, Rc<Word>>,
    locks: HashMap<usize, Rc<loom::sync::Mutex<()>>>,
    freed: Vec<Range<usize>>,
}

std::thread_local! {
    /// All of a model's threads run on one real thread.
    static RUN: RefCell<Option<Run>> = const { RefCell::new(None) };
}

/// Runs the racing part of a model. Outside it, only one thread may be running.
pub fn watch<R>(race: impl FnOnce() -> R) -> R {
    let unused = (0..MOST_WORDS).map(|_| loom::sync::atomic::AtomicU64::new(0)).collect();
    RUN.set(Some(Run { unused, ..Run::default() }));
    let result = race();
    RUN.set(None);
    result
}

fn is_static(address: usize) -> bool {
    unsafe extern "C" {
        safe static __executable_start: u8;
        safe static _end: u8;
    }
    ((&raw const __executable_start).addr()..(&raw const _end).addr()).contains(&address)
}

fn word_at(address: usize, value: u64) -> Option<Rc<Word>> {
    RUN.with_borrow_mut(|run| {
        let run = run.as_mut().filter(|_| !is_static(address))?;
        if run.words.get(&address).is_none_or(|word| word.last.get() != value) {
            let modelled = run.unused.pop().expect("the model uses more than MOST_WORDS atomics");
            run.words.insert(address, Rc::new(Word { modelled, first: value, last: Cell::new(value) }));
        }
        run.words.get(&address).cloned()
    })
}

fn lock_at(address: usize) -> Option<Rc<loom::sync::Mutex<()>>> {
    RUN.with_borrow_mut(|run| Some(Rc::clone(run.as_mut()?.locks.entry(address).or_default())))
}

fn check_allocated(address: usize) {
    let is_freed = RUN.with_borrow(|run| run.iter().flat_map(|run| &run.freed).any(|block| block.contains(&address)));
    assert!(!is_freed, "memory was used after it was freed");
}

/// Records that a block has been freed. Says whether the allocator must keep it out of use.
pub fn quarantine(block: *const u8, size: usize) -> bool {
    let block = block.addr()..block.addr() + size;
    let used = |run: &Run| run.words.range(block.clone()).map(|(_, word)| Rc::clone(word)).collect::<Vec<_>>();
    let Some(words) = RUN.with_borrow(|run| run.as_ref().map(used)) else { return false };
    check_allocated(block.start);
    RUN.with_borrow_mut(|run| run.as_mut().map(|run| run.freed.push(block)));
    // A write to each word makes loom also try the schedules in which that word's readers come later.
    words.iter().for_each(|word| _ = word.modelled.fetch_or(0, Relaxed));
    true
}

/// Plain memory: loom fails the model if a write is not ordered with every other access.
#[derive(Default)]
pub struct Memory(loom::cell::UnsafeCell<()>);

// SAFETY: the cell holds no data, and is there only for loom to watch.
unsafe impl Sync for Memory {}

impl Memory {
    pub fn read(&self) {
        self.0.with(|_| ());
    }

    pub fn write(&self) {
        self.0.with_mut(|_| ());
    }
}

/// As `loom::thread::spawn`, which needs no `Send` either, but with a stack of this many words.
pub fn spawn<R: Send + 'static>(stack_words: usize, work: impl FnOnce() -> R + 'static) -> loom::thread::JoinHandle<R> {
    struct AssertSend<F>(F);
    // SAFETY: a model's threads take turns on one real thread.
    unsafe impl<F> Send for AssertSend<F> {}
    let work = AssertSend(work);
    // The braces make the closure capture the wrapper, and not just its field.
    loom::thread::Builder::new().stack_size(stack_words).spawn(move || ({ work }.0)()).expect("loom has room")
}

/// A `Cell` for each of a model's threads.
pub struct LocalCell<T: 'static>(pub &'static loom::thread::LocalKey<Cell<T>>);

impl<T: Copy> LocalCell<T> {
    pub fn get(&self) -> T {
        self.0.with(Cell::get)
    }

    pub fn set(&self, value: T) {
        self.replace(value);
    }

    pub fn replace(&self, value: T) -> T {
        self.0.with(|cell| cell.replace(value))
    }
}

#[macro_export]
macro_rules! thread_local {
    ($visibility:vis static $name:ident: Cell<$kind:ty> = const { $first:expr };) => {
        $visibility static $name: $crate::LocalCell<$kind> = {
            $crate::loom::thread_local!(static KEY: Cell<$kind> = $first);
            $crate::LocalCell(&KEY)
        };
    };
}
