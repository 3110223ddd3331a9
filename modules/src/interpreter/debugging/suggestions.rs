//! `_suggestions`: the search behind "Did you mean ...?".

use pyweft_objects::prelude::*;

const MOST_CANDIDATES: usize = 750;
/// Counted after the parts that two names share at either end are removed.
const LONGEST_NAME: usize = 40;
/// Of an insertion, a deletion or a replacement. A change of case costs one.
const EDIT_COST: usize = 2;

fn distance(first: &[u8], second: &[u8]) -> Option<usize> {
    let prefix = first.iter().zip(second).take_while(|(left, right)| left == right).count();
    let (first, second) = (&first[prefix..], &second[prefix..]);
    let suffix = first.iter().rev().zip(second.iter().rev()).take_while(|(left, right)| left == right).count();
    let (first, second) = (&first[..first.len() - suffix], &second[..second.len() - suffix]);
    if first.is_empty() || second.is_empty() {
        return Some((first.len() + second.len()) * EDIT_COST);
    }
    if first.len().max(second.len()) > LONGEST_NAME {
        return None;
    }
    let mut row: Vec<usize> = (0..=second.len()).map(|index| index * EDIT_COST).collect();
    for left in first {
        let mut diagonal = row[0];
        row[0] += EDIT_COST;
        for (index, right) in second.iter().enumerate() {
            let replacement = if left.eq_ignore_ascii_case(right) { usize::from(left != right) } else { EDIT_COST };
            let best = (diagonal + replacement).min(row[index].min(row[index + 1]) + EDIT_COST);
            diagonal = std::mem::replace(&mut row[index + 1], best);
        }
    }
    row.pop()
}

struct Suggestions;

#[functions("_suggestions")]
impl Suggestions {
    /// Give the candidate that is most like `item`, or `None` if over a third of every one would have to change.
    fn _generate_suggestions(candidates: &Value, item: &Str, t: &mut Thread) -> PyResult<Option<Value>> {
        let candidates =
            candidates.exact::<List>().ok_or_else(|| type_error("candidates must be a list"))?.to_vec(t)?;
        let names = candidates.iter().map(Value::downcast::<Str>).collect::<Option<Vec<_>>>();
        let names = names.ok_or_else(|| type_error("all elements in 'candidates' must be strings"))?;
        let wrong = item.as_bytes();
        let scored =
            names.iter().filter(|name| names.len() < MOST_CANDIDATES && name.as_bytes() != wrong).filter_map(|name| {
                let limit = (wrong.len() + name.as_bytes().len() + 3) * EDIT_COST / 6;
                Some((distance(wrong, name.as_bytes()).filter(|cost| *cost <= limit)?, name))
            });
        Ok(scored.min_by_key(|(cost, _)| *cost).map(|(_, name)| name.to_value()))
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Suggestions::functions(), t)
}
