//! The attributes of an `xmlparser`: its handlers, settings and position.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::prelude::*;
use pyweft_xml::Kind;

use super::parser::XmlParser;

impl XmlParser {
    fn set_handler(&self, kind: Kind, handler: Value, t: &mut Thread) -> PyResult<()> {
        if kind == Kind::Text {
            self.flush_text(t)?;
        }
        self.handlers[kind as usize].replace(handler.unless_none(), t);
        Ok(())
    }

    fn set_default_handler(&self, expands: bool, handler: Value, t: &mut Thread) -> PyResult<()> {
        self.expands_entities.store(expands, Relaxed);
        self.default_handlers[usize::from(expands)].set(&handler, t);
        self.set_handler(Kind::Other, handler, t)
    }
}

macro_rules! handlers {
    ($($kind:ident: $getter:ident $setter:ident,)*) => {
        #[methods(handlers)]
        #[allow(non_snake_case)]
        impl XmlParser {$(
            #[getter]
            fn $getter(&self) -> Value {
                self.handlers[Kind::$kind as usize].get_or_none()
            }

            #[setter]
            fn $setter(&self, handler: Value, t: &mut Thread) -> PyResult<()> {
                self.set_handler(Kind::$kind, handler, t)
            }
        )*}
    };
}

handlers! {
    StartElement: StartElementHandler set_StartElementHandler,
    EndElement: EndElementHandler set_EndElementHandler,
    Instruction: ProcessingInstructionHandler set_ProcessingInstructionHandler,
    Comment: CommentHandler set_CommentHandler,
    StartCdata: StartCdataSectionHandler set_StartCdataSectionHandler,
    EndCdata: EndCdataSectionHandler set_EndCdataSectionHandler,
    StartNamespace: StartNamespaceDeclHandler set_StartNamespaceDeclHandler,
    EndNamespace: EndNamespaceDeclHandler set_EndNamespaceDeclHandler,
    XmlDeclaration: XmlDeclHandler set_XmlDeclHandler,
    StartDoctype: StartDoctypeDeclHandler set_StartDoctypeDeclHandler,
    EndDoctype: EndDoctypeDeclHandler set_EndDoctypeDeclHandler,
    ElementDeclaration: ElementDeclHandler set_ElementDeclHandler,
    AttributeDeclaration: AttlistDeclHandler set_AttlistDeclHandler,
    EntityDeclaration: EntityDeclHandler set_EntityDeclHandler,
    UnparsedEntityDeclaration: UnparsedEntityDeclHandler set_UnparsedEntityDeclHandler,
    NotationDeclaration: NotationDeclHandler set_NotationDeclHandler,
    NotStandalone: NotStandaloneHandler set_NotStandaloneHandler,
    ExternalEntity: ExternalEntityRefHandler set_ExternalEntityRefHandler,
    SkippedEntity: SkippedEntityHandler set_SkippedEntityHandler,
    Text: CharacterDataHandler set_CharacterDataHandler,
}

#[methods(attributes)]
impl XmlParser {
    /// Gets whatever no other handler takes. Setting it stops the expansion of internal entities.
    #[getter]
    #[rename("DefaultHandler")]
    fn default_handler(&self) -> Value {
        self.default_handlers[0].get_or_none()
    }

    #[setter]
    #[rename("set_DefaultHandler")]
    fn set_plain_default(&self, handler: Value, t: &mut Thread) -> PyResult<()> {
        self.set_default_handler(false, handler, t)
    }

    /// Gets whatever no other handler takes.
    #[getter]
    #[rename("DefaultHandlerExpand")]
    fn expanding_default_handler(&self) -> Value {
        self.default_handlers[1].get_or_none()
    }

    #[setter]
    #[rename("set_DefaultHandlerExpand")]
    fn set_expanding_default(&self, handler: Value, t: &mut Thread) -> PyResult<()> {
        self.set_default_handler(true, handler, t)
    }

    /// Whether adjacent character data is joined before it is reported.
    #[getter]
    fn buffer_text(&self, t: &mut Thread) -> bool {
        self.state.lock(t).buffers_text
    }

    #[setter]
    fn set_buffer_text(&self, flag: bool, t: &mut Thread) -> PyResult<()> {
        self.state.lock(t).buffers_text = flag;
        if flag { Ok(()) } else { self.flush_text(t) }
    }

    /// How many bytes of character data may be joined.
    #[getter]
    fn buffer_size(&self, t: &mut Thread) -> usize {
        self.state.lock(t).buffer_size
    }

    #[setter]
    fn set_buffer_size(&self, size: &Value, t: &mut Thread) -> PyResult<()> {
        if !size.is_a::<Int>() {
            return Err(type_error("buffer_size must be an integer"));
        }
        let size = match size.convert::<i64>(t)? {
            ..=0 => return Err(value_error("buffer_size must be greater than zero")),
            size if size > i32::MAX.into() => {
                return Err(value_error(format!("buffer_size must not be greater than {}", i32::MAX)));
            }
            size => size as usize,
        };
        let old = std::mem::replace(&mut self.state.lock(t).buffer_size, size);
        if old == size { Ok(()) } else { self.flush_text(t) }
    }

    #[getter]
    fn buffer_used(&self, t: &mut Thread) -> usize {
        self.state.lock(t).buffer.len()
    }

    /// Whether names in namespaces end with their prefixes. A change has no effect once parsing has begun.
    #[getter]
    fn namespace_prefixes(&self, t: &mut Thread) -> bool {
        self.state.lock(t).options.reports_prefixes
    }

    #[setter]
    fn set_namespace_prefixes(&self, flag: bool, t: &mut Thread) {
        self.state.lock(t).options.reports_prefixes = flag;
    }

    /// Whether attributes are reported as a list of names and values in turn, not as a dict.
    #[getter]
    fn ordered_attributes(&self) -> bool {
        self.orders_attributes.load(Relaxed)
    }

    #[setter]
    fn set_ordered_attributes(&self, flag: bool) {
        self.orders_attributes.store(flag, Relaxed);
    }

    /// Whether attributes that only have their declared defaults are left out.
    #[getter]
    fn specified_attributes(&self) -> bool {
        self.omits_defaults.load(Relaxed)
    }

    #[setter]
    fn set_specified_attributes(&self, flag: bool) {
        self.omits_defaults.store(flag, Relaxed);
    }

    /// The dict in which names are interned, or None.
    #[field]
    fn intern(&self) -> Option<&Ref<Dict>> {
        self.names.as_ref()
    }

    #[getter]
    #[rename("ErrorCode")]
    fn error_code(&self, t: &mut Thread) -> usize {
        self.state.lock(t).error_code
    }

    #[getter]
    #[rename("CurrentLineNumber")]
    fn line(&self, t: &mut Thread) -> u64 {
        self.position(t).line
    }

    #[getter]
    #[rename("CurrentColumnNumber")]
    fn column(&self, t: &mut Thread) -> u64 {
        self.position(t).column
    }

    #[getter]
    #[rename("CurrentByteIndex")]
    fn byte(&self, t: &mut Thread) -> i64 {
        self.state.lock(t).position.map_or(-1, |position| position.byte as i64)
    }

    #[getter]
    #[rename("ErrorLineNumber")]
    fn error_line(&self, t: &mut Thread) -> u64 {
        self.line(t)
    }

    #[getter]
    #[rename("ErrorColumnNumber")]
    fn error_column(&self, t: &mut Thread) -> u64 {
        self.column(t)
    }

    #[getter]
    #[rename("ErrorByteIndex")]
    fn error_byte(&self, t: &mut Thread) -> i64 {
        self.byte(t)
    }
}
