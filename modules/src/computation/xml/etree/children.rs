//! An element as the sequence of its children.

use pyweft_objects::builtins::{SliceBounds, SliceIndex, Subscript};
use pyweft_objects::prelude::*;

use super::Element;

pub(super) fn check_element(value: &Value) -> PyResult<()> {
    if value.is_a::<Element>() {
        Ok(())
    } else {
        Err(type_error(format!("expected an Element, not \"{}\"", value.type_name())))
    }
}

/// The items of an iterable, which must all be elements.
pub(super) fn elements_of(iterable: &Value, t: &mut Thread) -> PyResult<Ref<Tuple>> {
    let items = iterable.to_tuple(t)?;
    items.items().iter().try_for_each(check_element).map(|()| items)
}

impl Element {
    /// Replaces the child at `index`, or removes it.
    fn replace_child(&self, index: isize, child: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let mut children = self.children.lock(t)?;
        let old = Subscript::position(index, children.len()).map(|position| match child {
            Some(child) => drop(children.replace(position, child)),
            None => drop(children.remove(position)),
        });
        drop(children);
        old.ok_or_else(|| index_error("child assignment index out of range"))
    }

    fn delete_slice(&self, bounds: SliceBounds, t: &mut Thread) -> PyResult<()> {
        let mut children = self.children.lock(t)?;
        let (len, picked) = (children.len(), bounds.within(children.len()).ascending());
        if let Some(range) = picked.as_range() {
            return children.splice(range, []).map(drop);
        }
        let mut doomed = picked.positions().peekable();
        let kept = (0..len).filter(|position| doomed.next_if_eq(position).is_none());
        let kept = memory::collect(len - picked.count, kept.map(|position| children[position].clone()))?;
        children.splice(0..len, kept).map(drop)
    }

    /// Returns whether a child was equal to `wanted`.
    fn remove_equal(&self, wanted: &Value, t: &mut Thread) -> PyResult<bool> {
        for (index, child) in self.children.items_from(0).enumerate() {
            t.poll()?;
            if child.is(wanted) || child.equals(wanted, t)? {
                // The comparison may have moved the child, or removed it.
                let mut children = self.children.lock(t)?;
                let is_there = |position: &usize| children.get(*position).is_some_and(|other| other.is(&child));
                if let Some(position) = [index].into_iter().chain(0..children.len()).find(is_there) {
                    children.remove(position);
                }
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[methods(sequence)]
impl Element {
    fn __len__(&self) -> usize {
        self.children.len()
    }

    fn __bool__(&self, t: &mut Thread) -> PyResult<bool> {
        t.warn::<exceptions::DeprecationWarning>(
            "Testing an element's truth value will always return True in future versions.  \
             Use specific 'len(elem)' or 'elem is not None' test instead.",
        )?;
        Ok(!self.children.is_empty())
    }

    fn __getitem__(&self, key: &Value, t: &mut Thread) -> PyResult<Value> {
        match Subscript::of(key, "element", t)? {
            Subscript::Index(index) => Subscript::position(index, self.children.len())
                .and_then(|position| self.children.get(position))
                .ok_or_else(|| index_error("child index out of range")),
            Subscript::Slice(bounds) => self.children.slice(bounds, t).map(Value::from),
        }
    }

    fn __setitem__(&self, key: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
        match Subscript::of(key, "element", t)? {
            Subscript::Index(index) => check_element(&value).and_then(|()| self.replace_child(index, Some(value), t)),
            Subscript::Slice(bounds) => self.children.assign_slice(bounds, elements_of(&value, t)?.as_value(), t),
        }
    }

    fn __delitem__(&self, key: &Value, t: &mut Thread) -> PyResult<()> {
        match Subscript::of(key, "element", t)? {
            Subscript::Index(index) => self.replace_child(index, None, t),
            Subscript::Slice(bounds) => self.delete_slice(bounds, t),
        }
    }

    /// Adds a child at the end.
    fn append(&self, subelement: Ref<Element>, t: &mut Thread) -> PyResult<()> {
        self.children.push(subelement, t)
    }

    /// Adds the elements of an iterable at the end.
    fn extend(&self, elements: &Value, t: &mut Thread) -> PyResult<()> {
        self.children.extend_from(elements_of(elements, t)?.as_value(), t)
    }

    /// Puts a child before the one at `index`.
    fn insert(&self, index: isize, subelement: Ref<Element>, t: &mut Thread) -> PyResult<()> {
        let mut children = self.children.lock(t)?;
        let position = SliceIndex(index).from_start(children.len()).min(children.len());
        children.insert(position, subelement.into())
    }

    /// Removes a child. Raises ValueError if it is not one.
    fn remove(&self, subelement: &Ref<Element>, t: &mut Thread) -> PyResult<()> {
        let is_found = t.atomically([self.children.latch()], |t| self.remove_equal(subelement.as_value(), t))?;
        if is_found { Ok(()) } else { Err(value_error("Element.remove(x): element not found")) }
    }
}
