//! The native modules. Internal to pyweft: nothing here is stable.
//!
//! They are in four groups, and `tests/layers.rs` keeps these free of cycles:
//!
//! ```text
//! interpreter --> os ----------> support
//!             \-> computation -/
//! ```

#![forbid(unsafe_code)]

// Its `format!` survives running out of memory.
#[macro_use(format)]
extern crate pyweft_objects;

pub mod computation;
pub mod interpreter;
pub mod os;
pub mod support;

pub use computation::collections::deque_latch;
pub use os::io::{TextIOWrapper, write_whole};
use pyweft_objects::prelude::*;

/// Fills a new module.
pub type Init = fn(&Ref<Module>, &mut Thread) -> PyResult<()>;

/// Each native module's name, in alphabetical order.
#[rustfmt::skip]
pub const NATIVE_MODULES: &[(&str, Init)] = &[
    ("_abc", interpreter::abc::init),
    ("_blake2", computation::digests::init_blake2),
    ("_md5", computation::digests::init_md5),
    ("_sha1", computation::digests::init_sha1),
    ("_sha2", computation::digests::init_sha2),
    ("_sha3", computation::digests::init_sha3),
    ("_types", interpreter::type_modules::init_types),
    ("array", computation::array::init),
    ("_asyncio", interpreter::asyncio::init),
    ("atexit", interpreter::atexit::init),
    ("_bisect", computation::bisect::init),
    ("binascii", computation::binascii::init),
    ("builtins", interpreter::builtins::init),
    #[cfg(feature = "ctypes")]
    ("_cdata", os::ctypes::init),
    ("_bz2", computation::compression::bzip::init),
    ("cmath", computation::math::complex::init),
    ("_codecs", computation::codecs::init),
    ("_codecs_cn", computation::codecs::multibyte::init),
    ("_codecs_hk", computation::codecs::multibyte::init),
    ("_codecs_iso2022", computation::codecs::multibyte::init),
    ("_codecs_jp", computation::codecs::multibyte::init),
    ("_codecs_kr", computation::codecs::multibyte::init),
    ("_codecs_tw", computation::codecs::multibyte::init),
    ("_collections", computation::collections::init),
    ("_contextvars", interpreter::contextvars::init),
    ("_csv", computation::csv::init),
    ("_elementtree", computation::xml::etree::init),
    ("_datetime", os::datetime::init),
    ("_decimal", computation::decimal::init),
    ("errno", os::errno::init),
    ("_faulthandler", interpreter::debugging::faults::init),
    ("fcntl", os::unix::fcntl::init),
    ("_functools", computation::functools::init),
    ("gc", interpreter::gc::init),
    ("grp", os::unix::accounts::init_groups),
    ("_heapq", computation::heapq::init),
    ("_hmac", computation::digests::init_hmac),
    ("_imp", interpreter::import::imp::init),
    ("_io", os::io::init),
    ("itertools", computation::itertools::init),
    ("_json", computation::json::init),
    ("_locale", os::locale::init),
    ("_lzma", computation::compression::lzma::init),
    ("_lsprof", interpreter::debugging::lsprof::init),
    ("marshal", interpreter::marshal::init),
    ("math", computation::math::init),
    ("mmap", os::mmap::init),
    ("_multibytecodec", computation::codecs::multibyte::init_classes),
    ("_multiprocessing", os::unix::multiprocessing::init),
    ("_opcode", interpreter::compiling::opcode::init),
    ("_operator", computation::operator::init),
    ("_pickle", computation::pickle::init),
    ("posix", os::posix::init),
    ("_posixshmem", os::unix::multiprocessing::init_shared_memory),
    ("_posixsubprocess", os::unix::subprocess::init),
    ("pwd", os::unix::accounts::init_users),
    ("pyexpat", computation::xml::expat::init),
    ("pyweft", interpreter::pyweft::init),
    ("_queue", interpreter::queue::init),
    ("_random", os::random::init),
    ("resource", os::unix::resource::init),
    ("select", os::select::init),
    ("_signal", os::signal::init),
    ("_socket", os::socket::init),
    #[cfg(feature = "sqlite")]
    ("_sqlite3", os::sqlite::init),
    ("_sre", computation::sre::init),
    #[cfg(feature = "tls")]
    ("_ssl", os::ssl::init),
    ("_stretching", computation::digests::init_stretching),
    ("_string", computation::string::init),
    ("_struct", computation::r#struct::init),
    ("_suggestions", interpreter::debugging::suggestions::init),
    ("_syntax", interpreter::compiling::syntax::init),
    ("sys", interpreter::sys::init),
    ("termios", os::termios::init),
    ("_thread", interpreter::threads::init),
    ("time", os::time::init),
    ("_typing", interpreter::type_modules::init_typing),
    ("unicodedata", computation::unicodedata::init),
    ("_warnings", interpreter::warnings::init),
    ("_weakref", interpreter::weakref::init),
    ("zlib", computation::zlib::init),
    #[cfg(feature = "zstd")]
    ("_zstd", computation::compression::zstd::init),
];
