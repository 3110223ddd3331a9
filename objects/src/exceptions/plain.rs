//! Describes exceptions without the standard library, which may be out of reach: at shutdown, or with no stack left.

use foldhash::HashSet;

use super::Traceback;
use super::classes::{BaseExceptionGroup, SyntaxError};
use super::display::system_attribute;
use crate::prelude::*;
use crate::thread::Capability;

const MOST_ENTRIES: usize = 1000;
const MOST_REPEATS: usize = 3;
/// A retry loop can chain millions of exceptions in seconds, which would take many minutes to print.
const MOST_CHAINED: usize = 10_000;
/// How many exceptions are shown from each end of a longer chain.
const CHAIN_END: usize = 20;

fn attribute_text(object: &Value, name: Name, t: &mut Thread) -> Option<Ref<Str>> {
    object.get_attr(name, t).ok()?.unless_none()?.str(t).ok()
}

fn source_line(file_name: &Str, line: i32, t: &mut Thread) -> Option<String> {
    let path = std::path::Path::new(file_name.to_str().ok()?);
    t.gate(Capability::Files).ok()?;
    // Reading a pipe or a terminal could block for ever.
    let source = t.detached(|| path.is_file().then(|| std::fs::read(path)))?.ok()?;
    let source = String::from_utf8_lossy(&source);
    Some(
        source
            .trim_start_matches('\u{feff}')
            .lines()
            .nth(usize::try_from(line).ok()?.checked_sub(1)?)?
            .trim()
            .to_owned(),
    )
}

pub(super) fn describe_traceback(first: Option<Ref<Traceback>>, t: &mut Thread) -> TextBuf {
    let limit = system_attribute(name!("tracebacklimit"), t).filter(Value::is_int);
    let limit = limit.map_or(MOST_ENTRIES, |limit| limit.as_i64().unwrap_or(i64::MAX).max(0) as usize);
    let mut seen = HashSet::default();
    let entries: Vec<_> = Traceback::entries(first).take_while(|entry| seen.insert(entry.as_value().id())).collect();
    let places = entries[entries.len().saturating_sub(limit)..].iter().filter_map(|entry| {
        let code = entry.frame.get_attr(name!("f_code"), t).ok()?;
        Some((attribute_text(&code, name!("co_filename"), t)?, entry.line, attribute_text(&code, name!("co_name"), t)?))
    });
    let (places, mut text) = (places.collect::<Vec<_>>(), TextBuf::new());
    if !places.is_empty() {
        text.push("Traceback (most recent call last):\n");
    }
    for run in places.chunk_by(|first, second| first.0.is(&second.0) && first.1 == second.1 && first.2.is(&second.2)) {
        for (file_name, line, function) in run.iter().take(MOST_REPEATS) {
            writeln!(text, "  File \"{file_name}\", line {line}, in {function}");
            source_line(file_name, *line, t).into_iter().for_each(|source| writeln!(text, "    {source}"));
        }
        if let more @ 1.. = run.len().saturating_sub(MOST_REPEATS) {
            writeln!(text, "  [Previous line repeated {more} more time{}]", if more > 1 { "s" } else { "" });
        }
    }
    text
}

pub(super) fn class_name(class: &Value, t: &mut Thread) -> String {
    let mut part = |name| {
        let text = class.get_attr(name, t).ok().and_then(|text| text.into_ref::<Str>().ok());
        text.map_or_else(|| "<unknown>".to_owned(), |text| text.to_string())
    };
    match (part(name!("__module__")), part(name!("__qualname__"))) {
        (module, name) if module == "builtins" || module == "__main__" => name,
        (module, name) => format!("{module}.{name}"),
    }
}

pub(super) fn message(exception: &Value, t: &mut Thread) -> Ref<Str> {
    exception.str(t).unwrap_or_else(|_| name!("<exception str() failed>").clone())
}

fn describe_one(exception: &Ref<BaseException>, t: &mut Thread) -> TextBuf {
    let (object, mut text) = (exception.as_value(), describe_traceback(exception.traceback.get_as(), t));
    let mut message = message(object, t);
    if object.is_a::<SyntaxError>()
        && let Some(line) = attribute_text(object, name!("lineno"), t)
    {
        let file_name = attribute_text(object, name!("filename"), t).unwrap_or_else(|| name!("<string>").clone());
        writeln!(text, "  File \"{file_name}\", line {line}");
        attribute_text(object, name!("text"), t)
            .into_iter()
            .for_each(|source| writeln!(text, "    {}", source.to_string().trim()));
        message = attribute_text(object, name!("msg"), t).unwrap_or(message);
    }
    write!(text, "{}{}", class_name(object.class().as_value(), t), if message.is_empty() { "" } else { ": " });
    text.push(&message);
    text.push("\n");
    let notes = object.get_attr(name!("__notes__"), t).ok().and_then(|notes| notes.downcast::<List>()?.to_vec(t).ok());
    for note in notes.iter().flatten().filter_map(Value::downcast::<Str>) {
        text.push(note);
        text.push("\n");
    }
    text
}

/// An exception and those that led to it, each with the words that go after it.
fn chain(
    last: Ref<BaseException>,
    seen: &mut HashSet<usize>,
) -> impl Iterator<Item = (Ref<BaseException>, &'static str)> {
    let chain = std::iter::successors(Some((last, "")), |(exception, _)| match exception.cause.get_as() {
        Some(cause) => Some((cause, "\nThe above exception was the direct cause of the following exception:\n\n")),
        None if exception.suppresses_context.load(std::sync::atomic::Ordering::Relaxed) => None,
        None => Some((
            exception.context.get_as()?,
            "\nDuring handling of the above exception, another exception occurred:\n\n",
        )),
    });
    chain.take_while(|(exception, _)| seen.insert(exception.as_value().id()))
}

/// Whether so many exceptions led to this one that a report shows only the first and the last of them.
pub(super) fn has_endless_chain(exception: &Ref<BaseException>) -> bool {
    chain(exception.clone(), &mut HashSet::default()).nth(MOST_CHAINED).is_some()
}

/// An exception after those that led to it, and before its members if it is a group.
fn describe_chain(last: Ref<BaseException>, seen: &mut HashSet<usize>, t: &mut Thread) -> TextBuf {
    let mut chain: Vec<_> = chain(last, seen).collect();
    let left_out = if chain.len() > MOST_CHAINED { chain.drain(CHAIN_END..chain.len() - CHAIN_END).len() } else { 0 };
    let mut text = TextBuf::new();
    for (index, (exception, link)) in chain.iter().rev().enumerate() {
        if index == CHAIN_END && left_out > 0 {
            writeln!(text, "[{left_out} more chained exceptions are left out]");
            text.push(*link);
        }
        text.push(&describe_one(exception, t));
        if exception.as_value().is_a::<BaseExceptionGroup>() && t.check_stack("").is_ok() {
            let members = super::groups::members_of(exception.as_value());
            for (number, member) in (1..).zip(members.items().iter().filter_map(Value::downcast::<BaseException>)) {
                writeln!(text, "+---------------- {number} ----------------");
                let member = describe_chain(member.clone(), seen, t).as_text().to_string();
                member.lines().for_each(|line| writeln!(text, "| {line}"));
            }
        }
        text.push(*link);
    }
    text
}

pub(super) fn describe(exception: &Value, t: &mut Thread) -> TextBuf {
    match exception.downcast::<BaseException>() {
        Some(exception) => describe_chain(exception.clone(), &mut HashSet::default(), t),
        None => {
            let mut text = TextBuf::new();
            writeln!(
                text,
                "TypeError: print_exception(): Exception expected for value, {} found",
                exception.type_name()
            );
            text
        }
    }
}
