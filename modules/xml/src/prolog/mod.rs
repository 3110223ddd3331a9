//! What comes before the root element: the document type declaration, its subsets, and parameter entities.
//!
//! The grammar is a state machine over tokens, since a declaration may be cut anywhere, or run through an entity.
//! Nothing is validated. Only entities, and the types and defaults of attributes, affect the rest of the document.

mod attributes;
mod elements;
mod entities;

pub use elements::{Particle, ParticleKind, Quantifier};

use crate::content::read_external;
use crate::document::Entity;
use crate::error::Step;
use crate::parser::Stage;
use crate::reporter::Reporter;
use crate::scanner::{Misc, NameKind, PrologToken as Token, Scanner};
use crate::{Code, Event, ExternalId, Kind, ParameterEntities, Parser, Reply, Source};

/// What the grammar allows next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expect {
    DoctypeOrRoot,
    Root,
    DoctypeName,
    DoctypeId,
    /// `[` or `>`
    Subset,
    DoctypeEnd,
    /// A declaration, in either subset.
    Declaration,
    DeclarationEnd,
    /// `INCLUDE` or `IGNORE`
    SectionKeyword,
    SectionStart {
        is_included: bool,
    },
    /// The end of so many ignored sections.
    IgnoredEnd(usize),
    Entity(entities::Expect),
    Attribute(attributes::Expect),
    Element(elements::Expect),
}

pub(crate) struct Prolog {
    expect: Expect,
    included_sections: usize,
    /// The event that reports the current declaration. If the handler takes it, the tokens are not reported.
    kind: Option<Kind>,
    /// The handler has taken an event of another kind for the current token.
    is_token_taken: bool,
    /// The name that the current declaration is about.
    name: Box<str>,
    id: ExternalId,
    is_parameter: bool,
    /// Stands for the external subset, if the document type names one.
    external_subset: Option<Entity>,
    attribute: attributes::Attribute,
    model: elements::Model,
}

impl Prolog {
    pub fn new(source: &Source) -> Prolog {
        Prolog {
            expect: if *source == Source::Document { Expect::DoctypeOrRoot } else { Expect::Declaration },
            included_sections: 0,
            kind: None,
            is_token_taken: false,
            name: Box::default(),
            id: ExternalId::default(),
            is_parameter: false,
            external_subset: None,
            attribute: attributes::Attribute::default(),
            model: elements::Model::default(),
        }
    }

    pub fn is_in_ignored_section(&self) -> bool {
        matches!(self.expect, Expect::IgnoredEnd(_))
    }

    pub fn is_in_subset(&self) -> bool {
        self.expect == Expect::Declaration
    }

    pub fn is_between_declarations(&self) -> bool {
        self.is_in_subset() && self.included_sections == 0
    }

    pub fn is_declaring_parameter(&self, name: &str) -> bool {
        self.is_parameter && *self.name == *name
    }

    fn begin(&mut self, kind: Kind, expect: Expect) -> Expect {
        (self.kind, self.id, self.is_parameter) = (Some(kind), ExternalId::default(), false);
        expect
    }
}

impl Parser {
    pub(crate) fn step_in_prolog(&mut self, scanner: &mut Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        let expect = self.prolog.expect;
        if let Expect::IgnoredEnd(depth) = expect {
            let depth = depth.saturating_add_signed(scanner.ignored()?);
            self.prolog.expect = if depth == 0 { Expect::Declaration } else { Expect::IgnoredEnd(depth) };
            return out.other(scanner.token());
        }
        let token = scanner.prolog()?;
        self.note_parsed(scanner);
        if matches!(expect, Expect::DoctypeOrRoot | Expect::Root | Expect::Declaration) {
            self.prolog.kind = None;
            if let Token::Misc(misc) = token {
                return self.report_misc(misc, scanner.token(), out);
            }
        }
        self.prolog.expect = match (expect, token) {
            (_, Token::Space) => expect,
            (_, Token::Misc(Misc::XmlDeclaration)) => return Err(Code::MisplacedXmlPi.into()),
            (_, Token::ParameterReference(name)) => return self.parameter_reference(name, scanner.token(), out),
            (Expect::DoctypeOrRoot | Expect::Root, Token::Root) => {
                self.stage = Stage::Content;
                return self.read_external_subset(out);
            }
            (Expect::DoctypeId | Expect::Subset | Expect::DoctypeEnd, Token::Mark(b'>')) => {
                return self.end_doctype(scanner, out);
            }
            (Expect::Entity(expect), _) => self.step_in_entity_declaration(expect, token, scanner, out)?,
            (Expect::Attribute(expect), _) => self.step_in_attribute_list(expect, token, scanner, out)?,
            (Expect::Element(expect), _) => self.step_in_element_declaration(expect, token, out)?,
            _ => self.step_in_doctype(token, out)?,
        };
        let is_taken =
            std::mem::take(&mut self.prolog.is_token_taken) || self.prolog.kind.is_some_and(|kind| out.takes(kind));
        if is_taken { Ok(()) } else { out.other(scanner.token()) }
    }

    fn step_in_doctype(&mut self, token: Token<'_>, out: &mut Reporter<'_, '_>) -> Step<Expect> {
        let (prolog, is_external) = (&mut self.prolog, self.source != Source::Document);
        let next = match (prolog.expect, token) {
            (Expect::DoctypeOrRoot, Token::Declaration("DOCTYPE")) => {
                prolog.begin(Kind::StartDoctype, Expect::DoctypeName)
            }
            (Expect::DoctypeName, Token::Name(name, NameKind::Plain | NameKind::Prefixed)) => {
                prolog.name = self.budget.copy(name)?;
                Expect::DoctypeId
            }
            (Expect::DoctypeId, Token::Name(keyword, _)) => entities::after_keyword(keyword)?,
            (Expect::DoctypeId | Expect::Subset, Token::Mark(b'[')) => {
                out.offer(Event::StartDoctype { name: &prolog.name, id: &prolog.id, has_subset: true })?;
                Expect::Declaration
            }
            (Expect::Declaration, Token::Mark(b']')) if !is_external => {
                prolog.begin(Kind::StartDoctype, Expect::DoctypeEnd)
            }
            (Expect::Declaration, Token::Declaration(keyword)) => match keyword {
                "ENTITY" => prolog.begin(Kind::EntityDeclaration, Expect::Entity(entities::Expect::EntityName)),
                "NOTATION" => prolog.begin(Kind::NotationDeclaration, Expect::Entity(entities::Expect::NotationName)),
                "ATTLIST" => prolog.begin(Kind::AttributeDeclaration, Expect::Attribute(attributes::Expect::Element)),
                "ELEMENT" => prolog.begin(Kind::ElementDeclaration, Expect::Element(elements::Expect::Name)),
                _ => return Err(Code::Syntax.into()),
            },
            (Expect::DeclarationEnd, Token::Mark(b'>')) => Expect::Declaration,
            (Expect::Declaration, Token::OpenSection) if is_external => Expect::SectionKeyword,
            (Expect::SectionKeyword, Token::Name(keyword @ ("INCLUDE" | "IGNORE"), _)) => {
                Expect::SectionStart { is_included: keyword == "INCLUDE" }
            }
            (Expect::SectionStart { is_included: false }, Token::Mark(b'[')) => Expect::IgnoredEnd(1),
            (Expect::SectionStart { is_included: true }, Token::Mark(b'[')) => {
                prolog.included_sections += 1;
                Expect::Declaration
            }
            (Expect::Declaration, Token::CloseSection) if prolog.included_sections > 0 => {
                prolog.included_sections -= 1;
                Expect::Declaration
            }
            _ => return Err(Code::Syntax.into()),
        };
        if self.document.ignores_declarations.get() {
            prolog.kind.take_if(|kind| matches!(kind, Kind::EntityDeclaration | Kind::AttributeDeclaration));
        }
        Ok(next)
    }

    fn end_doctype(&mut self, scanner: &Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        if scanner.is_replacement {
            return Err(Code::InvalidToken.into());
        }
        let Prolog { name, id, expect, .. } = &self.prolog;
        let is_taken =
            *expect != Expect::DoctypeEnd && out.offer(Event::StartDoctype { name, id, has_subset: false })?;
        self.prolog.expect = Expect::Root;
        self.read_external_subset(out)?;
        if out.offer(Event::EndDoctype)? || is_taken { Ok(()) } else { out.other(scanner.token()) }
    }

    fn reads_parameter_entities(&self) -> bool {
        match self.options.parameter_entities {
            ParameterEntities::Never => false,
            ParameterEntities::UnlessStandalone => !self.document.is_standalone.get(),
            ParameterEntities::Always => true,
        }
    }

    fn check_standalone(&self, out: &mut Reporter<'_, '_>) -> Step {
        let is_refused = !self.document.is_standalone.get() && out.ask(Event::NotStandalone)? == Reply::Refused;
        if is_refused { Err(Code::NotStandalone.into()) } else { Ok(()) }
    }

    /// Returns whether the handler did start a parser for the entity.
    fn read_parameter_entity(&self, entity: &Entity, out: &mut Reporter<'_, '_>) -> Step<bool> {
        self.document.was_entity_read.set(false);
        read_external(entity, None, out).map(|()| self.document.was_entity_read.get())
    }

    fn read_external_subset(&mut self, out: &mut Reporter<'_, '_>) -> Step {
        let is_foreign = std::mem::take(&mut self.options.uses_foreign_subset);
        let subset = match self.prolog.external_subset.take() {
            Some(subset) => subset,
            None if is_foreign => {
                Entity { id: ExternalId { base: out.handler()?.base(), ..ExternalId::default() }, ..Entity::default() }
            }
            None => return Ok(()),
        };
        let had_references = self.document.has_parameter_references.set(true);
        if self.reads_parameter_entities() && out.takes(Kind::ExternalEntity) {
            if self.read_parameter_entity(&subset, out)? {
                return self.check_standalone(out);
            }
            self.document.has_parameter_references.set(had_references);
        }
        Ok(())
    }

    fn parameter_reference(&mut self, name: &str, source: &str, out: &mut Reporter<'_, '_>) -> Step {
        let is_between_declarations = self.prolog.is_in_subset();
        if !is_between_declarations && self.source == Source::Document {
            return Err(Code::ParamEntityRef.into());
        }
        self.document.has_parameter_references.set(true);
        if !self.reads_parameter_entities() {
            self.document.note_unread_entity();
            self.check_standalone(out)?;
            return out.other(source);
        }
        match self.find_entity(name, true, self.requires_declarations())? {
            Some(entity) if self.is_open(&entity) => Err(Code::RecursiveEntityRef.into()),
            Some(entity) if entity.text.is_some() => self.open_entity(entity, is_between_declarations),
            Some(entity) if out.takes(Kind::ExternalEntity) => {
                if self.read_parameter_entity(&entity, out)? {
                    return self.check_standalone(out);
                }
                self.document.note_unread_entity();
                Ok(())
            }
            found => {
                self.document.note_unread_entity();
                if found.is_none() && is_between_declarations {
                    return out.report(Event::SkippedEntity { name, is_parameter: true }, source);
                }
                out.other(source)
            }
        }
    }
}
