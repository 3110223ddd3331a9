//! `_elementtree`: the elements, tree builder and parser of `xml.etree.ElementTree`.

mod builder;
mod children;
mod copying;
mod element;
mod events;
mod parser;
mod search;
mod writing;

use builder::TreeBuilder;
pub use copying::recover_fields;
use element::Element;
use parser::XmlParser;
use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Functions::functions(), t)?;
    module.add_class::<Element>(t)?;
    module.add_class::<TreeBuilder>(t)?;
    module.add_class::<XmlParser>(t)?;
    module.add_class::<ParseError>(t)
}

/// A document is not well-formed. `code` is the number of the error, and `position` its line and column.
#[class(module = "xml.etree.ElementTree", base = exceptions::SyntaxError, subclassable)]
struct ParseError;

fn parse_error(message: &str, t: &mut Thread) -> Raised {
    Raised::by_calling(ParseError::class().as_value(), &[message.into()], t)
}

/// What this module uses of the Python half of the package.
#[derive(Default, Trace)]
struct Library {
    comment_factory: Slot,
    pi_factory: Slot,
    element_path: Slot,
}

struct Functions;

#[functions("_elementtree")]
impl Functions {
    /// Makes an element, and appends it to `parent`.
    #[rename("SubElement")]
    fn sub_element(
        parent: &Element,
        tag: Value,
        attrib: Option<&Ref<Dict>>,
        extra: Keywords<'_>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let child = Value::new(Element::new(tag, element::merged_attributes(attrib, extra, t)?));
        parent.children.push(&child, t).map(|()| child)
    }

    /// Like `root.iter()`, but leaves out plain elements whose names are all in `qnames` by the time that they are met.
    fn _with_new_names(root: &Ref<Element>, qnames: Ref<Dict>, t: &mut Thread) -> PyResult<Value> {
        search::ElementIterator::start(root, search::Wanted::NewNames(qnames), t)
    }

    /// Writes the children of an element as XML. `fallback` is called for each one that is not plain.
    fn _write_children(
        write: &Value,
        parent: &Element,
        qnames: &Value,
        has_short_empty_elements: bool,
        fallback: &Value,
        t: &mut Thread,
    ) -> PyResult<()> {
        let mut serializer =
            writing::Serializer { write, qnames, has_short_empty_elements, fallback, pending: Vec::new() };
        serializer.children(parent, t)?;
        serializer.flush(t)
    }

    /// Sets the functions that make comments and processing instructions by default. Returns the old ones.
    fn _set_factories(
        comment_factory: Value,
        pi_factory: Value,
        t: &mut Thread,
    ) -> PyResult<(Option<Value>, Option<Value>)> {
        for (role, factory) in [("Comment", &comment_factory), ("PI", &pi_factory)] {
            if !factory.is_none() && !factory.is_callable(t) {
                return Err(type_error(format!("{role} factory must be callable, not {}", factory.type_name())));
            }
        }
        let library = t.state::<Library>();
        Ok((
            library.comment_factory.replace(comment_factory.unless_none(), t),
            library.pi_factory.replace(pi_factory.unless_none(), t),
        ))
    }
}
