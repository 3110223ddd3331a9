//! `TreeBuilder`, which makes a tree from calls of `start`, `data` and `end`, and can list them as events.

use pyweft_objects::prelude::*;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::children::check_element;
use super::{Element, Library, parse_error};

/// What `XMLPullParser` can ask for.
#[derive(Clone, Copy)]
pub(super) enum PullEvent {
    Start,
    End,
    StartNamespace,
    EndNamespace,
    Comment,
    Instruction,
}

impl PullEvent {
    /// In the order of the variants.
    pub const NAMES: [&[u8]; 6] = [b"start", b"end", b"start-ns", b"end-ns", b"comment", b"pi"];
}

/// Builds a tree of elements from calls of `start`, `data` and `end`.
#[derive(Trace, Default)]
#[class(module = "xml.etree.ElementTree", subclassable, methods)]
pub struct TreeBuilder {
    root: Slot,
    /// The elements that have started and not ended.
    open: List,
    /// The node that `pieces` will belong to: as its tail if `is_in_tail`, or else as its text.
    last: Slot,
    is_in_tail: AtomicBool,
    pieces: List,
    element_factory: Slot,
    comment_factory: Slot,
    pi_factory: Slot,
    inserts_comments: AtomicBool,
    inserts_pis: AtomicBool,
    /// The `append` method of the queue of events.
    pub(super) append_event: Slot,
    /// The name of each [`PullEvent`] that is wanted.
    pub(super) event_names: [Slot; PullEvent::NAMES.len()],
}

impl TreeBuilder {
    pub(super) fn with_default_factories(t: &Thread) -> TreeBuilder {
        let library = t.state::<Library>();
        let (comment_factory, pi_factory) = (library.comment_factory.get().into(), library.pi_factory.get().into());
        TreeBuilder { comment_factory, pi_factory, ..TreeBuilder::default() }
    }

    #[inline]
    pub(super) fn announce(&self, event: PullEvent, subject: &Value, t: &mut Thread) -> PyResult<()> {
        if let Some(name) = self.event_names[event as usize].get()
            && let Some(append) = self.append_event.get()
        {
            append.call1(&(name, subject).into(), t)?;
        }
        Ok(())
    }

    #[inline]
    fn innermost(&self) -> Option<Value> {
        self.open.get(self.open.len().checked_sub(1)?)
    }

    #[inline]
    fn set_last(&self, node: &Value, is_in_tail: bool, t: &Thread) {
        self.last.set(node, t);
        self.is_in_tail.store(is_in_tail, Relaxed);
    }

    /// Gives the pieces of character data to the node that they belong to.
    #[inline]
    fn flush(&self, t: &mut Thread) -> PyResult<()> {
        let text = match self.pieces.len() {
            0 => return Ok(()),
            1 => self.pieces.lock(t)?.pop().into(),
            _ => {
                let pieces = self.pieces.lock(t)?.take_all()?;
                Str::empty().as_value().call_method(name!("join"), &[Tuple::new(pieces)?.into()], t)?
            }
        };
        let (node, is_in_tail) = (self.last.get_or_none(), self.is_in_tail.load(Relaxed));
        let slot = node.exact::<Element>().map(|element| if is_in_tail { &element.tail } else { &element.text });
        if let Some(slot) = slot.filter(|slot| slot.is_empty()) {
            slot.set(text, t);
            return Ok(());
        }
        let name = if is_in_tail { name!("tail") } else { name!("text") };
        let text = match node.get_attr(name, t)?.unless_none() {
            Some(earlier) => earlier.binary(Operator::Add, &text, t)?,
            None => text,
        };
        node.set_attr(name, text, t)
    }

    #[inline]
    fn adopt(parent: &Value, child: &Value, t: &mut Thread) -> PyResult<()> {
        match parent.exact::<Element>() {
            Some(parent) => check_element(child).and_then(|()| parent.children.push(child, t)),
            None => parent.call_method(name!("append"), std::slice::from_ref(child), t).map(drop),
        }
    }

    /// The new element takes `attributes` without a copy.
    pub(super) fn start_element(&self, tag: Value, attributes: Option<Ref<Dict>>, t: &mut Thread) -> PyResult<Value> {
        self.flush(t)?;
        let element = match self.element_factory.get() {
            Some(factory) => factory.call2(&tag, attributes.unwrap_or_else(Dict::new).as_value(), t)?,
            None => Value::new(Element::new(tag, attributes)),
        };
        match self.innermost() {
            Some(parent) => TreeBuilder::adopt(&parent, &element, t)?,
            None if self.root.is_empty() => self.root.set(&element, t),
            None => return Err(parse_error("multiple elements on top level", t)),
        }
        self.open.push(&element, t)?;
        self.set_last(&element, false, t);
        self.announce(PullEvent::Start, &element, t).map(|()| element)
    }

    pub(super) fn end_element(&self, t: &mut Thread) -> PyResult<Value> {
        self.flush(t)?;
        let element = self.open.lock(t)?.pop();
        let element = element.ok_or_else(|| index_error("pop from empty stack"))?;
        self.set_last(&element, true, t);
        self.announce(PullEvent::End, &element, t).map(|()| element)
    }

    /// Puts a comment or a processing instruction in the tree.
    fn insert(&self, node: &Value, t: &mut Thread) -> PyResult<()> {
        let Some(parent) = self.innermost() else { return Ok(()) };
        self.flush(t)?;
        TreeBuilder::adopt(&parent, node, t).map(|()| self.set_last(node, true, t))
    }
}

#[methods]
impl TreeBuilder {
    fn __new__(class: &Ref<Type>, _: Args<'_>) -> PyResult<Ref<TreeBuilder>> {
        Ref::with_class(class, TreeBuilder::default())
    }

    fn __init__(
        &self,
        #[named] element_factory: Nullable<Value>,
        #[keyword_only] comment_factory: Nullable<Value>,
        pi_factory: Nullable<Value>,
        #[default(false)] insert_comments: bool,
        #[default(false)] insert_pis: bool,
        t: &mut Thread,
    ) {
        let library = t.state::<Library>();
        self.element_factory.replace(element_factory.0, t);
        self.comment_factory.replace(comment_factory.0.or_else(|| library.comment_factory.get()), t);
        self.pi_factory.replace(pi_factory.0.or_else(|| library.pi_factory.get()), t);
        self.inserts_comments.store(insert_comments && !self.comment_factory.is_empty(), Relaxed);
        self.inserts_pis.store(insert_pis && !self.pi_factory.is_empty(), Relaxed);
    }

    /// Opens an element, and returns it.
    fn start(&self, tag: Value, attrs: Ref<Dict>, t: &mut Thread) -> PyResult<Value> {
        self.start_element(tag, Some(attrs), t)
    }

    /// Closes the innermost open element, and returns it.
    fn end(&self, _tag: &Value, t: &mut Thread) -> PyResult<Value> {
        self.end_element(t)
    }

    /// Adds text. Any that comes before the first element is dropped.
    pub(super) fn data(&self, data: Value, t: &mut Thread) -> PyResult<()> {
        if self.last.is_empty() { Ok(()) } else { self.pieces.push(data, t) }
    }

    /// Makes a comment, and returns it. It goes in the tree only with `insert_comments`.
    pub(super) fn comment(&self, text: Value, t: &mut Thread) -> PyResult<Value> {
        let comment = match self.comment_factory.get() {
            Some(factory) => factory.call1(&text, t)?,
            None => text,
        };
        if self.inserts_comments.load(Relaxed) {
            self.insert(&comment, t)?;
        }
        self.announce(PullEvent::Comment, &comment, t).map(|()| comment)
    }

    /// Makes a processing instruction, and returns it. It goes in the tree only with `insert_pis`.
    pub(super) fn pi(&self, target: Value, #[default(Value::NONE)] text: Value, t: &mut Thread) -> PyResult<Value> {
        let instruction = match self.pi_factory.get() {
            Some(factory) => factory.call2(&target, &text, t)?,
            None => (target, text).into(),
        };
        if self.inserts_pis.load(Relaxed) {
            self.insert(&instruction, t)?;
        }
        self.announce(PullEvent::Instruction, &instruction, t).map(|()| instruction)
    }

    /// Returns the root element.
    pub(super) fn close(&self) -> Value {
        self.root.get_or_none()
    }
}
