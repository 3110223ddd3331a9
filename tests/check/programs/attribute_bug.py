"""Bug: two threads add to one attribute."""

from _together import together


class Tally:
    hits = misses = 0


tally = Tally()


def hit():
    tally.hits += 1


def miss():
    tally.hits += 1


together(hit, miss)
assert tally.hits + tally.misses == 2
