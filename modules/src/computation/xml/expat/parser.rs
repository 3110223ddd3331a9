//! The `xmlparser` class, and its methods.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::ByteArray;
use pyweft_objects::prelude::*;
use pyweft_xml::{
    Amplification, Code, Document, Failure, InputContext, Kind, Options, ParameterEntities, Parser, Position, Source,
};

use super::ExpatError;
use super::events::Dispatcher;
use crate::computation::xml::{Caught, OptionalName, Piece};

/// How much `ParseFile` asks for at a time. Programs can see it, since character data is cut between pieces.
const READ_SIZE: usize = 2048;

/// Parses one document, which may come in pieces, and calls the handlers that have been set on it.
#[derive(Trace)]
#[class(name = "xmlparser", module = "pyexpat", methods = [methods, attributes, handlers])]
pub struct XmlParser {
    /// By kind of event. That for `Kind::Other` is whichever of `default_handlers` was set last.
    pub(super) handlers: [Slot; Kind::COUNT],
    /// `DefaultHandler` and `DefaultHandlerExpand`.
    pub(super) default_handlers: [Slot; 2],
    pub(super) names: Option<Ref<Dict>>,
    pub(super) expands_entities: AtomicBool,
    pub(super) orders_attributes: AtomicBool,
    pub(super) omits_defaults: AtomicBool,
    pub(super) base: Slot,
    pub(super) state: Locked<State>,
    #[trace(skip)]
    document: Arc<Document>,
    is_root: bool,
}

#[derive(Trace)]
pub(super) struct State {
    /// A call of `Parse` takes the parser out, so that no lock is held while handlers run.
    #[trace(skip)]
    parser: Option<Box<Parser>>,
    #[trace(skip)]
    pub options: Options,
    /// That of the current event, or else where the parser stopped. `None` until parsing starts.
    #[trace(skip)]
    pub position: Option<Position>,
    #[trace(skip)]
    pub context: Option<InputContext>,
    pub error_code: usize,
    pub buffers_text: bool,
    pub buffer_size: usize,
    /// Character data that is yet to be reported.
    pub buffer: Vec<u8>,
    pub buffer_charge: memory::Charge,
    options_charge: memory::Charge,
}

impl XmlParser {
    pub fn new(
        document: Arc<Document>,
        source: Source,
        options: Options,
        names: Option<Ref<Dict>>,
    ) -> PyResult<Ref<XmlParser>> {
        let context_size = if let Source::GeneralEntity(context) = &source { context.len() } else { 0 };
        let size = size_of::<Parser>() + context_size + 2 * options.encoding.as_deref().map_or(0, str::len);
        let is_root = source == Source::Document;
        let state = State {
            options_charge: memory::Charge::checked(size)?,
            parser: Some(Box::new(Parser::new(Arc::clone(&document), source, Options::default()))),
            options,
            position: None,
            context: None,
            error_code: 0,
            buffers_text: false,
            buffer_size: 8192,
            buffer: Vec::new(),
            buffer_charge: memory::Charge::default(),
        };
        Ok(Ref::new(XmlParser {
            handlers: Default::default(),
            default_handlers: Default::default(),
            names,
            expands_entities: true.into(),
            orders_attributes: false.into(),
            omits_defaults: false.into(),
            base: Slot::empty(),
            state: Locked::new(state),
            document,
            is_root,
        }))
    }

    pub(super) fn position(&self, t: &mut Thread) -> Position {
        self.state.lock(t).position.unwrap_or(Position::START)
    }

    fn all_handlers(&self) -> impl Iterator<Item = &Slot> {
        self.handlers.iter().chain(&self.default_handlers)
    }

    fn error(&self, code: Code, message: Option<&str>, t: &mut Thread) -> Raised {
        let Position { line, column, .. } = self.position(t);
        let raised = match message {
            Some(message) => Raised::new::<ExpatError>(message),
            None => Raised::new::<ExpatError>(format!("{}: line {line}, column {column}", code.message())),
        };
        let details = [(name!("code"), code.number() as u64), (name!("offset"), column), (name!("lineno"), line)];
        let result = details.into_iter().try_for_each(|(name, number)| raised.as_value().set_attr(name, number, t));
        result.err().unwrap_or(raised)
    }

    fn take_parser(&self, t: &mut Thread) -> Option<Box<Parser>> {
        let mut state = self.state.lock(t);
        let mut parser = state.parser.take()?;
        if !parser.has_started() {
            parser.options = state.options.clone();
        }
        parser.options.defers = state.options.defers;
        state.position = Some(parser.position());
        Some(parser)
    }

    fn feed(&self, piece: Piece<'_>, is_final: bool, t: &mut Thread) -> PyResult<()> {
        let busy = || runtime_error("cannot call Parse() from within a handler, or from two threads at once");
        let mut parser = self.take_parser(t).ok_or_else(busy)?;
        piece.settle_encoding(&mut parser);
        let mut dispatcher = Dispatcher { parser: self, caught: Caught::default(), t };
        let result = parser.feed(piece.bytes, is_final, &mut dispatcher);
        let caught = dispatcher.caught;
        let mut state = self.state.lock(t);
        state.position = Some(parser.position());
        state.parser = Some(parser);
        state.error_code = match result {
            Ok(()) => 0,
            Err(Failure::Refused(code)) => code.number(),
            Err(Failure::OutOfMemory) => Code::NoMemory.number(),
            Err(Failure::Stopped) => Code::Aborted.number(),
        };
        drop(state);
        match result {
            Ok(()) => Ok(()),
            Err(Failure::Refused(code)) => Err(self.error(code, None, t)),
            Err(Failure::OutOfMemory) => Err(memory_error()),
            Err(Failure::Stopped) => {
                self.all_handlers().for_each(|handler| drop(handler.take(t)));
                Err(caught.into_raised())
            }
        }
    }

    fn check_root(&self, t: &mut Thread) -> PyResult<()> {
        if self.is_root {
            Ok(())
        } else {
            Err(self.error(Code::InvalidArgument, Some("parser must be a root parser"), t))
        }
    }

    fn set_threshold(&self, limit: &Amplification, threshold: IBig, t: &mut Thread) -> PyResult<()> {
        if threshold < IBig::ZERO {
            return Err(value_error("Cannot convert negative int"));
        }
        let bytes = Value::from(threshold).convert(t)?;
        self.check_root(t).map(|()| limit.set_threshold(bytes))
    }

    fn set_factor(&self, limit: &Amplification, factor: f64, t: &mut Thread) -> PyResult<()> {
        if factor.is_nan() || factor < 1.0 {
            return Err(self.error(Code::InvalidArgument, Some("'max_factor' must be at least 1.0"), t));
        }
        self.check_root(t).map(|()| limit.set_factor(factor as f32))
    }

    /// Changes an option, unless parsing has begun. Returns whether it did.
    fn configure(&self, t: &mut Thread, change: impl FnOnce(&mut Options)) -> bool {
        let mut state = self.state.lock(t);
        state.position.is_none().then(|| change(&mut state.options)).is_some()
    }
}

#[methods]
impl XmlParser {
    /// Parses the next piece of the document. `isfinal` must be true for the last.
    #[rename("Parse")]
    fn parse(&self, data: &Value, #[default(false)] isfinal: bool, t: &mut Thread) -> PyResult<u8> {
        Piece::of(data, t, |piece, t| self.feed(piece, isfinal, t))?;
        self.flush_text(t).map(|()| 1)
    }

    /// Parses all of a binary file.
    #[rename("ParseFile")]
    fn parse_file(&self, file: &Value, t: &mut Thread) -> PyResult<u8> {
        let read =
            file.find_attr(name!("read"), t)?.ok_or_else(|| type_error("argument must have 'read' attribute"))?;
        loop {
            let data = read.call1(&READ_SIZE.into(), t)?;
            if !data.is_a::<Bytes>() && !data.is_a::<ByteArray>() {
                return Err(type_error(format!("read() did not return a bytes object (type={})", data.type_name())));
            }
            let has_ended = Piece::of(&data, t, |piece, t| {
                self.feed(piece, piece.bytes.is_empty(), t).map(|()| piece.bytes.is_empty())
            })?;
            if has_ended {
                return self.flush_text(t).map(|()| 1);
            }
            t.poll()?;
        }
    }

    /// Sets the base that is reported with the system identifiers of later declarations.
    #[rename("SetBase")]
    fn set_base(&self, base: &str, t: &mut Thread) -> PyResult<()> {
        Str::new(base).map(|base| self.base.set(base, t))
    }

    /// The base that `SetBase` set, or None.
    #[rename("GetBase")]
    fn get_base(&self) -> Value {
        self.base.get_or_none()
    }

    /// Within a handler, the input from the current event on, in the document's encoding.
    #[rename("GetInputContext")]
    fn get_input_context(&self, t: &mut Thread) -> PyResult<Option<Vec<u8>>> {
        let context = self.state.lock(t).context.clone();
        context.map(|context| memory::check(context.most_bytes()).map(|()| context.to_bytes())).transpose()
    }

    /// A parser with the same handlers, for the entity that `ExternalEntityRefHandler` was asked to read.
    #[rename("ExternalEntityParserCreate")]
    fn create_for_entity(
        &self,
        context: OptionalName,
        encoding: Option<&str>,
        t: &mut Thread,
    ) -> PyResult<Ref<XmlParser>> {
        let state = self.state.lock(t);
        let options =
            Options { encoding: encoding.map(Box::from), uses_foreign_subset: false, ..state.options.clone() };
        let buffering = (state.buffers_text, state.buffer_size);
        drop(state);
        let source = context.0.map_or(Source::ParameterEntity, Source::GeneralEntity);
        let child = XmlParser::new(Arc::clone(&self.document), source, options, self.names.clone())?;
        child.all_handlers().zip(self.all_handlers()).for_each(|(own, parents)| drop(own.replace(parents.get(), t)));
        child.expands_entities.store(self.expands_entities.load(Relaxed), Relaxed);
        child.orders_attributes.store(self.orders_attributes.load(Relaxed), Relaxed);
        child.omits_defaults.store(self.omits_defaults.load(Relaxed), Relaxed);
        let mut state = child.state.lock(t);
        (state.buffers_text, state.buffer_size) = buffering;
        drop(state);
        Ok(child)
    }

    /// Chooses when parameter entities and the external subset are read. Returns 0 if parsing has begun.
    #[rename("SetParamEntityParsing")]
    fn set_parameter_entities(&self, flag: i32, t: &mut Thread) -> u8 {
        let chosen = match flag {
            0 => ParameterEntities::Never,
            1 => ParameterEntities::UnlessStandalone,
            _ => ParameterEntities::Always,
        };
        self.configure(t, |options| options.parameter_entities = chosen).into()
    }

    /// Has `ExternalEntityRefHandler` asked for an external subset, even if the document names none.
    #[rename("UseForeignDTD")]
    fn use_foreign_subset(&self, #[default(true)] flag: bool, t: &mut Thread) -> PyResult<()> {
        let is_set = self.configure(t, |options| options.uses_foreign_subset = flag);
        if is_set { Ok(()) } else { Err(self.error(Code::CantChangeFeatureOnceParsing, None, t)) }
    }

    /// Whether an unfinished token may wait for more input than it needs.
    #[rename("GetReparseDeferralEnabled")]
    fn get_defers(&self, t: &mut Thread) -> bool {
        self.state.lock(t).options.defers
    }

    /// Chooses whether an unfinished token may wait for more input than it needs.
    #[rename("SetReparseDeferralEnabled")]
    fn set_defers(&self, flag: bool, t: &mut Thread) {
        self.state.lock(t).options.defers = flag;
    }

    /// Sets how many bytes entities may expand to before their amplification is limited.
    #[rename("SetBillionLaughsAttackProtectionActivationThreshold")]
    fn set_expansion_threshold(&self, threshold: IBig, t: &mut Thread) -> PyResult<()> {
        self.set_threshold(&self.document.limits().expansion, threshold, t)
    }

    /// Sets how many times its own size entities may expand a document to.
    #[rename("SetBillionLaughsAttackProtectionMaximumAmplification")]
    fn set_expansion_factor(&self, max_factor: f64, t: &mut Thread) -> PyResult<()> {
        self.set_factor(&self.document.limits().expansion, max_factor, t)
    }

    /// Sets how many bytes the parser may hold before their amplification is limited.
    #[rename("SetAllocTrackerActivationThreshold")]
    fn set_allocation_threshold(&self, threshold: IBig, t: &mut Thread) -> PyResult<()> {
        self.set_threshold(&self.document.limits().allocation, threshold, t)
    }

    /// Sets how many times a document's size the parser may hold in memory.
    #[rename("SetAllocTrackerMaximumAmplification")]
    fn set_allocation_factor(&self, max_factor: f64, t: &mut Thread) -> PyResult<()> {
        self.set_factor(&self.document.limits().allocation, max_factor, t)
    }
}
