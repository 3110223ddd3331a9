//! Turning a statement's columns into Python objects.

use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::prelude::*;
use pyweft_sqlite::{Data, Row};
use smallvec::SmallVec;

use super::errors::OperationalError;
use super::link::Link;
use super::statement::Statement;
use super::{PARSE_COLNAMES, PARSE_DECLTYPES, Registry};

fn lossy(bytes: &[u8]) -> PyResult<Value> {
    Str::new(&*String::from_utf8_lossy(bytes)).map(Value::from)
}

/// Splits a name like `born [date]` into the label and the type.
fn split_name(name: &[u8]) -> (&[u8], Option<&[u8]>) {
    let Some(open) = name.iter().position(|byte| *byte == b'[') else { return (name, None) };
    let (label, rest) = name.split_at(open);
    let inside =
        rest.iter().position(|byte| *byte == b']').and_then(|close| rest[..close].rsplit(|byte| *byte == b'[').next());
    (label.strip_suffix(b" ").unwrap_or(label), inside)
}

/// A cursor's `description`, which the statement keeps until it is compiled again.
pub fn describe(
    link: &Link,
    statement: &Statement,
    revision: i32,
    detect_types: i32,
    t: &mut Thread,
) -> PyResult<Value> {
    if statement.described_revision.load(Relaxed) != revision {
        let entries = |row: &mut Row<'_>| {
            memory::try_collect((0..row.columns()).map(|column| {
                let name = row.name(column);
                let mut entry = [const { Value::NONE }; 7];
                entry[0] = lossy(if detect_types & PARSE_COLNAMES == 0 { name } else { split_name(name).0 })?;
                Ok(Value::from(Tuple::of(entry)))
            }))
        };
        let entries = link.inspect(t, |_| statement.compiled.with_row(entries))??;
        statement.description.set(Tuple::new(entries)?, t);
        statement.described_revision.store(revision, Relaxed);
    }
    Ok(statement.description.get_or_none())
}

/// A tuple with each column's converter, or `None` for a column that has none.
pub fn converters_for(link: &Link, statement: &Statement, detect_types: i32, t: &mut Thread) -> PyResult<Value> {
    let type_names = |row: &mut Row<'_>| {
        memory::try_collect((0..row.columns()).map(|column| {
            let in_name =
                split_name(row.name(column)).1.filter(|_| detect_types & PARSE_COLNAMES != 0).map(lossy).transpose()?;
            let declared = row.declared_type(column).filter(|_| detect_types & PARSE_DECLTYPES != 0);
            let first_word = declared.and_then(|declared| declared.split(|byte| b" (".contains(byte)).next());
            Ok([in_name, first_word.map(lossy).transpose()?])
        }))
    };
    let type_names = link.inspect(t, |_| statement.compiled.with_row(type_names))??;
    let registry = t.state::<Registry>();
    let converters = memory::try_collect(type_names.into_iter().map(|names| {
        for name in names.into_iter().flatten() {
            if let Some(converter) = registry.converters.get(&name.call_method(name!("upper"), &[], t)?, t)? {
                return Ok(converter);
            }
        }
        Ok(Value::NONE)
    }))?;
    Tuple::new(converters).map(Value::from)
}

#[cold]
fn undecodable(row: &mut Row<'_>, column: usize) -> Raised {
    const MOST_SHOWN: usize = 100;
    let name = String::from_utf8_lossy(row.name(column)).into_owned();
    let text = if let Some(Data::Text(text)) = row.get(column, false) { text } else { &[] };
    let text = String::from_utf8_lossy(&text[..text.len().min(MOST_SHOWN)]);
    Raised::new::<OperationalError>(format!("Could not decode to UTF-8 column '{name}' with text '{text}'"))
}

/// The statement's current row.
pub fn read_row(
    link: &Link,
    statement: &Statement,
    converters: &[Value],
    text_factory: &Value,
    t: &mut Thread,
) -> PyResult<Ref<Tuple>> {
    let decodes_text = text_factory.is(Str::class());
    let mut values = SmallVec::<[Value; 16]>::new();
    // The columns whose bytes go to a callable, which must wait until SQLite has been left.
    let mut deferred = SmallVec::<[(usize, &Value); 4]>::new();
    let read = |row: &mut Row<'_>| {
        for column in 0..row.columns() {
            let converter = converters.get(column).filter(|converter| !converter.is_none());
            values.push(match (row.get(column, converter.is_some()).ok_or_else(memory_error)?, converter) {
                (Data::Null, _) | (Data::Blob([]), Some(_)) => Value::NONE,
                (Data::Integer(number), _) => number.into(),
                (Data::Real(number), _) => number.into(),
                (Data::Blob(bytes), None) => Bytes::new(bytes)?.into(),
                (Data::Text(bytes), _) if decodes_text => match str::from_utf8(bytes) {
                    Ok(text) => Str::new(text)?.into(),
                    Err(_) => return Err(undecodable(row, column)),
                },
                (Data::Text(bytes) | Data::Blob(bytes), _) => {
                    deferred.push((column, converter.unwrap_or(text_factory)));
                    Bytes::new(bytes)?.into()
                }
            });
        }
        Ok(())
    };
    link.inspect(t, |_| statement.compiled.with_row(read))??;
    for (column, convert) in deferred {
        values[column] = convert.call1(&values[column], t)?;
    }
    Tuple::new(values)
}
