//! `list`'s methods.

mod iterators;
mod merge_sort;
mod sort;

pub use iterators::{ListIterator, ListReverseIterator};
pub use merge_sort::merge_sort;

use super::{
    Range, Repetitions, SliceBounds, SliceIndex, SliceIndices, Subscript, compare_sequences, count_of, position_of,
};
use crate::prelude::*;
use crate::thread::Access;
use crate::thread::steps::ITEMS_PER_STEP;

/// How many items a long copy makes between polls.
const ITEMS_PER_POLL: usize = 1 << 16;

impl List {
    /// The items from `start` on, read one by one, so it may be held across callbacks.
    #[inline]
    pub fn items_from(&self, start: usize) -> impl Iterator<Item = Value> {
        (start..usize::MAX).map_while(|index| self.get(index))
    }

    /// `list(iterable)`.
    pub fn from_iterable(iterable: &Value, t: &mut Thread) -> PyResult<Ref<List>> {
        if let Some(list) = iterable.exact::<List>() {
            return list.copy(t);
        }
        let list = List::empty();
        list.extend_from(iterable, t)?;
        Ok(list)
    }

    pub fn extend_from(&self, iterable: &Value, t: &mut Thread) -> PyResult<()> {
        match iterable.exact::<Tuple>() {
            Some(tuple) => self.lock(t)?.extend_from_slice(tuple.items()),
            None => t.updating(self.latch(), iterable, |t| self.push_all(iterable, t)),
        }
    }

    fn push_all(&self, iterable: &Value, t: &mut Thread) -> PyResult<()> {
        if let Some((mut items, added)) = iterable.exact::<List>().and_then(|other| self.lock_beside(other, t)) {
            return items.extend_from_slice(&added);
        }
        if let Some((start, len @ ..ITEMS_PER_POLL)) = iterable.exact::<Range>().and_then(|range| range.as_run()) {
            return self.lock(t)?.extend((start..start + len as i64).map(Value::from));
        }
        let items = match iterable.downcast::<List>() {
            Some(list) if std::ptr::eq(&**list, self) => Some(self.to_vec(t)?),
            _ => iterable.plain_items(t)?,
        };
        if let Some(items) = items {
            return self.lock(t)?.extend(items);
        }
        let mut items = iterable.iterate(t)?;
        // A hint that no list could hold is taken for a lie.
        if let Some(hint) = iterable.length_hint(t)?.filter(|hint| *hint <= isize::MAX as usize - self.len()) {
            self.lock(t)?.reserve(hint)?;
        }
        while let Some(item) = items.next(t)? {
            let mut item = Some(item);
            if self.try_push(t, |_| item.take()).is_none() {
                self.push(item, t)?;
            }
        }
        Ok(())
    }

    pub fn contains(&self, wanted: &Value, t: &mut Thread) -> PyResult<bool> {
        Ok(position_of(self.items_from(0), wanted, t)?.is_some())
    }

    /// `self[index]`. If the list shrinks between the reads of its length and of its item, it looks again under the lock.
    #[inline]
    fn item_at(&self, index: isize, t: &mut Thread) -> PyResult<Option<Value>> {
        match Subscript::position(index, self.len()).map(|position| self.get(position)) {
            Some(None) => {
                let items = self.lock_for(Access::Read, t)?;
                Ok(Subscript::position(index, items.len()).map(|position| items[position].clone()))
            }
            found => Ok(found.flatten()),
        }
    }

    /// `self + other`.
    pub(crate) fn followed_by(&self, other: &List, t: &mut Thread) -> PyResult<Ref<List>> {
        if let Some((first, second)) = self.lock_beside(other, t) {
            return List::concatenate(&first, &second);
        }
        if std::ptr::eq(self, other) {
            return self.lock_for(Access::Read, t).and_then(|items| List::concatenate(&items, &items));
        }
        t.atomically([self.latch(), other.latch()], |t| {
            let second = other.to_vec(t)?;
            List::concatenate(&self.lock_for(Access::Read, t)?, &second)
        })
    }

    /// `self[bounds]`.
    pub fn slice(&self, bounds: SliceBounds, t: &mut Thread) -> PyResult<Ref<List>> {
        let items = self.lock_for(Access::Read, t)?;
        List::picked_from(&items, bounds.within(items.len()))
    }

    #[inline(always)]
    pub(crate) fn picked_from(items: &[Value], picked: SliceIndices) -> PyResult<Ref<List>> {
        List::from_fn(picked.count, |nth| items[picked.position(nth)].clone())
    }

    /// `self[bounds] = other`, if both are local and that only replaces a few items. Otherwise it does nothing.
    #[inline(always)]
    pub fn assign_slice_plainly(&self, bounds: SliceBounds, other: &List, t: &mut Thread) -> Option<()> {
        let (mut items, added) = self.lock_beside(other, t)?;
        let fits = |range: &std::ops::Range<usize>| range.len() == added.len() && range.len() < ITEMS_PER_STEP;
        let range = bounds.within(items.len()).as_range().filter(fits)?;
        items.overwrite(range.start, &added);
        Some(())
    }

    /// `self[bounds] = iterable`.
    pub fn assign_slice(&self, bounds: SliceBounds, iterable: &Value, t: &mut Thread) -> PyResult<()> {
        if iterable.exact::<List>().and_then(|other| self.assign_slice_plainly(bounds, other, t)).is_some() {
            return Ok(());
        }
        t.updating(self.latch(), iterable, |t| self.assign_copies(bounds, iterable, t))
    }

    fn assign_copies(&self, bounds: SliceBounds, iterable: &Value, t: &mut Thread) -> PyResult<()> {
        if let Some(source) = iterable.exact::<List>().filter(|it| !iterable.is_shared() && !std::ptr::eq(&***it, self))
        {
            return self.assign_items(bounds, (0..source.peek_len()).map(|index| source.get(index).into()), t);
        }
        if !iterable.is_iterable(t) {
            return Err(type_error("must assign iterable to extended slice"));
        }
        self.assign_items(bounds, iterable.to_vec(t)?.into_iter(), t)
    }

    fn assign_items(
        &self,
        bounds: SliceBounds,
        added: impl ExactSizeIterator<Item = Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let mut items = self.lock(t)?;
        let picked = bounds.within(items.len());
        if let Some(range) = picked.as_range().filter(|_| added.len() != picked.count) {
            return items.splice(range, added).map(drop);
        }
        if added.len() != picked.count {
            drop(items);
            let (given, wanted) = (added.len(), picked.count);
            return Err(value_error(format!(
                "attempt to assign sequence of size {given} to extended slice of size {wanted}"
            )));
        }
        picked.positions().zip(added).for_each(|(position, item)| drop(items.replace(position, item)));
        Ok(())
    }

    fn delete_slice(&self, bounds: SliceBounds, t: &mut Thread) -> PyResult<()> {
        let mut items = self.lock(t)?;
        let (len, picked) = (items.len(), bounds.within(items.len()).ascending());
        match picked.as_range() {
            Some(range) if range.end == len => {
                items.truncate(range.start);
                return Ok(());
            }
            Some(range) => return items.splice(range, []).map(drop),
            None => {}
        }
        let mut doomed = picked.positions().peekable();
        let first = doomed.peek().copied().unwrap_or(len);
        let mut kept = first;
        for position in first..len {
            if doomed.next_if_eq(&position).is_none() {
                items.swap(kept, position);
                kept += 1;
            }
        }
        items.splice(kept..len, []).map(drop)
    }

    /// A comparison that blocks lets other threads move items, so the item that matched is removed by its identity.
    fn remove_while_shared(&self, value: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        loop {
            let mut last = Value::NONE;
            let searched = self.items_from(0).inspect(|item| last = item.clone());
            if position_of(searched, value, t)?.is_none() {
                return Ok(None);
            }
            let mut items = self.lock(t)?;
            if let Some(position) = items.iter().position(|item| item.is(&last)) {
                return Ok(Some(items.remove(position)));
            }
            drop(items);
            t.poll()?;
        }
    }
}

fn assignment_out_of_range() -> Raised {
    index_error("list assignment index out of range")
}

#[methods]
impl List {
    fn __new__(class: &Ref<Type>, _: Args<'_>) -> PyResult<Ref<List>> {
        Ref::with_class(class, List::default())
    }

    /// (iterable=(), /)
    fn __init__(this: &Ref<List>, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
        let is_refused = args.has_keywords() && this.as_value().class().inherits(name!("__new__"), List::class(), t);
        let iterable = args.for_constructor(List::class(), is_refused, 0..=1)?.first();
        t.atomically([this.latch()], |t| {
            if this.as_value().is_shared() || this.lock(t)?.capacity() > 0 {
                this.lock(t)?.clear();
            }
            iterable.map_or(Ok(()), |iterable| this.extend_from(iterable, t))
        })
    }

    fn __repr__(this: &Ref<List>, t: &mut Thread) -> PyResult<TextBuf> {
        this.as_value().show_container("[...]", t, |text, t| {
            text.push("[");
            t.atomically([this.latch()], |t| text.push_reprs(this.items_from(0), t))?;
            text.push("]");
            Ok(())
        })
    }

    fn __len__(&self) -> usize {
        self.len()
    }

    fn __iter__(this: &Ref<List>) -> Ref<ListIterator> {
        ListIterator::new(this.clone())
    }

    /// An iterator from the last item to the first.
    fn __reversed__(this: &Ref<List>) -> Ref<ListReverseIterator> {
        ListReverseIterator::new(this.clone())
    }

    fn __contains__(&self, key: &Value, t: &mut Thread) -> PyResult<bool> {
        self.contains(key, t)
    }

    fn __getitem__(&self, index: &Value, t: &mut Thread) -> PyResult<Value> {
        match Subscript::of(index, "list", t)? {
            Subscript::Index(index) => self.item_at(index, t)?.ok_or_else(|| index_error("list index out of range")),
            Subscript::Slice(bounds) => self.slice(bounds, t).map(Value::from),
        }
    }

    fn __setitem__(&self, key: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
        let index = match Subscript::of(key, "list", t)? {
            Subscript::Index(index) => index,
            Subscript::Slice(bounds) => return self.assign_slice(bounds, &value, t),
        };
        let mut items = self.lock_for(if index < 0 { Access::Write } else { Access::WriteKey(index as i64) }, t)?;
        let replaced = Subscript::position(index, items.len()).map(|position| items.replace(position, value));
        drop(items);
        replaced.map(drop).ok_or_else(assignment_out_of_range)
    }

    fn __delitem__(&self, key: &Value, t: &mut Thread) -> PyResult<()> {
        let index = match Subscript::of(key, "list", t)? {
            Subscript::Index(index) => index,
            Subscript::Slice(bounds) => return self.delete_slice(bounds, t),
        };
        let mut items = self.lock(t)?;
        let removed = Subscript::position(index, items.len()).map(|position| items.remove(position));
        drop(items);
        removed.map(drop).ok_or_else(assignment_out_of_range)
    }

    #[sequence]
    fn __add__(&self, value: &Value, t: &mut Thread) -> PyResult<Ref<List>> {
        let Some(other) = value.downcast::<List>() else {
            return Err(type_error(format!("can only concatenate list (not \"{}\") to list", value.type_name())));
        };
        self.followed_by(other, t)
    }

    #[sequence]
    fn __iadd__(this: &Ref<List>, value: &Value, t: &mut Thread) -> PyResult<Ref<List>> {
        this.extend_from(value, t).map(|()| this.clone())
    }

    #[sequence]
    fn __mul__(&self, value: Repetitions, t: &mut Thread) -> PyResult<Ref<List>> {
        match &*self.lock_for(Access::Read, t)? {
            [only] if value.0 <= ITEMS_PER_POLL => return List::from_fn(value.0, |_| only.clone()),
            few if few.len().saturating_mul(value.0) <= ITEMS_PER_POLL => return List::new(value.of(few)?),
            _ => {}
        }
        let (pattern, list) = (self.to_vec(t)?, List::empty());
        let mut remaining = pattern.len().checked_mul(value.0).ok_or_else(memory_error)?;
        list.lock(t)?.reserve(remaining)?;
        let mut items = pattern.iter().cycle().cloned();
        while remaining > 0 {
            let count = remaining.min(ITEMS_PER_POLL);
            match &pattern[..] {
                [only] => list.lock(t)?.extend_with(count, only)?,
                _ => list.lock(t)?.extend(items.by_ref().take(count))?,
            }
            remaining -= count;
            t.poll()?;
        }
        Ok(list)
    }

    #[sequence]
    fn __rmul__(&self, value: Repetitions, t: &mut Thread) -> PyResult<Ref<List>> {
        self.__mul__(value, t)
    }

    #[sequence]
    fn __imul__(this: &Ref<List>, value: Repetitions, t: &mut Thread) -> PyResult<Ref<List>> {
        let mut items = this.lock(t)?;
        match value.0.checked_sub(1) {
            None => items.clear(),
            Some(more) => {
                let pattern = memory::copy(&items)?;
                items.extend(Repetitions(more).of(&pattern)?)?;
            }
        }
        Ok(this.clone())
    }

    fn __sizeof__(&self, t: &mut Thread) -> PyResult<usize> {
        Ok(List::class().instance_size().0 + size_of::<Value>() * self.lock(t)?.capacity())
    }

    /// Adds an item at the end.
    fn append(&self, object: Value, t: &mut Thread) -> PyResult<()> {
        self.push(object, t)
    }

    /// Adds the items of an iterable at the end.
    fn extend(&self, iterable: &Value, t: &mut Thread) -> PyResult<()> {
        self.extend_from(iterable, t)
    }

    /// Puts an item before the one at `index`.
    fn insert(&self, index: isize, object: Value, t: &mut Thread) -> PyResult<()> {
        let mut items = self.lock(t)?;
        let position = SliceIndex(index).from_start(items.len()).min(items.len());
        items.insert(position, object)
    }

    /// Takes out the item at `index`, or the last one, and gives it back.
    fn pop(&self, #[default(-1)] index: isize, t: &mut Thread) -> PyResult<Value> {
        let mut items = self.lock(t)?;
        let len = items.len();
        let item = match index {
            -1 => items.pop(),
            _ => Subscript::position(index, len).map(|position| items.remove(position)),
        };
        drop(items);
        item.ok_or_else(|| index_error(if len == 0 { "pop from empty list" } else { "pop index out of range" }))
    }

    /// Takes out the first item that equals `value`. Raises ValueError if there is none.
    fn remove(this: &Ref<List>, value: &Value, t: &mut Thread) -> PyResult<()> {
        let is_found = if this.as_value().is_shared() {
            t.atomically([this.latch()], |t| this.remove_while_shared(value, t))?.is_some()
        } else if let Some(position) = position_of(this.items_from(0), value, t)? {
            let mut items = this.lock(t)?;
            if position < items.len() {
                items.remove(position);
            }
            true
        } else {
            false
        };
        if is_found { Ok(()) } else { Err(value_error("list.remove(x): x not in list")) }
    }

    /// Takes out every item.
    fn clear(&self, t: &mut Thread) -> PyResult<()> {
        self.lock(t).map(|mut items| items.clear())
    }

    /// A new list of the same items.
    pub fn copy(&self, t: &mut Thread) -> PyResult<Ref<List>> {
        self.slice(SliceBounds::whole(1), t)
    }

    /// How many items equal `value`.
    fn count(&self, value: &Value, t: &mut Thread) -> PyResult<usize> {
        count_of(self.items_from(0), value, t)
    }

    /// The position of the first item that equals `value`. Raises ValueError if there is none.
    fn index(
        &self,
        value: &Value,
        #[shown("0")] start: Option<SliceIndex>,
        #[shown("sys.maxsize")] stop: Option<SliceIndex>,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let start = start.map_or(0, |at| at.from_start(self.len()));
        let stop = stop.map_or(usize::MAX, |at| at.from_start(self.len()));
        let found = position_of(self.items_from(start).take(stop.saturating_sub(start)), value, t)?;
        found.map(|offset| start + offset).ok_or_else(|| value_error("list.index(x): x not in list"))
    }

    /// Turns the order of the items round.
    pub fn reverse(&self, t: &mut Thread) -> PyResult<()> {
        let mut items = self.lock(t)?;
        let len = items.len();
        match items.as_local_mut() {
            Some(items) => items.reverse(),
            None => (0..len / 2).for_each(|position| items.swap(position, len - 1 - position)),
        }
        Ok(())
    }

    /// Puts the items in ascending order, or that of their `key`s. Items that compare equal keep their order.
    pub fn sort(
        &self,
        #[keyword_only] key: Nullable<&Value>,
        #[default(false)] reverse: bool,
        t: &mut Thread,
    ) -> PyResult<()> {
        t.atomically([self.latch()], |t| sort::sort(self, key.0, reverse, t))
    }
}

fn compare(this: &Value, other: &Value, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let (Some(left), Some(right)) = (this.downcast::<List>(), other.downcast::<List>()) else {
        return Ok(Value::NOT_IMPLEMENTED);
    };
    if let Some((left, right)) = left.lock_beside(right, t).filter(|_| comparison.is_equality())
        && let Some(is_equal) = are_plainly_equal(&left, &right)
    {
        return Ok((is_equal == (comparison == Comparison::Equal)).into());
    }
    t.atomically([left.latch(), right.latch()], |t| compare_items(left, right, comparison, t))
}

/// `None` if telling takes a callback or a poll.
fn are_plainly_equal(left: &[Value], right: &[Value]) -> Option<bool> {
    const LONGEST: usize = 64;
    if left.len() != right.len() {
        return Some(false);
    }
    let mut answers =
        (left.len() <= LONGEST).then_some(left)?.iter().zip(right).map(|(left, right)| left.plainly_equals(right));
    answers.find(|answer| *answer != Some(true)).unwrap_or(Some(true))
}

fn compare_items(left: &List, right: &List, comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    if comparison.is_equality() && left.len() != right.len() {
        return Ok((comparison == Comparison::NotEqual).into());
    }
    // The checker has to see each read.
    let skippable = if t.is_stepping() { 0 } else { left.peek_len().min(ITEMS_PER_POLL) };
    let identical = (0..skippable).take_while(|index| left.peek(*index) == right.peek(*index)).count();
    compare_sequences(|index| (left.get(identical + index), right.get(identical + index)), comparison, t)
}

crate::comparisons!(List, compare);
crate::generic_class!(List);
