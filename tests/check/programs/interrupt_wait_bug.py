"""Bug: an interrupted wait leaves a counter raised."""

import threading

go, waiting = threading.Lock(), []


def wait():
    waiting.append(1)
    go.acquire()
    waiting.pop()


go.acquire()
waiter = threading.Thread(target=wait)
waiter.start()
go.release()
waiter.join()
assert not waiting
