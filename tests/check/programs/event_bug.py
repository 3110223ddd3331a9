"""Bug: an event is set before the data is ready."""

import threading

from _together import together

ready, data = threading.Event(), {}


def produce():
    ready.set()
    data["answer"] = 42


def consume():
    ready.wait()
    assert data["answer"] == 42


together(produce, consume, consume)
