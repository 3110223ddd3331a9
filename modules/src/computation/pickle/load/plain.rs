//! A fast loop for the opcodes that make up most pickles. It reads only bytes that are ready, and calls no Python code.

use pyweft_objects::prelude::*;

use super::{Reader, op};

/// The most bytes that are read between two polls.
const STRETCH: usize = 16 << 10;

/// The same as `is_ascii`, but with no branch that depends on the length of a string of 8 to 24 bytes.
#[inline(always)]
fn is_short_ascii(text: &[u8]) -> bool {
    let word = |start: usize| text[start..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
    match text.len() {
        len @ 8..=24 => (word(0) | word(len / 2 - 4) | word(len - 8)) & 0x8080_8080_8080_8080 == 0,
        _ => text.is_ascii(),
    }
}

impl Reader<'_> {
    /// Runs the opcode that has just been read and those after it, and returns whether it ran any. It leaves the rest,
    /// and every fault in the data, to `run`.
    #[inline(never)]
    pub(super) fn run_plain(&mut self, t: &mut Thread) -> PyResult<bool> {
        // Unlocking a memo that other threads can reach would publish all of it, each time.
        if self.unpickler.is_some_and(|unpickler| unpickler.as_value().is_shared()) {
            return Ok(false);
        }
        let (memo, ready) = (&mut *self.memo.lock(t), self.input.ready_with_opcode());
        let ready = &ready[..ready.len().min(STRETCH)];
        let mut rest = ready;
        while let [opcode, argument @ ..] = rest {
            let (object, after): (Value, _) = match (*opcode, argument) {
                (op::SHORT_BINUNICODE, [length, after @ ..]) | (op::BINUNICODE, [length, 0, 0, 0, after @ ..]) => {
                    match after.split_at_checked((*length).into()) {
                        Some((text, after)) if is_short_ascii(text) => (Str::from_ascii(text)?.into(), after),
                        _ => break,
                    }
                }
                (op::BINGET, [index, after @ ..]) => match memo.get((*index).into()) {
                    Some(object) => (object, after),
                    None => break,
                },
                (op::BININT1, [number, after @ ..]) => ((*number).into(), after),
                (op::BININT2, [low, high, after @ ..]) => (u16::from_le_bytes([*low, *high]).into(), after),
                (op::BININT, [a, b, c, d, after @ ..]) => (i32::from_le_bytes([*a, *b, *c, *d]).into(), after),
                (op::NONE, after) => (Value::NONE, after),
                (op::EMPTY_LIST, after) => (List::empty().into(), after),
                (op::EMPTY_DICT, after) => (Dict::new().into(), after),
                (op::MARK, after) => {
                    self.stack.push_mark()?;
                    rest = after;
                    continue;
                }
                _ => break,
            };
            rest = match after {
                [op::MEMOIZE, after @ ..] => memo.push(object.clone()).map(|()| after)?,
                [op::BINPUT, index, after @ ..] => memo.insert((*index).into(), object.clone()).map(|()| after)?,
                _ => after,
            };
            self.stack.push(object)?;
        }
        let used = ready.len() - rest.len();
        self.input.skip(used.saturating_sub(1));
        Ok(used > 0)
    }
}

/// Whether `run_plain` is worth trying for this opcode.
#[inline(always)]
pub fn starts_run(opcode: u8) -> bool {
    matches!(
        opcode,
        op::SHORT_BINUNICODE
            | op::BINUNICODE
            | op::BINGET
            | op::BININT1
            | op::BININT2
            | op::BININT
            | op::EMPTY_LIST
            | op::EMPTY_DICT
    )
}
