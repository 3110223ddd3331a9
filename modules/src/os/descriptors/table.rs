//! The descriptors of one embedded interpreter.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use pyweft_system::descriptor::{self, STDERR_FILENO, STDIN_FILENO, STDOUT_FILENO};
use pyweft_system::folders::{Folders, Origin};
use pyweft_system::{Errno, Result, files, resource};

use crate::support::Confinement;

/// How many descriptors all the embedded interpreters have open.
static IN_PROCESS: AtomicUsize = AtomicUsize::new(0);

/// Counts one descriptor against the limits until it is dropped.
pub struct Place(Arc<AtomicUsize>);

impl Drop for Place {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
        IN_PROCESS.fetch_sub(1, Relaxed);
    }
}

struct Owned {
    _place: Place,
    /// `None` unless it was opened in a granted folder.
    origin: Option<Origin>,
}

/// Invariant: a number in `owned` is open, since it is put in after it is made and taken out before it is closed. One
/// with an origin is replaced only under the lock. So while the lock is held, an origin is true of its descriptor.
pub(super) struct Table {
    confinement: Confinement,
    count: Arc<AtomicUsize>,
    pub folders: OnceLock<Arc<Folders>>,
    owned: RwLock<BTreeMap<i32, Owned>>,
    /// The null device, opened when an empty standard input first needs a descriptor.
    empty_input: Mutex<Option<std::fs::File>>,
}

impl Table {
    pub fn new(confinement: Confinement) -> Table {
        Table {
            confinement,
            count: Arc::default(),
            folders: OnceLock::new(),
            owned: RwLock::default(),
            empty_input: Mutex::default(),
        }
    }

    /// The interpreters together leave the host a quarter of what the process may open.
    pub fn reserve(self: &Arc<Self>) -> Result<Place> {
        let (own, all) = (self.count.fetch_add(1, Relaxed), IN_PROCESS.fetch_add(1, Relaxed));
        let place = Place(Arc::clone(&self.count));
        let fits = own < self.confinement.limit && all < resource::descriptor_limit() / 4 * 3;
        if fits { Ok(place) } else { Err(Errno::MFILE) }
    }

    pub fn record(&self, number: i32, place: Place, origin: Option<Origin>) {
        self.owned.write().insert(number, Owned { _place: place, origin });
    }

    /// Runs `call` while no thread can close or replace a descriptor that has an origin.
    pub fn with_origin<R>(&self, number: i32, call: impl FnOnce(Option<&Origin>) -> R) -> R {
        call(self.owned.read().get(&number).and_then(|owned| owned.origin.as_ref()))
    }

    /// Runs `replace`, which makes `target` a copy of `file`, if both have an origin.
    pub fn replace_granted(&self, file: i32, target: i32, replace: impl FnOnce() -> Result<i32>) -> Result<i32> {
        let mut owned = self.owned.write();
        let origin = owned.get(&file).and_then(|file| file.origin.clone()).ok_or(Errno::BADF)?;
        let replaced = owned.get_mut(&target).and_then(|target| target.origin.as_mut()).ok_or(Errno::PERM)?;
        replace().inspect(|_| *replaced = origin)
    }

    pub fn has_any_open(&self) -> bool {
        !self.owned.read().is_empty()
    }

    fn is_lent(&self, number: i32) -> bool {
        let Confinement { input, lent, .. } = &self.confinement;
        matches!(number, STDOUT_FILENO | STDERR_FILENO) || *input == Some(number) || lent.contains(&number)
    }

    pub fn input(&self) -> Result<i32> {
        match (self.confinement.input, &mut *self.empty_input.lock()) {
            (Some(given), _) => Ok(given),
            (None, Some(empty)) => Ok(descriptor::number_of(empty)),
            (None, empty) => Ok(descriptor::number_of(empty.insert(files::open_empty()?))),
        }
    }

    pub fn resolve(&self, number: i32) -> Option<i32> {
        match number {
            _ if self.is_lent(number) || self.owned.read().contains_key(&number) => Some(number),
            STDIN_FILENO => self.input().ok(),
            _ => None,
        }
    }

    fn refusal(&self, number: i32) -> Errno {
        if number == STDIN_FILENO || self.is_lent(number) { Errno::PERM } else { Errno::BADF }
    }

    pub fn check_owned(&self, number: i32) -> Result<()> {
        if self.owned.read().contains_key(&number) { Ok(()) } else { Err(self.refusal(number)) }
    }

    pub fn close(&self, number: i32) -> Result<()> {
        let _place = self.owned.write().remove(&number).ok_or_else(|| self.refusal(number))?;
        descriptor::close(number)
    }

    pub fn close_range(&self, first: i32, last: i32) {
        let numbers: Vec<i32> = self.owned.read().keys().copied().filter(|it| (first..=last).contains(it)).collect();
        numbers.into_iter().for_each(|number| _ = self.close(number));
    }
}
