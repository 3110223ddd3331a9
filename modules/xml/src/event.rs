//! What the parser reports, and to whom.

use crate::{Attributes, Encoding, Particle, Place, Stopped};

/// Where an external entity is.
#[derive(Clone, Default)]
pub struct ExternalId {
    /// The handler's base at the time of the declaration.
    pub base: Option<Box<str>>,
    pub system: Option<Box<str>>,
    pub public: Option<Box<str>>,
}

impl ExternalId {
    pub(crate) fn size(&self) -> usize {
        [&self.base, &self.system, &self.public].into_iter().flatten().map(|text| text.len()).sum()
    }
}

#[derive(Clone, Copy)]
pub enum Event<'a> {
    StartElement {
        name: &'a str,
        attributes: &'a Attributes<'a>,
    },
    EndElement {
        name: &'a str,
    },
    Text(&'a str),
    Instruction {
        target: &'a str,
        data: &'a str,
    },
    Comment(&'a str),
    StartCdata,
    EndCdata,
    StartNamespace {
        prefix: Option<&'a str>,
        uri: Option<&'a str>,
    },
    EndNamespace {
        prefix: Option<&'a str>,
    },
    XmlDeclaration {
        version: Option<&'a str>,
        encoding: Option<&'a str>,
        is_standalone: Option<bool>,
    },
    StartDoctype {
        name: &'a str,
        id: &'a ExternalId,
        has_subset: bool,
    },
    EndDoctype,
    /// In `model`, each group is followed by its children.
    ElementDeclaration {
        name: &'a str,
        model: &'a [Particle],
    },
    AttributeDeclaration {
        element: &'a str,
        name: &'a str,
        kind: &'a str,
        default: Option<&'a str>,
        is_required: bool,
    },
    EntityDeclaration {
        name: &'a str,
        is_parameter: bool,
        text: Option<&'a str>,
        id: &'a ExternalId,
        notation: Option<&'a str>,
    },
    UnparsedEntityDeclaration {
        name: &'a str,
        id: &'a ExternalId,
        notation: &'a str,
    },
    NotationDeclaration {
        name: &'a str,
        id: &'a ExternalId,
    },
    /// The document depends on declarations outside itself. The handler may refuse it.
    NotStandalone,
    /// The handler may read the entity with another parser, or refuse. A parameter entity has no context.
    ExternalEntity {
        context: Option<&'a str>,
        id: &'a ExternalId,
    },
    SkippedEntity {
        name: &'a str,
        is_parameter: bool,
    },
    /// The source of a token that the handler did not otherwise take.
    Other(&'a str),
}

/// The kinds of [`Event`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    StartElement,
    EndElement,
    Text,
    Instruction,
    Comment,
    StartCdata,
    EndCdata,
    StartNamespace,
    EndNamespace,
    XmlDeclaration,
    StartDoctype,
    EndDoctype,
    ElementDeclaration,
    AttributeDeclaration,
    EntityDeclaration,
    UnparsedEntityDeclaration,
    NotationDeclaration,
    NotStandalone,
    ExternalEntity,
    SkippedEntity,
    Other,
}

impl Kind {
    pub const COUNT: usize = Kind::Other as usize + 1;
}

impl Event<'_> {
    #[inline]
    pub fn kind(&self) -> Kind {
        match self {
            Event::StartElement { .. } => Kind::StartElement,
            Event::EndElement { .. } => Kind::EndElement,
            Event::Text(_) => Kind::Text,
            Event::Instruction { .. } => Kind::Instruction,
            Event::Comment(_) => Kind::Comment,
            Event::StartCdata => Kind::StartCdata,
            Event::EndCdata => Kind::EndCdata,
            Event::StartNamespace { .. } => Kind::StartNamespace,
            Event::EndNamespace { .. } => Kind::EndNamespace,
            Event::XmlDeclaration { .. } => Kind::XmlDeclaration,
            Event::StartDoctype { .. } => Kind::StartDoctype,
            Event::EndDoctype => Kind::EndDoctype,
            Event::ElementDeclaration { .. } => Kind::ElementDeclaration,
            Event::AttributeDeclaration { .. } => Kind::AttributeDeclaration,
            Event::EntityDeclaration { .. } => Kind::EntityDeclaration,
            Event::UnparsedEntityDeclaration { .. } => Kind::UnparsedEntityDeclaration,
            Event::NotationDeclaration { .. } => Kind::NotationDeclaration,
            Event::NotStandalone => Kind::NotStandalone,
            Event::ExternalEntity { .. } => Kind::ExternalEntity,
            Event::SkippedEntity { .. } => Kind::SkippedEntity,
            Event::Other(_) => Kind::Other,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    /// The handler does not take such events.
    Ignored,
    Taken,
    /// Only for `NotStandalone` and `ExternalEntity`, where it is an error in the document.
    Refused,
}

/// The receiver of events. The parser holds no lock while it calls one.
pub trait Handler {
    fn handle(&mut self, event: &Event<'_>, place: &mut Place<'_>) -> Result<Reply, Stopped>;

    /// Whether `handle` would now take such an event.
    fn takes(&self, kind: Kind) -> bool;

    /// A chance to stop the parser, given at every token and within long ones.
    fn poll(&mut self) -> Result<(), Stopped>;

    /// An encoding that the parser does not know by this name.
    fn find_encoding(&mut self, name: &str) -> Result<Option<Encoding>, Stopped>;

    /// What to record as the base of an external entity that is being declared.
    fn base(&mut self) -> Option<Box<str>> {
        None
    }

    /// If not, references to internal entities in content are skipped.
    fn expands_entities(&self) -> bool {
        true
    }

    /// The input is about to change. Any `InputContext` that is still held forces a copy of it.
    fn release_input(&mut self) {}
}
