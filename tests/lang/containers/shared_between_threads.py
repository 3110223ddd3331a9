"""Single operations on a shared container are atomic."""

import threading
from collections import OrderedDict, deque
from itertools import count

items, queue, members, ordered = [], deque(), set(), OrderedDict.fromkeys("abcdefgh")
tickets, taken, finished = count(), [], []


def work(name):
    for turn in range(2000):
        own = (name, turn)
        items.append(own)
        queue.append(own)
        members.add(own)
        ordered.move_to_end("abcdefgh"[turn % 8], last=turn % 3 > 0)
        assert "a" in ordered
        assert own in list(members)
        taken.append(next(tickets))
        items.remove(own)
        queue.remove(own)
        members.remove(own)
    finished.append(name)


threads = [threading.Thread(target=work, args=(name,)) for name in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert sorted(taken) == list(range(8000))
print(sorted(finished), items, queue, members, len(ordered))  # prints: [0, 1, 2, 3] [] deque([]) set() 8
