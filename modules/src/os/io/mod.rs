//! `_io`: files and streams.

mod base;
mod buffered;
mod bytes_io;
mod file;
mod open;
mod stream_lock;
mod string_io;
mod text;

use pyweft_objects::exceptions::{BlockingIOError, InterruptedError, OSError, ValueError};
use pyweft_objects::prelude::*;

pub use base::{deliver, deliver_in_turn, is_closed};
pub use open::open_standard_stream;
#[cfg(feature = "tls")]
pub use stream_lock::StreamLock;
pub use text::TextIOWrapper;

const DEFAULT_BUFFER_SIZE: usize = 128 * 1024;

/// The stream cannot do what was asked of it.
#[class(module = "io", base = OSError, second_base = ValueError, subclassable)]
pub struct UnsupportedOperation;

fn unsupported(message: &str) -> Raised {
    Raised::new::<UnsupportedOperation>(message)
}

fn closed_file() -> Raised {
    value_error("I/O operation on closed file.")
}

/// How much to read: `None` and negative numbers mean everything.
#[derive(Clone, Copy)]
pub struct Limit(Option<usize>);

impl Limit {
    pub const NONE: Limit = Limit(None);

    pub fn or_all(self) -> usize {
        self.0.unwrap_or(usize::MAX)
    }
}

impl FromArg<'_> for Limit {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Limit> {
        Ok(Limit(optional_size(value, t)?.and_then(|size| usize::try_from(size).ok())))
    }
}

fn optional_size(value: &Value, t: &mut Thread) -> PyResult<Option<isize>> {
    if value.is_none() {
        return Ok(None);
    }
    if !value.is_int() && !value.has_special(name!("__index__"), t) {
        return Err(type_error(format!("argument should be integer or None, not '{}'", value.type_name())));
    }
    value.to_isize::<exceptions::OverflowError>(t).map(Some)
}

/// Calls a stream's method, again if a signal cut it short.
fn call_stream(stream: &Value, method: Name, args: &[Value], t: &mut Thread) -> PyResult<Value> {
    loop {
        if let Some(result) = stream.call_method(method, args, t).catch::<InterruptedError>()? {
            return Ok(result);
        }
        t.poll()?;
    }
}

/// Writes to a stream of bytes. A plain file's write is short if a signal or an interrupt comes, so it is repeated.
pub fn write_whole(stream: &Value, mut bytes: &[u8], t: &mut Thread) -> PyResult<()> {
    let Some(file) = stream.exact::<file::FileIO>().filter(|_| is_unpatched(stream, t)) else {
        return call_stream(stream, name!("write"), &[Bytes::new(bytes)?.into()], t).map(drop);
    };
    while let Some(count @ 1..) = file.write_some(bytes, t)?.filter(|count| *count < bytes.len()) {
        bytes = &bytes[count..];
        t.poll()?;
    }
    Ok(())
}

/// Whether the stream's `write` is its class's, and not an attribute of its own.
fn is_unpatched(stream: &Value, t: &mut Thread) -> bool {
    matches!(stream.get_method(name!("write"), t), Ok(pyweft_objects::protocol::Method::Unbound(_)))
}

/// As `try: first` and `finally: second`, for steps that have both run.
fn finally<T>(first: PyResult<()>, second: PyResult<T>, t: &Thread) -> PyResult<T> {
    match (first, second) {
        (Err(first), Err(second)) => Err(second.after(first, t)),
        (first, second) => first.and(second),
    }
}

fn cannot_pickle(stream: &Value) -> Raised {
    type_error(format!("cannot pickle '{}' instances", stream.class().name()))
}

/// The oldest protocols would copy a subclass's instance by wrapping it in a new stream, which then closes it.
fn reduce_stream(stream: &Value, protocol: i32, t: &mut Thread) -> PyResult<Value> {
    Object::class().as_value().call_method(name!("__reduce_ex__"), &[stream.clone(), protocol.max(2).into()], t)
}

/// Builds a stream's `repr`, which can lead back to the stream through its name.
fn describe(stream: &Value, t: &mut Thread, show: impl FnOnce(&mut Thread) -> PyResult<String>) -> PyResult<String> {
    let class = stream.type_name();
    let details = stream.unless_recursive(t, show)?;
    let details = details.ok_or_else(|| runtime_error(format!("reentrant call inside {class}.__repr__")))?;
    Ok(format!("<{class}{details}>"))
}

/// ` attribute=value`, if the stream has that attribute and is in a state to give it.
fn described_attribute(stream: &Value, attribute: Name, t: &mut Thread) -> PyResult<String> {
    match stream.find_attr(attribute, t).catch::<ValueError>()?.flatten() {
        Some(value) => Ok(format!(" {attribute}={}", value.repr(t)?)),
        None => Ok(String::new()),
    }
}

/// A copy of an in-memory stream's attributes, for pickling.
fn saved_attributes(stream: &Value, t: &mut Thread) -> PyResult<Option<Ref<Dict>>> {
    stream.instance_dict(t)?.filter(|dict| !dict.is_empty()).map(|dict| dict.duplicate(t)).transpose()
}

/// The first `N` items of what `__getstate__` gave.
fn saved_state<'a, const N: usize>(stream: &Value, state: &'a Value) -> PyResult<&'a [Value; N]> {
    state.downcast::<Tuple>().and_then(|state| state.items().first_chunk()).ok_or_else(|| {
        let (class, given) = (stream.type_name(), state.type_name());
        type_error(format!("{class}.__setstate__ argument should be {N}-tuple, got {given}"))
    })
}

/// Puts back the attributes that were saved with a position, and gives that position.
fn restore_attributes(stream: &Value, position: &Value, attributes: &Value, t: &mut Thread) -> PyResult<usize> {
    if !position.is_int() {
        return Err(type_error(format!("the position in the state must be an integer, not {}", position.type_name())));
    }
    let position = usize::try_from(position.convert::<isize>(t)?);
    let position = position.map_err(|_| value_error("position value cannot be negative"))?;
    if !attributes.is_none() && !attributes.is_a::<Dict>() {
        return Err(type_error(format!("last item of state should be a dict, got a {}", attributes.type_name())));
    }
    if let (Some(saved), Some(own)) = (attributes.downcast::<Dict>(), stream.instance_dict(t)?) {
        saved.items().try_for_each(|(name, value)| own.insert(name, value, t).map(drop))?;
    }
    Ok(position)
}

fn append(to: &mut Vec<u8>, bytes: &[u8]) -> PyResult<()> {
    memory::reserve(to, bytes.len())?;
    to.extend_from_slice(bytes);
    Ok(())
}

/// `open`, which is a builtin too.
pub fn add_open(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(open::Open::functions(), t)
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    add_open(module, t)?;
    module.add_functions(open::Helpers::functions(), t)?;
    module.add("DEFAULT_BUFFER_SIZE", DEFAULT_BUFFER_SIZE, t)?;
    module.add_class::<UnsupportedOperation>(t)?;
    module.add_class::<BlockingIOError>(t)?;
    module.add_class::<base::IOBase>(t)?;
    module.add_class::<base::RawIOBase>(t)?;
    module.add_class::<base::BufferedIOBase>(t)?;
    module.add_class::<base::TextIOBase>(t)?;
    module.add_class::<file::FileIO>(t)?;
    module.add_class::<buffered::BufferedReader>(t)?;
    module.add_class::<buffered::BufferedWriter>(t)?;
    module.add_class::<buffered::BufferedRandom>(t)?;
    module.add_class::<buffered::BufferedRWPair>(t)?;
    module.add_class::<bytes_io::BytesIO>(t)?;
    module.add_class::<string_io::StringIO>(t)?;
    module.add_class::<text::IncrementalNewlineDecoder>(t)?;
    module.add_class::<TextIOWrapper>(t)
}
