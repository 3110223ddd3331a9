"""Bug: both threads find a key missing from a set."""

from _together import together

seen, handled = set(), []


def handle():
    if "order" not in seen:
        seen.add("order")
        handled.append("order")


together(handle, handle)
assert len(handled) == 1
