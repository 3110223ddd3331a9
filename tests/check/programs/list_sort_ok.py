"""Whoever needs the list's lock waits for a sort to end."""

from _together import together

items = [3, 1, 2]


def add():
    assert len(items.copy()) == 3
    items.append(0)


together(items.sort, add)
assert sorted(items) == [0, 1, 2, 3]
