# A jump made as a generator yields takes the place of that yield.
import sys


def numbers():
    yield 1
    yield 2
    yield 3


def trace(frame, event, arg):
    if event == "return" and arg == 1:
        frame.f_lineno += 2
    return trace


generator = numbers()
sys.settrace(trace)
first = next(generator)
sys.settrace(None)
print(first, list(generator))  # prints: 3 []
