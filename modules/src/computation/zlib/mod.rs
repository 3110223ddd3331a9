//! `zlib`.

mod coders;
mod streams;

use pyweft_compression::Error as Fault;
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use crate::computation::binascii::{Checksum, crc32, in_pieces};
use coders::{Deflater, FINISH, Inflater};
use streams::{BufferingDecompressor, Compressor, Decompressor};

/// The release of zlib whose behaviour this module has.
const VERSION: &str = "1.3.1.zlib-rs";

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Zlib::functions(), t)?;
    module.add_class::<Error>(t)?;
    module.add_class::<BufferingDecompressor>(t)?;
    let flushes = ["Z_NO_FLUSH", "Z_PARTIAL_FLUSH", "Z_SYNC_FLUSH", "Z_FULL_FLUSH", "Z_FINISH", "Z_BLOCK", "Z_TREES"];
    let strategies = ["Z_DEFAULT_STRATEGY", "Z_FILTERED", "Z_HUFFMAN_ONLY", "Z_RLE", "Z_FIXED"];
    let levels =
        [("Z_NO_COMPRESSION", 0), ("Z_BEST_SPEED", 1), ("Z_BEST_COMPRESSION", 9), ("Z_DEFAULT_COMPRESSION", -1)];
    let sizes = [("MAX_WBITS", 15), ("DEFLATED", 8), ("DEF_MEM_LEVEL", 8), ("DEF_BUF_SIZE", 16384)];
    for (name, number) in flushes.into_iter().zip(0..).chain(strategies.into_iter().zip(0..)).chain(levels).chain(sizes)
    {
        module.add(name, number, t)?;
    }
    module.add("ZLIB_VERSION", VERSION, t)?;
    module.add("ZLIB_RUNTIME_VERSION", VERSION, t)
}

/// Compressing or decompressing failed.
#[class(name = "error", module = "zlib", base = exceptions::Exception, subclassable)]
struct Error;

fn failure(code: i32, doing: &str, reason: &str) -> Raised {
    let colon = if reason.is_empty() { "" } else { ": " };
    Raised::new::<Error>(format!("Error {code} while {doing}{colon}{reason}"))
}

/// Turns the library's error into an exception that says what was being done.
fn failed_while(doing: &str) -> impl Fn(Fault) -> Raised {
    move |fault| match fault {
        Fault::OutOfMemory => memory_error(),
        Fault::Invalid { code, reason } => failure(code, doing, reason),
    }
}

fn invalid_option() -> Raised {
    value_error("Invalid initialization option")
}

fn dictionary(zdict: Option<&Value>, t: &mut Thread) -> PyResult<Option<Vec<u8>>> {
    let refusal = || type_error("zdict argument must support the buffer protocol");
    zdict.map(|zdict| BytesLike::find(zdict, t)?.ok_or_else(refusal)?.to_vec(t)).transpose()
}

struct Zlib;

#[functions("zlib")]
impl Zlib {
    /// The Adler-32 checksum of the data, continuing from `value`.
    fn adler32(data: BytesLike, value: Option<Checksum>, t: &mut Thread) -> PyResult<u32> {
        let mut sum = value.map_or(1, |value| value.0);
        in_pieces(&data, t, |piece| sum = zlib_rs::adler32::adler32(sum, piece)).map(|()| sum)
    }

    /// The CRC-32 of the data, continuing from `value`.
    fn crc32(data: BytesLike, value: Option<Checksum>, t: &mut Thread) -> PyResult<u32> {
        crc32(&data, value.unwrap_or(Checksum(0)), t)
    }

    /// The data, compressed.
    fn compress(
        data: BytesLike,
        #[named]
        #[default(-1)]
        level: i32,
        #[default(15)] wbits: i32,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        let engine = Deflater::engine(level, wbits, 8, 0).catch::<exceptions::ValueError>()?;
        let mut engine = engine.ok_or_else(|| Raised::new::<Error>("Bad compression level"))?;
        engine.compress(&data.snapshot(t)?, Some(FINISH), t)
    }

    /// The data, decompressed.
    fn decompress(
        data: BytesLike,
        #[named]
        #[default(15)]
        wbits: i32,
        #[default(16384)] bufsize: isize,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        if bufsize < 0 {
            return Err(value_error("bufsize must be non-negative"));
        }
        let engine = Inflater::engine(wbits, None).catch::<exceptions::ValueError>()?;
        let mut engine =
            engine.ok_or_else(|| failure(-2, "preparing to decompress data", "inconsistent stream state"))?;
        let (output, progress) = engine.decompress(&data.snapshot(t)?, usize::MAX, t)?;
        if progress.is_done {
            Ok(output)
        } else {
            Err(failure(-5, "decompressing data", "incomplete or truncated stream"))
        }
    }

    /// An object that compresses data that comes in pieces.
    fn compressobj(
        #[named]
        #[default(-1)]
        level: i32,
        #[default(8)] method: i32,
        #[default(15)] wbits: i32,
        #[rename("memLevel")]
        #[default(8)]
        memory_level: i32,
        #[default(0)] strategy: i32,
        zdict: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        if method != 8 {
            return Err(invalid_option());
        }
        let mut engine = Deflater::engine(level, wbits, memory_level, strategy)?;
        if let Some(dictionary) = dictionary(zdict, t)? {
            engine.coder.set_dictionary(&dictionary)?;
        }
        Ok(Value::new(Compressor::new(engine)))
    }

    /// An object that decompresses data that comes in pieces.
    fn decompressobj(
        #[named]
        #[default(15)]
        wbits: i32,
        zdict: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        Ok(Value::new(Decompressor::new(Inflater::engine(wbits, dictionary(zdict, t)?)?)))
    }
}
