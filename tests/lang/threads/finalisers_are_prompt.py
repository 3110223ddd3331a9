# An object that no other thread has used is finalised where it is dropped, although another thread is running.
import gc, os, tempfile, threading, time, weakref
from _racing import beside, compute, on_a_thread

log = []


class Noisy:
    def __del__(self):
        log.append("finalised")


class Holder:
    pass


def is_prompt(keep, drop):
    for _ in range(50):
        log.clear()
        keep(Noisy())
        drop()
        if log != ["finalised"]:
            return False
    return True


table, items, holder = {"flag": 0}, [0], Holder()
holder.flag = 0


def read_their_other_parts():
    return table["flag"], "key" in table, items[0], holder.flag, list(table), set(table)


def bind(value):
    global name
    name = value


with beside(read_their_other_parts):
    print(is_prompt(bind, lambda: bind(None)))  # prints: True
    print(is_prompt(lambda it: table.update(key=it), lambda: table.pop("key") and None))  # prints: True
    print(is_prompt(items.append, items.pop))  # prints: True
    print(is_prompt(lambda it: setattr(holder, "part", it), lambda: delattr(holder, "part")))  # prints: True
    print(is_prompt(lambda it: bind({"a": [(it,)], "b": {it}}), lambda: bind(None)))  # prints: True
    print(is_prompt(lambda it: (bind(it), items.append(it)), lambda: (bind(None), items.pop())))  # prints: True

with beside(compute), tempfile.TemporaryDirectory() as folder:
    path, data, listeners = os.path.join(folder, "out"), bytearray(4), weakref.WeakSet()
    for _ in range(20):
        file = open(path, "w")
        file.write("saved")
        file = open(path)
        assert file.read() == "saved"
        view = memoryview(data)
        del view
        data.append(0)
        listener = Holder()
        listeners.add(listener)
        del listener
        assert not listeners
    file.close()

# One that another thread has used goes soon afterwards, even if no thread ever blocks, and however long its chain is.
with beside(compute):
    log.clear()
    chain = Noisy()
    for _ in range(50_000):
        chain = [chain]

    def walk():
        link = chain
        while isinstance(link, list):
            link = link[0]

    on_a_thread(walk)
    chain, deadline = None, time.monotonic() + 60
    while not log:
        assert time.monotonic() < deadline
    print(log)  # prints: ['finalised']

# A finaliser may hand its object to another thread.
class Phoenix:
    def __del__(self):
        bind(self)
        on_a_thread(lambda: log.append([name][0] is self))


with beside(compute):
    log.clear()
    bind(Phoenix())
    bind(None)
    print(log)  # prints: [True]

# A collection that sets off the finaliser of another thread's frozen object shares what that object holds.
class Resource:
    def __del__(self):
        churn(self.items)


def churn(items):
    for _ in range(300):
        items.extend([1] for _ in range(50))
        assert all(item == [1] for item in items)
        items.clear()


def owner():
    resource = Resource()
    items = resource.items = []
    gc.freeze()
    cycle = [resource]
    cycle.append(cycle)
    del cycle, resource
    ready.set()
    churn(items)


gc.disable()
ready, thread = threading.Event(), threading.Thread(target=owner)
thread.start()
ready.wait()
gc.collect()
thread.join()
gc.unfreeze()
gc.enable()

# Finalisers that keep giving an ending thread new state do not keep it from ending.
import _thread, contextvars

variable, local = contextvars.ContextVar("variable"), threading.local()


class Again:
    def __init__(self, keep, left):
        self.keep, self.left = keep, left

    def __del__(self):
        log.append(self.left)
        if self.left:
            self.keep(Again(self.keep, self.left - 1))


for keep in (variable.set, lambda it: setattr(local, "it", it)):
    log.clear()
    _thread.start_joinable_thread(lambda: keep(Again(keep, 3))).join()
    assert log == [3, 2, 1, 0], log
    _thread.start_joinable_thread(lambda: keep(Again(keep, -1))).join()
