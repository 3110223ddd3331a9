"""What both runtimes copy in one step cannot see a container change."""

from _together import together

counts, items, seen = {"a": 1}, [1], {1}


def copy():
    list(counts.items()), sorted(counts), dict(counts), tuple(items), list(seen)


def change():
    counts["b"] = 2
    items.extend((2, 3))
    seen.add(2)


together(copy, change)
