"""The classes, globals and callbacks that each generated program starts with."""

import builtins
import math
import sys
import threading
from collections import deque, namedtuple
from math import sqrt

LOG = []
Pair = namedtuple("Pair", "first second")
G = 3
H = 2.5
TABLE = {0: 1, 1: 2.5, "k": 7}
SHARED = [1, 2, 3]
RING = deque([1, 2, 3])
CLOCK = [0]


class Mortal:
    def __init__(self, label):
        self.label = label

    def __del__(self):
        dropper = sys._getframe().f_back
        LOG.append(("del", shown(self.label), dropper and dropper.f_lineno))


class A:
    scale = 2

    def __init__(self, n=1, x=0.5):
        self.n = n
        self.x = x
        self.other = None

    def get(self):
        return self.n

    def add(self, n, *, extra=1):
        self.n = (self.n + n + extra) % 1000
        return self.x * n

    def keep(self, value):
        old = self.other
        self.other = value
        return old

    @property
    def double(self):
        return self.n * 2

    @staticmethod
    def half(x):
        return x / 2

    @classmethod
    def make(cls, n):
        return cls(n)

    def __getitem__(self, index):
        return self.n + index

    def __add__(self, other):
        return A(self.n + 1) if isinstance(other, A) else NotImplemented

    def __eq__(self, other):
        return isinstance(other, A) and self.n == other.n

    __hash__ = None


class B(A):
    def __init__(self, n=2, x=1.5):
        self.x = x
        super().__init__(n, x)

    def get(self):
        return super().get() + 1

    def __len__(self):
        return self.n % 3


class C:
    __slots__ = ("n", "other", "x")
    scale = 5
    __init__, get, add, keep, double, __getitem__ = A.__init__, A.get, A.add, A.keep, A.double, A.__getitem__
    half, make = vars(A)["half"], vars(A)["make"]


class Colour:
    pass


Colour.RED = A.favourite = C.favourite = Colour()


def gather(first, *rest, last=1, **named):
    return first + len(rest) + last + len(named)


def identity(value, unused=None):
    return value


def other_identity(value, unused=None):
    LOG.append("other")
    return value


def numbers(count):
    for n in range(count):
        yield n * 3


def shown(value, depth=0):
    if isinstance(value, list | tuple):
        return [shown(item, depth + 1) for item in value[:6]] if depth < 2 else "..."
    if isinstance(value, A | C):
        return type(value).__name__, shown(getattr(value, "n", None), 2), shown(getattr(value, "x", None), 2)
    return repr(value) if value is None or isinstance(value, int | float | str) else type(value).__name__


def log_frame(frame):
    variables = [(name, shown(value)) for name, value in frame.f_locals.items()]
    LOG.append((frame.f_code.co_name, frame.f_lineno, variables))


def log_error(error):
    LOG.append((type(error).__name__, str(error)))
    traceback = error.__traceback__.tb_next
    while traceback:
        LOG.append(traceback.tb_lineno)
        log_frame(traceback.tb_frame)
        traceback = traceback.tb_next


def tracer(frame, event, _):
    LOG.append((event, frame.f_lineno))
    if len(LOG) % 7 == 0:
        sys.settrace(None)
    return tracer


def change(choice):
    global G, H, len
    match choice:
        case 0:
            G = [4, 1.5, 2**62, 7][CLOCK[0] % 4]
        case 1:
            H = [1e300, math.nan, 1e-300, 0.25, 3][CLOCK[0] % 5]
        case 2:
            A.scale += 1
        case 3:
            A.get = (lambda self: -self.n) if CLOCK[0] % 2 else C.get
        case 4:
            identity.__code__, other_identity.__code__ = other_identity.__code__, identity.__code__
        case 5:
            A.__init__.__defaults__ = (CLOCK[0] % 9, 0.75)
        case 6 if "len" in globals():
            del len
        case 6:
            len = lambda items: builtins.len(items) + 1  # noqa: E731
        case 7:
            A.double.__init__(lambda self: self.n * 3)
        case 8:
            A.add.__kwdefaults__["extra"] += 1
        case 9:
            globals()[f"added{CLOCK[0]}"] = sqrt(2)
            Colour.__get__ = lambda *_: 1


def meddle(value):
    """Now and then, looks at or changes something that its callers may have assumed."""
    CLOCK[0] += 1
    if CLOCK[0] % PERIOD:
        return value
    choice, caller = CLOCK[0] // PERIOD * 7 % 18, sys._getframe(1)
    if choice < 10 and USES_THREADS:
        thread = threading.Thread(target=change, args=(choice,))
        thread.start()
        thread.join()
    elif choice < 10:
        change(choice)
    elif choice == 10:
        log_frame(caller)
        log_frame(caller.f_back)
    elif choice in (11, 12):
        frame = caller if choice == 11 else caller.f_back
        frame.f_locals["ijxv"[CLOCK[0] % 4]] = [5, 2.25, Mortal(0), 2**70][CLOCK[0] // 4 % 4]
    elif choice == 13:
        caller.f_trace = tracer
        sys.settrace(tracer)
    elif choice in (14, 15) and isinstance(victim := caller.f_locals.get("o"), A):
        if choice == 14:
            vars(victim)["get"] = int
        else:
            victim.__class__ = B
    elif choice == 16:
        raise KeyError(CLOCK[0])
    return value


PERIOD = 1
USES_THREADS = False
