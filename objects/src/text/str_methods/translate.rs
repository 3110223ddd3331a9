//! `str.translate` and its tables.

use crate::prelude::*;
use crate::text::STRETCH;

pub fn translate(text: Text<'_>, table: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
    let mut translated = TextBuf::with_capacity(text.as_bytes().len())?;
    let mut known = [const { None::<Value> }; 128];
    let mut chars = text.chars();
    loop {
        t.poll()?;
        // Most characters are their own translations, so a run of those is copied at once.
        let rest = chars.as_text().as_bytes();
        let is_kept = |byte: &&u8| {
            known
                .get(usize::from(**byte))
                .is_some_and(|found| found.as_ref().and_then(Value::as_small_int) == Some((**byte).into()))
        };
        let (kept, rest) = rest.split_at(rest.iter().take(STRETCH).take_while(is_kept).count());
        translated.push(Text::from_encoded(kept));
        chars = Text::from_encoded(rest).chars();
        let Some(code) = chars.next() else { break };
        let mut unremembered = None;
        let found = match known.get_mut(code as usize).unwrap_or(&mut unremembered) {
            Some(found) => found,
            place => place.insert(look_up(table, &code.into(), t)?.unwrap_or(code.into())),
        };
        match (found.as_i64(), found.downcast::<Str>()) {
            (Some(code @ 0..0x110000), _) => translated.push_char(code as u32),
            (_, Some(text)) => translated.push(text),
            _ if found.is_none() => {}
            _ if found.is_int() => return Err(value_error("character mapping must be in range(0x110000)")),
            _ => return Err(type_error("character mapping must return integer, None or str")),
        }
    }
    translated.finish()
}

fn look_up(table: &Value, key: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
    match table.exact::<Dict>() {
        Some(table) => table.get(key, t),
        None => table.get_item(key, t).catch::<exceptions::LookupError>(),
    }
}

pub fn table_from_strings(from: &Value, to: &Str, deleted: Option<&Str>, t: &mut Thread) -> PyResult<Ref<Dict>> {
    let complaint = "first maketrans argument must be a string if there is a second argument";
    let from = from.downcast::<Str>().ok_or_else(|| type_error(complaint))?;
    if from.char_count() != to.char_count() {
        return Err(value_error("the first two maketrans arguments must have equal length"));
    }
    let replacements = from.as_text().chars().zip(to.as_text().chars().map(Some));
    let deletions = deleted.map(Str::as_text).unwrap_or_default().chars().map(|code| (code, None));
    let table = Dict::new();
    for (code, replacement) in replacements.chain(deletions) {
        t.poll()?;
        table.insert(code, replacement, t)?;
    }
    Ok(table)
}

pub fn table_from_dict(source: &Value, t: &mut Thread) -> PyResult<Ref<Dict>> {
    let complaint = "if you give only one argument to maketrans it must be a dict";
    let table = Dict::new();
    for (key, value) in source.exact::<Dict>().ok_or_else(|| type_error(complaint))?.items() {
        t.poll()?;
        let key = match key.downcast::<Str>() {
            Some(text) if text.char_count() == 1 => text.char_at(0).into(),
            Some(_) => return Err(value_error("string keys in translate table must be of length 1")),
            None if key.is_int() => key,
            None => return Err(type_error("keys in translate table must be strings or integers")),
        };
        table.insert(key, value, t)?;
    }
    Ok(table)
}
