"""Bug: a reader sees one of two slots updated."""

from _together import together


class Range:
    __slots__ = ("low", "high")


span = Range()
span.low, span.high = 0, 1


def move():
    span.low = 5
    span.high = 6


def measure():
    assert span.low < span.high


together(move, measure)
