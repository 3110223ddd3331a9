//! The `options` of compressors and decompressors.

use std::ops::RangeInclusive;

use pyweft_compression::zstd::{self, CompressionParameter};
use pyweft_objects::prelude::*;

/// Each parameter's key, its name in libzstd, and its name in Python.
const COMPRESSION: &[(i32, &str, &str)] = &[
    (100, "ZSTD_c_compressionLevel", "compression_level"),
    (101, "ZSTD_c_windowLog", "window_log"),
    (102, "ZSTD_c_hashLog", "hash_log"),
    (103, "ZSTD_c_chainLog", "chain_log"),
    (104, "ZSTD_c_searchLog", "search_log"),
    (105, "ZSTD_c_minMatch", "min_match"),
    (106, "ZSTD_c_targetLength", "target_length"),
    (107, "ZSTD_c_strategy", "strategy"),
    (160, "ZSTD_c_enableLongDistanceMatching", "enable_long_distance_matching"),
    (161, "ZSTD_c_ldmHashLog", "ldm_hash_log"),
    (162, "ZSTD_c_ldmMinMatch", "ldm_min_match"),
    (163, "ZSTD_c_ldmBucketSizeLog", "ldm_bucket_size_log"),
    (164, "ZSTD_c_ldmHashRateLog", "ldm_hash_rate_log"),
    (200, "ZSTD_c_contentSizeFlag", "content_size_flag"),
    (201, "ZSTD_c_checksumFlag", "checksum_flag"),
    (202, "ZSTD_c_dictIDFlag", "dict_id_flag"),
    (400, "ZSTD_c_nbWorkers", "nb_workers"),
    (401, "ZSTD_c_jobSize", "job_size"),
    (402, "ZSTD_c_overlapLog", "overlap_log"),
];
const DECOMPRESSION: &[(i32, &str, &str)] = &[(zstd::WINDOW_LOG_MAX, "ZSTD_d_windowLogMax", "window_log_max")];

#[rustfmt::skip]
const STRATEGIES: [&str; 9] = [
    "ZSTD_fast", "ZSTD_dfast", "ZSTD_greedy", "ZSTD_lazy", "ZSTD_lazy2", "ZSTD_btlazy2", "ZSTD_btopt", "ZSTD_btultra",
    "ZSTD_btultra2",
];

pub fn add_constants(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    let keys = COMPRESSION.iter().chain(DECOMPRESSION).map(|(key, name, _)| (*name, *key));
    keys.chain(STRATEGIES.into_iter().zip(1..)).try_for_each(|(name, number)| module.add(name, number, t))
}

/// The enumerations of `compression.zstd`. Their keys overlap, so each is refused where the other belongs.
#[derive(Trace)]
struct KeyClasses {
    compression: Slot,
    decompression: Slot,
}

impl Default for KeyClasses {
    fn default() -> Self {
        KeyClasses { compression: Slot::empty(), decompression: Slot::empty() }
    }
}

#[derive(Clone, Copy)]
pub enum Side {
    Compression,
    Decompression,
}

impl Side {
    fn name(self) -> &'static str {
        match self {
            Side::Compression => "compression",
            Side::Decompression => "decompression",
        }
    }

    fn bounds(self, key: i32) -> Option<RangeInclusive<i32>> {
        match self {
            Side::Compression => CompressionParameter::of_key(key).map(CompressionParameter::bounds),
            Side::Decompression => (key == zstd::WINDOW_LOG_MAX).then(zstd::window_log_bounds),
        }
    }

    /// The keys and values in an `options` argument.
    pub fn options(self, options: &Value, class: &str, t: &mut Thread) -> PyResult<Vec<(i32, i32)>> {
        let Some(options) = options.downcast::<Dict>() else {
            return Err(type_error(format!("{class}() argument 'options' must be dict, not {}", options.type_name())));
        };
        let foreign = match self {
            Side::Compression => t.state::<KeyClasses>().decompression.get(),
            Side::Decompression => t.state::<KeyClasses>().compression.get(),
        };
        let options = Value::from(options.duplicate(t)?);
        memory::try_collect(options.to_vec(t)?.iter().map(|key| {
            if foreign.as_ref().is_some_and(|foreign| foreign.is(&key.class())) {
                let (side, class) = (self.name(), key.type_name());
                return Err(type_error(format!("{side} options dictionary key must not be a {class} attribute")));
            }
            Ok((key.convert(t)?, options.get_item(key, t)?.convert(t)?))
        }))
    }

    /// The exception for a key that is unknown, or a value that the library has refused.
    pub fn refusal(self, key: i32, value: i32) -> Raised {
        let table = if matches!(self, Side::Compression) { COMPRESSION } else { DECOMPRESSION };
        let known = table.iter().find(|parameter| parameter.0 == key);
        let name = known.map_or_else(|| format!("unknown parameter (key {key})"), |parameter| parameter.2.to_owned());
        let side = self.name();
        value_error(match self.bounds(key).map(RangeInclusive::into_inner) {
            Some((least, most)) => format!(
                "{side} parameter '{name}' received an illegal value {value}; the valid range is [{least}, {most}]"
            ),
            None => format!("invalid {side} parameter '{name}'"),
        })
    }
}

pub struct Parameters;

#[functions("_zstd")]
impl Parameters {
    /// The least and the greatest value of a parameter.
    fn get_param_bounds(#[named] parameter: i32, is_compress: bool) -> PyResult<(i32, i32)> {
        let side = if is_compress { Side::Compression } else { Side::Decompression };
        side.bounds(parameter).map(RangeInclusive::into_inner).ok_or_else(|| {
            let message = format!("Unable to get zstd {} parameter bounds: Unsupported parameter", side.name());
            Raised::new::<super::ZstdError>(message)
        })
    }

    /// Names the enumerations of keys, so that one can be refused in place of the other.
    fn set_parameter_types(#[named] c_parameter_type: &Ref<Type>, d_parameter_type: &Ref<Type>, t: &mut Thread) {
        let classes = t.state::<KeyClasses>();
        classes.compression.set(c_parameter_type, t);
        classes.decompression.set(d_parameter_type, t);
    }
}
