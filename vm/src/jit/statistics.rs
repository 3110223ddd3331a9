//! What `-X jit=stats` prints.

use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::prelude::*;
use pyweft_profile::{Cause, Exit, Unit};

use crate::{Code, Frame};

fn say(code: &Code, line: u32, news: std::fmt::Arguments<'_>, t: &Thread) {
    if super::settings(t).is_some_and(|settings| settings.shows_statistics) {
        let text = std::format!("jit: {} ({}:{line}): {news}\n", code.bytecode().qualified_name, code.filename);
        _ = std::io::stderr().write_all(text.as_bytes());
    }
}

pub(super) fn compiled(code: &Code, unit: &Unit, version: usize, t: &Thread) {
    let Unit { instruction_count, inlined_count, time_taken, .. } = unit;
    let news = format_args!(
        "compiled version {version}, with {instruction_count} instructions and {inlined_count} inlined calls, \
         to {} KiB in {time_taken:.1?}",
        unit.code.size() >> 10
    );
    say(code, code.bytecode().first_line, news, t);
}

pub(super) fn abandoned(code: &Code, reason: &str, t: &Thread) {
    say(code, code.bytecode().first_line, format_args!("is left to the interpreter, because {reason}"), t);
}

/// An exit is reported the first time, and then each time that its count has grown tenfold.
pub(super) fn left(root: &Code, exit: &Exit, frame: &Frame, t: &Thread) {
    let hits = exit.hits.load(Relaxed);
    if hits == 0 || 10_u32.pow(hits.ilog10()) != hits {
        return;
    }
    let reason = match exit.cause {
        Cause::Unseen => "had not run before",
        Cause::Threaded => "was compiled for one thread",
        _ => "failed a guard",
    };
    let (name, instruction) = (&root.bytecode().qualified_name, frame.instruction().name());
    let news = format_args!("left {name} version {}, as {instruction} {reason} (exit {hits})", exit.version + 1);
    say(frame.code(), frame.line().unwrap_or(0), news, t);
}
