"""An instruction that has warmed up on one type gives the general answer for every other."""


def warm(function, *arguments):
    for _ in range(50):
        function(*arguments)
    return function


add, less = warm(lambda a, b: a + b, 1.5, 2.5), warm(lambda a, b: "yes" if a < b else "no", 1, 2)
print(add(1, 2), add(2**62 - 1, 1), add("a", "b"), add(1e308, 1e308))  # prints: 3 4611686018427387904 ab inf
print(less(2**53 + 1, 2.0**53), less(float("nan"), 1), less("a", "b"), less((1,), (2,)))  # prints: no no yes yes

decrement = warm(lambda a: a - 1, 5)
print(decrement(-(2**62)), decrement(0.5), decrement(True))  # prints: -4611686018427387905 -0.5 0
print(-0.0 - 0, 7 // -2, -7 % 3, 1 << 62, 3**40, 0.1 * 1e-300)  # prints: -0.0 -4 2 4611686018427387904 12157665459056928801 1e-301

item = warm(lambda a, b: a[b], [1, 2], 0)
print(item([1, 2], -1), item((3,), 0), item({1.0: 4}, 1), item("é", 0), item([5], False))  # prints: 2 3 4 é 5

total = warm(lambda items: [item for item in items], [1])
print(total((1, 2)), total(range(2)), total(n for n in "ab"), total({7: 8}))  # prints: [1, 2] [0, 1] ['a', 'b'] [7]


class Point:
    def __init__(self, x, y=0):
        self.x, self.y = x, y

    def size(self):
        return self.x + self.y

    def __del__(self):
        assert hasattr(self, "x") or not checks_finalisers


checks_finalisers = True
size, make = warm(lambda point: point.size(), Point(1)), warm(lambda kind, x: kind(x), Point, 1)
point = make(Point, 2)
point.size = lambda: "own"
print(size(point), list(vars(point)))  # prints: own ['x', 'y', 'size']
backwards = Point(1)
del backwards.x
backwards.x = 3
print(vars(backwards), make(backwards.size.__func__, backwards))  # prints: {'y': 0, 'x': 3} 3
Point.__new__ = lambda cls, x: "replaced"
print(make(Point, 1))  # prints: replaced
