//! The values of attributes and entities, with their references replaced. Both are built in the parser's `scratch`.

use std::ops::Range;

use crate::characters::{LEGAL, SPACE, is};
use crate::content::read_external;
use crate::document::Entity;
use crate::error::{Halt, Step};
use crate::reporter::Reporter;
use crate::scanner::{Reference, Scanner, predefined_entity};
use crate::{Code, Kind, Parser, Source};

impl Parser {
    /// Passes each token of a literal to `read`, and of the entities that `read` opens.
    fn read_literal(
        &mut self,
        mut scanner: Scanner<'_>,
        out: &mut Reporter<'_, '_>,
        read: impl Fn(&mut Parser, &mut Scanner<'_>, &mut Reporter<'_, '_>) -> Step,
    ) -> Step {
        let outer = self.entities.len();
        let read = |parser: &mut Parser, scanner: &mut Scanner<'_>, out: &mut Reporter<'_, '_>| {
            scanner.start = scanner.at;
            let result = read(parser, scanner, out);
            if matches!(result, Err(Halt::Partial)) { Err(Halt::At(Code::InvalidToken, scanner.start)) } else { result }
        };
        loop {
            out.poll()?;
            if self.entities.len() > outer {
                self.step_in_entity(out.link, |parser, scanner| read(parser, scanner, out))?;
            } else if scanner.rest().is_empty() {
                return Ok(());
            } else {
                read(self, &mut scanner, out)?;
            }
        }
    }

    fn push_character(&mut self, character: char) -> Step {
        self.budget.append(&mut self.scratch, character.encode_utf8(&mut [0; 4]))
    }

    /// Appends an attribute's normalised value to `scratch`, and gives its place there.
    pub(crate) fn attribute_value(
        &mut self,
        literal: Scanner<'_>,
        is_tokenized: bool,
        out: &mut Reporter<'_, '_>,
    ) -> Step<Range<usize>> {
        let (start, must_be_declared) = (self.scratch.len(), self.requires_declarations());
        self.read_literal(literal, out, |parser, scanner, _| {
            let character = match parser.step_in_attribute(scanner, must_be_declared)? {
                Some(' ') if is_tokenized && (parser.scratch.len() == start || parser.scratch.ends_with(' ')) => None,
                character => character,
            };
            character.map_or(Ok(()), |character| parser.push_character(character))
        })?;
        if is_tokenized && self.scratch[start..].ends_with(' ') {
            self.scratch.pop();
        }
        Ok(start..self.scratch.len())
    }

    /// Appends a run of plain text, or opens an entity, or else gives a character to append.
    fn step_in_attribute(&mut self, scanner: &mut Scanner<'_>, must_be_declared: bool) -> Step<Option<char>> {
        if scanner.skip_while(|byte| byte != b'&' && byte != b'<' && !is(byte, SPACE)) {
            return self.budget.append(&mut self.scratch, scanner.token()).map(|()| None);
        }
        if scanner.peek()? == b'<' {
            return scanner.invalid();
        }
        if !scanner.eat(b'&')? {
            scanner.at += if !scanner.is_replacement && scanner.rest().starts_with(b"\r\n") { 2 } else { 1 };
            return Ok(Some(' '));
        }
        let name = match scanner.reference()? {
            Reference::Character(None) => return Err(Halt::At(Code::BadCharRef, scanner.start)),
            Reference::Character(character) => return Ok(character),
            Reference::Entity(name) => name,
        };
        if let Some(character) = predefined_entity(name) {
            return Ok(Some(character));
        }
        let code = match self.find_entity(name, false, must_be_declared)? {
            None => return Ok(None),
            Some(entity) if self.is_open(&entity) => Code::RecursiveEntityRef,
            Some(entity) if entity.is_unparsed => Code::BinaryEntityRef,
            Some(entity) if entity.text.is_none() => Code::AttributeExternalEntityRef,
            Some(entity) => return self.open_entity(entity, false).map(|()| None),
        };
        Err(Halt::At(code, scanner.start))
    }

    /// Leaves an entity's replacement text in `scratch`.
    pub(crate) fn entity_value(&mut self, literal: Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        self.scratch.clear();
        self.read_literal(literal, out, Parser::step_in_entity_value)
    }

    fn step_in_entity_value(&mut self, scanner: &mut Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        let keeps_returns = scanner.is_replacement;
        if scanner.skip_while(|byte| byte != b'&' && byte != b'%' && (byte != b'\r' || keeps_returns)) {
            return self.budget.append(&mut self.scratch, scanner.token());
        }
        if scanner.eat(b'%')? {
            let name = scanner.entity_name()?;
            return self.parameter_in_value(name, scanner, out);
        }
        if !scanner.eat(b'&')? {
            scanner.at += if scanner.rest().starts_with(b"\r\n") { 2 } else { 1 };
            return self.push_character('\n');
        }
        match scanner.reference()? {
            Reference::Character(character) => {
                self.push_character(character.ok_or(Halt::At(Code::BadCharRef, scanner.start))?)
            }
            Reference::Entity(_) => self.budget.append(&mut self.scratch, scanner.token()),
        }
    }

    fn parameter_in_value(&mut self, name: &str, scanner: &mut Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        let recursion = Halt::At(Code::RecursiveEntityRef, scanner.start);
        match self.document.entity(name, true) {
            _ if self.source == Source::Document && !scanner.is_replacement => {
                Err(Halt::At(Code::ParamEntityRef, scanner.start))
            }
            Some(entity) if self.is_open(&entity) => Err(recursion),
            Some(entity) if entity.text.is_some() => self.open_entity(entity, false),
            Some(entity) => self.read_into_value(&entity, out),
            None if self.prolog.is_declaring_parameter(name) => Err(recursion),
            None => {
                self.document.note_unread_entity();
                scanner.at = scanner.text.len();
                Ok(())
            }
        }
    }

    fn read_into_value(&mut self, entity: &Entity, out: &mut Reporter<'_, '_>) -> Step {
        self.document.was_entity_read.set(false);
        if out.takes(Kind::ExternalEntity) {
            let outer = self.document.included_text.lock().replace("".into());
            let result = read_external(entity, None, out);
            let included = std::mem::replace(&mut *self.document.included_text.lock(), outer);
            result?;
            self.budget.append(&mut self.scratch, &included.unwrap_or_default())?;
        }
        if !self.document.was_entity_read.get() {
            self.document.note_unread_entity();
        }
        Ok(())
    }

    /// Reads all of an external entity as part of the value that another parser is building.
    pub(crate) fn include_in_value(&mut self, scanner: &mut Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        if !scanner.is_complete || scanner.rest().is_empty() {
            return Err(Halt::Partial);
        }
        scanner.skip(LEGAL);
        if !scanner.rest().is_empty() {
            return scanner.invalid();
        }
        self.entity_value(scanner.within(scanner.start..scanner.at), out)?;
        let text = self.budget.copy(&self.scratch)?;
        if let Some(included) = &mut *self.document.included_text.lock() {
            *included = text;
        }
        Ok(())
    }
}
