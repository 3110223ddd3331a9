"""A thread walks a copy of a set that is growing."""

from _together import together

items = {1, 2}


def walk():
    for _ in items.copy():
        pass


def grow():
    items.add(3)


together(walk, grow)
