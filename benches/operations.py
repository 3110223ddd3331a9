"""Times the statements in operations.toml: operations.py SIZE [shared] [TEXT...].

Prints each statement's nanoseconds as JSON. With `shared`, a second thread is idle and can reach the set-up's objects.
With TEXT, only the groups and statements that contain one of those texts run.
"""

import json
import sys
import textwrap
import threading
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

SHORTEST_RUN_S = 0.002
ROUNDS = 3
REPEATS_PER_PASS = 4
PROGRAM = """
def prepare(n):
{setup}
    def timed(passes, {names}):
        began = perf_counter()
        for _pass in range(passes):
{body}
        return perf_counter() - began
    values = [{names}]
    return timed, values
"""

reachable: list[object] = []


def timer(setup: str, statement: str, size: int) -> Callable[[int], float]:
    """The statement's loop. The set-up's names are its parameters, so that reading one costs the same everywhere."""
    setup = textwrap.indent(setup, "    ")
    function = compile(f"def prepare(n):\n{setup}", "<set-up>", "exec").co_consts[0]
    used = compile(statement, "<statement>", "exec").co_names
    names = [name for name in dict.fromkeys(function.co_varnames + function.co_cellvars) if name in used and name != "_"]
    body = textwrap.indent("\n".join([statement] * REPEATS_PER_PASS), " " * 12)
    namespace: dict[str, Any] = {"perf_counter": perf_counter}
    exec(PROGRAM.format(setup=setup, names=", ".join(names), body=body), namespace)
    timed, values = namespace["prepare"](size)
    reachable[:] = values
    return lambda passes: timed(passes, *values)


def nanoseconds(timed: Callable[[int], float]) -> float:
    passes = 1
    while (seconds := timed(passes)) < SHORTEST_RUN_S:
        passes *= 4 if seconds < SHORTEST_RUN_S / 4 else 2
    return min(timed(passes) for _ in range(ROUNDS)) / passes / REPEATS_PER_PASS * 1e9


def measure(size: int, wanted: list[str]) -> Iterator[tuple[str, float]]:
    for group, table in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items():
        for statement in table["statements"]:
            name = f"{group}: {' '.join(statement.split())}"
            if not wanted or any(text in name for text in wanted):
                yield name, nanoseconds(timer(table["setup"], statement, size))


if __name__ == "__main__":
    if sys.argv[2:3] == ["shared"]:
        del sys.argv[2]
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    print(json.dumps(dict(measure(int(sys.argv[1]), sys.argv[2:]))))
