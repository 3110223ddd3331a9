//! `pickle.PickleBuffer`, for protocol 5.

use pyweft_objects::builtins::MemoryView;
use pyweft_objects::builtins::buffer::{Export, Layout, flags};
use pyweft_objects::prelude::*;

/// A buffer that may travel beside a pickle, rather than in it.
#[derive(Trace)]
#[class(module = "pickle", weakrefs, methods)]
pub struct PickleBuffer(Locked<Option<Export>>);

impl PickleBuffer {
    fn export(&self, t: &mut Thread) -> PyResult<Export> {
        let export = self.0.lock(t).clone();
        export.ok_or_else(|| value_error("operation forbidden on released PickleBuffer object"))
    }

    /// The memory as one row of bytes, if it is contiguous.
    pub fn flattened(&self, t: &mut Thread) -> PyResult<Option<Export>> {
        let mut export = self.export(t)?;
        if !export.layout.is_c_contiguous() && !export.layout.is_fortran_contiguous() {
            return Ok(None);
        }
        let span = export.layout.span();
        export.layout = Layout { offset: span.start, ..Layout::flat(span.len(), "B", 1) };
        Ok(Some(export))
    }
}

#[methods]
impl PickleBuffer {
    fn __new__(_class: &Ref<Type>, buffer: &Value, t: &mut Thread) -> PyResult<Ref<Self>> {
        Ok(Ref::new(PickleBuffer(Locked::new(Some(Export::of(buffer, flags::FULL_READ_ONLY, t)?)))))
    }

    fn __buffer__(&self, flags: i32, t: &mut Thread) -> PyResult<Ref<MemoryView>> {
        let view = MemoryView::new(self.export(t)?);
        Export::of(view.as_value(), flags, t)?;
        Ok(view)
    }

    /// A view of the memory as plain bytes.
    fn raw(&self, t: &mut Thread) -> PyResult<Ref<MemoryView>> {
        let refusal = || Raised::new::<exceptions::BufferError>("cannot extract raw buffer from non-contiguous buffer");
        self.flattened(t)?.map(MemoryView::new).ok_or_else(refusal)
    }

    /// Lets go of the memory.
    fn release(&self, t: &mut Thread) {
        *self.0.lock(t) = None;
    }
}
