//! The declarations of entities and notations, and the external identifiers that they share with the document type.

use std::sync::Arc;

use super::{Expect as Next, Token};
use crate::document::Entity;
use crate::error::{Halt, Step};
use crate::reporter::Reporter;
use crate::scanner::{NameKind, Scanner, predefined_entity};
use crate::{Code, Event, Kind, Parser, Source};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expect {
    EntityName,
    /// A value, or an external identifier.
    Definition,
    /// `NDATA` or `>`
    NotationOrEnd,
    EntityNotation,
    NotationName,
    NotationId,
    PublicId,
    SystemId,
    /// A notation may have only a public identifier.
    SystemIdOrEnd,
}

/// What follows the first word of an external identifier.
pub(super) fn after_keyword(keyword: &str) -> Step<Next> {
    match keyword {
        "PUBLIC" => Ok(Next::Entity(Expect::PublicId)),
        "SYSTEM" => Ok(Next::Entity(Expect::SystemId)),
        _ => Err(Code::Syntax.into()),
    }
}

fn is_public_id_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || " \r\n-'()+,./:=?;!*#@$_%".contains(character)
}

impl Parser {
    pub(super) fn step_in_entity_declaration(
        &mut self,
        expect: Expect,
        token: Token<'_>,
        scanner: &Scanner<'_>,
        out: &mut Reporter<'_, '_>,
    ) -> Step<Next> {
        let is_notation = self.prolog.kind == Some(Kind::NotationDeclaration);
        let next = match (expect, token) {
            (Expect::EntityName, Token::Mark(b'%')) if !self.prolog.is_parameter => {
                self.prolog.is_parameter = true;
                Expect::EntityName
            }
            (Expect::EntityName | Expect::NotationName, Token::Name(name, NameKind::Plain)) => {
                self.prolog.name = self.budget.copy(name)?;
                if is_notation { Expect::NotationId } else { Expect::Definition }
            }
            (Expect::Definition | Expect::NotationId, Token::Name(keyword, _)) => return after_keyword(keyword),
            (Expect::Definition, Token::Literal(_)) => {
                if !self.document.ignores_declarations.get() {
                    self.entity_value(scanner.within(scanner.start + 1..scanner.at - 1), out)?;
                    self.prolog.id.base = out.handler()?.base();
                    self.declare_entity(Some(self.budget.copy(&self.scratch)?), None, out)?;
                }
                return Ok(Next::DeclarationEnd);
            }
            (Expect::PublicId, Token::Literal(text)) => {
                if let Some(offset) = text.find(|character| !is_public_id_character(character)) {
                    return Err(Halt::At(Code::Publicid, scanner.start + 1 + offset));
                }
                self.budget.check(2 * text.len())?;
                let words = text.split_ascii_whitespace().flat_map(|word| [" ", word]).skip(1);
                self.prolog.id.public = Some(words.collect());
                if is_notation { Expect::SystemIdOrEnd } else { Expect::SystemId }
            }
            (Expect::SystemId | Expect::SystemIdOrEnd, Token::Literal(text)) => {
                (self.prolog.id.system, self.prolog.id.base) = (Some(self.budget.copy(text)?), out.handler()?.base());
                match self.prolog.kind {
                    Some(Kind::StartDoctype) => return self.name_external_subset(out).map(|()| Next::Subset),
                    Some(Kind::NotationDeclaration) => {
                        return self.declare_notation(out).map(|()| Next::DeclarationEnd);
                    }
                    _ => Expect::NotationOrEnd,
                }
            }
            (Expect::SystemIdOrEnd, Token::Mark(b'>')) => {
                self.prolog.id.base = out.handler()?.base();
                return self.declare_notation(out).map(|()| Next::Declaration);
            }
            (Expect::NotationOrEnd, Token::Mark(b'>')) => {
                return self.declare_entity(None, None, out).map(|()| Next::Declaration);
            }
            (Expect::NotationOrEnd, Token::Name("NDATA", _)) if !self.prolog.is_parameter => Expect::EntityNotation,
            (Expect::EntityNotation, Token::Name(notation, NameKind::Plain)) => {
                return self.declare_entity(None, Some(notation), out).map(|()| Next::DeclarationEnd);
            }
            _ => return Err(Code::Syntax.into()),
        };
        Ok(Next::Entity(next))
    }

    fn name_external_subset(&mut self, out: &mut Reporter<'_, '_>) -> Step {
        self.document.has_parameter_references.set(true);
        self.budget.take(self.prolog.id.size())?;
        self.prolog.external_subset = Some(Entity { id: self.prolog.id.clone(), ..Entity::default() });
        if self.reads_parameter_entities() { Ok(()) } else { self.check_standalone(out) }
    }

    fn declare_notation(&self, out: &mut Reporter<'_, '_>) -> Step {
        out.offer(Event::NotationDeclaration { name: &self.prolog.name, id: &self.prolog.id }).map(drop)
    }

    fn declare_entity(&mut self, text: Option<Box<str>>, notation: Option<&str>, out: &mut Reporter<'_, '_>) -> Step {
        let (name, is_parameter) = (std::mem::take(&mut self.prolog.name), self.prolog.is_parameter);
        if (text.is_none() && self.document.ignores_declarations.get())
            || (!is_parameter && predefined_entity(&name).is_some())
            || self.document.entity(&name, is_parameter).is_some()
        {
            return Ok(());
        }
        let entity = Arc::new(Entity {
            name,
            text,
            id: std::mem::take(&mut self.prolog.id),
            is_unparsed: notation.is_some(),
            is_declared_in_entity: self.source != Source::Document || !self.entities.is_empty(),
            ..Entity::default()
        });
        self.document.declare_entity(&entity, is_parameter)?;
        let Entity { name, text, id, .. } = &*entity;
        if let Some(notation) = notation
            && out.offer(Event::UnparsedEntityDeclaration { name, id, notation })?
        {
            self.prolog.is_token_taken = true;
            return Ok(());
        }
        out.offer(Event::EntityDeclaration { name, is_parameter, text: text.as_deref(), id, notation }).map(drop)
    }
}
