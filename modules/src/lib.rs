//! The native modules. Internal to pyweft: nothing here is stable.

#![forbid(unsafe_code)]

// Its `format!` survives running out of memory.
#[macro_use(format)]
extern crate pyweft_objects;

mod abc;
mod array;
pub mod atexit;
mod binascii;
mod bisect;
mod builtins;
mod codecs;
mod collections;
pub mod compiling;
mod compression;
mod constants;
mod contextvars;
mod csv;
pub mod debugging;
pub mod descriptors;
mod digests;
mod errno;
mod functools;
mod gc;
mod heapq;
pub mod import;
mod io;
pub mod itertools;
mod json;
pub mod lifecycle;
mod locale;
mod marshal;
mod math;
mod mmap;
mod operator;
mod packing;
pub mod posix;
mod pyweft;
mod queue;
mod random;
mod select;
pub mod signal;
mod socket;
mod sre;
mod string;
pub mod sys;
mod termios;
pub mod threads;
mod time;
mod type_modules;
mod unicodedata;
mod unix;
mod warnings;
mod weakref;
mod zlib;

pub use io::{TextIOWrapper, write_whole};
use pyweft_objects::prelude::*;

/// Fills a new module.
pub type Init = fn(&Ref<Module>, &mut Thread) -> PyResult<()>;

/// Each native module's name, in alphabetical order.
#[rustfmt::skip]
pub const NATIVE_MODULES: &[(&str, Init)] = &[
    ("_abc", abc::init),
    ("_blake2", digests::init_blake2),
    ("_md5", digests::init_md5),
    ("_sha1", digests::init_sha1),
    ("_sha2", digests::init_sha2),
    ("_sha3", digests::init_sha3),
    ("_types", type_modules::init_types),
    ("array", array::init),
    ("atexit", atexit::init),
    ("_bisect", bisect::init),
    ("binascii", binascii::init),
    ("builtins", builtins::init),
    ("cmath", math::complex::init),
    ("_codecs", codecs::init),
    ("_codecs_cn", codecs::multibyte::init),
    ("_codecs_hk", codecs::multibyte::init),
    ("_codecs_iso2022", codecs::multibyte::init),
    ("_codecs_jp", codecs::multibyte::init),
    ("_codecs_kr", codecs::multibyte::init),
    ("_codecs_tw", codecs::multibyte::init),
    ("_coders", compression::init),
    ("_collections", collections::init),
    ("_contextvars", contextvars::init),
    ("_csv", csv::init),
    ("errno", errno::init),
    ("_faulthandler", debugging::faults::init),
    ("fcntl", unix::fcntl::init),
    ("_functools", functools::init),
    ("gc", gc::init),
    ("grp", unix::accounts::init_groups),
    ("_heapq", heapq::init),
    ("_imp", import::imp::init),
    ("_io", io::init),
    ("itertools", itertools::init),
    ("_json", json::init),
    ("_locale", locale::init),
    ("marshal", marshal::init),
    ("math", math::init),
    ("mmap", mmap::init),
    ("_opcode", compiling::opcode::init),
    ("_operator", operator::init),
    ("posix", posix::init),
    ("_posixsubprocess", unix::subprocess::init),
    ("pwd", unix::accounts::init_users),
    ("pyweft", pyweft::init),
    ("_queue", queue::init),
    ("_random", random::init),
    ("resource", unix::resource::init),
    ("select", select::init),
    ("_signal", signal::init),
    ("_socket", socket::init),
    ("_sre", sre::init),
    ("_stretching", digests::init_stretching),
    ("_string", string::init),
    ("_struct", packing::init),
    ("_suggestions", debugging::suggestions::init),
    ("_syntax", compiling::syntax::init),
    ("sys", sys::init),
    ("termios", termios::init),
    ("_thread", threads::init),
    ("time", time::init),
    ("_typing", type_modules::init_typing),
    ("unicodedata", unicodedata::init),
    ("_warnings", warnings::init),
    ("_weakref", weakref::init),
    ("zlib", zlib::init),
];
