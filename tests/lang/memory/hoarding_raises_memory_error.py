# Very many small things raise MemoryError, whatever holds their memory.
import bz2
import hashlib
import itertools
import lzma
import re
import sys
import threading
import weakref
import zlib
from compression import zstd

from _exhaustion import MB, room_for, runs_out


class Plain:
    pass


def hoard(make):
    kept = None
    for number in itertools.count():
        kept = [kept, make(number)]


def finished_frame(_):
    return sys._getframe()


target = Plain()
MAKERS = [
    str, lambda number: (number,), lambda number: {number: 1}, lambda number: {number}, lambda number: number * 1e200,
    lambda number: 7 << 9000 + number % 2, lambda number: f"é{number}", lambda _: bytes(5000), lambda _: Plain(),
    lambda _: type("Class", (), {}), lambda number: lambda: number, finished_frame, lambda _: weakref.ref(target, id),
    lambda _: zlib.compressobj(), lambda _: zlib.decompressobj(), lambda _: bz2.BZ2Decompressor(),
    lambda _: lzma.LZMACompressor(preset=0), lambda _: lzma.LZMADecompressor(), lambda _: zstd.ZstdCompressor(),
    lambda _: zstd.ZstdDecompressor(),
    lambda _: hashlib.sha3_256(), lambda _: compile("x = f(1)\n" * 50, "source", "exec"),
    lambda _: re.match("(a)", "a"),
]
print([place for place, make in enumerate(MAKERS) if not runs_out(4 * MB, lambda: hoard(make))])  # prints: []


# The traceback and its frames would take far more than the calls did.
def descend(depth):
    return descend(depth + 1) + 1


sys.setrecursionlimit(10**9)
print(runs_out(24 * MB, lambda: descend(0)))  # prints: True


def work():
    start.wait()
    try:
        hoard(str)
    except MemoryError:
        errors.append(True)


errors, start = [], threading.Barrier(5)
threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads:
    thread.start()
with room_for(8 * MB):
    start.wait()
    for thread in threads:
        thread.join()
print(errors)  # prints: [True, True, True, True]
