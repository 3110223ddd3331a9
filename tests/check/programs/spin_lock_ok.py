"""Three threads spin on a lock that they never wait for."""

import threading

from _together import together

lock, total = threading.Lock(), 0


def add():
    global total
    while not lock.acquire(blocking=False):
        pass
    total += 1
    lock.release()


together(add, add, add)
assert total == 3
