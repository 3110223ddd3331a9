"""Bug: a flag is raised and lowered again before the spinner sees it."""

import time

from _together import together

ready = False


def wait():
    spins = 0
    while not ready:
        spins += 1


def pulse():
    global ready
    ready = True
    time.sleep(1)
    ready = False


together(wait, pulse)
