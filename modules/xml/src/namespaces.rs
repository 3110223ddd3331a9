//! The namespace declarations that are in scope.

use foldhash::HashMap;

use crate::budget::Budget;
use crate::error::Step;
use crate::reporter::Reporter;
use crate::{Code, Event, Options};

const XML: &str = "http://www.w3.org/XML/1998/namespace";
const XMLNS: &str = "http://www.w3.org/2000/xmlns/";
/// Each name repeats its URI. One longer than this counts as expansion, since it could amplify like an entity.
const LONG_URI: usize = 256;

/// The default namespace has an empty prefix, and an empty URI undeclares it.
struct Binding {
    prefix: Box<str>,
    uri: Box<str>,
    /// The outer binding of the same prefix.
    hides: Option<usize>,
}

type Entry = (Box<str>, usize);

#[derive(Default)]
pub(crate) struct Namespaces {
    bindings: Vec<Binding>,
    /// The innermost binding of each prefix.
    innermost: HashMap<Box<str>, usize>,
}

fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// Whether RFC 3986 allows this in a URI.
fn is_uri_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-._~%!$&'()*+,;=:/?#[]@".contains(character)
}

impl Namespaces {
    /// The prefix that an attribute with this name declares.
    #[inline]
    pub fn declared_by(attribute: &str) -> Option<&str> {
        attribute
            .strip_prefix("xmlns")
            .and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix(':') })
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.bindings.len()
    }

    pub fn in_scope(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_innermost = |(index, binding): &(usize, &Binding)| self.innermost.get(&binding.prefix) == Some(index);
        let visible = self.bindings.iter().enumerate().filter(is_innermost);
        let declared = visible.map(|(_, binding)| (&*binding.prefix, &*binding.uri));
        declared.filter(|(prefix, uri)| *prefix != "xml" && !uri.is_empty()).chain([("xml", XML)])
    }

    /// Takes on the bindings in the context of an external entity.
    pub fn inherit(&mut self, context: &str, budget: &mut Budget) -> Step {
        let mut bindings = context.split('\x0c').filter_map(|part| part.split_once('='));
        bindings.try_for_each(|(prefix, uri)| self.bind(prefix, uri, budget))
    }

    fn bind(&mut self, prefix: &str, uri: &str, budget: &mut Budget) -> Step {
        budget.take_entry::<Entry>(self.innermost.len(), self.innermost.capacity(), 2 * prefix.len() + uri.len())?;
        let hides = self.innermost.insert(prefix.into(), self.bindings.len());
        budget.push(&mut self.bindings, Binding { prefix: prefix.into(), uri: uri.into(), hides })
    }

    pub fn declare(
        &mut self,
        prefix: &str,
        uri: &str,
        separator: &str,
        budget: &mut Budget,
        out: &mut Reporter<'_, '_>,
    ) -> Step {
        let code = match (prefix, uri) {
            (_, "") if !prefix.is_empty() => Code::UndeclaringPrefix,
            ("xmlns", _) => Code::ReservedPrefixXmlns,
            // The receiver could not tell where such a URI ends.
            _ if separator.chars().any(|mark| !is_uri_character(mark) && uri.contains(mark)) => Code::Syntax,
            ("xml", _) if uri != XML => Code::ReservedPrefixXml,
            (_, XML | XMLNS) if prefix != "xml" => Code::ReservedNamespaceUri,
            _ => {
                self.bind(prefix, uri, budget)?;
                return out
                    .offer(Event::StartNamespace { prefix: unless_empty(prefix), uri: unless_empty(uri) })
                    .map(drop);
            }
        };
        Err(code.into())
    }

    /// Ends all but the first `count` bindings.
    #[inline]
    pub fn truncate(&mut self, count: usize, budget: &mut Budget, out: &mut Reporter<'_, '_>) -> Step {
        while self.bindings.len() > count
            && let Some(Binding { prefix, uri, hides }) = self.bindings.pop()
        {
            out.poll()?;
            out.offer(Event::EndNamespace { prefix: unless_empty(&prefix) })?;
            budget.give_back(Budget::entry_size::<Entry>(2 * prefix.len() + uri.len()));
            match hides {
                Some(outer) => self.innermost.insert(prefix, outer),
                None => self.innermost.remove(&prefix),
            };
        }
        Ok(())
    }

    /// Appends the expanded form of `name` to `text`, if it is in a namespace. Returns the length of its URI,
    /// separator and local part.
    #[inline]
    pub fn expand(&self, name: &str, options: &Options, text: &mut String, budget: &mut Budget) -> Step<Option<usize>> {
        let Some(separator) = options.separator.as_deref() else { return Ok(None) };
        let colon = name.bytes().position(|byte| byte == b':');
        let (prefix, local) = colon.map_or(("", name), |colon| (&name[..colon], &name[colon + 1..]));
        let uri = match self.innermost.get(prefix).map(|index| &*self.bindings[*index].uri) {
            None | Some("") if prefix.is_empty() => return Ok(None),
            None if prefix == "xml" => XML,
            None => return Err(Code::UnboundPrefix.into()),
            Some(uri) => uri,
        };
        if uri.len() > LONG_URI {
            budget.limits().expand(uri.len())?;
        }
        [uri, separator, local].into_iter().try_for_each(|part| budget.append(text, part))?;
        if options.reports_prefixes && !prefix.is_empty() && !separator.is_empty() {
            [separator, prefix].into_iter().try_for_each(|part| budget.append(text, part))?;
        }
        Ok(Some(uri.len() + separator.len() + local.len()))
    }
}
