//! Copies an exception into a [`PythonError`], cutting it short to fit the memory that is left.
//!
//! A small exception can make a huge copy, since Python shares strings and exceptions that the copy repeats.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_modules::interpreter::threads::dump::source_line;
use pyweft_objects::exceptions::{AttributeError, BaseExceptionGroup, SyntaxError, Traceback, groups};
use pyweft_objects::prelude::*;
use pyweft_runtime::Mask;

use super::host::HostError;
use super::python::{Details, PythonError};
use crate::StackEntry;
use crate::convert::{Snapshot, attributes_of};

/// How deeply causes, contexts and groups are followed. Describing and dropping them is recursive.
const DEEPEST_NESTING: usize = 64;
/// A longer traceback keeps its innermost frames.
const MOST_FRAMES: usize = 1024;
/// The least memory that a copy may use, so that a call which has run out can still report where.
const LEAST_ROOM: usize = 512 << 10;
/// The most memory that a copy may use, even in an interpreter with no limit.
const MOST_ROOM: usize = 64 << 20;
/// A string keeps this many bytes even when the room is used up, so that names stay whole.
const SHORTEST_CUT: usize = 256;
/// The assumed overhead of each string, frame or note.
const BYTES_PER_PART: usize = 64;
const BYTES_PER_EXCEPTION: usize = 512;

pub(super) fn describe(exception: &Ref<BaseException>, room: usize, t: &mut Thread) -> Details {
    // Use half of the room, and leave the other half for the rendered traceback.
    let room = (room.min(t.room_left()) / 2).clamp(LEAST_ROOM, MOST_ROOM);
    // Errors are ignored while describing, so an interrupt raised here would be lost.
    t.masked(Mask::Shield, |t| {
        let seen = HashMap::from([(exception.as_value().id(), (exception.clone(), None))]);
        Describer { seen, depth: 0, room, t }.details(exception)
    })
}

struct Describer<'t> {
    /// The exceptions met so far, by id. Holding each keeps its id unique. Meeting one that has no description yet
    /// means a cycle.
    seen: HashMap<usize, (Ref<BaseException>, Option<PythonError>)>,
    depth: usize,
    /// The bytes that the copy may still take.
    room: usize,
    t: &'t mut Thread,
}

impl Describer<'_> {
    fn spend(&mut self, bytes: usize) {
        self.room = self.room.saturating_sub(bytes);
    }

    /// Charges for `text`, and for its indentation: a traceback indents each line of a group's member by its depth.
    fn spend_on_text(&mut self, text: &str) {
        let line_count = text.bytes().filter(|byte| *byte == b'\n').count() + 1;
        self.spend(BYTES_PER_PART + text.len() + line_count * 2 * self.depth);
    }

    /// Copies a string, cut to at most half of the room, which leaves some for the frames and the cause.
    fn cut(&mut self, bytes: &[u8]) -> String {
        let mut most = (self.room / 2 / (1 + self.depth)).max(SHORTEST_CUT);
        while !memory::can_have(most.min(bytes.len())) {
            most /= 2;
        }
        let starts_character = |end: &usize| bytes.get(*end).is_none_or(|byte| byte >> 6 != 2);
        let end = (0..=most.min(bytes.len())).rfind(starts_character).unwrap_or(0);
        let mut text = Text::from_encoded(&bytes[..end]).to_string();
        if end < bytes.len() {
            text = format!("{text}... <{} more bytes>", bytes.len() - end);
        }
        self.spend_on_text(&text);
        text
    }

    fn related(&mut self, exception: Option<Ref<BaseException>>) -> Option<PythonError> {
        let exception = exception.filter(|_| self.depth < DEEPEST_NESTING && self.t.check_stack("").is_ok())?;
        let id = exception.as_value().id();
        if let Some(known) = self.seen.get(&id).map(|(_, known)| known.clone()) {
            // The traceback repeats a known exception's name and message, so charge for those.
            return known.inspect(|known| self.spend(BYTES_PER_PART + known.type_name().len() + known.message().len()));
        }
        self.seen.insert(id, (exception.clone(), None));
        self.depth += 1;
        let error = Some(PythonError(Arc::new(self.details(&exception))));
        self.depth -= 1;
        self.seen.insert(id, (exception, error.clone()));
        error
    }

    /// Describes the items while there is room. If some are left out, adds a note that says how many.
    fn some_of<T>(
        &mut self,
        items: &[Value],
        what: &str,
        omissions: &mut Vec<String>,
        describe: impl Fn(&mut Self, &Value) -> Option<T>,
    ) -> Vec<T> {
        let (mut described, mut rest) = (Vec::new(), items.iter());
        while self.room > 0
            && let Some(item) = rest.next()
        {
            self.spend(BYTES_PER_PART);
            described.extend(describe(self, item));
        }
        omissions.extend((rest.len() > 0).then(|| format!("<{what} left out to save memory: {}>", rest.len())));
        described
    }

    fn details(&mut self, exception: &Ref<BaseException>) -> Details {
        self.spend(BYTES_PER_EXCEPTION);
        let (object, mut classes, mut omissions) = (exception.as_value(), Vec::new(), Vec::new());
        object.class().find_in_mro(|class| {
            if class.is_subclass_of(BaseException::class()) {
                classes.push(self.cut(class.dotted_name().as_bytes()));
            }
            None::<()>
        });
        let type_name = self.cut(object.class().name().as_bytes());
        let message = self.text(object).unwrap_or_else(|| "<exception str() failed>".to_owned());
        let members = object.is_a::<BaseExceptionGroup>().then(|| groups::members_of(object));
        let argument = match exception.arguments().items() {
            [text] => text.downcast::<Str>().map(|text| self.cut(text.as_bytes())),
            [text, _] if members.is_some() => text.downcast::<Str>().map(|text| self.cut(text.as_bytes())),
            _ => None,
        };
        let frames = self.frames(exception, &mut omissions);
        let attributes = self.attributes(object);
        let [cause, context] = [(&exception.cause, "causes"), (&exception.context, "contexts")].map(|(link, what)| {
            let related = |this: &mut Self, link: &Value| this.related(link.downcast().cloned());
            let link = link.get_as::<BaseException>().map(Value::from);
            self.some_of(link.as_slice(), what, &mut omissions, related).pop()
        });
        let notes = self.attribute(object, name!("__notes__")).and_then(|notes| notes.into_ref::<List>().ok());
        let notes = notes.and_then(|notes| notes.to_vec(self.t).ok()).unwrap_or_default();
        let mut notes = self.some_of(&notes, "notes", &mut omissions, Self::text);
        let members = members.as_ref().map_or(&[][..], |members| members.items());
        let members =
            self.some_of(members, "members", &mut omissions, |this, member| this.related(member.downcast().cloned()));
        notes.append(&mut omissions);
        Details {
            type_name,
            classes,
            message,
            argument,
            frames,
            cause,
            context,
            suppresses_context: exception.suppresses_context.load(Relaxed),
            notes,
            members,
            attributes,
            host_error: HostError::of(exception),
            ..Details::default()
        }
    }

    /// Copies the attributes into at most a quarter of the room, which leaves most for the cause and the members.
    fn attributes(&mut self, exception: &Value) -> Vec<(String, Snapshot)> {
        // `obj` is whatever lacked an attribute, and a group's members are described as exceptions.
        let unwanted: &[&str] = match exception {
            _ if exception.is_a::<AttributeError>() => &["obj"],
            _ if exception.is_a::<BaseExceptionGroup>() => &["exceptions"],
            _ => &[],
        };
        let is_wanted = |name: &str| !name.starts_with("__") && !unwanted.contains(&name);
        let (share, mut left) = (self.room / 4, self.room / 4);
        let attributes = attributes_of(exception, is_wanted, &mut left, self.t);
        self.spend(share - left);
        attributes
    }

    fn text(&mut self, object: &Value) -> Option<String> {
        object.str(self.t).ok().map(|text| self.cut(text.as_bytes()))
    }

    fn attribute(&mut self, object: &Value, name: Name) -> Option<Value> {
        object.get_attr(name, self.t).ok()?.unless_none()
    }

    fn attribute_text(&mut self, object: &Value, name: Name) -> Option<String> {
        self.attribute(object, name).and_then(|value| self.text(&value))
    }

    /// Describes the traceback from the innermost frame outwards, so that the innermost frames are the ones kept.
    fn frames(&mut self, exception: &Ref<BaseException>, omissions: &mut Vec<String>) -> Vec<StackEntry> {
        let mistake = exception.as_value().is_a::<SyntaxError>().then(|| self.place_of_mistake(exception.as_value()));
        // Racing assignments to `tb_next` can make a cycle.
        let mut seen = HashSet::new();
        let entries = Traceback::entries(exception.traceback.get_as());
        let entries: Vec<_> = entries.take_while(|entry| seen.insert(entry.as_value().id())).collect();
        let entries: Vec<Value> = entries.into_iter().rev().take(MOST_FRAMES).map(Value::from).collect();
        let mut frames = self.some_of(&entries, "outer frames", omissions, |this, entry| this.frame(entry.downcast()?));
        frames.reverse();
        frames.extend(mistake.flatten());
        frames
    }

    fn frame(&mut self, entry: &Ref<Traceback>) -> Option<StackEntry> {
        let code = self.attribute(&entry.frame, name!("f_code"))?;
        let file = self.attribute_text(&code, name!("co_filename")).unwrap_or_default();
        let function = self.attribute_text(&code, name!("co_qualname")).unwrap_or_default();
        let line = entry.line.try_into().unwrap_or(0);
        let source = source_line(&file, line, self.t).unwrap_or_default();
        Some(StackEntry { file, line, function, source: self.cut(source.as_bytes()) })
    }

    fn place_of_mistake(&mut self, error: &Value) -> Option<StackEntry> {
        Some(StackEntry {
            line: self.attribute(error, name!("lineno"))?.as_i64()?.try_into().ok()?,
            file: self.attribute_text(error, name!("filename"))?,
            function: "<module>".to_owned(),
            source: self.attribute_text(error, name!("text")).unwrap_or_default().trim().to_owned(),
        })
    }
}
