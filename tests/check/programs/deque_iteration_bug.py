"""Bug: a deque grows while another thread walks it."""

import collections

from _together import together

items = collections.deque([1, 2])


def walk():
    for _ in items:
        pass


def grow():
    items.append(3)


together(walk, grow)
