"""Describing a structure or a union that is passed by value.

libffi knows only plain structures. A calling convention, though, looks just at the size, and at which words hold
nothing but floats. So any layout is described as a plain structure that agrees with it in those.
"""

from math import gcd

from _cdata import LONG_DOUBLE_DIGITS

from ._info import ARRAY, STRUCTURE, Info
from ._scalars import FLOATS, UNSIGNED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# The most that goes in registers: of any contents, and of floats alone, which is four long doubles on ARM.
_SMALL, _LARGEST_IN_REGISTERS = 16, 64


def _numbers_in(info: Info, offset: int) -> Iterator[tuple[int, int, bool]]:
    """The offset and size of each number, and whether it is a float."""
    if not info.size:
        return
    if info.kind == STRUCTURE:
        for field in info.fields:
            yield from _numbers_in(field._info, offset + field.byte_offset)
    elif info.kind == ARRAY:
        for index in range(info.length):
            yield from _numbers_in(info.item, offset + index * info.item.size)
    else:
        for start in range(offset, offset + info.size, info.align):
            yield start, info.align, info.code in "fdgFDG"


def _words(info: Info) -> Iterator[Any]:
    if info.size > _LARGEST_IN_REGISTERS:
        unit = gcd(info.align, 16)
        yield from [UNSIGNED.get(unit, "g")] * (info.size // unit)
        return
    numbers = list(_numbers_in(info, 0))
    unit = gcd(info.size, max((size for _, size, _ in numbers), default=1))
    refusal = TypeError(f"{info.owner.__name__} has a layout that cannot be passed by value")
    if info.size <= _SMALL and any(offset % size or (is_float and size > unit) for offset, size, is_float in numbers):
        raise refusal
    for start in range(0, info.size, unit):
        inside = {(size, is_float) for offset, size, is_float in numbers if start - size < offset < start + unit}
        widest = max((size for size, _ in inside), default=0)
        if unit == 16:
            if inside != {(16, True)} and (info.size <= _SMALL or LONG_DOUBLE_DIGITS != 64):
                raise refusal
            yield "g"
        elif 0 < widest <= unit and all(is_float for _, is_float in inside):
            yield from [FLOATS[widest]] * (unit // widest)
        else:
            yield UNSIGNED[unit]


def describe(info: Info) -> Any:
    """What `_cdata.Signature` knows a type as."""
    if info.description is None:
        info.is_final = True
        words = tuple(_words(info))
        # A lone long double is returned as if it were not in a structure, and libffi gets that wrong.
        info.description = "g" if words == ("g",) else words
    return info.description
