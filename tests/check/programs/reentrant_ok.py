"""A reentrant lock guards nested updates, and printing does no harm."""

import threading

from _together import together

lock, total = threading.RLock(), 0


def add():
    global total
    with lock:
        total += 1


def add_twice():
    for _ in range(2):
        with lock:
            add()
    print("done")


together(add_twice, add_twice, add_twice)
assert total == 6
