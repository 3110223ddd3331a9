"""Bug: an interrupted wait leaves a counter raised."""

import threading

from _together import together

go, waiting = threading.Lock(), []


def wait():
    waiting.append(1)
    go.acquire()
    waiting.pop()


go.acquire()
together(wait, go.release)
assert not waiting
