//! Copying and pickling elements.

use pyweft_objects::prelude::*;

use super::Element;
use super::children::{check_element, elements_of};

fn is_atom(value: &Value) -> bool {
    value.is_none() || value.is_exactly::<Str>()
}

/// `copy.deepcopy(value, memo)`, with short cuts for what trees usually hold.
fn deep_copy(value: &Value, memo: &Ref<Dict>, t: &mut Thread) -> PyResult<Value> {
    if is_atom(value) {
        return Ok(value.clone());
    }
    if let Some(element) = value.exact::<Element>() {
        return memo.get(&value.id().into(), t)?.map_or_else(|| Element::__deepcopy__(element, memo, t), Ok);
    }
    // A dict that only its element and the caller hold cannot be met again, so it needs no entry in the memo.
    if let Some(dict) = value.exact::<Dict>().filter(|_| !value.is_shared() && value.reference_count() <= 2)
        && dict.items().all(|(name, value)| is_atom(&name) && is_atom(&value))
    {
        return dict.duplicate(t).map(Value::from);
    }
    t.import_from("copy", "deepcopy")?.call2(value, memo.as_value(), t)
}

impl Element {
    fn slots(&self) -> [&Slot; 4] {
        [&self.tag, &self.attributes, &self.text, &self.tail]
    }

    /// Moves whichever of an element's fields the dict has out of it.
    fn take_fields(&self, fields: &Dict, t: &mut Thread) -> PyResult<()> {
        if let Some(children) = fields.remove(name!("_children").as_value(), t)? {
            if !children.is_a::<List>() {
                return Err(type_error("'_children' is not a list"));
            }
            let children = elements_of(&children, t)?;
            let mut own = self.children.lock(t)?;
            let len = own.len();
            own.splice(0..len, children.items().iter().cloned())?;
        }
        if let Some(attributes) = fields.remove(name!("attrib").as_value(), t)? {
            let is_dict = attributes.is_a::<Dict>();
            self.attributes.set(if is_dict { attributes } else { Dict::class().as_value().call1(&attributes, t)? }, t);
        }
        for (name, slot) in [(name!("tag"), &self.tag), (name!("text"), &self.text), (name!("tail"), &self.tail)] {
            if let Some(value) = fields.remove(name.as_value(), t)? {
                slot.set(value, t);
            }
        }
        Ok(())
    }
}

#[methods(copying)]
impl Element {
    fn __copy__(&self, t: &mut Thread) -> PyResult<Ref<Element>> {
        let (copy, children) = (Ref::new(Element::default()), self.children.to_vec(t)?);
        copy.slots().into_iter().zip(self.slots()).for_each(|(to, from)| drop(to.replace(from.get(), t)));
        copy.children.lock(t)?.extend(children)?;
        Ok(copy)
    }

    fn __deepcopy__(this: &Ref<Element>, memo: &Ref<Dict>, t: &mut Thread) -> PyResult<Value> {
        t.check_stack(" in Element.__deepcopy__")?;
        let copy = Ref::new(Element::default());
        for (to, from) in copy.slots().into_iter().zip(this.slots()) {
            to.replace(from.get().map(|value| deep_copy(&value, memo, t)).transpose()?, t);
        }
        if copy.attributes.get().is_some_and(|attributes| !attributes.is_a::<Dict>()) {
            return Err(type_error("the copy of an element's attrib must be a dict"));
        }
        for child in this.children.items_from(0) {
            let child = deep_copy(&child, memo, t)?;
            check_element(&child)?;
            copy.children.push(child, t)?;
            t.poll()?;
        }
        memo.insert(this.as_value().id(), &copy, t).map(|_| copy.into())
    }

    /// The same state as an element written in Python has, so that either can load the other's pickles.
    fn __getstate__(this: &Ref<Element>, t: &mut Thread) -> PyResult<Value> {
        let state = this.as_value().instance_dict(t)?.map_or_else(|| Ok(Dict::new()), |own| own.duplicate(t))?;
        state.set_str("tag", this.tag.get_or_none(), t)?;
        state.set_str("_children", this.children.copy(t)?, t)?;
        state.set_str("attrib", this.attributes.get().unwrap_or_else(|| Dict::new().into()), t)?;
        state.set_str("text", this.text.get_or_none(), t)?;
        state.set_str("tail", this.tail.get_or_none(), t)?;
        if this.as_value().is_exactly::<Element>() {
            return Ok(state.into());
        }
        // `object` gives a pair if a subclass has filled any slots.
        let inherited = Object::class().as_value().call_method(name!("__getstate__"), &[this.into()], t)?;
        Ok(match inherited.exact::<Tuple>().map(|pair| pair.items()) {
            Some([_, slots]) => (state, slots).into(),
            _ => state.into(),
        })
    }

    /// The state of an element written in Python may also have a subclass's attributes, and a second dict of slots.
    fn __setstate__(this: &Ref<Element>, state: &Value, t: &mut Thread) -> PyResult<()> {
        let (fields, slots) = match state.exact::<Tuple>().map(|parts| parts.items()) {
            Some([fields, slots]) => (fields, Some(slots)),
            _ => (state, None),
        };
        let (Some(fields), true) = (fields.exact::<Dict>(), slots.is_none_or(Value::is_exactly::<Dict>)) else {
            return Err(type_error(format!("Don't know how to unpickle \"{}\" as an Element", state.repr(t)?)));
        };
        let (fields, this_value) = (fields.duplicate(t)?, this.as_value());
        let slots = slots.and_then(Value::exact::<Dict>).map(|slots| slots.duplicate(t)).transpose()?;
        if fields.get_name(name!("tag")).is_none()
            && slots.as_ref().is_none_or(|it| it.get_name(name!("tag")).is_none())
        {
            return Err(type_error("tag may not be NULL"));
        }
        this.text.take(t);
        this.tail.take(t);
        this.take_fields(&fields, t)?;
        // Attributes go straight into `__dict__`, as `pickle` puts them, past any property or `__setattr__`.
        if !fields.is_empty()
            && let Some(own) = this_value.instance_dict(t)?
        {
            own.merge(fields.as_value(), t)?;
        }
        let Some(slots) = slots else { return Ok(()) };
        this.take_fields(&slots, t)?;
        slots.items().try_for_each(|(name, value)| this_value.set_attr(name.as_attribute_name()?, value, t))
    }
}

/// Call this after a `__setstate__`. One that was written for the Python class may have left an element's fields in its
/// `__dict__`, where they would be lost.
pub fn recover_fields(instance: &Value, state: &Value, t: &mut Thread) -> PyResult<()> {
    let Some(element) = instance.downcast::<Element>().filter(|_| !instance.is_exactly::<Element>()) else {
        return Ok(());
    };
    let has_fields = |state: &Ref<Dict>| {
        [name!("tag"), name!("attrib"), name!("_children")].into_iter().all(|it| state.get_name(it).is_some())
    };
    if element.children.is_empty()
        && state.downcast::<Dict>().is_some_and(has_fields)
        && let Some(own) = instance.instance_dict(t)?
        && own.get_name(name!("_children")).is_some()
    {
        element.take_fields(&own, t)?;
    }
    Ok(())
}
