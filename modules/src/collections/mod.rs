//! `_collections`.

mod default_dict;
mod deque;
mod deque_iterators;
mod ordered_dict;
mod ordered_views;

use pyweft_objects::builtins::binding_of;
use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<default_dict::DefaultDict>(t)?;
    module.add_class::<deque::Deque>(t)?;
    module.add_class::<deque_iterators::DequeIterator>(t)?;
    module.add_class::<deque_iterators::DequeReverseIterator>(t)?;
    module.add_class::<ordered_dict::OrderedDict>(t)?;
    module.add_class::<TupleField>(t)?;
    module.add_functions(Functions::functions(), t)
}

#[derive(Trace)]
#[class(name = "_tuplegetter", module = "collections", methods)]
pub struct TupleField {
    index: isize,
    doc: Slot,
}

#[methods]
impl TupleField {
    fn __new__(_: &Ref<Type>, index: isize, doc: Value) -> Ref<Self> {
        Ref::new(TupleField { index, doc: Slot::new(doc) })
    }

    fn __get__(this: &Ref<Self>, instance: &Value, owner: Nullable<&Value>) -> PyResult<Value> {
        let Some(instance) = binding_of(instance, owner)?.0 else { return Ok(this.into()) };
        let tuple = instance.downcast::<Tuple>().ok_or_else(|| {
            let (index, given) = (this.index, instance.type_name());
            type_error(format!(
                "descriptor for index '{index}' for tuple subclasses doesn't apply to a '{given}' object"
            ))
        })?;
        tuple.items().get(this.index as usize).cloned().ok_or_else(|| index_error("tuple index out of range"))
    }

    fn __set__(&self, _instance: &Value, _value: &Value) -> PyResult<()> {
        Err(attribute_error("can't set attribute"))
    }

    fn __delete__(&self, _instance: &Value) -> PyResult<()> {
        Err(attribute_error("can't delete attribute"))
    }

    #[getter]
    fn __doc__(&self) -> Value {
        self.doc.get_or_none()
    }

    #[setter]
    #[rename("__doc__")]
    fn set_doc(&self, doc: Option<Value>, t: &mut Thread) {
        self.doc.replace(doc, t);
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<TextBuf> {
        let mut text = TextBuf::new();
        write!(text, "_tuplegetter({}, ", self.index);
        text.push_repr(&self.doc.get_or_none(), t)?;
        text.push(")");
        Ok(text)
    }

    fn __reduce__(&self) -> Value {
        (TupleField::class(), (self.index, self.doc.get_or_none())).into()
    }
}

fn one_more(count: Value, t: &mut Thread) -> PyResult<Value> {
    count.as_small_int().map_or_else(|| count.binary(Operator::Add, &1.into(), t), |count| Ok((count + 1).into()))
}

struct Functions;

#[functions("_collections")]
impl Functions {
    /// Adds one to the mapping's count for each item of the iterable.
    fn _count_elements(mapping: &Value, iterable: &Value, t: &mut Thread) -> PyResult<()> {
        let mut items = iterable.iterate(t)?;
        let mut is_inherited = |name: Name| mapping.class().inherits(name, Dict::class(), t);
        let plain =
            mapping.downcast::<Dict>().filter(|_| is_inherited(name!("get")) && is_inherited(name!("__setitem__")));
        while let Some(item) = items.next(t)? {
            if let Some(dict) = plain {
                let hash = item.hash(t)?;
                let count = one_more(dict.get_hashed(&item, hash, t)?.unwrap_or(0.into()), t)?;
                dict.insert_hashed(item, hash, count, t)?;
            } else {
                let count = one_more(mapping.call_method(name!("get"), &[item.clone(), 0.into()], t)?, t)?;
                mapping.set_item(&item, count, t)?;
            }
        }
        Ok(())
    }
}
