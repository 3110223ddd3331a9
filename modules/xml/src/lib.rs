//! A streaming, non-validating parser of XML 1.0 with namespaces. Internal to pyweft: nothing here is stable.
//!
//! Python's XML packages show Expat's events, error codes and positions to programs, so this parser has the same ones.
//! It knows nothing of Python. It never recurses, asks its [`Account`] before it allocates, and polls its [`Handler`]
//! as it goes.
//!
//! Bytes pass through `decoder`, which makes UTF-8 of them, and `scanner`, which finds tokens. `prolog` and `content`
//! then act on each token. Start reading at [`Parser::feed`].

#![forbid(unsafe_code)]

mod budget;
mod characters;
mod content;
mod decoder;
mod document;
mod error;
mod event;
mod literals;
mod namespaces;
mod parser;
mod prolog;
mod reporter;
mod scanner;
mod tags;
mod xml_declaration;

pub use budget::{Account, Amplification, Limits};
pub use decoder::Encoding;
pub use document::Document;
pub use error::{Code, Failure, Stopped};
pub use event::{Event, ExternalId, Handler, Kind, Reply};
pub use parser::{Options, ParameterEntities, Parser, Source};
pub use prolog::{Particle, ParticleKind, Quantifier};
pub use reporter::{InputContext, Place, Position};
pub use tags::Attributes;
