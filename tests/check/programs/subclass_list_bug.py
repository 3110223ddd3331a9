"""Bug: a subclass appears between two listings."""

from _together import together


class Plugin:
    pass


kept = []


def count():
    assert len(Plugin.__subclasses__()) == len(Plugin.__subclasses__())


together(count, lambda: kept.append(type("Extra", (Plugin,), {})))
