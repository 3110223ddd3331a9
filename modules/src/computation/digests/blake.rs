//! `_blake2`, whose digests take keys, salts and the parameters of tree hashing.

use std::ops::RangeInclusive;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

use super::{Digest, first_data};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    for (class, prefix) in [(Blake2b::class(), "BLAKE2B"), (Blake2s::class(), "BLAKE2S")] {
        module.dict.insert(class.name(), class, t)?;
        for limit in ["SALT_SIZE", "PERSON_SIZE", "MAX_KEY_SIZE", "MAX_DIGEST_SIZE"] {
            module.dict.insert(format!("{prefix}_{limit}"), class.as_value().get_attr(Str::intern(limit), t)?, t)?;
        }
    }
    Ok(())
}

fn within(number: i32, range: RangeInclusive<usize>, name: &str) -> PyResult<usize> {
    let refusal = || value_error(format!("{name} must be between {} and {}", range.start(), range.end()));
    usize::try_from(number).ok().filter(|number| range.contains(number)).ok_or_else(refusal)
}

fn unsigned(number: Option<IBig>, bits: usize, name: &str) -> PyResult<u64> {
    let number = number.unwrap_or_default();
    if number < IBig::ZERO {
        return Err(value_error("Cannot convert negative int"));
    }
    let fitting = u64::try_from(number).ok().filter(|number| u128::from(*number) >> bits == 0);
    fitting.ok_or_else(|| overflow_error(format!("{name} is too large")))
}

fn at_most(bytes: Option<BytesLike>, limit: usize, name: &str, t: &mut Thread) -> PyResult<Vec<u8>> {
    let bytes = bytes.map_or(Ok(Vec::new()), |bytes| bytes.to_vec(t))?;
    if bytes.len() > limit { Err(value_error(format!("maximum {name} length is {limit} bytes"))) } else { Ok(bytes) }
}

macro_rules! blake {
    ($($class:ident $name:literal $library:ident $offset_bits:literal $size:literal;)*) => {$(
        /// A BLAKE2 digest.
        #[class(name = $name, module = "_blake2", base = Digest, methods)]
        struct $class;

        #[methods]
        impl $class {
            fn __new__(
                class: &Ref<Type>,
                #[named] #[shown("b''")] data: Option<&Value>,
                #[keyword_only] #[default($library::OUTBYTES as i32)] #[shown($size)] digest_size: i32,
                #[shown("b''")] key: Option<BytesLike>,
                #[shown("b''")] salt: Option<BytesLike>,
                #[shown("b''")] person: Option<BytesLike>,
                #[default(1)] fanout: i32,
                #[default(1)] depth: i32,
                #[shown("0")] leaf_size: Option<IBig>,
                #[shown("0")] node_offset: Option<IBig>,
                #[default(0)] node_depth: i32,
                #[default(0)] inner_size: i32,
                #[default(false)] last_node: bool,
                #[default(true)] _usedforsecurity: bool,
                string: Option<&Value>,
                t: &mut Thread,
            ) -> PyResult<Ref<Digest>> {
                let size = within(digest_size, 1..=$library::OUTBYTES, "digest_size")?;
                let state = $library::Params::new()
                    .hash_length(size)
                    .key(&at_most(key, $library::KEYBYTES, "key", t)?)
                    .salt(&at_most(salt, $library::SALTBYTES, "salt", t)?)
                    .personal(&at_most(person, $library::PERSONALBYTES, "person", t)?)
                    .fanout(within(fanout, 0..=255, "fanout")? as u8)
                    .max_depth(within(depth, 1..=255, "depth")? as u8)
                    .max_leaf_length(unsigned(leaf_size, 32, "leaf_size")? as u32)
                    .node_offset(unsigned(node_offset, $offset_bits, "node_offset")?)
                    .node_depth(within(node_depth, 0..=255, "node_depth")? as u8)
                    .inner_hash_length(within(inner_size, 0..=$library::OUTBYTES, "inner_size")?)
                    .last_node(last_node)
                    .to_state();
                Digest::new($name, size, $library::BLOCKBYTES, state).start(class, first_data(data, string)?, t)
            }

            #[class_attribute]
            #[rename("SALT_SIZE")]
            fn salt_size() -> usize {
                $library::SALTBYTES
            }

            #[class_attribute]
            #[rename("PERSON_SIZE")]
            fn person_size() -> usize {
                $library::PERSONALBYTES
            }

            #[class_attribute]
            #[rename("MAX_KEY_SIZE")]
            fn longest_key() -> usize {
                $library::KEYBYTES
            }

            #[class_attribute]
            #[rename("MAX_DIGEST_SIZE")]
            fn longest_digest() -> usize {
                $library::OUTBYTES
            }
        }
    )*};
}

blake! {
    Blake2b "blake2b" blake2b_simd 64 "64";
    Blake2s "blake2s" blake2s_simd 48 "32";
}
