"""Bug: two threads raise the recursion limit and restore it, and it stays raised."""

import sys

from _together import together

before = sys.getrecursionlimit()


def go_deep():
    old = sys.getrecursionlimit()
    sys.setrecursionlimit(old + 100)
    sys.setrecursionlimit(old)


together(go_deep, go_deep)
assert sys.getrecursionlimit() == before
