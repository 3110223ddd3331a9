"""Functions on addresses. They are not foreign calls, as CPython's are, so they need no capability in owned memory.

Audit hooks still hear of a call, to the address 0.
"""

import sys
from operator import index as to_index

from _cdata import CData, at, export, get_bytes, get_string_at, set_bytes, set_kept

from ._info import FUNCTION, POINTER, find_info
from ._keeping import share
from ._parameters import argument_error, to_argument
from ._scalars import ADDRESS, WIDE_SIZE, decode_wide
from ._simple import address_from_param
from ._types import to_address

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# How much is copied at a time, so that a long copy takes little memory and can be interrupted.
_STEP = 1 << 18


def _address_of(value: Any, position: int, alive: list[Any]) -> int:
    """The address that `value` stands for as a `c_void_p` argument."""
    try:
        _, address = to_argument(address_from_param(None, value), position, alive)
    except Exception as error:
        raise argument_error(position, error) from None
    return ADDRESS.get(address, 0) if isinstance(address, CData) else to_address(address)


def _integer(value: Any, position: int) -> int:
    """The number that `value` stands for as an integer argument."""
    if (info := find_info(type(value))) and info.scalar:
        value = info.scalar.get(value, 0)
    try:
        return to_index(getattr(value, "_as_parameter_", value))
    except Exception as error:
        raise argument_error(position, error) from None


def _memory_at(address: int, size: int) -> Any:
    return at(CData, address, size)


def cast(obj: Any, typ: Any) -> Any:
    """An instance of the pointer type `typ`, which points where `obj` does."""
    alive: list[Any] = []
    address = _address_of(obj, 1, alive)
    if not (info := find_info(typ)) or not (info.kind in (POINTER, FUNCTION) or info.code in "PzZO"):
        name = typ.__name__ if isinstance(typ, type) else type(typ).__name__
        raise TypeError(f"cast() argument 2 must be a pointer type, not {name}")
    sys.audit("ctypes.call_function", 0, (obj, obj, typ))
    result = typ()
    ADDRESS.set(result, 0, address)
    if isinstance(obj, CData):
        share(obj, result)
    elif obj is not None and not isinstance(obj, int):
        set_kept(result, alive[0])
    return result


def memmove(dst: Any, src: Any, count: int, /) -> int | None:
    """Copy `count` bytes from `src` to `dst`, and give the address of `dst`."""
    alive: list[Any] = []
    to, start, count = _address_of(dst, 1, alive), _address_of(src, 2, alive), _integer(count, 3)
    sys.audit("ctypes.call_function", 0, (dst, src, count))
    if count:
        target, source, offsets = _memory_at(to, count), _memory_at(start, count), range(0, count, _STEP)
        for offset in offsets if to <= start else reversed(offsets):
            set_bytes(target, offset, get_bytes(source, offset, min(_STEP, count - offset)))
    return to or None


def memset(dst: Any, c: int, count: int, /) -> int | None:
    """Fill `count` bytes of `dst` with the byte `c`, and give the address of `dst`."""
    alive: list[Any] = []
    to, byte, count = _address_of(dst, 1, alive), bytes([_integer(c, 2) % 256]), _integer(count, 3)
    sys.audit("ctypes.call_function", 0, (dst, c, count))
    if count:
        target = _memory_at(to, count)
        for offset in range(0, count, _STEP):
            set_bytes(target, offset, byte * min(_STEP, count - offset))
    return to or None


def _read(event: str, pointer: Any, size: int, unit: int) -> bytes:
    alive: list[Any] = []
    address, size = _address_of(pointer, 1, alive), _integer(size, 2)
    sys.audit(event, address, size)
    if size == -1:
        return get_string_at(address, unit == WIDE_SIZE)
    if size < 0:
        raise SystemError(f"negative size: {size}")
    return get_bytes(_memory_at(address, size * unit), 0, size * unit) if size else b""


def string_at(ptr: Any, size: int = -1) -> bytes:
    """The bytes at an address: `size` of them, or else those before the first zero."""
    return _read("ctypes.string_at", ptr, size, 1)


def wstring_at(ptr: Any, size: int = -1) -> str:
    """The wide characters at an address: `size` of them, or else those before the first zero."""
    return decode_wide(_read("ctypes.wstring_at", ptr, size, WIDE_SIZE))


def memoryview_at(ptr: Any, size: int, readonly: bool = False) -> memoryview:
    """A view of `size` bytes at an address."""
    alive: list[Any] = []
    address, size = _address_of(ptr, 1, alive), _integer(size, 2)
    sys.audit("ctypes.memoryview_at", address, size, int(bool(readonly)))
    if not 0 <= size <= sys.maxsize:
        raise ValueError(f"memoryview_at: size is negative (or overflowed): {size}")
    view = export(_memory_at(address, size), "B", 1, (size,)) if size else memoryview(bytearray())
    return view.toreadonly() if readonly else view
