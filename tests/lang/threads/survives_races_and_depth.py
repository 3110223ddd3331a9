"""Races on built-in objects, and native recursion on a small stack, end in a value or an exception."""

import sys
import threading
import time


def race(*actions):
    failures = []

    def run(turn):
        deadline = time.monotonic() + 0.15
        while time.monotonic() < deadline:
            turn += 1
            try:
                actions[turn % len(actions)]()
            except (LookupError, AttributeError, RuntimeError, StopIteration, ValueError):
                pass
            except BaseException as error:
                failures.append(error)

    threads = [threading.Thread(target=run, args=(turn,)) for turn in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not failures, failures


words = []
race(lambda: words.extend(map(str, range(100, 140))), words.sort, words.pop, lambda: "".join(words), words.clear)
assert all(word.isdigit() for word in words)

table = {}
race(lambda: table.update((str(n), [n]) for n in range(40)), lambda: repr(table), table.popitem, table.clear)
assert all(table[key] == [int(key)] for key in table)

members = set()
race(lambda: members.update(map(str, range(40))), lambda: [int(text) for text in members], members.pop, members.clear)
assert len(members) == len(list(members))

shared = type("Shared", (), {})()
race(lambda: setattr(shared, "field", [1]), lambda: shared.field[0], lambda: vars(shared).clear())

box = [iter(())]
race(lambda: box.__setitem__(0, ([n] for n in range(99))), lambda: [next(box[0]) for _ in range(20)])


class Endless:
    def __repr__(self):
        return repr([self])


def overflow():
    try:
        repr(Endless())
    except RecursionError:
        print("RecursionError")  # prints: RecursionError


sys.setrecursionlimit(10**6)
threading.stack_size(256 * 1024)
thread = threading.Thread(target=overflow)
thread.start()
thread.join()
