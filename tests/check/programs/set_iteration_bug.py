"""Bug: a set grows while another thread walks it."""

from _together import together

items = {1, 2}


def walk():
    for _ in items:
        pass


def grow():
    items.add(3)


together(walk, grow)
