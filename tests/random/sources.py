# Mutated source is accepted or refused as it is by CPython, and never makes the compiler panic.
from _cases import mutated, outcome, run

PROGRAMS = [
    "def f(a, /, b=1, *c, d: int = 2, **e) -> list[int]:\n    return [x for x in c if (y := x)] or a < b <= d\n",
    "class C[T: int, *U](B, k=1):\n    'doc'\n    x: T = 1\n    def m(self):\n        return super().m(lambda: __class__)\n",
    "async def g():\n    async with a as b, c:\n        async for d in e:\n            yield await d\n",
    "for i in x:\n    try:\n        continue\n    except (A, B) as e:\n        break\n    finally:\n        del i\nelse:\n    pass\n",
    "try:\n    raise a from b\nexcept* E as e:\n    assert e, 'why'\n",
    "match p:\n    case [1, *r] | (2, r) if r:\n        pass\n    case {'k': C(a, b=-1j), **z}:\n        pass\n    case _:\n        pass\n",
    "s = f'{a!r:>{w}} {b=}' 'c\\N{DASH}\\x41'\nt = t'{x}', rb'\\d', 0x_f, 1_0.e-3\n",
    "def o():\n    v = 1\n    def i():\n        nonlocal v\n        global g\n        v += yield from g\n",
    "import a.b as c\nfrom . import (d, e)\ntype A[T] = T | None\na, *b = c[1:2, ...] = {**d, 1: 2}, {*e}\nwhile not a: f(*a, **b)\n",
]
PIECES = [*"()[]{}:,.*=@'\"\\#!;-_ \n\t\0é1", "    ", "\n    ", "**", ":=", "->", "f'", "'''", "\\\n"]
PIECES += [f" {word} " for word in "as async await class def del else for global if in lambda not return yield None".split()]
# CPython lets the last of these out for a bad escape in a format specification.
REFUSALS = ["SyntaxError", "IndentationError", "TabError", "UnicodeDecodeError"]


def line(chance):
    source = mutated("".join(chance.sample(PROGRAMS, 2)), PIECES, chance)
    verdict = outcome(lambda: bool(compile(source, "mutated.py", "exec")))
    return f"{source!a} {'refused' if verdict in REFUSALS else verdict}"


run(line, batches=8)
