"""Measures pyweft beside CPython 3.14, turn and turn about. docs/performance.md says what each figure means."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median

HERE = Path(__file__).resolve().parent
ROUNDS = 7
MOST_ROUNDS = int(os.environ.get("MOST_ROUNDS", sys.maxsize))
SUITE = """chaos comprehensions coroutines deepcopy deltablue fannkuch float generators hexiom json_dumps
json_loads logging nbody nqueens pidigits raytrace regex_effbot richards spectral_norm""".split()
OTHERS = """barnes_hut gc_collect gc_traversal go meteor_contest pathlib pyflate regex_dna regex_v8 richards_super
scimark typing_runtime_protocols unpack_sequence""".split()
APPS = """argparse:subparsers async_tree:none django_template html5lib mako pprint sqlglot_v2:parse sympy:expand
tomli_loads yaml""".split()
IMPORTS = "import threading, json, re, traceback, dataclasses, concurrent.futures"

type Samples = tuple[float, ...]
type Rows = Iterator[tuple[str, list[float]]]


def output(*command: str | Path) -> str:
    path = os.pathsep.join(filter(None, [str(HERE / "harness"), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} exited with {done.returncode}\n{done.stderr}")
    return done.stdout


def in_turn(*measures: Callable[[], float], rounds: int = ROUNDS) -> list[Samples]:
    return list(zip(*([measure() for measure in measures] for _ in range(min(rounds, MOST_ROUNDS)))))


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


def alone_and_with_idle_thread(names: list[str], ours: str, theirs: str, rounds: int) -> Rows:
    """A name is a program's, and after a colon its argument."""
    for name in names:
        folder, *arguments = name.split(":")
        script: list[str | Path] = [program(folder, theirs), *arguments]
        starts: list[list[str | Path]] = [[ours], [ours, HERE / "harness/idle_thread.py"], [theirs]]
        alone, in_company, reference = in_turn(*(program_time(*start, *script) for start in starts), rounds=rounds)
        yield name, [ratio(reference, alone), ratio(reference, in_company)]


def suite(ours: str, theirs: str) -> Rows:
    """speed, the same with an idle thread"""
    return alone_and_with_idle_thread(SUITE, ours, theirs, rounds=5)


def apps(ours: str, theirs: str) -> Rows:
    """speed, the same with an idle thread"""
    return alone_and_with_idle_thread(APPS, ours, theirs, rounds=5)


def operations(ours: str, theirs: str) -> Rows:
    """speed at size 100, speed at size 1,000"""
    best: dict[tuple[str, int, str], float] = {}
    sizes = (100, 1000)
    for _, size, python in product(range(3), sizes, (ours, theirs)):
        times = json.loads(output(python, HERE / "operations.py", str(size)))
        for name, nanoseconds in times.items():
            best[name, size, python] = min(nanoseconds, best.get((name, size, python), nanoseconds))
    for name in times:
        yield name, [best[name, size, theirs] / best[name, size, ours] for size in sizes]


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
    everything = (kernels, threads, apps, suite, others, operations, start, queues, system, memory, growth)
    modes = {mode.__name__: mode for mode in everything}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("pyweft")
    parser.add_argument("cpython", help="a free-threaded one for threads, queues, system; with pyperformance for apps, suite, others")
    arguments = parser.parse_args()
    print(f"{arguments.mode}: {modes[arguments.mode].__doc__}")
    rows = []
    for name, figures in modes[arguments.mode](arguments.pyweft, arguments.cpython):
        rows.append(figures)
        print(f"{name:24}", *(f"{figure:7.2f}" for figure in figures), flush=True)
    print(f"{'geometric mean':24}", *(f"{geometric_mean(column):7.2f}" for column in zip(*rows)))


if __name__ == "__main__":
    main()
