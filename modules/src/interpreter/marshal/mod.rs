//! `marshal`. Data has CPython's format. Code has pyweft's own, and is verified when it is loaded.

mod read;
mod write;

use pyweft_compiler::FORMAT_VERSION;
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;
use read::{Input, Reader};
use write::Writer;

use crate::support::{audit, is_audited};

/// Starts a cached module. It has room for only part of the compiler's version, so each code object also has the whole.
pub const MAGIC_NUMBER: u32 = u32::from_le_bytes([FORMAT_VERSION[0], FORMAT_VERSION[1], b'\r', b'\n']);

const VERSION: i32 = 5;
const MAX_DEPTH: usize = 2000;
/// Set in a tag if later data may refer back to the object.
const REMEMBERED: u8 = 0x80;
/// CPython's code has another tag, and is refused.
const CODE_TAG: u8 = b'w';
const DIGIT_BITS: usize = 15;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add("version", VERSION, t)?;
    module.add_functions(Marshal::functions(), t)
}

struct Marshal;

#[functions("marshal")]
impl Marshal {
    /// Give the bytes that stand for `value`.
    fn dumps(
        value: &Value,
        #[default(VERSION)]
        #[shown("5")]
        version: i32,
        #[keyword_only]
        #[default(true)]
        allow_code: bool,
        t: &mut Thread,
    ) -> PyResult<Vec<u8>> {
        audit("marshal.dumps", &[value.clone(), version.into()], t)?;
        Writer::new(version, allow_code).finish(value, t)
    }

    /// Write `value` to a binary file.
    fn dump(
        value: &Value,
        file: &Value,
        #[default(VERSION)]
        #[shown("5")]
        version: i32,
        #[keyword_only]
        #[default(true)]
        allow_code: bool,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let bytes = Bytes::new(&Self::dumps(value, version, allow_code, t)?)?;
        file.call_method(name!("write"), &[bytes.into()], t)
    }

    /// Give the value that `bytes` start with.
    fn loads(
        bytes: BytesLike,
        #[keyword_only]
        #[default(true)]
        allow_code: bool,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let bytes = bytes.snapshot(t)?;
        if is_audited(t) {
            audit("marshal.loads", &[Bytes::new(&bytes)?.into()], t)?;
        }
        Reader::new(Input::Bytes(&bytes), allow_code).object(t)
    }

    /// Read one value from a binary file.
    fn load(
        file: &Value,
        #[keyword_only]
        #[default(true)]
        allow_code: bool,
        t: &mut Thread,
    ) -> PyResult<Value> {
        audit("marshal.load", &[], t)?;
        Reader::new(Input::File(file), allow_code).object(t)
    }
}
