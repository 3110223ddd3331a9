//! Turning the parser's events into calls of Python handlers.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::prelude::*;
use pyweft_xml::{Attributes, Encoding, Event, ExternalId, Handler, Kind, Particle, Place, Reply, Stopped};
use smallvec::{SmallVec, smallvec};

use super::parser::XmlParser;
use crate::computation::xml::{Caught, find_encoding, optional_text};

impl XmlParser {
    /// Reports the character data in the buffer.
    pub(super) fn flush_text(&self, t: &mut Thread) -> PyResult<()> {
        let mut state = self.state.lock(t);
        if state.buffer.is_empty() {
            return Ok(());
        }
        let text = Str::new(Text::from_encoded(&state.buffer));
        state.buffer.clear();
        drop(state);
        self.report_text(text?, t)
    }

    fn report_text(&self, text: Ref<Str>, t: &mut Thread) -> PyResult<()> {
        self.handlers[Kind::Text as usize].get().map_or(Ok(()), |handler| handler.call1(text.as_value(), t).map(drop))
    }

    /// Returns false if there is no room in the buffer.
    fn try_to_buffer(&self, text: &str, t: &mut Thread) -> PyResult<bool> {
        let state = &mut *self.state.lock(t);
        let fits = state.buffers_text && state.buffer.len() + text.len() <= state.buffer_size;
        if fits {
            memory::append(&mut state.buffer, text.as_bytes())?;
            state.buffer_charge.set(state.buffer.capacity());
        }
        Ok(fits)
    }
}

/// The handler for one call of `Parse`.
pub(super) struct Dispatcher<'a> {
    pub parser: &'a XmlParser,
    pub caught: Caught,
    pub t: &'a mut Thread,
}

impl Dispatcher<'_> {
    fn dispatch(&mut self, event: &Event<'_>, place: &mut Place<'_>) -> PyResult<Reply> {
        let (parser, kind) = (self.parser, event.kind());
        if let Event::Text(text) = event
            && parser.try_to_buffer(text, self.t)?
        {
            return Ok(Reply::Taken);
        }
        let mut state = parser.state.lock(self.t);
        (state.position, state.context) = (Some(place.position()), Some(place.context()));
        let has_text = !state.buffer.is_empty();
        drop(state);
        if has_text {
            parser.flush_text(self.t)?;
            if let Event::Text(text) = event
                && parser.try_to_buffer(text, self.t)?
            {
                return Ok(Reply::Taken);
            }
        }
        // The handler of character data may have removed this one.
        let Some(handler) = parser.handlers[kind as usize].get() else { return Ok(Reply::Taken) };
        let result = handler.call(&self.arguments(event)?, self.t)?;
        let is_question = matches!(kind, Kind::NotStandalone | Kind::ExternalEntity);
        Ok(if is_question && result.convert::<i64>(self.t)? == 0 { Reply::Refused } else { Reply::Taken })
    }

    fn arguments(&mut self, event: &Event<'_>) -> PyResult<SmallVec<[Value; 7]>> {
        let text = |text: &str| Str::new(text).map(Value::from);
        let number = |flag: bool| Value::from(u8::from(flag));
        Ok(match *event {
            Event::StartElement { name, attributes } => smallvec![self.name(name)?, self.attributes(attributes)?],
            Event::EndElement { name } => smallvec![self.name(name)?],
            Event::Text(data) | Event::Comment(data) | Event::Other(data) => smallvec![text(data)?],
            Event::Instruction { target, data } => smallvec![self.name(target)?, text(data)?],
            Event::StartCdata | Event::EndCdata | Event::EndDoctype | Event::NotStandalone => smallvec![],
            Event::StartNamespace { prefix, uri } => smallvec![self.optional_name(prefix)?, self.optional_name(uri)?],
            Event::EndNamespace { prefix } => smallvec![self.optional_name(prefix)?],
            Event::XmlDeclaration { version, encoding, is_standalone } => {
                smallvec![optional_text(version)?, optional_text(encoding)?, is_standalone.map_or((-1).into(), number)]
            }
            Event::StartDoctype { name, id, has_subset } => {
                let [_, system, public] = self.identifiers(id)?;
                smallvec![self.name(name)?, system, public, number(has_subset)]
            }
            Event::ElementDeclaration { name, model } => smallvec![self.name(name)?, self.model(&mut model.iter())?],
            Event::AttributeDeclaration { element, name, kind, default, is_required } => {
                smallvec![
                    self.name(element)?,
                    self.name(name)?,
                    text(kind)?,
                    optional_text(default)?,
                    number(is_required)
                ]
            }
            Event::EntityDeclaration { name, is_parameter, text, id, notation } => {
                let ([base, system, public], notation) = (self.identifiers(id)?, self.optional_name(notation)?);
                smallvec![self.name(name)?, number(is_parameter), optional_text(text)?, base, system, public, notation]
            }
            Event::UnparsedEntityDeclaration { name, id, notation } => {
                let [base, system, public] = self.identifiers(id)?;
                smallvec![self.name(name)?, base, system, public, self.name(notation)?]
            }
            Event::NotationDeclaration { name, id } => {
                [self.name(name)?].into_iter().chain(self.identifiers(id)?).collect()
            }
            Event::ExternalEntity { context, id } => {
                [optional_text(context)?].into_iter().chain(self.identifiers(id)?).collect()
            }
            Event::SkippedEntity { name, is_parameter } => smallvec![self.name(name)?, number(is_parameter)],
        })
    }

    fn name(&mut self, name: &str) -> PyResult<Value> {
        let name = Value::from(Str::new(name)?);
        match &self.parser.names {
            Some(names) => names.get_or_insert(name.clone(), name, self.t),
            None => Ok(name),
        }
    }

    fn optional_name(&mut self, name: Option<&str>) -> PyResult<Value> {
        name.map_or(Ok(Value::NONE), |name| self.name(name))
    }

    fn identifiers(&mut self, id: &ExternalId) -> PyResult<[Value; 3]> {
        let mut name = |part: &Option<Box<str>>| self.optional_name(part.as_deref());
        Ok([name(&id.base)?, name(&id.system)?, name(&id.public)?])
    }

    fn attributes(&mut self, attributes: &Attributes<'_>) -> PyResult<Value> {
        let count =
            if self.parser.omits_defaults.load(Relaxed) { attributes.specified } else { attributes.iter().len() };
        let pairs = attributes.iter().take(count);
        if self.parser.orders_attributes.load(Relaxed) {
            let list = List::empty();
            for (name, value) in pairs {
                let pair = [self.name(name)?, Str::new(value)?.into()];
                list.lock(self.t)?.extend(pair)?;
                self.t.poll()?;
            }
            return Ok(list.into());
        }
        let dict = Dict::with_capacity(count)?;
        for (name, value) in pairs {
            dict.insert(self.name(name)?, Str::new(value)?, self.t)?;
            self.t.poll()?;
        }
        Ok(dict.into())
    }

    /// The next particle and its children, as nested tuples.
    fn model(&mut self, particles: &mut std::slice::Iter<'_, Particle>) -> PyResult<Value> {
        self.t.check_stack(" while converting a content model")?;
        self.t.poll()?;
        let Some(particle) = particles.next() else { return Ok(Value::NONE) };
        let children = Tuple::new(memory::try_collect((0..particle.children).map(|_| self.model(particles)))?)?;
        Ok((particle.kind as u8, particle.quantifier as u8, optional_text(particle.name.as_deref())?, children).into())
    }
}

impl Handler for Dispatcher<'_> {
    fn handle(&mut self, event: &Event<'_>, place: &mut Place<'_>) -> Result<Reply, Stopped> {
        if !self.takes(event.kind()) {
            return Ok(Reply::Ignored);
        }
        let reply = self.dispatch(event, place);
        self.caught.keep(reply)
    }

    fn takes(&self, kind: Kind) -> bool {
        !self.parser.handlers[kind as usize].is_empty()
    }

    fn poll(&mut self) -> Result<(), Stopped> {
        self.caught.keep(self.t.poll())
    }

    fn find_encoding(&mut self, name: &str) -> Result<Option<Encoding>, Stopped> {
        self.caught.keep(find_encoding(name, self.t))
    }

    fn base(&mut self) -> Option<Box<str>> {
        self.parser.base.get_as::<Str>()?.as_text().to_str().map(Box::from)
    }

    fn expands_entities(&self) -> bool {
        self.parser.expands_entities.load(Relaxed)
    }

    fn release_input(&mut self) {
        self.parser.state.lock(self.t).context = None;
    }
}
