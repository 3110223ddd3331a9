//! Passing the parser's events to the target of an `XMLParser`.

use foldhash::HashMap;
use pyweft_objects::prelude::*;
use pyweft_xml::{Attributes, Code, Encoding, Event, ExternalId, Handler, Kind, Place, Reply, Stopped};

use super::TreeBuilder;
use super::builder::PullEvent;
use super::parser::{Session, error_at};
use crate::computation::xml::{Caught, find_encoding, optional_text};

/// Where each name that the parser has given is in `Session::names`, so that its string is made only once.
#[derive(Default)]
pub(super) struct Names {
    positions: HashMap<Box<str>, usize>,
    size: usize,
    charge: memory::Charge,
}

/// The handler for one piece of a document.
pub(super) struct Dispatcher<'a> {
    /// The `XMLParser`.
    pub owner: &'a Value,
    pub session: &'a Session,
    /// The target, if it can be called directly.
    pub builder: Option<&'a TreeBuilder>,
    pub names: &'a mut Names,
    pub caught: Caught,
    pub t: &'a mut Thread,
}

fn text(text: &str) -> PyResult<Value> {
    Str::new(text).map(Value::from)
}

impl Dispatcher<'_> {
    /// `name` as ElementTree spells it: the parser's `uri}local` becomes `{uri}local`.
    #[inline]
    fn name(&mut self, name: &str) -> PyResult<Value> {
        match self.names.positions.get(name).and_then(|position| self.session.names.get(*position)) {
            Some(known) => Ok(known),
            None => self.add_name(name),
        }
    }

    #[cold]
    fn add_name(&mut self, name: &str) -> PyResult<Value> {
        let spelled = Str::concatenate(&[if name.contains('}') { b"{" } else { b"" }, name.as_bytes()])?;
        let (Names { positions, size, charge }, position) = (&mut *self.names, self.session.names.len());
        memory::check(name.len())?;
        memory::reserve_entry(positions)?;
        self.session.names.push(&spelled, self.t)?;
        positions.insert(name.into(), position);
        *size += name.len();
        charge.set(*size + positions.capacity() * size_of::<(Box<str>, usize)>());
        Ok(spelled.into())
    }

    #[inline]
    fn attributes(&mut self, attributes: &Attributes<'_>) -> PyResult<Option<Ref<Dict>>> {
        let pairs = attributes.iter();
        if pairs.len() == 0 {
            return Ok(None);
        }
        let dict = Dict::with_capacity(pairs.len())?;
        for (name, value) in pairs {
            dict.insert(self.name(name)?, text(value)?, self.t)?;
            self.t.poll()?;
        }
        Ok(Some(dict))
    }

    #[inline]
    fn build(&mut self, builder: &TreeBuilder, event: &Event<'_>) -> PyResult<()> {
        match *event {
            Event::StartElement { name, attributes } => {
                builder.start_element(self.name(name)?, self.attributes(attributes)?, self.t).map(drop)
            }
            Event::EndElement { .. } => builder.end_element(self.t).map(drop),
            Event::Text(data) => builder.data(text(data)?, self.t),
            Event::Comment(data) => builder.comment(text(data)?, self.t).map(drop),
            Event::Instruction { target, data } => builder.pi(text(target)?, text(data)?, self.t).map(drop),
            Event::StartNamespace { prefix, uri } => {
                let binding = (text(prefix.unwrap_or_default())?, text(uri.unwrap_or_default())?);
                builder.announce(PullEvent::StartNamespace, &binding.into(), self.t)
            }
            Event::EndNamespace { .. } => builder.announce(PullEvent::EndNamespace, Value::none(), self.t),
            _ => Ok(()),
        }
    }

    fn call_target(&mut self, event: &Event<'_>) -> PyResult<()> {
        let methods = &self.session.methods;
        let method = match event.kind() {
            Kind::StartElement => &methods.start,
            Kind::EndElement => &methods.end,
            Kind::Text => &methods.data,
            Kind::Comment => &methods.comment,
            Kind::Instruction => &methods.pi,
            Kind::StartNamespace => &methods.start_ns,
            Kind::EndNamespace => &methods.end_ns,
            _ => &None,
        };
        let Some(method) = method else { return Ok(()) };
        let (first, second) = match *event {
            Event::StartElement { name, attributes } => {
                (self.name(name)?, Some(self.attributes(attributes)?.unwrap_or_else(Dict::new).into()))
            }
            Event::EndElement { name } => (self.name(name)?, None),
            Event::Text(data) | Event::Comment(data) => (text(data)?, None),
            Event::Instruction { target, data } => (text(target)?, Some(text(data)?)),
            Event::StartNamespace { prefix, uri } => {
                (text(prefix.unwrap_or_default())?, Some(text(uri.unwrap_or_default())?))
            }
            Event::EndNamespace { prefix } => (text(prefix.unwrap_or_default())?, None),
            _ => return Ok(()),
        };
        match second {
            Some(second) => method.call(&[first, second], self.t).map(drop),
            None => method.call1(&first, self.t).map(drop),
        }
    }

    fn doctype(&mut self, name: &str, id: &ExternalId) -> PyResult<()> {
        if let Some(method) = &self.session.methods.doctype {
            let args = [text(name)?, optional_text(id.public.as_deref())?, optional_text(id.system.as_deref())?];
            method.call(&args, self.t)?;
        } else if self.owner.find_attr(name!("doctype"), self.t)?.is_some() {
            self.t.warn::<exceptions::RuntimeWarning>(
                "The doctype() method of XMLParser is ignored.  Define doctype() method on the TreeBuilder target.",
            )?;
        }
        Ok(())
    }

    /// Looks in the parser's `entity` dict for a reference that the document gives no text for.
    #[cold]
    fn replace_reference(&mut self, reference: &str, place: &mut Place<'_>) -> PyResult<()> {
        let Some(replacement) = self.session.entities.get(&text(reference.trim_matches(['&', ';']))?, self.t)? else {
            let message = format!("undefined entity {}", &reference[..reference.floor_char_boundary(100)]);
            return Err(error_at(place.position(), Code::UndefinedEntity, &message, self.t));
        };
        match (self.builder, &self.session.methods.data) {
            (Some(builder), _) => builder.data(replacement, self.t),
            (None, Some(method)) => method.call1(&replacement, self.t).map(drop),
            (None, None) => Ok(()),
        }
    }
}

impl Handler for Dispatcher<'_> {
    fn handle(&mut self, event: &Event<'_>, place: &mut Place<'_>) -> Result<Reply, Stopped> {
        let result = match (event, self.builder) {
            _ if !self.takes(event.kind()) => return Ok(Reply::Ignored),
            (Event::StartDoctype { name, id, .. }, _) => self.doctype(name, id),
            (Event::Other(source), _) if source.starts_with('&') => self.replace_reference(source, place),
            (_, Some(builder)) => self.build(builder, event),
            (_, None) => self.call_target(event),
        };
        self.caught.keep(result).map(|()| Reply::Taken)
    }

    /// An entity that is skipped or external is not taken, so its reference comes as `Other`.
    #[inline]
    fn takes(&self, kind: Kind) -> bool {
        !matches!(kind, Kind::ExternalEntity | Kind::SkippedEntity)
    }

    fn poll(&mut self) -> Result<(), Stopped> {
        self.caught.keep(self.t.poll())
    }

    fn find_encoding(&mut self, name: &str) -> Result<Option<Encoding>, Stopped> {
        self.caught.keep(find_encoding(name, self.t))
    }
}
