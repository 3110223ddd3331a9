"""A pending interrupt ends any long copy, and leaves what was being copied as it was."""

import array  # noqa: F401
import collections  # noqa: F401

from _support import Stop, delivery_point, post

SIZE = 100_000
COPIES = {
    "list(range(SIZE))": "list(x) x[:] x[::-1] x+x x*2 tuple(x) [*x] print(*x) x.copy() x.sort() collections.deque(x)",
    "tuple(range(SIZE))": "x+x x*2 x[::2] list(x)",
    "dict.fromkeys(range(SIZE))": "x.copy() dict(x) list(x.items()) {**x} set(x) collections.OrderedDict(x)",
    "set(range(SIZE))": "x.copy() x-{1} x.union(x) frozenset(x) list(x)",
    "'ab' * 10 * SIZE": "x+x x*2 x[1:] x[::-1] x.upper() x.encode() repr(x) ascii(x) x.join('ab')",
    "b'ab' * 10 * SIZE": "x+x x.decode() bytearray(x) memoryview(x)[::2].tobytes()",
    "collections.deque(range(SIZE))": "x.copy() x*2",
    "array.array('q', range(SIZE))": "x*2 x[:]",
}

for making, copies in COPIES.items():
    x = eval(making)
    for copy in copies.split():
        try:
            exec(f"post(); {copy}; ran_to_the_end = True")
        except Stop:
            assert "ran_to_the_end" not in globals()
        else:
            raise AssertionError(f"{copy} was not interrupted for {making}")
    assert x == eval(making)

# A short one is no delivery point, and neither is a long one in a `finally` block.
x, y = list(range(10)), list(range(SIZE))
try:
    try:
        post()
        short = x[:]
    finally:
        long = y[:]
    delivery_point()
except Stop:
    print(len(short), len(long))  # prints: 10 100000
