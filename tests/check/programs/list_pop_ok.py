"""A pop that handles the empty list needs no lock."""

import contextlib

from _together import together

jobs, done = [1], []


def work():
    with contextlib.suppress(IndexError):
        done.append(jobs.pop())


together(work, work)
assert done == [1]
