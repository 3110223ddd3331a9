//! `LIKE` and `GLOB`, in versions that can be interrupted.
//!
//! SQLite's planner uses an index for a pattern's prefix only if the function has a flag that no public call sets. So
//! this sets it in SQLite's private record of the function. With any other release of SQLite than the one whose record
//! is described here, SQLite's own functions stay.

use std::ffi::{c_int, c_void};
use std::ptr;

use memchr::memchr2;

use crate::builtin::{Builtin, Invocation, Meter, Outcome, Stop};
use crate::call::{Call, with_current};
use crate::text::{before_nul, take};
use crate::{Result, ffi};

/// The release of SQLite, without its patch number, whose layout `Context` and `Definition` have.
const KNOWN_RELEASE: c_int = 3055;
const IS_PATTERN: u32 = 4;
const IS_CASE_SENSITIVE: u32 = 8;

/// The start of `sqlite3_context`.
#[repr(C)]
struct Context {
    result: *mut c_void,
    definition: *mut Definition,
}

/// The start of `FuncDef`, which stays in place until its connection closes.
#[repr(C)]
pub(crate) struct Definition {
    arity: i16,
    flags: u32,
    data: *mut c_void,
}

static LIKE: Builtin = Builtin { wildcards: *b"%_\0", run: run::<false, false> };
static EXACT_LIKE: Builtin = Builtin { wildcards: *b"%_\0", run: run::<false, true> };
static GLOB: Builtin = Builtin { wildcards: *b"*?[", run: run::<true, true> };
static PROBE: Builtin = Builtin::plain(note_definition);

fn note_definition(invocation: &mut Invocation<'_>) -> Outcome {
    // SAFETY: `install` has checked the release, and the context lasts for the call.
    let definition = unsafe { (*invocation.context().cast::<Context>()).definition };
    with_current(|call| call.state.pattern_functions.borrow_mut().push(definition));
    Ok(())
}

/// Sets the planner's flags in the records that now have this function.
fn mark(call: &Call<'_>, builtin: &'static Builtin, flags: u32) {
    for definition in call.state.pattern_functions.borrow().iter() {
        // SAFETY: the database is open, and its lock is held.
        let definition = unsafe { &mut **definition };
        if definition.data == builtin.data() {
            definition.flags |= flags;
        }
    }
}

pub(crate) fn is_supported() -> bool {
    // SAFETY: this only returns a constant.
    unsafe { ffi::sqlite3_libversion_number() / 1000 == KNOWN_RELEASE }
}

pub(crate) fn install(call: &Call<'_>) -> Result<()> {
    if !is_supported() {
        return Ok(());
    }
    [(c"like", 2), (c"like", 3), (c"glob", 2)].iter().try_for_each(|(name, arity)| PROBE.define(call, name, *arity))?;
    let sql = c"SELECT like(0, 0), like(0, 0, 0), glob(0, 0)";
    // SAFETY: the database is open. This fails while a shared cache's schema is locked, which costs only the flags.
    unsafe { ffi::sqlite3_exec(call.raw(), sql.as_ptr(), None, ptr::null_mut(), ptr::null_mut()) };
    GLOB.define(call, c"glob", 2)?;
    mark(call, &GLOB, IS_PATTERN | IS_CASE_SENSITIVE);
    define_like(call, false)
}

pub(crate) fn define_like(call: &Call<'_>, is_case_sensitive: bool) -> Result<()> {
    let (builtin, flags) = if is_case_sensitive { (&EXACT_LIKE, IS_CASE_SENSITIVE) } else { (&LIKE, 0) };
    [2, 3].into_iter().try_for_each(|arity| builtin.define(call, c"like", arity))?;
    mark(call, builtin, IS_PATTERN | flags);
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
