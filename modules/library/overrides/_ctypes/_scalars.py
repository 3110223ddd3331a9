"""How the value of each simple type is read and written."""

import _codecs
import math
import sys

from _cdata import (
    LONG_DOUBLE_DIGITS,
    POINTER_SIZE,
    Block,
    Number,
    exclusively,
    get_bytes,
    get_root,
    get_string_at,
    set_bytes,
)

from . import _objects

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

WIDE_SIZE = 4
ADDRESS = Number("address", POINTER_SIZE)
UNSIGNED = {size: Number("unsigned", size) for size in (1, 2, 4, 8)}
FLOATS = {size: Number("float", size) for size in (4, 8)}

_IS_LITTLE = sys.byteorder == "little"
_encode_wide = _codecs.utf_32_le_encode if _IS_LITTLE else _codecs.utf_32_be_encode
_decode_wide = _codecs.utf_32_le_decode if _IS_LITTLE else _codecs.utf_32_be_decode


class Scalar:
    """One simple type. `set` gives what the stored value needs kept alive, if anything."""

    def __init__(
        self,
        code: str,
        size: int,
        description: Any,
        get: Callable[[Any, int], Any] | None = None,
        set: Callable[[Any, int, Any], Any] | None = None,
        letter: str = "",
        is_swapped: bool = False,
    ) -> None:
        self.code = code
        self.size = size
        self.align = size // 2 if code in "FDG" else size
        # What `_cdata.Signature` knows the type as.
        self.description = description
        # The `Number` that alone reads and writes it, if there is one.
        self.number = None if get else description
        self.get: Callable[[Any, int], Any] = get or description.get
        self.set: Callable[[Any, int, Any], Any] = set or description.set
        self.format = ("<" if _IS_LITTLE != is_swapped else ">") + (letter or code)
        self.is_pointer = code in "zZPO"


def encode_wide(text: str) -> bytes:
    return _encode_wide(text, "surrogatepass")[0]


def decode_wide(data: bytes) -> str:
    return _decode_wide(data, "surrogatepass", True)[0]


def terminated(text: bytes | str) -> Any:
    """The block of a C string with this text. It is a `bytes` object's own memory where that can be."""
    if isinstance(text, str):
        return Block(bytearray(encode_wide(text) + bytes(WIDE_SIZE)), text)
    return Block(text if type(text) is bytes and text else bytearray(text) + b"\0", text)


def _get_char(data: Any, offset: int) -> bytes:
    return get_bytes(data, offset, 1)


def _set_char(data: Any, offset: int, value: Any) -> None:
    wanted = "one character bytes, bytearray, or an integer in range(256) expected"
    if isinstance(value, (bytes, bytearray)):
        if len(value) != 1:
            kind = "bytes" if isinstance(value, bytes) else "bytearray"
            raise TypeError(f"{wanted}, not {kind} of length {len(value)}")
        value = value[0]
    elif not isinstance(value, int):
        raise TypeError(f"{wanted}, not {type(value).__name__}")
    elif not 0 <= value < 256:
        raise TypeError("integer not in range(256)")
    UNSIGNED[1].set(data, offset, value)


def _get_wide_char(data: Any, offset: int) -> str:
    return decode_wide(get_bytes(data, offset, WIDE_SIZE))


def _set_wide_char(data: Any, offset: int, value: Any) -> None:
    if not isinstance(value, str):
        raise TypeError(f"a unicode character expected, not instance of {type(value).__name__}")
    if len(value) != 1:
        raise TypeError(f"a unicode character expected, not a string of length {len(value)}")
    UNSIGNED[WIDE_SIZE].set(data, offset, ord(value))


def _boolean(code: str, number: Any, size: int, true: int) -> Scalar:
    def get(data: Any, offset: int) -> bool:
        return number.get(data, offset) != 0

    def set(data: Any, offset: int, value: Any) -> None:
        number.set(data, offset, true if value else 0)

    return Scalar(code, size, number, get, set)


def _get_address(data: Any, offset: int) -> int | None:
    return ADDRESS.get(data, offset) or None


def _set_address(data: Any, offset: int, value: Any) -> None:
    if value is not None and not isinstance(value, int):
        raise TypeError(f"'{type(value).__name__}' object cannot be converted to 'ctypes.c_void_p'")
    ADDRESS.set(data, offset, value or 0)


def _pointer(code: str, follow: Callable[[int], Any], set: Callable[[Any, int, Any], Any]) -> Scalar:
    def read(data: Any, offset: int) -> Any:
        return follow(ADDRESS.get(data, offset))

    def get(data: Any, offset: int) -> Any:
        # A thread that stores another pointer there frees what this one points to.
        return exclusively(get_root(data), read, data, offset)

    return Scalar(code, POINTER_SIZE, ADDRESS, get, set)


def _string(code: str, kind: type[bytes | str], wanted: str) -> Scalar:
    def follow(address: int) -> bytes | str | None:
        if not address:
            return None
        return decode_wide(get_string_at(address, True)) if kind is str else get_string_at(address, False)

    def set(data: Any, offset: int, value: Any) -> Any:
        if value is None or isinstance(value, int):
            return ADDRESS.set(data, offset, value or 0)
        if not isinstance(value, kind):
            raise TypeError(f"{wanted} or integer address expected instead of {type(value).__name__} instance")
        block = terminated(value)
        ADDRESS.set(data, offset, block.address)
        return block

    return _pointer(code, follow, set)


def _set_object(data: Any, offset: int, value: object) -> _objects.Holder:
    holder = _objects.hold(value)
    ADDRESS.set(data, offset, id(value))
    return holder


# A long double has a sign and 15 bits of exponent above its significand, whose leading one only x87 stores.
_FRACTION_BITS = LONG_DOUBLE_DIGITS - 1
_STORED_BITS = 64 if LONG_DOUBLE_DIGITS == 64 else _FRACTION_BITS
_LARGEST_EXPONENT, _BIAS = 0x7FFF, 0x3FFF


def _get_long_double(data: Any, offset: int) -> float:
    bits = int.from_bytes(get_bytes(data, offset, 16), sys.byteorder)
    exponent, fraction = (bits >> _STORED_BITS) & _LARGEST_EXPONENT, bits % (1 << _FRACTION_BITS)
    if exponent == _LARGEST_EXPONENT:
        size = math.nan if fraction else math.inf
    else:
        try:
            size = ((fraction | 1 << _FRACTION_BITS) << exponent) / (1 << (_BIAS + _FRACTION_BITS))
        except OverflowError:
            size = math.inf
    return -size if (bits >> (_STORED_BITS + 15)) & 1 else size


def _set_long_double(data: Any, offset: int, value: Any) -> None:
    mantissa, exponent = math.frexp(value)
    if not math.isfinite(mantissa):
        exponent, significand = _LARGEST_EXPONENT, (3 if math.isnan(mantissa) else 2) << (_FRACTION_BITS - 1)
    else:
        exponent, significand = exponent - 1 + _BIAS if mantissa else 0, int(abs(mantissa) * 2**LONG_DOUBLE_DIGITS)
    head = (math.copysign(1, mantissa) < 0) << 15 | exponent
    set_bytes(data, offset, (head << _STORED_BITS | significand % (1 << _STORED_BITS)).to_bytes(16, sys.byteorder))


def _complex(code: str, part: Scalar, is_swapped: bool = False) -> Scalar:
    def get(data: Any, offset: int) -> complex:
        return complex(part.get(data, offset), part.get(data, offset + part.size))

    def set(data: Any, offset: int, value: Any) -> None:
        if isinstance(value, str):
            raise TypeError("must be real number, not str")
        value = complex(value)
        part.set(data, offset, value.real)
        part.set(data, offset + part.size, value.imag)

    return Scalar(code, 2 * part.size, code, get, set, is_swapped=is_swapped)


def _numbers(is_swapped: bool) -> dict[str, Scalar]:
    """The types that come in both byte orders."""
    table = {}
    for code, size in ("b", 1), ("h", 2), ("i", 4), ("l", POINTER_SIZE), ("q", 8):
        letter = {1: "b", 2: "h", 4: "i", 8: "q"}[size]
        for case, kind in (str.lower, "signed"), (str.upper, "unsigned"):
            number = Number(kind, size, is_swapped)
            table[case(code)] = Scalar(case(code), size, number, letter=case(letter), is_swapped=is_swapped)
    for code, size in ("f", 4), ("d", 8):
        table[code] = Scalar(code, size, Number("float", size, is_swapped), is_swapped=is_swapped)
        table[code.upper()] = _complex(code.upper(), table[code], is_swapped)
    table["?"] = _boolean("?", UNSIGNED[1], 1, 1)
    return table


_LONG_DOUBLE = Scalar("g", 16, "g", _get_long_double, _set_long_double)

CODES = "cbBhHiIlLdDFGfuzZqQPOv?g"
SWAPPED = _numbers(True)
SCALARS = _numbers(False) | {
    "g": _LONG_DOUBLE,
    "G": _complex("G", _LONG_DOUBLE),
    "c": Scalar("c", 1, Number("signed", 1), _get_char, _set_char),
    "u": Scalar("u", WIDE_SIZE, Number("signed", WIDE_SIZE), _get_wide_char, _set_wide_char),
    "v": _boolean("v", Number("signed", 2), 2, -1),
    "P": Scalar("P", POINTER_SIZE, ADDRESS, _get_address, _set_address),
    "z": _string("z", bytes, "bytes"),
    "Z": _string("Z", str, "unicode string"),
    "O": _pointer("O", _objects.find, _set_object),
}
