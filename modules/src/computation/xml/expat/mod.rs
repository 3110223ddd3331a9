//! `pyexpat`, on which `xml.dom`, `xml.sax` and `plistlib` are built.

mod attributes;
mod events;
mod parser;

use parser::XmlParser;
use pyweft_objects::prelude::*;
use pyweft_xml::{Code, Limits, Options, ParticleKind, Quantifier, Source};

use super::{OptionalName, VERSION, new_document};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Functions::functions(), t)?;
    module.add_class::<ExpatError>(t)?;
    module.add("error", ExpatError::class(), t)?;
    module.add("XMLParserType", XmlParser::class(), t)?;
    module.add("version_info", VERSION, t)?;
    module.add("EXPAT_VERSION", format!("expat_{}.{}.{}", VERSION.0, VERSION.1, VERSION.2), t)?;
    module.add("native_encoding", "UTF-8", t)?;
    module.add("XML_PARAM_ENTITY_PARSING_NEVER", 0, t)?;
    module.add("XML_PARAM_ENTITY_PARSING_UNLESS_STANDALONE", 1, t)?;
    module.add("XML_PARAM_ENTITY_PARSING_ALWAYS", 2, t)?;
    let features = [
        ("XML_DTD", 0),
        ("XML_NS", 0),
        ("XML_BLAP_MAX_AMP", Limits::FACTOR as u64),
        ("XML_BLAP_ACT_THRES", Limits::EXPANSION_THRESHOLD),
        ("XML_GE", 0),
        ("XML_AT_MAX_AMP", Limits::FACTOR as u64),
        ("XML_AT_ACT_THRES", Limits::ALLOCATION_THRESHOLD),
    ];
    module.add("features", List::new(features.map(Value::from))?, t)?;
    add_errors(&*submodule(module, "errors", t)?, t)?;
    add_model(&*submodule(module, "model", t)?, t)
}

fn submodule(parent: &Module, name: &'static str, t: &mut Thread) -> PyResult<Ref<Module>> {
    let full_name = format!("pyexpat.{name}");
    let module = Module::new(&full_name, t)?;
    t.import_from("sys", "modules")?.set_item(&full_name.into(), module.to_value(), t)?;
    parent.add(name, &module, t).map(|()| module)
}

fn add_errors(module: &Module, t: &mut Thread) -> PyResult<()> {
    let (codes, messages) = (Dict::new(), Dict::new());
    for (number, (name, message)) in (1..).zip(Code::ALL) {
        module.add(name, *message, t)?;
        codes.insert(*message, number, t)?;
        messages.insert(number, *message, t)?;
    }
    module.add("codes", codes, t)?;
    module.add("messages", messages, t)
}

fn add_model(module: &Module, t: &mut Thread) -> PyResult<()> {
    let constants = [
        ("XML_CTYPE_EMPTY", ParticleKind::Empty as u8),
        ("XML_CTYPE_ANY", ParticleKind::Any as u8),
        ("XML_CTYPE_MIXED", ParticleKind::Mixed as u8),
        ("XML_CTYPE_NAME", ParticleKind::Name as u8),
        ("XML_CTYPE_CHOICE", ParticleKind::Choice as u8),
        ("XML_CTYPE_SEQ", ParticleKind::Sequence as u8),
        ("XML_CQUANT_NONE", Quantifier::One as u8),
        ("XML_CQUANT_OPT", Quantifier::Optional as u8),
        ("XML_CQUANT_REP", Quantifier::Any as u8),
        ("XML_CQUANT_PLUS", Quantifier::Several as u8),
    ];
    constants.into_iter().try_for_each(|(name, number)| module.add(name, number, t))
}

/// A document is not well-formed, or a parser was misused.
#[class(module = "xml.parsers.expat", base = exceptions::Exception, subclassable)]
struct ExpatError;

struct Functions;

#[functions("pyexpat")]
impl Functions {
    /// A new parser. With a separator, it reports each name in a namespace as the URI and the name joined by that.
    #[rename("ParserCreate")]
    fn create(
        #[named] encoding: Nullable<OptionalName>,
        namespace_separator: Nullable<OptionalName>,
        intern: Option<Value>,
    ) -> PyResult<Ref<XmlParser>> {
        let [encoding, separator] = [encoding, namespace_separator].map(|given| given.0.and_then(|name| name.0));
        if separator.as_ref().is_some_and(|separator| separator.len() > 1) {
            return Err(value_error("namespace_separator must be at most one character, omitted, or None"));
        }
        let intern = match intern {
            None => Some(Dict::new()),
            Some(given) if given.is_none() => None,
            Some(given) => Some(given.into_ref().map_err(|_| type_error("intern must be a dictionary"))?),
        };
        let options = Options { encoding, separator, defers: true, ..Options::default() };
        XmlParser::new(new_document(), Source::Document, options, intern)
    }

    /// The message of the error with this number.
    #[rename("ErrorString")]
    fn error_string(code: i64) -> Option<&'static str> {
        usize::try_from(code).ok().and_then(|code| Code::ALL.get(code.checked_sub(1)?)).map(|(_, message)| *message)
    }
}
