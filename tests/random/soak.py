# Threads start, share, mutate, collect, trace and interrupt each other: soak.py [SECONDS]. Memory must stay flat.
import collections
import gc
import random
import sys
import threading
import time
import weakref

import pyweft

SECONDS = float(sys.argv[1]) if len(sys.argv) > 1 else 3
WORKERS = 4
PLACES = 32


class Poke(BaseException):
    pass


class Node:
    def __init__(self, payload):
        self.payload = payload
        self.link = self

    def total(self):
        return len(str(self.payload))


class Finalised(Node):
    def __del__(self):
        recent.append(len(shelf))


def counting(node):
    try:
        while True:
            yield node.total()
    finally:
        node.link = None


shelf = [Node(n) for n in range(PLACES)]
table, members, recent = {}, set(), collections.deque(maxlen=PLACES)
references, generators = [weakref.ref(Node)] * PLACES, [counting(node) for node in shelf]
lock, balance = threading.Lock(), [0, 0]
workers, failures = [None] * WORKERS, []


def share(place, chance):
    node = chance.choice([Node, Finalised])(chance.choice([place, "text" * place, [0.5] * place, {place: 2**80}]))
    node.link, shelf[place] = [node, chance.choice(shelf).payload], node
    references[place] = weakref.ref(node, recent.append if place % 2 else None)


def mutate(place, chance):
    table[place] = shelf[place]
    table.pop(chance.randrange(PLACES), None)
    members.symmetric_difference_update({place, str(place)})
    shelf[place : place + 1] = [chance.choice(shelf)]
    vars(shelf[place])["extra"] = list(table.copy())


def read(place, chance):
    assert sum(node.total() for node in shelf) >= 0
    assert isinstance(references[place](), Node | type | None)


def redefine(place, chance):
    Node.total = lambda self, place=place: place
    type("Passing", (Node,), {})(place).total()


def resume(place, chance):
    try:
        next(generators[place], None)
    except ValueError as error:
        assert "already executing" in str(error)
    generators[chance.randrange(PLACES)] = counting(shelf[place])


def transfer(place, chance):
    with lock, pyweft.shield():
        balance[0] += place
        balance[1] -= place


def collect(place, chance):
    gc.collect(0 if place else 2)


def trace(place, chance):
    def tracer(frame, event, argument):
        recent.append(frame.f_lineno)
        return tracer

    try:
        sys.settrace(tracer)
        read(place, chance)
    finally:
        sys.settrace(None)


def look(place, chance):
    for frame in sys._current_frames().values():
        recent.append(len(frame.f_locals))


def interrupt(place, chance):
    if (worker := chance.choice(workers)) and place < 4:
        pyweft.interrupt(worker, Poke()) if place else pyweft.cancel(worker)


def time_out(place, chance):
    try:
        with pyweft.timeout(place / 100_000):
            read(place, chance)
    except TimeoutError:
        pass


ACTIONS = [share, share, mutate, mutate, read, redefine, resume, transfer, collect, trace, look, interrupt, time_out]


def work(seed):
    chance = random.Random(seed)
    for _ in range(300):
        try:
            chance.choice(ACTIONS)(chance.randrange(PLACES), chance)
        except Poke:
            pass


def resident_kib():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmRSS:"))


def soak(seconds):
    deadline, started = time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        place = started % WORKERS
        if workers[place]:
            workers[place].join()
        worker = threading.Thread(target=work, args=[started])
        worker.start()
        workers[place] = worker
        started += 1
    for worker in filter(None, workers):
        worker.join()
    gc.collect()
    print(f"{started} threads, {resident_kib()} KiB", file=sys.stderr)
    return resident_kib()


threading.excepthook = sys.unraisablehook = lambda it: issubclass(it.exc_type, Poke) or failures.append(it.exc_value)
sizes = [soak(SECONDS / 3) for _ in range(3)]
print(failures[:5], lock.locked(), sum(balance), len(shelf))  # prints: [] False 0 32
print(sizes[-1] < 1.25 * sizes[0] + 16_384)  # prints: True
