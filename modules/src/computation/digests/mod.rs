//! The digests behind `hashlib`: `_md5`, `_sha1`, `_sha2`, `_sha3` and `_blake2`, and what is built on them.

mod blake;
mod hmac;
mod scrypt;
mod stretching;

use pyweft_objects::builtins::{BytesLike, to_hex};
use pyweft_objects::prelude::*;
use sha2::digest::{ExtendableOutput, FixedOutput, Update, XofReader};

pub use blake::init as init_blake2;
pub use hmac::init as init_hmac;
pub use stretching::init as init_stretching;

/// A digest under way.
trait Algorithm: Send + Sync {
    fn absorb(&mut self, data: &[u8]);
    fn duplicate(&self) -> Box<dyn Algorithm>;
    /// Fills `output`, which has the digest's size if that is fixed.
    fn finish(&self, output: &mut [u8]);
    /// The output, if it is endless.
    fn stream(&self) -> Option<Box<dyn XofReader>> {
        None
    }
}

#[expect(clippy::borrowed_box, reason = "it copies a field of this type")]
fn copy_algorithm(algorithm: &Box<dyn Algorithm>, _: &Thread) -> Copied<Box<dyn Algorithm>> {
    Ok(algorithm.duplicate())
}

/// How many bytes go in, or come out, between polls.
const PIECE: usize = 1 << 16;

macro_rules! algorithms {
    ($($state:ty),* => |$this:ident, $output:ident| $finish:expr) => {
        $(algorithms!($state => |$this, $output| $finish;);)*
    };
    ($state:ty => |$this:ident, $output:ident| $finish:expr; $($others:tt)*) => {
        impl Algorithm for $state {
            fn absorb(&mut self, data: &[u8]) {
                self.update(data);
            }

            fn duplicate(&self) -> Box<dyn Algorithm> {
                Box::new(self.clone())
            }

            fn finish(&self, $output: &mut [u8]) {
                let $this = self.clone();
                $finish
            }

            $($others)*
        }
    };
    (@endless $($state:ty),*) => {$(
        algorithms!($state => |state, output| state.finalize_xof_into(output);
            fn stream(&self) -> Option<Box<dyn XofReader>> {
                Some(Box::new(self.clone().finalize_xof()))
            }
        );
    )*};
}

algorithms!(
    md5::Md5, sha1::Sha1, sha2::Sha224, sha2::Sha256, sha2::Sha384, sha2::Sha512,
    sha3::Sha3_224, sha3::Sha3_256, sha3::Sha3_384, sha3::Sha3_512
    => |state, output| output.copy_from_slice(&state.finalize_fixed())
);
algorithms!(@endless sha3::Shake128, sha3::Shake256);
algorithms!(blake2b_simd::State, blake2s_simd::State => |state, output| output.copy_from_slice(state.finalize().as_bytes()));

#[derive(Trace)]
struct Progress(#[trace(skip, copy = copy_algorithm)] Box<dyn Algorithm>, memory::Charge);

impl Progress {
    fn new(state: Box<dyn Algorithm>) -> Progress {
        let charge = memory::Charge::of(size_of_val(&*state).next_multiple_of(256));
        Progress(state, charge)
    }
}

/// A digest of the bytes that it has been given so far.
#[derive(Trace)]
#[class(name = "Digest", module = "hashlib", methods)]
struct Digest {
    name: &'static str,
    /// Zero if the caller chooses.
    size: usize,
    block_size: usize,
    progress: Locked<Progress>,
}

/// What is hashed first, under either of its names.
fn first_data<'a>(data: Option<&'a Value>, string: Option<&'a Value>) -> PyResult<Option<&'a Value>> {
    if data.is_some() && string.is_some() {
        return Err(type_error(
            "'data' and 'string' are mutually exclusive and support for 'string' keyword parameter is slated for \
             removal in a future version.",
        ));
    }
    Ok(data.or(string))
}

impl Digest {
    fn new(name: &'static str, size: usize, block_size: usize, state: impl Algorithm + 'static) -> Digest {
        Digest { name, size, block_size, progress: Locked::new(Progress::new(Box::new(state))) }
    }

    /// A digest of the same kind, in another state.
    fn continuing(&self, state: Box<dyn Algorithm>) -> Digest {
        Digest { progress: Locked::new(Progress::new(state)), ..*self }
    }

    fn start(self, class: &Type, data: Option<&Value>, t: &mut Thread) -> PyResult<Ref<Digest>> {
        data.map_or(Ok(()), |data| self.update(data, t))?;
        Ref::with_class(class, self)
    }
}

#[methods]
impl Digest {
    fn __repr__(this: &Ref<Self>) -> String {
        format!("<{} {} object at {:#x}>", this.name, this.as_value().type_name(), this.as_value().id())
    }

    /// Adds these bytes.
    fn update(&self, data: &Value, t: &mut Thread) -> PyResult<()> {
        if data.is_a::<Str>() {
            return Err(type_error("Strings must be encoded before hashing"));
        }
        let data = BytesLike::find(data, t)?.ok_or_else(|| type_error("object supporting the buffer API required"))?;
        for start in (0..data.len()).step_by(PIECE) {
            t.poll()?;
            let piece = data.snapshot_part(start, PIECE, t)?;
            self.progress.lock(t).0.absorb(&piece);
        }
        Ok(())
    }

    /// The digest as bytes. Only the SHAKE algorithms take a length.
    fn digest(&self, #[named] length: Option<isize>, t: &mut Thread) -> PyResult<Vec<u8>> {
        let size = match (self.size, length) {
            (0, None) => return Err(type_error("digest() missing required argument 'length' (pos 1)")),
            (0, Some(..0)) => return Err(value_error("Cannot convert negative int")),
            (0, Some(length)) if length >= 1 << 29 => return Err(value_error("length is too large")),
            (0, Some(length)) => length.unsigned_abs(),
            (size, None) => size,
            (_, Some(_)) => return Err(type_error("digest() takes no arguments (1 given)")),
        };
        let (mut output, state) = (memory::with_capacity(size)?, self.progress.lock(t).0.duplicate());
        let Some(mut stream) = state.stream() else {
            output.resize(size, 0);
            state.finish(&mut output);
            return Ok(output);
        };
        for start in (0..size).step_by(PIECE) {
            t.poll()?;
            output.resize(size.min(start + PIECE), 0);
            stream.read(&mut output[start..]);
        }
        Ok(output)
    }

    /// The digest as hexadecimal digits.
    fn hexdigest(&self, #[named] length: Option<isize>, t: &mut Thread) -> PyResult<Ref<Str>> {
        to_hex(&self.digest(length, t)?, None, 1, t)
    }

    /// A digest that goes on independently from here.
    fn copy(this: &Ref<Self>, t: &mut Thread) -> PyResult<Ref<Digest>> {
        let state = this.progress.lock(t).0.duplicate();
        Ref::with_class(&this.as_value().class(), this.continuing(state))
    }

    #[getter]
    fn name(&self) -> &'static str {
        self.name
    }

    #[getter]
    fn digest_size(&self) -> usize {
        self.size
    }

    #[getter]
    fn block_size(&self) -> usize {
        self.block_size
    }
}

macro_rules! digest_modules {
    ($($init:ident $table:ident $module:literal { $($name:ident: $state:ty, $size:literal, $block:literal;)* })*) => {
        impl Digest {
            fn named(name: &[u8]) -> Option<Digest> {
                $($(if name.eq_ignore_ascii_case(stringify!($name).as_bytes()) {
                    return Some(Digest::new(stringify!($name), $size, $block, <$state>::default()));
                })*)*
                None
            }
        }
    $(
        pub fn $init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
            module.add_functions($table::functions(), t)
        }

        struct $table;

        #[functions($module)]
        impl $table {
            $(
                /// Starts a digest.
                fn $name(
                    #[named] #[shown("b''")] data: Option<&Value>,
                    #[keyword_only] #[default(true)] _usedforsecurity: bool,
                    #[shown("None")] string: Option<&Value>,
                    t: &mut Thread,
                ) -> PyResult<Ref<Digest>> {
                    let digest = Digest::new(stringify!($name), $size, $block, <$state>::default());
                    digest.start(Digest::class(), first_data(data, string)?, t)
                }
            )*
        }
    )*};
}

digest_modules! {
    init_md5 Md5 "_md5" { md5: md5::Md5, 16, 64; }
    init_sha1 Sha1 "_sha1" { sha1: sha1::Sha1, 20, 64; }
    init_sha2 Sha2 "_sha2" {
        sha224: sha2::Sha224, 28, 64;
        sha256: sha2::Sha256, 32, 64;
        sha384: sha2::Sha384, 48, 128;
        sha512: sha2::Sha512, 64, 128;
    }
    init_sha3 Sha3 "_sha3" {
        sha3_224: sha3::Sha3_224, 28, 144;
        sha3_256: sha3::Sha3_256, 32, 136;
        sha3_384: sha3::Sha3_384, 48, 104;
        sha3_512: sha3::Sha3_512, 64, 72;
        shake_128: sha3::Shake128, 0, 168;
        shake_256: sha3::Shake256, 0, 136;
    }
}
