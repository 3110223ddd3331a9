//! Finding elements, and walking a tree. Anything but a plain tag is left to `xml.etree.ElementPath`.

use pyweft_objects::prelude::*;

use super::writing::has_known_names;
use super::{Element, Library};

/// Whether a path only names the tag of a child.
fn is_plain_tag(path: &Value, namespaces: &Value) -> bool {
    let Some(text) = path.downcast::<Str>().filter(|_| namespaces.is_none()).map(|path| path.as_bytes()) else {
        return false;
    };
    let mut is_in_uri = false;
    let is_syntax = |byte: &u8| {
        is_in_uri = *byte == b'{' || (is_in_uri && *byte != b'}');
        !is_in_uri && matches!(byte, b'/' | b'*' | b'[' | b'@' | b'.')
    };
    !text.starts_with(b"{}") && !text.starts_with(b"{*}") && !text.iter().any(is_syntax)
}

fn call_element_path(function: Name, args: &[Value], t: &mut Thread) -> PyResult<Value> {
    let library = t.state::<Library>();
    let module = match library.element_path.get() {
        Some(module) => module,
        None => library.element_path.get_or_insert(t.import("xml.etree.ElementPath")?, t),
    };
    module.call_method(function, args, t)
}

impl Element {
    #[inline]
    fn has_tag(&self, wanted: &Value, t: &mut Thread) -> PyResult<bool> {
        let tag = self.tag.get_or_none();
        Ok(tag.is(wanted) || tag.equals(wanted, t)?)
    }

    /// Up to `most` children with this tag. Other threads wait, since removing a child would make the search skip one.
    fn children_with_tag(&self, tag: &Value, most: usize, t: &mut Thread) -> PyResult<Vec<Ref<Element>>> {
        t.atomically([self.children.latch()], |t| {
            let mut found = Vec::new();
            for child in self.children.items_from(0).filter_map(|child| child.into_ref::<Element>().ok()) {
                if child.has_tag(tag, t)? {
                    memory::push(&mut found, child)?;
                }
                if found.len() == most {
                    break;
                }
                t.poll()?;
            }
            Ok(found)
        })
    }
}

#[methods(searching)]
impl Element {
    /// The first element that matches a tag or a path, or None.
    fn find(
        this: &Ref<Element>,
        #[named] path: Value,
        #[default(Value::NONE)] namespaces: Value,
        t: &mut Thread,
    ) -> PyResult<Value> {
        if !is_plain_tag(&path, &namespaces) {
            return call_element_path(name!("find"), &[this.into(), path, namespaces], t);
        }
        Ok(this.children_with_tag(&path, 1, t)?.pop().into())
    }

    /// The text of the first element that matches a tag or a path, or `default` if none does.
    fn findtext(
        this: &Ref<Element>,
        #[named] path: Value,
        #[default(Value::NONE)] default: Value,
        #[default(Value::NONE)] namespaces: Value,
        t: &mut Thread,
    ) -> PyResult<Value> {
        if !is_plain_tag(&path, &namespaces) {
            return call_element_path(name!("findtext"), &[this.into(), path, default, namespaces], t);
        }
        let text_of =
            |found: Ref<Element>| found.text.get_or_none().unless_none().unwrap_or_else(|| Str::empty().into());
        Ok(this.children_with_tag(&path, 1, t)?.pop().map_or(default, text_of))
    }

    /// A list of the elements that match a tag or a path.
    fn findall(
        this: &Ref<Element>,
        #[named] path: Value,
        #[default(Value::NONE)] namespaces: Value,
        t: &mut Thread,
    ) -> PyResult<Value> {
        if !is_plain_tag(&path, &namespaces) {
            return call_element_path(name!("findall"), &[this.into(), path, namespaces], t);
        }
        Ok(List::new(this.children_with_tag(&path, usize::MAX, t)?.into_iter().map(Value::from))?.into())
    }

    /// An iterator over the elements that match a tag or a path.
    fn iterfind(
        this: &Ref<Element>,
        #[named] path: Value,
        #[default(Value::NONE)] namespaces: Value,
        t: &mut Thread,
    ) -> PyResult<Value> {
        call_element_path(name!("iterfind"), &[this.into(), path, namespaces], t)
    }

    /// An iterator over this element and all below it, in document order. With a tag, it gives only those that have it.
    fn iter(this: &Ref<Element>, #[named] tag: Nullable<Value>, t: &mut Thread) -> PyResult<Value> {
        let is_wildcard = |tag: &Value| tag.downcast::<Str>().is_some_and(|tag| tag.as_bytes() == b"*");
        ElementIterator::start(this, tag.0.filter(|tag| !is_wildcard(tag)).map_or(Wanted::All, Wanted::Tag), t)
    }

    /// An iterator over all the text inside this element, in document order.
    fn itertext(this: &Ref<Element>, t: &mut Thread) -> PyResult<Value> {
        ElementIterator::start(this, Wanted::Text, t)
    }
}

/// A walk over a tree, which gives its elements or its text.
#[derive(Trace)]
#[class(name = "_element_iterator", module = "_elementtree", methods = [methods, iterator])]
pub(super) struct ElementIterator {
    /// From the root down, each open element and the position of its next child. That is `None` until it is entered.
    path: List,
    wanted: Wanted,
}

/// What a walk gives.
#[derive(Trace)]
pub(super) enum Wanted {
    All,
    Tag(Value),
    /// The elements that may have a name which this dict lacks.
    NewNames(Ref<Dict>),
    Text,
}

pyweft_objects::iterator_class!(ElementIterator);

enum Move {
    Entered(Ref<Element>),
    Left(Ref<Element>),
}

impl ElementIterator {
    pub(super) fn start(root: &Ref<Element>, wanted: Wanted, t: &mut Thread) -> PyResult<Value> {
        let path = List::default();
        path.lock(t)?.extend([root.into(), Value::NONE])?;
        Ok(Value::new(ElementIterator { path, wanted }))
    }

    /// Gives `None` instead of leaving the root.
    #[inline]
    fn step(&self, t: &mut Thread) -> PyResult<Option<Move>> {
        let mut path = self.path.lock(t)?;
        let (last, [.., element, next]) = (path.len().saturating_sub(1), &*path) else { return Ok(None) };
        let Some(element) = element.downcast::<Element>() else { return Ok(None) };
        let Some(next) = next.as_small_int() else {
            let root = element.clone();
            drop(path.replace(last, 0.into()));
            return Ok(Some(Move::Entered(root)));
        };
        if let Some(child) = element.children.get(next as usize).and_then(|child| child.into_ref::<Element>().ok()) {
            path.reserve(2)?;
            drop(path.replace(last, (next + 1).into()));
            path.push(child.to_value())?;
            return path.push(0.into()).map(|()| Some(Move::Entered(child)));
        }
        path.pop();
        Ok(path.pop().filter(|_| !path.is_empty()).and_then(|left| left.into_ref().ok()).map(Move::Left))
    }
}

#[methods]
impl ElementIterator {
    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let gives_text = matches!(self.wanted, Wanted::Text);
        while let Some(moved) = self.step(t)? {
            let text = match moved {
                Move::Entered(element) if !gives_text => match &self.wanted {
                    Wanted::Tag(tag) if !element.has_tag(tag, t)? => None,
                    Wanted::NewNames(known) if has_known_names(&element, known, t)? => None,
                    _ => return Ok(Some(element.into())),
                },
                // A comment or a processing instruction has a function as its tag, and its text is not content.
                Move::Entered(element) if element.tag.get().is_none_or(|tag| tag.is_none() || tag.is_a::<Str>()) => {
                    element.text.get()
                }
                Move::Left(element) if gives_text => element.tail.get(),
                _ => None,
            };
            if let Some(text) = text
                && text.is_true(t)?
            {
                return Ok(Some(text));
            }
            t.poll()?;
        }
        Ok(None)
    }
}
