//! Each interpreter's codec search functions and error handlers.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::handlers::Handlers;
use crate::exceptions::LookupError;
use crate::prelude::*;

#[derive(Trace)]
pub struct Registry {
    search_functions: Ref<List>,
    found: Ref<Dict>,
    handlers: Ref<Dict>,
    has_standard_codecs: AtomicBool,
    /// Development mode: unknown encodings and handlers are refused even when they would not be used.
    pub checks_names: AtomicBool,
}

impl Default for Registry {
    fn default() -> Self {
        Registry {
            search_functions: List::empty(),
            found: Dict::new(),
            handlers: Dict::new(),
            has_standard_codecs: false.into(),
            checks_names: false.into(),
        }
    }
}

fn standard_handler(name: &str) -> Option<Value> {
    let mut handlers = Handlers::functions().iter();
    Some(handlers.find(|handler| handler.payload().name().trim_end_matches("_errors") == name)?.to_value())
}

impl Registry {
    /// Imports `encodings`, which registers its search function, unless that has been done.
    fn load_standard_codecs(t: &mut Thread) -> PyResult<()> {
        if !t.state::<Registry>().has_standard_codecs.load(Relaxed) {
            t.import("encodings")?;
            t.state::<Registry>().has_standard_codecs.store(true, Relaxed);
        }
        Ok(())
    }

    pub fn register(search_function: &Value, t: &mut Thread) -> PyResult<()> {
        if !search_function.is_callable(t) {
            return Err(type_error("argument must be callable"));
        }
        // The standard codecs are searched first, however late they are needed.
        Registry::load_standard_codecs(t)?;
        t.state::<Registry>().search_functions.push(search_function, t)
    }

    pub fn unregister(search_function: &Value, t: &mut Thread) -> PyResult<()> {
        let registry = t.state::<Registry>();
        let mut functions = registry.search_functions.lock(t)?;
        let Some(index) = functions.iter().position(|function| function.is(search_function)) else { return Ok(()) };
        functions.remove(index);
        drop(functions);
        registry.found.clear(t)
    }

    /// The `CodecInfo` for an encoding.
    pub fn lookup(encoding: &str, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let (mut name, mut is_in_gap) = (TextBuf::new(), false);
        for (index, byte) in encoding.bytes().enumerate() {
            memory::pace(index)?;
            let follows_gap = std::mem::replace(&mut is_in_gap, !byte.is_ascii_alphanumeric() && byte != b'.');
            if !is_in_gap {
                if follows_gap && !name.is_empty() {
                    name.push("_");
                }
                name.push_char(byte.to_ascii_lowercase());
            }
        }
        let name = name.finish()?;
        let registry = t.state::<Registry>();
        if let Some(Ok(codec)) = registry.found.get_name(&name).map(Value::into_ref) {
            return Ok(codec);
        }
        Registry::load_standard_codecs(t)?;
        for function in registry.search_functions.to_vec(t)? {
            let Some(codec) = function.call1(name.as_value(), t)?.unless_none() else { continue };
            let codec = codec.into_ref::<Tuple>().ok().filter(|codec| codec.items().len() == 4);
            let codec = codec.ok_or_else(|| type_error("codec search functions must return 4-tuples"))?;
            registry.found.insert(name, &codec, t)?;
            return Ok(codec);
        }
        Err(Raised::new::<LookupError>(format!("unknown encoding: {encoding}")))
    }

    /// As `lookup`, but a codec that is not between text and bytes is refused, with a pointer to `alternative`.
    pub fn lookup_text_codec(encoding: &str, alternative: &str, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let codec = Registry::lookup(encoding, t)?;
        match codec.as_value().find_attr(name!("_is_text_encoding"), t)? {
            Some(is_text) if !is_text.is_true(t)? => Err(Raised::new::<LookupError>(format!(
                "'{encoding}' is not a text encoding; use {alternative} to handle arbitrary codecs"
            ))),
            _ => Ok(codec),
        }
    }

    /// Calls the encoder of a codec that `lookup` found.
    pub fn encode(
        codec: &Tuple,
        input: &Value,
        encoding: &str,
        errors: Option<&str>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let result = run(&codec.items()[0], "encoding", input, encoding, errors, t)?;
        result.ok_or_else(|| type_error("encoder must return a tuple (object, integer)"))
    }

    pub fn decode(
        codec: &Tuple,
        input: &Value,
        encoding: &str,
        errors: Option<&str>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let result = run(&codec.items()[1], "decoding", input, encoding, errors, t)?;
        result.ok_or_else(|| type_error("decoder must return a tuple (object,integer)"))
    }

    pub fn register_error(name: &str, handler: &Value, t: &mut Thread) -> PyResult<()> {
        if !handler.is_callable(t) {
            return Err(type_error("handler must be callable"));
        }
        t.state::<Registry>().handlers.insert(Str::new(name)?, handler, t).map(drop)
    }

    /// Says whether there was such a handler.
    pub fn unregister_error(name: &str, t: &mut Thread) -> PyResult<bool> {
        if standard_handler(name).is_some() {
            return Err(value_error(format!("cannot un-register built-in error handler '{name}'")));
        }
        Ok(t.state::<Registry>().handlers.remove(Str::new(name)?.as_value(), t)?.is_some())
    }

    pub fn lookup_error(name: &str, t: &mut Thread) -> PyResult<Value> {
        let handler = t.state::<Registry>().handlers.get_name(&*Str::new(name)?).or_else(|| standard_handler(name));
        handler.ok_or_else(|| Raised::new::<LookupError>(format!("unknown error handler name '{name}'")))
    }

    #[inline]
    pub(super) fn check_names(encoding: &str, errors: &str, t: &mut Thread) -> PyResult<()> {
        if (encoding, errors) != ("utf-8", "strict") && t.state::<Registry>().checks_names.load(Relaxed) {
            if super::native(encoding).is_none() {
                Registry::lookup(encoding, t)?;
            }
            Registry::lookup_error(errors, t)?;
        }
        Ok(())
    }
}

/// The first of the pair that `function` returns, or `None` if it returns something else.
fn run(
    function: &Value,
    doing: &str,
    input: &Value,
    encoding: &str,
    errors: Option<&str>,
    t: &mut Thread,
) -> PyResult<Option<Value>> {
    let result = match errors.filter(|errors| *errors != "strict") {
        Some(errors) => function.call2(input, &errors.into(), t),
        None => function.call1(input, t),
    };
    let result = result.map_err(|raised| raised.with_note(format!("{doing} with '{encoding}' codec failed"), t))?;
    Ok(result.downcast::<Tuple>().filter(|pair| pair.items().len() == 2).map(|pair| pair.items()[0].clone()))
}
