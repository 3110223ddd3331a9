"""Python objects in C memory, as `py_object` stores them.

The memory holds the object's `id`. A program can write any number there, so it is looked up, and never followed.
"""

import sys
from _thread import RLock
from weakref import WeakValueDictionary


class Holder:
    """Keeps an object alive, and findable by its id."""

    __slots__ = ("source", "__weakref__")

    def __init__(self, source: object) -> None:
        self.source = source


_holders: WeakValueDictionary[int, Holder] = WeakValueDictionary()
# Objects that were stored once. C code may give one back after its `py_object` has gone.
_stored: WeakValueDictionary[int, object] = WeakValueDictionary()
_lock = RLock()


def hold(value: object) -> Holder:
    with _lock:
        try:
            _stored[id(value)] = value
        except TypeError:
            pass  # Its class has no weak references.
        return _holders.setdefault(id(value), Holder(value))


def find(address: int) -> object:
    if not address:
        raise ValueError("PyObject is NULL")
    if (holder := _holders.get(address)) is not None:
        return holder.source
    if (value := _stored.get(address)) is not None:
        return value
    # `cast(id(x), py_object)` names an object that was never stored.
    import gc

    for container in gc.get_objects():
        for value in (container, *gc.get_referents(container)):
            if id(value) == address:
                return value
    raise ValueError(f"no Python object was found at {address:#x}")


def PyObj_FromPtr(address: int, /) -> object:
    """The object with this id."""
    value = find(address)
    sys.audit("ctypes.PyObj_FromPtr", value)
    return value
