"""What a C function takes and gives, and calling one."""

import sys

from _cdata import CData, Signature, allocate, at

from ._abi import describe
from ._data import create
from ._info import ARRAY, Info, find_info
from ._parameters import INT, ArgumentError, argument_error, to_argument
from ._scalars import ADDRESS
from ._simple import PyCSimpleType, address_from_param, string_from_param
from ._threads import handle_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CTYPES_MAX_ARGCOUNT = 1024
FUNCFLAG_USE_ERRNO = 8

_MOST_SIGNATURES = 1024
_signatures: dict[tuple[Any, tuple[Any, ...]], Any] = {}


def signature_for(result: Any, arguments: tuple[Any, ...]) -> Any:
    if (signature := _signatures.get((result, arguments))) is None:
        if len(_signatures) >= _MOST_SIGNATURES:
            _signatures.clear()
        signature = _signatures[result, arguments] = Signature(result, arguments)
    return signature


def _check_count(count: int, what: str) -> None:
    if count > CTYPES_MAX_ARGCOUNT:
        raise ArgumentError(f"{what} ({count}), maximum is {CTYPES_MAX_ARGCOUNT}")


def _converter(argtype: Any, position: int) -> tuple[Any, type | None, Any]:
    """An argument's `from_param`. Then a class whose instances can skip it, and the type that they are passed as."""
    if (convert := getattr(argtype, "from_param", None)) is None:
        raise TypeError(f"item {position} in _argtypes_ has no from_param method")
    function = getattr(convert, "__func__", None)
    if function is string_from_param or function is address_from_param:
        return convert, bytes if function is string_from_param else int, ADDRESS
    if function is PyCSimpleType.from_param and (info := find_info(convert.__self__)):
        if info.scalar and info.scalar.number:
            return convert, float if info.code in "fd" else int, info.description
    return convert, None, None


def value_from(info: Info, data: Any) -> Any:
    """What a program gets for a result or a callback's argument, whose bytes are in `data`."""
    if info.plain:
        return info.plain.get(data, 0)
    if info.kind == ARRAY:
        return at(info.owner, address, info.size) if (address := ADDRESS.get(data, 0)) else None
    return data


def place_for(info: Info) -> Any:
    """An object to take the bytes of a result or of a callback's argument."""
    if info.kind == ARRAY:
        return allocate(CData, 8, 8)
    return create(info)


class Prototype:
    """A function's settings. They never change, so a call is not upset by another thread that assigns to one."""

    def __init__(
        self,
        use_errno: bool,
        argtypes: Any,
        restype: Any,
        has_restype: bool,
        errcheck: Any = None,
        paramflags: Any = None,
        takes_thread: bool = False,
    ) -> None:
        self.use_errno, self.errcheck, self.paramflags = use_errno, errcheck, paramflags
        self.takes_thread = takes_thread
        self.argtypes, self.restype, self.has_restype = argtypes, restype, has_restype
        try:
            self.types = () if argtypes is None else tuple(argtypes)
        except TypeError:
            raise TypeError("_argtypes_ must be a sequence of types") from None
        _check_count(len(self.types), "_argtypes_ has too many arguments")
        self.converters = [_converter(argtype, position) for position, argtype in enumerate(self.types, 1)]
        self.result = find_info(restype)
        if restype is not None and not self.result and not callable(restype):
            raise TypeError("restype must be a type, a callable, or None")
        self.check_result = getattr(restype, "_check_retval_", None)

    def replace(self, **changes: Any) -> Prototype:
        names = "use_errno", "argtypes", "restype", "has_restype", "errcheck", "paramflags", "takes_thread"
        return Prototype(**{name: getattr(self, name) for name in names} | changes)

    def call(self, address: int, args: tuple[Any, ...]) -> Any:
        converters, alive = self.converters, [args]
        if len(args) < len(converters):
            plural = "" if len(converters) == 1 else "s"
            raise TypeError(f"this function takes at least {len(converters)} argument{plural} ({len(args)} given)")
        _check_count(len(args), "too many arguments")
        descriptions, values = [], []
        for index, value in enumerate(args):
            convert, ready, description = converters[index] if index < len(converters) else (None, None, None)
            if type(value) is not ready:
                try:
                    description, value = to_argument(value if convert is None else convert(value), index + 1, alive)
                except Exception as error:
                    raise argument_error(index + 1, error) from None
            descriptions.append(description)
            values.append(value)
        if self.takes_thread and values:
            descriptions[0], values[0] = ADDRESS, handle_for(values[0])

        sys.audit("ctypes.call_function", address, args)
        if info := self.result:
            signature = signature_for(describe(info), tuple(descriptions))
            if info.plain and info.plain.number:
                result = signature.call(address, self.use_errno, None, *values)
            else:
                place = place_for(info)
                signature.call(address, self.use_errno, place, *values)
                result = value_from(info, place)
        else:
            is_void = self.has_restype and self.restype is None
            signature = signature_for(None if is_void else INT, tuple(descriptions))
            result = signature.call(address, self.use_errno, None, *values)
            if self.restype is not None:
                result = self.restype(result)
        return result if self.check_result is None else self.check_result(result)
