//! Makes an operation on a container take the steps that it takes on free-threaded CPython.

use pyweft_modules::deque_latch;
use pyweft_objects::builtins::{FrozenSet, Part, Set};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::NativeCall;

use super::Actor;

/// The name of its class, if it is a built-in container that another thread may be changing.
fn shared_container(value: &Value) -> Option<String> {
    let name = Some(value.class()).filter(|class| !class.is_heap_class())?.dotted_name();
    let is_shared = match value.container_latch() {
        Some(latch) => latch.is_shared(),
        None if name == "collections.deque" => value.is_shared(),
        None => name == "mappingproxy" || name.starts_with("odict_"),
    };
    is_shared.then_some(name)
}

/// Takes the items one by one, with room for other threads in between.
fn walk(container: &Value, t: &mut Thread) -> PyResult<Vec<Value>> {
    container.get_iter(t)?.to_vec(t)
}

/// Walks each of these that another thread may be changing, unless CPython reads its class in one step.
pub(super) fn walk_each(containers: &[Value], at_once: &[&str], t: &mut Thread) -> PyResult<()> {
    let is_walked = |it: &&Value| shared_container(it).is_some_and(|class| !at_once.contains(&class.as_str()));
    containers.iter().filter(is_walked).try_for_each(|container| walk(container, t).map(drop))
}

pub(super) fn walk_namespaces(object: &Value, t: &mut Thread) -> PyResult<()> {
    let class = object.downcast::<Type>().cloned().unwrap_or_else(|| object.class());
    for base in class.mro().iter().flat_map(|mro| mro.items()).filter_map(Value::downcast::<Type>) {
        if base.is_heap_class() {
            walk(base.namespace()?.as_value(), t)?;
        }
    }
    Ok(())
}

/// For an update with one plain collection or with keywords: an argument for each item. Empty for any other.
fn pieces_of(args: Args<'_>, is_operator: bool, t: &mut Thread) -> PyResult<Vec<Value>> {
    let (receiver, source) = match (args.positional(), args.has_keywords()) {
        ([receiver, source], false) => (receiver, source.clone()),
        ([receiver], true) if receiver.is_a::<Dict>() => (receiver, args.keywords().to_dict(t)?.into()),
        _ => return Ok(Vec::new()),
    };
    let is_set = source.is_exactly::<Set>() || source.is_exactly::<FrozenSet>();
    let needs_set = is_operator && receiver.is_a::<Set>();
    let items = match source.exact::<Dict>().filter(|_| receiver.is_a::<Dict>()) {
        _ if needs_set && !is_set => Vec::new(),
        Some(dict) => Part::Item.all_of(dict, t)?,
        None => source.plain_items(t)?.unwrap_or_default(),
    };
    let alone = items.into_iter().map(|item| Value::from((item,)));
    alone.map(|piece| if needs_set { Set::class().as_value().call1(&piece, t) } else { Ok(piece) }).collect()
}

impl Actor {
    /// The arguments, with the items of the one at `place` in its stead if CPython takes those one by one.
    pub(super) fn consume(
        &self,
        args: Args<'_>,
        place: usize,
        at_once: &[&str],
        t: &mut Thread,
    ) -> PyResult<Vec<Value>> {
        let mut values = args.values().to_vec();
        if args
            .positional()
            .get(place)
            .and_then(shared_container)
            .is_some_and(|class| !at_once.contains(&class.as_str()))
        {
            values[place] = Tuple::new(walk(&values[place], t)?)?.into();
            self.seam(t)?;
        }
        Ok(values)
    }

    /// Makes the call once for each item, and lets those who need no lock look at the receiver in between.
    pub(super) fn update(
        &self,
        NativeCall { signature, args, run, .. }: NativeCall<'_>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let receiver = &args.values()[0];
        let latch = receiver.container_latch().or_else(|| deque_latch(receiver)).filter(|latch| latch.is_shared());
        let pieces = if latch.is_some() { pieces_of(args, signature.is_slot, t)? } else { Vec::new() };
        let Some((first, rest)) = pieces.split_first() else { return run(args, t) };
        let mut result = run(Args::positional_only(&[receiver.clone(), first.clone()]), t)?;
        for piece in rest {
            t.keeping_others_from(latch, |t| self.seam(t))?;
            result = run(Args::positional_only(&[receiver.clone(), piece.clone()]), t)?;
        }
        Ok(result)
    }

    /// Lets the other threads see the list as it is while it is being sorted.
    pub(super) fn show_empty(&self, list: &Ref<List>, t: &mut Thread) -> PyResult<()> {
        let items = list.lock(t)?.take_all()?;
        let paused = t.keeping_others_from(list.latch(), |t| self.seam(t));
        list.lock(t)?.splice(0..0, items)?;
        self.is_seam_due.set(false);
        paused
    }
}
