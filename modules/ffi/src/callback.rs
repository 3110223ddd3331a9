//! C functions that run a closure.

use std::sync::Arc;

use pyweft_system::Errno;

use crate::interface::Closure;
use crate::{CType, Signature, Trust};

/// A function that C code can call, from any thread, until this is dropped.
pub struct Callback(Closure);

/// libffi wants an integer result as a whole register.
fn widen(bytes: &[u8], is_signed: bool) -> u64 {
    let (mut word, unused) = ([0; 8], 64 - 8 * bytes.len());
    let start = if cfg!(target_endian = "big") { 8 - bytes.len() } else { 0 };
    word[start..][..bytes.len()].copy_from_slice(bytes);
    let bits = u64::from_ne_bytes(word);
    if is_signed { ((bits << unused) as i64 >> unused) as u64 } else { bits }
}

impl Callback {
    /// `run` takes the bytes of each argument, zeros to replace with the result, and the caller's `errno`, which it may
    /// change. `None` if the system gives no executable memory.
    pub fn new(
        trust: Trust,
        signature: Arc<Signature>,
        run: impl Fn(&[&[u8]], &mut [u8], &mut Errno) + Send + Sync + 'static,
    ) -> Option<Callback> {
        let interface = Arc::clone(&signature.interface);
        let respond = move |arguments: &[&[u8]], errno: &mut Errno| {
            let mut bytes = vec![0; signature.interface.result_size()];
            run(arguments, &mut bytes, errno);
            match signature.result {
                CType::Integer { is_signed, .. } => widen(&bytes, is_signed).to_ne_bytes().into(),
                _ => bytes,
            }
        };
        Closure::new(trust, interface, Box::new(respond)).map(Callback)
    }

    pub fn address(&self) -> usize {
        self.0.address()
    }
}
