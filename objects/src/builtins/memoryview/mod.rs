//! `memoryview`: making one, and its life until it is released.

mod index;
mod item;
mod methods;

use std::sync::atomic::AtomicI64;

use super::ByteArray;
use super::buffer::{Export, Pins, flags};
use crate::prelude::*;

/// A view of another object's memory, which copies nothing.
#[derive(Trace)]
#[class(name = "memoryview", weakrefs, sequence, methods = [methods, comparisons, generic])]
pub struct MemoryView {
    state: Locked<ViewState>,
    /// -1 until it is asked for.
    hash: AtomicI64,
}

#[derive(Trace)]
struct ViewState {
    /// `None` once released.
    export: Option<Export>,
    #[trace(skip)]
    pins: Pins,
}

fn released() -> Raised {
    value_error("operation forbidden on released memoryview object")
}

impl MemoryView {
    pub fn new(export: Export) -> Ref<MemoryView> {
        let state = Locked::new(ViewState { export: Some(export), pins: Pins::default() });
        Ref::new(MemoryView { state, hash: (-1).into() })
    }

    /// `memoryview(object)`.
    pub fn of(object: &Value, t: &mut Thread) -> PyResult<Ref<MemoryView>> {
        MemoryView::with_flags(object, flags::FULL_READ_ONLY, t)
    }

    fn with_flags(object: &Value, flags: i32, t: &mut Thread) -> PyResult<Ref<MemoryView>> {
        let export = match object.exact::<MemoryView>() {
            Some(view) => Some(view.current(t)?),
            None => Export::find(object, flags, t)?,
        };
        export.map(MemoryView::new).ok_or_else(|| {
            type_error(format!("memoryview: a bytes-like object is required, not '{}'", object.type_name()))
        })
    }

    /// What `__buffer__` returns for an `owner` that keeps items of this `struct` format in `storage`.
    pub fn export(
        owner: &Value,
        storage: &Ref<ByteArray>,
        format: &'static str,
        item_size: usize,
        t: &mut Thread,
    ) -> Ref<MemoryView> {
        MemoryView::new(Export::of_array(owner, storage, format, item_size, t))
    }

    /// What a native `__release_buffer__` does.
    pub fn release_export(owner: &Value, view: &Value, t: &mut Thread) -> PyResult<()> {
        let view = view.downcast::<MemoryView>().ok_or_else(|| type_error("expected a memoryview object"))?;
        if view.state.lock(t).export.as_ref().is_some_and(|export| !export.owner.is(owner)) {
            return Err(value_error("memoryview's buffer does not point to this object"));
        }
        view.end(t)
    }

    /// What it shows, unless it has been released.
    pub fn current(&self, t: &mut Thread) -> PyResult<Export> {
        self.state.lock(t).export.clone().ok_or_else(released)
    }

    /// As `current`, and the view cannot be released until the result is dropped.
    pub(super) fn lend(&self, t: &mut Thread) -> PyResult<Export> {
        let mut state = self.state.lock(t);
        let mut export = state.export.clone().ok_or_else(released)?;
        export.view_pin = state.pins.add();
        Ok(export)
    }

    /// `self.release()`.
    pub fn end(&self, t: &mut Thread) -> PyResult<()> {
        let mut state = self.state.lock(t);
        if let count @ 1.. = state.pins.count() {
            let plural = if count == 1 { "" } else { "s" };
            return Err(Raised::new::<exceptions::BufferError>(format!(
                "memoryview has {count} exported buffer{plural}"
            )));
        }
        state.export = None;
        Ok(())
    }
}
