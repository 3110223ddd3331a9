//! Saving numbers, text and bytes.

use pyweft_objects::builtins::{ByteArray, BytesLike, float_repr, huge, int_literal};
use pyweft_objects::prelude::*;
use pyweft_objects::text::codecs::decode_latin1;

use super::{PickleBuffer, Writer, op, pickling_error};

/// Two's complement without the high bytes that only repeat the sign.
fn shortest(mut bytes: &[u8]) -> &[u8] {
    while let [.., 0..0x80, 0] | [.., 0x80..=0xff, 0xff] = bytes {
        bytes = &bytes[..bytes.len() - 1];
    }
    bytes
}

impl Writer<'_> {
    pub(super) fn save_bool(&mut self, flag: bool) -> PyResult<()> {
        match self.options.protocol {
            2.. => self.out.opcode(if flag { op::NEWTRUE } else { op::NEWFALSE }),
            _ => self.out.line(op::INT, if flag { b"01" } else { b"00" }),
        }
    }

    #[inline(always)]
    pub(super) fn save_small_int(&mut self, number: i64, t: &mut Thread) -> PyResult<()> {
        match i32::try_from(number).ok().filter(|_| self.options.is_binary) {
            Some(0..=0xff) => self.out.instruction(op::BININT1, [number as u8]),
            Some(0x100..=0xffff) => self.out.instruction(op::BININT2, (number as u16).to_le_bytes()),
            Some(number) => self.out.instruction(op::BININT, number.to_le_bytes()),
            None => self.save_unsized_int(number, t),
        }
    }

    /// Saves a number that no opcode of a fixed size can hold.
    fn save_unsized_int(&mut self, number: i64, t: &mut Thread) -> PyResult<()> {
        match i32::try_from(number) {
            Ok(_) => self.out.line(op::INT, number.to_string().as_bytes()),
            Err(_) if self.options.protocol >= 2 => self.save_twos_complement(&number.to_le_bytes()),
            Err(_) => self.save_decimal(&number.into(), t),
        }
    }

    pub(super) fn save_int(&mut self, number: &Value, t: &mut Thread) -> PyResult<()> {
        if let Some(number) = number.as_i64() {
            return self.save_small_int(number, t);
        }
        let number = number.to_big(t)?;
        if self.options.protocol < 2 {
            return self.save_decimal(&number, t);
        }
        huge::check_copies(2, &[&number])?;
        let is_negative = number < IBig::ZERO;
        let bits = if is_negative { !number } else { number };
        let words = bits.as_sign_words().1;
        let mut bytes = memory::with_capacity(size_of_val(words) + size_of::<dashu_int::Word>())?;
        for word in words.iter().chain(&[0]) {
            t.poll()?;
            bytes.extend_from_slice(&(if is_negative { !word } else { *word }).to_le_bytes());
        }
        self.save_twos_complement(&bytes)
    }

    fn save_twos_complement(&mut self, bytes: &[u8]) -> PyResult<()> {
        let bytes = shortest(bytes);
        match (u8::try_from(bytes.len()), i32::try_from(bytes.len())) {
            (Ok(length), _) => self.out.instruction(op::LONG1, [length])?,
            (_, Ok(length)) => self.out.instruction(op::LONG4, length.to_le_bytes())?,
            _ => return Err(overflow_error("int too large to pickle")),
        }
        self.out.raw(bytes)
    }

    fn save_decimal(&mut self, number: &IBig, t: &mut Thread) -> PyResult<()> {
        self.out.opcode(op::LONG)?;
        self.out.raw(int_literal(number, 10, t)?.as_bytes())?;
        self.out.raw(b"L\n")
    }

    pub(super) fn save_float(&mut self, number: f64) -> PyResult<()> {
        if self.options.is_binary {
            return self.out.instruction(op::BINFLOAT, number.to_be_bytes());
        }
        self.out.line(op::FLOAT, float_repr(number).as_bytes())
    }

    #[inline]
    pub(super) fn save_str(&mut self, text: &Ref<Str>, t: &mut Thread) -> PyResult<()> {
        // A string is stored as UTF-8 with its surrogates passed through, which is what the format wants.
        let (bytes, has_all_sizes) = (text.as_bytes(), self.options.protocol >= 4);
        match bytes.len() {
            _ if !self.options.is_binary => self.save_escaped(text.as_text(), t)?,
            0..=0xff if has_all_sizes => self.out.counted::<1>(op::SHORT_BINUNICODE, bytes, None, t)?,
            0..=0xffff_ffff => self.out.counted::<4>(op::BINUNICODE, bytes, None, t)?,
            _ if has_all_sizes => self.out.counted::<8>(op::BINUNICODE8, bytes, None, t)?,
            _ => {
                return Err(overflow_error(
                    "serializing a string larger than 4 GiB requires pickle protocol 4 or higher",
                ));
            }
        }
        self.memoize(text.as_value(), t)
    }

    /// As `raw-unicode-escape`, and also escapes what could end the line or the file.
    fn save_escaped(&mut self, text: Text<'_>, t: &mut Thread) -> PyResult<()> {
        self.out.opcode(op::UNICODE)?;
        for code in text.chars() {
            t.poll()?;
            match u8::try_from(code) {
                Ok(byte) if !b"\\\0\n\r\x1a".contains(&byte) => self.out.raw(&[byte])?,
                _ if code > 0xffff => self.out.raw(format!("\\U{code:08x}").as_bytes())?,
                _ => self.out.raw(format!("\\u{code:04x}").as_bytes())?,
            }
        }
        self.out.raw(b"\n")
    }

    pub(super) fn save_bytes(&mut self, bytes: &Ref<Bytes>, t: &mut Thread) -> PyResult<()> {
        let (object, data) = (bytes.as_value(), bytes.as_bytes());
        if self.options.protocol >= 3 {
            self.write_bytes(data, Some(bytes), t)?;
            self.memoize(object, t)
        } else if data.is_empty() {
            self.save_call(object, Bytes::class().as_value(), Tuple::empty(), t)
        } else {
            // Python 2 has no opcode for bytes, and reads this call as its `str`.
            let args = Tuple::of([decode_latin1(data, t)?.into(), name!("latin1").into()]);
            self.save_call(object, &t.import_from("_codecs", "encode")?, args, t)
        }
    }

    fn write_bytes(&mut self, data: &[u8], whole: Option<&Ref<Bytes>>, t: &mut Thread) -> PyResult<()> {
        match data.len() {
            0..=0xff => self.out.counted::<1>(op::SHORT_BINBYTES, data, whole, t),
            0x100..=0xffff_ffff => self.out.counted::<4>(op::BINBYTES, data, whole, t),
            _ if self.options.protocol >= 4 => self.out.counted::<8>(op::BINBYTES8, data, whole, t),
            _ => {
                Err(overflow_error("serializing a bytes object larger than 4 GiB requires pickle protocol 4 or higher"))
            }
        }
    }

    pub(super) fn save_byte_array(&mut self, array: &Ref<ByteArray>, t: &mut Thread) -> PyResult<()> {
        // The copy keeps the length and the data in step, whatever other threads do to the array.
        let copy = Bytes::new(&array.lock(t))?;
        if self.options.protocol >= 5 {
            self.out.counted::<8>(op::BYTEARRAY8, copy.as_bytes(), Some(&copy), t)?;
            return self.memoize(array.as_value(), t);
        }
        let args = if copy.as_bytes().is_empty() { Tuple::empty() } else { Tuple::of([copy.into()]) };
        self.save_call(array.as_value(), ByteArray::class().as_value(), args, t)
    }

    pub(super) fn save_buffer(&mut self, buffer: &Ref<PickleBuffer>, t: &mut Thread) -> PyResult<()> {
        if self.options.protocol < 5 {
            return Err(pickling_error("PickleBuffer can only be pickled with protocol >= 5"));
        }
        let Some(export) = buffer.flattened(t)? else {
            return Err(pickling_error("PickleBuffer can not be pickled when pointing to a non-contiguous buffer"));
        };
        if let Some(callback) = &self.options.buffer_callback
            && !callback.call1(buffer.as_value(), t)?.is_true(t)?
        {
            self.out.opcode(op::NEXT_BUFFER)?;
            return if export.is_read_only { self.out.opcode(op::READONLY_BUFFER) } else { Ok(()) };
        }
        if export.is_read_only {
            self.write_bytes(&BytesLike::from(export).snapshot(t)?, None, t)?;
        } else {
            let copy = export.to_bytes(t)?;
            self.out.counted::<8>(op::BYTEARRAY8, copy.as_bytes(), Some(&copy), t)?;
        }
        self.memoize(buffer.as_value(), t)
    }
}
