"""C functions that call Python."""

from _thread import get_ident
from itertools import count
from weakref import WeakValueDictionary

from _cdata import Callback, CData, allocate, set_bytes

from ._abi import describe
from ._info import Info, find_info
from ._prototypes import Prototype, place_for, signature_for, value_from

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_callbacks: WeakValueDictionary[int, Any] = WeakValueDictionary()
_keys = count()


def _find(key: int) -> Any:
    if (callback := _callbacks.get(key)) is None:
        # The collector clears weak references before it runs finalisers, and those may still make C call back.
        import gc

        for each in gc.get_objects():
            if type(each) is Callback and each.key == key:
                callback = _callbacks[key] = each
    return callback


def _unpack(info: Info, argument: Any) -> Any:
    """`argument` is a number, or the bytes of any other type."""
    if info.plain and info.plain.number:
        return argument
    place = place_for(info)
    if isinstance(argument, bytes):
        set_bytes(place, 0, argument)
    else:
        info.description.set(place, 0, argument)
    return value_from(info, place)


def make_callback(function: Any, prototype: Prototype) -> Any:
    if prototype.argtypes is None:
        raise TypeError("cannot construct instance of this class: no argtypes")
    infos: list[Any] = [find_info(argtype) for argtype in prototype.types]
    if None in infos:
        raise TypeError(f"cannot build parameter of type {prototype.types[infos.index(None)]!r}")
    scalar = prototype.result.scalar if prototype.result else None
    if prototype.restype is not None and scalar is None:
        raise TypeError("invalid result type for callback function")
    # C may keep a string that it is given, so all last as long as the callback. Of objects, each thread's latest does.
    strings: list[Any] = []
    objects: dict[int, Any] = {}

    def run(*arguments: Any) -> Any:
        value = function(*[_unpack(info, argument) for info, argument in zip(infos, arguments)])
        if scalar is None:
            return None
        result = allocate(CData, scalar.size, scalar.align)
        kept = scalar.set(result, 0, value)
        if scalar.code == "O":
            objects[get_ident()] = kept
        elif kept is not None:
            import warnings

            strings.append(kept)
            warnings.warn("memory leak in callback function.", RuntimeWarning)
        return result

    signature = signature_for(scalar and scalar.description, tuple(map(describe, infos)))
    key = next(_keys)
    callback = _callbacks[key] = Callback(signature, run, function, prototype.use_errno, _find, key)
    return callback
