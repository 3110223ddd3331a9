"""Bug: a list is empty to other threads while it is being sorted."""

from _together import together

items = [3, 1, 2]
together(items.sort, lambda: items[0])
