import sys
import threading

DEPTH = 50_000


class Chain:
    def __init__(self, depth):
        self.rest = Chain(depth - 1) if depth else None

    @property
    def length(self):
        return 1 + self.rest.length if self.rest else 0


class Changing:
    """Each change to the class makes the next read of the property miss every cache."""

    @property
    def depth(self):
        Changing.left -= 1
        return 1 + self.depth if Changing.left else 1

    left = 5_000


def count(depth, *, step=1):
    return step + count(*[depth - 1], step=step) if depth else 0


def nested(depth):
    if depth:
        yield from nested(depth - 1)
    else:
        yield "bottom"


def main():
    print(Chain(DEPTH).length, count(DEPTH), *nested(DEPTH), Changing().depth)


sys.setrecursionlimit(2 * DEPTH)
threading.stack_size(256 * 1024)
thread = threading.Thread(target=main)
thread.start()
thread.join()  # prints: 50000 50000 bottom 5000
