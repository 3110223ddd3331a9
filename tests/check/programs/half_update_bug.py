"""Bug: a reader that takes no lock finds a dict half updated."""

from _together import together

point = {"x": 0, "y": 0}


def read():
    assert (point["x"], point["y"]) != (1, 0)


together(read, lambda: point.update(x=1, y=1))
