"""No schedule sees what an earlier one did, although there are enough of them for the worker to rewind."""

import gc
import os
import sys
import threading

seen = []
large = bytearray(1 << 20)


def work(number):
    for _ in range(2):
        seen.append(number)


threading.Thread(target=threading.Event().wait, daemon=True).start()
assert not seen and not any(large[::4096]) and gc.isenabled() and sys.getrecursionlimit() == 1000
large[::4096] = b"x" * 256
gc.disable()
sys.setrecursionlimit(500)
threads = [threading.Thread(target=work, args=[number]) for number in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
del large
if seen == [2, 1, 0, 0, 1, 2]:
    # A rewind could not undo this, so this schedule and the later ones get a fork each.
    assert os.umask(0o123) != 0o123
