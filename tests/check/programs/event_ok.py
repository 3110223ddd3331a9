"""An event is set once the data is ready."""

import threading

from _together import together

ready, data = threading.Event(), {}


def produce():
    data["answer"] = 42
    ready.set()


def consume():
    ready.wait()
    assert data["answer"] == 42


together(produce, consume, consume)
