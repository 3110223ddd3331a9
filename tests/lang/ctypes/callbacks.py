# C calls Python: on the calling thread, and on threads that C starts.
import gc
import sys
import threading
import weakref
from ctypes import *

libc = CDLL(None)
numbers = (c_int * 5)(5, -1, 7, 33, 2)
compare = CFUNCTYPE(c_int, POINTER(c_int), POINTER(c_int))(lambda first, second: first[0] - second[0])
libc.qsort(numbers, c_size_t(5), c_size_t(sizeof(c_int)), compare)
print(numbers[:])  # prints: [-1, 2, 5, 7, 33]


class Mixed(Structure):
    _fields_ = [("ratio", c_float), ("flags", c_int, 3), ("weights", c_double * 1)]


describe = CFUNCTYPE(c_byte, Mixed, c_char_p, py_object)(
    lambda mixed, text, seen: seen.append((mixed.ratio, mixed.flags, mixed.weights[0], text)) or -2
)
seen = []
print(describe(Mixed(0.5, -1, (2.0,)), b"text", seen), seen)  # prints: -2 [(0.5, -1, 2.0, b'text')]

factorial = CFUNCTYPE(c_long, c_long)(lambda n: n * factorial(n - 1) if n else 1)
assert factorial(10) == 3628800

# The first callbacks on other threads come before Python has started any thread.
idents = []


@CFUNCTYPE(c_void_p, c_void_p)
def work(number):
    idents.append(threading.get_ident())
    return sum(range(number))


threads = [c_ulong() for _ in range(4)]
for number, thread in enumerate(threads, 100):
    assert libc.pthread_create(byref(thread), None, work, c_void_p(number)) == 0
for number, thread in enumerate(threads, 100):
    result = c_void_p()
    assert libc.pthread_join(thread, byref(result)) == 0 and result.value == sum(range(number))
assert len(idents) == 4 and threading.get_ident() not in idents

sys.unraisablehook = lambda report: print(report.exc_type.__name__)
CFUNCTYPE(c_int)(lambda: 1 / 0)()  # prints: ZeroDivisionError


class Owner:
    def __init__(self):
        self.callback = CFUNCTYPE(None)(self.run)

    def run(self):
        print("closing")

    def __del__(self):
        self.callback()


owner = weakref.ref(Owner())
gc.collect()  # prints: closing
assert owner() is None

# C may call back after the interpreter has ended.
late = CFUNCTYPE(None, c_void_p)(lambda argument: print("too late"))
assert libc["__cxa_atexit"](late, None, None) == 0
