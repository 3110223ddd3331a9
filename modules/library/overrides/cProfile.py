"""Profiles programs with `_lsprof`, for `pstats` to read. The packaged library lacks this module."""

import _lsprof
import marshal
import profile
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any, Self

__all__ = ["Profile", "run", "runctx"]

# A file, a line and a name.
type _Label = tuple[str, int, str]
type _Totals = tuple[int, int, float, float]


def label(code: CodeType | str) -> _Label:
    """What `pstats` calls a function. A native one has a description in place of a code object."""
    return ("~", 0, code) if isinstance(code, str) else (code.co_filename, code.co_firstlineno, code.co_name)


def _add(totals: dict[_Label, _Totals], key: _Label, entry: Any) -> None:
    """Functions can share a label, as two lambdas on one line do."""
    calls, outermost_calls, own_time, total_time = totals.get(key, (0, 0, 0.0, 0.0))
    totals[key] = (
        calls + entry.callcount,
        outermost_calls + entry.callcount - entry.reccallcount,
        own_time + entry.inlinetime,
        total_time + entry.totaltime,
    )


class Profile(_lsprof.Profiler):
    """Counts and times calls while it is enabled. `timeunit` is the length of a timer's tick, in seconds."""

    def __enter__(self) -> Self:
        self.enable()
        return self

    def __exit__(self, *exception: object) -> None:
        self.disable()

    def snapshot_stats(self) -> None:
        totals: dict[_Label, _Totals] = {}
        callers: dict[_Label, dict[_Label, _Totals]] = {}
        for entry in self.getstats():
            _add(totals, label(entry.code), entry)
            for callee in entry.calls or ():
                _add(callers.setdefault(label(callee.code), {}), label(entry.code), callee)
        self.stats = {
            key: (outermost_calls, calls, own_time, total_time, callers.get(key, {}))
            for key, (calls, outermost_calls, own_time, total_time) in totals.items()
        }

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

    def run(self, cmd: str | CodeType) -> Self:
        namespace = vars(sys.modules["__main__"])
        return self.runctx(cmd, namespace, namespace)

    def runctx(self, cmd: str | CodeType, globals: dict[str, object], locals: dict[str, object] | None) -> Self:
        self.runcall(exec, cmd, globals, locals)
        return self

    def runcall[**P, R](self, func: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        # A `with` statement would put `__exit__` in the results.
        self.enable()
        try:
            return func(*args, **kwargs)
        finally:
            self.disable()


# What `profile` does around a run suits any profiler.
_utilities = profile._Utils(Profile)  # type: ignore[attr-defined]


def run(statement: str | CodeType, filename: str | None = None, sort: str | int = -1) -> None:
    """Profile a statement in `__main__`, and print the results or save them."""
    _utilities.run(statement, filename, sort)


def runctx(
    statement: str | CodeType,
    globals: dict[str, object],
    locals: dict[str, object] | None,
    filename: str | None = None,
    sort: str | int = -1,
) -> None:
    """As `run`, in the namespaces that are given."""
    _utilities.runctx(statement, globals, locals, filename, sort)


def _load_as_main(path: str) -> tuple[CodeType, dict[str, object]]:
    """Compiles a script, and gives it a new `__main__` module to run in."""
    import importlib.machinery
    import io
    import os

    with io.open_code(path) as source:
        code = compile(source.read(), path, "exec", dont_inherit=True)
    sys.path.insert(0, os.path.dirname(path))
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__, module.__spec__ = path, importlib.machinery.ModuleSpec("__main__", None, origin=path)
    return code, vars(module)


def main() -> None:
    import optparse
    import os
    import pstats
    import runpy

    parser = optparse.OptionParser("%prog [-o file] [-s order] (script | -m module) [argument ...]", prog="cProfile")
    parser.disable_interspersed_args()
    parser.add_option("-o", "--outfile", help="save the results here")
    orders = sorted(pstats.Stats.sort_arg_dict_default)
    parser.add_option("-s", "--sort", choices=orders, default="cumulative", help="the order of the printed results")
    parser.add_option("-m", dest="is_module", action="store_true", help="the program is a module")
    options, sys.argv[:] = parser.parse_args()
    if not sys.argv:
        parser.error("name a script or a module")
    # The program may change the working directory.
    outfile = options.outfile and os.path.abspath(options.outfile)
    code: str | CodeType
    namespace: dict[str, object]
    if options.is_module:
        code, namespace = "run(module, run_name='__main__')", {"run": runpy.run_module, "module": sys.argv[0]}
    else:
        code, namespace = _load_as_main(sys.argv[0])
    try:
        runctx(code, namespace, None, outfile, options.sort)
    except BrokenPipeError as error:
        # The reader has gone, as `head` does. Flushing at exit would report that again.
        sys.stdout = None
        sys.exit(error.errno)


if __name__ == "__main__":
    main()
