# One copy that is too large raises MemoryError, even if only an error message wanted it.
import ast
import functools
import io
import marshal
import math
import os
import random
import tokenize

from _exhaustion import MB, room_for, runs_out

text, wide, items = "a" * (40 * MB), "é" * (20 * MB) + "z", (0,) * (5 * MB)
number, source, named = 1 << 320 * MB, "x = f(1)\n" * 200_000, type(text, (), {})()
ACTIONS = [
    lambda: getattr(1, text), lambda: named.missing, lambda: named + 1, lambda: float(text), lambda: "a".encode(text),
    lambda: (lambda: 0)(**{text: 1}), lambda: os.stat(text), lambda: format(1, text), lambda: repr(named),
    lambda: "".format(*items), lambda: functools.partial(max, 1)(*items), lambda: marshal.dumps(number),
    lambda: -number, lambda: hex(number), lambda: range(1, number, 2), lambda: math.isqrt(number),
    lambda: random.Random(number), lambda: next(enumerate("a", number)), lambda: compile(text, "source", "exec"),
    lambda: compile(source, "source", "exec"), lambda: ast.parse(source),
    lambda: list(tokenize.generate_tokens(io.StringIO("1," * MB).readline)),
]
print([place for place, action in enumerate(ACTIONS) if not runs_out(4 * MB, action)])  # prints: []

# An index for finding characters is only nice to have.
with room_for(2 * MB):
    print(wide[-1], wide.index("z") // MB)  # prints: z 20
