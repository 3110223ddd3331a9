"""Bug: a generator is resumed while it is running."""

from _together import together

step = 1


def numbers():
    while True:
        yield step


source = numbers()
together(lambda: next(source), lambda: next(source))
