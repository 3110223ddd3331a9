//! `itertools`.

mod combinatorics;
mod endless;
mod grouping;
mod joining;
mod selecting;
mod tee;

use pyweft_objects::builtins::{self, Counter};
use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    let classes = [
        combinatorics::Combinations::class(),
        combinatorics::CombinationsWithReplacement::class(),
        combinatorics::Permutations::class(),
        combinatorics::Product::class(),
        endless::Count::class(),
        endless::Cycle::class(),
        endless::Repeat::class(),
        grouping::Batched::class(),
        grouping::GroupBy::class(),
        grouping::Group::class(),
        grouping::Pairwise::class(),
        joining::Accumulate::class(),
        joining::Chain::class(),
        joining::StarMap::class(),
        joining::ZipLongest::class(),
        selecting::Compress::class(),
        selecting::DropWhile::class(),
        selecting::FilterFalse::class(),
        selecting::IteratorSlice::class(),
        selecting::TakeWhile::class(),
        tee::Tee::class(),
    ];
    classes.into_iter().try_for_each(|class| module.as_value().set_attr(&class.name(), class, t))?;
    module.add_functions(tee::Functions::functions(), t)
}

/// As [`builtins::counters_of`], with this module's iterators too.
pub fn counters_of(iterator: &Value) -> Vec<&dyn Counter> {
    if let Some(cycle) = iterator.downcast::<endless::Cycle>() {
        vec![&cycle.position]
    } else if let Some(remaining) = iterator.downcast::<endless::Repeat>().and_then(|it| it.remaining.as_ref()) {
        vec![remaining]
    } else {
        builtins::counters_of(iterator)
    }
}

/// The next item of the iterator in `source`, which is let go of once it ends or fails.
#[inline]
fn next_or_release(source: &Slot, t: &mut Thread) -> PyResult<Option<Value>> {
    let Some(iterator) = source.get() else { return Ok(None) };
    let item = iterator.next_item(t);
    if !matches!(item, Ok(Some(_))) {
        source.take(t);
    }
    item
}
