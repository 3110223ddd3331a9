//! Interned strings. They are immortal and shared by every interpreter, so two are equal only if they are the same.

use std::sync::{LazyLock, OnceLock};

use dashmap::DashMap;

use crate::heap::Immortal;
use crate::{Ref, Str, Text};

/// An interned string.
pub type Name = &'static Ref<Str>;

static INTERNED: LazyLock<DashMap<&'static [u8], &'static Immortal<Str>, foldhash::fast::RandomState>> =
    LazyLock::new(DashMap::default);

fn intern(bytes: &[u8]) -> &'static Immortal<Str> {
    if let Some(known) = INTERNED.get(bytes) {
        return *known;
    }
    let made = Immortal::leak(Str::immortal(bytes));
    *INTERNED.entry(made.get().as_bytes()).or_insert(made)
}

impl Str {
    /// It is never freed, so this is for names in code, not for a program's data.
    pub fn intern<'a>(text: impl Into<Text<'a>>) -> Name {
        intern(text.into().as_bytes()).get()
    }

    /// The interned string with this text, if there is one.
    pub fn find_interned(text: &Str) -> Option<Name> {
        INTERNED.get(text.as_bytes()).map(|known| known.get())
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
