//! An array to and from bytes, files, lists and text.

use pyweft_objects::builtins::{BytesLike, MemoryView};
use pyweft_objects::prelude::*;
use pyweft_objects::text::extend;
use pyweft_objects::text::toggle_in_steps;

use super::Array;

impl Array {
    fn check_is_text(&self, method: &str) -> PyResult<()> {
        let complaint = || value_error(format!("{method}() may only be called on unicode type arrays ('u' or 'w')"));
        self.kind.is_text().then_some(()).ok_or_else(complaint)
    }
}

#[methods(conversions)]
impl Array {
    /// The letter that names the type of the items.
    #[getter]
    pub(super) fn typecode(&self) -> Value {
        Str::from_char(self.kind.code.into()).into()
    }

    /// How many bytes an item takes.
    #[getter]
    fn itemsize(&self) -> usize {
        self.kind.size
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<TextBuf> {
        let mut text = TextBuf::new();
        write!(text, "{}('{}'", this.as_value().class().name(), this.kind.code);
        if this.__len__(t) > 0 {
            let items: Value = if this.kind.is_text() { this.tounicode(t)?.into() } else { this.tolist(t)?.into() };
            text.push(", ");
            text.push_repr(&items, t)?;
        }
        text.push(")");
        Ok(text)
    }

    fn __buffer__(this: &Ref<Self>, _flags: i32, t: &mut Thread) -> Ref<MemoryView> {
        MemoryView::export(this.as_value(), &this.storage, this.kind.format(), this.kind.size, t)
    }

    fn __release_buffer__(this: &Value, buffer: &Value, t: &mut Thread) -> PyResult<()> {
        MemoryView::release_export(this, buffer, t)
    }

    /// The size in memory, in bytes.
    fn __sizeof__(this: &Ref<Self>, t: &mut Thread) -> usize {
        this.as_value().class().instance_size().0 + this.storage.lock(t).len()
    }

    /// The address of the items, and their number.
    fn buffer_info(&self, t: &mut Thread) -> (usize, usize) {
        let storage = self.storage.lock(t);
        (if storage.is_empty() { 0 } else { storage.as_ptr().addr() }, storage.len() / self.kind.size)
    }

    /// Reverses the bytes of each item.
    fn byteswap(&self, t: &mut Thread) -> PyResult<()> {
        let mut storage = self.storage.lock(t);
        toggle_in_steps(storage.len(), |step| match (self.kind.size, &mut storage[step]) {
            (2, bytes) => swap_each::<2>(bytes),
            (4, bytes) => swap_each::<4>(bytes),
            (8, bytes) => swap_each::<8>(bytes),
            _ => {}
        })
    }

    /// Adds the items that these bytes hold.
    pub(super) fn frombytes(&self, buffer: BytesLike, t: &mut Thread) -> PyResult<()> {
        if !buffer.len().is_multiple_of(self.kind.size) {
            return Err(value_error("bytes length not a multiple of item size"));
        }
        self.append_bytes(&buffer.snapshot(t)?, t)
    }

    /// The bytes of the items.
    pub(super) fn tobytes(&self, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        Bytes::new(&self.storage.lock(t))
    }

    /// Reads and adds `n` items. If the file has fewer, adds those and raises `EOFError`.
    fn fromfile(&self, f: &Value, n: isize, t: &mut Thread) -> PyResult<()> {
        let wanted = n.checked_mul(self.kind.size as isize).ok_or_else(memory_error)?;
        let wanted = usize::try_from(wanted).map_err(|_| value_error("negative count"))?;
        let bytes = f.call_method(name!("read"), &[wanted.into()], t)?.into_ref::<Bytes>();
        let bytes = BytesLike::from(bytes.map_err(|_| type_error("read() didn't return bytes"))?);
        let is_short = bytes.len() != wanted;
        self.frombytes(bytes, t)?;
        if is_short { Err(Raised::new::<exceptions::EOFError>("read() didn't return enough bytes")) } else { Ok(()) }
    }

    /// Writes the bytes of the items.
    fn tofile(&self, f: &Value, t: &mut Thread) -> PyResult<()> {
        for block in self.storage.to_vec(t)?.chunks(1 << 16) {
            t.poll()?;
            f.call_method(name!("write"), &[Bytes::new(block)?.into()], t)?;
        }
        Ok(())
    }

    /// Adds the items of a list, or none if one is refused.
    fn fromlist(&self, list: &Value, t: &mut Thread) -> PyResult<()> {
        let list = list.downcast::<List>().ok_or_else(|| type_error("arg must be list"))?;
        let (length, mut bytes) = (list.len(), Vec::new());
        for item in list.to_vec(t)? {
            t.poll()?;
            extend(&mut bytes, &self.kind.pack(&item, t)?)?;
            if list.len() != length {
                return Err(runtime_error("list changed size during iteration"));
            }
        }
        self.append_bytes(&bytes, t)
    }

    /// The items, in a list.
    pub(super) fn tolist(&self, t: &mut Thread) -> PyResult<Ref<List>> {
        let mut items = memory::with_capacity(self.__len__(t))?;
        while let Some(item) = self.get(items.len(), t)? {
            t.poll()?;
            memory::push(&mut items, item)?;
        }
        List::new(items)
    }

    /// Adds the characters of a string.
    fn fromunicode(&self, ustr: Text, t: &mut Thread) -> PyResult<()> {
        self.check_is_text("fromunicode")?;
        self.append_items(Str::new(ustr)?.as_value(), t)
    }

    /// The characters, as a string.
    fn tounicode(&self, t: &mut Thread) -> PyResult<Ref<Str>> {
        self.check_is_text("tounicode")?;
        let mut text = TextBuf::new();
        for item in self.storage.to_vec(t)?.chunks_exact(self.kind.size) {
            t.poll()?;
            text.push_char(self.kind.code_point(item)?);
        }
        text.finish()
    }
}

fn swap_each<const SIZE: usize>(bytes: &mut [u8]) {
    bytes.as_chunks_mut::<SIZE>().0.iter_mut().for_each(|item| item.reverse());
}
