"""A `finally` lowers the counter after an interrupted wait."""

import threading

go, waiting = threading.Lock(), []


def wait():
    waiting.append(1)
    try:
        go.acquire()
    finally:
        waiting.pop()


go.acquire()
waiter = threading.Thread(target=wait)
waiter.start()
go.release()
waiter.join()
assert not waiting
