//! `_stretching`, which gives `hashlib` its `pbkdf2_hmac` and `scrypt`.

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::{Algorithm, Digest};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Stretching::functions(), t)
}

/// Replaces the message, which has the digest's size, by its code.
fn sign(states: &[Box<dyn Algorithm>], message: &mut [u8]) {
    for state in states {
        let mut state = state.duplicate();
        state.absorb(message);
        state.finish(message);
    }
}

struct Stretching;

#[functions("_stretching")]
impl Stretching {
    /// A key of `dklen` bytes, derived from a password by PBKDF2 with HMAC over the named digest.
    fn pbkdf2_hmac(
        #[named] hash_name: Ref<Str>,
        password: BytesLike,
        salt: BytesLike,
        iterations: i32,
        dklen: Nullable<i32>,
        t: &mut Thread,
    ) -> PyResult<Vec<u8>> {
        let digest = t.import_from("hashlib", "new")?.call1(hash_name.as_value(), t)?.into_ref::<Digest>();
        let digest = digest.ok().filter(|digest| digest.size > 0);
        let digest = digest.ok_or_else(|| value_error(format!("unsupported hash type {hash_name}")))?;
        if iterations < 1 {
            return Err(value_error("iteration value must be greater than 0."));
        }
        let size = usize::try_from(dklen.0.unwrap_or(digest.size as i32)).ok().filter(|size| *size > 0);
        let size = size.ok_or_else(|| value_error("key length must be greater than 0."))?;
        let states = super::hmac::keyed(&digest, &password, t)?;
        let mut salted = states[0].duplicate();
        crate::computation::binascii::in_pieces(&salt, t, |piece| salted.absorb(piece))?;
        let mut key = memory::with_capacity(size + digest.size)?;
        for number in 1..=size.div_ceil(digest.size) as u32 {
            let (mut inner, mut code) = (salted.duplicate(), vec![0; digest.size]);
            inner.absorb(&number.to_be_bytes());
            inner.finish(&mut code);
            sign(&states[1..], &mut code);
            let mut block = code.clone();
            t.poll()?;
            for _ in 1..iterations {
                t.poll()?;
                sign(&states, &mut code);
                block.iter_mut().zip(&code).for_each(|(sum, byte)| *sum ^= byte);
            }
            key.extend(block);
        }
        key.truncate(size);
        Ok(key)
    }

    /// A key of `dklen` bytes, derived from a password by scrypt. `maxmem` is 32 MiB unless it is given.
    #[allow(clippy::too_many_arguments)]
    fn scrypt(
        #[named] password: &Value,
        #[keyword_only] salt: &Value,
        n: i64,
        r: i64,
        p: i64,
        #[default(0)] maxmem: i32,
        #[default(64)] dklen: i32,
        t: &mut Thread,
    ) -> PyResult<Vec<u8>> {
        if n < 2 || n & (n - 1) != 0 {
            return Err(value_error("n must be a power of 2."));
        }
        let limit = if maxmem == 0 { 32 << 20 } else { maxmem.into() };
        if r < 1 || p < 1 || n.saturating_add(p).saturating_add(2).saturating_mul(r).saturating_mul(128) > limit {
            return Err(value_error("Invalid parameter combination for n, r, p, maxmem: memory limit exceeded"));
        }
        let derive = |salt: &Value, size: i32, t: &mut Thread| {
            Self::pbkdf2_hmac(Str::new("sha256")?, password.convert(t)?, salt.convert(t)?, 1, Nullable(Some(size)), t)
        };
        let mut lanes = derive(salt, (128 * r * p) as i32, t)?;
        lanes.chunks_mut(128 * r as usize).try_for_each(|lane| super::scrypt::stretch(lane, n as usize, t))?;
        derive(Bytes::new(&lanes)?.as_value(), dklen, t)
    }
}
