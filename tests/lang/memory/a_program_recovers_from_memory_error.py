import gc
import weakref

from _exhaustion import MB, room_for

# The operation that allocates raises the error, and the handler has room to work.
with room_for(8 * MB):
    chain = None
    while True:
        try:
            chain = (chain, 1)
        except MemoryError as error:
            print(repr(error), len([str(number) for number in range(2000)]))  # prints: MemoryError() 2000
            break
    chain = None

# Catching it over and over does not use up the reserve, and what small objects held can then serve a large one.
with room_for(48 * MB):
    errors = 0
    for _ in range(200):
        try:
            while True:
                chain = [chain]
        except MemoryError:
            errors += 1
    chain = None
    print(errors, len(bytearray(28 * MB)) // MB)  # prints: 200 28


# A program that makes only what cannot fail, and keeps catching the error, is stopped before the reserve has gone.
def link(inner):
    return lambda: inner


def insist():
    chain = None
    while True:
        try:
            while True:
                chain = link(chain)
        except MemoryError:
            pass


with room_for(4 * MB):
    try:
        insist()
    except MemoryError:
        pass
    print(len([[] for _ in range(20_000)]))  # prints: 20000


class Counted:
    __slots__ = ("next", "__weakref__")
    finalized = called = 0

    def __del__(self):
        Counted.finalized += 1


def count_call(_):
    Counted.called += 1


def fill(make):
    """Keeps everything in one list, which frees no memory until the last item has gone."""
    kept = [None] * 400_000
    with room_for(4 * MB):
        try:
            for place in range(len(kept)):
                kept[place] = make()
        except MemoryError:
            pass
        made = len(kept) - kept.count(None)
        # Every object is alive, and the collector has no room to list them.
        gc.collect()
        survived = Counted.finalized <= 1
        del kept
        gc.collect()
    print(survived, made > 20_000, Counted.finalized - made in (0, 1))
    Counted.finalized = 0


def in_cycle():
    made = Counted()
    made.next = made
    return made


def watched():
    made = Counted()
    watchers.append(weakref.ref(made, count_call))
    return made


# Every finaliser and callback runs, though there is no room to queue them.
fill(Counted)  # prints: True True True
fill(in_cycle)  # prints: True True True
watchers = []
fill(watched)  # prints: True True True
print(Counted.called == len(watchers))  # prints: True

# Garbage does not crowd out what is alive.
ballast = bytearray(100 * MB)
with room_for(30 * MB):
    # A collection is where the interpreter learns of a limit that was lowered.
    gc.collect()
    for _ in range(40):
        cycle = [[number] for number in range(30_000)]
        cycle.append(cycle)
print(len(cycle))  # prints: 30001
