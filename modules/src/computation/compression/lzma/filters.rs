//! Filters as Python code gives them: dictionaries with an "id" and settings.

use pyweft_compression::lzma::{Filter, LZMA_FILTER_DELTA, LZMA_FILTER_LZMA1, LZMA_FILTER_LZMA2, Processor, Settings};
use pyweft_objects::exceptions::{KeyError, OverflowError, TypeError};
use pyweft_objects::prelude::*;

use super::{DEFAULT_PRESET, LzmaError, unsigned};

const MOST_FILTERS: usize = 4;
/// A deeper search for matches could make one step too long to wait for. The presets go up to 512.
const DEEPEST_SEARCH: u32 = 1 << 10;

fn entry(specifier: &Value, key: &str, t: &mut Thread) -> PyResult<Option<Value>> {
    specifier.get_item(&key.into(), t).catch::<KeyError>()
}

/// Stores each of the entries that the specifier has. It must have exactly `ignored` others.
fn read_entries(
    specifier: &Value,
    kind: &str,
    fields: &mut [(&str, &mut u32)],
    ignored: usize,
    t: &mut Thread,
) -> PyResult<()> {
    let (invalid, mut count) = (|| value_error(format!("Invalid filter specifier for {kind} filter")), ignored);
    for (key, field) in fields {
        if let Some(value) = entry(specifier, key, t)? {
            **field = value.convert(t).catch::<TypeError>().catch::<OverflowError>()?.flatten().ok_or_else(invalid)?;
            count += 1;
        }
    }
    if specifier.len(t)? == count { Ok(()) } else { Err(invalid()) }
}

fn settings(specifier: &Value, t: &mut Thread) -> PyResult<Settings> {
    let given = entry(specifier, "preset", t)?.map(|preset| unsigned(&preset, t)).transpose()?;
    let preset = given.unwrap_or(DEFAULT_PRESET);
    let invalid = || Raised::new::<LzmaError>(format!("Invalid compression preset: {preset}"));
    let mut settings = Settings::of_preset(preset).ok_or_else(invalid)?;
    let Settings { dict_size, lc, lp, pb, mode, nice_len, mf, depth } = &mut settings;
    let mut fields = [
        ("dict_size", dict_size),
        ("lc", lc),
        ("lp", lp),
        ("pb", pb),
        ("mode", mode),
        ("nice_len", nice_len),
        ("mf", mf),
        ("depth", depth),
    ];
    read_entries(specifier, "LZMA", &mut fields, 1 + usize::from(given.is_some()), t)?;
    Ok(Settings { depth: settings.depth.min(DEEPEST_SEARCH), ..settings })
}

pub fn filter(specifier: &Value, t: &mut Thread) -> PyResult<Filter> {
    if !specifier.has_special(name!("__getitem__"), t) {
        return Err(type_error("Filter specifier must be a dict or dict-like object"));
    }
    let id = entry(specifier, "id", t)?.ok_or_else(|| value_error("Filter specifier must have an \"id\" entry"))?;
    match unsigned(&id, t)? {
        LZMA_FILTER_LZMA1 => settings(specifier, t).map(Filter::Lzma1),
        LZMA_FILTER_LZMA2 => settings(specifier, t).map(Filter::Lzma2),
        LZMA_FILTER_DELTA => {
            let mut distance = 1;
            read_entries(specifier, "delta", &mut [("dist", &mut distance)], 1, t)?;
            Ok(Filter::Delta { distance })
        }
        id => {
            let processor = Processor::of_id(id).ok_or_else(|| value_error(format!("Invalid filter ID: {id}")))?;
            let mut start_offset = 0;
            read_entries(specifier, "BCJ", &mut [("start_offset", &mut start_offset)], 1, t)?;
            Ok(Filter::Jumps { processor, start_offset })
        }
    }
}

pub fn chain(specifiers: &Value, t: &mut Thread) -> PyResult<Vec<Filter>> {
    if specifiers.is_a::<Dict>() {
        return Err(type_error(format!("{} is not a sequence", specifiers.type_name())));
    }
    let len = specifiers.len(t)?;
    if len > MOST_FILTERS {
        let message = format!("Too many filters - liblzma supports a maximum of {MOST_FILTERS}");
        return Err(Raised::new::<LzmaError>(message));
    }
    (0..len).map(|index| filter(&specifiers.get_item(&index.into(), t)?, t)).collect()
}

/// A specifier with the settings that a header can hold.
pub fn specifier(id: u64, filter: Filter, t: &mut Thread) -> PyResult<Ref<Dict>> {
    let entries: &[_] = match filter {
        Filter::Lzma1(it) => &[("lc", it.lc), ("lp", it.lp), ("pb", it.pb), ("dict_size", it.dict_size)],
        Filter::Lzma2(it) => &[("dict_size", it.dict_size)],
        Filter::Delta { distance } => &[("dist", distance)],
        Filter::Jumps { start_offset: 0, .. } => &[],
        Filter::Jumps { start_offset, .. } => &[("start_offset", start_offset)],
    };
    let specifier = Dict::new();
    specifier.set_str("id", id, t)?;
    entries.iter().try_for_each(|(key, value)| specifier.set_str(key, *value, t)).map(|()| specifier)
}
