"""Turning objects into the arguments of C functions."""

from operator import index as to_index

from _cdata import CData, get_address

from ._abi import describe
from ._data import check_instance
from ._info import ARRAY, info_of, public
from ._keeping import shown
from ._scalars import ADDRESS, SCALARS, WIDE_SIZE, encode_wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MISSING = object()
INT = SCALARS["i"].number


class ArgumentError(Exception):
    """An argument of a foreign function could not be converted."""

    __module__ = "ctypes"


@public
class CArgObject:
    """An argument that is ready for a call."""

    __slots__ = ("_scalar", "_value", "_kept")

    def __init__(self, scalar: Any, value: Any, kept: Any) -> None:
        self._scalar = scalar
        # An address, or an instance that has the argument's bytes.
        self._value = value
        self._kept = kept

    @property
    def _obj(self) -> Any:
        """What the argument points to."""
        return shown(self._kept)

    def __repr__(self) -> str:
        code, value = self._scalar.code, self._value
        if code in "zZP":
            address = value if isinstance(value, int) else ADDRESS.get(value, 0)
            return f"<cparam '{code}' ({address:#x})>"
        if code == "c":
            return f"<cparam 'c' ({repr(self._scalar.get(value, 0))[1:]})>"
        if self._scalar.number:
            return f"<cparam '{code}' ({self._scalar.get(value, 0)!r})>"
        return f"<cparam '{code}' at {id(self):#x}>"


@public
def byref(obj: Any, offset: int = 0, /) -> Any:
    """A pointer to an instance, which can only be used as an argument."""
    check_instance(obj, "byref")
    return CArgObject(SCALARS["P"], get_address(obj) + to_index(offset), obj)


def to_argument(value: Any, position: int, alive: list[Any]) -> tuple[Any, Any]:
    """The type and the value that `_cdata.Signature` takes. What must outlast the call is added to `alive`."""
    alive.append(value)
    if type(value) is CArgObject:
        return value._scalar.description, value._value
    if isinstance(value, CData):
        info = info_of(type(value))
        return describe(info), get_address(value) if info.kind == ARRAY else value
    if value is None:
        return ADDRESS, 0
    if isinstance(value, int):
        if not -(1 << 63) <= value < 1 << 64:
            raise OverflowError("int too long to convert")
        return INT, value
    if isinstance(value, bytes):
        return ADDRESS, value if type(value) is bytes else bytes(memoryview(value))
    if isinstance(value, str):
        return ADDRESS, encode_wide(value) + bytes(WIDE_SIZE)
    if (inner := getattr(value, "_as_parameter_", MISSING)) is MISSING:
        raise TypeError(f"Don't know how to convert parameter {position}")
    return to_argument(inner, position, alive)


def argument_error(position: int, error: Exception) -> ArgumentError:
    return ArgumentError(f"argument {position}: {type(error).__name__}: {error}")
