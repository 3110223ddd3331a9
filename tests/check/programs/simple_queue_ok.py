"""Two consumers share a SimpleQueue, and each gets its own sentinel."""

import queue

from _together import together

jobs, done = queue.SimpleQueue(), []


def produce():
    for job in (1, 2, None, None):
        jobs.put(job)


def consume():
    for job in iter(jobs.get, None):
        done.append(job)


together(consume, consume, produce)
assert sorted(done) == [1, 2]
