"""Inlined operators, slices, dictionary lookups and stores in shared objects give what the interpreter gives."""

from _warm import compiled, run

SHOW = """
def show(function, *arguments):
    try:
        print(function(*arguments))
    except Exception as error:
        print(repr(error))
"""
SHARE = "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()"

SOURCES = {
    "combine": """
import sys
class Money:
    def __init__(self, cents): self.cents = cents
    def __repr__(self): return f"Money({self.cents})"
    def __del__(self): print("gone", self.cents)
    def __add__(self, other):
        if type(other) is Bonus:
            Bonus.__radd__ = lambda self, other, last=Bonus().__radd__(0): last + "!"
        if type(other) is not Money:
            return NotImplemented
        if other.cents == 13:
            print(sys._getframe(1).f_code.co_name)
        return Money(self.cents + 60 // other.cents)
    def __mul__(self, factor):
        return Money(self.cents * factor) if factor else NotImplemented
class Bonus:
    def __radd__(self, other): return "bonus"
class Tip(Money):
    def __radd__(self, other): return "tip"
def combine(make, right):
    return make(1) + right
def grow(total, factor):
    total *= factor
    return total
for right in [Money(2), Money(13), Money(0), Bonus(), Tip(3), 4, None, "text"]:
    for _ in range(6):
        show(combine, Money, right)
for factor in [2, 0, 1.5, 0.0, [], [7], None]:
    for _ in range(6):
        show(grow, Money(5), factor)
Money.__imul__ = lambda self, factor: "in place"
show(grow, Money(5), 2)
del right
""",
    "cut": """
BOUNDS = [None, 0, 1, 3, -1, -2, 9, -9, 2**70, True, 1.0]
def cut(items, start, stop): return items[start:stop]
def stride(items, start, step): return items[start::step]
def paste(items, start, stop, source):
    items[start:stop] = items if source is None else source
    return items
for items in [[1, "b", 3.5, (4,)], (1, "b", 3.5), "abcd", "ab\\xe9", b"abc", list(range(9000))]:
    for start in BOUNDS:
        for other in BOUNDS:
            show(lambda: (part := cut(items, start, other), part is items)[len(items) > 99:])
            show(lambda: stride(items, start, other)[:5])
for source in [["x"], ["x", "y"], [], "xy", None]:
    for start in BOUNDS:
        for stop in BOUNDS:
            show(lambda: paste([[0], [1], [2]], start, stop, source if source is None else source[:]))
""",
    "find": """
import math
def find(table, key): return table[key], table.get(key, "none"), key in table
def miss(table, key): return table.get(key), key in table
for make in [int, lambda n: f"key{n}", lambda n: -n, lambda n: f"cl\\xe9{n}", lambda n: 2**61 - 1 + n]:
    for size in [0, 1, 5, 170, 171, 400]:
        table = {make(n): [n] for n in range(size)}
        keys = list(table)
        for key in keys[::3]:
            del table[key]
        print([find(table, key) for key in table], [miss(table, key) for key in keys])
        print([miss(table, make(n)) for n in range(size + 9)], miss(table, True), miss(table, 2.0))
        show(find, table, make(size))
for name in ["sin", "cos", "tan", "exp", "log"]:
    apply = eval(f"lambda x: math.{name}(x)")
    for x in [0.5, 2.0, 3.0, 0.0, -1.0, 800.0, -800.0, math.inf, math.nan, 2]:
        show(apply, x)
""",
    "rotate": """
import gc
class Item:
    alive = 0
    def __init__(self): Item.alive += 1
    def __del__(self): Item.alive -= 1
class Holder:
    pass
shelf, holder = [Item() for _ in range(300)], Holder()
holder.item = Item()
def rotate(count):
    for n in range(count):
        place = n % 300
        shelf[place - 1], shelf[place] = shelf[place], shelf[place - 1]
        holder.item, shelf[place] = shelf[place], holder.item
        shelf[place - 7] = shelf[place - 8] = Item()
        shelf[place - 7] = Item()
rotate(2000)
show(lambda: shelf.__setitem__(300, Item()))
gc.collect()
print(Item.alive, len(set(shelf)))
del shelf, holder
gc.collect()
print(Item.alive)
""",
}

for name, source in SOURCES.items():
    for start in ("", SHARE):
        (printed, said), (expected, _) = run(start + SHOW + source), run(start + SHOW + source, "off")
        assert name in compiled(said), said
        print(name, [(got, wanted) for got, wanted in zip(printed, expected, strict=True) if got != wanted][:3])
# prints: combine []
# prints: combine []
# prints: cut []
# prints: cut []
# prints: find []
# prints: find []
# prints: rotate []
# prints: rotate []
