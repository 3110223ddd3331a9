//! Writing marshal data.

use dashu_int::Word;
use foldhash::HashMap;
use pyweft_objects::builtins::{AnySet, BytesLike, Complex, FrozenSet, Set, Slice, float_repr, huge, merge_sort};
use pyweft_objects::prelude::*;
use pyweft_objects::text::order_polling;
use pyweft_vm::Code;

use super::{CODE_TAG, DIGIT_BITS, MAX_DEPTH, REMEMBERED};

fn unmarshallable() -> Raised {
    value_error("unmarshallable object")
}

pub(super) struct Writer {
    out: Vec<u8>,
    version: i32,
    allow_code: bool,
    /// The addresses of the objects being written, outermost first.
    open: Vec<usize>,
    /// By address: the object's number, and the object, so that no other takes the address.
    remembered: HashMap<usize, (usize, Value)>,
}

impl Writer {
    pub fn new(version: i32, allow_code: bool) -> Writer {
        Writer { out: Vec::new(), version, allow_code, open: Vec::new(), remembered: HashMap::default() }
    }

    pub fn finish(mut self, value: &Value, t: &mut Thread) -> PyResult<Vec<u8>> {
        self.object(value, t).map(|()| self.out)
    }

    fn raw(&mut self, bytes: &[u8]) -> PyResult<()> {
        memory::append(&mut self.out, bytes)
    }

    fn counted(&mut self, tag: u8, count: usize) -> PyResult<()> {
        self.raw(&[tag])?;
        self.raw(&i32::try_from(count).map_err(|_| unmarshallable())?.to_le_bytes())
    }

    fn bytes(&mut self, tag: u8, bytes: &[u8]) -> PyResult<()> {
        self.counted(tag, bytes.len()).and_then(|()| self.raw(bytes))
    }

    fn items(&mut self, items: &[Value], t: &mut Thread) -> PyResult<()> {
        items.iter().try_for_each(|item| self.object(item, t))
    }

    fn sequence(&mut self, tag: u8, items: &[Value], t: &mut Thread) -> PyResult<()> {
        self.counted(tag, items.len()).and_then(|()| self.items(items, t))
    }

    fn object(&mut self, value: &Value, t: &mut Thread) -> PyResult<()> {
        if self.open.len() >= MAX_DEPTH {
            return Err(value_error("object too deeply nested to marshal"));
        }
        t.check_stack(" while marshalling an object")?;
        t.poll()?;
        let stop = exceptions::StopIteration::class().to_value();
        let singletons =
            [(Value::NONE, b'N'), (Value::TRUE, b'T'), (Value::FALSE, b'F'), (Value::ELLIPSIS, b'.'), (stop, b'S')];
        if let Some(&(_, tag)) = singletons.iter().find(|(singleton, _)| singleton.is(value)) {
            return self.raw(&[tag]);
        }
        if let Some(&(number, _)) = self.remembered.get(&value.id()) {
            // Anything else is made after its parts, so the reader could not refer back to it.
            let is_mutable = value.is_exactly::<List>() || value.is_exactly::<Dict>();
            if !is_mutable && self.open.contains(&value.id()) {
                return Err(value_error(format!("cannot marshal recursion {} objects", value.type_name())));
            }
            return self.counted(b'r', number);
        }
        let (start, remember) = (self.out.len(), self.version >= 3 && value.raw().is_object());
        if remember {
            memory::reserve_entry(&mut self.remembered)?;
            self.remembered.insert(value.id(), (self.remembered.len(), value.clone()));
        }
        self.open.push(value.id());
        self.contents(value, t)?;
        self.open.pop();
        self.out[start] |= if remember { REMEMBERED } else { 0 };
        Ok(())
    }

    fn contents(&mut self, value: &Value, t: &mut Thread) -> PyResult<()> {
        if let Some(number) = value.as_big().filter(|_| value.is_exactly::<Int>()) {
            self.integer(&number, t)
        } else if let Some(number) = value.as_float().filter(|_| value.is_exactly::<Float>()) {
            self.floats(*b"gf", &[number])
        } else if let Some(number) = value.exact::<Complex>() {
            self.floats(*b"yx", &[number.real, number.imag])
        } else if let Some(text) = value.exact::<Str>() {
            let is_interned = self.version >= 3 && Str::find_interned(text).is_some_and(|name| name.is(text));
            self.bytes(if is_interned { b't' } else { b'u' }, text.as_bytes())
        } else if let Some(tuple) = value.exact::<Tuple>() {
            self.sequence(b'(', tuple.items(), t)
        } else if let Some(list) = value.exact::<List>() {
            self.sequence(b'[', &list.to_vec(t)?, t)
        } else if let Some(dict) = value.exact::<Dict>() {
            self.raw(b"{")?;
            dict.items().try_for_each(|pair| self.items(&<[Value; 2]>::from(pair), t))?;
            self.raw(b"0")
        } else if let Some(set) =
            AnySet::of(value).filter(|_| value.is_exactly::<Set>() || value.is_exactly::<FrozenSet>())
        {
            self.set(if value.is_exactly::<Set>() { b'<' } else { b'>' }, set.to_vec(t)?, t)
        } else if let Some(slice) = value.exact::<Slice>().filter(|_| self.version >= 5) {
            self.raw(b":")?;
            self.items(&[slice.start.clone(), slice.stop.clone(), slice.step.clone()], t)
        } else if let Some(code) = value.exact::<Code>() {
            if !self.allow_code {
                return Err(value_error("marshalling code objects is disallowed"));
            }
            self.raw(&[CODE_TAG])?;
            self.raw(&pyweft_compiler::FORMAT_VERSION)?;
            self.items(&Code::to_parts(code, t)?, t)
        } else {
            self.bytes(b's', &BytesLike::find(value, t)?.ok_or_else(unmarshallable)?.snapshot(t)?)
        }
    }

    /// In an order that does not depend on hashes, so that the output can be reproduced.
    fn set(&mut self, tag: u8, items: Vec<Value>, t: &mut Thread) -> PyResult<()> {
        let alone = |item: Value| Ok((Writer::new(self.version, self.allow_code).finish(&item, t)?, item));
        let keyed = memory::try_collect(items.into_iter().map(alone))?;
        let mut order = memory::collect(keyed.len(), &keyed)?;
        merge_sort(&mut order, &mut |one, other| {
            t.poll().and_then(|()| Ok(order_polling(&one.0, &other.0, t)?.is_lt()))
        })?;
        self.counted(tag, order.len())?;
        order.into_iter().try_for_each(|(_, item)| self.object(item, t))
    }

    fn integer(&mut self, number: &IBig, t: &mut Thread) -> PyResult<()> {
        if let Ok(small) = i32::try_from(number) {
            return self.raw(b"i").and_then(|()| self.raw(&small.to_le_bytes()));
        }
        let count = i32::try_from(huge::bit_length(number).div_ceil(DIGIT_BITS)).map_err(|_| unmarshallable())?;
        self.raw(b"l")?;
        self.raw(&(if *number < IBig::ZERO { -count } else { count }).to_le_bytes())?;
        let (_, words) = number.as_sign_words();
        let word = |index: usize| words.get(index).copied().map_or(0, u128::from);
        (0..count as usize).map(|digit| digit * DIGIT_BITS).try_for_each(|bit| {
            t.poll()?;
            let (index, shift) = (bit / Word::BITS as usize, bit % Word::BITS as usize);
            let bits = (word(index + 1) << Word::BITS | word(index)) >> shift;
            self.raw(&(bits as u16 & ((1 << DIGIT_BITS) - 1)).to_le_bytes())
        })
    }

    fn floats(&mut self, [binary_tag, text_tag]: [u8; 2], numbers: &[f64]) -> PyResult<()> {
        if self.version > 1 {
            self.raw(&[binary_tag])?;
            return numbers.iter().try_for_each(|number| self.raw(&number.to_le_bytes()));
        }
        self.raw(&[text_tag])?;
        let mut texts = numbers.iter().map(|&number| float_repr(number));
        texts.try_for_each(|text| self.raw(&[&[text.len() as u8], text.as_bytes()].concat()))
    }
}
