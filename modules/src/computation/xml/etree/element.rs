//! `Element`, with its tag, text and attributes.

use pyweft_objects::prelude::*;

/// An XML element: a tag, attributes, text, a sequence of child elements, and the text that follows it.
#[derive(Trace, Default)]
#[class(module = "xml.etree.ElementTree", subclassable, dict, weakrefs, methods = [methods, sequence, searching, copying])]
pub struct Element {
    /// These three read as `None` while they are empty.
    pub(super) tag: Slot,
    pub(super) text: Slot,
    pub(super) tail: Slot,
    /// A dict, which is made when it is first needed.
    pub(super) attributes: Slot,
    /// Holds only elements.
    pub(super) children: List,
}

fn unless_deleted(value: Option<Value>) -> PyResult<Value> {
    value.ok_or_else(|| attribute_error("can't delete element attribute"))
}

fn as_attributes(value: &Value) -> PyResult<&Ref<Dict>> {
    value.downcast().ok_or_else(|| type_error(format!("attrib must be dict, not {}", value.type_name())))
}

/// A new dict of the attributes that a constructor was given, or `None` if there are none.
pub(super) fn merged_attributes(
    given: Option<&Ref<Dict>>,
    extra: Keywords<'_>,
    t: &mut Thread,
) -> PyResult<Option<Ref<Dict>>> {
    let named = if given.is_none() { extra.get("attrib").map(as_attributes).transpose()? } else { None };
    let mut merged = given.or(named).map(|given| copy_of(given, t)).transpose()?.flatten();
    for (name, value) in extra.iter().filter(|(name, _)| named.is_none() || name.as_bytes() != b"attrib") {
        merged.get_or_insert_with(Dict::new).insert(name, value, t)?;
    }
    Ok(merged)
}

fn copy_of(attributes: &Ref<Dict>, t: &mut Thread) -> PyResult<Option<Ref<Dict>>> {
    if attributes.as_value().is_exactly::<Dict>() {
        return (!attributes.is_empty()).then(|| attributes.duplicate(t)).transpose();
    }
    let copy = Dict::new();
    copy.merge(attributes.as_value(), t).map(|()| Some(copy))
}

impl Element {
    #[inline]
    pub(super) fn new(tag: Value, attributes: Option<Ref<Dict>>) -> Element {
        Element { tag: Slot::new(tag), attributes: attributes.map(Value::from).into(), ..Element::default() }
    }

    /// A list with an item for each attribute.
    fn list_attributes(&self, t: &mut Thread, item: fn((Value, Value)) -> Value) -> PyResult<Ref<List>> {
        match self.attributes.get_as::<Dict>() {
            Some(attributes) => List::new(Dict::steady(&attributes, t)?.items().map(item)),
            None => Ok(List::empty()),
        }
    }
}

#[methods]
impl Element {
    /// Unlike CPython's, it takes new attributes, because an element that was pickled by the Python class may have some.
    #[getter]
    fn __dict__(this: &Value, t: &mut Thread) -> PyResult<Option<Ref<Dict>>> {
        this.instance_dict(t)
    }

    fn __new__(class: &Ref<Type>, _: Args<'_>) -> PyResult<Ref<Element>> {
        Ref::with_class(class, Element::default())
    }

    fn __init__(&self, tag: Value, attrib: Option<&Ref<Dict>>, extra: Keywords<'_>, t: &mut Thread) -> PyResult<()> {
        if let Some(attributes) = merged_attributes(attrib, extra, t)? {
            self.attributes.set(attributes, t);
        }
        self.tag.set(tag, t);
        self.text.take(t);
        self.tail.take(t);
        Ok(())
    }

    fn __repr__(this: &Ref<Element>, t: &mut Thread) -> PyResult<String> {
        let (tag, this) = (this.tag.get_or_none(), this.as_value());
        match this.unless_recursive(t, |t| tag.repr(t))? {
            Some(tag) => Ok(format!("<Element {tag} at {:#x}>", this.id())),
            None => Err(runtime_error(format!("reentrant call inside {}.__repr__", this.type_name()))),
        }
    }

    fn __sizeof__(&self, t: &mut Thread) -> PyResult<usize> {
        Ok(Element::class().instance_size().0 + size_of::<Value>() * self.children.lock(t)?.capacity())
    }

    /// What kind of element this is.
    #[getter]
    fn tag(&self) -> Value {
        self.tag.get_or_none()
    }

    #[setter]
    fn set_tag(&self, tag: Option<Value>, t: &mut Thread) -> PyResult<()> {
        unless_deleted(tag).map(|tag| self.tag.set(tag, t))
    }

    /// The text before the first child, or None.
    #[getter]
    fn text(&self) -> Value {
        self.text.get_or_none()
    }

    #[setter]
    fn set_text(&self, text: Option<Value>, t: &mut Thread) -> PyResult<()> {
        unless_deleted(text).map(|text| self.text.set(text, t))
    }

    /// The text between the end tag and the next tag, or None.
    #[getter]
    fn tail(&self) -> Value {
        self.tail.get_or_none()
    }

    #[setter]
    fn set_tail(&self, tail: Option<Value>, t: &mut Thread) -> PyResult<()> {
        unless_deleted(tail).map(|tail| self.tail.set(tail, t))
    }

    /// The dict of attributes.
    #[getter]
    fn attrib(&self, t: &mut Thread) -> Value {
        self.attributes.get().unwrap_or_else(|| self.attributes.get_or_insert(Dict::new(), t))
    }

    #[setter]
    fn set_attrib(&self, attributes: Option<Value>, t: &mut Thread) -> PyResult<()> {
        as_attributes(&unless_deleted(attributes)?).map(|attributes| self.attributes.set(attributes, t))
    }

    /// The value of an attribute, or `default`.
    fn get(&self, #[named] key: &Value, #[default(Value::NONE)] default: Value, t: &mut Thread) -> PyResult<Value> {
        match self.attributes.get_as::<Dict>() {
            Some(attributes) => Ok(attributes.get(key, t)?.unwrap_or(default)),
            None => Ok(default),
        }
    }

    /// Sets an attribute.
    fn set(&self, key: Value, value: Value, t: &mut Thread) -> PyResult<()> {
        as_attributes(&self.attrib(t))?.insert(key, value, t).map(drop)
    }

    /// A list of the names of the attributes.
    fn keys(&self, t: &mut Thread) -> PyResult<Ref<List>> {
        self.list_attributes(t, |(name, _)| name)
    }

    /// A list of the attributes, as pairs of a name and a value.
    fn items(&self, t: &mut Thread) -> PyResult<Ref<List>> {
        self.list_attributes(t, Value::from)
    }

    /// Removes the children, the attributes, the text and the tail.
    fn clear(&self, t: &mut Thread) -> PyResult<()> {
        self.children.lock(t)?.clear();
        [&self.attributes, &self.text, &self.tail].into_iter().for_each(|slot| drop(slot.take(t)));
        Ok(())
    }

    /// A new element. `SubElement` is the usual way to make one.
    fn makeelement(&self, tag: Value, attrib: &Ref<Dict>, t: &mut Thread) -> PyResult<Value> {
        Ok(Value::new(Element::new(tag, copy_of(attrib, t)?)))
    }
}
