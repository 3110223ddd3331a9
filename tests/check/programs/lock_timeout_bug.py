"""Bug: the result of a timed acquire is ignored."""

import threading

from _together import together

lock = threading.Lock()


def work():
    lock.acquire(timeout=1)
    lock.release()


together(work, work)
