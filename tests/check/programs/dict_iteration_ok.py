"""A thread walks a copy of a dict that is growing."""

from _together import together

items = {"a": 1, "b": 2}


def walk():
    for _ in items.copy():
        pass


def grow():
    items["c"] = 3


together(walk, grow)
