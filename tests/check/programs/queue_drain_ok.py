"""Workers drain a queue without blocking."""

import contextlib
import queue

from _together import together

jobs, done = queue.Queue(), []
for job in range(3):
    jobs.put(job)


def work():
    with contextlib.suppress(queue.Empty):
        while True:
            done.append(jobs.get_nowait())


together(work, work)
assert sorted(done) == [0, 1, 2]
