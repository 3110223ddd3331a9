//! Code that others refer to, which need not be decoded until it is looked at.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Code;

type Decode = fn(&'static [u8]) -> Code;

/// Most functions of an imported module are never called, so the embedded library leaves them encoded.
#[derive(Clone, Debug)]
pub struct SharedCode {
    code: OnceLock<Arc<Code>>,
    source: Option<(Decode, &'static [u8])>,
}

impl SharedCode {
    pub fn encoded(bytes: &'static [u8], decode: Decode) -> SharedCode {
        SharedCode { code: OnceLock::new(), source: Some((decode, bytes)) }
    }

    /// The code, unless it has yet to be decoded.
    pub fn decoded(&self) -> Option<&Code> {
        self.code.get().map(|code| &**code)
    }
}

impl From<Arc<Code>> for SharedCode {
    fn from(code: Arc<Code>) -> SharedCode {
        SharedCode { code: code.into(), source: None }
    }
}

impl Deref for SharedCode {
    type Target = Arc<Code>;

    #[inline(always)]
    fn deref(&self) -> &Arc<Code> {
        self.code.get_or_init(|| {
            let (decode, bytes) = self.source.expect("it has code or a source");
            Arc::new(decode(bytes))
        })
    }
}

impl PartialEq for SharedCode {
    fn eq(&self, other: &SharedCode) -> bool {
        **self == **other
    }
}

impl Serialize for SharedCode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Code::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for SharedCode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<SharedCode, D::Error> {
        Arc::<Code>::deserialize(deserializer).map(SharedCode::from)
    }
}
