"""Pointers."""

from operator import index as to_index

from _cdata import POINTER_SIZE, CData, at, exclusively, get_address, get_bytes, get_root

from ._arrays import join_items
from ._data import base_class, create, store
from ._info import ARRAY, POINTER, Info, find_info, info_of, public
from ._keeping import keep, kept_by
from ._parameters import MISSING, byref
from ._scalars import ADDRESS
from ._types import CType_Type, to_address

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _set_target(info: Info, target: Any) -> None:
    if not isinstance(target, type):
        raise TypeError("_type_ must be a type")
    if (item := find_info(target)) is None:
        raise TypeError(f"{target!r} must have storage info")
    shape = f"({','.join(map(str, item.shape))})" if item.shape else ""
    info.item, info.format = item, f"&{shape}{item.format}"
    if item.pointer_type is None:
        item.pointer_type = info.owner


@public
class PyCPointerType(CType_Type):
    """The metaclass of pointers."""

    def _define_(cls, namespace: dict[str, Any]) -> None:
        info = Info(cls, POINTER, POINTER_SIZE, POINTER_SIZE, "B")
        info.description = ADDRESS
        if (target := vars(cls).get("_type_", MISSING)) is not MISSING:
            _set_target(info, target)
        info.attach()

    def set_type(cls, target: Any, /) -> None:
        """Set the type that is pointed to."""
        _set_target(info_of(cls), target)
        cls._type_ = target

    def from_param(cls, value: Any, /) -> Any:
        """Convert an object into an argument of this type."""
        if value is None:
            return None
        if (item := info_of(cls).item) is None:
            raise TypeError("cannot convert argument: POINTER _type_ type is unset.")
        if isinstance(value, item.owner):
            return byref(value)
        given = find_info(type(value))
        if given and given.kind in (ARRAY, POINTER) and given.item and issubclass(given.item.owner, item.owner):
            return value
        return CType_Type.from_param(cls, value)


def _target_of(pointer: Any) -> Info:
    if (item := type(pointer).__storage__.item) is None:
        raise TypeError(f"{type(pointer).__name__} has no _type_")
    return item


def _locate(pointer: Any, cls: type, index: int, item_size: int, count: int) -> Any:
    if not (address := ADDRESS.get(pointer, 0)):
        raise ValueError("NULL pointer access")
    return at(cls, to_address(address + index * item_size), count * item_size, pointer, index)


def _follow(pointer: Any, cls: type, index: int, item_size: int, count: int = 1) -> Any:
    """An instance of `cls` for some of the items that are pointed to."""
    # A thread that changes the pointer frees what it points to, unless that has been found by then.
    return exclusively(get_root(pointer), _locate, pointer, cls, index, item_size, count)


def _get_item(pointer: Any, item: Info, index: int) -> Any:
    if item.plain:
        return item.plain.get(_follow(pointer, CData, index, item.size), 0)
    return _follow(pointer, item.owner, index, item.size)


def _get_slice(pointer: Any, item: Info, key: slice) -> Any:
    if (step := 1 if key.step is None else to_index(key.step)) == 0:
        raise ValueError("slice step cannot be zero")
    if key.start is None and step < 0:
        raise ValueError("slice start is required for step < 0")
    if key.stop is None:
        raise ValueError("slice stop is required")
    indexes = range(0 if key.start is None else key.start, key.stop, step)
    if item.code == "c" and step == 1 and indexes:
        return get_bytes(_follow(pointer, CData, indexes.start, 1, len(indexes)), 0, len(indexes))
    return join_items(item, [_get_item(pointer, item, index) for index in indexes])


def _point(pointer: Any, target: Any) -> None:
    ADDRESS.set(pointer, 0, get_address(target))
    keep(pointer, 1, target)
    keep(pointer, 0, kept_by(target))


def _get_contents(self: Any) -> Any:
    item = _target_of(self)
    return _follow(self, item.owner, 0, item.size)


def _set_contents(self: Any, value: Any) -> None:
    target = _target_of(self).owner
    if not isinstance(value, CData):
        raise TypeError(f"expected {target.__name__} instead of {type(value).__name__}")
    exclusively(get_root(self), _point, self, value)


def _refuse_deletion(*args: Any) -> None:
    raise TypeError("Pointer does not support item deletion")


def _index(key: Any) -> int:
    if not hasattr(key, "__index__"):
        raise TypeError("Pointer indices must be integer")
    return to_index(key)


@base_class
class _Pointer(CData, metaclass=PyCPointerType):
    """The base of pointers."""

    __slots__ = ()
    __delitem__ = _refuse_deletion
    contents = property(_get_contents, _set_contents, _refuse_deletion, "The object that is pointed to.")

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Any:
        if (info := find_info(cls)) is None or info.item is None:
            raise TypeError("Cannot create instance: has no _type_")
        return create(info)

    def __init__(self, target: Any = MISSING, /, **kwargs: Any) -> None:
        if target is not MISSING:
            _set_contents(self, target)

    def __bool__(self) -> bool:
        return ADDRESS.get(self, 0) != 0

    def __getitem__(self, key: Any, /) -> Any:
        if type(key) is slice:
            return _get_slice(self, _target_of(self), key)
        return _get_item(self, _target_of(self), key if type(key) is int else _index(key))

    def __setitem__(self, key: Any, value: Any, /) -> None:
        item, index = _target_of(self), _index(key)
        store(item, _follow(self, CData, index, item.size), 0, value, self, index)
