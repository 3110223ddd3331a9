//! The declarations of elements, and their content models.

use super::{Expect as Next, Token};
use crate::budget::Budget;
use crate::error::Step;
use crate::reporter::Reporter;
use crate::scanner::NameKind;
use crate::{Code, Event, Parser};

/// The numbers are Expat's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ParticleKind {
    Empty = 1,
    Any,
    Mixed,
    Name,
    Choice,
    Sequence,
}

/// Nothing, `?`, `*` or `+`. The numbers are Expat's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quantifier {
    One,
    Optional,
    Any,
    Several,
}

/// A node of a content model.
pub struct Particle {
    pub kind: ParticleKind,
    pub quantifier: Quantifier,
    pub name: Option<Box<str>>,
    pub children: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expect {
    Name,
    Model,
    Particle,
    /// `,`, `|` or `)`
    AfterParticle,
    MixedName,
    AfterMixedName,
}

#[derive(Default)]
pub(super) struct Model {
    particles: Vec<Particle>,
    /// The indices of the groups that are open.
    groups: Vec<usize>,
}

impl Model {
    fn add(&mut self, kind: ParticleKind, name: Option<&str>, quantifier: Quantifier, budget: &mut Budget) -> Step {
        if let Some(group) = self.group() {
            group.children += 1;
        }
        if kind == ParticleKind::Sequence {
            budget.push(&mut self.groups, self.particles.len())?;
        }
        budget.take(name.map_or(0, str::len))?;
        budget.push(&mut self.particles, Particle { kind, quantifier, name: name.map(Box::from), children: 0 })
    }

    fn group(&mut self) -> Option<&mut Particle> {
        self.groups.last().map(|index| &mut self.particles[*index])
    }

    /// The first connector of a group settles its kind.
    fn connect(&mut self, kind: ParticleKind) -> Step {
        let group = self.group().filter(|group| group.children < 2 || group.kind == kind).ok_or(Code::Syntax)?;
        group.kind = kind;
        Ok(())
    }

    /// Returns whether the model is complete.
    fn close(&mut self, quantifier: Quantifier) -> bool {
        if let Some(index) = self.groups.pop() {
            self.particles[index].quantifier = quantifier;
        }
        self.groups.is_empty()
    }
}

impl Parser {
    pub(super) fn step_in_element_declaration(
        &mut self,
        expect: Expect,
        token: Token<'_>,
        out: &mut Reporter<'_, '_>,
    ) -> Step<Next> {
        use Expect::*;
        let (model, budget) = (&mut self.prolog.model, &mut self.budget);
        let is_bare = model.particles.len() == 1;
        let next = match (expect, token) {
            (Name, Token::Name(name, NameKind::Plain | NameKind::Prefixed)) => {
                self.prolog.name = budget.copy(name)?;
                Some(Model)
            }
            (Model, Token::Name(keyword @ ("EMPTY" | "ANY"), _)) => {
                let kind = if keyword == "ANY" { ParticleKind::Any } else { ParticleKind::Empty };
                model.add(kind, None, Quantifier::One, budget).map(|()| None)?
            }
            (Model | Particle, Token::Mark(b'(')) => {
                model.add(ParticleKind::Sequence, None, Quantifier::One, budget).map(|()| Some(Particle))?
            }
            (Particle, Token::Keyword("PCDATA")) if is_bare => {
                model.connect(ParticleKind::Mixed).map(|()| Some(AfterMixedName))?
            }
            (Particle | MixedName, Token::Name(name, NameKind::Plain | NameKind::Prefixed)) => {
                model.add(ParticleKind::Name, Some(name), Quantifier::One, budget)?;
                Some(if expect == Particle { AfterParticle } else { AfterMixedName })
            }
            (Particle, Token::Quantified(name, quantifier)) => {
                model.add(ParticleKind::Name, Some(name), quantifier, budget).map(|()| Some(AfterParticle))?
            }
            (AfterParticle, Token::Mark(b',')) => model.connect(ParticleKind::Sequence).map(|()| Some(Particle))?,
            (AfterParticle, Token::Mark(b'|')) => model.connect(ParticleKind::Choice).map(|()| Some(Particle))?,
            (AfterMixedName, Token::Mark(b'|')) => Some(MixedName),
            (AfterParticle | AfterMixedName, Token::CloseGroup(quantifier))
                if expect == AfterParticle
                    || quantifier == Quantifier::Any
                    || (is_bare && quantifier == Quantifier::One) =>
            {
                (!model.close(quantifier)).then_some(AfterParticle)
            }
            _ => return Err(Code::Syntax.into()),
        };
        if let Some(next) = next {
            return Ok(Next::Element(next));
        }
        out.offer(Event::ElementDeclaration { name: &self.prolog.name, model: &model.particles })?;
        budget.give_back(model.particles.drain(..).filter_map(|particle| particle.name).map(|name| name.len()).sum());
        Ok(Next::DeclarationEnd)
    }
}
