"""Bug: a thread starts the next round while another still reads this one."""

import functools
import threading

from _together import together

barrier, cells = threading.Barrier(3), [0, 0, 0]


def work(index):
    for turn in (1, 2):
        cells[index] = turn
        barrier.wait()
        assert cells[index - 1] == turn


together(*(functools.partial(work, index) for index in range(3)))
