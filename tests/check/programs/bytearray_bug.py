"""Bug: two threads add to one byte."""

from _together import together

data = bytearray(1)


def add():
    data[0] += 1


together(add, add)
assert data[0] == 2
