"""Bug: a list is emptied between the test and the pop."""

from _together import together

jobs, done = [1], []


def work():
    if jobs:
        done.append(jobs.pop())


together(work, work)
assert done == [1]
