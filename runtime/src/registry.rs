//! The doubly-linked list of an interpreter's threads. Links are indices into a vector, so it needs no `unsafe`.

use std::ops::{Index, IndexMut};

use foldhash::HashMap;

/// The index of a node. It stays valid until the node is removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place(usize);

struct Node<T> {
    id: u64,
    value: T,
    newer: Option<Place>,
    older: Option<Place>,
}

/// A list, newest first, with insertion, removal and search by id in constant time.
pub(crate) struct Registry<T> {
    nodes: Vec<Option<Node<T>>>,
    vacant: Vec<Place>,
    newest: Option<Place>,
    places: HashMap<u64, Place>,
}

impl<T> Registry<T> {
    pub(crate) fn new() -> Self {
        Self { nodes: Vec::new(), vacant: Vec::new(), newest: None, places: HashMap::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.places.len()
    }

    pub(crate) fn find(&self, id: u64) -> Option<&T> {
        self.places.get(&id).map(|&place| &self[place])
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(self.newest, |&place| self.node(place).older).map(|place| &self[place])
    }

    pub(crate) fn link(&mut self, id: u64, value: T) -> Place {
        let place = self.vacant.pop().unwrap_or_else(|| {
            self.nodes.push(None);
            Place(self.nodes.len() - 1)
        });
        let older = self.newest.replace(place);
        self.nodes[place.0] = Some(Node { id, value, newer: None, older });
        if let Some(older) = older {
            self.node_mut(older).newer = Some(place);
        }
        self.places.insert(id, place);
        place
    }

    pub(crate) fn rename(&mut self, place: Place, id: u64) {
        let old = std::mem::replace(&mut self.node_mut(place).id, id);
        self.places.remove(&old);
        self.places.insert(id, place);
    }

    pub(crate) fn unlink(&mut self, place: Place) -> T {
        let Node { id, value, newer, older } = self.nodes[place.0].take().expect(LINKED);
        match newer {
            Some(newer) => self.node_mut(newer).older = older,
            None => self.newest = older,
        }
        if let Some(older) = older {
            self.node_mut(older).newer = newer;
        }
        self.places.remove(&id);
        self.vacant.push(place);
        value
    }

    fn node(&self, place: Place) -> &Node<T> {
        self.nodes[place.0].as_ref().expect(LINKED)
    }

    fn node_mut(&mut self, place: Place) -> &mut Node<T> {
        self.nodes[place.0].as_mut().expect(LINKED)
    }
}

const LINKED: &str = "a place is used only while its registration lives";

impl<T> Index<Place> for Registry<T> {
    type Output = T;

    fn index(&self, place: Place) -> &T {
        &self.node(place).value
    }
}

impl<T> IndexMut<Place> for Registry<T> {
    fn index_mut(&mut self, place: Place) -> &mut T {
        &mut self.node_mut(place).value
    }
}
