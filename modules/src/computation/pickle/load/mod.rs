//! Unpickling. A [`Reader`] runs a pickle's opcodes on a stack, and never recurses.

mod containers;
mod input;
mod instances;
mod literals;
mod memo;
mod plain;
mod stack;
mod unpickler;

pub use input::{File, Input};
use memo::Memo;
use pyweft_objects::builtins::{ByteArray, FrozenSet, MemoryView, Set};
use pyweft_objects::prelude::*;
use pyweft_objects::text::CodecName;
use stack::Stack;
pub use unpickler::Unpickler;

use super::{HIGHEST_PROTOCOL, opcodes as op, unpickling_error};

/// The name of an encoding or of an error handler. A default needs no string object.
#[derive(Trace, Clone)]
pub enum Setting {
    Default(&'static str),
    Given(Ref<Str>),
}

impl FromArg<'_> for Setting {
    fn from_arg(value: &Value, site: Site, t: &mut Thread) -> PyResult<Self> {
        CodecName::from_arg(value, site, t)?;
        Ref::from_arg(value, site, t).map(Setting::Given)
    }
}

impl Setting {
    fn to_str(&self) -> PyResult<&str> {
        match self {
            Setting::Default(name) => Ok(name),
            Setting::Given(name) => name.to_str(),
        }
    }
}

#[derive(Trace, Clone)]
pub struct Options {
    fix_imports: bool,
    /// With `errors`, how to decode Python 2's `str`.
    encoding: Setting,
    errors: Setting,
    /// An iterator over the out-of-band buffers.
    buffers: Option<Value>,
}

impl Options {
    pub fn new(
        fix_imports: bool,
        encoding: Setting,
        errors: Setting,
        buffers: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<Options> {
        Ok(Options { fix_imports, encoding, errors, buffers: buffers.map(|buffers| buffers.get_iter(t)).transpose()? })
    }
}

pub struct Reader<'a> {
    input: Input<'a>,
    stack: Stack,
    protocol: u8,
    options: Options,
    /// It is behind a lock because callbacks and other threads can reach an `Unpickler`'s memo.
    memo: &'a Locked<Memo>,
    /// The object whose `find_class` and `persistent_load` to call.
    unpickler: Option<&'a Ref<Unpickler>>,
}

#[cold]
fn invalid_opcode(opcode: u8) -> Raised {
    match opcode {
        b' '..=b'~' if !matches!(opcode, b'\'' | b'\\') => {
            unpickling_error(format!("invalid load key, '{}'.", char::from(opcode)))
        }
        _ => unpickling_error(format!("invalid load key, '\\x{opcode:02x}'.")),
    }
}

impl<'a> Reader<'a> {
    pub fn new(
        input: Input<'a>,
        options: Options,
        memo: &'a Locked<Memo>,
        unpickler: Option<&'a Ref<Unpickler>>,
    ) -> Reader<'a> {
        Reader { input, stack: Stack::new(), protocol: 0, options, memo, unpickler }
    }

    pub fn load(mut self, t: &mut Thread) -> PyResult<Value> {
        self.set_protocol(0, t)?;
        loop {
            t.poll()?;
            match self.input.opcode(t)? {
                op::STOP => break,
                opcode if plain::starts_run(opcode) && self.run_plain(t)? => {}
                opcode => self.run(opcode, t)?,
            }
        }
        self.input.discard_used(t)?;
        self.stack.pop()
    }

    #[inline(always)]
    fn run(&mut self, opcode: u8, t: &mut Thread) -> PyResult<()> {
        let object: Value = match opcode {
            op::NONE => Value::NONE,
            op::NEWTRUE => Value::TRUE,
            op::NEWFALSE => Value::FALSE,
            op::BININT1 => u8::from_le_bytes(self.input.array(t)?).into(),
            op::BININT2 => u16::from_le_bytes(self.input.array(t)?).into(),
            op::BININT => i32::from_le_bytes(self.input.array(t)?).into(),
            op::BINFLOAT => f64::from_be_bytes(self.input.array(t)?).into(),
            op::LONG1 => literals::twos_complement(self.counted::<1>("LONG", t)?)?,
            op::LONG4 => literals::twos_complement(self.signed_counted("LONG", t)?)?,
            op::INT => literals::int_or_bool(self.input.line(t)?, t)?,
            op::LONG => literals::long(self.input.line(t)?, t)?,
            op::FLOAT => literals::float(self.input.line(t)?, t)?,

            op::SHORT_BINUNICODE => literals::utf8(self.counted::<1>("BINUNICODE", t)?, t)?,
            op::BINUNICODE => literals::utf8(self.counted::<4>("BINUNICODE", t)?, t)?,
            op::BINUNICODE8 => literals::utf8(self.counted::<8>("BINUNICODE", t)?, t)?,
            op::UNICODE => literals::escaped_text(self.input.line(t)?, t)?,
            op::SHORT_BINBYTES => Bytes::new(self.counted::<1>("BINBYTES", t)?)?.into(),
            op::BINBYTES => Bytes::new(self.counted::<4>("BINBYTES", t)?)?.into(),
            op::BINBYTES8 => Bytes::new(self.counted::<8>("BINBYTES", t)?)?.into(),
            op::BYTEARRAY8 => ByteArray::from_slice(self.counted::<8>("BYTEARRAY8", t)?)?.into(),
            op::SHORT_BINSTRING | op::BINSTRING | op::STRING => self.python2_str(opcode, t)?,
            op::NEXT_BUFFER => self.next_buffer(t)?,
            op::READONLY_BUFFER => read_only(self.stack.pop()?, t)?,

            op::EMPTY_TUPLE => Tuple::empty().into(),
            op::TUPLE1 | op::TUPLE2 | op::TUPLE3 => {
                let start = self.stack.last(usize::from(opcode - op::TUPLE1) + 1)?;
                Tuple::new(self.stack.drain(start))?.into()
            }
            op::TUPLE => Tuple::new(self.stack.drain_marked()?)?.into(),
            op::EMPTY_LIST => List::empty().into(),
            op::LIST => List::new(self.stack.drain_marked()?)?.into(),
            op::APPEND => return self.append(self.stack.last(1)?, t),
            op::APPENDS => return self.stack.pop_mark().and_then(|start| self.append(start, t)),
            op::EMPTY_DICT => Dict::new().into(),
            op::DICT => self.marked_dict(t)?,
            op::SETITEM => return self.set_items(self.stack.last(2)?, t),
            op::SETITEMS => return self.stack.pop_mark().and_then(|start| self.set_items(start, t)),
            op::EMPTY_SET => Set::new().into(),
            op::ADDITEMS => return self.add_items(t),
            op::FROZENSET => {
                let items = self.stack.drain_marked()?;
                FrozenSet::from_values(memory::collect(items.len(), items)?, t)?.into()
            }

            op::MARK => return self.stack.push_mark(),
            op::POP => return self.stack.discard(),
            op::POP_MARK => return self.stack.drain_marked().map(drop),
            op::DUP => self.stack.top()?.clone(),

            op::MEMOIZE => return self.memo.update(self.stack.top()?.clone(), t, Memo::push),
            op::BINPUT => return self.size::<1>(t).and_then(|index| self.put(index, t)),
            op::LONG_BINPUT => return self.size::<4>(t).and_then(|index| self.put(index, t)),
            op::PUT => {
                let index = usize::try_from(literals::index(self.input.line(t)?, t)?);
                return self.put(index.map_err(|_| value_error("negative PUT argument"))?, t);
            }
            op::BINGET => self.size::<1>(t).and_then(|index| self.get(index, t))?,
            op::LONG_BINGET => self.size::<4>(t).and_then(|index| self.get(index, t))?,
            op::GET => {
                let index = literals::index(self.input.line(t)?, t)?;
                self.get(index.cast_unsigned(), t)?
            }

            op::GLOBAL => self.named_global("utf-8", t)?,
            op::STACK_GLOBAL => self.stack_global(t)?,
            op::EXT1 => self.size::<1>(t).and_then(|code| self.extension(code as i32, t))?,
            op::EXT2 => self.size::<2>(t).and_then(|code| self.extension(code as i32, t))?,
            op::EXT4 => self.input.array(t).and_then(|code| self.extension(i32::from_le_bytes(code), t))?,
            op::PERSID | op::BINPERSID => self.persistent(opcode, t)?,
            op::REDUCE => self.reduce(t)?,
            op::NEWOBJ | op::NEWOBJ_EX => self.new_object(opcode == op::NEWOBJ_EX, t)?,
            op::INST | op::OBJ => self.old_style_instance(opcode, t)?,
            op::BUILD => return self.build(t),

            op::PROTO => return self.input.array(t).and_then(|[protocol]| self.set_protocol(protocol, t)),
            op::FRAME => return self.start_frame(t),
            _ => return Err(invalid_opcode(opcode)),
        };
        self.stack.push(object)
    }

    /// An unsigned number of `N` bytes.
    #[inline(always)]
    fn size<const N: usize>(&mut self, t: &mut Thread) -> PyResult<usize> {
        let mut bytes = [0; 8];
        bytes[..N].copy_from_slice(self.input.take(N, t)?);
        Ok(usize::try_from(u64::from_le_bytes(bytes)).unwrap_or(usize::MAX))
    }

    /// The data after a length of `N` bytes.
    #[inline(always)]
    fn counted<const N: usize>(&mut self, opcode: &str, t: &mut Thread) -> PyResult<&[u8]> {
        let length = self.size::<N>(t)?;
        if isize::try_from(length).is_err() {
            return Err(overflow_error(format!("{opcode} exceeds system's maximum size of {} bytes", isize::MAX)));
        }
        self.input.take(length, t)
    }

    fn signed_counted(&mut self, opcode: &str, t: &mut Thread) -> PyResult<&[u8]> {
        match usize::try_from(i32::from_le_bytes(self.input.array(t)?)) {
            Ok(length) => self.input.take(length, t),
            Err(_) => Err(unpickling_error(format!("{opcode} pickle has negative byte count"))),
        }
    }

    fn start_frame(&mut self, t: &mut Thread) -> PyResult<()> {
        let length = self.size::<8>(t)?;
        if isize::try_from(length).is_err() {
            return Err(overflow_error(format!("FRAME length exceeds system's maximum of {} bytes", isize::MAX)));
        }
        self.input.enter_frame(length, t)
    }

    fn set_protocol(&mut self, protocol: u8, t: &mut Thread) -> PyResult<()> {
        if protocol > HIGHEST_PROTOCOL {
            return Err(value_error(format!("unsupported pickle protocol: {protocol}")));
        }
        self.protocol = protocol;
        if let Some(unpickler) = self.unpickler {
            unpickler.set_protocol(protocol, t);
        }
        Ok(())
    }

    #[inline]
    fn put(&mut self, index: usize, t: &mut Thread) -> PyResult<()> {
        self.memo.update(self.stack.top()?.clone(), t, move |memo, object| memo.insert(index, object))
    }

    #[inline]
    fn get(&mut self, index: usize, t: &mut Thread) -> PyResult<Value> {
        let found = self.memo.lock(t).get(index);
        found.ok_or_else(|| unpickling_error(format!("Memo value not found at index {}", index.cast_signed())))
    }

    fn next_buffer(&mut self, t: &mut Thread) -> PyResult<Value> {
        let Some(buffers) = &self.options.buffers else {
            return Err(unpickling_error(
                "pickle stream refers to out-of-band data but no *buffers* argument was given",
            ));
        };
        buffers.next_item(t)?.ok_or_else(|| unpickling_error("not enough out-of-band buffers"))
    }
}

/// The buffer itself if it cannot be written to, and otherwise a view that cannot.
fn read_only(buffer: Value, t: &mut Thread) -> PyResult<Value> {
    let mut export = MemoryView::of(&buffer, t)?.current(t)?;
    Ok(if std::mem::replace(&mut export.is_read_only, true) { buffer } else { MemoryView::new(export).into() })
}
