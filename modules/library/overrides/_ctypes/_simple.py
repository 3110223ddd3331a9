"""Types with one value, such as `c_int` and `c_char_p`."""

import sys

from _cdata import CData, allocate, exclusively, get_bytes, get_root, get_size

from ._data import base_class, store_pointer
from ._info import ARRAY, FUNCTION, POINTER, SIMPLE, Info, find_info, info_of, public
from ._parameters import MISSING, CArgObject
from ._scalars import CODES, SCALARS, SWAPPED, Scalar
from ._types import CType_Type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _argument(scalar: Scalar, value: Any) -> CArgObject:
    data = allocate(CData, scalar.size, scalar.align)
    return CArgObject(scalar, data, scalar.set(data, 0, value))


def _points_to(value: Any, code: str) -> bool:
    """Whether `value` is an array of, or a pointer to, the simple type with this code."""
    if type(value) is CArgObject:
        return (info := find_info(type(value._obj))) is not None and info.code == code
    info = find_info(type(value))
    return info is not None and info.kind in (ARRAY, POINTER) and info.item is not None and info.item.code == code


def _wrapped(value: Any, name: str) -> Any:
    if (inner := getattr(value, "_as_parameter_", MISSING)) is MISSING:
        raise TypeError(f"'{type(value).__name__}' object cannot be interpreted as ctypes.{name}")
    return inner


def string_from_param(cls: Any, value: Any, /) -> Any:
    """Convert an object into an argument of this type."""
    if isinstance(value, bytes):
        return _argument(SCALARS["z"], value)
    if value is None or isinstance(value, cls) or _points_to(value, "c"):
        return value
    return string_from_param(cls, _wrapped(value, "c_char_p"))


def wide_string_from_param(cls: Any, value: Any, /) -> Any:
    """Convert an object into an argument of this type."""
    if isinstance(value, str):
        return _argument(SCALARS["Z"], value)
    if value is None or isinstance(value, cls) or _points_to(value, "u"):
        return value
    return wide_string_from_param(cls, _wrapped(value, "c_wchar_p"))


def address_from_param(cls: Any, value: Any, /) -> Any:
    """Convert an object into an argument of this type."""
    if value is None or (type(value) is CArgObject and value._scalar.code == "P"):
        return value
    for kind, code in (int, "P"), (bytes, "z"), (str, "Z"):
        if isinstance(value, kind):
            return _argument(SCALARS[code], value)
    if (info := find_info(type(value))) and (info.kind in (ARRAY, POINTER, FUNCTION) or info.code in "zZP"):
        return value
    return address_from_param(cls, _wrapped(value, "c_void_p"))


_POINTER_CONVERTERS = {"z": string_from_param, "Z": wide_string_from_param, "P": address_from_param}


def _attach(cls: Any, scalar: Scalar) -> None:
    info = Info(cls, SIMPLE, scalar.size, scalar.align, scalar.format)
    info.scalar, info.description, info.has_pointer = scalar, scalar.description, scalar.is_pointer
    info.plain = scalar if cls.__base__ is _SimpleCData else None
    info.attach()


def _add_swapped_twin(cls: Any, namespace: dict[str, Any], scalar: Scalar) -> None:
    own, other = ("le", "be") if sys.byteorder == "little" else ("be", "le")
    # The cells belong to the class that the body was written for.
    namespace = {name: value for name, value in namespace.items() if name not in ("__classcell__", "__classdictcell__")}
    namespace |= {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}.__ctype_{other}__"}
    twin: Any = type.__new__(PyCSimpleType, f"{cls.__name__}_{other}", cls.__bases__, namespace)
    _attach(twin, scalar)
    for each in cls, twin:
        setattr(each, f"__ctype_{own}__", cls)
        setattr(each, f"__ctype_{other}__", twin)


@public
class PyCSimpleType(CType_Type):
    """The metaclass of the simple types."""

    def _define_(cls: Any, namespace: dict[str, Any]) -> None:
        if (code := getattr(cls, "_type_", MISSING)) is MISSING:
            raise AttributeError("class must define a '_type_' attribute")
        if not isinstance(code, str):
            raise TypeError("class must define a '_type_' string attribute")
        if len(code) != 1:
            raise ValueError("class must define a '_type_' attribute which must be a string of length 1")
        if code not in SCALARS:
            raise AttributeError(
                "class must define a '_type_' attribute which must be\n"
                f"a single character string containing one of the\nsupported types: '{CODES}'."
            )
        _attach(cls, SCALARS[code])
        if cls.__base__ is _SimpleCData and code in _POINTER_CONVERTERS and "from_param" not in namespace:
            cls.from_param = classmethod(_POINTER_CONVERTERS[code])
        if type(cls) is PyCSimpleType and code in SWAPPED:
            _add_swapped_twin(cls, namespace, SWAPPED[code])

    def from_param(cls, value: Any, /) -> Any:
        """Convert an object into an argument of this type."""
        if isinstance(value, cls):
            return value
        scalar: Any = info_of(cls).scalar
        try:
            return _argument(scalar, value)
        except Exception:
            if (inner := getattr(value, "_as_parameter_", MISSING)) is MISSING:
                raise
        return PyCSimpleType.from_param(cls, inner)


def _get_value(self: Any) -> Any:
    return type(self).__storage__.scalar.get(self, 0)


def _set_value(self: Any, value: Any) -> None:
    info = type(self).__storage__
    if info.has_pointer:
        exclusively(get_root(self), store_pointer, info, self, 0, value, self, 0)
    else:
        info.scalar.set(self, 0, value)


def refuse_deletion(self: Any) -> None:
    raise TypeError("can't delete attribute")


@base_class
class _SimpleCData(CData, metaclass=PyCSimpleType):
    """The base of the simple types."""

    __slots__ = ()
    value = property(_get_value, _set_value, refuse_deletion, "The current value.")

    def __init__(self, value: Any = MISSING, /, **kwargs: Any) -> None:
        if value is not MISSING:
            _set_value(self, value)

    def __bool__(self) -> bool:
        return any(get_bytes(self, 0, get_size(self)))

    def __repr__(self) -> str:
        if not info_of(type(self)).plain:
            return f"<{type(self).__name__} object at {id(self):#x}>"
        return f"{type(self).__name__}({_get_value(self)!r})"

    def __ctypes_from_outparam__(self) -> Any:
        return _get_value(self) if info_of(type(self)).plain else self
