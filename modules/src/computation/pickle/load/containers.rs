//! The opcodes that fill lists, dicts and sets, and objects that act like them.

use std::vec::Drain;

use pyweft_objects::builtins::Set;
use pyweft_objects::prelude::*;

use super::{Reader, unpickling_error};

fn call_with_each(method: &Value, mut items: Drain<'_, Value>, t: &mut Thread) -> PyResult<()> {
    items.try_for_each(|item| t.poll().and_then(|()| method.call1(&item, t).map(drop)))
}

/// `items` has keys and values in turn.
fn assign(target: &Value, mut items: Drain<'_, Value>, opcode: &str, t: &mut Thread) -> PyResult<()> {
    if !items.len().is_multiple_of(2) {
        return Err(unpickling_error(format!("odd number of items for {opcode}")));
    }
    let dict = target.exact::<Dict>();
    if let Some(dict) = dict.filter(|_| items.len() > 2) {
        dict.reserve(items.len() / 2, t)?;
    }
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        t.poll()?;
        match dict {
            Some(dict) => {
                let mut value = Some(value);
                match dict.insert_plainly(&key, t, || value.take()) {
                    Some(outcome) => outcome?,
                    None => drop(dict.insert(key, value, t)?),
                }
            }
            None => target.set_item(&key, value, t)?,
        }
    }
    Ok(())
}

impl Reader<'_> {
    /// Appends the objects from a height upwards to the one below them.
    pub(super) fn append(&mut self, start: usize, t: &mut Thread) -> PyResult<()> {
        let (target, items) = (self.stack.below(start)?.clone(), self.stack.drain(start));
        if items.len() == 0 {
            return Ok(());
        } else if let Some(list) = target.exact::<List>() {
            return list.lock(t)?.extend(items);
        }
        match target.find_attr(name!("extend"), t)? {
            Some(extend) => extend.call1(List::new(items)?.as_value(), t).map(drop),
            None => call_with_each(&target.get_attr(name!("append"), t)?, items, t),
        }
    }

    /// Assigns the keys and values from a height upwards in the object below them.
    pub(super) fn set_items(&mut self, start: usize, t: &mut Thread) -> PyResult<()> {
        let target = self.stack.below(start)?.clone();
        assign(&target, self.stack.drain(start), "SETITEMS", t)
    }

    pub(super) fn marked_dict(&mut self, t: &mut Thread) -> PyResult<Value> {
        let dict = Dict::new().into_value();
        assign(&dict, self.stack.drain_marked()?, "DICT", t).map(|()| dict)
    }

    pub(super) fn add_items(&mut self, t: &mut Thread) -> PyResult<()> {
        let start = self.stack.pop_mark()?;
        let (target, mut items) = (self.stack.below(start)?.clone(), self.stack.drain(start));
        match target.downcast::<Set>() {
            _ if items.len() == 0 => Ok(()),
            Some(set) => items.try_for_each(|item| t.poll().and_then(|()| set.add(item, t))),
            None => call_with_each(&target.get_attr(name!("add"), t)?, items, t),
        }
    }
}
