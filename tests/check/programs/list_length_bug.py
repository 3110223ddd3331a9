"""Bug: two threads take the same number from a list's length."""

from _together import together

rows = []


def add():
    rows.append(len(rows))


together(add, add)
assert rows == [0, 1]
