"""A profiler of the calling thread, whose results `pstats` reads. CPython's is in C; this one is on `sys.setprofile`."""

import marshal
import profile
import sys
import time
from collections.abc import Callable
from types import FrameType
from typing import Any, Self

__all__ = ["Profile", "run", "runctx"]

# A file, a line and a name.
type _Label = tuple[str, int, str]
type _Totals = tuple[int, int, float, float]


class _Tally:
    """The calls of one function, from anywhere or from one caller."""

    def __init__(self) -> None:
        self.calls = self.outermost_calls = self.depth = 0
        self.own_time = self.total_time = 0.0
        self.callers: dict[_Label, _Tally] = {}

    def end_call(self, elapsed: float, in_callees: float) -> None:
        self.depth -= 1
        self.calls += 1
        self.own_time += elapsed - in_callees
        if not self.depth:
            self.outermost_calls += 1
            self.total_time += elapsed


class _Call:
    def __init__(self, label: _Label, tallies: list[_Tally], start: float) -> None:
        self.label, self.tallies, self.start, self.in_callees = label, tallies, start, 0.0


def _native_label(function: Any) -> _Label:
    owner = getattr(function, "__self__", None)
    if owner is None or isinstance(owner, type(sys)):
        return "~", 0, f"<built-in method {function.__module__}.{function.__name__}>"
    return "~", 0, f"<method '{function.__name__}' of '{type(owner).__name__}' objects>"


def _tally_in(tallies: dict[_Label, _Tally], label: _Label) -> _Tally:
    return tallies.get(label) or tallies.setdefault(label, _Tally())


class Profile:
    """Counts and times calls while it is enabled. `timeunit` is the length of a timer's tick, in seconds."""

    def __init__(
        self,
        timer: Callable[[], float] | None = None,
        timeunit: float = 0.0,
        subcalls: bool = True,
        builtins: bool = True,
    ) -> None:
        self._timer, self._unit = timer or time.perf_counter, timeunit or 1.0
        self._counts_callers, self._counts_builtins = subcalls, builtins
        self._tallies: dict[_Label, _Tally] = {}
        self._stack: list[_Call] = []

    def _on_event(self, frame: FrameType, event: str, argument: object) -> None:
        code = frame.f_code
        if code.co_filename == __file__ or (event.startswith("c_") and not self._counts_builtins):
            return
        if event == "call":
            self._start_call((code.co_filename, code.co_firstlineno, code.co_name))
        elif event == "c_call":
            self._start_call(_native_label(argument))
        elif self._stack:
            self._end_call()

    def _start_call(self, label: _Label) -> None:
        tallies = [_tally_in(self._tallies, label)]
        if self._stack and self._counts_callers:
            tallies.append(_tally_in(tallies[0].callers, self._stack[-1].label))
        for tally in tallies:
            tally.depth += 1
        self._stack.append(_Call(label, tallies, self._timer()))

    def _end_call(self) -> None:
        now, call = self._timer(), self._stack.pop()
        elapsed = (now - call.start) * self._unit
        for tally in call.tallies:
            tally.end_call(elapsed, call.in_callees)
        if self._stack:
            self._stack[-1].in_callees += elapsed

    def enable(self, subcalls: bool | None = None, builtins: bool | None = None) -> None:
        if sys.getprofile() not in (None, self._on_event):
            raise ValueError("Another profiling tool is already active")
        self._counts_callers = self._counts_callers if subcalls is None else subcalls
        self._counts_builtins = self._counts_builtins if builtins is None else builtins
        sys.setprofile(self._on_event)

    def disable(self) -> None:
        if sys.getprofile() == self._on_event:
            sys.setprofile(None)
        while self._stack:
            self._end_call()

    def clear(self) -> None:
        self._tallies.clear()

    def __enter__(self) -> Self:
        self.enable()
        return self

    def __exit__(self, *exception: object) -> None:
        self.disable()

    def snapshot_stats(self) -> None:
        self.stats: dict[_Label, tuple[*_Totals, dict[_Label, _Totals]]] = {}
        for label, tally in self._tallies.items():
            callers = {
                caller: (it.calls, it.outermost_calls, it.own_time, it.total_time) for caller, it in tally.callers.items()
            }
            self.stats[label] = tally.outermost_calls, tally.calls, tally.own_time, tally.total_time, callers

    def create_stats(self) -> None:
        self.disable()
        self.snapshot_stats()

    def print_stats(self: Any, sort: str | int | tuple[str, ...] = -1) -> None:
        import pstats

        keys: tuple[Any, ...] = sort if isinstance(sort, tuple) else (sort,)
        pstats.Stats(self).strip_dirs().sort_stats(*keys).print_stats()

    def dump_stats(self, file: str) -> None:
        self.create_stats()
        with open(file, "wb") as output:
            marshal.dump(self.stats, output)

    def run(self, cmd: str) -> Self:
        namespace = vars(sys.modules["__main__"])
        return self.runctx(cmd, namespace, namespace)

    def runctx(self, cmd: str, globals: dict[str, object], locals: dict[str, object]) -> Self:
        self.runcall(exec, cmd, globals, locals)
        return self

    def runcall[**P, R](self, func: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self:
            return func(*args, **kwargs)


# What `profile` does around a run suits any profiler.
_utilities = profile._Utils(Profile)  # type: ignore[attr-defined]


def run(statement: str, filename: str | None = None, sort: str | int = -1) -> None:
    """Profile a statement in `__main__`, and print the results or save them."""
    _utilities.run(statement, filename, sort)


def runctx(
    statement: str,
    globals: dict[str, object],
    locals: dict[str, object],
    filename: str | None = None,
    sort: str | int = -1,
) -> None:
    """As `run`, in the namespaces that are given."""
    _utilities.runctx(statement, globals, locals, filename, sort)


def main() -> None:
    import argparse
    import os
    import runpy

    parser = argparse.ArgumentParser(prog="cProfile", description="Profile a script or a module.")
    parser.add_argument("-o", "--outfile", type=os.path.abspath, help="save the results here")
    parser.add_argument("-s", "--sort", default="cumulative", help="the order of the printed results")
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    parser.add_argument("program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    sys.argv[:] = [options.program, *options.arguments]
    if not options.is_module:
        sys.path.insert(0, os.path.dirname(options.program))
    namespace = {"run": runpy.run_module if options.is_module else runpy.run_path, "program": options.program}
    runctx("run(program, run_name='__main__')", namespace, namespace, options.outfile, options.sort)


if __name__ == "__main__":
    main()
