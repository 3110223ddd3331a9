//! The descriptor behind each field of a named tuple.

use super::binding_of;
use crate::prelude::*;

#[derive(Trace)]
#[class(name = "_tuplegetter", module = "collections", methods)]
pub struct TupleField {
    index: isize,
    doc: Slot,
}

impl TupleField {
    #[inline]
    pub fn of<'a>(&self, tuple: &'a Tuple) -> Option<&'a Value> {
        tuple.items().get(self.index as usize)
    }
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
        this.of(tuple).cloned().ok_or_else(|| index_error("tuple index out of range"))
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
