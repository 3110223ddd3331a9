"""Bug: a dict grows while another thread walks it."""

from _together import together

items = {"a": 1, "b": 2}


def walk():
    for _ in items:
        pass


def grow():
    items["c"] = 3


together(walk, grow)
