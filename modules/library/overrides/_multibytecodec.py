"""The incremental and stream forms of the East Asian encodings. None that pyweft supports has a shift state."""

import codecs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Buffer
    from typing import Protocol

    class _Codec(Protocol):
        def encode(self, input: str, errors: str = ...) -> tuple[bytes, int]: ...
        def decode(self, input: Buffer, errors: str = ..., is_final: bool = ...) -> tuple[str, int]: ...


class MultibyteIncrementalEncoder(codecs.IncrementalEncoder):
    codec: _Codec

    def encode(self, input: str, final: bool = False) -> bytes:
        return self.codec.encode(input, self.errors)[0]


class MultibyteIncrementalDecoder(codecs.BufferedIncrementalDecoder):
    codec: _Codec

    def _buffer_decode(self, input: Buffer, errors: str, final: bool) -> tuple[str, int]:
        return self.codec.decode(input, errors, final)


class MultibyteStreamReader(codecs.StreamReader):
    codec: _Codec

    def __init_subclass__(cls) -> None:
        # Each encoding's reader would inherit the `decode` that refuses a character cut short by the end of a read.
        setattr(cls, "decode", lambda self, input, errors="strict": self.codec.decode(input, errors, False))


class MultibyteStreamWriter(codecs.StreamWriter):
    pass
