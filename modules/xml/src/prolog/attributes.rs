//! The declarations of attribute lists.

use super::{Expect as Next, Token};
use crate::error::Step;
use crate::reporter::Reporter;
use crate::scanner::{NameKind, Scanner};
use crate::{Code, Event, Parser, Quantifier};

const TYPES: [&str; 8] = ["CDATA", "ID", "IDREF", "IDREFS", "ENTITY", "ENTITIES", "NMTOKEN", "NMTOKENS"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expect {
    Element,
    NameOrEnd,
    Type,
    /// The `(` after `NOTATION`.
    Notations,
    Choice,
    /// `|` or `)`
    AfterChoice,
    Default,
    FixedValue,
}

/// The attribute that is being declared.
#[derive(Default)]
pub(super) struct Attribute {
    name: Box<str>,
    /// Its type, without spaces.
    kind: String,
}

impl Parser {
    pub(super) fn step_in_attribute_list(
        &mut self,
        expect: Expect,
        token: Token<'_>,
        scanner: &Scanner<'_>,
        out: &mut Reporter<'_, '_>,
    ) -> Step<Next> {
        let attribute = &mut self.prolog.attribute;
        let next = match (expect, token) {
            (Expect::Element, Token::Name(name, NameKind::Plain | NameKind::Prefixed)) => {
                self.prolog.name = self.budget.copy(name)?;
                return Ok(Next::Attribute(Expect::NameOrEnd));
            }
            (Expect::NameOrEnd, Token::Mark(b'>')) => return Ok(Next::Declaration),
            (Expect::NameOrEnd, Token::Name(name, NameKind::Plain | NameKind::Prefixed)) => {
                attribute.name = self.budget.copy(name)?;
                attribute.kind.clear();
                return Ok(Next::Attribute(Expect::Type));
            }
            (Expect::Default, Token::Keyword("FIXED")) => return Ok(Next::Attribute(Expect::FixedValue)),
            (Expect::Default, Token::Keyword(keyword @ ("IMPLIED" | "REQUIRED"))) => {
                return self.declare_attribute(None, keyword == "REQUIRED", out);
            }
            (Expect::Default | Expect::FixedValue, Token::Literal(_)) => {
                let literal = scanner.within(scanner.start + 1..scanner.at - 1);
                return self.declare_attribute(Some(literal), expect == Expect::FixedValue, out);
            }
            (Expect::Type, Token::Name("NOTATION", _)) => Expect::Notations,
            (Expect::Type, Token::Name(kind, _)) if TYPES.contains(&kind) => Expect::Default,
            (Expect::Type | Expect::Notations, Token::Mark(b'(')) | (Expect::AfterChoice, Token::Mark(b'|')) => {
                Expect::Choice
            }
            (Expect::Choice, Token::Name(_, kind)) if kind == NameKind::Plain || attribute.kind.starts_with('(') => {
                Expect::AfterChoice
            }
            (Expect::AfterChoice, Token::CloseGroup(Quantifier::One)) => Expect::Default,
            _ => return Err(Code::Syntax.into()),
        };
        self.budget.append(&mut attribute.kind, scanner.token()).map(|()| Next::Attribute(next))
    }

    fn declare_attribute(
        &mut self,
        default: Option<Scanner<'_>>,
        is_required: bool,
        out: &mut Reporter<'_, '_>,
    ) -> Step<Next> {
        if !self.document.ignores_declarations.get() {
            let is_tokenized = self.prolog.attribute.kind != "CDATA";
            self.scratch.clear();
            let default = default.map(|literal| self.attribute_value(literal, is_tokenized, out)).transpose()?;
            let (element, default) = (&self.prolog.name, default.map(|range| &self.scratch[range]));
            let Attribute { name, kind } = &self.prolog.attribute;
            self.document.declare_attribute(element, name, is_tokenized, default)?;
            out.offer(Event::AttributeDeclaration { element, name, kind, default, is_required })?;
        }
        Ok(Next::Attribute(Expect::NameOrEnd))
    }
}
