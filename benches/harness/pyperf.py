"""The part of pyperf's interface that pyperformance's programs use, without worker processes.

Each benchmark runs once, and on until WARM_UP_S seconds have passed. Then it prints "NAME SECONDS" for its best of three runs.
"""

import argparse
import os
import sys
from collections.abc import Callable, Coroutine
from time import perf_counter

SHORTEST_RUN_S = 0.05
WARM_UP_S = float(os.environ.get("WARM_UP_S", 0))


def python_implementation() -> str:
    return sys.implementation.name


class Runner:
    def __init__(self, **_options: object) -> None:
        self.argparser = argparse.ArgumentParser()
        self.metadata: dict[str, object] = {}

    def parse_args(self) -> argparse.Namespace:
        return self.argparser.parse_args()

    def bench_time_func(self, name: str, timed: Callable[..., float], *args: object, **_options: object) -> None:
        loops, warm_at = 1, perf_counter() + WARM_UP_S
        while perf_counter() < warm_at:
            timed(loops, *args)
        while timed(loops, *args) < SHORTEST_RUN_S:
            loops *= 2
        print(name, min(timed(loops, *args) for _ in range(3)) / loops)

    def bench_func(self, name: str, function: Callable[..., object], *args: object, **_options: object) -> None:
        def timed(loops: int) -> float:
            start = perf_counter()
            for _ in range(loops):
                function(*args)
            return perf_counter() - start

        self.bench_time_func(name, timed)

    def bench_async_func(
        self, name: str, function: Callable[..., Coroutine[None, None, object]], *args: object, **_options: object
    ) -> None:
        import asyncio

        self.bench_func(name, lambda: asyncio.run(function(*args)))
