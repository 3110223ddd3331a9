"""Bug: two guards expire at about the same time, and their threads race."""

import threading

from _together import together

never, done = threading.Event(), 0


def work():
    global done
    never.wait(10)
    done += 1


together(work, work)
assert done == 2
