//! `LIKE` and `GLOB`, in versions that can be interrupted.
//!
//! SQLite's planner uses an index for a pattern's prefix only if the function has a flag that no public call sets. So
//! this sets it in SQLite's private record of the function. With any other release of SQLite than the one whose record
//! is described in `raw`, SQLite's own functions stay.

use memchr::memchr2;

use crate::builtin::{Meter, Outcome, Stop};
use crate::call::Call;
use crate::raw::{Builtin, Invocation, can_mark_patterns, with_current};
use crate::text::{before_nul, take};
use crate::{Result, ffi};

static LIKE: Builtin = Builtin { wildcards: *b"%_\0", run: run::<false, false> };
static EXACT_LIKE: Builtin = Builtin { wildcards: *b"%_\0", run: run::<false, true> };
static GLOB: Builtin = Builtin { wildcards: *b"*?[", run: run::<true, true> };
static PROBE: Builtin = Builtin::plain(note_definition);

fn note_definition(invocation: &mut Invocation<'_>) -> Outcome {
    with_current(|call| call.connection().note_definition(invocation));
    Ok(())
}

pub(crate) fn install(call: &Call<'_>) -> Result<()> {
    if !can_mark_patterns() {
        return Ok(());
    }
    let connection = call.connection();
    [(c"like", 2), (c"like", 3), (c"glob", 2)]
        .iter()
        .try_for_each(|(name, arity)| PROBE.define(connection, name, *arity))?;
    // This fails while a shared cache's schema is locked, which costs only the flags.
    _ = connection.execute(c"SELECT like(0, 0), like(0, 0, 0), glob(0, 0)");
    GLOB.define(connection, c"glob", 2)?;
    connection.mark_as_pattern(&GLOB, true);
    define_like(call, false)
}

pub(crate) fn define_like(call: &Call<'_>, is_case_sensitive: bool) -> Result<()> {
    let builtin = if is_case_sensitive { &EXACT_LIKE } else { &LIKE };
    [2, 3].into_iter().try_for_each(|arity| builtin.define(call.connection(), c"like", arity))?;
    call.connection().mark_as_pattern(builtin, is_case_sensitive);
    Ok(())
}

fn run<const IS_GLOB: bool, const IS_EXACT: bool>(call: &mut Invocation<'_>) -> Outcome {
    let pattern = call.text(0);
    if pattern.as_ref().is_ok_and(|pattern| pattern.len() > call.limit(ffi::SQLITE_LIMIT_LIKE_PATTERN_LENGTH)) {
        return Err(Stop::Message(c"LIKE or GLOB pattern too complex"));
    }
    let mut escape = None;
    if call.count() == 3 {
        let mut text = before_nul(call.text(2)?);
        escape = take(&mut text).filter(|_| text.is_empty());
        escape.ok_or(Stop::Message(c"ESCAPE expression must be a single character"))?;
    }
    let is_match = matches::<IS_GLOB, IS_EXACT>(before_nul(pattern?), before_nul(call.text(1)?), escape)?;
    call.give_integer(is_match.into());
    Ok(())
}

/// Takes a set from after its `[`, and gives whether it is complete and has `wanted`.
fn take_set(pattern: &mut &[u8], wanted: u32) -> bool {
    let mut skip = |byte: u8| pattern.strip_prefix(&[byte]).map(|rest| *pattern = rest).is_some();
    let is_inverted = skip(b'^');
    let (mut is_found, mut previous) = (skip(b']') && wanted == u32::from(b']'), None);
    while let Some(code) = take(pattern) {
        match (u8::try_from(code), previous.take()) {
            (Ok(b']'), _) => return is_found != is_inverted,
            (Ok(b'-'), Some(first)) if !matches!(pattern, [] | [b']', ..]) => {
                is_found |= take(pattern).is_some_and(|last| (first..=last).contains(&wanted));
            }
            _ => (is_found, previous) = (is_found || code == wanted, Some(code)),
        }
    }
    false
}

/// After a mismatch, only the latest wildcard for any text needs to take more, so this does not recurse.
fn matches<const IS_GLOB: bool, const IS_EXACT: bool>(
    mut pattern: &[u8],
    mut text: &[u8],
    escape: Option<u32>,
) -> Outcome<bool> {
    let [any, one, set] = if IS_GLOB { GLOB.wildcards } else { LIKE.wildcards }.map(u32::from);
    let fold = |code: u32| if !IS_EXACT && (0x41..=0x5a).contains(&code) { code | 0x20 } else { code };
    let (mut meter, mut retry) = (Meter::default(), None);
    loop {
        let length = pattern.len();
        let is_match = match take(&mut pattern) {
            None if text.is_empty() => return Ok(true),
            None => false,
            Some(code) if code == any && escape != Some(any) => {
                if pattern.is_empty() {
                    return Ok(true);
                }
                retry = Some((pattern, text));
                continue;
            }
            Some(code) => match take(&mut text) {
                None => return Ok(false),
                Some(found) if escape == Some(code) => take(&mut pattern).map(fold) == Some(fold(found)),
                Some(found) if code == set => take_set(&mut pattern, found),
                Some(found) => code == one || fold(code) == fold(found),
            },
        };
        meter.spend(1 + length - pattern.len())?;
        if is_match {
            continue;
        }
        let Some((after, rest)) = &mut retry else { return Ok(false) };
        take(rest);
        let first = after[0];
        if first.is_ascii() && ![Some(one), Some(set), escape].contains(&Some(first.into())) {
            let Some(at) = memchr2(first.to_ascii_lowercase(), first.to_ascii_uppercase(), rest) else {
                return Ok(false);
            };
            *rest = &rest[at..];
        }
        (pattern, text) = (after, rest);
    }
}
