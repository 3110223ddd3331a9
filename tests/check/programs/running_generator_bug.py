"""Bug: two threads loop over one generator, which touches nothing else that is shared."""

from _together import together


def numbers():
    yield 1
    yield 2


def use(shared=numbers()):
    for _ in shared:
        pass


together(use, use)
