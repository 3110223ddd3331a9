"""Five threads each fill an item of their own, which takes few schedules."""

import functools

from _together import together

squares, cubes = [0] * 5, dict.fromkeys(range(5))


def fill(index):
    squares[index] = index**2
    cubes[index] = index**3


together(*(functools.partial(fill, index) for index in range(5)))
assert sum(squares) == 30 and sum(cubes.values()) == 100
