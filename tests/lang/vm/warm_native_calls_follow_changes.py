# A site that has cached a built-in, or a native function, notices each way in which that can change.
import builtins
import heapq
import random
import weakref


def call(function, argument):
    return function(argument)


callees = [abs, str, int, bool, float, repr, [4, 5].count, lambda number: number * 2]
for first in callees:
    site = type(call)(call.__code__.replace(), {})
    for _ in range(3):
        site(first, 4)
        assert [site(callee, 4) for callee in callees] == [4, "4", 4, True, 4.0, "4", 1, 8]


class Text(str):
    pass


print([type(str(value)).__name__ for value in ("a", Text("a"), "a")], [int(value) for value in (1, True, 2.5, "3")])  # prints: ['str', 'str', 'str'] [1, 1, 2, 3]
print([bool(value) for value in (0, 2, 0.0, None, ..., "", [0], {}, set(), Text)])  # prints: [False, True, False, False, True, False, True, False, False, True]


def magnitude():
    return abs(-1)


original, seen = abs, [magnitude() for _ in range(3)]
builtins.abs = lambda number: "replaced"
seen.append(magnitude())
del builtins.abs
try:
    magnitude()
except NameError:
    seen.append("gone")
builtins.abs = original
seen += [magnitude(), magnitude()]
seen.append(type(magnitude)(magnitude.__code__, {"__builtins__": {"abs": str}})())
print(seen)  # prints: [1, 1, 1, 'replaced', 'gone', 1, 1, '-1']


class Base:
    pass


class Other:
    pass


class Child(Other):
    pass


def is_base(value):
    return isinstance(value, Base)


child = Child()
seen = [is_base(child) for _ in range(3)]
Child.__bases__ = (Base,)
print(seen, is_base(child), is_base(weakref.proxy(child)))  # prints: [False, False, False] True True

# A heap mixes items that compare at once with items whose comparison takes a call.
random.seed(3)
items = [(random.choice([random.randrange(20), random.randrange(20) + 0.0]), random.random()) for _ in range(300)]
heap = []
for item in items:
    heapq.heappush(heap, item)
print([heapq.heappop(heap) for _ in items] == sorted(items))  # prints: True
