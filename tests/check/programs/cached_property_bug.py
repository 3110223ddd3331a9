"""Bug: a cached property can be computed twice."""

import functools

from _together import together

made = []


class Service:
    @functools.cached_property
    def link(self):
        made.append(1)
        return object()


service = Service()
together(lambda: service.link, lambda: service.link)
assert len(made) == 1
