//! Draws a story: a column for each thread, with only the lines on which threads meet, and then how it ended.

use std::fmt::Write;

use foldhash::HashMap;
use pyweft_checker::{Ending, ThreadNumber, Trace, Use};
use pyweft_modules::interpreter::lifecycle::flush_streams;
use pyweft_objects::prelude::*;

use super::columns::{Row, lay_out};
use super::focus::Focus;
use super::{Agent, Deed, Entry, Finale, Goal, Place, Reason, Story};

/// The line as it is in the file, since columns count its indentation.
fn source_line(place: &Place, t: &mut Thread) -> String {
    let mut read = || {
        t.import_from("linecache", "getline")?.call2(&place.file.as_str().into(), &place.span.line.into(), t)?.str(t)
    };
    read().map(|line| line.to_string()).unwrap_or_default()
}

fn expression(place: &Place, t: &mut Thread) -> Option<String> {
    let (line, span) = (source_line(place, t), place.span);
    line.get(span.column as usize..span.end_column as usize).filter(|_| span.line == span.end_line).map(str::to_owned)
}

/// The ways in which each location was used, and by whom.
struct Users(HashMap<u32, Vec<(Agent, Use)>>);

impl Users {
    fn of<'a>(entries: impl Iterator<Item = &'a Entry>) -> Users {
        let mut users = HashMap::<_, Vec<_>>::default();
        for (thread, access) in entries.flat_map(|entry| entry.accesses.iter().map(|it| (entry.agent(), it))) {
            let known = users.entry(access.location.number).or_default();
            if !known.contains(&(thread, access.kind)) {
                known.push((thread, access.kind));
            }
        }
        Users(users)
    }

    fn is_contended(&self, entry: &Entry) -> bool {
        entry.accesses.iter().any(|access| {
            let mut users = self.0[&access.location.number].iter();
            users.any(|(thread, kind)| *thread != entry.agent() && kind.conflicts_with(access.kind))
        })
    }
}

struct Rows<'a> {
    /// The file that needs no naming.
    main_file: Option<&'a str>,
    /// Those that have a column.
    threads: &'a [ThreadNumber],
    rows: Vec<Row>,
    /// The source line that the last rows are under.
    shown: Option<&'a Place>,
}

impl<'a> Rows<'a> {
    fn add(&mut self, thread: ThreadNumber, place: Option<&'a Place>, text: Option<String>, t: &mut Thread) {
        let Some(column) = self.threads.iter().position(|shown| *shown == thread) else { return };
        if let Some(place) = place.filter(|place| self.shown.is_none_or(|shown| !shown.is_on_line_of(place))) {
            let label =
                if self.main_file == Some(&place.file) { format!("{:<3}", place.span.line) } else { place.brief() };
            self.rows.push(Row { column, text: format!("{label} {}", source_line(place, t).trim()), is_key: false });
        }
        self.shown = place;
        self.rows.extend(text.map(|text| Row { column, text, is_key: false }));
    }

    fn keep_last(&mut self) {
        self.rows.last_mut().into_iter().for_each(|row| row.is_key = true);
    }
}

impl Story {
    fn describe_deed(&self, entry: &Entry, t: &mut Thread) -> Option<String> {
        let (verb, name, value) = match &entry.deed {
            Deed::Unremarkable | Deed::Uses(.., None) => return None,
            Deed::Starts(thread) => return Some(format!("starts {}", self.name(*thread))),
            Deed::Other(text) => return Some(text.clone()),
            Deed::Uses(verb, name, Some(value)) => (*verb, name, value),
        };
        let name = name.clone().or_else(|| expression(entry.place.as_ref()?, t)).filter(|name| !name.is_empty());
        match (verb, name) {
            ("", Some(name)) if value == "None" && source_line(entry.place.as_ref()?, t).trim() == name => None,
            ("", Some(name)) => Some(format!("{name} gives {value}")),
            ("", None) => Some(format!("gives {value}")),
            (_, Some(name)) => Some(format!("{verb} {name} = {value}")),
            (_, None) => Some(format!("{verb} {value}")),
        }
    }

    fn describe_reason(&self, reason: &Reason) -> String {
        let (goal, timeout) = match reason {
            Reason::Waits(goal, timeout) => (goal, timeout),
            Reason::Preempted => return "PREEMPTED".to_owned(),
            Reason::StartedThread => return "gives way after starting a thread".to_owned(),
            Reason::Sleeps => return "sleeps".to_owned(),
            Reason::Loops => return "keeps looping, so lets others run".to_owned(),
            Reason::Exits => return "is about to exit".to_owned(),
            Reason::Ended => return "ends".to_owned(),
        };
        let waits = timeout.map_or("waits".to_owned(), |length| format!("waits up to {length:?}"));
        match goal {
            Goal::Lock(lock) => format!("{waits} for {lock}"),
            Goal::Thread(thread) => format!("{waits} for {} to end", self.name(*thread)),
            Goal::Notification(Some(method)) => format!("{waits} in {method}"),
            Goal::Notification(None) => format!("{waits} to be notified"),
            Goal::Other(words) => format!("{waits} for {words}"),
        }
    }

    fn rows(&self, trace: &Trace, focus: &Focus, t: &mut Thread) -> Vec<Row> {
        let own_places =
            self.entries.iter().filter(|entry| !entry.is_in_library).filter_map(|entry| entry.place.as_ref());
        let mut files: Vec<_> = own_places.collect();
        files.dedup_by_key(|place| &place.file);
        let main_file =
            files.iter().take(8).find(|place| !place.brief().contains('/')).map(|place| place.file.as_str());
        let mut rows = Rows { main_file, threads: &focus.threads, rows: Vec::new(), shown: None };
        let is_shown = |entry: &Entry| match entry.deed {
            Deed::Starts(thread) => focus.threads.contains(&entry.thread) && focus.threads.contains(&thread),
            _ => focus.threads.contains(&entry.thread),
        };
        let users = Users::of(self.entries.iter().filter(|entry| is_shown(entry)));
        let mut entries = self.entries.iter().enumerate().filter(|(_, entry)| is_shown(entry)).peekable();
        for (index, step) in (0..).zip(&trace.steps) {
            while let Some((place, entry)) = entries.next_if(|(_, entry)| entry.step == index) {
                let is_wanted = !entry.is_in_library || focus.entries.contains(&place);
                if is_wanted
                    && entry.thread == step.turn.thread
                    && (entry.accesses.is_empty() || users.is_contended(entry))
                {
                    let text = self.describe_deed(entry, t).map(|text| format!("      {text}"));
                    rows.add(entry.thread, entry.place.as_ref(), text, t);
                    if focus.entries.contains(&place) {
                        rows.keep_last();
                    }
                }
            }
            let is_switch = match trace.steps.get(index as usize + 1) {
                Some(next) => next.turn.thread != step.turn.thread,
                None => matches!(self.finale, Finale::Deadlock),
            };
            let is_told = |reason: &Reason| match reason {
                Reason::Preempted => true,
                // Its last row must be this thread's, or it has done nothing since that is drawn.
                _ => {
                    matches!(self.finale, Finale::Deadlock)
                        || rows.rows.last().is_some_and(|row| focus.threads[row.column] == step.turn.thread)
                }
            };
            let is_shown = is_switch && focus.threads.contains(&step.turn.thread);
            if let Some((reason, place)) = self.reasons.get(&index).filter(|(reason, _)| is_shown && is_told(reason)) {
                let place = place.as_ref().filter(|_| matches!(reason, Reason::Waits(..) | Reason::Sleeps));
                rows.add(step.turn.thread, place, Some(format!("--  {}", self.describe_reason(reason))), t);
                rows.shown = None;
                if *reason == Reason::Preempted {
                    rows.keep_last();
                }
            }
        }
        rows.rows
    }

    /// The thread that this one cannot go on without.
    fn blocker(&self, thread: ThreadNumber, holders: &[Option<ThreadNumber>]) -> Option<ThreadNumber> {
        match self.last_reasons.get(&thread)?.0 {
            Reason::Waits(Goal::Thread(other), _) => Some(other),
            Reason::Waits(Goal::Lock(_), _) => holders[usize::from(thread)],
            _ => None,
        }
    }

    fn describe_waiter(
        &self,
        thread: ThreadNumber,
        holders: &[Option<ThreadNumber>],
        t: &mut Thread,
    ) -> Option<String> {
        let (reason, place) = self.last_reasons.get(&thread).filter(|(reason, _)| *reason != Reason::Ended)?;
        let mut text = format!("  {} {}", self.name(thread), self.describe_reason(reason));
        if let (Reason::Waits(Goal::Lock(_), _), Some(holder)) = (reason, holders[usize::from(thread)]) {
            let has_ended = self.last_reasons.get(&holder).is_some_and(|(reason, _)| *reason == Reason::Ended);
            _ = write!(text, ", which {} {}", self.name(holder), if has_ended { "never released" } else { "holds" });
        }
        if let Some(place) = place {
            _ = write!(text, "\n      {}: {}", place.brief(), source_line(place, t).trim());
        }
        Some(text + "\n")
    }

    fn describe_finale(&self, holders: &[Option<ThreadNumber>], t: &mut Thread) -> String {
        let threads = 0..holders.len() as ThreadNumber;
        let (mut text, first) = match &self.finale {
            Finale::None => return String::new(),
            Finale::Details(_, details) if details.is_empty() => return String::new(),
            Finale::Details(thread, details) => {
                return format!("\nIn {}:\n{}\n", self.name(*thread), details.trim_end());
            }
            Finale::Late(thread, place) => {
                let line = place.as_ref().map(|it| format!("\n      {}: {}", it.brief(), source_line(it, t).trim()));
                (
                    format!("When time ran out, {} was running{}\n", self.name(*thread), line.unwrap_or_default()),
                    vec![*thread],
                )
            }
            Finale::Spin(thread, place) => {
                let (name, line) = (self.name(*thread), source_line(place, t));
                (
                    format!(
                        "\n{name} spins for ever, and no thread ends its loop:\n      {}: {}\n",
                        place.brief(),
                        line.trim()
                    ),
                    vec![*thread],
                )
            }
            Finale::Deadlock => {
                let chain = |from| std::iter::successors(self.blocker(from, holders), |it| self.blocker(*it, holders));
                let cycle_of = |from| {
                    let length = chain(from).take(holders.len()).position(|other| other == from)?;
                    Some([from].into_iter().chain(chain(from).take(length)).collect::<Vec<_>>())
                };
                let cycle = threads.clone().find_map(cycle_of).unwrap_or_default();
                let heading = if cycle.is_empty() { "no thread can go on" } else { "these wait in a cycle" };
                let waiters: String = cycle.iter().filter_map(|it| self.describe_waiter(*it, holders, t)).collect();
                (format!("\nDeadlock: {heading}.\n{waiters}"), cycle)
            }
        };
        let others = threads.filter(|thread| !first.contains(thread));
        let others: String = others.filter_map(|thread| self.describe_waiter(thread, holders, t)).collect();
        if !first.is_empty() && !others.is_empty() {
            text += "Meanwhile:\n";
        }
        text + &others
    }

    /// For a run that has passed: the line on which each thread most often meets the others.
    fn describe_meetings(&self, threads: usize, t: &mut Thread) -> String {
        let users = Users::of(self.entries.iter());
        let mut counts = HashMap::<_, (u32, &Place)>::default();
        for entry in self.entries.iter().filter(|entry| users.is_contended(entry)) {
            if let Some(place) = &entry.place {
                counts.entry((entry.thread, &place.file, place.span.line)).or_insert((0, place)).0 += 1;
            }
        }
        let mut lines: Vec<(&Place, Vec<String>)> = Vec::new();
        for thread in 0..threads as ThreadNumber {
            let own = counts.iter().filter(|(key, _)| key.0 == thread);
            let Some((_, (_, place))) = own.max_by_key(|(key, (count, _))| (*count, **key)) else { continue };
            match lines.iter_mut().find(|(known, _)| known.is_on_line_of(place)) {
                Some((_, names)) => names.push(self.name(thread)),
                None => lines.push((place, vec![self.name(thread)])),
            }
        }
        let mut text = String::new();
        for (place, names) in lines {
            let who =
                if names.len() > 3 { format!("{} and {} others", names[0], names.len() - 1) } else { names.join(", ") };
            _ = writeln!(text, "  {who}\n      {}: {}", place.brief(), source_line(place, t).trim());
        }
        if text.is_empty() {
            text
        } else {
            format!("Where each thread most often met the others, in the last schedule:\n{text}")
        }
    }

    pub fn draw(&self, trace: &Trace, holders: &[Option<ThreadNumber>], t: &mut Thread) -> String {
        flush_streams(t);
        match trace.ending {
            Ending::Passed => return self.describe_meetings(holders.len(), t),
            Ending::OutOfTime => return self.describe_finale(holders, t),
            _ => {}
        }
        let focus = self.focus(trace, holders);
        let headings: Vec<_> = focus.threads.iter().map(|thread| self.name(*thread)).collect();
        let rows = self.rows(trace, &focus, t);
        let table = if rows.is_empty() { String::new() } else { lay_out(&headings, &rows) };
        (table + &self.describe_finale(holders, t)).trim_start().to_owned()
    }
}
