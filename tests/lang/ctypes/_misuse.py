# Seeded misuse of ctypes and its native core. tests/host/access.rs runs it with no capability, where nothing may crash.
import _cdata
import operator
import random
from ctypes import *


class Record(Structure):
    _fields_ = [("text", c_char_p), ("wide", c_wchar_p), ("link", POINTER(c_int)), ("bits", c_int, 3)]


class Either(Union):
    _fields_ = [("record", Record), ("numbers", c_uint64 * 4), ("function", CFUNCTYPE(None))]


class Nothing(Union):
    _fields_ = []


TYPES = [Record, Either, Either * 2, Nothing * 3, c_int, c_char * 5, c_wchar * 3, c_char_p, c_void_p, POINTER(Either)]
NUMBERS = [0, 1, -1, 3, 4, 8, 33, 4096, 1 << 40, (1 << 63) - 1, 1 << 63, (1 << 64) - 1]
choose = random.Random(1).choice
objects = [kind() for kind in TYPES] + [Record(b"text", "wide", pointer(c_int()))]


def number():
    return choose([choose(NUMBERS), choose(NUMBERS), addressof(choose(objects)) + choose(NUMBERS[:7])])


def use_view(view):
    part = view[:: choose([1, -1, 2])] if view.ndim else view
    choose([part.tobytes, part.tolist, lambda: part == view, lambda: operator.setitem(part, slice(None), b"ab")])()


ACTIONS = [
    lambda: cast(choose([number(), choose(objects), b"bytes", "text"]), choose(TYPES)),
    lambda: choose(TYPES).from_address(number()),
    lambda: choose(TYPES).from_buffer(choose(objects), number()),
    lambda: pointer(choose(objects)),
    lambda: choose(objects)[number()],
    lambda: operator.setitem(choose(objects), number(), choose([number(), choose(objects)])),
    lambda: getattr(choose(objects), choose(["text", "wide", "link", "record", "function", "value", "contents"])),
    lambda: setattr(
        choose(objects), choose(["text", "bits", "value", "contents"]), choose([number(), choose(objects)])
    ),
    lambda: setattr(choose(objects), "__class__", choose(TYPES)),
    lambda: choose(objects)(),
    lambda: resize(choose(objects), choose(NUMBERS)),
    lambda: memmove(choose(objects), choose(objects), number()),
    lambda: memset(number(), 65, number()),
    lambda: choose([string_at, wstring_at, memoryview_at])(number(), number()),
    lambda: use_view(memoryview(choose(objects))),
    lambda: _cdata.part(choose(TYPES), choose(objects), number(), number(), 0),
    lambda: _cdata.allocate(choose([*TYPES, int]), choose(NUMBERS), choose(NUMBERS)),
    lambda: _cdata.get_string(choose(objects), number(), number(), choose([False, True])),
    lambda: use_view(
        _cdata.export(choose(objects), choose(["B", "q", "<d"]), number(), (number(),) * choose([0, 1, 2]))
    ),
]

outcomes = set()
for _ in range(10_000):
    try:
        result = choose(ACTIONS)()
    except Exception as error:
        outcomes.add(type(error))
    else:
        if isinstance(result, _cdata.CData):
            objects[11:] = [result, *objects[11:40]]
assert {PermissionError, ValueError} <= outcomes and len(objects) > 20, outcomes
