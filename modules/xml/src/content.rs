//! Acting on the tokens of the root element, and on those after it.

use std::sync::Arc;

use crate::document::Entity;
use crate::error::Step;
use crate::parser::Stage;
use crate::reporter::Reporter;
use crate::scanner::{ContentToken, Misc, PrologToken, Reference, Scanner, predefined_entity};
use crate::{Code, Encoding, Event, Kind, Parser, Reply, Source};

/// Expat reports text that it has converted from another encoding in pieces of at most this many bytes.
const CONVERTED_TEXT: usize = 1024;

fn report_in_pieces(mut text: &str, out: &mut Reporter<'_, '_>) -> Step {
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.floor_char_boundary(CONVERTED_TEXT));
        out.report(Event::Text(piece), piece)?;
        out.place.offset += piece.len();
        text = rest;
    }
    Ok(())
}

impl Parser {
    fn cuts_text(&self, scanner: &Scanner<'_>) -> bool {
        !self.options.joins_lines && !scanner.is_replacement && self.decoder.encoding != Encoding::Utf8
    }

    #[inline]
    pub(crate) fn step_in_content(&mut self, scanner: &mut Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        let joins_lines = self.options.joins_lines;
        match if self.stage == Stage::Cdata { scanner.cdata(joins_lines)? } else { scanner.content(joins_lines)? } {
            ContentToken::Text(text) if text.len() > CONVERTED_TEXT && self.cuts_text(scanner) => {
                report_in_pieces(text, out)
            }
            ContentToken::Text(text) => out.report(Event::Text(text), scanner.token()),
            ContentToken::StartTag(name) => self.start_tag(name, scanner, out),
            ContentToken::EndTag(name) => self.end_tag(name, scanner, out),
            ContentToken::Reference(reference) => {
                let character = match reference {
                    Reference::Character(character) => character.ok_or(Code::BadCharRef)?,
                    Reference::Entity(name) => match predefined_entity(name) {
                        Some(character) => character,
                        None => return self.entity_in_content(name, scanner, out),
                    },
                };
                out.report(Event::Text(character.encode_utf8(&mut [0; 4])), scanner.token())
            }
            ContentToken::StartCdata => {
                self.stage = Stage::Cdata;
                out.report(Event::StartCdata, scanner.token())
            }
            ContentToken::EndCdata => {
                self.stage = Stage::Content;
                out.report(Event::EndCdata, scanner.token())
            }
            ContentToken::Misc(misc) => self.report_misc(misc, scanner.token(), out),
        }
    }

    pub(crate) fn step_in_epilog(&mut self, scanner: &mut Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        match scanner.prolog()? {
            PrologToken::Space => out.other(scanner.token()),
            PrologToken::Misc(misc) if !matches!(misc, Misc::XmlDeclaration) => {
                self.report_misc(misc, scanner.token(), out)
            }
            _ => Err(Code::JunkAfterDocElement.into()),
        }
    }

    pub(crate) fn report_misc(&mut self, misc: Misc<'_>, source: &str, out: &mut Reporter<'_, '_>) -> Step {
        match misc {
            Misc::Comment(text) => out.report(Event::Comment(self.with_line_feeds(text)?), source),
            Misc::Instruction { target, data } => {
                out.report(Event::Instruction { target, data: self.with_line_feeds(data)? }, source)
            }
            Misc::XmlDeclaration => Err(Code::MisplacedXmlPi.into()),
        }
    }

    /// `text` with each line end as one line feed.
    fn with_line_feeds<'a>(&'a mut self, text: &'a str) -> Step<&'a str> {
        let Some((first, rest)) = text.split_once('\r') else { return Ok(text) };
        self.scratch.clear();
        self.budget.reserve(&mut self.scratch, text.len())?;
        self.scratch.push_str(first);
        self.scratch.extend(rest.split('\r').flat_map(|line| ["\n", line.strip_prefix('\n').unwrap_or(line)]));
        Ok(&self.scratch)
    }

    /// Finds an entity for a reference. With `must_be_declared`, the document itself must have declared it.
    pub(crate) fn find_entity(
        &self,
        name: &str,
        is_parameter: bool,
        must_be_declared: bool,
    ) -> Step<Option<Arc<Entity>>> {
        match self.document.entity(name, is_parameter) {
            None if must_be_declared => Err(Code::UndefinedEntity.into()),
            Some(entity) if must_be_declared && entity.is_declared_in_entity => Err(Code::EntityDeclaredInPe.into()),
            found => Ok(found),
        }
    }

    /// Whether a reference that is read now must be to an entity that the document itself declares.
    pub(crate) fn requires_declarations(&self) -> bool {
        let (is_standalone, is_whole) =
            (self.document.is_standalone.get(), !self.document.has_parameter_references.get());
        match self.stage {
            Stage::Prolog if self.source != Source::Document => false,
            Stage::Prolog if is_standalone => self.entities.is_empty(),
            _ => is_standalone || is_whole,
        }
    }

    fn entity_in_content(&mut self, name: &str, scanner: &Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        let skipped = Event::SkippedEntity { name, is_parameter: false };
        self.note_parsed(scanner);
        match self.find_entity(name, false, self.requires_declarations())? {
            None => out.report(skipped, scanner.token()),
            Some(entity) if self.is_open(&entity) => Err(Code::RecursiveEntityRef.into()),
            Some(entity) if entity.is_unparsed => Err(Code::BinaryEntityRef.into()),
            Some(entity) if entity.text.is_none() && out.takes(Kind::ExternalEntity) => {
                self.describe_context(name)?;
                read_external(&entity, Some(&self.scratch), out)
            }
            Some(entity) if entity.text.is_none() => out.other(scanner.token()),
            Some(entity) if out.handler()?.expands_entities() => self.open_entity(entity, false),
            Some(_) => out.report(skipped, scanner.token()),
        }
    }

    /// Leaves in `scratch` the namespaces in scope and the open entities, separated by form feeds.
    fn describe_context(&mut self, entity: &str) -> Step {
        self.scratch.clear();
        let bindings = self.tags.namespaces.in_scope().filter(|_| self.options.separator.is_some());
        let open = self.entities.iter().flat_map(|open| [&*open.entity.name, "\x0c"]);
        let mut parts = bindings.flat_map(|(prefix, uri)| [prefix, "=", uri, "\x0c"]).chain(open).chain([entity]);
        parts.try_for_each(|part| self.budget.append(&mut self.scratch, part))
    }
}

/// Has the handler read an external entity.
pub(crate) fn read_external(entity: &Entity, context: Option<&str>, out: &mut Reporter<'_, '_>) -> Step {
    entity.is_being_read.set(true);
    let reply = out.ask(Event::ExternalEntity { context, id: &entity.id });
    entity.is_being_read.set(false);
    if reply? == Reply::Refused { Err(Code::ExternalEntityHandling.into()) } else { Ok(()) }
}
