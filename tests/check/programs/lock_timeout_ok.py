"""A timed acquire that fails is respected."""

import threading

from _together import together

lock = threading.Lock()


def work():
    if lock.acquire(timeout=1):
        lock.release()


together(work, work)
