"""Peterson's lock excludes, by spinning alone."""

import time

from _together import together

wants, turn, inside = [False, False], 0, []


def enter(me):
    global turn
    wants[me] = True
    turn = 1 - me
    while wants[1 - me] and turn != me:
        time.sleep(0)
    inside.append(me)
    assert len(inside) == 1
    inside.pop()
    wants[me] = False


together(lambda: enter(0), lambda: enter(1))
