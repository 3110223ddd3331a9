"""Structures and unions. `ctypes._layout` decides where their fields lie."""

import sys

from _cdata import CData

from ._data import base_class
from ._fields import CField, nested_field
from ._info import STRUCTURE, Info, find_info, public
from ._types import CType_Type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _define(cls: Any, namespace: dict[str, Any]) -> None:
    if "_abstract_" in vars(cls):
        return
    info = Info(cls, STRUCTURE, 0, 0, "B")
    info.attach()
    if "_fields_" in vars(cls):
        # The metaclass of the other byte order changes the fields as they are assigned.
        cls._fields_ = vars(cls)["_fields_"]
    elif base := find_info(cls.__base__):
        base.is_final = True
        info.size = info.item_size = base.size
        info.align, info.format, info.fields, info.has_pointer = base.align, base.format, base.fields, base.has_pointer


def _expose(cls: Any, outer: CField) -> None:
    """Makes the fields of an anonymous field attributes of `cls`."""
    if outer._info.kind != STRUCTURE:
        raise AttributeError(f"type object '{outer.type.__name__}' has no attribute '_fields_'")
    for inner in outer._info.fields:
        field = nested_field(outer, inner)
        if inner.is_anonymous:
            _expose(cls, field)
        else:
            setattr(cls, field.name, field)


def _expose_anonymous_fields(cls: Any) -> None:
    try:
        names = list(getattr(cls, "_anonymous_", ()))
    except TypeError:
        raise TypeError("_anonymous_ must be a sequence") from None
    for name in names:
        if type(field := getattr(cls, name)) is not CField:
            raise AttributeError(f"'{name}' is specified in _anonymous_ but not in _fields_")
        field._is_anonymous = True
        _expose(cls, field)


def _set_fields(cls: Any, fields: Any, is_struct: bool) -> None:
    from ctypes._layout import get_layout  # type: ignore[import-not-found]

    if (info := find_info(cls)) is None:
        raise TypeError("ctypes state is not initialized")
    if info.is_final:
        raise AttributeError("_fields_ is final")
    base = find_info(cls.__base__)
    layout = get_layout(cls, fields, is_struct=is_struct, base=base and base.owner)
    if layout.size > sys.maxsize:
        raise OverflowError("structure or union too large")
    inherited = base.fields if base else ()
    for field in layout.fields:
        field._info.is_final = True
        # What a pointer keeps alive is filed under its index, so that must differ from those of the base's fields.
        field._index += len(inherited)
    if info.is_final:
        raise AttributeError("Structure or union cannot contain itself")
    info.size = info.item_size = layout.size
    info.align, info.format, info.fields = layout.align, layout.format_spec, (*inherited, *layout.fields)
    info.has_pointer, info.is_final = any(field._info.has_pointer for field in info.fields), True
    for field in layout.fields:
        setattr(cls, field.name, field)
    _expose_anonymous_fields(cls)


@public
class PyCStructType(CType_Type):
    """The metaclass of structures."""

    _define_ = _define

    def __setattr__(cls, name: str, value: Any) -> None:
        if name == "_fields_":
            _set_fields(cls, value, True)
        type.__setattr__(cls, name, value)


@public
class UnionType(CType_Type):
    """The metaclass of unions."""

    _define_ = _define

    def __setattr__(cls, name: str, value: Any) -> None:
        if name == "_fields_":
            _set_fields(cls, value, False)
        type.__setattr__(cls, name, value)


def _initialize(self: Any, /, *values: Any, **named: Any) -> None:
    fields = type(self).__storage__.fields
    for field, value in zip(fields, values):
        if field._name in named:
            raise TypeError(f"duplicate values for field {field._name!r}")
        setattr(self, field._name, value)
    if len(values) > len(fields):
        raise TypeError("too many initializers")
    for name, value in named.items():
        setattr(self, name, value)


@base_class
class Structure(CData, metaclass=PyCStructType):
    """The base of structures."""

    __slots__ = ()
    __init__ = _initialize


@base_class
class Union(CData, metaclass=UnionType):
    """The base of unions."""

    __slots__ = ()
    __init__ = _initialize
