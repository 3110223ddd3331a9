"""Two barriers keep rounds apart."""

import functools
import threading

from _together import together

barrier, cells = threading.Barrier(2), [0, 0]


def work(index):
    for turn in (1, 2):
        cells[index] = turn
        barrier.wait()
        assert cells[index - 1] == turn
        barrier.wait()


together(*(functools.partial(work, index) for index in range(2)))
