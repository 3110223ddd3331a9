//! Freezing: finds the objects that an interpreter's states reach, checks that each can be copied, and makes them immortal.
//!
//! The survey is a dry run of the code that copies, so it counts exactly the references that copying will follow.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;

use super::{Copier, Index, kinds};
use crate::WeakRef;
use crate::class::flags;
use crate::heap::collector::OLD;
use crate::heap::object::{Header, marks};
use crate::heap::{count, weak};
use crate::prelude::*;

/// Why an interpreter cannot be frozen.
#[derive(Debug)]
pub struct Refusal(pub String);

/// How the survey first came to an object.
#[derive(Clone, Default)]
struct Way {
    from: Option<usize>,
    /// The key under which a dict has it.
    key: Option<Ref<Str>>,
}

struct Node {
    object: Value,
    way: Way,
    referrers: u32,
    is_shared: bool,
}

#[derive(Default)]
pub(super) struct Survey {
    nodes: Vec<Node>,
    places: HashMap<*mut Header, usize>,
    way: Way,
    /// Each reference that an immutable object holds, as the places of its target and its holder.
    immutable_holders: Vec<(usize, usize)>,
    must_be_shared: Vec<usize>,
    dicts: Vec<*const Dict>,
}

impl Survey {
    /// Counts a reference from the object that is being surveyed, and gives the target's place unless it is immortal.
    pub fn note(&mut self, value: &Value) -> Option<usize> {
        (!value.is_immortal()).then_some(())?;
        let place = *self.places.entry(value.raw().header()).or_insert_with(|| {
            let is_shared = value.class_data().has_flag(flags::IMMUTABLE);
            self.nodes.push(Node { object: value.clone(), way: self.way.clone(), referrers: 0, is_shared });
            self.nodes.len() - 1
        });
        self.nodes[place].referrers += 1;
        let holder = self.way.from.filter(|holder| self.nodes[*holder].is_shared);
        self.immutable_holders.extend(holder.map(|holder| (place, holder)));
        Some(place)
    }

    pub fn require_shared(&mut self, value: &Value) {
        let place = self.note(value);
        self.must_be_shared.extend(place);
    }

    pub fn note_dict(&mut self, dict: &Dict) {
        for (key, value) in dict.items() {
            self.note(&key);
            self.way.key = key.into_exact().ok();
            self.note(&value);
            self.way.key = None;
        }
        self.dicts.push(dict);
    }

    /// Names the object by the keys that lead to it, such as a module's name and a variable's.
    fn refuse(&self, place: usize, Uncopyable(reason): Uncopyable) -> Refusal {
        let way = || std::iter::successors(Some(&self.nodes[place]), |node| Some(&self.nodes[node.way.from?]));
        let mut keys: Vec<_> = way().filter_map(|node| Some(node.way.key.as_ref()?.to_string())).collect();
        keys.reverse();
        let class_of = |node: &Node| node.object.class().dotted_name();
        let (path, class) = (keys.join("."), class_of(&self.nodes[place]));
        let subject = match way().find(|node| node.way.key.is_some()) {
            Some(named) if ptr::eq(named, &self.nodes[place]) => format!("`{path}`, of type {class},"),
            Some(named) => format!("the {class} inside `{path}`, of type {},", class_of(named)),
            None => format!("an object of type {class}"),
        };
        Refusal(format!("{subject} cannot be copied, because {reason}"))
    }

    /// Surveys the states, and then the objects, nearest first, so that a refusal gives a short way to its object.
    fn visit_all(&mut self, index: &Index) -> Result<(), Refusal> {
        let mut refused = None;
        for (_, state) in &index.states {
            // SAFETY: the interpreter keeps its states.
            refused = unsafe { state.as_ref() }.copy_state(&mut Copier::surveying(self)).err().or(refused);
        }
        let mut place = 0;
        while let Some(object) = self.nodes.get(place).map(|node| node.object.raw().header()) {
            self.way.from = Some(place);
            // SAFETY: the node keeps the object alive, and no other thread runs.
            let copied = unsafe { Copier::surveying(self).copy_contents(object, ptr::null_mut()) };
            copied.map_err(|reason| self.refuse(place, reason))?;
            place += 1;
        }
        // An object's refusal says more, such as which file has the descriptor that is open.
        refused.map_or(Ok(()), |Uncopyable(reason)| Err(Refusal(format!("it cannot be copied, because {reason}"))))
    }

    /// Leaves `is_shared` set only for the immutable objects that reach nothing mutable.
    fn find_shared(&mut self) -> Result<(), Refusal> {
        self.immutable_holders.sort_unstable();
        let mut work: Vec<_> = (0..self.nodes.len()).filter(|place| !self.nodes[*place].is_shared).collect();
        while let Some(place) = work.pop() {
            let first = self.immutable_holders.partition_point(|(target, _)| *target < place);
            let holders = self.immutable_holders[first..].iter().take_while(|(target, _)| *target == place);
            let changed = holders.filter(|(_, holder)| std::mem::take(&mut self.nodes[*holder].is_shared));
            work.extend(changed.map(|(_, holder)| *holder));
        }
        let unshared = self.must_be_shared.iter().find(|place| !self.nodes[**place].is_shared);
        unshared.map_or(Ok(()), |place| {
            Err(self.refuse(*place, Uncopyable("a frame runs it and its constants can change")))
        })
    }

    /// Lists the originals that can be reached other than by their one reference.
    fn fill(&self, index: &mut Index) {
        for node in self.nodes.iter().filter(|node| !node.is_shared) {
            let (header, mut is_listed) = (node.object.raw().header(), node.referrers > 1);
            if let Some(class) = node.object.downcast::<Type>() {
                class
                    .bases()
                    .items()
                    .iter()
                    .for_each(|base| index.subclasses.entry(base.id()).or_default().push(header));
                is_listed = true;
            } else if let Some(reference) = node.object.downcast::<WeakRef>() {
                let place = self.places.get(&weak::peek_target(reference).0);
                if let Some(target) = place.map(|place| &self.nodes[*place]).filter(|target| !target.is_shared) {
                    index.weak_references.entry(target.object.raw().header()).or_default().push(header);
                    index.referrers.insert(target.object.raw().header(), target.referrers);
                    is_listed = true;
                }
            }
            if is_listed {
                index.referrers.insert(header, node.referrers);
            }
        }
    }
}

/// Makes all that the states and `kept` reach immortal, and returns those objects and their index.
pub(super) fn freeze(kept: Vec<Value>, t: &mut Thread) -> Result<(Vec<*mut Header>, Index), Refusal> {
    t.world().classes.all().iter().for_each(|class| _ = t.world().classes.give_version(class));
    let (mut survey, states) = (Survey::default(), t.world().states.lock().all().collect());
    let mut index = Index { states, ..Index::default() };
    kept.iter().for_each(|value| survey.require_shared(value));
    survey.visit_all(&index)?;
    survey.find_shared()?;
    survey.fill(&mut index);
    // A string's index must be made now, since it counts towards the memory of the interpreter that makes it.
    let texts = survey.nodes.iter().filter_map(|node| node.object.exact::<Str>());
    texts.for_each(|text| _ = text.offsets());
    index.dicts = std::mem::take(&mut survey.dicts);
    // SAFETY: the nodes keep the dicts alive.
    (0..).zip(&index.dicts).for_each(|(number, dict)| unsafe { &**dict }.become_original(number));
    t.remain_alone();
    let objects: Vec<_> = survey.nodes.iter().map(|node| node.object.raw().header()).collect();
    for (node, header) in survey.nodes.iter().zip(&objects) {
        let kind = if index.referrers.contains_key(header) { kinds::LISTED } else { kinds::SINGLE };
        // SAFETY: the node keeps the object alive, no other thread will ever attach, and nothing borrows its payload.
        unsafe {
            let (payload, header) = (header.add(1).cast(), &**header);
            header.class().layout.on_freeze.inspect(|prepare| prepare(payload));
            header.count.store(count::IMMORTAL, Relaxed);
            header.marks.fetch_or(marks::SHARED | marks::FROZEN, Relaxed);
            header.generation.store(if node.is_shared { OLD } else { kind }, Relaxed);
        }
    }
    t.attachment.drain();
    t.cleanup.take().into_iter().for_each(std::mem::forget);
    t.world().interned.keep_only_immortal();
    Ok((objects, index))
}
