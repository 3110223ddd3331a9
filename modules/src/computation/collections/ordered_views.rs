//! The views of an `OrderedDict`, and their iterator, which also minds entries being moved.

use pyweft_objects::builtins::{DictCursor, DictItems, DictKeys, DictValues, Part};
use pyweft_objects::iterator_class;
use pyweft_objects::prelude::*;

pub fn mutated() -> Raised {
    runtime_error("OrderedDict mutated during iteration")
}

#[derive(Trace)]
#[class(name = "odict_iterator", methods = [methods, iterator])]
pub struct OrderedIterator {
    cursor: DictCursor,
    part: Part,
    stamp: u32,
}

iterator_class!(OrderedIterator);

impl OrderedIterator {
    pub fn over(dict: &Ref<Dict>, part: Part, is_backward: bool) -> Value {
        Value::new(OrderedIterator { stamp: dict.stamp(), cursor: DictCursor::new(dict, is_backward), part })
    }
}

#[methods]
impl OrderedIterator {
    fn __next__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Value>> {
        if this.as_value().is_shared() { this.cursor.dict.while_locked(t, || this.advance())? } else { this.advance() }
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        self.cursor.reduce(self.part, t)
    }
}

impl OrderedIterator {
    fn advance(&self) -> PyResult<Option<Value>> {
        let is_over = self.cursor.remaining() == 0;
        if is_over || self.cursor.dict.stamp() != self.stamp {
            self.cursor.finish();
            return if is_over { Ok(None) } else { Err(mutated()) };
        }
        self.cursor.advance_part(self.part)
    }
}

macro_rules! views {
    ($($class:ident $name:literal $base:ident $part:ident),*) => {$(
        #[class(name = $name, base = $base, methods)]
        pub struct $class;

        #[methods]
        impl $class {
            fn __iter__(this: &Ref<$base>) -> Value {
                OrderedIterator::over(&this.0, Part::$part, false)
            }

            /// An iterator that starts at the last entry.
            fn __reversed__(this: &Ref<$base>) -> Value {
                OrderedIterator::over(&this.0, Part::$part, true)
            }
        }
    )*};
}

views!(OrderedKeys "odict_keys" DictKeys Key, OrderedValues "odict_values" DictValues Value, OrderedItems "odict_items" DictItems Item);
