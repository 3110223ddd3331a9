//! Feeding the parser, and its loop over tokens.

use std::sync::Arc;

use foldhash::HashSet;

use crate::budget::Budget;
use crate::decoder::Decoder;
use crate::document::Entity;
use crate::error::{Halt, Step};
use crate::prolog::Prolog;
use crate::reporter::{Link, Pause, Reporter};
use crate::scanner::{Scanner, Watch};
use crate::tags::Tags;
use crate::{Code, Document, Encoding, Failure, Handler, Position};

/// How much input is decoded at a time.
const SLICE: usize = 1 << 20;
/// An unfinished token longer than this is not scanned again until its end arrives, or it doubles.
const LONG_TOKEN: usize = 256;

/// When external parameter entities, and the external subset, are offered to the handler.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ParameterEntities {
    #[default]
    Never,
    UnlessStandalone,
    Always,
}

#[derive(Clone, Default)]
pub struct Options {
    /// Overrides the encoding that the document declares.
    pub encoding: Option<Box<str>>,
    /// Turns namespaces on. It joins the URI and the local part of each name, and may be empty.
    pub separator: Option<Box<str>>,
    /// A name in a namespace ends with another separator and its prefix.
    pub reports_prefixes: bool,
    /// Character data is not cut at line feeds.
    pub joins_lines: bool,
    /// Even a short unfinished token is scanned again only once it doubles, as in Expat.
    pub defers: bool,
    pub parameter_entities: ParameterEntities,
    /// The handler is asked for an external subset even if the document names none.
    pub uses_foreign_subset: bool,
}

/// What a parser reads.
#[derive(Clone, PartialEq, Eq)]
pub enum Source {
    Document,
    /// An external general entity, with the context that the handler was given.
    GeneralEntity(Box<str>),
    ParameterEntity,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Unstarted,
    /// Where a byte order mark and an XML declaration may be.
    Start,
    Prolog,
    Content,
    Cdata,
    Epilog,
    /// In an external parameter entity that is part of an entity's value.
    EntityValue,
}

/// An internal entity that is being read.
pub(crate) struct OpenEntity {
    pub entity: Arc<Entity>,
    pub at: usize,
    /// How many elements were open at the reference.
    pub depth: usize,
    /// It is a parameter entity that must hold whole declarations.
    pub is_between_declarations: bool,
}

pub struct Parser {
    pub options: Options,
    pub(crate) document: Arc<Document>,
    pub(crate) source: Source,
    pub(crate) stage: Stage,
    pub(crate) budget: Budget,
    pub(crate) decoder: Decoder,
    pub(crate) prolog: Prolog,
    pub(crate) tags: Tags,
    pub(crate) entities: Vec<OpenEntity>,
    /// The addresses of the open entities, to find recursion.
    open_entities: HashSet<usize>,
    /// For the text of an event that differs from its source.
    pub(crate) scratch: String,
    /// What is decoded and not yet consumed.
    input: Arc<String>,
    /// The length of all the text before `input`.
    pub(crate) consumed: u64,
    /// That of the start of `input`, or of the error.
    position: Position,
    /// The length of `input` when the last attempt consumed nothing.
    stuck_at: usize,
    watch: Watch,
    /// The first `>` is yet to come. It may end a declaration that changes the encoding.
    may_change_encoding: bool,
    /// What any further call of `feed` fails with.
    ending: Option<Code>,
}

impl Parser {
    pub fn new(document: Arc<Document>, source: Source, options: Options) -> Parser {
        Parser {
            options,
            budget: document.new_budget(),
            document,
            prolog: Prolog::new(&source),
            source,
            stage: Stage::Unstarted,
            decoder: Decoder::new(),
            tags: Tags::default(),
            entities: Vec::new(),
            open_entities: HashSet::default(),
            scratch: String::new(),
            input: Arc::default(),
            consumed: 0,
            position: Position::START,
            stuck_at: 0,
            watch: Watch::default(),
            may_change_encoding: true,
            ending: None,
        }
    }

    /// Where parsing has got to, or where it failed.
    pub fn position(&self) -> Position {
        self.position
    }

    pub fn has_started(&self) -> bool {
        self.stage != Stage::Unstarted || self.ending.is_some()
    }

    /// Parses the next piece of the input.
    pub fn feed(&mut self, bytes: &[u8], is_final: bool, handler: &mut dyn Handler) -> Result<(), Failure> {
        if let Some(code) = self.ending {
            return Err(Failure::Refused(code));
        }
        let result = self.feed_in_slices(bytes, is_final, handler).map_err(|halt| match halt {
            Halt::Partial => Failure::Refused(Code::UnclosedToken),
            Halt::At(code, _) => Failure::Refused(code),
            Halt::Failed(failure) => failure,
        });
        self.ending = match result {
            Ok(()) => is_final.then_some(Code::Finished),
            Err(Failure::Refused(code)) => Some(code),
            Err(Failure::OutOfMemory) => Some(Code::NoMemory),
            Err(Failure::Stopped) => Some(Code::Finished),
        };
        result
    }

    fn feed_in_slices(&mut self, mut bytes: &[u8], is_final: bool, handler: &mut dyn Handler) -> Step {
        if self.source == Source::Document {
            self.document.limits().note_supplied(bytes.len());
        }
        if self.stage == Stage::Unstarted {
            self.start(handler)?;
        }
        loop {
            let mut slice = bytes.split_off(..bytes.len().min(SLICE)).unwrap_or_default();
            let is_last = is_final && bytes.is_empty();
            if self.may_change_encoding
                && let Some(head) = memchr::memchr(b'>', slice).and_then(|end| slice.split_off(..=end))
            {
                self.may_change_encoding = false;
                self.decode(head, false)?;
                if self.stage == Stage::Start && self.input.trim_start_matches('\u{feff}').starts_with("<?xml") {
                    self.run(false, handler)?;
                }
            }
            self.decode(slice, is_last)?;
            if is_last || self.is_worth_scanning() {
                self.run(is_last, handler)?;
            }
            if bytes.is_empty() {
                return Ok(());
            }
            handler.poll()?;
        }
    }

    fn start(&mut self, handler: &mut dyn Handler) -> Step {
        self.stage = Stage::Start;
        self.budget.take(size_of::<Parser>())?;
        if let Some(name) = &self.options.encoding {
            self.decoder.encoding = match Encoding::named(name, &Encoding::Utf8) {
                Some(known) => known,
                None => handler.find_encoding(name)?.ok_or(Code::UnknownEncoding)?,
            };
        }
        match &self.source {
            Source::Document => Ok(()),
            Source::GeneralEntity(context) => self.tags.namespaces.inherit(context, &mut self.budget),
            Source::ParameterEntity => {
                self.document.was_entity_read.set(true);
                Ok(())
            }
        }
    }

    fn decode(&mut self, bytes: &[u8], is_final: bool) -> Step {
        if self.source != Source::Document {
            self.document.limits().expand(bytes.len())?;
        }
        let input = Arc::make_mut(&mut self.input);
        self.budget.reserve(input, self.decoder.most_text(bytes.len()))?;
        self.decoder.decode(bytes, is_final, input);
        Ok(())
    }

    /// Scanning an unfinished token again for every piece would take quadratic time.
    fn is_worth_scanning(&mut self) -> bool {
        self.stage != Stage::EntityValue
            && (self.input.len() >= 2 * self.stuck_at
                || if self.stuck_at > LONG_TOKEN {
                    self.watch.sees_end(self.input.as_bytes())
                } else {
                    !self.options.defers
                })
    }

    /// Consumes all the whole tokens of the input.
    fn run(&mut self, is_final: bool, handler: &mut dyn Handler) -> Step {
        let input = Arc::clone(&self.input);
        let link = Link::new(&mut *handler);
        let mut out = Reporter::new(&link, &input, self.position, self.decoder.encoding.clone());
        let result = self.read_input(&input, is_final, &mut out);
        let result = out.handler().and(result);
        if let Err(Halt::At(_, offset)) = result {
            out.place.offset = offset;
        }
        let used = out.place.offset;
        self.position = out.place.position();
        drop(out);
        drop(input);
        handler.release_input();
        result?;
        Arc::make_mut(&mut self.input).drain(..used);
        self.consumed += used as u64;
        self.stuck_at = if used == 0 { self.input.len() } else { 0 };
        self.watch = Watch::default();
        Ok(())
    }

    fn scanner<'a>(&self, text: &'a str, at: usize, link: &'a dyn Pause) -> Scanner<'a> {
        let has_namespaces = self.options.separator.is_some();
        Scanner {
            text,
            start: at,
            at,
            has_namespaces,
            is_complete: true,
            is_replacement: true,
            link,
            next_pause: at + Scanner::STRETCH,
        }
    }

    fn read_input(&mut self, input: &str, is_final: bool, out: &mut Reporter<'_, '_>) -> Step {
        let is_complete = is_final && !self.decoder.has_partial_character();
        let mut scanner = Scanner { is_complete, is_replacement: false, ..self.scanner(input, 0, out.link) };
        loop {
            (scanner.start, out.place.offset) = (scanner.at, scanner.at);
            out.poll()?;
            match self.step(&mut scanner, out) {
                Ok(()) if self.entities.is_empty() => {}
                Ok(()) => self.read_entities(out)?,
                Err(Halt::Partial) if is_final => return self.finish(scanner.start < input.len()),
                Err(Halt::Partial) => return Ok(()),
                Err(halt) => return Err(halt),
            }
        }
    }

    /// Consumes one token. If that is partial, nothing has changed.
    #[inline]
    fn step(&mut self, scanner: &mut Scanner<'_>, out: &mut Reporter<'_, '_>) -> Step {
        match self.stage {
            Stage::Content | Stage::Cdata => self.step_in_content(scanner, out),
            Stage::Prolog => self.step_in_prolog(scanner, out),
            Stage::Epilog => self.step_in_epilog(scanner, out),
            Stage::Unstarted | Stage::Start => self.step_at_start(scanner, out),
            Stage::EntityValue => self.include_in_value(scanner, out),
        }
    }

    /// Checks that the input may end here.
    fn finish(&self, is_in_token: bool) -> Step {
        Err(Halt::from(match self.stage {
            _ if self.decoder.has_partial_character() => Code::PartialChar,
            Stage::Cdata => Code::UnclosedCdataSection,
            Stage::Prolog if self.prolog.is_in_ignored_section() => Code::Syntax,
            _ if is_in_token || self.decoder.has_pending() => Code::UnclosedToken,
            Stage::Epilog => return Ok(()),
            _ if self.source == Source::Document => Code::NoElements,
            Stage::Content if self.tags.depth() > 0 => Code::AsyncEntity,
            Stage::Prolog if !self.prolog.is_between_declarations() => Code::IncompletePe,
            _ => return Ok(()),
        }))
    }

    /// Counts the document as parsed up to the scanner, for the limit on expansion.
    pub(crate) fn note_parsed(&self, scanner: &Scanner<'_>) {
        if !scanner.is_replacement && self.source == Source::Document {
            self.document.limits().note_parsed(self.consumed + scanner.at as u64);
        }
    }

    pub(crate) fn is_open(&self, entity: &Arc<Entity>) -> bool {
        entity.is_being_read.get() || self.open_entities.contains(&Arc::as_ptr(entity).addr())
    }

    /// Makes an internal entity's text the next to be read.
    pub(crate) fn open_entity(&mut self, entity: Arc<Entity>, is_between_declarations: bool) -> Step {
        self.document.limits().expand(entity.text.as_deref().map_or(0, str::len))?;
        self.open_entities.insert(Arc::as_ptr(&entity).addr());
        let open = OpenEntity { entity, at: 0, depth: self.tags.depth(), is_between_declarations };
        self.budget.push(&mut self.entities, open)
    }

    /// Passes the next token of the innermost open entity to `read`, or closes that entity if it has ended.
    /// Returns the entity that it closed.
    pub(crate) fn step_in_entity(
        &mut self,
        link: &dyn Pause,
        read: impl FnOnce(&mut Parser, &mut Scanner<'_>) -> Step,
    ) -> Step<Option<OpenEntity>> {
        let Some(index) = self.entities.len().checked_sub(1) else { return Ok(None) };
        let entity = Arc::clone(&self.entities[index].entity);
        let mut scanner = self.scanner(entity.text.as_deref().unwrap_or_default(), self.entities[index].at, link);
        if scanner.rest().is_empty() {
            self.open_entities.remove(&Arc::as_ptr(&entity).addr());
            return Ok(self.entities.pop());
        }
        // An error within an entity is reported at the reference.
        read(self, &mut scanner).map_err(|halt| if let Halt::At(code, _) = halt { code.into() } else { halt })?;
        self.entities[index].at = scanner.at;
        Ok(None)
    }

    /// Reads the open entities to their ends.
    #[cold]
    fn read_entities(&mut self, out: &mut Reporter<'_, '_>) -> Step {
        while !self.entities.is_empty() {
            out.poll()?;
            let stepped = self.step_in_entity(out.link, |parser, scanner| parser.step(scanner, out));
            return Err(Halt::from(match stepped {
                Err(Halt::Partial) | Ok(Some(_)) if self.stage == Stage::Cdata => Code::UnclosedCdataSection,
                Err(Halt::Partial) => Code::UnclosedToken,
                Err(halt) => return Err(halt),
                Ok(Some(closed)) if closed.depth != self.tags.depth() => Code::AsyncEntity,
                Ok(Some(closed)) if closed.is_between_declarations && !self.prolog.is_in_subset() => Code::IncompletePe,
                Ok(_) => continue,
            }));
        }
        Ok(())
    }
}
