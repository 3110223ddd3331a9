"""The values whose pickles are recorded in `stored/`."""

import collections
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo


class Point:
    def __init__(self, x, y):
        self.across, self.down = x, y

    def __repr__(self):
        return f"Point({vars(self)})"


class Shifted(tzinfo):
    """Is reduced as dateutil's zones are."""

    __reduce__ = object.__reduce__

    def __init__(self, hours):
        self.hours = hours

    def utcoffset(self, when):
        return timedelta(hours=self.hours)

    def __repr__(self):
        return f"Shifted({self.hours})"


class Birthday(date):
    def __repr__(self):
        return f"Birthday({self})"


SHARED = ["twice"]
PLAIN = [
    [None, True, 0, -1, 256, 65536, 2**31, -(2**63), 10**30, 2.5, float("inf")],
    ["", "naïve \ud800 \U0001f600 \\\n", b"", b"\0\xff", bytearray(b"ab")],
    [(), (1,), (1, 2, 3, 4), {"key": SHARED, 2: SHARED}, {1}, frozenset([2])],
    [Point(1, "down"), collections.deque([1, 2], 3), range(1, 9, 2), Point],
]
ZONE = timezone(timedelta(hours=5, minutes=30), "IST")
TIMES = [
    [date(2026, 1, 2), Birthday(1980, 5, 7), timedelta(-1, 2, 3), time(1, 2, tzinfo=ZONE)],
    [datetime(2026, 1, 2, 3, 4, 5, 6, UTC), datetime(2026, 1, 2, tzinfo=Shifted(3)), datetime.max],
    [UTC, ZONE, timezone.min, timezone(timedelta(seconds=1, microseconds=2))],
]
