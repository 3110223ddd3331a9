"""Bug: a spin-wait's flag is raised before the data is written."""

from _together import together

ready, data = False, None


def consume():
    while not ready:
        pass
    assert data == 42


def produce():
    global ready, data
    ready = True
    data = 42


together(consume, produce)
