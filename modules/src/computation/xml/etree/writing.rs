//! The fast paths of `ElementTree.write`, for plain elements: those of the exact class that hold only strings.
//!
//! Any other element goes back to the package's Python code, which also raises every error.

use pyweft_objects::prelude::*;

use super::Element;

/// Text is passed on when there is this much, and is escaped in steps of this size.
const CHUNK: usize = 8 << 10;

/// An element's text or tail: `Some(None)` if it has none, and `None` if it is not a plain string.
#[inline]
fn plain_text(slot: &Slot) -> Option<Option<Ref<Str>>> {
    match slot.get().and_then(Value::unless_none) {
        Some(text) => text.into_exact::<Str>().ok().map(|text| Some(text).filter(|text| !text.is_empty())),
        None => Some(None),
    }
}

/// Whether a plain element uses only names that `known` has.
pub(super) fn has_known_names(element: &Ref<Element>, known: &Dict, t: &mut Thread) -> PyResult<bool> {
    let is_known = |name: &Value| name.exact::<Str>().is_some_and(|name| known.get_name(name).is_some());
    if !element.as_value().is_exactly::<Element>()
        || !is_known(&element.tag.get_or_none())
        || plain_text(&element.text).is_none()
    {
        return Ok(false);
    }
    let Some(attributes) = element.attributes.get() else { return Ok(true) };
    let Some(attributes) = attributes.exact::<Dict>() else { return Ok(false) };
    for (name, value) in attributes.items() {
        t.poll()?;
        if !is_known(&name) || !value.is_exactly::<Str>() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn reference(byte: u8, is_attribute: bool) -> Option<&'static [u8]> {
    Some(match byte {
        b'&' => b"&amp;",
        b'<' => b"&lt;",
        b'>' => b"&gt;",
        b'"' if is_attribute => b"&quot;",
        b'\r' if is_attribute => b"&#13;",
        b'\n' if is_attribute => b"&#10;",
        b'\t' if is_attribute => b"&#09;",
        _ => return None,
    })
}

pub(super) struct Serializer<'a> {
    pub write: &'a Value,
    /// A dict from each name to its spelling with a prefix.
    pub qnames: &'a Value,
    pub has_short_empty_elements: bool,
    /// `_serialize_xml`.
    pub fallback: &'a Value,
    pub pending: Vec<u8>,
}

impl Serializer<'_> {
    pub fn children(&mut self, parent: &Element, t: &mut Thread) -> PyResult<()> {
        t.check_stack(" while serializing an element")?;
        for child in parent.children.items_from(0) {
            t.poll()?;
            if !child.exact::<Element>().map_or(Ok(false), |child| self.element(child, t))? {
                self.flush(t)?;
                let is_short = self.has_short_empty_elements.into();
                self.fallback.call(&[self.write.clone(), child, self.qnames.clone(), Value::NONE, is_short], t)?;
            }
            self.flush_if_full(t)?;
        }
        Ok(())
    }

    pub fn flush(&mut self, t: &mut Thread) -> PyResult<()> {
        if !self.pending.is_empty() {
            self.write.call1(Str::concatenate(&[&self.pending[..]])?.as_value(), t)?;
            self.pending.clear();
        }
        Ok(())
    }

    fn flush_if_full(&mut self, t: &mut Thread) -> PyResult<()> {
        if self.pending.len() < CHUNK { Ok(()) } else { self.flush(t) }
    }

    /// Writes nothing, and returns false, unless the element is plain.
    fn element(&mut self, element: &Element, t: &mut Thread) -> PyResult<bool> {
        let tag = self.spelling(&element.tag.get_or_none());
        let (Some(tag), Some(text), Some(tail)) = (tag, plain_text(&element.text), plain_text(&element.tail)) else {
            return Ok(false);
        };
        let start = self.pending.len();
        self.push([b"<", tag.as_bytes()])?;
        if !element.attributes.get().map_or(Ok(true), |attributes| self.attributes(&attributes, t))? {
            self.pending.truncate(start);
            return Ok(false);
        }
        if text.is_none() && element.children.is_empty() && self.has_short_empty_elements {
            self.push([b" />"])?;
        } else {
            self.push([b">"])?;
            text.map_or(Ok(()), |text| self.escaped(&text, false, t))?;
            if !element.children.is_empty() {
                self.flush_if_full(t)?;
                self.children(element, t)?;
            }
            self.push([b"</", tag.as_bytes(), b">"])?;
        }
        tail.map_or(Ok(()), |tail| self.escaped(&tail, false, t)).map(|()| true)
    }

    /// Returns whether they are all plain.
    fn attributes(&mut self, attributes: &Value, t: &mut Thread) -> PyResult<bool> {
        let Some(attributes) = attributes.exact::<Dict>() else { return Ok(false) };
        for (name, value) in Dict::steady(attributes, t)?.items() {
            t.poll()?;
            let (Some(name), Some(value)) = (self.spelling(&name), value.exact::<Str>()) else { return Ok(false) };
            self.push([b" ", name.as_bytes(), b"=\""])?;
            self.escaped(value, true, t)?;
            self.push([b"\""])?;
        }
        Ok(true)
    }

    fn spelling(&self, name: &Value) -> Option<Ref<Str>> {
        self.qnames.exact::<Dict>()?.get_name(name.exact::<Str>()?)?.into_exact().ok()
    }

    #[inline(always)]
    fn push<const N: usize>(&mut self, parts: [&[u8]; N]) -> PyResult<()> {
        parts.into_iter().try_for_each(|part| memory::append(&mut self.pending, part))
    }

    fn escaped(&mut self, text: &Str, is_attribute: bool, t: &mut Thread) -> PyResult<()> {
        for step in text.as_bytes().chunks(CHUNK) {
            t.poll()?;
            let mut start = 0;
            for (index, byte) in step.iter().enumerate() {
                if let Some(reference) = reference(*byte, is_attribute) {
                    self.push([&step[start..index], reference])?;
                    start = index + 1;
                }
            }
            self.push([&step[start..]])?;
        }
        Ok(())
    }
}
