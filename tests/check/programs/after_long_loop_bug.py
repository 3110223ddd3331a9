"""Bug: a lost update comes after long loops over each thread's own data."""

import re

from _together import together

done = 0


def work():
    global done
    squares = [abs(n) * n for n in range(1500)]
    while squares:
        squares.pop()
    re.match("a+b", "aab")
    done += 1


together(work, work)
assert done == 2
