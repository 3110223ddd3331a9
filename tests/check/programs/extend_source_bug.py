"""Bug: a list's `extend` is one step for the list, but not for the dict that its iterator walks."""

from _together import together

keys, table = [], {"a": 1, "b": 2}
together(lambda: keys.extend(map(str, table)), table.clear)
