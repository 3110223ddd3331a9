"""Bug: two threads take work from one iterator, and both get the same item."""

from _together import together

work, taken = iter(range(2)), []
together(lambda: taken.append(next(work)), lambda: taken.append(next(work)))
assert sorted(taken) == [0, 1]
