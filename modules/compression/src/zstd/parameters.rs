//! The stable parameters. The experimental ones are left out, since some make the library trust its caller's buffers.

use std::ops::RangeInclusive;

use zstd_sys::ZSTD_cParameter::{self, *};
use zstd_sys::ZSTD_dParameter;

/// The key of a decompressor's only parameter.
pub const WINDOW_LOG_MAX: i32 = ZSTD_dParameter::ZSTD_d_windowLogMax as i32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CompressionParameter(ZSTD_cParameter);

impl CompressionParameter {
    pub const LEVEL: Self = Self(ZSTD_c_compressionLevel);
    pub const WORKERS: Self = Self(ZSTD_c_nbWorkers);

    pub fn of_key(key: i32) -> Option<Self> {
        #[rustfmt::skip]
        let stable = [
            ZSTD_c_compressionLevel, ZSTD_c_windowLog, ZSTD_c_hashLog, ZSTD_c_chainLog, ZSTD_c_searchLog,
            ZSTD_c_minMatch, ZSTD_c_targetLength, ZSTD_c_strategy, ZSTD_c_targetCBlockSize,
            ZSTD_c_enableLongDistanceMatching, ZSTD_c_ldmHashLog, ZSTD_c_ldmMinMatch, ZSTD_c_ldmBucketSizeLog,
            ZSTD_c_ldmHashRateLog, ZSTD_c_contentSizeFlag, ZSTD_c_checksumFlag, ZSTD_c_dictIDFlag, ZSTD_c_nbWorkers,
            ZSTD_c_jobSize, ZSTD_c_overlapLog,
        ];
        stable.into_iter().find(|parameter| *parameter as i32 == key).map(Self)
    }

    pub fn key(self) -> i32 {
        self.0 as i32
    }

    pub fn bounds(self) -> RangeInclusive<i32> {
        super::raw::bounds(self)
    }

    /// It is one of the stable parameters, since only this module can make a `CompressionParameter`.
    pub(super) fn raw(self) -> ZSTD_cParameter {
        self.0
    }
}
