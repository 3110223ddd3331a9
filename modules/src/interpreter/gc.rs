//! `gc`.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::collector::{self, Callbacks, Collection, Garbage, SAVE_ALL};
use pyweft_objects::prelude::*;

use crate::support::audit;

const GENERATIONS: usize = 3;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Gc::functions(), t)?;
    module.add("callbacks", &t.state::<Callbacks>().0, t)?;
    module.add("garbage", &t.state::<Garbage>().0, t)?;
    let flags = [
        ("DEBUG_STATS", 1),
        ("DEBUG_COLLECTABLE", 2),
        ("DEBUG_UNCOLLECTABLE", 4),
        ("DEBUG_SAVEALL", SAVE_ALL),
        ("DEBUG_LEAK", 2 | 4 | SAVE_ALL),
    ];
    flags.into_iter().try_for_each(|(name, flag)| module.add(name, flag, t))
}

/// Programs set and restore these, but full collections go by the growth of the heap.
#[derive(Trace)]
struct OlderThresholds([AtomicI32; 2]);

impl Default for OlderThresholds {
    fn default() -> Self {
        OlderThresholds([10.into(), 10.into()])
    }
}

/// The numbers and constants in a container, which the collector has no need to see.
fn inline_items(container: &Value, t: &mut Thread) -> PyResult<Vec<Value>> {
    let mut items = match (container.downcast::<List>(), container.downcast::<Tuple>(), container.downcast::<Dict>()) {
        (Some(list), ..) => list.to_vec(t)?,
        (_, Some(tuple), _) => memory::copy(tuple.items())?,
        (.., Some(dict)) => memory::collect(2 * dict.len(), dict.items().flat_map(<[Value; 2]>::from))?,
        _ => Vec::new(),
    };
    items.retain(|item| !item.raw().is_object());
    Ok(items)
}

/// A `bytearray` or a tuple of untracked things can never be in a cycle, and programs expect them not to count.
fn may_be_in_cycle(object: &Value) -> bool {
    object.is_tracked()
        && !object.is_exactly::<pyweft_objects::builtins::ByteArray>()
        && object.exact::<Tuple>().is_none_or(|tuple| tuple.items().iter().any(Value::is_tracked))
}

struct Gc;

#[functions("gc")]
impl Gc {
    /// Turns automatic collection on.
    fn enable(t: &mut Thread) {
        t.world().collector.is_enabled.store(true, Relaxed);
    }

    /// Turns automatic collection off.
    fn disable(t: &mut Thread) {
        t.world().collector.is_enabled.store(false, Relaxed);
    }

    /// Whether automatic collection is on.
    fn isenabled(t: &mut Thread) -> bool {
        t.world().collector.is_enabled.load(Relaxed)
    }

    /// Frees unreachable cycles and gives the number of objects in them. Generation 0 looks only at new objects.
    fn collect(
        #[named]
        #[default(2)]
        generation: i32,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let generation = usize::try_from(generation).ok().filter(|generation| *generation < GENERATIONS);
        let generation = generation.ok_or_else(|| value_error("invalid generation"))?;
        if generation > 0 {
            collector::complete_copy(t);
        }
        Ok(collector::collect_as(generation, if generation == 0 { Collection::Young } else { Collection::Full }, t))
    }

    /// Sets the debugging flags. Only `DEBUG_SAVEALL` has an effect.
    fn set_debug(flags: i32, t: &mut Thread) {
        t.world().collector.debug_flags.store(flags, Relaxed);
    }

    /// The debugging flags.
    fn get_debug(t: &mut Thread) -> i32 {
        t.world().collector.debug_flags.load(Relaxed)
    }

    /// Sets about how many new objects start a collection. Zero means never.
    fn set_threshold(threshold0: i32, threshold1: Option<i32>, threshold2: Option<i32>, t: &mut Thread) {
        t.world().collector.threshold.store(usize::try_from(threshold0).unwrap_or(1), Relaxed);
        for (older, given) in t.state::<OlderThresholds>().0.iter().zip([threshold1, threshold2]) {
            given.inspect(|given| older.store(*given, Relaxed));
        }
    }

    /// The three thresholds.
    fn get_threshold(t: &mut Thread) -> (usize, i32, i32) {
        let older = t.state::<OlderThresholds>();
        (t.world().collector.threshold.load(Relaxed), older.0[0].load(Relaxed), older.0[1].load(Relaxed))
    }

    /// About how many objects this thread has made since its last collection, then two zeroes.
    fn get_count(t: &mut Thread) -> (usize, usize, usize) {
        (collector::young_count(t), 0, 0)
    }

    /// For each generation, how many collections ran and what they freed.
    fn get_stats(t: &mut Thread) -> PyResult<Vec<Value>> {
        let figures_of = |generation: usize| {
            let (figures, collector) = (Dict::new(), &t.world().collector);
            let [collections, collected] =
                [&collector.collections, &collector.collected].map(|all| all[generation].load(Relaxed));
            figures.set_str("collections", collections, t)?;
            figures.set_str("collected", collected, t)?;
            figures.set_str("uncollectable", 0, t)?;
            Ok(figures.into())
        };
        (0..GENERATIONS).map(figures_of).collect()
    }

    /// The objects that the collector tracks, whatever the generation.
    fn get_objects(#[named] generation: Nullable<isize>, t: &mut Thread) -> PyResult<Vec<Value>> {
        audit("gc.get_objects", &[generation.0.unwrap_or(-1).into()], t)?;
        match generation.0 {
            Some(..0) => Err(value_error("generation parameter cannot be negative")),
            Some(3..) => {
                Err(value_error("generation parameter must be less than the number of available generations (3)"))
            }
            _ => Ok(collector::all_objects(t)?.into_iter().filter(may_be_in_cycle).collect()),
        }
    }

    /// The tracked objects that refer directly to any of these.
    fn get_referrers(#[rest] objects: &[Value], t: &mut Thread) -> PyResult<Vec<Value>> {
        audit("gc.get_referrers", &[Tuple::from_slice(objects)?.into()], t)?;
        collector::referrers(objects, t)
    }

    /// The objects that any of these refers to directly.
    fn get_referents(#[rest] objects: &[Value], t: &mut Thread) -> PyResult<Vec<Value>> {
        audit("gc.get_referents", &[Tuple::from_slice(objects)?.into()], t)?;
        let mut found = Vec::new();
        for object in objects {
            t.poll()?;
            memory::append(&mut found, &collector::referents(object, t)?)?;
            memory::append(&mut found, &inline_items(object, t)?)?;
        }
        Ok(found)
    }

    /// Whether the collector looks at the object.
    fn is_tracked(obj: &Value) -> bool {
        may_be_in_cycle(obj)
    }

    /// Whether the object's finaliser has run.
    fn is_finalized(obj: &Value) -> bool {
        obj.is_finalized()
    }

    /// Leaves all present objects out of future collections.
    fn freeze(t: &mut Thread) {
        collector::freeze(true, t);
    }

    /// Lets collections see the frozen objects again.
    fn unfreeze(t: &mut Thread) {
        collector::freeze(false, t);
    }

    /// How many objects are frozen.
    fn get_freeze_count(t: &mut Thread) -> usize {
        collector::frozen_count(t)
    }
}
