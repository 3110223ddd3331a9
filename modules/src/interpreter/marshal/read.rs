//! Reading marshal data.

use std::borrow::Cow;

use dashu_int::{Sign, UBig};
use pyweft_objects::builtins::{Complex, FrozenSet, Set, Slice};
use pyweft_objects::prelude::*;
use pyweft_objects::text;
use pyweft_vm::Code;
use pyweft_vm::code::PARTS;

use super::{CODE_TAG, DIGIT_BITS, MAX_DEPTH, REMEMBERED};

pub(super) enum Input<'a> {
    Bytes(&'a [u8]),
    File(&'a Value),
}

pub(super) struct Reader<'a> {
    input: Input<'a>,
    allow_code: bool,
    depth: usize,
    /// An immutable object is missing while its parts are being read.
    remembered: Vec<Option<Value>>,
}

fn bad_data(reason: &str) -> Raised {
    value_error(format!("bad marshal data ({reason})"))
}

impl<'a> Reader<'a> {
    pub fn new(input: Input<'a>, allow_code: bool) -> Self {
        Reader { input, allow_code, depth: 0, remembered: Vec::new() }
    }

    fn take(&mut self, count: usize, t: &mut Thread) -> PyResult<Cow<'a, [u8]>> {
        let taken = match &mut self.input {
            Input::Bytes(bytes) => bytes.split_off(..count).map(Cow::Borrowed),
            Input::File(file) => {
                let data = file.call_method(name!("read"), &[count.into()], t)?;
                let wrong = || type_error(format!("file.read() returned not bytes but {}", data.type_name()));
                let data = data.downcast::<Bytes>().ok_or_else(wrong)?.as_bytes();
                if data.len() > count {
                    return Err(value_error(format!(
                        "read() returned too much data: {count} bytes requested, {} returned",
                        data.len()
                    )));
                }
                (data.len() == count).then(|| memory::copy(data)).transpose()?.map(Cow::Owned)
            }
        };
        taken.ok_or_else(|| Raised::new::<exceptions::EOFError>("marshal data too short"))
    }

    fn array<const N: usize>(&mut self, t: &mut Thread) -> PyResult<[u8; N]> {
        let bytes = self.take(N, t)?;
        Ok(std::array::from_fn(|index| bytes[index]))
    }

    fn count(&mut self, is_short: bool, t: &mut Thread) -> PyResult<usize> {
        if is_short {
            return self.array(t).map(|[count]| count.into());
        }
        i32::from_le_bytes(self.array(t)?).try_into().map_err(|_| bad_data("size out of range"))
    }

    fn counted_bytes(&mut self, is_short: bool, t: &mut Thread) -> PyResult<Cow<'a, [u8]>> {
        self.count(is_short, t).and_then(|count| self.take(count, t))
    }

    fn objects(&mut self, count: usize, t: &mut Thread) -> PyResult<Vec<Value>> {
        memory::try_collect((0..count).map(|_| self.object(t)))
    }

    pub fn object(&mut self, t: &mut Thread) -> PyResult<Value> {
        self.object_or_end(t)?.ok_or_else(|| type_error("NULL object in marshal data for object"))
    }

    fn object_or_end(&mut self, t: &mut Thread) -> PyResult<Option<Value>> {
        if self.depth >= MAX_DEPTH {
            return Err(value_error("recursion limit exceeded"));
        }
        t.check_stack(" while unmarshalling an object")?;
        t.poll()?;
        let tag = self.array(t).catch::<exceptions::EOFError>()?;
        let [tag] = tag.ok_or_else(|| Raised::new::<exceptions::EOFError>("EOF read where object expected"))?;
        let (place, tag) = ((tag & REMEMBERED != 0).then_some(self.remembered.len()), tag & !REMEMBERED);
        let container: Option<Value> = match tag {
            b'0' => return Ok(None),
            b'[' => Some(List::empty().into()),
            b'{' => Some(Dict::new().into()),
            b'<' => Some(Set::new().into()),
            _ => None,
        };
        if place.is_some() {
            memory::push(&mut self.remembered, container.clone())?;
        }
        self.depth += 1;
        let value = match container {
            Some(container) => self.fill(&container, t).map(|()| container)?,
            None => self.immutable(tag, t)?,
        };
        self.depth -= 1;
        place.into_iter().for_each(|place| self.remembered[place] = Some(value.clone()));
        Ok(Some(value))
    }

    fn fill(&mut self, container: &Value, t: &mut Thread) -> PyResult<()> {
        if let Some(dict) = container.downcast::<Dict>() {
            while let Some(key) = self.object_or_end(t)? {
                dict.insert(key, self.object(t)?, t)?;
            }
            return Ok(());
        }
        for _ in 0..self.count(false, t)? {
            match (self.object(t)?, container.downcast::<List>(), container.downcast::<Set>()) {
                (item, Some(list), _) => list.push(item, t)?,
                (item, _, Some(set)) => set.add(item, t)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn immutable(&mut self, tag: u8, t: &mut Thread) -> PyResult<Value> {
        Ok(match tag {
            b'N' => Value::NONE,
            b'T' => Value::TRUE,
            b'F' => Value::FALSE,
            b'.' => Value::ELLIPSIS,
            b'S' => exceptions::StopIteration::class().into(),
            b'i' => i32::from_le_bytes(self.array(t)?).into(),
            b'I' => i64::from_le_bytes(self.array(t)?).into(),
            b'l' => self.big_integer(t)?.into(),
            b'f' | b'g' => self.float(tag == b'g', t)?.into(),
            b'x' | b'y' => Value::new(Complex::new(self.float(tag == b'y', t)?, self.float(tag == b'y', t)?)),
            b's' => Bytes::new(&self.counted_bytes(false, t)?)?.into(),
            b'u' | b't' | b'a' | b'A' | b'z' | b'Z' => {
                let bytes = self.counted_bytes(matches!(tag, b'z' | b'Z'), t)?;
                let text = text::decode(&bytes, "utf-8", "surrogatepass", t)?;
                if matches!(tag, b't' | b'A' | b'Z') { Str::intern_from_code(&text).into() } else { text.into() }
            }
            b'(' | b')' | b'>' => {
                let items = self.count(tag == b')', t).and_then(|count| self.objects(count, t))?;
                if tag == b'>' { FrozenSet::from_values(items, t)?.into() } else { Tuple::new(items)?.into() }
            }
            b':' => Slice::new(self.object(t)?, self.object(t)?, self.object(t)?).into(),
            b'r' => {
                let number = self.count(false, t)?;
                self.remembered.get(number).cloned().flatten().ok_or_else(|| bad_data("invalid reference"))?
            }
            CODE_TAG | b'c' if !self.allow_code => return Err(value_error("unmarshalling code objects is disallowed")),
            CODE_TAG if self.array(t)? == pyweft_compiler::FORMAT_VERSION => {
                match Code::from_parts(&self.objects(PARTS.len(), t)?, t) {
                    Err(raised) if raised.is::<exceptions::OverflowError>() => {
                        return Err(bad_data("a number in the code is out of range"));
                    }
                    code => code?.into(),
                }
            }
            CODE_TAG | b'c' => return Err(bad_data("the code is for another implementation or version")),
            _ => return Err(bad_data("unknown type code")),
        })
    }

    fn float(&mut self, is_binary: bool, t: &mut Thread) -> PyResult<f64> {
        if is_binary {
            return self.array(t).map(f64::from_le_bytes);
        }
        String::from_utf8_lossy(&self.counted_bytes(true, t)?).parse().map_err(|_| bad_data("invalid float"))
    }

    fn big_integer(&mut self, t: &mut Thread) -> PyResult<IBig> {
        let count = i32::from_le_bytes(self.array(t)?);
        let bytes = self.take(2 * count.unsigned_abs() as usize, t)?;
        let (digits, _) = bytes.as_chunks::<2>();
        let (mut packed, mut bits, mut bit_count) = (memory::with_capacity(bytes.len() + 1)?, 0_u32, 0);
        for digit in digits.iter().map(|digit| u32::from(u16::from_le_bytes(*digit))) {
            t.poll()?;
            if digit >> DIGIT_BITS != 0 {
                return Err(bad_data("digit out of range in long"));
            }
            (bits, bit_count) = (bits | digit << bit_count, bit_count + DIGIT_BITS);
            while bit_count >= 8 {
                packed.push(bits as u8);
                (bits, bit_count) = (bits >> 8, bit_count - 8);
            }
        }
        if digits.last() == Some(&[0, 0]) {
            return Err(bad_data("unnormalized long data"));
        }
        packed.push(bits as u8);
        memory::check(packed.len())?;
        Ok(IBig::from_parts(if count < 0 { Sign::Negative } else { Sign::Positive }, UBig::from_le_bytes(&packed)))
    }
}
