"""itertools.count gives no number twice."""

import itertools

from _together import together

ids, taken = itertools.count(), []


def take():
    taken.append(next(ids))


together(take, take, take)
assert sorted(taken) == [0, 1, 2]
