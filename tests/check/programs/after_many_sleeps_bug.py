"""Bug: a lost update comes after many short sleeps."""

import time

from _together import together

done = 0


def work():
    global done
    for _ in range(20):
        time.sleep(0.001)
    done += 1


together(work, work)
assert done == 2
