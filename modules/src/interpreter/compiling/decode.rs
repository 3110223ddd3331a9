//! Turns the bytes of a source file into text, as PEP 263 says.

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;
use pyweft_objects::text;

/// The encoding that a comment on one of the first two lines names.
fn declared_encoding(source: &[u8]) -> Option<(usize, &str)> {
    let lines = source.split_inclusive(|&byte| byte == b'\n').take(2).map(<[u8]>::trim_ascii);
    (1..).zip(lines.take_while(|line| line.is_empty() || line.starts_with(b"#"))).find_map(|(number, line)| {
        memchr::memmem::find_iter(line, b"coding").find_map(|at| {
            let [b':' | b'=', rest @ ..] = &line[at + "coding".len()..] else { return None };
            let mut words =
                rest.trim_ascii_start().split(|byte| !byte.is_ascii_alphanumeric() && !b"-_.".contains(byte));
            Some((number, str::from_utf8(words.next().filter(|name| !name.is_empty())?).ok()?))
        })
    })
}

/// Editors add suffixes, as in `utf-8-unix`.
fn normalized(encoding: &str) -> &str {
    let lower = encoding.to_ascii_lowercase().replace('_', "-") + "-";
    match ["latin-1-", "iso-8859-1-", "iso-latin-1-", "utf-8-"].into_iter().find(|family| lower.starts_with(family)) {
        Some("utf-8-") => "utf-8",
        Some(_) => "iso-8859-1",
        None => encoding,
    }
}

/// The text of `source`, unless it is neither a string nor a buffer.
pub(crate) fn source_text(source: &Value, file_name: &Ref<Str>, t: &mut Thread) -> PyResult<Option<Ref<Str>>> {
    if let Some(text) = source.downcast::<Str>() {
        return Ok(Some(text.clone()));
    }
    let Some(bytes) = BytesLike::find(source, t)? else { return Ok(None) };
    decode_source(&bytes.snapshot(t)?, file_name, t).map(Some)
}

pub(super) fn decode_source(source: &[u8], file_name: &Ref<Str>, t: &mut Thread) -> PyResult<Ref<Str>> {
    super::refuse_nulls(source, t)?;
    let marked = source.strip_prefix(b"\xef\xbb\xbf");
    let source = marked.unwrap_or(source);
    let refuse = |message: String, line: usize, offset: isize, t: &mut Thread| {
        let text = line.checked_sub(1).and_then(|index| source.split(|&byte| byte == b'\n').nth(index));
        let text = text.map(|text| String::from_utf8_lossy(text).into_owned());
        let details =
            Tuple::of([file_name.into(), line.into(), offset.into(), text.into(), line.into(), offset.into()]);
        Raised::by_calling(exceptions::SyntaxError::class().as_value(), &[message.into(), details.into()], t)
    };
    let declared = declared_encoding(source).map(|(line, name)| (line, normalized(name)));
    if let Some((line, encoding)) = declared {
        if marked.is_some() && encoding != "utf-8" {
            return Err(refuse(format!("encoding problem: {encoding} with BOM"), line, 0, t));
        }
        return match text::decode(source, encoding, "strict", t) {
            Err(raised) if raised.is::<exceptions::LookupError>() || raised.is::<exceptions::ValueError>() => {
                Err(refuse(raised.as_value().str(t)?.to_string(), 0, -1, t))
            }
            decoded => decoded,
        };
    }
    let valid = match str::from_utf8(source) {
        Ok(text) => return Str::new(text),
        Err(error) => String::from_utf8_lossy(&source[..error.valid_up_to()]),
    };
    let (line, column) = (valid.split('\n').count(), valid.chars().rev().take_while(|&it| it != '\n').count());
    let file = if super::names_a_file(file_name) { format!(" in file {file_name}") } else { String::new() };
    let message = format!(
        "Non-UTF-8 code starting with '\\x{:02x}'{file} on line {line}, but no encoding declared; see \
         https://peps.python.org/pep-0263/ for details",
        source[valid.len()]
    );
    Err(refuse(message, line, column.cast_signed() + 1, t))
}
