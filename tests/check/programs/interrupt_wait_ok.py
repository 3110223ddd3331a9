"""A `finally` lowers the counter after an interrupted wait."""

import threading

from _together import together

go, waiting = threading.Lock(), []


def wait():
    waiting.append(1)
    try:
        go.acquire()
    finally:
        waiting.pop()


go.acquire()
together(wait, go.release)
assert not waiting
