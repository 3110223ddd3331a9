//! Short descriptions of values, made without running any of the program's code.

use pyweft_objects::builtins::Set;
use pyweft_objects::prelude::*;

const MOST_ITEMS: usize = 4;
const MOST_CHARACTERS: usize = 48;
const DEEPEST: u32 = 2;

pub(super) fn show(value: &Value, t: &mut Thread) -> String {
    let text = show_nested(value, 0, t);
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

fn listed(brackets: [char; 2], items: impl Iterator<Item = String>) -> String {
    let mut items: Vec<_> = items.take(MOST_ITEMS + 1).collect();
    if let Some(extra) = items.get_mut(MOST_ITEMS) {
        *extra = "...".to_owned();
    }
    format!("{}{}{}", brackets[0], items.join(", "), brackets[1])
}

fn show_nested(value: &Value, depth: u32, t: &mut Thread) -> String {
    let is_plain =
        value.is_none() || value.is_int() || value.as_float().is_some() || value.is_a::<Str>() || value.is_a::<Bytes>();
    if let Some(text) = (is_plain && !value.class().is_heap_class()).then(|| value.repr(t).ok()).flatten() {
        return text.to_string();
    }
    let set = value.exact::<Set>().and_then(|set| set.to_vec(t).ok()).filter(|keys| !keys.is_empty());
    let is_deque = value.class().dotted_name() == "collections.deque" && !value.class().is_heap_class();
    let deque = is_deque.then(|| value.to_vec(t).ok()).flatten();
    let mut inner = |item: &Value| if depth < DEEPEST { show_nested(item, depth + 1, t) } else { "...".to_owned() };
    if let Some(list) = value.exact::<List>() {
        listed(['[', ']'], list.items_from(0).map(|item| inner(&item)))
    } else if let Some(tuple) = value.exact::<Tuple>() {
        listed(['(', ')'], tuple.items().iter().map(inner))
    } else if let Some(dict) = value.downcast::<Dict>() {
        listed(['{', '}'], dict.items().map(|(key, value)| format!("{}: {}", inner(&key), inner(&value))))
    } else if let Some(keys) = set {
        listed(['{', '}'], keys.iter().map(inner))
    } else if let Some(items) = deque {
        format!("deque({})", listed(['[', ']'], items.iter().map(inner)))
    } else {
        format!("<{}>", value.type_name())
    }
}
