//! Reading JSON.

use foldhash::HashMap;
use pyweft_objects::builtins::parse_float;
use pyweft_objects::prelude::*;
use pyweft_objects::text::{Direction, run_length};

use super::{decode_error, expect_text, strings};

/// Most objects have fewer members than this, and most documents fewer distinct keys.
const USUAL_KEYS: usize = 56;

/// Reads one JSON value at an index of a string, as a decoder's attributes say.
#[derive(Trace)]
#[class(module = "_json", methods)]
pub struct Scanner {
    strict: bool,
    object_hook: Value,
    object_pairs_hook: Value,
    parse_float: Value,
    parse_int: Value,
    parse_constant: Value,
}

#[methods]
impl Scanner {
    fn __new__(_class: &Ref<Type>, #[named] context: &Value, t: &mut Thread) -> PyResult<Ref<Self>> {
        Ok(Ref::new(Scanner {
            strict: context.get_attr(name!("strict"), t)?.is_true(t)?,
            object_hook: context.get_attr(name!("object_hook"), t)?,
            object_pairs_hook: context.get_attr(name!("object_pairs_hook"), t)?,
            parse_float: context.get_attr(name!("parse_float"), t)?,
            parse_int: context.get_attr(name!("parse_int"), t)?,
            parse_constant: context.get_attr(name!("parse_constant"), t)?,
        }))
    }

    fn __call__(&self, #[named] string: &Value, idx: isize, t: &mut Thread) -> PyResult<(Value, usize)> {
        let document = expect_text(string)?;
        let index = usize::try_from(idx).map_err(|_| value_error("idx cannot be negative"))?;
        if index > document.char_count() {
            return Err(stop_iteration(index.into()));
        }
        let (bytes, offset) = (document.as_bytes(), document.byte_offset(index));
        let (keys, members) = (HashMap::default(), Vec::with_capacity(USUAL_KEYS));
        let mut reader = Reader { settings: self, document, bytes, offset, keys, members };
        Ok((reader.value(t)?, document.char_index(reader.offset)))
    }
}

struct Reader<'a> {
    settings: &'a Scanner,
    document: &'a Ref<Str>,
    bytes: &'a [u8],
    offset: usize,
    /// Keys that are written alike share one string.
    keys: HashMap<&'a [u8], Ref<Str>>,
    /// The members of the objects that are being read. A small object is made when its size is known.
    members: Vec<(Ref<Str>, Value)>,
}

/// The value of a sign and digits, if that fits.
#[inline]
fn short_integer(text: &[u8]) -> Option<i64> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    digits.iter().try_fold(0_i64, |number, digit| number.checked_mul(10)?.checked_add(sign * i64::from(digit - b'0')))
}

impl Reader<'_> {
    #[inline(always)]
    fn take(&mut self, wanted: &[u8]) -> bool {
        let is_there = match wanted {
            [byte] => self.bytes.get(self.offset) == Some(byte),
            _ => self.bytes[self.offset..].starts_with(wanted),
        };
        self.offset += if is_there { wanted.len() } else { 0 };
        is_there
    }

    #[inline]
    fn skip_space(&mut self) {
        while let Some(b' ' | b'\t' | b'\n' | b'\r') = self.bytes.get(self.offset) {
            self.offset += 1;
        }
    }

    /// Skips white space, then takes `wanted` if it comes next.
    #[inline]
    fn punctuation(&mut self, wanted: u8) -> bool {
        self.skip_space();
        self.take(&[wanted])
    }

    fn error(&self, message: &str, t: &mut Thread) -> Raised {
        decode_error(message, self.document, self.offset, t)
    }

    fn value(&mut self, t: &mut Thread) -> PyResult<Value> {
        t.poll()?;
        match self.bytes.get(self.offset) {
            _ if self.take(b"\"") => {
                strings::read(self.document, &mut self.offset, self.settings.strict, t).map(Value::from)
            }
            _ if self.take(b"{") => self.object(t),
            _ if self.take(b"[") => self.array(t),
            Some(b'n') if self.take(b"null") => Ok(Value::NONE),
            Some(b't') if self.take(b"true") => Ok(Value::TRUE),
            Some(b'f') if self.take(b"false") => Ok(Value::FALSE),
            Some(b'0'..=b'9') => self.number(t),
            Some(b'-') if self.digits_at(self.offset + 1, t)? > 0 => self.number(t),
            _ => match ["NaN", "Infinity", "-Infinity"].into_iter().find(|name| self.take(name.as_bytes())) {
                Some(name) => self.settings.parse_constant.call1(&name.into(), t),
                None => Err(stop_iteration(self.document.char_index(self.offset).into())),
            },
        }
    }

    fn digits_at(&self, offset: usize, t: &mut Thread) -> PyResult<usize> {
        run_length(&self.bytes[offset..], Direction::Forward, |byte| byte.is_ascii_digit(), t)
    }

    fn number(&mut self, t: &mut Thread) -> PyResult<Value> {
        let start = self.offset;
        self.take(b"-");
        if !self.take(b"0") {
            self.offset += self.digits_at(self.offset, t)?;
        }
        let whole_end = self.offset;
        if let [b'.', b'0'..=b'9', ..] = self.bytes[self.offset..] {
            self.offset += 1 + self.digits_at(self.offset + 1, t)?;
        }
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = self.bytes[self.offset..]
        {
            self.offset += 2 + self.digits_at(self.offset + 2, t)?;
        }
        let (text, is_float) = (&self.bytes[start..self.offset], self.offset > whole_end);
        let parse = if is_float { &self.settings.parse_float } else { &self.settings.parse_int };
        let direct = match is_float {
            true if parse.is(Float::class()) => {
                parse_float(str::from_utf8(text).unwrap_or_default(), t)?.map(Value::from)
            }
            false if parse.is(Int::class()) => short_integer(text).map(Value::from),
            _ => None,
        };
        direct.map_or_else(|| parse.call1(Str::from_ascii(text)?.as_value(), t), Ok)
    }

    /// After an item: takes the comma and says that there are more, or takes the `closer`.
    #[inline]
    fn has_more(&mut self, closer: u8, t: &mut Thread) -> PyResult<bool> {
        if self.punctuation(closer) {
            return Ok(false);
        }
        let comma = self.offset;
        if !self.take(b",") {
            return Err(self.error("Expecting ',' delimiter", t));
        }
        if self.punctuation(closer) {
            let container = if closer == b']' { "array" } else { "object" };
            return Err(decode_error(
                &format!("Illegal trailing comma before end of {container}"),
                self.document,
                comma,
                t,
            ));
        }
        Ok(true)
    }

    fn array(&mut self, t: &mut Thread) -> PyResult<Value> {
        t.check_stack(" while decoding a JSON array from a unicode string")?;
        let (items, mut has_more) = (List::empty(), !self.punctuation(b']'));
        while has_more {
            items.push(self.value(t)?, t)?;
            has_more = self.has_more(b']', t)?;
        }
        Ok(items.into())
    }

    fn key(&mut self, t: &mut Thread) -> PyResult<Ref<Str>> {
        if !self.take(b"\"") {
            return Err(self.error("Expecting property name enclosed in double quotes", t));
        }
        // With its closing quote, so that the start of a key with an escape matches no other.
        let rest = &self.bytes[self.offset..];
        if let Some(key) = rest.get(..=strings::plain_len(rest, false, t)?).and_then(|written| self.keys.get(written)) {
            self.offset += key.as_bytes().len() + 1;
            return Ok(key.clone());
        }
        let start = self.offset;
        let key = strings::read(self.document, &mut self.offset, self.settings.strict, t)?;
        if self.keys.capacity() == 0 {
            self.keys.reserve((self.bytes.len() / 16).min(USUAL_KEYS));
        }
        memory::reserve_entry(&mut self.keys)?;
        Ok(self.keys.entry(&self.bytes[start..self.offset]).or_insert(key).clone())
    }

    /// Moves the members from `first` on to the object's dict, which is made if need be.
    #[inline]
    fn move_members(&mut self, first: usize, dict: Option<Ref<Dict>>, t: &mut Thread) -> PyResult<Ref<Dict>> {
        let dict = dict.map_or_else(|| Dict::with_capacity(self.members.len() - first), Ok)?;
        for (key, value) in self.members.drain(first..) {
            dict.insert(key, value, t)?;
        }
        Ok(dict)
    }

    fn object(&mut self, t: &mut Thread) -> PyResult<Value> {
        t.check_stack(" while decoding a JSON object from a unicode string")?;
        let Scanner { object_hook, object_pairs_hook, .. } = self.settings;
        let (first, mut dict, mut has_more) = (self.members.len(), None, !self.punctuation(b'}'));
        while has_more {
            let key = self.key(t)?;
            if !self.punctuation(b':') {
                return Err(self.error("Expecting ':' delimiter", t));
            }
            self.skip_space();
            let value = self.value(t)?;
            memory::push(&mut self.members, (key, value))?;
            if self.members.len() - first >= USUAL_KEYS && object_pairs_hook.is_none() {
                dict = Some(self.move_members(first, dict, t)?);
            }
            has_more = self.has_more(b'}', t)?;
        }
        if !object_pairs_hook.is_none() {
            let pairs = List::empty();
            self.members.drain(first..).try_for_each(|pair| t.poll().and_then(|()| pairs.push(pair, t)))?;
            return object_pairs_hook.call1(pairs.as_value(), t);
        }
        let dict = self.move_members(first, dict, t)?;
        if object_hook.is_none() { Ok(dict.into()) } else { object_hook.call1(dict.as_value(), t) }
    }
}
