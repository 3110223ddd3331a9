//! `XMLParser`, which passes the parts of a document to a target.

use pyweft_objects::prelude::*;
use pyweft_xml::{Code, Failure, Options, Parser, Position, Source};

use super::builder::PullEvent;
use super::events::{Dispatcher, Names};
use super::{TreeBuilder, parse_error};
use crate::computation::xml::{Caught, OptionalName, Piece, VERSION, new_document};

const READ_SIZE: usize = 64 << 10;

/// Parses a document, and calls the methods of a target, which is a new `TreeBuilder` by default.
#[derive(Trace)]
#[class(name = "XMLParser", module = "xml.etree.ElementTree", subclassable, methods)]
pub struct XmlParser(Slot);

/// What `__init__` sets up. Another call replaces it whole, so that parsing under way is not disturbed.
#[derive(Trace)]
#[class(name = "_parser_state", module = "_elementtree")]
pub(super) struct Session {
    pub target: Value,
    /// Empty if the target is exactly a `TreeBuilder`, which is called directly.
    pub methods: Methods,
    /// The text of entities that the document does not declare.
    pub entities: Ref<Dict>,
    /// The tags and attribute names so far, which `Names` indexes.
    pub names: List,
    idle: Locked<Idle>,
}

/// Feeding takes the parser out, so that no lock is held while the target runs.
#[derive(Trace)]
struct Idle(#[trace(skip)] Option<Box<(Parser, Names)>>);

/// The methods that the target has.
#[derive(Trace, Default)]
pub(super) struct Methods {
    pub start_ns: Option<Value>,
    pub end_ns: Option<Value>,
    pub start: Option<Value>,
    pub data: Option<Value>,
    pub end: Option<Value>,
    pub comment: Option<Value>,
    pub pi: Option<Value>,
    pub close: Option<Value>,
    pub doctype: Option<Value>,
}

impl Methods {
    fn of(target: &Value, t: &mut Thread) -> PyResult<Methods> {
        Ok(Methods {
            start_ns: target.find_attr(name!("start_ns"), t)?,
            end_ns: target.find_attr(name!("end_ns"), t)?,
            start: target.find_attr(name!("start"), t)?,
            data: target.find_attr(name!("data"), t)?,
            end: target.find_attr(name!("end"), t)?,
            comment: target.find_attr(name!("comment"), t)?,
            pi: target.find_attr(name!("pi"), t)?,
            close: target.find_attr(name!("close"), t)?,
            doctype: target.find_attr(name!("doctype"), t)?,
        })
    }
}

pub(super) fn error_at(position: Position, code: Code, message: &str, t: &mut Thread) -> Raised {
    let Position { line, column, .. } = position;
    let raised = parse_error(&format!("{message}: line {line}, column {column}"), t);
    let details: [(Name, Value); 2] =
        [(name!("code"), code.number().into()), (name!("position"), (line, column).into())];
    let result = details.into_iter().try_for_each(|(name, value)| raised.as_value().set_attr(name, value, t));
    result.err().unwrap_or(raised)
}

/// What is to be done with the parser after a piece.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Then {
    Wait,
    Flush,
    Finish,
}

impl Session {
    fn feed(&self, owner: &Value, piece: Piece<'_>, then: Then, t: &mut Thread) -> PyResult<()> {
        let taken = self.idle.lock(t).0.take();
        let mut taken =
            taken.ok_or_else(|| runtime_error("cannot feed a parser from its target, or from two threads at once"))?;
        let (parser, names) = &mut *taken;
        piece.settle_encoding(parser);
        parser.options.defers = then == Then::Wait;
        let builder = self.target.exact::<TreeBuilder>().map(|builder| &**builder);
        let mut dispatcher = Dispatcher { owner, session: self, builder, names, caught: Caught::default(), t };
        let result = parser.feed(piece.bytes, then == Then::Finish, &mut dispatcher);
        let (caught, position) = (dispatcher.caught, parser.position());
        self.idle.lock(t).0 = Some(taken);
        result.map_err(|failure| match failure {
            Failure::Refused(code) => error_at(position, code, code.message(), t),
            Failure::OutOfMemory => memory_error(),
            Failure::Stopped => caught.into_raised(),
        })
    }
}

impl XmlParser {
    fn session(&self) -> PyResult<Ref<Session>> {
        self.0.get_as().ok_or_else(|| value_error("XMLParser.__init__() wasn't called"))
    }
}

#[methods]
impl XmlParser {
    fn __new__(class: &Ref<Type>, _: Args<'_>) -> PyResult<Ref<XmlParser>> {
        Ref::with_class(class, XmlParser(Slot::empty()))
    }

    fn __init__(
        &self,
        #[keyword_only] target: Nullable<Value>,
        encoding: Nullable<OptionalName>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let target = target.0.unwrap_or_else(|| Value::new(TreeBuilder::with_default_factories(t)));
        let is_direct = target.is_exactly::<TreeBuilder>();
        let methods = if is_direct { Methods::default() } else { Methods::of(&target, t)? };
        let encoding = encoding.0.and_then(|name| name.0);
        let options = Options { encoding, separator: Some("}".into()), joins_lines: is_direct, ..Options::default() };
        let parser = Parser::new(new_document(), Source::Document, options);
        let idle = Locked::new(Idle(Some(Box::new((parser, Names::default())))));
        self.0.set(Ref::new(Session { target, methods, entities: Dict::new(), names: List::default(), idle }), t);
        Ok(())
    }

    /// Parses the next piece of the document.
    fn feed(this: &Ref<XmlParser>, data: &Value, t: &mut Thread) -> PyResult<()> {
        let session = this.session()?;
        Piece::of(data, t, |piece, t| session.feed(this.as_value(), piece, Then::Wait, t))
    }

    /// Parses whatever has been fed and is still waiting for more input than it needs.
    fn flush(this: &Ref<XmlParser>, t: &mut Thread) -> PyResult<()> {
        this.session()?.feed(this.as_value(), Piece::EMPTY, Then::Flush, t)
    }

    /// Ends the document, and returns what the target's `close` does.
    fn close(this: &Ref<XmlParser>, t: &mut Thread) -> PyResult<Value> {
        let session = this.session()?;
        session.feed(this.as_value(), Piece::EMPTY, Then::Finish, t)?;
        match session.target.exact::<TreeBuilder>() {
            Some(builder) => Ok(builder.close()),
            None => session.methods.close.as_ref().map_or(Ok(Value::NONE), |close| close.call0(t)),
        }
    }

    /// Parses all of a file, and closes the parser.
    fn _parse_whole(this: &Ref<XmlParser>, file: &Value, t: &mut Thread) -> PyResult<Value> {
        this.session()?;
        let read = file.get_attr(name!("read"), t)?;
        loop {
            let data = read.call1(&READ_SIZE.into(), t)?;
            if !data.is_true(t)? {
                return XmlParser::close(this, t);
            }
            XmlParser::feed(this, &data, t)?;
            t.poll()?;
        }
    }

    /// Has the target append the named events to a queue.
    fn _setevents(&self, events_queue: &Value, events_to_report: Nullable<&Value>, t: &mut Thread) -> PyResult<()> {
        let session = self.session()?;
        let Some(builder) = session.target.exact::<TreeBuilder>() else {
            return Err(type_error("event handling is only supported for ElementTree.TreeBuilder targets"));
        };
        builder.append_event.set(events_queue.get_attr(name!("append"), t)?, t);
        builder.event_names.iter().for_each(|name| drop(name.take(t)));
        for event in events_to_report.0.map_or_else(|| Ok(vec!["end".into()]), |events| events.to_vec(t))? {
            let name = event
                .downcast::<Str>()
                .map(|name| name.as_bytes())
                .or_else(|| Some(event.downcast::<Bytes>()?.as_bytes()));
            let name = name.ok_or_else(|| value_error("invalid events sequence"))?;
            match PullEvent::NAMES.iter().position(|known| *known == name) {
                Some(index) => builder.event_names[index].set(&event, t),
                None => return Err(value_error(format!("unknown event {}", event.repr(t)?))),
            }
        }
        Ok(())
    }

    /// A dict of the text of entities that the document does not declare.
    #[field]
    fn entity(&self) -> Option<Ref<Dict>> {
        self.0.get_as::<Session>().map(|session| session.entities.clone())
    }

    #[field]
    fn target(&self) -> Option<Value> {
        self.0.get_as::<Session>().map(|session| session.target.clone())
    }

    #[getter]
    fn version(&self) -> String {
        format!("Expat {}.{}.{}", VERSION.0, VERSION.1, VERSION.2)
    }
}
