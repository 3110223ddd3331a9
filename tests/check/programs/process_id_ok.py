"""The process has one number from start to end, although the checker forks it."""

import os

from _together import together

number = os.getpid()
together(int, int)
assert os.getpid() == number
