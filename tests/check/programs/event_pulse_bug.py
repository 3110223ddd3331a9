"""Bug: a waiter misses an event that is set and cleared at once."""

import threading

from _together import together

pulse = threading.Event()


def signal():
    pulse.set()
    pulse.clear()


together(pulse.wait, signal)
