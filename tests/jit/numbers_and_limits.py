"""Compiled arithmetic and both recursion budgets give what the interpreter gives."""

from _warm import compiled, run

SOURCES = {
    "operators": """
import math
INTS = [0, 1, -1, 2, -7, 63, 64, 2**53 + 1, 2**62 - 1, -2**62, 2**62]
FLOATS = [0.0, -0.0, 1.5, -2.5, 1e38, 1e300, 1e-40, 1e-300, 2.0**53, math.inf, math.nan]
BINARY = [f"a {sign} b" for sign in "+ - * / // % & | ^ < <= == != >= >".split()]
BINARY += ["a << b % 70", "a >> b % 70", "a ** (b % 3)", "min(a, b)", "max(a, b)", "a * b - a * b", "-a", "~a", "abs(a)"]
BINARY += ["int(a)", "float(a)", "math.sqrt(a)", "not a", "a // 4", "a % 8", "a // 3", "(c := a * b) is (d := c)"]
for text in BINARY:
    for lefts, rights in [(INTS, INTS), (FLOATS, FLOATS), (INTS, FLOATS), (FLOATS, INTS)]:
        operators = eval(f"lambda a, b: {text}")
        results = []
        for a, b in [(lefts[2], rights[2])] * 2 + [(a, b) for a in lefts for b in rights]:
            try:
                results.append(operators(a, b))
            except Exception as error:
                results.append(error)
        print(text, results)
""",
    "accumulate": """
def accumulate(items):
    total, count, scale = 0.0, 0, 0.5
    for item in items:
        total += item * scale
        count += 1
    return total, count
for items in [[1.5, 2.5]] * 9 + [[], [1, 2.5], [1e308, 1e308, 1e308, 1e308]]:
    print(accumulate(items))
""",
    "descend": """
import sys
def leaf(n):
    return n
def middle(n):
    return leaf(n)
def descend(n):
    deepest[0] = middle(n)
    descend(n + 1)
deepest = [0]
for limit in (50, 51, 52, 1000, 100_000):
    sys.setrecursionlimit(limit)
    try:
        descend(0)
    except RecursionError as error:
        traceback = error.__traceback__
        while traceback.tb_next:
            traceback = traceback.tb_next
        print(deepest, traceback.tb_frame.f_code.co_name)
def count(n):
    return n and 1 + count(n - 1)
sys.setrecursionlimit(10**6)
print(count(10), count(500_000))
class Endless:
    def __repr__(self):
        return repr(self)
try:
    repr(Endless())
except RecursionError:
    print("the machine stack has a limit too")
""",
}

for name, source in SOURCES.items():
    (printed, said), (expected, _) = run(source), run(source, "off")
    assert compiled(said) & {name, "<lambda>"}, said
    print(len(expected), [(got, wanted) for got, wanted in zip(printed, expected, strict=True) if got != wanted])
# prints: 128 []
# prints: 12 []
# prints: 7 []
