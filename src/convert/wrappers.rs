//! Wrappers for the Rust types that serde cannot tell from a list or a struct.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Bytes that Python receives as `bytes`. A bare `Vec<u8>` or `&[u8]` becomes a `list`, as any other `Vec` does.
///
/// It is read from `bytes`, a `bytearray` or a `memoryview`.
///
/// ```
/// use pyweft::Bytes;
///
/// let zlib = pyweft::Interpreter::new()?.import("zlib")?;
/// let packed: Bytes = zlib.call_method("compress", (Bytes(b"banana"),)).run()?;
/// let unpacked: Vec<u8> = zlib.call_method("decompress", (&packed,)).run()?;
/// assert_eq!(unpacked, b"banana");
/// # Ok::<(), pyweft::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes<B = Vec<u8>>(pub B);

impl<B: AsRef<[u8]>> Deref for Bytes<B> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_ref()
    }
}

impl<B: AsRef<[u8]>> AsRef<[u8]> for Bytes<B> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Bytes {
        Bytes(bytes)
    }
}

impl From<Bytes> for Vec<u8> {
    fn from(bytes: Bytes) -> Vec<u8> {
        bytes.0
    }
}

impl<B: AsRef<[u8]>> Serialize for Bytes<B> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        deserializer.deserialize_byte_buf(BytesVisitor).map(Bytes)
    }
}

struct BytesVisitor;

impl<'de> Visitor<'de> for BytesVisitor {
    type Value = Vec<u8>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("bytes")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.to_vec())
    }

    fn visit_byte_buf<E: de::Error>(self, bytes: Vec<u8>) -> Result<Vec<u8>, E> {
        Ok(bytes)
    }

    /// JSON writes bytes as an array.
    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<u8>, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
    }
}

/// A `Duration` that Python receives as a `timedelta`, cut to whole microseconds.
///
/// A bare `Duration` becomes a `dict` of `secs` and `nanos`, as any other struct does. Both are read from a `timedelta`.
///
/// ```
/// use std::time::Duration;
///
/// let rules = pyweft::Interpreter::new()?.load("rules.py", "def backoff(delay): return delay * 1.5")?;
/// let next: Duration = rules.function("backoff")?.call((pyweft::Timedelta(Duration::from_secs(2)),)).run()?;
/// assert_eq!(next, Duration::from_secs(3));
/// # Ok::<(), pyweft::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename = "pyweft::Timedelta")]
pub struct Timedelta(pub Duration);

/// The name under which serde shows a [`Timedelta`].
pub(super) const TIMEDELTA: &str = "pyweft::Timedelta";

impl From<Duration> for Timedelta {
    fn from(duration: Duration) -> Timedelta {
        Timedelta(duration)
    }
}

impl From<Timedelta> for Duration {
    fn from(timedelta: Timedelta) -> Duration {
        timedelta.0
    }
}
