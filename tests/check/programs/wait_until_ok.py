"""A loop that polls for five seconds before it gives up is a guard."""

import time

from _together import together

done = []


def wait():
    for _ in range(10):
        if done:
            return
        time.sleep(0.5)
    raise TimeoutError


together(wait, lambda: done.append(1))
