"""What every instance can do, and reading and writing one that lies inside another."""

import sys

from _cdata import (
    CData,
    allocate,
    exclusively,
    export,
    get_address,
    get_bytes,
    get_kept,
    get_root,
    get_size,
    part,
    reallocate,
    set_bytes,
)

from ._info import ARRAY, POINTER, Info, find_info, info_of, public
from ._keeping import keep, kept_by, shown
from ._scalars import ADDRESS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def create(info: Info) -> Any:
    """An instance full of zeros, made without the class's `__new__` and `__init__`."""
    info.is_final = True
    return allocate(info.owner, info.size, info.align)


def load(info: Info, data: Any, offset: int, index: int) -> Any:
    """The field or item of this type, at an offset in `data`."""
    if info.plain:
        return info.plain.get(data, offset)
    return part(info.owner, data, offset, info.size, index)


def store(info: Info, data: Any, offset: int, value: Any, keeper: Any, index: int) -> None:
    """Assigns to the field or item of this type, at an offset in `data`. It is at `index` in `keeper`."""
    if isinstance(value, CData):
        exclusively(get_root(keeper), _store_instance, info, data, offset, value, keeper, index)
    elif info.scalar and info.has_pointer:
        exclusively(get_root(keeper), store_pointer, info, data, offset, value, keeper, index)
    elif info.scalar:
        info.scalar.set(data, offset, value)
    elif isinstance(value, tuple):
        try:
            value = info.owner(*value)
        except Exception as error:
            raise RuntimeError(f"({info.owner.__name__}) {type(error).__name__}: {error}") from None
        store(info, data, offset, value, keeper, index)
    elif value is None and info.kind == POINTER:
        ADDRESS.set(data, offset, 0)
    else:
        raise TypeError(f"expected {info.owner.__name__} instance, got {type(value).__name__}")


def store_pointer(info: Any, data: Any, offset: int, value: Any, keeper: Any, index: int) -> None:
    keep(keeper, index, info.scalar.set(data, offset, value))


def _store_instance(info: Info, data: Any, offset: int, value: Any, keeper: Any, index: int) -> None:
    if isinstance(value, info.owner):
        set_bytes(data, offset, get_bytes(value, 0, info.size))
        keep(keeper, index, kept_by(value))
    elif info.kind == POINTER and (given := info_of(type(value))).kind == ARRAY and given.item is info.item:
        ADDRESS.set(data, offset, get_address(value))
        keep(keeper, index, (kept_by(value), value))
    else:
        names = type(value).__name__, info.owner.__name__
        raise TypeError(f"incompatible types, {names[0]} instance instead of {names[1]} instance")


class _Common:
    """The methods that CPython has in `_CData`, which is native here."""

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Any:
        return create(info_of(cls))

    @property
    def _objects(self) -> Any:
        """What the object keeps alive. Never change it."""
        return shown(get_kept(self))

    def __buffer__(self, flags: int, /) -> memoryview:
        info, size = info_of(type(self)), get_size(self)
        if size != info.size:
            return export(self, "B", 1, (size,))
        return export(self, info.format, info.item_size, info.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        if info_of(type(self)).has_pointer:
            raise ValueError("ctypes objects containing pointers cannot be pickled")
        return _unpickle, (type(self), (self.__dict__, get_bytes(self, 0, get_size(self))))

    def __setstate__(self, attributes: dict[str, Any], contents: bytes, /) -> None:
        set_bytes(self, 0, contents[: get_size(self)])
        self.__dict__.update(attributes)

    def __ctypes_from_outparam__(self) -> Any:
        return self


def base_class(cls: Any) -> Any:
    """Finishes one of the abstract classes that programs derive from."""
    for name in "__new__", "_objects", "__buffer__", "__reduce__", "__setstate__", "__ctypes_from_outparam__":
        if name not in vars(cls):
            setattr(cls, name, vars(_Common)[name])
    return public(cls)


@public
def _unpickle(cls: Any, state: tuple[Any, ...], /) -> Any:
    data = cls.__new__(cls)
    data.__setstate__(*state)
    return data


def check_instance(value: Any, function: str) -> None:
    if not isinstance(value, CData):
        raise TypeError(f"{function}() argument must be _ctypes._CData, not {type(value).__name__}")


@public
def sizeof(obj: Any, /) -> int:
    """The size in bytes of a C type or instance."""
    if isinstance(obj, CData):
        return get_size(obj)
    if (info := find_info(obj)) is None:
        raise TypeError("this type has no size")
    return info.size


@public
def alignment(obj: Any, /) -> int:
    """The alignment that a C type or instance needs."""
    if (info := find_info(obj) or find_info(type(obj))) is None:
        raise TypeError("no alignment info")
    return info.align


@public
def buffer_info(obj: Any, /) -> tuple[str, int, tuple[int, ...]]:
    """The format, the number of dimensions and the shape of a C type's buffers."""
    if (info := find_info(obj) or find_info(type(obj))) is None:
        raise TypeError("not a ctypes type or object")
    return info.format, len(info.shape), info.shape


@public
def addressof(obj: Any, /) -> int:
    """The address of an instance's memory."""
    check_instance(obj, "addressof")
    sys.audit("ctypes.addressof", obj)
    return get_address(obj)


@public
def resize(obj: Any, size: int, /) -> None:
    """Give an instance more memory than its type needs."""
    check_instance(obj, "resize")
    info = info_of(type(obj))
    if size < info.size:
        raise ValueError(f"minimum size is {info.size}")
    reallocate(obj, size, info.align)
