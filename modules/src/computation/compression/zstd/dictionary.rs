//! `ZstdDict`, and making dictionaries from samples.

use std::sync::Arc;

use pyweft_compression::zstd::{self, CompressionDigest, DecompressionDigest, Dictionary};
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::OverflowError;
use pyweft_objects::prelude::*;

use super::super::Exclusive;
use super::{ZstdError, unable_to};

/// About what training takes for its tables and trial compressions, besides the samples and the dictionary.
const TRAINING_STATE: usize = 16 << 20;

/// How a stream is to use a dictionary. Python code sees the number, in a pair with the dictionary.
#[derive(Clone, Copy)]
pub enum Usage {
    Digested,
    Undigested,
    Prefix,
}

/// Digests are slow to make, so each is kept for later streams.
#[derive(Default)]
struct Digests {
    by_level: Vec<(i32, Arc<CompressionDigest>, memory::Charge)>,
    for_decompression: Option<(Arc<DecompressionDigest>, memory::Charge)>,
}

/// A dictionary, which helps to compress many small pieces of similar data.
#[derive(Trace)]
#[class(module = "compression.zstd", methods)]
pub struct ZstdDict {
    #[trace(skip)]
    content: Arc<Vec<u8>>,
    #[trace(skip)]
    digests: Exclusive<Digests>,
    _charge: memory::Charge,
}

fn undigestible(kind: &str) -> Raised {
    Raised::new::<ZstdError>(format!("Failed to create a {kind} instance from Zstandard dictionary content."))
}

impl ZstdDict {
    /// Reads a `zstd_dict` argument: a dictionary, or a pair from one of its `as_` attributes.
    pub fn from_argument(argument: &Value, default: Usage, t: &mut Thread) -> PyResult<(Ref<ZstdDict>, Usage)> {
        let found = match argument.exact::<Tuple>().map(|pair| pair.items()) {
            Some([dictionary, usage]) if usage.is_int() => {
                let number = usage.convert::<i32>(t)?;
                let mut usages = [Usage::Digested, Usage::Undigested, Usage::Prefix].into_iter();
                dictionary.downcast::<ZstdDict>().zip(usages.find(|usage| *usage as i32 == number))
            }
            _ => argument.downcast::<ZstdDict>().zip(Some(default)),
        };
        let (dictionary, usage) = found.ok_or_else(|| type_error("zstd_dict argument should be a ZstdDict object."))?;
        Ok((dictionary.clone(), usage))
    }

    /// Whether indexing it takes longer than compressing a block.
    pub fn is_large(&self) -> bool {
        self.content.len() > super::BLOCK
    }

    fn lend<D>(
        &self,
        usage: Usage,
        t: &mut Thread,
        digest: impl FnOnce(&mut Digests, &mut Thread) -> PyResult<Arc<D>>,
    ) -> PyResult<Dictionary<D>> {
        match usage {
            Usage::Digested => self.digests.operate(t, |all, t| Ok(digest(all, t)))?.map(Dictionary::Digested),
            Usage::Undigested => Ok(Dictionary::Undigested(Arc::clone(&self.content))),
            Usage::Prefix => Ok(Dictionary::Prefix(Arc::clone(&self.content))),
        }
    }

    pub fn for_compression(&self, usage: Usage, level: i32, t: &mut Thread) -> PyResult<Dictionary<CompressionDigest>> {
        self.lend(usage, t, |digests, t| {
            if let Some((_, digest, _)) = digests.by_level.iter().find(|known| known.0 == level) {
                return Ok(Arc::clone(digest));
            }
            let content = Arc::clone(&self.content);
            let charge = memory::Charge::checked(CompressionDigest::footprint(&content, level))?;
            let make = move || CompressionDigest::new(content, level);
            let digest = if self.is_large() { t.run_aside("a Zstandard dictionary", make)? } else { t.detached(make) };
            let digest = Arc::new(digest.ok_or_else(|| undigestible("ZSTD_CDict"))?);
            memory::push(&mut digests.by_level, (level, Arc::clone(&digest), charge)).map(|()| digest)
        })
    }

    pub fn for_decompression(&self, usage: Usage, t: &mut Thread) -> PyResult<Dictionary<DecompressionDigest>> {
        self.lend(usage, t, |digests, _| {
            if let Some((digest, _)) = &digests.for_decompression {
                return Ok(Arc::clone(digest));
            }
            let charge = memory::Charge::checked(DecompressionDigest::FOOTPRINT)?;
            let digest =
                DecompressionDigest::new(Arc::clone(&self.content)).ok_or_else(|| undigestible("ZSTD_DDict"))?;
            Ok(Arc::clone(&digests.for_decompression.insert((Arc::new(digest), charge)).0))
        })
    }
}

#[methods]
impl ZstdDict {
    fn __new__(
        _class: &Ref<Type>,
        dict_content: BytesLike,
        #[keyword_only]
        #[default(false)]
        is_raw: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        let content = Arc::new(dict_content.to_vec(t)?);
        if content.len() < 8 {
            return Err(value_error("Zstandard dictionary content too short (must have at least eight bytes)"));
        }
        if !is_raw && zstd::dictionary_id(&content) == 0 {
            return Err(value_error("invalid Zstandard dictionary"));
        }
        let charge = memory::Charge::of(content.capacity());
        Ok(Ref::new(ZstdDict { content, digests: Exclusive::new(Digests::default()), _charge: charge }))
    }

    fn __len__(&self) -> usize {
        self.content.len()
    }

    fn __repr__(&self) -> String {
        format!("<ZstdDict dict_id={} dict_size={}>", self.dict_id(), self.content.len())
    }

    /// The number by which frames name the dictionary. It is zero for raw content.
    #[getter]
    fn dict_id(&self) -> u32 {
        zstd::dictionary_id(&self.content)
    }

    /// The dictionary as bytes.
    #[getter]
    fn dict_content(&self) -> PyResult<Ref<Bytes>> {
        Bytes::new(&self.content)
    }

    /// A `zstd_dict` argument that reuses the work of loading the dictionary. It overrides some compression options.
    #[getter]
    fn as_digested_dict(this: &Ref<Self>) -> (Ref<Self>, u8) {
        (this.clone(), Usage::Digested as u8)
    }

    /// A `zstd_dict` argument that loads the dictionary anew, and leaves the compression options as they are.
    #[getter]
    fn as_undigested_dict(this: &Ref<Self>) -> (Ref<Self>, u8) {
        (this.clone(), Usage::Undigested as u8)
    }

    /// A `zstd_dict` argument that lets the first frame refer back to the content.
    #[getter]
    fn as_prefix(this: &Ref<Self>) -> (Ref<Self>, u8) {
        (this.clone(), Usage::Prefix as u8)
    }
}

/// Copies of a training's input, for a helper thread that may outlive the call.
struct Job {
    samples: Vec<u8>,
    sizes: Vec<usize>,
    output: Vec<u8>,
}

impl Job {
    /// Also returns the charge for the job's memory.
    fn new(samples: &Bytes, sizes: &Tuple, dict_size: isize, t: &mut Thread) -> PyResult<(Job, memory::Charge)> {
        let dict_size = usize::try_from(dict_size).ok().filter(|size| *size > 0);
        let dict_size = dict_size.ok_or_else(|| value_error("dict_size argument should be positive number."))?;
        let mismatch = || value_error("The samples size tuple doesn't match the concatenation's size.");
        let size =
            |size: &Value| t.poll().and_then(|()| size.convert(t).catch::<OverflowError>()?.ok_or_else(mismatch));
        let sizes: Vec<usize> = memory::try_collect(sizes.items().iter().map(size))?;
        let samples = samples.as_bytes();
        if sizes.iter().try_fold(0usize, |total, size| total.checked_add(*size)) != Some(samples.len()) {
            return Err(mismatch());
        }
        // Training keeps a trial dictionary and the best one so far, besides the output.
        let footprint = dict_size.saturating_mul(4).saturating_add(samples.len() + 16 * sizes.len() + TRAINING_STATE);
        let charge = memory::Charge::checked(footprint)?;
        let output = pyweft_objects::text::repeat(&[0], dict_size, t)?;
        Ok((Job { samples: memory::copy(samples)?, sizes, output }, charge))
    }
}

pub struct Training;

#[functions("_zstd")]
impl Training {
    /// The content of a dictionary for samples that lie one after another.
    fn train_dict(samples_bytes: &Bytes, samples_sizes: &Tuple, dict_size: isize, t: &mut Thread) -> PyResult<Vec<u8>> {
        let (job, _charge) = Job::new(samples_bytes, samples_sizes, dict_size, t)?;
        t.run_aside("a Zstandard dictionary", move || zstd::train(job.output, &job.samples, &job.sizes))?
            .map_err(unable_to("train the Zstandard dictionary"))
    }

    /// The content of a dictionary with this basis, and statistics from samples that lie one after another.
    fn finalize_dict(
        custom_dict_bytes: &Bytes,
        samples_bytes: &Bytes,
        samples_sizes: &Tuple,
        dict_size: isize,
        compression_level: i32,
        t: &mut Thread,
    ) -> PyResult<Vec<u8>> {
        let (job, _charge) = Job::new(samples_bytes, samples_sizes, dict_size, t)?;
        let basis = memory::copy(custom_dict_bytes.as_bytes())?;
        let _digest_charge = memory::Charge::checked(CompressionDigest::footprint(&basis, compression_level))?;
        let finalize = move || zstd::finalize(job.output, &basis, &job.samples, &job.sizes, compression_level);
        t.run_aside("a Zstandard dictionary", finalize)?.map_err(unable_to("finalize the Zstandard dictionary"))
    }
}
