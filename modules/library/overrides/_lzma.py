"""The classes behind `lzma`, on top of `_coders`."""

import operator
from collections.abc import Buffer, Mapping, Sequence

import _coders
from _decompressor import Decompressor

FORMAT_AUTO, FORMAT_XZ, FORMAT_ALONE, FORMAT_RAW = range(4)
CHECK_NONE, CHECK_CRC32, CHECK_CRC64, CHECK_SHA256, CHECK_ID_MAX, CHECK_UNKNOWN = 0, 1, 4, 10, 15, 16
FILTER_LZMA1, FILTER_LZMA2 = 0x4000000000000001, 0x21
FILTER_DELTA, FILTER_X86, FILTER_POWERPC, FILTER_IA64, FILTER_ARM, FILTER_ARMTHUMB, FILTER_SPARC = range(3, 10)
MF_HC3, MF_HC4, MF_BT2, MF_BT3, MF_BT4 = 0x03, 0x04, 0x12, 0x13, 0x14
MODE_FAST, MODE_NORMAL = 1, 2
PRESET_DEFAULT, PRESET_EXTREME = 6, 1 << 31

_SETTINGS = {"id", "preset", "dict_size", "lc", "lp", "pb", "mode", "nice_len", "mf", "depth"}
_UNSUPPORTED = "Invalid or unsupported options"

type _Filter = Mapping[str, int]


class LZMAError(Exception):
    """A stream or its settings are wrong."""


def is_check_supported(check_id: int, /) -> bool:
    return check_id in (CHECK_NONE, CHECK_CRC32, CHECK_CRC64, CHECK_SHA256)


def _id_of(spec: _Filter) -> int:
    if not isinstance(spec, Mapping):
        raise TypeError("Filter specifier must be a dict or dict-like object")
    if "id" not in spec:
        raise ValueError('Filter specifier must have an "id" entry')
    if spec["id"] not in (FILTER_LZMA1, FILTER_LZMA2, *range(FILTER_DELTA, FILTER_SPARC + 1)):
        raise ValueError(f"Invalid filter ID: {spec['id']}")
    return spec["id"]


def _settings(spec: _Filter) -> dict[str, int]:
    if not _SETTINGS.issuperset(spec):
        raise ValueError("Invalid filter specifier for LZMA filter")
    preset = operator.index(spec.get("preset", PRESET_DEFAULT))
    if not 0 <= preset < 1 << 32:
        raise OverflowError("preset does not fit in 32 bits")
    if preset & ~PRESET_EXTREME > 9:
        raise LZMAError(f"Invalid compression preset: {preset}")
    extreme = {"mode": MODE_NORMAL, "mf": MF_BT4, "nice_len": 273, "depth": 512} if preset & PRESET_EXTREME else {}
    return {**extreme, **spec, "preset": preset & ~PRESET_EXTREME}


def _preparation(spec: _Filter) -> tuple[int, int]:
    key, default = ("dist", 1) if spec["id"] == FILTER_DELTA else ("start_offset", 0)
    if not {"id", key}.issuperset(spec):
        raise ValueError(f"Invalid filter specifier for {'delta' if key == 'dist' else 'BCJ'} filter")
    if key == "dist" and not 1 <= spec.get(key, default) <= 256:
        raise LZMAError(_UNSUPPORTED)
    return spec["id"], spec.get(key, default)


def _chain(filters: Sequence[_Filter]) -> tuple[dict[str, int], tuple[tuple[int, int], ...]]:
    """The settings of the last filter, which compresses, and the filters that prepare the data for it."""
    if len(filters) > 4:
        raise LZMAError("Too many filters - liblzma supports a maximum of 4")
    compresses = [_id_of(spec) in (FILTER_LZMA1, FILTER_LZMA2) for spec in filters]
    preparations = tuple(_preparation(spec) for spec, is_last in zip(filters, compresses) if not is_last)
    if compresses != [False] * len(preparations) + [True]:
        raise LZMAError(_UNSUPPORTED)
    return _settings(filters[-1]), preparations


def _encoder(format: int, check: int, filters: Sequence[_Filter]) -> _coders.Encoder:
    settings, preparations = _chain(filters)
    is_lzma2 = settings["id"] == FILTER_LZMA2
    if format == FORMAT_XZ:
        if not is_lzma2:
            raise LZMAError(_UNSUPPORTED)
        return _coders.xz_encoder(settings, preparations, CHECK_CRC64 if check == -1 else check)
    if format == FORMAT_ALONE and (preparations or is_lzma2):
        raise ValueError("Invalid filter chain for FORMAT_ALONE - must be a single LZMA1 filter")
    if preparations:
        raise LZMAError("pyweft supports delta and BCJ filters only when it compresses to FORMAT_XZ")
    return _coders.lzma2_encoder(settings) if is_lzma2 else _coders.lzma_encoder(settings, format == FORMAT_ALONE)


class LZMACompressor:
    """Compresses data that comes in pieces."""

    def __init__(
        self,
        format: int = FORMAT_XZ,
        check: int = -1,
        preset: int | None = None,
        filters: Sequence[_Filter] | None = None,
    ) -> None:
        if operator.index(format) not in (FORMAT_XZ, FORMAT_ALONE, FORMAT_RAW):
            raise ValueError(f"Invalid container format: {format}")
        if operator.index(check) not in (-1, CHECK_NONE) and format != FORMAT_XZ:
            raise LZMAError("Integrity checks are only supported by FORMAT_XZ")
        if filters is None:
            if format == FORMAT_RAW:
                raise ValueError("Must specify filters for FORMAT_RAW")
            kind = FILTER_LZMA2 if format == FORMAT_XZ else FILTER_LZMA1
            filters = [{"id": kind, "preset": PRESET_DEFAULT if preset is None else preset}]
        elif preset is not None:
            raise ValueError("Cannot specify both preset and filter chain")
        try:
            self._encoder = _encoder(format, check, filters)
        except _coders.Error as error:
            raise LZMAError(*error.args) from None

    def compress(self, data: Buffer, /) -> bytes:
        """Take more data, and give what is ready of the compressed stream."""
        return self._encoder.write(data)

    def flush(self) -> bytes:
        """Give the rest of the compressed stream."""
        return self._encoder.finish()


class LZMADecompressor(Decompressor):
    """Decompresses data that comes in pieces."""

    _error = LZMAError

    def __init__(
        self, format: int = FORMAT_AUTO, memlimit: int | None = None, filters: Sequence[_Filter] | None = None
    ) -> None:
        if operator.index(format) not in range(4):
            raise ValueError(f"Invalid container format: {format}")
        if format == FORMAT_RAW and memlimit is not None:
            raise ValueError("Cannot specify memory limit with FORMAT_RAW")
        if format == FORMAT_RAW and filters is None:
            raise ValueError("Must specify filters for FORMAT_RAW")
        if format != FORMAT_RAW and filters is not None:
            raise ValueError("Cannot specify filters except with FORMAT_RAW")
        self._memory_limit = (1 << 64) - 1 if memlimit is None else memlimit
        self._is_guessing = format == FORMAT_AUTO
        if filters is None:
            super().__init__((_coders.lzma_decoder if format == FORMAT_ALONE else _coders.xz_decoder)(self._memory_limit))
            return
        settings, preparations = _chain(filters)
        try:
            super().__init__(_coders.raw_decoder(settings, preparations, settings["id"] == FILTER_LZMA2))
        except _coders.Error as error:
            raise LZMAError(*error.args) from None

    def _read(self, data: bytes, limit: int) -> tuple[bytes, bytes, bool]:
        if self._is_guessing and data:
            self._is_guessing = False
            if not data.startswith(b"\xfd"):
                self._decoder = _coders.lzma_decoder(self._memory_limit)
        return super()._read(data, limit)

    @property
    def check(self) -> int:
        """The stream's kind of checksum."""
        return CHECK_UNKNOWN if (check := self._decoder.check()) is None else check


def _encode_filter_properties(filter: _Filter, /) -> bytes:
    """The header of an LZMA1 stream, as `zipfile` stores it."""
    if _id_of(filter) != FILTER_LZMA1:
        raise LZMAError(_UNSUPPORTED)
    bits, dict_size = _coders.lzma_properties(_settings(filter))
    return bytes([bits]) + dict_size.to_bytes(4, "little")


def _decode_filter_properties(filter_id: int, encoded_props: Buffer, /) -> _Filter:
    header = bytes(memoryview(encoded_props))
    if filter_id != FILTER_LZMA1 or len(header) != 5 or header[0] >= 9 * 5 * 5:
        raise LZMAError(_UNSUPPORTED)
    bits, dict_size = header[0], int.from_bytes(header[1:], "little")
    return {"id": filter_id, "lc": bits % 9, "lp": bits // 9 % 5, "pb": bits // 45, "dict_size": dict_size}
