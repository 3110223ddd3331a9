"""Each thread adds to an attribute of its own."""

from _together import together


class Tally:
    hits = misses = 0


tally = Tally()


def hit():
    tally.hits += 1


def miss():
    tally.misses += 1


together(hit, miss)
assert tally.hits + tally.misses == 2
