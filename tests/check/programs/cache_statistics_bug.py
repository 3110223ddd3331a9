"""Bug: a cache's hits change between two looks at them."""

import functools

from _together import together

cached = functools.cache(abs)
cached(1)


def look():
    assert cached.cache_info() == cached.cache_info()


together(look, lambda: cached(1))
