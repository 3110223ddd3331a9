"""Whoever needs a container's lock waits for an update to end."""

import collections

from _together import together

point, seen, recent = {"x": 0, "y": 0}, set(), collections.deque()


def read():
    assert len(set(point.copy().values())) == 1 and len(seen.copy()) != 1 and len(recent.copy()) != 1


def write():
    global seen
    point.update({"x": 1, "y": 1})
    seen |= {1, 2}
    recent.extend([1, 2])


together(read, write)
assert (point, seen, list(recent)) == ({"x": 1, "y": 1}, {1, 2}, [1, 2])
