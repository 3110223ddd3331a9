//! Freezing an interpreter into an image, and starting its copies.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::collector::{self, Collection};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::BoundThread;
use pyweft_objects::{Image, Refusal};

use super::{STREAMS, apply};
use crate::interpreter::sys;
use crate::os::random;
use crate::support::Settings;

/// Freezes an interpreter that has been shut down, and whose only thread is `thread`. See [`Image::freeze`].
pub fn freeze(mut thread: BoundThread, companion: Box<dyn Send>) -> Result<Arc<Image>, Refusal> {
    let no_memory = |_| Refusal("there is not enough memory".into());
    thread.enter(|t| {
        // The limit is for the program, and sharing its code takes more memory than running it did.
        t.world().memory.limit.store(usize::MAX, Relaxed);
        collector::complete_copy(t);
        collector::freeze(false, t);
        random::forget_spare_values(t).and_then(|()| keep_streams_open(t)).map_err(no_memory)
    })?;
    Image::freeze(thread, companion, |t| pyweft_vm::prepare_to_share_code(t).map_err(no_memory))
}

/// Drops the finalisers of the standard streams, which no interpreter runs at exit. A copy with no finalisers ends sooner.
fn keep_streams_open(t: &mut Thread) -> PyResult<()> {
    let mut work: Vec<_> = STREAMS.iter().filter_map(|(_, original)| sys::get(Str::intern(*original), t)).collect();
    while let Some(object) = work.pop() {
        let is_layer = object.has_special(name!("fileno"), t) && !object.class().is_heap_class();
        if is_layer && !object.is_finalized() {
            object.skip_finalizer();
            work.extend(collector::referents(&object, t)?);
        }
    }
    Ok(())
}

/// Starts a copy of an image, as [`start`](super::start) does a new interpreter.
pub fn start_copy(settings: Settings, has_new_input: bool, t: &mut Thread) -> PyResult<()> {
    apply(settings, t);
    if has_new_input {
        let stream = crate::os::io::open_standard_stream(0, "stdin", t)?;
        sys::set(name!("stdin"), &stream, t)?;
        sys::set(name!("__stdin__"), stream, t)?;
    }
    Ok(())
}

/// Whether the interpreter is a copy in which clearing the modules would run no finaliser, and so can be skipped.
/// Otherwise the copy is completed, so that its modules can die.
pub(super) fn can_end_at_once(t: &mut Thread) -> bool {
    if !t.world().is_copy() {
        return false;
    }
    let is_any_due = collector::has_finalizers_due(t) && {
        collector::collect(Collection::FullIfPrompt, t);
        collector::has_finalizers_due(t)
    };
    if is_any_due {
        collector::complete_copy(t);
    }
    !is_any_due
}
