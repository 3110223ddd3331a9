"""Long loops over each thread's own data cost the search nothing."""

import threading

from _together import together

done, guard = 0, threading.Lock()


def work():
    global done
    squares = [abs(n) * n for n in range(5000)]
    while len(squares) > 0:
        squares.pop()
    with guard:
        done += 1


together(work, work)
assert done == 2
