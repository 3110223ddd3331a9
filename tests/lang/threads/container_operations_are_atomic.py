# What `random/serial_order.py` leaves out: long operations, callbacks, waits and shared iterators.
import collections, dataclasses, heapq, itertools, threading, time
import pyweft
from _racing import beside, on_a_thread, race

# Neither a long sort nor a key written in Python lets an append in, and neither thread starves the other.
for size, key in ((30_000, None), (200, lambda item: -item[0])):
    items, added = [(number % 97,) for number in range(size)], itertools.count()
    with beside(lambda: items.sort(key=key)):
        for _ in range(20):
            items.append((next(added),))
    assert len(items) == size + 20


@dataclasses.dataclass(order=True)
class Task:
    priority: int


heap = [Task(number) for number in range(100)]


def cycle():
    heapq.heappush(heap, Task(heapq.heappop(heap).priority + 50))


race(2_000, cycle, cycle)
print(len(heap), all(heap[(at - 1) // 2] <= heap[at] for at in range(1, 100)))  # prints: 100 True

zeros, ones = dict.fromkeys(range(20_000), 0), dict.fromkeys(range(20_000), 1)
table = dict(zeros)


def check_table():
    assert len(set(table.copy().values())) == 1


race(10, check_table, lambda: (table.update(ones), table.update(zeros)))

never_empty = [1]


def use_the_last():
    never_empty[-1] = never_empty[-1]


race(50_000, use_the_last, lambda: (never_empty.append(1), never_empty.pop()))

# A thread that waits for an operation can be interrupted, and then has done nothing.
def while_busy(operate, wait_for_it):
    is_inside, is_over = [False], [False]

    def source():
        is_inside[0] = True
        while not is_over[0]:
            pass
        yield (0, 0)

    thread = threading.Thread(target=operate, args=(source(),))
    thread.start()
    while not is_inside[0]:
        time.sleep(0.001)
    try:
        with pyweft.timeout(0.05):
            wait_for_it()
    except TimeoutError:
        return "interrupted"
    finally:
        is_over[0] = True
        thread.join()


items, table, keys, queue = [], {}, set(), collections.deque()
print(while_busy(items.extend, lambda: items.append(1)), items)  # prints: interrupted [(0, 0)]
print(while_busy(table.update, lambda: table.setdefault(1)), table)  # prints: interrupted {0: 0}
print(while_busy(keys.update, lambda: keys.add(1)), keys)  # prints: interrupted {(0, 0)}
print(while_busy(queue.extend, queue.pop), queue)  # prints: interrupted deque([(0, 0)])

# A callback that blocks lets the others in, so waiting for one of them is no deadlock.
def slow_source():
    yield "first"
    helper = threading.Thread(target=items.append, args=("between",))
    helper.start()
    helper.join()
    yield "last"


items.clear()
items.extend(slow_source())
print(items)  # prints: ['first', 'between', 'last']

# An exception ends the operation for the others too.
try:
    items.sort(key=lambda item: 1 / 0)
except ZeroDivisionError:
    race(1, items.reverse, items.reverse)

# Threads that share one of these iterators get each item once.
numbers = range(20_000)
table, ordered = dict.fromkeys(numbers), collections.OrderedDict.fromkeys(numbers)
for iterator in (iter(collections.deque(numbers)), iter(table), reversed(table), iter(ordered), iter(table.items())):
    taken = [[], []]
    threads = [threading.Thread(target=lambda part=part: [part.append(it) for it in iterator]) for part in taken]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(taken[0]) + len(taken[1]) == len({*taken[0], *taken[1]}) == len(numbers)

# Keywords come from one moment of a dict that has holes.
options = dict.fromkeys("abcdefgh", 0)
race(5_000, lambda: (lambda **given: given)(z=1, **options), lambda: options.update(a=options.pop("a")))

# The finaliser of an unrelated object does not run inside a sort, where its blocking would let an append in.
class Sleepy:
    def __del__(self):
        time.sleep(1e-4)


box, items, added = [None], [float(number % 97) for number in range(20_000)], []


def look_and_append():
    box[0]
    if len(added) < 5_000:
        items.append(1.0)
        added.append(1)


with beside(look_and_append):
    for _ in range(10):
        box[0] = Sleepy()
        time.sleep(1e-3)
        box[0] = None
        items.sort()
assert len(items) == 20_000 + len(added)

# If a key function blocks, the sort says that it was disturbed, and the other thread's item is kept.
def blocking_key(item):
    if item == 1:
        on_a_thread(lambda: items.append("added"))
    return item


items = [2, 1]
try:
    items.sort(key=blocking_key)
except ValueError:
    print(items)  # prints: [1, 2, 'added']
