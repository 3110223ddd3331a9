"""The classes behind `bz2`, on top of `_coders`."""

from collections.abc import Buffer

import _coders
from _decompressor import Decompressor


class BZ2Compressor:
    """Compresses data that comes in pieces."""

    def __init__(self, compresslevel: int = 9, /) -> None:
        self._encoder = _coders.bzip_encoder(compresslevel)

    def compress(self, data: Buffer, /) -> bytes:
        """Take more data, and give what is ready of the compressed stream."""
        return self._encoder.write(data)

    def flush(self) -> bytes:
        """Give the rest of the compressed stream."""
        return self._encoder.finish()


class BZ2Decompressor(Decompressor):
    """Decompresses data that comes in pieces."""

    _error = OSError

    def __init__(self) -> None:
        super().__init__(_coders.bzip_decoder())
