"""A thread walks a copy of a deque that is growing."""

import collections

from _together import together

items = collections.deque([1, 2])


def walk():
    for _ in items.copy():
        pass


def grow():
    items.append(3)


together(walk, grow)
