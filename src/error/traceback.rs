//! A [`PythonError`] as text. Nothing here runs Python code, so an error that nobody prints costs little.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;

use super::PythonError;
use super::python::Details;
use crate::StackEntry;

const MOST_REPEATS: usize = 3;

pub(super) fn render(error: &PythonError) -> String {
    chain(error, &mut HashSet::new())
}

/// Formats an exception after those that led to it. An exception that was already shown gets only one line.
fn chain(error: &PythonError, shown: &mut HashSet<*const Details>) -> String {
    if !shown.insert(Arc::as_ptr(&error.0)) {
        return format!("{error}\n");
    }
    let mut text = String::new();
    if let Some(earlier) = error.predecessor() {
        let link = match error.cause() {
            Some(_) => "The above exception was the direct cause of the following exception:",
            None => "During handling of the above exception, another exception occurred:",
        };
        _ = writeln!(text, "{}\n{link}\n", chain(earlier, shown));
    }
    write_frames(error.frames(), &mut text);
    let class = error.0.classes.first().map_or(error.type_name(), String::as_str);
    _ = writeln!(text, "{class}{}{}", if error.message().is_empty() { "" } else { ": " }, error.message());
    error.notes().iter().for_each(|note| _ = writeln!(text, "{note}"));
    for (number, member) in (1..).zip(error.members()) {
        _ = writeln!(text, "+---------------- {number} ----------------");
        chain(member, shown).lines().for_each(|line| _ = writeln!(text, "| {line}"));
    }
    text
}

fn write_frames(frames: &[StackEntry], text: &mut String) {
    if !frames.is_empty() {
        text.push_str("Traceback (most recent call last):\n");
    }
    for run in frames.chunk_by(PartialEq::eq) {
        for StackEntry { file, line, function, source } in run.iter().take(MOST_REPEATS) {
            let name = function.rsplit('.').next().unwrap_or(function);
            _ = writeln!(text, "  File \"{file}\", line {line}, in {name}");
            if !source.is_empty() {
                _ = writeln!(text, "    {source}");
            }
        }
        if let more @ 1.. = run.len().saturating_sub(MOST_REPEATS) {
            _ = writeln!(text, "  [Previous line repeated {more} more time{}]", if more > 1 { "s" } else { "" });
        }
    }
}
