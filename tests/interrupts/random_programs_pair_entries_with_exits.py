"""Seeded random programs, interrupted at each delivery point in turn, exit all that they enter and raise once.

Every statement is followed by a `tick`. The chosen tick leaves an interrupt pending, so the next delivery point gets it.
"""

import contextlib
import itertools
import random
import textwrap

from _support import Stop, delivery_point, post

PROGRAMS = 120
FORMS = [
    "with Manager():\n{body}",
    "with managed():\n{body}",
    "with contextlib.ExitStack() as stack:\n    stack.enter_context(Manager())\n{body}",
    "log.append(+{n})\ntry:\n{body}\nfinally:\n{other}\n    log.append(-{n})",
    "try:\n{body}\n    raise ValueError\nexcept ValueError:\n{other}",
    "for _ in range(2):\n{body}",
    "n{n} = 2\nwhile n{n}:\n    n{n} -= 1\n{body}",
    "def f{n}():\n{body}\ntick()\nf{n}()",
    "def g{n}():\n    with Manager():\n        yield\n        tick()\n        yield\nfor _ in g{n}():\n{body}",
    "def g{n}():\n    with managed():\n        yield from range(9)\nfor _ in g{n}():\n{body}\n    break",
]
numbers = itertools.count(1)
log = []
ticks_left = 0


def tick():
    global ticks_left
    ticks_left -= 1
    if ticks_left == 0:
        post()


class Manager:
    def __enter__(self):
        tick()
        self.number = next(numbers)
        log.append(+self.number)
        tick()

    def __exit__(self, *exception):
        tick()
        log.append(-self.number)
        tick()


@contextlib.contextmanager
def managed():
    with Manager():
        yield


def statements(chooser, depth):
    if depth == 0:
        return "tick()"
    body, other = (textwrap.indent(statements(chooser, less), "    ") for less in (depth - 1, chooser.randrange(depth)))
    return "tick()\n" + chooser.choice(FORMS).format(n=next(numbers), body=body, other=other) + "\ntick()"


def deliveries(program):
    count = 0
    for step in program, delivery_point, delivery_point:
        try:
            step()
            delivery_point()
        except Stop:
            count += 1
    return count


for seed in range(PROGRAMS):
    source = "def program():\n" + textwrap.indent(statements(random.Random(seed), 4), "    ")
    exec(source)
    for chosen in itertools.count(1):
        log.clear()
        ticks_left = chosen
        count = deliveries(globals()["program"])
        assert count == (ticks_left <= 0), (seed, chosen, count, source)
        entries, exits = sorted(n for n in log if n > 0), sorted(-n for n in log if n < 0)
        assert entries == exits, (seed, chosen, log, source)
        if not count:
            break
