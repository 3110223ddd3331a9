"""A long computation beside a spin-wait is no endless spin."""

import time

from _together import together

result = None


def compute():
    global result
    number = total = 0
    while number < 200_000:
        total += number
        number += 1
    result = total


def wait():
    while result is None:
        time.sleep(0.01)


together(compute, wait)
