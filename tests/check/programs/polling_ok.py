"""Pollers with timeouts stop once their queue is drained."""

import queue
import threading

from _together import together

jobs, stop, done = queue.Queue(), threading.Event(), []


def poll():
    while not stop.is_set():
        try:
            done.append(jobs.get(timeout=0.1))
            jobs.task_done()
        except queue.Empty:
            pass


def produce():
    jobs.put(1)
    jobs.join()
    stop.set()


together(poll, produce)
assert done == [1]
