"""Bug: `sum` walks a dict's values while another thread adds a key."""

from _together import together

counts = {"a": 1, "b": 2}
together(lambda: sum(counts.values()), lambda: counts.setdefault("c", 3))
