//! A variable that inner functions share.

use crate::prelude::*;

/// A variable that inner functions share.
#[derive(Trace, Default)]
#[class(name = "cell", unhashable, methods = [methods, comparisons])]
pub struct Cell {
    pub contents: Slot,
}

/// An empty cell comes before any other.
fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let (Some(this), Some(other)) = (this.downcast::<Cell>(), other.downcast::<Cell>()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    match (this.contents.get(), other.contents.get()) {
        (Some(this), Some(other)) => this.compare(comparison, &other, t),
        (this, other) => Ok(comparison.holds(this.is_some().cmp(&other.is_some())).into()),
    }
}

crate::comparisons!(Cell, compare);

#[methods]
impl Cell {
    fn __new__(_class: &Ref<Type>, contents: Option<Value>) -> Value {
        Value::new(Cell { contents: contents.into() })
    }

    fn __repr__(this: &Ref<Self>) -> String {
        let contents = this.contents.get().map(|held| format!("{} object at {:#x}", held.type_name(), held.id()));
        format!("<cell at {:#x}: {}>", this.as_value().id(), contents.as_deref().unwrap_or("empty"))
    }

    #[getter]
    fn cell_contents(&self) -> PyResult<Value> {
        self.contents.get().ok_or_else(|| value_error("Cell is empty"))
    }

    #[setter]
    fn set_cell_contents(&self, contents: Option<Value>, t: &mut Thread) {
        self.contents.replace(contents, t);
    }
}
