//! `Row`.

use pyweft_objects::builtins::{Slice, Subscript};
use pyweft_objects::comparisons;
use pyweft_objects::prelude::*;

use super::cursor::Cursor;

/// A row whose values can be read by position, or by the name of their column.
#[derive(Trace)]
#[class(module = "sqlite3", subclassable, methods = [methods, comparisons])]
pub struct Row {
    values: Ref<Tuple>,
    /// The cursor's `description`.
    description: Value,
}

comparisons!(Row, Row::compare, equality);

impl Row {
    pub fn new(cursor: &Cursor, values: Ref<Tuple>) -> Row {
        Row { values, description: cursor.description.get_or_none() }
    }

    fn names(&self) -> impl Iterator<Item = &Ref<Str>> {
        let columns = self.description.downcast::<Tuple>().map_or(&[][..], |columns| columns.items());
        columns.iter().filter_map(|column| column.downcast::<Tuple>()?.items().first()?.downcast())
    }

    fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
        let (Some(this), Some(other)) = (this.downcast::<Row>(), other.downcast::<Row>()) else {
            return Ok(Value::NOT_IMPLEMENTED);
        };
        let is_equal = this.description.equals(&other.description, t)?
            && this.values.as_value().equals(other.values.as_value(), t)?;
        Ok((is_equal == (comparison == Comparison::Equal)).into())
    }
}

#[methods]
impl Row {
    fn __new__(class: &Ref<Type>, cursor: &Cursor, data: Ref<Tuple>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Row::new(cursor, data))
    }

    /// The names of the columns.
    fn keys(&self) -> Vec<Value> {
        self.names().map(Value::from).collect()
    }

    fn __len__(&self) -> usize {
        self.values.items().len()
    }

    fn __getitem__(&self, key: &Value, t: &mut Thread) -> PyResult<Value> {
        let values = self.values.items();
        let position = if let Some(wanted) = key.downcast::<Str>() {
            let (bytes, is_ascii) = (wanted.as_bytes(), wanted.is_ascii());
            let is_wanted = |name: &Ref<Str>| {
                if is_ascii { name.as_bytes().eq_ignore_ascii_case(bytes) } else { name.as_bytes() == bytes }
            };
            match self.names().position(is_wanted) {
                None => return Err(index_error(format!("No item with key {}", key.repr(t)?))),
                found => found,
            }
        } else if key.is_a::<Slice>() {
            return self.values.as_value().get_item(key, t);
        } else if key.is_int() || key.has_special(name!("__index__"), t) {
            Subscript::position(key.to_isize::<exceptions::IndexError>(t)?, values.len())
        } else {
            return Err(index_error("Index must be int or string"));
        };
        position
            .and_then(|position| values.get(position))
            .cloned()
            .ok_or_else(|| index_error("tuple index out of range"))
    }

    fn __iter__(&self, t: &mut Thread) -> PyResult<Value> {
        self.values.as_value().get_iter(t)
    }

    fn __hash__(&self, t: &mut Thread) -> PyResult<i64> {
        Ok(self.description.hash(t)? ^ self.values.as_value().hash(t)?)
    }
}
