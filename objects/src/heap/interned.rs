//! An interpreter's table of mortal interned strings, which are freed like any other object.
//!
//! The table holds no references. A lookup takes a reference under the table's lock, unless the string's count is zero.
//! The thread that frees a string first takes that lock to remove it. Every string here is published, since any thread
//! can find it.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::count::{IMMORTAL, revive};
use super::object::{Header, marks};
use crate::prelude::*;
use crate::sync::Mutex;

/// Invariant: points at a string whose block is allocated.
struct Entry(NonNull<Header>);

// SAFETY: the string is shared, and its text never changes.
unsafe impl Send for Entry {}

impl Borrow<[u8]> for Entry {
    fn borrow(&self) -> &[u8] {
        // SAFETY: `remove` drops the entry before the block is freed. Dropping a string's payload leaves its text
        // intact.
        unsafe { self.0.add(1).cast::<Str>().as_ref() }.as_bytes()
    }
}

impl Entry {
    fn text(&self) -> &[u8] {
        self.borrow()
    }

    fn revive(&self) -> Option<Ref<Str>> {
        // SAFETY: `remove` drops the entry before the block is freed, and the string is shared.
        unsafe { revive(self.0.as_ptr()) }?.into_ref().ok()
    }
}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text().hash(state);
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Entry) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Entry {}

#[derive(Default)]
pub(crate) struct InternTable {
    entries: Mutex<foldhash::HashSet<Entry>>,
    /// Lets lookups skip the lock until a string has been added.
    is_used: AtomicBool,
}

impl InternTable {
    pub fn find(&self, text: &[u8]) -> Option<Ref<Str>> {
        self.is_used.load(Relaxed).then(|| self.entries.lock().get(text)?.revive())?
    }

    /// Returns the interned string with this text, adding `string` if there is none. A subclass instance or an immortal
    /// string is returned unchanged.
    pub fn find_or_add(&self, string: Ref<Str>, t: &Thread) -> PyResult<Ref<Str>> {
        let header = string.as_value().header().filter(|_| string.as_value().is_exactly::<Str>());
        let Some(header) = header.filter(|_| !string.as_value().is_immortal()) else { return Ok(string) };
        string.as_value().publish(t);
        let mut entries = self.entries.lock();
        let found = entries.get(string.as_bytes()).and_then(Entry::revive);
        let has_room = found.is_some() || entries.try_reserve(1).is_ok();
        if found.is_none() && has_room {
            header.marks.fetch_or(marks::INTERNED, Relaxed);
            entries.replace(Entry(header.into()));
            self.is_used.store(true, Relaxed);
        }
        drop(entries);
        if has_room { Ok(found.unwrap_or(string)) } else { Err(memory_error()) }
    }

    /// Forgets the strings that did not become part of the image, since other interpreters must not count them.
    pub fn keep_only_immortal(&self) {
        // SAFETY: an entry's block is allocated.
        self.entries.lock().retain(|entry| unsafe { entry.0.as_ref() }.count.load(Relaxed) == IMMORTAL);
    }

    /// # Safety
    /// `header` must start a string that is marked as interned and whose block is still allocated.
    pub unsafe fn remove(&self, header: NonNull<Header>) {
        let (dead, mut entries) = (Entry(header), self.entries.lock());
        // Another string with the same text may have taken its place.
        if entries.get(dead.text()).is_some_and(|listed| listed.0 == header) {
            entries.remove(dead.text());
        }
    }
}
