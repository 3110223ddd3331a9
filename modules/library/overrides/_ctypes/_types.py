"""What every C type can do: the base of the metaclasses."""

import sys
from operator import index as to_index

import _cdata
from _cdata import POINTER_SIZE, Block, CData, at, borrow, get_address, is_audited, set_bytes

from ._data import create
from ._info import Info, find_info, info_of, public
from ._keeping import keep
from ._parameters import MISSING, CArgObject

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def to_address(value: Any) -> int:
    return to_index(value) % (1 << 8 * POINTER_SIZE)


def find_symbol(handle: int, name: str | bytes, error: type[Exception]) -> int:
    if not isinstance(name, (str, bytes)):
        raise TypeError("function name must be string, bytes object or integer")
    found = _cdata.find_symbol(to_address(handle), name.encode() if isinstance(name, str) else name)
    if isinstance(found, str):
        raise error(found or f"{'function' if error is AttributeError else 'symbol'} {name!r} not found")
    return found


def handle_of(library: Any) -> int:
    if not isinstance(handle := library._handle, int):
        raise TypeError("the _handle attribute of the DLL object must be an integer")
    return handle


def _view_of(buffer: Any, error: type[Exception]) -> memoryview:
    view = memoryview(buffer)
    if not view.c_contiguous:
        raise error("underlying buffer is not C contiguous")
    return view


def _check_room(view: memoryview, offset: int, size: int) -> None:
    if offset < 0:
        raise ValueError("offset cannot be negative")
    if size > view.nbytes - offset:
        raise ValueError(f"Buffer size too small ({view.nbytes} instead of at least {size + offset} bytes)")
    if is_audited():
        sys.audit("ctypes.cdata/buffer", Block(view, None).address, view.nbytes, offset)


@public
class CType_Type(type):
    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **kwargs: Any) -> None:
        if find_info(cls):
            raise SystemError(f"StgInfo of '{cls.__name__}' is already initialized.")
        if bases != (CData,):
            type(cls)._define_(cls, namespace)

    def _define_(cls, namespace: dict[str, Any]) -> None:
        """Works out the storage of a new class."""

    @property
    def __pointer_type__(cls) -> Any:
        if (info := find_info(cls)) is None or info.pointer_type is None:
            raise AttributeError(f"{cls!r} has no attribute '__pointer_type__'")
        return info.pointer_type

    @__pointer_type__.setter
    def __pointer_type__(cls, value: Any) -> None:
        if (info := find_info(cls)) is None:
            raise AttributeError(f"{cls!r} must have storage info")
        info.pointer_type = value

    @__pointer_type__.deleter
    def __pointer_type__(cls) -> None:
        cls.__pointer_type__ = None

    def __mul__(cls, length: int) -> Any:
        if not hasattr(length, "__index__"):
            return NotImplemented
        # Arrays are C types too, so their module imports this one.
        return sys.modules["_ctypes._arrays"].array_type(cls, to_index(length), sys._getframemodulename(1))

    __rmul__ = __mul__

    def from_address(cls, value: int, /) -> Any:
        """An instance that uses the memory at an address."""
        if not isinstance(value, int):
            raise TypeError("integer expected")
        return _instance_at(info_of(cls), to_address(value))

    def in_dll(cls, dll: Any, name: str, /) -> Any:
        """An instance that uses the memory of a shared library's variable."""
        sys.audit("ctypes.dlsym", dll, name)
        return _instance_at(info_of(cls), find_symbol(handle_of(dll), name, ValueError))

    def from_buffer(cls, obj: Any, offset: int = 0, /) -> Any:
        """An instance that shares the memory of a writable buffer."""
        info, view, offset = info_of(cls), _view_of(obj, TypeError), to_index(offset)
        if view.readonly:
            raise TypeError("underlying buffer is not writable")
        _check_room(view, offset, info.size)
        info.is_final = True
        data = borrow(cls, view, offset, info.size)
        if is_audited():
            sys.audit("ctypes.cdata", get_address(data))
        keep(data, 0xFFFFFFFF, view)
        return data

    def from_buffer_copy(cls, buffer: Any, offset: int = 0, /) -> Any:
        """An instance with a copy of a buffer's bytes."""
        info, view, offset = info_of(cls), _view_of(buffer, BufferError), to_index(offset)
        _check_room(view, offset, info.size)
        data = create(info)
        if info.size:
            set_bytes(data, 0, view.cast("B")[offset : offset + info.size])
        return data

    def from_param(cls, value: Any, /) -> Any:
        """Convert an object into an argument of this type."""
        if isinstance(value, cls):
            return value
        if type(value) is CArgObject:
            item = info_of(cls).item
            if item and isinstance(value._obj, item.owner):
                return value
            raise TypeError(f"expected {cls.__name__} instance instead of pointer to {type(value._obj).__name__}")
        if (inner := getattr(value, "_as_parameter_", MISSING)) is MISSING:
            raise TypeError(f"expected {cls.__name__} instance instead of {type(value).__name__}")
        return CType_Type.from_param(cls, inner)


def _instance_at(info: Info, address: int) -> Any:
    sys.audit("ctypes.cdata", address)
    info.is_final = True
    return at(info.owner, address, info.size)
