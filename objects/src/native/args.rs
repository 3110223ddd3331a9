//! The arguments of a call.

use smallvec::SmallVec;

use crate::Borrowed;
use crate::prelude::*;

/// Positional arguments, then the values of the keyword arguments, whose names are distinct strings.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    values: &'a [Value],
    names: &'a [Value],
}

impl<'a> Args<'a> {
    pub const NONE: Args<'static> = Args { values: &[], names: &[] };

    #[inline(always)]
    pub fn positional_only(values: &'a [Value]) -> Self {
        Args { values, names: &[] }
    }

    /// `names` names the last of `values`.
    #[inline(always)]
    pub fn new(values: &'a [Value], names: &'a [Value]) -> Self {
        Args { values, names: &names[..names.len().min(values.len())] }
    }

    /// Puts together again what [`Args::values`] and [`Args::names`] gave.
    #[inline(always)]
    pub fn from_parts(values: &'a [Value], names: &'a [Value]) -> Self {
        Args { values, names }
    }

    /// The same, copied word by word. A wider copy of one that has just been written stalls the processor.
    #[inline(always)]
    pub(crate) fn relayed(&self) -> Self {
        Args { values: self.values, names: self.names }
    }

    /// All the values, the keywords' too.
    #[inline(always)]
    pub fn values(self) -> &'a [Value] {
        self.values
    }

    #[inline(always)]
    pub fn names(self) -> &'a [Value] {
        self.names
    }

    #[inline(always)]
    pub fn positional(self) -> &'a [Value] {
        &self.values[..self.values.len() - self.names.len()]
    }

    #[inline(always)]
    pub fn has_keywords(self) -> bool {
        !self.names.is_empty()
    }

    pub fn is_empty(self) -> bool {
        self.values.is_empty()
    }

    #[inline]
    pub fn keywords(self) -> Keywords<'a> {
        Keywords { names: self.names, values: &self.values[self.positional().len()..], bound: &[] }
    }

    /// The first positional argument, and the others.
    #[inline(always)]
    pub fn split_first(self) -> Option<(&'a Value, Args<'a>)> {
        (self.values.len() > self.names.len())
            .then(|| (&self.values[0], Args { values: &self.values[1..], names: self.names }))
    }

    /// Lends these arguments with `first` before them.
    #[inline(always)]
    pub fn after<R>(self, first: &Value, call: impl FnOnce(Args<'_>) -> PyResult<R>) -> PyResult<R> {
        let at = |index: usize| self.values.get(index).unwrap_or(first).borrowed();
        let (few, many);
        let values = if self.values.len() < 5 {
            few = [first.borrowed(), at(0), at(1), at(2), at(3)];
            &few[..=self.values.len()]
        } else {
            many = self.all_after(first)?;
            &many
        };
        call(Args { values: Borrowed::as_values(values), names: self.names })
    }

    #[inline(never)]
    fn all_after<'b>(&'b self, first: &'b Value) -> PyResult<SmallVec<[Borrowed<'b>; 12]>> {
        crate::memory::check(size_of_val(self.values))?;
        let mut all = SmallVec::with_capacity(self.values.len() + 1);
        all.extend([first].into_iter().chain(self.values).map(Value::borrowed));
        Ok(all)
    }
}

/// Keyword arguments, without those that named parameters took.
#[derive(Clone, Copy)]
pub struct Keywords<'a> {
    names: &'a [Value],
    values: &'a [Value],
    pub(super) bound: &'static [&'static str],
}

impl<'a> Keywords<'a> {
    pub fn iter(self) -> impl Iterator<Item = (&'a Ref<Str>, &'a Value)> {
        let pairs =
            self.names.iter().zip(self.values).filter_map(|(name, value)| Some((name.downcast::<Str>()?, value)));
        pairs.filter(move |(name, _)| !self.bound.iter().any(|bound| bound.as_bytes() == name.as_bytes()))
    }

    pub fn is_empty(self) -> bool {
        self.iter().next().is_none()
    }

    pub fn get(self, wanted: &str) -> Option<&'a Value> {
        self.iter().find(|(name, _)| name.as_bytes() == wanted.as_bytes()).map(|(_, value)| value)
    }

    pub fn to_dict(self, t: &mut Thread) -> PyResult<Ref<Dict>> {
        let dict = Dict::with_capacity(self.names.len())?;
        for (name, value) in self.iter() {
            dict.insert(name, value.clone(), t)?;
        }
        Ok(dict)
    }
}
