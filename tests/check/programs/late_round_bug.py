"""Bug: only a write between two late rounds of a long loop does harm."""

from _together import together

flag = False


def read():
    seen = [flag for _ in range(120)]
    assert seen[110] == seen[111]


def write():
    global flag
    flag = True


together(read, write)
