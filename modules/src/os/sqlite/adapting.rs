//! Turning Python objects into values that SQLite can store.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::ByteArray;
use pyweft_objects::builtins::buffer::{Export, flags};
use pyweft_objects::prelude::*;
use pyweft_sqlite::Data;
use smallvec::SmallVec;

use super::Registry;
use super::errors::misuse;
use super::statement::Statement;

/// The protocol that an object's `__conform__` is asked to adapt it to.
#[derive(Trace)]
#[class(module = "sqlite3", methods)]
pub struct PrepareProtocol {}

#[methods]
impl PrepareProtocol {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, PrepareProtocol {})
    }
}

/// Asks the registered adapter, then the protocol, then the object.
pub fn adapt(object: &Value, protocol: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
    if let Some(adapter) = t.state::<Registry>().adapters.get(&(object.class(), protocol).into(), t)? {
        return adapter.call1(object, t).map(Some);
    }
    for (asked, method, argument) in [(protocol, name!("__adapt__"), object), (object, name!("__conform__"), protocol)]
    {
        let Some(method) = asked.find_attr(method, t)? else { continue };
        if let Some(adapted) = method.call1(argument, t).catch::<exceptions::TypeError>()?.and_then(Value::unless_none)
        {
            return Ok(Some(adapted));
        }
    }
    Ok(None)
}

/// The value as `None`, a number, a string or `bytes`. The inner error is a value of any other type.
#[inline]
pub fn storable(value: Value, t: &mut Thread) -> PyResult<Result<Value, Value>> {
    if value.is_int()
        || value.as_float().is_some()
        || value.is_none()
        || value.is_a::<Str>()
        || value.is_exactly::<Bytes>()
    {
        return Ok(Ok(value));
    }
    match Export::find(&value, flags::SIMPLE, t)? {
        Some(buffer) => Ok(Ok(buffer.to_bytes(t)?.into())),
        None => Ok(Err(value)),
    }
}

/// Lends a value that is [`storable`].
#[inline]
pub fn data_of(value: &Value) -> PyResult<Data<'_>> {
    Ok(if value.is_int() {
        Data::Integer(value.as_i64().ok_or_else(too_large)?)
    } else if let Some(number) = value.as_float() {
        Data::Real(number)
    } else if let Some(text) = value.downcast::<Str>() {
        Data::Text(if text.is_ascii() { text.as_bytes() } else { text.to_str()?.as_bytes() })
    } else {
        value.downcast::<Bytes>().map_or(Data::Null, |bytes| Data::Blob(bytes.as_bytes()))
    })
}

pub fn too_large() -> Raised {
    overflow_error("Python int too large to convert to SQLite INTEGER")
}

fn is_plain(value: &Value) -> bool {
    value.is_exactly::<Int>()
        || value.is_exactly::<Str>()
        || value.is_exactly::<Float>()
        || value.is_exactly::<ByteArray>()
}

/// Appends the storable value for each of the statement's placeholders.
pub fn collect_parameters(
    statement: &Statement,
    given: Option<&Value>,
    values: &mut SmallVec<[Value; 8]>,
    t: &mut Thread,
) -> PyResult<()> {
    let names = &statement.compiled.parameters;
    let is_by_name = given.is_some_and(|given| given.downcast::<Dict>().is_some());
    let supplied = match given {
        None => 0,
        Some(_) if is_by_name => names.len(),
        Some(given) if given.is_exactly::<Tuple>() || given.is_exactly::<List>() || given.is_sequence(t) => {
            given.len(t)?
        }
        Some(_) => return Err(misuse("parameters are of unsupported type")),
    };
    if supplied != names.len() {
        return Err(misuse(format!(
            "Incorrect number of bindings supplied. The current statement uses {}, and there are {supplied} supplied.",
            names.len()
        )));
    }
    let Some(given) = given.filter(|_| supplied > 0) else { return Ok(()) };
    let adapts_plain_types = t.state::<Registry>().adapts_plain_types.load(Relaxed);
    for index in 0..supplied {
        let mut value =
            if is_by_name { by_name(statement, index, given, t)? } else { by_position(statement, index, given, t)? };
        if adapts_plain_types || !is_plain(&value) {
            value = adapt(&value, PrepareProtocol::class().as_value(), t)?.unwrap_or(value);
        } else if !value.is_exactly::<ByteArray>() {
            values.push(value);
            continue;
        }
        values.push(storable(value, t)?.map_err(|refused| {
            misuse(format!("Error binding parameter {}: type '{}' is not supported", index + 1, refused.type_name()))
        })?);
    }
    Ok(())
}

#[inline]
fn by_position(statement: &Statement, index: usize, sequence: &Value, t: &mut Thread) -> PyResult<Value> {
    if let Some(name) = statement.compiled.parameters[index].as_deref().filter(|name| !name.starts_with(b"?")) {
        return Err(misuse(format!(
            "Binding {} ('{}') is a named parameter, but you supplied a sequence which requires nameless (qmark) placeholders.",
            index + 1,
            String::from_utf8_lossy(name)
        )));
    }
    let item = match sequence.exact::<Tuple>() {
        Some(tuple) => tuple.items().get(index).cloned(),
        None => sequence.exact::<List>().and_then(|list| list.get(index)),
    };
    item.map_or_else(|| sequence.get_item(&index.into(), t), Ok)
}

fn by_name(statement: &Statement, index: usize, mapping: &Value, t: &mut Thread) -> PyResult<Value> {
    let key = statement.keys.get(index).and_then(Option::as_ref).ok_or_else(|| {
        misuse(format!("Binding {} has no name, but you supplied a dictionary (which has only names).", index + 1))
    })?;
    let value = mapping.get_item(key.as_value(), t).catch::<exceptions::LookupError>()?;
    value.ok_or_else(|| misuse(format!("You did not supply a value for binding parameter :{key}.")))
}
