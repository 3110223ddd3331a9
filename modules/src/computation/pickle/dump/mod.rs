//! Pickling. A [`Writer`] chooses how each object is saved, and writes the same bytes as CPython's pickler.

mod containers;
mod globals;
mod memo;
mod output;
mod pickler;
mod reduction;
mod scalars;

use foldhash::HashSet;
use memo::Memo;
use output::Output;
pub use pickler::Pickler;
use pyweft_objects::builtins::{ByteArray, FrozenSet, Set};
use pyweft_objects::prelude::*;

use super::buffer::PickleBuffer;
use super::{HIGHEST_PROTOCOL, opcodes as op, pickling_error};

#[derive(Trace, Clone, Default)]
pub struct Options {
    protocol: u8,
    /// False for protocol 0, which is text.
    is_binary: bool,
    /// Whether to do without the memo.
    is_fast: bool,
    fix_imports: bool,
    /// The file's `write` method.
    write: Option<Value>,
    buffer_callback: Option<Value>,
    persistent_id: Option<Value>,
    reducer_override: Option<Value>,
    dispatch_table: Option<Value>,
}

impl Options {
    pub fn new(protocol: Option<i64>, fix_imports: bool, buffer_callback: Option<Value>) -> PyResult<Options> {
        let protocol = match protocol {
            None | Some(..0) => HIGHEST_PROTOCOL,
            Some(protocol) if protocol <= HIGHEST_PROTOCOL.into() => protocol as u8,
            Some(_) => return Err(value_error(format!("pickle protocol must be <= {HIGHEST_PROTOCOL}"))),
        };
        if buffer_callback.is_some() && protocol < 5 {
            return Err(value_error("buffer_callback needs protocol >= 5"));
        }
        let fix_imports = fix_imports && protocol < 3;
        Ok(Options { protocol, is_binary: protocol > 0, fix_imports, buffer_callback, ..Options::default() })
    }

    pub fn writing_to(mut self, file: &Value, t: &mut Thread) -> PyResult<Options> {
        let write = file.find_attr(name!("write"), t)?;
        self.write = Some(write.ok_or_else(|| type_error("file must have a 'write' attribute"))?);
        Ok(self)
    }
}

pub struct Writer<'a> {
    options: Options,
    out: Output,
    /// It is behind a lock because callbacks and other threads can reach a `Pickler`'s memo.
    memo: &'a Locked<Memo>,
    /// The containers that are being saved, if there is no memo to end a cycle.
    open: Option<HashSet<usize>>,
    /// Whether the options allow `save_short_str`.
    has_short_strings: bool,
}

/// Adds a note that says which part of `object` was being saved.
#[cold]
fn noted(raised: Raised, object: &Value, part: &str, t: &mut Thread) -> Raised {
    if raised.exception().is_interrupt() {
        return raised;
    }
    raised.with_note(format!("when serializing {} {part}", object.class().dotted_name()), t)
}

impl<'a> Writer<'a> {
    pub fn new(mut options: Options, memo: &'a Locked<Memo>) -> Writer<'a> {
        let (out, open) = (Output::new(options.write.take()), options.is_fast.then(HashSet::default));
        let has_short_strings = options.protocol >= 4 && options.is_binary && !options.is_fast;
        Writer { options, out, memo, open, has_short_strings }
    }

    /// Returns the pickle, or nothing if it went to a file.
    pub fn dump(mut self, object: &Value, t: &mut Thread) -> PyResult<Vec<u8>> {
        self.out.start(self.options.protocol)?;
        self.save(object, t)?;
        self.out.opcode(op::STOP)?;
        self.out.finish(t)
    }

    /// The commonest items are saved here, inside the loop of their container.
    #[inline(always)]
    fn save(&mut self, object: &Value, t: &mut Thread) -> PyResult<()> {
        t.poll()?;
        self.out.end_full_frame(t)?;
        if self.options.persistent_id.is_some() && self.save_persistent_id(object, t)? {
            return Ok(());
        }
        if let Some(number) = object.as_small_int() {
            return self.save_small_int(number, t);
        }
        match object.exact::<Str>() {
            Some(text) if self.has_short_strings && text.as_bytes().len() <= 0xff => self.save_short_str(text, t),
            _ => self.save_contents(object, t),
        }
    }

    /// Returns whether the object has a persistent id.
    fn save_persistent_id(&mut self, object: &Value, t: &mut Thread) -> PyResult<bool> {
        let Some(hook) = &self.options.persistent_id else { return Ok(false) };
        let Some(id) = hook.call1(object, t)?.unless_none() else { return Ok(false) };
        if self.options.is_binary {
            self.save_contents(&id, t)?;
            return self.out.opcode(op::BINPERSID).map(|()| true);
        }
        let id = id.str(t)?;
        if !id.is_ascii() {
            return Err(pickling_error("persistent IDs in protocol 0 must be ASCII strings"));
        }
        self.out.line(op::PERSID, id.as_bytes()).map(|()| true)
    }

    #[inline(never)]
    fn save_contents(&mut self, object: &Value, t: &mut Thread) -> PyResult<()> {
        if let Some(text) = object.exact::<Str>() {
            return if self.recall(object, t)? { Ok(()) } else { self.save_str(text, t) };
        } else if object.is_none() {
            return self.out.opcode(op::NONE);
        } else if let Some(flag) = object.as_bool() {
            return self.save_bool(flag);
        } else if let Some(number) = object.as_float().filter(|_| object.is_exactly::<Float>()) {
            return self.save_float(number);
        } else if object.is_exactly::<Int>() {
            return self.save_int(object, t);
        } else if self.recall(object, t)? {
            return Ok(());
        }
        t.check_stack(" while pickling an object")?;
        if let Some(dict) = object.exact::<Dict>() {
            self.refusing_cycles(object, |writer| writer.save_dict(dict, t))
        } else if let Some(list) = object.exact::<List>() {
            self.refusing_cycles(object, |writer| writer.save_list(list, t))
        } else if let Some(tuple) = object.exact::<Tuple>() {
            self.save_tuple(tuple, t)
        } else if let Some(bytes) = object.exact::<Bytes>() {
            self.save_bytes(bytes, t)
        } else if let Some(set) = object.exact::<Set>() {
            self.refusing_cycles(object, |writer| writer.save_set(set, t))
        } else if let Some(set) = object.exact::<FrozenSet>() {
            self.refusing_cycles(object, |writer| writer.save_frozen_set(set, t))
        } else if let Some(array) = object.exact::<ByteArray>() {
            self.save_byte_array(array, t)
        } else if let Some(buffer) = object.exact::<PickleBuffer>() {
            self.save_buffer(buffer, t)
        } else {
            self.save_other(object, t)
        }
    }

    #[inline]
    fn refusing_cycles(&mut self, container: &Value, save: impl FnOnce(&mut Self) -> PyResult<()>) -> PyResult<()> {
        if self.open.as_mut().is_some_and(|open| !open.insert(container.id())) {
            let (class, address) = (container.type_name(), container.id());
            return Err(value_error(format!(
                "fast mode: can't pickle cyclic objects including object type {class} at {address:#x}"
            )));
        }
        save(self)?;
        if let Some(open) = &mut self.open {
            open.remove(&container.id());
        }
        Ok(())
    }
}
