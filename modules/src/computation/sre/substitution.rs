//! Replacing matches.

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::OverflowError;
use pyweft_objects::prelude::*;

use super::found::{Match, no_such_group};
use super::matcher::Captures;
use super::pattern::Pattern;
use super::subject::{Search, Subject};

/// A replacement: some text, and then each group to put in with the text that follows it.
#[derive(Trace)]
#[class(name = "SRE_Template", module = "_sre")]
pub struct Template {
    opening: Value,
    rest: Vec<(usize, Value)>,
}

fn append(output: &mut Vec<u8>, bytes: &[u8]) -> PyResult<()> {
    memory::reserve(output, bytes.len()).map(|()| output.extend_from_slice(bytes))
}

/// Adds a piece, which must be of the subject's kind.
fn append_piece(output: &mut Vec<u8>, piece: &Value, subject: &Subject, t: &mut Thread) -> PyResult<()> {
    let place = usize::from(!output.is_empty());
    let wanted = match piece.downcast::<Str>() {
        Some(text) if subject.is_text() => return append(output, text.as_bytes()),
        _ if subject.is_text() => "str instance",
        _ => match BytesLike::find(piece, t)? {
            Some(buffer) => return buffer.with(t, |bytes| append(output, bytes))?,
            None => "a bytes-like object",
        },
    };
    Err(type_error(format!("sequence item {place}: expected {wanted}, {} found", piece.type_name())))
}

impl Template {
    pub fn create(items: &[Value], t: &mut Thread) -> PyResult<Ref<Template>> {
        let invalid = || type_error("invalid template");
        let (opening, items) = items.split_first().filter(|(_, rest)| rest.len() % 2 == 0).ok_or_else(invalid)?;
        let mut rest = memory::with_capacity(items.len() / 2)?;
        for [group, text] in items.as_chunks().0 {
            if !group.is_int() {
                return Err(type_error("an integer is required"));
            }
            rest.push((usize::try_from(group.to_isize::<OverflowError>(t)?).map_err(|_| invalid())?, text.clone()));
        }
        Ok(Ref::new(Template { opening: opening.clone(), rest }))
    }

    pub fn parse(pattern: &Ref<Pattern>, source: &Value, t: &mut Thread) -> PyResult<Ref<Template>> {
        let mut source = source.clone();
        if source.is_a::<Str>() || BytesLike::find(&source, t)?.is_some() {
            // `re` keeps what it has parsed in a dict, so it needs a plain string or bytes.
            let subject = Subject::of(&source, t)?;
            source = subject.part(0..subject.byte_len(), t)?;
            if !Subject::of(&source, t)?.read(0..usize::MAX, t, |bytes| bytes.contains(&b'\\'))? {
                return Ok(Ref::new(Template { opening: source, rest: Vec::new() }));
            }
        }
        let parsed = t.import_from("re", "_compile_template")?.call2(pattern.as_value(), &source, t)?;
        parsed.into_ref().map_err(|parsed| {
            runtime_error(format!("the result of compiling a replacement string is {}", parsed.type_name()))
        })
    }

    pub fn expand(&self, subject: &Subject, captures: &Captures, output: &mut Vec<u8>, t: &mut Thread) -> PyResult<()> {
        append_piece(output, &self.opening, subject, t)?;
        for (group, text) in &self.rest {
            if *group > captures.marks.len() / 2 {
                return Err(no_such_group());
            }
            subject.read(captures.span(*group).unwrap_or(0..0), t, |bytes| append(output, bytes))??;
            append_piece(output, text, subject, t)?;
        }
        Ok(())
    }
}

/// The new string, and the number of replacements.
pub fn substitute(
    pattern: &Ref<Pattern>,
    replacement: &Value,
    string: &Value,
    limit: isize,
    t: &mut Thread,
) -> PyResult<(Value, isize)> {
    let template = if replacement.is_callable(t) { None } else { Some(Template::parse(pattern, replacement, t)?) };
    let search = Search::new(pattern, string, 0, isize::MAX, t)?;
    let (subject, mut output, mut done) = (&search.subject, Vec::new(), 0);
    let count = search.each(limit, t, |captures, t| {
        subject.read(done..captures.start, t, |bytes| append(&mut output, bytes))??;
        done = captures.end;
        match &template {
            Some(template) => template.expand(subject, &captures, &mut output, t),
            None => match replacement.call1(Match::new(&search, captures).as_value(), t)?.unless_none() {
                Some(piece) => append_piece(&mut output, &piece, subject, t),
                None => Ok(()),
            },
        }
    })?;
    if count == 0 {
        return Ok((subject.part(0..search.end, t)?, 0));
    }
    subject.read(done..search.end, t, |bytes| append(&mut output, bytes))??;
    Ok((subject.alike(&output)?, count))
}
