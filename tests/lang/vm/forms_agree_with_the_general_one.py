"""Each specialised form gives what the general form gives, whatever it met before. A traced thread runs only general forms."""

import _thread
import math
import random
import sys


class Plain:
    shared = "of the class"

    def __init__(self, x=1, y=2):
        self.x, self.y = x, y

    def method(self, extra=5):
        return "method", extra

    @property
    def computed(self):
        return [self.x]

    @classmethod
    def of_class(cls, extra=6):
        return cls.__name__, extra

    @staticmethod
    def static(extra=7):
        return extra

    def __repr__(self):
        return type(self).__name__


class Slotted:
    __slots__ = ("x", "method")
    __repr__ = Plain.__repr__


class Hollow(Plain):
    def __len__(self):
        return 0


def with_dict():
    point = Plain()
    vars(point).update(method=lambda extra=0: "own", shared="own")
    return point


def counting(count=2):
    yield from range(count)
    return "done"


NUMBERS = "0, 1, -1, 2, 7, 61, 2**53 + 1, 2**62 - 1, -2**62, 2**64, 0.0, -0.0, 1.5, -2.5, 1e300, 1e-300, math.inf, math.nan, True, None, 'a'"
OTHERS = """None, 0, -1, 1, 1.0, True, '', 'a', 'ab', 'b', 'é', [], [1], [1, 2], (), (1, 2), {}, {1: 2, 'a': 3}, {1}, range(2), Plain(),
    Hollow(), Slotted(), with_dict(), Plain, Hollow, int, math, len, isinstance, counting, counting(), Plain().method, [].append,
    (lambda a: 'one'), (lambda a, b=2: b), (lambda *rest: len(rest)), enumerate('ab'), {1: 2}.items(), [(1, 2), (3,)]"""
OPERATORS = "+ - * / // % & | ^ >> < <= == != > >=".split()
FOR_NUMBERS = [f"return {form}" for op in OPERATORS for form in (f"a {op} b", f"a {op} 2", f"1.5 {op} b", f"1 if a {op} b else 0")]
FOR_NUMBERS += ["return a << 3", "return a ** 2", "return -a", "return 1 if not a < 1 else 0"]
FOR_OTHERS = [
    *(f"return {form}" for form in ("a[b]", "a[-1]", "a[0:1]", "not a", "a is b", "a or b", "1 if a is None else 0", "a == b", "len(a)")),
    *(f"return 1 if {form} else 0" for form in ("a", "a in b", "a not in b", "a < b", "a != b", "isinstance(a, b)")),
    *(f"return a.{name}" for name in ("x", "shared", "computed", "pi", "static()", "method()", "method(b)", "of_class(b)", "sqrt(4)")),
    "a.x = b; return a.x", "a[b] = 5; return a", "a[-1] = b; return a", "a.append(b); return a", "x, y = a; return y, x",
    "return [x for x in a]", "return [(y, x) for x, y in a]", "return list(x for x in a)", "return a()", "return a(b)", "return a(b, int)",
    "def relay(): yield (yield from a)\n    return [x for x in relay()]",
]  # fmt: skip


def outcome(function, make_first, make_second):
    try:
        result = function(make_first(), make_second())
    except Exception as error:
        return type(error)
    return repr(result).partition(" at 0x")[0]


def compare(bodies, operands):
    makers = eval("[lambda: " + ", lambda: ".join(split(operands)) + "]")
    for body in bodies:
        source = f"def function(a, b):\n    {body}"
        for first in choices.sample(makers, 6):
            exec(source, globals())
            # It warms up on one pair, and then meets others.
            pairs = [(first, choices.choice(makers))] * 3 + [(choices.choice([first, *makers]), choices.choice(makers)) for _ in range(24)]
            specialised = [outcome(function, *pair) for pair in pairs]
            sys.settrace(lambda *event: None)
            general = [outcome(function, *pair) for pair in pairs]
            sys.settrace(None)
            assert specialised == general, (body, specialised, general)


def split(operands):
    import ast

    return [ast.unparse(operand) for operand in ast.parse(f"({operands})", mode="eval").body.elts]


choices = random.Random(1)
compare(FOR_NUMBERS, NUMBERS)
compare(FOR_OTHERS, OTHERS)
# Once a second thread has started, classes, functions and constants are shared, and are counted differently.
_thread.start_joinable_thread(int).join()
compare(FOR_OTHERS, OTHERS)
print("agreed")  # prints: agreed
