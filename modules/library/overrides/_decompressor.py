"""What the decompressors of `bz2` and `lzma` share: the input that they have not read yet."""

import _thread
import operator
import sys
from collections.abc import Buffer

import _coders


class Decompressor:
    _error: type[Exception]

    def __init__(self, decoder: _coders.Decoder) -> None:
        self._decoder = decoder
        self._lock = _thread.allocate_lock()
        self._unread = self.unused_data = b""
        self.eof, self.needs_input = False, True

    def _read(self, data: bytes, limit: int) -> tuple[bytes, bytes, bool]:
        return self._decoder.read(data, limit)

    def decompress(self, data: Buffer, max_length: int = -1) -> bytes:
        """Take more of the stream, and give at most `max_length` bytes of the data unless that is negative."""
        limit = sys.maxsize if operator.index(max_length) < 0 else max_length
        with self._lock, memoryview(data) as more:
            if self.eof:
                raise EOFError("End of stream already reached")
            try:
                output, self._unread, self.eof = self._read(self._unread + more, limit)
            except _coders.Error as error:
                raise self._error(*error.args) from None
            if self.eof:
                self.unused_data = self._unread
            self.needs_input = not self.eof and len(output) < limit
            return output
