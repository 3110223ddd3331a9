"""Bug: `Counter.update` reads and writes each count in native code, without a lock."""

import collections

from _together import together

counts = collections.Counter("a")
together(lambda: counts.update("a"), lambda: counts.update("a"))
assert counts["a"] == 3
