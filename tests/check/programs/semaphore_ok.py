"""A semaphore keeps its limit."""

import threading

from _together import together

slots, inside = threading.BoundedSemaphore(2), []


def visit():
    with slots:
        inside.append(1)
        assert len(inside) <= 2
        inside.pop()


together(visit, visit, visit)
