# The locks that processes share also work between threads, can be interrupted, and refuse misuse.
import _multiprocessing
import concurrent.futures
import multiprocessing
import time
import unittest

import pyweft

raises = unittest.TestCase().assertRaises

lock = multiprocessing.Lock()
with lock:
    started = time.monotonic()
    assert not lock.acquire(timeout=0.05) and time.monotonic() - started >= 0.05
    assert not any([lock.acquire(False), lock.acquire(timeout=-1), lock.acquire(timeout=float("nan"))])
    for timeout in (None, 1e18, float("inf")):
        with raises(TimeoutError), pyweft.timeout(0.02):
            lock.acquire(timeout=timeout)
assert not lock.locked()
with raises(ValueError):
    lock.release()

semaphore = multiprocessing.BoundedSemaphore(2)
assert [semaphore.acquire(False) for _ in range(3)] == [True, True, False] and semaphore.get_value() == 0

recursive, total = multiprocessing.RLock(), 0


def add():
    global total
    for _ in range(2000):
        with recursive, recursive:
            total += 1


with concurrent.futures.ThreadPoolExecutor(4) as threads:
    with recursive:
        assert isinstance(threads.submit(recursive.release).exception(), AssertionError)
    for job in [threads.submit(add) for _ in range(4)]:
        job.result()
assert total == 8000 and not recursive.locked()

with raises(FileExistsError):
    _multiprocessing.SemLock(1, 1, 1, lock._semlock.name, False)
with raises(OSError):
    multiprocessing.Semaphore(-1)
with raises(TypeError):
    _multiprocessing.SemLock._rebuild(8, 1, 1, None)
name = lock._semlock.name
del lock
with raises(FileNotFoundError):
    _multiprocessing.SemLock._rebuild(0, 1, 1, name)
