"""Bug: a queue is emptied between `empty` and `get`."""

import queue

from _together import together

jobs, done = queue.Queue(), []
for job in range(3):
    jobs.put(job)


def work():
    while not jobs.empty():
        done.append(jobs.get())


together(work, work)
assert sorted(done) == [0, 1, 2]
