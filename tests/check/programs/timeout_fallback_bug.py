"""Bug: a thread that cannot get the lock in time goes ahead without it."""

import threading

from _together import together

lock, done = threading.Lock(), 0


def work():
    global done
    has_lock = lock.acquire(timeout=30)
    done += 1
    if has_lock:
        lock.release()


together(work, work)
assert done == 2
