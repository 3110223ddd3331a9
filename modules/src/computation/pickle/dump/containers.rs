//! Saving tuples, lists, dicts and sets, and the items that a reduction lists.

use pyweft_objects::builtins::{FrozenSet, Set};
use pyweft_objects::prelude::*;

use super::{Writer, noted, op};

/// The most items that the unpickler has to keep on its stack for one container.
const BATCH: usize = 1000;

#[cold]
fn noted_with_key(raised: Raised, container: &Value, key: &Value, t: &mut Thread) -> Raised {
    if raised.exception().is_interrupt() {
        return raised;
    }
    match key.repr(t) {
        Ok(key) => noted(raised, container, &format!("item {key}"), t),
        Err(failure) => failure.after(raised, t),
    }
}

impl Writer<'_> {
    #[inline(always)]
    fn save_item(&mut self, container: &Value, index: usize, item: &Value, t: &mut Thread) -> PyResult<()> {
        self.save(item, t).map_err(|raised| noted(raised, container, &format!("item {index}"), t))
    }

    #[inline(always)]
    fn save_pair(&mut self, container: &Value, key: &Value, value: &Value, t: &mut Thread) -> PyResult<()> {
        self.save(key, t)?;
        self.save(value, t).map_err(|raised| noted_with_key(raised, container, key, t))
    }

    fn save_elements(&mut self, set: &Value, elements: &[Value], t: &mut Thread) -> PyResult<()> {
        self.out.opcode(op::MARK)?;
        elements.iter().try_for_each(|item| self.save(item, t)).map_err(|raised| noted(raised, set, "element", t))
    }

    pub(super) fn save_tuple(&mut self, tuple: &Ref<Tuple>, t: &mut Thread) -> PyResult<()> {
        let (object, items) = (tuple.as_value(), tuple.items());
        if items.is_empty() {
            return self.out.raw(if self.options.protocol > 0 { &[op::EMPTY_TUPLE] } else { &[op::MARK, op::TUPLE] });
        }
        let has_mark = items.len() > 3 || self.options.protocol < 2;
        if has_mark {
            self.out.opcode(op::MARK)?;
        }
        for (index, item) in items.iter().enumerate() {
            self.save_item(object, index, item, t)?;
        }
        // A tuple in a cycle has been saved by now, as part of one of its own items.
        if let Some(index) = self.memo_index(object, t) {
            if has_mark && self.options.is_binary {
                self.out.opcode(op::POP_MARK)?;
            } else {
                (0..items.len() + usize::from(has_mark)).try_for_each(|_| self.out.opcode(op::POP))?;
            }
            return self.write_get(index);
        }
        self.out.opcode(if has_mark { op::TUPLE } else { [op::TUPLE1, op::TUPLE2, op::TUPLE3][items.len() - 1] })?;
        self.memoize(object, t)
    }

    pub(super) fn save_list(&mut self, list: &Ref<List>, t: &mut Thread) -> PyResult<()> {
        let object = list.as_value();
        self.out.raw(if self.options.is_binary { &[op::EMPTY_LIST] } else { &[op::MARK, op::LIST] })?;
        self.memoize(object, t)?;
        if self.options.protocol == 0 {
            return self.save_appends(object, &object.get_iter(t)?, t);
        } else if list.len() == 1
            && let Some(item) = list.get(0)
        {
            self.save_item(object, 0, &item, t)?;
            return self.out.opcode(op::APPEND);
        }
        let mut index = 0;
        while index < list.len() {
            self.out.opcode(op::MARK)?;
            let end = index + BATCH;
            while index < end
                && let Some(item) = list.get(index)
            {
                self.save_item(object, index, &item, t)?;
                index += 1;
            }
            self.out.opcode(op::APPENDS)?;
        }
        Ok(())
    }

    pub(super) fn save_dict(&mut self, dict: &Ref<Dict>, t: &mut Thread) -> PyResult<()> {
        let (object, size) = (dict.as_value(), dict.len());
        self.out.raw(if self.options.is_binary { &[op::EMPTY_DICT] } else { &[op::MARK, op::DICT] })?;
        self.memoize(object, t)?;
        if size == 0 {
            return Ok(());
        } else if self.options.protocol == 0 {
            return self.save_assignments(object, &object.call_method(name!("items"), &[], t)?.get_iter(t)?, t);
        }
        let mut cursor = 0;
        if size == 1
            && let Some((key, value)) = dict.next_item(&mut cursor)
        {
            self.save_pair(object, &key, &value, t)?;
            return self.out.opcode(op::SETITEM);
        }
        let mut count = BATCH;
        while count == BATCH {
            count = 0;
            self.out.opcode(op::MARK)?;
            while count < BATCH
                && let Some((key, value)) = dict.next_item(&mut cursor)
            {
                self.save_pair(object, &key, &value, t)?;
                count += 1;
            }
            self.out.opcode(op::SETITEMS)?;
            if dict.len() != size {
                return Err(runtime_error("dictionary changed size during iteration"));
            }
        }
        Ok(())
    }

    pub(super) fn save_set(&mut self, set: &Ref<Set>, t: &mut Thread) -> PyResult<()> {
        let (object, elements) = (set.as_value(), set.to_vec(t)?);
        if self.options.protocol < 4 {
            return self.save_call(object, Set::class().as_value(), Tuple::of([List::new(elements)?.into()]), t);
        }
        self.out.opcode(op::EMPTY_SET)?;
        self.memoize(object, t)?;
        if elements.is_empty() {
            return Ok(());
        }
        // As in CPython, a full batch is always followed by another, which may be empty.
        for start in (0..=elements.len()).step_by(BATCH) {
            self.save_elements(object, &elements[start..elements.len().min(start + BATCH)], t)?;
            self.out.opcode(op::ADDITEMS)?;
            if set.len(t) != elements.len() {
                return Err(runtime_error("set changed size during iteration"));
            }
        }
        Ok(())
    }

    pub(super) fn save_frozen_set(&mut self, set: &Ref<FrozenSet>, t: &mut Thread) -> PyResult<()> {
        let (object, elements) = (set.as_value(), set.to_vec()?);
        if self.options.protocol < 4 {
            return self.save_call(object, FrozenSet::class().as_value(), Tuple::of([List::new(elements)?.into()]), t);
        }
        self.save_elements(object, &elements, t)?;
        if let Some(index) = self.memo_index(object, t) {
            self.out.opcode(op::POP_MARK)?;
            return self.write_get(index);
        }
        self.out.opcode(op::FROZENSET)?;
        self.memoize(object, t)
    }

    /// Saves an iterator's items, to be appended to `object`.
    pub(super) fn save_appends(&mut self, object: &Value, items: &Value, t: &mut Thread) -> PyResult<()> {
        let mut index = 0;
        self.save_batches([op::APPEND, op::APPENDS], items, t, |writer, item, t| {
            index += 1;
            writer.save_item(object, index - 1, item, t)
        })
    }

    /// Saves an iterator's pairs, to be assigned in `object`.
    pub(super) fn save_assignments(&mut self, object: &Value, pairs: &Value, t: &mut Thread) -> PyResult<()> {
        self.save_batches([op::SETITEM, op::SETITEMS], pairs, t, |writer, pair, t| {
            match pair.downcast::<Tuple>().map(|pair| pair.items()) {
                Some([key, value]) => writer.save_pair(object, key, value, t),
                _ => Err(type_error("dict items iterator must return 2-tuples")),
            }
        })
    }

    fn save_batches(
        &mut self,
        [add_one, add_many]: [u8; 2],
        iterator: &Value,
        t: &mut Thread,
        mut save: impl FnMut(&mut Self, &Value, &mut Thread) -> PyResult<()>,
    ) -> PyResult<()> {
        while let Some(first) = iterator.next_item(t)? {
            let is_batched = self.options.protocol > 0;
            let mut next = if is_batched { iterator.next_item(t)? } else { None };
            if next.is_none() {
                save(self, &first, t)?;
                self.out.opcode(add_one)?;
                if is_batched {
                    break;
                }
                continue;
            }
            self.out.opcode(op::MARK)?;
            save(self, &first, t)?;
            let mut count = 1;
            while let Some(item) = next {
                save(self, &item, t)?;
                count += 1;
                next = if count < BATCH { iterator.next_item(t)? } else { None };
            }
            self.out.opcode(add_many)?;
            if count < BATCH {
                break;
            }
        }
        Ok(())
    }
}
