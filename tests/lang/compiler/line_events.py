# Instructions that stand for no source do not make a line seem to run twice.
import sys


def lines_of(function):
    seen = []

    def tracer(frame, event, _):
        if frame.f_code is function.__code__ and event != "call":
            seen.append(frame.f_lineno - function.__code__.co_firstlineno)
        return tracer

    sys.settrace(tracer)
    function()
    sys.settrace(None)
    return seen


def joins(a=0, b=1):
    c = a or b
    for _ in range(2):
        if a:
            return c


def cleanup():
    try:
        with memoryview(b""):
            return
    finally:
        pass


print(lines_of(joins))  # prints: [1, 2, 3, 2, 3, 2, 2]
print(lines_of(cleanup))  # prints: [1, 2, 3, 2, 5, 5]


def guarded(a=0):
    match a, a:
        case int(), _ if a:
            pass


def two_managers():
    try:
        with memoryview(b""), memoryview(b""):
            raise; pass
    except RuntimeError:
        pass


print(lines_of(guarded))  # prints: [1, 2, 2]
print(lines_of(two_managers))  # prints: [1, 2, 3, 3, 2, 2, 4, 5, 5]
