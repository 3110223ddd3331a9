//! Start tags with their attributes, and end tags.

use std::ops::Range;

use foldhash::HashSet;

use crate::budget::Budget;
use crate::error::{Halt, Step};
use crate::namespaces::Namespaces;
use crate::parser::Stage;
use crate::reporter::Reporter;
use crate::scanner::{AttributeSpan, Scanner};
use crate::{Code, Event, Kind, Parser, Source};

/// Up to this many names are compared in pairs, without a hash table.
const FEW: usize = 12;

/// Where a name or a value is.
#[derive(Clone)]
enum Span {
    Source(Range<usize>),
    Scratch(Range<usize>),
}

impl Span {
    #[inline]
    fn of<'a>(&self, source: &'a str, scratch: &'a str) -> &'a str {
        match self {
            Span::Source(range) => &source[range.clone()],
            Span::Scratch(range) => &scratch[range.clone()],
        }
    }
}

/// The attributes of a start tag. Those that it specifies come before those that have their default values.
pub struct Attributes<'a> {
    source: &'a str,
    scratch: &'a str,
    spans: &'a [(Span, Span)],
    pub specified: usize,
}

impl<'a> Attributes<'a> {
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&'a str, &'a str)> + use<'a> {
        let Attributes { source, scratch, .. } = *self;
        self.spans.iter().map(move |(name, value)| (name.of(source, scratch), value.of(source, scratch)))
    }
}

struct OpenElement {
    /// Where its name starts in `Tags::names`.
    name: usize,
    /// How many namespace bindings are outside it.
    bindings: usize,
}

#[derive(Default)]
pub(crate) struct Tags {
    pub namespaces: Namespaces,
    open: Vec<OpenElement>,
    /// The names of the open elements, end to end.
    names: String,
    /// The current tag's attributes as they are written.
    written: Vec<AttributeSpan>,
    /// The same as they are reported.
    reported: Vec<(Span, Span)>,
    /// The expanded names of those with prefixes, in the parser's `scratch`.
    expanded: Vec<Range<usize>>,
}

impl Tags {
    pub fn depth(&self) -> usize {
        self.open.len()
    }
}

/// The index of the first of `count` names that repeats an earlier one.
#[inline]
fn first_repeat<'a>(
    count: usize,
    name: impl Fn(usize) -> &'a str,
    budget: &Budget,
    out: &mut Reporter<'_, '_>,
) -> Step<Option<usize>> {
    if count <= FEW {
        return Ok((1..count).find(|later| (0..*later).any(|earlier| name(earlier) == name(*later))));
    }
    budget.check(4 * count * size_of::<&str>())?;
    let mut seen = HashSet::default();
    for index in 0..count {
        out.poll()?;
        if !seen.insert(name(index)) {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

impl Parser {
    pub(crate) fn start_tag(&mut self, name: &str, scanner: &mut Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        self.tags.written.clear();
        while let Some(attribute) = scanner.attribute()? {
            self.budget.push(&mut self.tags.written, attribute)?;
            out.poll()?;
        }
        self.note_parsed(scanner);
        let element = OpenElement { name: self.tags.names.len(), bindings: self.tags.namespaces.count() };
        self.scratch.clear();
        let specified = self.gather_attributes(name, scanner, out)?;
        self.expand_attribute_names(scanner.text, out)?;
        let start = self.scratch.len();
        let is_expanded =
            self.tags.namespaces.expand(name, &self.options, &mut self.scratch, &mut self.budget)?.is_some();
        let full_name = if is_expanded { &self.scratch[start..] } else { name };
        let attributes =
            Attributes { source: scanner.text, scratch: &self.scratch, spans: &self.tags.reported, specified };
        let event = Event::StartElement { name: full_name, attributes: &attributes };
        if !scanner.token().ends_with("/>") {
            self.budget.append(&mut self.tags.names, name)?;
            self.budget.push(&mut self.tags.open, element)?;
            return out.report(event, scanner.token());
        }
        if out.offer(event)? {
            if !scanner.is_replacement && out.takes(Kind::EndElement) {
                out.place.offset = scanner.at;
            }
            out.offer(Event::EndElement { name: full_name })?;
        } else {
            out.report(Event::EndElement { name: full_name }, scanner.token())?;
        }
        self.leave(element, out)
    }

    /// Fills `reported` with normalised values and defaults, and declares namespaces. Returns how many are specified.
    fn gather_attributes(&mut self, element: &str, scanner: &Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step<usize> {
        self.tags.reported.clear();
        let (source, count, declared) = (scanner.text, self.tags.written.len(), self.document.attribute_list(element));
        let repeat = first_repeat(count, |index| &source[self.tags.written[index].name.clone()], &self.budget, out)?;
        for index in 0..count {
            out.poll()?;
            let AttributeSpan { name, value, is_plain } = self.tags.written[index].clone();
            if repeat == Some(index) {
                return Err(Halt::At(Code::DuplicateAttribute, name.start));
            }
            let is_tokenized =
                declared.as_ref().is_some_and(|list| list.is_tokenized.get(&source[name.clone()]) == Some(&true));
            let value = if is_plain && !is_tokenized {
                Span::Source(value)
            } else {
                Span::Scratch(self.attribute_value(scanner.within(value), is_tokenized, out)?)
            };
            self.add_attribute(Span::Source(name), value, source, out)?;
        }
        let specified = self.tags.reported.len();
        if let Some(list) = declared.filter(|list| !list.defaults.is_empty()) {
            self.budget.check(4 * count * size_of::<&str>())?;
            let written: HashSet<&str> = self.tags.written.iter().map(|span| &source[span.name.clone()]).collect();
            for (name, value) in list.defaults.iter().filter(|(name, _)| !written.contains(&**name)) {
                out.poll()?;
                self.budget.limits().expand(name.len() + value.len())?;
                let (name, value) = (self.copy_to_scratch(name)?, self.copy_to_scratch(value)?);
                self.add_attribute(name, value, source, out)?;
            }
        }
        Ok(specified)
    }

    fn copy_to_scratch(&mut self, text: &str) -> Step<Span> {
        let start = self.scratch.len();
        self.budget.append(&mut self.scratch, text).map(|()| Span::Scratch(start..self.scratch.len()))
    }

    #[inline]
    fn add_attribute(&mut self, name: Span, value: Span, source: &str, out: &mut Reporter<'_, '_>) -> Step {
        if let Some(separator) = &self.options.separator
            && let Some(prefix) = Namespaces::declared_by(name.of(source, &self.scratch))
        {
            return self.tags.namespaces.declare(
                prefix,
                value.of(source, &self.scratch),
                separator,
                &mut self.budget,
                out,
            );
        }
        self.budget.push(&mut self.tags.reported, (name, value))
    }

    fn expand_attribute_names(&mut self, source: &str, out: &mut Reporter<'_, '_>) -> Step {
        let Tags { namespaces, reported, expanded, .. } = &mut self.tags;
        expanded.clear();
        for (span, _) in reported.iter_mut().filter(|_| self.options.separator.is_some()) {
            if !span.of(source, &self.scratch).bytes().any(|byte| byte == b':') {
                continue;
            }
            out.poll()?;
            let copied;
            let name = match span {
                Span::Source(range) => &source[range.clone()],
                Span::Scratch(range) => {
                    copied = self.budget.copy(&self.scratch[range.clone()])?;
                    &copied
                }
            };
            let start = self.scratch.len();
            if let Some(len) = namespaces.expand(name, &self.options, &mut self.scratch, &mut self.budget)? {
                *span = Span::Scratch(start..self.scratch.len());
                self.budget.push(expanded, start..start + len)?;
            }
        }
        match first_repeat(expanded.len(), |index| &self.scratch[expanded[index].clone()], &self.budget, out)? {
            Some(_) => Err(Code::DuplicateAttribute.into()),
            None => Ok(()),
        }
    }

    pub(crate) fn end_tag(&mut self, name: &str, scanner: &Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        let is_outside_entity = self.entities.last().is_some_and(|entity| entity.depth == self.tags.depth());
        let element = self.tags.open.pop().filter(|_| !is_outside_entity).ok_or(Code::AsyncEntity)?;
        if self.tags.names[element.name..] != *name {
            return Err(Halt::At(Code::TagMismatch, scanner.start + "</".len()));
        }
        self.tags.names.truncate(element.name);
        self.scratch.clear();
        let is_expanded =
            self.tags.namespaces.expand(name, &self.options, &mut self.scratch, &mut self.budget)?.is_some();
        out.report(Event::EndElement { name: if is_expanded { &self.scratch } else { name } }, scanner.token())?;
        self.leave(element, out)
    }

    #[inline]
    fn leave(&mut self, element: OpenElement, out: &mut Reporter<'_, '_>) -> Step {
        if self.tags.open.is_empty() && self.source == Source::Document {
            self.stage = Stage::Epilog;
        }
        self.tags.namespaces.truncate(element.bindings, &mut self.budget, out)
    }
}
