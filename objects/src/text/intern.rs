//! Interned strings, which let names be compared by address.
//!
//! The runtime's own names are immortal, and every interpreter shares them. So are short names in code, until the process has
//! made `MOST_IMMORTAL_BYTES` of them. All others belong to an interpreter, and are freed with their last reference.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

use dashmap::DashMap;

use crate::heap::Immortal;
use crate::heap::object::marks;
use crate::thread::current;
use crate::{PyResult, Ref, Str, Text, Thread};

const MOST_IMMORTAL_BYTES: usize = 2 << 20;
const LONGEST_IMMORTAL: usize = 64;
/// About what an immortal string takes beside its text.
const OVERHEAD: usize = 80;

/// Start-up interns about this many names.
const USUAL_COUNT: usize = 1 << 10;
/// The default takes reading the control group's files to find.
const SHARDS: usize = 16;

/// An immortal interned string.
pub type Name = &'static Ref<Str>;

/// An interned string of either kind, which an object may keep without tracing it.
pub struct Interned(Ref<Str>);

impl Interned {
    pub fn new(string: Ref<Str>, t: &Thread) -> Interned {
        string.as_value().publish(t);
        Interned(string)
    }
}

impl std::fmt::Display for Interned {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::ops::Deref for Interned {
    type Target = Ref<Str>;

    #[inline(always)]
    fn deref(&self) -> &Ref<Str> {
        &self.0
    }
}

static INTERNED: LazyLock<DashMap<&'static [u8], &'static Immortal<Str>, foldhash::fast::RandomState>> =
    LazyLock::new(|| DashMap::with_capacity_and_hasher_and_shard_amount(USUAL_COUNT, Default::default(), SHARDS));

fn intern(bytes: &[u8]) -> &'static Immortal<Str> {
    if let Some(known) = INTERNED.get(bytes) {
        return *known;
    }
    let made = Immortal::leak(Str::immortal(bytes));
    *INTERNED.entry(made.get().as_bytes()).or_insert(made)
}

fn find(bytes: &[u8]) -> Option<Ref<Str>> {
    current().world().find_interned(bytes).or_else(|| INTERNED.get(bytes).map(|known| known.get().clone()))
}

impl Str {
    /// It is never freed, so this is for the names that the runtime and its host define.
    pub fn intern<'a>(text: impl Into<Text<'a>>) -> Name {
        intern(text.into().as_bytes()).get()
    }

    /// The interned string for a name or a constant in a program's code.
    pub fn intern_from_code<'a>(text: impl Into<Text<'a>>) -> Ref<Str> {
        static SPENT: AtomicUsize = AtomicUsize::new(0);
        let (text, t) = (text.into(), current());
        let bytes = text.as_bytes();
        find(bytes).unwrap_or_else(|| {
            let spend = |spent| (spent < MOST_IMMORTAL_BYTES).then_some(spent + bytes.len() + OVERHEAD);
            let is_immortal = bytes.len() <= LONGEST_IMMORTAL && SPENT.fetch_update(Relaxed, Relaxed, spend).is_ok();
            let mortal = || {
                crate::memory::insisting(|| Str::new(text))
                    .and_then(|string| t.world().interned.find_or_add(string, t))
                    .ok()
            };
            // Callers such as tracebacks cannot fail, so a name that the memory limit refuses is immortal too.
            (!is_immortal).then(mortal).flatten().unwrap_or_else(|| intern(bytes).get().clone())
        })
    }

    /// `sys.intern`, for an exact `str`.
    pub fn intern_object(this: &Ref<Str>, t: &Thread) -> PyResult<Ref<Str>> {
        if let Some(found) = find(this.as_bytes()) {
            return Ok(found);
        }
        // An image's string cannot be marked as interned, since other interpreters share it.
        let is_in_image = this.as_value().is_immortal() && !this.as_value().is_static();
        t.world()
            .interned
            .find_or_add(if is_in_image { Str::concatenate(&[this.as_bytes()])? } else { this.clone() }, t)
    }

    /// The interned string with this text, if there is one. A string that is never freed stands for itself.
    #[inline]
    pub fn find_interned(this: &Ref<Str>) -> Option<Ref<Str>> {
        let is_listed = this.as_value().header().is_some_and(|header| header.has(marks::INTERNED));
        if is_listed || this.as_value().is_static() { Some(this.clone()) } else { find(this.as_bytes()) }
    }
}

#[doc(hidden)]
pub struct LazyName(OnceLock<&'static Immortal<Str>>, &'static str);

impl LazyName {
    pub const fn new(text: &'static str) -> LazyName {
        LazyName(OnceLock::new(), text)
    }

    #[inline(always)]
    pub fn get(&self) -> Name {
        self.0.get().map_or_else(|| self.intern(), |name| name.get())
    }

    #[cold]
    fn intern(&self) -> Name {
        self.0.get_or_init(|| intern(self.1.as_bytes())).get()
    }
}

/// The interned string for a literal.
#[macro_export]
macro_rules! name {
    ($text:expr) => {{
        static NAME: $crate::support::LazyName = $crate::support::LazyName::new($text);
        NAME.get()
    }};
}
