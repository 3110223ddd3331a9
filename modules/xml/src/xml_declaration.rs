//! The start of a document or an external entity: its byte order mark, and its XML or text declaration.

use std::ops::Range;

use crate::characters::{NAME, SPACE, is};
use crate::error::{Halt, Step};
use crate::parser::Stage;
use crate::reporter::Reporter;
use crate::scanner::Scanner;
use crate::{Code, Encoding, Event, Parser, Source};

const OPENING: &[u8] = b"<?xml";

#[derive(Default)]
struct Declaration {
    version: Option<Range<usize>>,
    encoding: Option<Range<usize>>,
    is_standalone: Option<bool>,
}

type NameAndValue = (Range<usize>, Range<usize>);

/// Gives the next `name="value"`, or the offset of an error.
fn pseudo_attribute(scanner: &mut Scanner<'_>) -> Result<Option<NameAndValue>, usize> {
    let require = |holds: bool, scanner: &Scanner<'_>| if holds { Ok(()) } else { Err(scanner.at) };
    let is_apart = scanner.skip(SPACE);
    if scanner.rest().is_empty() {
        return Ok(None);
    }
    require(is_apart, scanner)?;
    let start = scanner.at;
    require(scanner.skip_while(|byte| byte.is_ascii() && byte != b'=' && !is(byte, SPACE)), scanner)?;
    let name = start..scanner.at;
    scanner.skip(SPACE);
    require(matches!(scanner.eat(b'='), Ok(true)), scanner)?;
    scanner.skip(SPACE);
    let Ok(quote @ (b'"' | b'\'')) = scanner.peek() else { return Err(scanner.at) };
    scanner.at += 1;
    let start = scanner.at;
    scanner.skip(NAME);
    require(matches!(scanner.eat(quote), Ok(true)), scanner)?;
    Ok(Some((name, start..scanner.at - 1)))
}

fn is_version(text: &str) -> bool {
    text.strip_prefix("1.").is_some_and(|minor| !minor.is_empty() && minor.bytes().all(|byte| byte.is_ascii_digit()))
}

impl Declaration {
    /// Reads what is between `<?xml` and `?>`, or gives the offset of an error.
    fn read(mut scanner: Scanner<'_>, is_of_entity: bool) -> Result<Declaration, usize> {
        let (text, mut declaration) = (scanner.text, Declaration::default());
        let (mut name, mut value) = pseudo_attribute(&mut scanner)?.ok_or(scanner.at)?;
        if &text[name.clone()] == "version" {
            if !is_version(&text[value.clone()]) {
                return Err(value.start);
            }
            declaration.version = Some(value);
            (name, value) = match pseudo_attribute(&mut scanner)? {
                Some(next) => next,
                None if is_of_entity => return Err(scanner.at),
                None => return Ok(declaration),
            };
        } else if !is_of_entity {
            return Err(name.start);
        }
        if &text[name.clone()] == "encoding" {
            if !text.as_bytes()[value.start].is_ascii_alphabetic() {
                return Err(value.start);
            }
            declaration.encoding = Some(value);
            let Some(next) = pseudo_attribute(&mut scanner)? else { return Ok(declaration) };
            (name, value) = next;
        }
        if is_of_entity || &text[name.clone()] != "standalone" {
            return Err(name.start);
        }
        declaration.is_standalone = match &text[value.clone()] {
            "yes" => Some(true),
            "no" => Some(false),
            _ => return Err(value.start),
        };
        scanner.skip(SPACE);
        if scanner.rest().is_empty() { Ok(declaration) } else { Err(scanner.at) }
    }
}

impl Parser {
    pub(crate) fn step_at_start(&mut self, scanner: &mut Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        if self.consumed == 0 && scanner.at == 0 && scanner.text.starts_with('\u{feff}') {
            scanner.at = '\u{feff}'.len_utf8();
            return Ok(());
        }
        if !scanner.is_complete && OPENING.starts_with(scanner.rest()) {
            return Err(Halt::Partial);
        }
        if matches!(scanner.rest().strip_prefix(OPENING), Some([b'?' | b' ' | b'\t' | b'\r' | b'\n', ..])) {
            scanner.at += "<?".len();
            scanner.instruction()?;
            self.declare(scanner, out)?;
        }
        self.stage = match self.source {
            Source::GeneralEntity(_) => Stage::Content,
            Source::ParameterEntity if self.document.included_text.lock().is_some() => Stage::EntityValue,
            _ => Stage::Prolog,
        };
        Ok(())
    }

    fn declare(&mut self, scanner: &Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        let is_of_entity = self.source != Source::Document;
        let inside = scanner.within(scanner.start + OPENING.len()..scanner.at - "?>".len());
        let Declaration { version, encoding, is_standalone } = Declaration::read(inside, is_of_entity)
            .map_err(|offset| Halt::At(if is_of_entity { Code::TextDecl } else { Code::XmlDecl }, offset))?;
        if is_standalone == Some(true) {
            self.document.is_standalone.set(true);
        }
        let text = |part: Option<Range<usize>>| part.map(|part| &scanner.text[part]);
        let event = Event::XmlDeclaration { version: text(version), encoding: text(encoding.clone()), is_standalone };
        out.report(event, scanner.token())?;
        let Some(part) = encoding.filter(|_| self.options.encoding.is_none()) else { return Ok(()) };
        let (name, current) = (&scanner.text[part.clone()], &self.decoder.encoding);
        let declared = match Encoding::named(name, current) {
            Some(known) => known,
            None => out.handler()?.find_encoding(name)?.ok_or(Halt::At(Code::UnknownEncoding, part.start))?,
        };
        if declared != *current && (declared.is_wide() || current.is_wide()) {
            return Err(Halt::At(Code::IncorrectEncoding, part.start));
        }
        self.decoder.encoding = declared;
        Ok(())
    }
}
