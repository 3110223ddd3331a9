"""Bug: one thread turns the collector back on inside another's pause."""

import gc

from _together import together


def pause():
    gc.disable()
    assert not gc.isenabled()
    gc.enable()


together(pause, pause)
