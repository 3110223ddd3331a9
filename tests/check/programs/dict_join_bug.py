"""Bug: CPython's `join` walks a dict while another thread adds a key."""

from _together import together

counts = {"a": 1, "b": 2}
together(lambda: ",".join(counts), lambda: counts.setdefault("c", 3))
