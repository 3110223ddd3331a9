"""A barrier's timeout is a guard, even if the wait is all that a thread does."""

import threading

from _together import together

barrier = threading.Barrier(2, timeout=5)
together(barrier.wait, barrier.wait)
