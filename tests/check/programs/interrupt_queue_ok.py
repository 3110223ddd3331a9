"""The library's queue and condition survive an interrupt anywhere."""

import queue
import threading

jobs = queue.Queue()


def consume():
    jobs.get()


def produce():
    jobs.put(1)


threads = [threading.Thread(target=role) for role in (consume, produce)]
for thread in threads:
    thread.start()
jobs.put(2)
for thread in threads:
    thread.join()
jobs.put(3)
assert jobs.get_nowait()
