//! The interpreter's side of machine code. `docs/jit.md` explains the design.
//!
//! | File | Job |
//! |---|---|
//! | `target` | Tells the JIT where every field and helper is |
//! | `entries` | Calls machine code from a form or for native code |
//! | `exits` | Makes frames whole when it gives up |
//! | `escapes` | The helpers that may run any code |
//! | `protocols` | Those among them that apply an operator or a subscript |
//! | `helpers` | The helpers that run no code |
//! | `recording` | Runs a frame one operation at a time, for `jit::record` to look at |
//!
//! The JIT is safe Rust, but what it emits is trusted as this folder is. The helpers' contracts are in
//! `pyweft_profile::Helpers`.

mod entries;
mod escapes;
mod exits;
mod helpers;
mod protocols;
mod recording;
mod target;

pub(crate) use entries::{EntryCell, Installed};
pub(super) use entries::{entry_to_resume, run_admitted, run_entered};
pub(crate) use helpers::{has_plain_attribute, has_plain_method, plain_comparison, real_function};
pub(super) use recording::record;
pub(crate) use recording::{cached_builtin, describe, shape_in};
pub(crate) use target::{address_of_class, target};
