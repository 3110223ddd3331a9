//! `_collections`.

mod default_dict;
mod deque;
mod deque_iterators;
mod ordered_dict;
mod ordered_views;

use pyweft_objects::builtins::TupleField;
use pyweft_objects::prelude::*;

/// As [`Value::container_latch`], for a deque.
pub fn deque_latch(value: &Value) -> Option<&pyweft_objects::Latch> {
    value.downcast::<deque::Deque>()?.0.latch()
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<default_dict::DefaultDict>(t)?;
    module.add_class::<deque::Deque>(t)?;
    module.add_class::<deque_iterators::DequeIterator>(t)?;
    module.add_class::<deque_iterators::DequeReverseIterator>(t)?;
    module.add_class::<ordered_dict::OrderedDict>(t)?;
    module.add_class::<TupleField>(t)?;
    module.add_functions(Functions::functions(), t)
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
                // The checker switches threads at a poll, and another thread can come between the read and the write.
                if t.splits_operations() {
                    t.poll()?;
                }
                dict.insert_hashed(item, hash, count, t)?;
            } else {
                let count = one_more(mapping.call_method(name!("get"), &[item.clone(), 0.into()], t)?, t)?;
                mapping.set_item(&item, count, t)?;
            }
        }
        Ok(())
    }
}
