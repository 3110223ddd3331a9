"""Bug: an entry expires between the check and the read."""

import time

from _together import together

expires = time.monotonic() + 0.01


def use():
    if time.monotonic() < expires:
        assert time.monotonic() < expires


together(use)
