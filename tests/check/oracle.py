"""Holds the checker to what really happens: it must reach every outcome that a program has under stress.

    pyweft oracle.py [--python PYTHON] [--first SEED] [--count N] [--seconds S]

Each seed gives a program in which two threads use one built-in object. PYTHON, which may be free-threaded CPython, runs
it over and over for S seconds. An outcome is what each operation gave or raised, and what the object holds at the end.
"""

import argparse
import collections
import heapq
import io
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
import unittest

SEQUENCE_READS = ["list(x)", "tuple(x)", "sum(x)", "min(x)", "sorted(x)", "len(x)", "3 in x", "set(x)", "[*x]", "repr(x)",
                  "list(map(abs, x))", "collections.deque(x)", "x.copy()", "dict.fromkeys(x)", "bytes(list(x))"]  # fmt: skip
DICT_READS = ["list(x)", "tuple(x)", "sum(x.values())", "tuple(x.items())", "list(x.values())", "','.join(x)", "dict(x)",
              "dict(x.items())", "set(x)", "set(x.values())", "max(x)", "sorted(x)", "len(x)", "x.get('a')", "repr(x)",
              "2 in x.values()", "x.copy()", "json.dumps(x)", "x.keys() & {'a', 'z'}", "x.keys() == set('abc')",
              "x.keys() | {'q'}", "x.items() - {('a', 1)}", "{**x}", "{*x}", "x == dict(a=1, b=2, c=3)"]  # fmt: skip
DICT_WRITES = ["x.pop('a', None)", "x.setdefault('z', 9)", "x.update(y=7, z=8)", "x.clear()", "x.popitem()",
               "x.__setitem__('b', 5)"]  # fmt: skip
ITERATOR_STEPS = ["next(x, None)", "next(x)"]
# How to make the object, the operations that only read it, and those that change it.
KINDS = [
    ("[3, 1, 2]", [*SEQUENCE_READS, "x[0]", "x[-1]", "x[1:]", "x.index(2)", "x.count(1)", "x + [0]", "x == [3, 1, 2]"],
     ["x.append(4)", "x.pop()", "x.pop(0)", "x.sort()", "x.reverse()", "x.clear()", "x.extend((5, 6))", "x.insert(0, 7)",
      "x.remove(1)", "heapq.heappush(x, 0)"]),
    ("collections.deque([3, 1, 2])", [*SEQUENCE_READS, "x[0]", "x.count(1)", "x == collections.deque([3, 1, 2])"],
     ["x.append(4)", "x.popleft()", "x.rotate()", "x.clear()", "x.extend((5, 6))", "x.remove(1)"]),
    ("{3, 1, 2}", [*SEQUENCE_READS, "x | {9}", "x & {1, 4}", "x <= {1, 2, 3}", "x.isdisjoint([4])"],
     ["x.add(4)", "x.discard(1)", "x.clear()", "x.update((5, 6))", "x.difference_update((1, 2))"]),
    ("dict(a=1, b=2, c=3)", DICT_READS, DICT_WRITES),
    ("dict(a=1, b=2, c=3)", DICT_READS, DICT_WRITES),
    ("collections.defaultdict(int, a=1, b=2, c=3)", [read for read in DICT_READS if read != "repr(x)"], [*DICT_WRITES, "x['n']"]),
    ("iter([1, 2, 3])", ITERATOR_STEPS, ITERATOR_STEPS),
    ("iter(range(3))", ITERATOR_STEPS, ITERATOR_STEPS),
    ("iter('abc')", ITERATOR_STEPS, ITERATOR_STEPS),
    ("iter(dict(a=1, b=2, c=3))", ITERATOR_STEPS, ITERATOR_STEPS),
    ("enumerate((1, 2, 3))", ITERATOR_STEPS, ITERATOR_STEPS),
    ("(n for n in (1, 2, 3))", ITERATOR_STEPS, ITERATOR_STEPS),
    ("itertools.count()", ITERATOR_STEPS, ITERATOR_STEPS),
    ("io.StringIO()", ["x.getvalue()", "print('a', file=x)"], ["print('b', 'c', file=x)", "x.write('d')"]),
    ("type('X', (), dict(a=1))", ["[n for n in dir(x) if len(n) == 1]", "getattr(x, 'b', 0)", "len(dict(vars(x))) > 0"],
     ["setattr(x, 'b', 2)", "delattr(x, 'a')"]),
]  # fmt: skip
# CPython 3.14 can crash when two threads resume one generator, and can run past the end of a range.
UNSAFE_ON_CPYTHON = ["(n for n in (1, 2, 3))", "iter(range(3))"]
NAMES = {"collections": collections, "heapq": heapq, "io": io, "itertools": itertools, "json": json}


def generate(seed):
    """The source that makes the object, and that of each thread's operation."""
    rng = random.Random(seed)
    make, reads, writes = rng.choice(KINDS)
    return make, rng.choice(reads if rng.random() < 0.8 else writes), rng.choice(writes)


def compile_program(seed):
    make, *operations = generate(seed)
    return eval(f"lambda: {make}", NAMES), *(eval(f"lambda x: {source}", NAMES) for source in operations)


def attempt(operation, x):
    try:
        return operation(x)
    except Exception as error:
        return type(error).__name__


def show(value):
    if isinstance(value, set):
        return repr(sorted(value, key=repr))
    if isinstance(value, io.StringIO):
        return value.getvalue()
    if isinstance(value, type):
        return repr([name for name in vars(value) if len(name) == 1])
    return repr(attempt(list, itertools.islice(value, 3)) if hasattr(value, "__next__") else value)


def outcome(first, second, x):
    return " | ".join(map(show, (first, second, x)))


def stress(seed, seconds):
    """The outcomes of real runs. The threads go through many objects side by side, each waiting a moment for the other."""
    if sys.implementation.name == "cpython" and generate(seed)[0] in UNSAFE_ON_CPYTHON:
        return []
    make, *operations = compile_program(seed)
    seen, deadline = set(), time.monotonic() + seconds

    def work(side):
        operation, own, other = operations[side], places[side], places[1 - side]
        for index, x in enumerate(objects):
            own[0] = index
            for _ in range(300 if index else 50_000):
                if other[0] >= index:
                    break
            for _ in range((index >> 3 * side) % 8):
                pass
            results[side].append(attempt(operation, x))

    while not seen or time.monotonic() < deadline:
        objects, places, results = [make() for _ in range(512)], [[-1], [-1]], [[], []]
        threads = [threading.Thread(target=work, args=[side]) for side in (0, 1)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        seen.update(map(outcome, *results, objects))
    return sorted(seen)


def run_once(seed, make, operations, folder):
    x, results = make(), [None, None]

    def work(side):
        results[side] = attempt(operations[side], x)

    threads = [threading.Thread(target=work, args=[side]) for side in (0, 1)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    with open(os.path.join(folder, str(seed)), "a") as file:
        print(json.dumps(outcome(*results, x)), file=file)


def load_tests(*_):
    """Under the checker: a test for each seed, which notes the outcome of each schedule."""

    def test_for(seed):
        make, *operations = compile_program(seed)
        return unittest.FunctionTestCase(lambda: run_once(seed, make, operations, os.environ["ORACLE_FOLDER"]))

    return unittest.TestSuite(map(test_for, json.loads(os.environ["ORACLE_SEEDS"])))


def reached(seeds):
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "ORACLE_FOLDER": folder, "ORACLE_SEEDS": json.dumps(seeds)}
        command = [sys.executable, "check", "--time", "600", "--preemptions", "9", "-m", "unittest", "oracle"]
        done = subprocess.run(command, cwd=os.path.dirname(__file__), env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr + done.stdout
        for seed in seeds:
            with open(os.path.join(folder, str(seed))) as file:
                yield set(map(json.loads, file))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--seconds", type=float, default=0.05)
    parser.add_argument("--only-stress", action="store_true")
    options = parser.parse_args()
    seeds = list(range(options.first, options.first + options.count))
    if options.only_stress:
        return print(json.dumps([stress(seed, options.seconds) for seed in seeds]))
    seen = json.loads(subprocess.check_output([options.python, "-B", __file__, "--only-stress", *sys.argv[1:]]))
    missed = 0
    for seed, real, checked in zip(seeds, seen, reached(seeds), strict=True):
        for lacking in sorted(set(real) - checked):
            missed += 1
            print(f"seed {seed}: {generate(seed)} gave {lacking!r}, which the checker did not reach")
    print(f"{len(seeds)} programs had {sum(map(len, seen))} outcomes, and the checker missed {missed}")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
