# Each expression gives the same on its first run, on later ones, and when its site has seen other things.
import collections
import enum


class Fallback:
    __slots__ = ["unset"]

    @property
    def failing(self):
        raise AttributeError("failing")

    def __getattr__(self, name):
        return name.upper()


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Meta(type):
    @property
    def limit(cls):
        return "meta"


class Plain:
    limit = 3


class Overridden(metaclass=Meta):
    limit = 4


class Equal:
    def __eq__(self, other):
        return True


def gather(first, *rest, flag=False, **others):
    return first, rest, flag, others


def assign(items, start, stop, step, source):
    items = items.copy()
    items[start:stop:step] = items if source is None else source
    return items


def outcome(function, arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return type(error).__name__


def show(function, *cases):
    rounds = [[outcome(function, case) for case in cases for _ in range(3)] for _ in range(20)]
    assert all(results == rounds[0] for results in rounds) and rounds[0][::3] == rounds[0][2::3], rounds
    print(*rounds[0][::3])


digits = [0, 1, 2, 3]
show(lambda it: (it.failing, it.unset), [Fallback()])  # prints: ('FAILING', 'UNSET')
show(lambda it: it.limit, [Plain], [Overridden], [Plain()], [int])  # prints: 3 meta 3 AttributeError
show(lambda a, b: a == b, [Colour.RED] * 2, list(Colour), [Plain(), Equal()])  # prints: True False True
show(lambda a, b: a < b, [False, True], [True, 0.5], [Plain(), Plain()])  # prints: True False TypeError
show(lambda a, b: 1 if a in b else 0, [1, (0, True)], [2.0, digits], ["a", {"b"}], [Equal(), [0]])  # prints: 1 1 0 1
show(lambda d, k: d.get(k, 5), [{1: 2}, 1.0], [{}, []], [collections.Counter("a"), "a"])  # prints: 2 TypeError 1
show(lambda f: f(1), [type], [str], [gather])  # prints: <class 'int'> 1 (1, (), False, {})
show(lambda f: f(1, 2, flag=3, x=4), [gather], [assign], [max])  # prints: (1, (2,), 3, {'x': 4}) TypeError TypeError
show(lambda s, n: s[n::-2], [digits, None], [digits, -9], ["abc", 1], [digits, "x"])  # prints: [3, 1] [] b TypeError
show(lambda s, n: s[::n], [digits, 0], [digits, True])  # prints: ValueError [0, 1, 2, 3]
show(assign, [digits, None, None, -1, None], [digits, 1, 3, 1, []])  # prints: [3, 2, 1, 0] [0, 3]
show(assign, [digits, 0, 4, 2, [7]], [digits, 3, 1, None, [9]])  # prints: ValueError [0, 1, 2, 9, 3]
