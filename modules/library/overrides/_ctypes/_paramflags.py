"""Functions whose parameters have names, defaults and directions."""

from ._info import ARRAY, POINTER, find_info, info_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._prototypes import Prototype

_IN, _OUT, _LOCALE = 1, 2, 4
_DIRECTION = _IN | _OUT | _LOCALE


def check(prototype: Prototype) -> Prototype:
    """Gives the prototype back if its flags fit its types."""
    paramflags = prototype.paramflags
    if paramflags is None or prototype.argtypes is None:
        return prototype
    if not isinstance(paramflags, tuple):
        raise TypeError("paramflags must be a tuple or None")
    if len(paramflags) != len(prototype.types):
        raise ValueError("paramflags must have the same length as argtypes")
    for position, (entry, argtype) in enumerate(zip(paramflags, prototype.types), 1):
        match entry:
            case tuple([int(flag)] | [int(flag), str() | None] | [int(flag), str() | None, _]):
                pass
            case _:
                raise TypeError("paramflags must be a sequence of (int [,string [,value]]) tuples")
        if flag & _DIRECTION == _OUT:
            if not (info := find_info(argtype)) or not (info.kind in (ARRAY, POINTER) or info.code in "PzZ"):
                name = argtype.__name__ if isinstance(argtype, type) else type(argtype).__name__
                raise TypeError(f"'out' parameter {position} must be a pointer type, not {name}")
        elif flag & _DIRECTION not in (0, _IN, _IN | _OUT, _IN | _LOCALE):
            raise TypeError(f"paramflag value {flag} not supported")
    return prototype


def _new_output(argtype: Any) -> Any:
    info = info_of(argtype)
    if info.kind == ARRAY:
        return argtype()
    if info.item is None:
        raise TypeError(f"{argtype.__name__} 'out' parameter must be passed as default value")
    return info.item.owner()


def bind(prototype: Prototype, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    """All the arguments of a call, with new objects for the outputs."""
    bound, used = [], 0
    for (flag, *rest), argtype in zip(prototype.paramflags, prototype.types):
        name: Any = rest[0] if rest else None
        default = rest[1:]
        if flag & _DIRECTION == _IN | _LOCALE:
            bound.append(default[0] if default else 0)
        elif flag & _DIRECTION == _OUT:
            bound.append(default[0] if default else _new_output(argtype))
        elif used < len(args) or name in kwargs:
            bound.append(args[used] if used < len(args) else kwargs[name])
            used += 1
        elif default:
            bound.append(default[0])
        else:
            raise TypeError(f"required argument '{name}' missing" if name else "not enough arguments")
    if used != len(args) + len(kwargs):
        raise TypeError(f"call takes exactly {used} arguments ({len(args) + len(kwargs)} given)")
    return tuple(bound)


def outputs(prototype: Prototype, args: tuple[Any, ...], result: Any) -> Any:
    """What the call gives: its outputs if it has any, and else its result."""
    found = [
        value if flag & _IN else value.__ctypes_from_outparam__()
        for (flag, *_), value in zip(prototype.paramflags, args)
        if flag & _OUT
    ]
    return result if not found else found[0] if len(found) == 1 else tuple(found)
