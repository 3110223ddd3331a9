"""Bug: `list` copies a deque while another thread appends."""

import collections

from _together import together

recent = collections.deque(range(3))
together(lambda: list(recent), lambda: recent.append(3))
