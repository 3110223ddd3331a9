//! `_hmac`: message authentication codes over the built-in digests, as RFC 2104 defines them.

use pyweft_objects::builtins::{BytesLike, to_hex};
use pyweft_objects::exceptions::ValueError;
use pyweft_objects::prelude::*;

use super::{Algorithm, Digest};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<Hmac>(t)?;
    module.add_class::<UnknownHashError>(t)?;
    module.add_functions(Functions::functions(), t)?;
    module.add_functions(Shorthands::functions(), t)
}

/// There is no built-in digest with that name.
#[class(module = "_hmac", base = ValueError, subclassable)]
struct UnknownHashError;

/// The inner and the outer digest, each having absorbed its padded key. `digest` must be blank, and is used up.
pub(super) fn keyed(digest: &Digest, key: &BytesLike, t: &mut Thread) -> PyResult<[Box<dyn Algorithm>; 2]> {
    let blank = digest.progress.lock(t).0.duplicate();
    let mut key = key.to_vec(t)?;
    if key.len() > digest.block_size {
        digest.update(Bytes::new(&key)?.as_value(), t)?;
        key = digest.digest(None, t)?;
    }
    key.resize(digest.block_size, 0);
    Ok([0x36, 0x5c].map(|pad| {
        let mut state = blank.duplicate();
        state.absorb(&key.iter().map(|byte| byte ^ pad).collect::<Vec<_>>());
        state
    }))
}

/// The code of the bytes that it has been given so far.
#[derive(Trace)]
#[class(name = "HMAC", module = "_hmac", methods)]
struct Hmac {
    inner: Digest,
    #[trace(skip, copy = super::copy_algorithm)]
    outer: Box<dyn Algorithm>,
}

impl Hmac {
    fn start(key: &BytesLike, name: &Value, t: &mut Thread) -> PyResult<Hmac> {
        let digest = name.downcast::<Str>().and_then(|name| Digest::named(name.as_bytes())).filter(|it| it.size > 0);
        let Some(digest) = digest else {
            return Err(Raised::new::<UnknownHashError>(format!("unsupported hash type: {}", name.repr(t)?)));
        };
        let [inner, outer] = keyed(&digest, key, t)?;
        Ok(Hmac { inner: digest.continuing(inner), outer })
    }
}

#[methods]
impl Hmac {
    fn __repr__(this: &Ref<Self>) -> String {
        format!("<{} HMAC object @ {:#x}>", this.inner.name, this.as_value().id())
    }

    /// Adds these bytes.
    fn update(&self, #[named] msg: &Value, t: &mut Thread) -> PyResult<()> {
        self.inner.update(msg, t)
    }

    /// The code as bytes.
    fn digest(&self, t: &mut Thread) -> PyResult<Vec<u8>> {
        let (mut code, mut outer) = (self.inner.digest(None, t)?, self.outer.duplicate());
        outer.absorb(&code);
        outer.finish(&mut code);
        Ok(code)
    }

    /// The code as hexadecimal digits.
    fn hexdigest(&self, t: &mut Thread) -> PyResult<Ref<Str>> {
        to_hex(&self.digest(t)?, None, 1, t)
    }

    /// A code that goes on independently from here.
    fn copy(&self, t: &mut Thread) -> PyResult<Ref<Hmac>> {
        let inner = self.inner.progress.lock(t).0.duplicate();
        Ref::with_class(Hmac::class(), Hmac { inner: self.inner.continuing(inner), outer: self.outer.duplicate() })
    }

    #[getter]
    fn name(&self) -> String {
        format!("hmac-{}", self.inner.name)
    }

    #[getter]
    fn digest_size(&self) -> usize {
        self.inner.size
    }

    #[getter]
    fn block_size(&self) -> usize {
        self.inner.block_size
    }
}

struct Functions;

#[functions("_hmac")]
impl Functions {
    /// Starts a code under `key`, over the digest called `digestmod`.
    #[rename("new")]
    fn start(
        #[named] key: BytesLike,
        msg: Nullable<&Value>,
        digestmod: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Hmac>> {
        let name = digestmod.ok_or_else(|| type_error("new() missing 1 required argument: 'digestmod'"))?;
        let code = Hmac::start(&key, name, t)?;
        msg.0.map_or(Ok(()), |msg| code.update(msg, t))?;
        Ref::with_class(Hmac::class(), code)
    }

    /// The code of one message.
    fn compute_digest(#[named] key: BytesLike, msg: &Value, digest: &Value, t: &mut Thread) -> PyResult<Vec<u8>> {
        let code = Hmac::start(&key, digest, t)?;
        code.update(msg, t).and_then(|()| code.digest(t))
    }
}

struct Shorthands;

macro_rules! shorthands {
    ($($function:ident)*) => {
        #[functions("_hmac")]
        impl Shorthands {$(
            /// The code of one message, over the digest that the function is named after.
            fn $function(key: BytesLike, msg: &Value, t: &mut Thread) -> PyResult<Vec<u8>> {
                let name = stringify!($function).trim_start_matches("compute_");
                Functions::compute_digest(key, msg, &name.into(), t)
            }
        )*}
    };
}

shorthands!(compute_md5 compute_sha1 compute_sha224 compute_sha256 compute_sha384 compute_sha512
    compute_sha3_224 compute_sha3_256 compute_sha3_384 compute_sha3_512);
