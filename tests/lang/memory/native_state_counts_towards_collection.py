# A cycle is small, but what it holds outside the heap is not.
import bz2
import weakref
import zlib


class Cycle:
    def __init__(self, state):
        self.itself, self.state = self, state


def most_at_once(make):
    alive, most = weakref.WeakSet(), 0
    for _ in range(300):
        alive.add(Cycle(make()))
        most = max(most, len(alive))
    return most


source = f"x = '{'a' * 200_000}'"
for make in zlib.compressobj, bz2.BZ2Compressor, lambda: compile(source, "source", "exec"):
    print(most_at_once(make) < 100)
# prints: True
# prints: True
# prints: True
