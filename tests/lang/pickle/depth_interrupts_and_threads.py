import io
import itertools
import pickle
import threading

import pyweft


class Node:
    def __init__(self, next):
        self.next = next


# Depth is limited by the machine's stack, not by the recursion limit.
chain = None
for _ in range(300):
    chain = Node(chain)
copy, length = pickle.loads(pickle.dumps(chain)), 0
while copy:
    copy, length = copy.next, length + 1
print(length)  # prints: 300

nested = []
for _ in range(300_000):
    nested = [nested]
try:
    pickle.dumps(nested)
except RecursionError:
    print("too deep")  # prints: too deep
assert type(pickle.loads(b"]" * 300_000 + b"a" * 299_999 + b".")) is list


# Endless work that runs no Python code can be interrupted, and leaves the object usable.
class Endless:
    def __reduce__(self):
        return list, (), None, itertools.repeat(None)


class Sink:
    write = len


class Source:
    read = readline = staticmethod({1: b"N"}.get)


pickler = pickle.Pickler(Sink())
for work in (lambda: pickler.dump(Endless()), pickle.Unpickler(Source()).load):
    try:
        with pyweft.timeout(0.05):
            work()
    except TimeoutError:
        pass
    else:
        raise AssertionError("it ended")
pickler.dump(1)

# Threads that share a pickler take turns or are refused, while another changes the data and the memo.
stream = io.BytesIO()
pickler, data = pickle.Pickler(stream), {"list": [], "set": set(), "array": bytearray()}
written, done = [], threading.Event()


def write():
    for _ in range(200):
        try:
            pickler.dump(data)
            written.append(pickle.loads(pickle.dumps(data)))
        except RuntimeError as error:
            assert "already used" in str(error) or "changed size" in str(error)


def change():
    while not done.is_set():
        for number in range(20):
            data["list"].append(str(number))
            data["set"].add(number)
            data["array"].append(number)
        pickler.memo.copy()
        pickler.clear_memo()
        for container in data.values():
            container.clear()


failures = []
threading.excepthook = failures.append
changer, *writers = [threading.Thread(target=target) for target in (change, write, write)]
for thread in (changer, *writers):
    thread.start()
for thread in writers:
    thread.join()
done.set()
changer.join()
assert written and not failures, failures
assert all(list(copy["array"]) == list(range(len(copy["array"]))) for copy in written)
