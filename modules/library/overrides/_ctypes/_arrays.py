"""Arrays."""

import sys
from _thread import RLock
from operator import index as to_index
from types import GenericAlias
from weakref import WeakValueDictionary

from _cdata import CData, get_bytes, get_size, get_string, set_bytes

from ._data import base_class, load, store
from ._info import ARRAY, Info, find_info, public
from ._parameters import MISSING
from ._scalars import ADDRESS, WIDE_SIZE, decode_wide, encode_wide
from ._simple import refuse_deletion
from ._types import CType_Type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_made: WeakValueDictionary[tuple[type, int], type] = WeakValueDictionary()
_lock = RLock()


def array_type(item: type, length: int, module: str | None) -> type:
    """`item * length`, which is the same class for as long as that lives."""
    if abs(length) > sys.maxsize:
        raise OverflowError("cannot fit 'int' into an index-sized integer")
    if length < 0:
        raise ValueError(f"Array length must be >= 0, not {length}")
    if (known := _made.get((item, length))) is not None:
        return known
    namespace = {"_length_": length, "_type_": item, "__module__": module}
    new = PyCArrayType(f"{item.__name__}_Array_{length}", (Array,), namespace)
    with _lock:
        return _made.setdefault((item, length), new)


def set_string(data: Any, offset: int, size: int, text: bytes, unit: int) -> None:
    """Stores text that fits in `size` bytes, and a terminator if there is room."""
    set_bytes(data, offset, text + bytes(unit) if len(text) < size else text)


def _get_raw(self: Any) -> bytes:
    return get_bytes(self, 0, get_size(self))


def _set_raw(self: Any, value: Any) -> None:
    if memoryview(value).nbytes > get_size(self):
        raise ValueError("byte string too long")
    set_bytes(self, 0, value)


def _get_text(self: Any) -> bytes:
    return get_string(self, 0, get_size(self), False)


def _set_text(self: Any, value: Any) -> None:
    if not isinstance(value, bytes):
        raise TypeError(f"bytes expected instead of {type(value).__name__} instance")
    if len(value) > get_size(self):
        raise ValueError("byte string too long")
    set_string(self, 0, get_size(self), value, 1)


def _get_wide_text(self: Any) -> str:
    return decode_wide(get_string(self, 0, get_size(self) // WIDE_SIZE * WIDE_SIZE, True))


def _set_wide_text(self: Any, value: Any) -> None:
    if not isinstance(value, str):
        raise TypeError(f"unicode string expected instead of {type(value).__name__} instance")
    if len(value) > (room := get_size(self) // WIDE_SIZE):
        raise ValueError("string too long")
    set_string(self, 0, room * WIDE_SIZE, encode_wide(value), WIDE_SIZE)


_TEXT_ATTRIBUTES = {
    "c": {
        "raw": property(_get_raw, _set_raw, doc="All the bytes."),
        "value": property(_get_text, _set_text, refuse_deletion, "The bytes before the first zero."),
    },
    "u": {"value": property(_get_wide_text, _set_wide_text, refuse_deletion, "The text before the first zero.")},
}


def join_items(item: Info, items: list[Any]) -> Any:
    """What a slice gives: text for characters, and otherwise the list."""
    if item.code not in "cu":
        return items
    characters = items if item.plain else [each.value for each in items]
    return b"".join(characters) if item.code == "c" else "".join(characters)


@public
class PyCArrayType(CType_Type):
    """The metaclass of arrays."""

    def _define_(cls, namespace: dict[str, Any]) -> None:
        if (length := getattr(cls, "_length_", MISSING)) is MISSING:
            raise AttributeError("class must define a '_length_' attribute")
        if not isinstance(length, int):
            raise TypeError("The '_length_' attribute must be an integer")
        if length < 0:
            raise ValueError("The '_length_' attribute must not be negative")
        if length > sys.maxsize:
            raise OverflowError("The '_length_' attribute is too large")
        if (item_type := getattr(cls, "_type_", MISSING)) is MISSING:
            raise AttributeError("class must define a '_type_' attribute")
        if (item := find_info(item_type)) is None:
            raise TypeError("_type_ must have storage info")
        if item.size * length > sys.maxsize:
            raise OverflowError("array too large")
        info = Info(cls, ARRAY, item.size * length, item.align, item.format)
        info.item, info.length, info.has_pointer, info.description = item, length, item.has_pointer, ADDRESS
        info.item_size, info.shape = item.item_size, (length, *item.shape)
        info.attach()
        for name, attribute in _TEXT_ATTRIBUTES.get(item.code, {}).items():
            if name not in namespace:
                setattr(cls, name, attribute)


def _position(key: Any, length: int) -> int:
    if not hasattr(key, "__index__"):
        raise TypeError("indices must be integers")
    index = to_index(key)
    if not -length <= index < length:
        raise IndexError("invalid index")
    return index % length


@base_class
class Array(CData, metaclass=PyCArrayType):
    """The base of arrays. A subclass defines `_type_` and `_length_`, or comes from multiplying a type."""

    __slots__ = ()
    __class_getitem__: Any = classmethod(GenericAlias)  # type: ignore[arg-type]

    def __init__(self, /, *items: Any, **kwargs: Any) -> None:
        for index, item in enumerate(items):
            self[index] = item

    def __len__(self) -> int:
        return type(self).__storage__.length

    def __getitem__(self, key: Any, /) -> Any:
        info = type(self).__storage__
        item = info.item
        if type(key) is slice:
            indexes = range(info.length)[key]
            if item.code == "c" and indexes.step == 1:
                return get_bytes(self, indexes.start, len(indexes))
            return join_items(item, [load(item, self, index * item.size, index) for index in indexes])
        if type(key) is not int or not 0 <= key < info.length:
            key = _position(key, info.length)
        return load(item, self, key * item.size, key)

    def __setitem__(self, key: Any, value: Any, /) -> None:
        info = type(self).__storage__
        item = info.item
        if type(key) is slice:
            indexes = range(info.length)[key]
            if len(value) != len(indexes):
                raise ValueError("Can only assign sequence of same size")
            if item.code in "cbB" and indexes.step == 1 and type(value) is bytes:
                set_bytes(self, indexes.start, value)
                return
            for place, index in enumerate(indexes):
                store(item, self, index * item.size, value[place], self, index)
            return
        if type(key) is not int or not 0 <= key < info.length:
            key = _position(key, info.length)
        store(item, self, key * item.size, value, self, key)

    def __delitem__(self, key: Any, /) -> None:
        raise TypeError("Array does not support item deletion")
