"""A spin-wait that another thread ends is no failure."""

from _together import together

ready, data = False, None


def consume():
    while not ready:
        pass
    assert data == 42


def produce():
    global ready, data
    data = 42
    ready = True


together(consume, produce)
