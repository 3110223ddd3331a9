"""Measures pyweft beside CPython 3.14, turn and turn about. docs/performance.md says what each figure means."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

HERE = Path(__file__).resolve().parent
ROUNDS = 7
SUITE = """chaos comprehensions coroutines deepcopy deltablue fannkuch float generators hexiom json_dumps
json_loads logging nbody nqueens pidigits raytrace regex_effbot richards spectral_norm""".split()
OTHERS = """barnes_hut gc_collect gc_traversal go meteor_contest pathlib pyflate regex_dna regex_v8 richards_super
scimark typing_runtime_protocols unpack_sequence""".split()
IMPORTS = "import threading, json, re, traceback, dataclasses, concurrent.futures"

type Samples = tuple[float, ...]
type Rows = Iterator[tuple[str, list[float]]]


def output(*command: str | Path) -> str:
    environment = os.environ | {"PYTHONPATH": str(HERE / "harness"), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} exited with {done.returncode}\n{done.stderr}")
    return done.stdout


def in_turn(*measures: Callable[[], float], rounds: int = ROUNDS) -> list[Samples]:
    return list(zip(*([measure() for measure in measures] for _ in range(rounds))))


def ratio(above: Samples, below: Samples) -> float:
    """Pairs the samples of one round, since a shared machine's speed drifts."""
    return median(a / b for a, b in zip(above, below))


def kernel_times(name: str, *setups: tuple[str, int]) -> list[Samples]:
    results: dict[int, str] = {}

    def measure(python: str, threads: int) -> float:
        seconds, result = output(python, HERE / "kernels.py", name, str(threads)).split(" ", 1)
        if results.setdefault(threads, result) != result:
            sys.exit(f"{name}: the results differ")
        return float(seconds)

    return in_turn(*(partial(measure, *setup) for setup in setups))


def kernels(ours: str, theirs: str) -> Rows:
    """speed"""
    for name in output(theirs, HERE / "kernels.py", "--list").split():
        own, reference = kernel_times(name, (ours, 1), (theirs, 1))
        yield name, [ratio(reference, own)]


def threads(ours: str, theirs: str) -> Rows:
    """gain from a second thread, speed on two threads"""
    for name in output(theirs, HERE / "kernels.py", "--list").split():
        one, two, reference = kernel_times(name, (ours, 1), (ours, 2), (theirs, 2))
        yield name, [2 * ratio(one, two), ratio(reference, two)]


def program(name: str, theirs: str) -> Path:
    package = Path(output(theirs, "-c", "import pyperformance; print(pyperformance.__file__)").strip()).parent
    return package / f"data-files/benchmarks/bm_{name}/run_benchmark.py"


def program_time(*command: str | Path) -> Callable[[], float]:
    return lambda: geometric_mean(float(line.split()[-1]) for line in output(*command).splitlines())


def suite(ours: str, theirs: str) -> Rows:
    """speed, share of it that is left with an idle thread"""
    for name in SUITE:
        path = program(name, theirs)
        commands = [(ours, path), (ours, HERE / "harness/idle_thread.py", path), (theirs, path)]
        alone, in_company, reference = in_turn(*(program_time(*command) for command in commands))
        yield name, [ratio(reference, alone), ratio(alone, in_company)]


def others(ours: str, theirs: str) -> Rows:
    """speed"""
    for name in OTHERS:
        path = program(name, theirs)
        own, reference = in_turn(program_time(ours, path), program_time(theirs, path), rounds=3)
        yield name, [ratio(reference, own)]


def start(ours: str, theirs: str) -> Rows:
    """speed"""

    def measure(python: str, source: str) -> float:
        began = time.perf_counter()
        subprocess.run([python, "-c", source], check=True)
        return time.perf_counter() - began

    for name, source in (("bare", "pass"), ("imports", IMPORTS)):
        own, reference = in_turn(partial(measure, ours, source), partial(measure, theirs, source), rounds=3 * ROUNDS)
        yield name, [ratio(reference, own)]


def workload(python: str, name: str, size: int, figure: int = 0) -> Callable[[], float]:
    return lambda: float(output(python, HERE / "workloads.py", name, str(size)).split()[figure])


def queues(ours: str, theirs: str) -> Rows:
    """speed"""
    for name in ("pipeline", "executor"):
        own, reference = in_turn(workload(ours, name, 50_000), workload(theirs, name, 50_000))
        yield name, [ratio(reference, own)]


def system(ours: str, theirs: str) -> Rows:
    """speed"""

    def measure(python: str, name: str, size: int) -> float:
        return float(output(python, HERE / "system.py", name, str(size)))

    for name, size in (("echo", 500), ("spawn", 0), ("spawn", 600)):
        own, reference = in_turn(partial(measure, ours, name, size), partial(measure, theirs, name, size))
        yield f"{name} {size}", [ratio(reference, own)]


def memory(ours: str, theirs: str) -> Rows:
    """peak memory as a share of CPython's"""
    for name in ("instances", "dicts", "strings"):
        own, reference = in_turn(*(workload(python, name, 10**6, figure=1) for python in (ours, theirs)), rounds=1)
        yield name, [ratio(own, reference)]


def growth(ours: str, theirs: str) -> Rows:
    """how much longer ten times the size takes, the same on CPython, speed at the larger size"""
    for name in ("instances", "dicts", "strings", "sorting", "joining", "appending", "collecting"):
        times = in_turn(*(workload(python, name, size) for python in (ours, theirs) for size in (300_000, 3_000_000)))
        yield name, [ratio(times[1], times[0]), ratio(times[3], times[2]), ratio(times[3], times[1])]


def main() -> None:
    modes = {mode.__name__: mode for mode in (kernels, threads, suite, others, start, queues, system, memory, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("pyweft")
    parser.add_argument("cpython", help="a free-threaded one for threads, queues, system; with pyperformance for suite, others")
    arguments = parser.parse_args()
    print(f"{arguments.mode}: {modes[arguments.mode].__doc__}")
    rows = []
    for name, figures in modes[arguments.mode](arguments.pyweft, arguments.cpython):
        rows.append(figures)
        print(f"{name:24}", *(f"{figure:7.2f}" for figure in figures), flush=True)
    print(f"{'geometric mean':24}", *(f"{geometric_mean(column):7.2f}" for column in zip(*rows)))


if __name__ == "__main__":
    main()
