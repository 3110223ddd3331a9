//! What the built-in containers and iterators have in common.

use std::ops::RangeInclusive;

use super::{DictItems, DictKeys, DictValues, FrozenSet, Part, Set};
use crate::Latch;
use crate::prelude::*;

/// Defines the table `generic`, which lets a class be subscripted as in `list[int]`.
#[macro_export]
macro_rules! generic_class {
    ($($class:ty),*) => {$(
        #[$crate::prelude::methods(generic)]
        impl $class {
            /// An alias of this class that records the types of its contents.
            #[class_method]
            fn __class_getitem__(
                class: &$crate::Ref<$crate::Type>,
                item: &$crate::Value,
                t: &mut $crate::Thread,
            ) -> $crate::PyResult<$crate::Value> {
                $crate::builtins::GenericAlias::of(class, item, t)
            }
        }
    )*};
}

/// Defines the table `iterator`, whose `__iter__` gives the object itself.
#[macro_export]
macro_rules! iterator_class {
    ($($class:ty),*) => {$(
        #[$crate::prelude::methods(iterator)]
        impl $class {
            fn __iter__(this: &$crate::Value) -> $crate::Value {
                this.clone()
            }
        }
    )*};
}

impl TextBuf {
    pub fn push_repr(&mut self, value: &Value, t: &mut Thread) -> PyResult<()> {
        t.poll()?;
        self.push(&value.repr(t)?);
        Ok(())
    }

    /// The `repr` of each item, with commas between them.
    pub fn push_reprs(&mut self, items: impl IntoIterator<Item = Value>, t: &mut Thread) -> PyResult<()> {
        for (index, item) in items.into_iter().enumerate() {
            self.push(if index == 0 { "" } else { ", " });
            self.push_repr(&item, t)?;
        }
        Ok(())
    }
}

impl Value {
    /// The text that `show` writes, or `placeholder` if this object's `repr` is already under way.
    pub fn show_container(
        &self,
        placeholder: &str,
        t: &mut Thread,
        show: impl FnOnce(&mut TextBuf, &mut Thread) -> PyResult<()>,
    ) -> PyResult<TextBuf> {
        let mut text = TextBuf::new();
        if self.unless_recursive(t, |t| show(&mut text, t))?.is_none() {
            text.push(placeholder);
        }
        Ok(text)
    }

    /// The latch of a list, set or dict, or of the dict that this is a view of, for [`Thread::atomically`].
    #[inline]
    pub fn container_latch(&self) -> Option<&Latch> {
        let viewed = || {
            let keys = self.downcast::<DictKeys>().map(|view| &view.0);
            keys.or_else(|| Some(&self.downcast::<DictValues>()?.0)).or_else(|| Some(&self.downcast::<DictItems>()?.0))
        };
        match (self.downcast::<List>(), self.downcast::<Set>()) {
            (Some(list), _) => list.latch(),
            (_, Some(set)) => set.latch(),
            _ => self.downcast::<Dict>().or_else(viewed)?.latch(),
        }
    }

    /// The items of an exact built-in container, all at one moment: programs rely on `list(shared)` being atomic.
    pub fn plain_items(&self, t: &mut Thread) -> PyResult<Option<Vec<Value>>> {
        let items = if let Some(list) = self.exact::<List>() {
            list.to_vec(t)
        } else if let Some(tuple) = self.exact::<Tuple>() {
            memory::copy(tuple.items())
        } else if let Some(set) = self.exact::<Set>() {
            set.to_vec(t)
        } else if let Some(set) = self.exact::<FrozenSet>() {
            set.to_vec()
        } else if let Some(dict) = self.exact::<Dict>().or_else(|| self.exact::<DictKeys>().map(|view| &view.0)) {
            Part::Key.all_of(dict, t)
        } else if let Some(view) = self.exact::<DictValues>() {
            Part::Value.all_of(&view.0, t)
        } else if let Some(view) = self.exact::<DictItems>() {
            Part::Item.all_of(&view.0, t)
        } else {
            return Ok(None);
        };
        items.map(Some)
    }
}

impl Thread {
    /// Runs `body`, which changes the container that has the latch `target` by the items of `source`, as one step.
    /// A local target needs no critical section, since its shared source is copied in one step.
    #[inline(always)]
    pub fn updating<R>(
        &mut self,
        target: Option<&Latch>,
        source: &Value,
        body: impl FnOnce(&mut Thread) -> PyResult<R>,
    ) -> PyResult<R> {
        let source = target.filter(|target| target.is_shared()).and_then(|_| source.container_latch());
        self.atomically([target, source], body)
    }
}

impl Type {
    /// Whether this class gets the attribute `name` from `base`.
    #[inline]
    pub fn inherits(&self, name: Name, base: &Type, t: &mut Thread) -> bool {
        std::ptr::eq(self, base)
            || self.lookup(name, t).zip(base.lookup(name, t)).is_some_and(|(own, inherited)| own.is(&inherited))
    }
}

impl<'a> Args<'a> {
    /// The arguments of a `__new__` of `T` that takes no keywords, but lets them by to a subclass's own `__init__`.
    #[inline]
    pub fn for_new<T: Class>(
        self,
        class: &Type,
        count: RangeInclusive<usize>,
        t: &mut Thread,
    ) -> PyResult<&'a [Value]> {
        let is_refused = self.has_keywords() && class.inherits(name!("__init__"), T::class(), t);
        self.for_constructor(T::class(), is_refused, count)
    }

    #[inline]
    pub(super) fn for_constructor(
        self,
        class: &Type,
        has_refused_keywords: bool,
        count: RangeInclusive<usize>,
    ) -> PyResult<&'a [Value]> {
        if has_refused_keywords {
            return Err(type_error(format!("{}() takes no keyword arguments", class.name())));
        }
        let given = self.positional();
        if count.contains(&given.len()) { Ok(given) } else { Err(wrong_count(class, given.len(), count)) }
    }
}

#[cold]
fn wrong_count(class: &Type, given: usize, count: RangeInclusive<usize>) -> Raised {
    let (limit, wanted) = match count.into_inner() {
        (fewest, most) if fewest == most => ("", most),
        (fewest, _) if given < fewest => ("at least ", fewest),
        (_, most) => ("at most ", most),
    };
    let plural = if wanted == 1 { "" } else { "s" };
    type_error(format!("{} expected {limit}{wanted} argument{plural}, got {given}", class.name()))
}

/// Compares two sequences by their first unequal items, or else by their lengths.
#[inline]
pub fn compare_sequences<V: AsRef<Value>>(
    mut pair_at: impl FnMut(usize) -> (Option<V>, Option<V>),
    comparison: Comparison,
    t: &mut Thread,
) -> PyResult<Value> {
    let mut index = 0;
    loop {
        let (left, right) = match pair_at(index) {
            (Some(left), Some(right)) => (left, right),
            (left, right) => return Ok(comparison.holds(left.is_some().cmp(&right.is_some())).into()),
        };
        if !left.as_ref().equals(right.as_ref(), t)? {
            // The comparison may have shortened either sequence.
            return match pair_at(index) {
                (Some(_), Some(_)) if comparison.is_equality() => Ok((comparison == Comparison::NotEqual).into()),
                (Some(left), Some(right)) => left.as_ref().compare(comparison, right.as_ref(), t),
                (left, right) => Ok(comparison.holds(left.is_some().cmp(&right.is_some())).into()),
            };
        }
        t.poll()?;
        index += 1;
    }
}

/// Compares the contents of two strings or two `bytes`.
#[inline]
pub(crate) fn compare_bytes(left: &[u8], right: &[u8], comparison: Comparison, t: &mut Thread) -> PyResult<Value> {
    let order = match left.len().cmp(&right.len()) {
        order if order.is_ne() && comparison.is_equality() => order,
        order if std::ptr::eq(left, right) => order,
        _ => crate::text::order_polling(left, right, t)?,
    };
    Ok(comparison.holds(order).into())
}

/// How many of `items` come before the first that equals `wanted`.
#[inline]
pub fn position_of<V: AsRef<Value>>(
    items: impl Iterator<Item = V>,
    wanted: &Value,
    t: &mut Thread,
) -> PyResult<Option<usize>> {
    for (index, item) in items.enumerate() {
        if item.as_ref().equals(wanted, t)? {
            return Ok(Some(index));
        }
        t.poll()?;
    }
    Ok(None)
}

pub fn count_of<V: AsRef<Value>>(items: impl Iterator<Item = V>, wanted: &Value, t: &mut Thread) -> PyResult<usize> {
    let mut count = 0;
    for item in items {
        count += usize::from(item.as_ref().equals(wanted, t)?);
        t.poll()?;
    }
    Ok(count)
}

/// The number after `*` in the repetition of a sequence. A negative one counts as zero.
#[derive(Clone, Copy)]
pub struct Repetitions(pub usize);

impl FromArg<'_> for Repetitions {
    #[inline]
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        if !value.is_int() && !value.has_special(name!("__index__"), t) {
            return Err(type_error(format!("can't multiply sequence by non-int of type '{}'", value.type_name())));
        }
        Ok(Repetitions(value.to_isize::<exceptions::OverflowError>(t)?.max(0) as usize))
    }
}

impl Repetitions {
    /// `items`, over and over.
    pub(super) fn of(self, items: &[Value]) -> PyResult<impl ExactSizeIterator<Item = Value>> {
        let len = items.len().checked_mul(self.0).ok_or_else(memory_error)?;
        let mut endless = items.iter().cycle();
        Ok((0..len).map(move |_| endless.next().cloned().unwrap_or(Value::NONE)))
    }
}
