"""Bug: the library's Counter is no more atomic than a dict."""

import collections

from _together import together

words = collections.Counter()


def count():
    words["the"] += 1


together(count, count)
assert words["the"] == 2
