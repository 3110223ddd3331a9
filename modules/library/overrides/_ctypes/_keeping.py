"""Keeping alive what the pointers in an object's memory point to.

An object that is part of another keeps nothing itself: the root of its chain of bases does, under a key that spells
the path.
"""

from _cdata import Block, exclusively, get_address, get_index, get_kept, get_root, set_kept

from ._info import SIMPLE, info_of
from ._objects import Holder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Walking a linked list makes a chain as long as the list, so a place further down than this is named by its address.
_LONGEST_PATH = 32


class Kept(dict[object, object]):
    """What `_objects` shows. The blocks and holders that stand for those objects are kept beside it."""

    __slots__ = ("hidden",)

    def __init__(self) -> None:
        self.hidden: dict[object, object] = {}


def shown(kept: Any) -> Any:
    return kept.source if isinstance(kept, (Block, Holder)) else kept


def _start_keeping(data: Any) -> Any:
    if get_kept(data) is None:
        set_kept(data, Kept())
    return get_kept(data)


def kept_by(data: Any) -> Any:
    """All that the root of `data` keeps. A simple type keeps its one object without a dictionary."""
    root = get_root(data)
    kept = get_kept(root)
    if kept is None and info_of(type(root)).kind != SIMPLE:
        return exclusively(root, _start_keeping, root)
    return kept


def _key(data: Any, index: int) -> str:
    path, step = [f"{index:x}"], data
    while (base := step._b_base_) is not None:
        if len(path) == _LONGEST_PATH:
            return f"{index:x} of {id(type(data)):x} at {get_address(data):x}"
        path.append(f"{get_index(step):x}")
        step = base
    return ":".join(path)


def keep(data: Any, index: int, value: Any) -> None:
    """Keeps `value` for the field or item of `data` at `index`, in place of what was kept for it."""
    if value is None:
        return
    kept = kept_by(data)
    if type(kept) is not Kept:
        set_kept(get_root(data), value)
        return
    key = _key(data, index)
    kept[key], kept.hidden[key] = shown(value), value


def share(source: Any, result: Any) -> None:
    """Makes the result of a cast keep its source, and what is later stored through either."""
    kept = exclusively(source, _start_keeping, source)
    set_kept(result, kept)
    if type(kept) is Kept:
        kept[id(source)] = source
