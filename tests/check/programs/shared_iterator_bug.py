"""Bug: the program counts on which thread takes first from an iterator."""

from _together import together

source, taken = iter(range(2)), {"a": None, "b": None}


def take(name):
    taken[name] = source.__next__()


together(lambda: take("a"), lambda: take("b"))
assert taken["a"] == 0
