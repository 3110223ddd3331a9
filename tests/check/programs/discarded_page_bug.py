"""Bug: one order of the threads discards a page that is still needed. It comes late, when the worker is rewinding."""

import mmap
import threading

page = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE)
page[0] = 1
lock, order = threading.Lock(), []


def work(number):
    with lock:
        order.append(number)


threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
if order == [3, 2, 1, 0]:
    page.madvise(mmap.MADV_DONTNEED)
assert page[0] == 1
