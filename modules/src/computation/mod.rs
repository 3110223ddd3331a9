//! The modules that only compute. They use only `support`, and need no capability.

pub(crate) mod array;
pub(crate) mod binascii;
pub(crate) mod bisect;
pub(crate) mod codecs;
pub(crate) mod collections;
pub(crate) mod compression;
pub(crate) mod csv;
pub(crate) mod decimal;
pub(crate) mod digests;
pub(crate) mod functools;
pub(crate) mod heapq;
pub mod itertools;
pub(crate) mod json;
pub(crate) mod math;
pub(crate) mod operator;
pub(crate) mod pickle;
pub(crate) mod sre;
pub(crate) mod string;
pub(crate) mod r#struct;
pub(crate) mod unicodedata;
pub(crate) mod xml;
pub(crate) mod zlib;
