# Calls into the C library.
import errno
import sys
from ctypes import *
from ctypes.util import dllist, find_library

events = []
sys.addaudithook(lambda event, args: event.startswith("ctypes.dl") and events.append((event, args[-1])))
libc, libm = CDLL(find_library("c"), use_errno=True), CDLL(find_library("m"))
assert libc.abs(-3) == 3 and events[-1] == ("ctypes.dlsym", "abs") and events[0][0] == "ctypes.dlopen"
assert any("libc" in name for name in dllist())

# C reads a bytes object in place, and finds a zero after it.
assert all(libc.strlen(b"x" * size) == size for size in (*range(70), 5000, 1 << 20))
assert libc.strlen(type("Sub", (bytes,), {})(b"12345678")) == 8 and libc.wcslen("héllo") == 5
text, end = b"12" + bytes([32]) + b"monkeys", c_char_p()
assert libc.strtol(text, byref(end), 10) == 12
litter = [bytes([65]) * len(text) for _ in range(100)]
assert end.value == b" monkeys"

buffer = create_string_buffer(64)
libc.snprintf(
    buffer, c_size_t(64), b"%d %s %.1f %lld %Lg", -1, b"two", c_double(3), c_longlong(1 << 40), c_longdouble(0.25)
)
print(buffer.value)  # prints: b'-1 two 3.0 1099511627776 0.25'

for name, kind, argument, result in (
    ("sqrtf", c_float, 2.25, 1.5),
    ("sqrt", c_double, 4, 2.0),
    ("sqrtl", c_longdouble, 2.0, 2**0.5),
    ("csqrt", c_double_complex, -4, 2j),
):
    function = libm[name]
    function.argtypes, function.restype = [kind], kind
    assert function(argument) == result, name


class Division(Structure):
    _fields_ = [("quotient", c_long), ("remainder", c_long)]


libc.ldiv.argtypes, libc.ldiv.restype = [c_long, c_long], Division
division = libc.ldiv(-7, 2)
assert (division.quotient, division.remainder) == (-3, -1)


class Overlay(Union):
    _fields_ = [("number", c_double), ("halves", c_float * 2)]


class Extended(Structure):
    _fields_ = [("number", c_longdouble)]


libm.fabsl.argtypes, libm.fabsl.restype = [Extended], Extended
assert libm.fabsl(Extended(-1.5)).number == 1.5
libm.fabs.argtypes, libm.fabs.restype = [Overlay], Overlay
assert libm.fabs(Overlay(-2.5)).number == 2.5

set_errno(0)
assert libc.close(-1) == -1 and get_errno() == errno.EBADF
frexp = CFUNCTYPE(c_double, c_double, POINTER(c_int))(("frexp", libm), ((1, "number"), (2, "exponent")))
assert frexp(number=8.0) == 4
frexp.errcheck = lambda result, function, args: (result, args[1].value)
assert frexp(8.0) == (0.5, 4)

# Memory that C owns is shared, not copied.
libc.calloc.argtypes, libc.calloc.restype, libc.free.argtypes = [c_size_t, c_size_t], c_void_p, [c_void_p]
address = libc.calloc(4, 4)
numbers, view = (c_int * 4).from_address(address), memoryview_at(address, 16)
numbers[1] = 7
view.cast("i")[2] = 8
assert numbers[:] == view.cast("i").tolist() == [0, 7, 8, 0] and bytes(numbers) == string_at(address, 16)
libc.free(address)

for kind, action in (
    (OSError, lambda: CDLL("libpyweft-absent.so")),
    (AttributeError, lambda: libc.pyweft_absent),
    (ValueError, lambda: c_int.in_dll(libc, "pyweft_absent")),
    (ArgumentError, lambda: libc.abs(1.5)),
    (ArgumentError, lambda: libc.ldiv("1", 2)),
    (TypeError, lambda: libc.ldiv(1)),
):
    try:
        action()
    except kind:
        pass
    else:
        raise AssertionError(kind)
