"""Bug: a handler runs between the main thread's read and its write."""

import os
import signal
import threading

count = 0


def add(*_):
    global count
    count = abs(count) + one()


def one():
    return 1


signal.signal(signal.SIGUSR1, add)
sender = threading.Thread(target=os.kill, args=[os.getpid(), signal.SIGUSR1])
sender.start()
add()
sender.join()
one()
assert count == 2
