"""Three threads run random operations on two shared containers, and some serial order must explain every result.

usage: _serial_order.py SEED ROUNDS
"""

import array
import collections
import heapq  # noqa: F401
import operator  # noqa: F401
import os
import random
import sys
import threading

THREADS, STEPS = 3, 3


def item(n):
    """A new object, so that each is first counted by the thread that made it."""
    return (n, f"item {n}")


def items(n):
    return [item(n + offset) for offset in range(4)]


# Each operation takes the container, another of its kind, and a small number.
SEQUENCE = """
a.append(item(n)); a.pop(); a.insert(n - 4, item(n)); a.remove(item(n)); a.reverse(); a.clear(); a.extend(items(n))
a.extend(b); a.extend(map(item, range(n))); a.copy(); a + b; a * 2; a == b; a < b; repr(a); operator.imul(a, n % 3)
operator.setitem(a, -1, item(n)); operator.delitem(a, 0)
"""
LIST = """
a.sort(); a.sort(key=lambda it: -it[0]); sorted(a); tuple(a); a[1:]; a.pop(0); a.__init__(items(n))
operator.setitem(a, slice(1, 3), b); operator.delitem(a, slice(None, None, 2))
"""
HEAP = """
heapq.heappush(a, item(n)); heapq.heappop(a); heapq.heapreplace(a, item(n)); heapq.heappushpop(a, item(n))
heapq.heapify(a); heapq.heappush_max(a, item(n)); a.copy()
"""
DEQUE = "a.rotate(n); a.popleft(); a.extendleft(items(n)); a.count(item(n)); item(n) in a; a.index(item(n)); a[-1]"
MAPPING = """
operator.setitem(a, item(n), item(-n)); operator.delitem(a, item(n)); a.popitem(); a.setdefault(item(n), n); a.clear()
a.update(b); a.update(zip(items(n), items(n))); a.update(b, x=n, y=n); a.copy(); a | b; a == b; repr(a); dict(a)
"""
DICT = "list(a); list(a.items()); set(a); dict.fromkeys(a); a.keys() & b.keys(); a.items() == b.items(); {**a}"
ORDERED = "a.move_to_end(item(n)); a.move_to_end(item(n), last=False); a.popitem(last=False); a.pop(item(n), None)"
SET = """
a.add(item(n)); a.discard(item(n)); a.remove(item(n)); item(n) in a; a.clear(); a.copy(); a.update(b); a.update(items(n))
a.difference_update(b); a.difference_update(items(n)); a.intersection_update(b); a.symmetric_difference_update(b)
a | b; a & b; a - b; a ^ b; a <= b; a == b; a.isdisjoint(b); frozenset(a); sorted(a); a.__init__(items(n))
"""
NUMBERS = """
a.append(n); a.pop(); a.insert(1, n); a.remove(n); a.reverse(); a.extend(range(n)); a.count(n); a.index(n); n in a
a[1:]; operator.imul(a, n % 3); operator.delitem(a, slice(None, None, 2)); operator.setitem(a, -1, n); a * 2
"""
BYTES = "a.find(n); a.rfind(n, -3); a.endswith(bytes([n])); a.startswith(bytes([n]), -2); a.hex()"
# Reads that take no lock may see part of a compound operation, so they race only with changes of one item.
LIST_READS = "a[0]; a[-1]; a[n]; a.append(item(n)); a.pop(); operator.setitem(a, n, item(-n)); a.clear()"
DICT_READS = """
a[item(n)]; a.get(item(n)); item(n) in a; operator.setitem(a, item(n), item(-n)); operator.delitem(a, item(n))
a.setdefault(item(n), n); a.popitem(); a.clear()
"""


def pairs(n):
    return zip(items(n), items(n))


KINDS = [
    (items, SEQUENCE, LIST),
    (items, HEAP),
    (items, LIST_READS),
    (lambda n: collections.deque(items(n)), SEQUENCE, DEQUE),
    (lambda n: dict(pairs(n)), MAPPING, DICT),
    (lambda n: dict(pairs(n)), DICT_READS),
    (lambda n: collections.OrderedDict(pairs(n)), MAPPING, ORDERED),
    (lambda n: set(items(n)), SET),
    (lambda n: bytearray(range(n, n + 4)), NUMBERS, BYTES),
    (lambda n: array.array("i", range(n, n + 4)), NUMBERS),
]


def operations(sources):
    texts = [text.strip() for source in sources for text in source.replace("\n", ";").split(";") if text.strip()]
    return [(text, eval(f"lambda a, b, n: {text}")) for text in texts]


def contents(value):
    return list(value.items()) if isinstance(value, dict) else value


def apply(step, containers):
    (_, operation), which, n = step
    try:
        result = operation(containers[which], containers[1 - which], n)
    except (IndexError, KeyError, ValueError) as error:
        return type(error)
    return None if result is containers[which] else contents(result)


def is_explained(containers, scripts, results, final, done, seen):
    if all(count == STEPS for count in done):
        return [contents(container) for container in containers] == final
    if (state := (done, repr(containers))) in seen:
        return False
    seen.add(state)
    for thread, count in enumerate(done):
        if count < STEPS:
            copies = [it[:] if isinstance(it, array.array) else it.copy() for it in containers]
            after = (*done[:thread], count + 1, *done[thread + 1 :])
            is_same = apply(scripts[thread][count], copies) == results[thread][count]
            if is_same and is_explained(copies, scripts, results, final, after, seen):
                return True
    return False


def main(seed, rounds):
    choose = random.Random(seed)
    kinds = [(make, operations(sources)) for make, *sources in KINDS]
    plans = []
    for make, available in choose.choices(kinds, k=rounds):
        starts = choose.randrange(4), choose.randrange(4)
        steps = [(choose.choice(available), choose.random() < 0.3, choose.randrange(8)) for _ in range(THREADS * STEPS)]
        plans.append((make, starts, [steps[thread::THREADS] for thread in range(THREADS)]))
    shared = [[make(start) for start in starts] for make, starts, _ in plans]
    results = [[None] * THREADS for _ in plans]
    arrived = [0] * THREADS

    def play(thread):
        for number, (_, _, scripts) in enumerate(plans):
            # A thread goes on once another has arrived too. Waking from a real barrier would take longer than a round.
            arrived[thread] = number + 1
            while sorted(arrived)[-2] <= number:
                os.sched_yield()
            results[number][thread] = [apply(step, shared[number]) for step in scripts[thread]]

    threads = [threading.Thread(target=play, args=(thread,)) for thread in range(THREADS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for (make, starts, scripts), outcome, containers in zip(plans, results, shared):
        first, final = [make(start) for start in starts], [contents(container) for container in containers]
        told = [[(text, which, n) for (text, _), which, n in script] for script in scripts]
        assert is_explained(first, scripts, outcome, final, (0,) * THREADS, set()), (first, told, outcome, final)
    print(f"{rounds} rounds are explained")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
