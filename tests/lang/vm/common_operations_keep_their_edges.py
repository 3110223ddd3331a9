"""The quick ways through comparing, formatting, copying and unpacking agree with the general rules at their edges."""

import operator
import random
import threading
from collections import namedtuple
from decimal import ROUND_HALF_EVEN, Context, Decimal


def branches(a, b):
    taken = [1 if a < b else 0, 1 if a <= b else 0, 1 if a == b else 0, 1 if a != b else 0, 1 if a > b else 0]
    skipped = [0 if not a < b else 1, 0 if not a <= b else 1, 0 if not a == b else 1, 0 if not a != b else 1]
    assert taken[:4] == skipped
    return [*taken, 1 if a >= b else 0]


orders = [operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge]
for pair in [({1}, {2}), ({1}, {1, 2}), ([1], [1]), ((2,), (1,)), (float("nan"), 1.0), (2**70, 3)] * 3:
    assert branches(*pair) == [order(*pair) for order in orders], pair

Pair = namedtuple("Pair", "a b")


class Aloof(tuple):
    __hash__ = tuple.__hash__

    def __eq__(self, other):
        return False


def nested(depth):
    return Pair(nested(depth - 1), depth) if depth else ()


table = {Pair(1, 2): "pair", nested(60): "deep", tuple(range(999)): "long"}
print(table[1, 2], table[nested(60)], table[tuple(range(999))], Aloof((0,)) in {(0,)})  # prints: pair deep long False
Pair.__eq__ = lambda self, other: False
print(Pair(1, 2) in table)  # prints: False

print("%s %d %s|%d %s %%" % ("é", -5, 7, True, 1.5), b"%s %d" % (b"a", 3))  # prints: é -5 7|1 1.5 % b'a 3'
empty = ""
print([f"{empty}{empty}", f"{empty}{1}{empty}", f"{'é'}{2:>2}"])  # prints: ['', '1', 'é 2']

draw, exact = random.Random(1), Context(prec=200, rounding=ROUND_HALF_EVEN)
for _ in range(2000):
    number, places = draw.randrange(2 ** draw.randrange(1, 54)) * 2.0 ** draw.randrange(-90, 15), draw.randrange(22)
    rounded = exact.quantize(Decimal(number), Decimal(1).scaleb(-places))
    assert f"{number:.{places}f}" == f"{rounded:f}", (number, places)
print(f"{0.5:.0f} {1.5:.0f} {0.125:.2f} {0.375:.2f} {9.999:.2f} {-0.001:.1f}")  # prints: 0 2 0.12 0.38 10.00 -0.0

powers = [(-2.0, 2), (-2.0, 3.0), (-2.0, -1), (-4.0, 0.5)]
print(*(type(a**b).__name__ for a, b in powers), (lambda a: a**3)(-2.0))  # prints: float float float complex -8.0

source = {"a": 1, "b": 2}
copies = [{**source}, dict(source), (lambda **named: named)(**source)]
source["c"] = copies[0]["d"] = 3
print(copies)  # prints: [{'a': 1, 'b': 2, 'd': 3}, {'a': 1, 'b': 2}, {'a': 1, 'b': 2}]
filled = {}
keys = iter(filled)
filled.update(source)
try:
    next(keys)
except RuntimeError as error:
    print(error)  # prints: dictionary changed size during iteration

items = [1]
walk = iter(items)
for _ in walk:
    pass
items.append(2)
print(list(walk), [1, 2] * 2, [] * 3, [1, 2] * 0)  # prints: [] [1, 2, 1, 2] [] []

try:
    first, second = b"abc"
except ValueError as error:
    print(error)  # prints: too many values to unpack (expected 2)


def unpack_over_itself(a):
    a, b, c = a
    return a, b, c


class Record:
    pass


SHARED, RECORD = [[1], [2], [3]], Record()
thread = threading.Thread(target=lambda: (SHARED, RECORD))
thread.start()
thread.join()
print(unpack_over_itself([[4], [5], [6]]), unpack_over_itself(SHARED))  # prints: ([4], [5], [6]) ([1], [2], [3])


def assign(record, number):
    record.late = [number]
    record.early = [number]


for number in range(3):
    ordered = Record()
    ordered.early = ordered.late = None
    assign(ordered, number)
assign(RECORD, 9)
print(vars(RECORD))  # prints: {'late': [9], 'early': [9]}
