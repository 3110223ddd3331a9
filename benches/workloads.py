"""Workloads of a chosen size: workloads.py NAME SIZE. Prints the seconds, and the process's peak memory in KiB."""

import sys
import time
from collections.abc import Callable

type Work = Callable[[], object]


class Point:
    def __init__(self, x: int, y: object) -> None:
        self.x = x
        self.y = y


def instances(size: int) -> Work:
    return lambda: [Point(n, n + 1) for n in range(size)]


def dicts(size: int) -> Work:
    return lambda: [{"x": n, "y": n + 1} for n in range(size)]


def strings(size: int) -> Work:
    return lambda: [f"item {n}" for n in range(size)]


def sorting(size: int) -> Work:
    numbers = [n * 7919 * n % 1_000_003 for n in range(size)]
    return numbers.sort


def joining(size: int) -> Work:
    words = [str(n) for n in range(size)]
    return lambda: ",".join(words)


def appending(size: int) -> Work:
    def work() -> str:
        text = ""
        for _ in range(size):
            text += "word "
        return text

    return work


def collecting(size: int) -> Work:
    import gc

    gc.disable()
    for n in range(size):
        point = Point(n, None)
        point.y = point
    return gc.collect


def pipeline(size: int) -> Work:
    import queue
    import threading

    first: queue.Queue[int] = queue.Queue(100)
    second: queue.Queue[int] = queue.Queue(100)

    def produce() -> None:
        for n in range(size):
            first.put(n)

    def relay() -> None:
        for _ in range(size):
            second.put(first.get() + 1)

    def work() -> int:
        for stage in (produce, relay):
            threading.Thread(target=stage).start()
        return sum(second.get() for _ in range(size))

    return work


def executor(size: int) -> Work:
    from concurrent.futures import ThreadPoolExecutor

    def work() -> int:
        with ThreadPoolExecutor(4) as pool:
            return sum(pool.map(abs, range(size)))

    return work


def peak_memory() -> int:
    with open("/proc/self/status", encoding="utf-8") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM:"))


if __name__ == "__main__":
    work = globals()[sys.argv[1]](int(sys.argv[2]))
    start = time.perf_counter()
    result = work()
    print(time.perf_counter() - start, peak_memory())
