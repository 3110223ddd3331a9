import collections, gc, threading, types
from _racing import beside, race


class Box:
    job = None


# A reference moves from a list that one thread reads into an object that another drops.
jobs, current = [], [Box()]


def move():
    jobs.append([bytes(64)])
    current[0].job = jobs.pop(0)


def replace():
    current[0] = Box()


def read():
    for job in jobs[:1] + [job for job in jobs]:
        assert job == [bytes(64)]


with beside(move), beside(replace):
    for _ in range(30_000):
        read()

# The owner replaces objects that the reader is seeing for the first time, in every kind of slot.
class Slotted:
    __slots__ = ("value",)


def fresh():
    return [(1.5, "x" * 40)]


def defaulted(value=fresh(), *, named=fresh()):
    return value, named


def make_cell():
    value = fresh()
    return lambda: value


slotted, box, table, items, getter, name = Slotted(), Box(), {}, [None], make_cell(), None


def write():
    global name
    name = slotted.value = box.job = table[0] = items[0] = fresh()
    slotted.value, box.job, table[0], items[0], Box.shared = fresh(), fresh(), fresh(), fresh(), fresh()
    getter.__closure__[0].cell_contents = fresh()
    defaulted.__defaults__, defaulted.__kwdefaults__ = (fresh(),), {"named": fresh()}
    Box.method = lambda self, kept=fresh(): kept
    box.__dict__ = {"job": fresh()}


def read():
    for value in (name, slotted.value, box.job, table[0], items[0], Box.shared, getter(), *defaulted(), box.method()):
        assert value == fresh()


write()
race(5_000, write, read)

# A cache follows the order that lookups use, not the bases.
class Stranger:
    x = ["old"]


class Meta(type):
    def mro(cls):
        return [cls, Stranger, object]


class Odd(metaclass=Meta):
    pass


class Odder(Odd):
    pass


Odd.x, Odder.x
Stranger.x = ["new"]
filler = [["someone else's"] for _ in range(100)]
print(Odd.x, Odder.x)  # prints: ['new'] ['new']


class Watching(type):
    def mro(cls):
        if seen is not None and cls.__name__ == "C":
            C.x
            A.x = ["new"]
            filler = [["someone else's"] for _ in range(100)]
            seen.append(C.x)
        return super().mro()


seen = None
A, Other = type("A", (), {"x": ["old"]}), type("Other", (), {"x": ["other"]})
B = type("B", (A,), {})
C = Watching("C", (B,), {})
seen = []
B.__bases__ = (Other,)
print(seen, C.x)  # prints: [['new']] ['other']


def flip(child, parent):
    try:
        child.__bases__ = (parent,)
        assert child not in parent.__mro__
    except TypeError:
        pass
    child.__bases__ = (Box,)


A, B = type("A", (Box,), {}), type("B", (Box,), {})
race(3_000, lambda: flip(A, B), lambda: flip(B, A))

# A class that is replaced and collected during a callback outlives the operation that was using it.
class Shifting:
    pass


def shift(self, other):
    self.__class__ = Shifting
    gc.collect()
    filler = [type("Filler", (), {}) for _ in range(20)]
    return NotImplemented


class Right:
    def __radd__(self, other):
        return type(other).__name__


print(type("Temporary", (), {"__add__": shift})() + Right())  # prints: Shifting

# So does code that is replaced while it runs, or while its arguments are being bound.
def new_code(source):
    return compile(source, "<replaced>", "exec").co_consts[0]


def changing():
    pass


def replace_code():
    for _ in range(3):
        changing.__code__ = new_code("def f(): return 'replacement'")
    gc.collect()


class Keyword(str):
    __hash__ = str.__hash__

    def __eq__(self, other):
        replace_code()
        return str.__eq__(self, other)


changing.__code__ = new_code("def f():\n replace_code()\n return 'the first code'")
print(changing())  # prints: the first code
changing.__code__ = new_code("def f(argument): return argument + ' by the first code'")
print(changing(**{Keyword("argument"): "bound"}))  # prints: bound by the first code


def swap_code():
    changing.__code__ = new_code("def f(): return [n for n in range(50)][-1:] + ['some text']")


def call():
    assert changing() == [49, "some text"]


swap_code()
race(300, swap_code, call)

# Readers of a dict get their own key's value, and find a key that is only being moved.
names, cache = dict.fromkeys(range(10_000)), collections.OrderedDict.fromkeys(range(8))
exec("def read():\n try: assert a == 'a'\n except NameError: pass", names)
names["a"] = "a"


def churn():
    for key in "ba":
        names.popitem()
        names[key] = key


race(100_000, names["read"], churn)
race(20_000, lambda: [cache[key] for key in range(8)], lambda: [cache.move_to_end(key) for key in range(8)])

# Looking at a generator does not make it look busy.
def count():
    while True:
        yield


generator = count()
race(100_000, generator.__next__, lambda: (generator.gi_frame, generator.gi_yieldfrom))
